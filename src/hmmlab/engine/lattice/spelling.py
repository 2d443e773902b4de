"""What a word's letters say about it, in any script.

Words come as Python's "utf-32" encodes them, with a NUL after each. A word's *family* is all the known
words that differ from it only in letter case or in their digits.
"""

import functools
import unicodedata
from typing import NamedTuple

import numpy as np

from hmmlab.arrays import Array, Ints
from hmmlab.engine.compiler import inline, jit
from hmmlab.engine.lattice.keys import ZERO, get, hashed, mix

UPPER, LOWER, CASELESS, DIGIT, PUNCTUATION, SYMBOL = range(6)
_SORTS = {"Lu": UPPER, "Lt": UPPER, "Ll": LOWER, "L": CASELESS, "M": CASELESS, "N": DIGIT, "P": PUNCTUATION}
_IDEOGRAPHS = 0x20000  # from here on, Unicode has no letter case

MOST_CLUES = 24
_LONGEST_SUFFIX, _LONGEST_PREFIX, _SHORTEST_STEM = 6, 4, 2
# Each sort of key starts from a number of its own.
_WORD, _FAMILY, _ANY, _SORT, _SHAPE, _LENGTH, _SCRIPT, _SUFFIX, _CASED, _PREFIX, _KIN, _STEM = range(
    1 << 40, 13 << 40, 1 << 40
)


FAMILY = np.dtype([("kind", "<i4"), ("word", "<i4"), ("tag", "<i4"), ("other_tag", "<i4")])
"""Its kind (see `transitions`), if it has its own; its commonest word; that word's usual tag, and the next one's."""


class Spelling(NamedTuple):
    characters: Ints
    numbers: Ints
    """A hash table from a family's key to its number."""
    families: Array
    """The first is all zeros, and stands for the families that are not known."""


@functools.cache
def characters() -> Ints:
    """For each code point: the one that stands for it in a family, times 8, plus its sort."""
    categories = list(map(unicodedata.category, map(chr, range(_IDEOGRAPHS))))
    sort_of = {name: _SORTS.get(name, _SORTS.get(name[0], SYMBOL)) for name in set(categories)}
    sorts = np.frombuffer(bytes(map(sort_of.__getitem__, categories)), np.uint8)
    folded = np.where(sorts == DIGIT, ord("0"), np.arange(_IDEOGRAPHS))
    for point in np.flatnonzero(sorts <= LOWER).tolist():
        folded[point] = ord(chr(point).casefold()[0])
    return (folded * 8 + sorts).astype(np.int32)


def spelling_of(family_keys: Ints, families: Array) -> Spelling:
    return Spelling(characters(), hashed(family_keys, np.arange(1, len(families))), families)


@inline
def as_text(content: bytes) -> Ints:
    """The code points, less the byte-order mark."""
    return np.frombuffer(content, np.uint32)[1:]


@inline
def _character(table: Ints, point: int) -> int:
    return table[point] if point < _IDEOGRAPHS else point * 8 + CASELESS


@inline
def is_capitalised(table: Ints, text: Ints, begin: int) -> bool:
    return _character(table, text[begin]) & 7 == UPPER


@inline
def next_word(text: Ints, begin: int) -> tuple[int, int]:
    """The key of the word that starts at `begin`, and where it ends."""
    key, end = _WORD, begin
    while text[end]:
        key = mix(key, text[end])
        end += 1
    return key, end


@inline
def family_key(table: Ints, text: Ints, begin: int, end: int) -> int:
    key = _FAMILY
    for i in range(begin, end):
        key = mix(key, _character(table, text[i]) >> 3)
    return key


def identify(content: bytes, count: int) -> Ints:
    """(3, count): each word's key, its family's key, and whether it is capitalised."""
    _identify(characters(), content, out := np.empty((3, count), np.int64))
    return out


@jit
def _identify(table: Ints, content: bytes, out: Ints) -> None:
    text, begin = as_text(content), ZERO
    for i in range(out.shape[1]):
        out[0, i], end = next_word(text, begin)
        out[1, i], out[2, i] = family_key(table, text, begin, end), is_capitalised(table, text, begin)
        begin = end + 1


@inline
def _outline(table: Ints, text: Ints, begin: int, end: int, out: Ints) -> int:
    """Write five clues that pass over which letters the word has. Returns a key for its use of capitals."""
    shape, runs, last, sorts = _SHAPE, 0, -1, 0
    for i in range(begin, end):
        sort = _character(table, text[i]) & 7
        sorts |= 1 << sort
        mark = sort if sort < PUNCTUATION else text[i] + 8
        if mark != last and runs < 6:  # "Jean-Luc" is Xx-Xx
            shape, runs, last = mix(shape, mark), runs + 1, mark
    case = (sorts & (1 << UPPER | 1 << LOWER)) * 2 + is_capitalised(table, text, begin)
    out[0], out[1], out[2] = _ANY, mix(_SORT, sorts), shape
    out[3] = mix(mix(_LENGTH, case), min(end - begin, 10))
    out[4] = mix(mix(_SCRIPT, case), text[max(begin, end - 1)] >> 5)  # Unicode lists like with like
    return case


@inline
def clues(spelling: Spelling, text: Ints, begin: int, end: int, word: int, out: Ints) -> int:
    """Write the keys of what can be seen in a word without knowing it. Returns how many there are.

    `word` is its number if it is known, so that it is not taken for its own relative; or else -1.
    """
    table, numbers, families = spelling
    case, count, length = _outline(table, text, begin, end, out), 5, end - begin

    key, stem = _SUFFIX, 0
    for size in range(1, min(length, _LONGEST_SUFFIX) + 1):
        key = mix(key, _character(table, text[end - size]) >> 3)
        out[count] = key
        count += 1
        if size <= 3:
            out[count] = mix(key, _CASED + (case & 1))
            count += 1
        if not stem and length - size >= _SHORTEST_STEM:  # a known word with this ending added
            stem = families[get(numbers, family_key(table, text, begin, end - size))]["tag"]
            if stem:
                out[count] = mix(key, _STEM + stem)
                out[count + 1] = mix(mix(_STEM, stem), min(length - size, 5) * 2 + (case & 1))
                count += 2

    key = _PREFIX
    for i in range(begin, min(end, begin + _LONGEST_PREFIX)):
        key = mix(key, _character(table, text[i]) >> 3)
        out[count] = key
        count += 1

    family = families[get(numbers, family_key(table, text, begin, end))]
    tag = family["other_tag"] if family["word"] == word else family["tag"]
    out[count], out[count + 1] = mix(_KIN, tag), mix(mix(_KIN, tag), case)
    return count + 2


@jit
def all_clues(spelling: Spelling, content: bytes, out: Ints) -> None:
    """Write a row of clues for each of the known words, which `content` lists in order."""
    text, begin = as_text(content), ZERO
    for word in range(len(out)):
        end = next_word(text, begin)[1]
        clues(spelling, text, begin, end, word, out[word])
        begin = end + 1
