"""The textbook's tables for one sequence, from the engine's normalised ones."""

import warnings
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import logsumexp

from hmmlab import engine, joint
from hmmlab.arrays import Floats, Ints, frozen, log, require
from hmmlab.display.series import series_of
from hmmlab.emissions import Categorical
from hmmlab.emissions.base import Encoded
from hmmlab.engine.inputs import Chain, Evidence, logs_at
from hmmlab.engine.trellis import viterbi_tables
from hmmlab.errors import FitWarning, InputError
from hmmlab.learning.fitting import fit
from hmmlab.model import HMM
from hmmlab.observed import Observed
from hmmlab.path import Path
from hmmlab.sequences import read

_PLAIN = 708  # the largest logarithm, either way, whose number a float holds in full


class ExpectedCounts(NamedTuple):
    """How often each thing happened, on average over the paths, given the sequence."""

    start: Floats
    transitions: Any
    """(K, K): xi, summed over time. It is sparse if the model's transitions are."""
    end: Floats
    visits: Floats
    """(K,): gamma, summed over time."""
    emissions: Any
    """(K, V) counts of each symbol in each state; for another family, its `statistics`."""


def one_sequence(model: HMM, x: Any, unknown: str) -> tuple[Observed, Encoded]:
    """The data, which must be one sequence with at least one step."""
    if not isinstance(model, HMM):
        raise InputError(f"the model must be an hl.HMM, such as fit.model, not a {type(model).__name__}")
    sequences, _ = read(x, vectors=bool(model.emissions.shape))
    if len(sequences) != 1:
        raise InputError(f"this works on one sequence, and the data has {len(sequences):,}: pick one")
    if not len(sequences.values):
        raise InputError("the sequence is empty, so there is nothing to work out")
    encoded = model.encode_sequences(sequences, False, unknown)
    return Observed(sequences, False, model.emissions.evidence(encoded)), encoded


def need_logarithms(*tables: Floats) -> bool:
    """Whether the numbers that have these logarithms would underflow or overflow."""
    return any(np.abs(table).max(where=table > -np.inf, initial=0) > _PLAIN for table in tables)


# The engine gives each row divided by its sum. One row's sum follows from its neighbour's and the matrix's.


def log_alpha(chain: Chain, evidence: Evidence) -> Floats:
    """(T, K), from the evidence of a possible sequence, or of its beginning."""
    logs = logs_at(evidence, slice(None))
    rows = engine.log_predicted(chain.unending, evidence, np.array([0, len(logs)]))[1] + logs
    growth = logsumexp(rows[:-1] + log(chain.transitions.sum(axis=1)), axis=1)
    return rows + np.append(0, growth).cumsum()[:, None]


def log_beta(chain: Chain, evidence: Evidence) -> Floats:
    """(T, K), from the evidence of a possible sequence."""
    logs = logs_at(evidence, slice(None))
    rows = engine.log_backward(chain, evidence, np.array([0, len(logs)]))[1]
    rows -= logsumexp(rows, axis=1, keepdims=True)
    growth = logsumexp(rows[1:] + logs[1:] + log(chain.transitions.sum(axis=0)), axis=1)
    rows += np.append(growth, logsumexp(chain.log_end))[::-1].cumsum()[::-1, None]
    rows[-1] = chain.log_end
    return rows


class Tables:
    """Arrays with time first, counted from 0. Probabilities are not scaled."""

    def __init__(self, model: HMM, x: Any, unknown: str) -> None:
        self.model, self._unknown = model, unknown
        self._seen, encoded = one_sequence(model, x, unknown)
        self.series = series_of(model.emissions, model.columns, encoded)
        self.steps = len(self._seen.sequences.values)
        require(100 * self.steps * model.n_states, f"the tables of {self.steps:,} steps", "explain a part of the data")
        self.log_evidence = frozen(logs_at(self._seen.evidence, slice(None)).view())
        """(T, K): log P(observation t | state at t)."""
        self.gamma: Floats = frozen(self._seen.run(engine.posterior, model.chain)[1])
        """(T, K): P(state at t | the whole sequence)."""
        self.log_alpha = frozen(log_alpha(model.chain, self._seen.evidence))
        self.log_beta = frozen(log_beta(model.chain, self._seen.evidence))
        log_probs, states = self._seen.run(engine.viterbi, model.chain)
        self.path = Path(states, model.names, float(log_probs[0]))
        """The most probable path, which is where the backtrack leads."""
        log_delta, psi = viterbi_tables(model.chain, self.log_evidence, states)
        self.log_delta = frozen(log_delta)
        self.psi: Ints = frozen(psi)
        """(T, K): the state before this one on the best path to it; -1 where there is none, as in row 0."""
        self.logarithms = need_logarithms(self.log_evidence, self.log_alpha, self.log_beta, self.log_delta)
        """Whether plain numbers would underflow, so that logarithms are shown."""

    def _plain(self, name: str) -> Floats:
        logs = getattr(self, f"log_{name}")
        if need_logarithms(logs):
            warnings.warn(f"{name} underflows or overflows as plain numbers: use log_{name}", stacklevel=3)
        with np.errstate(over="ignore"):
            return np.exp(logs)

    @property
    def alpha(self) -> Floats:
        """(T, K): P(the observations up to t, and this state at t)."""
        return self._plain("alpha")

    @property
    def beta(self) -> Floats:
        """(T, K): P(the observations after t, and the end if the model has one | this state at t)."""
        return self._plain("beta")

    @property
    def delta(self) -> Floats:
        """(T, K): P(the observations up to t, and the best path to this state at t)."""
        return self._plain("delta")

    @cached_property
    def xi(self) -> Floats:
        """(T - 1, K, K): P(state i at t, state j at t + 1 | the whole sequence)."""
        return frozen(joint.pair_posterior(self.model.chain, self._seen))

    @property
    def log_forward_total(self) -> float:
        return float(logsumexp(self.log_alpha[-1] + self.model.chain.log_end))

    @property
    def log_backward_total(self) -> float:
        return float(logsumexp(self.model.chain.log_start + self.log_evidence[0] + self.log_beta[0]))

    @property
    def forward_total(self) -> float:
        """P(sequence), from the last row of alpha."""
        return float(self._plain("forward_total"))

    @property
    def backward_total(self) -> float:
        """P(sequence), from the first row of beta."""
        return float(self._plain("backward_total"))

    @cached_property
    def counts(self) -> ExpectedCounts:
        """The E-step of Baum-Welch."""
        family, seen = self.model.emissions, self._seen
        start, moves, end, sums = engine.expect(
            self.model.chain, seen.evidence, seen.sequences.offsets, family.collect
        )[1]
        return ExpectedCounts(
            start, moves, end, self.gamma.sum(axis=0), sums[0] if isinstance(family, Categorical) else sums
        )

    @cached_property
    def updated(self) -> HMM:
        """The model after one step of Baum-Welch."""
        if all(np.isnan(column.at(slice(None))).all() for column in self.series):
            return self.model  # nothing was observed, so there is nothing to learn
        with warnings.catch_warnings(action="ignore", category=FitWarning):  # a few steps often collapse a variance
            data = self._seen.sequences
            return fit(data, init=self.model, max_iter=1, tol=0, unknown=self._unknown, progress=False).model

    @cached_property
    def updated_log_likelihood(self) -> float:
        return float(self.updated.log_likelihood(self._seen.sequences, unknown=self._unknown)[0])
