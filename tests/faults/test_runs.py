"""Whole commands that are killed, run out of disk, or share a cache. The next run must give the same scores."""

import multiprocessing
import random
import signal
import time
from contextlib import contextmanager

import pytest
import soundfile
from click.testing import CliRunner

from spkbench.cli import main
from spkbench.corpus.audio.synthesis import RATE, speak
from spkbench.runtime.cache import Cache


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("voices")
    for speaker in range(16):
        for session in range(3):
            (folder / f"{speaker}/{session}").mkdir(parents=True)
            soundfile.write(folder / f"{speaker}/{session}/take.wav", speak(0, speaker, session, 0, 3.0), RATE)
    return folder


def arguments(corpus, out):
    return ["run", str(corpus), "--components=8", "--system=svm", "--system=pca:4+distance+zt", f"--out={out}"]


def figures(out):
    """The files that hold results; the others also say when they were made."""
    return {path.name: path.read_bytes() for path in out.glob("*.csv")}


def run_here(corpus, folder):
    environment = {"SPKBENCH_CACHE": str(folder / "cache")}
    outcome = CliRunner().invoke(main, arguments(corpus, folder / "out"), env=environment)
    assert outcome.exit_code == 0, outcome.output
    return figures(folder / "out")


@pytest.fixture(scope="module")
def expected(corpus, tmp_path_factory):
    found = run_here(corpus, tmp_path_factory.mktemp("undisturbed"))
    assert len(found) > 1
    return found


@contextmanager
def start(corpus, folder, preamble=""):
    """The command in a process of its own, forked from one that has done the slow imports."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["spkbench.study", "spkbench.results.storage", "numba.np.linalg", "plotly.io"])
    script = f"""
import os, resource, sys, numpy
from spkbench.cli import main
os.environ["SPKBENCH_CACHE"] = {str(folder / "cache")!r}
sys.stderr = open({str(folder / "complaints")!r}, "a", buffering=1)
{preamble}
main({arguments(corpus, folder / "out")!r})
"""
    run = context.Process(target=exec, args=(script, {}))
    run.start()
    try:
        yield run
        run.join(120)
    finally:
        run.kill()


def assert_nothing_half_written(folder, expected):
    for path in (folder / "cache").glob("*/*/*.npz"):
        assert Cache(folder / "cache").load(path.parent.parent.name, path.stem) is not None
    written = figures(folder / "out")
    assert written.items() <= expected.items()
    if "results.csv" in written:
        assert written == expected and (folder / "out/report.html").exists()


def test_runs_killed_at_random_moments_resume(corpus, expected, tmp_path):
    moments, killed = random.Random(0), 0
    for sign in [
        "cache/frames/*/*.npz",
        "cache/summaries/*/*.npz",
        "cache/statistics/*/*.npz",
        "out/.spkbench/partial/*",
    ]:
        with start(corpus, tmp_path) as run:
            while run.is_alive() and not any(tmp_path.glob(sign)):
                time.sleep(0.002)
            time.sleep(moments.uniform(0, 0.02))
            run.kill()
        killed += run.exitcode == -signal.SIGKILL
        assert_nothing_half_written(tmp_path, expected)
    assert killed >= 3
    assert run_here(corpus, tmp_path) == expected


def test_a_run_killed_within_a_write_leaves_nothing_behind_once_repeated(corpus, expected, tmp_path):
    dying = "numpy.savez = lambda file, **_: (file.write(b'PK'), file.flush(), os.kill(os.getpid(), 9))"
    with start(corpus, tmp_path, dying):
        pass
    assert set(Cache(tmp_path / "cache").usage()) == {"unfinished"}
    assert run_here(corpus, tmp_path) == expected
    assert "unfinished" not in Cache(tmp_path / "cache").usage()


@pytest.mark.parametrize(("largest_file", "message"), [(20_000, "Cannot write to the cache"), (300_000, "Cannot save")])
def test_a_full_disk_is_reported_and_does_no_harm(corpus, expected, tmp_path, largest_file, message):
    limit = f"resource.setrlimit(resource.RLIMIT_FSIZE, ({largest_file}, {largest_file}))"
    with start(corpus, tmp_path, limit) as run:
        pass
    complaint = (tmp_path / "complaints").read_text()
    assert run.exitcode == 1 and message in complaint and "Traceback" not in complaint
    assert not figures(tmp_path / "out") and "unfinished" not in Cache(tmp_path / "cache").usage()
    assert_nothing_half_written(tmp_path, expected)
    assert run_here(corpus, tmp_path) == expected


@pytest.mark.parametrize("clearing", [False, True])
def test_two_runs_share_a_cache_and_a_folder_even_while_it_is_cleared(corpus, expected, tmp_path, clearing):
    with start(corpus, tmp_path) as first, start(corpus, tmp_path) as second:
        while clearing and (first.is_alive() or second.is_alive()):
            Cache(tmp_path / "cache").clear()
            time.sleep(0.05)
    assert (first.exitcode, second.exitcode) == (0, 0), (tmp_path / "complaints").read_text()
    assert figures(tmp_path / "out") == expected
    assert_nothing_half_written(tmp_path, expected)


def test_damage_to_every_kind_of_entry_changes_no_score(corpus, expected, tmp_path):
    run_here(corpus, tmp_path)
    for number, path in enumerate(sorted((tmp_path / "cache").glob("*/*/*.npz"))):
        data = path.read_bytes()
        half = len(data) // 2
        path.write_bytes([b"", data[:half], data[:half] + bytes(len(data) - half)][number % 3])
    assert run_here(corpus, tmp_path) == expected
