"""The data of a fit, as a `Dataset` in each partition. It makes the choices that one `Dataset` of it all would."""

import functools
import hashlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hmmlab.arrays import Array, Floats, Ints
from hmmlab.cluster.partitions import Partitions
from hmmlab.emissions import Categorical, Family
from hmmlab.emissions.base import Encoded
from hmmlab.engine.inputs import Counts
from hmmlab.learning.dataset import Dataset, Estimate
from hmmlab.learning.parts import Stretches, choose, unrepeated
from hmmlab.sequences import Sequences

_DIGEST = 16  # bytes: two of 10^12 different sequences share a digest with a chance of 10^-15


@dataclass(frozen=True, eq=False)
class SpreadDataset:
    partitions: Partitions
    lengths: Ints
    weights: Floats
    tabulated: bool
    labelled: bool

    @property
    def steps(self) -> int:
        return int(self.lengths.sum())

    def observations(self, family: Family) -> float:
        return float(sum(self.partitions.ask(_observations, family)))

    def log_likelihood(self, estimate: Estimate) -> float:
        return float(sum(self.partitions.ask(Dataset.log_likelihood, estimate)))

    def expect(self, estimate: Estimate) -> tuple[float, Counts]:
        return _summed(self.partitions.ask(_expect, estimate))

    def count_best(self, estimate: Estimate) -> tuple[float, Counts]:
        return _summed(self.partitions.ask(Dataset.count_best, estimate))

    def take(self, sequences: Ints, weights: Floats) -> "SpreadDataset":
        some, numbers = self.partitions.holding(sequences)
        taken = some.derive(_take, own=zip(numbers, (weights[at] for at in some.slices), strict=True))
        return replace(self, partitions=taken, lengths=self.lengths[sequences], weights=weights)

    def _keys(self) -> Iterator[bytes]:
        digests = b"".join(self.partitions.ask(_digests))
        return (digests[first : first + _DIGEST] for first in range(0, len(digests), _DIGEST))

    def distinct(self) -> "SpreadDataset":
        kept = unrepeated(self._keys, self.weights) if self.tabulated else None
        return self if kept is None else self.take(*kept)

    def _ask_of(self, stretches: Stretches, function: Callable[[Dataset, Stretches], Any]) -> list[Any]:
        some, numbers = self.partitions.holding(stretches.owners)
        own = (stretches.at(at)._replace(owners=owners) for at, owners in zip(some.slices, numbers, strict=True))
        return some.ask(function, own=own)

    def _lowest_labels(self, stretches: Stretches) -> Ints:
        return np.concatenate(self._ask_of(stretches, Dataset.lowest_labels))

    def part(self, steps: int, rng: np.random.Generator, *, ordered: bool) -> Dataset:
        stretches = choose(self.lengths, steps, rng, ordered, self._lowest_labels if self.labelled else None)
        if stretches is None:
            stretches = Stretches(np.arange(len(self.lengths)), np.zeros_like(self.lengths), self.lengths)
        return _joined(self._ask_of(stretches, _cut))


def _summed(answers: Sequence[tuple[float, Counts]]) -> tuple[float, Counts]:
    """In the partitions' order, so that the bits do not depend on which worker computed what, or when."""
    totals, counts = zip(*answers, strict=True)
    return float(sum(totals)), functools.reduce(Counts.plus, counts)


def _observations(data: Dataset, family: Family) -> float:
    return data.observations(family) if data.steps else 0


def _expect(data: Dataset, estimate: Estimate) -> tuple[float, Counts]:
    return data.expect(estimate)


def _take(data: Dataset, chosen: tuple[Ints, Floats]) -> Dataset:
    return data.take(*chosen)


def _digests(data: Dataset) -> bytes:
    return b"".join(hashlib.blake2b(key, digest_size=_DIGEST).digest() for key in data.keys())  # noqa: SIM118


def named(names: Sequence[Any]) -> Sequences:
    """Empty sequences, which lend a `Dataset` their names without the weight of their steps."""
    return Sequences.from_lengths(np.empty(0), np.zeros(len(names), np.int64), names=names)


def _cut(data: Dataset, stretches: Stretches) -> Dataset:
    part = data.cut(stretches)
    return replace(part, sequences=named(part.names), numbers=None)


def _joined(parts: Sequence[Dataset]) -> Dataset:
    def joined(arrays: Sequence[Any]) -> Any:
        return None if arrays[0] is None else np.concatenate(arrays)

    values, rows = zip(*(part.encoded for part in parts), strict=True)
    return replace(
        next((part for part in parts if type(part) is Dataset), parts[0]),  # `Counted` only if all are
        encoded=Encoded(joined(values) if rows[0] is None else values[0], joined(rows)),
        offsets=np.cumsum(joined([[0], *(part.lengths for part in parts)])),
        weights=joined([part.weights for part in parts]),
        labels=joined([part.labels for part in parts]),
        sequences=named(list(itertools.chain.from_iterable(part.names for part in parts))),
    )


def with_one_table(partitions: Partitions, family: Family, steps: int) -> tuple[Partitions, bool]:
    """The datasets, sharing the table of distinct observations that all the steps together would have, if any."""
    if isinstance(family, Categorical) or not family.DISCRETE or not steps:  # the symbols are the table, or none is
        return partitions, isinstance(family, Categorical)
    tables = partitions.ask(_table, family, steps)
    if all(table is not None for table in tables):
        values, rows = family.tabulate(np.concatenate(tables), steps)
        if rows is not None:
            lookups = np.split(rows, np.cumsum([len(table) for table in tables[:-1]], dtype=np.int64))
            return partitions.derive(_recode, family, steps, values, own=lookups), True
    return partitions.derive(_untabulate), False


def _table(data: Dataset, family: Family, steps: int) -> Array | None:
    if not data.steps:
        return data.encoded.values
    values, rows = family.tabulate(data.encoded.values, steps)
    return None if rows is None else values


def _recode(data: Dataset, family: Family, steps: int, table: Array, lookup: Ints) -> Dataset:
    values, rows = data.encoded
    if data.steps:
        lookup = lookup[family.tabulate(values, steps).rows]
    return replace(data, encoded=Encoded(table, lookup if rows is None else lookup[rows]))


def _untabulate(data: Dataset) -> Dataset:
    return replace(data, encoded=Encoded(data.encoded.by_step()))
