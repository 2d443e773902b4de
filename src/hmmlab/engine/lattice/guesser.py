"""P(tag | spelling): a logistic regression on a word's clues, and the candidate states that follow from it.

A clue has weights only for the tags that it was most often seen with, and only those tags compete.
So a guess costs the same among a thousand tags as among fifty.
"""

from typing import NamedTuple

import numpy as np

from hmmlab.arrays import Array, Ints
from hmmlab.engine.compiler import inline, jit
from hmmlab.engine.lattice.keys import ZERO, bounds
from hmmlab.engine.lattice.transitions import TAG_BITS, priors

MOST_CANDIDATES = 32
_FAINTEST = 6e-3  # a tag this much less probable than a word's best is no candidate
_GUESSED = 0.7  # beside a known word's counts, the guess is worth this many sightings
_DISCOUNT = 0.25  # a word seen n times counts as n^-this, since unknown words are like the rare ones
_RATE = 0.15  # of AdaGrad


class Ballot(NamedTuple):
    """Scratch space for one word: the tags in the running, their scores, and each tag's place among them."""

    tags: Ints
    scores: Array
    places: Ints


def new_ballot(n_tags: int) -> Ballot:
    return Ballot(np.empty(n_tags, np.uint32), np.empty(n_tags, np.float32), np.empty(n_tags + 1, np.uint32))


@inline
def _add(ballot: Ballot, count: int, tag: int, amount: float) -> int:
    """Add to a tag's score, among `count` tags in the running. Returns how many there are then."""
    place = ballot.places[tag]
    if place < count and ballot.tags[place] == tag:  # so what `places` held before does no harm
        ballot.scores[place] += amount
        return count
    ballot.places[tag], ballot.tags[count], ballot.scores[count] = count, tag, amount
    return count + 1


@inline
def guess(weights: Array, spans: Ints, ballot: Ballot) -> int:
    """Fill the ballot with P(tag | clues), from the spans of the clues' weights. Returns the number of tags."""
    count = ZERO
    for span in spans:
        for k in range(*bounds(span)):
            count = _add(ballot, count, weights[k]["column"], weights[k]["value"])
    if not count:  # only a file that was tampered with knows none of a word's clues
        count = _add(ballot, count, np.int32(1), np.float32(0))  # type: ignore[arg-type]
    scores = ballot.scores
    best, total = scores[0], 0.0
    for i in range(count):
        best = max(best, scores[i])
    for i in range(count):
        scores[i] = np.exp(scores[i] - best)
        total += scores[i]
    for i in range(count):
        scores[i] /= total
    return count


@inline
def nominate(nodes: Array, ballot: Ballot, count: int, kind: int, out: Array, first: int) -> int:
    """Write a word's candidate states from `first` on, likeliest first. Returns where they end.

    The value of each is P(word | state), up to a factor that is the same for all.
    """
    best, end = 0.0, first
    for i in range(count):
        best = max(best, ballot.scores[i])
    for i in range(count):
        score = ballot.scores[i]
        if score >= best * _FAINTEST and (end - first < MOST_CANDIDATES or score > out[end - 1]["value"]):
            end = min(end + 1, first + MOST_CANDIDATES)
            k = end - 1
            while k > first and out[k - 1]["value"] < score:
                out[k] = out[k - 1]
                k -= 1
            out[k]["column"], out[k]["value"] = kind << TAG_BITS | ballot.tags[i], score
    for k in range(first, end):
        tag_prior, kind_prior = priors(nodes, out[k]["column"])
        out[k]["value"] /= tag_prior * kind_prior
    return end


class Examples(NamedTuple):
    """The known words."""

    clues: Ints
    """(words, MOST_CLUES): the spans of their clues' weights."""
    spans: Ints
    counts: Array
    """In each word's span, how often it had each tag."""
    ballot: Ballot


@jit
def descend(weights: Array, squares: Array, examples: Examples, order: Ints) -> None:
    """Fit the weights in place, by AdaGrad, taking the words in this order. `squares` sums the slopes'."""
    clues, spans, counts, ballot = examples
    for word in order:
        count, total = guess(weights, clues[word], ballot), 0.0
        for k in range(*bounds(spans[word])):
            total += counts[k]["value"]
        for k in range(*bounds(spans[word])):
            count = _add(ballot, count, counts[k]["column"], -counts[k]["value"] / total)
        importance = np.float32(total**-_DISCOUNT)
        for span in clues[word]:
            for k in range(*bounds(span)):
                slope = importance * ballot.scores[ballot.places[weights[k]["column"]]]
                squares[k] += slope * slope
                weights[k]["value"] -= np.float32(_RATE) * slope / np.sqrt(squares[k])


@jit
def lexicon(weights: Array, examples: Examples, kinds: Ints, nodes: Array, out: Array, sizes: Ints) -> None:
    """Write each word's candidates, from the tags that it had and those that it looks like, and how many."""
    clues, spans, counts, ballot = examples
    end = ZERO
    for word in range(len(kinds)):
        count = guess(weights, clues[word], ballot)
        for k in range(*bounds(spans[word])):
            count = _add(ballot, count, counts[k]["column"], counts[k]["value"] / _GUESSED)
        sizes[word] = nominate(nodes, ballot, count, kinds[word], out, end) - end
        end += sizes[word]
