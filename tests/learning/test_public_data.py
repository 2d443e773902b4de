"""Published results, and the best fits known."""

import json

import numpy as np
import pandas as pd
import pytest

import hmmlab as hl


@pytest.fixture(scope="module")
def sets(data):
    tables = data / "tables"
    return {
        "quakes": pd.read_csv(tables / "earthquakes.csv")["count"],
        "nile": pd.read_csv(tables / "nile.csv")["value"],
        "rt": pd.read_csv(tables / "speed.csv")["rt"],
        "lambda": "".join((data / "dna/lambda_NC_001416.fa").read_text().splitlines()[1:]),
        "alice": (data / "alice-letters.txt").read_text().strip(),
        "biofam": hl.Sequences(pd.read_csv(tables / "biofam.csv").loc[:, "a15":"a30"].to_numpy()),
    }


@pytest.mark.parametrize(
    ("rates", "steps", "last"),
    [
        ([10, 30], [-413.27542, -343.76023, -343.13618], -341.87870),
        ([10, 20, 30], [-342.90781, -332.12143, -330.63689], -328.52748),
    ],
)
def test_the_earthquakes_of_zucchini_and_macdonald(sets, rates, steps, last):
    size = len(rates)
    model = hl.HMM(
        start=[1 / size] * size, transitions=0.1 + np.eye(size) * (1 - 0.1 * size), emissions=hl.Poisson(rates)
    )
    fit = hl.fit(sets["quakes"], init=model)
    assert fit.history[[0, 1, 2, -1]].round(5).tolist() == [*steps, last]
    assert size == 2 or (round(fit.aic, 3), round(fit.bic, 3)) == (679.055, 708.456)


def test_the_speed_model_of_depmixs4(data):
    correct = hl.Categorical([[0.528, 0.472], [0.902, 0.098]], ["cor", "inc"])
    family = hl.Independent({"rt": hl.Gaussian([5.52, 6.39], np.square([0.202, 0.24])), "corr": correct})
    model = hl.HMM(start=[0, 1], transitions=[[0.899, 0.101], [0.084, 0.916]], emissions=family)
    series = hl.Sequences.from_frame(pd.read_csv(data / "tables/speed.csv"), by="series")
    assert round(model.log_likelihood(series).sum(), 9) == -296.115107102


def test_the_biofam_models_of_seqhmm(data, sets):
    one, three = (
        json.loads((data / f"tables/{name}_5state_seqHMM.json").read_text()) for name in ("biofam", "biofam3c")
    )
    model = hl.HMM(
        start=one["initial"], transitions=one["transition"], emissions=hl.Categorical(one["channels"][0]["emission"])
    )
    assert round(model.log_likelihood(sets["biofam"]).sum(), 6) == -16781.991496

    frame = pd.read_csv(data / "tables/biofam3c_long.csv.gz")
    histories, columns = hl.Sequences.from_frame(frame, by="id", order="age"), ["married", "children", "left"]
    families = {
        name: hl.Categorical(c["emission"], c["symbols"]) for name, c in zip(columns, three["channels"], strict=True)
    }
    model = hl.HMM(start=three["initial"], transitions=three["transition"], emissions=hl.Independent(families))
    declared = hl.fit(
        histories, 5, emissions=dict.fromkeys(columns, "categorical"), topology="forward", restarts=1, max_iter=0
    )
    assert (declared.n_parameters, declared.n_observations) == (34, 32000)
    assert round(34 * np.log(32000) - 2 * model.log_likelihood(histories).sum(), 1) == 28842.7


@pytest.mark.parametrize(
    ("name", "emissions", "states", "best", "changes"),
    [
        ("quakes", "poisson", 2, -341.8787, None),
        ("quakes", "poisson", 3, -328.5275, None),
        ("quakes", "poisson", 4, -326.2850, None),
        ("nile", "gaussian", 2, -629.8045, [28]),
        ("rt", "gaussian", 2, -88.7306, None),
        ("lambda", None, 2, -66678.0713, [176, 22499, 31224, 33186, 38365, 46493]),
        ("alice", None, 2, -135525.1443, None),
        ("biofam", None, 5, -13876.4149, None),
    ],
)
def test_the_default_fit_is_the_best_known(sets, name, emissions, states, best, changes):
    fit = hl.fit(sets[name], states, emissions=emissions)
    assert (fit.log_likelihood, fit.converged) == (pytest.approx(best, abs=1e-3), True)
    assert changes is None or [segment.start for segment in fit.model.viterbi(sets[name]).segments()[1:]] == changes
