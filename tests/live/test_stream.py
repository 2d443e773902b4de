import copy
import pickle
import tracemalloc
from itertools import pairwise
from pathlib import Path

import numpy as np
import oracles
import pandas as pd
import pytest
from cases import CASES, POSSIBLE
from small_models import FAMILIES, logs_of, small, with_family

import hmmlab as hl

SAVED = Path(__file__).parents[1] / "fixtures/stream-format-1.npz"


def follow(stream, arrivals):
    """The filtered rows, the smoothed rows and the path of a whole sequence."""
    filtered, smoothed, path = [], [], []
    for arrival in arrivals:
        filtered.append(np.atleast_2d(stream.update(arrival)))
        smoothed.append(stream.smoothed)
        path.append(stream.decided)
    return tuple(map(np.concatenate, [filtered, [*smoothed, stream.pending_smoothed()], [*path, stream.pending()]]))


def blocks(x, count, seed=0):
    cuts = np.sort(np.random.default_rng(seed).integers(len(x) + 1, size=count))
    return [x[a] if b - a == 1 else x[a:b] for a, b in pairwise([0, *cuts, len(x)])]


@pytest.mark.parametrize("in_blocks", [False, True])
@pytest.mark.parametrize("name", POSSIBLE)
def test_the_known_answers(name, in_blocks):
    model, x, expected = CASES[name]
    stream, filtered, path = model.stream(viterbi=True), [], []
    for arrival in blocks(x, 5) if in_blocks else x:
        filtered.append(stream.update(arrival))
        path.append(stream.decided)
    assert np.abs(np.vstack(filtered) - model.filter(x)).max() < 1e-8
    stop = 0 if model.end is None else np.log(stream.filtered @ model.end or 1)
    if name != "certain-end":  # whose last state is too unlikely for a float
        assert stream.log_likelihood + stop == pytest.approx(expected["log_likelihood"], rel=1e-10)
    assert np.array_equal(np.concatenate([*path, stream.pending()]), model.viterbi(x).states)
    assert (stream.steps, stream.forced) == (len(x), 0)


@pytest.mark.parametrize("name", [name for name in POSSIBLE if len(CASES[name].x) < 1000])
def test_a_lag_as_long_as_the_sequence_gives_the_posterior(name):
    model, x, _ = CASES[name]
    lag = len(x) - (model.end is None)
    assert follow(model.stream(lag=lag, viterbi=True), blocks(x, 3))[1] == pytest.approx(model.posterior(x), abs=1e-8)


@pytest.mark.parametrize("seed", range(60))
def test_any_split_of_the_sequence_gives_the_answers_of_log_space(seed):
    model, x = small(seed, longest=30)
    lag, logs, tables = seed % 5, logs_of(model, x), (model.start, model.chain.dense)
    stream = model.stream(lag=lag, viterbi=True)
    filtered, smoothed, path = follow(stream, blocks(x, seed % 3 * 15, seed))
    whole = oracles.in_log_space(*tables, model.end, logs)
    assert filtered == pytest.approx(whole.filtered, abs=1e-9)
    assert stream.log_likelihood == pytest.approx(oracles.in_log_space(*tables, None, logs).log_likelihood)
    for t in range(len(x)):
        part = oracles.in_log_space(*tables, None, logs[: t + lag + 1]) if t + lag < len(x) else whole
        assert smoothed[t] == pytest.approx(part.posterior[t], abs=1e-9)
    assert np.array_equal(path, model.viterbi(x).states)


