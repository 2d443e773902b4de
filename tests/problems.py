"""Random chains and evidence, made awkward: zeros, 1e-300s, and chains that never forget."""

from typing import NamedTuple

import numpy as np
from oracles import log

KINDS = ["plain", "zeros", "tiny", "sticky", "left-to-right", "cycle", "banded"]


class Problem(NamedTuple):
    start: np.ndarray
    transitions: np.ndarray
    end: np.ndarray | None
    logs: np.ndarray  # (V, K)
    rows: np.ndarray
    offsets: np.ndarray


def random_problem(size, lengths, seed, kind=None):
    rng = np.random.default_rng(seed)
    kind = kind or rng.choice(KINDS)

    def weights(*shape):
        values = rng.dirichlet(np.ones(shape[-1]), shape[:-1])
        if kind in ("zeros", "tiny"):
            factors = rng.choice([1, 0] if kind == "zeros" else [1, 1, 1e-20, 1e-150, 1e-300], shape)
            values = np.where(values == values.max(axis=-1, keepdims=True), values, values * factors)
        return values

    start, moves, eye = weights(size), weights(size, size), np.eye(size)
    if kind == "sticky":
        moves = eye + 1e-5 * moves
    if kind == "left-to-right":
        start, moves = eye[0], np.triu(moves) * 0.1 + eye
    if kind == "cycle":
        moves = np.roll(eye, 1, axis=1)
    if kind == "banded":
        moves = moves * sum(np.roll(eye, d, axis=1) for d in range(3))
    end = weights(size) if rng.random() < 0.3 else None
    totals = moves.sum(axis=1) + (0 if end is None else end)
    probs = weights(size, 5) if rng.random() < 0.7 else 1 + 0.05 * rng.random((size, 5))
    return Problem(
        start / start.sum(),
        moves / totals[:, None],
        None if end is None else end / totals,
        log(probs / probs.sum(axis=1, keepdims=True)).T,
        rng.integers(0, 5, sum(lengths)).astype(np.uint8),
        np.concatenate([[0], np.cumsum(lengths)]),
    )
