import shutil

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner

from spkbench import Study
from spkbench.analysis.rerun import rerun
from spkbench.cli import main
from spkbench.corpus import open_sound, read_samples
from spkbench.errors import InputError
from spkbench.frontend import resample
from spkbench.frontend.silero import not_speech, speech_probabilities
from spkbench.runtime.models import find_model
from spkbench.trained import TrainedSystem

pytestmark = pytest.mark.onnx


@pytest.fixture(scope="module")
def path(shared):
    return shared / "detector/silero_vad.onnx"


@pytest.fixture(scope="module")
def readers(shared, tmp_path_factory):
    """Twelve readers with two chapters of two recordings each."""
    folder = tmp_path_factory.mktemp("readers")
    several = [each for each in sorted(shared.glob("speech/dev-clean/*/")) if len(list(each.iterdir())) > 1]
    for chapter in (chapter for reader in several[:12] for chapter in sorted(reader.iterdir())[:2]):
        (place := folder / chapter.parent.name / chapter.name).mkdir(parents=True)
        for file in sorted(chapter.iterdir())[:2]:
            soundfile.write(place / f"{file.stem}.wav", read_samples(open_sound(file), 16000, 4), 16000)
    return folder


def covered(stretches, seconds):
    return np.searchsorted(stretches.ravel(), np.arange(0, seconds, 0.01), "right") % 2 == 1


@pytest.mark.parametrize("rate", [8000, 16000, 44100])
def test_it_keeps_the_caller_and_not_the_hold_music(shared, path, rate):
    sound = open_sound(shared / "cases/conversation/call-suspect.flac")
    other = covered(not_speech(find_model(str(path)), resample(sound.blocks(sound.rate), sound.rate, rate), rate), 24)
    assert other[:590].all()
    assert other[1230:1790].all()
    assert (~other).sum() > 900


def test_it_agrees_with_the_marked_turns_of_a_meeting(shared, path):
    rows = [line.split() for line in (shared / "meetings/turns.rttm").read_text().splitlines() if " trn05 " in line]
    marked = np.any([covered(np.cumsum([float(row[3]), float(row[4])]), 30) for row in rows], axis=0)
    kept = ~covered(
        not_speech(find_model(str(path)), open_sound(shared / "meetings/trn05.flac").blocks(16000), 16000), 30
    )
    assert kept[marked].mean() > 0.8
    assert kept[~marked].mean() < 0.05


def test_the_cuts_between_blocks_do_not_matter(shared, path):
    samples, model = read_samples(open_sound(shared / "meetings/trn05.flac"), 16000, 3), find_model(str(path))
    whole = speech_probabilities(model, [samples], 16000)
    assert len(whole) == len(samples) // 512
    assert np.array_equal(speech_probabilities(model, np.array_split(samples, 101), 16000), whole)


def test_a_saved_system_carries_the_detector(shared, path, readers, tmp_path):
    model, system, known = shutil.copy(path, tmp_path / "vad.onnx"), tmp_path / "system.npz", tmp_path / "known.npz"
    call = shared / "cases/conversation/call-suspect.flac"

    def run(*words):
        result = CliRunner().invoke(main, list(map(str, words)))
        assert result.exit_code == 0, result.output
        return result.output

    run("train", readers, "--components", 8, "--system", "cosine", "--voice-detector", model, "--out", system)
    model.unlink()
    trained = TrainedSystem.load(system)
    assert trained.frontend.detector == find_model(str(path))
    expected = not_speech(trained.frontend.detector, open_sound(call).blocks(16000), 16000)
    assert np.array_equal(trained.enrol(call).recordings[0].other_sounds, expected)
    run("enrol", system, call, "--out", known)
    assert "not speech" in run("verify", system, known, min(readers.rglob("*.wav")))


def test_results_name_the_model_and_are_repeated_with_it(path, readers, tmp_path):
    study = Study(readers, components=8, voice_detector=path)
    comparison = study.compare("cosine")
    assert comparison.settings["models"] == {find_model(str(path)).digest: path.name}
    assert any("pauses and other sounds" in remark for remark in study.corpus.remarks)
    assert np.array_equal(rerun(comparison.save(tmp_path / "results"))[0].scores, comparison[0].scores)
    assert not np.allclose(study.variant(voice_detector=None).score("cosine").scores, comparison[0].scores)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("encoder/campplus.onnx", "may be a speaker encoder"),
        ("detector/LICENSE", "no ONNX model"),
        ("none", "Cannot read"),
    ],
)
def test_another_file_is_refused_for_what_it_is(shared, name, cause):
    with pytest.raises(InputError, match=cause):
        Study(voice_detector=shared / name)
