"""Between an `HMM` and an estimator, hmmlearn's own or the adapter's."""

import importlib
from typing import Any

import numpy as np

from hmmlab.emissions import Categorical, Family, Gaussian, GaussianMixture, Multinomial, Poisson
from hmmlab.errors import InputError
from hmmlab.hmmlearn import hmm
from hmmlab.hmmlearn.base import BaseHMM
from hmmlab.model import HMM

_DENSITIES = {"_compute_likelihood", "_compute_log_likelihood"}


def from_hmmlearn(estimator: Any) -> HMM:
    """The model of an estimator that was fitted, or whose attributes were set."""
    if isinstance(estimator, BaseHMM):
        return estimator._model()
    for kind in type(estimator).__mro__:
        if kind.__module__ == "hmmlearn.hmm" and kind.__name__ in hmm.__all__:
            twin: BaseHMM = getattr(hmm, kind.__name__)()
            twin.__dict__.update(vars(estimator))
            return twin._model()
        if _DENSITIES & vars(kind).keys():  # its emissions are not its parent's
            break
    raise InputError(f"a {type(estimator).__name__} cannot be converted; these can: {', '.join(hmm.__all__)}")


def to_hmmlearn(model: HMM, *, adapter: bool = False) -> Any:
    """An estimator of the installed hmmlearn, or else the adapter's, whose `fit` goes on from the model.

    Names are lost: states and symbols become their positions, 0, 1, ...
    """
    if not isinstance(model, HMM):
        raise InputError(f"to_hmmlearn takes a model, such as fit.model, not a {type(model).__name__}")
    if model.end is not None:
        raise InputError("hmmlearn has no end probabilities, so this model cannot be converted")
    name, options, family = _counterpart(model.emissions)
    options |= {"n_components": model.n_states, "init_params": ""}
    twin: BaseHMM = getattr(hmm, name)(**options)
    twin._adopt(model.replace(emissions=family, columns=None))
    if adapter:
        return twin
    estimator = getattr(importlib.import_module("hmmlearn.hmm"), name)(**options)
    for attribute in ("n_features", *twin._attributes.values()):
        setattr(estimator, attribute.lstrip("_"), getattr(twin, attribute))
    return estimator


def _counterpart(family: Family) -> tuple[str, dict[str, Any], Family]:
    """The estimator's name and options, and the family in a form that it has: of vectors, never scalars."""
    if type(family) is Categorical:
        return "CategoricalHMM", {}, family
    if type(family) is Multinomial:
        return "MultinomialHMM", {"n_trials": family.trials}, family
    if type(family) is Poisson:
        return "PoissonHMM", {}, Poisson(family.rates.reshape(family.n_states, -1))
    if type(family) is not Gaussian and type(family) is not GaussianMixture:
        raise InputError(f"hmmlearn has no counterpart of the family {type(family).__name__}")
    form = family.constraint or ("full" if "covariances" in family.PARAMETERS else "diag")
    means = family.means if family.shape else family.means[..., None]
    spreads: dict[str, Any] = (
        {"variances": None, "covariances": family.covariances}
        if form in ("full", "tied")
        else {"variances": np.reshape(family.variances, means.shape)}
    )
    options = {"covariance_type": form} | ({"n_mix": means.shape[1]} if means.ndim > 2 else {})
    return "GMMHMM" if means.ndim > 2 else "GaussianHMM", options, family.replace(means=means, **spreads)
