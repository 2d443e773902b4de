import itertools
import os
import signal

import numpy as np
import pytest
import scipy.sparse

import hmmlab as hl

SHORT = {"restarts": 3, "max_iter": 4}


def cut(values, count, seed=0):
    """Sequences of uneven lengths."""
    steps = len(next(iter(values.values())) if isinstance(values, dict) else values)
    ends = np.sort(np.random.default_rng(seed).choice(np.arange(1, steps), count - 1, replace=False))
    return hl.Sequences.from_lengths(values, np.diff([0, *ends, steps]))


def sticky(emissions):
    return hl.HMM(start=[0.5, 0.5], transitions=[[0.9, 0.1], [0.2, 0.8]], emissions=emissions)


def test_workers_with_no_compiled_kernels_take_the_local_steps(cold_client, weather, same_fit, tmp_path):
    data = cut(weather.sample(5000, seed=0).observations, 40)
    options = {"init": weather, "max_iter": 5, "tol": 0}
    same_fit(hl.fit(hl.cluster.spread(data, client=cold_client), **options), hl.fit(data, **options))
    assert list((tmp_path / "kernels").rglob("*.nbc"))


@pytest.mark.parametrize(("steps", "count"), [(600, 12), (300_000, 7), (300_000, 1)])
def test_the_default_search_finds_the_local_model(spread, weather, same_fit, steps, count):
    data = cut(weather.sample(steps, seed=1).observations, count)
    same_fit(hl.fit(spread(data), 2), hl.fit(data, 2))


def test_the_symbols_are_those_of_all_the_partitions(spread, same_fit):
    data = hl.Sequences([[None] * 6, ["b", "a", "b", "b", "a", "a"], [], ["z", "b", 3, 3, "z", "b"]])
    fit = hl.fit(spread(data), 2, **SHORT)
    assert fit.model.emissions.symbols == (3, "a", "b", "z")
    same_fit(fit, hl.fit(data, 2, **SHORT))


FAMILIES = {
    "poisson": hl.Poisson([2.0, 30.0]),
    "bernoulli": hl.Bernoulli([[0.1, 0.8, 0.5], [0.7, 0.2, 0.5]]),
    "multinomial": hl.Multinomial([[0.1, 0.8, 0.1], [0.6, 0.2, 0.2]], trials=5),
    "gaussian-full": hl.Gaussian([[0.0, 1e3], [2.0, 1e3 + 1]], [[1.0, 1.0], [1.0, 2.0]]),
    "gaussian-mixture": hl.Gaussian([0.0, 3.0], [1.0, 1.0]),
    "by column": hl.Independent({"n": hl.Poisson([1.0, 4.0]), "c": hl.Categorical([[0.9, 0.1], [0.3, 0.7]], "xy")}),
}


@pytest.mark.parametrize(("name", "steps"), [*zip(FAMILIES, itertools.repeat(6000)), ("poisson", 90), ("poisson", 3e5)])
def test_every_family_is_searched_as_it_is_locally(spread, same_fit, name, steps):
    data = cut(sticky(FAMILIES[name]).sample(int(steps), seed=2).observations, 20)
    options = {"emissions": {"n": "poisson", "c": "categorical"} if name == "by column" else name, **SHORT}
    same_fit(hl.fit(spread(data), 2, **options), hl.fit(data, 2, **options))


def test_counts_that_repeat_only_within_a_partition_are_not_tabulated(spread, same_fit):
    rng = np.random.default_rng(0)
    data = hl.Sequences([rng.poisson(3, 5000), rng.integers(0, 10**6, 5000)])
    same_fit(hl.fit(spread(data), 2, emissions="poisson", **SHORT), hl.fit(data, 2, emissions="poisson", **SHORT))


@pytest.mark.parametrize(
    "options",
    [
        {"weights": np.r_[np.zeros(20), np.arange(20) % 4]},
        {"tie": [[0, 1]], "prior": 2.0},
        {"method": "viterbi"},
        {"topology": "left-to-right"},
        {"end": True},
    ],
    ids="+".join,
)
def test_the_options_of_a_fit_hold_on_large_data(spread, weather, same_fit, options):
    data = cut(weather.sample(250_000, seed=3).observations, 40)
    same_fit(hl.fit(spread(data), 2, **options, **SHORT), hl.fit(data, 2, **options, **SHORT))


def test_sparse_transitions_and_frozen_parameters_stay(spread, weather, same_fit):
    data = cut(weather.sample(900, seed=4).observations, 9)
    init = weather.replace(transitions=scipy.sparse.csr_array([[0.9, 0.1], [0, 1]]))
    options = {"init": init, "freeze": "start", "max_iter": 3}
    same_fit(hl.fit(spread(data), **options), hl.fit(data, **options))


