"""The engine against plain log space, around every tile and seam."""

import itertools

import numpy as np
import oracles
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from problems import KINDS, Problem, random_problem

import hmmlab as hl
from hmmlab import engine
from hmmlab.engine import cuts
from hmmlab.engine.cpu import costs, evidence, job, layouts, numbers, questions

seeds = st.integers(0, 2**32)
lengths = st.sampled_from([1, 2, 3, 7, 8, 9, 15, 16, 17, 31, 32, 33, 64, 65])


def inputs(problem, sparse=False, computed=False):
    matrix = scipy.sparse.csr_array(problem.transitions) if sparse else problem.transitions
    chain = engine.Chain(problem.start, matrix, problem.end)
    if computed:
        return chain, engine.Computed(problem.rows, problem.logs.__getitem__), problem.offsets
    return chain, engine.Tabulated(engine.Table(np.arange(5), problem.logs), problem.rows), problem.offsets


def by_symbol(values, weights):
    return (np.eye(5)[values].T @ weights,)


def check(problem, **form):
    """Every question, on every sequence."""
    arguments, chain = inputs(problem, **form), problem[:3]
    bounds = list(itertools.pairwise(problem.offsets))
    wanted = [oracles.in_log_space(*chain, problem.logs[problem.rows[a:b]]) for a, b in bounds]
    totals = [want.log_likelihood if want else -np.inf for want in wanted]
    (by_filter, filtered), (by_posterior, posterior) = engine.filtered(*arguments), engine.posterior(*arguments)
    (by_counts, counts), (best, states) = engine.expect(*arguments, by_symbol), engine.viterbi(*arguments)
    for got in (engine.log_likelihood(*arguments), by_filter, by_posterior, by_counts):
        assert_allclose(got, totals, rtol=1e-11, atol=1e-11)
    assert_allclose(best, [want.best if want else -np.inf for want in wanted], rtol=1e-11, atol=1e-9)
    for want, score, (a, b) in zip(wanted, best, bounds, strict=True):
        if want:  # to a relative tolerance: small probabilities are exact too
            assert_allclose(filtered[a:b], want.filtered, rtol=1e-8, atol=1e-240)
            assert_allclose(posterior[a:b], want.posterior, rtol=1e-8, atol=1e-240)
            assert_allclose(
                oracles.path_score(*chain, problem.logs[problem.rows[a:b]], states[a:b]), score, rtol=1e-11, atol=1e-11
            )
    if all(wanted):
        transitions = counts.transitions.toarray() if form.get("sparse") else counts.transitions
        assert_allclose(transitions, sum(want.pairs for want in wanted), rtol=1e-8, atol=1e-240)
        assert_allclose(counts.start, sum(want.posterior[0] for want in wanted), rtol=1e-8, atol=1e-240)
        assert_allclose(counts.end, sum(want.posterior[-1] for want in wanted), rtol=1e-8, atol=1e-240)
        assert_allclose(counts.emissions, by_symbol(problem.rows, posterior), rtol=1e-8, atol=1e-240)


@given(
    st.integers(1, 70),
    st.lists(lengths, min_size=1, max_size=19),
    seeds,
    st.integers(1, 4),
    st.booleans(),
    st.booleans(),
    st.booleans(),
)
def test_batches_are_as_exact_as_log_space(size, lengths, seed, threads, sparse, computed, planned):
    with hl.using(threads=threads), pytest.MonkeyPatch.context() as patch:
        if planned:
            patch.setattr(questions, "short", lambda *_: None)
        check(random_problem(size, lengths, seed), sparse=sparse, computed=computed)


@pytest.fixture
def short_pieces(monkeypatch):
    """Cut sequences of a few hundred steps as if they had millions."""
    for name, value in {"SHORTEST_CUT": 8, "ALONE": 1, "CACHED": 8, "KEPT": 1024, "FIRST_WARM_UP": 4}.items():
        monkeypatch.setattr(cuts, name, value)
    monkeypatch.setattr(questions, "short", lambda *_: None)
    monkeypatch.setattr(costs, "USUAL_BLOCK", 100)
    monkeypatch.setattr(costs, "CUTTING", 0)
    monkeypatch.setattr(costs, "WARMING", 0)
    monkeypatch.setattr(job.Job, "shortest_transfer", 8)


