"""The estimators of real numbers. Their priors become a `NormalWishart`, whose docstring has the formulas."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from hmmlab import checks
from hmmlab.arrays import Floats
from hmmlab.emissions import Family, Gaussian, GaussianMixture
from hmmlab.emissions.priors import NormalWishart
from hmmlab.errors import InputError
from hmmlab.hmmlearn.attributes import Values
from hmmlab.hmmlearn.base import N_ITER, BaseHMM

_FORMS = {
    "spherical": ("variances", "spherical"),
    "diag": ("variances", None),
    "full": ("covariances", None),
    "tied": ("covariances", "tied"),
}
"""For each `covariance_type`, hmmlab's name of the parameter, and its constraint."""


class _Normal(BaseHMM):
    """What a Gaussian and a mixture share. A mixture's arrays have an axis of components after that of the states."""

    _CENTRES = "m"

    covariance_type: str
    min_covar: float | None

    @property
    def _form(self) -> str:
        return checks.one_of(self.covariance_type, "covariance_type", list(_FORMS))

    def _spreads(self, covars: Floats) -> dict[str, Any]:
        """The family's arguments for them."""
        name, constraint = _FORMS[self._form]
        return {name: covars, "constraint": constraint}

    def _standard(self, counts: tuple[int, ...], width: int) -> Values:
        """Means of 0 and variances of 1."""
        shape = {
            "spherical": counts,
            "diag": (*counts, width),
            "full": (*counts, width, width),
            "tied": (*counts[:-1], width, width),
        }[self._form]
        unit = np.eye(width) if self._form in ("full", "tied") else 1.0
        return {"m": np.zeros((*counts, width)), "c": np.broadcast_to(unit, shape)}

    def _emission_values(self, family: Family) -> Values:
        values = super()._emission_values(family)
        if self._form == "spherical":
            values["c"] = values["c"][..., 0]
        if self._form == "tied":
            values["c"] = values["c"][..., 0, :, :]
        return values

    def _normal_wishart(self, mean: Floats, mean_weight: Floats, scatter: Any, weight: Any) -> NormalWishart | None:
        floor = 0 if self.min_covar is None else float(checks.numbers(self.min_covar, "min_covar", [0], least=0))
        flat = not (floor or mean_weight.any() or np.any(scatter) or np.any(weight))
        return None if flat else NormalWishart(mean, mean_weight, scatter, weight, floor)


@dataclass(eq=False, repr=False)
class GaussianHMM(_Normal):
    """A normally distributed vector at each step, with `means_` ("m") of (K, D) and `covars_` ("c")."""

    n_components: int = 1
    covariance_type: str = "diag"
    min_covar: float | None = None
    startprob_prior: Any = 1.0
    transmat_prior: Any = 1.0
    means_prior: Any = 0
    means_weight: Any = 0
    covars_prior: Any = 0
    covars_weight: Any = 1
    algorithm: str = "viterbi"
    random_state: Any = None
    n_iter: int = N_ITER
    tol: float | None = None
    verbose: bool = False
    params: str = "stmc"
    init_params: str = "stmc"
    implementation: str = "log"

    _EMISSIONS: ClassVar = {"m": "means_", "c": "_covars_"}

    @property
    def covars_(self) -> Floats:
        """Read as (K, D, D). Set as (K,) if "spherical", (K, D) if "diag", (K, D, D) if "full", (D, D) if "tied"."""
        covars = self._get("c")
        if self._form == "full":
            return covars
        if self._form != "spherical":
            width = covars.shape[-1]
        else:
            width = getattr(self, "n_features", None) or np.shape(self._get("m"))[-1]
        return np.array(self._alone(width).covariances)

    @covars_.setter
    def covars_(self, covars: Any) -> None:
        self._covars_ = np.array(checks.numbers(covars, "covars_", range(1, 5)))
        self._alone(self._covars_.shape[-1])

    def _alone(self, width: int) -> Gaussian:
        """A family with the covariances that are set, which checks them."""
        blank = self._blank(width)
        return self._family(blank | {"c": self._value("c", blank["c"].shape)})

    def _value(self, letter: str, shape: tuple[int, ...]) -> Floats:
        if letter != "c" or self._form != "spherical" or len(covars := self._get("c")) != self.n_components:
            return super()._value(letter, shape)
        rows = covars.reshape(len(covars), -1)  # hmmlearn's fit repeats a state's variance for each feature
        if (rows != rows[:, :1]).any():
            raise InputError("spherical covars_ must have one variance for each state")
        return rows[:, 0]

    def _blank(self, width: int) -> Values:
        return self._standard((self.n_components,), width)

    def _family(self, values: Values) -> Gaussian:
        return Gaussian(values["m"], **self._spreads(values["c"]))

    def _emission_prior(self, width: int) -> NormalWishart | None:
        size, form = self.n_components, self._form
        mean, mean_weight = (self._spread(name, (size, width)) for name in ("means_prior", "means_weight"))
        if form == "tied":  # hmmlab sums the states' priors
            scatter = self._spread("covars_prior", (width, width)) / size
            weight = np.maximum(self._spread("covars_weight", ()) - width, 0) / size
        else:
            scatter = self._spread("covars_prior", (size, width, width) if form == "full" else (size, width))
            weight = np.maximum(self._spread("covars_weight", (size,))[:, None] - (width if form == "full" else 1), 0)
        return self._normal_wishart(mean, mean_weight, scatter, weight)


