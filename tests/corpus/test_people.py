"""Labels are the truth, and a speaker is one person."""

import os
import shutil

import numpy as np
import pandas as pd
import pytest

from spkbench import Study
from spkbench.corpus import corpus_from_labels, inspect_corpus, load_corpus
from spkbench.corpus.vectors import load_vectors
from spkbench.errors import InputError


@pytest.fixture
def cases(shared):
    return shared / "cases" / "labels"


def counts(corpus):
    target = corpus.evaluation().trials.target
    return int(target.sum()), int((~target).sum())


@pytest.mark.parametrize(
    ("case", "source", "options", "trials", "eer", "told"),
    [
        ("vector-cuts-overlap", "x.ark", "labels=data trials=trials", (48, 264), 14.39, "144 trials"),
        ("utt2uniq-copies", "x.ark", "labels=data background=background.ark", (648, 10692), 18.84, "altered copies"),
        ("placeholder-speaker", "vectors.csv", "background=background.ark", (144, 2112), 5.56, "N/A.*16 recordings"),
        ("enrolment-plain-list", "x.ark", "labels=utt2spk trials=trials enrolment=enrolls", (24, 264), 12.5, ""),
    ],
)
def test_the_right_error_rates(cases, case, source, options, trials, eer, told):
    files = {name: cases / case / file for name, file in (option.split("=") for option in options.split())}
    study = Study(cases / case / source, **files)
    assert counts(study.corpus) == trials
    assert 100 * study.score("cosine").eer == pytest.approx(eer, abs=0.005)
    assert pd.Series(study.corpus.notes).str.contains(told).any()


@pytest.mark.parametrize("form", ["manifest", "manifest without paths", "vector table"])
def test_overlapping_cuts_of_vectors_are_found_in_any_form(cases, tmp_path, form):
    folder = cases / "vector-cuts-overlap"
    table = pd.read_csv(folder / "data/segments", sep=" ", names=["segment", "recording", "start", "end"])
    table["speaker"], path = table["segment"].str[:3], tmp_path / "table.csv"
    if form == "vector table":
        table.join(pd.DataFrame(np.random.default_rng(0).normal(size=(96, 16))).add_prefix("v")).to_csv(
            path, index=False
        )
        corpus = load_vectors(path, trials=folder / "trials").corpus
    else:
        table.rename(columns={"recording": "path"} if form == "manifest" else {}).to_csv(path, index=False)
        corpus = corpus_from_labels(table["segment"], path, trials=folder / "trials")
    assert counts(corpus) == (48, 264)


def test_vectors_of_one_file_on_both_sides_are_a_leak(write):
    rows = [(f"u{n}", f"{n}.wav", f"p{n % 3}") for n in range(9)]
    labels = write("a.csv", [("id", "path", "speaker"), *rows])
    other = write("b.csv", [("id", "path", "speaker", "start", "end"), ("x", "4.wav", "q", 1, 2)])
    with pytest.raises(InputError, match=r"background:x .* shares audio with u4"):
        corpus_from_labels([row[0] for row in rows], labels, background_ids=["x"], background_labels=other)


@pytest.mark.parametrize("with_utt2uniq", [True, False])
@pytest.mark.parametrize("case", ["speed-copies-as-speakers", "utt2uniq-copies"])
def test_altered_copies_are_their_speaker_and_never_meet_their_original(cases, case, with_utt2uniq, tmp_path):
    data = cases / case / "data"
    shutil.copy(data / "utt2spk", tmp_path)
    corpus = load_vectors(cases / case / "x.ark", labels=data if with_utt2uniq else tmp_path).corpus
    trials, original = corpus.evaluation().trials, dict(map(str.split, (data / "utt2uniq").read_text().splitlines()))
    models, tests = trials.model_names[trials.model_rows], trials.test_names[trials.test_rows]
    assert corpus.segments["speaker"].tolist() == [original[name][:3] for name in corpus.segments["segment"]]
    assert counts(corpus) == (6 * 9 * 6, 54 * 45)
    assert not any(original[model] == original[test] for model, test in zip(models, tests, strict=True))
    assert ("utt2uniq" in corpus.reading[0]) == with_utt2uniq


def test_altered_copies_among_audio(root, noise, write):
    names = [f"s{speaker}-{take}{kind}" for speaker in range(4) for take in "ab" for kind in ("", "-reverb")]
    names += ["s0-music", "s0-noise"]  # no copies, since there is no s0
    for name in names:
        noise(root / "kaldi" / f"{name}.wav")
    write("kaldi/wav.scp", [f"{name} {name}.wav" for name in names])
    write("kaldi/utt2spk", [f"{name} {name[:2]}" for name in names])
    assert (
        counts(load_corpus(root / "kaldi", background=root / "s0", background_pattern="{speaker}/*"))[0] == 3 * 8 + 26
    )


