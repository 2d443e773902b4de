import math
import re
from decimal import Decimal

import numpy as np
import oracles
import pytest
from cases import CASES, POSSIBLE
from numpy.testing import assert_allclose
from scipy import sparse
from shown import FAMILIES, awkward, example, random_model, ring

import hmmlab as hl


@pytest.fixture
def magician(examples):
    return hl.explain(hl.load(examples / "magician.json"), "HHT")


def ending(transitions=np.array):
    return hl.HMM(
        start=[0.5, 0.5, 0],
        transitions=transitions([[0.6, 0.3, 0], [0, 0.5, 0.5], [0.2, 0, 0.3]]),
        end=[0.1, 0, 0.5],
        emissions=hl.Categorical([[0.7, 0.3], [0.4, 0.6], [0, 1]]),
    )


def test_the_magicians_tables_are_the_textbooks(magician):
    assert_allclose(magician.alpha, [[0.56, 0.08], [0.0896, 0.2048], [0.057984, 0.060672]])
    assert_allclose(magician.beta, [[0.1587, 0.3723], [0.57, 0.33], [1, 1]])
    xi = [[[0.18830906, 0.56067961], [0.24211165, 0.00889968]], [[0.02265372, 0.40776699], [0.46601942, 0.10355987]]]
    assert_allclose(magician.xi, xi, atol=5e-9)
    assert_allclose(magician.delta, [[0.56, 0.08], [0.0504, 0.2016], [0.054432, 0.027216]])
    assert magician.psi.tolist() == [[-1, -1], [1, 0], [1, 0]]
    assert_allclose([magician.forward_total, magician.backward_total], 0.118656)
    assert magician.cell("alpha", 2, "coin 1") == "alpha(2, coin 1) = (0.56 x 0.1 + 0.08 x 0.9) x 0.7 = 0.0896"
    assert magician.cell("psi", 2, "coin 1").endswith("= coin 2")
    assert "The best path is: coin 1, coin 2, coin 1" in str(magician)


def test_the_umbrellas_viterbi_tables_are_the_textbooks(examples):
    work = hl.explain(hl.load(examples / "umbrella.json"), ["none", "umbrella", "umbrella", "none"])
    assert_allclose(work.delta, [[0.48, 0.16], [0.0672, 0.0864], [0.009408, 0.031104], [0.00995328, 0.00746496]])
    assert work.psi[1:].tolist() == [[0, 0], [0, 1], [1, 1]]


def test_the_update_counts_emissions_at_every_step(magician):
    gamma = magician.gamma
    assert_allclose(magician.counts.emissions, np.transpose([gamma[0] + gamma[1], gamma[2]]))
    assert_allclose(magician.counts.transitions, magician.xi.sum(axis=0))
    assert_allclose(magician.updated.emissions.probs, magician.counts.emissions / magician.counts.visits[:, None])
    assert magician.cell("emissions", "coin 1", "T").endswith("0.488673 / (0.748989 + 0.430421 + 0.488673) = 0.292955")


@pytest.mark.parametrize("name", [name for name in POSSIBLE if 0 < len(CASES[name].x) < 20_000])
def test_both_passes_reach_the_known_total_and_psi_leads_back_along_the_path(name):
    model, x, expected = CASES[name]
    work = hl.explain(model, x)
    totals = oracles.logsumexp(work.log_alpha + work.log_beta, axis=1)
    assert_allclose(
        [work.log_forward_total, work.log_backward_total, *totals], expected["log_likelihood"], 1e-10, 1e-12
    )
    assert_allclose((work.log_delta[-1] + model.chain.log_end).max(), work.path.log_prob, 1e-10)
    assert (work.psi[np.arange(1, len(x)), work.path.states[1:]] == work.path.states[:-1]).all()


