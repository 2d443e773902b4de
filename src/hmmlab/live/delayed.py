"""The parts of a stream that answer after a delay. Each is told only of steps that are possible."""

import copy
import functools
from typing import Self

import numpy as np

from hmmlab import engine
from hmmlab.arrays import Floats, Ints, require
from hmmlab.engine.cpu import delayed
from hmmlab.engine.cpu.delayed import FIRST, MARKS, MAX_DELAY, NEXT
from hmmlab.engine.cpu.numbers import Best, Real, Wide
from hmmlab.engine.cpu.operators import LANES
from hmmlab.engine.cpu.steps import bound, spacious
from hmmlab.engine.inputs import Chain, Computed
from hmmlab.errors import ImpossibleError
from hmmlab.live.filtering import continued

_CANNOT_END = "the sequence cannot end here: no state that it can be in has an end probability"


class Decoder:
    """Online Viterbi. `scores`, `marks` and `trellis` are those of `survivors`."""

    def __init__(self, chain: Chain, max_delay: int) -> None:
        self.chain, self.size = chain, len(chain.start)
        self.scores, self.marks = spacious(2 * self.size), np.zeros(MARKS + self.size, np.int64)
        self.scores[self.size : 2 * self.size], self.marks[MAX_DELAY] = Best.stored(chain.start)[:, 0], max_delay
        self.trellis = np.zeros((1, self.size + 1), np.int32)
        self._run = bound(delayed.survivors, chain, Best)

    def fork(self) -> Self:
        other = copy.copy(self)  # they can share the trellis, whose rows so far stay as they are
        other.scores, other.marks = self.scores.copy(), self.marks.copy()
        return other

    def make_room(self, steps: int) -> None:
        """Drop the settled rows, and leave so many spare ones."""
        kept = self.trellis[self.marks[FIRST] : self.marks[NEXT] + 1]
        self.trellis = np.pad(kept, ((0, steps), (0, 0)))
        self.marks[FIRST], self.marks[NEXT] = 0, len(kept) - 1

    def advance(self, logs: Floats, steps: int) -> Ints:
        """The states that some steps settle, given their log-likelihoods, flat."""
        marks = self.marks
        if marks.item(NEXT) + steps >= len(self.trellis):
            rows = steps + max(int(marks[NEXT] - marks[FIRST]), 256)
            require(12 * rows * self.size, "the paths that have not yet merged", "give the stream a smaller max_delay")
            self.make_room(rows)
        first = marks.item(FIRST)
        self._run(self.scores, marks, self.trellis, logs)
        return self.trellis[first : marks.item(FIRST), -1].copy()

    def pending(self) -> Ints:
        delta = self.scores[: self.size]
        if self.chain.end is not None:
            delta = delta + Best.stored(self.chain.end)[:, 0]
        if not delta.max() > -np.inf:
            raise ImpossibleError(_CANNOT_END)
        out = np.empty(self.marks[NEXT] - self.marks[FIRST], np.int32)
        delayed.trace_back(self.trellis[self.marks[FIRST] :], int(delta.argmax()), out)
        return out


class Smoother:
    """Fixed-lag smoothing. `alphas` and `logs` are those of the last `lag` steps."""

    def __init__(self, chain: Chain, lag: int) -> None:
        self.chain, self.lag = chain, lag
        self.alphas = self.logs = np.empty((0, len(chain.start)))
        self._kernel = functools.cache(functools.partial(bound, delayed.fixed_lag, chain, reverse=True))

    def fork(self) -> Self:
        return copy.copy(self)

    def advance(self, alphas: Floats, logs: Floats) -> Floats:
        """The rows that some steps complete, given their (n, K) log alphas and log-likelihoods."""
        alphas = np.ascontiguousarray(np.concatenate([self.alphas, alphas]))
        logs = np.ascontiguousarray(np.concatenate([self.logs, logs]))
        out = np.empty((max(len(logs) - self.lag, 0), logs.shape[1]))
        width = LANES if len(out) >= LANES else 1
        if len(out) and not self._kernel(Real, width)(alphas, logs, out):
            self._kernel(Wide, width)(alphas, logs, out)
        self.alphas, self.logs = alphas[len(out) :], logs[len(out) :]
        return out

    def pending(self) -> Floats:
        if not len(self.logs):
            return self.logs
        logs = self.logs.copy()
        logs[0] = 0  # its alpha has counted it
        chain = continued(self.chain, self.alphas[0] - self.alphas[0].max())
        (total,), out = engine.posterior(chain, Computed(logs, np.asarray), np.array([0, len(logs)]))
        if not total > -np.inf:
            raise ImpossibleError(_CANNOT_END)
        return out
