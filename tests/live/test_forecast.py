import numpy as np
import oracles
import pytest
from cases import CASES, POSSIBLE
from scipy import sparse, stats
from small_models import FAMILIES, logs_of, small, with_family

import hmmlab as hl

NUMERIC = [name for name in FAMILIES if name not in ("categorical", "independent")]


@pytest.mark.parametrize("name", POSSIBLE)
def test_a_forecast_is_the_filter_of_missing_steps(name):
    model, x, _ = CASES[name]
    logs, stream = logs_of(model, [*x[:700], None, None, None]), model.stream()
    expected = oracles.in_log_space(model.start, model.transitions, None, logs).filtered[-3:]
    stream.update(x[:700])
    assert model.forecast(x[:700], 3).states == pytest.approx(expected, abs=1e-10)
    assert stream.forecast(3).states == pytest.approx(expected, abs=1e-10)


def test_a_state_that_is_too_unlikely_for_floats_takes_over_if_the_others_must_end():
    model = hl.HMM(
        start=[0.5, 0, 0.5],
        transitions=[[0, 1, 0], [0, 0, 0], [0, 0, 1]],
        end=[0, 1, 0],
        emissions=hl.Gaussian([0, 0, 100], [1, 1, 1]),
    )
    assert model.forecast([0.0], 2).states == pytest.approx(np.eye(3)[1:])
    with pytest.raises(hl.ImpossibleError, match="certain to end within 2 more steps"):
        model.replace(start=[1, 0, 0]).forecast([0.0], 2)


def test_many_sequences_get_the_forecasts_of_each():
    model = CASES["casino"].model
    x = model.sample(1_200_000, seed=0).observations
    many = [x[:5], x[:0], x, x[:400_000], x[7:300_000], x[:1]]
    forecast = model.forecast(many, 2)
    for states, one in zip(forecast.states, many, strict=True):
        first = model.filter(one[-500:])[-1] @ model.transitions if len(one) else model.start
        assert states == pytest.approx(np.array([first, first @ model.transitions]))
    assert forecast.probabilities == pytest.approx(forecast.states @ model.emissions.probs)


def test_an_impossible_sequence_is_named():
    model, x, expected = CASES["impossible"]
    for question in (model.forecast, model.step_scores, model.residuals):
        with pytest.raises(hl.ImpossibleError, match=f"sequence 1 .* position {expected['impossible_at']}"):
            question([x[:1], x])


@pytest.mark.parametrize("name", NUMERIC)
def test_predicted_observations_match_simulated_ones(name):
    model, rng = with_family(name), np.random.default_rng(0)
    forecast = model.forecast(model.sample(5, seed=0).observations, 3)
    drawn = model.emissions.sample(rng.choice(2, 100_000, p=forecast.states[2]), rng)
    assert forecast.mean[2] == pytest.approx(drawn.mean(axis=0), abs=0.04)
    assert forecast.variance[2] == pytest.approx(drawn.var(axis=0), rel=0.03)
    for end, share in zip(forecast.interval(0.8), (0.1, 0.9), strict=True):
        assert np.all((drawn <= end[2]).mean(axis=0) > share - 0.005)
        assert np.all((drawn < end[2]).mean(axis=0) < share + 0.005)


def test_quantiles_are_exact_for_one_state_and_far_from_zero():
    model = hl.HMM(start=[1], transitions=[[1]], emissions=hl.Gaussian([1e9], [4]))
    forecast = model.forecast([[], [1e9]], 50_000)
    assert (forecast.variance == 4).all()
    assert np.abs(forecast.quantile(0.975) - stats.norm.ppf(0.975, 1e9, 2)).max() < 1e-6
    counts = model.replace(emissions=hl.Poisson([[0, 3.5, 1e7]])).forecast([], 1)
    assert counts.quantile(0.01)[0].tolist() == [0, *stats.poisson.ppf(0.01, [3.5, 1e7])]


