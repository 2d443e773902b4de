"""Paths from the posterior: filter forwards, sample backwards."""

from itertools import pairwise
from typing import Any

import numpy as np

from hmmlab import engine
from hmmlab.arrays import allocate, log
from hmmlab.engine.cpu.alternatives import draw_paths, incoming
from hmmlab.engine.cpu.steps import BLOCK
from hmmlab.engine.inputs import Chain, logs_at
from hmmlab.observed import Observed

# Where every move is this likely, a state whose filtered probability underflowed can never be drawn.
_SAFE = 1e-100


def sample_paths(chain: Chain, seen: Observed, count: int, rng: np.random.Generator) -> Any:
    """(count, T) states, or a list of such arrays for many sequences."""
    offsets, size, edges = seen.sequences.offsets, len(chain.start), incoming(chain)
    steps = int(offsets[-1])
    out = allocate((count, steps), "the sampled paths", "draw fewer at a time", np.int32)
    in_logs = bool(chain.n_edges < size * size or edges.weights.min() < _SAFE)
    alpha = seen.run(engine.log_predicted if in_logs else engine.filtered, chain)[1]
    if in_logs:
        edges = edges._replace(weights=log(edges.weights))
        for first in range(0, steps, chunk := BLOCK // size + 1):
            alpha[first : first + chunk] += logs_at(seen.evidence, slice(first, first + chunk))
    closes = np.zeros(steps, np.bool_)
    closes[offsets[1:][seen.sequences.lengths > 0] - 1] = True
    later = np.zeros(count, np.uint32)
    for first in reversed(range(0, steps, chunk := BLOCK // max(count, 1) + 4)):
        at = slice(first, first + chunk)
        drawn = np.empty((len(alpha[at]), count), np.int32)
        draw_paths(alpha[at], in_logs, edges, closes[at], rng.random(drawn.shape), later, drawn)
        out[:, at] = drawn.T
    return [out[:, a:b] for a, b in pairwise(offsets.tolist())] if seen.many else out
