import re

import numpy as np
import pytest
from numpy.testing import assert_allclose
from shown import FAMILIES, example, ring

import hmmlab as hl
from hmmlab.plot.decoded import Decoded
from hmmlab.report import report_html, write_report
from hmmlab.report.agreement import comparisons
from hmmlab.report.players import chain_player, trellis_player
from hmmlab.report.states import long_run, state_tables


def sections(page):
    return re.findall(r'<section id="(\w+)"', page)


def test_a_selections_page_has_every_section_and_asks_for_no_other_file(tmp_path):
    _, x = example("poisson", 60)
    write_report(tmp_path / "a.html", hl.select(x, [1, 2], emissions="poisson", restarts=2, max_iter=1), x)
    page = (tmp_path / "a.html").read_text()
    assert sections(page) == ["model", "decoded", "states", "agreement", "search", "trellis", "chain"]
    assert "Warning: the fit has not converged" in page
    assert all(link.startswith(("#", "data:")) for link in re.findall(r'(?:href|src)="([^"]*)', page))
    ids = re.findall(r' id="([^"]*)', page)
    assert len(ids) == len(set(ids))


def test_a_huge_model_without_data_makes_a_small_page():
    page = report_html(ring(5000))
    assert sections(page) == ["model", "states", "trellis", "chain"]
    assert len(page) < 400_000


def test_many_short_sequences_are_shown_by_their_shares_at_each_step():
    model, x = example("categorical", 200)
    data = hl.Sequences.from_lengths(x, [0] + [4, 6] * 20)
    assert_allclose(Decoded(model, data).profile[5], np.mean([own[5] for own in model.posterior(data)[2::2]], axis=0))
    page = report_html(model, data)
    assert "share of the sequences" in page
    assert "of 10 sequences end to end" in page


def test_bad_data_leaves_an_old_report_alone(tmp_path):
    (path := tmp_path / "a.html").write_text("old")
    with pytest.raises(hl.InputError, match="position 1"):
        write_report(path, example("categorical", 0)[0], "az")
    assert path.read_text() == "old"


@pytest.mark.parametrize("family", [family for family in FAMILIES if family != "precomputed"])
def test_data_drawn_from_the_model_agrees_with_it(family):
    model, x = example(family, 40_000)
    found = list(comparisons(Decoded(model, x)))
    assert found
    for comparison in found:
        assert comparison.gap < 0.025
        assert_allclose(comparison.expected.sum(), comparison.observed.sum())
        for *_, observed, expected in comparison.pairs.rows if comparison.pairs else ():
            assert_allclose(float(observed.replace(",", "")), float(expected.replace(",", "")), atol=800)


def test_expected_counts_are_exact_and_heed_gaps_and_the_ends_of_sequences():
    model = hl.HMM(start=[1, 0], transitions=[[0.5, 0.5], [0, 1]], emissions=hl.Categorical(np.eye(2), symbols="ab"))
    (found,) = comparisons(Decoded(model, [["a", "b", None], ["a", "a"]]))
    assert found.observed.tolist() == [3, 1]
    assert_allclose(found.expected, [[3, 0], [0, 1]])
    assert [row[2] for row in found.pairs.rows] == ["1", "1", "0", "0"]


def test_shuffled_data_shows_in_the_pairs_alone():
    model, x = example("categorical", 20_000)
    (found,) = comparisons(Decoded(model, np.random.default_rng(0).permutation(x)))
    observed, expected = (float(cell.replace(",", "")) for cell in found.pairs.rows[-1][2:])
    assert found.gap < 0.025
    assert expected > 1.3 * observed


def test_shares_and_dwell_times():
    model = example("categorical", 0)[0].replace(emissions=hl.Categorical(np.eye(2), symbols="ab"))
    shares, stays = state_tables(model, Decoded(model, [list("aaaba"), list("aab")]), long_run(model))
    assert shares.rows[0] == ["calm", "66.7%", "75.0%", "75.0%"]
    assert stays.rows == [["calm", "10", "2", "3", "3"], ["wild", "5", "1", "1", "2"]]


@pytest.mark.parametrize("family", FAMILIES)
def test_the_players_work_for_every_family(family):
    model, x = example(family, 20)
    trellis = trellis_player(model, Decoded(model, x), "error")
    assert "first 8 steps" in trellis["about"]
    forward, backward = (trellis["passes"][name][-1]["text"].split()[-1] for name in ("forward", "backward"))
    assert forward == backward
    assert all(len(tally["steps"]) == 500 for tally in chain_player(model, long_run(model))["tallies"])


@pytest.mark.parametrize("family", ["categorical", "gaussian", "multinomial"])
def test_a_weight_counts_like_repeats_of_the_sequence(family):
    model, x = example(family, 400)
    data, weights = hl.Sequences.from_lengths(x, [4, 6] * 40), np.arange(80) % 3
    weighted, repeated = Decoded(model, data, weights=weights), Decoded(model, data.take(np.arange(80).repeat(weights)))
    assert weighted.log_likelihood == pytest.approx(repeated.log_likelihood)
    assert_allclose(weighted.profile, repeated.profile)
    assert state_tables(model, weighted, None) == state_tables(model, repeated, None)
    found, expected = next(comparisons(weighted)), next(comparisons(repeated))
    assert_allclose([found.observed.sum(), found.expected.sum()], expected.observed.sum())
    if found.edges is None:  # ranges depend on the number of steps
        assert_allclose(found.observed, expected.observed)
        assert_allclose(found.expected, expected.expected)
        assert found.pairs == expected.pairs


@pytest.mark.parametrize("family", ["categorical", "gaussian"])
def test_the_bins_sum_the_posterior_without_asking_for_it_whole(family, monkeypatch):
    model, x = example(family, 60_000)
    expected = model.posterior(x).reshape(2000, 30, -1).sum(axis=1)
    monkeypatch.delattr(hl.engine, "posterior")
    assert_allclose(Decoded(model, x).visits, expected)
