"""The part of a stream that smooths each step after a fixed lag. It is told only of steps that are possible."""

import copy
from typing import Self

import numpy as np

from hmmlab import engine
from hmmlab.arrays import Floats
from hmmlab.engine.cpu.fixed_lag import smoother
from hmmlab.engine.inputs import Chain, Computed
from hmmlab.live.filtering import cannot_end, continued


class Smoother:
    """`alphas` and `logs` are those of the last `lag` steps."""

    def __init__(self, chain: Chain, lag: int) -> None:
        self.chain, self.lag = chain, lag
        self.alphas = self.logs = np.empty((0, len(chain.start)))
        self._smooth = smoother(chain)

    def fork(self) -> Self:
        return copy.copy(self)

    def advance(self, alphas: Floats, logs: Floats) -> Floats:
        """The rows that some steps complete, given their (n, K) log alphas and log-likelihoods."""
        alphas = np.ascontiguousarray(np.concatenate([self.alphas, alphas]))
        logs = np.ascontiguousarray(np.concatenate([self.logs, logs]))
        out = np.empty((max(len(logs) - self.lag, 0), logs.shape[1]))
        self._smooth(alphas, logs, out)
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
            raise cannot_end()
        return out
