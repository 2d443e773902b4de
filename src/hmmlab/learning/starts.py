"""Where EM begins. A start is a rough assignment of steps to states, so it suits every family."""

import itertools
from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from hmmlab.arrays import Array, Floats, Ints, spans
from hmmlab.learning.constraints import Constraints
from hmmlab.learning.dataset import Dataset, Estimate

_SAMPLE = 512  # observations among which far-apart seeds are looked for
_CANDIDATES = 24  # seeds to choose from, beyond the number wanted


def _inner(a: Floats, b: Floats) -> Floats:
    """a.T @ b. For a few columns BLAS is no quicker, and its idle threads would spin against ours."""
    return a.T @ b if a.shape[1] > 16 else np.einsum("ti,tj->ij", a, b)


class Starts:
    """Varied estimates for some data, with the template's topology and frozen values."""

    def __init__(self, data: Dataset, template: Estimate, constraints: Constraints, rng: np.random.Generator) -> None:
        self.data, self.template, self.constraints, self.rng = data, template, constraints, rng
        self.size = template.family.n_states
        self.values, rows = data.encoded
        self.rows = np.arange(data.steps) if rows is None else rows.astype(np.intp)
        self.weights = data.weights.repeat(data.lengths)
        self.mass: Array = np.bincount(self.rows, self.weights, len(self.values)) * ~template.family.missing(
            self.values
        )
        """Of each row of `values`."""
        self.positions = spans(np.zeros_like(data.lengths), data.lengths)

    def fresh(self) -> Iterator[tuple[str, Estimate]]:
        """Starts of every kind in turn, for ever."""
        kinds: list[tuple[str, Callable[[], Estimate]]] = [
            ("clusters", lambda: self.assigned(self._clusters(self.mass, self.size)[self.rows])),
            ("sticky", lambda: self._guessed(self._windows(), self._sticky())),
            ("random", lambda: self._guessed(self._noise(), self._random())),
            ("left-to-right", lambda: self.assigned(self._stages())),
            ("sticky clusters", lambda: self._guessed(self._clusters(self.mass, self.size), self._sticky())),
            ("alternating", lambda: self._guessed(self._noise(), self._random() * (1.02 - np.eye(self.size)))),
            ("periodic", self._periodic),
        ]
        return ((kind, make()) for kind, make in itertools.cycle(kinds))

    def _guessed(self, shares: Floats, moves: Floats) -> Estimate:
        """From each row's shares of the states, and rough transitions."""
        stops = np.full(self.size, len(self.data.weights) / self.data.steps)
        return self._estimate(
            shares * self.mass[:, None], np.ones(self.size), moves / moves.sum(axis=1, keepdims=True), stops
        )

    def assigned(self, shares: Floats, blur: float = 0.02) -> Estimate:
        """From each step's shares of the states."""
        labels = self.data.labels
        if labels is not None:
            shares = np.where(labels[:, None] < self.size, labels[:, None] == np.arange(self.size), shares)
        weighted, opens = shares * self.weights[:, None], self.positions == 0
        moves = _inner(weighted[:-1] * ~opens[1:, None], shares[1:])
        ends = weighted[self.data.offsets[1:][self.data.lengths > 0] - 1].sum(axis=0)
        start = weighted[opens].sum(axis=0)
        leaving = np.maximum(moves.sum(axis=1) - moves.diagonal(), 1e-3 * self.weights.mean())
        moves += 5 * blur * leaving[:, None] / self.size
        return self._estimate(
            self._by_row(weighted), start + 5 * blur * start.mean(), moves, ends + blur * ends.mean(), blur
        )

    def _by_row(self, by_step: Floats) -> Floats:
        if self.data.encoded.rows is None:
            return by_step
        return np.column_stack([np.bincount(self.rows, column, len(self.values)) for column in by_step.T])

    def _blurred(self, weights: Floats, mass: Floats, blur: float) -> Floats:
        """Each state's weights with a little of all the data, so that nothing is impossible and no variance zero."""
        totals = np.maximum(weights.sum(axis=0), 1e-3 * self.weights.mean())
        return np.asarray(weights + np.outer(mass / mass.sum(), blur * totals))

    def _estimate(self, weights: Floats, start: Floats, moves: Floats, ends: Floats, blur: float = 0.02) -> Estimate:
        chain, family = self.template
        guess = family.guess(self.values, self.data.pooled(self._blurred(weights, self.mass, blur)), self.rng)
        return Estimate(
            self.constraints.chain_from(chain, start, moves, ends, {}), self.constraints.conform(guess, family)
        )

    # Transitions.

    def _random(self) -> Floats:
        return self.rng.dirichlet(np.ones(self.size), self.size) + 0.05 / self.size

    def _sticky(self) -> Floats:
        return self._random() + np.eye(self.size) * self._duration()

    def _duration(self) -> float:
        """A dwell time, between a few steps and a good part of a sequence, evenly on a log scale."""
        return float(3 * max(self.data.lengths.max() / (6 * self.size), 1) ** self.rng.random())

    # Emissions.

    def _noise(self) -> Floats:
        """Soft random shares: a partition of the symbols, or blurred clusters of numbers."""
        hard = self._clusters(self.mass, self.size)
        if self.data.encoded.rows is None:
            return hard + self.rng.random() / self.size
        return self.rng.dirichlet(np.full(self.size, 4 ** self.rng.uniform(-1, 1)), len(self.values))

    def _as_shares(self, weights: Floats) -> Floats:
        """Counts of rows, blurred, as shares of each row's mass."""
        return (
            self._blurred(weights, self.mass, 0.2)
            / np.where(self.mass > 0, self.mass, 1)[:, None]
            * self.weights.mean()
        )

    def _windows(self) -> Floats:
        """Each state learns from one stretch of time."""
        steps, length = self.data.steps, int(self._duration()) + 2
        weights = np.zeros((len(self.values), self.size))
        for state, first in enumerate(
            ((np.arange(self.size) + self.rng.random(self.size)) * steps / self.size).astype(int)
        ):
            weights[:, state] = np.bincount(
                self.rows[np.arange(first, first + length) % steps], minlength=len(self.values)
            )
        return self._as_shares(weights)

    def _periodic(self) -> Estimate:
        """Some of the states take turns in a cycle, as with codons or weekdays; the others are sticky."""
        period = int(self.rng.integers(min(2, self.size), min(self.size, 7) + 1))
        length = int(max(self._duration(), 20) * period)
        steps = (self.rng.integers(self.data.steps) + np.arange(length)) % self.data.steps
        weights = np.zeros((len(self.values), self.size))
        np.add.at(weights, (self.rows[steps], np.arange(length) % period), 1)
        shares = self._windows()
        shares[:, :period] = self._as_shares(weights[:, :period])
        order = [*np.roll(np.arange(period), -1), *range(period, self.size)]
        return self._guessed(shares, self._random() + np.eye(self.size)[order] * length / period)

    def _stages(self) -> Floats:
        """The states follow each other through every sequence."""
        cuts = np.cumsum(self.rng.dirichlet(np.full(self.size, 3)))[:-1]
        return np.eye(self.size)[
            np.searchsorted(cuts, (self.positions + 0.5) / self.data.lengths.repeat(self.data.lengths))
        ]

    @cached_property
    def _surprise(self) -> Floats:
        """For each row, how much worse than the best one a single state explains it."""
        single = self.template.family.take([0]).guess(self.values, self.mass[:, None], self.rng)
        logs = np.where(self.mass > 0, single.score(self.values)[:, 0], -np.inf)
        return np.where(logs > -np.inf, logs.max() - logs, 0)

    def _draw(self, odds: Floats, count: int) -> Ints:
        totals = np.cumsum(odds)
        return np.minimum(np.searchsorted(totals, self.rng.random(count) * totals[-1], side="right"), len(odds) - 1)

    def _clusters(self, mass: Floats, count: int) -> Floats:
        """Each row goes to the nearest of some seeds, which lie far apart, as in k-means++.

        Near means likely under the family when it is fitted to the seed alone.
        """
        candidates = count + _CANDIDATES
        odd = self._draw(mass * (self._surprise + 1e-9) ** 2, candidates // 3)
        sample = np.concatenate(
            [self._draw(mass, candidates - len(odd)), odd, self._draw(mass, min(_SAMPLE, self.data.steps))]
        )
        x, weights = self.values[sample], np.eye(len(sample), candidates)
        seeds = self.template.family.take([0] * candidates).guess(x, weights + 2 / len(sample), self.rng)
        logs = np.maximum(seeds.score(x[:candidates]), -1e100)
        chosen, power = [int(self.rng.integers(candidates))], self.rng.choice([0.25, 1, 2])
        while len(chosen) < count:
            regret = np.maximum(logs.diagonal() - logs[:, chosen].max(axis=1), 0) + 1e-9
            chosen += self._draw(regret**power, 1).tolist()
        scores = seeds.take(chosen).score(self.values)
        scores = scores + self.rng.gumbel(0, 0.05 if self.template.family.DISCRETE else 1e-6, scores.shape)
        return np.eye(count)[scores.argmax(axis=1)]

    # Moves.

    def moves(self, estimate: Estimate) -> Iterator[tuple[str, Estimate]]:
        """Starts near an optimum, for ever: two states merge, or one is dropped, and another splits."""
        posterior = self.data.posterior(estimate)
        mass = self.weights @ posterior + 1e-9
        rows = self._by_row(posterior * self.weights[:, None])
        # What the data of each state would lose under each other's emissions.
        fit = _inner(rows, np.maximum(estimate.family.score(self.values), -1e6))
        losses = np.where(np.eye(self.size), np.inf, np.maximum(fit.diagonal()[:, None] - fit, 0))
        odds = 1 / (1 + np.argsort(np.argsort(losses, axis=None))) * np.isfinite(losses).ravel()
        for turn in itertools.count():
            freed, heir = divmod(int(self._draw(odds, 1)[0]), self.size)
            shares = posterior.copy()
            shares[:, heir] += shares[:, freed]
            shares[:, freed] = 0
            split = int(self._draw(np.sqrt(mass) * (np.arange(self.size) != freed), 1)[0])
            shares[:, freed] = shares[:, split] * self._half(shares, split, turn)
            shares[:, split] -= shares[:, freed]
            yield "split and merge", self.assigned(shares, 0.005)

    def _half(self, shares: Floats, state: int, turn: int) -> Array:
        """The steps that leave a state when it splits: by what is seen, before or after, or by when."""
        if turn % 6 in (1, 4):  # early against late
            cut = self.positions[self._draw(shares[:, state] + 1e-9, 3)]
            return (self.positions > np.median(cut)) * 0.98 + 0.01
        if turn % 6 == 5:
            length = self._duration()
            return (self.positions + self.rng.random() * 2 * length) // length % 2 * 0.9 + 0.05
        shift = self.rng.choice([-1, 1]) if turn % 6 == 2 else 0
        mass = np.bincount(np.roll(self.rows, shift), shares[:, state] * self.weights, len(self.values)) * (
            self.mass > 0
        )
        side = self._clusters(mass + 1e-9 * self.mass, 2)[:, 0]
        return np.roll(side[self.rows], shift) * 0.96 + 0.02
