"""The recursions: arrays in, arrays out, on whichever device `using` names.

Sequences lie end to end; sequence i is steps offsets[i] to offsets[i + 1], where `offsets` is int64 and
starts at 0. Every function returns each sequence's log-likelihood (for Viterbi, its path's
log-probability) first. Where that is -inf, the sequence's other results mean nothing.
"""

import functools
import importlib
from typing import Protocol, cast

import numpy as np

from hmmlab.arrays import Floats, Ints, allocate
from hmmlab.engine.inputs import Chain, Collect, Computed, Counts, Evidence, Statistics, Table, Tabulated
from hmmlab.engine.settings import current

__all__ = [
    "Chain",
    "Computed",
    "Counts",
    "Evidence",
    "Statistics",
    "Table",
    "Tabulated",
    "expect",
    "filtered",
    "log_backward",
    "log_likelihood",
    "log_predicted",
    "posterior",
    "step_scores",
    "viterbi",
]


class Backend(Protocol):
    """What a device's `questions` module offers. It fills `out`, and returns the log-likelihoods."""

    def forward(
        self, chain: Chain, evidence: Evidence, offsets: Ints, output: str = ..., out: Floats = ..., reverse: bool = ...
    ) -> Floats: ...

    def posterior(self, chain: Chain, evidence: Evidence, offsets: Ints, out: Floats) -> Floats: ...

    def viterbi(self, chain: Chain, evidence: Evidence, offsets: Ints, out: Ints) -> Floats: ...

    def expect(
        self, chain: Chain, evidence: Evidence, offsets: Ints, collect: Collect, weights: Floats
    ) -> tuple[Floats, Counts]: ...


@functools.cache
def _load(device: str) -> Backend:
    return cast(Backend, importlib.import_module(f"hmmlab.engine.{device}.questions"))


def _backend() -> Backend:
    return _load(current().device)


def _table(chain: Chain, offsets: Ints) -> Floats:
    advice = "pass fewer sequences at a time, or use viterbi, which keeps one state a step"
    return allocate((int(offsets[-1]), len(chain.start)), "a probability for every step and state", advice)


def log_likelihood(chain: Chain, evidence: Evidence, offsets: Ints) -> Floats:
    """log P(sequence)."""
    return _backend().forward(chain, evidence, offsets)


def filtered(chain: Chain, evidence: Evidence, offsets: Ints) -> tuple[Floats, Floats]:
    """(T, K): P(state at t | observations up to t)."""
    out = _table(chain, offsets)
    return _backend().forward(chain, evidence, offsets, "filtered", out), out


def log_predicted(chain: Chain, evidence: Evidence, offsets: Ints) -> tuple[Floats, Floats]:
    """(T, K): log P(state at t | observations before t), exact however small."""
    out = _table(chain, offsets)
    return _backend().forward(chain, evidence, offsets, "predicted", out), out


def log_backward(chain: Chain, evidence: Evidence, offsets: Ints) -> tuple[Floats, Floats]:
    """(T, K): log P(observations after t | state at t), up to a constant for each t."""
    out = _table(chain, offsets)
    return _backend().forward(chain, evidence, offsets, "predicted", out, True), out


def step_scores(chain: Chain, evidence: Evidence, offsets: Ints) -> tuple[Floats, Floats]:
    """(T,): log P(observation t | those before it, and that there is a step t)."""
    out = np.empty((int(offsets[-1]), 1))
    return _backend().forward(chain, evidence, offsets, "scores", out), out[:, 0]


def posterior(chain: Chain, evidence: Evidence, offsets: Ints) -> tuple[Floats, Floats]:
    """(T, K): P(state at t | the whole sequence)."""
    out = _table(chain, offsets)
    return _backend().posterior(chain, evidence, offsets, out), out


def viterbi(chain: Chain, evidence: Evidence, offsets: Ints) -> tuple[Floats, Ints]:
    """(T,): the states of each sequence's most probable path."""
    out = np.empty(int(offsets[-1]), np.int32)
    return _backend().viterbi(chain, evidence, offsets, out), out


def expect(
    chain: Chain, evidence: Evidence, offsets: Ints, collect: Collect, weights: Floats | None = None
) -> tuple[Floats, Counts]:
    """The E-step. `collect` turns observations and their state posteriors into a family's statistics."""
    return _backend().expect(
        chain, evidence, offsets, collect, np.ones(len(offsets) - 1) if weights is None else weights
    )
