"""Which sequences are asked for, and the columns of a table that this means."""

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from hmmlab.arrays import Floats, Ints
from hmmlab.columns import Labels
from hmmlab.display.words import counted
from hmmlab.emissions import Family
from hmmlab.errors import InputError
from hmmlab.io.layout import DATE, HEAD, key
from hmmlab.io.numbers import numbers
from hmmlab.io.sources import remark
from hmmlab.io.symbols import Kind, distinct, lookalikes
from hmmlab.io.tables import Table
from hmmlab.model import HMM
from hmmlab.quoting import listing, quote

_EVEN = 12  # rows


@dataclass(frozen=True)
class Request:
    """The options of `read` that say which sequences to take from a file."""

    model: HMM | None
    emissions: Any  # the model's, or as `fit` takes them
    columns: Sequence[str]
    by: Sequence[str]
    order: str | None
    wide: Sequence[str]
    chars: bool
    labels: str | None
    weights: str | None

    @property
    def roles(self) -> list[str]:
        """The columns that are not observations."""
        return [*self.by, *filter(None, [self.order, self.labels, self.weights])]

    @property
    def families(self) -> Mapping[str, Any]:
        """By column, if each has its own."""
        return self.emissions if isinstance(self.emissions, Mapping) else getattr(self.emissions, "families", {})

    def kind(self, column: str | None = None) -> Kind:
        if len(self.families) == 1 or column in self.families:
            return Kind.of(self.families.get(column or "", next(iter(self.families.values()))))
        return Kind.of(self.emissions)

    @property
    def remembered(self) -> list[str]:
        return list(map(str, self.families or (self.model and self.model.columns) or ()))


def expanded(table: Table, names: Sequence[str]) -> dict[str, str]:
    """Each column by the name that it was asked for. "a..z" is a range of columns."""
    found, columns = dict[str, str](), table.frame.columns
    for name in names:
        first, dots, last = name.partition("..")
        if dots and first and last and not table.named(name):
            a, b = columns.index(table.find(first)), columns.index(table.find(last))
            found |= {column: column for column in (columns[a : b + 1] if a <= b else columns[b : a + 1][::-1])}
        else:
            found[name] = table.find(name)
    return found


def spelt_out(table: Table, request: Request) -> Request:
    """The request, with a family for each column where it had one for a range of them."""
    if not isinstance(request.emissions, Mapping) or not any(".." in name for name in request.remembered):
        return request
    families = {name: own for names, own in request.families.items() for name in expanded(table, [str(names)])}
    return replace(request, emissions=families)


def chosen_columns(table: Table, request: Request) -> dict[Any, str]:
    """The observations' columns, by the names that a model knows them by."""
    remembered, family = request.remembered, request.emissions
    width = len(remembered) or (math.prod(family.shape) if isinstance(family, Family) else None)
    if request.columns or (remembered and table.headed):
        found = expanded(table, request.columns or remembered)
    else:
        roles = set(map(table.find, request.roles))
        names = [name for name in table.frame.columns if name not in roles]
        if len(names) > (width or 1) and "step" in table.frame.columns:  # as `write` names them
            names = [name for name in names if re.fullmatch(r"observation(_\d+)?", name)] or names
        if len(names) > (width or 1):
            names = [name for name in names if not is_index(table.frame[name])] or names
        if width and len(names) > width:
            names = [name for name in names if name != "state"]
        if len(names) > 1 and width is None and request.kind().symbolic:
            raise InputError(f"{table.name}: the observations could be any of {listing(names, 30)}; {_advice(table)}")
        found = {name: name for name in names}
    if not found or (width and len(found) != width):
        raise InputError(
            f"{table.name}: the observations should be {counted(width or 1, 'column')}, "
            f"not [{listing(list(found), 30)}]; {_advice(table)}"
        )
    spelt = {key(name): column for name, column in found.items()}
    if remembered and spelt.keys() == set(map(key, remembered)) and len(spelt) == len(found):
        found = {name: found.get(name, spelt[key(name)]) for name in remembered}
    known_as = (request.model.columns if request.model else None) or remembered or found
    return dict(zip(known_as, found.values(), strict=True))


def _advice(table: Table) -> str:
    rows = "wide=" if table.headed else 'format="text" and separator='
    return f"say which with column=, or if each row is a sequence give {rows}"


def is_index(cells: pl.Series) -> bool:
    """Whether a column is empty, or holds dates, or counts the rows."""
    return cells.null_count() == len(cells) or _holds_dates(cells) or _counts_rows(cells)


def clock_in(table: Table) -> str | None:
    """Among the first columns, that of dates; or else the last counter, as a year comes after a row's number."""
    first = table.frame.get_columns()[:3]
    clocks = itertools.chain(filter(_holds_dates, first), filter(_counts_rows, reversed(first)))
    written = table.frame.columns[:2] == ["sequence", "step"]  # by `write`; this counter begins again
    return next((cells.name for cells in clocks), "step" if written else None)


def _holds_dates(cells: pl.Series) -> bool:
    spelt = cells.dtype == pl.String and all(DATE.fullmatch(cell or "") for cell in cells.head(HEAD))
    return spelt or cells.dtype.is_temporal()


def _counts_rows(cells: pl.Series) -> bool:
    """Whether it rises by ones or, over more rows than chance allows, by any even step, as a clock does."""
    head = cells.head(HEAD)
    if len(head) <= 3 or not (head.dtype == pl.String or head.dtype.is_numeric()):
        return False
    steps = np.diff(head.cast(pl.Float64, strict=False).clip(-1e300, 1e300).to_numpy())
    step = steps[0] if len(head) >= _EVEN else 1
    return bool(step > 0 and (np.abs(steps - step) <= 1e-6 * step).all())


def ids_in(table: Table, name: str) -> tuple[Labels, Ints]:
    """A column that names sequences, as runs of rows: the name of each, and its length."""
    cells = table.frame[table.find(name)]
    lengths, values = cells.rle().struct.unnest()
    ids = distinct(values)
    blank = np.array([not name for name in ids.names])[ids.codes]
    if blank.any():
        row = int(lengths.head(int(blank.argmax())).sum())
        raise InputError(f"{table.place(cells.name)(row)}: the row does not say which sequence it belongs to")
    if len(ids.names) < 100_000 and (pairs := lookalikes(ids.names)):
        remark(f"{table.name}: {listing(pairs[0])} in {quote(name)} look alike, but are different sequences")
    return ids, lengths.to_numpy().astype(np.int64)


def weights_in(table: Table, name: str) -> Floats:
    place = table.place(column := table.find(name))
    weights = numbers(table.frame[column], place, table.decimal).cast(pl.Float64).to_numpy()
    if len(bad := np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))):
        raise InputError(f"{place(int(bad[0]))}: a weight must be a number, 0 or more")
    return weights
