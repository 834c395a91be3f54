"""Simulated calls: the channel, and the option through a study and the commands."""

import json
import shlex

import numpy as np
import pandas as pd
import pytest
import soundfile
from click.testing import CliRunner

from spkbench import Comparison, InputError, Study, TrainedSystem, rerun
from spkbench.analysis.calls import over_call
from spkbench.cli import main
from spkbench.corpus.audio.degradation import Channel
from spkbench.corpus.audio.samples import Samples
from spkbench.pipeline.extraction import Extractor, Listener
from spkbench.scorefiles import read_scores

RATE, MARK = 8000, "simulated calls"


def heard(samples, calls, name):
    return np.concatenate(list(Channel.parse(calls).call(0)(Samples([samples], RATE, name))))


@pytest.fixture(scope="module")
def study(voice_files):
    return Study(voice_files, components=8, calls=2)


@pytest.mark.parametrize("strength", [0.5, 2, 4])
def test_the_noise_lies_in_its_stated_range_and_only_grows_with_the_strength(strength):
    tone, ratios = np.sin(np.arange(RATE, dtype=np.float32)), []
    for name in map(str, range(60)):
        clean = heard(tone, "1:room", name)  # no part acts, but for the filter's delay
        noise, unit = (heard(tone, f"{each}:noise", name) - clean for each in (strength, 1))
        assert clean[256:] == pytest.approx(tone[:-256], abs=1e-4)
        assert noise == pytest.approx(strength * unit, abs=1e-4)
        ratios.append(20 * np.log10(clean.std() / noise.std()) + 20 * np.log10(strength / 2))
    assert 14 < min(ratios) < 18 and 37 < max(ratios) < 41


def test_a_handsets_decibels_follow_the_strength_and_rooms_begin_above_one():
    click = np.float32(np.arange(RATE) == 0)
    weak, strong = (np.abs(np.fft.rfft(heard(click, f"{each}:handset", "a")))[500:3000] for each in (1, 2))
    assert np.polyfit(np.log(weak), np.log(strong), 1)[0] == pytest.approx(2, abs=0.05)

    def rooms(calls):
        return np.mean([np.abs(heard(click, calls, str(name))[600:]).max() > 1e-4 for name in range(200)])

    assert rooms("1:room") == rooms("4:handset") == 0
    assert [rooms("1.5:room"), rooms("4:room")] == pytest.approx([0.25, 0.5], abs=0.08)


@pytest.mark.parametrize(
    ("calls", "message"),
    [(-1, "from 0 to 4"), (4.5, "from 0 to 4"), (np.nan, "from 0"), (True, "a number"), ("1:hum", "handset, room")],
)
def test_calls_that_cannot_be_made_are_refused(voices, calls, message):
    with pytest.raises(InputError, match=message):
        Study(voices, calls=calls)


def test_strength_zero_is_the_telephone_band(study):
    band, zero = study.variant(calls=None, telephone=True).score("cosine"), study.variant(calls=0).score("cosine")
    assert np.array_equal(zero.scores, band.scores) and zero.marks == []
    assert not study.variant(calls=None).frontend.telephone


def test_calls_score_as_the_same_audio_would_from_files(voice_files, tmp_path, monkeypatch):
    """So the background goes over calls too. Only files are searched for other sounds after their call."""
    monkeypatch.setattr("spkbench.pipeline.extraction.other_sounds", lambda *_: np.empty((0, 2)))
    study = Study(voice_files, components=8, calls=2)
    corpus = study.corpus
    for row, name in enumerate(corpus.segments["segment"]):
        soundfile.write(tmp_path / f"{name}.wav", over_call(corpus, row, RATE, 2, 0).samples(), RATE, "FLOAT")
    (tmp_path / "corpus.csv").write_bytes(voice_files.read_bytes())
    ours, theirs = study.score("cosine"), Study(tmp_path / "corpus.csv", components=8, telephone=True).score("cosine")
    assert ours.scores == pytest.approx(theirs.scores, abs=0.02)
    assert ours.eer > study.variant(calls=0).score("cosine").eer


def test_copies_and_trials_are_settled_before_the_calls(voice_files, tmp_path):
    table = pd.read_csv(voice_files)
    table["path"] = [voice_files.parent / path for path in table["path"]]
    original = table[table["role"] == "evaluation"].iloc[:1]
    samples, rate = soundfile.read(original["path"].item())
    soundfile.write(tmp_path / "copy.flac", samples / 2, rate)
    copy = original.assign(path=tmp_path / "copy.flac", segment="copy", session="another")
    pd.concat([table, copy]).to_csv(tmp_path / "corpus.csv", index=False)
    plain, harsh = (Study(tmp_path / "corpus.csv", components=8, calls=each).score("cosine") for each in (0, 4))
    columns = ["model", "test", "target"]
    assert harsh.table()[columns].equals(plain.table()[columns])
    pair = ["copy", *original["segment"]]
    assert harsh.table()[["model", "test"]].isin(pair).sum(axis=1).max() == 1


def test_a_sweep_decodes_once_and_saves_a_marked_run_for_each_strength(voice_files, tmp_path, monkeypatch):
    decoded, decode = [], Listener.decode
    monkeypatch.setattr(Listener, "decode", lambda self, rate: decoded.append(self.name) or decode(self, rate))
    monkeypatch.setattr(Extractor, "key", property(lambda self: repr((self.stages, self.route)).encode().hex()))
    words = ["run", str(voice_files), "--components=8", "--system=cosine", "--calls=0,0.7,3", f"--out={tmp_path}"]
    answer = CliRunner().invoke(main, words, env={"SPKBENCH_CACHE": str(tmp_path / "cache")}, catch_exceptions=False)
    assert answer.exit_code == 0 and sorted(decoded) == sorted(pd.read_csv(voice_files)["segment"])
    folder = tmp_path / "calls-3"
    files = [tmp_path / "calls.svg", *(folder / name for name in ("results.csv", "report.html", "paper-tables.tex"))]
    assert all(MARK in text for text in (answer.output, *(file.read_text("utf-8") for file in files)))
    assert Comparison.load(folder)[0].marks == read_scores(folder / "scores.csv")[0].marks == [MARK]
    command = shlex.split(json.loads((folder / "settings.json").read_text())["command"])
    assert float(command[command.index("--calls") + 1]) == 3
    assert rerun(folder).notes[1] == "Every score is as it was saved, to rounding."
    (tmp_path / "calls.svg").write_text("the user's own")
    assert "will not be overwritten" in CliRunner().invoke(main, words).output
    assert (tmp_path / "calls.svg").read_text() == "the user's own"


@pytest.mark.parametrize(("form", "file"), [("npz", "vectors.npz"), ("csv", "vectors.csv"), ("kaldi", "vectors.scp")])
def test_exported_vectors_keep_the_mark(study, tmp_path, form, file):
    folder = study.export(tmp_path / "vectors", "pca:2", form=form)
    labels = {"labels": folder / "labels.csv"} if form == "kaldi" else {}
    assert Study(folder / file, **labels).score("cosine").marks == [MARK]


def test_a_trained_system_says_that_it_learned_from_simulated_calls(study, voice_files, tmp_path):
    system = TrainedSystem.load(study.train("cosine").save(tmp_path / "system.npz"))
    files = [voice_files.parent / path for path in pd.read_csv(voice_files).query("role == 'evaluation'")["path"]]
    assert system.frontend.telephone and system.simulated_calls
    assert MARK in str(system) and MARK in system.verify(system.enrol(files[0]), files[1]).summary()
