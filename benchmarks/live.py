"""Times streams, forecasts, alternative paths and online EM, beside dynamax where it has the same.

Run it as `python benchmarks/live.py`. Each figure is the best of a few runs, after compilation.
"""

import functools
import importlib.util
import time
import timeit

import numpy as np

import hmmlab as hl

LAG, DRAWS = 10, 100


def best(call, budget=0.4):
    """Seconds."""
    call()
    times, began = [], time.perf_counter()
    while len(times) < 2 or time.perf_counter() - began < budget:
        times.append(timeit.timeit(call, number=1))
    return min(times)


def shown(seconds):
    scale, unit = (1e6, "us") if seconds < 1e-3 else (1e3, "ms")
    return f"{seconds * scale:,.1f} {unit}"


def row(what, ours, theirs=None):
    beside = "" if theirs is None else f"{shown(theirs):>12}{theirs / ours:8.1f}x"
    print(f"{what:<58}{shown(ours):>12}{beside}", flush=True)


def model_of(size, family="categorical"):
    rng = np.random.default_rng(size)
    emissions = {
        "categorical": hl.Categorical(rng.dirichlet(np.ones(20), size)),
        "gaussian": hl.Gaussian(np.arange(size), np.ones(size)),
        "poisson": hl.Poisson(np.arange(size) * 3 + 1),
        "gaussian, 4 columns": hl.Gaussian(rng.normal(size=(size, 4)), np.ones((size, 4))),
    }[family]
    moves = 0.2 * rng.dirichlet(np.ones(size), size) + 0.8 * np.eye(size)
    return hl.HMM(start=np.ones(size) / size, transitions=moves, emissions=emissions)


def dynamax_calls(model, x):
    """Compiled, in float64, with the data already on the device."""
    if not importlib.util.find_spec("dynamax"):
        return {}
    import jax

    jax.config.update("jax_enable_x64", True)
    from dynamax.hidden_markov_model import inference

    start, moves, table, x = map(
        jax.numpy.asarray, (model.start, model.transitions, np.log(model.emissions.probs.T), x)
    )
    keys = jax.random.split(jax.random.PRNGKey(0), DRAWS)

    def draw(key, x):
        return inference.hmm_posterior_sample(key, start, moves, table[x])[1]

    def ahead(x):
        last = inference.hmm_filter(start, moves, table[x]).filtered_probs[-1]
        return jax.lax.scan(lambda p, _: (p @ moves,) * 2, last, length=10)[1]

    @jax.jit
    def step(predicted, symbol):
        filtered = inference.hmm_filter(predicted, moves, table[symbol][None]).filtered_probs[0]
        return filtered, filtered @ moves

    def compiled(function):
        function = jax.jit(function)
        return lambda: function(x).block_until_ready()

    return {
        "update": lambda: np.asarray(step(start, 3)[0]),
        "stream a block": compiled(lambda x: inference.hmm_filter(start, moves, table[x]).filtered_probs),
        f"smooth at lag {LAG}": compiled(
            lambda x: inference.hmm_fixed_lag_smoother(start, moves, table[x], LAG + 1).smoothed_probs[:, 0]
        ),
        "forecast 10 steps": compiled(ahead),
        "sample 1 path": compiled(functools.partial(draw, keys[0])),
        f"sample {DRAWS} paths": compiled(lambda x: jax.vmap(draw, (0, None))(keys, x)),
    }


def updates():
    cases = [(8, family, {}) for family in ("categorical", "gaussian", "poisson", "gaussian, 4 columns")]
    cases += [(8, "categorical", {"viterbi": True}), (8, "categorical", {"lag": LAG})]
    for size, family, options in [*cases, (2, "categorical", {}), (64, "categorical", {})]:
        model = model_of(size, family)
        x, stream = model.sample(500, seed=0).observations, model.stream(**options)
        x = list(x) if x.ndim > 1 else x.tolist()
        seconds = best(lambda stream=stream, x=x: list(map(stream.update, x))) / len(x)
        peer = family == "categorical" and not options and dynamax_calls(model, x).get("update")
        row(f"one update, {size} states, {', '.join([family, *options])}", seconds, best(peer) if peer else None)


def sequences(size, steps):
    model = model_of(size)
    x = model.sample(steps, seed=0).observations
    theirs = dynamax_calls(model, x)
    for what, call in {
        "stream a block": lambda: model.stream().update(x),
        f"smooth at lag {LAG}": lambda: model.stream(lag=LAG).update(x),
        "online Viterbi": lambda: model.stream(viterbi=True).update(x),
        "forecast 10 steps": lambda: model.forecast(x, 10),
        "step scores": lambda: model.step_scores(x),
        "residuals": lambda: model.residuals(x),
        "10 best paths": lambda: model.best_paths(x, 10),
        "posterior path": lambda: model.posterior_path(x),
        "sample 1 path": lambda: model.sample_paths(x, 1, seed=0),
        f"sample {DRAWS} paths": lambda: model.sample_paths(x, DRAWS, seed=0),
    }.items():
        row(f"{what}, {size} states, {steps:,} steps", best(call, 0.2), best(theirs[what]) if what in theirs else None)


def online():
    dice = hl.Categorical([[1 / 6] * 6, [0.1] * 5 + [0.5]])
    casino = hl.HMM(start=[0.5, 0.5], transitions=[[0.95, 0.05], [0.1, 0.9]], emissions=dice)
    x = casino.sample(5_000_000, seed=0).observations
    scores = []
    for what, learn in {"online EM": hl.fit_online, "batch fit": hl.fit}.items():
        learn(x[:100_000], 2)
        began = time.perf_counter()
        model = learn(x, 2).model
        row(f"{what}, the casino, {len(x):,} steps", time.perf_counter() - began)
        scores.append(model.log_likelihood(x))
    print(f"online EM's log-likelihood is {scores[0] / scores[1] - 1:.4%} below the batch fit's")


if __name__ == "__main__":
    print(f"{'':<58}{'hmmlab':>12}{'dynamax':>12}")
    updates()
    for size, steps in [(8, 100), (2, 100_000), (8, 100_000), (64, 5000)]:
        sequences(size, steps)
    online()
