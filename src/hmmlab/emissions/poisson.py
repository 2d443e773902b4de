"""Counts of events."""

from typing import Any, Self

import numpy as np

from hmmlab import checks
from hmmlab.arrays import Array, Bools, Floats, Ints
from hmmlab.columns import Values
from hmmlab.emissions.base import Family, as_matrix, shape_of
from hmmlab.emissions.counts import log_factorial, log_powers, not_counts, seen_counts
from hmmlab.emissions.estimates import Rules, prior_of, ratio
from hmmlab.emissions.marginals import Poissons
from hmmlab.emissions.priors import Gamma
from hmmlab.engine.inputs import Statistics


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

    def reestimate(self, statistics: Statistics, rules: Rules) -> dict[str, Floats]:
        (events, steps), prior = statistics, prior_of(rules.prior, Gamma)
        if isinstance(prior, Gamma):
            events, steps = (
                np.maximum(events + prior.shaped("shape", events.shape) - 1, 0),
                steps + prior.shaped("rate", steps.shape),
            )
        elif prior:  # so many steps at the overall rate
            events, steps = events + prior * ratio(events.sum(axis=0), steps.sum(axis=0)), steps + prior
        return {"rates": ratio(events, steps)}

    def domains(self) -> dict[str, str]:
        return {"rates": "positive"}

    def structural(self) -> dict[str, Bools]:
        return {"rates": self.rates == 0}

    def marginals(self, x: Array | None = None) -> Poissons:
        return Poissons(self.rates)

    def sample(self, states: Ints, rng: np.random.Generator) -> Array:
        return rng.poisson(self.rates[states])
