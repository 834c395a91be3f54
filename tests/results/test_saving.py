import csv
import errno
import itertools
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from spkbench.errors import InputError
from spkbench.metrics import Costs
from spkbench.results import Comparison, check_output_folder, storage
from spkbench.results.folder import replacing
from spkbench.scorefiles import read_scores

AWKWARD = ["=1+1", "'=1", "-x", "@a", "007", "7", "NA", "1e3", 'a,"b";c', "<b>é"]


def visible(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def write_run(folder, text, names=("results.csv", "settings.json", "scores.csv")):
    with replacing(folder) as staging:
        for name in names:
            (staging / name).write_text(text)


def test_everything_loads_back_exactly_and_no_cell_is_a_formula(make_result, tmp_path):
    results = [
        make_result("=1+1", speakers=AWKWARD, dimension=64, simulated=True, costs=Costs(0.05, 1, 1)),
        make_result("a:1,k=2+svm", 1.0, AWKWARD, np.float64, transductive=True, calibrated=True),
        make_result("=1+1", trial_set="development"),
    ]
    saved = Comparison(results, {"command": "spkbench run", "n": np.int64(3)}, ["note"], pd.DataFrame({"path": ["a"]}))
    loaded = Comparison.load(saved.save(tmp_path))
    pd.testing.assert_frame_equal(loaded.table(), saved.table())
    for before, after in zip(saved, loaded, strict=True):
        assert after.table().astype(object).equals(before.table().astype(object))
    assert (loaded.settings, loaded.notes) == (saved.settings, ("note",)) and loaded.left_out.equals(saved.left_out)
    for path in tmp_path.glob("*.csv"):
        cells = {cell for row in csv.reader(path.read_text().splitlines()) for cell in row}
        assert not any(cell.startswith(("=", "@", "+", "-x")) for cell in cells)
    for name in ("results.csv", "scores.csv", "report.html"):
        assert all(mark in (tmp_path / name).read_text() for mark in ("simulated", "transductive"))

    for before, after in zip(results[:2], read_scores(tmp_path / "scores.csv"), strict=True):
        assert (after.label, after.eer_interval) == (before.label, before.eer_interval)
        assert list(after.table().model) == list(before.table().model)


def test_any_float32_survives_the_file(make_result, tmp_path):
    result = make_result()
    scores = np.random.default_rng(0).integers(0, 2**32, len(result.scores), np.uint32).view(np.float32)
    tens = (10.0 ** np.arange(-45, 39)).astype(np.float32)
    scores[: 3 * len(tens)] = np.r_[tens, np.nextafter(tens, 0), np.nextafter(tens, np.inf)]
    scores[~np.isfinite(scores)] = 0
    Comparison([replace(result, scores=scores)]).save(tmp_path)
    assert np.array_equal(pd.read_csv(tmp_path / "scores.csv")["score:svm"].to_numpy(np.float32), scores)


def test_kaldi_files_give_the_same_result(make_result, tmp_path):
    comparison = Comparison([make_result()])
    comparison.export_kaldi(tmp_path)
    assert (tmp_path / "trials").read_text().startswith("0.0 0.1 target\n")
    assert read_scores(tmp_path / "scores", tmp_path / "trials", columns="model,test,score")[0].eer == comparison[0].eer
    with pytest.raises(InputError, match="already holds"):
        comparison.export_kaldi(tmp_path)
    with pytest.raises(InputError, match="space"):
        Comparison([make_result(speakers=["a b", "c"])]).export_kaldi(tmp_path / "other")


def test_a_rerun_replaces_its_own_files_only(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    write_run(tmp_path, "old", ("results.csv", "scores-2.csv"))
    write_run(tmp_path, "new", ("results.csv",))
    assert visible(tmp_path) == {"notes.txt": b"mine", "results.csv": b"new"}


@pytest.mark.parametrize("earlier_run", [False, True])
def test_foreign_and_edited_files_are_kept(tmp_path, earlier_run):
    if earlier_run:
        write_run(tmp_path, "old")
    (tmp_path / "results.csv").write_text("mine")
    before = visible(tmp_path)
    for attempt in (check_output_folder, lambda folder: write_run(folder, "new")):
        with pytest.raises(InputError, match=r"results\.csv"):
            attempt(tmp_path)
    assert visible(tmp_path) == before


def test_a_file_is_no_folder(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="not a folder"):
        check_output_folder(tmp_path / "file" / "below")


def test_a_full_disk_keeps_the_last_run(make_result, tmp_path, monkeypatch):
    before = visible(Comparison([make_result()]).save(tmp_path))

    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(storage, "report_html", fail)
    with pytest.raises(InputError, match="No space"):
        Comparison([make_result("other")]).save(tmp_path)
    assert visible(tmp_path) == before


def test_no_moment_of_a_save_leaves_a_mixture_or_blocks_the_next(tmp_path, monkeypatch):
    folder, count = tmp_path / "out", itertools.count()
    write_run(folder, "old")

    def photographed(step):
        def run(*args, **kwargs):
            shutil.copytree(folder, tmp_path / f"killed{next(count)}")
            return step(*args, **kwargs)

        return run

    with monkeypatch.context() as patch:
        for name in ("replace", "unlink"):
            patch.setattr(Path, name, photographed(getattr(Path, name)))
        write_run(folder, "new")
    assert next(count) >= 8
    for killed in tmp_path.glob("killed*"):
        files = visible(killed)
        assert len(set(files.values())) <= 1 and ("results.csv" not in files or len(files) == 3)
        write_run(killed, "next")
        assert list(visible(killed).values()) == [b"next"] * 3


def test_runs_at_once_leave_one_whole_result(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: write_run(tmp_path, str(number)), range(8)))
    assert len(visible(tmp_path)) == 3 and len(set(visible(tmp_path).values())) == 1


def test_a_run_that_saves_while_another_checks_the_folder_is_no_stranger(tmp_path, monkeypatch):
    def after_another_run(folder):
        monkeypatch.undo()
        write_run(folder, "first")
        return folder.iterdir()

    monkeypatch.setattr(Path, "iterdir", after_another_run)
    write_run(tmp_path, "second")
    assert set(visible(tmp_path).values()) == {b"second"}


def test_loading_refuses_what_it_cannot_trust(make_result, tmp_path):
    with pytest.raises(InputError, match="no finished results"):
        Comparison.load(tmp_path)
    Comparison([make_result()]).save(tmp_path)
    for name, text, cause in [
        ("scores.csv", "edited", "has changed"),
        ("settings.json", json.dumps({"format_version": 99}), "later spkbench"),
        ("settings.json", "[", "damaged"),
    ]:
        (tmp_path / name).write_text(text)
        with pytest.raises(InputError, match=cause):
            Comparison.load(tmp_path)


@pytest.mark.browser
def test_the_report_reads_offline_with_scripts_on_or_off(make_result, tmp_path):
    if not shutil.which("chromium"):
        pytest.skip("needs chromium")
    name = '</script><b>x "$a$" &amp;'
    Comparison([make_result(name, calibrated=True)], {"corpus": name}).save(tmp_path)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for scripts, drawing in ((True, ".js-plotly-plot"), (False, "figure > svg")):
            page, fetched = browser.new_page(java_script_enabled=scripts, offline=True), []
            page.on("request", lambda request, fetched=fetched: fetched.append(request.url))
            page.goto((tmp_path / "report.html").as_uri())
            assert name in page.locator(drawing).nth(2).text_content()
            assert page.locator("td").first.text_content() == name
            assert page.locator("b").count() == 0 and len(fetched) == 1