@pytest.mark.parametrize(
    "name", ["unknown", "Unknown speaker", "UNKNOWN_2", "N/A", "?", "-", "nan", "None", "-1", "NA"]
)
def test_a_placeholder_is_no_speaker(rows, write, name):
    table = [(path, name if speaker > "s5" else speaker, session) for path, speaker, session, _ in rows]
    corpus = load_corpus(write("list.csv", [("path", "speaker", "session"), *table]))
    assert sorted(set(corpus.segments["speaker"])) == [f"s{number}" for number in range(6)]
    assert f"speaker {name} is taken to mean that nobody knows who speaks, so 8 recordings" in corpus.notes[0]


def test_a_folder_of_unknown_speakers_neither_trains_nor_is_paired(root, write):
    (root / "s7").rename(root / "unknown")
    assert "unknown" not in set(load_corpus(root).segments["speaker"])
    assert "background:unknown" not in set(
        corpus_from_labels(["a/1", "a/2", "b/1"], background_ids=["c/1", "unknown/1"]).segments["speaker"]
    )
    corpus = load_corpus(root, trials=write("trials", ["1 s0a1 s7a1", "0 s0a1 s7b1"]))
    assert corpus.evaluation().trials.target.tolist() == [True, False]
    assert corpus.segments["segment"].str.startswith("unknown").sum() == 2


@pytest.mark.parametrize("name", ["NA", "Nan", "Unkel"])
def test_real_names_are_kept(root, name):
    (root / "s7").rename(root / name)
    corpus = load_corpus(root)
    assert name in set(corpus.segments["speaker"])
    assert ("NA is taken for one person's name" in " ".join(corpus.notes)) == (name == "NA")


@pytest.mark.parametrize("prefix", ["SPEAKER_0", "spk_", "Speaker "])
def test_a_diarisers_names_are_refused(cases, tmp_path, prefix):
    text = (cases / "per-file-speaker-labels" / "turns.csv").read_text()
    (tmp_path / "turns.csv").write_text(text.replace("SPEAKER_0", prefix))
    with pytest.raises(InputError, match=f"{prefix}0.*within one recording only"):
        load_vectors(tmp_path / "turns.csv")


@pytest.mark.parametrize("names", [("A", "B"), ("0", "1"), ("agent", "customer"), ("S1", "S2")])
def test_the_parties_to_each_call_are_not_two_people(rows, write, names):
    table = [(row[0], name, side / 20, (side + 1) / 20) for row in rows for side, name in enumerate(names)]
    report = inspect_corpus(write("list.csv", [("path", "speaker", "start", "end"), *table]))
    assert "within one recording only" in report.problems[0]


def test_numbered_speakers_are_people(root):
    for number in range(8):
        (root / f"s{number}").rename(root / f"speaker_{number}")
    assert load_corpus(root).segments["speaker"].nunique() == 8


def test_an_enrolment_list_is_never_passed_over(cases, tmp_path):
    folder = cases / "enrolment-plain-list"
    names, path = (folder / "enrolls").read_text().split(), tmp_path / "enrolls"

    def models(lines):
        path.write_text("\n".join(lines))
        files = {"labels": folder / "utt2spk", "trials": folder / "trials", "enrolment": path}
        corpus = load_vectors(folder / "x.ark", **files).corpus
        return sorted(corpus.segments["segment"][row] for rows in corpus.evaluation().models for row in rows)

    assert models(["utterance", *names]) == models(f"{name} {name[:3]}" for name in names) == names
    with pytest.raises(InputError, match="enrols nothing for 1 speaker"):
        models(names[2:])


def test_the_channel_column_of_segments_counts_from_0(cases):
    folder = cases / "segments-channel-column"
    kaldi, same = (inspect_corpus(folder / name).recordings for name in ("data", "same.csv"))
    assert len(kaldi) == 32
    assert {(e.speaker, e.pieces[0].identity) for e in kaldi} == {(e.speaker, e.pieces[0].identity) for e in same}


