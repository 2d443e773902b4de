"""`fit`: from the user's options to a problem, and from its runs to a result."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from hmmlab import checks
from hmmlab.arrays import Ints, frozen
from hmmlab.chain import thinned
from hmmlab.engine.inputs import Chain
from hmmlab.errors import FitWarning, InputError
from hmmlab.learning.baum_welch import Problem, Run
from hmmlab.learning.constraints import constrain, leaders
from hmmlab.learning.dataset import Estimate
from hmmlab.learning.holding import held
from hmmlab.learning.progress import progress_bar
from hmmlab.learning.result import Fit, Optimum, Start
from hmmlab.learning.search import SAME, Search, optima, ranked
from hmmlab.model import HMM

_RUNNERS_UP = 5
WORTH_MERGING = 30  # iterations, from which it pays to look for repeated sequences


def fit(
    data: Any,
    states: int | Sequence[Any] | None = None,
    *,
    emissions: Any = None,
    init: HMM | None = None,
    topology: Any = None,
    end: bool = False,
    labels: Any = None,
    weights: Any = None,
    freeze: Any = None,
    tie: Any = None,
    prior: Any = None,
    method: str = "baum-welch",
    restarts: int | None = None,
    seed: int | np.random.Generator | None = 0,
    max_iter: int = 1000,
    tol: float | None = None,
    unknown: str = "error",
    progress: bool | None = None,
) -> Fit:
    """Search for the model that explains the data best, or take plain Baum-Welch steps from `init`.

    Ctrl-C ends the fit, which then warns and returns the best model so far.

    Args:
        data: One sequence, or many; or `hl.cluster.spread` of them.
        states: How many, or their names.
        emissions: "categorical" (the default), "bernoulli", "poisson", "multinomial", "gaussian",
            "gaussian-full", "gaussian-spherical", "gaussian-tied" or "gaussian-mixture"; a family's
            class, or a family whose symbols and settings to use; or a dict of these by column.
        init: A model to start from. Its zeros stay zero, and its states keep their order.
        topology: "left-to-right", "forward", "banded", "cyclic", or a K x K mask of the allowed moves.
        end: Whether to fit end probabilities too.
        labels: The known states, in the shape of the data, with None where unknown.
        weights: How many times each sequence counts.
        freeze: The parameters of `init` that stay: names, or a dict from a name to a mask or a list of entries.
        tie: Groups of states that share their emissions.
        prior: A pseudocount; or a dict of pseudocounts or `hl.priors` by "start", "transitions", "end" and "emissions".
        method: "baum-welch", or "viterbi" to count along the best paths.
        restarts: The number of starts, which by default suits the problem's size. With `init`, it asks for a search.
        seed: Of the starts.
        max_iter: The most iterations from one start.
        tol: Stop when a step gains less log-likelihood (plus log prior) than this; 0 never stops early.
            By default 1e-7, or 1e-10 a step if more.
        unknown: "missing" lets symbols that `init` lacks count as missing.
        progress: Whether a long fit shows a bar. By default it does in a terminal or a notebook.
    """
    viterbi = checks.one_of(method, "method", ["baum-welch", "viterbi"]) == "viterbi"
    max_iter, rng = checks.whole(max_iter, "max_iter"), checks.generator(seed)
    restarts = None if restarts is None else checks.whole(restarts, "restarts", 1)
    searching = init is None or (restarts or 1) > 1
    check_start(init, states, emissions=emissions, topology=topology, end=end, freeze=freeze)
    emissions = "categorical" if emissions is None else emissions
    sequences = held(data, emissions if init is None else init.emissions)
    if labels is not None:
        sequences = sequences.labelled(labels)
    model = init or sequences.template(states, emissions, topology, end)
    constraints = constrain(model, freeze=freeze, prior=prior, tie=tie, search=searching)
    dataset = sequences.source(model, weights, unknown, constraints.ties)
    observations = dataset.observations(model.emissions) if dataset.steps else 0
    if observations <= 0:
        raise InputError("there is nothing to fit: the data is empty, or every observation is missing")
    if searching or max_iter > WORTH_MERGING:
        dataset = dataset.distinct()
    tol = max(1e-7, 1e-10 * observations) if tol is None else float(checks.numbers(tol, "tol", [0], least=0))
    with progress_bar(progress) as report:
        problem = Problem(dataset, constraints, tol, max_iter, viterbi, report)
        runs, finals, interrupted = _solve(problem, model, searching, restarts, rng, given=init is not None)
    sort = init is None and labels is None and constraints.exchangeable
    result = _result(model, runs, finals, observations, sort=sort, interrupted=interrupted)
    if result.collapsed or result.interrupted:
        warnings.warn("; ".join(result.warnings), FitWarning, stacklevel=2)
    return result


def check_start(init: HMM | None, states: Any, *, emissions: Any, topology: Any, end: bool, freeze: Any) -> None:
    """Refuse the options that need a model to start from, or that contradict it."""
    if init is None:
        if freeze is not None:
            raise InputError(
                "freeze keeps values of a model, so it needs init=model; add restarts= to search for the rest"
            )
        return
    if not isinstance(init, HMM):
        raise InputError(f"init must be a model, such as fit.model, not a {type(init).__name__}")
    if states is not None and (tuple(states) != init.states if hasattr(states, "__len__") else states != init.n_states):
        raise InputError(f"states={states} does not agree with init, which has {init.n_states}")
    for option, value in {"emissions": emissions, "topology": topology, "end": end or None}.items():
        if value is not None and not (isinstance(value, str) and value == init.emissions.name):
            raise InputError(f"init settles the model's form, so {option}= cannot be given with it")


def _solve(
    problem: Problem, model: HMM, searching: bool, restarts: int | None, rng: np.random.Generator, *, given: bool
) -> tuple[list[Run], list[Run], bool]:
    """All the runs, those of them on all the data, and whether Ctrl-C ended them."""
    chain, family = model.chain, model.emissions
    if problem.constraints.ties:  # each group starts from the emissions of its first state
        family = family.take(leaders(problem.constraints.ties, model.n_states))
    if not searching:
        run = Run(problem, Estimate(thinned(chain), family), "given")
        try:
            run.advance()
        except KeyboardInterrupt:
            return [run], [run], True
        return [run], [run], False
    estimate = Estimate(Chain(chain.start, chain.dense, chain.end), family)
    search = Search(problem, estimate, rng)
    try:
        search.run(restarts, estimate if given else None)
    except KeyboardInterrupt:
        if not search.runs:
            raise
        return search.runs, search.finals or search.widened(1), True
    return search.runs, search.finals, False


def _result(
    model: HMM, runs: list[Run], finals: list[Run], observations: float, *, sort: bool, interrupted: bool
) -> Fit:
    best, *others = optima(finals)[: 1 + _RUNNERS_UP]
    top = ranked(runs)[0].point.objective
    fitted, order = _named(model, best.point.estimate, sort)
    return Fit(
        model=fitted,
        log_likelihood=best.point.log_likelihood,
        history=frozen(np.array(best.history)),
        converged=best.converged,
        n_parameters=best.problem.constraints.n_parameters,
        n_observations=observations,
        starts=tuple(Start(run.kind, frozen(np.array(run.history))) for run in runs),
        agreed=sum(abs(run.point.objective - top) <= SAME for run in runs),
        runners_up=tuple(
            Optimum(_named(model, run.point.estimate, sort)[0], run.point.log_likelihood)
            for run in others
            if not run.collapsed.any()
        ),
        collapsed=tuple(model.states[i] for i in np.flatnonzero(best.collapsed[order])),
        interrupted=interrupted,
    )


def _named(model: HMM, estimate: Estimate, sort: bool) -> tuple[HMM, Ints]:
    """The estimate with the model's names, and its states' order: if sorted, by their emissions' centres."""
    chain, family = estimate
    start, end, order = chain.start, chain.end, np.arange(model.n_states)
    transitions = chain.dense if isinstance(model.transitions, np.ndarray) else chain.transitions
    if sort:
        order = np.lexsort(family.centres.T[::-1])
        start, transitions, family = start[order], chain.dense[order][:, order], family.take(order)
        end = None if end is None else end[order]
    if not isinstance(model.transitions, np.ndarray):
        transitions = type(model.transitions)(transitions)
    return model.replace(start=start, transitions=transitions, end=end, emissions=family), order
