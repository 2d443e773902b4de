"""A caller's numbers, checked in one pass: as rows of a table, or as finite."""

import functools
from collections.abc import Callable

import numpy as np

from hmmlab.arrays import Array, Ints
from hmmlab.engine.threads import spread

_CHUNK = 2**20  # values for a thread at a time; a quarter of that is worth a second thread
FEW = 2048  # below this, NumPy is as quick, and needs no compiling


def index_type(rows: int) -> type[np.uint8] | type[np.int32]:
    """The type of an index into so many rows. Its largest value is left free, to mark what has no row."""
    return np.uint8 if rows <= 255 else np.int32


def all_finite(values: Array) -> bool:
    """Whether no number is NaN or infinite."""
    if values.dtype != np.float64 or values.size < 8 * FEW or not values.flags.c_contiguous:
        return values.dtype.kind != "f" or bool(np.isfinite(values).all())
    from hmmlab.engine.cpu.scans import finite

    return finite(None, values.ravel())


def _look_up(values: Array, low: int, lookup: Ints, out: Ints) -> int:
    last, top = np.uint64(len(lookup) - 2), lookup[-1]
    for t in range(len(values)):
        value = values[t]
        whole = np.int64(value) if -(2**62) < value < 2**62 else 0
        place = min(np.uint64(whole - low), last)
        if whole != value:  # a fraction, something huge, or NaN
            place = last if value == value else last + np.uint64(1)
        out[t] = lookup[place]
        top = max(top, out[t])
    return int(top)


@functools.cache
def _kernels() -> tuple[Callable[..., int], Callable[..., bool]]:
    """Numba is imported only when it is needed."""
    from hmmlab.engine.compiler import jit
    from hmmlab.engine.cpu.scans import subtract

    return jit(_look_up), subtract


def recode(values: Array, low: int, lookup: Ints) -> tuple[Ints, int]:
    """lookup[value - low] for each value, and a number that equals lookup[-2], the largest, if any result does.

    The last two entries of `lookup` are for a value that is out of range or not whole, and for NaN.
    """
    if len(values) < FEW and values.dtype.kind in "iu":
        places = np.subtract(values, low, dtype=np.int64, casting="unsafe").view(np.uint64)
        out = lookup.take(np.minimum(places, len(lookup) - 2).view(np.int64))
        return out, int(out.max(initial=0))
    out, last = np.empty(len(values), lookup.dtype), len(lookup) - 2
    look_up, subtract = _kernels()
    if len(values) < 8 * FEW and values.dtype.isnative:
        return out, look_up(np.ascontiguousarray(values), low, lookup, out)
    consecutive = (
        values.dtype.kind in "iu" and last < len(values) and not np.count_nonzero(lookup[:last] - np.arange(last))
    )

    def convert(at: slice) -> int:
        chunk = np.ascontiguousarray(values[at], values.dtype.newbyteorder("="))
        if consecutive and subtract(chunk, low, last, out[at]):
            return 0
        return look_up(chunk, low, lookup, out[at])

    count = 1 if len(values) < _CHUNK // 4 else min(max(len(values) // _CHUNK, 2), 8)
    bounds = [len(values) * i // count for i in range(count + 1)]
    return out, max(spread(convert, list(map(slice, bounds, bounds[1:]))))