@pytest.mark.parametrize(("size", "share"), [(9, 1), (70, 0.1), (157, 1)])
def test_larger_models_agree_with_the_batch_answers(size, share):
    rng = np.random.default_rng(size)
    moves = rng.random((size, size)) * (rng.random((size, size)) < share) + np.eye(size)
    emissions = hl.Gaussian(rng.normal(size=size), np.ones(size))
    model = hl.HMM(start=np.ones(size) / size, transitions=moves / moves.sum(axis=1)[:, None], emissions=emissions)
    x = model.sample(500, seed=0).observations
    filtered, smoothed, path = follow(model.stream(lag=20, viterbi=True), [*x[:300], x[300:]])
    assert np.abs(filtered - model.filter(x)).max() < 1e-12
    for t in (100, 290, 400):
        assert smoothed[t] == pytest.approx(model.posterior(x[: t + 21])[t])
    assert np.array_equal(path, model.viterbi(x).states)
    assert np.array_equal(path, model.best_paths(x, 2)[0].states)


@pytest.mark.parametrize("name", FAMILIES)
def test_every_family_streams(name):
    model = with_family(name)
    x = model.sample(12, seed=0).observations
    rows = [dict(zip(x, row, strict=True)) for row in zip(*x.values(), strict=True)] if isinstance(x, dict) else x
    stream = model.stream()
    assert np.array([stream.update(row) for row in rows]) == pytest.approx(model.filter(x))
    assert stream.log_likelihood == pytest.approx(model.log_likelihood(x))
    assert stream.score == pytest.approx(model.step_scores(x)[-1])
    assert model.stream().update(x) == pytest.approx(model.filter(x))
    assert stream.forecast().states[0] == pytest.approx(stream.update(None))


def test_rows_of_a_data_frame_are_read_by_name():
    model = with_family("full").replace(columns=["a", "b"])
    frame = pd.DataFrame({"day": [5, 6], "b": [0.5, np.nan], "a": [1.0, 2.0]})
    for rows in (
        frame.itertuples(),
        (row for _, row in frame.iterrows()),
        frame.to_dict("records"),
        [[1.0, 0.5], [2, None]],
    ):
        stream = model.stream()
        assert np.array([stream.update(row) for row in rows]) == pytest.approx(model.filter(frame))


def test_a_string_is_a_block_only_where_the_symbols_are_letters():
    letters = with_family("categorical").replace(emissions=hl.Categorical([[0.5, 0.5], [0.1, 0.9]], "HT"))
    assert letters.stream().update("HTT").shape == (3, 2)
    words = letters.replace(emissions=letters.emissions.replace(symbols=["H", "TT"]))
    assert words.stream().update("TT").shape == (2,)
    with pytest.raises(hl.InputError, match="unknown symbol 'HH'"):
        words.stream().update("HH")
    assert words.stream(unknown="missing").update("HH") == pytest.approx(words.start)


def test_a_state_is_settled_as_soon_as_all_paths_agree():
    model, x = CASES["casino"].model, CASES["casino"].model.sample(200, seed=0).observations.tolist()
    stream, settled = model.stream(viterbi=True), 0
    for t, observation in enumerate(x):
        stream.update(observation)
        settled += len(stream.decided)
        logs = logs_of(model, x[: t + 1])
        ends = [np.vstack([logs[:-1], logs[-1] + oracles.log(last)]) for last in np.eye(2)]
        a, b = (model.replace(emissions=hl.Precomputed(2)).viterbi(logs).states for logs in ends)
        assert settled == (a == b).argmin()


@pytest.mark.parametrize("delay", [0, 3, 40])
def test_no_state_waits_longer_than_the_delay(delay):
    model = with_family("categorical").replace(transitions=np.eye(2))
    x, stream, path = [0] * 100 + [2] * 400, model.stream(viterbi=True, max_delay=delay), []
    for observation in x:
        stream.update(observation)
        path += stream.decided.tolist()
        assert stream.steps - delay <= len(path) == stream.steps - len(stream.pending())
    assert stream.forced and not any(path)  # the chain cannot leave the state that was forced


