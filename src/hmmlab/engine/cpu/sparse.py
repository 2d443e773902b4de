"""Operators that follow the edges."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from hmmlab.arrays import Ints, log
from hmmlab.engine.cpu.dense import Dense
from hmmlab.engine.cpu.numbers import FLOOR, Best, Number, Real, Wide, finite
from hmmlab.engine.cpu.operators import Moves, Operator, Pairs, argmax
from hmmlab.engine.cpu.states import Vector
from hmmlab.engine.cpu.tracing import Size, Value, Variable, branches, join, loop, maximum, minimum, scratch, where
from hmmlab.engine.inputs import Chain

HEADROOM = 960  # bits above 1 at which `Mixed` puts a vector's largest entry, to use both halves of a float's range


def _by_degree(degrees: Ints) -> Ints:
    """The states, sorted by degree within stretches that are short enough to stay in the cache."""
    return np.lexsort((degrees, np.arange(len(degrees)) // 256)).astype(np.int32)


class Sparse(Operator[Any]):
    """For every arithmetic. Its cost is the number of edges."""

    @classmethod
    def arrange(cls, chain: Chain, number: type[Number], width: int, reverse: bool) -> Moves:
        sources, targets, probs = chain.edges
        if reverse:
            sources, targets = targets, sources
        else:
            order = np.argsort(targets, kind="stable")
            sources, targets, probs = sources[order], targets[order], probs[order]
        firsts = np.searchsorted(targets, np.arange(len(chain.start) + 1))
        logs = log(probs) if number is Best else None
        return Moves(
            firsts=firsts,
            order=_by_degree(np.diff(firsts)),
            sources=sources.astype(np.int32),
            weights=number.stored(probs),
            logs=logs,
        )

    @classmethod
    def no_pairs(cls, chain: Chain) -> Pairs:
        return Pairs(edges=np.zeros(chain.n_edges))

    def _states(self) -> Iterator[Value]:
        return (self.moves.order[place] for place in loop(self.size))

    def _into(self, j: Value) -> Iterator[tuple[Value, Value, Any]]:
        """Each edge into state j, its source and its weight."""
        weights, parts = self.moves.weights.flat(), self.number.PARTS
        for edge in loop(self.moves.firsts[j + 1], start=self.moves.firsts[j]):
            yield edge, self.moves.sources[edge], self.number(*(weights[edge * parts + k] for k in range(parts)))

    def entry(self, vector: Vector[Any], j: Value) -> Any:
        """Entry j of the product."""
        return self.number.total(lambda: (vector[i] * move for _, i, move in self._into(j)), self.width)

    def apply(self, vector: Vector[Any], result: Vector[Any]) -> Value:
        lowest = Variable(1.0, self.width)
        for j in self._states():
            result[j] = entry = self.entry(vector, j)
            lowest.value = minimum(lowest.value, entry.value)
        return lowest.value

    def open_pairs(self, sums: Pairs) -> None:
        self._sums, self._lanes = sums.edges, scratch(sums.edges.length, self.width)
        self._lanes.clear()

    def add_pairs(self, before: Vector[Any], after: Vector[Any]) -> None:
        for i in self._states():
            entry = before[i]
            for edge, j, move in self._into(i):
                total = self._lanes.row(edge)
                total[0] = total.load(0, self.width) + (entry * after[j] * move).plain()

    def close_pairs(self) -> None:
        for edge in loop(self._sums.length):
            self._sums[edge] += self._lanes.row(edge).load(0, self.width).sum()

    def predecessors(self, scores: Vector[Best], states: Value) -> Value:
        def terms(lane: int) -> Iterator[tuple[Value, Best]]:
            return ((i, Best(scores.space[i * self.width + lane]) * move) for _, i, move in self._into(states[lane]))

        return join([argmax(terms(lane), 1) for lane in range(self.width)])

    def log_move(self, i: Value, j: Value) -> Value:
        found = Variable(-math.inf)
        for edge, source, _ in self._into(j):
            found.value = maximum(where(source.equals(i), self.moves.logs[edge], -math.inf), found.value)
        return found.value


class Mixed(Operator[Wide]):
    """For `Wide` on a matrix with many edges: dense tiles, and the edges only where floats fall short."""

    def __init__(self, number: type[Wide], moves: Moves, size: Size, width: int) -> None:
        super().__init__(number, moves, size, width)
        self._dense, self._sparse = Dense(Real, moves, size, width), Sparse(Wide, moves, size, width)
        self._narrow, self._top = Vector(Real, size, width), Variable(0.0, width)
        """The vector that was applied last, as floats times 2^top."""
        self._other = Vector(Real, size, width)

    @classmethod
    def arrange(cls, chain: Chain, number: type[Number], width: int, reverse: bool) -> Moves:
        panels = Dense.arrange(chain, Real, width, reverse).panels
        return Sparse.arrange(chain, Wide, width, reverse)._replace(panels=panels)

    @classmethod
    def no_pairs(cls, chain: Chain) -> Pairs:
        return Pairs(Dense.no_pairs(chain).dense, Sparse.no_pairs(chain).edges)

    def apply(self, vector: Vector[Wide], result: Vector[Wide]) -> Value:
        """The vector's numbers are products of a few tidy ones, so their exponents say how large they are."""
        self._top.value = top = finite(vector.largest(Wide.magnitude)) - HEADROOM
        for span in vector.spans():
            self._narrow[span] = Real(vector[span].shifted(0 - top).plain())
        lowest = self._dense.apply(self._narrow, self._other)
        for j in vector.states():
            for tiny in branches((self._other[j].value < FLOOR).any()):
                result[j] = (
                    self._sparse.entry(vector, j).tidied() if tiny else Wide.of_normal(self._other[j].value, top)
                )
        return lowest

    def open_pairs(self, sums: Pairs) -> None:
        self._narrow.space.clear()
        self._dense.open_pairs(sums)
        self._sparse.open_pairs(sums)

    def add_pairs(self, before: Vector[Wide], after: Vector[Wide]) -> None:
        top = self._top.value + HEADROOM  # the sums need no headroom, so `_narrow` gives its own up
        # With `before` under 2^160, what underflows in `after` is a posterior under 1e-259.
        for huge in branches((before.largest(Wide.magnitude) + top > 150).any()):
            if huge:
                self._sparse.add_pairs(before, after)
            else:
                for i in before.spans():
                    self._other[i] = Real(before[i].shifted(top).plain())
                    self._narrow[i] = Real(self._narrow[i].value * 2.0**-HEADROOM)
                self._dense.add_pairs(self._other, self._narrow)

    def close_pairs(self) -> None:
        self._dense.close_pairs()
        self._sparse.close_pairs()
