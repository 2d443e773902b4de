"""Pseudo-residuals: where each observation falls in its predicted distribution, on the standard normal scale."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from hmmlab import engine
from hmmlab.arrays import Array, Floats, log
from hmmlab.emissions import Family, Independent
from hmmlab.emissions.base import Encoded
from hmmlab.emissions.marginals import Marginals, log_sum
from hmmlab.engine.cpu.steps import BLOCK
from hmmlab.engine.inputs import Chain
from hmmlab.engine.threads import spread
from hmmlab.observed import Observed

_LOW, _HIGH = 1e-250, 0.999  # between these, a plain probability has the digits that its residual needs


def residuals(
    chain: Chain, family: Family, seen: Observed, encoded: Encoded, rng: np.random.Generator | None, *, others: bool
) -> Any:
    """Each step is predicted from the steps before it or, with `others`, from all but itself."""
    weights = seen.run(engine.log_predicted, chain if others else chain.unending)[1]
    if others:
        weights += seen.run(engine.log_backward, chain)[1]
    out = np.full((len(weights), *family.shape), 0.5) if rng is None else rng.random((len(weights), *family.shape))
    chunk = BLOCK // (family.n_states * math.prod(family.shape)) + 1
    columns = family.families.values() if isinstance(family, Independent) else None

    def fill(first: int) -> None:
        at = slice(first, first + chunk)
        logs, (values, rows) = weights[at], encoded.at(at)
        if others:
            logs = logs - log_sum(np.asfortranarray(logs), 1)[:, None]
        if rows is not None and len(values) > len(rows):
            values, rows = values[rows], None
        if columns is None:
            out[at] = _residuals(family, logs, Encoded(values, rows), out[at])
        for i, own in enumerate(columns or ()):
            out[at, i] = _residuals(own, logs, Encoded(values[:, i], rows), out[at, i])

    spread(fill, range(0, len(weights), chunk))
    return seen.per_step(out)


def _residuals(family: Family, logs: Floats, encoded: Encoded, shares: Floats) -> Array:
    """Of n steps with (n, K) log weights. A discrete observation lies `shares` of the way up its own probability."""
    from scipy.special import ndtri

    values, rows = encoded.values.astype(np.float64), slice(None) if encoded.rows is None else encoded.rows
    gaps = np.isnan(values) | family.missing(values).reshape(-1, *[1] * len(family.shape))
    logcdf, x, weights = family.marginals(values).logcdf, np.where(gaps, 0, values)[:, None], np.exp(logs)
    below = np.einsum("nk,nk...->n...", weights, np.exp(logcdf(x))[rows])
    if family.DISCRETE:
        below = shares * below + (1 - shares) * np.einsum("nk,nk...->n...", weights, np.exp(logcdf(x - 1))[rows])
    z, far = ndtri(below), ((below < _LOW) | (below > _HIGH)) & ~gaps[rows]
    if len(steps := np.flatnonzero(far.reshape(len(far), -1).any(axis=1))):
        marginals = family.marginals(values[rows][steps])
        z[steps] = _in_logs(marginals, logs[steps], x[rows][steps], shares[steps] if family.DISCRETE else None)
    return np.where(gaps[rows], np.nan, z)


def _in_logs(marginals: Marginals, logs: Floats, x: Floats, shares: Floats | None) -> Floats:
    """Each side comes from its own tail, so that an outlier keeps its digits."""
    from scipy.special import ndtri_exp

    weights = logs.reshape(logs.shape + (1,) * (x.ndim - 2))

    def tail(function: Callable[[Floats], Floats]) -> Floats:
        at = log_sum(weights + function(x), 1)
        if shares is None:
            return at
        return np.logaddexp(at + log(shares), log_sum(weights + function(x - 1), 1) + log(1 - shares))

    below, above = tail(marginals.logcdf), tail(marginals.logsf)
    return ndtri_exp(np.minimum(below, above)) * np.where(below <= above, 1, -1)
