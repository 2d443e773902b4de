"""A column's values sorted into a few classes, and how likely each class is in each state."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr, pdtr

from hmmlab.arrays import Floats, Ints
from hmmlab.display.series import Series
from hmmlab.display.words import label, numbers
from hmmlab.emissions import Bernoulli, Categorical, Family, Gaussian, GaussianMixture, Poisson
from hmmlab.emissions.base import as_matrix

_SAMPLE = 100_000  # values that choose the classes, and draws that stand in for a formula


class Classes:
    """The commonest symbols and the rest; or ranges of equal width, of which the outer two have no end."""

    def __init__(self, column: Series, steps: int, most: int) -> None:
        self.column = column
        x = column.at(np.random.default_rng(0).integers(steps, size=_SAMPLE) if steps > _SAMPLE else slice(None))
        x = x[x == x]
        if symbols := column.symbols:
            order = np.argsort(-np.bincount(x.astype(np.intp), minlength=len(symbols)), kind="stable")
            kept = np.sort(order[: most - (len(symbols) > most)])
            self._of_symbol = np.full(len(symbols), len(kept))
            self._of_symbol[kept] = np.arange(len(kept))
            self.names = [label(symbols[i], 16) for i in kept] + ["(others)"] * (len(kept) < len(symbols))
        else:
            self.ranges = _ranges(column.family, x if len(x) else np.zeros(1), most)
            self.names = ["0", "1"] if isinstance(column.family, Bernoulli) else self.ranges.names()

    def of(self, x: Floats) -> Ints:
        """The class of each value. What is missing gets the code after the last."""
        found = self._of_symbol[np.nan_to_num(x).astype(np.intp)] if self.column.symbols else self.ranges.of(x)
        return np.where(x == x, found, len(self.names))

    def probabilities(self) -> Floats:
        """(K, classes)."""
        family = self.column.family
        if isinstance(family, Categorical):
            return np.array([np.bincount(self._of_symbol, row, len(self.names)) for row in family.probs])
        return np.diff(_below(family, self.column.part, self.ranges.cuts), axis=1, prepend=0, append=1)


class Ranges(NamedTuple):
    first: float
    width: float
    size: int
    whole: bool  # whether the values are whole numbers, and the edges lie halfway between them

    @property
    def edges(self) -> Floats:
        return self.first + self.width * np.arange(self.size + 1)

    @property
    def cuts(self) -> Floats:
        return self.edges[1:-1]

    def of(self, x: Floats) -> Ints:
        return np.fmin(np.fmax((x - self.first) / self.width, 0), self.size - 1).astype(np.intp)

    def names(self) -> list[str]:
        return [self.name(i, i + 1) for i in range(self.size)]

    def name(self, first: int, stop: int) -> str:
        """Of the ranges from `first` up to `stop`, taken together."""
        half = 0.5 * self.whole
        low, high = numbers(self.edges + half, 3)[first], numbers(self.edges - half, 3)[stop]
        if first == 0 and not (self.whole and low == high == "0"):
            return "any" if stop == self.size else f"up to {high}"
        return f"{low} or more" if stop == self.size else low if low == high else f"{low} to {high}"


def _ranges(family: Family, x: Floats, most: int) -> Ranges:
    if isinstance(family, Bernoulli):
        return Ranges(-0.5, 1, 2, True)
    low, high = np.quantile(x, [0.001, 0.999], method="nearest").tolist()
    if family.DISCRETE and (x == np.floor(x)).all():
        width = math.ceil((high - low + 1) / most)
        return Ranges(low - 0.5, width, int(high - low) // width + 1, True)
    count = int(np.clip(2 * len(x) ** (1 / 3), 2, most))
    return Ranges(low, (high - low) / count or 1, count, False)


def _below(family: Any, part: int, cuts: Floats) -> Floats:
    """(K, cuts): the probability of a value under each cut."""
    if isinstance(family, GaussianMixture):
        each = _below(family.components, part, cuts).reshape(*family.weights.shape, len(cuts))
        return np.einsum("km,kmc->kc", family.weights, each)
    if isinstance(family, Gaussian):
        return ndtr((cuts - as_matrix(family.means)[:, [part]]) / np.sqrt(as_matrix(family.variances)[:, [part]]))
    if isinstance(family, Poisson):
        return pdtr(np.floor(cuts), as_matrix(family.rates)[:, [part]])
    if isinstance(family, Bernoulli):
        return 1 - as_matrix(family.probs)[:, [part]]
    rng = np.random.default_rng(0)
    draws = (as_matrix(np.asarray(family.sample(np.full(_SAMPLE, i), rng)))[:, part] for i in range(family.n_states))
    return np.array([np.searchsorted(np.sort(x), cuts) / _SAMPLE for x in draws])
