"""The distribution of each number of an observation by itself, in each state.

Parameters are (K, ...), and broadcast against (n, 1, ...) observations. The methods are named as in
`scipy.stats`, whose frozen distributions serve as well; these load sooner, and their logs do not underflow.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from hmmlab.arrays import Array, Floats, log


class Marginals(Protocol):
    def mean(self) -> Floats: ...

    def var(self) -> Floats: ...

    def logcdf(self, x: Array) -> Floats:
        """log P(X <= x)."""

    def logsf(self, x: Array) -> Floats:
        """log P(X > x)."""


def log_sum(logs: Floats, axis: int) -> Floats:
    """log(sum(exp(logs)))."""
    top = logs.max(axis=axis, keepdims=True)
    top[top == -np.inf] = 0
    return np.asarray(log(np.exp(logs - top).sum(axis=axis)) + top.squeeze(axis))


class Normals(NamedTuple):
    means: Floats
    variances: Floats

    def mean(self) -> Floats:
        return self.means

    def var(self) -> Floats:
        return self.variances

    def logcdf(self, x: Array) -> Floats:
        from scipy.special import log_ndtr

        return np.asarray(log_ndtr((x - self.means) / np.sqrt(self.variances)))

    def logsf(self, x: Array) -> Floats:
        return Normals(-self.means, self.variances).logcdf(-x)


class Mixtures(NamedTuple):
    """The parameters' second axis is the component."""

    weights: Floats
    parts: Normals

    def mean(self) -> Floats:
        return (self.weights * self.parts.means).sum(axis=1)

    def var(self) -> Floats:
        return (self.weights * (self.parts.variances + (self.parts.means - self.mean()[:, None]) ** 2)).sum(axis=1)

    def logcdf(self, x: Array) -> Floats:
        return log_sum(log(self.weights) + self.parts.logcdf(x[:, :, None]), 2)

    def logsf(self, x: Array) -> Floats:
        return log_sum(log(self.weights) + self.parts.logsf(x[:, :, None]), 2)


def _log_tail(tail: Floats, first: Array, step: int, log_mass: Callable[[Array], Floats]) -> Floats:
    """The log of a tail of counts from `first`. Where it underflows, its terms fall off nearly geometrically."""
    logs, far = log(tail), tail < 1e-290
    if far.any():
        with np.errstate(all="ignore"):
            term = log_mass(first)
            series = np.where(term > -np.inf, term - np.log1p(-np.exp(log_mass(first + step) - term)), -np.inf)
        logs = np.where(far, series, logs)
    return logs


class Poissons(NamedTuple):
    rates: Floats

    def mean(self) -> Floats:
        return self.rates

    def var(self) -> Floats:
        return self.rates

    def _log_mass(self, x: Array) -> Floats:
        from scipy.special import gammaln, xlogy

        return np.where(x < 0, -np.inf, xlogy(x, self.rates) - self.rates - gammaln(x + 1))

    def logcdf(self, x: Array) -> Floats:
        from scipy.special import pdtr

        return _log_tail(np.where(x < 0, 0, pdtr(x, self.rates)), x, -1, self._log_mass)

    def logsf(self, x: Array) -> Floats:
        from scipy.special import pdtrc

        return _log_tail(np.where(x < 0, 1, pdtrc(x, self.rates)), x + 1, 1, self._log_mass)


class Binomials(NamedTuple):
    trials: Array | int
    probs: Floats

    def mean(self) -> Floats:
        return self.trials * self.probs

    def var(self) -> Floats:
        return self.mean() * (1 - self.probs)

    def _log_mass(self, x: Array) -> Floats:
        from scipy.special import gammaln, xlog1py, xlogy

        rest = self.trials - x
        ways = gammaln(self.trials + 1) - gammaln(x + 1) - gammaln(rest + 1)
        return np.where((x < 0) | (rest < 0), -np.inf, ways + xlogy(x, self.probs) + xlog1py(rest, -self.probs))

    def logcdf(self, x: Array) -> Floats:
        from scipy.special import betaincc

        tail = np.where(x < 0, 0, np.where(x >= self.trials, 1, betaincc(x + 1, self.trials - x, self.probs)))
        return _log_tail(tail, x, -1, self._log_mass)

    def logsf(self, x: Array) -> Floats:
        from scipy.special import betainc

        tail = np.where(x < 0, 1, np.where(x >= self.trials, 0, betainc(x + 1, self.trials - x, self.probs)))
        return _log_tail(tail, x + 1, 1, self._log_mass)


class Codes:
    """Of the codes 0 to V - 1 of symbols with (K, V) probabilities."""

    def __init__(self, probs: Floats) -> None:
        self.probs, self._codes = probs, np.arange(probs.shape[1])
        padded = np.pad(probs.T, ((1, 1), (0, 0)))  # row x + 1 of each table is for the code x
        self._below, self._above = log(padded.cumsum(axis=0)), log(padded[:0:-1].cumsum(axis=0)[::-1])

    def mean(self) -> Floats:
        return self.probs @ self._codes

    def var(self) -> Floats:
        return (self.probs * (self._codes - self.mean()[:, None]) ** 2).sum(axis=1)

    def logcdf(self, x: Array) -> Floats:
        return self._below.take(x[:, 0].astype(np.intp) + 1, axis=0, mode="clip")

    def logsf(self, x: Array) -> Floats:
        return self._above.take(x[:, 0].astype(np.intp) + 1, axis=0, mode="clip")
