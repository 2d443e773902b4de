"""What `fit` and `select` ask of the user's data, whether this process holds it or others do."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hmmlab import checks
from hmmlab.arrays import Bools, Floats, Ints
from hmmlab.engine.inputs import Counts
from hmmlab.errors import StepError
from hmmlab.learning.dataset import Dataset, Estimate, Source
from hmmlab.learning.template import read_unaided, template
from hmmlab.model import HMM
from hmmlab.sequences import Sequences, located


class Held(ABC):
    """Sequences as they were given, with their known states if there are any."""

    @property
    @abstractmethod
    def lengths(self) -> Ints:
        """Of each sequence."""

    @abstractmethod
    def take(self, chosen: Bools) -> "Held":
        """Some of the sequences."""

    @abstractmethod
    def beginning(self, steps: int) -> "Held":
        """The first steps of the only sequence."""

    @abstractmethod
    def labelled(self, labels: Any) -> "Held":
        """The same sequences with `fit`'s labels."""

    @abstractmethod
    def template(self, states: Any, emissions: Any, topology: Any, end: bool) -> HMM:
        """The model that a search starts from."""

    @abstractmethod
    def source(self, model: HMM, weights: Any, unknown: str, ties: Sequence[Sequence[int]]) -> Source:
        """The data checked and encoded for the model, without the sequences of weight 0."""

    @abstractmethod
    def log_likelihood(self, model: HMM, *, unknown: str = "error") -> Floats:
        """log P(sequence), for each."""


class Counted(Dataset):
    """Sequences whose states are all known. Each has only one path, along which to count."""

    def expect(self, estimate: Estimate) -> tuple[float, Counts]:
        return self.count_best(estimate)

    def log_likelihood(self, estimate: Estimate) -> float:
        return self.count_best(estimate)[0]


@dataclass(frozen=True, eq=False)
class Local(Held):
    sequences: Sequences
    many: bool
    labels: Any = None  # in the order of the sequences' values

    @property
    def lengths(self) -> Ints:
        return self.sequences.lengths

    def take(self, chosen: Bools) -> "Local":
        return Local(self.sequences.take(chosen), True)

    def beginning(self, steps: int) -> "Local":
        return Local(Sequences.from_lengths(self.sequences.values[:steps], [steps]), True)

    def labelled(self, labels: Any) -> "Local":
        return Local(self.sequences, self.many, self.sequences.align(labels, "labels"))

    def template(self, states: Any, emissions: Any, topology: Any, end: bool) -> HMM:
        return template(self.sequences, self.many, states, self.labels, emissions, topology, end)

    def dataset(self, model: HMM, unknown: str, ties: Sequence[Sequence[int]]) -> Dataset:
        """All the sequences, encoded, with weights of 1."""
        sequences, many = self.sequences, self.many
        encoded = model.encode_sequences(sequences, many, unknown)
        try:
            codes = None if self.labels is None else model.names.encode(self.labels)
        except StepError as error:
            raise located(error, sequences, many) from None
        kind = Counted if codes is not None and codes.max(initial=0) < model.n_states else Dataset
        return kind(encoded, sequences.offsets, np.ones(len(sequences)), codes, sequences, many, ties)

    def source(self, model: HMM, weights: Any, unknown: str, ties: Sequence[Sequence[int]]) -> Source:
        return weighted(self.dataset(model, unknown, ties), weights)

    def log_likelihood(self, model: HMM, *, unknown: str = "error") -> Floats:
        return model.log_likelihood(self.sequences, unknown=unknown)


def held(data: Any, emissions: Any) -> Held:
    """The data, read as the emissions suggest: a family, or else what `fit` takes for one."""
    return data if isinstance(data, Held) else Local(*read_unaided(data, emissions))


def weighted(data: Source, weights: Any) -> Source:
    """The sequences with `fit`'s weights, without those of weight 0."""
    if weights is None:
        return data
    shares = checks.weights(weights, len(data.lengths))
    return data.take(np.flatnonzero(shares), shares[shares > 0])