@pytest.mark.parametrize("delay", [0, 1, 5, 20])
@pytest.mark.parametrize("seed", range(8))
def test_forced_states_never_make_a_forbidden_move(seed, delay):
    rng = np.random.default_rng(seed)
    moves = np.eye(5) + np.eye(5, k=1) * rng.random(5) + np.eye(5, k=-4) * (seed % 2)
    emissions = hl.Categorical(rng.dirichlet(np.ones(3), 5))
    model = hl.HMM(start=np.ones(5) / 5, transitions=moves / moves.sum(axis=1)[:, None], emissions=emissions)
    x = rng.integers(3, size=300)
    one, other = (follow(model.stream(lag=0, viterbi=True, max_delay=delay), each)[2] for each in (x, blocks(x, 4)))
    assert np.array_equal(one, other) and model.log_joint(x, one) > -np.inf


@pytest.mark.parametrize("delay", [7, None])
def test_a_decoder_whose_paths_are_slow_to_merge_can_be_saved_at_any_step(delay):
    emissions = hl.Categorical(np.random.default_rng(0).dirichlet(np.full(3, 9), 6))
    model = hl.HMM(
        start=np.ones(6) / 6, transitions=0.9 * np.eye(6) + np.roll(np.eye(6), 1, 1) / 10, emissions=emissions
    )
    x, stream, path = model.sample(400, seed=0).observations, model.stream(viterbi=True, max_delay=delay), []
    for arrival in blocks(x, 40):
        stream.update(arrival)
        stream = pickle.loads(pickle.dumps(stream))
        path += stream.decided.tolist()
    expected = follow(model.stream(lag=0, viterbi=True, max_delay=delay), x)[2] if delay else model.viterbi(x).states
    assert np.array_equal([*path, *stream.pending()], expected)


def test_a_step_that_only_a_dropped_path_explains_is_refused():
    emissions = hl.Categorical([[1, 0], [0.5, 0.5]])
    model = hl.HMM(start=[0.5, 0.5], transitions=np.eye(2) / [[1], [2]], end=[0, 0.5], emissions=emissions)
    stream = model.stream(viterbi=True, max_delay=3)
    stream.update([0] * 10)
    for more, position in [(1, 10), ([0, 0, 1], 12)]:
        with pytest.raises(hl.ImpossibleError, match=f"position {position}: .* longer max_delay"):
            stream.update(more)
    with pytest.raises(hl.ImpossibleError, match=r"can end here: .* longer max_delay"):
        stream.pending()
    stream.update(0)
    assert (stream.steps, stream.decided.tolist()) == (11, [0])


def test_memory_is_bounded_and_the_default_delay_warns():
    # Staying is likelier than any change, and no observation tells the states apart.
    model = hl.HMM(start=[0.5, 0.5], transitions=[[0.9, 0.1], [0.1, 0.9]], emissions=hl.Categorical([[1], [1]]))
    stream, block = model.stream(viterbi=True), np.zeros(100_000, np.uint8)
    with pytest.warns(UserWarning, match="have not merged for 1,048,576 steps"):
        for _ in range(11):
            stream.update(block)
    tracemalloc.start()
    for _ in range(25):
        stream.update(block)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 50e6 and len(stream.pending()) <= 2**20


@pytest.mark.parametrize(
    ("name", "bad", "message"),
    [
        ("categorical", 7, "unknown symbol 7 at position 3"),
        ("categorical", [0, 1, "x"], "unknown symbol 'x' at position 5"),
        ("categorical", hl.Sequences([[0], [1]]), "one sequence"),
        ("categorical", {0}, "not a single symbol"),
        ("gaussian", np.inf, "not a finite number at position 3"),
        ("gaussian", "high", "not a number"),
        ("gaussian", 1e200, "up to position 3"),
        ("gaussian", [0, 1e200, 0], "up to position 4"),
        ("poisson", -1, "not a count"),
        ("full", [1.0, 2.0, 3.0], "should be 2 numbers"),
        ("full", 1.0, "should be 2 numbers"),
    ],
)
def test_a_bad_observation_leaves_the_stream_as_it_was(name, bad, message):
    model = with_family(name)
    x, stream = model.sample(9, seed=0).observations, model.stream(lag=2, viterbi=True)
    stream.update(x[:3])
    twin = copy.deepcopy(stream)
    with pytest.raises(hl.InputError, match=message):
        stream.update(bad)
    np.testing.assert_equal(follow(stream, x[3:]), follow(twin, x[3:]))
    assert (stream.steps, stream.log_likelihood) == (twin.steps, twin.log_likelihood)


