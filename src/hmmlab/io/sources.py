"""What the readers share: how a file is spelt, where a row came from, and remarks on the data."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple


class DataWarning(UserWarning):
    """Something in a file that may not have been read as its author meant."""


def remark(message: str) -> None:
    warnings.warn(message, DataWarning, stacklevel=2)


@dataclass(frozen=True)
class Dialect:
    """The options of `read` that say how a file is spelt. What is None is worked out from the file."""

    format: str | None = None
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    dates: str | None = None
    header: bool | None = None
    skip: int | None = None
    sheet: str | None = None
    missing: Sequence[str] | None = None
    alphabet: str | None = None


class Source(NamedTuple):
    """A file, and the number in it of each row that was read."""

    name: str
    numbers: Any  # a range, or an array
    unit: str = "line"


def where(sources: Sequence[Source], row: int) -> str:
    """One of the rows of all the files, in words."""
    for source in sources:
        if row < len(source.numbers):
            return f"{source.name}, {source.unit} {source.numbers[row]}"
        row -= len(source.numbers)
    raise IndexError(row)
