"""What the commands do with files that are mixed up, unusable or cannot be written."""

import os
import shutil

import numpy as np
import pytest
import soundfile

from spkbench import Study, TrainedSystem
from spkbench.corpus.vectors import read_vectors


def test_embed_takes_a_folder_and_names_every_file_that_it_leaves_out(spkbench, trained, saved, people, tmp_path):
    folder = tmp_path / "audio"
    (folder / "deeper").mkdir(parents=True)
    good = [shutil.copy(people["path"][0], folder / "deeper"), shutil.copy(people["path"][5], folder)]
    for name in "abz":
        soundfile.write(folder / f"{name}.wav", np.zeros(48000), 16000)
    soundfile.write(folder / "short.wav", soundfile.read(good[0])[0][:16000], 16000)
    (folder / "broken.wav").write_text("no audio")
    (folder / "notes.txt").write_text("no audio")
    run = spkbench("embed", saved, folder, "--out", tmp_path / "v.npz")
    assert run.exit_code == 0 and "without 5 of the 7" in run.stdout
    assert all(f"{name}.wav" in run.stderr for name in ("a", "b", "z", "short", "broken"))
    assert read_vectors(tmp_path / "v.npz").ids == good
    np.testing.assert_allclose(np.load(tmp_path / "v.npz")["vectors"], trained.vectors(*good), atol=1e-5)
    assert spkbench("embed", saved, folder / "a.wav", "--out", tmp_path / "none.npz").exit_code == 1
    assert not (tmp_path / "none.npz").exists()


def test_a_file_in_the_wrong_place_is_named_for_what_it_is(spkbench, trained, saved, people, shared, tmp_path):
    audio, model, out = people["path"][0], shared / "encoder/campplus.onnx", ("--out", tmp_path / "out.npz")
    speaker, vectors = trained.enrol(audio).save(tmp_path / "known.npz"), tmp_path / "vectors.npz"
    np.savez(vectors, vectors=np.eye(3))
    for words, message in [
        (("enrol", model, audio, *out), "not a saved system, but an ONNX model. Make a system of it with `spkbench tr"),
        (("verify", saved, audio, audio), "not an enrolled speaker, but a recording. Make a speaker of it with `spkb"),
        (("verify", speaker, saved, audio), "not a saved system, but an enrolled speaker"),
        (("verify", saved, saved, audio), "not an enrolled speaker, but a saved system"),
        (("verify", saved, vectors, audio), "but a file of vectors"),
        (("verify", saved, speaker, speaker), "not a recording, but an enrolled speaker"),
        (("enrol", saved, tmp_path, *out), "is a folder"),
        (("enrol", "best", audio, *out), "`spkbench train`"),
        (("recalibrate", saved, speaker, *out), "recordings, but an enrolled speaker"),
        (("recalibrate", saved, vectors, *out), "recordings, but a file of vectors"),
    ]:
        run = spkbench(*words)
        assert run.exit_code == 1 and message in run.output and "damaged" not in run.output


@pytest.mark.parametrize("command", ["train", "recalibrate", "enrol", "embed", "validate", "verify"])
def test_an_output_that_cannot_be_written_is_refused_before_the_work(spkbench, command, tmp_path, monkeypatch):
    monkeypatch.setattr(Study, "__init__", pytest.fail)
    monkeypatch.setattr(TrainedSystem, "load", pytest.fail)
    (tmp_path / "file").touch()
    (tmp_path / "locked").mkdir(0o500)
    words = {"train": ["--out"], "verify": ["s", "k", "a.wav", "--population", "p", "--report"]}
    for folder in ["file"] if os.access(tmp_path / "locked", os.W_OK) else ["file", "locked"]:  # root writes anywhere
        out = tmp_path / folder / "new" / ("case.html" if command == "verify" else "out.npz")
        run = spkbench(command, *words.get(command, ["s", "a", "--out"]), out)
        assert run.exit_code == 1 and "Cannot" in run.output and str(out) in run.output
