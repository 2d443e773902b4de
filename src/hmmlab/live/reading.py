"""Tells one observation from a block of them."""

from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np

from hmmlab.columns import Frame, Labels, is_nested, objects, plain
from hmmlab.emissions.base import Encoded, Family
from hmmlab.engine.inputs import Chain
from hmmlab.errors import InputError
from hmmlab.sequences import Sequences, one


class Model(Protocol):
    """What a stream needs of an `HMM`."""

    @property
    def chain(self) -> Chain: ...

    @property
    def emissions(self) -> Family: ...

    @property
    def columns(self) -> tuple[Any, ...] | None: ...

    def encode_sequences(self, sequences: Sequences, many: bool, unknown: str = ...) -> Encoded: ...


def arrival(model: Model, given: Any) -> tuple[Sequences, bool]:
    """What has arrived as a sequence, and whether it was given as a single observation."""
    if type(given) is np.ndarray and given.ndim > len(model.emissions.shape):
        return one(given), False
    if isinstance(given, Sequences):
        raise InputError("a stream follows one sequence: open a stream for each")
    given = _by_name(given, model.columns)
    if isinstance(given, np.ndarray) and not given.ndim:
        given = given.item()
    if isinstance(given, Mapping) and given and not any(map(is_nested, given.values())):
        return one({name: [cell] for name, cell in given.items()}), True
    if isinstance(given, str | bytes) and len(given) > 1 and _has_letters(model.emissions):
        return one(given), False
    if not is_nested(given) and not hasattr(given, "__next__"):
        return one([given]), True
    values, shape = plain(given), model.emissions.shape
    if not shape or isinstance(values, Frame) or not len(values):
        return one(values), False
    cells = np.asarray(values) if isinstance(values, Labels) else values
    if cells.ndim > 1 or (shape == (1,) and len(cells) > 1) or (cells.dtype == object and any(map(is_nested, cells))):
        return one(cells), False
    return one(objects([cells.tolist()]) if cells.dtype == object else cells[None]), True


def _by_name(given: Any, columns: tuple[Any, ...] | None) -> Any:
    """A row of a data frame (a Series, or a named tuple) that has the model's columns, as a dict."""
    labels = getattr(given, "_fields", None) if isinstance(given, tuple) else getattr(given, "index", None)
    if not columns or not hasattr(labels, "__contains__") or getattr(given, "ndim", 1) != 1:
        return given
    if all(isinstance(name, str) and name in labels for name in columns):  # type: ignore[operator]
        return dict(zip(labels, given, strict=True))  # type: ignore[arg-type]
    return given


def _has_letters(family: Family) -> bool:
    """Whether the symbols are single letters, so that a longer string can only be a block."""
    return all(isinstance(symbol, str) and len(symbol) == 1 for symbol in getattr(family, "symbols", [None]))
