"""Counts of events."""

from typing import Any, Self

import numpy as np

from hmmlab import checks
from hmmlab.arrays import Array, Bools, Floats, Ints
from hmmlab.columns import Values
from hmmlab.emissions.base import Family, as_matrix, shape_of
from hmmlab.emissions.counts import log_factorial, log_powers, not_counts, seen_counts
from hmmlab.emissions.estimates import Rules, log_product, prior_of, ratio
from hmmlab.emissions.marginals import Poissons
from hmmlab.emissions.priors import Gamma
from hmmlab.engine.inputs import Statistics, added


class Poisson(Family):
    """A count at each step, or D independent counts.

    Args:
        rates: (K,) or (K, D) expected counts.
    """

    name = "poisson"
    PARAMETERS = ("rates",)
    DISCRETE = GAPS = PRIORS = True

    def __init__(self, rates: Any) -> None:
        self.rates = checks.numbers(rates, "rates", [1, 2], least=0)

    @classmethod
    def blank(cls, values: Values, states: int) -> Self:
        return cls(np.ones((states, *shape_of(values))))

    def invalid(self, x: Array) -> tuple[Bools, str]:
        return not_counts(x)

    def log_density(self, x: Array) -> Floats:
        (counts, seen), rates = seen_counts(x), as_matrix(self.rates)
        return log_powers(rates, counts) - (rates @ seen.T + log_factorial(counts).sum(axis=1)).T

    def statistics(self, x: Array, weights: Floats) -> Statistics:
        return tuple((weights.T @ part).reshape(self.rates.shape) for part in seen_counts(x))

    def _extras(self, given: Any, statistics: Statistics) -> tuple[Any, Any]:
        """The events and the steps that a prior adds. A pseudocount is so many steps at the overall rate."""
        prior = prior_of(given, Gamma)
        if isinstance(prior, Gamma):
            return prior.shaped("shape", self.rates.shape) - 1, prior.shaped("rate", self.rates.shape)
        return prior and prior * ratio(*(sums.sum(axis=0) for sums in statistics)), prior

    def log_prior(self, prior: Any, statistics: Statistics) -> float:
        events, steps = self._extras(prior, statistics)
        return log_product(self.rates, np.nan_to_num(events)) - float((steps * self.rates).sum())

    def reestimate(self, statistics: Statistics, rules: Rules) -> dict[str, Floats]:
        events, steps = added(statistics, self._extras(rules.prior, statistics))
        return {"rates": ratio(np.maximum(events, 0), steps)}

    def domains(self) -> dict[str, str]:
        return {"rates": "positive"}

    def structural(self) -> dict[str, Bools]:
        return {"rates": self.rates == 0}

    def marginals(self, x: Array | None = None) -> Poissons:
        return Poissons(self.rates)

    def sample(self, states: Ints, rng: np.random.Generator) -> Array:
        return rng.poisson(self.rates[states])
