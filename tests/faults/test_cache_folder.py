import gc
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from spkbench import InputError, Study
from spkbench.cli import main
from spkbench.errors import InputWarning
from spkbench.runtime.cache import Cache, readable_size

KEY, OTHER = "ab" + "0" * 30, "ab" + "1" * 30


@pytest.fixture
def cache(tmp_path):
    cache = Cache(tmp_path / "cache")
    for kind, key in [("frames", KEY), ("frames", OTHER), ("scores", KEY)]:
        cache.store(kind, key, {"values": np.arange(10_000.0)})
    return cache


def command(folder, *words):
    return CliRunner().invoke(main, ["cache", *words], env={"SPKBENCH_CACHE": str(folder)})


def test_the_command_shows_each_kind_and_the_total(cache):
    rows = [line.split() for line in command(cache.folder).output.splitlines()]
    assert ["frames", "2", "161", "kB"] in rows and ["in", "all", "3", "242", "kB"] in rows


def test_a_missing_folder_is_empty_and_stays_missing(tmp_path):
    assert "is empty" in command(tmp_path / "none").output
    assert "Removed 0 files" in command(tmp_path / "none", "clear").output
    assert not (tmp_path / "none").exists()


def test_clearing_a_kind_keeps_the_others_and_takes_unfinished_files(cache):
    cache.path("frames", KEY).with_name(f".{KEY}.npz.0123456789ab.partial").write_bytes(b"PK")
    assert "Removed 2 files" in command(cache.folder, "clear", "Scores").output
    assert {kind: files for kind, (files, _) in cache.usage().items()} == {"frames": 2}
    assert "Removed 2 files" in command(cache.folder, "clear").output
    assert {path.name for path in cache.folder.iterdir()} == {".runs", ".tally"}


@pytest.mark.parametrize("kind", ["frame", "..", "/"])
def test_an_unknown_kind_clears_nothing(cache, kind):
    outcome = command(cache.folder, "clear", kind)
    assert "It holds frames, scores" in outcome.output and "Removed 0 files" in outcome.output
    assert cache.holds("scores", KEY)


def test_clearing_spares_everything_that_is_the_users(cache):
    lookalike = "ab" + "2" * 30
    theirs = ["thesis.tex", "frames/take.npz", "frames/ab/notes.txt", f"frames/ab/{lookalike}.npz", "scores/.x.partial"]
    for name in theirs:
        with (cache.folder / name).open("wb") as file:
            np.savez(file, precious=np.ones(3))
    (cache.folder / "empty/ab").mkdir(parents=True)
    (cache.folder / "kept.npz").write_bytes(cache.path("scores", KEY).read_bytes())
    cache.path("scores", lookalike).symlink_to(cache.folder / "kept.npz")
    before = set(cache.folder.rglob("*"))
    assert command(cache.folder, "clear").exit_code == 0
    entries = {cache.path("frames", KEY), cache.path("frames", OTHER), cache.path("scores", KEY)}
    assert before - set(cache.folder.rglob("*")) == entries


def test_a_link_to_a_disk_that_is_not_there_is_refused(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "unmounted")
    with pytest.raises(InputError, match="Cannot write to the cache"):
        Cache(tmp_path / "link").store("frames", KEY, {})


def test_no_damaged_byte_gives_other_values(tmp_path):
    cache, values = Cache(tmp_path), np.arange(6.0).reshape(2, 3)
    cache.store("frames", KEY, {"values": values})
    data, refused = cache.path("frames", KEY).read_bytes(), 0
    for place in range(len(data)):
        cache.path("frames", KEY).write_bytes(data[:place] + bytes([data[place] ^ 1 << place % 8]) + data[place + 1 :])
        entry = cache.load("frames", KEY)
        refused += entry is None
        assert entry is None or (list(entry) == ["values"] and np.array_equal(entry["values"], values))
    assert refused > len(data) / 2


def keys(*numbers):
    return [f"{number:032x}" for number in numbers]


def fill(folder, *numbers, cap=1e9):
    """Entries of 100 kB by a run that then ends, each last used at the second of its number."""
    cache = Cache(folder, cap)
    for number, key in zip(numbers, keys(*numbers), strict=True):
        cache.store("frames", key, {"values": np.zeros(12_400)})
        os.utime(cache.path("frames", key), (number, number))


def held(folder):
    return {int(path.stem, 16) for path in folder.glob("frames/*/*.npz")}


def test_the_cap_is_shown_and_can_be_set(cache, monkeypatch):
    assert "Above 20 GB, which SPKBENCH_CACHE_GB sets" in command(cache.folder).output
    monkeypatch.setenv("SPKBENCH_CACHE_GB", "0.5")
    assert "Above 500 MB" in command(cache.folder).output and Cache().cap == 5e8
    monkeypatch.setenv("SPKBENCH_CACHE_GB", "lots")
    assert "must be a number of gigabytes" in command(cache.folder).output


