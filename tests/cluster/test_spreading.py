import contextlib
import platform
import socket

import numpy as np
import pandas as pd
import pytest

import hmmlab as hl
from hmmlab.io.sources import DataWarning

SHORT = {"restarts": 2, "max_iter": 3}


@pytest.fixture
def table():
    """Eleven people's days, shuffled, so that each one's rows are everywhere."""
    rng = np.random.default_rng(0)
    rows = {
        "who": rng.choice(list("abcdefghijk"), 600),
        "day": pd.date_range("2020-01-01", periods=600),
        "sky": rng.choice(["dry", "mist", "wet", None], 600, p=[0.4, 0.2, 0.3, 0.1]),
        "state": rng.choice(["fine", "foul", None], 600, p=[0.05, 0.05, 0.9]),
    }
    return pd.DataFrame(rows).sample(frac=1, random_state=0).reset_index(drop=True)


@pytest.fixture
def files(table, tmp_path):
    paths = [tmp_path / f"{i}.csv" for i in range(4)]
    for i, path in enumerate(paths):
        table[150 * i : 150 * (i + 1)].to_csv(path, index=False)
    return paths


@pytest.fixture
def dd():
    return pytest.importorskip("dask.dataframe")


@pytest.mark.parametrize("by", ["who", ["who", "half"], None])
def test_a_sequence_that_spans_a_frames_partitions_is_put_together(spread, dd, table, weather, same_fit, by):
    table["half"], table["late"] = table.index % 2, table.index >= 100
    options = {"by": by, "order": "day", "columns": "sky"}
    frame = dd.from_pandas(table, npartitions=6)
    data = spread(frame[frame["late"]], **options)  # the first partition is empty
    local = hl.Sequences.from_frame(table[100:], **options)
    assert data.names == local.names
    np.testing.assert_allclose(data.log_likelihood(weather), weather.log_likelihood(local), rtol=1e-12)
    same_fit(hl.fit(data, 2, **SHORT), hl.fit(local, 2, **SHORT))


def test_a_frames_index_can_name_the_sequences_and_a_column_the_states(spread, dd, table, same_fit):
    table = table.set_index("who").sort_index()
    data = spread(dd.from_pandas(table, npartitions=4), by="who", order="day", labels="state")
    local = hl.Sequences.from_frame(table.reset_index(), by="who", order="day", columns="sky")
    same_fit(hl.fit(data, labels=data.labels, **SHORT), hl.fit(local, labels=table["state"], **SHORT))
    with pytest.raises(hl.InputError, match=r"labels=data\.labels"):
        hl.fit(data, labels=table["state"])


def test_a_sequence_that_spans_files_is_put_together(spread, files, same_fit):
    options = {"by": "who", "order": "day", "labels": "state"}
    data, local = spread(files, **options), hl.read(files, **options)
    assert (data.names, len(data.partitions)) == (local.names, 3)
    assert data.summary().endswith(f"3 symbols ('dry', 'mist', 'wet') in 'sky', {local.summary().split(', ')[-1]}")
    same_fit(hl.fit(data, labels=data.labels, **SHORT), hl.fit(local, labels=local.labels, **SHORT))


def test_only_parameters_and_statistics_travel_in_a_fit(client, spread, weather):
    data = spread(hl.Sequences(weather.sample(300_000, seed=0).observations.reshape(30, -1)), partitions=2)
    assert len(set(data.map(lambda _: __import__("os").getpid()))) == 2

    def received():
        return client.run(lambda dask_worker: dask_worker.state.transfer_incoming_count_total)

    before = received()
    hl.fit(data, init=weather, max_iter=10, tol=0)
    assert received() == before


def test_a_task_has_its_workers_threads_and_no_more(spread, files):
    data = spread(files, column="sky")
    counts = data.map(
        lambda _: (
            __import__("hmmlab.engine.settings").engine.settings.thread_count(),
            __import__("polars").thread_pool_size(),
        )
    )
    assert set(counts) == {(1, 1)}


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="Dask tunes only glibc's allocator")
def test_a_task_reuses_the_memory_that_it_frees(spread):
    def faults(_):
        import resource

        before = resource.getrusage(resource.RUSAGE_THREAD).ru_minflt
        for _ in range(200):
            np.ones(2**17)  # 256 pages
        return resource.getrusage(resource.RUSAGE_THREAD).ru_minflt - before

    assert spread(hl.Sequences(["a"])).map(faults)[0] < 10 * 256


def written(paths):
    return pd.concat(map(pd.read_csv, paths), ignore_index=True)


def same_rows(paths, local, key):
    pd.testing.assert_frame_equal(*(written(own).sort_values(key, ignore_index=True) for own in (paths, [local])))


