"""What the workers tell of the sequences that they have read."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from hmmlab.arrays import Floats, Ints
from hmmlab.cluster.partitions import Partitions
from hmmlab.columns import Column, Frame, Labels, as_labels, is_missing
from hmmlab.display.words import counted
from hmmlab.errors import InputError
from hmmlab.io.data import Data
from hmmlab.io.sources import DataWarning
from hmmlab.learning.holding import Local
from hmmlab.quoting import listing, quote
from hmmlab.sequences import Sequences


class Piece(NamedTuple):
    """Sequences that a worker has read, and the warnings about them, which the user would not see there."""

    data: Data
    remarks: list[str]

    @classmethod
    def of(cls, read: Callable[[], Data]) -> "Piece":
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", DataWarning)
            data = read()
        return cls(data, [str(warning.message) for warning in caught if warning.category is DataWarning])


class Census(NamedTuple):
    origin: str
    names: Sequence[Any] | None
    lengths: Ints
    weights: Floats | None
    columns: tuple[Any, ...] | None  # their names, if they have any
    shape: tuple[int, ...]  # of a step, if not
    kinds: dict[Any, str]  # by column: "words", "fractions" or neither
    remarks: list[str]


def columns_of(sequences: Sequences) -> dict[Any, Column]:
    values = sequences.values
    return {name: values.column(name) for name in values.names} if isinstance(values, Frame) else {None: values}


def census(piece: Piece) -> Census:
    data, values = piece.data, piece.data.values
    return Census(
        data.sources[0].name,
        data.names,
        data.lengths,
        data.weights,
        values.names if isinstance(values, Frame) else None,
        values.shape[1:] if isinstance(values, np.ndarray) else (),
        {name: _kind(column) for name, column in columns_of(data).items()},
        piece.remarks,
    )


def _kind(column: Column) -> str:
    if not isinstance(column, Labels):
        return "fractions" if column.dtype.kind == "f" and (column != np.floor(column))[column == column].any() else ""
    kinds = set(map(type, column.used()))
    return "words" if str in kinds else "fractions" if float in kinds else ""


def require_same_columns(found: Sequence[Census]) -> None:
    first = found[0]
    for other in found:
        if (other.columns, other.shape) != (first.columns, first.shape):
            a, b = (listing(own.columns or range(1, 1 + sum(own.shape or [1]))) for own in (first, other))
            raise InputError(
                f"the observations are the columns [{a}] in {first.origin}, but [{b}] in {other.origin}; "
                "say which with column="
            )


def require_same_kinds(found: Sequence[Census]) -> None:
    """Among words, 1.10 is read as a code. So partitions that were read apart could spell one symbol two ways."""
    for name in found[0].kinds:
        origins = {own.kinds[name]: own.origin for own in found}
        if {"words", "fractions"} <= origins.keys():
            raise InputError(
                f"{'the data' if name is None else f'column {quote(name)}'} has words in the partition that begins "
                f"in {origins['words']}, but only numbers in the one that begins in {origins['fractions']}; "
                "if it should be numbers, give emissions= to find the words, or list them in missing="
            )


def summary(partitions: Partitions) -> str:
    """The symbols of each column, and the count of missing values."""
    tallies, parts = partitions.ask(_tally), []
    for name in tallies[0]:
        symbols = sorted({s for own in tallies for s in own[name][0]}, key=lambda s: (isinstance(s, str), s))
        what = f"{counted(len(symbols), 'symbol')} ({listing(symbols, 8)})" if symbols else "numbers"
        parts.append(what if name is None else f"{what} in {quote(name)}")
    return f"{', '.join(parts)}, {sum(missing for own in tallies for _, missing in own.values()):,} missing"


def _tally(data: Local) -> dict[Any, tuple[list[Any], int]]:
    tallies: dict[Any, tuple[list[Any], int]] = {}
    for name, column in columns_of(data.sequences).items():
        if isinstance(column, Labels) or (column.ndim == 1 and column.dtype.kind in "OU"):
            labels = as_labels(column)
            tallies[name] = labels.used(), int(labels.counts()[list(map(is_missing, labels.names))].sum())
        else:
            tallies[name] = [], int((column != column).sum())
    return tallies
