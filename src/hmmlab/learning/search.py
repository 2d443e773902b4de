"""The search for the best optimum: many short runs, of which the best go on; then splits and merges.

The effort depends on the sizes of the data and the model, never on the clock, so a seed repeats exactly.
"""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from hmmlab.engine.inputs import added, scaled
from hmmlab.engine.threads import spread
from hmmlab.errors import ImpossibleError
from hmmlab.learning.baum_welch import Problem, Run
from hmmlab.learning.dataset import Dataset, Estimate
from hmmlab.learning.starts import Starts

SAME = 0.02  # log-likelihoods this close are one optimum

_OVERHEAD = 350e3  # nanoseconds of an iteration on no data, roughly
_PART = 4e6  # nanoseconds of an iteration on the part of large data that is searched
_PART_STEPS = (20_000, 150_000)
_CELLS = 2e7  # steps times states of a part, past which more parameters no longer enlarge it
_BUDGET = 2.2e9  # nanoseconds of a search, unless that is too few iterations
_FEWEST = 700  # iterations
_FIRST_ROUND = 8  # E-steps that every start gets
_FINALISTS = 3
_APART = 1.0  # runs that settled on the part this close are most often on their way to one optimum
_LOOSE = 2e-4  # the gain of a step at which a run shows its optimum


