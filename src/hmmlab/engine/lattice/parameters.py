"""All that a tagger has learned, as flat arrays that can be saved."""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from hmmlab.arrays import Array, Ints
from hmmlab.engine.lattice.guesser import MOST_CANDIDATES
from hmmlab.engine.lattice.keys import ENTRY
from hmmlab.engine.lattice.spelling import FAMILY
from hmmlab.engine.lattice.transitions import MOST_KINDS, TAG, TAG_BITS, count_labels
from hmmlab.engine.lattice.trie import NODE

_HUGE = 1e30  # a few dozen values below this add up without overflow


class Parameters(NamedTuple):
    word_keys: Ints
    word_sizes: Ints
    candidates: Array
    """So many for each known word: a state, and P(word | state) up to a factor."""
    clue_keys: Ints
    clue_sizes: Ints
    weights: Array
    """So many for each clue: a tag and a weight."""
    family_keys: Ints
    families: Array
    nodes: Array
    """The transitions."""

    def are_sound(self, n_tags: int) -> bool:
        """Whether the kernels, which check no index, will stay inside these arrays."""
        tags = np.append(self.candidates["column"] & TAG, self.weights["column"])
        kinds = np.append(self.candidates["column"] >> TAG_BITS, self.families["kind"])
        return bool(
            _are_rows(self.word_keys, self.word_sizes, self.candidates)
            and _are_rows(self.clue_keys, self.clue_sizes, self.weights)
            and len(self.families) == len(self.family_keys) + 1
            and _within(tags, 1, min(n_tags, TAG))
            and _within(kinds, 0, MOST_KINDS)
            and _within(self.candidates["value"], 0, _HUGE)
            and _within(self.weights["value"], -_HUGE, _HUGE)
            and _within(self.nodes["share"], 0, 1)
            and _within(self.nodes["rest"], 0, 1)
            and _within(self.nodes["base"], 0, len(self.nodes) - count_labels(n_tags, int(kinds.max())))
        )


_DTYPES: list[DTypeLike] = ["<i8", "<i4", ENTRY, "<i8", "<i4", ENTRY, "<i8", FAMILY, NODE]
DTYPES = dict(zip(Parameters._fields, _DTYPES, strict=True))


def _within(values: Array, least: float, most: float) -> bool:
    return bool(len(values) and least <= values.min().item() and values.max().item() <= most)


def _are_rows(keys: Ints, sizes: Ints, entries: Array) -> bool:
    return len(keys) == len(sizes) and _within(sizes, 1, MOST_CANDIDATES) and bool(sizes.sum() == len(entries))
