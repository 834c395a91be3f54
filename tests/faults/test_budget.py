import re
import tracemalloc
from dataclasses import replace

import numpy as np
import psutil
import pytest

from spkbench import InputError, Study
from spkbench.corpus.simulated import simulate
from spkbench.runtime import limits
from spkbench.runtime.parallel import Threads, using
from spkbench.stage import Shape

LARGE = Shape(None, background=20_000, speakers=2000, rows=22_000, freedom=18_000, frames=10**8)


@pytest.fixture(scope="module")
def corpus():
    return simulate(background_speakers=60, evaluation_speakers=30, segment_seconds=2)


@pytest.fixture(scope="module")
def study(corpus, tmp_path_factory):
    study = Study(corpus, components=64, workers=1, cache=tmp_path_factory.mktemp("budget"))
    study.compare("svm", "isomap:2,whole+cosine")  # compiles what would otherwise be counted
    return study


@pytest.mark.parametrize(
    "system",
    [
        "distance+zt",
        "svm:cost=10",
        "wccn+cosine",
        "random:1000,whole+cosine",
        "ivector:150,iterations=1+plda",
        "laplacian:100,k=200,whole,transductive+cosine",
    ],
)
def test_estimates_are_near_the_memory_that_is_used(study, system):
    shape, trials = replace(study.check([])[0], widths=None), len(study.experiments()[0].trials)
    with study.running():
        estimate = study.chains(system)[0].plan(shape, trials)[1].bytes
    tracemalloc.start()
    try:
        study.score(system)
        used = tracemalloc.get_traced_memory()[1] + study.statistics.first.nbytes
    finally:
        tracemalloc.stop()
    assert 0.25 * used < estimate < 1.4 * used


@pytest.mark.parametrize(
    ("system", "remedy"),
    [
        ("laplacian:8,k=19000+cosine", "Lower G or k, or use fewer workers"),
        ("laplacian:10000+cosine", "Lower G or k"),
        ("isomap:5000,landmarks=20000+cosine", "landmarks"),
        ("random:25600,whole+cosine", "Lower G"),
        ("wccn+cosine", "Shorten the vectors"),
        ("nap:5000+cosine", "Shorten the vectors"),
        ("ivector:1000+plda", "shorter i-vectors"),
        ("svm:impostors=20000", "impostors"),
        ("augment:speeds=6+gmm", "fewer components"),
    ],
)
def test_absurd_settings_are_refused_with_a_remedy(system, remedy, monkeypatch):
    monkeypatch.setenv("SPKBENCH_MEMORY_GB", "10")
    large = Study(components=512, cepstra=25)
    with using(Threads(4)):
        limits.check_memory(*large.chains("isomap:64+cosine")[0].plan(LARGE, 10**6)[1])
        with pytest.raises(InputError, match=rf"would need about \d+ GB of memory, and there is 10 GB.*{remedy}"):
            limits.check_memory(*large.chains(system)[0].plan(LARGE, 10**6)[1])


def test_memory_is_refused_before_any_audio_is_read(corpus, tmp_path, monkeypatch):
    monkeypatch.setenv("SPKBENCH_MEMORY_GB", "0.3")
    with pytest.raises(InputError, match=r"random:3000,whole\+svm: RandomProjection.*would need"):
        Study(corpus, components=128, cache=tmp_path).compare("pca:4+cosine", "random:3000,whole+svm")
    with pytest.raises(InputError, match="statistics of 540 segments under 2,048 components"):
        _ = Study(corpus, components=2048, cache=tmp_path).statistics
    assert not list(tmp_path.rglob("*.npz"))


def test_calibration_counts_towards_the_memory(tmp_path, monkeypatch):
    speakers, random = np.arange(3000) // 6, np.random.default_rng(0)
    vectors = random.normal(size=(500, 8))[speakers] + random.normal(size=(3000, 8))
    roles = np.where(speakers < 490, "background", "evaluation")
    study = Study.from_vectors(vectors, speakers, roles=roles, cache=tmp_path)
    monkeypatch.setenv("SPKBENCH_MEMORY_GB", "0.4")
    study.check("cosine", "development")
    for attempt in (study.score, study.check):
        with pytest.raises(InputError, match=r"Calibration on 2,\d+,\d+ trials would need about"):
            attempt("cosine+calibrate")


def test_disk_is_asked_only_for_what_is_not_cached(corpus, study, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "free_space", lambda cache: 1e6)
    with pytest.raises(InputError, match=r"0\.3 hours of audio would need about .* 1\.0 MB free") as refusal:
        Study(corpus, components=64, cache=tmp_path).score("svm")
    assert not list(tmp_path.rglob("*.npz"))
    used = study.cache.usage()["frames"][1]
    assert 0.5 * used < 1e6 * float(re.search(r"about ([\d.]+) MB", str(refusal.value))[1]) < used
    assert len(study.variant().statistics) == len(corpus.segments)
    with pytest.raises(InputError, match="statistics of 540 segments would need"):
        _ = study.variant(components=32).statistics


@pytest.mark.parametrize(
    ("line", "files", "limit"),
    [
        ("0::/job/step", {"job/step/memory.max": "max", "job/memory.max": 2**29}, 2**29),
        ("0::/", {"memory.max": 2**28}, 2**28),
        ("4:memory:/docker/abc", {"memory/memory.limit_in_bytes": 2**27}, 2**27),
        ("4:memory:/", {"memory/memory.limit_in_bytes": 2**63 - 4096}, psutil.virtual_memory().total),
    ],
)
def test_control_groups_lower_the_limit(tmp_path, monkeypatch, line, files, limit):
    monkeypatch.delenv("SPKBENCH_MEMORY_GB", raising=False)
    files = {f"sys/fs/cgroup/{name}": value for name, value in files.items()}
    for name, value in {"proc/self/cgroup": f"1:cpu:/other\n{line}", **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{value}\n")
    assert limits.memory_limit(tmp_path) == limit


@pytest.mark.parametrize("value", ["lots", "0", "-4", "nan", "16GB"])
def test_a_limit_that_is_no_number_is_refused(monkeypatch, value):
    monkeypatch.setenv("SPKBENCH_MEMORY_GB", value)
    with pytest.raises(InputError, match="SPKBENCH_MEMORY_GB"):
        limits.memory_limit()
