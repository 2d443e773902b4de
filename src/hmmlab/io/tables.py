"""A table of cells that knows the line of each row, whatever kind of file it came from."""

import io
import itertools
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl

from hmmlab.display.words import counted
from hmmlab.errors import InputError
from hmmlab.io.layout import HEAD, Layout, Rows, find_layout, key
from hmmlab.io.numbers import Place, decimal_mark
from hmmlab.io.sources import Dialect, Source, where
from hmmlab.io.text import limit
from hmmlab.quoting import listing, quote


@dataclass(frozen=True)
class Table:
    frame: pl.DataFrame
    sources: Sequence[Source]
    headed: bool = True
    decimal: str | None = None  # as `numbers` takes it
    notes: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.sources[0].name

    def where(self, row: int) -> str:
        return where(self.sources, row)

    def place(self, column: str) -> Place:
        """Words for a row's cell in this column."""
        return lambda row: self.where(row) + f", column {quote(column)}" * (self.frame.width > 1)

    @cached_property
    def _by_key(self) -> dict[str, list[str]]:
        columns: dict[str, list[str]] = {}
        for name in self.frame.columns:
            columns.setdefault(key(name), []).append(name)
        return columns

    def named(self, name: str) -> list[str]:
        """The columns of this name, in any case."""
        return self._by_key.get(key(name), [])

    def find(self, name: str) -> str:
        """The column that a name stands for, whatever its case. A column with no name goes by its number."""
        alike = self.named(name)
        matches = [name] if name in alike else alike or self.named(f"column {name}") * (not self.headed)
        if not matches:
            columns = listing(self.frame.columns, 30)
            there = f"the columns are {columns}" if self.headed else "the file seems to have no header"
            there += "; give each column by itself" * ("," in name and all(map(self.named, name.split(","))))
            raise InputError(f"{self.name}: there is no column {quote(name)}; {there}")
        if len(matches) > 1 or (twin := f"{matches[0]} (2)") in self.named(twin):
            raise InputError(f"{self.name}: several columns are named {quote(name)}; rename all but one")
        return matches[0]

    def without(self, rows: pl.Series) -> "Table":
        """One file's table, without the rows that a mask marks."""
        (source,) = self.sources
        kept = source._replace(numbers=np.asarray(source.numbers)[~rows.to_numpy()])
        return replace(self, frame=self.frame.filter(~rows), sources=[kept])


@dataclass(frozen=True)
class Hints:
    """What helps to find the header."""

    columns: Collection[str] = ()  # keys
    symbols: Collection[str] = ()

    def layout(self, rows: Rows, dialect: Dialect) -> Layout:
        found = find_layout(rows, self.columns, self.symbols)
        first = next((i for i, row in enumerate(rows) if any(row)), 0)
        if dialect.skip is not None or (dialect.header is False and found.headed):
            found = Layout(first, found.headed)
        return found if dialect.header is None else Layout(found.top, dialect.header)


def headed_table(
    frame: pl.DataFrame, source: Source, headed: bool, titles: int, decimal: str | None, suspected: str | None = None
) -> Table:
    """The table under its first row's names, without the columns that have neither a name nor a value."""
    given = [cell or "" for cell in frame.row(0)] if headed else [""] * frame.width
    frame, source = frame.slice(headed), source._replace(numbers=source.numbers[headed:])
    columns, repeats = dict[str, pl.Series](), Counter[str]()
    for name, cells in zip(given, frame, strict=True):
        if name or (cells != "").any():
            base = name or f"column {len(columns) + 1}"
            while (own := f"{base} ({repeats[base] + 1})" if repeats[base] else base) in columns:
                repeats[base] += 1
            columns[own] = cells
    frame = pl.DataFrame(columns)
    decimal = decimal or decimal_mark(filter(None, itertools.chain(*frame[:HEAD, :HEAD].rows()))) or suspected
    return Table(frame, [source], headed, decimal, [f"skipped {counted(titles, 'title row')}"] * bool(titles))


def read_parquet(content: bytes, name: str, dialect: Dialect) -> Table:
    try:
        limit(8 * pl.scan_parquet(io.BytesIO(content)).select(pl.len()).collect().item(), name)
        frame = pl.read_parquet(io.BytesIO(content))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(f"{name}: the Parquet file is damaged: {str(error).splitlines()[0]}") from None
    frame = frame.with_columns(pl.col(pl.String, pl.Categorical, pl.Enum).cast(pl.String).str.strip_chars())
    return Table(frame, [Source(name, range(1, len(frame) + 1), "row")], decimal=dialect.decimal)
