"""Pseudo-residuals: where each observation falls in its predicted distribution, on the standard normal scale."""

import math
from typing import Any

import numpy as np

from hmmlab import engine
from hmmlab.arrays import Array, Floats, log
from hmmlab.emissions import Family, Independent
from hmmlab.emissions.base import Encoded
from hmmlab.emissions.marginals import log_sum
from hmmlab.engine.cpu.steps import BLOCK
from hmmlab.engine.inputs import Chain
from hmmlab.engine.threads import spread
from hmmlab.observed import Observed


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
        logs, (values, rows) = np.asfortranarray(weights[at]), encoded.at(at)
        if others:
            logs = logs - log_sum(logs, 1)[:, None]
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
    from scipy.special import ndtri_exp

    values, rows = encoded.values.astype(np.float64), encoded.rows
    gaps = np.isnan(values) | family.missing(values).reshape(-1, *[1] * len(family.shape))
    marginals, x = family.marginals(values), np.where(gaps, 0, values)[:, None]

    def tail(function: Any, at: Floats) -> Floats:
        by_state = function(at)
        by_state = by_state if rows is None else by_state[rows]
        return log_sum(np.asfortranarray(by_state + logs.reshape(logs.shape + (1,) * len(family.shape))), 1)

    def mixed(function: Any) -> Floats:
        if not family.DISCRETE:
            return tail(function, x)
        return np.logaddexp(tail(function, x) + log(shares), tail(function, x - 1) + log(1 - shares))

    # Each side comes from its own tail, so that an outlier keeps its digits.
    below, above = mixed(marginals.logcdf), mixed(marginals.logsf)
    z = ndtri_exp(np.minimum(below, above)) * np.where(below <= above, 1, -1)
    return np.where(gaps if rows is None else gaps[rows], np.nan, z)
