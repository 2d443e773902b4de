"""`write`: from results to files."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from hmmlab import checks
from hmmlab.columns import Column, Labels, plain
from hmmlab.errors import InputError
from hmmlab.files import PathLike
from hmmlab.io import results
from hmmlab.io.compression import ending_of, writing
from hmmlab.io.formats import write_table
from hmmlab.io.layout import free_name
from hmmlab.io.results import Rows
from hmmlab.path import Path, Sample
from hmmlab.sequences import Sequences, read

FORMATS = ("csv", "tsv", "parquet", "json", "bed")
TYPED = ("parquet", "json")
"""The formats that tell numbers from text."""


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
        path: It ends in .csv, .tsv, .parquet, .json or .bed, and then perhaps .gz, .bz2 or .xz.
            "-" is standard output.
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
    ending = ending_of(path)[1:]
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
        with writing(path) as stream:
            write_table(rows, stream, format)
    except pl.exceptions.PolarsError as error:
        raise InputError(f"{path}: the table cannot be written as {format}: {str(error).splitlines()[0]}") from None
