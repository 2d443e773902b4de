"""Columns of labels, as each library stores them."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import hmmlab as hl
from hmmlab.columns import as_labels, is_missing, plain

FORMS = {
    "list": lambda a, b: a + b,
    "pandas": lambda a, b: pd.concat([pd.Series(a, dtype="string"), pd.Series(b, dtype="string")]),
    "pandas objects": lambda a, b: pd.Series(a + b, dtype=object),
    "pandas categories": lambda a, b: pd.Series(a + b, dtype="category"),
    "pandas in Arrow": lambda a, b: pd.Series(pa.chunked_array([a, b], pa.string()), dtype=pd.ArrowDtype(pa.string())),
    "Polars": lambda a, b: pl.concat([pl.Series(a, dtype=pl.String), pl.Series(b, dtype=pl.String)], rechunk=False),
    "Arrow": lambda a, b: pa.chunked_array([a, b], pa.string()),
    "Arrow views": lambda a, b: pa.chunked_array([a, b], pa.string_view()),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "chunks", [(["b", None, ""], ["c", "b"]), ([], []), ([None], [None]), (list(map(str, range(300))), ["0"])]
)
@pytest.mark.parametrize("threads", [1, 3])
def test_labels_in_several_chunks_keep_their_values_and_gaps(monkeypatch, form, chunks, threads):
    monkeypatch.setattr("hmmlab.columns._SHARE", 1)
    with hl.using(threads=threads):
        steps = np.asarray(as_labels(plain(FORMS[form](*chunks))))
    assert [None if is_missing(step) else step for step in steps] == chunks[0] + chunks[1]


@pytest.mark.parametrize("form", [pd.Series, pl.Series, lambda x: pa.chunked_array([x])])
def test_threads_leave_the_names_of_a_long_column_in_their_order(form):
    x = ["c"] * 150_000 + ["a", None, "c", "b"] * 50_000
    with hl.using(threads=2):
        labels = as_labels(plain(form(x)))
    assert labels.used() == ["c", "a", "b"]
    assert [None if is_missing(step) else step for step in np.asarray(labels)] == x


def test_a_column_that_is_not_numbers_is_named():
    model = hl.HMM(start=[1], transitions=[[1]], emissions=hl.Gaussian([[0, 0]], [[1, 1]]))
    with pytest.raises(hl.InputError, match="in column 'day'"):
        model.log_likelihood(pd.DataFrame({"price": [1.0], "day": pd.to_datetime(["2024-01-02"])}))
