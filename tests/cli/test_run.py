import json
import shlex
import subprocess
import sys

import pandas as pd
import pytest
from click.testing import CliRunner

from spkbench import Comparison
from spkbench.cli import main


def run(*words):
    return CliRunner().invoke(main, ["run", *map(str, words)], catch_exceptions=False)


def test_a_run_writes_a_row_for_each_system_as_typed_and_the_command_that_repeats_it(voice_files, tmp_path):
    systems = ["SVM", "laplacian:8,k=5,transductive+svm", "gib:6+distance+zt"]
    answer = run(voice_files, "--components", 16, *(f"--system={each}" for each in systems), "--out", tmp_path / "a")
    assert answer.exit_code == 0 and "(transductive)" in answer.output
    table = pd.read_csv(tmp_path / "a" / "results.csv")
    assert table["system"].tolist() == systems
    assert table["dimension"].tolist() == [416, 208, 156]
    assert set(table["targets"]) == {8 * 6 * 4} and set(table["nontargets"]) == {2 * 24 * 18}
    assert (table["eer_low"] <= table["eer_percent"]).all() and (table["eer_percent"] < table["eer_high"]).all()

    command = shlex.split(json.loads((tmp_path / "a" / "settings.json").read_text())["command"])
    assert run(*command[2:], "--out", tmp_path / "b").exit_code == 0
    assert (tmp_path / "b" / "scores.csv").read_bytes() == (tmp_path / "a" / "scores.csv").read_bytes()


@pytest.mark.long
def test_everything_from_the_default_corpus_says_simulated(tmp_path):
    answer = run("--system", "cosine", "--out", tmp_path)
    written = [(tmp_path / name).read_text() for name in ("results.csv", "scores.csv", "settings.json", "report.html")]
    assert all("simulated" in text for text in (answer.output, *written))


def test_someone_elses_file_stops_the_run_before_it_starts(voice_files, tmp_path, monkeypatch):
    monkeypatch.setenv("SPKBENCH_CACHE", str(tmp_path / "cache"))
    (tmp_path / "results.csv").write_text("mine")
    answer = run(voice_files, "--out", tmp_path)
    assert answer.exit_code == 1 and "results.csv" in answer.output
    assert (tmp_path / "results.csv").read_text() == "mine" and not (tmp_path / "cache").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--system", "lda:96+svm"], "the limit is 95"),
        (["--system", "svn"], "Did you mean svm"),
        (["--components", "0"], "at least 1"),
        (["--cepstra", "99"], "from 2 to 40"),
        (["--workers", "0"], "at least 1"),
        (["--labels", "x.csv"], "for a file of vectors"),
        (["nowhere"], "nowhere does not exist"),
    ],
)
def test_a_setting_that_cannot_work_is_one_clear_line(tmp_path, words, message):
    answer = run(*words, "--out", tmp_path / "out")
    assert answer.exit_code == 1 and message in answer.output and not (tmp_path / "out").exists()


@pytest.fixture(scope="module")
def speech_slice(shared, tmp_path_factory):
    """Up to six utterances from each chapter of 100 background and 20 evaluation readers."""
    folder, speech = tmp_path_factory.mktemp("slice"), shared / "speech"
    (folder / "SPEAKERS.TXT").symlink_to(speech / "SPEAKERS.TXT")
    for subset, readers in [("dev-clean", 40), ("train-clean-100", 60), ("test-clean", 20)]:
        for reader in sorted((speech / subset).iterdir())[:readers]:
            for chapter in reader.iterdir():
                (folder / chapter.relative_to(speech)).mkdir(parents=True)
                for path in sorted(chapter.iterdir())[:6]:
                    (folder / path.relative_to(speech)).symlink_to(path)
    return folder


@pytest.mark.long
@pytest.mark.parametrize("band", [[], ["--telephone", "--normalisation", "mvn"]])
def test_a_slice_of_real_speech(speech_slice, tmp_path, band):
    words = ["run", speech_slice, "--components", "32", "--segment-seconds", "15", *band, "--out", tmp_path]
    done = subprocess.run([sys.executable, "-m", "spkbench", *words], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    baseline, pca, lda, gib, *manifolds = results = Comparison.load(tmp_path)
    assert len(manifolds) == 2 and not any(result.marks for result in results)
    assert baseline.targets > 200 and max(result.eer for result in (baseline, lda, gib)) < 0.15
    assert max(result.eer for result in manifolds) < 0.3
    assert pca.eer == pytest.approx(baseline.eer, abs=0.03) and pca.dimension == baseline.dimension // 2
