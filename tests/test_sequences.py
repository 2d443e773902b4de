import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from cases import CASES
from numpy.testing import assert_allclose

import hmmlab as hl

M, X = CASES["missing"].model, [0, 2, 2, 1, 0]
LETTERS = M.replace(emissions=hl.Categorical(M.emissions.probs, symbols="aéc"))

FORMS = {
    "tuple": tuple,
    "iterator": iter,
    "descending index": lambda x: pd.Series(x, index=range(len(x), 0, -1)),
    "categorical": lambda x: pd.Series(x, dtype="category"),
    "nullable": lambda x: pd.Series(x).convert_dtypes(),
    "objects": lambda x: pd.Series(x, dtype=object),
    "pandas frame": lambda x: pd.DataFrame({"x": x}),
    "polars": pl.Series,
    "polars frame": lambda x: pl.DataFrame({"x": x}),
    "arrow": lambda x: pa.chunked_array([x]),
    "dict": lambda x: {"x": x},
    "array": np.array,
    "column": lambda x: np.array(x)[:, None],
    "strided": lambda x: np.broadcast_to(np.array(x)[:, None], (len(x), 2))[:, 1],
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("repeat", [1, 500])
def test_every_container_gives_the_same_answer(form, repeat):
    for x in (X * repeat, [0, None, 2] * repeat):
        want, letters = M.log_likelihood(x), [None if i is None else "aéc"[i] for i in x]
        assert M.log_likelihood(FORMS[form](x)) == want
        assert LETTERS.log_likelihood(FORMS[form](letters)) == want
        assert_allclose(
            LETTERS.log_likelihood(
                hl.Sequences([FORMS[form](letters), FORMS[form](letters[::-1]), FORMS[form](letters)])
            )[::2],
            want,
        )


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", ">i4", "u8", "f2", "f4", "f8"])
def test_every_number_type_gives_the_same_answer(dtype):
    assert M.log_likelihood(np.array(X * 500, dtype)) == M.log_likelihood(X * 500)


def test_strings_enums_and_masks():
    assert LETTERS.log_likelihood("accéa") == M.log_likelihood(X)
    assert_allclose(LETTERS.log_likelihood(hl.Sequences(["accéa", "cca"])), M.log_likelihood([X, [2, 2, 0]]))
    for dtype in (pl.Categorical, pl.Enum(["z", "c", "é", "a"])):
        assert LETTERS.log_likelihood(pl.Series(list("accéa"), dtype=dtype)) == M.log_likelihood(X)
    assert (
        M.log_likelihood(np.ma.masked_equal([0, 1, 2], 1))
        == M.log_likelihood([0, np.nan, 2])
        == M.log_likelihood([0, pd.NA, 2])
    )


@pytest.mark.parametrize("lengths", [[2, 2], [3, 3], [6, -1], [2.5, 2.5]])
def test_wrong_lengths_are_named(lengths):
    with pytest.raises(ValueError, match=rf"lengths.*\[{lengths[0]}, {lengths[1]}\]"):
        hl.Sequences.from_lengths(X, lengths)


def test_what_could_be_read_two_ways_shows_both_spellings():
    grid = np.zeros((2000, 16), int)
    for call in (M.log_likelihood, lambda x: hl.fit(x, 2)):
        with pytest.raises(ValueError, match=r"2,000 x 16.*hl\.Sequences\(x\).*ravel"):
            call(grid)
    assert M.log_likelihood(hl.Sequences(grid)).shape == (2000,)
    with pytest.raises(ValueError, match=r"hl\.Sequences\(strings\).*hl\.Sequences\(\[strings\]\)"):
        hl.fit(["ACGTACGTTG", "GGGTACCA"], 2)
    with pytest.raises(ValueError, match=r"hl\.Sequences\(data\).*np\.array"):
        hl.fit([[0.5, 1.5], [2.5, 0.1]], 1, emissions="gaussian")
    with pytest.raises(ValueError, match=r"hl\.Sequences\(strings\)"):
        LETTERS.log_likelihood(["acc", "ca"])
    with pytest.raises(ValueError, match="item 1"):
        M.log_likelihood([[0, 1], 2])


def test_lists_of_counts_are_sequences():
    assert hl.fit([[0, 1, 5], [2, 2, 2]], 1, emissions="poisson").model.emissions.rates.tolist() == pytest.approx([2])


def test_a_model_of_vectors_tells_steps_from_sequences():
    model = M.replace(emissions=hl.Gaussian([[0, 0], [1, 1]], np.ones((2, 2))))
    steps = [[0.5, 1], [2, None], [0, 0]]
    assert model.log_likelihood(steps) == model.log_likelihood(np.array(steps, float))
    assert_allclose(model.log_likelihood([steps, [], steps]), np.array([1, 0, 1]) * model.log_likelihood(steps))


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("time", [int, lambda day: datetime.date(2020, 1, day), lambda day: f"2020-01-{day:02}"])
def test_a_long_table_is_grouped_and_sorted_and_results_line_up_with_its_rows(library, time):
    frame = library({"id": ["b", "a", "b", "a", "b"], "day": list(map(time, [10, 2, 9, 1, 11])), "x": [0, 1, 2, 2, 1]})
    data = hl.Sequences.from_frame(frame, by="id", order="day")
    assert (data.names, data[0]["x"].tolist(), data[-1]["x"].tolist()) == (["b", "a"], [2, 0, 1], [2, 1])
    b, a = M.posterior([2, 0, 1]), M.posterior([2, 1])
    assert_allclose(np.asarray(M.posterior(data)), [b[1], a[1], b[0], a[0], b[2]])
    path = M.viterbi(data)
    assert_allclose(M.log_joint(data, np.asarray(path.states)), path.log_prob)


def test_a_long_table_is_checked():
    frame = pd.DataFrame({"id": [1, 1, None], "day": ["9/1/20", "10/1/20", "11/1/20"], "x": [0, 1, 2]})
    for options, message in [
        ({"by": "id"}, "no value in row 2"),
        ({"order": "day"}, "is text"),
        ({"by": "ID"}, "no column 'ID'"),
    ]:
        with pytest.raises(ValueError, match=message):
            hl.Sequences.from_frame(frame, **options)


def test_a_model_takes_its_columns_by_name():
    frame = pd.DataFrame(np.random.default_rng(0).normal([0, 9], 1, (30, 2)), columns=["a", "b"])
    model = hl.fit(frame, 1, emissions="gaussian").model
    assert model.log_likelihood(frame.assign(note="text")[["note", "b", "a"]]) == model.log_likelihood(frame.to_numpy())
