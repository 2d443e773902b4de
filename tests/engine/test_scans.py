"""The passes that check and number a caller's array."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import hmmlab as hl
from hmmlab.engine.distinct import distinct
from hmmlab.engine.recode import all_finite


@pytest.mark.parametrize(("kind", "stranger"), [("i1", -1), ("i1", -128), ("i8", -(2**63)), ("u8", 2**63), ("i8", 300)])
@pytest.mark.parametrize("position", [0, 4990, 5000])
def test_a_number_outside_the_symbols_is_found_anywhere(kind, stranger, position):
    model = hl.HMM(start=[1], transitions=[[1]], emissions=hl.Categorical(np.full((1, 300), 1 / 300)))
    x = np.ones(5001, kind)
    assert model.log_likelihood(x) == pytest.approx(-5001 * np.log(300))
    x[position] = stranger
    with pytest.raises(ValueError, match=f"unknown symbol {stranger} at position {position}"):
        model.log_likelihood(x)


@pytest.mark.parametrize("odd", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("position", [0, 20_000, -1])
def test_a_float_that_is_not_finite_is_found_anywhere(odd, position):
    x = np.full(20_003, 1e308)
    assert all_finite(x)
    x[position] = odd
    assert not all_finite(x)


@pytest.mark.parametrize("kind", ["i1", "i8", ">i4", "f8"])
def test_distinct_numbers_make_the_same_table_in_any_type(kind):
    x = np.random.default_rng(0).choice([100, -100, 7, 0], 3000).astype(kind)
    table, rows = distinct(x, len(x))
    assert_array_equal(table, [-100, 0, 7, 100])
    assert_array_equal(table[rows], x)


def test_a_count_at_the_end_of_the_integers_is_refused():
    with pytest.raises(ValueError, match="is not a count"):
        hl.HMM(start=[1], transitions=[[1]], emissions=hl.Poisson([1])).log_likelihood(np.full(3000, -(2**63)))


def test_the_first_invalid_count_is_the_one_named():
    x = np.zeros(3000, np.int64)
    x[[70, 900]] = -1, -5
    with pytest.raises(ValueError, match=r"-1 is not a count.* at position 70"):
        hl.HMM(start=[1], transitions=[[1]], emissions=hl.Poisson([1])).log_likelihood(x)
