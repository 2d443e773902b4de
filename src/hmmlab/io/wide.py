"""A wide table, which has a row for each sequence."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from hmmlab.arrays import Ints
from hmmlab.errors import InputError
from hmmlab.io.data import Data
from hmmlab.io.request import Request, expanded, ids_in, weights_in
from hmmlab.io.sources import Dialect
from hmmlab.io.symbols import observations
from hmmlab.io.tables import Table
from hmmlab.io.tidy import joined


def read_wide(parts: Sequence[Table], request: Request, dialect: Dialect) -> Data:
    """The steps are a row's cells, or with `chars` the letters in one of them."""
    table = joined(parts)
    if request.order or request.labels or (request.wide and (request.columns or request.chars)):
        raise InputError("with wide= or chars=True a row is a whole sequence, so there is no order= or labels=")
    frame, steps = table.frame, list(expanded(parts[0], request.wide or request.columns).values())
    for own in parts[1:]:
        expanded(own, request.wide or request.columns)
    if request.wide:
        cells, lengths = _by_row(frame.select(steps))
    elif len(steps := steps or frame.columns) == 1:
        letters = frame[steps[0]].cast(pl.String).fill_null("")
        cells, lengths = letters.filter(letters != "").str.split("").explode(), letters.str.len_chars().to_numpy()
    else:
        raise InputError(f"{table.name}: say which column holds the letters, with column=")
    keys = [np.repeat(np.asarray(ids), sizes).tolist() for ids, sizes in (ids_in(table, name) for name in request.by)]
    names = keys[0] if len(keys) == 1 else list(zip(*keys, strict=True)) or None
    data = Data.from_lengths(np.empty(len(cells), np.bool_), lengths, names=names)
    facts = {"row_starts": data.offsets[:-1], "step_names": steps if request.wide else None, "notes": table.notes}
    data.traced(table.sources, by_sequence=frame.drop(steps), keys=list(map(table.find, request.by)), **facts)
    data.observed = data.values = observations(cells, request.kind(), data.place, table.decimal, dialect.missing)
    data.weights = weights_in(table, request.weights) if request.weights else None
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
