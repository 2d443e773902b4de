"""Many sequences in one object, and the rule that tells one sequence from many."""

import functools
import itertools
import operator
import sys
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, Self, cast

import numpy as np

from hmmlab.arrays import Array, Ints, frozen, spans
from hmmlab.columns import Frame, Values, concatenate, is_nested, objects, plain
from hmmlab.engine.tensors import Tensor, host, is_tensor, on_device
from hmmlab.errors import InputError, StepError
from hmmlab.grouping import groups_of, sorted_rows, times_of
from hmmlab.quoting import listing, quote


class Sequences:
    """Many sequences of any lengths, laid end to end.

    `sequences[i]` is sequence i. `np.asarray(sequences)` has all the steps, in the order of the input's rows.

    Args:
        sequences: Lists, strings, arrays, Series or data frames.
        names: One for each sequence, used in segments and error messages.
    """

    tensor: Tensor = None
    """The `values`, if they are on a GPU: a copy of what was given."""
    offsets: Ints
    """Sequence i is `values[offsets[i]:offsets[i + 1]]`."""
    names: Sequence[Any] | None = None
    rows: Ints | None = None
    """The input row of each step, where `from_frame` had to reorder them."""

    def __init__(self, sequences: Iterable[Any], *, names: Sequence[Any] | None = None) -> None:
        if isinstance(sequences, Sequences):
            vars(self).update(vars(sequences))
            return
        if isinstance(sequences, str | bytes) or hasattr(sequences, "columns"):
            raise InputError(
                "Sequences takes several sequences: write Sequences([x]), or Sequences.from_frame(frame, by=...)"
            )
        if type(sequences) is np.ndarray or is_tensor(sequences):
            table: Any = _steps(sequences)
            if table.ndim > 1:
                count, length, *rest = table.shape
                self._fill(table.reshape(count * length, *rest), np.full(count, length), names)
                return
        parts = list(sequences)
        kinds = set(map(type, parts))
        values: Values
        if kinds == {str}:
            values = plain("".join(parts))
        elif kinds <= {list, tuple}:
            values = objects(list(itertools.chain.from_iterable(parts)))
        elif all(map(on_device, parts)) and len({(x.device, x.dtype, x.ndim and x.shape[1:]) for x in parts}) == 1:
            values = sys.modules["torch"].cat([_steps(part) for part in parts])
        else:
            parts = [plain(part) for part in parts]
            values = concatenate(parts)
        self._fill(values, np.fromiter(map(len, parts), np.int64, len(parts)), names)

    def _fill(self, values: Values | Tensor, lengths: Ints, names: Sequence[Any] | None) -> None:
        if names is not None and len(names) != len(lengths):
            raise InputError(f"there are {len(names):,} names for {len(lengths):,} sequences")
        offsets = np.zeros(len(lengths) + 1, np.int64)
        np.cumsum(lengths, out=offsets[1:])
        self.offsets, self.names = frozen(offsets), names
        self._hold(cast(Tensor, values).clone() if on_device(values) else values)  # or `values` could go stale

    def _hold(self, steps: Values) -> None:
        if on_device(steps):
            self.tensor = steps
        else:
            self.values = steps

    @cached_property
    def values(self) -> Values:
        """The steps of all sequences, each in the order of time. A `tensor` is copied when this is first read."""
        return host(self.tensor)

    @classmethod
    def from_lengths(cls, values: Any, lengths: Any, *, names: Sequence[Any] | None = None) -> Self:
        """Sequences from their steps laid end to end, and the length of each."""
        steps, sizes = _steps(values), np.asarray(host(lengths))
        whole = sizes.dtype.kind in "iu" or (sizes.dtype.kind == "f" and (sizes == np.floor(sizes)).all())
        if sizes.ndim != 1 or not whole or sizes.min(initial=0) < 0:
            raise InputError(f"the lengths must be whole numbers, 0 or more, not [{listing(sizes.ravel())}]")
        if sizes.max(initial=0) > len(steps) or sizes.sum() != len(steps):
            raise InputError(
                f"the lengths [{listing(sizes)}] sum to {sum(sizes.tolist()):,}, but there are {len(steps):,} steps"
            )
        self = cls.__new__(cls)
        self._fill(steps, sizes.astype(np.int64, copy=False), names)
        return self

    @classmethod
    def from_frame(cls, frame: Any, *, by: Any = None, order: Any = None, columns: Any = None) -> Self:
        """Sequences from a long table, in the order in which they first appear.

        Args:
            frame: A data frame with a row for each step.
            by: The column, or list of columns, that says which sequence a row belongs to.
            order: The column of numbers or dates that sorts a sequence's rows. By default they keep their order.
            columns: The column, or list of columns, of the observations. By default, all the others.
        """
        table = plain(frame)
        if not isinstance(table, Frame):
            raise InputError(f"from_frame takes a data frame, not {type(frame).__name__}")
        keys = _as_list(by)
        groups, names = groups_of(table, keys)
        rows = sorted_rows(groups, None if order is None else times_of(table, order))
        table = table.select(_as_list(columns) or [name for name in table.names if name not in (*keys, order)])
        if rows is not None:
            table = Frame(table.sources, len(table), rows) if table.steps is None else table[rows]
        self = cls.from_lengths(table, np.bincount(groups, minlength=0 if keys else 1), names=names)
        self.rows = rows
        return self

    @property
    def lengths(self) -> Ints:
        return np.diff(self.offsets)

    def like(self, values: Values) -> Self:
        """The same sequences with other steps, such as a result for each."""
        other = type(self).__new__(type(self))
        vars(other).update(vars(self))
        for stale in ("values", "tensor"):
            vars(other).pop(stale, None)
        other._hold(values)
        return other

    def take(self, indices: Any) -> Self:
        """Some of the sequences."""
        indices = np.arange(len(self))[indices]
        lengths = self.lengths[indices]
        names = None if self.names is None else [self.names[i] for i in indices]
        steps = self.values if self.tensor is None else self.tensor
        return self.from_lengths(steps[spans(self.offsets[indices], lengths)], lengths, names=names)

    def align(self, other: Any, what: str) -> Values:
        """Something for each step, given as many sequences or by the input's rows, in the order of `values`."""
        given, many = read(other)
        if many and not np.array_equal(given.offsets, self.offsets):
            raise InputError(
                f"the {what} have the lengths [{listing(given.lengths)}], and the data [{listing(self.lengths)}]"
            )
        if len(given.values) != len(self.values):
            raise InputError(f"there are {len(given.values):,} {what} for {len(self.values):,} steps")
        return given.values if many or self.rows is None else given.values[self.rows]

    def name(self, i: int) -> str:
        """Sequence i, in words."""
        return f"sequence {i if self.names is None else quote(self.names[i])}"

    def place(self, step: int) -> str:
        """One of all the steps, in words."""
        i = int(np.searchsorted(self.offsets, step, side="right")) - 1
        return f"position {step - self.offsets[i]} of {self.name(i)}"

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, i: int | slice) -> Any:
        if isinstance(i, slice):
            return self.take(i)
        i = range(len(self))[operator.index(i)]
        if self.tensor is not None:
            return self.tensor[self.offsets[i] : self.offsets[i + 1]]
        steps = self.values[self.offsets[i] : self.offsets[i + 1]]
        if isinstance(steps, Frame):
            return {name: np.asarray(steps.column(name)) for name in steps.names}
        return np.asarray(steps)

    def __iter__(self) -> Iterator[Any]:
        # A frame's columns are converted once.
        whole = self.like(self.values[:]) if self.tensor is None and isinstance(self.values, Frame) else self
        return map(whole.__getitem__, range(len(self)))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        steps = np.asarray(self.values, dtype)
        if self.rows is None:
            return steps.copy() if copy else steps
        restored = np.empty_like(steps)
        restored[self.rows] = steps
        return restored

    def __repr__(self) -> str:
        return f"<Sequences: {len(self):,} sequences, {self.offsets[-1]:,} steps>"


