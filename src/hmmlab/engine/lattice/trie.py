"""A tree of smoothed counts, packed into one array so that a step down it is an addition and a comparison.

A node is an outcome of its parent's context, and the context of its children. Its child with label n is at
`base + n`, if the node there names it as parent: the rows of children interlock like combs.
"""

import numpy as np

from hmmlab.arrays import Array, Bools, Ints
from hmmlab.engine.compiler import inline, jit

NODE = np.dtype([("parent", "<u4"), ("base", "<u4"), ("share", "<f4"), ("rest", "<f4")])
UNSEEN, ROOT = 0, 1  # UNSEEN has no share, no children, and leaves everything to the shorter context
_NOBODY = 2**32 - 1


@inline
def child(nodes: Array, node: int, label: int) -> int:
    place = np.uint32(nodes[np.uint32(node)]["base"] + label)  # unsigned, or Numba checks it for being negative
    return place * np.uint32(nodes[place]["parent"] == node)  # type: ignore[return-value]


@inline
def smoothed(nodes: Array, context: int, outcome: int, shorter: float) -> float:
    """P(outcome | context), both nodes, given the outcome's probability in a shorter context."""
    return nodes[np.uint32(outcome)]["share"] + nodes[np.uint32(context)]["rest"] * shorter


class Builder:
    """Grows the tree for all the steps of a corpus at once. Until `pack`, nodes are numbered as they come."""

    def __init__(self) -> None:
        self._size = 2
        self._parents: list[Ints] = []
        self._labels: list[Ints] = []
        self._shares: list[Array] = []
        self._rests: list[tuple[Ints, Array]] = []

    def descend(self, nodes: Ints | int, labels: Ints, doubt: float = 0) -> Ints:
        """Add the children with these labels, which must be new, and return them.

        With a `doubt` they are counted as outcomes, by Witten-Bell smoothing: each distinct outcome
        of a context lends that many sightings to the shorter context.
        """
        width = int(labels.max()) + 1
        pairs, which, counts = np.unique(nodes * width + labels, return_inverse=True, return_counts=True)
        parents, shares = pairs // width, np.zeros(len(pairs))
        if doubt:
            lent = doubt * np.bincount(parents)[parents]
            totals = np.bincount(parents, counts)[parents] + lent
            shares = counts / totals
            self._rests.append((parents, lent / totals))
        self._parents.append(parents)
        self._labels.append(pairs % width)
        self._shares.append(shares)
        self._size += len(pairs)
        return which + (self._size - len(pairs))

    def pack(self, n_labels: int) -> Array:
        """The array of nodes, with room for any label below `n_labels` after any base."""
        parents, labels = np.concatenate(self._parents), np.concatenate(self._labels)
        sizes = np.bincount(parents, minlength=self._size)
        widest_first = np.argsort(-np.frexp(sizes)[1], kind="stable")[: np.count_nonzero(sizes)]
        by_parent = labels[np.argsort(parents, kind="stable")]
        starts, bases, room = np.cumsum(np.append(0, sizes)), np.zeros_like(sizes), 4 * (len(labels) + n_labels)
        while not _interlock(starts, by_parent, widest_first, n_labels, np.zeros(room, np.bool_), bases):
            room *= 4
        places = np.append([UNSEEN, ROOT], bases[parents] + labels)
        nodes = np.zeros(bases.max() + n_labels, NODE)
        nodes["parent"], nodes["rest"], nodes["base"][places] = _NOBODY, 1, bases
        nodes["parent"][places[2:]], nodes["share"][places[2:]] = places[parents], np.concatenate(self._shares)
        for contexts, rests in self._rests:
            nodes["rest"][places[contexts]] = rests
        return nodes


@jit
def _interlock(starts: Ints, labels: Ints, order: Ints, n_labels: int, taken: Bools, bases: Ints) -> bool:
    """Write a base for each row of labels, such that no two labels fall on one place; False if `taken` is too short.

    Rows of a size sweep the array once, each taking the next base that fits, so that smaller ones fill the gaps.
    """
    base, sweep = 2, len(labels) + 1
    for row in order:
        begin, end = starts[row], starts[row + 1]
        if end - begin <= sweep // 2:
            base, sweep = 2, end - begin
        k = begin
        while k < end:
            if base + n_labels > len(taken):
                return False
            base, k = (base + 1, begin) if taken[base + labels[k]] else (base, k + 1)
        bases[row] = base
        for k in range(begin, end):
            taken[base + labels[k]] = True
    return True
