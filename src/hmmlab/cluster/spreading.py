"""`spread`: from the user's data to partitions of whole sequences on the workers."""

import contextlib
import functools
import os
import warnings
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from hmmlab import checks
from hmmlab.arrays import Ints
from hmmlab.cluster import frames
from hmmlab.cluster.census import Census, Piece, census, require_same_columns, require_same_kinds
from hmmlab.cluster.data import LabelColumn, Spread
from hmmlab.cluster.partitions import Partitions, balanced, distributed, for_workers, results, start, wait
from hmmlab.cluster.regrouping import regroup
from hmmlab.cluster.workers import limit_polars
from hmmlab.errors import InputError
from hmmlab.io.layout import free_name
from hmmlab.io.reading import read
from hmmlab.io.sources import DataWarning
from hmmlab.learning.holding import Local
from hmmlab.quoting import quote
from hmmlab.sequences import Sequences

_PATIENCE = 10  # seconds for a scheduler to answer
_REMARKS = 10  # warnings that are passed on: a thousand files may earn the same one


@contextlib.contextmanager
def connect(address: str) -> Iterator[Any]:
    """A Dask client of the scheduler at this address, such as "tcp://127.0.0.1:8786"."""
    try:
        client = distributed.Client(address, timeout=_PATIENCE, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"there is no Dask scheduler at {quote(address)}: {error}") from None
    with contextlib.closing(client):
        yield client


def spread(source: Any, *, client: Any = None, partitions: int | None = None, **options: Any) -> Spread:
    """The sequences of `source`, whole, in partitions on the workers of a Dask cluster.

    Args:
        source: `Sequences`; a Dask data frame; or a path or several, which the workers read.
        client: A `distributed.Client`. By default, the current one.
        partitions: The most that there may be. By default, one for each worker.
        options: For files, those of `read`. For a data frame, those of `Sequences.from_frame`, and `labels`.
    """
    try:
        client = client or distributed.Client.current()
    except ValueError:
        raise InputError("there is no cluster: pass client=distributed.Client(...)") from None
    homes = sorted(client.nthreads())
    if not homes:
        raise InputError("the cluster has no workers; if they are starting, call client.wait_for_workers(n) first")
    count = len(homes) if partitions is None else checks.whole(partitions, "partitions", 1)
    limit_polars(client)
    if isinstance(source, Sequences):
        if options:
            raise InputError(f"{min(options)}= is for files and data frames, and these are Sequences already")
        return _from_sequences(client, source, count, homes)
    if hasattr(source, "to_delayed") and hasattr(source, "npartitions") and hasattr(source, "index"):
        frame, roles = frames.prepared(source, **options)
        own = client.compute(frame.to_delayed())
        pieces = start(client, frames.load, zip(own), [(roles, i) for i in range(len(own))])
        pieces = regroup(client, pieces, _counted(client, pieces), roles.build, count, homes)
        return _settled(client, pieces, _counted(client, pieces), roles.labels)
    return _from_files(client, _paths(source), options, count, homes)


def _from_sequences(client: Any, source: Sequences, count: int, homes: Sequence[str]) -> Spread:
    bounds, lengths = balanced(source.lengths, count), source.lengths
    names = range(len(source)) if source.names is None else source.names
    parts = [
        Sequences.from_lengths(source.values[source.offsets[a] : source.offsets[b]], lengths[a:b], names=names[a:b])
        for a, b in pairwise(bounds.tolist())
    ]
    futures = start(client, Local, [()] * len(parts), [(part, True) for part in parts], homes)
    wait(futures)
    outline = Sequences.from_lengths(np.broadcast_to(0, len(source.values)), lengths)
    outline.rows = source.rows
    labels, weights = getattr(source, "labels", None), getattr(source, "weights", None)
    return Spread(Partitions(client, futures, bounds), lengths, source.names, labels, weights, outline)