def test_a_sequence_that_must_end_cannot_go_on_and_one_that_cannot_end_says_so():
    model = hl.HMM(start=[1, 0], transitions=[[0, 1], [0, 0]], end=[0, 1], emissions=hl.Categorical([[1], [1]]))
    stream = model.stream(viterbi=True, lag=1)
    stream.update(0)
    for pending in (stream.pending, stream.pending_smoothed):
        with pytest.raises(hl.ImpossibleError, match="cannot end here"):
            pending()
    stream.update(0)
    for more in (0, [0, 0]):
        with pytest.raises(hl.ImpossibleError, match="position 2"):
            stream.update(more)


def test_what_was_not_asked_for_says_how_to_ask():
    stream = CASES["casino"].model.stream()
    with pytest.raises(hl.InputError, match="viterbi=True"):
        stream.pending()
    with pytest.raises(hl.InputError, match="lag="):
        stream.pending_smoothed()


@pytest.mark.parametrize("name", ["casino", "lost-state", "ice-cream"])
def test_a_saved_or_pickled_stream_goes_on_with_the_same_bits(name, tmp_path):
    model, x, _ = CASES[name]
    stream, half = model.stream(lag=4, viterbi=True), len(x) * 2 // 3
    stream.update(x[:half])
    stream.save(tmp_path / "stream")
    twins = model.resume(tmp_path / "stream"), pickle.loads(pickle.dumps(stream))
    rest = follow(stream, x[half:])
    for twin in twins:
        np.testing.assert_equal(follow(twin, x[half:]), rest)
        assert twin.log_likelihood == stream.log_likelihood


def test_a_file_in_format_1_still_resumes():
    model, x, expected = CASES["casino"]
    stream = model.resume(SAVED)  # after 20 steps, with lag=3
    filtered, smoothed, path = follow(stream, x[20:])
    assert stream.log_likelihood == pytest.approx(expected["log_likelihood"], rel=1e-10)
    assert filtered == pytest.approx(model.filter(x)[20:])
    assert smoothed[0] == pytest.approx(model.posterior(x[:21])[17])
    assert np.array_equal(path, model.viterbi(x).states[-len(path) :])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 2}, "upgrade hmmlab"),
        ({"model": np.zeros(32, np.uint8)}, "another model"),
        ({"trellis": np.full((3, 2), 2, np.int32)}, "'trellis' is missing or wrong"),
        ({"memory": np.zeros(3)}, "'memory' is missing or wrong"),
        ({"steps": np.array([print], object)}, "not a saved stream"),
    ],
)
def test_a_wrong_file_is_refused(change, message, tmp_path):
    with np.load(SAVED) as arrays:
        np.savez(tmp_path / "s.npz", **dict(arrays) | change)
    with pytest.raises(hl.InputError, match=message):
        CASES["casino"].model.resume(tmp_path / "s.npz")


def test_a_file_that_is_cut_short_is_refused(tmp_path):
    (tmp_path / "s").write_bytes(SAVED.read_bytes()[:-100])
    with pytest.raises(hl.InputError, match="not a saved stream"):
        CASES["casino"].model.resume(tmp_path / "s")


@pytest.mark.parametrize("name", ["gaussian", "diagonal"])
@pytest.mark.parametrize("dtype", [np.float32, np.uint8])
def test_any_numeric_type_gives_the_same_answer(name, dtype):
    model = with_family(name)
    x = np.full((3, *model.emissions.shape), 2, dtype)
    assert np.array(list(map(model.stream().update, x))) == pytest.approx(model.filter(x))
