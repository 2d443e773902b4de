"""Viterbi and forward-backward over each word's candidate states.

The chain is of second order, so a *cell* is a pair of states (b, c), at two positions in a row. Scores
are probabilities, scaled at each position; the beam keeps them far from underflow.
"""

from typing import NamedTuple

import numpy as np

from hmmlab.arrays import Array, Floats, Ints
from hmmlab.engine.compiler import inline
from hmmlab.engine.lattice.guesser import MOST_CANDIDATES, guess, new_ballot, nominate
from hmmlab.engine.lattice.keys import ENTRY, ZERO, bounds, get
from hmmlab.engine.lattice.spelling import MOST_CLUES, Spelling, as_text, clues, family_key, is_capitalised, next_word
from hmmlab.engine.lattice.transitions import (
    BOUNDARY,
    CAPITALISED,
    PLAIN,
    TAG,
    Context,
    after_one,
    after_two,
    context_of,
    context_of_two,
    priors,
)

_BEAM = 4e-3  # Viterbi drops a cell this much less probable than the best at its position
_WIDE_BEAM = 1e-9  # and the forward pass one that could hardly show in a probability

_ROOM = 16  # cells for each word at first; the beam keeps far fewer than the pairs of candidates
_new_ballot = inline(new_ballot)

# The candidates b and c, the cell before on the best path, the score, and the contexts of c and of (b, c).
_CELL = np.dtype(
    {"names": ["b", "c", "source", "score", "c_state", "c_tag", "bc_state", "bc_tag"], "formats": list("IIIfIIII")}
)


class Tables(NamedTuple):
    """A tagger, as the kernels read it."""

    words: Ints
    """A hash table from a known word's key to the span of its candidates."""
    candidates: Array
    clues: Ints
    """A hash table from a clue's key to the span of its weights."""
    weights: Array
    spelling: Spelling
    nodes: Array
    n_tags: int


@inline
def _trellis(tables: Tables, text: Ints, begin: int, length: int) -> tuple[Ints, Array, int]:
    """The candidates of the `length` words from `begin` on, with a boundary before and after.

    Returns where each position's candidates start, the candidates, and where the next word begins.
    """
    words, known, clue_spans, weights, spelling, nodes, n_tags = tables
    first, candidates = np.empty(length + 3, np.int64), np.empty(2 + length * MOST_CANDIDATES, ENTRY)
    ballot, spans = _new_ballot(n_tags), np.empty(MOST_CLUES, np.int64)
    k = ZERO + 1
    for i in range(1, length + 1):
        first[i] = k
        key, end = next_word(text, begin)
        span = get(words, key)
        if span:
            for entry in range(*bounds(span)):
                candidates[k] = known[entry]
                k += 1
        else:
            count = clues(spelling, text, begin, end, ZERO - 1, spans)
            for j in range(count):
                spans[j] = get(clue_spans, spans[j])
            family = get(spelling.numbers, family_key(spelling.characters, text, begin, end))
            kind = CAPITALISED if is_capitalised(spelling.characters, text, begin) else PLAIN
            count = guess(weights, spans[:count], ballot)
            k = nominate(nodes, ballot, count, max(kind, spelling.families[family]["kind"]), candidates, k)
        begin = end + 1
    first[0], first[-2], first[-1] = 0, k, k + 1
    for edge in (0, k):
        candidates[edge]["column"], candidates[edge]["value"] = BOUNDARY, 1
    return first, candidates, begin


@inline
def _enlarged(cells: Array, used: int, room: int) -> Array:
    larger = np.empty(room, _CELL)
    for k in range(used):  # a slice's assignment would take seconds to compile
        larger[k] = cells[k]
    return larger


