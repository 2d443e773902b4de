"""A long table, which has a row for each step."""

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from hmmlab.arrays import Array, Ints
from hmmlab.columns import Column, Frame, Labels
from hmmlab.errors import InputError
from hmmlab.io.data import Data
from hmmlab.io.layout import HEAD, free_name
from hmmlab.io.request import Request, chosen_columns, clock_in, ids_in, spelt_out, weights_in
from hmmlab.io.sources import Dialect, remark
from hmmlab.io.symbols import Kind, observations
from hmmlab.io.tables import Table
from hmmlab.io.tidy import joined
from hmmlab.io.times import times
from hmmlab.quoting import quote
from hmmlab.sequences import Sequences


def read_long(parts: Sequence[Table], request: Request, dialect: Dialect) -> Data:
    """Rows with the same ids are one sequence, whichever file they are in. With no ids, each file is one."""
    request = spelt_out(parts[0], request)
    table, chosen = joined(parts), chosen_columns(parts[0], request)
    for part in parts[1:]:
        for name in [*chosen.values(), *request.roles]:
            part.find(name)
    columns = {
        name: observations(table.frame[own], request.kind(name), table.place(own), table.decimal, dialect.missing)
        for name, own in chosen.items()
    }
    clock, ticks = clock_in(table), None
    if request.order:
        clock = table.find(request.order)
        ticks = times(table.frame[clock], table.place(clock), table.decimal, dialect.dates)
    data = _grouped(table, columns, request.by, ticks)
    if not table.headed and not request.remembered and isinstance(values := data.values, Frame):
        data.values = values.column(values.names[0]) if len(chosen) == 1 else np.asarray(values)
    shown = _shown(table, {chosen[name]: values for name, values in columns.items()}, request)
    keys = list(map(table.find, request.by))
    data.traced(
        table.sources, table=table, by_step=shown, keys=keys, clock=clock, dates=dialect.dates, notes=table.notes
    )
    data.families = request.emissions if isinstance(request.emissions, Mapping) else None
    rows = slice(None) if data.rows is None else data.rows
    if ticks is not None:
        _check_repeats(data, ticks[rows])
    elif clock:
        _check_direction(data, table, clock)
    if request.labels:
        name = table.find(request.labels)
        states = Kind(symbolic=True, known=request.model.states if request.model else ())
        known = observations(table.frame[name], states, table.place(name), None, dialect.missing)
        data.labels = Sequences(data).like(known[rows])
    if request.weights:
        weights = weights_in(table, request.weights)[rows]
        data.weights = weights[data.offsets[:-1]]
        if len(odd := np.flatnonzero(weights != np.repeat(data.weights, data.lengths))):
            raise InputError(f"{data.place(int(odd[0]))}: a sequence has one weight, but here it changes")
    return data


def _grouped(table: Table, columns: Mapping[Any, Column], by: Sequence[str], ticks: Array | None) -> Data:
    sizes = np.array([len(source.numbers) for source in table.sources])
    runs = [ids_in(table, name) for name in by] or [(Labels(np.arange(len(sizes)), range(len(sizes))), sizes)]
    ids, lengths = runs[0]
    if (
        len(runs) == 1
        and ids.counts().max() == 1
        and (ticks is None or not len(_inside(ticks[1:] < ticks[:-1], np.cumsum(lengths))))
    ):
        data = Data.from_lengths(Frame.of(columns), lengths, names=np.asarray(ids).tolist())  # already in order
    else:
        keys = {("by", i): Labels(np.repeat(ids.codes, lengths), ids.names) for i, (ids, lengths) in enumerate(runs)}
        order = {} if ticks is None else {("order", 0): ticks}
        data = Data.from_frame(Frame.of({**columns, **keys, **order}), by=list(keys), order=next(iter(order), None))
    if not by:
        data.names = [source.name for source in table.sources] if len(sizes) > 1 else None
    return data


def _inside(marks: Array, offsets: Ints) -> Ints:
    """The steps that are marked against the step before, unless they begin a sequence."""
    steps = np.flatnonzero(marks) + 1
    return steps[~np.isin(steps, offsets)]


def _shown(table: Table, observed: Mapping[str, Column], request: Request) -> pl.DataFrame:
    """The columns that go beside the results."""
    frame = table.frame
    if table.decimal == ",":  # results have decimal points, so the numbers beside them should too
        numeric = {name: values for name, values in observed.items() if not isinstance(values, Labels)}
        frame = frame.with_columns(pl.Series(name, values, nan_to_null=True) for name, values in numeric.items())
    if len(table.sources) > 1 and not request.by:
        files = pl.Series(free_name("file", frame.columns), [source.name for source in table.sources])
        owners = np.repeat(np.arange(len(files)), [len(source.numbers) for source in table.sources])
        frame = pl.DataFrame([files.gather(owners), *frame])
    return frame


def _check_repeats(data: Data, ticks: Array) -> None:
    if len(same := _inside(ticks[1:] == ticks[:-1], data.offsets)):
        remark(
            f"{data.place(int(same[0]))} repeats a value of {quote(data.clock)}; such rows keep their order{_by(data)}"
        )


def _check_direction(data: Data, table: Table, clock: str) -> None:
    """Downloads often have the newest row first, and a panel begins again with each of its sequences."""

    def first_back(steps: Ints) -> list[int]:
        """The two of these steps between which time first goes back, if it does."""
        cells = table.frame[clock].gather(steps if data.rows is None else data.rows[steps])
        with contextlib.suppress(InputError):  # nobody asked for these dates to be read
            ticks = times(cells, str, None, data.dates)
            if len(back := np.flatnonzero(ticks[1:] < ticks[:-1])):
                return steps[back[0] : back[0] + 2].tolist()
        return []

    length = int(data.offsets[1])
    if pair := first_back(np.union1d(np.arange(min(HEAD, length)), np.linspace(0, length - 1, HEAD, dtype=np.int64))):
        _, step = first_back(np.arange(pair[0], pair[1] + 1)) or pair
        remark(f"{data.place(step)}: {quote(clock)} goes back in time; to sort the rows, give order={_by(data)}")


def _by(data: Data) -> str:
    return "" if data.keys else "; if the table holds several sequences, give by="
