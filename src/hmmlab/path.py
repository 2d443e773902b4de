"""Paths through the states: decoded, or sampled."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from hmmlab.arrays import Ints
from hmmlab.engine.tensors import host
from hmmlab.sequences import Sequences, read
from hmmlab.vocabulary import Vocabulary


class Segment(NamedTuple):
    """Steps `start` to `end - 1` are all in the state of this name."""

    start: int
    end: int
    state: Any


class SequenceSegment(NamedTuple):
    """A `Segment` of one of many sequences, which is given by its name or else its number."""

    sequence: Any
    start: int
    end: int
    state: Any


class Runs(NamedTuple):
    """Segments as four arrays of numbers."""

    sequence: Ints
    start: Ints
    end: Ints
    state: Ints


@dataclass(frozen=True, eq=False)
class _States:
    states: Any
    """Each step's state, as an int32 code: an array (a tensor, for data on a GPU), or `Sequences` for many."""
    names: Vocabulary = field(repr=False)

    @cached_property
    def labels(self) -> Any:
        """Each step's state, by name."""
        if isinstance(self.states, Sequences):
            return self.states.like(self.names.decode(np.asarray(self.states.values)))
        return self.names.decode(host(self.states))

    def runs(self) -> Runs:
        """The segments as arrays, which suits millions of them."""
        sequences, _ = read(self.states)
        states, offsets = np.asarray(sequences.values), sequences.offsets
        begins = np.ones(len(states) + 1, np.bool_)
        np.not_equal(states[1:], states[:-1], out=begins[1:-1])
        begins[offsets] = True
        edges = np.flatnonzero(begins)
        owners = np.searchsorted(offsets, edges[:-1], side="right") - 1
        return Runs(owners, edges[:-1] - offsets[owners], edges[1:] - offsets[owners], states[edges[:-1]])

    def segments(self) -> list[Any]:
        """Each run of one state, as (start, end, state), or (sequence, start, end, state) for many sequences."""
        owners, starts, ends, codes = self.runs()
        columns = starts.tolist(), ends.tolist(), self.names.decode(codes).tolist()
        if not isinstance(self.states, Sequences):
            return list(map(Segment, *columns))
        names = range(len(self.states)) if self.states.names is None else self.states.names
        return list(map(SequenceSegment, [names[i] for i in owners.tolist()], *columns))


@dataclass(frozen=True, eq=False)
class Path(_States):
    """A state for each step."""

    log_prob: Any
    """log P(path, observations): a float, or an array for many sequences."""


@dataclass(frozen=True, eq=False)
class Sample(_States):
    """A sequence drawn from a model, with the states that produced it."""

    observations: Any
