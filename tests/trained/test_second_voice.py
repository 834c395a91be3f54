"""Conversations, with and without their turns, on real speech."""

import hashlib
import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import soundfile

from spkbench import Study, TrainedSystem
from spkbench.analysis.second_voices import second_voices
from spkbench.corpus.audio.samples import Samples
from spkbench.errors import InputWarning
from spkbench.frontend import FrontEnd
from spkbench.pipeline.encoder import Encoder
from spkbench.pipeline.second_voice import OneVoiceRange, Spread, VoiceWindows

pytestmark = pytest.mark.filterwarnings("ignore::spkbench.errors.InputWarning")


def write_readers(subset, folder, count, lengths):
    """Two chapters of each of some readers, as a table of files that last so many seconds."""
    readers, rows = [each for each in sorted(subset.iterdir()) if len(list(each.iterdir())) > 1][:count], []
    for n, chapter in enumerate(chapter for reader in readers for chapter in sorted(reader.iterdir())[:2]):
        samples, wanted = np.empty(0), 16000 * lengths[n % len(lengths)]
        for path in sorted(chapter.glob("*.opus")):
            samples = samples if len(samples) >= wanted else np.concatenate([samples, soundfile.read(path)[0]])
        soundfile.write(path := folder / f"{chapter.parent.name}-{chapter.name}.wav", samples[:wanted], 16000)
        rows.append((path.stem, path, chapter.parent.name, chapter.name))
    return pd.DataFrame(rows, columns=["segment", "path", "speaker", "session"])


@pytest.fixture(scope="module")
def folder(shared, tmp_path_factory):
    """With a system trained on some readers, and a population of others."""
    folder = tmp_path_factory.mktemp("readers")
    training = write_readers(shared / "speech/dev-clean", folder, 24, (20, 24))
    training.assign(role=["background"] * 44 + ["evaluation"] * 4).to_csv(folder / "training.csv", index=False)
    write_readers(shared / "speech/test-other", folder, 14, (10, 18, 36)).to_csv(folder / "people.csv", index=False)
    Study(folder / "training.csv", components=32).train("cosine+s").save(folder / "system.npz")
    return folder


@pytest.fixture(scope="module")
def local(folder):
    return TrainedSystem.load(
        TrainedSystem.load(folder / "system.npz").recalibrated(folder / "people.csv").save(folder / "l")
    )


@pytest.fixture
def readers(shared, tmp_path):
    """Five others. The third's first file has the fourth's voice from 8 to 16 s."""
    table = write_readers(shared / "speech/test-clean", tmp_path, 5, (24,))
    mixed, other = (soundfile.read(table["path"][row])[0] for row in (4, 6))
    mixed[128000:256000] = other[-128000:]
    soundfile.write(table["path"][4], mixed, 16000)
    soundfile.write(table["path"][6], other[:-128000], 16000)
    return table


def test_two_men_with_one_officer_get_a_ratio_only_from_their_own_turns(spkbench, folder, shared, tmp_path):
    case, system, known = shared / "cases/conversation", folder / "system.npz", tmp_path / "known.npz"

    def verify(name, *options):
        words = (system, known, case / f"{name}.flac", "--population", folder / "people.csv", "--json", *options)
        return json.loads(spkbench("verify", *words).stdout)

    assert "more than one voice" in spkbench("enrol", system, case / "interview.flac", "--out", known).stderr
    whole = verify("call-other")
    assert whole["llr"] is None and whole["mismatches"][0].startswith(str(case / "interview.flac"))
    assert all(words in why for why in whole["mismatches"] for words in ("than one voice", "--turns", "--one-person"))
    stated = verify("call-other", "--one-person")
    assert stated["calibrated"] and "is stated to be one person" in stated["notes"][0]

    turns = ("--turns", case / "interview.TextGrid", "--speaker", "suspect", "--overwrite")
    assert "Warning" not in spkbench("enrol", system, case / "interview.flac", *turns, "--out", known).stderr
    report = ("--report", tmp_path / "case.html")
    other = verify("call-other", "--turns", case / "call-other.rttm", "--speaker", "caller", *report)["llr"]
    assert other < 0 and other < verify("call-suspect")["llr"]
    assert other < verify("call-suspect", "--turns", case / "call-suspect.txt", "--speaker", "caller")["llr"]
    page = report[1].read_text()
    for name in ("interview.flac", "interview.TextGrid", "call-other.flac", "call-other.rttm"):
        assert hashlib.sha256((case / name).read_bytes()).hexdigest() in page
    for words in (line.split() for line in (case / "call-other.rttm").read_text().splitlines()):
        assert f"{float(words[3]):.2f}" in page
    assert page.count("Left out: other people</td>") == 2


def test_an_enrolment_of_two_people_is_warned_of_and_gets_no_ratio(local, readers):
    first, second, other, test = readers["path"][[0, 1, 2, 9]]
    assert local.verify(local.enrol(first, second), test).calibrated
    with pytest.warns(InputWarning, match=f"{other.name} seems to be of another person"):
        speaker = local.enrol(first, other, second)
    assert "another person" in repr(local.verify(speaker, test))
    assert "another person" not in repr(local.verify(local.enrol(first, other, second, one_person=True), test))


