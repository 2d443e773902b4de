"""Observations from lines as they arrive, where there is no whole file to look at."""

import csv
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import polars as pl

from hmmlab.errors import InputError
from hmmlab.io.layout import find_separator, key
from hmmlab.io.numbers import numbers
from hmmlab.io.request import Request
from hmmlab.io.sources import Dialect
from hmmlab.io.symbols import Kind, as_number, spellings
from hmmlab.quoting import listing, quote


class Step(NamedTuple):
    cells: Sequence[str]  # under `Lines.names`
    sequence: tuple[str, ...]
    observation: Any


class Lines:
    """Reads a table under its header, or else words or letters, a line at a time."""

    def __init__(self, request: Request, dialect: Dialect, width: int) -> None:
        self._request, self._dialect, self._width = request, dialect, width
        self._wanted = list(request.columns or request.remembered)
        self._readers = [_reader(request.kind(name), dialect) for name in request.remembered or [None] * width]  # type: ignore[list-item]
        self._separator = dialect.separator
        self._header: list[int] | None = None  # the places of the observations' cells, and then of the ids
        self._begun = False
        self.names = self._wanted or [f"observation{f'_{i + 1}' * (width > 1)}" for i in range(width)]
        if len(self.names) != width:
            raise InputError(f"the model reads {width} columns, not [{listing(self.names)}]")

    def read(self, line: str, place: str) -> Iterator[Step]:
        """The steps on a line: none if it is empty or the header."""
        line = unicodedata.normalize("NFC", line.strip("\r\n"))
        if not line.strip() or (not self._begun and self._take_header(line, place)):
            return
        if self._header is None and self._width == 1:
            words = line.strip() if self._request.chars else self._split(line)
            yield from [Step([word], (), self._readers[0](word, place)) for word in words]
            return
        cells = self._split(line)
        if len(cells) != len(self.names):
            raise InputError(f"{place}: there are {len(cells)} cells, not {len(self.names)}")
        own = cells if self._header is None else [cells[i] for i in self._header]
        values = tuple(read(cell, place) for read, cell in zip(self._readers, own, strict=False))
        yield Step(cells, tuple(own[self._width :]), values if len(values) > 1 else values[0])

    def _split(self, line: str) -> list[str]:
        if self._separator in (None, " "):
            return [line.strip()] if self._header and len(self.names) == 1 else line.split()
        return [cell.strip() for cell in next(csv.reader([line], delimiter=self._separator, skipinitialspace=True))]

    def _take_header(self, line: str, place: str) -> bool:
        asked = [*map(key, self._wanted), *map(key, self._request.by)]
        separator = self._dialect.separator or find_separator(line.encode(), asked)
        cells = next(csv.reader([line], delimiter=separator or "\x1f", skipinitialspace=True))
        keys = list(map(key, cells))
        if self._wanted and set(asked) <= set(keys):
            self._header, self.names = list(map(keys.index, asked)), [cell.strip() for cell in cells]
        elif self._request.columns or self._request.by or (self._wanted and not set(asked).isdisjoint(keys)):
            raise InputError(f"{place}: this should be a header with the columns {listing(asked)}, not {quote(line)}")
        self._begun = True
        self._separator = separator if self._header or self._width > 1 else self._dialect.separator
        return bool(self._header or self._dialect.header)


def _reader(kind: Kind, dialect: Dialect) -> Callable[[str, str], Any]:
    meanings = spellings(kind.known, dialect.missing)

    def read(cell: str, place: str) -> Any:
        if cell in meanings:
            return meanings[cell]
        value = as_number(cell)
        if kind.numeric and (isinstance(value, str) or dialect.decimal == ","):
            return numbers(pl.Series([cell]), lambda _: place, dialect.decimal, dialect.missing).item()
        return meanings.get(value, value)

    return read
