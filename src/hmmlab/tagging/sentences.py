"""Sentences as users give them: checked, and laid end to end."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence, Set
from itertools import accumulate, chain, pairwise
from typing import Any, TypeVar

import numpy as np

from hmmlab.arrays import Ints
from hmmlab.errors import InputError
from hmmlab.quoting import quote

Item = TypeVar("Item")

_NOT_LISTS = (str, bytes, Mapping, Set)  # these can be iterated over, but not to any purpose


def as_list(given: Any, what: str, items: str) -> list[Any]:
    """The items of a list, tuple, array or iterator."""
    if isinstance(given, _NOT_LISTS) or not isinstance(given, Iterable):
        advice = "; split the text into words first" if isinstance(given, str) and items == "words" else ""
        raise InputError(f"{what} must be a list of {items}, not {quote(given)}{advice}")
    return list(given)


def as_lists(sentences: Any, items: str) -> list[list[Any]]:
    return [
        sentence if type(sentence) is list else as_list(sentence, f"sentence {i}", items)
        for i, sentence in enumerate(as_list(sentences, "the sentences", f"lists of {items}"))
    ]


def encoded(words: Sequence[str]) -> bytes:
    """The words as the engine reads them, each accent spelt one way. Raises TypeError unless all are strings."""
    text = "\0".join(words) + "\0"
    if text.count("\0") > len(words):
        text = "".join(word.replace("\0", "\ufffd") + "\0" for word in words)
    return (text if text.isascii() else unicodedata.normalize("NFC", text)).encode("utf-32", "surrogatepass")


def normalised(words: Sequence[str]) -> list[str]:
    """The words as the engine tells them apart."""
    return encoded(words).decode("utf-32", "surrogatepass").split("\0")[:-1]


def check_words(sentences: Sequence[Sequence[Any]]) -> None:
    """Name the first word that is not a string, if there is one."""
    for i, sentence in enumerate(sentences):
        for k, word in enumerate(sentence):
            if not isinstance(word, str):
                place = f"word {k} of sentence {i}" if len(sentences) > 1 else f"word {k}"
                advice = "; tag takes one sentence, and tag_many a list of them" if isinstance(word, list) else ""
                raise InputError(f"{place} must be a string, not {quote(word)}{advice}") from None


def unzipped(sentences: Any) -> tuple[list[str], list[str], list[int]]:
    """The words and the tags of lists of (word, tag), and the lengths of the lists that are not empty."""
    sentences = as_lists(sentences, "(word, tag) pairs")
    pairs = list(chain.from_iterable(sentences))
    if not pairs:
        raise InputError("there are no tagged words")
    if not (
        set(map(type, pairs)) <= {tuple, list}
        and set(map(len, pairs)) == {2}
        and set(map(type, chain.from_iterable(pairs))) == {str}
    ):
        pairs = [_pair(pair, k, i) for i, sentence in enumerate(sentences) for k, pair in enumerate(sentence)]
    return [word for word, _ in pairs], [tag for _, tag in pairs], list(filter(None, map(len, sentences)))


def _pair(given: Any, position: int, sentence: int) -> list[str]:
    pair = list(given) if isinstance(given, Iterable) and not isinstance(given, _NOT_LISTS) else []
    if len(pair) != 2 or not all(isinstance(part, str) for part in pair):
        advice = "; a single sentence goes in a list of its own" if isinstance(given, str) else ""
        raise InputError(
            f"item {position} of sentence {sentence} must be two strings, (word, tag), not {quote(given)}{advice}"
        )
    return [str(part) for part in pair]


def numbered(items: Sequence[str], names: Sequence[str]) -> Ints:
    """Each item's position among the names."""
    positions = {name: position for position, name in enumerate(names)}
    return np.fromiter(map(positions.__getitem__, items), np.int64, len(items))


def cut(items: list[Item], lengths: Iterable[int]) -> list[list[Item]]:
    """The items in lists of these lengths."""
    return [items[begin:end] for begin, end in pairwise(accumulate(lengths, initial=0))]
