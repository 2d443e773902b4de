import copy
import itertools
import pickle

import numpy as np
import pytest
import scipy.sparse
from cases import CASES, POSSIBLE, expand
from numpy.testing import assert_allclose, assert_array_equal

import hmmlab as hl

M, X = CASES["missing"].model, [0, 2, 2, 1, 0]
UMBRELLA, DAYS, _ = CASES["umbrella"]
ENDING = CASES["uneven-end"].model


def chain(transitions, **options):
    size = np.shape(transitions)[0] if not isinstance(transitions, dict) else len(transitions)
    return hl.HMM(
        **{"start": np.eye(size)[0], "emissions": hl.Categorical(np.ones((size, 1)))} | options, transitions=transitions
    )


@pytest.mark.parametrize("name", POSSIBLE)
def test_known_answers(name):
    model, x, want = CASES[name]
    for total in (model.log_likelihood(x), model.log_likelihood([x, x[:1], x])[2]):
        assert_allclose(total, want["log_likelihood"], rtol=1e-10, atol=1e-10)
    path = model.viterbi(x)
    assert_allclose([path.log_prob, model.log_joint(x, path)], want["viterbi_log_prob"], rtol=1e-10, atol=1e-10)
    if "viterbi" in want:
        assert path.states.tolist() == expand(want["viterbi"])
    for question in ("posterior", "filter"):
        table = getattr(model, question)(x)
        assert_allclose(table.sum(axis=1), 1, rtol=1e-12)
        assert_allclose(table[list(map(int, want[question]))], list(want[question].values()), rtol=0, atol=1e-8)
    assert_allclose(model.pair_posterior(x).sum(axis=2), model.posterior(x)[:-1], rtol=0, atol=1e-10)
    new = hl.fit(x, init=model, max_iter=1, tol=0).model if "one_step" in want else None
    for parameter, values in want.get("one_step", {}).items():
        assert_allclose(getattr(new.emissions if parameter == "probs" else new, parameter), values, rtol=0, atol=1e-8)


def test_the_tutorials_figures():
    magician, tosses, _ = CASES["magician"]
    xi = [[[0.18830906, 0.56067961], [0.24211165, 0.00889968]], [[0.02265372, 0.40776699], [0.46601942, 0.10355987]]]
    assert_allclose(magician.pair_posterior("HHT"), xi, atol=5e-9)
    assert_allclose(np.exp(magician.log_likelihood(tosses)), 0.118656)
    assert_allclose(np.exp(UMBRELLA.log_joint(DAYS, ["sunny", "rainy", "sunny", "sunny"])), 0.00387072)
    frog, days, _ = CASES["frog"]
    assert_allclose(np.exp(frog.log_conditional(days, ["sunny", "cloudy"] + ["rainy"] * 5)), 0.06779406, atol=5e-9)


def test_joint_probabilities_sum_to_the_likelihood():
    joints = [ENDING.log_joint(X, path) for path in itertools.product(range(2), repeat=5)]
    assert_allclose(np.logaddexp.reduce(joints), ENDING.log_likelihood(X))


def test_results_mirror_many_sequences():
    data = hl.Sequences([X, [], [2, 2, 0]], names=["a", "b", "c"])
    assert_allclose(M.log_likelihood(data), [-5.902493142, 0, -3.548900144])
    posterior, path = M.posterior(data), M.viterbi(data)
    assert_allclose(posterior[2], M.posterior([2, 2, 0]))
    assert np.asarray(posterior).shape == (8, 2)
    assert [states.tolist() for states in path.states] == [M.viterbi(X).states.tolist(), [], [1, 1, 0]]
    assert path.states[0].dtype == np.int32
    assert path.segments()[-2:] == [("c", 0, 2, 1), ("c", 2, 3, 0)]
    assert_allclose(M.log_joint(data, path), path.log_prob)
    assert M.pair_posterior(data).lengths.tolist() == [4, 0, 2]


def test_a_path_has_labels_and_segments():
    path = UMBRELLA.viterbi(DAYS)
    assert path.labels.tolist() == ["sunny", "rainy", "rainy", "sunny"]
    assert path.segments() == [(0, 1, "sunny"), (1, 3, "rainy"), (3, 4, "sunny")]


def test_an_empty_sequence_is_certain_unless_the_model_must_end():
    assert (M.log_likelihood([]), M.viterbi([]).segments(), M.posterior([]).shape) == (0, [], (0, 2))
    assert ENDING.log_likelihood([X, []])[1] == -np.inf
    with pytest.raises(hl.ImpossibleError, match=r"sequence 1 .* empty"):
        ENDING.viterbi([X, []])


