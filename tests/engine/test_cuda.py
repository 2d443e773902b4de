"""The GPU's recursions against the processor's. The interpreter takes 10 ms a step, so sequences are short."""

# ruff: noqa: F811  (imported fixtures)

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse
from cases import CASES
from numpy.testing import assert_allclose, assert_array_equal
from on_gpu import PLACE, cuda, kernels_only, on_cpu, questions, tensor  # noqa: F401
from problems import random_problem

import hmmlab as hl
from hmmlab import engine
from hmmlab.engine import cuts
from hmmlab.engine.cuda import device, tally
from hmmlab.engine.inputs import with_data
from hmmlab.engine.tensors import host


def by_symbol(values, weights):
    return (np.eye(5)[values].T @ weights,)


def expect(chain, evidence, offsets):
    totals, counts = engine.expect(chain, evidence, offsets, by_symbol, 1 + np.arange(len(offsets) - 1) / 2)
    moves = scipy.sparse.csr_array(counts.transitions).toarray()
    return totals, np.vstack([counts.start, moves, counts.end, *counts.emissions])


def likelihood(*arguments):
    return engine.log_likelihood(*arguments), np.zeros(0)


QUESTIONS = [likelihood, engine.filtered, engine.posterior, engine.viterbi, expect]


def check(problem, asked=QUESTIONS, *, computed=False, resident=False, sparse=False):
    """To a relative tolerance: small probabilities are exact too, and paths are the same."""
    matrix = scipy.sparse.csr_array(problem.transitions) if sparse else problem.transitions
    chain, evidence = engine.Chain(problem.start, matrix, problem.end), problem.logs.__getitem__
    table = engine.Table(np.arange(5), problem.logs)
    evidence = engine.Computed(problem.rows, evidence) if computed else engine.Tabulated(table, problem.rows)
    for question in asked:
        wanted_totals, wanted = on_cpu(question, chain, evidence, problem.offsets)
        given = with_data(evidence, tensor(problem.rows)) if resident else evidence
        totals, got = question(chain, given, problem.offsets)
        assert_allclose(totals, wanted_totals, rtol=1e-12, atol=1e-12)
        possible = (totals > -np.inf).repeat(np.diff(problem.offsets))
        if question not in (likelihood, expect):
            assert isinstance(got, np.ndarray) != resident
            assert_allclose(host(got)[possible], wanted[possible], rtol=1e-10, atol=1e-240)
        elif possible.all():
            assert_allclose(got, wanted, rtol=1e-10, atol=1e-240)


@pytest.mark.parametrize(
    ("size", "count", "form"),
    [(1, 3, {}), (3, 30, {"resident": True}), (8, 9, {"computed": True}), (17, 5, {"sparse": True}), (64, 2, {})],
)
def test_ragged_batches_are_as_exact_as_on_the_processor(kernels_only, monkeypatch, size, count, form):
    monkeypatch.setattr(tally, "STRETCH", 8)
    check(random_problem(size, [4, 1, 0, 3, 2, 1][:count] + [2] * (count - 6), size, "plain"), **form)


@pytest.mark.parametrize("kind", ["left-to-right", "cycle"])
def test_zeros_do_not_send_a_sequence_to_the_processor(kernels_only, kind):
    check(random_problem(4, [5, 3], 1, kind), [engine.filtered, engine.viterbi, expect])


@pytest.mark.parametrize("resident", [False, True])
def test_only_the_sequences_that_underflow_go_to_the_processor(cuda, monkeypatch, resident):
    problem = random_problem(2, [2, 4, 0, 3], 0)._replace(
        start=np.array([0.5, 0.5]),
        transitions=np.eye(2),
        end=None,
        logs=np.array([[0, -800], [-900, 0], [-1, -2], [-2, -1], [0, 0.0]]),
        rows=np.array([2, 3, 0, 2, 1, 3, 3, 3, 2], np.uint8),
    )
    left, original = [], questions._Rest
    monkeypatch.setattr(questions, "_Rest", lambda *fields: left.append(fields[0].tolist()) or original(*fields))
    check(problem, [engine.posterior] if resident else [engine.filtered, expect], resident=resident)
    assert left
    assert all(sequences == [1] for sequences in left)


