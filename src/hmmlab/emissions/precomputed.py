"""Log-likelihoods that were worked out elsewhere, by a neural network for example."""

from typing import Any, Self

import numpy as np

from hmmlab import checks
from hmmlab.arrays import Array, Bools, Floats, Ints, require
from hmmlab.columns import Values
from hmmlab.emissions.base import Family, complete
from hmmlab.emissions.estimates import Rules
from hmmlab.engine.inputs import Statistics
from hmmlab.engine.tensors import Tensor, is_tensor
from hmmlab.errors import InputError


class Precomputed(Family):
    """The data is itself a (T, K) table of log P(observation at t | state). A row with a NaN is missing.

    Args:
        states: K.
    """

    name = "precomputed"
    PARAMETERS = ()
    SETTINGS = ("states",)
    GAPS = PRIORS = TENSORS = True

    def __init__(self, states: int) -> None:
        self.states = checks.whole(states, "states", 1)
        require(200 * self.states, f"a model of {self.states:,} states", "use fewer")

    @classmethod
    def blank(cls, values: Values, states: int) -> Self:
        raise InputError(
            "precomputed log-likelihoods fix the states, so there is no search: fit the chain with init=model"
        )

    @property
    def n_states(self) -> int:
        return self.states

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.states,)

    def invalid(self, x: Array) -> tuple[Bools, str]:
        return x == np.inf, "a log-likelihood"

    def log_density(self, x: Array) -> Floats:
        if is_tensor(x):
            tensor: Tensor = x
            return tensor.masked_fill(tensor.isnan().any(1, keepdim=True), 0)
        return np.where(complete(x)[:, None], x, 0) if np.isnan(x).any() else x

    def statistics(self, x: Array, weights: Floats) -> Statistics:
        return ()

    def reestimate(self, statistics: Statistics, rules: Rules) -> dict[str, Floats]:
        return {}

    def sample(self, states: Ints, rng: np.random.Generator) -> Any:
        raise InputError("precomputed log-likelihoods have no distribution to sample from")
