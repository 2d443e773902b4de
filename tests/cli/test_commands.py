import csv
import io
import json
import lzma
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

import hmmlab as hl
from hmmlab.cli import main

ROLLS = [3, 1, 6, 6, 6, 6, 6, 6, 2, 4, 1, 3, 5, 2, 4, 1, 2, 3]
PROGRAM = [sys.executable, "-m", "hmmlab"]


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def rows(self):
        return list(csv.DictReader(self.out.splitlines()))

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys, examples):
    """Runs a command line in a folder with casino.json and rolls.txt."""
    monkeypatch.chdir(tmp_path)
    shutil.copy(examples / "casino.json", tmp_path)
    Path("rolls.txt").write_text(" ".join(map(str, ROLLS)))

    def run(line, typed=None):
        if typed is not None:
            monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(typed.encode())))
        with pytest.raises(SystemExit) as stop:
            main(shlex.split(line))
        return Result(stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def casino(examples):
    return hl.load(examples / "casino.json")


@pytest.fixture
def trials(run):
    """Two people's counts and answers, with some of the true states."""
    rng = np.random.default_rng(0)
    states = np.arange(120) // 15 % 2
    rows = [
        f"{'ann' if t < 60 else 'bob'},{rng.poisson(3 + 20 * s)},{'ny'[s ^ (rng.random() < 0.1)]},"
        f"{['calm', 'busy'][s] if t % 3 == 0 else ''},{1 + (t >= 60)}\n"
        for t, s in enumerate(states)
    ]
    Path("trials.csv").write_text("who,count,answer,known,w\n" + "".join(rows))
    return states


def test_score_gives_the_total_and_says_what_it_read(run, casino):
    result = run("score casino.json rolls.txt rolls.txt --json")
    assert result.json["log_likelihood"] == pytest.approx(2 * casino.log_likelihood(ROLLS))
    assert result.err == "read 2 files: 2 sequences, 36 steps, 6 symbols (1, 2, 3, 4, 5, 6), 0 missing\n"
    assert [row["steps"] for row in run("score casino.json rolls.txt rolls.txt --each").rows] == ["18", "18"]


@pytest.mark.parametrize(
    ("option", "method", "states"),
    [
        ("", "posterior", lambda model: model.viterbi(ROLLS).states),
        ("--filtered", "filter", lambda model: model.filter(ROLLS).argmax(axis=1)),
        ("--most-correct", "posterior", lambda model: model.posterior_path(ROLLS).states),
    ],
)
def test_decode_agrees_with_the_library(run, casino, option, method, states):
    rows = run(f"decode casino.json rolls.txt -p {option}").rows
    assert [row["state"] for row in rows] == [casino.states[code] for code in states(casino)]
    assert [float(row["p_loaded"]) for row in rows] == pytest.approx(getattr(casino, method)(ROLLS)[:, 1])


def test_decode_lists_the_best_paths(run, casino):
    expected = [(path.labels.tolist(), pytest.approx(path.log_prob)) for path in casino.best_paths(ROLLS, 3)]
    assert [
        (row["path"], row["log_prob"]) for row in run("decode casino.json rolls.txt --paths 3 --json").json
    ] == expected
    assert run("decode casino.json rolls.txt --paths 3").rows[2]["path"].split() == expected[2][0]


def test_follow_passes_over_a_bad_line_and_fails_at_the_end(run, casino):
    result = run("decode casino.json --follow -p", "3\n1\n9\n\n6 6\nNA\n")
    assert [float(row["p_loaded"]) for row in result.rows] == pytest.approx(casino.filter([3, 1, 6, 6, None])[:, 1])
    assert (result.status, "unknown symbol 9 at standard input, line 3" in result.err) == (1, True)


def test_follow_keeps_a_stream_for_each_id(run, trials):
    run("fit trials.csv --by who -c count:poisson -c answer --states 2 -o m.json")
    header, *lines = Path("trials.csv").read_text().splitlines(keepends=True)
    Path("mixed.csv").write_text(mixed := header + "".join(a + b for a, b in zip(lines[:60], lines[60:], strict=True)))
    assert run("decode m.json --by who --follow", mixed).out == run("decode m.json mixed.csv --by who --filtered").out


def test_follow_answers_before_the_next_line(run):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*PROGRAM, "decode", "casino.json", "--follow", "--json"], **pipes) as process:
        print(6, file=process.stdin, flush=True)
        assert json.loads(process.stdout.readline()) == {"observation": "6", "state": "loaded"}


