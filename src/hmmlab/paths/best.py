"""The k most probable paths."""

import math
from itertools import islice, pairwise
from typing import Any

import numpy as np

from hmmlab import engine
from hmmlab.arrays import Floats, Ints, allocate, require, spans
from hmmlab.engine.cpu import alternatives
from hmmlab.engine.cpu.steps import BLOCK, deltas
from hmmlab.engine.inputs import Chain, Computed, logs_at, part
from hmmlab.observed import Observed
from hmmlab.path import Path
from hmmlab.paths.scores import allowed, log_probs
from hmmlab.sequences import Sequences
from hmmlab.vocabulary import Vocabulary

_PATH_BYTES = 500  # of a `Path` and its candidates, apart from its states
_MODEST = 2**26  # bytes that are reserved without first counting the paths


def best_paths(chain: Chain, names: Vocabulary, seen: Observed, k: int) -> Any:
    """A list of up to k paths, best first; or such a list for each of many sequences."""
    offsets, lengths = seen.sequences.offsets, seen.sequences.lengths
    seen.require_possible(chain, engine.log_likelihood(chain, seen.evidence, offsets))
    delta = allocate((int(offsets[-1]), len(chain.start)), "a score for every step and state", "pass less data")
    opens = np.zeros(len(delta), np.bool_)
    opens[offsets[:-1][lengths > 0]] = True
    deltas(chain, seen.evidence, opens, delta)
    edges, counts = alternatives.rounded(alternatives.incoming(chain)), _most(chain, seen, k)
    states = np.empty(counts @ lengths, np.int32)
    alternatives.best_paths(delta, edges, offsets, counts, states)
    bounds = np.append(0, np.cumsum(lengths.repeat(counts)))
    scores = _log_probs(chain, seen, states, bounds, offsets[:-1].repeat(counts))
    rows = (states[a:b] for a, b in pairwise(bounds.tolist()))
    found = zip(rows, scores.tolist(), strict=True)
    lists = []
    for count in counts.tolist():
        # The order is that of the rounded scores. Tied paths' own sums can differ in the last bits.
        ceiling = math.inf
        lists.append([Path(row, names, ceiling := min(ceiling, score)) for row, score in islice(found, count)])
    return lists if seen.many else lists[0]


def _most(chain: Chain, seen: Observed, k: int) -> Ints:
    """For each sequence, k or, if that is a lot, a bound on the number of its paths."""
    offsets, lengths = seen.sequences.offsets, seen.sequences.lengths
    sizes = 4.0 * lengths + _PATH_BYTES
    most = np.full(len(lengths), float(min(k, 2**62)))
    if most @ sizes > _MODEST:
        possible = Computed(np.arange(offsets[-1]), lambda t: np.where(logs_at(seen.evidence, t) > -np.inf, 0, -np.inf))
        size = len(chain.start)
        logs = engine.log_likelihood(allowed(chain, 1 / size), possible, offsets)
        logs += (lengths + (chain.end is not None)) * math.log(size)
        most = np.minimum(most, np.ceil(np.exp(np.minimum(logs + 1e-3, 50))))
        require(most @ sizes, f"a list of {k:,} paths", "ask for fewer")
    return most.astype(np.int64)


def _log_probs(chain: Chain, seen: Observed, states: Ints, bounds: Ints, begins: Ints) -> Floats:
    """log P(path, observations), a few at a time. Path i is states[bounds[i]:bounds[i + 1]], from step begins[i]."""
    lengths, totals = np.diff(bounds), np.empty(len(begins))
    cuts = np.flatnonzero(np.diff(bounds[1:] // BLOCK, prepend=-1)).tolist()
    for a, b in pairwise([*cuts, len(begins)]):
        some, evidence = states[bounds[a] : bounds[b]], part(seen.evidence, spans(begins[a:b], lengths[a:b]))
        totals[a:b] = log_probs(chain, Observed(Sequences.from_lengths(some, lengths[a:b]), True, evidence), some)
    return totals
