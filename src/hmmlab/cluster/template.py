"""The model that a search starts from, with the symbols and states of all the partitions."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hmmlab.arrays import Array, Ints
from hmmlab.cluster.partitions import Partitions
from hmmlab.columns import Labels, Values, as_labels
from hmmlab.emissions import Categorical, Family, Multinomial
from hmmlab.emissions.base import Encoded
from hmmlab.emissions.independent import as_frame
from hmmlab.errors import StepError
from hmmlab.learning.holding import Local
from hmmlab.model import HMM
from hmmlab.sequences import located
from hmmlab.vocabulary import single_column

_MANY = 10_000  # steps or symbols, past which their number no longer bears on whether they are continuous numbers


def template(partitions: Partitions, steps: int, states: Any, emissions: Any, topology: Any, end: bool) -> HMM:
    """The first partition's template, once whatever depends on the rest of the data has been settled."""
    if isinstance(emissions, Mapping):
        emissions = {name: _settled(partitions, steps, own, (list(emissions), name)) for name, own in emissions.items()}
    else:
        emissions = _settled(partitions, steps, emissions, None)
    known = [name for own in partitions.ask(_known_states) for name in own]
    first, _ = partitions.holding(np.array([0]))
    model: HMM = first.ask(_template, known, states, emissions, topology, end)[0]
    return model


def _known_states(data: Local) -> list[Any]:
    return [] if data.labels is None else as_labels(single_column(data.labels, "labels")).used()


def _template(data: Local, known: list[Any], *options: Any) -> HMM:
    return replace(data, labels=Labels(np.arange(len(known)), known)).template(*options)


_Column = tuple[Sequence[str], str] | None  # all the names, and one of them


def _settled(partitions: Partitions, steps: int, emissions: Any, column: _Column) -> Any:
    """A family with the settings that all the data gives it, or `emissions` if the data gives it only a shape."""
    if emissions in ("categorical", Categorical):
        symbols = list(dict.fromkeys(name for own in partitions.ask(_survey, _symbols, column) for name in own))
        codes = np.resize(np.arange(len(symbols) + 1), max(min(steps, _MANY), len(symbols)))
        return Categorical.blank(Labels(codes, [*symbols, None]), 1)
    if emissions in ("multinomial", Multinomial):
        families, totals, counts = zip(*partitions.ask(_survey, _totals, column), strict=True)
        return families[0].replace(trials=_median(np.concatenate(totals), np.concatenate(counts)))
    return emissions


def _survey(data: Local, function: Callable[[Values], Any], column: _Column) -> Any:
    values = data.sequences.values
    try:
        return function(values if column is None else as_frame(values, column[0]).column(column[1]))
    except StepError as error:
        raise located(error if column is None else error.in_column(column[1]), data.sequences, data.many) from None


def _symbols(values: Values) -> list[Any]:
    labels = as_labels(single_column(values, "symbols"))
    symbols = labels.used()
    if len(symbols) > _MANY:
        Categorical.blank(labels, 1)  # refuses continuous numbers before they all travel
    return symbols


def _totals(values: Values) -> tuple[Family, Array, Ints]:
    """A family of the right shape, each total above 0 that a step has, and how many steps have it."""
    family = Multinomial.blank(values, 1)
    encoded = family.encode(values)
    totals = Encoded(np.nansum(encoded.values, axis=1), encoded.rows).by_step()
    return family, *np.unique(totals[totals > 0], return_counts=True)


def _median(totals: Array, counts: Ints) -> int:
    if not len(totals):
        return 1
    order, count = np.argsort(totals), counts.sum()
    middle = np.searchsorted(np.cumsum(counts[order]), [(count - 1) // 2, count // 2], side="right")
    return int(totals[order][middle].mean())