@given(
    st.sampled_from([1, 2, 3, 5, 9, 14, 33]),
    st.lists(st.integers(1, 700), min_size=2, max_size=3),
    seeds,
    st.integers(1, 4),
    st.booleans(),
)
def test_sequences_cut_in_time_are_as_exact_as_log_space(short_pieces, size, lengths, seed, threads, computed):
    with hl.using(threads=threads):
        check(random_problem(size, lengths, seed), computed=computed)


@pytest.mark.parametrize("kind", KINDS)
def test_wrong_guesses_at_seams_are_mended(short_pieces, monkeypatch, kind):
    monkeypatch.setattr(cuts, "_forgetting", lambda *_: 1)
    check(random_problem(5, [300, 4, 170], 3, kind))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("length", [3, 4, 50, 400])
def test_passes_from_both_ends_meet_at_the_likelihood(short_pieces, monkeypatch, kind, length):
    monkeypatch.setattr(cuts, "_forgetting", lambda *_: None)
    halved = []
    monkeypatch.setattr(questions, "halves", lambda part: halved.append(part.cut) or cuts.halves(part))
    for seed in range(4):
        problem = random_problem(9, [length], seed, kind)
        want = oracles.in_log_space(*problem[:3], problem.logs[problem.rows])
        got = engine.log_likelihood(*inputs(problem, computed=seed % 2))
        assert_allclose(got, want.log_likelihood if want else -np.inf, rtol=1e-12)
    assert halved == [length == 400] * 4


@pytest.mark.parametrize(("size", "kind"), [(2, "plain"), (3, "plain"), (4, "tiny"), (8, "plain"), (11, "plain")])
@pytest.mark.parametrize("lengths", [[300] * 60 + [77], [4000]])
def test_kernels_for_one_small_size_agree(size, kind, lengths):
    check(random_problem(size, lengths, size, kind))


@pytest.mark.parametrize("count", [3, 6, 35])
@pytest.mark.parametrize("kind", ["plain", "left-to-right"])
def test_groups_of_every_width_agree(monkeypatch, kind, count):
    monkeypatch.setattr(layouts, "WIDEST", 16)
    check(random_problem(101, np.random.default_rng(count).integers(1, 30, count), 0, kind))


def test_the_widest_groups_have_their_longest_piece_first():
    lengths = np.random.default_rng(0).integers(1, 30, 5008)
    groups = lengths[job._by_length(lengths)].reshape(-1, layouts.WIDEST)
    assert (np.diff(groups) <= 0).all()


@pytest.mark.parametrize(("size", "diagonals"), [(32, [0, 1]), (47, [-1, 0, 1]), (69, [0, 1, 20, -33]), (80, [3])])
@pytest.mark.parametrize("kind", ["plain", "zeros", "tiny"])
def test_diagonals_are_as_exact_as_log_space(size, diagonals, kind):
    problem, rng = random_problem(size, [70, 1, 33], size, kind), np.random.default_rng(0)
    moves = sum(np.roll(np.diag(rng.random(size)), offset, axis=1) for offset in diagonals)
    problem = problem._replace(transitions=moves / moves.sum(axis=1, keepdims=True), end=None)
    assert layouts.choose(inputs(problem)[0], numbers.Real, 1) is layouts.Banded
    check(problem)


def test_states_that_cannot_be_reached_need_no_exponent(monkeypatch):
    problem = random_problem(12, [50] * 9, 0, "plain")
    moves = problem.transitions * (np.arange(12) > 2)
    monkeypatch.setattr(layouts, "Wide", None)
    check(problem._replace(transitions=moves / moves.sum(axis=1, keepdims=True), end=None))


@pytest.mark.parametrize("faint", [1e-20, 1e-100, 1e-134, 1e-136, 1e-200, 1e-305])
def test_a_state_that_fades_is_not_taken_for_a_zero(faint):
    logs = oracles.log(np.array([[1, faint, 1], [0, 1, 1], [1, 1, 1], [1, 1, 1], [1, 1, 1]]))
    rows = np.array([0] * 20 + [1], np.uint8)  # only state 1 can explain the last step
    check(Problem(np.array([0.5, 0.5, 0]), np.eye(3), None, logs, rows, np.array([0, len(rows)])))


