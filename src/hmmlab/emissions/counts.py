"""What the families of counts share."""

import math

import numpy as np

from hmmlab.arrays import Array, Bools, Floats, log
from hmmlab.emissions.base import as_matrix

_LOG_FACTORIALS = np.array([math.lgamma(n + 1) for n in range(1024)])


def not_counts(x: Array) -> tuple[Bools, str]:
    bad = x < 0 if x.dtype.kind != "f" else (x < 0) | (np.floor(x) < x) | (x == np.inf)
    return bad, "a count (a whole number, 0 or more)"


def seen_counts(x: Array) -> tuple[Floats, Floats]:
    """(n, D) counts, with zero for a missing one; and 1 where one was seen, else 0."""
    seen = ~np.isnan(as_matrix(x))
    return np.where(seen, as_matrix(x), 0), seen.astype(np.float64)


def log_factorial(counts: Floats) -> Floats:
    if counts.max(initial=0) < len(_LOG_FACTORIALS):
        return _LOG_FACTORIALS[counts.astype(np.intp)]
    from scipy.special import gammaln

    return np.asarray(gammaln(counts + 1))


def log_powers(bases: Floats, counts: Floats) -> Floats:
    """(n, K), column-major: the log of the product over d of bases[k, d] ^ counts[n, d], where 0^0 is 1."""
    zero = bases == 0
    logs = log(np.where(zero, 1, bases)) @ counts.T
    if zero.any():
        logs[zero @ counts.T > 0] = -np.inf
    return logs.T
