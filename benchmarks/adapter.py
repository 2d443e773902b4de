"""Times hmmlab.hmmlearn against hmmlab's own interface on large inputs, and against hmmlearn on small ones."""

import logging
import time
from functools import partial

import numpy as np

import hmmlab as hl
from hmmlab.hmmlearn import to_hmmlearn

STEPS = 1_000_000


def models(rng):
    def chain(size, emissions):
        moves = 0.9 * np.eye(size) + 0.1 * rng.dirichlet(np.ones(size), size)
        return hl.HMM(start=np.full(size, 1 / size), transitions=moves, emissions=emissions)

    return {
        "categorical, 2 states": chain(2, hl.Categorical(rng.dirichlet(np.ones(6), 2))),
        "categorical, 16 states": chain(16, hl.Categorical(rng.dirichlet(np.ones(30), 16))),
        "Poisson, 3 states": chain(3, hl.Poisson([2, 6, 15])),
        "Gaussian, 2 states": chain(2, hl.Gaussian([0, 3], [1, 2])),
        "Gaussian 4-D, 4 states": chain(4, hl.Gaussian(rng.normal(0, 2, (4, 4)), covariances=[np.eye(4)] * 4)),
    }


def best(calls, repeats):
    """Each call's least time, taking turns so that all meet the same load."""
    times = np.empty((repeats, len(calls)))
    for row in times:
        for i, call in enumerate(calls):
            began = time.perf_counter()
            call()
            row[i] = time.perf_counter() - began
    return times.min(axis=0)


def jobs(model, X, lengths):
    """For each job, the call through the adapter and the call through hmmlab's own interface."""
    estimator, data = to_hmmlearn(model, adapter=True), hl.Sequences.from_lengths(X, lengths)
    return {
        "score": (partial(estimator.score, X, lengths), partial(model.log_likelihood, data)),
        "predict": (partial(estimator.predict, X, lengths), partial(model.viterbi, data)),
        "predict_proba": (partial(estimator.predict_proba, X, lengths), partial(model.posterior, data)),
        "3 EM steps": (
            lambda: to_hmmlearn(model, adapter=True).set_params(n_iter=3, tol=-np.inf).fit(X, lengths),
            partial(hl.fit, data, init=model, max_iter=3, tol=0),
        ),
    }


def main():
    logging.disable(logging.WARNING)
    rng = np.random.default_rng(0)
    print(f"{STEPS:,} steps, ms{'':25} {'adapter':>9} {'hmmlab':>9} {'ratio':>6}")
    for name, model in (chosen := models(rng)).items():
        X = model.sample(STEPS, seed=0).observations.reshape(STEPS, -1)
        table = jobs(model, X, np.full(100, STEPS // 100))
        if model.n_states == 2:
            kind = type(to_hmmlearn(model, adapter=True))
            table["search"] = (
                lambda kind=kind, X=X: kind(2, random_state=0).fit(X),
                partial(hl.fit, X, 2, emissions=model.emissions.name, seed=0),
            )
        for job, calls in table.items():
            ours, own = best(calls, 3 if job == "search" else 7) * 1e3
            print(f"{name:24} {job:19} {ours:9.1f} {own:9.1f} {ours / own:6.2f}")
    print(f"\nscore of 100 steps, us{'':22} {'adapter':>9} {'hmmlearn':>9} {'ratio':>6}")
    for name, model in chosen.items():
        X = model.sample(100, seed=0).observations.reshape(100, -1)
        calls = [partial(to_hmmlearn(model, adapter=adapter).score, X) for adapter in (True, False)]
        ours, theirs = best(calls, 200) * 1e6
        print(f"{name:44} {ours:9.0f} {theirs:9.0f} {ours / theirs:6.2f}")


if __name__ == "__main__":
    main()
