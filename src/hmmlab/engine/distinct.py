"""The distinct rows of a matrix, by hashing: discrete data is scored once for each."""

import numpy as np

from hmmlab.arrays import Array, Bools, Floats, Ints
from hmmlab.engine.compiler import jit
from hmmlab.engine.recode import index_type, recode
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
def _mark(values: Ints, low: int, seen: Bools) -> None:
    for value in values:
        seen[np.uint64(np.int64(value) - low)] = True


def _whole_numbers(values: Ints, most: int) -> tuple[Array, Ints] | None:
    """A range of whole numbers needs no hashing."""
    low, high = int(values.min()), int(values.max())
    if high - low >= most or max(high, -low) >= 2**62:
        return None
    seen = np.full(high - low + 1, high - low <= 1)  # marks of two kinds are the least and the greatest
    if not seen[0]:
        _mark(values, low, seen)
    table = seen.nonzero()[0]
    lookup = np.full(len(seen) + 2, len(table), index_type(len(table)))
    lookup[table] = np.arange(len(table))
    return table + low, recode(values, low, lookup)[0]


def _hashed(rows: Array, most: int) -> tuple[Array, Ints] | None:
    """Each chunk is numbered by itself, and then their tables are."""

    def number(rows: Array, out: Ints) -> Array | None:
        firsts, slots = np.empty(most, np.int32), np.full(4 << most.bit_length(), -1, np.int32)
        count = _number(rows, np.sqrt(np.arange(rows.shape[1]) + np.pi), slots, firsts, out)
        return None if count < 0 else rows[firsts[:count]]

    numbers, kind = np.empty(len(rows), np.int32), rows.dtype if rows.dtype in (np.uint8, np.int64) else np.float64
    chunks = [slice(first, first + _CHUNK) for first in range(0, len(rows), _CHUNK)]
    parts = spread(lambda at: number(np.ascontiguousarray(rows[at], kind), numbers[at]), chunks)
    tables = [part for part in parts if part is not None]
    renumber = np.empty(sum(map(len, tables)), np.int32)
    if len(tables) < len(parts) or (table := number(np.concatenate(tables), renumber)) is None:
        return None
    if table.shape[1] == 1:  # the same table whether the numbers came as integers or as floats
        order = table[:, 0].argsort()
        table, renumber = table[order], order.argsort().astype(np.int32)[renumber]
    out, lookups = np.empty(len(rows), index_type(len(table))), np.split(renumber, np.cumsum([len(t) for t in tables]))
    for at, lookup in zip(chunks, lookups, strict=False):
        lookup.astype(out.dtype).take(numbers[at], out=out[at], mode="clip")
    return table, out


def distinct(values: Array, steps: int) -> tuple[Floats, Ints] | None:
    """The distinct rows, and each row's number among them; None if too many for so many steps."""
    rows, most = values.reshape(len(values), -1), min(steps // 4, _MOST)
    rows = rows.view(np.uint8) if rows.dtype.kind == "b" else rows
    whole = rows.shape[1] == 1 and rows.dtype.kind in "iu" and rows.dtype.isnative
    found = (whole and _whole_numbers(rows.ravel(), most)) or _hashed(rows, most)
    return None if found is None else (found[0].astype(np.float64).reshape(-1, *values.shape[1:]), found[1])
