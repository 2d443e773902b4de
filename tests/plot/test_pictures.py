import io
import itertools
import shutil
import subprocess
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib import dates
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from PIL import Image
from shown import AWKWARD, FAMILIES, awkward, example, random_model, ring

import hmmlab as hl
from hmmlab.plot.chain import Ring
from hmmlab.plot.decoded import BINS, Decoded

PICTURES = {
    "diagram": lambda model, x, ax: hl.plot.diagram(model, ax),
    "matrices": lambda model, x, ax: hl.plot.matrices(model, ax),
    "trellis": hl.plot.trellis,
    "posterior": hl.plot.posterior,
}


@pytest.fixture
def ax():
    return Figure((9, 6)).add_subplot()


def texts(svg):
    return [element.text for element in ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")]


def written(ax):
    """The texts as they are drawn. A formula would come out in pieces."""
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(stream := io.BytesIO(), format="svg")
    return texts(stream.getvalue())


@pytest.mark.parametrize("picture", PICTURES)
def test_names_stay_text_on_the_given_axes(picture, ax):
    assert PICTURES[picture](awkward(), AWKWARD, ax) is ax
    assert set(AWKWARD[:5]) <= set(written(ax))


@pytest.mark.parametrize("family", FAMILIES)
def test_every_family_can_be_drawn(family):
    model, x = example(family, 5)
    for draw, ax in zip(PICTURES.values(), Figure((18, 12)).subplots(2, 2).flat, strict=True):
        draw(model, x, ax)
        named = [*ax.texts, *ax.get_yticklabels(), *(ax.get_legend().get_texts() if ax.get_legend() else ())]
        assert {"calm", "wild"} <= {text.get_text() for text in named}


def test_without_axes_it_makes_a_figure():
    from matplotlib import pyplot

    pyplot.switch_backend("agg")
    ax = hl.plot.diagram(example("poisson", 0)[0])
    assert {"rate: 9", "0.9", "0.2", "start 0.6"} <= set(written(ax))
    pyplot.close(ax.figure)


def test_a_state_keeps_its_colour():
    model, (a, b) = random_model(30), Figure().subplots(2)
    nodes = [patch for patch in hl.plot.diagram(model, a).patches if patch.get_gid()]
    keys = hl.plot.posterior(model, [0, 1, 2], b).get_legend().get_patches()
    colours = [hl.plot.colour(state) for state in range(30)]
    assert [to_hex(node.get_fc()) for node in nodes] == [to_hex(key.get_fc()) for key in keys] == colours
    assert len(set(colours)) == 30


@pytest.mark.parametrize("size", [1, 2, 3, 4, 5, 8])
def test_the_diagrams_texts_do_not_overlap(size):
    layout = Ring(random_model(size))
    ax = layout.draw(Figure(layout.inches, layout="constrained").add_subplot())
    ax.figure.draw_without_rendering()
    boxes = [text.get_window_extent().padded(-1) for text in ax.texts if text.get_text()]
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))
    assert all(ax.figure.bbox.contains(*corner) for box in boxes for corner in box.corners())


def test_a_huge_model_shows_a_part_and_says_so(ax):
    model = ring(20_000)
    assert "the first 40 of 20,000 states" in written(hl.plot.diagram(model, ax))
    assert "the first 40 of 20,000 states" in hl.plot.matrices(model, Figure().add_subplot()).get_xlabel()
    assert "dense" not in vars(model.chain)


def test_the_trellis_has_the_best_path_and_the_tables_numbers(examples, ax):
    model = hl.load(examples / "magician.json")
    hl.plot.trellis(model, "HHT", ax, table="alpha")
    assert ax.lines[0].get_xydata().tolist() == [[1, 0], [2, 1], [3, 0]]
    assert [text.get_text() for text in ax.texts] == ["0.56", "0.08", "0.0896", "0.2048", "0.05798", "0.06067"]


def test_a_window_of_the_trellis_shows_the_whole_sequences_path(ax):
    model, x = example("gaussian", 3000)
    hl.plot.trellis(model, x, ax, steps=slice(2000, 2050))
    assert ax.lines[0].get_ydata().tolist() == model.viterbi(x).states[2000:2050].tolist()
    with pytest.raises(hl.InputError, match="slice of 1 to 200"):
        hl.plot.trellis(model, x, ax, steps=slice(None))


DAYS = pd.bdate_range("2020-01-01", periods=20)


@pytest.mark.parametrize(
    "given",
    [
        lambda x: (pd.Series(x, DAYS), None),
        lambda x: (pd.Series(x, DAYS.tz_localize("UTC")), None),
        lambda x: (pd.DataFrame({"x": x}, DAYS.to_period("D")), None),
        lambda x: (pd.DataFrame({"day": DAYS, "x": x}), None),
        lambda x: (pl.DataFrame({"day": list(DAYS.date), "x": x}), None),
        lambda x: ({"day": list(DAYS.strftime("%Y-%m-%d")), "x": x}, "day"),
        lambda x: (x, list(DAYS.date)),
    ],
    ids=["index", "zone", "periods", "column", "polars", "named", "list"],
)
def test_the_data_is_drawn_on_its_dates(given, ax):
    model, x = example("gaussian", 20)
    data, times = given(x)
    assert_allclose(hl.plot.posterior(model, data, ax, times=times).lines[0].get_xdata(), dates.date2num(DAYS))


