"""Sequences as pieces, which a device runs side by side."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from hmmlab.arrays import Floats, Ints
from hmmlab.engine.inputs import Chain

NO_ROWS = np.empty((0, 0))


class Pieces(NamedTuple):
    """Stretches of sequences. Neighbours in a sequence share a step, which belongs to the later one."""

    begin: Any
    length: Any  # at least 1
    opens: Any  # whether the piece starts its sequence
    closes: Any  # whether it ends it

    def reversed(self) -> "Pieces":
        return Pieces(self.begin, self.length, self.closes, self.opens)


class Seams(NamedTuple):
    """Each piece's vectors at its two ends, as logarithms. One row serves all the pieces."""

    entries: Any  # `predicted` at the first step
    closings: Any  # beta at the last step
    exits: Any  # out: `predicted` at the last step, rescaled; empty if not wanted
    scales: Any  # out: the log of what `exits` was divided by
    totals: Any  # out: the log of alpha . closing at the last step


class Job(Protocol):
    """What the cuts need of a device, for one question about one chain and its evidence."""

    chain: Chain
    size: int  # the number of states
    maximising: bool  # whether the sum over paths is Viterbi's maximum
    chains: int  # the fewest pieces that keep the device busy
    worth_cutting: float  # the steps of a sequence from which cuts repay their cost
    transfer: int  # transfer matrices pay while they multiply the longest sequence's work by less than this
    shortest_transfer: int  # the fewest steps of a piece that is worth a transfer matrix
    patience: float  # the longest warm-up that is worth looking for

    def sweep(self, pieces: Pieces, seams: Seams, ids: Ints | None = None, *, reverse: bool = False) -> None:
        """Run the forward recursion on some of the pieces, or on all, and fill in their seams."""


class Part(NamedTuple):
    """Pieces to run together: of whole sequences, or of cut ones."""

    pieces: Pieces
    sequences: Ints  # the one that each piece belongs to
    cut: bool = False
    warm_up: int | None = None  # the steps in which the chain forgets, if it does


def whole(begin: Ints, length: Ints) -> Pieces:
    yes = np.empty(len(begin), np.bool_)
    yes.fill(True)
    return Pieces(begin, length, yes, yes)


def empty_totals(chain: Chain, offsets: Ints) -> Floats:
    """The log-likelihood that each sequence keeps if it is empty."""
    totals = np.zeros(len(offsets) - 1)
    return totals if chain.end is None else totals - np.inf


def add_up(part: Part, shares: Floats, totals: Floats) -> None:
    """Write each sequence's sum of its pieces' shares."""
    if part.cut:
        firsts = part.pieces.opens.nonzero()[0]
        totals[part.sequences[firsts]] = np.add.reduceat(shares, firsts)
    else:
        totals[part.sequences] = shares
