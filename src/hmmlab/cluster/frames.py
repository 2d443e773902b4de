"""The partitions of a Dask data frame, read as `Sequences.from_frame` would read all of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from hmmlab.cluster.census import Piece
from hmmlab.columns import plain
from hmmlab.errors import InputError
from hmmlab.io.data import Data
from hmmlab.io.sources import Source
from hmmlab.io.tables import Table
from hmmlab.io.tidy import joined
from hmmlab.quoting import listing, quote
from hmmlab.sequences import Sequences


@dataclass(frozen=True)
class Roles:
    """What the columns are for."""

    by: list[str]
    order: str | None
    columns: list[str]
    labels: str | None

    def build(self, tables: Sequence[Table]) -> Data:
        table = joined(tables)
        try:
            data = Data.from_frame(table.frame, by=self.by, order=self.order, columns=self.columns)
        except InputError as error:
            raise InputError(f"{table.name}: {error}") from None
        data.traced(table.sources, table=table, by_step=table.frame, keys=self.by, clock=self.order)
        if self.labels is not None:
            data.labels = Sequences(data).like(data.align(plain(table.frame[self.labels]), "labels"))
        return data


def prepared(
    frame: Any, by: Any = None, order: Any = None, columns: Any = None, labels: Any = None, **others: Any
) -> tuple[Any, Roles]:
    """The columns of the frame that are needed, with names that are strings, and their roles."""
    if others:
        raise InputError(f"a data frame takes by=, order=, columns= and labels=, not {min(others)}=")
    frame = frame.to_frame() if frame.ndim == 1 else frame
    roles = [*_listed(by), *_listed(order), *_listed(labels)]
    columns = _listed(columns) or [name for name in frame.columns if name not in roles]
    if frame.index.name is not None and frame.index.name in set(roles) - set(frame.columns):
        frame = frame.reset_index()
    for name in (needed := list(dict.fromkeys([*roles, *columns]))):
        if name not in frame.columns:
            raise InputError(f"there is no column {quote(name)}; the columns are {listing(list(frame.columns))}")
    order, labels = (None if name is None else str(name) for name in (order, labels))
    kept = [name for name in frame.columns if name in needed]
    return frame[kept], Roles(list(map(str, _listed(by))), order, list(map(str, columns)), labels)


def _listed(names: Any) -> list[Any]:
    return [] if names is None else list(names) if isinstance(names, list | tuple) else [names]


def load(frame: Any, roles: Roles, number: int) -> Piece:
    source = Source(f"the frame's partition {number}", range(len(frame)), "row")
    return Piece(roles.build([Table(pl.from_pandas(frame.rename(columns=str)), [source])]), [])
