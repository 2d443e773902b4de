"""Random draws from rows of probabilities, and walks along a chain."""

import numpy as np

from hmmlab.arrays import Floats, Ints, require
from hmmlab.engine.compiler import inline, jit
from hmmlab.engine.inputs import Chain

_CHUNK = 2**18


@inline
def _pick(cumulative: Floats, low: int, high: int, u: float) -> int:
    """The first place in [low, high) whose cumulative probability exceeds u; `high` if there is none."""
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if cumulative[middle] <= u else (low, middle)
    return low


@jit
def _draw(cumulative: Floats, width: int, rows: Ints, uniforms: Floats, out: Ints) -> None:
    for t in range(len(rows)):
        first = rows[t] * width
        out[t] = _pick(cumulative, first, first + width - 1, uniforms[t] * cumulative[first + width - 1]) - first


def draw(probs: Floats, rows: Ints, rng: np.random.Generator) -> Ints:
    """A column drawn from each of the given rows of probabilities."""
    out = np.empty(len(rows), np.int32)
    _draw(probs.cumsum(axis=1).ravel(), probs.shape[1], rows.astype(np.int64), rng.random(len(rows)), out)
    return out


@jit
def _walk(firsts: Ints, targets: Ints, probs: Floats, end: Floats, state: int, uniforms: Floats, out: Ints) -> int:
    """Write the states after `state`, and return how many there were before the chain stopped."""
    cumulative = np.empty(len(probs))
    for i in range(len(end)):
        total = end[i]
        for edge in range(firsts[i], firsts[i + 1]):
            total += probs[edge]
            cumulative[edge] = total
    for t in range(len(uniforms)):
        low, high = firsts[state], firsts[state + 1]
        if uniforms[t] < end[state] or low == high:
            return t
        state = out[t] = targets[_pick(cumulative, low, high - 1, uniforms[t])]
    return len(uniforms)


def walk(chain: Chain, most: int | None, rng: np.random.Generator) -> Ints:
    """States from the chain, until it stops or there are `most`."""
    sources, targets, probs = chain.edges
    firsts = np.searchsorted(sources, np.arange(len(chain.start) + 1))
    end = np.zeros(len(chain.start)) if chain.end is None else chain.end.copy()
    parts, count = [draw(chain.start[None], np.zeros(1, np.int64), rng)], 1
    while most is None or count < most:
        size = (
            min(max(count, 64, len(probs)), _CHUNK + len(probs))
            if most is None
            else min(most - count, _CHUNK + len(probs))
        )
        if most is None:
            require(32 * count, "a sample that has not yet stopped", "give the most steps to take")
        part = np.empty(size, np.int32)
        made = _walk(firsts, targets, probs, end, int(parts[-1][-1]), rng.random(size), part)
        parts.append(part[:made])
        count += made
        if made < size:
            break
    return np.concatenate(parts)[:most]
