"""Many walks along a chain, as one walk that passes through an extra state between them."""

import numpy as np

from hmmlab.arrays import Floats, Ints, require
from hmmlab.engine.compiler import jit
from hmmlab.engine.inputs import Chain

_CHUNK = 2**16  # steps


@jit
def _go_on(firsts: Ints, targets: Ints, sums: Floats, most: int, last: Ints, uniforms: Floats, out: Ints) -> None:
    """`sums` are the edges' probabilities added up from 0. `last` is the state, and the steps of its walk so far."""
    between, state, steps = len(firsts) - 2, last[0], last[1]
    for t in range(len(out)):
        low, high = firsts[state], firsts[state + 1] - 1
        share = sums[low] + uniforms[t] * (sums[high + 1] - sums[low])
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if sums[middle + 1] <= share else (low, middle)
        state = out[t] = between if steps == most else targets[low]
        steps = 0 if state == between else steps + 1
    last[0], last[1] = state, steps


def walks(chain: Chain, count: int, most: int | None, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """The states of so many walks, end to end, and their lengths. Each goes on until it stops or has `most` steps."""
    between, end = len(chain.start), np.zeros(0) if chain.end is None else chain.end
    starts, ends = np.flatnonzero(chain.start), np.flatnonzero(end)
    sources = np.concatenate([chain.edges.sources, ends, np.full(len(starts), between)])
    order = np.argsort(sources, kind="stable")
    targets = np.concatenate([chain.edges.targets, np.full(len(ends), between), starts])[order]
    sums = np.append(0, np.concatenate([chain.edges.probs, end[ends], chain.start[starts]])[order].cumsum())
    firsts, last = np.searchsorted(sources[order], np.arange(between + 2)), np.array([between, 0])
    parts, made = list[Ints](), 0
    while made < count:
        require(32 * _CHUNK * len(parts), "a sample that has not yet stopped", "give the most steps to take")
        parts.append(part := np.empty(_CHUNK, np.int32))
        _go_on(firsts, targets, sums, -1 if most is None else most, last, rng.random(_CHUNK), part)
        made += int(np.count_nonzero(part == between))
    states = np.concatenate(parts)
    stops = np.flatnonzero(states == between)[:count]
    return np.delete(states[: stops[-1]], stops[:-1]), np.diff(stops, prepend=-1) - 1