@pytest.mark.parametrize("subfolder", ["corpus", "old/backup"])
def test_a_copy_of_the_corpus_inside_it_is_named(root, tmp_path, subfolder):
    shutil.copytree(root, tmp_path / "copy" / subfolder)
    shutil.copytree(tmp_path / "copy", root, dirs_exist_ok=True)
    with pytest.raises(InputError, match=f"{subfolder} looks like a second copy of the corpus: 32 of its 32"):
        load_corpus(root)


def test_a_drive_without_inode_numbers_is_read(root, monkeypatch):
    stat = os.stat

    def without_inode(*arguments, **options):
        found = stat(*arguments, **options)
        times = {name: getattr(found, name) for name in ("st_mtime_ns", "st_ctime_ns")}
        return os.stat_result((found[0], 0, *found[2:]), times)

    monkeypatch.setattr(os, "stat", without_inode)
    assert len(inspect_corpus(root).recordings) == 32


def test_a_moved_manifest_says_where_it_looked(rows, write, tmp_path):
    moved = write("list.csv", [("path", "speaker"), *(row[:2] for row in rows)]).rename(tmp_path / "list.csv")
    with pytest.raises(InputError) as caught:
        load_corpus(moved)
    assert f"s0a1.wav. Relative paths were tried from {tmp_path} and {tmp_path / 'clips'} and " in str(caught.value)


def test_a_remedy_is_also_given_in_the_terms_of_python(root):
    with pytest.raises(InputError, match="--pattern") as caught:
        load_corpus(root / "s0" / "a")
    advice = caught.value._render_traceback_()[1]
    assert advice.startswith("In Python, write pattern=...") and 'options = {"pattern": ...' in advice
    assert "Python" not in str(caught.value)


@pytest.mark.parametrize(
    ("headings", "written"),
    [
        (("start", "end"), str),
        (("Onset", "Offset"), str),
        (("begin", "stop"), lambda seconds: f"0:00:{seconds:02}"),
        (("start_ms", "end_ms"), lambda seconds: 1000 * seconds),
    ],
)
def test_cuts_overlap_in_any_notation_and_beside_a_whole_recording_that_is_not_used(write, headings, written):
    cuts = {"whole": (0, 20), "x": (1, 5), "y": (3, 8), "z": (10, 14)}
    values = iter(np.random.default_rng(0).normal(size=(8, 3)))
    rows = [(who + cut, who, "call", *map(written, cuts[cut]), *next(values)) for who in "ab" for cut in cuts]
    table = write("v.csv", [("id", "speaker", "recording", *headings, "v0", "v1", "v2"), *rows])
    trials = load_vectors(table, trials=write("trials", ["1 ax ay", "1 ax az", "0 ax bz"])).corpus.evaluation().trials
    assert trials.test_names[trials.test_rows].tolist() == ["az", "bz"]


def test_altered_copies_never_meet_where_their_original_is_gone():
    ids = [f"{who}-{take}-{kind}" for who in "ab" for take in (1, 2) for kind in ("reverb", "babble")]
    assert counts(corpus_from_labels(ids, {"speaker": [name[0] for name in ids]})) == (2 * 4 * 2, 8 * 4)


def test_an_interviewer_beside_numbered_people_is_left_out_and_they_are_kept(rows, write):
    table = [
        (path, who, *cut)
        for path, speaker, *_ in rows
        for who, *cut in (("Interviewer", 0, 0.05), (speaker[1], 0.05, 0.1))
    ]
    corpus = load_corpus(write("list.csv", [("path", "speaker", "start", "end"), *table]))
    assert sorted(set(corpus.segments["speaker"])) == list("01234567")


def test_roles_alone_are_no_speakers_and_nor_is_a_guess():
    with pytest.raises(InputError, match="within one recording only"):
        corpus_from_labels([f"{role}/{call}" for role in ("agent", "customer") for call in range(3)])
    corpus = corpus_from_labels(["anna/1", "anna/2", "ben/1", "ben/2", "anna?/3"])
    assert set(corpus.segments["speaker"]) == {"anna", "ben"}


@pytest.mark.parametrize(
    ("words", "kept"), [(("bona-fide", "spoof"), 16), (("real", "fake"), 16), (("defend", "attack"), 32)]
)
def test_spoofed_recordings_are_not_their_speakers(rows, write, words, kept):
    table = [(*row[:3], words[number % 2]) for number, row in enumerate(rows)]
    corpus = load_corpus(write("meta.csv", [("file", "speaker", "session", "kind"), *table]))
    assert len(corpus.segments) == kept and corpus.segments["kind"][0] == words[0]
    assert ("Left out as spoofed, by the column kind: 16 recordings." in corpus.notes) == (kept == 16)
