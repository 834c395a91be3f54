import os
import shutil
import signal
import socket
import sys
import threading
import types
from functools import partial

import numpy as np
import pandas as pd
import pytest
import soundfile
from click.testing import CliRunner
from distributed import Client, LocalCluster

import spkbench.runtime.cluster
from spkbench import InputError, Study, System
from spkbench.cli import main
from spkbench.corpus.audio.synthesis import RATE, speak
from spkbench.errors import InputWarning
from spkbench.runtime.cache import Cache
from spkbench.runtime.cluster import Cluster
from spkbench.runtime.parallel import parallel_map, reporting, using

SYSTEMS = ["svm", "isomap:4,k=6+distance+zt", "ivector:8,iterations=2+cosine", "gmm"]
CELL = """
import os
from pathlib import Path

SCALE = 1

def note():
    with Path(LOG).open("a") as log:
        print(os.getpid(), file=log)

class FirstColumns:
    def fit(self, block, speakers):
        note()
        return self

    def transform(self, block):
        return SCALE * block[:, :3]
"""


def cell(source, **names):
    """What a notebook cell defines: it lives in `__main__`, where no worker can import it."""
    names["__name__"] = "__main__"
    exec(source, names)
    return names


def run_on(mapper, function, items):
    with using(mapper):
        return list(parallel_map(function, items))


@pytest.fixture(scope="module")
def local(corpus, tmp_path_factory):
    return Study(corpus, components=8, workers=1, cache=tmp_path_factory.mktemp("local"))


@pytest.fixture
def prepared(local, tmp_path):
    """A cache that holds the statistics and nothing later."""
    _ = local.statistics
    return shutil.copytree(local.cache.folder, tmp_path / "cache", ignore=shutil.ignore_patterns("scores", "vectors"))


def assert_same_scores(study, local, systems, on="evaluation"):
    for remote, own in zip(study.compare(*systems, on=on).results, local.compare(*systems, on=on).results, strict=True):
        np.testing.assert_allclose(remote.scores, own.scores, atol=1e-4 * own.scores.std())


def test_workers_give_the_local_scores_and_no_frames_reach_the_caller(cluster, corpus, local, tmp_path, monkeypatch):
    local.compare(*SYSTEMS)
    kinds, load = set(), Cache.load
    monkeypatch.setattr(Cache, "load", lambda self, kind, key: kinds.add(kind) or load(self, kind, key))
    study = Study(corpus, components=8, scheduler=cluster.scheduler_address, cache=tmp_path)
    study.score("svm")  # alone, a system spreads its steps; together they are spread whole
    assert_same_scores(study, local, SYSTEMS)
    assert "scores" in kinds and "frames" not in kinds


def test_folds_and_systems_are_tasks_of_their_own(client, corpus, local, prepared):
    heard = {}
    systems = [f"laplacian:{G},k={k}+cosine" for k in (4, 8) for G in (2, 4)]
    study = Study(corpus, components=8, scheduler=client, cache=prepared)
    with reporting(lambda label, done, total: heard.update({label: total})):
        study.compare(*systems, on="development")
    assert heard["Systems"] == len(systems) * len(study.experiments("development"))
    assert "LaplacianEigenmaps" not in heard
    assert_same_scores(study, local, systems, "development")


def test_a_client_opened_later_runs_a_notebooks_reducer_and_sees_its_edits(cluster, client, corpus, prepared, tmp_path):
    log = tmp_path / "log"
    names = cell(CELL, LOG=str(log))
    study, system = Study(corpus, components=8, cache=prepared), System(names["FirstColumns"](), "distance")
    with Client(cluster):
        first = study.score(system).scores
        names["SCALE"] = 2
        np.testing.assert_allclose(study.score(system).scores, 2 * first, rtol=1e-5)
    assert set(map(int, log.read_text().split())) == set(client.run(os.getpid).values())
    log.unlink()
    names["SCALE"] = 3
    np.testing.assert_allclose(study.score(system).scores, 3 * first, rtol=1e-5)
    assert set(map(int, log.read_text().split())) == {os.getpid()}


def test_the_function_travels_to_each_worker_and_not_with_each_task(client, tmp_path):
    source = """
class Heavy:
    def __setstate__(self, state):
        note()
        vars(self).update(state)
    def __call__(self, item):
        return self.values[item]
"""
    heavy = cell(CELL + source, LOG=str(tmp_path / "log"))["Heavy"]()
    heavy.values = np.arange(2_000_000)
    assert run_on(Cluster(client), heavy, range(80)) == list(range(80))
    unpacked = list(map(int, (tmp_path / "log").read_text().split()))
    assert set(unpacked) == set(client.run(os.getpid).values())
    assert len(unpacked) < 10  # Dask may drop a copy that is idle for a moment


