"""Pieces of work that stay on the workers, and the one way in which tasks are sent to them.

Nothing is scattered: each piece is the result of a task, so Dask can compute it again when its worker is lost.
"""

import functools
import os
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from hmmlab.arrays import Ints
from hmmlab.cluster.workers import computing
from hmmlab.engine.settings import Settings, current
from hmmlab.errors import InputError
from hmmlab.extras import needing

with needing("cluster"):
    import dask
    import distributed as distributed

_REFUSALS = (InputError, OSError)


@dataclass(frozen=True)
class _Task:
    """A function with the arguments that travel with it, closed so that Dask does not look inside them."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    settings: Settings

    def __call__(self, *pieces: Any) -> Any:
        """The result, or an error about the input: raised here, it would fill the logs, and in no fixed order."""
        if error := next((piece for piece in pieces if isinstance(piece, _REFUSALS)), None):
            return error
        try:
            with computing(distributed.get_worker(), self.settings):
                return self.function(*pieces, *self.arguments)
        except _REFUSALS as error:
            return error


def _call(task: _Task, pieces: Sequence[Any]) -> Any:
    return task(*pieces)


def start(
    client: Any,
    function: Callable[..., Any],
    pieces: Iterable[Sequence[Any]],
    arguments: Iterable[Sequence[Any]],
    homes: Sequence[str] = (),
) -> list[Any]:
    """A future of `function(*pieces[i], *arguments[i])` for each i, on each of the `homes` in turn if there are any."""
    name = f"hmmlab-{function.__name__.strip('_')}-{uuid.uuid4().hex}"
    tasks, inputs = [_Task(function, tuple(own), current()) for own in arguments], list(map(list, pieces))
    keys = [(name, i) for i in range(len(tasks))]
    # Dask would advise to scatter large arguments.
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
        if not homes:
            return list(client.map(_call, tasks, inputs, key=keys))
        submit = functools.partial(client.submit, _call, allow_other_workers=True)
        return [submit(tasks[i], inputs[i], key=key, workers=[homes[i % len(homes)]]) for i, key in enumerate(keys)]


def results(client: Any, futures: Sequence[Any]) -> list[Any]:
    """The futures' results, or the error about the input that comes first."""
    answers = client.gather(list(futures))
    if error := next((answer for answer in answers if isinstance(answer, _REFUSALS)), None):
        raise error
    return list(answers)


def wait(futures: Sequence[Any]) -> None:
    """Until each has succeeded or failed. Dask's own `wait` works only with the default client."""
    for future in futures:
        future.exception()


def for_workers(client: Any, paths: Sequence[str]) -> list[str]:
    """The paths, made absolute unless every worker has this process's working directory."""
    same = set(client.run(os.getcwd).values()) == {str(Path.cwd())}
    return [path if same else str(Path(path).absolute()) for path in paths]


@dataclass(frozen=True, eq=False)
class Partitions:
    """Partition i has the whole of sequences bounds[i] to bounds[i + 1] - 1."""

    client: Any
    futures: Sequence[Any]
    bounds: Ints

    def __len__(self) -> int:
        return len(self.futures)

    @property
    def slices(self) -> Iterator[slice]:
        """Each partition's sequences."""
        return (slice(a, b) for a, b in pairwise(self.bounds.tolist()))

    def derive(self, function: Callable[..., Any], *shared: Any, own: Iterable[Any] | None = None) -> "Partitions":
        """`function(partition, *shared)` for each, left on the workers. With `own`, its item is one more argument."""
        arguments = [shared] * len(self) if own is None else [(*shared, item) for item in own]
        return replace(self, futures=start(self.client, function, zip(self.futures), arguments))

    def ask(self, function: Callable[..., Any], *shared: Any, own: Iterable[Any] | None = None) -> list[Any]:
        """As `derive`, but the results come here, in order."""
        return results(self.client, self.derive(function, *shared, own=own).futures)

    def holding(self, sequences: Ints) -> tuple["Partitions", list[Ints]]:
        """The partitions of only these ascending sequences, and the sequences' numbers within each."""
        places = np.searchsorted(sequences, self.bounds)
        used = np.flatnonzero(np.diff(places)).tolist()
        some = Partitions(self.client, [self.futures[i] for i in used], np.unique(places))
        return some, [sequences[at] - self.bounds[i] for i, at in zip(used, some.slices, strict=True)]


def balanced(lengths: Ints, count: int) -> Ints:
    """The bounds of at most so many partitions, with nearly equal numbers of steps."""
    offsets = np.concatenate([[0], np.cumsum(lengths)])
    cuts = np.searchsorted((offsets[:-1] + offsets[1:]) / 2, np.arange(1, count) * offsets[-1] / count)
    steps, firsts = np.unique(offsets[cuts], return_index=True)  # no partition is left without a step
    return np.concatenate([[0], cuts[firsts][(steps > 0) & (steps < offsets[-1])], [len(lengths)]]).astype(np.int64)
