"""The data of a fit, checked and encoded once."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple, Protocol

import numpy as np

from hmmlab import engine
from hmmlab.arrays import Array, Floats, Ints, spans
from hmmlab.emissions.base import Encoded, Family
from hmmlab.engine.inputs import Chain, Computed, Counts, Evidence, Statistics, Table, Tabulated, added
from hmmlab.engine.recode import FEW, index_type
from hmmlab.learning.parts import Stretches, choose, unrepeated
from hmmlab.observed import Observed
from hmmlab.sequences import Sequences

_CHUNK = 2**16  # steps at a time


class Estimate(NamedTuple):
    """A model's parameters, without its names."""

    chain: Chain
    family: Family


class Source(Protocol):
    """What the EM loop and the search need of the data, wherever it is."""

    @property
    def steps(self) -> int:
        """How many there are to compute."""

    @property
    def lengths(self) -> Ints: ...

    def take(self, sequences: Ints, weights: Floats) -> "Source":
        """Some of the sequences, in their order, with new weights."""

    def distinct(self) -> "Source":
        """The same data, with a repeated sequence once, at the sum of its weights."""

    def observations(self, family: Family) -> float:
        """The steps that are not missing, with their weights."""

    def log_likelihood(self, estimate: Estimate) -> float: ...

    def expect(self, estimate: Estimate) -> tuple[float, Counts]:
        """The log-likelihood and the expected counts."""

    def count_best(self, estimate: Estimate) -> tuple[float, Counts]:
        """The log-probability of the most probable paths, and the counts along them."""

    def part(self, steps: int, rng: np.random.Generator, *, ordered: bool) -> "Dataset":
        """About so many steps, or all if there are no more. If `ordered`, each sequence keeps its course."""


