"""From a table to sequences: long, with a row for each step, or wide, with a row for each sequence."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from hmmlab.arrays import Floats, Ints
from hmmlab.columns import Column, Frame, Labels, listing, quote
from hmmlab.display.words import counted
from hmmlab.emissions import Family
from hmmlab.errors import InputError
from hmmlab.io.data import Data
from hmmlab.io.layout import DATE, HEAD, free_name, key
from hmmlab.io.numbers import Place, numbers
from hmmlab.io.sources import Dialect, remark
from hmmlab.io.symbols import Kind, distinct, lookalikes, observations
from hmmlab.io.tables import Table
from hmmlab.io.tidy import joined
from hmmlab.io.times import times
from hmmlab.model import HMM
from hmmlab.sequences import Sequences


@dataclass(frozen=True)
class Request:
    """The options of `read` that say which sequences to take from a file."""

    model: HMM | None
    emissions: Any  # the model's, or as `fit` takes them
    columns: Sequence[str]
    by: Sequence[str]
    order: str | None
    wide: Sequence[str]
    chars: bool
    labels: str | None
    weights: str | None

    @property
    def roles(self) -> list[str]:
        """The columns that are not observations."""
        return [*self.by, *filter(None, [self.order, self.labels, self.weights])]

    @property
    def families(self) -> Mapping[str, Any]:
        """By column, if each has its own."""
        return self.emissions if isinstance(self.emissions, Mapping) else getattr(self.emissions, "families", {})

    def kind(self, column: str | None = None) -> Kind:
        if len(self.families) == 1 or column in self.families:
            return Kind.of(self.families.get(column or "", next(iter(self.families.values()))))
        return Kind.of(self.emissions)

    @property
    def remembered(self) -> list[str]:
        return list(map(str, self.families or (self.model and self.model.columns) or ()))


def sequences_of(tables: Sequence[Table], request: Request, dialect: Dialect) -> Data:
    table = joined(tables)
    if request.wide or request.chars:
        return _wide(table, tables, request, dialect)
    chosen = _chosen(tables[0], request)
    for own in tables[1:]:
        for name in [*chosen.values(), *request.roles]:
            own.find(name)
    return _long(table, chosen, request, dialect)


def _expanded(table: Table, names: Sequence[str]) -> dict[str, str]:
    """Each column by the name that it was asked for. "a..z" is a range of columns."""
    found, columns = dict[str, str](), table.frame.columns
    for name in names:
        first, dots, last = name.partition("..")
        if dots and first and last and key(name) not in map(key, columns):
            a, b = columns.index(table.find(first)), columns.index(table.find(last))
            found |= {column: column for column in (columns[a : b + 1] if a <= b else columns[b : a + 1][::-1])}
        else:
            found[name] = table.find(name)
    return found


def _chosen(table: Table, request: Request) -> dict[Any, str]:
    """The observations' columns, by the names that a model knows them by."""
    remembered, family = request.remembered, request.emissions
    width = len(remembered) or (math.prod(family.shape) if isinstance(family, Family) else None)
    if request.columns or (remembered and table.headed):
        found = _expanded(table, request.columns or remembered)
    else:
        roles = set(map(table.find, request.roles))
        names = [name for name in table.frame.columns if name not in roles]
        if len(names) > (width or 1):
            names = [name for name in names if not _is_index(table.frame[name])] or names
        if width and len(names) > width:
            names = [name for name in names if name != "state"]  # as `sample` writes it
        if len(names) > 1 and width is None and request.kind().symbolic:
            raise InputError(f"{table.name}: say which of {listing(names, 30)} to read, with column= or wide=")
        found = {name: name for name in names}
    if len(found) > 1 and request.kind().symbolic and not remembered:
        raise InputError(f"{table.name}: symbols are one column; name each column by itself, or use wide=")
    if not found or (width and len(found) != width):
        raise InputError(
            f"{table.name}: the observations are {counted(width or 1, 'column')}, not [{listing(list(found), 30)}]; "
            "say which with column="
        )
    spelt = {key(name): column for name, column in found.items()}
    if remembered and spelt.keys() == set(map(key, remembered)) and len(spelt) == len(found):
        found = {name: found.get(name, spelt[key(name)]) for name in remembered}
    known_as = (request.model.columns if request.model else None) or remembered or found
    return dict(zip(known_as, found.values(), strict=True))


def _is_index(cells: pl.Series) -> bool:
    """Whether a column is empty, or holds dates, or counts the rows."""
    head = cells.head(HEAD)
    if head.dtype.is_temporal() or cells.null_count() == len(cells):
        return True
    if head.dtype == pl.String and all(DATE.fullmatch(cell or "") for cell in head):
        return True
    countable = len(head) > 3 and (head.dtype == pl.String or head.dtype.is_integer())
    return countable and head.cast(pl.Int64, strict=False).diff().slice(1).eq_missing(1).all()


def _place(table: Table, column: str) -> Place:
    return lambda row: table.where(row) + f", column {quote(column)}" * (table.frame.width > 1)


def _ids(table: Table, name: str) -> Labels:
    """A column that names sequences. They come in runs, so only the first of each run is looked at."""
    cells = table.frame[table.find(name)]
    lengths, values = cells.rle().struct.unnest()
    ids = distinct(values)
    blank = np.array([not name for name in ids.names])[ids.codes]
    if blank.any():
        row = int(lengths.head(int(blank.argmax())).sum())
        raise InputError(f"{_place(table, cells.name)(row)}: the row does not say which sequence it belongs to")
    if len(ids.names) < 100_000 and (pairs := lookalikes(ids.names)):
        remark(f"{table.name}: {listing(pairs[0])} in {quote(name)} look alike, but are different sequences")
    return Labels(np.repeat(ids.codes, lengths.to_numpy()), ids.names)


