"""What the adapter does by itself, and where it departs from hmmlearn on purpose."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hmmlab as hl
from hmmlab.errors import FitWarning

pytest.importorskip("sklearn")

from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from hmmlab.hmmlearn import from_hmmlearn, hmm
from hmmlab.hmmlearn.base import ConvergenceMonitor


def having(estimator, **attributes):
    for name, value in attributes.items():
        setattr(estimator, name, value)
    return estimator


CHAIN = {"startprob_": [0.6, 0.4], "transmat_": [[0.9, 0.1], [0.2, 0.8]]}


def weather(**options):
    estimator = hmm.CategoricalHMM(2, init_params="", **options)
    return having(estimator, **CHAIN, emissionprob_=[[0.8, 0.15, 0.05], [0.1, 0.2, 0.7]])


def levels(**options):
    return having(hmm.GaussianHMM(2, init_params="", **options), **CHAIN, means_=[[0], [3]], covars_=[[1], [2]])


@pytest.fixture(scope="module")
def X():
    return levels().sample(300, random_state=1)[0]


def test_a_fit_with_nothing_given_is_the_search_run_to_convergence(X):
    estimator, search = hmm.GaussianHMM(2).fit(X), hl.fit(X, 2, emissions="gaussian")
    assert estimator.score(X) == pytest.approx(search.log_likelihood, abs=1e-5)
    assert estimator.monitor_.converged
    assert estimator.monitor_.iter == len(estimator.monitor_.history)


@pytest.mark.parametrize(
    "estimator",
    [
        hmm.CategoricalHMM(2, n_features=40, emissionprob_prior=1.5),
        hmm.MultinomialHMM(2),
        hmm.PoissonHMM(2, lambdas_prior=1, lambdas_weight=1),
        hmm.GaussianHMM(2, "tied", covars_prior=np.eye(2)),
        hmm.GMMHMM(2, 2, covariance_type="spherical"),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_every_estimator_clones_fits_pickles_and_samples(estimator):
    first = np.random.default_rng(0).binomial(30, np.repeat([0.2, 0.7, 0.2, 0.7], 20))
    X = first[:, None] if isinstance(estimator, hmm.CategoricalHMM) else np.column_stack([first, 30 - first])
    if isinstance(estimator, hmm.GaussianHMM | hmm.GMMHMM):
        X = X + np.random.default_rng(1).normal(size=X.shape)
    fitted = clone(estimator).set_params(n_iter=5).fit(X, [30, 50])
    assert fitted.monitor_.iter <= 5
    assert np.count_nonzero(np.diff(fitted.predict(X))) == 3
    assert pickle.loads(pickle.dumps(fitted)).score(X) == fitted.score(X) == from_hmmlearn(fitted).log_likelihood(X)
    assert fitted.sample(7)[0].shape == (7, X.shape[1])
    assert not hasattr(clone(fitted), "startprob_")


def test_running_out_of_steps_is_not_convergence(X):
    estimator = levels(n_iter=2).fit(X * 5)
    assert (estimator.monitor_.iter, estimator.monitor_.converged) == (2, False)
    assert estimator.set_params(n_iter=500).fit(X * 5).monitor_.converged


def test_a_fall_is_not_convergence():
    monitor = ConvergenceMonitor(0.01, 10, False)
    for log_prob, converged in [(-9, False), (-10, False), (-10.001, True), (-10, True)]:
        monitor.report(log_prob)
        assert monitor.converged is converged


def test_a_monitor_of_the_users_ends_the_fit(X, capsys):
    class Third(ConvergenceMonitor):
        converged = property(lambda self: self.iter == 3)

    assert having(levels(), monitor_=Third(1e9, 50, True)).fit(X).monitor_.iter == 3
    assert [line.split()[0] for line in capsys.readouterr().err.splitlines()] == ["1", "2", "3"]


@pytest.mark.parametrize("form", ["diag", "full"])
def test_a_fit_does_not_depend_on_the_units(X, form):
    small, large = (hmm.GaussianHMM(2, form, n_iter=30).fit(X * scale) for scale in (2**-20, 1))
    assert_allclose(small.covars_ * 2**40, large.covars_, rtol=1e-3)


def test_min_covar_is_a_floor_when_it_is_given(X):
    assert_allclose(levels(min_covar=7, n_iter=2).fit(X).covars_, 7)


def test_a_collapsed_variance_warns():
    with pytest.warns(FitWarning, match="state 1"):
        levels().fit([[-1], [0], [1], [0.5], [-0.3], [0.2], [0.7], [9], [9], [9]])


def test_an_unvisited_state_keeps_its_parameters(X):
    estimator = having(levels(n_iter=3), means_=[[0], [1e6]]).fit(X)
    assert (estimator.means_[1, 0], estimator.covars_[1, 0, 0]) == (1e6, 2)
    assert_allclose(estimator.transmat_[1], [0.2, 0.8])


def test_covariances_are_learnt_about_fixed_means():
    estimator = having(hmm.GaussianHMM(params="c", init_params="c"), means_=[[1]]).fit([[0], [4]])
    assert (estimator.means_.item(), estimator.covars_.item()) == (1, pytest.approx(5))


def test_a_mixtures_covariances_are_centred_on_its_new_means(X):
    estimator = having(hmm.GMMHMM(n_iter=1, init_params="stw"), means_=[[[50]]], covars_=[[[1]]]).fit(X)
    assert estimator.covars_.item() == pytest.approx(X.var())


def test_a_left_to_right_model_keeps_its_zeros_and_finds_its_order():
    rng = np.random.default_rng(0)
    X = (np.tile(np.repeat([5, 0, 9], 15), 4) + rng.normal(size=180))[:, None]
    moves = np.array([[0.5, 0.5, 0], [0, 0.5, 0.5], [0, 0, 1]])
    estimator = having(hmm.GaussianHMM(3, init_params="cm", params="cmt"), startprob_=[1, 0, 0], transmat_=moves)
    estimator.fit(X, [45] * 4)
    assert_allclose(estimator.means_.ravel(), [5, 0, 9], atol=0.4)
    assert_array_equal(estimator.transmat_ == 0, moves == 0)


def test_no_steps_leave_what_was_given(X):
    estimator = having(hmm.GaussianHMM(2, n_iter=0, init_params="mc"), **CHAIN).fit(X)
    assert_array_equal(estimator.transmat_, CHAIN["transmat_"])
    assert_allclose(estimator.covars_, X.var())
    assert estimator.monitor_.iter == 0


def test_from_an_even_chain_the_order_of_the_sequences_is_no_matter(X):
    even = {"startprob_": [0.5, 0.5], "transmat_": np.full((2, 2), 0.5)}
    a, b = (having(hmm.GMMHMM(2, 2, init_params="mcw", n_iter=5), **even) for _ in range(2))
    assert_allclose(a.fit(X, [100, 200]).means_, b.fit(np.roll(X, 200), [200, 100]).means_, rtol=1e-6)


def test_from_an_even_chain_symbols_still_find_their_states():
    X = weather().sample(600, random_state=0)[0]
    estimator = having(hmm.CategoricalHMM(2, init_params="e"), startprob_=[0.5, 0.5], transmat_=np.full((2, 2), 0.5))
    assert estimator.fit(X).score(X) > weather().score(X)


def test_what_will_be_lost_or_cannot_be_learnt_is_logged(caplog):
    having(hmm.PoissonHMM(2, init_params="t"), **CHAIN, lambdas_=[[1], [2]]).fit([[0], [3]])
    lost, few = caplog.messages
    assert lost.startswith("transmat_ will be overwritten") and "degenerate" in few


def test_edits_in_place_are_seen(X):
    estimator = levels(n_iter=1).fit(X)
    score = estimator.score(X)
    estimator.means_ += 10
    assert estimator.score(X + 10) == pytest.approx(score)


def test_implementation_makes_no_difference():
    assert levels(implementation="scaling").score([[0], [1e4]]) == levels().score([[0], [1e4]]) > -np.inf


def test_sampling_follows_the_random_state_and_currstate():
    assert_array_equal(weather(random_state=3).sample(50)[0], weather().sample(50, random_state=3)[0])
    estimator = weather(random_state=np.random.RandomState(0))
    assert (estimator.sample(50)[0] != estimator.sample(50)[0]).any()
    np.random.seed(1)
    first = weather().sample(50)[0]
    np.random.seed(1)
    assert_array_equal(first, weather().sample(50)[0])
    assert {weather().sample(2, seed, currstate=np.int32(1))[1][0] for seed in range(10)} == {1}


def test_a_row_of_symbols_is_one_sequence():
    with pytest.warns(DeprecationWarning):
        assert weather().score([[0, 2, 1]]) == weather().score([[0], [2], [1]])


def test_n_trials_is_checked_and_needed_for_sampling():
    with pytest.raises(ValueError, match="row 1 of X sums to 3"):
        hmm.MultinomialHMM(n_trials=2).fit([[1, 1], [2, 1]])
    with pytest.raises(ValueError, match="n_trials to one number"):
        hmm.MultinomialHMM().fit([[1, 1], [2, 1]]).sample()


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda: weather().score([[0], [-1]]), "unknown symbol -1 at position 1"),
        (lambda: hmm.CategoricalHMM(2).fit([[0], [1], [-1]]), "unknown symbol -1"),
        (lambda: hmm.CategoricalHMM(2).fit([[0], [10**12]]), "number them"),
        (lambda: weather().score([[0.5]]), "must be integers"),
        (lambda: weather(n_features=4).score([[0]]), "n_features is 4"),
        (lambda: weather().score([[0], [1]], [3]), "sum to 3"),
        (lambda: weather().decode([[0]], algorithm="best"), "algorithm must be one of"),
        (lambda: levels().score([0, 1]), "2D array"),
        (lambda: levels().score([[0], [np.nan]]), "NaN in row 1"),
        (lambda: levels().score([[0, 1]]), "should be 1 number"),
        (lambda: levels(covariance_type="round"), "covariance_type must be one of"),
        (lambda: having(levels(), covars_=[[1], [-1]]), "positive"),
        (lambda: having(levels(), transmat_=np.eye(3)).sample(), r"transmat_ must have the shape \(2, 2\)"),
        (lambda: levels(transmat_prior=np.ones(3)).fit([[0]]), "transmat_prior has the shape"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_model_without_parameters_is_not_fitted():
    with pytest.raises(NotFittedError):
        hmm.GaussianHMM(3).sample(5)
    assert not hasattr(hmm.GaussianHMM(3), "covars_")


def test_overriding_a_private_method_of_hmmlearn_is_refused():
    with pytest.raises(TypeError, match="would never be called"):
        type("Cauchy", (hmm.GaussianHMM,), {"_compute_log_likelihood": lambda self, X: X})


@pytest.mark.parametrize("seed", [-1, 1.5, "abc"])
def test_a_bad_random_state_is_named(seed):
    with pytest.raises(hl.InputError, match="random_state must be a whole number"):
        hmm.PoissonHMM(2, random_state=seed).fit([[1], [5], [2]])
