"""A two-state example of every family, with the `emissions=` that fits it."""

import numpy as np

import hmmlab as hl


class Exponential(hl.Family):
    """A family as a user would write it."""

    name = "test-exponential"
    PARAMETERS = ("scales",)

    def __init__(self, scales):
        self.scales = np.array(scales, float)

    @classmethod
    def blank(cls, values, states):
        return cls(np.ones(states))

    def log_density(self, x):
        return np.where(x[:, None] < 0, -np.inf, -x[:, None] / self.scales - np.log(self.scales))

    def statistics(self, x, weights):
        return weights.sum(axis=0), x @ weights

    def reestimate(self, statistics, rules):
        return {"scales": statistics[1] / statistics[0]}

    def sample(self, states, rng):
        return rng.exponential(self.scales[states])


MEANS, TILTED = [[0, 1], [3, -1]], [[[1, 0.6], [0.6, 1]], [[0.5, -0.2], [-0.2, 2]]]
PARTS = [[[-1, 0], [2, 3]], [[6, 0], [9, -3]]]
BUILT_IN = {
    "categorical": (hl.Categorical([[0.7, 0.2, 0.1], [0.1, 0.2, 0.7]], symbols="abc"), "categorical"),
    "bernoulli": (hl.Bernoulli([[0.1, 0.8, 0.3], [0.7, 0.2, 0.9]]), "bernoulli"),
    "poisson": (hl.Poisson([1, 6]), "poisson"),
    "poisson-vector": (hl.Poisson([[1, 5], [6, 0.5]]), "poisson"),
    "multinomial": (hl.Multinomial([[0.6, 0.3, 0.1], [0.1, 0.3, 0.6]], trials=5), "multinomial"),
    "gaussian": (hl.Gaussian([0, 3], [1, 0.5]), "gaussian"),
    "diagonal": (hl.Gaussian(MEANS, [[1, 2], [0.5, 1]]), "gaussian"),
    "full": (hl.Gaussian(MEANS, covariances=TILTED), "gaussian-full"),
    "spherical": (hl.Gaussian(MEANS, [1, 0.5], constraint="spherical"), "gaussian-spherical"),
    "tied": (hl.Gaussian(MEANS, covariances=TILTED[0], constraint="tied"), "gaussian-tied"),
    "mixture": (
        hl.GaussianMixture([[0.3, 0.7], [0.5, 0.5]], [[-2, 2], [6, 10]], np.full((2, 2), 0.5)),
        "gaussian-mixture",
    ),
    "mixture-tied": (
        hl.GaussianMixture([[0.3, 0.7], [0.5, 0.5]], PARTS, covariances=TILTED, constraint="tied"),
        "gaussian-mixture-tied",
    ),
    "independent": (
        hl.Independent(
            {"rt": hl.Gaussian([0, 3], [1, 0.5]), "ok": hl.Categorical([[0.8, 0.2], [0.3, 0.7]], ["n", "y"])}
        ),
        {"rt": "gaussian", "ok": "categorical"},
    ),
}
FAMILIES = BUILT_IN | {"own": (Exponential([0.3, 8]), Exponential)}


def model_of(name):
    return hl.HMM(start=[0.5, 0.5], transitions=[[0.9, 0.1], [0.2, 0.8]], emissions=FAMILIES[name][0])
