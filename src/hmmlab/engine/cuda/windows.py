"""Stretches of the data that fit on the card, with their evidence."""

import contextlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch

from hmmlab.arrays import Array, Ints, spans
from hmmlab.engine.cuda import device
from hmmlab.engine.cuda.tiles import Steps
from hmmlab.engine.inputs import Computed, Evidence, Table, Tabulated, data_of
from hmmlab.engine.pieces import Pieces
from hmmlab.engine.tensors import Tensor, host, is_tensor
from hmmlab.engine.threads import spread

BLOCK = 2**18  # log-likelihoods that the processor works on at a time


class Window(NamedTuple):
    """Some pieces, which lie within the steps `span`."""

    span: slice
    ids: Ints  # longest first
    pieces: Pieces  # those of `ids`
    packed: Tensor  # the same for `Lanes`, counting from the start of the span
    steps: Steps

    def empty(self, *shape: int, dtype: Any = torch.float64) -> Tensor:
        """A row for each step."""
        return self.packed.new_empty((self.span.stop - self.span.start, *shape), dtype=dtype)

    @contextlib.contextmanager
    def writing(self, out: Array | Tensor) -> Iterator[Tensor]:
        """The span's rows of a result, on the device. If `out` is not there, it gets those that the pieces own."""
        if is_tensor(out):
            yield out[self.span]
            return
        table = self.empty(*out.shape[1:], dtype=getattr(torch, out.dtype.name))
        yield table
        begin, owned = self.pieces.begin, self.pieces.length - 1 + self.pieces.closes
        first, stop = int(begin.min()), int((begin + owned).max())
        if stop - first == owned.sum():
            torch.from_numpy(out[first:stop]).copy_(table[first - self.span.start : stop - self.span.start])
        else:
            at = spans(begin, owned)
            out[at] = host(table[device.upload(at - self.span.start, table.device)])


def blocks(count: int, states: int) -> list[slice]:
    """So many steps, in shares for the processor's threads."""
    size = BLOCK // states + 1
    return [slice(first, first + size) for first in range(0, count, size)]


class Windows:
    """Shares pieces out into windows. Data that fits has one window, whose evidence is worked out once."""

    def __init__(self, evidence: Evidence, states: int) -> None:
        self.evidence, self.states, self.data = evidence, states, data_of(evidence)
        self.place = device.place(self.data)
        self.most = max(device.room(self.place) // max(states, *self.data.shape[1:], 4), 1)
        """The steps in which a window's pieces begin."""
        self.whole = len(self.data) <= self.most
        self._span, self._steps = slice(0, 0), Steps(None)

    def of(self, pieces: Pieces, ids: Ints | None = None) -> Iterator[Window]:
        ids = np.arange(len(pieces.begin)) if ids is None else ids
        numbers = pieces.begin[ids] // self.most
        for own in [ids] if self.whole else (ids[numbers == number] for number in np.unique(numbers)):
            if np.ptp(lengths := pieces.length[own]) > 1:
                own = own[np.argsort(-lengths, kind="stable")]
            chosen = Pieces(*(field[own] for field in pieces))
            self._cover(int(chosen.begin.min()), int((chosen.begin + chosen.length).max()))
            packed = np.stack([chosen.begin - self._span.start, *chosen[1:]], axis=1, dtype=np.int64)
            yield Window(self._span, own, chosen, device.upload(packed, self.place), self._steps)

    def values(self, span: slice) -> Tensor:
        """The steps' rows of the table, or their observations."""
        return device.stretch(self.data, span, self.place)

    def _cover(self, first: int, stop: int) -> None:
        if self._span.start <= first and stop <= self._span.stop:
            return
        self._span = slice(0, len(self.data)) if self.whole else slice(first, stop)
        if isinstance(self.evidence, Tabulated):
            self._steps = _tables(self.evidence.table, self.place)._replace(rows=self.values(self._span))
        else:
            self._steps = Steps(self._logs(self.evidence, self._span))

    def _logs(self, evidence: Computed, span: slice) -> Tensor:
        if evidence.portable:
            return device.upload(evidence.log_density(self.values(span)), self.place).double()
        values = host(evidence.values[span])
        logs = np.empty((len(values), self.states))

        def fill(at: slice) -> None:
            logs[at] = evidence.log_density(values[at])

        spread(fill, blocks(len(values), self.states))
        return device.upload(logs, self.place)


def _tables(table: Table, place: Any) -> Steps:
    if place not in table.layouts:
        logs = np.asarray(table.logs, np.float64)
        top = logs.max(axis=1, keepdims=True)
        top[top == -np.inf] = 0
        likelihoods = np.where(logs > -np.inf, np.exp(logs - top), -1)
        table.layouts[place] = Steps(
            device.upload(logs, place), None, *(device.upload(a, place) for a in (likelihoods, top))
        )
    return table.layouts[place]
