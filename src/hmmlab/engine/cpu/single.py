"""The density of one number, for a stream. NumPy's four calls would take as long as the rest of an update."""

import functools
from collections.abc import Callable

import numba
import numpy as np

from hmmlab.arrays import Floats
from hmmlab.engine.compiler import compiled


def _form(table: Floats, x: float) -> Floats:
    out = np.empty(table.shape[1])
    for k in range(len(out)):
        z = (x - table[0, k]) * table[1, k]
        out[k] = table[2, k] - z * z
    return out


@functools.cache
def _kernel() -> Callable[[Floats, float], Floats]:
    return compiled(_form, (numba.float64[:, ::1], numba.float64))


def form(centres: Floats, scales: Floats, constants: Floats) -> Callable[[float], Floats]:
    """`quadratic.forms` as a function of one number."""
    return functools.partial(_kernel(), np.stack([centres.ravel(), scales.ravel(), constants.ravel()]))
