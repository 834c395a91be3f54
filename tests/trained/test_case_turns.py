"""A case whose recordings are conversations."""

import itertools
import json

import numpy as np
import pytest
import soundfile

from spkbench.errors import InputError
from spkbench.runtime.folder import checksum


@pytest.fixture
def talks(people, tmp_path):
    """p00 talks to p02 in two files, in turns of 1 s. `all.rttm` says so."""
    paths, lines = people.set_index("segment")["path"], []
    for session in range(2):
        voices = [soundfile.read(paths[f"{name}-{session}"])[0][:80000].reshape(5, -1) for name in ("p00", "p02")]
        soundfile.write(tmp_path / f"talk{session}.wav", np.stack(voices, axis=1).ravel(), 16000)
        lines += [f"SPEAKER talk{session} 1 {at} 1 <NA> <NA> SPEAKER_0{at % 2} <NA> <NA>\n" for at in range(10)]
    (tmp_path / "all.rttm").write_text("".join(lines))
    return tmp_path


def test_turns_give_the_score_of_the_speakers_own_recordings(trained, saved, people, talks, spkbench):
    expected = trained.verify(trained.enrol(people["path"][0]), people["path"][1]).score
    own = {"turns": talks / "all.rttm", "speaker_label": "SPEAKER_00"}
    assert trained.verify(trained.enrol(talks / "talk0.wav", **own), talks / "talk1.wav", **own).score == expected
    options = ["--turns", talks / "all.rttm", "--speaker", "SPEAKER_00"]
    enrolled = spkbench("enrol", saved, talks / "talk0.wav", *options, "--out", talks / "known.npz")
    assert "5.0 s are taken for SPEAKER_00 alone" in enrolled.stderr
    answer = json.loads(spkbench("verify", saved, talks / "known.npz", talks / "talk1.wav", *options, "--json").stdout)
    assert answer["score"] == pytest.approx(expected)
    unnamed = spkbench("verify", saved, talks / "known.npz", talks / "talk1.wav", *options[:2])
    assert unnamed.exit_code == 1
    assert "SPEAKER_00; SPEAKER_01" in unnamed.output


def test_one_list_of_ranges_is_not_applied_to_several_files(trained, talks):
    (talks / "ranges.txt").write_text("0 5\n")
    with pytest.raises(InputError, match=r"no turns for .*talk0"):
        trained.enrol(talks / "talk0.wav", talks / "talk1.wav", turns=talks / "ranges.txt")


def test_embed_gives_a_vector_for_each_person(trained, saved, people, talks, spkbench):
    spkbench("embed", saved, talks, "--turns", talks / "all.rttm", "--out", talks / "all.npz")
    written = np.load(talks / "all.npz")
    assert written["segment"].tolist() == [f"SPEAKER_0{who}/{talks}/talk{n}.wav" for n in (0, 1) for who in (0, 1)]
    np.testing.assert_allclose(written["vectors"], trained.vectors(*people["path"][[0, 8, 1, 9]]), atol=1e-5)
    (talks / "all.rttm").write_text((talks / "all.rttm").read_text().replace("SPEAKER_00", "anna", 1))
    anna = spkbench("embed", saved, talks, "--turns", talks / "all.rttm", "--speaker", "anna", "--out", talks / "a.npz")
    assert f"None is anna. Say whose turns in {talks}/talk1.wav" in anna.stderr


def test_conversations_train_and_are_the_population_of_a_report(people, talks, tmp_path, spkbench):
    paths = people.set_index("segment")["path"]
    for folder, numbers in (("background", range(4, 10, 2)), ("population", range(10, 16, 2))):
        (tmp_path / folder).mkdir()
        for number, session in itertools.product(numbers, range(4)):
            names, talk = [f"p{number:02}", f"p{number + 1:02}"], tmp_path / folder / f"{number}-{session}.wav"
            soundfile.write(talk, np.hstack([soundfile.read(paths[f"{n}-{session}"])[0][:80000] for n in names]), 16000)
            talk.with_suffix(".txt").write_text(f"0\t5\t{names[0]}\n5\t10\t{names[1]}\n")
    background, population, system, known = (tmp_path / n for n in ("background", "population", "s.npz", "k.npz"))
    corpus = [population, "--turns", population, "--background", background, "--background-turns", background]
    run = spkbench("train", *corpus, "--components", 8, "--system", "cosine", "--out", system)
    assert run.exit_code == 0, run.output
    own = ["--turns", talks / "all.rttm", "--speaker", "SPEAKER_00"]
    spkbench("enrol", system, talks / "talk0.wav", *own, "--out", known)
    report = ["--population", population, "--population-turns", population, "--report", tmp_path / "case.html"]
    run = spkbench("verify", system, known, talks / "talk1.wav", *own, *report)
    assert "24 turns by 6 speakers in 12 files" in run.stderr and run.exit_code == 0, run.output
    page = (tmp_path / "case.html").read_text(encoding="utf-8")
    assert all(checksum(talks / name) in page for name in ("talk0.wav", "talk1.wav", "all.rttm"))