@pytest.mark.parametrize("transitions", [np.array, sparse.csr_array])
def test_alpha_and_delta_are_sums_and_maxima_over_paths_with_ends_and_gaps(transitions):
    model = ending(transitions)
    work = hl.explain(model, [0, None, 1, 1])
    for t in range(4):
        paths, scores = oracles.every_path(model.start, model.chain.dense, None, work.log_evidence[: t + 1])
        assert_allclose(work.alpha[t], np.bincount(paths[:, -1], np.exp(scores)))
        assert_allclose(work.delta[t], [np.exp(scores[paths[:, -1] == j]).max() for j in range(3)])
    assert_allclose(work.beta[-1], model.end)
    assert_allclose(work.alpha * work.beta / work.backward_total, work.gamma, atol=1e-15)


def sums_in(work):
    """Each line of arithmetic that it prints, as the value of its expression and its stated result."""
    names = {"log": lambda p: float(Decimal(p).ln()), "exp": lambda x: Decimal(x).exp(), "inf": math.inf}
    for line in str(work).splitlines():
        parts = line.split(" = ")
        if len(parts) == 3 and not re.match(r"  (state|new start)", line):
            expression = parts[1].replace(" x ", " * ").replace("^", "**")
            yield float(eval(expression, names)), float(parts[2])


@pytest.mark.parametrize(
    "given",
    [*(example(family, 4) for family in FAMILIES), (ending(), [0, None, 1, 1]), (ending(), [0, 1] * 12)],
    ids=[*FAMILIES, "ending", "longer"],
)
def test_every_printed_line_of_arithmetic_is_right(given):
    values, results = zip(*sums_in(hl.explain(*given)), strict=True)
    assert len(values) > 30
    assert_allclose(values, results, rtol=1e-4)


def test_logarithms_are_shown_where_plain_numbers_would_underflow():
    model, _ = example("gaussian", 0)
    work = hl.explain(model, [0.5, 90, 1])
    assert work.logarithms
    assert "natural logarithms are shown" in str(work)
    assert work.cell("alpha", 2, "calm").startswith("log alpha(2, calm) = log(exp(")
    assert_allclose(*zip(*sums_in(work), strict=True), rtol=3e-4, atol=3e-4)
    with pytest.warns(UserWarning, match="use log_alpha"):
        assert not work.alpha[-1].any()


@pytest.mark.parametrize("model", [random_model(30), ring(300), ending()], ids=["30", "sparse", "ending"])
def test_long_sequences_and_large_models_are_abridged(model):
    x = [0, 1] * 200 if model.end is not None else model.sample(400, seed=0).observations
    text = hl.explain(model, x).to_markdown()
    assert "abridged" in text
    assert len(text.splitlines()) < 700


def test_one_step_or_nothing_observed_can_be_explained(magician):
    assert hl.explain(magician.model, "H").xi.shape == (0, 2, 2)
    assert "P(x) is 0.64 forward" in str(hl.explain(magician.model, "H"))
    assert "P(x) is 1 forward" in str(hl.explain(magician.model, [None, None]))


def test_names_stay_text_in_every_format():
    work = hl.explain(awkward(), ["<script>", "50%"])
    assert "<script>" not in work._repr_html_()
    assert not re.search(r"(?<!\\)[%$_]", work.to_latex())
    assert "\x1b" not in str(work) + work.to_markdown()


@pytest.mark.parametrize(
    ("place", "message"),
    [
        (("alpha", 0, "coin 1"), "counts from 1"),
        (("xi", 3, "coin 1", "coin 1"), "steps 1 to 2"),
        (("alpha", 1, "coin 3"), "unknown state 'coin 3'"),
        (("alpha", 1), r"given by \(step, state\)"),
        (("omega", 1, "coin 1"), "must be one of"),
        (("end", "coin 1"), "no end probabilities"),
    ],
)
def test_a_cell_that_does_not_exist_is_refused(magician, place, message):
    with pytest.raises(hl.InputError, match=message):
        magician.cell(*place)


@pytest.mark.parametrize(("x", "message"), [([], "empty"), ([[0], [1]], "one sequence"), ([0, 7], "position 1")])
def test_data_that_is_not_one_good_sequence_is_refused(x, message):
    with pytest.raises(hl.InputError, match=message):
        hl.explain(ending(), x)
