"""What the engine is given, and what it gives back: arrays, with no names."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from hmmlab.arrays import Array, Floats, Ints, log
from hmmlab.engine.tensors import host

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Matrix: TypeAlias = "Floats | csr_array[np.float64, tuple[int, int]]"

Statistics: TypeAlias = tuple[Any, ...]
"""Sufficient statistics, which add up over any split of the data: arrays, objects with + and *, or tuples."""

Collect: TypeAlias = Callable[[Array, Floats], Statistics]
"""The statistics of n observations, given (n, K) weights."""


def scaled(statistics: Statistics, factor: float) -> Statistics:
    return tuple(scaled(x, factor) if isinstance(x, tuple) else x * factor for x in statistics)


def added(a: Statistics, b: Statistics) -> Statistics:
    return tuple(added(x, y) if isinstance(x, tuple) else x + y for x, y in zip(a, b, strict=True))


class Edges(NamedTuple):
    """The possible transitions, sorted by source and then by target."""

    sources: Ints
    targets: Ints
    probs: Floats


@dataclass(frozen=True, eq=False)
class Chain:
    """The hidden Markov chain. A sparse matrix is in canonical form and stores no zeros."""

    start: Floats
    transitions: Matrix
    end: Floats | None = None
    layouts: dict[Any, Any] = field(default_factory=dict, repr=False)
    """Each back end's own arrangements of the matrix, made when first needed."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Chain, (self.start, self.transitions, self.end)

    @cached_property
    def log_start(self) -> Floats:
        return log(self.start)

    @cached_property
    def log_end(self) -> Floats:
        """Zeros, for a chain that may stop anywhere."""
        return np.zeros(len(self.start)) if self.end is None else log(self.end)

    @cached_property
    def unending(self) -> "Chain":
        """The same moves, for questions about a sequence that is still going on."""
        return Chain(self.start, self.transitions, None, self.layouts)

    @cached_property
    def n_edges(self) -> int:
        matrix = self.transitions
        return int(np.count_nonzero(matrix != 0) if isinstance(matrix, np.ndarray) else matrix.nnz)

    @cached_property
    def edges(self) -> Edges:
        matrix, states = self.transitions, len(self.start)
        if isinstance(matrix, np.ndarray):
            places = np.flatnonzero(matrix != 0)
            return Edges(places // states, places % states, matrix.ravel()[places])
        sources = np.repeat(np.arange(states), np.diff(matrix.indptr))
        return Edges(sources, matrix.indices.astype(np.int64), matrix.data)

    @cached_property
    def one_way(self) -> bool:
        """Whether the states, of which there are several, are only ever passed from left to right."""
        size = len(self.start)
        return (
            size > 1
            and 2 * self.n_edges <= size * (size + 1)
            and bool((self.edges.sources <= self.edges.targets).all())
        )

    @cached_property
    def dense(self) -> Floats:
        return self.transitions if isinstance(self.transitions, np.ndarray) else self.transitions.toarray()

    def on_edges(self, values: Floats) -> Matrix:
        """A matrix of the same kind as `transitions`, with a value for each of `edges`."""
        matrix = self.transitions
        if isinstance(matrix, np.ndarray):
            result = np.zeros(matrix.shape)
            result[self.edges.sources, self.edges.targets] = values
            return result
        return type(matrix)((values, matrix.indices, matrix.indptr), shape=matrix.shape)


@dataclass(frozen=True, eq=False)
class Table:
    """V distinct observations, and the (V, K) log-likelihood of each in each state."""

    values: Array
    logs: Floats
    layouts: dict[Any, Any] = field(default_factory=dict, repr=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return Table, (self.values, self.logs)


class Tabulated(NamedTuple):
    """Evidence from discrete data: each step's row of a table. The index is uint8 or int32, and in range."""

    table: Table
    rows: Ints


class Computed(NamedTuple):
    """Evidence that is worked out a block at a time, from each step's row of `values`.

    `log_density` maps n rows to (n, K) log-likelihoods, none of them NaN or +inf. It is called from
    several threads. Column-major results save a copy.
    """

    values: Array
    log_density: Callable[[Array], Floats]
    portable: bool = False
    """Whether `log_density`, and the E-step's `collect`, also take tensors on a GPU."""


Evidence: TypeAlias = Tabulated | Computed
"""Its `rows` or `values` must not change, as a GPU keeps its copy. They may be a tensor that is already there."""


def data_of(evidence: Evidence) -> Array:
    """The array that has a row for each step."""
    return evidence.rows if isinstance(evidence, Tabulated) else evidence.values


def with_data(evidence: Evidence, data: Array) -> Evidence:
    """The same kind of evidence, from other steps."""
    if isinstance(evidence, Tabulated):
        return Tabulated(evidence.table, data)
    return Computed(data, evidence.log_density, evidence.portable)


def on_host(evidence: Evidence) -> Evidence:
    return with_data(evidence, host(data_of(evidence)))


def logs_at(evidence: Evidence, steps: slice | Ints) -> Floats:
    """The (n, K) log-likelihoods of some steps."""
    if isinstance(evidence, Tabulated):
        return evidence.table.logs[evidence.rows[steps]]
    return evidence.log_density(evidence.values[steps])


def part(evidence: Evidence, steps: slice | Ints) -> Evidence:
    """The evidence of some steps."""
    return with_data(evidence, data_of(evidence)[steps])


class Counts(NamedTuple):
    """The E-step's expected counts, summed over the sequences with their weights."""

    start: Floats
    transitions: Matrix
    end: Floats
    emissions: Statistics

    def plus(self, other: "Counts") -> "Counts":
        """The counts of both parts of the data together."""
        return Counts(*added(self, other))
