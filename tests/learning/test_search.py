import numpy as np
import pytest
from families import model_of
from numpy.testing import assert_allclose, assert_array_equal

import hmmlab as hl


def test_symmetric_plateaus_are_left():
    assert hl.fit([[0] * 10, [1] * 10], 2).log_likelihood == pytest.approx(-1.386294361, abs=1e-6)
    assert hl.fit([0, 1] * 10, 2).log_likelihood == pytest.approx(0, abs=1e-6)


@pytest.mark.filterwarnings("ignore::hmmlab.errors.FitWarning")
@pytest.mark.parametrize("emissions", ["categorical", "poisson", "gaussian", "gaussian-mixture"])
@pytest.mark.parametrize("seed", range(3))
def test_more_states_than_the_data_can_fill_give_a_valid_model(emissions, seed):
    for x in ([0, 0, 0, 1, 1, 50], [4]):
        fit = hl.fit(x, 3, emissions=emissions, seed=seed, restarts=6)
        assert np.isfinite(fit.log_likelihood)
        assert_allclose(fit.model.log_likelihood(x), fit.log_likelihood, atol=1e-9)


def test_symbols_are_those_in_the_data():
    fit = hl.fit(np.array([3, 255, 255, 7], np.uint8), 1)
    assert (fit.model.emissions.symbols, fit.log_likelihood) == ((3, 7, 255), pytest.approx(-4.158883083))
    assert repr(hl.fit([2.0, np.nan, 1.0, "a"], 1).model.emissions.symbols) == "(1, 2, 'a')"


def test_continuous_numbers_are_not_taken_for_symbols():
    with pytest.raises(ValueError, match="gaussian"):
        hl.fit(np.random.default_rng(0).normal(size=50), 2)


def test_the_declared_topology_counts_the_parameters():
    fit = hl.fit([0] * 5 + [1] * 5 + [0] * 5, 3, topology="left-to-right")
    assert (fit.n_parameters, fit.model.start.tolist()) == (5, [1, 0, 0])
    assert_allclose(fit.model.emissions.probs[:, 1], [0, 1, 0], atol=1e-6)
    assert not np.tril(fit.model.transitions, -1).any()
    assert not np.triu(hl.fit([0, 1, 2, 3] * 5, 4, topology="banded", restarts=3).model.transitions, 2).any()


def test_end_probabilities_can_be_fitted():
    model = hl.fit([[0, 0, 1], [0, 1]] * 4, 2, end=True).model
    assert_allclose(model.end, [0, 1], atol=1e-6)


def test_a_seed_repeats_on_any_number_of_threads_and_states_are_sorted():
    x = model_of("poisson").sample(60_000, seed=0).observations
    with hl.using(threads=1):
        first = hl.fit(x, 2, emissions="poisson", restarts=4)
    with hl.using(threads=3):
        assert_array_equal(hl.fit(x, 2, emissions="poisson", restarts=4).history, first.history)
    assert_allclose(first.model.emissions.rates, [1, 6], atol=0.05)
    assert first.agreed > 1


@pytest.mark.parametrize("emissions", ["gaussian", "gaussian-full"])
def test_a_change_of_units_changes_only_the_units(emissions):
    x, units = model_of("full").sample(200, seed=0).observations, np.array([1e-9, 1e7])
    plain, scaled = (hl.fit(data, 2, emissions=emissions) for data in (x, (x + 100) * units))
    assert_allclose(scaled.model.emissions.means / units - 100, plain.model.emissions.means, atol=1e-4)
    assert_allclose(scaled.log_likelihood + 200 * np.log(units).sum(), plain.log_likelihood, rtol=1e-8)


def test_a_collapsed_variance_never_beats_a_sound_fit():
    x = model_of("gaussian").sample(150, seed=0).observations
    x[70:73] = 1.5
    fit = hl.fit(x, 3, emissions="gaussian")
    assert not fit.collapsed
    assert fit.model.emissions.variances.min() > 1e-3


def test_large_data_is_searched_in_part_and_finished_whole(examples):
    casino = hl.load(examples / "casino.json")
    x = casino.sample(500_000, seed=0).observations
    x[[7, 333_333]] = [7, 8]  # symbols that the part is unlikely to hold
    fit = hl.fit(x, 2, restarts=6)
    assert fit.converged
    assert_allclose(fit.log_likelihood, fit.model.log_likelihood(x))
    assert_allclose(fit.model.transitions, casino.transitions, atol=0.01)


def test_selection_finds_the_number_of_states():
    x = model_of("poisson").sample(600, seed=0).observations
    for held_out in (None, 0.3):
        selection = hl.select(x, [1, 2, 3], emissions="poisson", held_out=held_out, criterion="bic", restarts=4)
        assert (selection.model.n_states, [row.n_parameters for row in selection.table]) == (2, [1, 5, 11])
    two = selection.fits[2].model
    assert_allclose(selection.table[1].held_out, two.log_likelihood(x) - two.log_likelihood(x[:420]))
    parts = hl.Sequences(x.reshape(6, -1))
    selection = hl.select(parts, [1, 2], emissions="poisson", held_out=0.34, restarts=4)
    assert_allclose(selection.table[1].held_out, selection.model.log_likelihood(parts)[[2, 5]].sum())


def test_selection_reads_iterators_once_for_all_its_fits():
    rows = list(model_of("poisson").sample(300, seed=0).observations.reshape(6, -1))
    lazy, listed = (
        hl.select(form(rows[:4]), [1, 2], emissions="poisson", held_out=form(rows[4:]), restarts=2)
        for form in (iter, list)
    )
    assert lazy.table == listed.table
    with pytest.raises(hl.InputError, match="a share between 0 and 1, not 20"):
        hl.select(rows, [1, 2], held_out=20)
