"""Random draws from rows of probabilities, and walks along a chain."""

from typing import NamedTuple

import numpy as np

from hmmlab.arrays import Floats, Ints, require
from hmmlab.engine.compiler import inline, jit
from hmmlab.engine.inputs import Chain

_CHUNK = 2**18  # steps
_NEVER = 2**62  # more steps than any walk takes


class _Moves(NamedTuple):
    """The edges by source. A last, extra state comes before each walk, and moves as the start probabilities say."""

    firsts: Ints  # edges firsts[i] to firsts[i + 1] leave state i
    targets: Ints
    sums: Floats
    end: Floats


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
def _accumulate(firsts: Ints, probs: Floats, end: Floats) -> None:
    """Turn each state's probabilities into running sums, which begin at its end probability."""
    for i in range(len(end)):
        total = end[i]
        for edge in range(firsts[i], firsts[i + 1]):
            probs[edge] = total = total + probs[edge]


@jit
def _walk(moves: _Moves, most: int, place: Ints, uniforms: Floats, out: Ints, lengths: Ints) -> int:
    """Go on from `place`, which is a walk's number and its state, and return how many states were written."""
    made, walk, state = 0, place[0], place[1]
    for u in uniforms:
        low, high = moves.firsts[state], moves.firsts[state + 1]
        stops = u < moves.end[state] or low == high
        if not stops:
            state = out[made] = moves.targets[_pick(moves.sums, low, high - 1, u)]
            made += 1
            lengths[walk] += 1
        if stops or lengths[walk] == most:
            walk, state = walk + 1, len(moves.end) - 1
            if walk == len(lengths):
                break
    place[0], place[1] = walk, state
    return made


def _moves(chain: Chain) -> _Moves:
    (sources, targets, probs), size, starts = chain.edges, len(chain.start), np.flatnonzero(chain.start)
    firsts = np.append(np.searchsorted(sources, np.arange(size + 1)), len(probs) + len(starts))
    sums, end = np.append(probs, chain.start[starts]), np.append(np.zeros(size) if chain.end is None else chain.end, 0)
    _accumulate(firsts, sums, end)
    return _Moves(firsts, np.append(targets, starts), sums, end)


def walks(chain: Chain, count: int, most: int | None, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """The states of so many walks, end to end, and their lengths. Each goes on until it stops or has `most` steps."""
    moves, place, lengths = _moves(chain), np.array([0, len(chain.start)]), np.zeros(count, np.int64)
    parts, made = [np.empty(0, np.int32)], 0
    while most != 0 and (walk := int(place[0])) < count:
        wanted = max(made, 64, chain.n_edges) if most is None else (count - walk) * most - int(lengths[walk])
        require(20 * made, "a sample that has not yet stopped", "give the most steps to take, or fewer")
        part = np.empty(min(wanted, _CHUNK) if made else 1, np.int32)
        parts.append(part[: _walk(moves, min(most or _NEVER, _NEVER), place, rng.random(len(part)), part, lengths)])
        made += len(parts[-1])
    return np.concatenate(parts), lengths
