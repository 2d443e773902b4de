"""Counts of V outcomes in some number of trials."""

from typing import Any, Self

import numpy as np

from hmmlab import checks
from hmmlab.arrays import Array, Bools, Floats, Ints
from hmmlab.columns import Values
from hmmlab.emissions.base import Encoded, complete, shape_of
from hmmlab.emissions.categorical import Proportions
from hmmlab.emissions.counts import log_factorial, log_powers, not_counts, seen_counts
from hmmlab.emissions.marginals import Binomials
from hmmlab.engine.inputs import Statistics
from hmmlab.errors import InputError


class Multinomial(Proportions):
    """V counts at each step, given their total, which may change from step to step.

    Where some counts are missing, so is the total, and the others are scored given their own total.

    Args:
        probs: (K, V) probabilities of each outcome in one trial.
        trials: The total of each sampled step. Scoring and fitting do not use it.
    """

    name = "multinomial"
    SETTINGS = ("trials",)

    def __init__(self, probs: Any, trials: int = 1) -> None:
        self.probs = checks.distributions(probs, "emission probs")
        self.trials = checks.whole(trials, "trials")

    @classmethod
    def blank(cls, values: Values, states: int) -> Self:
        """Its `trials` is the data's median total."""
        if not (shape := shape_of(values)):
            raise InputError(
                'the multinomial family takes a row of counts at each step; for one symbol use "categorical"'
            )
        family = cls(np.full((states, *shape), 1 / shape[0]))
        encoded = family.encode(values)
        totals = Encoded(np.nansum(encoded.values, axis=1), encoded.rows).by_step()
        return family.replace(trials=int(np.median(totals[totals > 0])) if totals.any() else 1)

    def invalid(self, x: Array) -> tuple[Bools, str]:
        return not_counts(x)

    def log_density(self, x: Array) -> Floats:
        (counts, seen), partial = seen_counts(x), ~complete(x)
        totals = counts.sum(axis=1)
        logs = log_powers(self.probs, counts) + (log_factorial(totals) - log_factorial(counts).sum(axis=1))[:, None]
        logs[partial] -= totals[partial, None] * np.log(self._mass(seen[partial]))
        return logs

    def _mass(self, seen: Floats) -> Floats:
        """(n, K): the probability of the outcomes that were counted; 1 in place of 0."""
        mass = seen @ self.probs.T
        return np.where(mass > 0, mass, 1)

    def statistics(self, x: Array, weights: Floats) -> Statistics:
        (counts, seen), partial = seen_counts(x), ~complete(x)
        # The trials that it takes, on average, to see so many of the counted outcomes.
        trials = weights[partial] * counts[partial].sum(axis=1, keepdims=True) / self._mass(seen[partial])
        return (weights.T @ counts + trials.T @ (1 - seen[partial]) * self.probs,)

    def marginals(self, x: Array | None = None) -> Binomials:
        if x is None:
            return Binomials(self.trials, self.probs)
        counts, seen = seen_counts(x)
        shares = np.minimum(self.probs / self._mass(seen)[:, :, None], 1)
        return Binomials(counts.sum(axis=1)[:, None, None], shares)

    def sample(self, states: Ints, rng: np.random.Generator) -> Array:
        return rng.multinomial(self.trials, self.probs[states])
