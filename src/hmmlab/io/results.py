"""Results as tables, made a block of rows at a time."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from hmmlab.arrays import Ints, spans
from hmmlab.columns import Column, Frame, Labels, Values, as_labels
from hmmlab.io.data import Data
from hmmlab.io.layout import free_name, free_names
from hmmlab.path import Path
from hmmlab.sequences import Sequences

_CELLS = 2**21  # in a block


class Rows(NamedTuple):
    """A table that is never in memory whole."""

    length: int
    between: Callable[[int, int], pl.DataFrame]

    @classmethod
    def of(cls, frame: pl.DataFrame) -> "Rows":
        return cls(len(frame), lambda first, stop: frame[first:stop])

    def blocks(self) -> Iterator[pl.DataFrame]:
        size = max(1, _CELLS // max(1, self.between(0, 0).width))
        return (self.between(first, min(first + size, self.length)) for first in range(0, self.length or 1, size))


def series(names: Sequence[Any]) -> pl.Series:
    """Names as numbers if all are of one type, or else as text."""
    kinds = set(map(type, names)) - {type(None)}
    if kinds in ({str}, {float}, {bool}) or (kinds == {int} and all(abs(name or 0) < 2**63 for name in names)):
        return pl.Series(names)
    spelt = ("/".join(map(str, name)) if isinstance(name, tuple) else name for name in names)
    return pl.Series([None if name is None else str(name) for name in spelt], dtype=pl.String)


def named(values: Values, stem: str) -> dict[str, Column]:
    """Observations as columns."""
    if isinstance(values, Frame):
        return {str(name): values.column(name) for name in values.names}
    if isinstance(values, Labels) or values.ndim == 1:
        return {stem: values}
    return {f"{stem}_{i + 1}": column for i, column in enumerate(values.T)}


def _reader(column: Column) -> Callable[[slice | Ints], pl.Series]:
    if not isinstance(column, Labels) and column.dtype.kind in "biuf":
        return lambda at: pl.Series(np.ascontiguousarray(column[at]), nan_to_null=True)
    labels = as_labels(column)
    names = series(labels.names)
    return lambda at: names.gather(labels.codes[at])


def _beside(frame: pl.DataFrame, columns: Mapping[str, pl.Series]) -> pl.DataFrame:
    return pl.DataFrame([*frame, *map(pl.Series.alias, columns.values(), free_names(columns, frame.columns))])


def identities(sequences: Sequences, *, brief: bool = False) -> pl.DataFrame:
    """A row for each sequence: its name or its number, and unless `brief` what a wide table says of it."""
    data = sequences if isinstance(sequences, Data) else None
    if data and data.by_sequence is not None and data.by_sequence.width and not brief:
        if data.names is not None and data.keys:
            return data.by_sequence
        return _beside(data.by_sequence, {"sequence": pl.Series(np.arange(len(data)))})
    if data and data.keys and not brief:
        parts = zip(*data.names, strict=True) if len(data.keys) > 1 and data.names else [data.names or ()]
        return pl.DataFrame(dict(zip(data.keys, map(series, parts), strict=True)))
    names = pl.Series(np.arange(len(sequences))) if sequences.names is None else series(sequences.names)
    return pl.DataFrame({"sequence": names})


def _owners(sequences: Sequences, steps: Ints) -> Ints:
    return np.searchsorted(sequences.offsets, steps, side="right") - 1


def steps(sequences: Sequences, columns: Mapping[str, Column], *, typed: bool = False) -> Rows:
    """A row for each step, in the order of the input's rows: what the input said, and then the columns.

    Args:
        typed: Whether the input's columns of numbers should be numbers, or stay as they were spelt.
    """
    data = sequences if isinstance(sequences, Data) else None
    table = data.by_step if data else None
    if data and table is None:
        columns = named(data.observed, "observation") | dict(columns)
    readers = {name: _reader(column) for name, column in columns.items()}
    restored = None
    if sequences.rows is not None:
        restored = np.empty_like(sequences.rows)
        restored[sequences.rows] = np.arange(len(restored))
    known = identities(sequences) if table is None else table
    known = with_types(known) if typed else known
    lone = len(sequences) == 1 and sequences.names is None and known.columns == ["sequence"]

    def between(first: int, stop: int) -> pl.DataFrame:
        at = slice(first, stop) if restored is None else restored[first:stop]
        added = {name: read(at) for name, read in readers.items()}
        if table is not None:
            return _beside(known[first:stop], added)
        indices = np.arange(first, stop) if isinstance(at, slice) else at
        owners = _owners(sequences, indices)
        positions = pl.Series(indices - sequences.offsets[owners])
        step = pl.Series(data.step_names).gather(positions) if data and data.step_names else positions
        return _beside(pl.DataFrame() if lone else known[owners], {free_name("step", list(added)): step} | added)

    return Rows(int(sequences.offsets[-1]), between)


def segments(sequences: Sequences, states: Labels, *, bed: bool = False, typed: bool = False) -> Rows:
    """A row for each run of one state, from `start` up to but without `end`. A genome's gaps are left out."""
    data = sequences if isinstance(sequences, Data) else None
    gaps = data.gaps if data and data.gaps is not None else np.empty((0, 2), np.int64)
    begins = np.ones(len(states) + 1, np.bool_)
    np.not_equal(states.codes[1:], states.codes[:-1], out=begins[1:-1])
    begins[sequences.offsets] = begins[gaps] = True
    edges = np.flatnonzero(begins)
    outside = np.searchsorted(gaps.ravel(), edges[:-1], side="right") % 2 == 0
    starts, ends = (edges[:-1][outside], edges[1:][outside]) if len(gaps) else (edges[:-1], edges[1:])
    known, state = identities(sequences, brief=bed), _reader(states)
    clock = data.by_step[data.clock] if data and data.clock and data.by_step is not None and not bed else None
    if typed:
        known, clock = with_types(known), None if clock is None else _typed(clock)

    def between(first: int, stop: int) -> pl.DataFrame:
        start, end = starts[first:stop], ends[first:stop]
        owners = _owners(sequences, start)
        origin = sequences.offsets[owners]
        added = {"start": pl.Series(start - origin), "end": pl.Series(end - origin), "state": state(start)}
        if clock is not None:
            for name, at in {"first": start, "last": end - 1}.items():
                added[f"{name}_{clock.name}"] = clock.gather(at if sequences.rows is None else sequences.rows[at])
        return _beside(known[owners], added)

    return Rows(len(starts), between)