def test_a_sample_can_be_scored(run, casino):
    run("sample casino.json -n 30 --sequences 2 --seed 1 -o drawn.csv")
    rolls = [int(row["observation"]) for row in csv.DictReader(Path("drawn.csv").read_text().splitlines())]
    assert rolls == np.asarray(casino.sample(30, sequences=2, seed=1).observations).tolist()
    expected = casino.log_likelihood([rolls[:30], rolls[30:]]).sum()
    assert run("score casino.json drawn.csv --by sequence --order step --json").json["log_likelihood"] == pytest.approx(
        expected
    )


def test_fit_chooses_the_states_and_remembers_the_columns(run, trials):
    fit = run("fit trials.csv --by who -c count:poisson -c answer --states 1..3 -o m.json --json").json
    assert (fit["states"], [row["states"] for row in fit["selection"]]) == (2, [1, 2, 3])
    assert run("score m.json trials.csv --by who --json").json["log_likelihood"] == pytest.approx(fit["log_likelihood"])
    assert [int(row["state"]) for row in run("decode m.json trials.csv --by who").rows] == trials.tolist()
    assert run("show m.json").out == f"{hl.load('m.json')}\n"


def test_several_columns_of_symbols_are_independent(run, trials):
    emissions = run("fit trials.csv --by who -c answer..known --states 1 --json").json["model"]["emissions"]
    assert {name: own["symbols"] for name, own in emissions["families"].items()} == {
        "answer": ["n", "y"],
        "known": ["busy", "calm"],
    }


def test_fit_takes_labels_and_weights(run, trials):
    fit = run("fit trials.csv --by who -c count --emissions poisson --labels known --weights w --json").json
    assert (fit["model"]["states"], fit["n_observations"]) == (["busy", "calm"], 180)
    assert fit["model"]["emissions"]["rates"] == pytest.approx([23, 3], abs=1)


def test_fit_passes_its_options_on(run, casino):
    options = "--freeze start --freeze emissions:fair --prior transitions=2 --max-iter 3 --tol 0"
    run(f"fit rolls.txt --init casino.json {options} -o m.json")
    freeze, prior = {"start": True, "emissions": ["fair"]}, {"transitions": 2}
    expected = hl.fit(ROLLS, init=casino, freeze=freeze, prior=prior, max_iter=3, tol=0).model
    assert np.array_equal(hl.load("m.json").transitions, expected.transitions)
    model = run("fit rolls.txt -k a,b,c --topology left-to-right --tie a,c --restarts 2 --seed 3 --json").json["model"]
    assert (model["transitions"][2], model["emissions"]["probs"][0]) == ([0, 0, 1], model["emissions"]["probs"][2])


def test_fit_writes_a_report(run):
    pytest.importorskip("matplotlib")
    assert run("fit rolls.txt --init casino.json --max-iter 1 --report page.html").status == 0
    assert "loaded" in Path("page.html").read_text()


def test_a_report_has_the_weighted_likelihood_of_the_fit(run, trials):
    pytest.importorskip("matplotlib")
    fit = run("fit trials.csv --by who -c answer --weights w -k 1 -o m.json --report fit.html --json").json
    for page in Path("fit.html").read_text(), run("report m.json trials.csv --by who --weights w -o -").out:
        assert f"with a log-likelihood of {fit['log_likelihood']:.4f}" in page


def test_a_cluster_gives_the_same_answers(run, trials):
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 2, "processes": False, "protocol": "tcp://", "host": "127.0.0.1", "dashboard_address": None}
    fit = "fit trials.csv --by who -c count:poisson --states 2 --restarts 2 -o m.json --json"
    with distributed.LocalCluster(**options) as cluster:
        there = f"--scheduler {cluster.scheduler_address}"
        for line in fit, "score m.json trials.csv --by who --json":
            assert run(f"{line} {there}").json["log_likelihood"] == pytest.approx(run(line).json["log_likelihood"])
        assert run(f"decode m.json trials.csv --by who -o states.csv {there}").status == 0
    rows = [row for path in sorted(Path().glob("states*.csv")) for row in csv.DictReader(path.read_text().splitlines())]
    assert rows == run("decode m.json trials.csv --by who").rows