def test_rare_labels_name_the_states_and_reach_the_search(spread, weather, same_fit):
    sample = weather.sample(250_000, seed=5)
    labels = np.where(np.arange(250_000) % 20_011 == 20_010, sample.labels, None)
    data = cut(sample.observations, 9)
    fit = hl.fit(spread(data), labels=labels, **SHORT)
    assert fit.model.states == ("fine", "foul")
    same_fit(fit, hl.fit(data, labels=labels, **SHORT))


def test_sequences_that_repeat_across_partitions_count_once(spread, same_fit):
    data = hl.Sequences(sticky(hl.Poisson([0.1, 1.0])).sample(300_000, seed=6).observations.reshape(-1, 3))
    same_fit(hl.fit(spread(data), 2, emissions="poisson", **SHORT), hl.fit(data, 2, emissions="poisson", **SHORT))


@pytest.mark.parametrize("count", [1, 10])
def test_select_sets_aside_the_same_data(spread, weather, count):
    data = cut(weather.sample(900, seed=7).observations, count)
    there, here = (hl.select(own, [1, 2], held_out=0.3, **SHORT) for own in (spread(data), data))
    np.testing.assert_allclose(there.table, here.table, rtol=1e-10)
    there, here = (hl.select(data, [1, 2], held_out=own, **SHORT) for own in (spread(data), data))
    np.testing.assert_allclose(there.table, here.table, rtol=1e-10)


@pytest.mark.parametrize(
    ("bad", "options", "message"),
    [
        ("hail", {}, "unknown symbol 'hail' at position 2 of sequence 4"),
        ("wet", {}, "sequence 4 is impossible under the model: no path explains it up to position 2"),
        ("wet", {"weights": [0, 0, 1, 0, 0, 1, 1, 1, 1]}, "sequence 8 is impossible"),
        ("dry", {"weights": [1, 2]}, "2 weights for 9 sequences"),
        ("dry", {"weights": [0] * 9}, "nothing to fit"),
        ("dry", {"labels": [[None] * 3] * 8 + [["fine", "grim", None]]}, "'grim' at position 1 of sequence 8"),
    ],
)
def test_an_error_names_the_first_bad_sequence_among_all(spread, weather, bad, options, message):
    data = hl.Sequences([["dry", "mist", bad if i in (4, 8) else "dry"] for i in range(9)])
    init = weather.replace(emissions=weather.emissions.replace(probs=[[0.5, 0.5, 0]] * 2))
    with pytest.raises(hl.InputError, match=message):
        hl.fit(spread(data), init=init, **options)


@pytest.mark.parametrize(
    ("data", "emissions", "message"),
    [
        ([np.linspace(0, 1, 30)] * 3, "categorical", "continuous numbers"),
        ([[1, 2], [3, 4], [5, "x"]], "poisson", "'x' is not a number at position 1 of sequence 2"),
        ([[None], [None]], "categorical", "every observation is missing"),
        ([[], []], "gaussian", "the data is empty"),
        ([], "gaussian", "the data is empty"),
    ],
)
def test_data_that_does_not_suit_the_family_is_refused(spread, data, emissions, message):
    with pytest.raises(hl.InputError, match=message):
        hl.fit(spread(hl.Sequences(data)), 2, emissions=emissions)


@pytest.mark.parametrize("source", ["sequences", "files"])
def test_a_worker_killed_in_mid_fit_changes_no_bit(client, spread, weather, monkeypatch, tmp_path, source):
    from hmmlab.cluster import partitions

    steps = weather.sample(6000, seed=8).observations
    if source == "files":
        for i, own in enumerate(steps.reshape(3, -1)):
            (tmp_path / f"{i}.csv").write_text("id,sky\n" + "".join(f"{t % 7},{x}\n" for t, x in enumerate(own)))
    data = spread(sorted(tmp_path.iterdir()), by="id") if source == "files" else spread(cut(steps, 30))
    options = {"init": weather, "max_iter": 8, "tol": 0}
    calm, calls, results = hl.fit(data, **options), itertools.count(), partitions.results
    before, victim = set(client.run(os.getpid).values()), data.map(lambda _: os.getpid())[0]

    def kill_then_wait(client, futures):
        if next(calls) == 4:
            os.kill(victim, signal.SIGKILL)
        return results(client, futures)

    monkeypatch.setattr(partitions, "results", kill_then_wait)
    fit = hl.fit(data, **options)
    monkeypatch.undo()
    client.wait_for_workers(2, timeout=120)
    assert len(before - set(client.run(os.getpid).values())) == 1
    assert np.array_equal(fit.history, calm.history)
    assert np.array_equal(fit.model.emissions.probs, calm.model.emissions.probs)
