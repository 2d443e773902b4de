"""The record of a fit, which also decides when it ends."""

import math
import sys
from collections import deque

_ROUNDING = 1e-12  # of a log-likelihood, relative


class ConvergenceMonitor:
    """Hears the log-likelihood before each EM step. To change when a fit ends, override `converged`.

    Args:
        tol: A step that gains less than this has converged.
        n_iter: The most steps.
        verbose: Whether to print each step's number, log-likelihood and gain on standard error.
    """

    def __init__(self, tol: float, n_iter: int, verbose: bool) -> None:
        self.tol, self.n_iter, self.verbose = tol, n_iter, verbose
        self.history: deque[float] = deque()
        self.iter = 0

    @property
    def gain(self) -> float:
        """The last change of the log-likelihood, or NaN before there is one."""
        return self.history[-1] - self.history[-2] if len(self.history) > 1 else math.nan

    @property
    def converged(self) -> bool:
        """Whether the log-likelihood has settled: not if the steps ran out, nor if it fell by more than `tol`."""
        return bool(self.gain < self.tol and -self.gain <= self.tol + _ROUNDING * abs(self.history[-1]))

    def report(self, log_prob: float) -> None:
        self.history.append(log_prob)
        self.iter += 1
        if self.verbose:
            print(f"{self.iter:10d} {log_prob:16.8f} {self.gain:+16.8f}", file=sys.stderr)

    def __repr__(self) -> str:
        fields = sorted((vars(self) | {"history": list(self.history)}).items())
        return "\n".join([f"{type(self).__name__}(", *(f"    {name}={value}," for name, value in fields), ")"])
