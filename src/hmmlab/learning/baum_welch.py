"""The EM loop: expected counts, then the parameters that explain them best, and again."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hmmlab.arrays import Bools
from hmmlab.engine.inputs import Chain, Counts
from hmmlab.engine.threads import checkpoint
from hmmlab.errors import InputError
from hmmlab.learning.constraints import Constraints
from hmmlab.learning.dataset import Estimate, Source
from hmmlab.learning.extrapolation import extrapolate


@dataclass(frozen=True)
class Problem:
    data: Source
    constraints: Constraints
    tol: float
    max_iter: int
    viterbi: bool  # count along the best paths, in place of expected counts
    report: Callable[["Run"], bool | None]  # hears of every E-step, and may answer True to end the run


class Point(NamedTuple):
    estimate: Estimate
    log_likelihood: float
    objective: float  # what the steps climb: the log-likelihood, or the best paths' log-probability, plus the log prior
    counts: Counts  # under this estimate or, after the last step allowed, under the one before
    climbs: bool  # whether a plain step is sure not to lower the objective, so that a leap can be judged by it


class Run:
    """EM from one start, which can be paused and continued. It is whole at every moment, for Ctrl-C's sake."""

    def __init__(self, problem: Problem, estimate: Estimate, kind: str) -> None:
        self.problem, self.kind = problem, kind
        self.point = self._evaluate(estimate)
        self._history = [self.point.log_likelihood]
        self._trail = [estimate]  # the estimates since the last leap
        self._reach = 4.0  # the longest leap to try, in steps
        self._checked: tuple[Point, Bools] | None = None
        self.gain = np.inf
        self.spent = 1
        """E-steps, rejected leaps included."""
        self._dismissed = problem.report(self)

    @property
    def history(self) -> list[float]:
        return self._history + [self.point.log_likelihood] * (self._history[-1] != self.point.log_likelihood)

    @property
    def converged(self) -> bool:
        return bool(self.gain < self.problem.tol)

    @property
    def exhausted(self) -> bool:
        return len(self._history) > self.problem.max_iter

    @property
    def collapsed(self) -> Bools:
        if self._checked is None or self._checked[0] is not self.point:
            self._checked = self.point, self.point.estimate.family.collapsed(self.point.counts.emissions)
        return self._checked[1]

    def _evaluate(self, estimate: Estimate, counts: Counts | None = None) -> Point:
        """The E-step; or only the log-likelihood, if older `counts` will do."""
        problem, data = self.problem, self.problem.data
        if problem.viterbi:
            log_likelihood, (score, counts) = data.log_likelihood(estimate), data.count_best(estimate)
        else:
            score, counts = data.expect(estimate) if counts is None else (data.log_likelihood(estimate), counts)
            log_likelihood = score
        prior = problem.constraints.log_prior(estimate, counts)
        known = math.isfinite(prior)
        return Point(estimate, log_likelihood, score + prior if known else score, counts, known)

    @property
    def ahead(self) -> Estimate:
        """The M-step from where the run stands."""
        return self.problem.constraints.maximise(self.point.estimate, self.point.counts)

    def _move(self, point: Point) -> None:
        self.point = point
        self._history.append(point.log_likelihood)

    def step(self) -> None:
        """One plain iteration."""
        problem, old, estimate = self.problem, self.point, self.ahead
        last = len(self._history) == problem.max_iter  # nothing will use the counts
        self._move(self._evaluate(estimate, old.counts if last else None))
        self.gain = abs(self.point.objective - old.objective)
        self._trail = [*self._trail[-1:], estimate]

    def leap(self) -> None:
        """Two plain iterations' worth of direction, followed much further, if that gains."""
        constraints, old, ahead = self.problem.constraints, self.point, self.ahead
        try:
            estimate, length = extrapolate([*self._trail, ahead], self._reach, constraints)
            point = self._evaluate(estimate)
        except InputError:  # the leap left the valid parameters, or made the data impossible
            point, length = old, self._reach
        if point.objective > old.objective:
            self._move(point)
            self._reach *= 4 if length == self._reach else 1
        else:
            self._reach = max(length / 4, 2)
        self._trail = [] if point.objective > old.objective else [old.estimate]

    def shelve(self) -> None:
        """Let go of all that can be worked out again, as a search keeps many runs."""
        chain, family = self.point.estimate
        bare = Estimate(Chain(chain.start, chain.transitions, chain.end), family.replace(**family.parameters))
        self.point, self._trail, self._checked = self.point._replace(estimate=bare), [], None

    def advance(self, steps: float = np.inf, tol: float = 0, *, accelerate: bool = False) -> None:
        """Iterate until so many E-steps are spent in all, or a step gains less than `tol` or the problem's."""
        problem = self.problem
        accelerate = accelerate and self.point.climbs and not problem.viterbi
        while self.spent < steps and not (self.converged or self.exhausted or self._dismissed or self.gain < tol):
            checkpoint()
            if accelerate and len(self._trail) == 2 and self.spent > 3 and len(self._history) < problem.max_iter:
                self.leap()
            else:
                self.step()
            self.spent += 1
            self._dismissed = problem.report(self)
