"""Observations as users hold them, turned into one of three plain forms: an array, `Labels` or a `Frame`."""

import itertools
import math
import sys
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from hmmlab.arrays import Array, Floats, Ints
from hmmlab.engine.recode import index_type, recode
from hmmlab.engine.settings import thread_count
from hmmlab.engine.tensors import host
from hmmlab.engine.threads import spread
from hmmlab.errors import InputError, StepError
from hmmlab.quoting import listing, quote

_CHUNK = 2**20  # steps at a time, where NumPy would otherwise widen them all to 64 bits
_SHARE = 2**17  # strings that are worth a thread
_LATIN = tuple(map(chr, range(256)))


@dataclass(frozen=True, eq=False)
class Labels:
    """A column whose step t is names[codes[t]]. Names may be unused, repeated, or None for missing."""

    codes: Ints
    names: Sequence[Any]

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, steps: slice | Array) -> "Labels":
        return Labels(self.codes[steps], self.names)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(objects(self.names)[self.codes], dtype)

    def counts(self) -> Ints:
        """How often each name occurs."""
        counts = np.zeros(len(self.names), np.int64)
        for first in range(0, len(self.codes), _CHUNK):
            counts += np.bincount(self.codes[first : first + _CHUNK], minlength=len(counts))
        return counts

    def used(self) -> list[Any]:
        """The distinct names that occur, missing apart."""
        present = itertools.compress(self.names, self.counts().tolist())
        return list(dict.fromkeys(name for name in present if not is_missing(name)))


Column: TypeAlias = Array | Labels


@dataclass(frozen=True, eq=False)
class Frame:
    """Named columns of one length. A data frame's columns are converted only when they are used."""

    sources: Mapping[Any, Any]
    length: int
    steps: slice | Array | None = None  # of the sources, if not all

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, steps: slice | Array) -> "Frame":
        return Frame.of({name: self.column(name)[steps] for name in self.sources})

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(np.column_stack([np.asarray(self.column(name)) for name in self.sources]), dtype)

    @classmethod
    def of(cls, sources: Mapping[Any, Any]) -> "Frame":
        lengths = {name: len(source) for name, source in sources.items()}
        if len(set(lengths.values())) > 1:
            raise InputError(f"the columns differ in length: {lengths}")
        return cls(sources, max(lengths.values(), default=0))

    @property
    def names(self) -> tuple[Any, ...]:
        return tuple(self.sources)

    def select(self, names: Iterable[Any]) -> "Frame":
        for name in (names := list(names)):
            if name not in self.sources:
                raise InputError(f"there is no column {name!r}; the columns are {listing(self.names)}")
        return Frame({name: self.sources[name] for name in names}, self.length, self.steps)

    def column(self, name: Any) -> Column:
        column = plain(self.select([name]).sources[name])
        assert not isinstance(column, Frame)
        return column if self.steps is None else column[self.steps]


Values: TypeAlias = Column | Frame


def objects(items: Sequence[Any]) -> Array:
    """A one-dimensional array of the items themselves: NumPy would turn [1, "a"] into strings."""
    return np.fromiter(items, object, len(items))


def is_missing(value: Any) -> bool:
    """None, NaN, and pandas' NA and NaT."""
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return True
    return isinstance(value, float | np.floating) and math.isnan(value)


def is_table(x: Any) -> bool:
    """Whether x is a Series or a data frame, of any library that Narwhals knows."""
    if not {"pandas", "polars", "pyarrow"} & sys.modules.keys():
        return False
    from narwhals import dependencies

    return bool(dependencies.is_into_series(x) or dependencies.is_into_dataframe(x))


def plain(x: Any) -> Values:
    """One sequence's observations, with no copy where they already are an array."""
    if (type(x) is np.ndarray and x.ndim) or isinstance(x, Labels | Frame):
        return x
    if isinstance(x, list | tuple):
        return objects(x)
    if isinstance(x, str | bytes):
        return _letters(x)
    if isinstance(x, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(x), np.nan if x.dtype.kind in "biuf" else None, x.data)  # type: ignore[arg-type]
    if isinstance(x, Mapping):
        return Frame.of(x)
    if is_table(x):
        return _from_table(x)
    if hasattr(x, "__array__") and np.ndim(x):
        return np.asarray(host(x))
    if isinstance(x, Iterable) and not isinstance(x, set | frozenset | np.ndarray):
        return objects(list(x))
    raise InputError(f"a sequence is a list, a string, an array, a Series or a data frame, not {quote(x)}")


