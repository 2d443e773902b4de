import math

import numpy as np
import pytest
from families import BUILT_IN, model_of

import hmmlab as hl
from hmmlab.learning.baum_welch import Problem, Run
from hmmlab.learning.constraints import constrain
from hmmlab.learning.dataset import Estimate
from hmmlab.learning.holding import held

WISHART = hl.priors.NormalWishart(mean=1, mean_weight=3, scatter=2, scatter_weight=5)


def run_of(name, prior):
    model = model_of(name)
    data = held(model.sample(40, seed=0).observations, model.emissions).source(model, None, "error", ())
    constraints = constrain(model, freeze=None, prior=prior, tie=None, search=False)
    return Run(
        Problem(data, constraints, 1e-13, 1000, False, lambda _: None), Estimate(model.chain, model.emissions), ""
    )


@pytest.mark.parametrize(
    ("name", "prior"),
    [
        *((name, 3) for name in BUILT_IN),
        ("poisson", hl.priors.Gamma(9, 2)),
        ("bernoulli", hl.priors.Beta(4, 2)),
        ("gaussian", WISHART),
        ("full", WISHART),
        ("mixture", (hl.priors.Dirichlet(3), WISHART)),
        ("gaussian", {"transitions": hl.priors.Dirichlet(1 + 20 * np.eye(2))}),
    ],
)
def test_em_climbs_the_objective_to_where_it_is_level(name, prior):
    run, objectives = run_of(name, prior), []
    for steps in range(2, 30):
        run.advance(steps)
        objectives.append(run.point.objective)
    assert run.point.climbs and np.diff(objectives).min() > -1e-9
    run.advance(accelerate=True)
    chain, family = run.point.estimate
    first = model_of(name).emissions.parameters
    for share in (-1e-3, 1e-3):
        near = family.replace(**{key: a + share * (first[key] - a) for key, a in family.parameters.items()})
        assert run._evaluate(Estimate(chain, near)).objective < run.point.objective


def test_a_prior_with_no_bound_leaves_the_likelihood_as_the_objective():
    point = run_of("categorical", hl.priors.Dirichlet(0.5)).point
    assert (point.climbs, point.objective) == (False, point.log_likelihood)


def test_a_search_returns_the_highest_mode_of_the_posterior_and_not_the_likeliest():
    x, concentration = [0, 1] * 10, 1 + 6 * np.eye(2)
    prior = {"transitions": hl.priors.Dirichlet(concentration)}
    clear = hl.HMM(start=[1, 0], transitions=np.full((2, 2), 0.5), emissions=hl.Categorical(np.eye(2)))
    likeliest, found = hl.fit(x, init=clear, prior=prior), hl.fit(x, 2, prior=prior)

    def log_posterior(fit):
        return fit.log_likelihood + 6 * math.log(fit.model.transitions.diagonal().prod())

    assert likeliest.log_likelihood > found.log_likelihood and log_posterior(likeliest) < log_posterior(found)
