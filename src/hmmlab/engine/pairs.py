"""The posterior of each pair of neighbouring states, from the two messages that meet there."""

import numpy as np

from hmmlab.arrays import Floats
from hmmlab.engine.compiler import inline, jit
from hmmlab.engine.cpu.forward import NORMALISER
from hmmlab.engine.seams import row_maximum


@inline
def _lower(logs: Floats, t: int, plain: Floats) -> None:
    """Bring a row's largest log to zero, and write the row's exponentials."""
    top = row_maximum(logs, t)
    for j in range(len(plain)):
        logs[t, j] -= top
        plain[j] = np.exp(logs[t, j])


@jit
def normalised_products(before: Floats, moves: Floats, after: Floats, out: Floats) -> None:
    """out[t, i, j] in proportion to exp(before[t, i]) * moves[i, j] * exp(after[t, j]). It overwrites the logs."""
    size = len(moves)
    left, right = np.empty(size), np.empty(size)
    for t in range(len(out)):
        _lower(before, t, left)
        _lower(after, t, right)
        total = 0.0
        for i in range(size):
            for j in range(size):
                out[t, i, j] = left[i] * moves[i, j] * right[j]
                total += out[t, i, j]
        if total < NORMALISER:  # the messages disagree, so that underflow may matter: once more, in logs
            top, total = -np.inf, 0.0
            for i in range(size):
                for j in range(size):
                    out[t, i, j] = before[t, i] + np.log(moves[i, j]) + after[t, j]
                    top = max(top, out[t, i, j])
            for i in range(size):
                for j in range(size):
                    out[t, i, j] = np.exp(out[t, i, j] - top)
                    total += out[t, i, j]
        for i in range(size):
            for j in range(size):
                out[t, i, j] /= total
