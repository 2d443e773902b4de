import csv
import gzip
import json

import numpy as np
import polars as pl
import pytest

import hmmlab as hl


def mirror(symbols, states):
    """A model whose state is what it sees."""
    size = len(symbols)
    emissions = hl.Categorical(np.eye(size), symbols=symbols)
    return hl.HMM(
        states=states, start=[1 / size] * size, transitions=np.full((size, size), 1 / size), emissions=emissions
    )


MODEL = mirror(["a", "b"], ["A", "B"])
TABLE = "id,day,x\n007,3/1/2024,b\n8,1/1/2024,a\n007,31/12/2023,a\n007,2/1/2024,a\n"


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr("hmmlab.io.results._CELLS", 8)


@pytest.fixture
def table(file):
    return hl.read(file(TABLE), model=MODEL, by="id", order="day")


def test_ids_dates_and_row_order_are_kept(table, tmp_path):
    hl.write(MODEL.viterbi(table), out := tmp_path / "out.csv", probabilities=MODEL.posterior(table))
    added = ["state,p_A,p_B", "B,0.0,1.0", *["A,1.0,0.0"] * 3]
    assert out.read_text().splitlines() == [f"{a},{b}" for a, b in zip(TABLE.splitlines(), added, strict=True)]


@pytest.mark.parametrize(
    ("name", "load"),
    [
        ("out.json", lambda path: json.loads(path.read_text())),
        ("out.parquet", lambda path: pl.read_parquet(path).to_dicts()),
        ("out.TSV", lambda path: list(csv.DictReader(path.read_text().splitlines(), delimiter="\t"))),
        ("out.csv.gz", lambda path: list(csv.DictReader(gzip.decompress(path.read_bytes()).decode().splitlines()))),
    ],
)
def test_the_format_goes_by_the_ending(table, tmp_path, name, load):
    hl.write(MODEL.viterbi(table), tmp_path / name)
    assert [(row["id"], row["state"]) for row in load(tmp_path / name)] == [
        ("007", "B"),
        ("8", "A"),
        *[("007", "A")] * 2,
    ]


def test_segments_carry_their_first_and_last_dates(table, tmp_path):
    hl.write(MODEL.viterbi(table), out := tmp_path / "out.csv", segments=True)
    assert out.read_text().splitlines() == [
        "id,start,end,state,first_day,last_day",
        "007,0,2,A,31/12/2023,2/1/2024",
        "007,2,3,B,3/1/2024,3/1/2024",
        "8,0,1,A,1/1/2024,1/1/2024",
    ]


def test_a_wide_table_comes_out_long(file, tmp_path):
    data = hl.read(file("name,state,t1,t2\nann,TX,a,b\nbob,NY,b,\n"), wide="t1..t2", by="name")
    hl.write(MODEL.viterbi(data), out := tmp_path / "out.csv")
    assert out.read_text().split() == [
        "name,state,step,observation,hmm_state",
        "ann,TX,t1,a,A",
        "ann,TX,t2,b,B",
        "bob,NY,t1,b,B",
    ]


def test_results_for_arrays_and_lists(tmp_path):
    hl.write(MODEL.viterbi([["a"], ["b", "a"]]), out := tmp_path / "out.csv")
    assert out.read_text().split() == ["sequence,step,state", "0,0,A", "1,0,B", "1,1,A"]
    hl.write(MODEL.filter(["b"]), out, states=MODEL.states)
    assert out.read_text().split() == ["step,p_A,p_B", "0,0.0,1.0"]


def test_long_runs_of_n_are_left_out_of_bed(file, tmp_path):
    model = mirror(["A", "C"], ["low gc", "high"]).replace(transitions=[[0.999, 0.001], [0.001, 0.999]])
    text = f">one\n{'N' * 100}AA{'N' * 99}AA{'N' * 200}CC{'N' * 60}\n>two\n{'N' * 60}C\n>gap\n{'N' * 100}\n"
    hl.write(model.viterbi(hl.read(file(text, "g.fa"), model=model)), out := tmp_path / "out.bed")
    assert out.read_text().splitlines() == ["one\t100\t203\tlow_gc", "one\t403\t465\thigh", "two\t0\t61\thigh"]


def test_text_stays_text_in_a_spreadsheet(file, tmp_path):
    model = mirror(["-ing", "b"], ["=1+1", "+"])
    path = file("@note,x\n-1.5,-ing\n-2+3,b\n+cmd|x,b\n")
    hl.write(model.viterbi(hl.read(path, model=model, column="x")), out := tmp_path / "out.csv")
    assert out.read_text().split() == ["'@note,x,state", "-1.5,'-ing,'=1+1", "'-2+3,b,+", "'+cmd|x,b,+"]
    assert model.viterbi(hl.read(out, model=model, column="x")).states[0].tolist() == [0, 1, 1]


def test_a_failure_leaves_the_old_file(tmp_path):
    pl.DataFrame({"x": ["a"], "tags": [[1, 2]]}).write_parquet(source := tmp_path / "in.parquet")
    (out := tmp_path / "out.csv").write_text("precious")
    with pytest.raises(hl.InputError, match="cannot be written as csv"):
        hl.write(MODEL.viterbi(hl.read(source, column="x")), out)
    assert out.read_text() == "precious"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.parquet", "out.csv"]


@pytest.mark.parametrize("ending", ["csv.gz", "tsv.bz2", "parquet.gz", "parquet"])
def test_many_blocks_are_written_in_order_and_compressed_as_the_name_says(tmp_path, monkeypatch, ending):
    monkeypatch.setattr("hmmlab.io.results._CELLS", 30)
    table = np.random.default_rng(0).dirichlet([1, 1], 100)
    hl.write(table, path := tmp_path / f"p.{ending}")
    assert path.read_bytes().startswith({".gz": b"\x1f\x8b", ".bz2": b"BZh", ".parquet": b"PAR1"}[path.suffix])
    assert np.array_equal(hl.read(path, column="p_0..p_1"), table)
