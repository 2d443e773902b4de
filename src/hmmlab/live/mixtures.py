"""The variance and quantiles of a predicted observation: a mixture of the states' distributions."""

import numpy as np

from hmmlab.arrays import Floats
from hmmlab.emissions import Family
from hmmlab.emissions.marginals import Marginals
from hmmlab.engine.cpu.steps import BLOCK
from hmmlab.engine.threads import spread
from hmmlab.errors import InputError

_HALVINGS = 60  # of the bracket of a quantile, which is then as narrow as floats allow


def variance(states: Floats, marginals: Marginals) -> Floats:
    """Within the states and between them, about the mean: a sum about zero would cancel."""
    means = marginals.mean()
    gaps = means - np.expand_dims(states @ means, states.ndim - 1)
    weights = states if means.ndim == 1 else states[..., None]
    return np.asarray((weights * (marginals.var() + gaps * gaps)).sum(axis=states.ndim - 1))


def quantile(states: Floats, family: Family, q: float) -> Floats:
    """(n,) or (n, D): the least value that each number stays at or below with probability q, for (n, K) weights."""
    marginals = family.marginals()
    # A long forecast settles down, and its rows then differ only by rounding.
    changes = np.ones(len(states), np.bool_)
    changes[1:] = (states[1:].view(np.int64) >> 8 != states[:-1].view(np.int64) >> 8).any(axis=1)
    distinct = states[changes]
    parts = np.array_split(distinct, distinct.size * max([1, *family.shape]) // BLOCK + 1)
    found = np.concatenate(spread(lambda part: _bisect(part, marginals, q, whole=family.DISCRETE), parts))
    return found[changes.cumsum() - 1]


def _bisect(states: Floats, marginals: Marginals, q: float, *, whole: bool) -> Floats:
    """From the bracket of Cantelli's inequality."""
    mean, deviation = states @ marginals.mean(), np.sqrt(variance(states, marginals))
    low, high = mean - deviation / np.sqrt(q), mean + deviation / np.sqrt(1 - q)
    if not np.isfinite(deviation).all():
        raise InputError("a quantile needs emissions with a finite variance")
    if whole:
        low, high = np.floor(low) - 1, np.ceil(high)
    for _ in range(_HALVINGS):
        if whole and (high - low <= 1).all():
            break
        middle = np.ceil((low + high) / 2) if whole else (low + high) / 2
        # Counts repeat, and their tails are dear.
        values, rows = np.unique(middle, return_inverse=True) if whole and middle.ndim == 1 else (middle, slice(None))
        tails = np.exp((marginals.logcdf if q <= 0.5 else marginals.logsf)(values[:, None]))[rows]
        tail = np.einsum("nk,nk...->n...", states, tails)
        enough = tail >= q if q <= 0.5 else tail <= 1 - q
        low, high = np.where(enough, low, middle), np.where(enough, middle, high)
    return np.asarray(high + 0.0)  # not -0.0