def _paths(source: Any) -> list[str]:
    paths = [source] if isinstance(source, str | os.PathLike) else list(source) if isinstance(source, Iterable) else []
    if hasattr(source, "columns") or not paths or not all(isinstance(path, str | os.PathLike) for path in paths):
        raise InputError(f"spread takes hl.Sequences, a Dask data frame or the paths of files, not {quote(source)}")
    if "-" in paths:
        raise InputError("the workers cannot read standard input: give them a file")
    return [os.fspath(path) for path in paths]


def _from_files(client: Any, paths: list[str], options: dict[str, Any], count: int, homes: Sequence[str]) -> Spread:
    paths, model = for_workers(client, paths), options.get("model")
    found = []
    if options.get("by") and not options.get("wide") and not options.get("chars"):  # a sequence may span files
        pieces = start(client, _read, [()] * len(paths), [([path], options, False) for path in paths])
        found = _counted(client, pieces)
        if not options.get("column") and not (model and model.columns):  # some of the rows could suggest others
            options = options | {"column": found[0].columns}
        pieces = regroup(client, pieces, found, functools.partial(read, **options), count, homes)
    else:
        (sizes,) = results(client, start(client, _sizes, [()], [(paths,)]))
        groups = [paths[a:b] for a, b in pairwise(balanced(sizes, count).tolist())]
        pieces = start(client, _read, [()] * len(groups), [(own, options, len(paths) > 1) for own in groups], homes)
    whole = _counted(client, pieces)
    require_same_columns([*found[:1], *whole])
    if model is None:
        require_same_kinds(whole)
    for remark in list(dict.fromkeys(remark for own in [*found, *whole] for remark in own.remarks))[:_REMARKS]:
        warnings.warn(remark, DataWarning, stacklevel=3)
    return _settled(client, pieces, whole, options.get("labels"))


def _sizes(paths: Sequence[str]) -> Ints:
    return np.array([Path(path).stat().st_size for path in paths])


def _read(paths: Sequence[str], options: dict[str, Any], several: bool) -> Piece:
    piece = Piece.of(lambda: read(paths, **options))
    data = piece.data
    if several and len(paths) == 1 and data.by_sequence is None and data.names is None:  # as if read with the others
        if len(data) > 1:
            data.by_sequence = pl.DataFrame({"file": [paths[0]] * len(data)})
        else:
            data.names = paths
        if (table := data.by_step) is not None:
            data.by_step = table.select(pl.lit(paths[0]).alias(free_name("file", table.columns)), pl.all())
    return piece


def _counted(client: Any, pieces: Sequence[Any]) -> list[Census]:
    return results(client, start(client, census, zip(pieces), [()] * len(pieces)))


def _settled(client: Any, pieces: Sequence[Any], found: Sequence[Census], labels: str | None) -> Spread:
    bounds = np.cumsum([0, *(len(own.lengths) for own in found)])
    named = all(own.names is not None for own in found)
    expected = zip(bounds.tolist(), found, strict=False)
    partitions = Partitions(client, pieces, bounds).derive(_partition, not named and bounds[-1] > 1, own=expected)
    wait(partitions.futures)
    return Spread(
        partitions,
        np.concatenate([own.lengths for own in found]),
        [name for own in found for name in own.names or ()] if named else None,
        None if labels is None else LabelColumn(labels),
        None if found[0].weights is None else np.concatenate([own.weights for own in found]),
    )


def _partition(piece: Piece, numbered: bool, expected: tuple[int, Census]) -> Local:
    """The partition, whose sequences may have to go by their numbers among all."""
    (first, found), data = expected, piece.data.like(piece.data.values)
    if not np.array_equal(data.lengths, found.lengths) or data.names != found.names:
        raise InputError(f"a lost partition was read again, and its source has changed: it begins in {found.origin}")
    if numbered:
        if data.names is not None:  # of text files with one sequence each, beside files with more
            data.by_sequence = pl.DataFrame({"file": data.names})
        data.names = range(first, first + len(data))
        if data.by_sequence is not None and data.by_sequence.width:
            data.keys = [free_name("sequence", data.by_sequence.columns)]
            data.by_sequence = data.by_sequence.with_columns(pl.Series(data.keys[0], data.names))
    return Local(data, True)
