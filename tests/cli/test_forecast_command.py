import io
import json

import numpy as np
import polars as pl
import pytest
from small_models import with_family

import hmmlab as hl
from hmmlab.cli import main


@pytest.fixture
def forecast(tmp_path, capfd):
    def run(model, text, *options, status=0):
        hl.save(model, tmp_path / "model.json")
        (tmp_path / "data.csv").write_text(text)
        with pytest.raises(SystemExit) as stop:
            main(["forecast", str(tmp_path / "model.json"), str(tmp_path / "data.csv"), *options])
        out, err = capfd.readouterr()
        assert stop.value.code == status, err
        return err if status else out

    return run


def table(text):
    return pl.read_csv(io.StringIO(text))


def test_numbers_get_a_mean_and_an_interval(forecast):
    model = with_family("gaussian")
    rows = table(forecast(model, "x\n0.5\n4\n", "--steps", "3", "--level", "0.8", "--to", "csv"))
    expected = model.forecast([0.5, 4], 3)
    assert rows.columns == ["ahead", "state", "p_0", "p_1", "mean", "low", "high"]
    assert rows["ahead"].to_list() == [1, 2, 3]
    numbers = np.column_stack([expected.states, expected.mean, *expected.interval(0.8)])
    assert rows[:, 2:].to_numpy() == pytest.approx(numbers, abs=1e-5)


def test_each_sequence_and_column_has_its_forecast(forecast):
    model = with_family("independent")
    rows = json.loads(forecast(model, "id,time,answer\na,0.1,yes\nb,5,no\na,1,no\n", "--by", "id", "-n", "2", "--json"))
    assert [(row["id"], row["ahead"]) for row in rows] == [("a", 1), ("a", 2), ("b", 1), ("b", 2)]
    expected = model.forecast({"time": [5], "answer": ["no"]}, 2)
    assert rows[3]["mean_time"] == pytest.approx(expected["time"].mean[1])
    assert rows[3]["p_answer_no"] == pytest.approx(expected["answer"].probabilities[1, 1])
    assert rows[3]["answer"] == "no"


def test_residuals_go_beside_the_data(forecast):
    model, x = with_family("diagonal").replace(columns=["a", "b"]), np.array([[0.5, 1], [9, np.nan]])
    rows = table(forecast(model, "a,b\n0.5,1\n9,\n", "--residuals", "--to", "csv"))
    assert rows.columns == ["a", "b", "log_likelihood", "residual_a", "residual_b"]
    expected = np.column_stack([model.step_scores(x), model.residuals(x)])
    assert rows[:, 2:].to_numpy() == pytest.approx(expected, abs=1e-5, nan_ok=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [(["--level", "95"], "between 0 and 1"), (["--steps", "-1"], "steps must be"), (["--to", "bed"], "not segments")],
)
def test_a_bad_option_gets_one_line(forecast, options, message):
    assert message in forecast(with_family("poisson"), "x\n1\n", *options, status=1)


def test_a_huge_vocabulary_gets_its_likeliest_symbol_only(forecast):
    probs = np.append(np.full(20_000, 0.5 / 20_000), 0.5)
    rows = table(forecast(hl.HMM(start=[1], transitions=[[1]], emissions=hl.Categorical([probs])), "x\n3\n4\n"))
    assert rows.row(0, named=True) == {
        "ahead": 1,
        "state": 0,
        "p_0": 1,
        "symbol": 20_000,
        "p_symbol": pytest.approx(0.5),
    }
