"""The transition matrix as an operator on vectors.

Every operator has the product of one step, and one of the two things that a backward pass needs: the
sum of pair posteriors, or the best predecessor. `Moves` holds the matrix as the operator wants it.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Generic, NamedTuple

from hmmlab.engine.cpu.numbers import FLOOR, Best, Crisp, N, Number, Real
from hmmlab.engine.cpu.states import Span, Vector
from hmmlab.engine.cpu.tracing import Buffer, Size, Value, Variable, give_up, join, maximum, splat, when, where
from hmmlab.engine.inputs import Chain

LANES = 8  # chains that advance together: one cache line, and one or two registers


class Moves(NamedTuple):
    """The matrix for one direction of time. Fields that an operator does not use are None.

    The banded operator keeps the fields of its `Strips` in `firsts`, `sources` and `order`. The pruned one keeps
    its tables for listing a mask's bits in `order` and `firsts`.
    """

    panels: Any = None  # dense: (K / C, K, C), the C columns of a tile side by side; banded: each strip's weights
    firsts: Any = None  # sparse: edges firsts[j] to firsts[j + 1] lead into state j
    order: Any = None  # sparse: the states by number of edges, so that the processor predicts each loop's end
    sources: Any = None  # sparse: the state that each edge leaves
    weights: Any = None  # each edge's number; for dense Viterbi, row j holds those of all edges into j
    logs: Any = None  # Viterbi: the logarithms of `weights`, not rounded
    bounds: Any = None  # pruned: rows of each state's move to itself, and its best to another: anywhere, by tile


class Pairs(NamedTuple):
    """Sums of pair posteriors, in the operator's layouts. None stands for zeros."""

    dense: Any = None  # (K, K), still to be multiplied by the transitions
    edges: Any = None  # one for each edge of the chain


class Operator(ABC, Generic[N]):
    def __init__(self, number: type[N], moves: Moves, size: Size, width: int) -> None:
        self.number, self.moves, self.size, self.width = number, moves, size, width
        self.soon: Sequence[Buffer] = ()
        """Rows, with an entry for each state, that `apply` fetches bit by bit: all at once, they would stall it."""

    @classmethod
    @abstractmethod
    def arrange(cls, chain: Chain, number: type[Number], width: int, reverse: bool) -> Moves:
        """Lay the matrix out, transposed if time runs in reverse. This runs in NumPy."""

    @classmethod
    @abstractmethod
    def no_pairs(cls, chain: Chain) -> Pairs:
        """Zeros to which a kernel adds. This runs in NumPy."""

    @abstractmethod
    def apply(self, vector: Vector[N], result: Vector[N]) -> Value:
        """result[j] = sum over i of vector[i] * A[i, j]. Returns the smallest entry, for `Real`."""

    def _fetch(self, first: Value, count: int) -> None:
        for row in self.soon:
            for offset in range(0, count, LANES):
                row.prefetch(first + offset)

    def advance(self, vector: Vector[N], result: Vector[N]) -> None:
        """One transition, which gives up unless it is exact."""
        lowest = self.apply(vector, result)
        if self.number is Real:
            Real(lowest).require(FLOOR)
        if self.number is Crisp:
            give_up(result.largest(Crisp.faint) > 0)  # type: ignore[arg-type]

    @abstractmethod
    def open_pairs(self, sums: Pairs) -> None:
        """Prepare for `add_pairs`."""

    @abstractmethod
    def add_pairs(self, before: Any, after: Any) -> None:
        """Add before[i] * A[i, j] * after[j] to the sums, on the operator that last applied `after`."""

    @abstractmethod
    def close_pairs(self) -> None:
        """Finish the sums."""

    def predecessors(self, scores: Vector[Best], states: Value) -> Value:
        """In each lane, the lowest i with the best scores[i] * A[i, state]."""
        raise NotImplementedError

    def log_move(self, i: Value, j: Value) -> Value:
        """log A[i, j], not rounded."""
        raise NotImplementedError


def first_best(vector: Vector[Best], term: Callable[[Span], Best], likely: Value) -> Value:
    """`argmax` for a vector that goes across the states.

    The processor need not wait to learn that the `likely` state is the only best, which one pass shows.
    """
    best, own = Variable(likely), term(Span(likely)).value
    with when(vector.total(Real, lambda j: Real(where(term(j).value >= own, 1.0, 0.0))).value > 1):
        top = vector.total(Best, term).value

        def negated_place(j: Span) -> Best:
            places = join([splat(-float(i)) for i in range(j.count)]) - j.first.floating()
            return Best(where(term(j).value.equals(top), places, -math.inf))

        best.value = (0 - vector.total(Best, negated_place).value).truncated()
    return best.value


def argmax(terms: Iterator[tuple[Value, Best]], width: int) -> Value:
    """The first index with the largest term; 0 if all are -inf."""
    top, best = Variable(-math.inf, width), Variable(0, width)
    for index, term in terms:
        best.value = where(term.value > top.value, index, best.value)
        top.value = maximum(term.value, top.value)
    return best.value
