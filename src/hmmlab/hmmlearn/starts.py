"""Where EM starts when the user has given only some of the parameters."""

from collections.abc import Collection
from typing import Any

import numpy as np

from hmmlab import checks
from hmmlab.arrays import Array, Floats
from hmmlab.emissions.base import Family
from hmmlab.emissions.categorical import Proportions
from hmmlab.learning.fitting import fit
from hmmlab.model import HMM
from hmmlab.sequences import Sequences

_ROUGHLY: dict[str, Any] = {"restarts": 12, "max_iter": 100}  # EM will refine what this search finds
_LOOSE = 1e-6  # the gain, for each step of the data, at which it ends
_SAMPLE = 50_000  # steps that place the clusters
_BLUR = 1e-3  # the share of all the data in each cluster, so that no variance is zero


def broadened(family: Family, steps: Array) -> Family:
    """The family with, in every state, the variances or covariances of all the data."""
    single, name = family.take([0]), family.PARAMETERS[-1]
    single = single.guess(single.encode(steps).by_step(), np.ones((len(steps), 1)), np.random.default_rng(0))
    return family.replace(**{name: single.take([0] * family.n_states).parameters[name]})


def completed(model: HMM, held: Collection[str], sequences: Sequences, seed: Any) -> HMM:
    """The model with values that suit the data, and suit the `held` parameters, which it keeps."""
    family, steps, rng = model.emissions, np.asarray(sequences.values), checks.generator(seed)
    options = {"init": model, "seed": rng, "tol": _LOOSE * len(steps), **_ROUGHLY}
    if "transitions" not in held or (model.transitions != model.transitions[0]).any():
        return fit(sequences, freeze=list(held), **options).model
    # A chain with no memory cannot guide a search. Symbols say little without one, so they borrow one.
    if isinstance(family, Proportions):
        return model.replace(emissions=fit(sequences, **options).model.emissions)
    x = family.encode(steps).by_step()
    guess = family.guess(x, _clusters(x, model.n_states, rng), rng)
    return model.replace(emissions=guess.replace(**{name: a for name, a in family.parameters.items() if name in held}))


def _clusters(x: Array, count: int, rng: np.random.Generator) -> Floats:
    """(n, K) shares of the k-means clusters, in the order of their centres, so that that of the steps is no matter."""
    from sklearn.cluster import KMeans

    found = KMeans(count, n_init=10, random_state=int(rng.integers(2**31)))
    found.fit(x if len(x) <= _SAMPLE else x[rng.choice(len(x), _SAMPLE, replace=False)])
    shares = np.eye(count)[:, np.lexsort(found.cluster_centers_.T[::-1])][found.predict(x)]
    return shares + _BLUR * np.maximum(shares.mean(axis=0), 1 / len(x))
