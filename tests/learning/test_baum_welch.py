"""Fits from a given model, and the options that steer them."""

import copy
import pickle

import numpy as np
import pytest
import scipy.sparse
from cases import CASES
from numpy.testing import assert_allclose, assert_array_equal

import hmmlab as hl
from hmmlab.learning.baum_welch import Run

M, X = CASES["missing"].model, [0, 2, 2, 1, 0]
ICE_CREAM, DAYS, _ = CASES["ice-cream"]


def test_the_history_runs_from_the_first_model_to_the_last():
    fit = hl.fit([X, [2, 2, 0]], init=M, max_iter=3, tol=0)
    assert_allclose(fit.history, [-9.451393286, -7.904031002, -7.829147167, -7.808299650], atol=1e-9)
    assert np.exp(hl.fit(DAYS, init=ICE_CREAM, max_iter=10, tol=0).log_likelihood) == pytest.approx(
        4.5136e-16, rel=1e-4
    )
    assert len(hl.fit([0], init=M, max_iter=20, tol=0).history) == 21


def test_running_out_of_iterations_is_not_convergence():
    fit = hl.fit(X, init=M, max_iter=1)
    assert not fit.converged
    assert_allclose([fit.log_likelihood, fit.model.log_likelihood(X)], -5.019795503, atol=1e-9)
    assert hl.fit(X, init=M).converged
    assert not hl.fit(DAYS, 3, max_iter=2).converged


def test_frozen_parameters_keep_their_bits():
    fit = hl.fit(X, init=M, max_iter=1, freeze=["start", "emissions"])
    assert (fit.model.start.tobytes(), fit.model.emissions.probs.tobytes()) == (
        M.start.tobytes(),
        M.emissions.probs.tobytes(),
    )
    assert (fit.log_likelihood, fit.n_parameters) == (pytest.approx(-5.213708517, abs=1e-9), 2)


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("restarts", [None, 4])
def test_single_entries_can_be_frozen(form, restarts):
    model = ICE_CREAM.replace(transitions=form(ICE_CREAM.transitions))
    fit = hl.fit(
        DAYS,
        init=model,
        freeze={"transitions": [("hot", "cold")], "probs": [("cold", 3)], "end": ["cold"]},
        restarts=restarts,
    )
    assert (fit.model.transitions[1, 0], fit.model.emissions.probs[0, 2], fit.model.end[0]) == (0.1, 0.1, 0.1)
    assert (fit.n_parameters, np.diff(fit.history).min() > -1e-9) == (6, True)
    assert fit.model.transitions[1, 1] != 0.8


@pytest.mark.parametrize("prior", [None, 1])
def test_zeros_stay_zero(prior):
    new = hl.fit(X, init=M.replace(start=[1, 0], transitions=[[0.9, 0.1], [0, 1]]), max_iter=1, prior=prior).model
    assert (new.start[1], new.transitions[1, 0]) == (0, 0)
    assert prior or new.transitions[0] == pytest.approx([0.872071566, 0.127928434], abs=1e-9)


def test_sequences_of_one_step_leave_the_transitions():
    new = hl.fit([[0], [2]], init=M, max_iter=1).model
    assert_allclose(new.start, [0.636486486, 0.363513514], atol=1e-9)
    assert_array_equal(new.transitions, M.transitions)


@pytest.mark.parametrize("steps", [3, 40])
def test_a_weight_is_a_repetition(steps):
    repeated = hl.fit([X] * 30 + [[2, 2, 0]], init=M, max_iter=steps, tol=0)
    weighted = hl.fit([X, [1, 1], [2, 2, 0]], init=M, weights=[30, 0, 1], max_iter=steps, tol=0)
    assert_allclose([*weighted.history, weighted.bic], [*repeated.history, repeated.bic])


def test_known_states_are_counted():
    fit = hl.fit(["x", "y", "y", "x", "x"], labels=["b", "a", "a", "a", "b"])
    assert (fit.model.states, fit.converged) == (("a", "b"), True)
    assert_allclose(fit.model.transitions, [[2 / 3, 1 / 3], [1, 0]])
    assert_allclose(fit.model.emissions.probs, [[1 / 3, 2 / 3], [1, 0]])
    smoothed = hl.fit(["x", "y", "y", "x", "x"], labels=["b", "a", "a", "a", "b"], prior=1).model
    assert_allclose(smoothed.transitions, [[3 / 5, 2 / 5], [2 / 3, 1 / 3]])


@pytest.mark.parametrize("emissions", [M.emissions, hl.Gaussian([0, 2], [1, 1])])
def test_counting_known_states_is_what_the_e_step_would_give(emissions):
    model, labels = M.replace(emissions=emissions), [[0, 1, 1, 1, 0], [1, 0]]
    counted = hl.fit([X, [1, 2]], init=model, labels=labels, weights=[2, 1], max_iter=2, tol=0)
    # A missing step of unknown state takes the long way, and its weight is next to nothing.
    data, weights = [X, [1, 2], [None]], [2, 1, 1e-12]
    expected = hl.fit(data, init=model, labels=[*labels, [None]], weights=weights, max_iter=2, tol=0)
    assert_allclose(counted.history, expected.history)


