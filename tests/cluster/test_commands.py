import json
import sys

import numpy as np
import pandas as pd
import pytest

import hmmlab as hl
from hmmlab.cli import main


def test_fit_score_and_decode_take_a_scheduler(client, weather, tmp_path, monkeypatch, capsys):
    def run(line):
        monkeypatch.setattr(sys, "argv", ["hmmlab", *line.split()])
        try:
            main()
        except SystemExit as stop:
            assert not stop.code, capsys.readouterr().err
        return capsys.readouterr().out

    monkeypatch.chdir(tmp_path)  # which is not the workers' directory
    table = pd.DataFrame({"id": np.arange(400) % 6, "t": range(400), "sky": weather.sample(400, seed=0).observations})
    table[:200].to_csv("a.csv", index=False)
    table[200:].to_parquet("b.parquet")
    data, there = "a.csv b.parquet --by id --order t", f"--scheduler {client.scheduler.address}"

    run(f"fit {data} --states 2 --restarts 2 -o here.json")
    run(f"fit {data} --states 2 --restarts 2 -o there.json {there}")
    np.testing.assert_allclose(hl.load("there.json").transitions, hl.load("here.json").transitions, rtol=1e-10)

    local, spread = (json.loads(run(f"score here.json {data} --json {more}")) for more in ("", there))
    assert spread == pytest.approx(local, rel=1e-12)

    run(f"decode here.json {data} -o here.csv")
    run(f"decode here.json {data} -o there.csv {there}")
    parts = pd.concat(pd.read_csv(f"there-{i}-of-2.csv") for i in (1, 2))
    pd.testing.assert_frame_equal(parts.sort_values("t", ignore_index=True), pd.read_csv("here.csv"))
