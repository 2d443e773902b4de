"""How a tagger's tags compare with the right ones."""

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hmmlab.arrays import Bools
from hmmlab.columns import objects
from hmmlab.display import Displayed, label
from hmmlab.display.blocks import Block, Table

_SHOWN, _EXAMPLES = 10, 3


class Confusion(NamedTuple):
    """How many words with one tag got another, and the commonest of those words."""

    expected: str
    found: str
    words: int
    examples: tuple[str, ...]


@dataclasses.dataclass(frozen=True, repr=False)
class Evaluation(Displayed):
    """An accuracy is a share from 0 to 1, or None if there are no such words. A known word was seen in training."""

    words: int
    unknown_words: int
    accuracy: float | None
    known_accuracy: float | None
    unknown_accuracy: float | None
    confusions: tuple[Confusion, ...]
    """Commonest first."""

    def _blocks(self) -> list[Block]:
        scores = [
            [name, f"{words:,}", "-" if accuracy is None else f"{accuracy:.2%}"]
            for name, words, accuracy in [
                ("all", self.words, self.accuracy),
                ("known", self.words - self.unknown_words, self.known_accuracy),
                ("unknown", self.unknown_words, self.unknown_accuracy),
            ]
        ]
        mistakes = [
            [label(expected), label(found), " ".join(label(word, 16) for word in examples), f"{words:,}"]
            for expected, found, words, examples in self.confusions[:_SHOWN]
        ]
        return [
            Table("Accuracy", ["", "words", "correct"], scores),
            Table("Commonest confusions", ["expected", "found", "as in", "words"], mistakes, keys=3)
            if mistakes
            else "No word got a wrong tag.",
        ]


def compare(words: Sequence[str], expected: Sequence[str], found: Sequence[str], known: Bools) -> Evaluation:
    right = objects(expected) == objects(found)
    mistaken: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for i in np.flatnonzero(~right).tolist():
        mistaken[expected[i], found[i]][words[i]] += 1
    confusions = [
        Confusion(*tags, seen.total(), tuple(word for word, _ in seen.most_common(_EXAMPLES)))
        for tags, seen in mistaken.items()
    ]
    overall, on_known, on_unknown = (
        float(part.mean()) if len(part) else None for part in (right, right[known], right[~known])
    )
    confusions.sort(key=lambda confusion: -confusion.words)
    return Evaluation(len(words), int((~known).sum()), overall, on_known, on_unknown, tuple(confusions))
