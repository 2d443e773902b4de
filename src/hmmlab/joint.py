"""Probabilities of more than one step at once: of a given path, and of each pair of neighbouring states."""

from typing import Any

import numpy as np

from hmmlab import engine
from hmmlab.arrays import Floats, Ints, allocate, log
from hmmlab.engine.inputs import Chain, Tabulated, logs_at
from hmmlab.engine.threads import spread
from hmmlab.errors import StepError
from hmmlab.observed import Observed
from hmmlab.path import Path, Sample
from hmmlab.sequences import Sequences, located
from hmmlab.vocabulary import Vocabulary

_CHUNK = 2**16  # numbers at a time


def codes(names: Vocabulary, seen: Observed, states: Any) -> Ints:
    """The code of the state that is given for each step."""
    values = seen.sequences.align(states.labels if isinstance(states, Path | Sample) else states, "states")
    try:
        found = names.encode(values)
        if (gaps := found == names.missing).any():
            raise StepError("no state is given", int(gaps.argmax()))
    except StepError as error:
        raise located(error, seen.sequences, seen.many) from None
    return found


def sums(terms: Floats, offsets: Ints) -> Floats:
    """Each sequence's sum of its steps' terms."""
    totals, filled = np.zeros(len(offsets) - 1), offsets[1:] > offsets[:-1]
    totals[filled] = np.add.reduceat(terms, offsets[:-1][filled])
    return totals


def log_emissions(seen: Observed, states: Ints) -> Floats:
    """Each sequence's log P(observations | states)."""
    evidence = seen.evidence
    if isinstance(evidence, Tabulated):
        return sums(evidence.table.logs[evidence.rows, states], seen.sequences.offsets)
    terms = np.empty(len(states))
    for first in range(0, len(states), 4096):
        at = slice(first, first + 4096)
        terms[at] = np.take_along_axis(logs_at(evidence, at), states[at, None], axis=1)[:, 0]
    return sums(terms, seen.sequences.offsets)


def log_path(chain: Chain, offsets: Ints, states: Ints) -> Floats:
    """Each sequence's log P(states)."""
    filled = offsets[1:] > offsets[:-1]
    firsts, lasts = offsets[:-1][filled], offsets[1:][filled] - 1
    terms = np.empty(len(states))
    if len(states) > 1:
        terms[1:] = log(np.asarray(chain.transitions[states[:-1], states[1:]]))
    terms[firsts] = chain.log_start[states[firsts]]
    terms[lasts] += chain.log_end[states[lasts]]
    return np.where(filled | (chain.end is None), sums(terms, offsets), -np.inf)


def pair_posterior(chain: Chain, seen: Observed) -> Any:
    """xi for each step but the last of each sequence."""
    from hmmlab.engine.pairs import normalised_products

    size, offsets, lengths = len(chain.start), seen.sequences.offsets, seen.sequences.lengths
    pairs = np.maximum(lengths - 1, 0)
    xi = allocate((int(pairs.sum()), size, size), "the pair posterior", "use posterior, or pass a part of the data")
    predicted, beta = seen.run(engine.log_predicted, chain)[1], seen.run(engine.log_backward, chain)[1]
    steps = np.delete(np.arange(offsets[-1]), offsets[1:][lengths > 0] - 1)
    moves, chunk = np.ascontiguousarray(chain.dense), _CHUNK // size + 1

    def fill(first: int) -> None:
        t = steps[first : first + chunk]
        before, after = (
            np.add(logs.take(at, axis=0), logs_at(seen.evidence, at), order="C")
            for logs, at in [(predicted, t), (beta, t + 1)]
        )
        normalised_products(before, moves, after, xi[first : first + chunk])

    spread(fill, range(0, len(steps), chunk))
    return Sequences.from_lengths(xi, pairs, names=seen.sequences.names) if seen.many else xi
