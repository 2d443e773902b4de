"""The engine on awkward models, other families and other inputs; its threads, memory and start-up.

python engine.py [SECTION ...]
"""

import compileall
import logging
import os
import subprocess
import sys
import tempfile
import time
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import scipy.sparse
from _timing import warm_times
from hmmlearn import hmm

import hmmlab as hl
from hmmlab.engine.cpu.states import REGISTER
from hmmlab.engine.cpu.tracing import Kernel, Variable, loop
from hmmlab.engine.settings import thread_count
from hmmlab.engine.threads import spread

rng = np.random.default_rng(0)
QUESTIONS = ("likelihood", "posterior", "viterbi", "baum-welch")


def seconds(call):
    """The median of the warm calls that fit in 0.15 seconds."""
    return np.median(warm_times(call, 0.15))


def in_turns(*timers):
    """Each timer's least times in three rounds: a shared machine is slow for seconds on end."""
    return np.min([[timer() for timer in timers] for _ in range(3)], axis=0)


def ours(model, x, threads=None):
    calls = [model.log_likelihood, model.posterior, model.viterbi, lambda x: hl.fit(x, init=model, max_iter=3, tol=0)]
    with hl.using(threads=threads):
        return np.array([seconds(lambda call=call: call(x)) for call in calls])


def theirs(kind, model, x, implementation="scaling", options=None, **parameters):
    def make():
        peer = kind(
            model.n_states, implementation=implementation, init_params="", n_iter=3, tol=-np.inf, **options or {}
        )
        for name, value in ({"startprob_": model.start, "transmat_": model.transitions} | parameters).items():
            setattr(peer, name, value)
        return peer

    peer, x = make(), x.reshape(len(x), -1)
    calls = [peer.score, peer.predict_proba, peer.predict, lambda x: make().fit(x)]
    return np.array([seconds(lambda call=call: call(x)) for call in calls])


def row(name, values, unit="x"):
    print(f"{name:44}" + "".join(f"{value:11.2f}{unit}" for value in values), flush=True)


def heading(title, columns=QUESTIONS):
    print(f"\n{title:44}" + "".join(f"{column:>12}" for column in columns))


def chain(size, emissions=None, stay=0.8):
    transitions = stay * np.eye(size) + (1 - stay) * rng.dirichlet(np.ones(size), size)
    emissions = emissions or hl.Categorical(rng.dirichlet(np.ones(12), size))
    return hl.HMM(start=np.full(size, 1 / size), transitions=transitions, emissions=emissions)


def sample(model, steps):
    return model.sample(steps, seed=0).observations


def awkward():
    heading("time over an ordinary model's")
    for size, steps in [(2, 2_000_000), (8, 1_000_000), (32, 200_000)]:
        ordinary = chain(size)
        faint = hl.Categorical(rng.dirichlet(np.full(4, 30), size))
        models = {
            "sticky": chain(size, stay=0.9999),
            "sticky, faint as DNA": chain(size, faint, 0.9999),
            "driven to zeros by EM": hl.fit(sample(ordinary, 30 * size), init=ordinary, max_iter=500, tol=0).model,
        }
        usual, *times = in_turns(
            *(partial(ours, model, sample(model, steps)) for model in [ordinary, *models.values()])
        )
        for name, own in zip(models, times, strict=True):
            row(f"{name}, {size} states", own / usual)


def left_to_right():
    heading("left-to-right, over hmmlearn's log")
    for size, steps in [(3, 300_000), (10, 100_000), (50, 20_000)]:
        leave = size / steps
        transitions = (1 - leave) * np.eye(size) + leave * np.eye(size, k=1)
        transitions[-1, -1] = 1
        model = chain(size).replace(start=np.eye(size)[0], transitions=transitions)
        x = sample(model, steps)
        peer = partial(theirs, hmm.CategoricalHMM, model, x, "log", emissionprob_=model.emissions.probs)
        row(f"{size} states", np.divide(*in_turns(peer, partial(ours, model, x))))


