"""Viterbi's operator for many states, of which few are in the running at any step."""

import functools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from hmmlab.engine.cpu.dense import TILE, Dense
from hmmlab.engine.cpu.numbers import Best, Number
from hmmlab.engine.cpu.operators import LANES, Moves
from hmmlab.engine.cpu.states import Span, Vector
from hmmlab.engine.cpu.tracing import INT, INT32, Size, Value, Variable, leave, loop, minimum, scratch, splat, when
from hmmlab.engine.inputs import Chain

# These two steer speed only.
LEAD = 2.2  # nats below the best offer, within which a state is a leader
SIFTED = 150  # states, from which rows are so slow to fetch that each tile picks its own sources

# For each mask of LANES bits: the places of those that are set, and then of the others; and how many are set.
_BITS = np.arange(2**LANES)[:, None] >> np.arange(LANES) & 1
_PLACES, _COUNTS = np.argsort(-_BITS, kind="stable").astype(np.int32), _BITS.sum(axis=1, dtype=np.int32)


class Pruned(Dense):
    """For `Best`, and one chain at a time. It gives the same scores as `Dense`.

    A state's *offer* is its score plus its best move to another state. Every state first takes the best of staying
    and the leaders' moves. Of the rest, only those that offer more than the lowest result can still change any.
    """

    def __init__(self, number: type[Best], moves: Moves, size: Size, width: int) -> None:
        super().__init__(number, moves, size, width)
        self._stays, self._leaves, self._offers = (
            Vector(Best, size, 1, space, across=True) for space in (moves.bounds.row(0), moves.bounds.row(1), None)
        )
        self._offers.space[size] = splat(-math.inf, LANES - 1)
        self._chosen, self._sifted = (scratch(size + LANES, element=INT32) for _ in range(2))
        self._count = Variable(0)

    @classmethod
    def arrange(cls, chain: Chain, number: type[Number], width: int, reverse: bool) -> Moves:
        moves = super().arrange(chain, number, width, reverse)
        into = np.where(np.eye(len(moves.weights), dtype=np.bool_), -np.inf, moves.weights)
        tiles = np.maximum.reduceat(into, np.arange(0, len(into), TILE * LANES))
        bounds = np.vstack([moves.weights.diagonal(), tiles.max(axis=0), tiles])
        return moves._replace(bounds=bounds, order=_PLACES, firsts=_COUNTS)

    def apply(self, vector: Vector[Best], result: Vector[Best]) -> Value:
        def offer(j: Span) -> Best:
            result[j] = vector[j] * self._stays[j]
            self._offers[j] = best = vector[j] * self._leaves[j]
            return best

        result.space[self.size] = splat(math.inf, LANES - 1)  # so that a tile's padding is never its lowest
        low, high = Variable(vector.total(Best, offer).value - LEAD), Variable(math.inf)
        for turn in loop(splat(2)):
            self._choose(low.value, high.value)
            self._sifting = (turn > 0) & (splat(self.size) >= SIFTED)
            high.value, low.value = low.value, super().apply(vector, result).fold(minimum)
            leave(low.value >= high.value)
        return low.value

    def _choose(self, low: Value, high: Value) -> None:
        """List the states that offer more than `low`, up to `high`, without a branch."""
        count, places = self._count, self.moves.order.viewed(2**LANES, LANES)
        count.value = splat(0)
        for first in loop(self.size, step=LANES):
            offers = self._offers.space.load(first, LANES)
            mask = ((offers > low) & (offers <= high)).bits()
            self._chosen[count.value] = places.row(mask).load(0, LANES) + first
            count.value += self.moves.firsts[mask]

    def _ways(self, vector: Vector[Any], count: int) -> int:
        return 1

    def _sources(
        self, vector: Vector[Any], result: Vector[Any], first: Value, sums: list[list[Variable]]
    ) -> Iterator[tuple[Value, list[Variable]]]:
        [totals] = sums
        for k, total in enumerate(totals):
            total.value = result.space.load((first + k) * LANES, LANES)
        count = Variable(self._count.value)
        with when(self._sifting):
            lowest = functools.reduce(minimum, [total.value for total in totals]).fold(minimum)
            best, count.value = self.moves.bounds.row(2 + first // TILE), splat(0)
            for place in loop(self._count.value):
                self._sifted[count.value] = i = self._chosen[place]
                count.value += (vector[i].value + best[i] > lowest).resized(INT)
        sources = self._chosen.unless(self._sifting, self._sifted)
        return ((sources[place], totals) for place in loop(count.value))
