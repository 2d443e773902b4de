import numpy as np
import oracles
import pytest
from cases import CASES, POSSIBLE
from scipy import sparse, stats
from small_models import every_path, small

import hmmlab as hl


def ring(size):
    moves = sparse.diags_array([0.5, 0.5, 0.5], offsets=[0, 1, 1 - size], shape=(size, size))
    return hl.HMM(start=np.eye(1, size)[0], transitions=moves, emissions=hl.Gaussian(np.arange(size), np.ones(size)))


@pytest.mark.parametrize("seed", range(60))
def test_the_best_paths_are_those_of_enumeration(seed):
    model, x = small(seed)
    paths, scores = every_path(model, x)
    score_of = dict(zip(map(tuple, paths), scores, strict=True))
    for k in (1, 2, 7, 10**30):
        best = model.best_paths(x, k)
        found = [path.log_prob for path in best]
        assert found == sorted(found, reverse=True)
        assert found == pytest.approx(sorted(scores, reverse=True)[:k], abs=1e-9)
        assert found == pytest.approx([score_of[tuple(path.states)] for path in best], abs=1e-9)
        assert len({tuple(path.states) for path in best}) == len(best)


@pytest.mark.parametrize("name", POSSIBLE)
def test_the_first_of_the_best_paths_is_viterbis(name):
    model, x, expected = CASES[name]
    first = model.best_paths(x, 3)[0]
    assert first.log_prob == pytest.approx(expected["viterbi_log_prob"], rel=1e-10)
    assert np.array_equal(first.states, model.viterbi(x).states)


def test_more_paths_than_memory_holds_are_refused():
    with pytest.raises(hl.TooLargeError, match="ask for fewer"):
        CASES["long"].model.best_paths(CASES["long"].x, 10**12)
    with pytest.raises(hl.TooLargeError, match="fewer at a time"):
        CASES["long"].model.sample_paths(CASES["long"].x, 10**12)


@pytest.mark.parametrize("seed", range(40))
def test_sampled_paths_have_the_frequencies_of_enumeration(seed):
    model, x = small(seed, longest=4)
    paths, scores = every_path(model, x)
    drawn = model.sample_paths(x, 20_000, seed=seed)
    counts = (drawn[:, None] == paths).all(axis=2).sum(axis=0)
    assert counts.sum() == 20_000
    shares = oracles.softmax(scores)
    assert min(stats.binom.cdf(counts, 20_000, shares).min(), stats.binom.sf(counts - 1, 20_000, shares).min()) > 1e-6


@pytest.mark.parametrize("name", POSSIBLE)
def test_sampled_paths_follow_the_posterior_of_the_known_answers(name):
    model, x, _ = CASES[name]
    count = 4000 if len(x) < 1000 else 50
    drawn = model.sample_paths(x, count, seed=0)
    assert drawn.shape == (count, len(x))
    assert np.abs((drawn == 0).mean(axis=0) - model.posterior(x)[:, 0]).max() < 3 / count**0.5
    assert all(model.log_joint(x, model.names.decode(path)) > -np.inf for path in drawn[:3])


def test_a_seed_repeats_the_sampled_paths():
    model, x, _ = CASES["casino"]
    assert np.array_equal(model.sample_paths(x, 9, seed=1), model.sample_paths(x, 9, seed=1))
    assert not np.array_equal(model.sample_paths(x, 9, seed=1), model.sample_paths(x, 9, seed=2))


def test_the_posterior_path_avoids_the_impossible_stepwise_best():
    model = hl.HMM(
        start=[0.4, 0.3, 0.3], transitions=[[1, 0, 0], [0, 0, 1], [0, 0, 1]], emissions=hl.Categorical([[1]] * 3)
    )
    assert model.posterior([0, 0]).argmax(axis=1).tolist() == [0, 2]
    path = model.posterior_path([0, 0])
    assert path.states.tolist() == [1, 2]
    assert path.log_prob == pytest.approx(np.log(0.3))


@pytest.mark.parametrize("seed", range(150))
def test_no_possible_path_has_more_expected_correct_states(seed):
    model, x = small(seed, longest=4)
    paths, _ = every_path(model, x)
    path, posterior, steps = model.posterior_path(x), model.posterior(x), np.arange(len(x))
    assert path.log_prob == pytest.approx(model.log_joint(x, path)) and path.log_prob > -np.inf
    assert posterior[steps, path.states].sum() == pytest.approx(posterior[steps, paths].sum(axis=1).max())


def test_many_sequences_get_the_answers_of_each():
    model, x, _ = CASES["casino"]
    many = [x[:9], [], x[9:]]
    for best, correct, one in zip(model.best_paths(many, 4), model.posterior_path(many).states, many, strict=True):
        alone = model.best_paths(one, 4)
        assert [(p.states.tolist(), p.log_prob) for p in best] == [(p.states.tolist(), p.log_prob) for p in alone]
        assert np.array_equal(correct, model.posterior_path(one).states)
    drawn = model.sample_paths(many, 4000, seed=0)
    assert [paths.shape for paths in drawn] == [(4000, 9), (4000, 0), (4000, 21)]
    assert drawn[0].mean(axis=0) == pytest.approx(model.posterior(many[0])[:, 1], abs=0.04)


def test_a_large_sparse_model_stays_sparse():
    model, x = ring(100_000), [0.0, 1.0, 2.0, 2.0]
    assert len(model.best_paths(x, 20)) == 8
    assert model.posterior_path(x).states.tolist() == [0, 1, 2, 2]
    assert set(np.diff(model.sample_paths(x, 50, seed=0)).ravel()) == {0, 1}
    assert "dense" not in vars(model.chain)


@pytest.mark.parametrize("method", ["best_paths", "sample_paths", "posterior_path"])
def test_an_impossible_sequence_is_refused(method):
    model, x, expected = CASES["impossible"]
    with pytest.raises(hl.ImpossibleError, match=f"position {expected['impossible_at']}"):
        getattr(model, method)(x, *[2] * (method != "posterior_path"))
