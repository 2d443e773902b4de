import shutil
import subprocess
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from shown import AWKWARD, FAMILIES, awkward, example, random_model, ring

import hmmlab as hl
from hmmlab.display.words import label, numbers, probability


def cells(html):
    return [cell.text for cell in ElementTree.fromstring(f"<div>{html}</div>").iter() if cell.tag in ("th", "td")]


def test_a_model_prints_as_labelled_tables(examples):
    assert str(hl.load(examples / "umbrella.json")).splitlines() == [
        "HMM with 2 states and categorical emissions",
        "",
        "Start",
        "  state  start",
        "  sunny    0.6",
        "  rainy    0.4",
        "",
        "Transitions",
        "  from \\ to  sunny  rainy",
        "  sunny        0.7    0.3",
        "  rainy        0.4    0.6",
        "",
        "Emissions: probabilities",
        "  state  none  umbrella",
        "  sunny   0.8       0.2",
        "  rainy   0.4       0.6",
    ]


@pytest.mark.parametrize(
    ("family", "row"),
    {
        "categorical": "wild 0.1 0.3 0.6",
        "bernoulli": "wild 0.9",
        "marks": "wild 0.9 0.4 0.7",
        "poisson": "wild 9",
        "multinomial": "wild 0.1 0.3 0.6",
        "gaussian": "wild 3 2",
        "full": "wild -0.5",
        "mixture": "wild, component 1 7 1.414",
        "independent": "Emissions of ok: probabilities state no yes",
        "own": "state scales calm 1 wild 5",
        "precomputed": "no parameters",
    }.items(),
    ids=list(FAMILIES),
)
def test_every_family_shows_its_parameters(family, row):
    assert row in " ".join(repr(example(family, 1)[0]).split())


def test_a_fit_and_a_selection_show_their_scores_and_warnings():
    model, x = example("poisson", 60)
    fit = hl.fit(x, init=model, max_iter=1)
    assert f"{fit.log_likelihood:.4f}" in cells(fit._repr_html_())
    assert "Warning: the fit has not converged" in str(fit)
    lines = str(hl.select(x, [1, 2], emissions="poisson", restarts=2, held_out=0.2)).splitlines()
    assert "held out" in lines[1]
    assert [line.split()[0] for line in lines[2:4] if line.endswith("best")] == ["2"]


@pytest.mark.parametrize("model", [lambda: ring(20_000), lambda: random_model(200, 5000)], ids=["sparse", "dense"])
def test_a_huge_model_is_abridged(model):
    model = model()
    text = str(model)
    assert len(text.splitlines()) < 150
    assert f"  {model.n_states - 1} " in text
    assert "dense" not in vars(model.chain)


def test_a_wide_table_is_cut_to_the_terminal(monkeypatch):
    monkeypatch.setenv("COLUMNS", "70")
    assert max(map(len, str(random_model(12)).splitlines())) <= 70


def test_names_stay_text():
    model, names = awkward(), set(map(label, AWKWARD))
    assert names >= set(AWKWARD[:4])
    assert all(line.isprintable() for line in str(model).split("\n"))
    assert names <= set(cells(model._repr_html_()))
    assert names <= set(cells(MarkdownIt().enable("table").render(model.to_markdown())))
    assert all(name in model.to_latex() for name in [r"\$x\_1\$", r"50\%", r"\textless{}script\textgreater{}"])


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="there is no pdflatex")
def test_the_latex_compiles(tmp_path):
    (tmp_path / "a.tex").write_text(
        rf"\documentclass{{article}}\begin{{document}}{awkward().to_latex()}\end{{document}}"
    )
    subprocess.run(["pdflatex", "-halt-on-error", "-draftmode", "a.tex"], cwd=tmp_path, check=True, capture_output=True)


def test_rounding_hides_neither_doubt_nor_a_difference():
    assert [probability(p) for p in (0.99998, 1e-9, 1.0, 0.0)] == ["0.99998", "1e-09", "1", "0"]
    assert numbers([1e9 + 0.5, 1e9 + 2]) == ["1000000000.5", "1000000002"]
