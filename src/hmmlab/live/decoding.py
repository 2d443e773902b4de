"""The part of a stream that settles the states of the most probable path."""

import copy
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from hmmlab.arrays import Array, Floats, Ints, require
from hmmlab.engine.cpu.numbers import Best
from hmmlab.engine.cpu.steps import bound, spacious
from hmmlab.engine.cpu.survivors import FIRST, FOLDED, FORCED, MARKS, MAX_DELAY, NEXT, survivors, trace_back
from hmmlab.engine.inputs import Chain
from hmmlab.errors import ImpossibleError
from hmmlab.live.filtering import cannot_end, impossible


def default_delay(size: int) -> int:
    """A million steps or, for more than 16 states, as many as fill 128 MB of the trellis."""
    return max(2**24 // max(size, 16), 1000)


class Decoder:
    """Online Viterbi. `scores`, `marks` and `trellis` are those of `survivors`."""

    def __init__(self, chain: Chain, max_delay: int) -> None:
        self.chain, self.size = chain, len(chain.start)
        self.scores, self.marks = spacious(2 * self.size), np.zeros(MARKS + self.size, np.int64)
        self.scores[self.size : 2 * self.size], self.marks[MAX_DELAY] = Best.stored(chain.start)[:, 0], max_delay
        self.trellis = np.zeros((1, 2 * self.size + 1), np.int32)
        self._run = bound(survivors, chain, Best)

    @property
    def forced(self) -> int:
        return self.marks.item(FORCED)

    def fork(self) -> Self:
        other = copy.copy(self)  # they can share the trellis, whose rows so far stay as they are
        other.scores, other.marks = self.scores.copy(), self.marks.copy()
        return other

    def _make_room(self, steps: int) -> None:
        """Drop the settled rows, and leave spare ones for at least so many steps."""
        kept = self.trellis[self.marks.item(FIRST) : self.marks.item(NEXT) + 1]
        rows = len(kept) + steps + max(len(kept), 256)
        require(12 * rows * self.size, "the paths that have not yet merged", "give the stream a smaller max_delay")
        self.trellis = np.zeros((rows, 2 * self.size + 1), np.int32)
        self.trellis[: len(kept)] = kept
        self.marks[[FIRST, FOLDED, NEXT]] -= self.marks[FIRST]

    def advance(self, logs: Floats, steps: int, position: int) -> Ints:
        """The states that some steps settle, given their log-likelihoods, flat, and the position of the first."""
        marks = self.marks
        if marks.item(NEXT) + steps >= len(self.trellis):
            self._make_room(steps)
        first, row = marks.item(FIRST), marks.item(NEXT)
        if not self._run(self.scores, marks, self.trellis, logs):
            position += marks.item(NEXT) - row
            raise self._dead_end(f"explains the sequence up to position {position}") or impossible(position)
        return self.trellis[first : marks.item(FIRST), -1].copy()

    def pending(self) -> Ints:
        delta = self.scores[: self.size]
        if self.chain.end is not None:
            delta = delta + Best.stored(self.chain.end)[:, 0]
        if not delta.max() > -np.inf:
            raise self._dead_end("can end here") or cannot_end()
        out = np.empty(self.marks[NEXT] - self.marks[FIRST], np.int32)
        trace_back(self.trellis[self.marks[FIRST] :], int(delta.argmax()), out)
        return out

    def _dead_end(self, what: str) -> ImpossibleError | None:
        """The error to raise, if a path that was dropped may have been able to do this."""
        if not self.forced:
            return None
        return ImpossibleError(
            f"no path that was kept {what}: states were settled after {self.marks[MAX_DELAY]:,} steps of waiting, "
            "and the paths that disagreed were dropped; give the stream a longer max_delay"
        )

    def saved(self) -> dict[str, Any]:
        marks, size = self.marks, self.size
        return {
            "max_delay": marks[MAX_DELAY],
            "forced": marks[FORCED],
            "scores": self.scores[: 2 * size],
            "trellis": self.trellis[marks[FIRST] : marks[NEXT] + 1, :size],
        }

    def restore(self, saved: Mapping[str, Array]) -> None:
        self.trellis = np.ascontiguousarray(np.pad(saved["trellis"], ((0, 0), (0, self.size + 1))))
        self.scores[: 2 * self.size] = saved["scores"]
        self.marks[NEXT], self.marks[FORCED] = len(self.trellis) - 1, saved["forced"]
