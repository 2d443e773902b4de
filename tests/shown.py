"""Models to print and draw: one of each family, a large one, and one with awkward names."""

import numpy as np
from families import Exponential

import hmmlab as hl

AWKWARD = ["<script>", 'a"b', "$x_1$", "50%", "_a\\b&{}", "\x1b[31m\n"]


FAMILIES = {
    "categorical": hl.Categorical([[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]], symbols="abc"),
    "bernoulli": hl.Bernoulli([0.2, 0.9]),
    "marks": hl.Bernoulli([[0.2, 0.5, 0.1], [0.9, 0.4, 0.7]]),
    "poisson": hl.Poisson([2, 9]),
    "multinomial": hl.Multinomial([[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]], trials=5),
    "gaussian": hl.Gaussian([0, 3], [1, 4]),
    "full": hl.Gaussian([[0, 1], [3, 5]], covariances=[[[1, 0.5], [0.5, 1]], [[4, -1], [-1, 1]]]),
    "mixture": hl.GaussianMixture([[0.5, 0.5], [0.2, 0.8]], [[-1, 1], [4, 7]], [[1, 1], [1, 2]]),
    "independent": hl.Independent(
        {"rt": hl.Gaussian([0, 3], [1, 4]), "ok": hl.Categorical([[0.5, 0.5], [0.1, 0.9]], symbols=["no", "yes"])}
    ),
    "own": Exponential([1, 5]),
    "precomputed": hl.Precomputed(2),
}


def example(family, steps):
    """A model with the family of this name, and a sequence for it."""
    model = hl.HMM(
        states=["calm", "wild"], start=[0.6, 0.4], transitions=[[0.9, 0.1], [0.2, 0.8]], emissions=FAMILIES[family]
    )
    if family == "precomputed":
        return model, -np.random.default_rng(0).exponential(size=(steps, 2))
    return model, model.sample(steps, seed=0).observations


def random_model(size, symbols=4, **names):
    rng = np.random.default_rng(size)
    return hl.HMM(
        states=names.get("states"),
        start=np.full(size, 1 / size),
        transitions=0.8 * np.eye(size) + 0.2 * rng.dirichlet(np.full(size, 0.3), size),
        emissions=hl.Categorical(rng.dirichlet(np.full(symbols, 0.5), size), symbols=names.get("names")),
    )


def awkward():
    """Its states and its symbols are both `AWKWARD`."""
    return random_model(len(AWKWARD), len(AWKWARD), states=AWKWARD, names=AWKWARD)


def ring(size):
    """Sparse: each state stays, or moves to the next."""
    from scipy import sparse

    moves = 0.75 * sparse.eye_array(size) + 0.25 * (sparse.eye_array(size, k=1) + sparse.eye_array(size, k=1 - size))
    return hl.HMM(start=np.eye(1, size)[0], transitions=moves, emissions=hl.Poisson(np.arange(size) + 1.0))