def test_the_command_takes_a_scheduler(cluster, tmp_path):
    for speaker, session in np.ndindex(12, 2):
        (tmp_path / f"voices/{speaker}/{session}").mkdir(parents=True)
        soundfile.write(tmp_path / f"voices/{speaker}/{session}/take.wav", speak(0, speaker, session, 0, 2.0), RATE)

    def scores(*options):
        arguments = [
            "run",
            str(tmp_path / "voices"),
            "--components=4",
            "--system=pca:2+svm",
            f"--out={tmp_path / 'out'}",
        ]
        outcome = CliRunner().invoke(main, [*arguments, *options], env={"SPKBENCH_CACHE": str(tmp_path / "cache")})
        assert outcome.exit_code == 0, outcome.output
        return pd.read_csv(next((tmp_path / "out").glob("scores*.csv")))

    own, before = scores(), cluster.scheduler.n_tasks
    Cache(tmp_path / "cache").clear("frames", "statistics", "vectors", "scores")
    pd.testing.assert_frame_equal(scores("--scheduler", cluster.scheduler_address), own, atol=1e-5)
    assert cluster.scheduler.n_tasks > before


def test_a_workers_refusal_names_its_system(client, corpus, prepared):
    with pytest.raises(InputError, match=r"gib:beta=1\+cosine.*keeps nothing"):
        Study(corpus, components=8, scheduler=client, cache=prepared).compare("svm", "gib:beta=1+cosine")


def test_what_cannot_travel_is_refused_with_the_cause(client, monkeypatch):
    with pytest.raises(InputError, match=r"cannot be sent.*lock"):
        run_on(Cluster(client), partial(max, threading.Lock()), [1])
    module = types.ModuleType("only_here")
    exec("def double(x): return 2 * x", vars(module))
    monkeypatch.setitem(sys.modules, "only_here", module)
    with pytest.raises(InputError, match="cannot import only_here"):
        run_on(Cluster(client), module.double, [1])


def test_a_worker_that_cannot_see_the_cache_says_so(client, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="cannot see the cache"):
        run_on(Cluster(client), str, [Cache(tmp_path / "file" / "cache")])


def test_workers_with_other_code_are_refused(client, monkeypatch):
    monkeypatch.setattr(spkbench.runtime.cluster, "_code", lambda: "edited")
    with pytest.raises(InputError, match="another version"):
        run_on(Cluster(client), abs, [1])


def test_a_scheduler_that_is_absent_or_gone_is_reported(cluster, corpus, monkeypatch):
    monkeypatch.setattr(spkbench.runtime.cluster, "CONNECT_SECONDS", 0.3)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="Cannot reach a Dask scheduler"):
            Study(corpus, scheduler=f"tcp://127.0.0.1:{deaf.getsockname()[1]}")
    with Client(cluster, set_as_default=False) as closed:
        pass
    with pytest.raises(InputError, match="has gone"):
        run_on(Cluster(closed), abs, [1])
    with pytest.raises(InputError, match="either workers"):
        Study(corpus, workers=2, scheduler=cluster.scheduler_address)


def test_work_waits_for_workers_and_says_so(on_loopback, monkeypatch):
    monkeypatch.setattr(spkbench.runtime.cluster, "PATIENCE_SECONDS", 0.1)
    with (
        LocalCluster(n_workers=0, processes=False, protocol="tcp", **on_loopback) as empty,
        Client(empty, set_as_default=False) as client,
    ):
        threading.Timer(1, empty.scale, [1]).start()
        with pytest.warns(InputWarning, match="no workers"):
            assert run_on(Cluster(client), abs, [-1, -2]) == [1, 2]


def test_killing_workers_midway_changes_no_score(client, corpus, local, tmp_path):
    doomed = dict(zip(["Audio to frames", "Frames to statistics"], client.run(os.getpid).values(), strict=True))

    def kill(label, done, total):
        if done == 3 and label in doomed:
            os.kill(doomed.pop(label), signal.SIGKILL)

    study = Study(corpus, components=8, scheduler=client, cache=tmp_path)
    with reporting(kill):
        study.score("svm")
    assert not doomed
    assert_same_scores(study, local, ["svm"])