def sparse():
    heading("sparse, ns for each nonzero and step")
    for size in (200, 2000, 20_000):
        sources = np.arange(size).repeat(5)
        matrix = scipy.sparse.csr_array(
            (np.full(5 * size, 0.2), (sources, rng.integers(0, size, 5 * size))), (size, size)
        )
        model = hl.HMM(
            start=np.full(size, 1 / size), transitions=matrix, emissions=hl.Categorical(rng.dirichlet([1] * 12, size))
        )
        for count in (1, 16):
            x = model.sample(200, sequences=count, seed=0).observations
            times = in_turns(partial(ours, model, x))[0] / [1, 1, 1, 3]
            row(f"{size:,} states, {count} x 200 steps", times / (matrix.nnz * count * 200) * 1e9, " ")


def families():
    heading("families, over hmmlearn's scaling")
    size, width, steps = 6, 4, 100_000
    means, roots = rng.normal(size=(size, width)), rng.normal(size=(size, width, 3 * width))
    full, parts = roots @ roots.mT / (3 * width), rng.normal(size=(size, 3, width))
    weights, rates, marks = np.full((size, 3), 1 / 3), rng.uniform(1, 30, (size, width)), rng.uniform(0.1, 0.9, size)
    mixture = {"weights_": weights, "means_": parts, "covars_": np.ones_like(parts), "options": {"n_mix": 3}}
    for name, family, kind, parameters in [
        ("Gaussian, diagonal", hl.Gaussian(means, means**0), hmm.GaussianHMM, {"means_": means, "covars_": means**0}),
        (
            "Gaussian, full",
            hl.Gaussian(means, covariances=full),
            hmm.GaussianHMM,
            {"means_": means, "covars_": full, "options": {"covariance_type": "full"}},
        ),
        ("mixture", hl.GaussianMixture(weights, parts, parts**0), hmm.GMMHMM, mixture),
        ("Poisson", hl.Poisson(rates[:, 0]), hmm.PoissonHMM, {"lambdas_": rates[:, :1]}),
        ("Poisson, 4 columns", hl.Poisson(rates), hmm.PoissonHMM, {"lambdas_": rates}),
        (
            "Bernoulli (there as categorical)",
            hl.Bernoulli(marks),
            hmm.CategoricalHMM,
            {"emissionprob_": np.column_stack([1 - marks, marks])},
        ),
    ]:
        model = chain(size, family)
        for length in [steps, 10 * steps] if isinstance(family, hl.Bernoulli) else [steps]:  # its calls are so short
            x = sample(model, length)
            times = in_turns(partial(theirs, kind, model, x, **parameters), partial(ours, model, x))
            row(f"{name}, {length:,}", np.divide(*times))


def labels():
    heading("encoding labels, ns a step", ["hmmlab", "library"])
    names = np.array(list("abcdefghijkl"), object)
    model, x = chain(2, hl.Categorical(np.full((2, 12), 1 / 12), names)), names[rng.integers(0, 12, 2_000_000)]
    for name, data, native in [
        ("list, beside pandas.factorize", x.tolist(), lambda data: pd.factorize(np.array(data, object))),
        (
            "string, beside pandas.factorize",
            "".join(x),
            lambda data: pd.factorize(np.frombuffer(data.encode(), np.uint8)),
        ),
        ("pandas strings", pd.Series(x.tolist()), pd.factorize),
        ("Polars strings", pl.Series(x.tolist()), lambda data: data.cast(pl.Categorical)),
    ]:
        row(
            name,
            [seconds(lambda call=call, data=data: call(data)) / len(x) * 1e9 for call in (model.observe, native)],
            " ",
        )


def threads():
    heading("two threads over one")
    for size, steps in [(4, 20_000_000), (16, 2_000_000)]:
        model = chain(size)
        x = sample(model, steps).astype(np.uint8)
        for name, data in [("one sequence", x), ("many", hl.Sequences(x.reshape(-1, 500)))]:
            one, two = in_turns(partial(ours, model, data, threads=1), partial(ours, model, data, threads=2))
            row(f"{name}, {size} states, {steps:,} steps", one / two)