class Search:
    """After `run`, or after it was interrupted, `runs` has all the starts, and `finals` those on all the data."""

    def __init__(self, problem: Problem, template: Estimate, rng: np.random.Generator) -> None:
        self.problem, self.template, self.rng = problem, template, rng
        self.runs: list[Run] = []
        self.finals: list[Run] = self.runs
        chain, family = template
        self.size = size = family.n_states
        densities = (size + sum(values.size for values in family.parameters.values())) * (8 if family.LATENT else 4)
        step = 2 + chain.n_edges / 4 + (3 * size if family.DISCRETE else densities)
        ordered = chain.end is not None or not (chain.start.all() and chain.n_edges == size * size)
        steps = int(max(np.clip(_PART / step, *_PART_STEPS), min(5 * problem.constraints.n_parameters, _CELLS / size)))
        self.part: Dataset = problem.data.part(steps, self.rng, ordered=ordered)
        self.work = self.part.steps * step
        # Tiny data deserves an answer at once, and is soon exhausted.
        budget = _BUDGET * min(1, 0.24 + self.work / _OVERHEAD)
        self.iterations = int(min(max(budget / (_OVERHEAD + self.work), _FEWEST), 400 * size * size))

    def run(self, restarts: int | None, given: Estimate | None) -> None:
        """Search from so many starts, or from as many as the budget allows, and from `given`."""
        whole = self.part.steps == self.problem.data.steps
        self.finals = self.runs if whole else []
        problem = replace(self.problem, data=self.part)
        if not whole:  # a little of all the data goes into what the part finds, as it may lack a symbol or a move
            self._little = scaled(
                self.problem.data.expect(self.template)[1], 1e-4 * self.part.steps / self.problem.data.steps
            )
        starts = Starts(self.part, self.template, problem.constraints, self.rng)
        certain = self.size == 1 or (self.part.labels is not None and self.part.labels.max() < self.size)
        latent = self.template.family.LATENT
        count = restarts or (1 if certain and not latent else max(12, self.iterations // (_FIRST_ROUND * 6)))
        fresh = itertools.chain([("given", given)] if given else [], starts.fresh())
        self._tournament(problem, itertools.islice(fresh, count), _FINALISTS)
        if not certain and count > 1:
            self._rearrange(problem, starts, int(np.clip(count // 3, 4, 4 * self.size)))
        if 2 * sum(run.collapsed.any() for run in self.runs) > len(self.runs):
            self._drop_idle(problem)
        if not whole:
            self._finish_on_all()
        while not ((best := ranked(self.finals)[0]).converged or best.exhausted):
            best.advance(accelerate=True)

    @property
    def spent(self) -> int:
        return sum(run.spent for run in self.runs)

    def _rearrange(self, problem: Problem, starts: Starts, count: int) -> None:
        """Rounds of splits and merges, from the best optimum and in turn from the next best, while they may pay."""
        failures, budget = 0, max(self.iterations, 2 * self.spent)
        while failures < 3 * self.size - 4 and self.spent < budget:
            found = optima(self.runs)
            base = found[0 if failures % 2 == 0 else min(1 + failures // 2 % 3, len(found) - 1)]
            self._tournament(problem, itertools.islice(starts.moves(base.point.estimate), count), 1, found[0])
            failures = 0 if ranked(self.runs)[0].point.objective > found[0].point.objective + SAME else failures + 1

    def _drop_idle(self, problem: Problem) -> None:
        """Where most starts collapse, a fit whose states are all but alike is no sound alternative."""
        alike = Run(problem, self.template, "alike")
        alike.advance(3)
        self.runs[:] = [
            run for run in self.runs if run.collapsed.any() or run.point.objective > alike.point.objective + 1
        ]

    def _advance(self, runs: Sequence[Run], steps: float) -> None:
        def advance(run: Run) -> None:
            run.advance(steps, _LOOSE, accelerate=True)

        if self.work > _OVERHEAD / 2:  # below that, the threads would only queue for the interpreter
            spread(advance, runs)
        else:
            for run in runs:
                advance(run)

    def _tournament(
        self, problem: Problem, starts: Iterable[tuple[str, Estimate]], finalists: int, rival: Run | None = None
    ) -> None:
        """Successive halving: each round, the better half goes on for twice as long."""
        first, error = len(self.runs), None
        for kind, estimate in starts:
            try:
                self.runs.append(Run(problem, estimate, kind))
            except ImpossibleError as impossible:
                error = impossible
        if error and not self.runs:
            raise error
        alive, steps = self.runs[first:], _FIRST_ROUND
        while alive:
            self._advance(alive, steps)
            order = ranked(alive)
            keep = max(finalists, len(alive) // 2)
            # Early scores favour quick kinds of start, so at first each kind keeps its best.
            champions = {run.kind: run for run in reversed(order)}.values() if steps <= 2 * _FIRST_ROUND else ()
            best = max(run.point.objective for run in (order[0], rival or order[0]))
            alive = [run for run in dict.fromkeys([*order[:keep], *champions]) if not settled(run)]
            alive = [
                run for run in alive if steps < 8 * _FIRST_ROUND or run.point.objective + 30 * steps * run.gain > best
            ]
            steps *= 2
            if steps > self.iterations // 4:
                break
        for run in self.runs[first:] if self.problem.constraints.n_parameters > 1000 else ():
            run.shelve()

    def widened(self, count: int) -> list[Run]:
        """Runs on all the data, from the part's best optima."""
        problem, runs = self.problem, []
        for run in [*dict.fromkeys([*optima(self.runs, _APART), *optima(self.runs)])][:count]:
            start, moves, end, emissions = added(run.point.counts, self._little)
            family = run.point.estimate.family.update(emissions, problem.constraints.rules)
            chain = problem.constraints.chain_from(
                self.template.chain, start / start.sum() + 1 / self.size, moves, end, {}
            )
            runs.append(Run(problem, Estimate(chain, family), run.kind))
        return runs

    def _finish_on_all(self) -> None:
        """Keep on with those of the part's optima that can still win."""
        # The part ranks the optima only roughly, so as many are tried as cost about a third of the search.
        count = int(np.clip(self.spent * self.part.steps / self.problem.data.steps / 8, _FINALISTS, 4 * _FINALISTS))
        self.finals = self.widened(count)
        for steps in (2, 4, 8, 16, 32):
            order = ranked(self.finals)
            for run in order[: max(2 * count // steps, _FINALISTS)]:
                if run.point.objective + 4 * steps * run.gain > order[0].point.objective:
                    run.advance(steps, accelerate=True)


def settled(run: Run) -> bool:
    return run.gain < _LOOSE or run.converged or run.exhausted


def ranked(runs: Iterable[Run]) -> list[Run]:
    """Best first. A run with a collapsed variance comes after every sound one."""
    return sorted(runs, key=lambda run: (int(run.collapsed.sum()), -run.point.objective))


def optima(runs: Iterable[Run], gap: float = SAME) -> list[Run]:
    """The best run, and the best at each other level at which some run has settled."""
    found: list[Run] = []
    for run in ranked(runs):
        if not found or (settled(run) and abs(run.point.objective - found[-1].point.objective) > gap):
            found.append(run)
    return found
