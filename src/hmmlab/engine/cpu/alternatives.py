"""Ways back through a forward table: the k best paths, and paths drawn from the posterior."""

import heapq
from typing import Any, NamedTuple

import numpy as np

from hmmlab.arrays import Bools, Floats, Ints
from hmmlab.engine.compiler import inline, jit
from hmmlab.engine.cpu.numbers import Best
from hmmlab.engine.inputs import Chain


class Incoming(NamedTuple):
    """The edges into each state, by source. A last, extra state stands for the end of the sequence."""

    firsts: Any  # edges firsts[j] to firsts[j + 1] lead into state j
    sources: Any
    weights: Any


def incoming(chain: Chain) -> Incoming:
    """With probabilities for weights."""
    key = Incoming, chain.end is None  # a chain shares its layouts with its unending twin
    if key not in chain.layouts:
        (sources, targets, probs), size = chain.edges, len(chain.start)
        order = np.argsort(targets, kind="stable")
        firsts = np.searchsorted(targets[order], np.arange(size + 1))
        chain.layouts[key] = Incoming(
            np.append(firsts, firsts[-1] + size).astype(np.uint64),  # unsigned indices save a test for negative ones
            np.concatenate([sources[order], np.arange(size)]).astype(np.uint32),
            np.concatenate([probs[order], np.ones(size) if chain.end is None else chain.end]),
        )
    return chain.layouts[key]


def rounded(edges: Incoming) -> Incoming:
    """With Viterbi's log-probabilities for weights."""
    return edges._replace(weights=np.ascontiguousarray(Best.stored(edges.weights)[:, 0]))


@inline
def _best_two(delta: Floats, t: int, edges: Incoming, after: int) -> tuple[Any, float, float]:
    """The best state at step t from which to enter `after`, its score, and the next best score."""
    state, best, second = np.uint32(0), -np.inf, -np.inf
    for edge in range(edges.firsts[after], edges.firsts[after + 1]):
        score = delta[t, edges.sources[edge]] + edges.weights[edge]
        state = edges.sources[edge] if score > best else state
        second, best = max(second, min(best, score)), max(best, score)
    return state, best, second


@jit
def best_paths(delta: Floats, edges: Incoming, offsets: Ints, counts: Ints, out: Ints) -> None:
    """Write up to counts[i] paths of each sequence i, end to end, and how many there are. `edges` is `rounded`."""
    end = 0
    for i in range(len(counts)):
        length = offsets[i + 1] - offsets[i]
        rows = out[end : end + counts[i] * length].reshape(counts[i], length)
        counts[i] = _best_paths(delta[offsets[i] : offsets[i + 1]], edges, rows)
        end += counts[i] * length


@inline
def _best_paths(delta: Floats, edges: Incoming, out: Ints) -> int:
    """Fill the (k, T) paths of one sequence in order, and return how many there are.

    Read backwards, every path but the best follows an earlier one, turns off it, and takes the best way
    from there. So each path that is found offers its turns, at the steps before its own, as candidates.
    """
    wanted, length = out.shape
    size = delta.shape[1]
    waiting = [(0.0, 0, length, size)]  # (loss against the best path, parent, step of the turn, state there)
    losses = [0.0]  # the `wanted` least that were ever offered, negated: a worse candidate is not worth keeping
    limit = np.inf if wanted > 1 else 0.0
    for found in range(wanted):
        if not waiting:
            return found
        loss, parent, turn, state = heapq.heappop(waiting)
        for t in range(turn, length):
            out[found, t] = state if t == turn else out[parent, t]
        for t in range(turn - 1, -1, -1):
            before, best, second = _best_two(delta, t, edges, state)
            if loss + (best - second) < limit:
                for edge in range(edges.firsts[state], edges.firsts[state + 1]):
                    other = edges.sources[edge]
                    total = loss + (best - (delta[t, other] + edges.weights[edge]))
                    if total < limit and other != before:
                        heapq.heappush(waiting, (total, found, t, np.int64(other)))
                        heapq.heappush(losses, -total)
                        if len(losses) > wanted:
                            heapq.heappop(losses)
                            limit = -losses[0]
            out[found, t] = state = np.int64(before)
    return wanted


@inline
def _accumulate(alpha: Floats, t: int, in_logs: bool, edges: Incoming, after: Any, cumulative: Floats) -> None:
    """The running sum, over the edges into `after`, of the odds that each was taken from step t."""
    low, high = edges.firsts[after], edges.firsts[after + 1]
    total, top = 0.0, -np.inf
    if in_logs:
        for edge in range(low, high):
            top = max(top, alpha[t, edges.sources[edge]] + edges.weights[edge])
    for edge in range(low, high):
        entry, weight = alpha[t, edges.sources[edge]], edges.weights[edge]
        total += np.exp(entry + weight - top) if in_logs else entry * weight
        cumulative[edge] = total


@jit
def draw_paths(
    alpha: Floats, in_logs: bool, edges: Incoming, closes: Bools, uniforms: Floats, later: Ints, out: Ints
) -> None:
    """Draw n paths back over some steps. `uniforms` and `out` are (steps, n); `later` carries the n states along."""
    size, one = alpha.shape[1], np.uint64(1)
    cumulative, made_at = np.empty(len(edges.sources)), np.full(size + 1, -1)  # the paths share these sums
    for t in range(len(alpha) - 1, -1, -1):
        for path in range(len(later)):
            after = np.uint32(size) if closes[t] else later[path]
            if made_at[after] != t:
                made_at[after] = t
                _accumulate(alpha, t, in_logs, edges, after, cumulative)
            later[path] = after
        for path in range(len(later)):
            edge, high = edges.firsts[later[path]], edges.firsts[later[path] + one]
            mark, count = uniforms[t, path] * cumulative[high - one], high - edge
            while count > one:  # a binary search with no branch to mispredict
                half = count >> one
                edge += half & -np.uint64(cumulative[edge + half - one] <= mark)
                count -= half
            out[t, path] = later[path] = edges.sources[edge]
