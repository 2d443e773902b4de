"""Data with its posterior and best path, boiled down to as many columns as a picture can show."""

from collections.abc import Callable
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib import dates

from hmmlab import checks, engine
from hmmlab.arrays import Floats, Ints, spans
from hmmlab.display.series import series_of
from hmmlab.errors import InputError
from hmmlab.model import HMM
from hmmlab.observed import Observed
from hmmlab.path import Path
from hmmlab.plot.clock import clock_of
from hmmlab.plot.visits import visits
from hmmlab.sequences import read

BINS = 2000
_MANY, _SHORT = 30, 200  # more sequences than this, of no more steps on average, are a panel


class Decoded:
    """Sequences lie end to end. Bin b is the steps from `bounds[b]` up to `bounds[b + 1]`.

    Args:
        sequence: The only one to keep.
        weights: How many times each sequence counts in the totals. Those of weight 0 are left out, as in a fit.
    """

    def __init__(
        self,
        model: HMM,
        x: Any,
        *,
        times: Any = None,
        sequence: int | None = None,
        weights: Any = None,
        unknown: str = "error",
    ) -> None:
        sequences, many = read(x, vectors=bool(model.emissions.shape))
        sequences, self.time_name, clock = clock_of(model, x, sequences, times)
        weights = _weights(len(sequences), weights, sequence)
        self.weights: Floats = weights[kept := np.flatnonzero(weights)]
        if len(kept) < len(sequences):
            clock = None if clock is None else clock[spans(sequences.offsets[kept], sequences.lengths[kept])]
            sequences = sequences.take(kept)
        self.model, self.sequences, self.steps = model, sequences, len(sequences.values)
        if not self.steps:
            raise InputError("the data is empty, so there is nothing to show")
        self.times = clock if clock is not None and (clock[1:] > clock[:-1]).all() else None
        """Each step's number or date, if they are known and rise."""
        if times is not None and self.times is None and len(sequences) == 1:
            raise InputError("the times must be numbers or dates, none missing, each later than the one before")
        encoded = model.encode_sequences(sequences, many, unknown)
        self.series = series_of(model.emissions, model.columns, encoded)
        self._seen = seen = Observed(sequences, many, model.emissions.evidence(encoded))
        self.bounds = bounds(self.steps, BINS)
        sizes = np.diff(self.bounds)
        totals, self.visits = visits(model.chain, seen, np.arange(len(sizes), dtype=np.int32).repeat(sizes))
        """(bins, K): the posterior, summed."""
        self.log_likelihood = float(totals @ self.weights)
        log_probs, states = seen.run(engine.viterbi, model.chain)
        self.path = Path(sequences.like(states), model.names, log_probs)
        self.decoded = by_bin(self.bounds, lambda at: np.bincount(states[at], minlength=model.n_states))
        """(bins, K): the steps of the best path."""

    @property
    def weighted(self) -> bool:
        return bool((self.weights != 1).any())

    @property
    def shares(self) -> Floats:
        """(K,): the posterior, averaged over all steps."""
        sums = self._weighted_visits(np.zeros(self.steps, np.int32)) if self.weighted else self.visits
        return sums.sum(axis=0) / sums.sum()

    @cached_property
    def profile(self) -> Floats | None:
        """For many short sequences, (steps, K): the posterior at each of their first steps, averaged."""
        lengths = self.sequences.lengths
        if not _MANY < len(lengths) >= self.steps / _SHORT:
            return None
        positions = spans(np.zeros_like(lengths), lengths).clip(max=_SHORT).astype(np.int32)
        sums = self._weighted_visits(positions)[:_SHORT]
        return sums / sums.sum(axis=1, keepdims=True)

    def _weighted_visits(self, groups: Ints) -> Floats:
        return visits(self.model.chain, self._seen, groups, self.weights)[1]

    def _place(self, steps: Ints) -> Floats:
        times: Any = steps if self.times is None else self.times[steps]
        return dates.date2num(times) if times.dtype.kind == "M" else times.astype(np.float64)  # type: ignore[no-untyped-call]

    def places(self, bounds: Ints) -> Floats:
        """Where on the axis each of these steps begins: halfway from the step before."""
        last = self.steps - 1
        before, after = (self._place(np.clip(bounds + shift, 0, last)) for shift in (-1, 0))
        first, second, last_but_one, final = self._place(np.clip([0, 1, last - 1, last], 0, last))
        before[bounds == 0] -= second - first or 1
        after[bounds > last] += final - last_but_one or 1
        return (before + after) / 2

    def middles(self, bounds: Ints) -> Floats:
        """Where on the axis the middle of each bin is."""
        return (self._place(bounds[:-1]) + self._place(bounds[1:] - 1)) / 2


def _weights(count: int, given: Any, only: int | None) -> Floats:
    if only is not None:
        if checks.whole(only, "sequence") >= count:
            raise InputError(f"there is no sequence {only}: there are {count:,}, counted from 0")
        return np.eye(1, count, only)[0]
    return np.ones(count) if given is None else checks.weights(given, count)


def bounds(steps: int, most: int) -> Ints:
    return np.arange(min(steps, most) + 1) * steps // min(steps, most)


def by_bin(bounds: Ints, summary: Callable[[slice], Any]) -> Floats:
    return np.array([summary(slice(*pair)) for pair in pairwise(bounds.tolist())])
