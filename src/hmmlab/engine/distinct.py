"""The distinct rows of a matrix, by hashing: discrete data is scored once for each."""

import numpy as np

from hmmlab.arrays import Array, Floats, Ints
from hmmlab.engine.compiler import jit
from hmmlab.engine.recode import index_type
from hmmlab.engine.threads import spread

_CHUNK = 2**18  # rows
_MOST = 2**16  # distinct rows; the table of more would not stay in the cache


@jit
def _number(rows: Array, multipliers: Floats, slots: Ints, firsts: Ints, out: Ints) -> int:
    """Number the rows by first appearance. Returns how many are distinct, or -1 if `firsts` cannot hold them."""
    count, mask = 0, np.uint64(len(slots) - 1)
    for t in range(len(rows)):
        mixed = 0.0
        for d in range(rows.shape[1]):
            mixed += (rows[t, d] if rows[t, d] == rows[t, d] else -1) * multipliers[d]
        slot = (np.float64(mixed).view(np.uint64) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(44)) & mask
        while slots[slot] >= 0:
            first, differs = firsts[slots[slot]], False
            for d in range(rows.shape[1]):
                a, b = rows[t, d], rows[first, d]
                differs |= (a != b) & ((a == a) | (b == b))
            if not differs:
                break
            slot = (slot + np.uint64(1)) & mask
        if slots[slot] < 0:
            if count == len(firsts):
                return -1
            slots[slot], firsts[count] = count, t
            count += 1
        out[t] = slots[slot]
    return count


@jit
def _number_small(values: Ints, slots: Ints, firsts: Ints, out: Ints) -> int:
    """`_number` for whole numbers that index `slots` themselves."""
    count = 0
    for t in range(len(values)):
        slot = np.uint64(values[t])
        if slots[slot] < 0:
            if count == len(firsts):
                return -1
            slots[slot], firsts[count] = count, t
            count += 1
        out[t] = slots[slot]
    return count


def _distinct(rows: Array, most: int, out: Ints) -> Array | None:
    firsts = np.empty(most, np.int32)
    if rows.shape[1] == 1 and rows.dtype.kind in "iu" and rows.min() >= 0 and (top := int(rows.max())) < _MOST:
        count = _number_small(rows.ravel(), np.full(top + 1, -1, np.int32), firsts, out)
    else:
        slots = np.full(4 << most.bit_length(), -1, np.int32)
        count = _number(rows, np.sqrt(np.arange(rows.shape[1]) + np.pi), slots, firsts, out)
    return None if count < 0 else rows[firsts[:count]]


def distinct(values: Array, steps: int) -> tuple[Floats, Ints] | None:
    """The distinct rows in order of appearance, and each row's number; None if too many for so many steps."""
    rows, most = values.reshape(len(values), -1), min(steps // 4, _MOST)
    numbers = np.empty(len(rows), np.int32)
    chunks = [slice(first, first + _CHUNK) for first in range(0, len(rows), _CHUNK)]
    kind = rows.dtype if rows.dtype in (np.uint8, np.int64) else np.float64
    parts = spread(lambda at: _distinct(np.ascontiguousarray(rows[at], kind), most, numbers[at]), chunks)
    tables = [part for part in parts if part is not None]
    if len(tables) < len(parts):
        return None
    if len(tables) == 1:
        return tables[0].astype(np.float64).reshape(-1, *values.shape[1:]), numbers.astype(index_type(len(tables[0])))
    renumber = np.empty(sum(map(len, tables)), np.int32)
    table = _distinct(np.concatenate(tables), most, renumber)
    if table is None:
        return None
    out, lookups = np.empty(len(rows), index_type(len(table))), np.split(renumber, np.cumsum([len(t) for t in tables]))
    for at, lookup in zip(chunks, lookups, strict=False):
        lookup.astype(out.dtype).take(numbers[at], out=out[at], mode="clip")
    return table.astype(np.float64).reshape(-1, *values.shape[1:]), out
