"""Every stage and every way through the runner on real speech, against the scores that release 0.3.0 began with."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile

from spkbench import Study, TrainedSystem

PINNED = Path(__file__).parent / "pinned.json"
STUDIES = {
    "default": {},
    "telephone": {"telephone": True, "test_condition": "snr=20"},
    "case": {"enrol_condition": "seconds=3", "test_condition": "g711,snr=15"},
}


def slice_of_speech(shared, folder):
    files = sorted((shared / "speech/dev-clean").glob("*/*/*.opus"))
    rows = [(str(file), file.stem, file.parts[-3], file.parts[-2]) for file in files]
    table = pd.DataFrame(rows, columns=["path", "segment", "speaker", "session"])
    table = table.groupby(["speaker", "session"]).head(2)
    several = table.groupby("speaker")["session"].nunique().loc[lambda sessions: sessions > 1].index
    roles = dict.fromkeys(several[:8], "evaluation") | dict.fromkeys(several[8:14], "development")
    table = table.assign(role=table["speaker"].map(roles).fillna("background"))
    table.to_csv(folder / "slice.csv", index=False)
    table[table["role"] == "evaluation"].to_csv(folder / "population.csv", index=False)
    return folder / "slice.csv"


@pytest.fixture(scope="module")
def manifest(shared, tmp_path_factory):
    return slice_of_speech(shared, tmp_path_factory.mktemp("slice"))


def summary(scores, target):
    return [float(moment(scores[kind].astype(float))) for kind in (target, ~target) for moment in (np.mean, np.std)]


def saved_system_scores(manifest):
    """Its raw scores for one enrolment against recordings of several readers."""
    path = Study(manifest, components=8).train("nap:5+cosine+s").save(manifest.with_name("system.npz"))
    system, population = TrainedSystem.load(path), manifest.with_name("population.csv")
    files = [file for file in pd.read_csv(population)["path"] if soundfile.info(file).duration > 5]
    return [system.verify(system.enrol(*files[:2]), file).score for file in files[2::4]]


@pytest.mark.parametrize("study", STUDIES)
def test_scores_are_the_pinned_ones(manifest, study):
    pinned = json.loads(PINNED.read_text())[study]
    for result in Study(manifest, components=8, **STUDIES[study]).compare(*pinned):
        expected = pinned[result.system]
        # Float32 EM rounds differently on other processors, and that can move an edge of a neighbour graph.
        assert summary(result.scores, result.trials.target) == pytest.approx(expected, abs=0.02 * expected[3]), result


def test_a_saved_system_gives_the_pinned_scores(manifest):
    assert saved_system_scores(manifest) == pytest.approx(json.loads(PINNED.read_text())["saved"], abs=0.02)


def test_the_last_bits_of_the_samples_are_not_another_seed(voice_files, tmp_path):
    random = np.random.default_rng(0)
    for file in voice_files.parent.glob("sim*.wav"):
        samples, rate = soundfile.read(file, dtype="float32")
        moved = np.nextafter(samples, random.choice([-2, 2], len(samples)).astype(np.float32))
        soundfile.write(tmp_path / file.name, moved, rate, "FLOAT")
    (tmp_path / "corpus.csv").write_text(voice_files.read_text())
    one, other = (Study(each, components=16).score("cosine").scores for each in (voice_files, tmp_path / "corpus.csv"))
    np.testing.assert_allclose(one, other, atol=0.01)
