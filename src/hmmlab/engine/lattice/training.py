"""From tagged words to a tagger's parameters."""

from typing import NamedTuple

import numpy as np

from hmmlab.arrays import Array, Ints, spans
from hmmlab.engine.lattice import guesser, transitions
from hmmlab.engine.lattice.keys import ENTRY, spans_of
from hmmlab.engine.lattice.parameters import Parameters
from hmmlab.engine.lattice.spelling import FAMILY, MOST_CLUES, all_clues, identify, spelling_of
from hmmlab.engine.lattice.transitions import BOUNDARY, CAPITALISED, FIRST_FAMILY, MOST_KINDS, PLAIN, TAG, TAG_BITS

_FREQUENT = 10  # the sightings that earn a family states of its own
_PASSES = 4
_DAMPING = 0.1  # of AdaGrad's first steps
_CAUTION = 4  # a weight starts as its tag's share of the words with the clue, as if there were this many more


class Rows(NamedTuple):
    """A sparse matrix, with a key for each row."""

    keys: Ints
    sizes: Ints
    entries: Array


def train(text: bytes, words: Ints, tags: Ints, lengths: Ints) -> Parameters:
    """Learn from sentences laid end to end, none empty. Words count from 0, as `text` lists them, and tags from 1."""
    n_words = int(words.max()) + 1
    keys, family_keys, capitalised = identify(text, n_words)
    counts = _counted(keys.copy(), words, tags, TAG)

    family_keys, family = np.unique(family_keys, return_inverse=True)
    usual_tags = counts.entries["column"][np.cumsum(counts.sizes) - counts.sizes]
    families = _families(family + 1, np.bincount(words), usual_tags)
    kinds = np.maximum(families["kind"][family + 1], np.where(capitalised, CAPITALISED, PLAIN), dtype=np.int64)
    breaks = np.repeat(np.cumsum(np.append(0, lengths)), 2)
    nodes = transitions.estimate(np.insert(kinds[words] << TAG_BITS | tags, breaks, BOUNDARY))

    all_clues(spelling_of(family_keys, families), text, clue_keys := np.zeros((n_words, MOST_CLUES), np.int64))
    weights, clues = _unfitted(clue_keys, counts)
    examples = guesser.Examples(clues, spans_of(counts.sizes), counts.entries, guesser.new_ballot(int(tags.max())))
    shuffled = np.random.RandomState(0).permutation  # a generator that NumPy promises never to change
    order = np.concatenate([shuffled(n_words) for _ in range(_PASSES)])
    guesser.descend(weights.entries, np.full(len(weights.entries), _DAMPING, np.float32), examples, order)
    candidates, sizes = np.empty(n_words * guesser.MOST_CANDIDATES, ENTRY), np.empty(n_words, np.int32)
    guesser.lexicon(weights.entries, examples, kinds, nodes, candidates, sizes)
    return Parameters(counts.keys, sizes, candidates[: sizes.sum()].copy(), *weights, family_keys, families, nodes)


def _ranked(groups: Ints, sizes: Ints) -> tuple[Ints, Ints]:
    """The order that sorts by group and then from large to small, and the rank in its group of each item so sorted."""
    order = np.argsort(groups * (sizes.max() + 1) - sizes, kind="stable")
    members = np.bincount(groups)
    return order, spans(np.zeros_like(members), members)


def _counted(keys: Ints, rows: Ints, tags: Ints, most: int) -> Rows:
    """How often each row comes with each of its `most` commonest tags, commonest first."""
    pairs, counts = np.unique(rows << TAG_BITS | tags, return_counts=True)
    order, ranks = _ranked(pairs >> TAG_BITS, counts)
    kept = order[ranks < most]
    entries = np.empty(len(kept), ENTRY)
    entries["column"], entries["value"] = pairs[kept] & TAG, counts[kept]
    return Rows(keys, np.bincount(pairs[kept] >> TAG_BITS).astype(np.int32), entries)


def _families(family: Ints, sightings: Ints, usual_tags: Ints) -> Array:
    """The table of families, from each word's."""
    sizes = np.bincount(family, sightings)
    families = np.zeros(len(sizes), FAMILY)
    order, ranks = _ranked(family, sightings)
    first, second = order[ranks == 0], order[ranks == 1]
    families["word"][1:], families["tag"][1:] = first, usual_tags[first]
    families["other_tag"][family[second]] = usual_tags[second]
    frequent = np.argsort(-sizes, kind="stable")[: min(int((sizes >= _FREQUENT).sum()), MOST_KINDS - FIRST_FAMILY)]
    families["kind"][frequent] = FIRST_FAMILY + np.arange(len(frequent))
    return families


def _unfitted(clues: Ints, counts: Rows) -> tuple[Rows, Ints]:
    """A first weight for each clue and each tag that it may speak for; and the words' clues as spans of those."""
    present = clues != 0
    rows = np.full(clues.shape, -1, np.int64)
    keys, rows[present] = np.unique(clues[present], return_inverse=True)
    by_tag = np.repeat(rows, counts.sizes, axis=0)
    tags = np.broadcast_to(counts.entries["column"][:, None], by_tag.shape)
    weights = _counted(keys, by_tag[by_tag >= 0], tags[by_tag >= 0], guesser.MOST_CANDIDATES)
    weights.entries["value"] /= np.repeat(np.bincount(by_tag[by_tag >= 0]) + _CAUTION, weights.sizes)
    return weights, np.append(spans_of(weights.sizes), 0)[rows]
