"""The recursions: arrays in, arrays out, on whichever device `using` names.

Sequences lie end to end; sequence i is steps offsets[i] to offsets[i + 1], where `offsets` is int64 and
starts at 0. Every function returns each sequence's log-likelihood (for Viterbi, its path's
log-probability) first. Where that is -inf, the sequence's other results mean nothing.

Evidence that is a tensor on a GPU is worked on there, and its filter, posterior and path are tensors too.
"""

import functools
import importlib
from typing import Protocol, cast

import numpy as np

from hmmlab.arrays import Floats, Ints, allocate
from hmmlab.engine.inputs import Chain, Collect, Computed, Counts, Evidence, Statistics, Table, Tabulated, data_of
from hmmlab.engine.settings import current
from hmmlab.engine.tensors import Tensor, is_tensor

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


def _tensor(evidence: Evidence) -> Tensor:
    """The evidence's data if it is on a GPU, or else None."""
    data = data_of(evidence)
    return data if is_tensor(data) else None


def _backend(evidence: Evidence) -> Backend:
    return _load(current().device if _tensor(evidence) is None else "cuda")


def _table(chain: Chain, offsets: Ints, beside: Tensor = None) -> Floats:
    advice = "pass fewer sequences at a time, or use viterbi, which keeps one state a step"
    shape, what = (int(offsets[-1]), len(chain.start)), "a probability for every step and state"
    if beside is None:
        return allocate(shape, what, advice)
    from hmmlab.engine.cuda import device

    return device.allocate(shape, beside.device, what, advice)


def log_likelihood(chain: Chain, evidence: Evidence, offsets: Ints) -> Floats:
    """log P(sequence)."""
    return _backend(evidence).forward(chain, evidence, offsets)


def filtered(chain: Chain, evidence: Evidence, offsets: Ints) -> tuple[Floats, Floats]:
    """(T, K): P(state at t | observations up to t)."""
    out = _table(chain, offsets, _tensor(evidence))
    return _backend(evidence).forward(chain, evidence, offsets, "filtered", out), out


def log_predicted(chain: Chain, evidence: Evidence, offsets: Ints) -> tuple[Floats, Floats]:
    """(T, K): log P(state at t | observations before t), exact however small."""
    out = _table(chain, offsets)
    return _backend(evidence).forward(chain, evidence, offsets, "predicted", out), out


def log_backward(chain: Chain, evidence: Evidence, offsets: Ints) -> tuple[Floats, Floats]:
    """(T, K): log P(observations after t | state at t), up to a constant for each t."""
    out = _table(chain, offsets)
    return _backend(evidence).forward(chain, evidence, offsets, "predicted", out, True), out


def step_scores(chain: Chain, evidence: Evidence, offsets: Ints) -> tuple[Floats, Floats]:
    """(T,): log P(observation t | those before it, and that there is a step t)."""
    out = np.empty((int(offsets[-1]), 1))
    return _backend(evidence).forward(chain, evidence, offsets, "scores", out), out[:, 0]


def posterior(chain: Chain, evidence: Evidence, offsets: Ints) -> tuple[Floats, Floats]:
    """(T, K): P(state at t | the whole sequence)."""
    out = _table(chain, offsets, _tensor(evidence))
    return _backend(evidence).posterior(chain, evidence, offsets, out), out


def viterbi(chain: Chain, evidence: Evidence, offsets: Ints) -> tuple[Floats, Ints]:
    """(T,): the states of each sequence's most probable path."""
    if (data := _tensor(evidence)) is None:
        out = np.empty(int(offsets[-1]), np.int32)
    else:
        from hmmlab.engine.cuda import device

        out = device.allocate((len(data),), data.device, "the path", "pass fewer sequences at a time", "int32")
    return _backend(evidence).viterbi(chain, evidence, offsets, out), out


def expect(
    chain: Chain, evidence: Evidence, offsets: Ints, collect: Collect, weights: Floats | None = None
) -> tuple[Floats, Counts]:
    """The E-step. `collect` turns observations and their state posteriors into a family's statistics."""
    return _backend(evidence).expect(
        chain, evidence, offsets, collect, np.ones(len(offsets) - 1) if weights is None else weights
    )
