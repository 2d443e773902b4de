"""Normally distributed numbers or vectors."""

import functools
import importlib
import math
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np

from hmmlab import checks
from hmmlab.arrays import Array, Bools, Floats, Ints, frozen
from hmmlab.columns import Values
from hmmlab.emissions.base import Family, as_matrix, shape_of
from hmmlab.emissions.estimates import Rules, prior_of, ratio
from hmmlab.emissions.marginals import Normals
from hmmlab.emissions.moments import Moments, correlations, degenerate, diagonals, floored
from hmmlab.emissions.priors import NormalWishart
from hmmlab.engine.inputs import Statistics
from hmmlab.engine.tensors import host, is_tensor
from hmmlab.errors import InputError

_NUMBERS = (float, int, np.floating, np.integer)
_imported = functools.cache(importlib.import_module)


class Gaussian(Family):
    """A number at each step, or a vector of D.

    Args:
        means: (K,) or (K, D).
        variances: In the shape of `means`, for independent dimensions.
        covariances: (K, D, D), in place of `variances`.
        constraint: "spherical" (a state's variances are equal, and may be given as (K,)), or "tied"
            (all states have the same variances or covariances, which may be given once). Fitting keeps it.
    """

    name = "gaussian"
    SETTINGS = ("constraint",)
    GAPS = PRIORS = TENSORS = True

    def __init__(
        self, means: Any, variances: Any = None, *, covariances: Any = None, constraint: str | None = None
    ) -> None:
        self.means = checks.numbers(means, "means", [1, 2])
        self.constraint = constraint
        self.full = covariances is not None
        self.PARAMETERS = ("means", "covariances" if self.full else "variances")
        self.spreads = checked_spreads(self.means.shape, 1, variances, covariances, constraint)
        """(K, D) variances or (K, D, D) covariances, also for scalar observations."""

    @property
    def variances(self) -> Floats:
        """In the shape of `means`."""
        return diagonals(self.spreads).reshape(self.means.shape)

    @property
    def covariances(self) -> Floats:
        """(K, D, D), however they were given."""
        return self.spreads if self.full else frozen(self.spreads[:, :, None] * np.eye(self.spreads.shape[1]))

    @classmethod
    def blank(cls, values: Values, states: int, *, full: bool = False, constraint: str | None = None) -> Self:
        means = np.zeros((states, *shape_of(values)))
        if full and means.ndim > 1:
            return cls(means, covariances=np.tile(np.eye(means.shape[1]), (states, 1, 1)), constraint=constraint)
        return cls(means, means + 1, constraint=constraint)

    @cached_property
    def _whitening(self) -> tuple[Floats, Floats]:
        return _whitening(self.spreads)

    def log_density(self, x: Array) -> Floats:
        x, means = as_matrix(x), as_matrix(self.means)
        if not self.full or not (x != x).any():
            return _kernels(x).forms(x, means, *self._whitening)
        x, logs = host(x), np.zeros((len(x), self.n_states), order="F")
        forms = _kernels(x).forms
        for rows, seen in _patterns(x):
            logs[rows] = forms(x[rows][:, seen], means[:, seen], *_whitening(self.spreads[:, seen][:, :, seen]))
        return logs

    @cached_property
    def _score_number(self) -> Callable[[float], Floats] | None:
        from hmmlab.engine.cpu.single import form

        return None if self.shape else form(self.means, *self._whitening)

    @cached_property
    def _for_vectors(self) -> tuple[Floats, Floats, float]:
        """The scales, each state's constant, and a size of observation that cannot overflow."""
        scales, constants = self._whitening
        return scales, constants.sum(axis=1), float(1e100 / max(np.abs(scales).max(), 1) - np.abs(self.means).max())

    def score_one(self, x: Any) -> Floats | None:
        if score := self._score_number:
            return score(float(x)) if isinstance(x, _NUMBERS) and math.isfinite(x) else None
        if not (type(x) is np.ndarray and x.shape == self.shape and x.dtype.kind == "f"):
            return None
        scales, constants, reach = self._for_vectors
        if not float(abs(x).max()) < reach:
            return None
        z = np.vecdot(scales, (self.means - x)[:, None]) if self.full else (self.means - x) * scales
        return constants - np.vecdot(z, z)

    def statistics(self, x: Array, weights: Floats) -> Statistics:
        x = as_matrix(x)
        if not self.full or not (x != x).any():
            return (Moments(*_kernels(x).moments(x, weights, full=self.full)),)
        x, weights = host(x), host(weights)
        moments = _kernels(x).moments
        total = Moments(*moments(x[:0], weights[:0], full=True))
        for rows, seen in _patterns(x):
            total += self._completed(Moments(*moments(x[rows][:, seen], weights[rows], full=True)), seen)
        return (total,)

    def _completed(self, part: Moments, seen: Bools) -> Moments:
        """The expected moments of all dimensions, from those of some: the rest is a regression on them."""
        across, means = self.spreads[:, seen], as_matrix(self.means)
        slopes = np.linalg.solve(across[:, :, seen], across).mT  # (K, D, seen)
        slopes[:, seen] = np.eye(seen.sum())
        unexplained = np.where(np.outer(~seen, ~seen), self.spreads - slopes @ across, 0)
        centres = means + (slopes @ (part.means - means[:, seen])[:, :, None])[:, :, 0]
        centres[:, seen] = part.means
        counts = part.counts[:, :1]
        scatters = slopes @ part.scatters @ slopes.mT + counts[:, :, None] * unexplained
        return Moments(np.broadcast_to(counts, means.shape), centres, (scatters + scatters.mT) / 2)

    def guess(self, x: Array, weights: Floats, rng: np.random.Generator) -> Self:
        if self.full and np.isnan(x).any():  # missing values would be filled in from the blank parameters
            plain = type(self)(self.means, self.variances, constraint=self.constraint).guess(x, weights, rng)
            return self.replace(means=plain.means, covariances=plain.covariances)
        return super().guess(x, weights, rng)

    def reestimate(self, statistics: Statistics, rules: Rules, groups: int = 1) -> dict[str, Floats]:
        """Tied spreads are shared within each of so many equal groups of states."""
        moments, (_, spread_name), old = statistics[0], self.PARAMETERS, as_matrix(self.means)
        centre, centre_weight, scatter, scatter_weight = self._prior(rules.prior, moments)
        weights = moments.counts + centre_weight
        means = np.where(
            moments.counts > 0, moments.means + ratio(centre_weight, weights) * (centre - moments.means), centre
        )
        stays = np.isnan(ratio(weights, weights)) | as_matrix(rules.frozen.get("means", np.zeros(old.shape, np.bool_)))
        means = np.where(stays, old, means)
        sums = moments.about(means) + moments.squares(centre_weight, means - centre) + scatter
        counts = moments.counts + scatter_weight
        floor = np.maximum(moments.floor(), getattr(rules.prior, "least_variance", 0))
        counts = counts[:, :1, None] if self.full else counts
        if self.constraint == "spherical":
            sums, counts, floor = (
                sums.sum(axis=1, keepdims=True),
                counts.sum(axis=1, keepdims=True),
                floor.max(keepdims=True),
            )
        if self.constraint == "tied":
            size = self.n_states // groups
            sums, counts = (
                a.reshape(groups, size, *a.shape[1:]).sum(axis=1).repeat(size, axis=0) for a in (sums, counts)
            )
        spreads = ratio(sums, counts)
        spreads = np.where(
            np.isnan(spreads), self.spreads, floored(np.where(np.isnan(spreads), self.spreads, spreads), floor)
        )
        return {
            "means": means.reshape(self.means.shape),
            spread_name: spreads.reshape(self.parameters[spread_name].shape),
        }

    def log_prior(self, prior: Any, statistics: Statistics) -> float:
        (moments,), variances = statistics, diagonals(self.spreads)
        mean, mean_weight, scatter, weight = self._prior(prior, moments)
        sums = moments.squares(mean_weight, as_matrix(self.means) - mean) + scatter
        if not self.full:
            return -0.5 * float((weight * np.log(variances) + sums / variances).sum())
        matrices, scales = correlations(self.spreads)  # so that columns may differ in units by any factor
        log_determinants = np.linalg.slogdet(matrices)[1] + np.log(variances).sum(axis=1)
        return -0.5 * float(weight[:, 0] @ log_determinants + diagonals(np.linalg.solve(matrices, sums / scales)).sum())

    def _prior(self, given: Any, moments: Moments) -> tuple[Any, Any, Any, Any]:
        """The fields of a `NormalWishart`, ready to combine with the moments."""
        prior, size = prior_of(given, NormalWishart), self.spreads.shape[1]
        if not isinstance(prior, NormalWishart):  # so many observations like the data as a whole
            mean, variance = moments.overall() if prior else (np.zeros(size), np.zeros(size))
            weight = np.full(moments.counts.shape, prior)
            return mean, weight, prior * (np.diag(variance) if self.full else variance), weight
        centre, centre_weight, weight = (
            as_matrix(prior.shaped(name, self.means.shape)) for name in ("mean", "mean_weight", "scatter_weight")
        )
        if not self.full:
            return centre, centre_weight, as_matrix(prior.shaped("scatter", self.means.shape)), weight
        return (
            centre,
            centre_weight,
            prior.shaped("scatter", self.spreads.shape) * (1 if np.ndim(prior.scatter) else np.eye(size)),
            weight,
        )

    def free_parameters(self, frozen: Mapping[str, Bools], groups: int = 1) -> int:
        """It also refuses a mask that would break the spreads' constraint."""
        name, size = self.PARAMETERS[1], self.spreads.shape[1]
        free = ~frozen.get(name, np.zeros(self.spreads.shape, np.bool_)).reshape(self.spreads.shape)
        if self.full or self.constraint:
            units = free.reshape(groups if self.constraint == "tied" else self.n_states, -1)
            if (units != units[:, :1]).any():
                raise InputError(
                    f"{self.constraint or 'full'} {name} can be frozen only as a whole, not entry by entry"
                )
            free = units[:, 0] * (size * (size + 1) // 2 if self.full else size if self.constraint == "tied" else 1)
        return int(free.sum()) + self.means.size - int(np.sum(frozen.get("means", 0)))

    def domains(self) -> dict[str, str]:
        return {"means": "real", self.PARAMETERS[1]: "real" if self.full else "positive"}

    def collapsed(self, statistics: Statistics) -> Bools:
        return degenerate(self.spreads, statistics[0])

    def marginals(self, x: Array | None = None) -> Normals:
        return Normals(self.means, self.variances)

    def sample(self, states: Ints, rng: np.random.Generator) -> Array:
        noise = rng.standard_normal((len(states), self.spreads.shape[1]))
        if self.full:
            for state, root in enumerate(np.linalg.cholesky(self.spreads)):
                noise[states == state] @= root.T
        else:
            noise *= np.sqrt(self.spreads)[states]
        return self.means[states] + noise.reshape(len(states), *self.shape)


def checked_spreads(
    shape: tuple[int, ...], axes: int, variances: Any, covariances: Any, constraint: str | None
) -> Floats:
    """(N, D) variances or (N, D, D) covariances, for means whose first `axes` axes count N Gaussians."""
    if (variances is None) == (covariances is None):
        raise InputError("give either variances or covariances=")
    full, counts, size = variances is None, shape[:axes], shape[axes:] or (1,)
    if constraint is not None:
        checks.one_of(constraint, "constraint", ["tied"] if full else ["spherical", "tied"])
    name, wanted = ("covariances", (*counts, *size, *size)) if full else ("variances", shape)
    array = checks.numbers(covariances if full else variances, name, range(5))
    if constraint == "spherical" and array.shape == counts != wanted:
        array = np.broadcast_to(array[..., None], wanted)
    if constraint == "tied" and array.shape == wanted[: axes - 1] + wanted[axes:]:
        array = np.broadcast_to(np.expand_dims(array, axes - 1), wanted)
    if array.shape != wanted:
        raise InputError(f"{name} must have the shape {wanted} for means of the shape {shape}, not {array.shape}")
    spreads = np.ascontiguousarray(array).reshape(-1, *size * (1 + full))
    checks.refuse(array, (array <= 0) & (np.eye(*size, dtype=np.bool_) if full else True), name, "positive")
    if constraint == "spherical" and (spreads != spreads[:, :1]).any():
        raise InputError("spherical variances must be equal in all dimensions")
    if constraint == "tied" and (array != array.take([0], axis=axes - 1)).any():
        raise InputError(f"tied {name} must be equal")
    if full:
        matrices = correlations(spreads)[0]
        bad = (np.abs(matrices - matrices.mT).max(axis=(1, 2)) > 1e-9) | (
            np.linalg.eigvalsh(matrices)[:, 0] <= 1e-15 * size[0]
        )
        if bad.any():
            raise InputError(
                f"covariances{np.argwhere(bad.reshape(counts))[0].tolist()} is not symmetric and positive definite"
            )
    return frozen(spreads)


def _kernels(x: Array) -> Any:
    """The `quadratic` module of the device that x is on."""
    return _imported(f"hmmlab.engine.{'cuda' if is_tensor(x) else 'cpu'}.quadratic")


def _whitening(spreads: Floats) -> tuple[Floats, Floats]:
    """The scales and constants with which `forms` gives log-densities."""
    if spreads.ndim == 2:
        return np.sqrt(0.5) / np.sqrt(spreads), -0.5 * (np.log(spreads) + np.log(2 * np.pi))
    deviations = np.sqrt(diagonals(spreads))  # apart, so that columns may differ in units by any factor
    inverses = np.tril(np.linalg.inv(np.linalg.cholesky(correlations(spreads)[0]))) / deviations[:, None, :]
    return np.sqrt(0.5) * inverses, np.log(diagonals(inverses)) - 0.5 * np.log(2 * np.pi)


def _patterns(x: Array) -> Iterator[tuple[Ints, Bools]]:
    """The rows that have the same columns missing, and the columns that they have, if any."""
    seen = ~np.isnan(x)
    order = np.lexsort(np.packbits(seen, axis=1).T)
    ordered = seen[order]
    for rows in np.split(order, np.flatnonzero((ordered[1:] != ordered[:-1]).any(axis=1)) + 1):
        if seen[rows[0]].any():
            yield rows, seen[rows[0]]
