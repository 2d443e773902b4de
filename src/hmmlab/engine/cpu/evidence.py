"""Log-likelihoods, converted to rows in a kernel's arithmetic."""

from typing import Any

import numpy as np

from hmmlab.arrays import Array, Floats, Ints, aligned, frozen, spans
from hmmlab.engine.cpu.group import Block
from hmmlab.engine.cpu.numbers import Best, Number, finite
from hmmlab.engine.cpu.operators import LANES
from hmmlab.engine.cpu.rows import put
from hmmlab.engine.cpu.tracing import Buffer, Kernel, Variable, blocks, join, loop, minimum, shuffle, when
from hmmlab.engine.inputs import Evidence, Table, Tabulated
from hmmlab.engine.pieces import Pieces

# Rows whose largest likelihood lies between this and 1 need no shift, which saves a load at each step.
_UNSHIFTED = np.log(1e-3)
_COUNTING = frozen(np.arange(2**16, dtype=np.int32))


@Kernel
def _convert(number: type[Number], logs: Buffer, table: Buffer, shifts: Buffer) -> None:
    size, shifted = logs.length, shifts.length > 0
    for first in loop(table.length, step=LANES):
        at = minimum(first, table.length - LANES)  # the last block overlaps the one before it
        top = Variable(0.0, LANES)
        with when(shifted):
            top.value = finite(Best.total(lambda: (Best(logs.row(j).load(at, LANES)) for j in loop(size)), LANES).value)
            if number is Best:  # a shift on the grid keeps equal likelihoods equal after rounding
                top.value = Best.from_log(top.value).value
            shifts[at] = top.value
        rows = [table.row(at + lane) for lane in range(LANES)]
        for j, count in blocks(size, 2):
            # As one long vector, the exponentials of two states overlap instead of waiting for each other.
            entries = number.from_log(join([logs.row(j + i).load(at, LANES) - top.value for i in range(count)]))
            for part, both in enumerate(entries.parts):
                put(
                    rows,
                    part * size + j,
                    [shuffle(both, both, range(i * LANES, (i + 1) * LANES)) for i in range(count)],
                )


def _rows(logs: Floats, number: type[Number], *, shift: bool) -> tuple[Floats, Floats, Floats] | None:
    """The table, the shifts and the logs of a `Block`, from (rows, K) log-likelihoods, if they suit the arithmetic."""
    if len(logs) < LANES:
        logs = logs.take(np.arange(LANES), axis=0, mode="clip")
    by_state = np.ascontiguousarray(logs.T, dtype=np.float64)
    table, shifts = aligned(len(logs), len(by_state) * number.PARTS), np.empty(len(logs) if shift else 0)
    return (table, shifts, by_state) if _convert(number, by_state, table, shifts) else None


def table_rows(table: Table, number: type[Number]) -> Any:
    if number not in table.layouts:
        shift = not _UNSHIFTED <= (tops := table.logs.max(axis=1)).min() <= tops.max() <= 0
        table.layouts[number] = _rows(table.logs, number, shift=shift)
    return table.layouts[number]


def whole_block(evidence: Evidence, number: type[Number], ids: Ints, firsts: Ints) -> Block:
    """The evidence of all the steps, in `Real` or `Best`, which can hold any."""
    if isinstance(evidence, Tabulated):
        return Block(ids, firsts, evidence.rows, *table_rows(evidence.table, number))
    rows: Any = _rows(evidence.log_density(evidence.values), number, shift=True)
    return Block(ids, firsts, _counting(len(evidence.values)), *rows)


class Source:
    """The evidence for some pieces. `values` has an observation for each row of their block's table."""

    def __init__(self, evidence: Evidence, pieces: Pieces, ids: Ints) -> None:
        self._evidence, self.ids = evidence, ids
        self._firsts = pieces.begin[ids]
        if isinstance(evidence, Tabulated):
            self.values, self._index = evidence.table.values, evidence.rows
        else:
            lengths = pieces.length[ids]
            self.values = _take(evidence.values, self._firsts, lengths)
            self._firsts, self._index = lengths.cumsum() - lengths, _counting(len(self.values))
            self._logs = evidence.log_density(self.values)

    def block(self, number: type[Number]) -> Block | None:
        if isinstance(self._evidence, Tabulated):
            rows = table_rows(self._evidence.table, number)
        else:
            rows = _rows(self._logs, number, shift=True)
        return rows and Block(self.ids, self._firsts, self._index, *rows)


def _counting(count: int) -> Ints:
    return _COUNTING[:count] if count <= len(_COUNTING) else np.arange(count, dtype=np.int32)


def _take(values: Array, begins: Ints, lengths: Ints) -> Array:
    """Some stretches of rows, end to end."""
    if not np.count_nonzero(begins[1:] - begins[:-1] - lengths[:-1]):
        return values[begins[0] : begins[-1] + lengths[-1]]
    if lengths.sum() < 64 * len(lengths):  # a slice costs as much as 64 indices
        return values.take(spans(begins, lengths), axis=0)
    return np.concatenate(
        [values[begin : begin + n] for begin, n in zip(begins.tolist(), lengths.tolist(), strict=True)]
    )
