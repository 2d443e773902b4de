"""Random models that are small enough to enumerate, with zeros, ties, tiny entries and end probabilities."""

import numpy as np
import oracles
from scipy.sparse import csr_array

import hmmlab as hl


def rows(rng, shape):
    weights = rng.choice([0, 1, 2, 1e-200, np.nan], shape, p=[0.2, 0.2, 0.1, 0.05, 0.45])
    weights = np.where(np.isnan(weights), rng.random(shape), weights)
    weights[np.arange(shape[0]), rng.integers(shape[1], size=shape[0])] += 1
    return weights / weights.sum(axis=1, keepdims=True)


def small(seed, longest=5):
    """A model and a possible sequence, with a missing step now and then."""
    rng = np.random.default_rng(seed)
    size, ends = int(rng.integers(1, 4)), rng.random() < 0.3
    while True:
        moves = rows(rng, (size, size + ends))
        model = hl.HMM(
            start=rows(rng, (1, size))[0],
            transitions=csr_array(moves[:, :size]) if rng.random() < 0.3 else moves[:, :size],
            end=moves[:, size] if ends else None,
            emissions=hl.Categorical(rows(rng, (size, 3)))
            if rng.random() < 0.7
            else hl.Gaussian(rng.normal(size=size), rng.choice([1, 0.001], size)),
        )
        x = [None if rng.random() < 0.1 else int(rng.integers(3)) for _ in range(rng.integers(1, longest + 1))]
        if model.log_likelihood(x) > -np.inf:
            return model, x


def logs_of(model, x):
    return model.emissions.score(model.emissions.encode(np.array(x, object)).by_step())


def every_path(model, x):
    """The possible paths, and the log of each one's joint probability."""
    paths, scores = oracles.every_path(model.start, model.chain.dense, model.end, logs_of(model, x))
    return paths[scores > -np.inf], scores[scores > -np.inf]


FAMILIES = {
    "categorical": hl.Categorical([[0.6, 0.3, 0.1], [0.1, 0.3, 0.6]]),
    "bernoulli": hl.Bernoulli([[0.2, 0.9, 0.5], [0.7, 0.4, 0]]),
    "poisson": hl.Poisson([2, 9]),
    "multinomial": hl.Multinomial([[0.6, 0.3, 0.1], [0.1, 0.3, 0.6]], trials=8),
    "gaussian": hl.Gaussian([0, 3], [1, 4]),
    "diagonal": hl.Gaussian([[0, 1], [3, -1]], [[1, 2], [4, 0.5]]),
    "full": hl.Gaussian([[0, 1], [3, -1]], covariances=[[[1, 0.5], [0.5, 2]], [[4, -1], [-1, 0.5]]]),
    "mixture": hl.GaussianMixture([[0.3, 0.7], [0.5, 0.5]], [[0, 2], [3, 9]], [[1, 2], [4, 1]]),
    "vector mixture": hl.GaussianMixture([[0.3, 0.7], [0.5, 0.5]], np.arange(12).reshape(2, 2, 3), np.ones((2, 2, 3))),
    "independent": hl.Independent(
        {"time": hl.Gaussian([0, 3], [1, 4]), "answer": hl.Categorical([[0.8, 0.2], [0.3, 0.7]], ["yes", "no"])}
    ),
}


def with_family(name):
    return hl.HMM(start=[0.8, 0.2], transitions=[[0.9, 0.1], [0.2, 0.8]], emissions=FAMILIES[name])
