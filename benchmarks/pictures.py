"""How long the worked tables, the pictures and the report take, from textbook size to 10 million steps.

A picture's time includes decoding, drawing and saving it as a PNG. Each figure is the best of two runs.
"""

import io
import tempfile
import timeit
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib import pyplot

import hmmlab as hl
from hmmlab.report import report_html

SHAPES = [("categorical", 2, 10), ("categorical", 30, 1000), ("categorical", 2, 10**7), ("gaussian", 3, 10**7)]
SHAPES += [("categorical", 30, 10**7)]


def model_of(family, size):
    rng = np.random.default_rng(0)
    return hl.HMM(
        start=np.full(size, 1 / size),
        transitions=0.95 * np.eye(size) + 0.05 * rng.dirichlet(np.ones(size), size),
        emissions=hl.Gaussian(np.arange(size), np.ones(size))
        if family == "gaussian"
        else hl.Categorical(rng.dirichlet(np.ones(6), size)),
    )


def saved(ax):
    ax.figure.savefig(io.BytesIO(), format="png")
    pyplot.close(ax.figure)


def seconds(job, *arguments):
    return min(timeit.repeat(lambda: job(*arguments), number=1, repeat=2))


def main():
    matplotlib.use("agg")
    jobs = {
        "explain": lambda model, x: str(hl.explain(model, x[:100_000])),
        "diagram": lambda model, x: saved(hl.plot.diagram(model)),
        "matrices": lambda model, x: saved(hl.plot.matrices(model)),
        "trellis": lambda model, x: saved(hl.plot.trellis(model, x)),
        "posterior": lambda model, x: saved(hl.plot.posterior(model, x)),
        "report": report_html,
    }
    print("Seconds. explain takes up to 100,000 of the steps.")
    print(f"{'emissions':12}{'states':>7}{'steps':>12}" + "".join(f"{name:>11}" for name in jobs))
    for family, size, steps in SHAPES:
        model = model_of(family, size)
        x = model.sample(steps, seed=0).observations
        times = "".join(f"{seconds(job, model, x):11.3f}" for job in jobs.values())
        print(f"{family:12}{size:7}{steps:12,}{times}", flush=True)
    model = model_of("categorical", 2)
    print(f"brute force, 2^20 paths: {seconds(hl.brute_force, model, [0] * 20):.3f}")
    with tempfile.TemporaryDirectory() as folder:
        print(f"a GIF of 20 steps: {seconds(hl.plot.animation, model, Path(folder, 'chain.gif')):.3f}")


if __name__ == "__main__":
    main()