def test_a_few_known_states_settle_which_is_which():
    sample = M.replace(emissions=hl.Gaussian([4, 0], [1, 1])).sample(600, seed=0)
    labels = [state if t % 40 == 0 else None for t, state in enumerate(sample.states)]
    model = hl.fit(sample.observations, 2, emissions="gaussian", labels=labels, restarts=4).model
    assert_allclose(model.emissions.means, [4, 0], atol=0.3)
    with pytest.raises(ValueError, match="unknown state 'c' at position 1"):
        hl.fit(X, init=M, labels=[0, "c", None, 1, 1])


@pytest.mark.parametrize("model", [ICE_CREAM, ICE_CREAM.replace(emissions=hl.Gaussian([1, 3], [1, 1]))])
def test_viterbi_training_counts_along_the_best_path(model):
    fit = hl.fit(DAYS, init=model, method="viterbi")
    counted = hl.fit(DAYS, init=fit.model, labels=fit.model.viterbi(DAYS).states, max_iter=1).model
    assert fit.converged
    assert_allclose(fit.model.transitions, counted.transitions)
    assert_allclose(fit.model.emissions.centres, counted.emissions.centres)
    assert_allclose(fit.log_likelihood, fit.model.log_likelihood(DAYS))


def test_a_fit_survives_pickle_and_deepcopy():
    fit = hl.fit(DAYS, 2, restarts=3)
    for other in (copy.deepcopy(fit), pickle.loads(pickle.dumps(fit))):
        assert (other.bic, other.model.log_likelihood(DAYS)) == (fit.bic, fit.model.log_likelihood(DAYS))


@pytest.mark.parametrize("options", [{"init": M}, {"states": 2}])
@pytest.mark.parametrize("repeat", [1, 60_000])
def test_ctrl_c_keeps_the_best_model_so_far(monkeypatch, options, repeat):
    calls, step = iter(range(3)), Run.step

    def interrupt(run):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        step(run)

    monkeypatch.setattr(Run, "step", interrupt)
    x = np.tile(X, repeat)
    with pytest.warns(UserWarning, match="interrupted"):
        fit = hl.fit(x, **options)
    assert (fit.interrupted, fit.converged) == (True, False)
    assert_allclose(fit.model.log_likelihood(x), fit.log_likelihood)
    assert fit.log_likelihood > M.log_likelihood(x)


def test_a_long_fit_shows_its_progress(monkeypatch, capsys):
    monkeypatch.setattr("hmmlab.learning.progress._PATIENCE", 0)
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    hl.fit(X, init=M, max_iter=3)
    assert not capsys.readouterr().err
    hl.fit(X, init=M, max_iter=3, progress=True)
    assert "4 iterations" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "how many states"),
        ({"states": 0}, "whole number, 1 or more"),
        ({"states": 10**6}, "too many"),
        ({"states": range(2, 5)}, "hl.select"),
        ({"states": 3, "init": M}, "does not agree"),
        ({"states": 2, "emissions": "normal"}, "unknown emissions 'normal'"),
        ({"states": 2, "topology": "ring"}, "unknown topology"),
        ({"states": 2, "freeze": "start"}, "needs init"),
        ({"init": M, "freeze": "means"}, "cannot freeze 'means'"),
        ({"init": M, "weights": [1, 2]}, "2 weights for 1 sequences"),
        ({"init": M, "labels": [0]}, "1 labels for 5 steps"),
        ({"init": M, "prior": -1}, "pseudocount"),
        ({"init": M, "tol": -1}, "tol"),
        ({"init": M, "seed": -1}, "seed must be a whole number"),
        ({"states": 2, "seed": "abc"}, "seed must be a whole number"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        hl.fit(X, **options)


@pytest.mark.parametrize("x", [[], [[], []], [None, None]])
@pytest.mark.parametrize("options", [{"init": M}, {"states": 2}, {"states": 2, "emissions": "gaussian"}])
def test_no_observations_is_refused(x, options):
    with pytest.raises(ValueError, match="nothing to fit"):
        hl.fit(x, **options)


@pytest.mark.parametrize("options", [{}, {"prior": 0.5}, {"freeze": {"transitions": [3]}}, {"method": "viterbi"}])
def test_a_large_and_nearly_empty_array_is_fitted_on_its_edges_to_the_same_model(options, monkeypatch):
    rng, eye = np.random.default_rng(0), np.eye(260)
    emissions = hl.Categorical(rng.dirichlet(np.ones(4), 260))
    model = hl.HMM(start=eye[0], transitions=0.49 * (eye + np.roll(eye, 1, 1)), end=[0.02] * 260, emissions=emissions)
    x = model.sample(sequences=5, seed=0).observations
    thin = hl.fit(x, init=model, max_iter=3, tol=0, **options)
    monkeypatch.setattr("hmmlab.learning.fitting.thinned", lambda chain: chain)
    full = hl.fit(x, init=model, max_iter=3, tol=0, **options)
    assert isinstance(thin.model.transitions, np.ndarray)
    assert_allclose(thin.model.transitions, full.model.transitions, rtol=1e-10, atol=1e-200)
    assert_allclose(thin.history, full.history, rtol=1e-12)
