"""The log-density of a prior, up to a constant. With the log-likelihood, it is what EM climbs.

It is NaN where there is none to climb: for a family of the user's own, and for a prior that takes counts away,
whose density has no bound.
"""

import functools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from hmmlab.arrays import Floats
from hmmlab.emissions import Bernoulli, Family, Gaussian, GaussianMixture, Independent, Poisson
from hmmlab.emissions.base import as_matrix
from hmmlab.emissions.categorical import Proportions
from hmmlab.emissions.estimates import prior_of, pseudocounts, ratio
from hmmlab.emissions.moments import correlations, diagonals
from hmmlab.emissions.priors import Beta, Dirichlet, Gamma, NormalWishart
from hmmlab.engine.inputs import Statistics
from hmmlab.learning.dataset import Estimate


def log_prior(priors: Mapping[str, Any], estimate: Estimate, statistics: Statistics) -> float:
    """Of `Constraints.priors`. The emissions' statistics say what observations like the data as a whole are."""
    (chain, family), total = estimate, 0.0
    for part, prior in priors.items():
        if part == "emissions":
            total += of_family(family, prior, statistics)
        elif part == "transitions":
            (sources, targets, probs), shape = chain.edges, chain.transitions.shape
            total += _log_powers(probs, np.broadcast_to(pseudocounts(prior, shape), shape)[sources, targets])
        elif (values := getattr(chain, part)) is not None:
            total += _log_powers(values, pseudocounts(prior, values.shape))
    return total


def _log_powers(values: Floats, powers: Floats | float) -> float:
    """log of the product of values ** powers. The zeros are left out: they are frozen, or the first step lifts them."""
    return (
        float((powers * np.log(np.where(values > 0, values, 1))).sum()) if np.min(powers, initial=0) >= 0 else math.nan
    )


@functools.singledispatch
def of_family(family: Family, prior: Any, statistics: Statistics) -> float:
    return math.nan


@of_family.register
def _(family: Proportions, prior: Any, statistics: Statistics) -> float:
    return _log_powers(family.probs, pseudocounts(prior, family.probs.shape))


@of_family.register
def _(family: Bernoulli, prior: Any, statistics: Statistics) -> float:
    prior, probs = prior_of(prior, Beta), family.probs
    ones, zeros = (prior.shaped(name, probs.shape) - 1 if isinstance(prior, Beta) else prior for name in "ab")
    return _log_powers(probs, ones) + _log_powers(1 - probs, zeros)


@of_family.register
def _(family: Poisson, prior: Any, statistics: Statistics) -> float:
    prior, rates = prior_of(prior, Gamma), family.rates
    if isinstance(prior, Gamma):
        events, steps = prior.shaped("shape", rates.shape) - 1, prior.shaped("rate", rates.shape)
    else:
        events, steps = prior * np.nan_to_num(ratio(*(sums.sum(axis=0) for sums in statistics))), prior
    return _log_powers(rates, events) - float((steps * rates).sum())


@of_family.register
def _(family: Gaussian, prior: Any, statistics: Statistics) -> float:
    (moments,), variances = statistics, diagonals(family.spreads)
    mean, mean_weight, scatter, weight = family._prior(prior, moments)
    sums = moments.squares(mean_weight, as_matrix(family.means) - mean) + scatter
    if not family.full:
        return -0.5 * float((weight * np.log(variances) + sums / variances).sum())
    matrices, scales = correlations(family.spreads)  # so that columns may differ in units by any factor
    log_determinants = np.linalg.slogdet(matrices)[1] + np.log(variances).sum(axis=1)
    return -0.5 * float(weight[:, 0] @ log_determinants + diagonals(np.linalg.solve(matrices, sums / scales)).sum())


@of_family.register
def _(family: GaussianMixture, prior: Any, statistics: Statistics) -> float:
    total = 0.0
    for own in prior if isinstance(prior, tuple) else (prior,):
        if not isinstance(own, NormalWishart):
            total += _log_powers(family.weights, pseudocounts(own, family.weights.shape))
        if not isinstance(own, Dirichlet):
            flat = family._flat_prior(own) if isinstance(own, NormalWishart) else own
            total += of_family(family.components, flat, statistics[1:])
    return total


@of_family.register
def _(family: Independent, prior: Any, statistics: Statistics) -> float:
    priors = prior if isinstance(prior, Mapping) else dict.fromkeys(family.families, prior)
    parts = zip(family.families.items(), statistics, strict=True)
    return sum(of_family(own, priors[name], sums) for (name, own), sums in parts if priors.get(name) is not None)
