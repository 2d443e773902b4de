import pickle

import numpy as np
import pytest
from cases import CASES
from scipy.sparse import csr_array
from small_models import FAMILIES, with_family

import hmmlab as hl

CASINO = CASES["casino"].model
ROUGH = CASINO.replace(
    transitions=[[0.7, 0.3], [0.3, 0.7]],
    emissions=CASINO.emissions.replace(probs=[[0.18] * 5 + [0.1], [0.14] * 5 + [0.3]]),
)


def pieces(x, size):
    return (x[first : first + size] for first in range(0, len(x), size))


@pytest.fixture(scope="module")
def rolls():
    x = CASINO.sample(300_000, seed=0).observations
    return x, hl.fit(x, init=CASINO).log_likelihood


@pytest.mark.parametrize(
    "way",
    [
        lambda x: hl.fit_online(x, 2),
        lambda x: hl.fit_online(pieces(x, 1000), init=ROUGH),
        lambda x: hl.fit_online(pieces(x, 300), init=ROUGH, continued=True, warm_up=2000),
    ],
)
def test_one_pass_comes_within_a_thousandth_of_the_batch_fit(rolls, way):
    x, best = rolls
    online = way(x)
    assert online.steps == len(x)
    assert online.model.log_likelihood(x) == pytest.approx(best, rel=1e-3)
    assert online.running_log_likelihood == pytest.approx(best, rel=3e-3)


@pytest.mark.parametrize("name", FAMILIES)
def test_every_family_keeps_learning_after_a_short_warm_up(name):
    model = with_family(name)
    x = model.sample(40_000, seed=0).observations
    online = hl.fit_online(x, init=model, warm_up=3000)
    assert online.model.log_likelihood(x) == pytest.approx(model.log_likelihood(x), rel=1e-3)


def test_the_result_depends_neither_on_the_batches_nor_on_looking_at_it():
    x, buffer = CASINO.sample(14_000, seed=1).observations, np.empty(70, int)
    online = hl.fit_online(init=CASINO, continued=True, warm_up=500)
    assert online.model is CASINO
    for i, piece in enumerate(pieces(x, 70)):
        buffer[:] = piece
        online.update(buffer)
        if i % 90 == 10:
            assert online.model.n_states == 2
            online = pickle.loads(pickle.dumps(online))
    assert np.array_equal(online.model.transitions, hl.fit_online(x, init=CASINO, warm_up=500).model.transitions)


def test_little_data_gets_the_ordinary_fit():
    x = with_family("poisson").sample(300, seed=0).observations
    online = hl.fit_online([x[:100], x[100:]], 2, emissions="poisson")
    best = hl.fit([x[:100], x[100:]], 2, emissions="poisson").log_likelihood
    assert online.running_log_likelihood == pytest.approx(best, abs=0.01)


def test_a_symbol_that_first_comes_late_is_learnt():
    model = with_family("categorical")
    online = hl.fit_online([0, 1, 1, 0] * 100, init=model, warm_up=100).update([2, 2, 0] * 3000)
    assert online.model.emissions.probs[:, 2].max() > 0.4


def test_memory_follows_a_process_that_drifts():
    model = with_family("gaussian")
    moved = model.replace(emissions=model.emissions.replace(means=[1, 4]))
    x = np.concatenate([model.sample(30_000, seed=0).observations, moved.sample(15_000, seed=1).observations])
    assert hl.fit_online(x, init=model, memory=2000).model.emissions.means == pytest.approx([1, 4], abs=0.2)
    assert hl.fit_online(x, init=model).model.emissions.means[0] < 0.5


def test_zeros_frozen_values_ends_and_sparseness_are_kept():
    model = with_family("poisson").replace(start=[1, 0], transitions=csr_array([[0.9, 0.1], [0, 0.8]]), end=[0, 0.2])
    data = hl.Sequences([model.sample(seed=seed).observations for seed in range(800)])
    fitted = hl.fit_online(data, init=model, freeze={"rates": [0]}, warm_up=200).model
    assert (fitted.transitions.nnz, fitted.start[1], fitted.end[0], fitted.emissions.rates[0]) == (3, 0, 0, 2)
    assert fitted.end[1] == pytest.approx(0.2, abs=0.03) and fitted.emissions.rates[1] != 9


@pytest.mark.parametrize("continued", [False, True])
@pytest.mark.parametrize(("bad", "message"), [([0, 7], "unknown symbol 7"), ([0, 2], "impossible")])
def test_a_bad_batch_leaves_the_fit_as_it_was(bad, message, continued):
    model = with_family("categorical").replace(emissions=hl.Categorical([[0.8, 0.2, 0], [0.3, 0.7, 0]]))
    x = model.sample(300, seed=0).observations
    online, twin = (hl.fit_online(iter([x]), init=model, continued=continued, warm_up=200) for _ in range(2))
    with pytest.raises(hl.InputError, match=f"{message}.* position {301 if continued else 1}"):
        online.update(bad)
    assert np.array_equal(online.update(x).model.transitions, twin.update(x).model.transitions)


def test_a_bad_value_is_refused_before_there_is_a_model():
    online = hl.fit_online(states=2, emissions="poisson")
    with pytest.raises(hl.InputError, match=r"not a count .* at position 1"):
        online.update([1, -1])
    with pytest.raises(hl.InputError, match="nothing to fit"):
        _ = online.model
    with pytest.raises(hl.InputError, match="unknown emissions"):
        hl.fit_online(states=2, emissions="normal").update([1, 2])
    with pytest.raises(hl.InputError, match="how many states"):
        hl.fit_online()
