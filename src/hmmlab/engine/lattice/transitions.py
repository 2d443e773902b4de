"""Second-order transitions between states, smoothed, in memory that grows with the corpus alone.

A state is a tag and a *kind* of word: each frequent family is a kind, and the other words are plain or
capitalised. Of three states in a row, a, b and c,

    P(c | a, b) = P(tag c | tag a, b) P(c | b, tag c).

Each factor backs off from b to its tag alone, which is the state of kind ANY. The paths in the tree are

    tag c, kind c                      whatever came before
    tag b, kind b, tag c, kind c       after b
    tag b, kind b, tag a, tag c        after a and b

where the third label is doubled, plus 1 for tag a.
"""

from typing import NamedTuple

import numpy as np

from hmmlab.arrays import Array, Ints
from hmmlab.engine.compiler import inline
from hmmlab.engine.lattice.trie import ROOT, Builder, child, smoothed

TAG_BITS = 15  # a state is its kind, and then its tag in this many bits
TAG = (1 << TAG_BITS) - 1
ANY, PLAIN, CAPITALISED, FIRST_FAMILY = range(4)
MOST_KINDS = 1 << 15
BOUNDARY = PLAIN << TAG_BITS  # the state before and after a sentence. Its tag is 0, and real tags count from 1

# Doubts (see `Builder.descend`) after a state and after its tag alone, chosen on development sets.
_DOUBTS = {"tag": (4, 6), "kind": (8, 8), "tag after two": (10, 5)}
_BY_TAGS = 0.4  # (tag a, b) backs off to (tag a, tag b) with this weight, and to b alone with the rest
_NOVEL = 1e-3  # what P(c | tag c) backs off to


def estimate(states: Ints) -> Array:
    """The tree, from the states of sentences with two boundaries before and after each."""
    real = (states[1:-1] != BOUNDARY) | (states[2:] != BOUNDARY)
    tag_a, tag_c, kind_c = states[:-2][real] & TAG, states[2:][real] & TAG, states[2:][real] >> TAG_BITS
    tree = Builder()
    tags = tree.descend(ROOT, tag_c, 1)
    # Each step's b is the c of the step before, and the first one's is a boundary like the last one's c.
    whole, any_kind = tree.descend(tags, kind_c, 1), tree.descend(tags, np.full_like(tags, ANY))
    for view, b in enumerate([np.roll(whole, 1), np.roll(any_kind, 1)]):
        tree.descend(tree.descend(b, 2 * tag_c, _DOUBTS["tag"][view]), kind_c, _DOUBTS["kind"][view])
        tree.descend(tree.descend(b, 2 * tag_a + 1), tag_c, _DOUBTS["tag after two"][view])
    return tree.pack(count_labels(int(tag_c.max()), int(kind_c.max())))


def count_labels(last_tag: int, last_kind: int) -> int:
    """How many labels can be asked for."""
    return max(2 * last_tag + 1, last_kind, CAPITALISED) + 1


class Context(NamedTuple):
    """Two nodes: one reached through the whole state b, and one through its tag alone."""

    state: int
    tag: int


@inline
def context_of(nodes: Array, b: int) -> Context:
    tag = child(nodes, ROOT, b & TAG)
    return Context(child(nodes, tag, b >> TAG_BITS), child(nodes, tag, ANY))


@inline
def _extended(nodes: Array, context: Context, label: int) -> Context:
    return Context(child(nodes, context.state, label), child(nodes, context.tag, label))


@inline
def priors(nodes: Array, c: int) -> tuple[float, float]:
    """P(tag c) and P(c | tag c), whatever came before."""
    tag = child(nodes, ROOT, c & TAG)
    return nodes[tag]["share"], smoothed(nodes, tag, child(nodes, tag, c >> TAG_BITS), _NOVEL)


@inline
def after_one(nodes: Array, b: Context, c: int, prior: tuple[float, float]) -> tuple[float, float, float]:
    """P(tag c | tag b), P(tag c | b) and P(c | b, tag c), given the `priors` of c."""
    tag_prior, kind_prior = prior
    tag = _extended(nodes, b, 2 * (c & TAG))
    kind = _extended(nodes, tag, c >> TAG_BITS)
    by_tag = smoothed(nodes, b.tag, tag.tag, tag_prior)
    kind_by_tag = smoothed(nodes, tag.tag, kind.tag, kind_prior)
    return by_tag, smoothed(nodes, b.state, tag.state, by_tag), smoothed(nodes, tag.state, kind.state, kind_by_tag)


@inline
def context_of_two(nodes: Array, a: int, b: Context) -> Context:
    return _extended(nodes, b, 2 * (a & TAG) + 1)


@inline
def after_two(nodes: Array, ab: Context, c: int, by_tag: float, by_state: float) -> float:
    """P(tag c | tag a, b), given the first two results of `after_one`."""
    tag = _extended(nodes, ab, c & TAG)
    shorter = _BY_TAGS * smoothed(nodes, ab.tag, tag.tag, by_tag) + (1 - _BY_TAGS) * by_state
    return smoothed(nodes, ab.state, tag.state, shorter)
