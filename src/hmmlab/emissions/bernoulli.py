"""Marks that are present or absent."""

from typing import Any, Self

import numpy as np

from hmmlab import checks
from hmmlab.arrays import Array, Bools, Floats, Ints
from hmmlab.columns import Values
from hmmlab.emissions.base import Family, as_matrix, shape_of
from hmmlab.emissions.counts import log_powers
from hmmlab.emissions.estimates import Rules, log_product, prior_of, ratio
from hmmlab.emissions.marginals import Binomials
from hmmlab.emissions.priors import Beta
from hmmlab.engine.inputs import Statistics

_ALMOST_ONE = 1 - 2.0**-53


class Bernoulli(Family):
    """A 0 or a 1 at each step, or D independent ones.

    Args:
        probs: (K,) or (K, D) probabilities of a 1.
    """

    name = "bernoulli"
    PARAMETERS = ("probs",)
    DISCRETE = GAPS = PRIORS = True

    def __init__(self, probs: Any) -> None:
        self.probs = checks.numbers(probs, "probs", [1, 2], least=0, most=1)

    @classmethod
    def blank(cls, values: Values, states: int) -> Self:
        return cls(np.full((states, *shape_of(values)), 0.5))

    def invalid(self, x: Array) -> tuple[Bools, str]:
        return (x != 0) & (x != 1) & (x == x), "0 or 1"

    def log_density(self, x: Array) -> Floats:
        x, probs = as_matrix(x), as_matrix(self.probs)
        return log_powers(np.hstack([probs, 1 - probs]), np.hstack([x == 1, x == 0], dtype=np.float64))

    def statistics(self, x: Array, weights: Floats) -> Statistics:
        return tuple((weights.T @ (x == mark)).reshape(self.probs.shape) for mark in (1, 0))

    def _extras(self, given: Any) -> list[Any]:
        """The ones and the zeros that a prior adds."""
        prior = prior_of(given, Beta)
        return [prior.shaped(name, self.probs.shape) - 1 if isinstance(prior, Beta) else prior for name in "ab"]

    def log_prior(self, prior: Any, statistics: Statistics) -> float:
        return sum(map(log_product, (self.probs, 1 - self.probs), self._extras(prior)))

    def reestimate(self, statistics: Statistics, rules: Rules) -> dict[str, Floats]:
        extras = self._extras(rules.prior)
        ones, zeros = (np.maximum(count + extra, 0) for count, extra in zip(statistics, extras, strict=True))
        # Rounding up to 1 would make a 0 impossible for ever.
        return {"probs": np.minimum(ratio(ones, ones + zeros), np.where(zeros > 0, _ALMOST_ONE, 1))}

    def domains(self) -> dict[str, str]:
        return {"probs": "unit"}

    def structural(self) -> dict[str, Bools]:
        return {"probs": (self.probs == 0) | (self.probs == 1)}

    def marginals(self, x: Array | None = None) -> Binomials:
        return Binomials(1, self.probs)

    def sample(self, states: Ints, rng: np.random.Generator) -> Array:
        return (rng.random((len(states), *self.shape)) < self.probs[states]).astype(np.uint8)
