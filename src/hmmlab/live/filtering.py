"""The forward recursion, carried from one observation or block to the next."""

from typing import Any, Self

import numpy as np

from hmmlab import engine
from hmmlab.arrays import Floats, Ints, log
from hmmlab.engine.cpu.numbers import Wide
from hmmlab.engine.cpu.steps import bound, filter_steps
from hmmlab.engine.inputs import Chain, Evidence, logs_at, part
from hmmlab.errors import ImpossibleError

# The engine's filtered probabilities are right to 1e-258, so a prediction above this has lost nothing.
_SAFE = 1e-200
_SHORT = 2000  # states times steps, below which stepping is quicker than the engine's planning
_NO_SCORES = np.zeros(2)
HELD = 2**20  # filtered probabilities at a time, on the way to the last step


def continued(chain: Chain, log_start: Floats) -> Chain:
    """The chain from another start, which is given in logs because it may be too small for floats."""
    other = Chain(np.exp(log_start), chain.transitions, chain.end, chain.layouts)
    shared = {name: value for name, value in vars(chain).items() if name in ("edges", "n_edges", "dense")}
    vars(other).update(shared, log_start=log_start.copy())
    return other


def last_logs(chain: Chain, evidence: Evidence, offsets: Ints, filtered: Floats) -> Floats:
    """The logs of `filtered` at the last step of each sequence that has one, exact enough to go on from."""
    lasts = offsets[1:][offsets[1:] > offsets[:-1]] - 1
    if np.asarray(filtered[lasts] @ chain.transitions).min(initial=1) > _SAFE:
        return log(filtered[lasts])
    logs = engine.log_predicted(chain, evidence, offsets)[1][lasts] + logs_at(evidence, lasts)
    return np.asarray(logs - logs.max(axis=1, keepdims=True))


def impossible(position: int) -> ImpossibleError:
    return ImpossibleError(f"the sequence is impossible under the model: no path explains it up to position {position}")


def cannot_end() -> ImpossibleError:
    return ImpossibleError("the sequence cannot end here: no state that it can be in has an end probability")


class Filter:
    """`memory` is that of `filter_steps`."""

    def __init__(self, chain: Chain) -> None:
        self.chain, self.size, self.steps = chain if chain.end is None else chain.unending, len(chain.start), 0
        self.memory = np.concatenate([chain.log_start, chain.log_start, _NO_SCORES])
        self._step = bound(filter_steps, self.chain, Wide)

    def fork(self) -> Self:
        other = object.__new__(type(self))
        vars(other).update(vars(self), memory=self.memory.copy())
        return other

    def __reduce__(self) -> tuple[Any, ...]:
        return Filter, (self.chain,), {"memory": self.memory, "steps": self.steps}

    @property
    def log_alpha(self) -> Floats:
        """The logs of the latest filtered probabilities; before the first step, of the start."""
        return self.memory[self.size : -2]

    @property
    def onward(self) -> Chain:
        """The chain that starts at the next step."""
        return continued(self.chain, self.memory[: self.size])

    def is_short(self, length: int) -> bool:
        return length * (self.size + self.chain.n_edges // 100) <= _SHORT

    def step(self, logs: Floats) -> Floats:
        out = np.empty(self.size)
        if not self._step(self.memory, logs, out):
            raise impossible(self.steps)
        self.steps += 1
        return out

    def block(self, evidence: Evidence, length: int) -> Floats:
        if not length:
            self.memory[-2] = 0
            return np.empty((0, self.size))
        if self.is_short(length):
            memory, out = self.memory.copy(), np.empty((length, self.size))
            if self._step(memory, logs_at(evidence, slice(length)).astype(np.float64, copy=False).ravel(), out.ravel()):
                self.memory, self.steps = memory, self.steps + length
                return out
        chain, offsets = self.onward, np.array([0, length])
        if not self.memory[: self.size].max() > -np.inf:
            raise impossible(self.steps)
        (score,), out = engine.filtered(chain, evidence, offsets)
        if not score > -np.inf:
            raise impossible(self.steps + int((engine.step_scores(chain, evidence, offsets)[1] > -np.inf).argmin()))
        total = self.memory[-1] + score
        self.memory[: self.size] = last_logs(chain, evidence, offsets, out)[0]
        self._step(self.memory, np.zeros(self.size), np.empty(self.size))  # with no evidence, only the move is left
        self.memory[-2:] = score, total
        self.steps += length
        return out

    def log_alphas(self, evidence: Evidence, filtered: Floats) -> Floats:
        """The logs of what `block` gives for the next steps, up to a constant for each, exact however small."""
        if filtered.min(initial=1) > _SAFE:
            return np.log(filtered)
        logs = engine.log_predicted(self.onward, evidence, np.array([0, len(filtered)]))[1]
        for first in range(0, len(logs), chunk := HELD // self.size + 1):
            logs[first : first + chunk] += logs_at(evidence, slice(first, first + chunk))
        return logs

    def ahead(self, steps: int) -> Floats | None:
        """(steps, K): the filter of so many missing steps. None if they are many, or cannot all be taken."""
        if not (steps and self.is_short(steps)):
            return None
        out = np.empty((steps, self.size))
        return out if self._step(self.memory.copy(), np.zeros(out.size), out.ravel()) else None

    def skip(self, evidence: Evidence, length: int) -> None:
        """Go through some steps, without a table of them all."""
        for first in range(0, length, most := HELD // self.size + 1):
            self.block(part(evidence, slice(first, first + most)), min(most, length - first))