@pytest.mark.parametrize("name", ["nearly-zero", "outlier", "best-state-unreachable", "certain-start", "certain-end"])
def test_the_cases_that_fool_scaled_arithmetic_are_right(cuda, name):
    model, x, expected = CASES[name]
    assert_allclose(model.log_likelihood(x), expected["log_likelihood"], rtol=1e-10)
    posterior = model.posterior(x)
    for t, row in expected["posterior"].items():
        assert_allclose(posterior[int(t)], row, atol=1e-8)


def test_a_tie_goes_to_the_lowest_state(kernels_only):
    model, x, _ = CASES["tie"]
    assert_array_equal(model.viterbi(x).states, on_cpu(model.viterbi, x).states)


def test_an_impossible_sequence_is_named(cuda):
    model, x, expected = CASES["impossible"]
    assert model.log_likelihood(x) == -np.inf
    with pytest.raises(hl.ImpossibleError, match=f"sequence 1 .* position {expected['impossible_at']}"):
        model.posterior([x[:1], x])


def test_a_model_of_too_many_states_is_left_to_the_processor(cuda):
    check(random_problem(questions.MOST_STATES + 1, [3, 2], 0, "plain"), resident=True)


@pytest.fixture
def short_pieces(kernels_only, monkeypatch):
    """Pieces of a few transitions. The list that it returns says how many steps the chain takes to forget."""
    warm_up = [None]
    monkeypatch.setattr(cuts, "KEPT", 0)
    monkeypatch.setattr(cuts, "_forgetting", lambda *_: warm_up[0])
    return warm_up


def test_wrong_guesses_at_the_seams_are_mended(short_pieces):
    short_pieces[0] = 1
    check(random_problem(3, [2, 10, 1], 3, "plain"), QUESTIONS[1:])


def test_a_chain_that_never_forgets_is_cut_with_transfer_matrices(short_pieces):
    check(random_problem(2, [17], 2, "cycle"), [likelihood, engine.viterbi, expect], computed=True)


def test_a_chain_that_only_seems_to_forget_is_not_mended_piece_by_piece(short_pieces, monkeypatch):
    short_pieces[0], launches, launch = 1, [], device.launch
    monkeypatch.setattr(device, "launch", lambda *given, **named: launches.append(1) or launch(*given, **named))
    monkeypatch.setattr("hmmlab.engine.seams.ROUNDS", 1)
    check(random_problem(2, [300], 2, "cycle"), [likelihood, engine.viterbi])
    assert len(launches) < 25  # there are 150 pieces


@pytest.mark.parametrize("computed", [False, True])
def test_data_larger_than_the_card_goes_in_windows(short_pieces, monkeypatch, computed):
    monkeypatch.setattr(device, "room", lambda _: 4 * 6)
    asked = [engine.posterior] if computed else [engine.viterbi, expect]
    check(random_problem(3, [1, 7, 2], 5, "plain"), asked, computed=computed)


@pytest.mark.skipif(PLACE == "cuda", reason="there is a GPU")
def test_asking_for_a_gpu_where_there_is_none_is_an_error(monkeypatch):
    monkeypatch.delenv("TRITON_INTERPRET", raising=False)
    with pytest.raises(hl.InputError, match="needs an NVIDIA GPU"), hl.using(device="cuda"):
        pass


@pytest.mark.skipif(PLACE == "cpu", reason="the interpreter would take hours")
@pytest.mark.parametrize("size", [2, 4, 7, 16, 30, 64])
@pytest.mark.parametrize("kind", ["plain", "sticky", "banded", "tiny"])
def test_large_data_on_a_real_card(cuda, size, kind):
    lengths = [300_000, *np.random.default_rng(0).integers(0, 400, 3000)]
    check(random_problem(size, lengths, size, kind), computed=size % 2, resident=size > 10)


def test_the_kernels_compile_for_an_h100():
    script = Path(__file__).with_name("compile_for_gpu.py")
    subprocess.run([sys.executable, script, "--quick", "16"], check=True, env=os.environ | {"TRITON_INTERPRET": "0"})