@pytest.mark.parametrize("question", ["viterbi", "posterior", "filter", "pair_posterior", "fit"])
def test_an_impossible_sequence_is_named_with_its_position(question):
    model, x, _ = CASES["impossible"]
    assert model.log_likelihood(x) == -np.inf
    ask = getattr(model, question, lambda data: hl.fit(data, init=model))
    with pytest.raises(hl.ImpossibleError, match=r"sequence 20 is impossible.*position 2$"):
        ask([[0, 1]] * 20 + [x])
    with pytest.raises(hl.ImpossibleError, match=r"position 70001$"):
        ask([0] * 50_000 + [1] * 20_001 + [0] * 30_000)


def test_a_sequence_that_cannot_end_can_still_be_filtered():
    model = hl.HMM(start=[1, 0], transitions=[[0.5, 0.5], [0, 0.5]], end=[0, 0.5], emissions=hl.Categorical(np.eye(2)))
    assert model.filter([0, 0]).tolist() == [[1, 0], [1, 0]]
    with pytest.raises(hl.ImpossibleError, match="last step, position 1"):
        model.posterior([0, 0])


@pytest.mark.parametrize("bad", [3, -1, 1.5, "1", 2**40, np.inf])
@pytest.mark.parametrize("length", [3, 300, 3000])
def test_an_unknown_symbol_is_named_with_its_position(bad, length):
    x = [0, bad] + [2] * (length - 2)
    for data in [x] if isinstance(bad, str) else [x, np.array(x)]:
        with pytest.raises(ValueError, match=f"symbol {bad!r} at position 1;"):
            M.log_likelihood(data)
        assert M.log_likelihood(data, unknown="missing") == M.log_likelihood([0, None, *x[2:]])
    with pytest.raises(ValueError, match="position 1 of sequence 1"):
        M.viterbi([X, x])


def test_rows_keep_their_bits_or_are_renormalised_or_refused():
    assert chain([[0.1, 0.2, 0.7]] * 3).transitions[0].tolist() == [0.1, 0.2, 0.7]
    assert_allclose(chain([[0.333] * 3] * 3).transitions, 1 / 3, rtol=1e-15)
    with pytest.raises(ValueError, match=r"transitions row 'cloudy' sums to 0\.95, not 1"):
        CASES["frog"].model.replace(transitions=[[0.2, 0.46, 0.34], [0, 0.8, 0.2], [0.15, 0.5, 0.3]])
    with pytest.raises(ValueError, match="transpose"):
        UMBRELLA.replace(transitions=UMBRELLA.transitions.T)
    with pytest.raises(ValueError, match="transpose"):
        hl.Categorical(UMBRELLA.emissions.probs.T)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"start": [1.5, -0.5]}, r"start\[1\] is -0.5"),
        ({"start": [np.nan, 1]}, r"start\[0\] is nan"),
        ({"start": [1, 0, 0]}, "2 states"),
        ({"transitions": [[1, 0], [1]]}, "equal length"),
        ({"transitions": scipy.sparse.csr_array([[2, -1], [0, 1]])}, r"transitions\[0, 1\] is -1"),
        ({"transitions": {"sunny": {"foggy": 1}}}, "unknown state 'foggy'"),
        ({"end": [0.1, 0.1]}, "with its end probability sums to 1.1"),
        ({"states": ["a", "a"]}, "listed twice"),
        ({"emissions": [[1], [1]]}, "must be a family"),
        ({"columns": ["a", "b"]}, "1 distinct columns"),
    ],
)
def test_a_bad_model_is_refused(change, message):
    with pytest.raises(ValueError, match=message):
        UMBRELLA.replace(**change)


def test_transitions_may_be_named_or_sparse():
    named = {"sunny": {"sunny": 0.7, "rainy": 0.3}, "rainy": {"rainy": 0.6, "sunny": 0.4}}
    model = hl.HMM(start={"rainy": 0.4, "sunny": 0.6}, transitions=named, emissions=UMBRELLA.emissions)
    assert (model.states, model.log_likelihood(DAYS)) == (UMBRELLA.states, UMBRELLA.log_likelihood(DAYS))
    sparse = model.replace(transitions=scipy.sparse.coo_matrix(model.transitions))
    assert isinstance(hl.fit(DAYS, init=sparse, max_iter=2).model.transitions, scipy.sparse.csr_array)
    assert_allclose(sparse.log_joint(DAYS, [0, 1, 0, 0]), np.log(0.00387072))