@pytest.mark.parametrize("options", [{"by": "who", "order": "day"}, {"order": "day"}])
def test_decoding_writes_the_local_rows_by_partition(spread, files, weather, tmp_path, options):
    data, local = spread(files, column="sky", **options), hl.read(files, column="sky", **options)
    paths = data.decode(weather, tmp_path / "states.csv.gz", probabilities=True)
    assert [path.name for path in paths] == [f"states-{i}-of-3.csv.gz" for i in (1, 2, 3)]
    hl.write(weather.viterbi(local), tmp_path / "local.csv", probabilities=weather.posterior(local))
    same_rows(paths, tmp_path / "local.csv", "day")
    scores = written(data.score(weather, tmp_path / "scores.csv"))
    assert scores.iloc[:, 0].tolist() == local.names
    np.testing.assert_allclose(scores["log_likelihood"], weather.log_likelihood(local), rtol=1e-12)


@pytest.mark.parametrize(
    ("name", "texts", "options"),
    [
        ("txt", ["dry wet wet wet wet wet\n", "dry wet wet\nmist dry\n", "wet\ndry\nwet\ndry\nwet\n"], {}),
        ("csv", ["age,w,t1,t2\n3,1,dry,wet\n4,2,wet,mist\n"] * 3, {"wide": "t1..t2", "weights": "w"}),
    ],
    ids=["text", "wide"],
)
def test_sequences_without_names_are_numbered_among_all(spread, weather, tmp_path, name, texts, options):
    files = [tmp_path / f"{i}.{name}" for i in range(3)]
    for path, text in zip(files, texts, strict=True):
        path.write_text(text)
    data, local = spread(files, model=weather, **options), hl.read(files, model=weather, **options)
    hl.write(weather.viterbi(local), tmp_path / "local.csv")
    same_rows(data.decode(weather, tmp_path / "states.csv"), tmp_path / "local.csv", ["sequence", "step"])
    assert np.array_equal(data.weights, local.weights)
    assert data.name(3) == local.name(3)


def test_results_are_written_for_all_partitions_or_none(spread, weather, tmp_path):
    data = spread(hl.Sequences([["dry"], ["wet"], ["hail"]]))
    with pytest.raises(hl.InputError, match="'hail' at position 0 of sequence 2"):
        data.decode(weather, tmp_path / "states.csv")
    assert not list(tmp_path.iterdir())
    paths = data.decode(weather, tmp_path / "states.csv", unknown="missing")
    assert written(paths)["sequence"].tolist() == [0, 1, 2]
    with pytest.raises(hl.InputError, match=r"states-1-of-3\.csv is from other partitions"):
        spread(hl.Sequences([["dry"]])).decode(weather, tmp_path / "states.csv")


def test_an_error_names_the_file_and_line_after_rows_have_moved(spread, files, weather):
    with files[2].open("a") as file:
        file.write("c,2019-01-01,hail,\n")
    with pytest.warns(DataWarning, match=r"2\.csv, line 152.*'hail'"):
        data = spread(files, by="who", order="day", column="sky")
    with pytest.raises(hl.InputError, match=r"'hail' at .*2\.csv, line 152"):
        hl.fit(data, init=weather)


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["x\n1.5\n2.5\n1.5\n", "x\n1.5\nlow\nlow\n"], "has words in .*1.csv, but only numbers in .*0.csv"),
        (["x\n1\n1\n1\n", "y\n1\n1\n1\n"], r"\['x'\] in .*0.csv, but \['y'\] in .*1.csv"),
    ],
)
def test_files_that_would_be_read_two_ways_are_refused(spread, tmp_path, texts, message):
    for i, text in enumerate(texts):
        (tmp_path / f"{i}.csv").write_text(text)
    with pytest.raises(hl.InputError, match=message):
        spread(sorted(tmp_path.iterdir()))


def test_what_cannot_be_spread_is_refused(spread, dd, table, weather, tmp_path):
    for source, options, message in [
        (table, {}, "takes hl.Sequences, a Dask data frame or"),
        ([[1, 2], [3]], {}, "takes hl.Sequences"),
        ("-", {}, "standard input"),
        (hl.Sequences(["ab"]), {"by": "who"}, "by= is for files"),
        (dd.from_pandas(table, 2), {"by": "whom"}, "no column 'whom'"),
        (dd.from_pandas(table, 2), {"by": "state"}, "partition 0: column 'state' has no value in row"),
    ]:
        with pytest.raises(hl.InputError, match=message):
            spread(source, **options)
    with pytest.raises(FileNotFoundError):
        spread(tmp_path / "absent.csv")
    with pytest.raises(hl.InputError, match="is on a cluster"):
        weather.viterbi(spread(hl.Sequences([["dry"]])))


def test_connecting_by_address(client, weather, monkeypatch):
    with hl.cluster.connect(client.scheduler.address) as other:
        scores = hl.cluster.spread(hl.Sequences([["dry"], ["wet"]]), client=other).log_likelihood(weather)
    np.testing.assert_allclose(np.exp(scores), [0.4, 0.35])
    monkeypatch.setattr("hmmlab.cluster.spreading._PATIENCE", 0.3)
    with socket.socket() as deaf, contextlib.ExitStack() as stack:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(hl.InputError, match="no Dask scheduler at"):
            stack.enter_context(hl.cluster.connect(f"tcp://127.0.0.1:{deaf.getsockname()[1]}"))
