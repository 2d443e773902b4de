"""Putting together the sequences whose rows lie in several tables. Rows go from worker to worker."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hmmlab.arrays import Ints, spans
from hmmlab.cluster.census import Census, Piece
from hmmlab.cluster.partitions import balanced, start
from hmmlab.columns import as_labels, objects
from hmmlab.io.data import Data
from hmmlab.io.tables import Table


def regroup(
    client: Any,
    pieces: Sequence[Any],
    found: Sequence[Census],
    build: Callable[[Sequence[Table]], Data],
    count: int,
    homes: Sequence[str],
) -> list[Any]:
    """Futures of at most `count` pieces with whole sequences, in the order in which they first appear."""
    keys = [[None] * len(own.lengths) if own.names is None else own.names for own in found]
    numbers = as_labels(objects(list(itertools.chain.from_iterable(keys)))).codes
    lengths = np.bincount(numbers, np.concatenate([own.lengths for own in found])).astype(np.int64)
    bounds = balanced(lengths, count)
    targets = np.split(np.searchsorted(bounds, numbers, side="right") - 1, np.cumsum([len(own) for own in keys[:-1]]))
    moves = [(i, int(target)) for i, own in enumerate(targets) for target in np.unique(own)] or [(0, 0)]
    parcels = start(
        client,
        _rows,
        [[pieces[i]] for i, _ in moves],
        [[np.flatnonzero(targets[i] == target)] for i, target in moves],
    )
    inboxes: list[list[Any]] = [[] for _ in bounds[1:]]
    for (_, target), parcel in zip(moves, parcels, strict=True):
        inboxes[target].append(parcel)
    return start(client, _built, inboxes, [[build]] * len(inboxes), homes)


def _rows(piece: Piece, sequences: Ints) -> Table:
    """The rows of some sequences, in the table's order."""
    data, table = piece.data, piece.data.table
    assert table is not None
    steps = spans(data.offsets[sequences], data.offsets[sequences + 1] - data.offsets[sequences])
    rows, (source,) = steps if data.rows is None else np.sort(data.rows[steps]), table.sources
    lines = source.numbers.start + rows if isinstance(source.numbers, range) else source.numbers[rows]
    return replace(table, frame=table.frame[rows], sources=[source._replace(numbers=lines)])


def _built(*arguments: Any) -> Piece:
    *tables, build = arguments
    return Piece.of(lambda: build(tables))