def _long(table: Table, chosen: Mapping[Any, str], request: Request, dialect: Dialect) -> Data:
    frame, files = table.frame, [source.name for source in table.sources]
    columns: dict[Any, Column] = {
        name: observations(frame[column], request.kind(name), _place(table, column), table.decimal, dialect.missing)
        for name, column in chosen.items()
    }
    if table.decimal == ",":  # results have decimal points, so the numbers beside them should too
        parsed = {chosen[name]: values for name, values in columns.items() if not isinstance(values, Labels)}
        frame = frame.with_columns(pl.Series(name, values, nan_to_null=True) for name, values in parsed.items())
    keys: dict[Any, Column] = {("by", name): _ids(table, name) for name in request.by}
    if len(files) > 1 and not keys:
        codes = np.repeat(np.arange(len(files), dtype=np.int32), [len(source.numbers) for source in table.sources])
        keys = {("by", "file"): Labels(codes, range(len(files)))}
        frame = frame.select(pl.Series(free_name("file", frame.columns), files).gather(codes), pl.all())
    clock = (
        table.find(request.order) if request.order else next((c.name for c in table.frame[:, :3] if _is_index(c)), None)
    )
    ticks = (
        {("order",): times(frame[clock], _place(table, clock), table.decimal, dialect.dates)}
        if request.order and clock
        else {}
    )
    data = Data.from_frame(Frame.of(columns | keys | ticks), by=list(keys), order=next(iter(ticks), None))
    if not request.by:
        data.names = files if len(files) > 1 else None
    if not table.headed and not request.remembered:
        values = data.values
        data.values = (
            values.column(values.names[0]) if isinstance(values, Frame) and len(chosen) == 1 else np.asarray(values)
        )
    data.traced(table.sources, table=table, by_step=frame, clock=clock, dates=dialect.dates, notes=table.notes)
    data.keys = list(map(table.find, request.by))
    rows = slice(None) if data.rows is None else data.rows
    for stamps in ticks.values():
        same = np.flatnonzero((stamps := stamps[rows])[1:] == stamps[:-1]) + 1
        if len(same := same[~np.isin(same, data.offsets)]):
            advice = "" if request.by else "; if the table holds several sequences, give by="
            remark(f"{data.place(int(same[0]))} repeats a value of {quote(clock)}; such rows keep their order{advice}")
    if request.labels:
        name = table.find(request.labels)
        states = Kind(symbolic=True, known=request.model.states if request.model else ())
        data.labels = Sequences(data).like(
            observations(frame[name], states, _place(table, name), None, dialect.missing)[rows]
        )
    if request.weights:
        weights = _weights(table, request.weights)[rows]
        data.weights = weights[data.offsets[:-1]]
        if len(odd := np.flatnonzero(weights != np.repeat(data.weights, data.lengths))):
            raise InputError(f"{data.place(int(odd[0]))}: a sequence has one weight, but here it changes")
    return data


def _weights(table: Table, name: str) -> Floats:
    place = _place(table, column := table.find(name))
    weights = numbers(table.frame[column], place, table.decimal).cast(pl.Float64).to_numpy()
    if len(bad := np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))):
        raise InputError(f"{place(int(bad[0]))}: a weight must be a number, 0 or more")
    return weights


def _wide(table: Table, parts: Sequence[Table], request: Request, dialect: Dialect) -> Data:
    if request.order or request.labels or (request.wide and (request.columns or request.chars)):
        raise InputError("with wide= or chars=True a row is a whole sequence, so there is no order= or labels=")
    frame, steps = table.frame, list(_expanded(parts[0], request.wide or request.columns).values())
    for own in parts[1:]:
        _expanded(own, request.wide or request.columns)
    if request.wide:
        cells, lengths = _by_row(frame.select(steps))
    elif len(steps := steps or frame.columns) == 1:
        letters = frame[steps[0]].cast(pl.String).fill_null("")
        cells, lengths = letters.filter(letters != "").str.split("").explode(), letters.str.len_chars().to_numpy()
    else:
        raise InputError(f"{table.name}: say which column holds the letters, with column=")
    keys = [np.asarray(_ids(table, name)).tolist() for name in request.by]
    names = keys[0] if len(keys) == 1 else list(zip(*keys, strict=True)) or None
    data = Data.from_lengths(np.empty(len(cells), np.bool_), lengths, names=names)
    facts = {"row_starts": data.offsets[:-1], "step_names": steps if request.wide else None, "notes": table.notes}
    data.traced(table.sources, by_sequence=frame.drop(steps), keys=list(map(table.find, request.by)), **facts)
    data.observed = data.values = observations(cells, request.kind(), data.place, table.decimal, dialect.missing)
    data.weights = _weights(table, request.weights) if request.weights else None
    return data


def _by_row(frame: pl.DataFrame) -> tuple[pl.Series, Ints]:
    """The cells, a row after a row, and the rows' lengths. Empty cells at the end of a row are not steps."""
    if len(set(frame.dtypes)) > 1 or not frame.dtypes[0].is_numeric():
        frame = frame.cast(pl.String)
    empty = pl.all().is_null() | (pl.all() == "") if frame.dtypes[0] == pl.String else pl.all().is_null()
    filled = ~frame.select(empty).to_numpy()
    lengths = np.where(filled.any(axis=1), frame.width - filled[:, ::-1].argmax(axis=1), 0)
    rows, columns = np.nonzero(np.arange(frame.width) < lengths[:, None])
    return pl.concat(frame.get_columns(), rechunk=True).gather(columns * len(frame) + rows), lengths
