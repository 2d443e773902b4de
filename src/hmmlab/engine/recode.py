"""Numbers to rows of a table, checked, in one threaded pass."""

import numpy as np

from hmmlab.arrays import Array, Ints
from hmmlab.engine.threads import spread

_CHUNK = 2**19
FEW = 2048  # below this, NumPy is as quick, and needs no compiling


def index_type(rows: int) -> type[np.uint8] | type[np.int32]:
    """The type of an index into so many rows. Its largest value is left free, to mark what has no row."""
    return np.uint8 if rows <= 255 else np.int32


def _look_up(values: Array, low: int, lookup: Ints, out: Ints) -> int:
    last, top = np.uint64(len(lookup) - 2), lookup[-1]
    for t in range(len(values)):
        value = values[t]
        place = min(np.uint64(np.int64(value) - low), last)
        if np.int64(value) != value:  # only floats get here: a fraction, or NaN
            place = last if value == value else last + np.uint64(1)
        out[t] = lookup[place]
        top = max(top, out[t])
    return int(top)


def recode(values: Array, low: int, lookup: Ints) -> tuple[Ints, int]:
    """lookup[value - low] for each value, and an upper bound that is either the largest of them or lookup[-1].

    The last two entries of `lookup` are for a value that is out of range or not whole, and for NaN.
    """
    if len(values) < FEW and values.dtype.kind in "iu":
        places = np.subtract(values, low, dtype=np.int64, casting="unsafe").view(np.uint64)
        out = lookup.take(np.minimum(places, len(lookup) - 2).view(np.int64))
        return out, int(out.max(initial=0))
    from hmmlab.engine.compiler import jit

    out, kernel = np.empty(len(values), lookup.dtype), jit(_look_up)
    chunks = [slice(first, first + _CHUNK) for first in range(0, len(values), _CHUNK)]
    return out, max(
        spread(lambda at: kernel(np.ascontiguousarray(values[at]), low, lookup, out[at]), chunks), default=0
    )
