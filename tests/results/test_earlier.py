import shutil
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from click.testing import CliRunner

from spkbench.analysis.overview import save_report
from spkbench.cli import main
from spkbench.errors import InputError
from spkbench.metrics import Costs
from spkbench.results import Comparison
from spkbench.results.folder import replacing


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def kept(folder):
    return sorted((folder / "earlier").glob("*"))


@pytest.mark.parametrize(
    ("change", "settings"),
    [
        ({"separation": 2.1}, {}),  # other audio under the same names
        ({"speakers": range(1, 25)}, {}),
        ({"speakers": range(20)}, {}),
        ({"system": "cosine"}, {}),
        ({"costs": Costs(0.05)}, {}),
        ({}, {"seed": 1}),
    ],
)
def test_a_different_experiment_is_kept_whole_and_its_place_is_said(make_result, tmp_path, capsys, change, settings):
    before = files(Comparison([make_result()], {"corpus": "../a"}).save(tmp_path))
    Comparison([make_result(**change)], {"corpus": "../a", **settings}).save(tmp_path)
    (place,) = kept(tmp_path)
    assert files(place) == before != files(tmp_path) and str(place) in capsys.readouterr().err
    assert np.array_equal(Comparison.load(place)[0].scores, make_result().scores)


def test_reruns_pile_up_nothing(make_result, tmp_path, capsys):
    result = make_result()
    for number in range(3):
        rounded = replace(result, scores=result.scores + np.float32(1e-5 * number))
        Comparison([rounded], {"command": f"spkbench run --workers {number}"}).save(tmp_path)
    assert not (tmp_path / "earlier").exists() and not capsys.readouterr().err
    for system in ("cosine", "svm") * 2:
        Comparison([make_result(system)]).save(tmp_path)
    assert sorted(Comparison.load(place)[0].system for place in kept(tmp_path)) == ["cosine", "svm"]


def test_a_kept_copy_that_was_edited_is_not_relied_on(make_result, tmp_path):
    for system in ("svm", "cosine", "svm"):
        Comparison([make_result(system)]).save(tmp_path)
    for place in kept(tmp_path):
        (place / "scores.csv").write_text("mine")
    Comparison([make_result("cosine")]).save(tmp_path)
    assert len(kept(tmp_path)) == 3


def test_the_folder_stays_as_it_is_if_the_copy_fails(make_result, tmp_path, monkeypatch):
    before = files(Comparison([make_result()]).save(tmp_path))

    def fail(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(shutil, "copy2", fail)
    with pytest.raises(InputError, match="No space"):
        Comparison([make_result("cosine")]).save(tmp_path)
    assert files(tmp_path) == before and not kept(tmp_path)


def test_the_command_keeps_a_folder_of_format_1(tmp_path, shared):
    with replacing(tmp_path) as staging:
        for name in ("results.csv", "scores.csv", "settings.json"):
            shutil.copy(Path(__file__).parent / "format-1" / name, staging)
    before = files(tmp_path)
    run = CliRunner().invoke(main, ["score", str(shared / "cases/scores/ln.csv"), "--out", str(tmp_path)])
    (place,) = kept(tmp_path)
    assert run.exit_code == 0 and files(place) == before and str(place) in run.stderr


def test_the_notebook_keeps_another_corpus_of_the_same_name(make_result, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    corpus = SimpleNamespace(name="wav", simulated=False)
    said = [save_report(Comparison([make_result(separation=each)]), corpus, None) for each in (1, 2)]
    (place,) = kept(tmp_path / "spkbench-results" / "wav")
    assert "kept" not in said[0] and str(place) in said[1]