def _steps(x: Any) -> Values:
    """One sequence's observations, left on the GPU if they are there."""
    return x.detach() if on_device(x) and x.ndim else plain(x)


def _as_list(names: Any) -> list[Any]:
    return [] if names is None else list(names) if isinstance(names, list | tuple) else [names]


def one(x: Any) -> Sequences:
    """A single sequence."""
    self = Sequences.__new__(Sequences)
    self._hold(values := _steps(x))
    self.offsets = _ends(len(values))
    return self


@functools.lru_cache(maxsize=256)
def _ends(length: int) -> Ints:
    return frozen(np.array((0, length)))


def read(data: Any, *, vectors: bool = False) -> tuple[Sequences, bool]:
    """The data as `Sequences`, and whether it was given as many.

    If the observations are `vectors`, a list of flat lists is one sequence of them.
    """
    if type(data) is np.ndarray:
        return one(data), False
    if isinstance(data, Sequences):
        return data, True
    if isinstance(data, Iterator):
        data = list(data)
    if isinstance(data, list | tuple) and is_nested(first := next((item for item in data if item is not None), None)):
        if (
            vectors
            and not any(map(_has_rows, itertools.islice(filter(_not_empty, data), 1)))
            and any(map(_not_empty, data))
        ):
            return one(data), False
        for i, item in enumerate(data):
            if not (is_nested(item) or isinstance(item, str)):
                raise InputError(
                    f"item {i} of the data is {quote(item)}, but another is a whole sequence, {quote(first)}"
                )
        return Sequences(data), True
    return one(data), False


def _not_empty(item: Any) -> bool:
    return is_nested(item) and len(item) > 0


def _has_rows(item: Any) -> bool:
    values = plain(item)
    return isinstance(values, Frame) or np.ndim(values) > 1 or any(map(is_nested, np.asarray(values)))


def located(error: StepError, sequences: Sequences, many: bool) -> InputError:
    """The error, naming its sequence if there are many."""
    if many:
        error.place = sequences.place(error.position)
    return error