@dataclass(eq=False, repr=False)
class GMMHMM(_Normal):
    """A mixture of M Gaussians in each state, with `weights_` ("w") of (K, M) and `means_` ("m") of (K, M, D).

    `covars_` ("c") is (K, M) if "spherical", (K, M, D) if "diag", (K, M, D, D) if "full", and (K, D, D) if "tied".
    """

    n_components: int = 1
    n_mix: int = 1
    min_covar: float | None = None
    startprob_prior: Any = 1.0
    transmat_prior: Any = 1.0
    weights_prior: Any = 1.0
    means_prior: Any = 0.0
    means_weight: Any = 0.0
    covars_prior: Any = None
    covars_weight: Any = None
    algorithm: str = "viterbi"
    covariance_type: str = "diag"
    random_state: Any = None
    n_iter: int = N_ITER
    tol: float | None = None
    verbose: bool = False
    params: str = "stmcw"
    init_params: str = "stmcw"
    implementation: str = "log"

    _EMISSIONS: ClassVar = {"w": "weights_", "m": "means_", "c": "covars_"}

    def _blank(self, width: int) -> Values:
        counts = (self.n_components, checks.whole(self.n_mix, "n_mix", 1))
        return {"w": np.full(counts, 1 / self.n_mix), **self._standard(counts, width)}

    def _family(self, values: Values) -> Family:
        return GaussianMixture(values["w"], values["m"], **self._spreads(values["c"]))

    def _count(self, width: int, letters: str | None = None) -> int:
        """hmmlearn counts the weights of one state only."""
        uncounted = (self.n_components - 1) * (self.n_mix - 1) * (letters is None or "w" in letters)
        return super()._count(width, letters) - uncounted

    def _emission_prior(self, width: int) -> Any:
        counts = (self.n_components, self.n_mix)
        mean = self._spread("means_prior", (*counts, width), along=1)
        mean_weight = self._spread("means_weight", counts)[..., None]
        priors = (
            self._dirichlet("weights_prior", counts),
            self._normal_wishart(mean, mean_weight, *self._covariance_prior(width)),
        )
        return tuple(prior for prior in priors if prior is not None) or None

    def _covariance_prior(self, width: int) -> tuple[Floats, Floats]:
        """Each component's scatter and its weight. The defaults make both zero."""
        form, mix = self._form, self.n_mix
        shape = self._blank(width)["c"].shape
        if form in ("full", "tied"):  # an inverse Wishart's scale matrix and degrees of freedom
            sharing = mix if form == "tied" else 1
            scatter, offset = self._spread("covars_prior", shape, along=1), sharing + width + 1
            weight = self._spread("covars_weight", shape[:-2], -offset) + offset
            return scatter.reshape(len(scatter), -1, width, width) / sharing, weight.reshape(
                len(weight), -1, 1
            ) / sharing
        # An inverse gamma's shape and scale, which hmmlearn takes in that order.
        sharing = width if form == "spherical" else 1
        weight = 2 * self._spread("covars_prior", shape, -sharing / 2 - 1, along=1) + sharing + 2
        scatter = 2 * self._spread("covars_weight", shape, along=1)
        return scatter.reshape(*shape[:2], -1) / sharing, weight.reshape(*shape[:2], -1) / sharing
