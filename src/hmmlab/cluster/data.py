"""Sequences that live on the workers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import numpy as np

from hmmlab.arrays import Bools, Floats, Ints
from hmmlab.cluster import writing
from hmmlab.cluster.census import summary
from hmmlab.cluster.partitions import Partitions
from hmmlab.cluster.source import SpreadDataset, named, with_one_table
from hmmlab.cluster.template import template
from hmmlab.columns import Values
from hmmlab.display.words import counted
from hmmlab.errors import InputError
from hmmlab.files import PathLike
from hmmlab.io.results import Rows, per_sequence
from hmmlab.io.writing import format_of, write, write_rows
from hmmlab.learning.dataset import Dataset, Source
from hmmlab.learning.holding import Held, Local, weighted
from hmmlab.model import HMM
from hmmlab.quoting import quote
from hmmlab.sequences import Sequences, read

Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class LabelColumn:
    """Stands for the known states that the workers have read."""

    name: str


@dataclass(frozen=True, eq=False, repr=False)
class Spread(Held):
    """What `spread` returns: whole sequences, in partitions on the workers. `fit` and `select` take it as data.

    The workers forget the partitions when the last reference to it goes.
    """

    partitions: Partitions  # of `Local`
    _lengths: Ints
    names: Sequence[Any] | None = None
    """Of the sequences, in the order of every result."""
    labels: Any = None
    """The known states, for `fit(labels=)`, if a column of them was asked for."""
    weights: Floats | None = None
    """The sequences' weights, for `fit(weights=)`, if a column of them was asked for."""
    outline: Sequences | None = None  # the rows of a source that this process has seen
    has_labels: bool = False

    @property
    def lengths(self) -> Ints:
        return self._lengths

    def __len__(self) -> int:
        return len(self.lengths)

    def __iter__(self) -> NoReturn:
        raise InputError(
            "the data is on a cluster: use data.log_likelihood(model), data.decode(model, path) or data.map(function)"
        )

    def __repr__(self) -> str:
        return f"<Spread: {self._sizes()}>"

    def _sizes(self) -> str:
        sizes = {"sequence": len(self), "step": int(self.lengths.sum()), "partition": len(self.partitions)}
        return ", ".join(counted(count, what) for what, count in sizes.items())

    def name(self, i: int) -> str:
        """Sequence i, in words."""
        some, numbers = self.partitions.holding(np.array([i]))
        return str(some.ask(_apply, lambda sequences: sequences.name(int(numbers[0][0])))[0])

    def summary(self) -> str:
        """What was read, in one line: sequences, steps, partitions, symbols and missing values."""
        return f"{self._sizes()}, {summary(self.partitions)}"

    def map(self, function: Callable[[Sequences], Result]) -> list[Result]:
        """`function(sequences)` of each partition, computed where it is."""
        return self.partitions.ask(_apply, function)

    def log_likelihood(self, model: HMM, *, unknown: str = "error") -> Floats:
        """log P(sequence), for each."""
        return np.concatenate(self.map(lambda sequences: model.log_likelihood(sequences, unknown=unknown)))

    def write(self, function: Callable[[Sequences, Path], object], path: PathLike) -> list[Path]:
        """Have `function(sequences, file)` write a file for each partition, and return the files.

        For "states.csv" they are "states-1-of-4.csv" and so on. If any partition fails, none is written.
        """
        return writing.write(self.partitions, function, path)

    def score(self, model: HMM, path: PathLike, *, unknown: str = "error") -> list[Path]:
        """Write each sequence's log-likelihood, a file for each partition."""
        format = format_of(path)
        if format == "bed":
            raise InputError("scores are not segments, so they cannot be written as BED")

        def score(sequences: Sequences, file: Path) -> None:
            columns = {"steps": sequences.lengths, "log_likelihood": model.log_likelihood(sequences, unknown=unknown)}
            write_rows(Rows.of(per_sequence(sequences, columns)), file, format)

        return self.write(score, path)

    def decode(
        self, model: HMM, path: PathLike, *, probabilities: bool = False, segments: bool = False, unknown: str = "error"
    ) -> list[Path]:
        """Write the most probable paths as `hl.write` does, a file for each partition.

        Args:
            probabilities: Whether to add each state's posterior probability at each step.
            segments: Whether to write a row for each run of a state, and not for each step.
        """
        format = format_of(path)

        def decode(sequences: Sequences, file: Path) -> None:
            table = model.posterior(sequences, unknown=unknown) if probabilities else None
            write(
                model.viterbi(sequences, unknown=unknown), file, probabilities=table, segments=segments, format=format
            )

        return self.write(decode, path)

    # What `fit` and `select` ask.

    def take(self, chosen: Bools) -> "Spread":
        kept = np.flatnonzero(chosen)
        some, numbers = self.partitions.holding(kept)
        names = kept.tolist() if self.names is None else [self.names[i] for i in kept.tolist()]
        return Spread(some.derive(Local.take, own=numbers), self.lengths[kept], names)

    def beginning(self, steps: int) -> "Spread":
        return Spread(self.partitions.derive(Local.beginning, steps), np.array([steps]))

    def labelled(self, labels: Any) -> "Spread":
        if isinstance(labels, LabelColumn) and labels is self.labels:
            return replace(self, partitions=self.partitions.derive(_with_own_labels), has_labels=True)
        elsewhere = isinstance(labels, str | LabelColumn | Spread) or hasattr(labels, "dask")
        if self.outline is None and (elsewhere or not read(labels)[1]):
            raise InputError(
                f"the labels {quote(labels)} cannot be matched with rows that are on a cluster: name their column "
                'in spread(..., labels="state"), and pass labels=data.labels; or pass a list for each sequence'
            )
        outline = self.outline or Sequences.from_lengths(np.broadcast_to(0, self.lengths.sum()), self.lengths)
        known, offsets = outline.align(labels, "labels"), outline.offsets
        own = (known[offsets[at.start] : offsets[at.stop]] for at in self.partitions.slices)
        return replace(self, partitions=self.partitions.derive(_with_labels, own=own), has_labels=True)

    def template(self, states: Any, emissions: Any, topology: Any, end: bool) -> HMM:
        if not self.lengths.any():
            raise InputError("there is nothing to fit: the data is empty")
        filled, _ = self.partitions.holding(np.flatnonzero(self.lengths))
        return template(filled, int(self.lengths.sum()), states, emissions, topology, end)

    def source(self, model: HMM, weights: Any, unknown: str, ties: Sequence[Sequence[int]]) -> Source:
        datasets = self.partitions.derive(_dataset, model, unknown, ties)
        datasets, tabulated = with_one_table(datasets, model.emissions, int(self.lengths.sum()))
        return weighted(SpreadDataset(datasets, self.lengths, np.ones(len(self)), tabulated, self.has_labels), weights)


def _apply(data: Local, function: Callable[[Sequences], Result]) -> Result:
    return function(data.sequences)


def _with_labels(data: Local, labels: Values) -> Local:
    return replace(data, labels=labels)


def _with_own_labels(data: Local) -> Local:
    return data.labelled(vars(data.sequences)["labels"])


def _dataset(data: Local, model: HMM, unknown: str, ties: Sequence[Sequence[int]]) -> Dataset:
    dataset = data.dataset(model, unknown, ties)
    return replace(dataset, sequences=named(dataset.names))
