"""The transition matrix as an operator on vectors: dense register tiles, or a list of edges.

Every operator has the product of one step, and one of the two things that a backward pass needs: the
sum of pair posteriors, or the best predecessor. `Moves` holds the matrix as the operator wants it.
"""

import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, Generic, NamedTuple

import numpy as np

from hmmlab.arrays import Floats, log
from hmmlab.engine.compiler import features
from hmmlab.engine.cpu.numbers import FLOOR, Best, N, Number, Real, Vector, Wide, finite
from hmmlab.engine.cpu.rows import gather
from hmmlab.engine.cpu.vectors import (
    INT32,
    Buffer,
    Size,
    Value,
    Variable,
    blocks,
    branches,
    join,
    loop,
    maximum,
    minimum,
    scratch,
    splat,
    when,
    where,
)
from hmmlab.engine.inputs import Chain

LANES = 8  # chains that advance together: one cache line, and one or two registers
REGISTER = 8 if "+avx512f" in features() else 4 if "+avx," in features() + "," else 2  # floats in one
TILE = REGISTER  # vectors of LANES that a tile accumulates: eight registers, which hide the latency of FMA
BAND = 64  # states whose pending vectors stay in the second-level cache
PENDING = 256  # pair posteriors that the dense operator collects before it multiplies them out


class Moves(NamedTuple):
    """The matrix for one direction of time. Fields that an operator does not use are empty."""

    panels: Any  # dense: (K / C, K, C), the C columns of a tile side by side
    firsts: Any  # sparse: edges firsts[j] to firsts[j + 1] lead into state j
    sources: Any  # sparse: the state that each edge leaves
    weights: Any  # each edge's number; for dense Viterbi, row j holds those of all edges into j
    logs: Any  # Viterbi: the logarithms of `weights`, not rounded
    bounds: Any  # pruned Viterbi: each state's move to itself (row 0), and its best move to another (row 1)


