"""Encoded observations, column by column, for any family."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from hmmlab.arrays import Floats, Ints
from hmmlab.display.families import column_names
from hmmlab.display.words import GAP, label, number
from hmmlab.emissions import Categorical, Family, Independent
from hmmlab.emissions.base import Encoded, as_matrix


class Series(NamedTuple):
    """One column of the data."""

    name: Any
    family: Family  # the one that scores it
    part: int  # its place in that family's observation
    encoded: Encoded

    @property
    def symbols(self) -> tuple[Any, ...] | None:
        """None if the column holds numbers."""
        return self.family.symbols if isinstance(self.family, Categorical) else None

    def at(self, steps: slice | Ints) -> Floats:
        """Numbers, or the codes of symbols, with NaN for what is missing."""
        values = self.encoded.at(steps).by_step().astype(np.float64)
        if self.symbols:
            values[values == len(self.symbols)] = np.nan
        return values

    def word(self, value: float, digits: int = 6) -> str:
        """One of the values of `at`."""
        return (
            "?" if np.isnan(value) else label(self.symbols[int(value)], 16) if self.symbols else number(value, digits)
        )


def series_of(family: Family, columns: Sequence[Any] | None, encoded: Encoded) -> list[Series]:
    parts = [Encoded(column, encoded.rows) for column in as_matrix(encoded.values).T]
    if isinstance(family, Independent):
        return [Series(name, own, 0, part) for (name, own), part in zip(family.families.items(), parts, strict=True)]
    names = column_names(family, columns)
    return [Series(name, family, d, part) for d, (name, part) in enumerate(zip(names, parts, strict=True))]


def observation_words(series: Sequence[Series], steps: slice | Ints, most: int = 4, digits: int = 6) -> list[str]:
    """Each step's observation, with so many of its columns. A missing value is a question mark."""
    columns = [[column.word(value, digits) for value in column.at(steps)] for column in series[:most]]
    return [", ".join([*words, *[GAP] * (len(series) > most)]) for words in zip(*columns, strict=True)]