def test_a_model_is_immutable_also_when_copied():
    start = np.array([0.6, 0.4])
    model = UMBRELLA.replace(start=start)
    start[:] = 0
    for other in (model, copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        assert other.log_likelihood(DAYS) == UMBRELLA.log_likelihood(DAYS)
        assert not any(a.flags.writeable for a in (other.start, other.transitions, other.emissions.probs))
        for target, name in [(other, "start"), (other.emissions, "probs")]:
            with pytest.raises(AttributeError):
                setattr(target, name, start)


def test_the_stationary_distribution():
    assert_allclose(UMBRELLA.stationary(), [4 / 7, 3 / 7])
    assert_allclose(chain([[1, 1e-30], [3e-30, 1]]).stationary(), [0.75, 0.25])
    assert_allclose(chain([[0.5, 0.5, 0], [0, 0, 1], [0, 1, 0]]).stationary(), [0, 0.5, 0.5])
    stay = np.linspace(0.1, 0.9, 900)
    ring = scipy.sparse.csr_array(np.diag(stay) + np.roll(np.diag(1 - stay), 1, axis=1))
    assert_allclose(chain(ring).stationary(), 1 / (1 - stay) / (1 / (1 - stay)).sum())
    with pytest.raises(ValueError, match=r"never leave \[0\], nor \[1\]"):
        chain(np.eye(2)).stationary()
    with pytest.raises(ValueError, match="stops"):
        ENDING.stationary()


def test_samples_follow_the_model_and_the_seed():
    frog = CASES["frog"].model
    sample = frog.sample(300_000, seed=0)
    moves = np.bincount(sample.states[:-1] * 3 + sample.states[1:]).reshape(3, 3)
    assert_allclose(moves / moves.sum(axis=1, keepdims=True), frog.transitions, atol=0.015)
    assert moves[1, 0] == 0
    assert_allclose(
        [np.mean(sample.observations[sample.states == i] == "dies") for i in range(3)], [0.02, 0.9, 0.25], atol=0.01
    )
    assert_array_equal(frog.sample(50, seed=4).observations, frog.sample(50, seed=4).observations)
    assert len(frog.sample(0).states) == 0


def test_a_model_with_end_probabilities_samples_until_it_stops():
    model = CASES["ice-cream"].model
    assert np.mean([len(model.sample(seed=seed).states) for seed in range(2000)]) == pytest.approx(10, abs=0.7)
    with pytest.raises(ValueError, match="how many steps"):
        M.sample()
    with pytest.raises(ValueError, match="never stop once it is in state 1"):
        chain([[0.5, 0.4], [0, 1]], end=[0.1, 0]).sample()


def test_a_result_that_cannot_fit_is_refused_with_its_size():
    model = hl.HMM(
        start=np.full(200_000, 5e-6),
        transitions=scipy.sparse.eye_array(200_000),
        emissions=hl.Categorical(np.ones((200_000, 1))),
    )
    with pytest.raises(hl.TooLargeError, match=r"16,000\.0 GB.*viterbi"):
        model.posterior(np.zeros(10**7, np.uint8))
    with pytest.raises(hl.TooLargeError, match="pair posterior"):
        model.pair_posterior([0] * 100)
    with pytest.raises(hl.TooLargeError):
        M.sample(10**15)


def test_an_end_probability_of_one_may_have_a_rounding_error():
    model = hl.HMM(start=[1], transitions=[[0]], end=[1 + 2**-52], emissions=hl.Categorical([[1]]))
    assert model.log_likelihood([0]) == pytest.approx(0, abs=1e-15)


@pytest.mark.parametrize("steps", [None, 0, 3, 10**30])
def test_many_sampled_sequences_start_and_stop_as_the_model_says(steps):
    emissions = hl.Categorical(np.eye(2), ["a", "b"])
    model = hl.HMM(start=[0.25, 0.75], transitions=[[0.8, 0], [0.8, 0]], end=[0.2, 0.2], emissions=emissions)
    sample = model.sample(steps, sequences=20_000, seed=0)
    states, mean = sample.states, 5 if steps is None else 5 * (1 - 0.8**steps)
    assert len(states) == 20_000
    assert states.lengths.mean() == pytest.approx(mean, rel=0.02)
    assert np.asarray(states).sum() == pytest.approx(15_000 * (steps != 0), rel=0.02)
    assert (np.asarray(sample.observations) == "b").tolist() == (np.asarray(states) == 1).tolist()


def test_pair_posteriors_are_exact_where_past_and_future_disagree():
    model = hl.HMM(start=[0.5, 0.5], transitions=np.eye(2), emissions=hl.Categorical([[0.9, 0.1], [0.1, 0.9]]))
    xi = model.pair_posterior([0] * 500 + [1] * 501)
    assert_allclose(xi, np.broadcast_to(np.diag([0.1, 0.9]), xi.shape), rtol=1e-9)