def _letters(text: str | bytes) -> Labels:
    if isinstance(text, bytes) or text.isascii():
        return Labels(np.frombuffer(text if isinstance(text, bytes) else text.encode(), np.uint8), _LATIN)
    points = as_labels(np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32))
    return Labels(points.codes, [chr(point) for point in points.names])


def _from_table(native: Any) -> Values:
    import narwhals as nw

    table = nw.from_native(native, eager_only=True, allow_series=True)
    if isinstance(table, nw.DataFrame):
        return Frame({name: table.get_column(name).to_native() for name in table.columns}, len(table))
    if table.dtype.is_numeric() or table.dtype.is_temporal() or table.dtype == nw.Boolean:
        return np.asarray(table.to_numpy())
    count = min(thread_count(), len(table) // _SHARE)
    if count > 1 and table.dtype == nw.String and table.head(1024).n_unique() <= 256:  # many names merge slowly
        shares = [table[len(table) * i // count : len(table) * (i + 1) // count] for i in range(count)]
        return concatenate(spread(_from_series, shares))
    return _from_series(table)


def _from_series(table: Any) -> Column:
    """A Narwhals Series that does not hold numbers."""
    import narwhals as nw

    native = table.to_native()
    in_arrow = table.implementation.is_pyarrow() or getattr(native.dtype, "storage", "") == "pyarrow"
    if in_arrow and table.dtype == nw.String and len(table):
        import pyarrow as pa

        coded = pa.table([table.to_arrow()], ["x"])["x"].cast(pa.large_string()).dictionary_encode().combine_chunks()
        names = [*coded.dictionary.to_pylist(), None]
        return Labels(coded.indices.fill_null(len(names) - 1).to_numpy(), names)
    if table.implementation.is_pandas_like():
        import pandas as pd

        codes, names = (native.cat.codes, native.cat.categories) if native.dtype == "category" else pd.factorize(native)
        codes, names = np.asarray(codes), names.tolist()
        return Labels(codes, names) if codes.min(initial=0) >= 0 else Labels(codes + np.int32(1), [None, *names])
    if table.implementation.is_polars() and table.dtype in (nw.String, nw.Categorical, nw.Enum):
        import polars as pl

        if native.dtype == pl.String:
            native = native.cast(pl.Categorical(pl.Categories.random()))
            lookup = dict(enumerate(native.dtype.categories.to_series().to_list()))
        else:  # its categories may be shared with other columns, and many
            names = native.drop_nulls().unique()
            lookup = dict(zip(names.to_physical().to_list(), names.to_list(), strict=True))
        size = max(lookup, default=-1) + 1
        codes = native.to_physical().cast(pl.UInt32).fill_null(size).to_numpy()
        return Labels(codes, [lookup.get(code) for code in range(size + 1)])
    return objects(table.to_list())


def as_labels(column: Column) -> Labels:
    """A one-dimensional column as codes and Python values."""
    if isinstance(column, Labels):
        return column
    if column.dtype.kind == "b":
        return Labels(column.view(np.uint8), [False, True])
    if column.dtype.kind in "iu" and len(column) > 64:
        low, high = int(column.min()), int(column.max())
        if 0 <= low <= high < max(256, len(column) // 8):
            return Labels(column, range(high + 1))
    if column.dtype.kind in "iufMm":
        names, codes = np.unique(column, return_inverse=True)
        return Labels(codes, names.tolist())
    code_of: defaultdict[Any, int] = defaultdict(itertools.count().__next__)
    try:
        return Labels(_looked_up(code_of, column.astype(object, copy=False)), list(code_of))
    except TypeError:
        position = next(t for t, item in enumerate(column) if type(item).__hash__ is None or isinstance(item, tuple))
        raise StepError(f"{quote(column[position])} is not a single symbol", position) from None


def _looked_up(code_of: Mapping[Any, int], items: Array) -> Ints:
    try:  # the quickest way to collect numbers, while they fit in a byte
        return np.frombuffer(bytearray(map(code_of.__getitem__, items.flat)), np.uint8)
    except ValueError:
        return np.fromiter(map(code_of.__getitem__, items.flat), np.int32, len(items))


def as_numbers(values: Values) -> Array:
    """A numeric array with a row for each step, and NaN for what is missing. A numeric one is not copied."""
    if isinstance(values, Frame):
        columns = []
        for name in values.names:
            try:
                columns.append(as_numbers(values.column(name)))
            except StepError as error:
                raise error.in_column(name) from None
        return columns[0] if len(columns) == 1 else np.column_stack(columns)
    array = np.asarray(values)
    if array.dtype.kind in "biuf":
        return array
    if array.dtype.kind != "O" and array.size:
        raise StepError(f"{quote(array.flat[0])} is not a number", 0)
    try:
        numbers = np.array(array.tolist())
    except ValueError:  # rows of different lengths, or a missing row
        return _one_by_one(array)
    return numbers if numbers.dtype.kind in "biuf" else _one_by_one(array)


def _one_by_one(rows: Array) -> Floats:
    shape = next((np.shape(row) for row in rows if not is_missing(row)), ())
    numbers = np.full((len(rows), *shape), np.nan)
    cells = numbers.reshape(len(rows), -1)
    for t, row in enumerate(rows):
        if is_missing(row):
            continue
        items = list(row) if is_nested(row) else [row]
        if len(items) != cells.shape[1]:
            raise StepError(f"the observation has {len(items)} numbers, not {cells.shape[1]},", t)
        for i, item in enumerate(items):
            if not is_missing(item):
                if isinstance(item, str | bytes | complex) or not hasattr(item, "__float__"):
                    raise StepError(f"{quote(item)} is not a number", t)
                try:
                    cells[t, i] = item
                except OverflowError:
                    raise StepError(f"{quote(item)} is too large a number", t) from None
    return numbers


def is_nested(item: Any) -> bool:
    """Whether an item of a list holds several values."""
    if item is None or isinstance(item, str | bytes | int | float | np.generic):
        return False
    return (
        isinstance(item, list | tuple | range | Mapping | Labels | Frame)
        or bool(getattr(item, "ndim", 0))
        or is_table(item)
    )


def concatenate(parts: Sequence[Values]) -> Values:
    """Several sequences' observations, end to end."""
    parts = [part for part in parts if len(part)] or parts[:1] or [np.empty(0)]
    first = parts[0]
    if len(parts) == 1:
        return first
    frames = [part for part in parts if isinstance(part, Frame)]
    if frames:
        if len(frames) < len(parts):
            raise InputError("some of the sequences are data frames and some are not")
        shared = [name for name in frames[0].names if all(name in frame.sources for frame in frames)]
        return Frame.of({name: concatenate([frame.column(name) for frame in frames]) for name in shared})
    labels = [part for part in parts if isinstance(part, Labels)]
    if len(labels) == len(parts):
        if all(part.names is labels[0].names for part in labels):
            return Labels(np.concatenate([part.codes for part in labels]), labels[0].names)
        names = as_labels(objects([name for part in labels for name in part.names]))
        firsts = itertools.accumulate((len(part.names) for part in labels), initial=0)
        lookup: Ints = np.append(names.codes, [0, 0]).astype(index_type(len(names.names)))
        codes = [
            recode(part.codes, 0, lookup[i : i + len(part.names) + 2])[0]
            for i, part in zip(firsts, labels, strict=False)
        ]
        return Labels(np.concatenate(codes), names.names)
    arrays = [np.asarray(part) for part in parts]
    if len({array.shape[1:] for array in arrays}) > 1:
        return objects([row for array in arrays for row in array.tolist()])
    kinds = {array.dtype.kind for array in arrays}
    return np.concatenate(arrays, dtype=None if len(kinds) == 1 or kinds <= set("biuf") else object)