@dataclass(frozen=True, eq=False)
class Dataset:
    """Sequences in this process's memory."""

    encoded: Encoded
    offsets: Ints
    weights: Floats
    labels: Ints | None  # each step's state, or K where it is unknown
    sequences: Sequences  # with `many` and `numbers`, to name an impossible one
    many: bool
    ties: Sequence[Sequence[int]] = ()  # groups of states with the same emissions
    numbers: Ints | None = None  # each one's number in `sequences`, if they are not all there

    @property
    def steps(self) -> int:
        return int(self.offsets[-1])

    @cached_property
    def lengths(self) -> Ints:
        return np.diff(self.offsets)

    def observations(self, family: Family) -> float:
        values, rows = self.encoded
        blanks = np.flatnonzero(family.missing(values[:0] if rows is None else values))
        total = float((self.weights * self.lengths).sum())
        for first in range(0, self.steps, _CHUNK):
            at = slice(first, first + _CHUNK)
            gaps = (
                family.missing(values[at])
                if rows is None
                else np.isin(rows[at], blanks.astype(rows.dtype), kind="sort")
            )
            if gaps.any():
                total -= self.weights[
                    np.searchsorted(self.offsets, first + np.flatnonzero(gaps), side="right") - 1
                ].sum()
        return total if total > 1e-9 * self.weights.max(initial=0) else 0.0  # rounding may leave a little of nothing

    @property
    def names(self) -> list[Any]:
        """Of the sequences, or else their numbers."""
        names = self.sequences.names or range(len(self.sequences))
        return list(names) if self.numbers is None else [names[i] for i in self.numbers]

    @cached_property
    def _labelled(self) -> Encoded:
        """The observations with their labels as a last column."""
        (values, rows), labels = self.encoded, self.labels
        assert labels is not None
        if rows is None:
            return Encoded(np.column_stack([values, labels]))
        from hmmlab.engine.distinct import distinct

        base = int(labels.max()) + 1
        keys = rows.astype(np.int64) * base + labels
        found = distinct(keys, len(keys)) if len(keys) >= FEW else None
        pairs, rows = np.unique(keys, return_inverse=True) if found is None else (found[0].astype(np.int64), found[1])
        return Encoded(np.column_stack([values[pairs // base], pairs % base]), rows.astype(index_type(len(pairs))))

    def pooled(self, weights: Array) -> Floats:
        """(n, K) weights, in which tied states share theirs equally, so that they learn the same."""
        if self.ties:
            weights = weights * 1.0  # a copy, of an array or of a tensor
            for group in self.ties:
                weights[:, group] = weights[:, group].mean(axis=1, keepdims=True)
        return weights

    def _evidence(self, family: Family) -> tuple[Evidence, Callable[[Array, Floats], Statistics]]:
        """What the engine needs to see the data through a family. A label rules the other states out."""
        if self.labels is None:
            return family.evidence(self.encoded), lambda x, weights: family.collect(x, self.pooled(weights))

        def bare(x: Array) -> Array:
            return x[:, :-1].reshape(len(x), *self.encoded.values.shape[1:])

        def score(x: Array) -> Floats:
            allowed = (x[:, -1] == np.arange(family.n_states)[:, None]) | (x[:, -1] == family.n_states)
            return np.where(allowed, family.score(bare(x)).T, -np.inf).T

        values, rows = self._labelled
        evidence = Computed(values, score) if rows is None else Tabulated(Table(values, score(values)), rows)
        return evidence, lambda x, weights: family.collect(bare(x), self.pooled(weights))

    def _total(self, chain: Chain, evidence: Evidence, totals: Floats) -> float:
        total = float((self.weights * totals).sum())
        if not total > -np.inf:
            here = Sequences.from_lengths(np.empty(self.steps, np.bool_), self.lengths, names=self.names)
            Observed(here, self.many, evidence).require_possible(chain, totals)
        return total

    def log_likelihood(self, estimate: Estimate) -> float:
        evidence, _ = self._evidence(estimate.family)
        return self._total(estimate.chain, evidence, engine.log_likelihood(estimate.chain, evidence, self.offsets))

    def posterior(self, estimate: Estimate) -> Floats:
        return engine.posterior(estimate.chain, self._evidence(estimate.family)[0], self.offsets)[1]

    def expect(self, estimate: Estimate) -> tuple[float, Counts]:
        evidence, collect = self._evidence(estimate.family)
        totals, counts = engine.expect(estimate.chain, evidence, self.offsets, collect, self.weights)
        return self._total(estimate.chain, evidence, totals), counts

    def count_best(self, estimate: Estimate) -> tuple[float, Counts]:
        (chain, family), (values, rows) = estimate, self.encoded
        evidence, size = self._evidence(family)[0], family.n_states
        totals, states = engine.viterbi(chain, evidence, self.offsets)
        total, weights, filled = (
            self._total(chain, evidence, totals),
            self.weights.repeat(self.lengths),
            self.lengths > 0,
        )
        firsts, lasts = self.offsets[:-1][filled], self.offsets[1:][filled] - 1
        start, end = (np.bincount(states[at], weights[at], size).astype(np.float64) for at in (firsts, lasts))
        sources, targets, _ = chain.edges
        moves = np.delete(np.arange(self.steps), lasts)
        edges = np.searchsorted(sources * size + targets, states[moves].astype(np.int64) * size + states[moves + 1])
        transitions = chain.on_edges(np.bincount(edges, weights[moves], len(sources)).astype(np.float64))
        if rows is not None:
            table = np.bincount(rows.astype(np.int64) * size + states, weights, len(values) * size)
            return total, Counts(start, transitions, end, family.collect(values, self.pooled(table.reshape(-1, size))))
        emissions = family.collect(values[:0], np.zeros((0, size)))
        for at in (slice(first, first + _CHUNK // size + 1) for first in range(0, self.steps, _CHUNK // size + 1)):
            emissions = added(
                emissions,
                family.collect(values[at], self.pooled((states[at, None] == np.arange(size)) * weights[at, None])),
            )
        return total, Counts(start, transitions, end, emissions)

    def cut(self, stretches: Stretches) -> "Dataset":
        """Each stretch as a sequence, with its owner's weight and name."""
        owners, begins, sizes, stride = stretches
        firsts = self.offsets[owners] + begins
        steps = spans(firsts, sizes) if stride == 1 else firsts.repeat(sizes) + spans(0 * sizes, sizes) * stride
        return replace(
            self,
            encoded=self.encoded.at(steps),
            offsets=np.concatenate([[0], np.cumsum(sizes)]),
            weights=self.weights[owners],
            labels=None if self.labels is None else self.labels[steps],
            numbers=owners if self.numbers is None else self.numbers[owners],
        )

    def take(self, sequences: Ints, weights: Floats) -> "Dataset":
        whole = len(sequences) == len(self.lengths)
        taken = self if whole else self.cut(Stretches(sequences, 0 * sequences, self.lengths[sequences]))
        return replace(taken, weights=weights)

    def keys(self) -> Iterator[bytes]:
        """For each sequence of tabulated data, bytes that are equal where the observations and labels are."""
        rows = self.encoded.rows
        assert rows is not None
        steps = rows[:, None] if self.labels is None else np.column_stack([rows, self.labels])
        data, bounds = steps.tobytes(), (self.offsets * steps.itemsize * steps.shape[1]).tolist()
        return (data[a:b] for a, b in pairwise(bounds))

    def distinct(self) -> "Dataset":
        kept = None if self.encoded.rows is None else unrepeated(self.keys, self.weights)
        return self if kept is None else self.take(*kept)

    def lowest_labels(self, stretches: Stretches) -> Ints:
        """Of each of the stretches, which cover all the steps."""
        assert self.labels is not None
        return np.minimum.reduceat(self.labels, self.offsets[stretches.owners] + stretches.begins)

    def part(self, steps: int, rng: np.random.Generator, *, ordered: bool) -> "Dataset":
        stretches = choose(self.lengths, steps, rng, ordered, None if self.labels is None else self.lowest_labels)
        return self if stretches is None else self.cut(stretches)