def test_the_vector_exponential_is_right_to_the_last_bits():
    logs = np.linspace(-0.7, 0, 10_001)[:, None]
    table = evidence.table_rows(engine.Table(np.arange(len(logs)), logs), numbers.Real)[0]
    assert_allclose(table, np.exp(logs), rtol=5e-16)


@pytest.mark.parametrize("size", [49, 64, 163])
@pytest.mark.parametrize("kind", ["plain", "sticky", "zeros", "tiny", "left-to-right"])
def test_pruning_changes_no_path(monkeypatch, size, kind):
    problem = random_problem(size, [40, 9], 1, kind)
    assert layouts.choose(inputs(problem)[0], numbers.Best, 1) is layouts.Pruned
    best, states = engine.viterbi(*inputs(problem))
    assert_allclose(best[0], oracles.in_log_space(*problem[:3], problem.logs[problem.rows[:40]]).best, rtol=1e-11)
    monkeypatch.setattr(layouts, "Pruned", layouts.Dense)
    assert_array_equal(engine.viterbi(*inputs(problem))[1], states)


@given(st.integers(1, 12), st.integers(1, 40), seeds)
def test_log_messages_give_the_posterior_and_the_likelihood(size, length, seed):
    problem = random_problem(size, [length], seed)
    logs, arguments = problem.logs[problem.rows], inputs(problem)
    if want := oracles.in_log_space(*problem[:3], logs):
        joint = engine.log_predicted(*arguments)[1] + logs + engine.log_backward(*arguments)[1]
        assert_allclose(oracles.softmax(joint, 1), want.posterior, rtol=1e-9, atol=1e-300)
        if problem.end is None:
            assert_allclose(engine.step_scores(*arguments)[1].sum(), want.log_likelihood, rtol=1e-11, atol=1e-11)


@pytest.mark.parametrize(
    ("kind", "lengths"),
    [(kind, [150_000, *range(1, 300)]) for kind in ("plain", "sticky", "zeros")] + [("left-to-right", [500_000])],
)
def test_the_number_of_threads_changes_no_bit(kind, lengths):
    arguments = inputs(random_problem(9, lengths, 5, kind))

    def answers(threads):
        with hl.using(threads=threads):
            totals, counts = engine.expect(*arguments, by_symbol)
            others = engine.log_likelihood(*arguments), engine.posterior(*arguments)[1], *engine.viterbi(*arguments)
            return totals, *counts[:3], *counts.emissions, *others

    for one, four in zip(answers(1), answers(4), strict=True):
        assert_array_equal(one, four)


def test_tied_paths_do_not_depend_on_where_a_sequence_is_cut(examples, monkeypatch):
    model = hl.load(examples / "magician.json")
    x = model.sample(100_000, seed=1).observations
    cut = model.viterbi(x).states
    for name in ("SHORTEST_CUT", "KEPT"):
        monkeypatch.setattr(cuts, name, 10**9)
    assert_array_equal(model.viterbi(x).states, cut)


def test_a_large_sparse_model_needs_no_dense_matrix():
    size, rng = 20_000, np.random.default_rng(0)
    rows = np.arange(size).repeat(5)
    matrix = scipy.sparse.csr_array((np.full(5 * size, 0.2), (rows, (rows + np.tile([0, 1, 2, 70, 900], size)) % size)))
    model = hl.HMM(
        start=np.full(size, 1 / size), transitions=matrix, emissions=hl.Categorical(rng.dirichlet([1] * 4, size))
    )
    x = model.sample(60, seed=0).observations
    alpha = model.start * model.emissions.probs[:, x[0]]
    for symbol in x[1:]:
        alpha = alpha @ matrix * model.emissions.probs[:, symbol]
    assert_allclose(model.log_likelihood(x), np.log(alpha.sum()), rtol=1e-12)
    assert_allclose(model.posterior(x)[-1], alpha / alpha.sum(), rtol=1e-10)
    path, fit = model.viterbi(x), hl.fit(x, init=model, max_iter=2, prior={"transitions": 0.1})
    assert_allclose(model.log_joint(x, path), path.log_prob)
    assert fit.model.transitions.nnz == matrix.nnz
    assert fit.history[2] > fit.history[1] > fit.history[0]
    assert "dense" not in vars(model.chain) | vars(fit.model.chain)
