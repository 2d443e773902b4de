"""A mixture of Gaussians in each state."""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any, Self

import numpy as np

from hmmlab import checks
from hmmlab.arrays import Array, Bools, Floats, Ints, log
from hmmlab.columns import Values
from hmmlab.emissions.base import Family, as_matrix
from hmmlab.emissions.estimates import Rules, free_shares, log_product, pseudocounts, shares
from hmmlab.emissions.gaussian import Gaussian, checked_spreads
from hmmlab.emissions.marginals import Mixtures, Normals
from hmmlab.emissions.priors import Dirichlet, NormalWishart
from hmmlab.engine.inputs import Statistics
from hmmlab.errors import InputError


class GaussianMixture(Family):
    """One of M Gaussians at each step.

    Its prior is a pseudocount, a `NormalWishart`, a `Dirichlet`, or a pair of those two.

    Args:
        weights: (K, M) probabilities of each state's components.
        means: (K, M) or (K, M, D).
        variances: In the shape of `means`.
        covariances: (K, M, D, D), in place of `variances`.
        constraint: "spherical", or "tied": a state's components share their variances or covariances.
    """

    name = "gaussian-mixture"
    SETTINGS = ("constraint",)
    LATENT = GAPS = PRIORS = True

    def __init__(
        self, weights: Any, means: Any, variances: Any = None, *, covariances: Any = None, constraint: str | None = None
    ) -> None:
        self.weights = checks.distributions(weights, "weights")
        self.means = checks.numbers(means, "means", [2, 3])
        if self.means.shape[:2] != self.weights.shape:
            raise InputError(
                f"means of the shape {self.means.shape} do not fit weights of the shape {self.weights.shape}"
            )
        spreads = checked_spreads(self.means.shape, 2, variances, covariances, constraint)
        self.constraint = constraint
        self.components = _Components(_flat(self.means), spreads, constraint)
        """The K * M Gaussians, state by state."""
        self.PARAMETERS = ("weights", *self.components.PARAMETERS)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.means.shape[2:]

    @property
    def variances(self) -> Floats:
        return self._by_state(self.components.variances)

    @property
    def covariances(self) -> Floats:
        return self._by_state(self.components.covariances)

    @property
    def centres(self) -> Floats:
        return as_matrix(np.einsum("km,km...->k...", self.weights, self.means))

    def _by_state(self, flat: Array) -> Array:
        return flat.reshape(*self.weights.shape, *flat.shape[1:])

    @classmethod
    def blank(
        cls, values: Values, states: int, *, components: int = 2, full: bool = False, constraint: str | None = None
    ) -> Self:
        flat = Gaussian.blank(values, states * components, full=full).parameters
        parameters = {name: a.reshape(states, components, *a.shape[1:]) for name, a in flat.items()}
        return cls(np.full((states, components), 1 / components), **parameters, constraint=constraint)

    def guess(self, x: Array, weights: Floats, rng: np.random.Generator) -> Self:
        """One Gaussian for each state, whose components are then scattered about its mean."""
        count = self.weights.shape[1]
        single = Gaussian(
            **{name: self.parameters[name][:, 0] for name in self.PARAMETERS[1:]},
            constraint=None if self.constraint == "tied" else self.constraint,
        )
        flat = single.guess(x, weights, rng).take(np.arange(self.n_states).repeat(count))
        means = flat.means + 0.7 * (flat.sample(np.arange(flat.n_states), rng) - flat.means)
        return self.replace(**{name: self._by_state(a) for name, a in (flat.parameters | {"means": means}).items()})

    def _terms(self, x: Array) -> tuple[Floats, Floats]:
        """(K, M, n) weighted densities, over exp of the (K, n) logs that follow."""
        logs = self._by_state(self.components.log_density(x).T) + log(self.weights)[:, :, None]
        top = logs.max(axis=1)
        logs -= np.where(top > -np.inf, top, 0)[:, None]
        return np.exp(logs, out=logs), top

    def log_density(self, x: Array) -> Floats:
        terms, top = self._terms(x)
        return (log(terms.sum(axis=1)) + top).T

    def statistics(self, x: Array, weights: Floats) -> Statistics:
        terms, _ = self._terms(x)
        seen = ~np.isnan(as_matrix(x)).all(axis=1)
        terms *= (weights.T * seen / np.maximum(terms.sum(axis=1), 1))[:, None]
        return terms.sum(axis=2), *self.components.statistics(x, _flat(terms).T)

    def _priors(self, prior: Any) -> tuple[Any, Any]:
        """That of the weights, and that of the components."""
        given = prior if isinstance(prior, tuple) else (prior,)
        on_weights = next((own for own in given if not isinstance(own, NormalWishart)), None)
        on_components = next((own for own in given if not isinstance(own, Dirichlet)), None)
        return on_weights, self._flat_prior(on_components) if isinstance(
            on_components, NormalWishart
        ) else on_components

    def log_prior(self, prior: Any, statistics: Statistics) -> float:
        on_weights, on_components = self._priors(prior)
        of_weights = log_product(self.weights, pseudocounts(on_weights, self.weights.shape))
        return of_weights + self.components.log_prior(on_components, statistics[1:])

    def reestimate(self, statistics: Statistics, rules: Rules) -> dict[str, Floats]:
        on_weights, on_components = self._priors(rules.prior)
        flat = self.components.reestimate(
            statistics[1:], Rules(on_components, _flat_masks(rules.frozen)), self.n_states
        )
        weights = shares(statistics[0], self.weights, on_weights, rules.frozen.get("weights"))
        return {"weights": weights} | {name: self._by_state(a) for name, a in flat.items()}

    def _flat_prior(self, prior: NormalWishart) -> NormalWishart:
        shapes = {field.name: self.means.shape for field in fields(prior)} | {
            "scatter": self.parameters[self.PARAMETERS[2]].shape
        }
        flat: dict[str, Any] = {
            name: _flat(prior.shaped(name, shape)) for name, shape in shapes.items() if np.ndim(getattr(prior, name))
        }
        return replace(prior, **flat)

    def free_parameters(self, frozen: Mapping[str, Bools]) -> int:
        return free_shares(self.weights, frozen.get("weights")) + self.components.free_parameters(
            _flat_masks(frozen), self.n_states
        )

    def domains(self) -> dict[str, str]:
        return {"weights": "shares"} | self.components.domains()

    def structural(self) -> dict[str, Bools]:
        return {"weights": self.weights == 0}

    def collapsed(self, statistics: Statistics) -> Bools:
        return np.asarray(self._by_state(self.components.collapsed(statistics[1:])).any(axis=1))

    def marginals(self, x: Array | None = None) -> Mixtures:
        weights = self.weights[..., None] if self.shape else self.weights
        return Mixtures(weights, Normals(self.means, self.variances))

    def sample(self, states: Ints, rng: np.random.Generator) -> Array:
        from hmmlab.engine.sampling import draw

        return self.components.sample(states * self.weights.shape[1] + draw(self.weights, states, rng), rng)


class _Components(Gaussian):
    """Gaussians that are already checked, and whose ties hold only within each state's group."""

    def __init__(self, means: Floats, spreads: Floats, constraint: str | None) -> None:
        self.means, self.spreads, self.constraint, self.full = means, spreads, constraint, spreads.ndim == 3
        self.PARAMETERS = ("means", "covariances" if self.full else "variances")


def _flat(by_state: Array) -> Array:
    return by_state.reshape(by_state.shape[0] * by_state.shape[1], *by_state.shape[2:])


def _flat_masks(frozen: Mapping[str, Bools]) -> dict[str, Bools]:
    return {name: _flat(mask) for name, mask in frozen.items()}
