"""The operator for matrices whose edges lie along diagonals, as in left-to-right, cyclic and grid models.

The states are taken SPAN at a time. A *strip* is a stretch of a diagonal: it leads into such a span from as many
neighbouring states, so that it costs two loads and one multiply-add, in whole registers.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from hmmlab.arrays import Ints, aligned_copy, log
from hmmlab.engine.cpu.numbers import Best, Number
from hmmlab.engine.cpu.operators import Moves, Pairs
from hmmlab.engine.cpu.sparse import Sparse
from hmmlab.engine.cpu.states import SPAN, Span, Vector, spans_of, stretches
from hmmlab.engine.cpu.tracing import Size, Value, Variable, loop, maximum, minimum, scratch, splat
from hmmlab.engine.inputs import Chain


class Strips(NamedTuple):
    firsts: Ints  # strips firsts[b] to firsts[b + 1] lead into the states from b * SPAN
    sources: Ints  # the first state that each strip leaves, plus SPAN, as a strip can begin before state 0
    cells: Ints  # for each of the chain's edges: its strip times SPAN, plus its place there


def strips(chain: Chain, reverse: bool = False) -> Strips:
    if (Strips, reverse) not in chain.layouts:
        size, (sources, targets, _) = len(chain.start), chain.edges
        if reverse:
            sources, targets = targets, sources
        (spans, places), stride = np.divmod(targets, SPAN), size + SPAN
        keys, strip = np.unique(spans * stride + (sources + SPAN - places), return_inverse=True)
        firsts = np.searchsorted(keys, np.arange(size // SPAN + 2) * stride)
        cells = (strip * SPAN + places).astype(np.int32)
        chain.layouts[Strips, reverse] = Strips(firsts, (keys % stride).astype(np.int32), cells)
    found: Strips = chain.layouts[Strips, reverse]
    return found


class Banded(Sparse):
    """For every arithmetic, and one chain at a time. Its cost is the number of strips."""

    def __init__(self, number: type[Number], moves: Moves, size: Size, width: int) -> None:
        super().__init__(number, moves, size, width)
        self._panels = moves.panels.viewed(moves.panels.length, number.PARTS, SPAN)
        # The vector that was applied last, between margins of zeros, with a row for each part of its numbers.
        self._padded = scratch(number.PARTS, (size // SPAN + 3) * SPAN)
        for j in loop(size + 2 * SPAN):
            self._keep(j, number.zero(1))

    @classmethod
    def arrange(cls, chain: Chain, number: type[Number], width: int, reverse: bool) -> Moves:
        firsts, sources, cells = strips(chain, reverse)
        probs = np.zeros(len(sources) * SPAN)
        probs[cells] = chain.edges.probs
        panels = aligned_copy(number.stored(probs.reshape(-1, SPAN)).swapaxes(1, 2))
        logs = log(probs) if number is Best else None
        return Moves(panels=panels, firsts=firsts, order=cells, sources=sources, logs=logs)

    def _keep(self, j: Value, entry: Number) -> None:
        for part, value in enumerate(entry.parts):
            self._padded.row(part)[j] = value

    def _strips(self, into: Span) -> Iterator[tuple[Value, Value, Any]]:
        """For each strip into some states: their first cell, their first source in `_padded`, and the weights."""
        span, place = into.first // SPAN, into.first % SPAN
        for strip in loop(self.moves.firsts[span + 1], start=self.moves.firsts[span]):
            parts = (self._panels.row(strip).row(part).load(place, into.count) for part in range(self.number.PARTS))
            yield strip * SPAN + place, self.moves.sources[strip] + place, self.number(*parts)

    def _terms(self, into: Span) -> Iterator[tuple[Value, Any]]:
        """Each strip's first cell, and its share of the product."""
        for cell, source, move in self._strips(into):
            parts = (self._padded.row(part).load(source, into.count) for part in range(self.number.PARTS))
            yield cell, self.number(*parts) * move

    def _into(self, j: Value) -> Iterator[tuple[Value, Value, Any]]:
        for cell, source, move in self._strips(Span(j)):  # a source that is out of range has no weight
            yield cell, minimum(maximum(source - SPAN, 0), self.size - 1), move

    def apply(self, vector: Vector[Any], result: Vector[Any]) -> Value:
        for j in spans_of(self.size):
            self._keep(j.first + SPAN, vector[j])
        lowest = splat(1.0)
        for count, spans in stretches(self.size):
            low = Variable(1.0, count)
            for j in spans():
                self._fetch(*j)
                result[j] = entry = self.number.total(lambda: (term for _, term in self._terms(j)), count)
                low.value = minimum(low.value, entry.value)
            lowest = minimum(lowest, low.value.fold(minimum))
        return lowest

    def open_pairs(self, sums: Pairs) -> None:
        self._sums, self._cells = sums.edges, scratch(self._panels.length * SPAN)
        self._cells.clear()

    def add_pairs(self, before: Vector[Any], after: Vector[Any]) -> None:
        for i in spans_of(self.size):
            entry = before[i]
            for cell, term in self._terms(i):
                self._cells[cell] = self._cells.load(cell, i.count) + (entry * term).plain()

    def close_pairs(self) -> None:
        for edge in loop(self._sums.length):
            self._sums[edge] += self._cells[self.moves.order[edge]]
