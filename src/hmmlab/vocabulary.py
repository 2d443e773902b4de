"""The names of a model's states or symbols, and their codes."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from hmmlab.arrays import Array, Ints
from hmmlab.columns import Column, Frame, Labels, Values, as_labels, is_missing, objects
from hmmlab.engine.recode import index_type, recode
from hmmlab.engine.tensors import Tensor, beside
from hmmlab.errors import InputError, StepError
from hmmlab.quoting import listing, quote

_SHORT = 128  # steps that a dictionary codes sooner than NumPy gets going
_SPARSEST = 2**20  # the widest range of whole numbers that gets a lookup table


class Vocabulary:
    """Distinct names, coded 0, 1, ...; the code after the last is for a missing value.

    Args:
        what: "state" or "symbol", for messages.
        by_code: Whether a code may stand for its name, unless some name is a number.
    """

    def __init__(self, names: Any, count: int, what: str, *, by_code: bool = False) -> None:
        self.what, self._by_code = what, by_code
        self.names: tuple[Any, ...] = tuple(range(count)) if names is None else self._checked(names, count)
        self.missing = count
        self._type = index_type(count + 1)
        self._unknown = int(np.iinfo(self._type).max)

    def _checked(self, given: Any, count: int) -> tuple[Any, ...]:
        if isinstance(given, set | frozenset) or not hasattr(given, "__iter__"):
            raise InputError(f"{self.what}s must be a list of names, not {quote(given)}")
        names = tuple(given)
        if unusual := not set(map(type, names)) <= {str, int}:
            names = tuple(name.item() if isinstance(name, np.generic) else name for name in names)
        if len(names) != count:
            raise InputError(f"there are {len(names):,} names for {count:,} {self.what}s")
        for name in names if unusual else ():
            if not isinstance(name, str | int | float) or (isinstance(name, float) and not math.isfinite(name)):
                raise InputError(f"a {self.what} must be named by a string or a finite number, not {quote(name)}")
        if len(set(names)) < count:
            raise InputError(f"the {self.what} {quote(Counter(names).most_common(1)[0][0])} is listed twice")
        return names

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self.names, self.what, self._by_code)

    @cached_property
    def _codes(self) -> dict[Any, int]:
        codes = {name: code for code, name in enumerate(self.names)}
        if self._by_code and all(isinstance(name, str) for name in self.names):
            codes |= {code: code for code in range(len(self.names))}
        return codes | {None: self.missing}

    @cached_property
    def _numbers(self) -> tuple[int, Ints] | None:
        """The lowest name and a lookup table from there, if the names are whole numbers close together."""
        numbers = [name for name in self._codes if not isinstance(name, str | None)]
        if (
            not numbers
            or any(name % 1 or abs(name) > 2**52 for name in numbers)
            or max(numbers) - min(numbers) > _SPARSEST
        ):
            return None
        low = int(min(numbers))
        lookup = np.full(int(max(numbers)) - low + 3, self._unknown, self._type)
        lookup[np.array(numbers, np.int64) - low] = [self._codes[name] for name in numbers]
        lookup[-1] = self.missing
        return low, lookup

    def code(self, name: Any) -> int:
        """One name's code."""
        if name is None or name not in self._codes:
            raise InputError(f"unknown {self.what} {quote(name)}; the {self.what}s are {listing(self.names)}")
        return self._codes[name]

    def encode(self, values: Values, unknown: str = "error") -> Ints:
        """Each step's code, as uint8 or int32."""
        column = single_column(values, f"{self.what}s")
        if isinstance(column, np.ndarray) and len(column) <= _SHORT:
            try:
                return np.fromiter(map(self._codes.__getitem__, column.tolist()), self._type, len(column))
            except (KeyError, TypeError):
                pass  # the long way finds the place, and knows every kind of missing value
        if (
            isinstance(column, np.ndarray)
            and column.dtype.char in "bBhHiIlqfd"
            and column.dtype.isnative
            and self._numbers
        ):
            codes, top = recode(column, *self._numbers)
        else:
            labels = as_labels(column)
            known = [
                self._codes.get(name, self.missing if is_missing(name) else self._unknown) for name in labels.names
            ]
            codes, top = recode(labels.codes, 0, np.array([*known, self._unknown, self.missing], self._type))
        if top == self._unknown:
            if unknown != "missing":
                raise self._stranger(column, int(codes.argmax()))
            np.minimum(codes, self.missing, out=codes)
        return codes

    def encode_tensor(self, x: Tensor) -> Tensor | None:
        """The codes on x's own device; None, unless it is one column of known whole numbers."""
        if x.shape[1:] not in ((), (1,)) or x.is_floating_point() or x.is_complex() or not self._numbers:
            return None
        low, lookup = self._numbers
        codes = beside(x, lookup[:-1])[(x.ravel().long() - low).clamp_(-1, len(lookup) - 2)]  # both ends are unknown
        return None if (codes == self._unknown).any() else codes

    def _stranger(self, column: Column, position: int) -> StepError:
        name = np.asarray(column[position : position + 1])[0]
        advice = f"the {self.what}s are {listing(self.names)}"
        if isinstance(name, str) and len(name) > 1 and set(name) <= self._codes.keys():
            advice += "; if each string is a whole sequence, pass hl.Sequences(strings)"
        elif self.what == "symbol":
            advice += '; unknown="missing" skips others'
        return StepError(f"unknown {self.what} {quote(name)}", position, advice)

    def decode(self, codes: Ints) -> Array:
        """The names of some codes: numbers if all are numbers of one type, or else Python objects."""
        kinds = set(map(type, self.names))
        return (np.array(self.names) if len(kinds) == 1 and str not in kinds else objects(self.names))[codes]


def _restore(names: Sequence[Any], what: str, by_code: bool) -> Vocabulary:
    return Vocabulary(names, len(names), what, by_code=by_code)


def single_column(values: Values, what: str) -> Column:
    """The values as one column, or an error that shows how to say what was meant."""
    if isinstance(values, np.ndarray) and values.ndim == 1:
        return values
    if isinstance(values, Frame):
        if len(values.names) != 1:
            raise InputError(
                f"{what} are one column, but the data has {len(values.names)} ({listing(values.names)}); select one"
            )
        values = values.column(values.names[0])
    if isinstance(values, Labels) or values.ndim == 1:
        return values
    if values.shape[1:] == (1,):
        return values[:, 0]
    raise InputError(
        f"a {' x '.join(f'{n:,}' for n in values.shape)} array of {what} could be read two ways: "
        "write hl.Sequences(x) if each row is a sequence, or x.ravel() if it is all one sequence"
    )
