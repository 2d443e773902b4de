"""Every question of the library at a usual size and at ten times that: ns a step, and peak bytes a step.

python scale.py [WORD ...]    # only the rows whose names have one of the words
"""

import sys
import tracemalloc

import numpy as np
import polars as pl
from _timing import warm_times

import hmmlab as hl

STEPS, STATES = 300_000, 5
rng = np.random.default_rng(0)


def model_with(emissions):
    moves = 0.9 * np.eye(STATES) + 0.1 * rng.dirichlet(np.ones(STATES), STATES)
    return hl.HMM(start=np.full(STATES, 1 / STATES), transitions=moves, emissions=emissions)


def refit(model, x, **options):
    return hl.fit(x, init=model, max_iter=3, tol=0, **options)


def questions(steps):
    model = model_with(hl.Categorical(rng.dirichlet(np.ones(9), STATES), list("abcdefghi")))
    sample = model.sample(steps, seed=0)
    x, states = "".join(sample.observations), sample.states
    for name in [
        "log_likelihood",
        "filter",
        "posterior",
        "viterbi",
        "pair_posterior",
        "step_scores",
        "residuals",
        "posterior_path",
    ]:
        yield name, lambda name=name: getattr(model, name)(x)
    yield "log_joint", lambda: model.log_joint(x, states)
    yield "segments", sample.segments
    yield "sample", lambda: model.sample(steps, seed=0)
    yield "sample, sequences of 10", lambda: model.sample(10, sequences=steps // 10, seed=0)
    yield "fit, 3 steps", lambda: refit(model, x)
    yield "fit, Viterbi training", lambda: refit(model, x, method="viterbi")
    some = np.where(np.arange(steps) % 50, np.nan, states)
    yield "fit, some labels", lambda: refit(model, x, labels=some)
    lists = [list(x[i : i + 10]) for i in range(0, steps, 10)]
    yield "viterbi, lists of 10", lambda: model.viterbi(lists)
    frame = pl.DataFrame({"who": np.arange(steps) // 10, "when": np.arange(steps), "x": list(x)})
    shuffled = frame.sample(fraction=1, shuffle=True, seed=0)
    for name, table in [("sorted", frame), ("shuffled", shuffled)]:
        yield (
            f"posterior, {name} frame",
            lambda t=table: model.posterior(hl.Sequences.from_frame(t, by="who", order="when")),
        )


def families(steps):
    means, roots = rng.normal(size=(STATES, 6)), rng.normal(size=(STATES, 6, 18))
    full, parts = hl.Gaussian(means, covariances=roots @ roots.mT / 18), rng.normal(size=(STATES, 3, 6))
    rates, shares = rng.uniform(1, 300, (STATES, 6)), rng.dirichlet(np.ones(6), STATES)
    mixed = hl.Independent({"a": hl.Gaussian(means[:, 0], rates[:, 0]), "b": hl.Poisson(rates[:, 0])})
    for name, family, gaps in [
        ("Gaussian", hl.Gaussian(means, rates), False),
        ("Gaussian with gaps", hl.Gaussian(means, rates), True),
        ("full Gaussian", full, False),
        ("full Gaussian with gaps", full, True),
        ("mixture", hl.GaussianMixture(np.full((STATES, 3), 1 / 3), parts, parts**0), False),
        ("Poisson", hl.Poisson(rates), False),
        ("Bernoulli", hl.Bernoulli(shares), False),
        ("multinomial", hl.Multinomial(shares, 100), False),
        ("independent", mixed, False),
    ]:
        model = model_with(family)
        x = model.sample(steps, seed=0).observations
        if gaps:
            x[rng.random(x.shape) < 0.05] = np.nan
        yield f"{name}: likelihood", lambda model=model, x=x: model.log_likelihood(x)
        yield f"{name}: fit, 3 steps", lambda model=model, x=x: refit(model, x)


def cost(call, steps):
    times = warm_times(call, 0.2)
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return min(times) / steps * 1e9, peak / steps


if __name__ == "__main__":
    print(f"{f'{STATES} states; {STEPS:,} steps, and 10x':40}{'ns':>9}{'10x':>9}{'bytes':>9}{'10x':>9}")
    for cases in (questions, families):
        for (name, usual), (_, large) in zip(cases(STEPS), cases(10 * STEPS), strict=True):
            if any(word in name for word in sys.argv[1:] or [""]):
                (ns, held), (large_ns, large_held) = cost(usual, STEPS), cost(large, 10 * STEPS)
                print(f"{name:40}{ns:9.1f}{large_ns:9.1f}{held:9.1f}{large_held:9.1f}", flush=True)
