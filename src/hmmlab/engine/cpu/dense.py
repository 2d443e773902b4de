"""Operators for matrices with many edges: products in register tiles."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from hmmlab.arrays import aligned_copy, log
from hmmlab.engine.compiler import features
from hmmlab.engine.cpu.numbers import Best, Number, Real
from hmmlab.engine.cpu.operators import LANES, Moves, Operator, Pairs, argmax, first_best
from hmmlab.engine.cpu.rows import gather
from hmmlab.engine.cpu.states import REGISTER, Vector
from hmmlab.engine.cpu.tracing import (
    INT,
    Value,
    Variable,
    blocks,
    loop,
    minimum,
    multiply_add,
    permute,
    scratch,
    shuffle,
    splat,
    when,
    where,
)
from hmmlab.engine.inputs import Chain

TILE = REGISTER  # vectors of LANES that a tile accumulates: eight registers, which hide the latency of FMA
# On AMD's processors, a sum and a maximum compete for two units, while the two that multiply and add stand idle.
SHARED_ADDERS = "+sse4a" in features() and "+fma," in features() + ","
SCALAR = min(TILE, 4)  # the most states for which one chain is quicker in single floats, which need no shuffles
PICKED = 16 if REGISTER == 8 else 4  # the most states whose moves are quicker to pick from registers than to load
BAND = 64  # states whose pending vectors stay in the second-level cache
PENDING = 256  # pair posteriors that the dense operator collects before it multiplies them out


def _columns(width: int) -> int:
    """Of a tile, for so many chains."""
    return TILE * max(LANES // width, 1)


def _in_pairs(terms: list[Any]) -> Any:
    """The sum, as a tree, whose branches do not wait for each other."""
    half = len(terms) // 2
    return _in_pairs(terms[:half]) + _in_pairs(terms[half:]) if half else terms[0]


class Dense(Operator[Any]):
    """For `Real` and `Best`. A tile is TILE vectors, each of one state of all the chains, or more states of a few."""

    @classmethod
    def arrange(cls, chain: Chain, number: type[Number], width: int, reverse: bool) -> Moves:
        size, across = len(chain.start), _columns(width)
        matrix = number.stored(chain.dense.T if reverse else chain.dense)[..., 0]
        if size % across:  # copies of the last column fill the last tile, and pass the guard when it does
            matrix = matrix.take(np.arange(size + -size % across), axis=1, mode="clip")
        moves = Moves(panels=aligned_copy(matrix.reshape(size, -1, across).swapaxes(0, 1)))
        if number is Best:
            return moves._replace(weights=matrix[:, :size].T.copy(), logs=log(chain.dense.T).ravel())
        return moves

    @classmethod
    def no_pairs(cls, chain: Chain) -> Pairs:
        return Pairs(np.zeros((len(chain.start),) * 2))

    def apply(self, vector: Vector[Any], result: Vector[Any]) -> Value:
        lanes = 1 if self.width == 1 and isinstance(self.size, int) and self.size <= SCALAR else max(LANES, self.width)
        number, across = self.number, lanes // self.width
        panels = self.moves.panels.viewed(self.moves.panels.length, self.size, _columns(self.width))
        lowest = Variable(1.0, lanes)

        def regrouped(value: Value, place: Callable[[int], int]) -> Value:
            """Where a vector has several states of several chains, each chain's lie together while they add up."""
            return shuffle(value, value, list(map(place, range(lanes)))) if 1 < across < lanes else value

        for first, count in blocks((self.size + (across - 1)) // across, TILE):
            vector.settle()
            self._fetch(first * across, count * across)
            panel = panels.row(first // TILE)
            sums = [
                [Variable(number.zero(lanes).value) for _ in range(count)] for _ in range(self._ways(vector, count))
            ]
            for i, totals in self._sources(vector, result, first, sums):
                entry = number(regrouped(vector[i].value, lambda lane: lane // across))
                for k, total in enumerate(totals):
                    row = panel.row(i).load((first % TILE + k) * across, across)
                    move = number(regrouped(row, lambda lane: lane % across))
                    total.value = (self._times(entry, move) + number(total.value)).value
            for k, parts in enumerate(zip(*sums, strict=True)):
                whole = _in_pairs([number(part.value) for part in parts]).value
                by_state = regrouped(whole, lambda lane: lane % self.width * across + lane // self.width)
                result.space[(first + k) * lanes] = by_state
                lowest.value = minimum(lowest.value, whole)
        result.settle()
        return lowest.value

    def _times(self, entry: Any, move: Any) -> Any:
        if self.number is not Best or not SHARED_ADDERS:
            return entry * move
        one = (self.moves.panels.length > 0).resized(INT).floating()  # which LLVM must not see through
        return Best(multiply_add(entry.value, one, move.value))

    def _ways(self, vector: Vector[Any], count: int) -> int:
        """How many sums should share a tile of so many vectors, so that one chain does not wait for each term."""
        return min(TILE // count, 4) if self.width == 1 and (vector.across or isinstance(self.size, int)) else 1

    def _sources(
        self, vector: Vector[Any], result: Vector[Any], first: Value, sums: list[list[Variable]]
    ) -> Iterator[tuple[Value, list[Variable]]]:
        """The states that can add to a tile, each with the sums that it adds to. These start from zero."""
        return ((i + way, sums[way]) for i, count in blocks(self.size, len(sums)) for way in range(count))

    # The sum over steps and lanes of the outer products is one matrix product, made PENDING terms at a time.

    def open_pairs(self, sums: Pairs) -> None:
        self._sums, self._pending = sums.dense, Variable(0)
        # The spare line keeps the rows out of each other's cache sets.
        self._before, self._after = (scratch(splat(self.size), PENDING + LANES) for _ in range(2))

    def add_pairs(self, before: Vector[Real], after: Vector[Real]) -> None:
        for j in before.states():
            self._before.row(j)[self._pending.value] = before[j].value
            self._after.row(j)[self._pending.value] = after[j].value
        self._pending.value += self.width
        with when(self._pending.value.equals(PENDING), rarely=True):
            self._multiply_out()

    def close_pairs(self) -> None:
        for j in loop(self.size):
            self._before.row(j)[self._pending.value] = self._after.row(j)[self._pending.value] = splat(0.0, LANES)
        self._multiply_out()

    def _multiply_out(self) -> None:
        size = splat(self.size)
        for band in loop(size, step=BAND):
            for i, rows in blocks(size, 4):
                for offset, columns in blocks(minimum(size - band, BAND), 2):
                    j = band + offset
                    totals = {(r, c): Variable(0.0, REGISTER) for r in range(rows) for c in range(columns)}
                    for t in loop(self._pending.value, step=REGISTER):
                        for (r, c), total in totals.items():
                            total.value += self._before.row(i + r).load(t, REGISTER) * self._after.row(j + c).load(
                                t, REGISTER
                            )
                    for (r, c), total in totals.items():
                        self._sums.row(i + r)[j + c] += total.value.sum()
        self._pending.value = splat(0)

    def predecessors(self, scores: Vector[Best], states: Value) -> Value:
        table = self.moves.weights.viewed(self.size, self.size)
        if self.width == LANES and isinstance(size := self.size, int) and size <= PICKED:
            panels = self.moves.panels.viewed(self.moves.panels.length, size, TILE)

            def move(i: Value) -> Best:
                tiles = [permute(panels.row(n).row(i).load(0, TILE), states % TILE) for n in range(-(-size // TILE))]
                return Best(where(states < TILE, tiles[0], tiles[-1]))

            return argmax(((i, scores[i] * move(i)) for i in scores.states()), self.width)
        if scores.across:
            moves = Vector(Best, self.size, 1, table.row(states))
            return first_best(scores, lambda i: scores[i] * moves[i], states)
        column = gather([table.row(states[lane]) for lane in range(self.width)], Best, self.size)
        return argmax(((i, scores[i] * move) for i, move in column), self.width)

    def log_move(self, i: Value, j: Value) -> Value:
        return self.moves.logs[j * self.size + i]