_NO_MOVES = Moves(
    np.empty((0, 0, 0)), np.empty(0, np.int64), np.empty(0, np.int32), np.empty((0, 0)), np.empty(0), np.empty((0, 0))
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


class Dense(Operator[Any]):
    """For `Real` and `Best`. A tile is TILE states of LANES chains, or TILE * LANES states of one chain."""

    @classmethod
    def arrange(cls, chain: Chain, number: type[Number], width: int, reverse: bool) -> Moves:
        size, across = len(chain.start), TILE * LANES // width
        matrix = number.stored(chain.dense.T if reverse else chain.dense)[..., 0]
        if size % across:  # copies of the last column fill the last tile, and pass the guard when it does
            matrix = matrix.take(np.arange(size + -size % across), axis=1, mode="clip")
        moves = _NO_MOVES._replace(panels=np.ascontiguousarray(matrix.reshape(size, -1, across).swapaxes(0, 1)))
        if number is Best:
            return moves._replace(weights=matrix[:, :size].T.copy(), logs=log(chain.dense.T).ravel())
        return moves

    @classmethod
    def no_pairs(cls, chain: Chain) -> Pairs:
        return Pairs(np.zeros((len(chain.start),) * 2), np.empty(0))

    def apply(self, vector: Vector[Any], result: Vector[Any]) -> Value:
        number, across = self.number, LANES // self.width
        panels = Buffer(self.moves.panels.pointer, self.moves.panels.element, (self.size, self.size, TILE * across))
        lowest = Variable(1.0, LANES)
        for first, count in blocks((self.size + (across - 1)) // across, TILE):
            panel = panels.row(first // TILE)
            totals = [Variable(number.zero(LANES).value) for _ in range(count)]
            for i in self._sources(vector, first, totals):
                entry = vector[i]
                for k, total in enumerate(totals):
                    move = number(panel.row(i).load((first % TILE + k) * across, across))
                    total.value = (entry * move + number(total.value)).value
            for k, total in enumerate(totals):
                result.space[(first + k) * LANES] = total.value
                lowest.value = minimum(lowest.value, total.value)
        return lowest.value

    def _sources(self, vector: Vector[Any], first: Value, totals: list[Variable]) -> Iterator[Value]:
        """The states that can add to a tile's totals."""
        return vector.states()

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
        table = Buffer(self.moves.weights.pointer, self.moves.weights.element, (self.size, self.size))
        if isinstance(size := self.size, int) and size <= 3:  # selecting among so few is quicker than loading

            def move(i: Value) -> Best:
                options = range(1, size)
                return Best(
                    functools.reduce(lambda a, j: where(states.equals(j), table.row(j)[i], a), options, table.row(0)[i])
                )

            return argmax(((i, scores[i] * move(i)) for i in scores.states()), self.width)
        moves = gather([table.row(states[lane]) for lane in range(self.width)], Best, self.size)
        return argmax(((i, scores[i] * move) for i, move in moves), self.width)

    def log_move(self, i: Value, j: Value) -> Value:
        return self.moves.logs[j * self.size + i]


class Pruned(Dense):
    """For `Best` with many states, of which few are in the running at any step. It gives the same scores.

    The sources are sorted by the best move that they could offer another state, and a tile stops as soon
    as none of the rest can beat what it has.
    """

    _LEVELS, _SPACING, _BATCH = 64, 0.25, 8  # of the sort, in nats; and the sources between two checks

    def __init__(self, number: type[Best], moves: Moves, size: Size, width: int) -> None:
        super().__init__(number, moves, size, width)
        self._levels, self._order = scratch(size, element=INT32), scratch(size, element=INT32)
        self._firsts = scratch(splat(self._LEVELS + 1), element=INT32)

    @staticmethod
    def width_for(chains: int, size: int) -> int:
        """Chains differ in which states are in the running, so each goes alone."""
        return 1

    @classmethod
    def arrange(cls, chain: Chain, number: type[Number], width: int, reverse: bool) -> Moves:
        moves = super().arrange(chain, number, width, reverse)
        stays = np.pad(moves.weights.diagonal(), (0, LANES), constant_values=np.inf)  # padding never holds a tile up
        leaves = np.where(np.eye(len(moves.weights), dtype=np.bool_), -np.inf, moves.weights).max(axis=0)
        return moves._replace(bounds=np.stack([stays, np.pad(leaves, (0, LANES))]))

    def apply(self, vector: Vector[Best], result: Vector[Best]) -> Value:
        leaves, levels, firsts = self.moves.bounds.row(1), self._levels, self._firsts
        self._top = Best.total(lambda: (vector[i] * Best(leaves[i]) for i in vector.states()), self.width).value
        for level in loop(firsts.length):
            firsts[level] = splat(0)
        for i in vector.states():
            gaps = minimum((self._top - vector[i].value - leaves[i]) * (1 / self._SPACING), self._LEVELS - 1.0)
            levels[i] = level = gaps.fold(minimum).truncated()
            firsts[level + 1] += 1
        for level in loop(firsts.length - 1):
            firsts[level + 1] += firsts[level]
        for i in vector.states():
            self._order[firsts[levels[i]]] = i
            firsts[levels[i]] += 1
        return super().apply(vector, result)

    def _sources(self, vector: Vector[Any], first: Value, totals: list[Variable]) -> Iterator[Value]:
        across, stop = LANES // self.width, Variable(splat(self.size))
        for k, total in enumerate(totals):
            stay = self.moves.bounds.row(0).load((first + k) * across, across)
            total.value = where(stay < math.inf, vector.space.load((first + k) * LANES, LANES) + stay, stay)
        for batch in loop(stop, step=self._BATCH):
            offer = self._top - self._levels[self._order[batch]].floating() * self._SPACING
            with when(~(functools.reduce(minimum, [total.value for total in totals]) < offer).any()):
                stop.value = batch
            for place in loop(minimum(batch + self._BATCH, stop.value), start=batch):
                yield self._order[place]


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
        logs = log(probs) if number is Best else _NO_MOVES.logs
        return _NO_MOVES._replace(
            firsts=firsts, sources=sources.astype(np.int32), weights=number.stored(probs), logs=logs
        )

    @classmethod
    def no_pairs(cls, chain: Chain) -> Pairs:
        return Pairs(np.empty((0, 0)), np.zeros(chain.n_edges))

    @staticmethod
    def width_for(chains: int, size: int) -> int:
        """Few chains of many states make two narrow groups, for two threads."""
        return 1 if chains <= 2 else 2 if chains <= 4 and size >= 32 else LANES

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
        for j in vector.states():
            result[j] = entry = self.entry(vector, j)
            lowest.value = minimum(lowest.value, entry.value)
        return lowest.value

    def open_pairs(self, sums: Pairs) -> None:
        self._sums, self._lanes = sums.edges, scratch(sums.edges.length, self.width)
        self._lanes.clear()

    def add_pairs(self, before: Vector[Any], after: Vector[Any]) -> None:
        for i in before.states():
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
            found.value = where(source.equals(i), self.moves.logs[edge], found.value)
        return found.value


class Mixed(Operator[Wide]):
    """For `Wide` on a matrix with many edges: dense tiles, and the edges only where floats fall short."""

    def __init__(self, number: type[Wide], moves: Moves, size: Size, width: int) -> None:
        super().__init__(number, moves, size, width)
        self._dense, self._sparse = Dense(Real, moves, size, width), Sparse(Wide, moves, size, width)
        self._a, self._b = Vector(Real, size, width), Vector(Real, size, width)

    @classmethod
    def arrange(cls, chain: Chain, number: type[Number], width: int, reverse: bool) -> Moves:
        panels = Dense.arrange(chain, Real, width, reverse).panels
        return Sparse.arrange(chain, Wide, width, reverse)._replace(panels=panels)

    @classmethod
    def no_pairs(cls, chain: Chain) -> Pairs:
        return Pairs(Dense.no_pairs(chain).dense, Sparse.no_pairs(chain).edges)

    def _narrow(self, vector: Vector[Wide], result: Vector[Real]) -> Value:
        """Write the vector as floats times 2^top, and return top."""
        top = finite(vector.largest(lambda entry: entry.tidied().exponent))
        for j in vector.states():
            result[j] = Real(vector[j].tidied().shifted(0 - top).plain())
        return top

    def apply(self, vector: Vector[Wide], result: Vector[Wide]) -> Value:
        top = self._narrow(vector, self._a)
        lowest = self._dense.apply(self._a, self._b)
        for j in vector.states():
            for tiny in branches((self._b[j].value < FLOOR).any()):
                result[j] = self._sparse.entry(vector, j) if tiny else Wide(self._b[j].value, top).tidied()
        return lowest

    def open_pairs(self, sums: Pairs) -> None:
        self._dense.open_pairs(sums)
        self._sparse.open_pairs(sums)

    def add_pairs(self, before: Vector[Wide], after: Vector[Wide]) -> None:
        top = self._narrow(after, self._b)
        # With `before` under 2^160, what underflows in `after` is a posterior under 1e-259.
        for huge in branches((before.largest(lambda entry: entry.tidied().exponent) + top > 160).any()):
            if huge:
                self._sparse.add_pairs(before, after)
            else:
                for i in before.states():
                    self._a[i] = Real(before[i].shifted(top).plain())
                self._dense.add_pairs(self._a, self._b)

    def close_pairs(self) -> None:
        self._dense.close_pairs()
        self._sparse.close_pairs()


def choose(chain: Chain, number: type[Number]) -> type[Operator[Any]]:
    """The cheapest operator. An edge costs about four entries of a tile, and in `Wide` about ten."""
    size = len(chain.start)
    if number is Wide:
        return Sparse if 10 * chain.n_edges <= size * (size + 30) else Mixed
    if size > 8 and 4 * chain.n_edges <= size * size:
        return Sparse
    return Pruned if number is Best and size >= 150 else Dense


def moves_of(chain: Chain, variant: Any, reverse: bool) -> Moves:
    """The chain's matrix for a kernel variant, laid out once."""
    key = (variant.number, variant.width, reverse)
    if key not in chain.layouts:
        chain.layouts[key] = variant.operator.arrange(chain, variant.number, variant.width, reverse)
    moves: Moves = chain.layouts[key]
    return moves


def transition_counts(chain: Chain, dense: Floats | None, edges: Floats | None) -> Any:
    """The expected number of each transition, in a matrix of the same kind as the chain's."""
    if dense is None:
        return chain.on_edges(np.zeros(chain.n_edges) if edges is None else edges)
    if isinstance(chain.transitions, np.ndarray):
        return dense * chain.transitions if edges is None else dense * chain.transitions + chain.on_edges(edges)
    sources, targets, probs = chain.edges
    return chain.on_edges(dense[sources, targets] * probs + (0 if edges is None else edges))
