"""What is particular to one family."""

from pathlib import Path

import numpy as np
import pytest
import scipy.stats
from cases import CASES
from families import MEANS, TILTED, model_of
from numpy.testing import assert_allclose

import hmmlab as hl


def uniform(family):
    size = family.n_states
    return hl.HMM(start=np.full(size, 1 / size), transitions=np.full((size, size), 1 / size), emissions=family)


def step(family, x, **options):
    return hl.fit(x, init=uniform(family), max_iter=1, **options).model.emissions


@pytest.mark.parametrize("size", [1, 3, 4, 5, 11])
def test_gaussian_densities_and_moments_in_any_dimension(size):
    rng = np.random.default_rng(size)
    roots, x = rng.normal(size=(5, size, 2 * size)), rng.normal(size=(37, size))
    family = hl.Gaussian(rng.normal(size=(5, size)), covariances=roots @ roots.mT)
    for own in (family, hl.Gaussian(family.means, family.variances)):
        want = [
            scipy.stats.multivariate_normal(m, c).logpdf(x) for m, c in zip(own.means, own.covariances, strict=True)
        ]
        assert_allclose(own.log_density(x).T, want, rtol=1e-11)
    assert_allclose(step(family.take([0]), x).covariances[0], np.cov(x.T, bias=True), rtol=1e-11)


def test_a_state_whose_count_underflows_keeps_its_parameters():
    new = step(hl.Gaussian([0, 5, 10000], [1, 1, 1]), [0, 1, 5, 6])
    assert_allclose(new.means, [0.499871155, 5.498747271, 10000], atol=1e-9)
    assert new.variances[2] == 1


def test_a_variance_survives_a_huge_mean():
    x = 1e9 + np.arange(4)
    assert hl.fit(x, 1, emissions="gaussian").model.emissions.variances == pytest.approx([1.25], rel=1e-12)
    assert step(hl.Gaussian([0], [1]), np.tile(x, 100_000)).variances == pytest.approx([1.25], rel=1e-9)


def test_a_collapsed_variance_is_reported():
    with pytest.warns(UserWarning, match="floor"):
        fit = hl.fit([2, 2, 2, 2, 5, 6, 7, 8], init=uniform(hl.Gaussian([2, 6], [1, 1])))
    assert (np.isfinite(fit.log_likelihood), fit.collapsed) == (True, (0,))
    with pytest.warns(UserWarning, match="floor"):
        fit = hl.fit([2, 2, 2, 2, 5, 6, 7, 8], 2, emissions="gaussian")
    assert (np.isfinite(fit.log_likelihood), fit.collapsed) == (True, (0,))


@pytest.mark.parametrize("x", [np.zeros((9, 2)), np.full((9, 2), 7.1), np.arange(40.0).repeat(2).reshape(-1, 2)])
def test_constant_or_collinear_columns_give_a_valid_model(x):
    with pytest.warns(UserWarning, match="floor"):
        fit = hl.fit(x, 2, emissions="gaussian-full", restarts=3)
    assert_allclose(fit.model.log_likelihood(x), fit.log_likelihood)


def test_conjugate_priors_give_their_modes():
    assert step(hl.Poisson([1]), [2, 4], prior=hl.priors.Gamma(3, 2)).rates == pytest.approx([2])
    assert step(hl.Bernoulli([0.5]), [1, 1], prior=hl.priors.Beta(2, 3)).probs == pytest.approx([0.6])
    assert_allclose(step(hl.Categorical([[0.5, 0.5, 0]]), [0, 0], prior=1).probs, [[0.75, 0.25, 0]])
    new = step(hl.Gaussian([0], [1]), [1, 3], prior=hl.priors.NormalWishart(5, 1, 2, 3))
    assert_allclose([new.means, new.variances], [[3], [2]])
    with pytest.raises(ValueError, match="pseudocount or a Gamma"):
        step(hl.Poisson([1]), [2], prior=hl.priors.Beta(1, 1))


def test_a_variance_is_about_a_frozen_mean():
    assert step(hl.Gaussian([0], [1]), [1, 3], freeze="means").variances == pytest.approx([5])


@pytest.mark.parametrize(
    ("name", "bad", "message"),
    [
        ("poisson", -1, "-1 is not a count"),
        ("poisson", 0.5, "0.5 is not a count"),
        ("gaussian", np.inf, "inf is not a finite number"),
        ("gaussian", "7", "'7' is not a number"),
        ("bernoulli", [0, 2, 1], "2 is not 0 or 1"),
        ("full", [1], "1 numbers, not 2"),
    ],
)
@pytest.mark.parametrize("before", [1, 3000])
def test_a_bad_observation_is_named_with_its_position(name, bad, message, before):
    model = model_of(name)
    with pytest.raises(ValueError, match=f"{message}.* at position {before}"):
        model.log_likelihood([*model.sample(before, seed=0).observations.tolist(), bad])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: hl.Gaussian([0, 1], [1, 0]), r"variances\[1\] is 0"),
        (lambda: hl.Gaussian(MEANS, [1, 1]), r"shape \(2, 2\)"),
        (lambda: hl.Gaussian(MEANS, covariances=[TILTED[0], [[1, 2], [2, 1]]]), r"covariances\[1\] is not"),
        (lambda: hl.Gaussian(MEANS, covariances=TILTED, constraint="tied"), "must be equal"),
        (lambda: hl.Poisson([-1]), r"rates\[0\] is -1"),
        (lambda: hl.Bernoulli([1.1]), "from 0 to 1"),
        (lambda: hl.Independent({"a": hl.Poisson([1]), "b": hl.Poisson([1, 2])}), "numbers of states"),
    ],
)
def test_bad_parameters_are_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_log_likelihoods_from_elsewhere_are_decoded_directly():
    model, x, want = CASES["certain-end"]
    direct, logs = (
        hl.load(Path(__file__).parents[1] / "fixtures/format-1/precomputed.json"),
        model.emissions.score(np.array(x)),
    )
    assert_allclose([direct.log_likelihood(logs), direct.viterbi(logs).log_prob], want["log_likelihood"])
    assert_allclose(direct.posterior(logs), model.posterior(x))
    assert hl.fit(logs, init=direct, max_iter=1).model.end[0] == pytest.approx(0.5)
