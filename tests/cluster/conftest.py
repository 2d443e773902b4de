import contextlib
import functools

import numpy as np
import pytest

import hmmlab as hl


@contextlib.contextmanager
def two_workers(folder, **environment):
    """A client of two one-thread worker processes on loopback."""
    distributed = pytest.importorskip("distributed")
    with (
        # Dask would try for 30 s to fetch a result from a worker that a test has killed.
        pytest.importorskip("dask").config.set({"distributed.comm.timeouts.connect": "5s"}),
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0", "allowed_failures": 10},
            local_directory=folder,
            env=environment,
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="session")
def client(tmp_path_factory):
    with two_workers(tmp_path_factory.mktemp("cluster")) as client:
        yield client


@pytest.fixture
def cold_client(tmp_path):
    """Its workers start with no compiled kernels, and share one cache."""
    with two_workers(tmp_path, NUMBA_CACHE_DIR=str(tmp_path / "kernels")) as client:
        yield client


@pytest.fixture
def spread(client):
    return functools.partial(hl.cluster.spread, client=client, partitions=3)


@pytest.fixture
def weather():
    emissions = hl.Categorical([[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]], symbols=["dry", "mist", "wet"])
    return hl.HMM(states=["fine", "foul"], start=[0.5, 0.5], transitions=[[0.9, 0.1], [0.2, 0.8]], emissions=emissions)


@pytest.fixture
def same_fit():
    def check(fit, local):
        close = functools.partial(np.testing.assert_allclose, rtol=1e-10, atol=1e-10)
        close(fit.history, local.history)
        close(fit.model.start, local.model.start)
        close(fit.model.chain.dense, local.model.chain.dense)
        for name, value in local.model.emissions.parameters.items():
            close(fit.model.emissions.parameters[name], value)
        for name in local.model.emissions.SETTINGS:
            assert getattr(fit.model.emissions, name) == getattr(local.model.emissions, name)
        assert (fit.model.states, fit.model.columns) == (local.model.states, local.model.columns)
        assert fit.n_observations == pytest.approx(local.n_observations, rel=1e-12)
        assert [start.kind for start in fit.starts] == [start.kind for start in local.starts]

    return check
