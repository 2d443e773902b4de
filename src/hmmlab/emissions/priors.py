"""Conjugate priors. Fitting then finds the posterior's mode. Each field is a number, or an array like the parameter."""

from dataclasses import dataclass, fields
from typing import Any, ClassVar

import numpy as np

from hmmlab import checks
from hmmlab.arrays import Floats
from hmmlab.errors import InputError


@dataclass(frozen=True, eq=False)
class Prior:
    SIGNED: ClassVar[tuple[str, ...]] = ()

    def __post_init__(self) -> None:
        for field in fields(self):
            least = -np.inf if field.name in self.SIGNED else 0
            checks.numbers(getattr(self, field.name), f"{type(self).__name__}'s {field.name}", range(5), least=least)

    def shaped(self, name: str, shape: tuple[int, ...]) -> Floats:
        """A field, with an entry for each of the parameter's."""
        value = np.asarray(getattr(self, name), np.float64)
        try:
            return np.broadcast_to(value, shape)
        except ValueError:
            raise InputError(
                f"{type(self).__name__}'s {name} has the shape {value.shape}, which does not fit {shape}"
            ) from None


@dataclass(frozen=True, eq=False)
class Dirichlet(Prior):
    """For rows of probabilities. It adds `concentration - 1` to each count; a count below zero becomes zero."""

    concentration: Any


@dataclass(frozen=True, eq=False)
class Beta(Prior):
    """For `Bernoulli`. It adds `a - 1` ones and `b - 1` zeros."""

    a: Any
    b: Any


@dataclass(frozen=True, eq=False)
class Gamma(Prior):
    """For `Poisson`. It adds `shape - 1` events in `rate` steps."""

    shape: Any
    rate: Any


@dataclass(frozen=True, eq=False)
class NormalWishart(Prior):
    """For Gaussians. With n observations in a state, and S their scatter about the new mean m:

        m = (their sum + mean_weight * mean) / (n + mean_weight)
        covariance = (S + mean_weight * (m - mean)^2 + scatter) / (n + scatter_weight)

    A number as the `scatter` of full covariances stands for that multiple of the identity. A spherical
    variance pools the numerators and denominators of its dimensions, and a tied one those of its states.
    No variance falls below `least_variance`.
    """

    SIGNED = ("mean", "scatter", "scatter_weight")

    mean: Any = 0.0
    mean_weight: Any = 0.0
    scatter: Any = 0.0
    scatter_weight: Any = 0.0
    least_variance: float = 0.0
