"""`write`: from results to files."""

import contextlib
import io
import os
import re
import sys
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import PurePath
from typing import Any, BinaryIO

import numpy as np
import polars as pl

from hmmlab import checks
from hmmlab.columns import Column, Labels, plain
from hmmlab.errors import InputError
from hmmlab.files import PathLike, replacing
from hmmlab.io import results
from hmmlab.io.layout import free_name
from hmmlab.io.results import Rows
from hmmlab.path import Path, Sample
from hmmlab.sequences import Sequences, read

FORMATS = ("csv", "tsv", "parquet", "json", "bed")
TYPED = ("parquet", "json")
"""The formats that tell numbers from text."""

_AHEAD = 2
_FORMULA = "=+-@\t\r"  # what a spreadsheet takes for the start of one
_HARMLESS = r"^(?:[-+]?[\d.,]+(?:[eE][-+]?\d+)?%?|[-+]+|.)$"


def write(
    result: Any,
    path: PathLike,
    *,
    probabilities: Any = None,
    states: Sequence[Any] | None = None,
    segments: bool = False,
    format: str | None = None,
) -> None:
    """Write a result as a table. If that fails, a file already at `path` is untouched.

    If the data came from `read`, each row begins with the input's own columns, in the input's order.

    Args:
        result: A `Path`, a `Sample`, or the probabilities that `posterior` or `filter` returns.
        path: It ends in .csv, .tsv, .parquet, .json or .bed, and then perhaps .gz. "-" is standard output.
        probabilities: (T, K), to go beside a path's states.
        states: The states' names, for the headings of probabilities that come without a path.
        segments: Whether to write a row for each run of a state, as BED always has, and not for each step.
        format: "csv", "tsv", "parquet", "json" or "bed", if not by the path's ending.
    """
    format = format_of(path, format)
    write_rows(as_rows(result, format, probabilities=probabilities, states=states, segments=segments), path, format)


def format_of(path: PathLike, format: str | None = None) -> str:
    if format is not None:
        return checks.one_of(format, "the format", FORMATS)
    ending = PurePath(os.fspath(path).lower().removesuffix(".gz")).suffix[1:]
    ending = {"": "csv", "txt": "tsv"}.get(ending, ending)
    if ending not in FORMATS:
        raise InputError(f"{path}: a table's name must end in .csv, .tsv, .parquet, .json or .bed")
    return ending


def as_rows(
    result: Any, format: str, *, probabilities: Any = None, states: Sequence[Any] | None = None, segments: bool = False
) -> Rows:
    """The table that `write` writes."""
    typed, columns = format in TYPED, dict[str, Column]()
    if isinstance(result, Path | Sample):
        sequences, states = read(result.states)[0], result.names.names
        columns["state"] = path = Labels(np.asarray(sequences.values), states)
        if segments or format == "bed":
            if probabilities is not None:
                raise InputError("probabilities are for each step, so they cannot be written with segments or as BED")
            return results.segments(sequences, path, bed=format == "bed", typed=typed)
        if isinstance(result, Sample):
            own = result.observations
            drawn = results.named(own.values if isinstance(own, Sequences) else plain(own), "observation")
            columns = {free_name("state", list(drawn)): path} | drawn
    elif probabilities is not None or segments or format == "bed" or not isinstance(result, Sequences | np.ndarray):
        raise InputError(f"this takes a path or a sample, and then a file's name, not a {type(result).__name__}")
    else:
        sequences, probabilities = read(result)[0], result
    if probabilities is not None:
        table = np.asarray(sequences.align(probabilities, "rows of probabilities"))
        if table.ndim != 2 or table.dtype.kind != "f" or (states is not None and len(states) != table.shape[1]):
            raise InputError(f"probabilities must have a column for each state, not the shape {table.shape}")
        for name, column in zip(range(table.shape[1]) if states is None else states, table.T, strict=True):
            columns[f"p_{name}" + "_" * (f"p_{name}" in columns)] = column
    return results.steps(sequences, columns, typed=typed)


def write_rows(rows: Rows, path: PathLike, format: str) -> None:
    try:
        with _opened(path) as stream:
            for piece in pieces(rows, format):
                stream.write(piece)
    except pl.exceptions.PolarsError as error:
        raise InputError(f"{path}: the table cannot be written as {format}: {str(error).splitlines()[0]}") from None


@contextlib.contextmanager
def _opened(path: PathLike) -> Iterator[BinaryIO]:
    if path == "-":
        sys.stdout.flush()
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    elif os.fspath(path).lower().endswith(".gz"):
        from xopen import xopen

        with replacing(path) as raw, xopen(raw, "wb", format="gz", threads=0) as stream:
            yield stream
    else:
        with replacing(path) as raw:
            yield raw


def pieces(rows: Rows, format: str) -> Iterator[bytes]:
    """The file's content, a block at a time."""
    if format == "parquet":
        pl.concat(rows.blocks()).write_parquet(buffer := io.BytesIO())
        yield buffer.getvalue()
        return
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
    return delimited(block, "\t" if format == "tsv" else ",", header=first)


def delimited(block: pl.DataFrame, separator: str, *, header: bool) -> bytes:
    """CSV in which text that a spreadsheet would run as a formula has an apostrophe before it."""

    def spelt(frame: pl.DataFrame) -> bytes:
        frame.write_csv(buffer := io.BytesIO(), include_header=False, separator=separator)
        return buffer.getvalue()

    text = spelt(block)
    # Looking through the bytes is far quicker than looking at each cell, and usually rules out most signs.
    signs = [sign for sign in _FORMULA if sign != separator and sign.encode() in text]
    guarded = [_guarded(cells, signs) for cells in block]
    if any(cells is not None for cells in guarded):
        text = spelt(block.with_columns(cells for cells in guarded if cells is not None))
    return spelt(pl.DataFrame([list(map(inert, block.columns))], orient="row")) + text if header else text


def inert(cell: str) -> str:
    """One cell, as `delimited` guards it."""
    return f"'{cell}" if cell.startswith(tuple(_FORMULA)) and not re.fullmatch(_HARMLESS, cell) else cell


def _guarded(cells: pl.Series, signs: Sequence[str]) -> pl.Series | None:
    """The cells with their formulas as text, or None if there are none."""
    if cells.dtype != pl.String or not signs:
        return None
    signed = cells.str.starts_with(signs[0])
    for sign in signs[1:]:
        signed |= cells.str.starts_with(sign)
    if not signed.any() or cells.filter(signed).str.contains(_HARMLESS).all():
        return None
    return ("'" + cells).zip_with((signed & ~cells.str.contains(_HARMLESS)).fill_null(False), cells).alias(cells.name)
