"""How often the default fit reaches the best optimum known on public data, and how long it takes."""

import os
import sys
import time
from pathlib import Path

import numpy as np

import hmmlab as hl

PROBLEMS = [  # the file, how to read it, the family, and the best log-likelihood known by number of states
    ("tables/earthquakes.csv", {"column": "count"}, "poisson", {2: -341.8787, 3: -328.5275, 4: -326.2850}),
    ("tables/nile.csv", {"column": "value"}, "gaussian", {2: -629.8045}),
    ("tables/speed.csv", {"column": "rt"}, "gaussian", {2: -88.7306}),
    ("dna/lambda_NC_001416.fa", {}, "categorical", {2: -66678.0713}),
    ("alice-letters.txt", {"chars": True}, "categorical", {2: -135525.1443}),
    ("tables/biofam.csv", {"wide": "a15..a30"}, "categorical", {5: -13876.4149}),
]


def main():
    if "HMMLAB_DATA" not in os.environ:
        print("skipped: HMMLAB_DATA does not name the folder of public data", file=sys.stderr)
        return
    print(f"{'data':28}{'states':>7}{'of 10 seeds':>13}{'seconds':>9}")
    for name, options, emissions, optima in PROBLEMS:
        data = hl.read(Path(os.environ["HMMLAB_DATA"], name), **options)
        for states, best in optima.items():
            times, hits = [], 0
            for seed in range(10):
                began = time.perf_counter()
                hits += hl.fit(data, states, emissions=emissions, seed=seed, progress=False).log_likelihood > best - 0.1
                times.append(time.perf_counter() - began)
            print(f"{name:28}{states:7}{hits:13}{np.median(times):9.2f}", flush=True)
    # Large and uneven data, of which only a part is searched. The best known is -345,432.
    marks = np.loadtxt(Path(os.environ["HMMLAB_DATA"], "tables/GM12878_chr11_binary.txt.gz"), np.uint8, skiprows=2)
    for seed in range(4):
        began = time.perf_counter()
        found = hl.fit(marks, 10, emissions="bernoulli", seed=seed, progress=False).log_likelihood
        print(
            f"chromatin marks, 10 states, seed {seed}: {found:,.0f} in {time.perf_counter() - began:.1f} s", flush=True
        )


if __name__ == "__main__":
    main()
