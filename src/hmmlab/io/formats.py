"""A table as CSV, TSV, JSON, BED or Parquet."""

import io
import re
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, BinaryIO

import polars as pl
from polars.io.plugins import register_io_source

from hmmlab.io.results import Rows

_AHEAD = 2  # blocks
_FEW = 100  # columns; more are quicker to search as a copy in one piece
_FORMULA = "=+-@\t\r"  # what a spreadsheet takes for the start of one
_HARMLESS = r"^(?:[-+]?[\d.,]+(?:[eE][-+]?\d+)?%?|[-+]+|.)$"


def write_table(rows: Rows, stream: BinaryIO, format: str) -> None:
    """The rows are made and written a block at a time."""
    if format != "parquet":
        return stream.writelines(pieces(rows, format))
    relay = _Relay(stream)
    try:
        register_io_source(lambda *_: rows.blocks(), schema=rows.between(0, 0).schema).sink_parquet(relay)
    except pl.exceptions.PolarsError as error:
        raise relay.error or error from None


class _Relay(io.BytesIO):
    """Given a stream itself, Polars would write to its file, past any compression, and turn its errors into text."""

    def __init__(self, stream: BinaryIO) -> None:
        self.stream = stream
        self.error: OSError | None = None

    def write(self, content: Any) -> int:
        try:
            return self.stream.write(content)
        except OSError as error:
            self.error = error
            raise


def pieces(rows: Rows, format: str) -> Iterator[bytes]:
    """A text format's content, a block at a time."""
    with ThreadPoolExecutor(_AHEAD) as pool:  # the next blocks are spelt while this one is written
        waiting: deque[Future[bytes]] = deque()
        for i, block in enumerate(rows.blocks()):
            waiting.append(pool.submit(_spelt, block, format, first=not i))
            if len(waiting) > _AHEAD:
                yield waiting.popleft().result()
        yield from (future.result() for future in waiting)
    if format == "json":
        yield b"\n]\n"


def _spelt(block: pl.DataFrame, format: str, *, first: bool) -> bytes:
    buffer = io.BytesIO()
    if format == "json":
        block.write_ndjson(buffer)
        return (b"[\n" if first else b",\n") + buffer.getvalue()[:-1].replace(b"\n", b",\n")
    if format == "bed":  # which has no quotes
        block = block.with_columns(pl.col(pl.String).str.replace_all(r"[\s\p{Cc}]", "_"))
        block.write_csv(buffer, include_header=False, separator="\t", quote_style="never")
        return buffer.getvalue()
    return _delimited(block, "\t" if format == "tsv" else ",", header=first)


def _delimited(block: pl.DataFrame, separator: str, *, header: bool) -> bytes:
    """CSV in which text that a spreadsheet would run as a formula has an apostrophe before it."""

    def spelt(frame: pl.DataFrame) -> bytes:
        frame.write_csv(buffer := io.BytesIO(), include_header=False, separator=separator)
        return buffer.getvalue()

    text = spelt(block)
    # Looking through the bytes is far quicker than looking at each cell, and usually rules out most signs.
    signs = [sign for sign in _FORMULA if sign != separator and sign.encode() in text]
    columns = [cells for cells in block if cells.dtype == pl.String]
    if (
        signs and columns and _formulas(pl.concat(columns, rechunk=len(columns) > _FEW), signs) is not None
    ):  # as one, since columns may be many
        text = spelt(block.with_columns(_guarded(cells, signs) for cells in columns))
    return spelt(pl.DataFrame([list(map(inert, block.columns))], orient="row")) + text if header else text


def inert(cell: str) -> str:
    """One cell, as `_delimited` guards it."""
    return f"'{cell}" if cell.startswith(tuple(_FORMULA)) and not re.fullmatch(_HARMLESS, cell) else cell


def _formulas(cells: pl.Series, signs: Sequence[str]) -> pl.Series | None:
    """Which cells a spreadsheet would run, or None if none."""
    signed = cells.str.starts_with(signs[0])
    for sign in signs[1:]:
        signed |= cells.str.starts_with(sign)
    if not signed.any() or cells.filter(signed).str.contains(_HARMLESS).all():
        return None
    return (signed & ~cells.str.contains(_HARMLESS)).fill_null(False)


def _guarded(cells: pl.Series, signs: Sequence[str]) -> pl.Series:
    formulas = _formulas(cells, signs)
    return cells if formulas is None else ("'" + cells).zip_with(formulas, cells).alias(cells.name)
