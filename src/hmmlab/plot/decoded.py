"""Data with its posterior and best path, boiled down to as many columns as a picture can show."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib import dates

from hmmlab import checks, engine
from hmmlab.arrays import Array, Floats, Ints
from hmmlab.columns import Frame, is_table, plain, quote
from hmmlab.display.series import series_of
from hmmlab.errors import InputError
from hmmlab.io.data import Data
from hmmlab.model import HMM
from hmmlab.observed import Observed
from hmmlab.path import Path
from hmmlab.sequences import Sequences, read

BINS = 2000
_MANY, _SHORT = 30, 200  # more sequences than this, of no more steps on average, are a panel


class Decoded:
    """Sequences lie end to end. Bin b is the steps from `bounds[b]` up to `bounds[b + 1]`."""

    def __init__(
        self, model: HMM, x: Any, times: Any = None, sequence: int | None = None, unknown: str = "error"
    ) -> None:
        sequences, many = read(x, vectors=bool(model.emissions.shape))
        sequences, self.time_name, clock = _clock(model, x, sequences, times)
        if sequence is not None:
            if checks.whole(sequence, "sequence") >= len(sequences):
                raise InputError(f"there is no sequence {sequence}: there are {len(sequences):,}, counted from 0")
            clock = None if clock is None else clock[slice(*sequences.offsets[sequence : sequence + 2])]
            sequences = sequences.take([sequence])
        self.model, self.sequences, self.steps = model, sequences, len(sequences.values)
        if not self.steps:
            raise InputError("the data is empty, so there is nothing to show")
        self.times = clock if clock is not None and (clock[1:] > clock[:-1]).all() else None
        """Each step's number or date, if they are known and rise."""
        if times is not None and self.times is None and len(sequences) == 1:
            raise InputError("the times must be numbers or dates, none missing, each later than the one before")
        encoded = model.encode_sequences(sequences, many, unknown)
        self.series = series_of(model.emissions, model.columns, encoded)
        seen = Observed(sequences, many, model.emissions.evidence(encoded))
        self.bounds = bounds(self.steps, BINS)
        totals, posterior = seen.run(engine.posterior, model.chain)
        self.log_likelihood = float(totals.sum())
        self.visits = by_bin(self.bounds, lambda at: np.ones(at.stop - at.start) @ posterior[at])
        """(bins, K): the posterior, summed."""
        self.profile = _profile(posterior, sequences) if _MANY < len(sequences) >= self.steps / _SHORT else None
        """For many short sequences, (steps, K): the posterior at each of their first steps, averaged."""
        log_probs, states = seen.run(engine.viterbi, model.chain)
        self.path = Path(sequences.like(states), model.names, log_probs)
        self.decoded = by_bin(self.bounds, lambda at: np.bincount(states[at], minlength=model.n_states))
        """(bins, K): the steps of the best path."""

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


def _profile(posterior: Floats, sequences: Sequences) -> Floats:
    firsts, lengths = sequences.offsets[:-1], sequences.lengths
    return np.array([posterior[firsts[lengths > t] + t].mean(axis=0) for t in range(min(lengths.max(), _SHORT))])


def bounds(steps: int, most: int) -> Ints:
    return np.arange(min(steps, most) + 1) * steps // min(steps, most)


def by_bin(bounds: Ints, summary: Callable[[slice], Any]) -> Floats:
    return np.array([summary(slice(*pair)) for pair in pairwise(bounds.tolist())])


def _clock(model: HMM, x: Any, sequences: Sequences, times: Any) -> tuple[Sequences, str, Array | None]:
    """The data without its times, their name, and the times: those given, a column of dates, or pandas' index."""
    frame, name = sequences.values, getattr(times, "name", None)
    if times is None and isinstance(x, Data):
        return sequences, x.clock or "", x.times()
    if isinstance(frame, Frame) and times is None and is_table(x):
        import narwhals as nw

        schema = nw.from_native(x, eager_only=True).schema
        times = next((column for column, kind in schema.items() if kind in (nw.Date, nw.Datetime)), None)
    if isinstance(times, str):
        if not isinstance(frame, Frame):
            raise InputError(f"times={quote(times)} names a column, but the data is not a data frame")
        kept = [column for column in frame.names if column != times or column in (model.columns or ())]
        return sequences.like(frame.select(kept)), times, _as_times(frame.column(times))
    if times is None and hasattr(getattr(x, "index", None), "to_series"):
        times, name = x.index, x.index.name
    if times is None:
        return sequences, "", None
    if hasattr(times, "nlevels"):  # pandas' index
        if times.nlevels > 1:
            return sequences, "", None
        times = (times.to_timestamp() if hasattr(times, "to_timestamp") else times).to_series()
    return sequences, str(name or ""), _as_times(sequences.align(plain(times), "times"))


def _as_times(column: Any) -> Array | None:
    times = np.asarray(column)
    if times.dtype.kind in "OU" and len(times):
        try:
            times = np.array(times.tolist(), None if isinstance(times[0], int | float) else "datetime64")
        except (ValueError, TypeError):
            return None
    return times if times.dtype.kind in "iufM" and times.ndim == 1 else None