def per_sequence(sequences: Sequences, columns: Mapping[str, Any], owners: Ints | None = None) -> pl.DataFrame:
    """A row for each sequence, or for each of some `owners`: who it is, and then the columns."""
    known = identities(sequences)
    return _beside(known if owners is None else known[owners], {name: pl.Series(c) for name, c in columns.items()})


def ranked_paths(sequences: Sequences, paths: Sequence[Sequence[Path]], *, typed: bool = False) -> pl.DataFrame:
    """A row for each of each sequence's best paths. Its states are a list if `typed`, and else joined by spaces."""
    counts, flat = np.array(list(map(len, paths))), list(itertools.chain.from_iterable(paths))
    owners = np.repeat(np.arange(len(paths)), counts)
    states = series(flat[0].names.names).gather(np.concatenate([path.states for path in flat]))
    numbers = np.repeat(np.arange(len(flat)), sequences.lengths[owners])
    lists = pl.DataFrame({"number": numbers, "path": states}).group_by("number").agg("path")
    lists = pl.DataFrame({"number": np.arange(len(flat))}).join(lists, "number", "left", maintain_order="left")
    columns = {
        "rank": spans(np.ones_like(counts), counts),
        "log_prob": np.array([path.log_prob for path in flat]),
        "path": lists["path"] if typed else lists["path"].cast(pl.List(pl.String)).list.join(" "),
    }
    return per_sequence(sequences, columns, owners)


def with_types(frame: pl.DataFrame) -> pl.DataFrame:
    """Columns of text as numbers, where all are and no code such as 007 would change."""
    return pl.DataFrame(list(map(_typed, frame)))


def _typed(cells: pl.Series) -> pl.Series:
    plain = r"^-?(0|[1-9]\d{0,14})(\.\d+)?([eE][-+]?\d{1,2})?$"
    if cells.dtype != pl.String or not all(part.str.contains(plain).all() for part in (cells.head(100), cells)):
        return cells
    whole = cells.cast(pl.Int64, strict=False)
    return whole if whole.null_count() == cells.null_count() else cells.cast(pl.Float64)
