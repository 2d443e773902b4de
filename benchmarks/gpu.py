"""The GPU engine beside dynamax, and beside the CPU engine. Everything is float64, and a time is the best of three.

1. With the data on the card: a batch against dynamax under `jit` and `vmap`, and one sequence against its parallel
   scan. It has no parallel Viterbi, so there its serial one is timed. Where all the steps would take too long, or
   its T x K x K tables would not fit, it is timed on the first steps and scaled, which a ~ marks.
2. From NumPy to NumPy, copies included, with the size from which the GPU beats the CPU.
"""

import os
import statistics
import timeit
from functools import partial

import numpy as np

import hmmlab as hl
from hmmlab import engine

SHAPES = [(4, 6, 2**24), (16, 32, 2**23), (64, 256, 2**21)]  # states, symbols, steps
LENGTH = 512  # of a batch's sequences
SIZES = [2**12, 2**15, 2**18, 2**21, 2**24]  # steps, from NumPy to NumPy
SERIAL = 2**14  # steps that dynamax's serial Viterbi is timed on
SCANNED = 2**28  # entries of the K x K matrices that its parallel scan is given


def expect(model, x):
    seen = model.observe(x, in_place=True)
    return engine.expect(model.chain, seen.evidence, seen.sequences.offsets, model.emissions.collect)[0]


OURS = {
    "likelihood": hl.HMM.log_likelihood,
    "posterior": hl.HMM.posterior,
    "Viterbi": hl.HMM.viterbi,
    "E-step": expect,
}


def problem(states, symbols, steps):
    rng = np.random.default_rng(0)
    model = hl.HMM(
        start=rng.dirichlet(np.ones(states)),
        transitions=0.8 * np.eye(states) + 0.2 * rng.dirichlet(np.ones(states), states),
        emissions=hl.Categorical(rng.dirichlet(np.ones(symbols), states)),
    )
    return model, model.sample(steps, seed=0).observations.astype(np.int32)


def milliseconds(call):
    call()
    return 1e3 * min(timeit.repeat(call, number=1, repeat=3))


def ours(name, model, x):
    import torch

    wait = torch.cuda.synchronize if torch.cuda.is_available() else lambda: None
    with hl.using(device="cuda"):
        return milliseconds(lambda: (OURS[name](model, x), wait()))


def theirs(name, model, x):
    """dynamax's time for (sequences, steps) or (steps,) symbols, and whether it was scaled."""
    import jax
    from dynamax.hidden_markov_model import inference, parallel_inference

    many = x.ndim == 2
    scan = inference if many else parallel_inference

    def answer(start, moves, logs, x):
        arguments = start, moves, logs[x]
        if name == "likelihood":
            return scan.hmm_filter(*arguments).marginal_loglik
        if name == "Viterbi":
            return inference.hmm_posterior_mode(*arguments)
        found = scan.hmm_smoother(*arguments)
        return found.smoothed_probs if name == "posterior" else (found.trans_probs, found.smoothed_probs)

    def question(start, moves, logs, x):
        one = partial(answer, start, moves, logs)
        result = jax.vmap(one)(x) if many else one(x)
        if name != "E-step":
            return result
        pairs, gamma = result
        return pairs.reshape(-1, *moves.shape).sum(0), jax.numpy.zeros_like(logs).at[x].add(gamma)

    part = x if many else x[: SERIAL if name == "Viterbi" else SCANNED // model.n_states**2]
    given = [jax.device_put(a) for a in (model.start, model.transitions, np.log(model.emissions.probs.T), part)]
    compiled = jax.jit(question)
    return milliseconds(lambda: jax.block_until_ready(compiled(*given))) * x.size / part.size, part.size < x.size


def beside_dynamax(place, rival):
    import torch

    print(f"On the card, ms\n{'states':>6} {'steps':>11} {'shape':>6} {'':<10} {'hmmlab':>9} {'dynamax':>11} ratio")
    ratios = []
    for states, symbols, steps in SHAPES:
        model, x = problem(states, symbols, steps)
        for shape, values in (("batch", x.reshape(-1, LENGTH)), ("one", x)):
            data = torch.tensor(values, device=place)
            with hl.using(device="cuda"):
                data = hl.Sequences(data) if shape == "batch" else data
            for name in OURS:
                mine = ours(name, model, data)
                line = f"{states:>6} {steps:>11,} {shape:>6} {name:<10} {mine:>9.2f}"
                if rival:
                    torch.cuda.empty_cache()
                    other, scaled = theirs(name, model, values)
                    ratios.append(other / mine)
                    line += f" {other:>10.2f}{'~' if scaled else ' '} {ratios[-1]:>5.1f}"
                print(line, flush=True)
    if ratios:
        print(f"Geometric mean {statistics.geometric_mean(ratios):.1f}x, least {min(ratios):.1f}x")


def beside_the_cpu():
    print(f"\nNumPy to NumPy, a batch, ms on the GPU / on the CPU\n{'states':>6} {'':<10}", end="")
    print(*(f"{size:>17,}" for size in SIZES), " GPU wins from")
    for states, symbols, steps in SHAPES:
        model, x = problem(states, symbols, steps)
        batches = {size: hl.Sequences(x[:size].reshape(-1, LENGTH)) for size in SIZES if size <= steps}
        for name, question in OURS.items():
            times = {n: (ours(name, model, b), milliseconds(partial(question, model, b))) for n, b in batches.items()}
            lost = max((n for n, (gpu, cpu) in times.items() if gpu >= cpu), default=0)
            wins = next((f"{n:,}" for n in times if n > lost), "none of these")
            cells = ["{:.2f} / {:.2f}".format(*times[n]) if n in times else "" for n in SIZES]
            print(f"{states:>6} {name:<10}" + " ".join(f"{cell:>17}" for cell in cells), "", wins, flush=True)


def jax_has_a_gpu():
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # or it takes most of the card
    try:
        import dynamax  # noqa: F401
        import jax
    except ModuleNotFoundError:
        return False
    jax.config.update("jax_enable_x64", True)
    return jax.default_backend() == "gpu"


def main():
    try:
        import torch
    except ModuleNotFoundError:
        print('Skipped: this needs an NVIDIA GPU, and pip install "hmmlab[gpu]".')
        return
    if not torch.cuda.is_available():
        print("Skipped: PyTorch finds no NVIDIA GPU.")
        return
    print(torch.cuda.get_device_name())
    if not (rival := jax_has_a_gpu()):
        print("dynamax is left out: it needs to be installed, with a CUDA build of JAX.")
    beside_dynamax("cuda", rival)
    beside_the_cpu()


if __name__ == "__main__":
    main()
