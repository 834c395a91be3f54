import pytest
from distributed import Client, LocalCluster

from spkbench.corpus.simulated import simulate


@pytest.fixture(scope="module")
def on_loopback(tmp_path_factory):
    """Free ports only, and no dashboard."""
    return {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
        "local_directory": str(tmp_path_factory.mktemp("dask")),
    }


@pytest.fixture(scope="module")
def cluster(on_loopback):
    """A scheduler and two worker processes on loopback. A worker that dies is started again, as under a batch queue."""
    with LocalCluster(n_workers=2, threads_per_worker=1, memory_limit=0, **on_loopback) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    """For looking on. No study picks it up."""
    with Client(cluster, set_as_default=False) as client:
        client.wait_for_workers(2)
        yield client


@pytest.fixture(scope="module")
def corpus():
    return simulate(background_speakers=16, evaluation_speakers=8, sessions=2, segment_seconds=3)
