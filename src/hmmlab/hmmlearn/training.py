"""`fit`: from `params`, `init_params` and `monitor_` to hmmlab's search and its EM steps."""

import logging
import warnings
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from hmmlab import checks
from hmmlab.errors import FitWarning
from hmmlab.hmmlearn.monitor import ConvergenceMonitor
from hmmlab.hmmlearn.starts import broadened, completed
from hmmlab.learning.baum_welch import Problem, Run
from hmmlab.learning.constraints import constrain
from hmmlab.learning.dataset import Estimate
from hmmlab.learning.fitting import WORTH_MERGING, fit
from hmmlab.learning.holding import Local
from hmmlab.model import HMM
from hmmlab.sequences import Sequences

if TYPE_CHECKING:
    from hmmlab.hmmlearn.base import BaseHMM

_log = logging.getLogger("hmmlab.hmmlearn")


def train(estimator: "BaseHMM", sequences: Sequences) -> None:
    """Fits the estimator in place."""
    monitor, steps = estimator.monitor_, np.asarray(sequences.values)
    limit = min(checks.whole(estimator.n_iter, "n_iter"), monitor.n_iter)
    width = estimator._width(steps)
    values, priors = estimator._blanks(width), estimator._priors(width)
    given, untrained = _given(estimator), values.keys() - set(estimator.params)
    values |= {letter: estimator._value(letter, values[letter].shape) for letter in given}
    if (count := estimator._count(width, estimator.params)) > steps.size:
        _log.warning("%d parameters are too many for %d numbers: expect a degenerate solution", count, steps.size)

    model, seed = estimator._build(values), 0 if estimator.random_state is None else estimator._generator()
    monitor.history.clear()
    monitor.iter = 0
    if given or untrained or not limit:
        if "c" in values.keys() - given:
            model = model.replace(emissions=broadened(model.emissions, steps))
        if estimator._CENTRES not in given:  # they are placed even if they are not to be trained
            held = given | ((untrained if limit else set(values)) - {estimator._CENTRES})
            model = completed(model, _names(estimator, model, held), sequences, seed)
    else:  # the search's best run is the fit
        tol = None if estimator.tol is None else max(estimator.tol, 0)
        found = fit(
            sequences, model.n_states, emissions=model.emissions, prior=priors, seed=seed, max_iter=limit, tol=tol
        )
        model = found.model
        for log_likelihood in found.history[:-1].tolist():
            monitor.report(log_likelihood)
    if monitor.iter < limit:
        model = _climb(model, sequences, _names(estimator, model, untrained), priors, monitor, limit)
    estimator._adopt(model)


def _given(estimator: "BaseHMM") -> set[str]:
    """The letters of the parameters from which EM is to start."""
    present = {letter for letter, name in estimator._attributes.items() if getattr(estimator, name, None) is not None}
    if lost := [letter for letter in estimator._attributes if letter in present and letter in estimator.init_params]:
        names = ", ".join(estimator._attributes[letter].lstrip("_") for letter in lost)
        _log.warning("%s will be overwritten; to start from there, take %r out of init_params", names, "".join(lost))
    return present - set(lost)


def _names(estimator: "BaseHMM", model: HMM, letters: set[str]) -> list[str]:
    """What hmmlab calls these parameters."""
    names = zip(estimator._attributes, ("start", "transitions", *model.emissions.PARAMETERS), strict=True)
    return [name for letter, name in names if letter in letters]


def _climb(
    model: HMM, sequences: Sequences, frozen: list[str], priors: dict[str, Any], monitor: ConvergenceMonitor, limit: int
) -> HMM:
    """Plain EM steps, until the monitor is content."""
    data = Local(sequences, True).source(model, None, "error", ())
    if limit > WORTH_MERGING and not monitor.iter:  # after a search, only one step remains
        data = data.distinct()
    constraints = constrain(model, freeze=frozen, prior=priors, tie=None, search=False)
    # In hmmlearn only the chain's zeros are structural: a prior lifts those of the emissions.
    kept = {name: mask for name, mask in constraints.frozen.items() if name in ("start", "transitions", *frozen)}

    def report(run: Run) -> bool:
        monitor.report(run.point.log_likelihood)
        # A fall is not convergence, but it is a gain below `tol`.
        fell = type(monitor) is ConvergenceMonitor and monitor.gain < monitor.tol
        return monitor.converged or fell or monitor.iter >= limit

    problem = Problem(data, replace(constraints, frozen=kept), tol=0, max_iter=limit, viterbi=False, report=report)
    run = Run(problem, Estimate(model.chain, model.emissions), "given")
    run.advance()
    chain, family = run.ahead  # hmmlearn ends with an M-step, whose model it does not score
    bad = family.collapsed(run.point.counts.emissions)
    if bad.any() and not set(frozen) & {"variances", "covariances"}:
        warnings.warn(
            f"a variance collapsed in state {bad.argmax()}, so the score is inflated; "
            "try fewer states, min_covar or covars_prior",
            FitWarning,
            stacklevel=4,
        )
    return model.replace(start=chain.start, transitions=chain.transitions, emissions=family)
