"""Sequences that remember the files that they came from."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from hmmlab.arrays import Array, Floats, Ints
from hmmlab.columns import Column, Frame, Labels, Values
from hmmlab.display.words import counted
from hmmlab.errors import InputError
from hmmlab.io.sources import Source, where
from hmmlab.quoting import listing, quote
from hmmlab.sequences import Sequences

if TYPE_CHECKING:
    import polars as pl

    from hmmlab.io.tables import Table


class Data(Sequences):
    """What `read` returns: `Sequences` whose errors name the file and line.

    A model's results for them are `Data` too, so that `write` can put ids and dates beside the states.
    """

    labels: Sequences | None = None
    """The known states, for `fit(labels=)`, if a column of them was asked for."""
    weights: Floats | None = None
    """The sequences' weights, for `fit(weights=)`, if a column of them was asked for."""

    families: Mapping[str, Any] | None = None
    """For `fit(emissions=)`, if a family for each column was given: the same, with its ranges spelt out."""

    observed: Values
    """The observations, which stay when `values` are a result."""
    sources: Sequence[Source]
    row_starts: Ints | None = None
    """The first step of each row of the sources, where a row holds several."""
    step_names: Sequence[str] | None = None
    """The columns of a wide table."""
    table: "Table | None" = None
    """A long table with its rows' lines, which `read` can take again in place of a path."""
    by_step: "pl.DataFrame | None" = None
    """The columns that go beside each step's result."""
    by_sequence: "pl.DataFrame | None" = None
    """The columns that describe each sequence."""
    keys: Sequence[str] = ()
    """The columns that the sequences' names come from."""
    clock: str | None = None
    """The column of `by_step` that tells the time."""
    dates: str | None = None
    """How its dates are spelt, if that was given."""
    gaps: Ints | None = None
    """(n, 2): the first step of each long stretch of unknown bases, and the step after its last."""
    notes: Sequence[str] = ()

    def traced(self, sources: Sequence[Source], **facts: Any) -> "Data":
        """These sequences, with their sources and other attributes set."""
        vars(self).update(facts, sources=sources, observed=self.values)
        return self

    def take(self, indices: Any) -> Any:
        return Sequences(self).take(indices)

    def name(self, i: int) -> str:
        first = int(self.offsets[i])
        if first == self.offsets[i + 1]:
            return super().name(i)
        return f"{super().name(i)} (from {where(self.sources, self._row(first))})"

    def _row(self, step: int) -> int:
        if self.row_starts is not None:
            return int(np.searchsorted(self.row_starts, step, side="right")) - 1
        return step if self.rows is None else int(self.rows[step])

    def place(self, step: int) -> str:
        row = self._row(step)
        place = where(self.sources, row)
        if self.row_starts is None:
            return place
        within = step - int(self.row_starts[row])
        if self.step_names:
            return f"{place}, column {quote(self.step_names[within])}"
        return f"{place}, symbol {within + 1}" if within else place

    def times(self) -> Array | None:
        """Each step's number or datetime64, in the order of `values`; None if no column plainly tells the time."""
        from hmmlab.io.times import times

        if self.table is None or self.clock is None:
            return None
        try:
            ticks = times(self.table.frame[self.clock], str, self.table.decimal, self.dates, exact=True)
        except InputError:
            return None
        return ticks if self.rows is None else ticks[self.rows]

    def summary(self) -> str:
        """What was read, in one line: sequences, steps, symbols and missing values."""
        table = self.observed if isinstance(self.observed, Frame) else Frame.of({None: self.observed})
        parts, missing, numeric = [], 0, []
        for name, column in table.sources.items():
            symbols, absent = _census(column)
            missing += absent
            if symbols is not None:
                owner = "" if name is None else f" in {quote(name)}"
                parts.append(f"{counted(len(symbols), 'symbol')}{owner} ({listing(symbols, 8)})")
            elif name is not None:
                numeric.append(name)
        if numeric or not parts:
            parts.append(f"numbers in {listing(numeric)}" if numeric else "numbers")
        files = self.sources[0].name if len(self.sources) == 1 else counted(len(self.sources), "file")
        counts = [counted(len(self), "sequence"), counted(len(table), "step"), *parts, f"{missing:,} missing"]
        return "; ".join([f"{files}: {', '.join(counts)}", *self.notes])

    def __repr__(self) -> str:
        return f"<{self.summary()}>" if self.values is self.observed else super().__repr__()


def _census(column: Column) -> tuple[list[Any] | None, int]:
    """The symbols, unless the column is of numbers, and how many values are missing."""
    if not isinstance(column, Labels):
        return None, int(np.isnan(column).sum()) if column.dtype.kind == "f" else 0
    counts = list(zip(column.names, column.counts().tolist(), strict=True))
    used = {name for name, count in counts if count and name is not None}
    words = sorted(name for name in used if isinstance(name, str))
    return sorted(used.difference(words)) + words, sum(count for name, count in counts if name is None)
