"""One suite for every family."""

import itertools
import pickle
from pathlib import Path

import numpy as np
import oracles
import pytest
from families import BUILT_IN, FAMILIES, model_of
from numpy.testing import assert_allclose, assert_array_equal

import hmmlab as hl
from hmmlab.io.model_file import to_dict

every_family = pytest.mark.parametrize("name", FAMILIES)


def rows(name, steps, seed=0, gaps=0):
    """A sample as an array of objects, with a share of its single values missing."""
    x = model_of(name).sample(steps, seed=seed).observations
    x = np.column_stack([column.astype(object) for column in x.values()]) if isinstance(x, dict) else x.astype(object)
    x[np.random.default_rng(seed).random(x.shape) < gaps] = None
    return x


def grid(name):
    """Observations that cover the family's support, and the volume of each."""
    family, line = FAMILIES[name][0], np.arange(-12, 18, 0.125)
    if name == "own":
        return (np.arange(400_000) + 0.5) / 2000, 1 / 2000
    if name == "categorical":
        return list("abc"), 1
    if name == "independent":
        return np.array(list(itertools.product(line, "ny")), object), 0.125
    axis, step = (np.arange(2 if name == "bernoulli" else 40), 1) if family.DISCRETE else (line, 0.125)
    points = np.array(list(itertools.product(axis, repeat=sum(family.shape) or 1)))
    return points[points.sum(axis=1) == 5] if name == "multinomial" else points, step ** points.shape[1]


def densities(family, x):
    return family.score(family.encode(hl.Sequences([x]).values).by_step())


@every_family
def test_the_density_sums_to_one(name):
    points, volume = grid(name)
    assert_allclose(np.exp(densities(FAMILIES[name][0], points)).sum(axis=0) * volume, 1, rtol=1e-6)


@every_family
@pytest.mark.parametrize("steps", [3, 2500])
def test_inference_with_missing_values_is_exact(name, steps):
    model, x = model_of(name), rows(name, steps, gaps=0.2)
    want = oracles.in_log_space(model.start, model.transitions, None, densities(model.emissions, x))
    assert_allclose([model.log_likelihood(x), model.viterbi(x).log_prob], [want.log_likelihood, want.best], rtol=1e-11)
    assert_allclose(model.posterior(x), want.posterior, atol=1e-11)


@every_family
def test_a_missing_step_says_nothing(name):
    model, x = model_of(name), rows(name, 4).tolist()
    assert_allclose(model.log_likelihood([*x, None]), model.log_likelihood(x))
    assert_allclose(model.filter([None, None]), [[0.5, 0.5], [0.55, 0.45]])


@pytest.mark.parametrize("name", ["bernoulli", "poisson-vector", "diagonal", "full", "tied", "mixture-tied"])
def test_a_missing_column_is_summed_out(name):
    family, (points, volume) = FAMILIES[name][0], grid(name)
    line = points[(points[:, 1:] == 1).all(axis=1)]
    marginal = np.exp(densities(family, line)).sum(axis=0) * volume ** (1 / points.shape[1])
    assert_allclose(np.exp(densities(family, np.array([[np.nan, *line[0, 1:]]])))[0], marginal, rtol=1e-6)


@every_family
@pytest.mark.parametrize("gaps", [0, 0.2])
def test_em_never_lowers_the_likelihood_and_ends_at_a_maximum(name, gaps):
    x = rows(name, 400, gaps=gaps)
    fit = hl.fit(x, init=model_of(name), tol=1e-9)
    assert np.diff(fit.history).min() > -1e-9
    assert_allclose(fit.log_likelihood, fit.model.log_likelihood(x), rtol=1e-12)
    family = fit.model.emissions
    for (parameter, domain), factor in itertools.product(family.domains().items(), [0.99, 1.01]):
        values = family.parameters[parameter].copy()
        if domain == "shares":
            values[..., 0] *= factor
        values = values / values.sum(axis=-1, keepdims=True) if domain == "shares" else values * factor
        assert fit.model.replace(emissions=family.replace(**{parameter: values})).log_likelihood(x) < fit.log_likelihood


@every_family
def test_the_search_recovers_what_was_sampled(name):
    model, x = model_of(name), rows(name, 12_000 if FAMILIES[name][0].DISCRETE else 3000, gaps=0.05)
    fit = hl.fit(x, 2, emissions=FAMILIES[name][1], restarts=6)
    assert fit.converged
    assert model.log_likelihood(x) < fit.log_likelihood < model.log_likelihood(x) + 25
    assert_allclose(fit.model.transitions, model.transitions, atol=0.05)
    assert_allclose(fit.model.emissions.centres, model.emissions.centres, atol=0.15, rtol=0.1)


@every_family
def test_a_state_that_is_never_visited_keeps_its_parameters(name):
    model = model_of(name).replace(start=[1, 0], transitions=np.eye(2))
    new = hl.fit(rows(name, 50), init=model, max_iter=2).model
    for parameter, values in model.emissions.parameters.items():
        if not (name == "tied" and parameter == "covariances"):
            assert_array_equal(new.emissions.parameters[parameter][1], values[1])


@every_family
def test_frozen_and_tied_emissions(name):
    model, x = model_of(name), rows(name, 100)
    frozen = hl.fit(x, init=model, freeze="emissions", max_iter=3)
    assert (to_dict(frozen.model)["emissions"], frozen.n_parameters) == (to_dict(model)["emissions"], 3)
    for values in hl.fit(x, init=model, tie=[[0, 1]], max_iter=3).model.emissions.parameters.values():
        assert_allclose(values[0], values[1], rtol=1e-13)


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_huge_pseudocount_makes_the_states_alike(name):
    centres = hl.fit(rows(name, 100), init=model_of(name), prior=1e9, max_iter=1).model.emissions.centres
    assert_allclose(centres[0], centres[1], atol=1e-5)


@every_family
def test_it_survives_saving_and_pickling(name, tmp_path):
    x = rows(name, 50)
    model = hl.fit(x, init=model_of(name), max_iter=2).model
    hl.save(model, tmp_path / "model.json")
    for other in (hl.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        assert (to_dict(other), other.log_likelihood(x)) == (to_dict(model), model.log_likelihood(x))


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_file_in_format_1_still_opens(name):
    stored = hl.load(Path(__file__).parents[1] / f"fixtures/format-1/{name}.json")
    assert to_dict(stored) == to_dict(model_of(name))
