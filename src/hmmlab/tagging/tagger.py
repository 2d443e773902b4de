"""The tagger: strings in, strings out."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain, pairwise
from typing import Any, TypeAlias

import numpy as np

from hmmlab.checks import one_of
from hmmlab.columns import objects
from hmmlab.display.words import counted
from hmmlab.engine import lattice
from hmmlab.engine.threads import spread
from hmmlab.errors import InputError
from hmmlab.files import PathLike
from hmmlab.quoting import listing
from hmmlab.tagging import storage
from hmmlab.tagging.corpus import COLUMNS, read_tagged
from hmmlab.tagging.evaluation import Evaluation, compare
from hmmlab.tagging.sentences import as_list, as_lists, check_words, cut, encoded, normalised, numbered, unzipped

Tagged: TypeAlias = Iterable[Iterable[tuple[str, str]]] | PathLike

_BATCH = 4096  # words: a millisecond's work for a thread


class Tagger:
    """A second-order HMM that gives each word a tag. Make one with `train` or `load`; it never changes.

    Attributes:
        tags: The tag set, commonest first.
        column: The column of CoNLL-U that its tags belong in: "upos" or "xpos".
    """

    def __init__(self, tags: Sequence[str], column: str, parameters: lattice.Parameters) -> None:
        self.tags, self.column = tuple(tags), column
        self._names = objects([None, *tags])  # the engine counts tags from 1
        self._lattice = lattice.Lattice(parameters, len(tags))

    @classmethod
    def train(cls, sentences: Tagged, *, column: str = "upos") -> "Tagger":
        """Learn from lists of (word, tag), or from a file of them, whose `column` is read if it is CoNLL-U."""
        words, tags, lengths = _tagged(sentences, one_of(column, "column", COLUMNS))
        tag_set = [tag for tag, _ in Counter(tags).most_common()]
        if len(tag_set) > lattice.MOST_TAGS:
            raise InputError(
                f"there are {len(tag_set):,} tags ({listing(tag_set, 4)}), and the limit is {lattice.MOST_TAGS:,}; "
                "check that each word comes before its tag"
            )
        words = normalised(words)
        vocabulary = list(dict.fromkeys(words))
        numbers = numbered(words, vocabulary), numbered(tags, tag_set) + 1
        return cls(tag_set, column, lattice.train(encoded(vocabulary), *numbers, np.array(lengths)))

    def tag(self, words: Iterable[str]) -> list[str]:
        """The most probable tags of one sentence's words."""
        words = words if type(words) is list else as_list(words, "a sentence", "words")
        try:
            text = encoded(words)
        except TypeError:
            check_words([words])
            raise
        return self._names[self._lattice.viterbi(text, len(words))].tolist()

    def tag_many(self, sentences: Iterable[Iterable[str]]) -> list[list[str]]:
        """`[tag(words) for words in sentences]`, but quicker, and on every core."""
        lists = as_lists(sentences, "words")
        lengths = list(map(len, lists))
        seams = np.flatnonzero(np.diff(np.cumsum(lengths) // _BATCH)) + 1

        def tag_batch(batch: slice) -> list[list[str]]:
            words = list(chain.from_iterable(lists[batch]))
            codes = self._lattice.viterbi(encoded(words), len(words), lengths[batch])
            return cut(self._names[codes].tolist(), lengths[batch])

        try:
            batches = spread(tag_batch, [slice(*ends) for ends in pairwise([0, *seams.tolist(), len(lists)])])
        except TypeError:
            check_words(lists)
            raise
        return list(chain.from_iterable(batches))

    def probabilities(self, words: Iterable[str]) -> list[dict[str, float]]:
        """For each word, P(tag | the whole sentence) of its candidate tags, likeliest first. Other tags have 0."""
        words = as_list(words, "a sentence", "words")
        check_words([words])
        sizes, tags, values = self._lattice.posterior(encoded(words), len(words))
        return list(map(dict, cut(list(zip(self._names[tags].tolist(), values.tolist(), strict=True)), sizes.tolist())))

    def evaluate(self, sentences: Tagged) -> Evaluation:
        """How well it tags lists of (word, tag), or a file of them."""
        words, expected, lengths = _tagged(sentences, self.column)
        found = list(chain.from_iterable(self.tag_many(cut(words, lengths))))
        return compare(words, expected, found, self._lattice.knows(encoded(words), len(words)))

    def save(self, path: PathLike) -> None:
        """Write the tagger. If that fails, a file already at `path` is untouched."""
        storage.save(path, self.tags, self.column, self._lattice.parameters)

    @classmethod
    def load(cls, path: PathLike) -> "Tagger":
        """Read a tagger. No code in the file is run."""
        return cls(*storage.load(path))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.tags, self.column, self._lattice.parameters)

    def __repr__(self) -> str:
        words = counted(len(self._lattice.parameters.word_keys), "known word")
        return f"<Tagger of {counted(len(self.tags), 'tag')} ({listing(self.tags, 6)}) and {words}>"


def _tagged(sentences: Tagged, column: str) -> tuple[list[str], list[str], list[int]]:
    return unzipped(read_tagged(sentences, column=column) if isinstance(sentences, str | os.PathLike) else sentences)
