"""A group of chains that advance together, one in each lane, longest first.

A lane whose chain has ended runs on, on whatever evidence follows, and its results are masked.
"""

import contextlib
from collections.abc import Iterator
from typing import Any, Generic, NamedTuple

from hmmlab.engine.cpu.numbers import N, Number
from hmmlab.engine.cpu.operators import Moves, Operator
from hmmlab.engine.cpu.rows import gather, scatter
from hmmlab.engine.cpu.states import Span, Vector, spans_of
from hmmlab.engine.cpu.tracing import (
    INT16,
    INT32,
    Buffer,
    Size,
    Value,
    Variable,
    branches,
    join,
    loop,
    maximum,
    minimum,
    scratch,
    shuffle,
    splat,
    when,
    where,
)
from hmmlab.engine.pieces import Pieces


class Variant(NamedTuple):
    """What is fixed when a kernel is compiled."""

    number: type[Number]
    operator: type[Operator[Any]]
    width: int
    across: bool  # whether the one chain has states enough to fill the lanes
    size: int | None  # the number of states, where it is so small that vectors should live in registers
    dtype: str  # of `Block.rows`
    output: str
    exits: bool = False  # whether the vectors at the pieces' ends are wanted


class Block(NamedTuple):
    """Some pieces and their evidence. Step t of piece ids[i] has row rows[firsts[i] + t] of the table."""

    ids: Any  # each group's longest first
    firsts: Any
    rows: Any
    table: Any  # (rows, parts * K), divided by exp(shifts)
    shifts: Any  # empty if all are zero
    logs: Any  # (K, rows), as the family gave them


