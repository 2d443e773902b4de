"""Columns of different kinds, independent given the state."""

from collections.abc import Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import Any, Self, TypeVar

import numpy as np

from hmmlab.arrays import Array, Bools, Floats, Ints
from hmmlab.columns import Frame, Values, is_missing, is_nested, objects
from hmmlab.emissions.base import Encoded, Family
from hmmlab.emissions.estimates import Rules
from hmmlab.engine.inputs import Statistics
from hmmlab.errors import InputError, StepError
from hmmlab.quoting import listing, quote

T = TypeVar("T")


class Independent(Family):
    """A family for each column of a data frame.

    The data is a data frame, a dict of columns, or rows in the order of the columns. A parameter is
    named after its column, as in "rt.means". The prior is a pseudocount, or a dict of priors by column.

    Args:
        families: By column, a family of scalar observations.
    """

    name = "independent"
    GAPS = PRIORS = True

    def __init__(self, families: Mapping[str, Family]) -> None:
        if not isinstance(families, Mapping) or not families:
            raise InputError('Independent takes a dict of families, as in {"column": hl.Poisson(rates)}')
        for column, family in families.items():
            if not isinstance(column, str) or not isinstance(family, Family) or family.shape:
                raise InputError(
                    f"column {quote(column)} must be named by a string, and have a family of one value a step"
                )
        if len(set((counts := {column: family.n_states for column, family in families.items()}).values())) > 1:
            raise InputError(f"the columns' families differ in their numbers of states: {counts}")
        self.families = MappingProxyType(dict(families))
        self.PARAMETERS = tuple(self.parameters)
        self.LATENT = any(family.LATENT for family in families.values())
        self.DISCRETE = all(family.DISCRETE for family in families.values())

    @classmethod
    def blank(cls, values: Values, states: int) -> Self:
        raise InputError('name each column\'s family, as in emissions={"rt": "gaussian", "correct": "categorical"}')

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.families),)

    @property
    def n_states(self) -> int:
        return next(iter(self.families.values())).n_states

    @property
    def parameters(self) -> dict[str, Floats]:
        return _joined({column: family.parameters for column, family in self.families.items()})

    @property
    def arguments(self) -> dict[str, Any]:
        return {"families": dict(self.families)}

    @property
    def centres(self) -> Floats:
        return np.hstack([family.centres for family in self.families.values()])

    def _own(self, column: str, by_name: Mapping[str, T]) -> dict[str, T]:
        """One column's entries, under its family's names for them."""
        return {
            name: by_name[key] for name in self.families[column].PARAMETERS if (key := f"{column}.{name}") in by_name
        }

    def replace(self, **parameters: Any) -> Self:
        if strangers := parameters.keys() - self.PARAMETERS:
            raise InputError(f"there is no parameter {quote(min(strangers))}; there are {listing(self.PARAMETERS)}")
        return type(self)(
            {column: family.replace(**self._own(column, parameters)) for column, family in self.families.items()}
        )

    def check_columns(self, columns: Sequence[Any] | None) -> tuple[Any, ...]:
        if columns is not None and tuple(columns) != tuple(self.families):
            raise InputError(f"the columns must be those of the families, [{listing(list(self.families))}]")
        return tuple(self.families)

    def encode(self, values: Values, unknown: str = "error") -> Encoded:
        frame = as_frame(values, list(self.families))
        x = np.empty((len(frame), len(self.families)))
        for i, (column, family) in enumerate(self.families.items()):
            try:
                x[:, i] = family.encode(frame.column(column), unknown).by_step()
            except StepError as error:
                raise error.in_column(column) from None
        return self.tabulate(x)

    def _columns(self, x: Array) -> Iterator[tuple[Family, Array]]:
        return zip(self.families.values(), x.T, strict=True)

    def missing(self, x: Array) -> Bools:
        return np.asarray(np.all([family.missing(column) for family, column in self._columns(x)], axis=0))

    def log_density(self, x: Array) -> Floats:
        logs = np.zeros((len(x), self.n_states), order="F")
        for family, column in self._columns(x):
            logs += family.score(column)
        return logs

    def statistics(self, x: Array, weights: Floats) -> Statistics:
        return tuple(family.collect(column, weights) for family, column in self._columns(x))

    def guess(self, x: Array, weights: Floats, rng: np.random.Generator) -> Self:
        guesses = [family.guess(column, weights, rng) for family, column in self._columns(x)]
        return type(self)(dict(zip(self.families, guesses, strict=True)))

    def _priors(self, prior: Any) -> Mapping[str, Any]:
        priors = prior if isinstance(prior, Mapping) else dict.fromkeys(self.families, prior)
        if strangers := priors.keys() - self.families.keys():
            raise InputError(
                f"there is a prior for {listing(list(strangers))}, but the columns are {listing(list(self.families))}"
            )
        return priors

    def log_prior(self, prior: Any, statistics: Statistics) -> float:
        priors, parts = self._priors(prior), zip(self.families.items(), statistics, strict=True)
        return sum(own.log_prior(priors[name], sums) for (name, own), sums in parts if priors.get(name) is not None)

    def reestimate(self, statistics: Statistics, rules: Rules) -> dict[str, Floats]:
        priors, parts = self._priors(rules.prior), zip(self.families.items(), statistics, strict=True)
        return _joined(
            {
                column: family.update(own, Rules(priors.get(column), self._own(column, rules.frozen))).parameters
                for (column, family), own in parts
            }
        )

    def free_parameters(self, frozen: Mapping[str, Bools]) -> int:
        return sum(family.free_parameters(self._own(column, frozen)) for column, family in self.families.items())

    def domains(self) -> dict[str, str]:
        return _joined({column: family.domains() for column, family in self.families.items()})

    def structural(self) -> dict[str, Bools]:
        return _joined({column: family.structural() for column, family in self.families.items()})

    def collapsed(self, statistics: Statistics) -> Bools:
        return np.asarray(
            np.any(
                [family.collapsed(own) for family, own in zip(self.families.values(), statistics, strict=True)], axis=0
            )
        )

    def sample(self, states: Ints, rng: np.random.Generator) -> dict[str, Array]:
        return {column: family.sample(states, rng) for column, family in self.families.items()}


def _joined(by_column: Mapping[str, Mapping[str, T]]) -> dict[str, T]:
    return {f"{column}.{name}": value for column, own in by_column.items() for name, value in own.items()}


def as_frame(values: Values, columns: Sequence[str]) -> Frame:
    """A frame as it is, or rows (lists in the order of the columns, or dicts) as a frame."""
    if isinstance(values, Frame):
        return values
    rows = np.asarray(values)
    if rows.ndim == 1 and (rows.dtype == object or len(columns) == 1 or not len(rows)):
        cells = objects([cell for t, row in enumerate(rows.tolist()) for cell in _cells(row, columns, t)])
        rows = cells.reshape(len(rows), len(columns))
    if rows.shape[1:] != (len(columns),):
        raise InputError(f"the data must have the columns {listing(columns)}, but has the shape {rows.shape}")
    return Frame.of(dict(zip(columns, rows.T, strict=True)))


def _cells(row: Any, columns: Sequence[str], position: int) -> Sequence[Any]:
    if is_missing(row):
        return [None] * len(columns)
    cells = (
        [row[name] for name in columns if name in row]
        if isinstance(row, Mapping)
        else list(row)
        if is_nested(row)
        else [row]
    )
    if len(cells) != len(columns):
        raise StepError(f"{quote(row)} does not have the columns {listing(columns)}", position)
    return cells