def test_times_that_do_not_rise_are_refused_if_given_and_ignored_if_only_an_index(ax):
    model, x = example("gaussian", 3)
    with pytest.raises(hl.InputError, match="later than the one before"):
        hl.plot.posterior(model, x, ax, times=[3, 2, 1])
    assert hl.plot.posterior(model, pd.Series(x, [3, 2, 1]), ax).lines[0].get_xdata().tolist() == [0, 1, 2]


def test_one_of_many_sequences_and_some_columns_can_be_chosen(ax):
    model, x = example("full", 30)
    hl.plot.posterior(model, [x[:10], x[10:]], ax, sequence=1, columns=["column 1"])
    assert_allclose(np.corrcoef(ax.lines[0].get_ydata(), x[10:, 1])[0, 1], 1)


@pytest.mark.parametrize("family", ["categorical", "gaussian", "marks", "independent"])
def test_long_data_is_binned(family, ax):
    model, x = example(family, 3 * BINS)
    assert_allclose(Decoded(model, x).visits, model.posterior(x).reshape(BINS, 3, 2).sum(axis=1))
    assert all(len(line.get_xdata()) <= BINS for line in hl.plot.posterior(model, x, ax).lines)


@pytest.mark.parametrize(
    "x", [[1.0], [None, None], [2.0, 2.0], [None] * 5000], ids=["one", "gaps", "flat", "long gaps"]
)
@pytest.mark.parametrize("emissions", [hl.Gaussian([0], [1]), hl.Categorical([[0.5, 0.5]], symbols=[1, 2])])
def test_data_with_no_spread_can_be_drawn(emissions, x, ax):
    hl.plot.posterior(hl.HMM(start=[1], transitions=[[1]], emissions=emissions), x, ax)
    assert ax.get_xlim() == (-0.5, len(x) - 0.5)


def test_convergence_has_every_start_and_selection_every_score():
    chosen, (a, b) = hl.select(example("poisson", 80)[1], [1, 2], emissions="poisson", restarts=4), Figure().subplots(2)
    hl.plot.convergence(chosen.best, a)
    assert len(a.collections[0].get_segments()) + 1 == len(chosen.best.starts)
    assert_allclose(a.lines[-1].get_ydata(), chosen.best.history)
    curves = {line.get_label(): line.get_ydata() for line in hl.plot.selection(chosen, b).lines}
    assert_allclose([*curves["BIC"], *curves["chosen"]], [*(row.bic for row in chosen.table), chosen.best.bic])
    with pytest.raises(hl.InputError, match=r"result of hl\.fit"):
        hl.plot.convergence(chosen.model, a)


def test_the_animation_is_a_gif_that_moves_and_outlasts_an_end(tmp_path):
    model = example("categorical", 0)[0].replace(transitions=[[0.1, 0.2], [0.2, 0.1]], end=[0.7, 0.7])
    ax = Figure((3, 3)).add_subplot()
    assert hl.plot.animation(model, tmp_path / "run.gif", ax, steps=4) is ax
    with Image.open(tmp_path / "run.gif") as movie:
        assert movie.format == "GIF"
        assert movie.n_frames >= 7
    assert any(text.get_text().startswith("step 4") for text in ax.texts)


def test_dot_has_every_transition_and_quotes_names():
    source = hl.plot.dot(awkward())
    assert source.count(" -> ") == 36
    assert 'label="a\\"b\\n' in source


@pytest.mark.skipif(not shutil.which("dot"), reason="there is no Graphviz")
def test_graphviz_draws_the_names_as_they_are():
    drawn = subprocess.run(["dot", "-Tsvg"], input=hl.plot.dot(awkward()).encode(), capture_output=True, check=True)
    assert set(AWKWARD[:5]) <= set(texts(drawn.stdout))


@pytest.mark.parametrize("table", ["alpha", "beta", "gamma", "delta"])
def test_a_part_of_a_trellis_has_the_numbers_of_the_whole(table):
    emissions = hl.Categorical([[0.7, 0.3], [0.2, 0.8]])
    model = hl.HMM(start=[0.6, 0.4], transitions=[[0.5, 0.5], [0.3, 0.5]], end=[0, 0.2], emissions=emissions)
    x = [0, 1, 1, 0, 0, 1, 0, 1]
    cells = [float(text.get_text()) for text in hl.plot.trellis(model, x, table=table, steps=slice(2, 5)).texts]
    assert_allclose(cells, getattr(hl.explain(model, x), table)[2:5].ravel(), rtol=1e-3)