def test_ctrl_c_saves_the_best_model_so_far(run, monkeypatch):
    from hmmlab.learning.constraints import Constraints

    maximise, calls = Constraints.maximise, iter(range(3))

    def interrupted(*arguments):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        return maximise(*arguments)

    monkeypatch.setattr(Constraints, "maximise", interrupted)
    assert run("fit rolls.txt --init casino.json -o m.json").status == 130
    assert hl.load("m.json").log_likelihood(ROLLS) > hl.load("casino.json").log_likelihood(ROLLS)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("fit rolls.txt --states 1000000 -o out.json", "--states must be from 1 to 1,000"),
        ("fit rolls.txt --states two -o out.json", "--states takes a number"),
        ("fit rolls.txt -o out.json", "say how many states"),
        ("fit rolls.txt --states 2 --emissions normal -o out.json", "unknown emissions 'normal'"),
        ("fit rolls.txt --states 2 -o rolls.txt", "would be lost"),
        ("fit rolls.txt --states 2 -o nowhere/out.json", "no such folder"),
        ("fit absent.txt --states 2 -o out.json", "absent.txt: No such file"),
        ("decode casino.json bad.txt -o out.json", "'\\x1b[2J' at bad.txt, line 2, symbol 2; the symbols are"),
        ("decode casino.json bad.txt -o out.json", "--unknown missing skips others"),
        ("decode deep.json rolls.txt -o out.json", "deep.json: not a model file: it is nested too deeply"),
        ("decode casino.json rolls.txt -o out.pdf", "must end in .csv"),
        ("decode casino.json rolls.txt --segments -p", "--probabilities cannot go with --segments"),
        ("decode casino.json rolls.txt --threads 0", "threads must be"),
        ("sample casino.json -n 1000000000000 -o out.json", "needs"),
        ("fit rolls.txt --states 2 -o out.csv", "-o saves the model"),
        ("decode casino.json rolls.txt --paths 0", "--paths must be"),
        ("score casino.json out.json", "JSON is not read as data"),
        ("score casino.json rolls.txt -o out.bed", "cannot be written as BED"),
        ("tagger train rolls.txt -o nowhere/out.hmm", "no such folder"),
        ("fit rolls.txt --states 2 --report -", "name a file"),
        ("show rolls.txt", "rolls.txt, line 1: not a model file"),
    ],
)
def test_bad_input_gets_one_line_and_harms_no_file(run, line, cause):
    Path("out.json").write_text("precious")
    Path("bad.txt").write_text("1 2\n3 \x1b[2J\n")
    Path("deep.json").write_text("[" * 100_000)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = run(line)
    (error,) = [line for line in result.err.splitlines() if not line.startswith("read ")]
    assert (result.status, result.out, error.startswith("hmmlab: error: ")) == (1, "", True)
    assert cause in error
    assert "\x1b" not in result.err
    assert before == {path: path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize("options", ["", "--to csv", "--json"])
def test_a_terminal_gets_no_control_characters(run, monkeypatch, options):
    Path("notes.csv").write_text("note,roll\n\x1b[31mred\x9b,6\n" + "plain,1\n" * 300)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    out = run(f"decode casino.json notes.csv -c roll {options}").out
    assert "[31mred" in out
    assert not {"\x1b", "\x9b"} & set(out)
    assert ("40 of 301 rows" in out) == (not options)


@pytest.mark.parametrize("to", ["csv", "parquet"])
def test_a_closed_pipe_ends_quietly(run, to):
    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run(
        [*PROGRAM, "decode", "casino.json", "-", "--to", to], input=b"6\n1\n", stdout=writer, stderr=subprocess.PIPE
    )
    os.close(writer)
    assert (result.returncode, result.stderr) == (
        0,
        b"read standard input: 1 sequence, 2 steps, 2 symbols (1, 6), 0 missing\n",
    )


def test_help_loads_nothing_heavy():
    code = "import sys, hmmlab.cli; hmmlab.cli.app(); print(*{'numpy', 'polars', 'numba', 'rich'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []


def test_lambda_falls_into_seven_segments(run, data):
    genome = data / "dna" / "lambda_NC_001416.fa"
    assert run(f"fit {genome} --states 2 -o m.json --json").json["log_likelihood"] == pytest.approx(
        -66678.0713, abs=1e-3
    )
    run(f"decode m.json {genome} -o m.bed")
    ends = [int(line.split("\t")[2]) for line in Path("m.bed").read_text().splitlines()]
    assert ends == [176, 22499, 31224, 33186, 38365, 46493, 48502]


@pytest.mark.parametrize("steps", [3, 700])
def test_a_sample_is_read_back_and_its_sequences_are_not_joined_in_silence(run, steps):
    run(f"sample casino.json -n {steps} --sequences 3 -o drawn.csv.xz")
    assert lzma.decompress(Path("drawn.csv.xz").read_bytes()).startswith(b"sequence,step,state,observation\n")
    assert "warning" not in run("decode casino.json drawn.csv.xz --by sequence -p -o states.csv").err
    assert run("fit states.csv --by sequence -k 1 --json").json["model"]["columns"] == ["observation"]
    assert re.search(f"line {steps + 2}: 'step' goes back.*give --by", run("score casino.json drawn.csv.xz").err)


def test_a_range_of_columns_can_have_its_own_family(run, trials):
    emissions = run("fit trials.csv -c count:Poisson -c answer..known -k 1 --json").json["model"]["emissions"]
    assert [own["family"] for own in emissions["families"].values()] == ["poisson", "categorical", "categorical"]


def test_held_out_data_is_read_in_the_same_columns(run, trials):
    Path("counts.csv").write_text("count,w\n" + "".join(f"{n},2\n" for n in ROLLS))
    result = run("fit counts.csv --emissions poisson --weights w -k 1 --held-out counts.csv --json").json
    assert result["selection"][0]["held_out"] == pytest.approx(result["log_likelihood"] / 2)
    shares = [run(f"fit rolls.txt -k 1 --held-out {share}").out for share in ("0.25", "25%")]
    assert shares[0] == shares[1] != ""


def test_counts_that_are_fitted_as_symbols_get_a_warning(run, trials):
    assert "give --emissions poisson" in run("fit trials.csv -c count -k 1").err
    assert (
        "warning" not in run("fit trials.csv -c count -k 1 --emissions categorical").err + run("fit rolls.txt -k 1").err
    )


def test_a_model_is_compressed_as_its_name_says(run):
    run("fit rolls.txt -k 1 -o m.json.xz")
    assert json.loads(lzma.decompress(Path("m.json.xz").read_bytes())) == run("show m.json.xz --json").json


def test_explain_takes_a_sequence_by_id_or_by_number(run):
    Path("two.csv").write_text("who,roll\nann,1\nbob,6\n")
    by_id, by_number = (run(f"explain casino.json two.csv --by who --sequence {which}") for which in ("bob", "1"))
    assert (by_id.status, by_id.out) == (0, by_number.out)


@pytest.mark.parametrize("most", [3, None])
def test_many_sampled_sequences_have_the_models_probabilities(run, most):
    emissions = hl.Categorical([[0.9, 0.1], [0, 1]], symbols="ab")
    model = hl.HMM(start=[0.7, 0.3], transitions=[[0.4, 0.6], [0.2, 0.3]], end=[0, 0.5], emissions=emissions)
    hl.save(model, "m.json")
    run(f"sample m.json --sequences 50000 --seed 0 -o drawn.csv {f'-n {most}' if most else ''}")
    data = hl.read("drawn.csv", by="sequence", model=model)
    found = Counter("".join(own["observation"]) for own in data)
    assert (len(data), data.lengths.max() == 3) == (50_000, most == 3)
    for word in "b", "ab", "bb", "aa":
        assert found[word] / len(data) == pytest.approx(np.exp(model.log_likelihood(word)), abs=0.006)
