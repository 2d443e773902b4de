"""The kernels against the model's formulas, with every path enumerated."""

import itertools
import math
import random
from collections import Counter, defaultdict

import numpy as np
import pytest

import hmmlab as hl
from hmmlab.engine.lattice import transitions
from hmmlab.engine.lattice.transitions import BOUNDARY, TAG, TAG_BITS


def chain_of(paths):
    """P(c | a, b), by Witten-Bell smoothing of plain counts."""

    def events(a, b, c):
        ta, tb, tc, kind = a & TAG, b & TAG, c & TAG, c >> TAG_BITS
        tags = [(), (b,), (tb,), (ta, b), (ta, tb)]
        return [(context, tc) for context in tags] + [(context, kind) for context in [(tc,), (b, tc), (tb, tc)]]

    counts = defaultdict(Counter)
    for path in paths:
        for step in steps(path):
            for level, (context, outcome) in enumerate(events(*step)):
                counts[level, context][outcome] += 1
    doubts = transitions._DOUBTS
    doubts = [1, *doubts["tag"], *doubts["tag after two"], 1, *doubts["kind"]]

    def probability(*step):
        def smoothed(level, shorter):
            context, outcome = events(*step)[level]
            seen = counts[level, context]
            lent = doubts[level] * len(seen)
            return (seen[outcome] + lent * shorter) / (seen.total() + lent) if seen else shorter

        bigram, share = smoothed(2, smoothed(0, 0)), transitions._BY_TAGS
        tag = smoothed(3, share * smoothed(4, bigram) + (1 - share) * smoothed(1, bigram))
        return tag * smoothed(6, smoothed(7, smoothed(5, transitions._NOVEL)))

    return probability


def steps(path):
    padded = [BOUNDARY, BOUNDARY, *path, BOUNDARY]
    return zip(padded, padded[1:], padded[2:], strict=False)


@pytest.mark.parametrize("seed", range(4))
def test_tags_and_probabilities_match_enumeration(seed):
    rng = random.Random(seed)
    vocabulary = ["a", "b", "c", "d", "e", "F", "G"]
    corpus = [
        [(word, rng.choice("XYZ")) for word in rng.choices(vocabulary, [9, 6, 3, 1, 1, 1, 1], k=rng.randint(1, 6))]
        for _ in range(30)
    ]
    tagger = hl.Tagger.train(corpus)
    learned = tagger._lattice.parameters
    known = list(dict.fromkeys(word for sentence in corpus for word, _ in sentence))
    rows = np.split(learned.candidates, learned.word_sizes.cumsum()[:-1])
    evidence = {word: dict(row.tolist()) for word, row in zip(known, rows, strict=True)}
    states = {(word, tagger.tags[(state & TAG) - 1]): state for word in known for state in evidence[word]}
    move = chain_of([[states[pair] for pair in sentence] for sentence in corpus])

    for length in (1, 2, 3, 4, 5):
        words = rng.choices(known, k=length)
        scores = {
            tuple(tagger.tags[(state & TAG) - 1] for state in path): math.prod(itertools.starmap(move, steps(path)))
            * math.prod(evidence[word][state] for word, state in zip(words, path, strict=True))
            for path in itertools.product(*(evidence[word] for word in words))
        }
        assert scores[tuple(tagger.tag(words))] == pytest.approx(max(scores.values()), rel=1e-5, abs=0)
        for i, row in enumerate(tagger.probabilities(words)):
            expected = Counter()
            for tags, score in scores.items():
                expected[tags[i]] += score / sum(scores.values())
            assert row == pytest.approx(expected, abs=1e-6)