def test_each_column_has_its_forecast_and_what_has_no_meaning_says_so():
    forecast = with_family("independent").forecast({"time": [0.1], "answer": ["no"]}, 2)
    assert forecast["time"].mean == pytest.approx(3 * forecast.states[:, 1])
    assert forecast["answer"].probabilities.sum(axis=1) == pytest.approx(1)
    for ask, message in [
        (lambda: forecast.mean, r"forecast\['time'\].mean"),
        (lambda: forecast["answer"].interval(), "use .probabilities"),
        (lambda: forecast["time"].probabilities, "use .mean"),
        (lambda: forecast["time"].interval(95), "between 0 and 1"),
        (lambda: forecast["x"], "no column 'x'"),
        (lambda: with_family("poisson").forecast([1], -1), "steps must be"),
        (lambda: with_family("poisson").forecast([1], 10**13), "forecast fewer"),
        (lambda: with_family("poisson").replace(emissions=hl.Precomputed(2)).forecast([[0, 0]]).mean, "marginals"),
    ]:
        with pytest.raises(hl.InputError, match=message):
            ask()


def test_a_large_sparse_model_stays_sparse():
    size = 100_000
    moves = sparse.diags_array([0.5, 0.5, 0.5], offsets=[0, 1, 1 - size], shape=(size, size))
    model = hl.HMM(start=np.eye(1, size)[0], transitions=moves, emissions=hl.Gaussian(np.arange(size), np.ones(size)))
    stream = model.stream(lag=1, viterbi=True)
    stream.update([0.0, 0.5])
    stream.update(None)
    assert stream.forecast(1).mean == pytest.approx(1.5)
    assert model.forecast([0.0, 0.5], 2).mean == pytest.approx([1, 1.5])
    assert "dense" not in vars(model.chain) | vars(model.chain.unending)


@pytest.mark.parametrize("seed", range(20))
def test_a_steps_score_is_what_it_adds_to_the_log_likelihood_of_a_missing_step(seed):
    model, x = small(seed)

    def score(x):
        return oracles.in_log_space(model.start, model.chain.dense, None, logs_of(model, x)).log_likelihood

    expected = [score(x[: t + 1]) - score([*x[:t], None]) for t in range(len(x))]
    assert model.step_scores(x) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("given", ["past", "others"])
@pytest.mark.parametrize("name", FAMILIES)
def test_residuals_under_the_true_model_are_standard_normal(name, given):
    model = with_family(name)
    residuals = model.residuals(model.sample(20_000, seed=0).observations, given=given, seed=1)
    assert residuals.shape == (20_000, *model.emissions.shape)
    assert stats.kstest(residuals, "norm").pvalue.min() > 1e-4


def test_residuals_are_those_of_the_predicted_distribution():
    model, x = with_family("poisson"), [3, None, 12, 0]
    weights = np.array([model.forecast(x[:t]).states[0] for t in range(4)])
    counts = np.array(x, float)[:, None]
    middle = (stats.poisson.cdf(counts, [2, 9]) + stats.poisson.cdf(counts - 1, [2, 9])) / 2
    assert model.residuals(x) == pytest.approx(stats.norm.ppf((weights * middle).sum(axis=1)), nan_ok=True)
    others = model.posterior([None, *x[1:]])[0]
    assert model.residuals([x, x], given="others")[1][0] == pytest.approx(stats.norm.ppf(others @ middle[0]))


def test_an_outliers_residual_is_finite():
    model = hl.HMM(start=[1], transitions=[[1]], emissions=hl.Gaussian([0], [1]))
    assert model.residuals([-500.0, 0, 500]) == pytest.approx([-500, 0, 500])
    low, high = model.replace(emissions=hl.Poisson([5000])).residuals([100, 20_000])
    assert (low, high) == pytest.approx((-94.95, 159.53), abs=0.05)  # the signed roots of the deviance
    counts = model.replace(emissions=hl.Multinomial([[0.25, 0.25, 0.5]])).residuals([[9000, 1000, None]])[0]
    assert counts == pytest.approx([85.79, -85.79, np.nan], abs=0.05, nan_ok=True)


def test_a_family_of_ones_own_can_answer_with_scipys_distributions():
    class Shifted(hl.Gaussian):
        def marginals(self, x=None):
            return stats.norm(self.means, np.sqrt(self.variances))

    model, x = with_family("gaussian"), [0.5, 4.0]
    own = model.replace(emissions=Shifted(**model.emissions.arguments))
    assert own.residuals(x) == pytest.approx(model.residuals(x))
    assert own.forecast(x, 2).quantile(0.3) == pytest.approx(model.forecast(x, 2).quantile(0.3))