@inline
def _forward(nodes: Array, first: Ints, candidates: Array, summing: bool) -> tuple[Ints, Array]:
    """The cells that the beam keeps, and where each position's start; within one, they are in order of c.

    A cell's score is that of the best path to it or, if `summing`, that of all paths.
    """
    starts, cells = np.empty(len(first), np.int64), np.empty(_ROOM * len(first), _CELL)
    starts[0], starts[1], cells[0]["b"], cells[0]["c"], cells[0]["score"] = 0, 1, 0, 0, 1
    for i in range(1, len(first) - 1):
        most = starts[i] + (first[i] - first[i - 1]) * (first[i + 1] - first[i])
        if most > len(cells):
            cells = _enlarged(cells, starts[i], 2 * most)
        for k in range(starts[i - 1], starts[i]):
            cell = cells[k]
            context = context_of(nodes, candidates[cell["c"]]["column"])
            cell["c_state"], cell["c_tag"] = context
            cell["bc_state"], cell["bc_tag"] = context_of_two(nodes, candidates[cell["b"]]["column"], context)
        end, top = starts[i], 0.0
        for c in range(first[i], first[i + 1]):
            state, k = candidates[c]["column"], starts[i - 1]
            prior = priors(nodes, state)
            while k < starts[i]:  # each run of cells (a, b) with one b leads to the cell (b, c)
                b, best, total, source = cells[k]["c"], 0.0, 0.0, k
                by_tag, by_state, kind = after_one(nodes, Context(cells[k]["c_state"], cells[k]["c_tag"]), state, prior)
                while k < starts[i] and cells[k]["c"] == b:
                    before = Context(cells[k]["bc_state"], cells[k]["bc_tag"])
                    score = cells[k]["score"] * after_two(nodes, before, state, by_tag, by_state)
                    source = k if score > best else source
                    best, total, k = max(best, score), total + score, k + 1
                cell = cells[end]
                cell["b"], cell["c"], cell["source"] = b, c, source
                cell["score"] = (total if summing else best) * kind * candidates[c]["value"]
                top, end = max(top, cell["score"]), end + 1
        kept = starts[i]
        for k in range(starts[i], end):
            cells[k]["score"] /= top
            cells[kept] = cells[k]
            kept += not cells[kept]["score"] < (_WIDE_BEAM if summing else _BEAM)
        starts[i + 1] = kept
    return starts, cells


def viterbi(tables: Tables, content: bytes, breaks: Ints, out: Ints) -> None:
    """Write the tags on each sentence's most probable path. `breaks` counts the words before all but the first."""
    text, begin, done = as_text(content), ZERO, ZERO
    for sentence in range(len(breaks) + 1):
        length = (breaks[sentence] if sentence < len(breaks) else len(out)) - done
        first, candidates, begin = _trellis(tables, text, begin, length)
        starts, cells = _forward(tables.nodes, first, candidates, False)
        k = starts[-2]
        for other in range(starts[-2], starts[-1]):
            k = other if cells[other]["score"] > cells[k]["score"] else k
        for i in range(length - 1, -1, -1):
            out[done + i], k = candidates[cells[k]["b"]]["column"] & TAG, cells[k]["source"]
        done += length


def posterior(tables: Tables, content: bytes, length: int) -> tuple[Ints, Array, Floats]:
    """Where each word's candidates start, the candidates, and P(candidate | the sentence)."""
    nodes = tables.nodes
    first, candidates, _ = _trellis(tables, as_text(content), ZERO, length)
    starts, cells = _forward(nodes, first, candidates, True)
    backward, shares = np.zeros(starts[-1]), np.zeros(first[-1])
    backward[starts[-2] :] = 1
    for i in range(length, 0, -1):
        k = starts[i]
        for after in range(starts[i + 1], starts[i + 2]):
            b, c = cells[after]["b"], candidates[cells[after]["c"]]
            state, context = c["column"], context_of(nodes, candidates[b]["column"])
            by_tag, by_state, kind = after_one(nodes, context, state, priors(nodes, state))
            onward = kind * c["value"] * backward[after]
            if k == starts[i + 1] or cells[k]["c"] > b:  # the cells of each c come in order of b: one sweep serves all
                k = starts[i]
            while k < starts[i + 1] and cells[k]["c"] <= b:
                if cells[k]["c"] == b:
                    before = Context(cells[k]["bc_state"], cells[k]["bc_tag"])
                    backward[k] += after_two(nodes, before, state, by_tag, by_state) * onward
                k += 1
        total = 0.0
        for k in range(starts[i], starts[i + 1]):
            total += cells[k]["score"] * backward[k]
        for k in range(starts[i], starts[i + 1]):
            backward[k] /= total
            shares[cells[k]["c"]] += cells[k]["score"] * backward[k]
    return first[1:-1], candidates[: first[-1]], shares
