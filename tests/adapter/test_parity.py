"""The adapter against the installed hmmlearn, from the same parameters and priors."""

import inspect
import pickle
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import hmmlab as hl

theirs = pytest.importorskip("hmmlearn.hmm")

from hmmlab.hmmlearn import from_hmmlearn, hmm, to_hmmlearn  # noqa: E402

FORMS = ["spherical", "diag", "full", "tied"]
KINDS = [
    *[(name, None) for name in ("CategoricalHMM", "MultinomialHMM", "PoissonHMM")],
    *[(name, form) for name in ("GaussianHMM", "GMMHMM") for form in FORMS],
]
every_kind = pytest.mark.parametrize("name, form", KINDS)
seeds = st.integers(0, 2**32)
fewer = settings(max_examples=settings.default.max_examples // 6)


class Case(NamedTuple):
    name: str
    options: dict
    attributes: dict
    X: np.ndarray
    lengths: list

    def build(self, library, **options):
        estimator = getattr(library, self.name)(**self.options | options, init_params="")
        for attribute, value in self.attributes.items():
            setattr(estimator, attribute, value.copy())
        return estimator

    def both(self, **options):
        return self.build(hmm, **options), self.build(theirs, **options)


def spreads(rng, form, counts, width):
    if form in ("spherical", "diag"):
        return rng.uniform(0.5, 2, counts if form == "spherical" else (*counts, width))
    roots = rng.normal(size=(*(counts if form == "full" else counts[:-1]), width, width))
    return roots @ roots.mT / width + np.eye(width)


def case(name, form, seed):
    """Random parameters, data and priors. Some priors are arrays and some are numbers."""
    rng = np.random.default_rng(seed)
    size, width, mix = rng.integers(1, 4, 3).tolist()
    lengths = [60, *rng.integers(1, 30, rng.integers(3)).tolist()]
    steps = sum(lengths)

    def prior(low, high, *shape):
        return rng.uniform(low, high, shape if rng.random() < 0.7 else None)

    def rows(*shape):
        return rng.dirichlet(np.full(shape[-1], 4), shape[:-1])

    options = {"n_components": size, "startprob_prior": prior(1, 3, size), "transmat_prior": prior(0.9, 3, size, size)}
    attributes = {"startprob_": rows(size), "transmat_": rows(size, size)}
    if name == "CategoricalHMM":
        X = rng.integers(width + 1, size=(steps, 1))
        options |= {"emissionprob_prior": prior(1, 3, size, width + 1), "n_features": width + 1}
        attributes |= {"emissionprob_": rows(size, width + 1)}
    elif name == "MultinomialHMM":
        X = rng.multinomial(5, rows(width + 1), steps)
        options |= {"n_trials": 5}
        attributes |= {"emissionprob_": rows(size, width + 1)}
    elif name == "PoissonHMM":
        X = rng.poisson(3, (steps, width))
        options |= {"lambdas_prior": prior(0, 9, size, width), "lambdas_weight": prior(0, 9, size, 1)}
        attributes |= {"lambdas_": rng.uniform(2, 5, (size, width))}
    else:
        X, counts = rng.normal(size=(steps, width)), (size, mix) if name == "GMMHMM" else (size,)
        covars = spreads(rng, form, counts, width)
        attributes |= {"means_": rng.normal(0, 0.5, (*counts, width)), "covars_": covars}
        options |= {"covariance_type": form, "means_prior": prior(-1, 1, *counts, width)}
        if name == "GaussianHMM":
            scatter = spreads(rng, "diag" if form == "spherical" else form, counts, width)
            options |= {"covars_prior": scatter if rng.random() < 0.7 else 0.3, "covars_weight": rng.uniform(0, 6)}
            options |= {"means_weight": rng.uniform(0, 3)}
        else:
            attributes |= {"weights_": rows(*counts)}
            options |= {"n_mix": mix, "weights_prior": prior(1, 3, mix), "means_weight": prior(0, 3, *counts)}
            if form in ("full", "tied"):
                options |= {"covars_prior": spreads(rng, form, counts, width)}
                options |= {"covars_weight": prior(-width - 2.2, 4, *covars.shape[:-2])}
            else:
                options |= {
                    "covars_prior": prior(-1.6, 2, *covars.shape),
                    "covars_weight": prior(0.1, 2, *covars.shape),
                }
    return Case(name, options, attributes, X, lengths)


def assert_same_parameters(ours, reference, attributes):
    for attribute in attributes:
        mine, other = getattr(ours, attribute), getattr(reference, attribute)
        if mine.shape != other.shape:  # after a fit, hmmlearn lists a spherical covariance once for each feature
            assert (attribute, ours.covariance_type) == ("covars_", "spherical")
            other = other[:: mine.shape[-1]]
        assert_allclose(mine, other, rtol=1e-8, atol=1e-10, err_msg=attribute)


@pytest.mark.parametrize("name", hmm.__all__)
def test_the_constructor_takes_the_same_arguments_in_the_same_order(name):
    ours, reference = (inspect.signature(getattr(library, name)).parameters.values() for library in (hmm, theirs))
    assert [(p.name, p.kind) for p in ours] == [(p.name, p.kind) for p in reference]
    changed = {a.name for a, b in zip(ours, reference, strict=True) if a.default != b.default}
    assert changed <= {"n_iter", "tol", "min_covar", "covars_prior"}


@every_kind
@fewer
@given(seed=seeds)
def test_inference_agrees(name, form, seed):
    example = case(name, form, seed)
    (ours, reference), data = example.both(), (example.X, example.lengths)
    for method in ("score", "predict_proba", "aic", "bic"):
        assert_allclose(getattr(ours, method)(*data), getattr(reference, method)(*data), rtol=1e-10, err_msg=method)
    assert_allclose(ours.score_samples(*data)[0], reference.score(*data), rtol=1e-10)
    assert_allclose(ours.get_stationary_distribution(), reference.get_stationary_distribution(), rtol=1e-10)
    for algorithm in ("viterbi", "map"):
        (score, states), expected = ours.decode(*data, algorithm), reference.decode(*data, algorithm)
        assert_allclose(score, expected[0], rtol=1e-10)
        if form or algorithm == "map":  # discrete data has tied paths
            assert_array_equal(states, expected[1])
    assert ours.n_features == reference.n_features


@every_kind
@fewer
@given(seed=seeds, n_iter=st.integers(1, 4), left_out=st.sets(st.sampled_from("stmcwel"), max_size=2))
def test_em_steps_agree(name, form, seed, n_iter, left_out):
    example = case(name, form, seed)
    letters = set(getattr(hmm, name)().params) - left_out
    if name == "GMMHMM" and {"m", "c"} <= letters:  # hmmlearn centres the covariances on the old means
        letters.remove("mc"[seed % 2])
    if name == "GaussianHMM" and "m" not in letters:  # hmmlearn then forgets to count the steps
        letters.discard("c")
    ours, reference = example.both(n_iter=n_iter, tol=-np.inf, params="".join(sorted(letters)))
    for estimator in (ours, reference):
        estimator.fit(example.X, example.lengths)
    assert_same_parameters(ours, reference, example.attributes)
    assert_allclose(ours.monitor_.history, reference.monitor_.history, rtol=1e-10)


def test_a_mixture_step_differs_only_by_the_shift_of_the_means():
    example = case("GMMHMM", "full", 7)
    ours, reference = example.both(n_iter=1, covars_prior=None, covars_weight=None, means_weight=0)
    for estimator in (ours, reference):
        estimator.fit(example.X, example.lengths)
    shift = reference.means_ - example.attributes["means_"]
    reference.covars_ -= shift[..., None] * shift[..., None, :]
    assert_same_parameters(ours, reference, example.attributes)


@pytest.mark.parametrize("name, form", KINDS[:7])
@pytest.mark.parametrize("tol", [{}, {"tol": 0.3}])
def test_a_fit_from_given_parameters_stops_at_the_same_step(name, form, tol):
    example = case(name, form, 4)
    ours, reference = example.both(n_iter=200, **tol)
    for estimator in (ours, reference):
        estimator.fit(example.X, example.lengths)
    assert ours.monitor_.iter == reference.monitor_.iter < 200
    assert_same_parameters(ours, reference, example.attributes)


def test_a_prior_lifts_the_zeros_of_the_emissions_but_not_those_of_the_chain():
    attributes = {
        "startprob_": np.array([1.0, 0]),
        "transmat_": np.array([[0.5, 0.5], [0, 1]]),
        "emissionprob_": np.array([[1.0, 0], [0.5, 0.5]]),
    }
    priors = dict.fromkeys(["startprob_prior", "transmat_prior", "emissionprob_prior"], 2)
    example = Case("CategoricalHMM", {"n_components": 2, **priors}, attributes, np.array([[0], [0], [1], [0]]), [4])
    assert_same_parameters(*(estimator.fit(example.X) for estimator in example.both(n_iter=2)), attributes)


@every_kind
def test_a_pickled_model_moves_over_and_back(name, form):
    example = case(name, form, 5)
    reference = pickle.loads(pickle.dumps(example.build(theirs, n_iter=2).fit(example.X)))
    model, score = from_hmmlearn(reference), reference.score(example.X)
    assert type(model.emissions) in hl.emissions.FAMILIES.values()
    assert model.log_likelihood(example.X) == pytest.approx(score, rel=1e-12)
    for adapter, library in [(False, theirs), (True, hmm)]:
        back = to_hmmlearn(model, adapter=adapter)
        assert type(back) is getattr(library, name)
        assert getattr(back, "covariance_type", None) == form
        assert back.score(example.X) == pytest.approx(score, rel=1e-12)


@pytest.mark.parametrize(
    "family",
    [
        hl.Poisson([1, 4]),
        hl.Gaussian([0, 3], [1, 2]),
        hl.Gaussian([0, 3], 2, constraint="tied"),
        hl.Gaussian([0, 3], [1, 2], constraint="spherical"),
        hl.Gaussian([[0, 1], [3, 2]], [1, 2], constraint="tied"),
        hl.GaussianMixture([[0.5, 0.5], [0.2, 0.8]], [[0, 1], [3, 5]], [[1, 2], [3, 4]]),
        hl.GaussianMixture([[0.5, 0.5], [0.2, 0.8]], [[0, 1], [3, 5]], [1, 2], constraint="tied"),
    ],
)
def test_forms_that_hmmlearn_lacks_are_widened(family):
    from scipy.sparse import csr_array

    model = hl.HMM(states=["a", "b"], start=[0.5, 0.5], transitions=csr_array([[0.9, 0.1], [0, 1]]), emissions=family)
    x = model.sample(30, seed=0).observations
    assert to_hmmlearn(model).score(x.reshape(30, -1)) == pytest.approx(model.log_likelihood(x), rel=1e-12)


def test_what_has_no_counterpart_is_refused():
    from hmmlearn import vhmm

    class Cauchy(theirs.GaussianHMM):
        def _compute_log_likelihood(self, X):
            return -np.log1p((X - self.means_.T) ** 2)

    for estimator in (Cauchy(), vhmm.VariationalGaussianHMM(), "model.pkl"):
        with pytest.raises(hl.InputError, match="cannot be converted"):
            from_hmmlearn(estimator)
    with pytest.raises(ValueError, match="not fitted"):
        from_hmmlearn(theirs.GaussianHMM())
    with pytest.raises(hl.InputError, match="end probabilities"):
        to_hmmlearn(hl.HMM(start=[1], transitions=[[0.5]], end=[0.5], emissions=hl.Poisson([1])))
    with pytest.raises(hl.InputError, match="Bernoulli"):
        to_hmmlearn(hl.HMM(start=[1], transitions=[[1]], emissions=hl.Bernoulli([0.5])))