def test_validate_gives_no_ratio_where_verify_would_give_none(local, readers, tmp_path):
    readers.to_csv(tmp_path / "readers.csv", index=False)
    trials, mixed = local.validate(tmp_path / "readers.csv").trials(), readers["segment"][4]
    has_two = (trials["model"] == mixed) | (trials["test"] == mixed)
    assert (trials["cause"].str.contains("more than one voice") == has_two).all()
    assert not local.validate(tmp_path / "readers.csv", one_person=True).trials()["cause"].str.contains("voice").any()

    wrong = readers.drop(4).assign(role=["enrol", "test", "enrol", "test", "test", "enrol", "test", "enrol", "test"])
    wrong.loc[2, "speaker"] = wrong["speaker"][0]
    wrong.to_csv(tmp_path / "wrong.csv", index=False)
    trials = local.validate(tmp_path / "wrong.csv").trials()
    assert (trials["cause"].str.contains("different people") == (trials["model"] == wrong["speaker"][0])).all()


def test_a_corpus_lists_its_second_voices_with_a_place_in_each_voice(folder, readers, tmp_path):
    pd.concat([pd.read_csv(folder / "training.csv").drop(columns="role"), readers]).to_csv(
        tmp_path / "all.csv", index=False
    )
    first = second_voices(Study(tmp_path / "all.csv")).rows[0]
    assert first["Segment"] == readers["segment"][4]
    assert sorted(8 <= int(first[column][2:4]) < 16 for column in ("Listen at", "And at")) == [False, True]


def test_the_encoder_tells_two_readers_from_one(readers, shared):
    encoder = Encoder(str(shared / "encoder/campplus.onnx")).prepared(FrontEnd())
    stage = VoiceWindows(FrontEnd(24, normalisation="none"), encoder)
    parts = [
        soundfile.read(readers["path"][row])[0][: 16000 * (16 if row == 4 else 12)] for row in (0, 1, 2, 3, 8, 9, 4)
    ]
    *others, one, two = stage.transform([Samples([each], 16000) for each in parts])
    one_voice = OneVoiceRange.of(stage, others, list("aabbc"))
    assert one_voice.spread(one).excess < 0 < one_voice.spread(two).excess


def test_the_spread_is_the_variance_between_the_two_voices():
    vectors = np.repeat([[3.0, 0], [0, 2.0]], [6, 2], axis=0)
    spread = OneVoiceRange().spread(np.column_stack([np.arange(8), vectors]))
    assert np.exp(spread.excess) == pytest.approx(np.repeat(np.eye(2), [6, 2], axis=0).var(axis=0).sum() * 8 ** (2 / 3))
    assert spread.times[0] < 6 <= spread.times[1]


def test_times_are_those_of_the_file_whatever_was_left_out(trained, people):
    assert Spread(0, np.array([1.0, 4.0])).places(np.array([[0, 2.0], [5, 6], [20, 21]])) == [3, 7]
    parts = {"taken": ((1, 4), (10, 15)), "announced": np.array([[0, 1.0]]), "other_sounds": np.array([[1, 3.0]])}
    lanes = replace(trained.enrol(people["path"][0]).recordings[0], **parts).timeline()
    assert lanes["used"].tolist() == [[2, 3], [11, 15]] and lanes["announced"].tolist() == [[1, 2]]
    assert lanes["other sounds"].tolist() == [[3, 4], [10, 11]]


@pytest.mark.parametrize(("known", "at"), [([0], 0), ([0, 1], 5)])
def test_an_announcement_is_left_out_of_both_sides(spkbench, local, folder, readers, shared, tmp_path, known, at):
    announcement = soundfile.read(sorted((shared / "speech/dev-other").rglob("*.opus"))[3], 40000, 16000)[0]
    clean, calls = readers["path"][[*known, 2]].tolist(), [tmp_path / f"call{n}.flac" for n in range(len(known) + 1)]
    for path, call in zip(clean, calls, strict=True):
        soundfile.write(call, np.insert(soundfile.read(path)[0], 16000 * at, announcement), 16000)
    assert spkbench("enrol", folder / "l", *calls[:-1], "--out", tmp_path / "k").exit_code == 0
    words = "verify", folder / "l", tmp_path / "k", calls[-1], "--json"
    answer, expected = json.loads(spkbench(*words).stdout), local.verify(local.enrol(*clean[:-1]), clean[-1])
    assert answer["calibrated"] and answer["score"] == pytest.approx(expected.score, abs=0.3)
    found = re.findall(r"call(\d).flac: a stretch [^(]*\(([\d.]+) to ([\d.]+) s", " ".join(answer["notes"]))
    np.testing.assert_allclose(np.array(found, float), [(n, at, at + 2.5) for n in range(len(calls))], atol=0.9)
    calls[0].unlink()
    assert "Enrol again from where the files are" in spkbench(*words).stderr