@Kernel
def multiply_add(_, rounds, out):
    totals = [
        Variable(out.load(4 * REGISTER * i, 4 * REGISTER)) for i in range(3)
    ]  # twelve registers, none waiting for another
    for _ in loop(rounds):
        for total in totals:
            total.value += total.value * 1e-9
    out[0] = (totals[0].value + totals[1].value + totals[2].value).sum()


def peak():
    heading("the processor's peak", ["1e9 FMA/s"])
    rounds, cores = 10**7, range(thread_count())
    took = seconds(lambda: spread(lambda _: multiply_add(None, rounds, np.arange(96.0)), cores))
    row(f"{len(cores)} threads", [len(cores) * rounds * 12 * REGISTER / took / 1e9], " ")


def python(code, **env):
    began = time.perf_counter()
    printed = subprocess.run(
        [sys.executable, "-c", code], env=os.environ | env, capture_output=True, text=True, check=True
    )
    return time.perf_counter() - began, printed.stdout


MEMORY = """
import resource, time, numpy as np, hmmlab as hl
rng = np.random.default_rng(0)
family = hl.Categorical(rng.dirichlet([1] * 12, 8))
model = hl.HMM(start=[1 / 8] * 8, transitions=0.8 * np.eye(8) + 0.025, emissions=family)
x = np.resize(model.sample(10**6, seed=0).observations.astype(np.uint8), {steps})
call = lambda x: {call}
call(x)  # a virtual machine takes many times longer over memory that it has not used lately
began = time.perf_counter()
call(x)
took = time.perf_counter() - began
peak = int(next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1]) * 1024
print(took / len(x) * 1e9, (peak - len(x) * {held}) / 1e6)
"""


def memory():
    heading("8 states, uint8", ["ns, 10M", "ns, 100M", "MB beyond"])
    for call, held in [
        ("model.log_likelihood(x)", 1),
        ("model.viterbi(x)", 5),
        ("hl.fit(x, init=model, max_iter=1)", 1),
    ]:
        small, large = (python(MEMORY.format(steps=10**n, call=call, held=held))[1].split() for n in (7, 8))
        row(call, map(float, [small[0], *large]), " ")


TEXTBOOK = """
import hmmlab as hl
model = hl.HMM(start=[.6, .4], transitions=[[.7, .3], [.4, .6]], emissions=hl.Categorical([[.8, .2], [.4, .6]]))
x = [0, 1, 1, 0]
print(model.log_likelihood(x), model.viterbi(x).states, model.posterior(x), hl.fit(x, init=model, max_iter=5).history)
"""
TEXTBOOK_PEER = """
from hmmlearn import hmm
model = hmm.CategoricalHMM(2, init_params="", n_iter=5)
model.startprob_, model.transmat_, model.emissionprob_ = [.6, .4], [[.7, .3], [.4, .6]], [[.8, .2], [.4, .6]]
x = [[0], [1], [1], [0]]
print(model.score(x), model.predict(x), model.predict_proba(x), model.fit(x).monitor_.history)
"""


def start_up():
    heading("start-up", ["seconds"])
    compileall.compile_dir(hl.__path__[0], quiet=1)  # as installing does
    usage = "import sys; from hmmlab.cli import main; sys.argv[1:] = ['--help']; main()"
    with tempfile.TemporaryDirectory() as cache:
        row("textbook script, cold cache", [python(TEXTBOOK, NUMBA_CACHE_DIR=cache)[0]], " ")
        for name, code in [
            ("textbook script", TEXTBOOK),
            ("the same in hmmlearn", TEXTBOOK_PEER),
            ("import hmmlab", "import hmmlab"),
            ("hmmlab --help", usage),
        ]:
            row(name, [np.median([python(code, NUMBA_CACHE_DIR=cache)[0] for _ in range(3)])], " ")


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    for section in (peak, awkward, left_to_right, sparse, families, labels, threads, memory, start_up):
        if section.__name__ in sys.argv[1:] or not sys.argv[1:]:
            section()