def test_a_full_cache_drops_what_was_used_least_recently(tmp_path):
    fill(tmp_path, *range(1, 9))
    assert Cache(tmp_path).load("frames", *keys(1))
    for number in range(9, 21):
        fill(tmp_path, number, cap=1e6)
        assert Cache(tmp_path).usage()["frames"][1] <= 1e6
    assert held(tmp_path) >= {1, *range(13, 21)} and min(held(tmp_path) - {1}) >= 12


def test_two_that_trim_at_once_drop_no_more_than_one_would(tmp_path, monkeypatch):
    fill(tmp_path, *range(1, 11))
    seen_by_both = list(Cache(tmp_path)._files())
    monkeypatch.setattr(Cache, "_files", lambda self: iter(seen_by_both))
    for _ in range(2):
        Cache(tmp_path, 9.5e5)._trim()
        assert held(tmp_path) == set(range(3, 11))


def test_a_full_cache_keeps_the_record_of_what_was_reported(tmp_path):
    Cache(tmp_path).store("reports", *keys(99), {"system": "gib:4+svm"})
    os.utime(Cache(tmp_path).path("reports", *keys(99)), (0, 0))
    for number in range(1, 9):
        fill(tmp_path, number, cap=3.5e5)
    assert 1 not in held(tmp_path) and Cache(tmp_path).holds("reports", *keys(99))


def test_a_cache_from_before_the_cap_is_trimmed_by_the_first_entry(tmp_path):
    fill(tmp_path, *range(1, 9))
    (tmp_path / ".tally").unlink()
    fill(tmp_path, 9, cap=3.5e5)
    assert held(tmp_path) == {7, 8, 9}


def test_what_a_live_run_has_reserved_stays_until_it_ends_or_is_killed(tmp_path):
    fill(tmp_path, 1, 2, 3)
    here = Cache(tmp_path)
    here.reserve("frames", keys(1))
    script = f"from spkbench.runtime.cache import Cache; c = Cache({str(tmp_path)!r}); c.load('frames', '{2:032x}')"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-u", "-c", f"{script}; print(); input()"], **pipes) as other:
        other.stdout.readline()
        with pytest.warns(InputWarning, match="needs more than the cache's cap of 150 kB"):
            fill(tmp_path, 4, 5, cap=1.5e5)
        assert held(tmp_path) == {1, 2, 4, 5}
        other.kill()
    del here
    fill(tmp_path, 6, cap=1.5e5)
    assert held(tmp_path) == {6} and not list((tmp_path / ".runs").iterdir())


def test_a_workers_copy_counts_its_entries_and_leaves_the_trimming_to_its_run(tmp_path):
    fill(tmp_path, 1)
    worker = pickle.loads(pickle.dumps(Cache(tmp_path, 2.5e5)))
    for key in keys(2, 3):
        worker.store("frames", key, {"values": np.zeros(12_400)})
    assert held(tmp_path) == {1, 2, 3}
    Cache(tmp_path, 2.5e5).store("scores", KEY, {})
    assert held(tmp_path) == {2, 3}


def test_the_folder_is_searched_only_when_the_tally_says_that_it_is_full(tmp_path, monkeypatch):
    searches, files = [], Cache._files
    monkeypatch.setattr(Cache, "_files", lambda self: searches.append(1) or files(self))
    for number in range(20):
        fill(tmp_path, number)
    assert len(searches) == 1
    with pytest.warns(InputWarning, match="needs more"):
        fill(tmp_path, *range(20, 120), cap=5e6)
    assert len(searches) < 20


def test_a_study_keeps_its_frames_under_any_cap(voices, tmp_path, monkeypatch):
    Study(voices, components=2, cache=tmp_path).score("cosine")
    gc.collect()
    study = Study(voices, components=2, cache=tmp_path)
    study.score("cosine")  # from the cached scores, without reading a frame
    with pytest.warns(InputWarning, match="needs more"):
        Cache(tmp_path, 1).store("scores", KEY, {})
    assert study.cache.usage()["frames"][0] == len(voices.sounds)


def test_an_entry_that_another_run_holds_open_stops_nothing(cache, monkeypatch):
    def refuse(*paths, **options):
        raise PermissionError(13, "The file is being used by another process")

    monkeypatch.setattr(Path, "replace", refuse)
    assert cache.get("frames", "cd" * 16, lambda: {"values": 3})["values"] == 3
    cache.store("frames", KEY, {"values": np.arange(10_000.0)})
    assert set(cache.usage()) == {"frames", "scores"} and len(cache.load("frames", KEY)["values"]) == 10_000
    monkeypatch.setattr(Path, "unlink", refuse)
    assert cache.clear() == (0, 0)


def test_sizes_read_well():
    sizes = [0, 999, 1000, 999_600, 2.54e9, 4e15]
    assert list(map(readable_size, sizes)) == ["0 bytes", "999 bytes", "1.0 kB", "1.0 MB", "2.5 GB", "4,000 TB"]
