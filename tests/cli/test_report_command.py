import runpy

import pytest

from hmmlab.cli import main


def report(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(["report", *map(str, arguments)])
    return stop.value.code


def test_a_table_is_drawn_on_its_dates(examples, tmp_path):
    rows = [f"{2000 + year}-06-01,{'none' if year % 3 else 'umbrella'}" for year in range(21)]
    (tmp_path / "x.csv").write_text("\n".join(["date,seen", *rows[::-1]]))
    assert not report(
        examples / "umbrella.json", tmp_path / "x.csv", "-c", "seen", "--order", "date", "-o", tmp_path / "a"
    )
    page = (tmp_path / "a").read_text()
    assert "<title>umbrella.json</title>" in page
    assert ">2020</text>" in page


def test_a_model_alone_can_go_to_standard_output(examples, capsys):
    assert not report(examples / "frog.json", "-o", "-")
    assert "a sequence drawn from the model" in capsys.readouterr().out


def test_the_demo_finds_the_loaded_die_and_writes_a_report(examples, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    demo = runpy.run_path(str(examples / "casino.py"))
    assert demo["fit"].model.emissions.probs[1, 5] == pytest.approx(0.5, abs=0.03)
    assert "The dishonest casino" in (tmp_path / "build/casino.html").read_text()
