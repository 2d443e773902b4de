import pytest

import hmmlab as hl
from hmmlab.cli import main


@pytest.fixture
def explain(examples, tmp_path, monkeypatch, capsys):
    """Runs the command on some text, and returns its status, output and last message."""
    monkeypatch.chdir(tmp_path)

    def run(model, text, *options):
        (tmp_path / "x.txt").write_text(text)
        with pytest.raises(SystemExit) as stop:
            main(["explain", str(examples / f"{model}.json"), "x.txt", *options])
        out, err = capsys.readouterr()
        return stop.value.code, out, err.splitlines()[-1]

    return run


def test_it_prints_what_the_library_does_or_writes_it_by_extension(explain, examples, tmp_path):
    magician = hl.load(examples / "magician.json")
    assert explain("magician", "H H T\n")[:2] == (0, f"{hl.explain(magician, 'HHT')}\n")
    explain("magician", "HHT\n", "--chars", "--brute-force", "-o", "a.tex")
    assert (tmp_path / "a.tex").read_text() == hl.brute_force(magician, "HHT").to_latex()


def test_cells_of_the_beginning_of_one_of_many_sequences(explain):
    cells = ["--cell", "alpha, 1, loaded", "--cell", "emissions,fair,6"]
    _, out, _ = explain("casino", "1 2 3\n6 2 5\n", "--sequence", "1", "--steps", "1", *cells)
    assert out == "alpha(1, loaded) = 0.5 x 0.5 = 0.25\nnew emissions(fair, 6) = 0.25 / 0.25 = 1\n"


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("1 2\n3 4\n", [], "pick it with --sequence, from '0', '1'"),
        ("1 2 9\n", [], "line 1"),
        ("1 " * 30, ["--brute-force"], "2^30 paths"),
        ("1 2\n", ["--cell", "alpha,3,fair"], "steps 1 to 2"),
        ("1 2\n", ["--cell", ""], "must be one of"),
        ("1 2\n", ["-o", "a.pdf"], "give the format with --to"),
        ("1 2\n", ["-o", "x.txt"], "choose another name"),
    ],
)
def test_bad_input_gets_one_line(explain, text, options, message):
    status, out, last = explain("casino", text, *options)
    assert (status, out) == (1, "")
    assert message in last