class Group(Generic[N]):
    """Iterating over it takes each group of a block in turn."""

    def __init__(
        self, variant: Variant, block: Block, pieces: Pieces, size: Size, reverse: Value | None = None
    ) -> None:
        self.variant, self.block, self.pieces, self.reverse = variant, block, pieces, reverse
        self.number: type[N] = variant.number  # type: ignore[assignment]
        self.size: Size = variant.size or size
        self.width = variant.width
        longest = Variable(0)
        for first in loop(block.ids.length, step=self.width):
            longest.value = maximum(longest.value, pieces.length[block.ids[first]])
        self.longest = longest.value
        self._table = self.shaped(block.table, self.number.PARTS)
        self._rows = scratch(self.longest // 8 + 1, self.width, 8, element=INT16 if variant.dtype == "B" else INT32)
        # A row's place in the table, in place of its number, saves an instruction in each lane.
        self._stride = variant.size if variant.size and variant.dtype == "B" else 1
        self._sink = scratch(splat(self.size))
        self._copy = Vector(self.number, splat(self.size), self.width, across=variant.across)

    def vector(self, space: Buffer | None = None) -> Vector[N]:
        return Vector(self.number, self.size, self.width, space, across=self.variant.across)

    def spans(self) -> Iterator[Span]:
        return spans_of(self.size, self.variant.across)

    def operator(self, moves: Moves) -> Operator[N]:
        return self.variant.operator(self.number, moves, self.size, self.width)

    def shaped(self, table: Buffer, parts: int = 1) -> Buffer:
        """The table, with a row length that is a constant where the number of states is."""
        return table.viewed(table.length, self.size * parts)

    def __iter__(self) -> Iterator[None]:
        count = self.block.ids.length
        for first in loop(count, step=self.width):
            # Spare lanes repeat the last piece, and own none of its steps.
            self._first = first
            places = [minimum(first + lane, count - 1) for lane in range(self.width)]
            self.ids = [self.block.ids[place] for place in places]
            self.real = join([first + lane for lane in range(self.width)]) < count
            self.begin = self.field(self.pieces.begin)
            self.last = self.field(self.pieces.length) - 1
            self.closes = self.field(self.pieces.closes) > 0
            self.owned = where(self.real, self.last + where(self.closes, 1, 0), 0)
            self.steps = self.last[0] + 1
            self._stage(places)
            yield

    def lanes(self) -> Iterator[tuple[Value, Value]]:
        """A run-time loop over the lanes that are not spare, with each one's place in the block."""
        for lane in loop(minimum(self.block.ids.length - self._first, self.width)):
            yield lane, self._first + lane

    def _stage(self, places: list[Value]) -> None:
        """Copy the lanes' row numbers, eight steps at a time, to where a step finds those of all lanes."""
        index, eights = self.block.rows, (self.steps + 7) // 8
        reverse = splat(1) < 0 if self.reverse is None else self.reverse
        starts = join([self.block.firsts[place] for place in places]) + where(reverse, self.last, 0)
        inside = minimum(eights, where(reverse, starts + 1, index.length - starts).fold(minimum) // 8)
        for backwards in branches(reverse):
            for n in loop(inside):
                for lane in range(self.width):
                    rows = index.load(starts[lane] + (-7 - 8 * n if backwards else 8 * n), 8) * self._stride
                    self._rows.row(n).row(lane)[0] = shuffle(rows, rows, range(7, -1, -1)) if backwards else rows
        for t in loop(8 * eights, start=8 * inside):
            steps = where(reverse, maximum(starts - t, 0), minimum(starts + t, index.length - 1))
            for lane in range(self.width):
                self._rows.row(t // 8).row(lane)[t % 8] = index[steps[lane]] * self._stride

    def field(self, array: Buffer) -> Value:
        """Each lane's entry of an array with one for each piece."""
        return join([array[i] for i in self.ids])

    def record(self, array: Buffer, values: Value) -> None:
        """The reverse of `field`."""
        for lane, i in enumerate(self.ids):
            array[i] = values[lane]

    def _staged(self, t: Value) -> list[Value]:
        return [self._rows.row(t // 8).row(lane)[t % 8] for lane in range(self.width)]

    def rows(self, table: Buffer, t: Value) -> list[Buffer]:
        """Each lane's row for step t, in the evidence table or in another like it."""
        if self._stride == 1:
            return [table.row(row) for row in self._staged(t)]
        return [table.flat().after(row * (table.shape[1] // self._stride)) for row in self._staged(t)]

    def evidence(self, t: Value) -> Iterator[tuple[Value | Span, N]]:
        """The states and their likelihoods of step t's observation, up to `shift`."""
        rows = self.rows(self._table, t)
        if self.variant.across:
            return ((j, self.vector(rows[0])[j]) for j in self.spans())
        return gather(rows, self.number, self.size)

    def prefetch(self, t: Value, *others: Buffer) -> None:
        """With many symbols, fetch step t's rows of the evidence table, and of others like it, in good time."""
        if self.variant.dtype == "B":
            return
        with when((self.block.table.length < self.block.rows.length) & (t >= 0) & (t < self.steps)):
            for table in (self._table, *others):
                for row in self.rows(table, t):
                    row.prefetch(0)
                    row.prefetch(table.shape[1] - 1)
            with when(self.block.shifts.length > 0):
                for number in self._staged(t):
                    self.block.shifts.prefetch(number)

    def add_shift(self, t: Value, total: Variable) -> None:
        """Add the log of the factor that `evidence` leaves out."""
        with when(self.block.shifts.length > 0):
            total.value += join([self.block.shifts[row // self._stride] for row in self._staged(t)])

    def may_end(self, t: Value) -> Value:
        """Whether t has reached the last step of the shortest chain."""
        return t >= self.last[self.width - 1]

    @contextlib.contextmanager
    def ending(self, t: Value) -> Iterator[Value]:
        """Run the body only if t is the last step in some lanes, which it is given."""
        with when(self.may_end(t), rarely=True), when(self.last.equals(t).any()):
            yield self.last.equals(t)

    def read(self, logs: Buffer, vector: Vector[N]) -> None:
        """Fill a vector from each piece's row of logarithms, or from the one row that they share."""
        rows = [logs.row(minimum(i, logs.length - 1)) for i in self.ids]
        for j in vector.spans():
            vector[j] = self.number.from_log(join([row.load(*j) for row in rows]))

    def write(self, logs: Buffer, vector: Vector[N], lanes: Value) -> Value:
        """Write a vector, rescaled, as logarithms to the rows of the pieces in some lanes. Returns the scale's log."""
        copy = self._copy  # a run-time loop over the vector itself would keep it out of the registers
        for j in vector.spans():
            copy[j] = vector[j]
        scale = copy.rescale()
        rows = [logs.row(i).unless(~lanes[lane], self._sink) for lane, i in enumerate(self.ids)]
        for j in copy.spans():
            value = copy[j].log()
            for lane, row in enumerate(rows):
                row[j.first] = value if self.width == 1 else value[lane]
        return scale

    def places(self, table: Buffer, t: Value) -> list[Buffer]:
        """Each lane's row for step t in a table of all steps; a sink where it does not own the step."""
        step = t if self.reverse is None else where(self.reverse, self.last - t, t)
        rows = where(t < self.owned, self.begin + step, 0)
        return [table.row(rows[lane]).unless(t >= self.owned[lane], self._sink) for lane in range(self.width)]

    def near(self, table: Buffer, t: Value) -> list[Buffer]:
        """Each lane's row for step t, for prefetching only: it may lie outside the table."""
        return [self.shaped(table).row(self.begin[lane] + t, checked=False) for lane in range(self.width)]

    def emit(self, table: Buffer, t: Value, entry: Any) -> None:
        """Write step t's row of a (T, K) result."""
        table = self.shaped(table)
        if self.variant.size is None or self.reverse is not None:
            return self.scatter(self.places(table, t), entry)
        for owned in branches(t < self.owned.fold(minimum)):  # with few states, choosing the rows is a real cost
            rows = [table.row(self.begin[lane] + t) for lane in range(self.width)] if owned else self.places(table, t)
            self.scatter(rows, entry)

    def scatter(self, rows: list[Buffer], entry: Any, *, add: bool = False) -> None:
        """Write `entry` of every state to each lane's row, or add it."""
        if not self.variant.across:
            return scatter(rows, self.size, entry, add=add)
        for j in self.spans():
            rows[0][j.first] = rows[0].load(*j) + entry(j) if add else entry(j)
