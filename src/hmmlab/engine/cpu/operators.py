"""The transition matrix as an operator on vectors.

Every operator has the product of one step, and one of the two things that a backward pass needs: the
sum of pair posteriors, or the best predecessor. `Moves` holds the matrix as the operator wants it.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, Generic, NamedTuple

import numpy as np

from hmmlab.engine.cpu.numbers import FLOOR, Best, N, Number, Real, Vector
from hmmlab.engine.cpu.vectors import (
    Size,
    Value,
    Variable,
    maximum,
    where,
)
from hmmlab.engine.inputs import Chain

LANES = 8  # chains that advance together: one cache line, and one or two registers


class Moves(NamedTuple):
    """The matrix for one direction of time. Fields that an operator does not use are empty."""

    panels: Any  # dense: (K / C, K, C), the C columns of a tile side by side
    firsts: Any  # sparse: edges firsts[j] to firsts[j + 1] lead into state j
    order: Any  # sparse: the states by number of edges, so that the processor predicts each loop's end
    sources: Any  # sparse: the state that each edge leaves
    weights: Any  # each edge's number; for dense Viterbi, row j holds those of all edges into j
    logs: Any  # Viterbi: the logarithms of `weights`, not rounded
    bounds: Any  # pruned Viterbi: each state's move to itself (row 0), and its best move to another (row 1)


NO_MOVES = Moves(
    np.empty((0, 0, 0)),
    np.empty(0, np.int64),
    np.empty(0, np.int32),
    np.empty(0, np.int32),
    np.empty((0, 0)),
    np.empty(0),
    np.empty((0, 0)),
)


class Pairs(NamedTuple):
    """Sums of pair posteriors, in the operator's layouts."""

    dense: Any  # (K, K), still to be multiplied by the transitions
    edges: Any  # one for each edge of the chain


class Operator(ABC, Generic[N]):
    def __init__(self, number: type[N], moves: Moves, size: Size, width: int) -> None:
        self.number, self.moves, self.size, self.width = number, moves, size, width

    @classmethod
    @abstractmethod
    def arrange(cls, chain: Chain, number: type[Number], width: int, reverse: bool) -> Moves:
        """Lay the matrix out, transposed if time runs in reverse. This runs in NumPy."""

    @staticmethod
    def width_for(chains: int, size: int) -> int:
        """How many of so many chains should advance together."""
        return 1 if chains <= (4 if size >= 32 else 2) else LANES

    @classmethod
    @abstractmethod
    def no_pairs(cls, chain: Chain) -> Pairs:
        """Zeros to which a kernel adds. This runs in NumPy."""

    @abstractmethod
    def apply(self, vector: Vector[N], result: Vector[N]) -> Value:
        """result[j] = sum over i of vector[i] * A[i, j]. Returns the smallest entry, for `Real`."""

    def advance(self, vector: Vector[N], result: Vector[N]) -> None:
        """One transition, which gives up unless it is exact."""
        lowest = self.apply(vector, result)
        if self.number is Real:
            Real(lowest).require(FLOOR)

    @abstractmethod
    def open_pairs(self, sums: Pairs) -> None:
        """Prepare for `add_pairs`."""

    @abstractmethod
    def add_pairs(self, before: Any, after: Any) -> None:
        """Add before[i] * A[i, j] * after[j] to the sums, on the operator of the backward pass."""

    @abstractmethod
    def close_pairs(self) -> None:
        """Finish the sums."""

    def predecessors(self, scores: Vector[Best], states: Value) -> Value:
        """In each lane, the lowest i with the best scores[i] * A[i, state]."""
        raise NotImplementedError

    def log_move(self, i: Value, j: Value) -> Value:
        """log A[i, j], not rounded."""
        raise NotImplementedError


def argmax(terms: Iterator[tuple[Value, Best]], width: int) -> Value:
    """The first index with the largest term; 0 if all are -inf."""
    top, best = Variable(-math.inf, width), Variable(0, width)
    for index, term in terms:
        best.value = where(term.value > top.value, index, best.value)
        top.value = maximum(term.value, top.value)
    return best.value
