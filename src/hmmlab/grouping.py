"""The rows of a long table: which sequence each belongs to, and their order in time."""

from typing import Any

import numpy as np

from hmmlab.arrays import Array, Ints
from hmmlab.columns import Frame, Labels, as_labels, is_missing, objects
from hmmlab.errors import InputError
from hmmlab.quoting import listing


def groups_of(table: Frame, keys: list[Any]) -> tuple[Ints, list[Any] | None]:
    """Each row's sequence, numbered by first appearance, and the sequences' names."""
    if not keys:
        return np.zeros(len(table), np.int64), None
    labels = [_filled(table, key, as_labels(table.column(key))) for key in keys]
    codes = labels[0].codes
    for column in labels[1:]:
        codes = as_labels(codes.astype(np.int64) * len(column.names) + column.codes).codes
    runs = np.flatnonzero(np.concatenate([codes[:1] == codes[:1], codes[1:] != codes[:-1]]))
    _, first_runs, run_groups = np.unique(codes[runs], return_index=True, return_inverse=True)
    groups = np.repeat(np.argsort(np.argsort(first_runs))[run_groups], np.diff(runs, append=len(codes)))
    names = [np.asarray(column[runs[np.sort(first_runs)]]).tolist() for column in labels]
    return groups, names[0] if len(keys) == 1 else list(zip(*names, strict=True))


def _filled(table: Frame, name: Any, labels: Labels) -> Labels:
    missing = np.fromiter(map(is_missing, labels.names), np.bool_, len(labels.names))
    if missing.any() and (gaps := missing[labels.codes]).any():
        raise InputError(f"column {name!r} has no value in row {gaps.argmax()}")
    return labels


def times_of(table: Frame, name: Any) -> Array:
    """Something that sorts as the column does."""
    column = table.column(name)
    if isinstance(column, np.ndarray) and column.dtype.kind in "iufMm":
        if column.dtype.kind in "fMm" and (gaps := np.isnan(column)).any():
            raise InputError(f"column {name!r} has no value in row {gaps.argmax()}")
        return column
    labels = _filled(table, name, as_labels(column))
    names = [labels.used()[0] if is_missing(time) else time for time in labels.names] if len(labels) else []
    if not any(isinstance(time, str) for time in names):
        return np.asarray(np.argsort(np.argsort(objects(names)))[labels.codes])
    try:
        if all(len(str(time)) > 5 and str(time)[4] == "-" for time in names):
            return np.asarray(np.array(names, "datetime64")[labels.codes])
    except ValueError:
        pass
    raise InputError(
        f"column {name!r} is text ({listing(labels.used(), 3)}), which would sort letter by letter; "
        "convert it to numbers or dates"
    )


def sorted_rows(groups: Ints, times: Array | None) -> Ints | None:
    """The rows by sequence and time, or None if they are in that order."""
    ordered = groups[1:] >= groups[:-1]
    if times is not None:
        ordered &= (groups[1:] > groups[:-1]) | (times[1:] >= times[:-1])
    if ordered.all():
        return None
    return np.argsort(groups, kind="stable") if times is None else np.lexsort((times, groups))
