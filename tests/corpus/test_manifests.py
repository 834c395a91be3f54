"""Manifests as toolkits and people write them: times, second labels and further columns."""

import json

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from spkbench.corpus import describe, load_corpus, read_samples
from spkbench.corpus.layouts.kaldi import read_kaldi
from spkbench.corpus.layouts.manifest import read_manifest
from spkbench.errors import InputError

seeded = settings(
    derandomize=True, max_examples=40, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture]
)


@pytest.fixture
def turns(root, noise):
    """(file, speaker, start, end) for four calls of 2 s in which two speakers take turns."""
    for call in range(4):
        noise(root / f"call{call}.wav", seconds=2)
    return [(f"call{c}.wav", f"p{c // 2 * 2 + t % 2}", t / 2, (t + 1) / 2) for c in range(4) for t in range(4)]


def cuts(listing):
    assert listing.problems == []
    return [(entry.path.rpartition("/")[2], entry.speaker, entry.start or 0, entry.end) for entry in listing.entries]


@pytest.mark.parametrize("name", ["dur.csv", "praat.tsv"])
def test_durations_and_praats_times_give_the_same_cuts(shared, name):
    folder = shared / "cases/times"
    corpus = load_corpus(folder / name)
    assert (len(corpus.segments), corpus.segments["seconds"].sum()) == (48, 48)
    assert corpus.sounds == load_corpus(folder / "ok.csv").sounds


@pytest.mark.parametrize("name", ["nemo.json", "wespeaker.list", "speechbrain.json", "speechbrain.csv"])
def test_toolkits_manifests_equal_their_folder(shared, name):
    def speakers(corpus):
        return dict(zip((sound.key for sound in corpus.sounds), corpus.segments["speaker"], strict=True))

    corpus = load_corpus(shared / "cases/manifests" / name)
    assert (len(corpus.segments), corpus.segments["seconds"].sum()) == (48, 48)
    assert speakers(corpus) == speakers(load_corpus(shared / "cases/manifests/wav"))
    assert ("in samples from stop" in corpus.reading[0]) == (name == "speechbrain.csv")


@pytest.mark.parametrize(("name", "unknown"), [("quote.tsv", 0), ("gender.tsv", 3)])
def test_common_voice(shared, name, unknown):
    segments = load_corpus(shared / "cases/common-voice" / name).segments
    assert (len(segments), segments["speaker"].nunique()) == (48, 12)
    assert segments["segment"].str.endswith(".mp3").all()
    assert segments["speaker"][segments["sex"] == ""].nunique() == unknown
    assert ('"Come in, she said.' in set(segments["sentence"])) == (name == "quote.tsv")


@pytest.mark.parametrize(
    ("headings", "cells"),
    [
        (("onset", "offset"), lambda a, b: (a, b)),
        (("offset", "duration"), lambda a, b: (a, b - a)),
        (("offset", "duration"), lambda a, b: (f"{a:E}", f"{b - a:E}")),
        (("offset", "end"), lambda a, b: (a, b)),
        (("End", "Dur"), lambda a, b: (b, b - a)),
        (("start_ms", "length (ms)"), lambda a, b: (1000 * a, 500)),
        (("start_ms", "duration"), lambda a, b: (1000 * a, 0.5)),
        (("segment_start_sample", "segment_end_sample"), lambda a, b: (16000 * a, 16000 * b)),
        (("start", "stop"), lambda a, b: (int(16000 * a), int(16000 * b))),
        (("start", "stop", "duration"), lambda a, b: (int(16000 * a), int(16000 * b), 2.0)),  # of the whole file
        (("start", "end", "duration"), lambda a, b: (int(1000 * a), int(1000 * b), 0.5)),
        (
            ("Begin Time - hh:mm:ss.ms", "Begin Time - msec", "End Time - ss.msec"),
            lambda a, b: (f"0:0:{a}", 1e3 * a, b),
        ),
    ],
)
def test_times_in_any_usual_form(turns, write, headings, cells):
    rows = [(file, speaker, *cells(start, end)) for file, speaker, start, end in turns]
    assert cuts(read_manifest(write("list.csv", [("path", "speaker", *headings), *rows]))) == turns


@pytest.mark.parametrize(
    ("headings", "cells", "message"),
    [
        (("start", "end"), lambda a, b: (int(1000 * a), int(1000 * b)), "could be milliseconds or samples"),
        (("start_frame", "end_frame"), lambda a, b: (100 * a, 100 * b), "start_frame, which looks like a time"),
        (("start", "num_samples"), lambda a, b: (a, 8000), "num_samples, which looks like a time"),
        (("time",), lambda a, b: (f"{a}-{b}",), "time, which looks like a time"),
        (("tmin", "tmax"), lambda a, b: (f"{a} sec", f"{b} sec"), "line 2: tmin is '0.0 sec'"),
        (("start", "offset"), lambda a, b: (a, b), "both a start and an offset"),
        (("start", "tmin", "end"), lambda a, b: (a, a + 0.1, b), "start and tmin give different times"),
        (("duration",), lambda a, b: (0.5,), "duration but no start.*line 2 has 0.5 for a file of 2.00 s"),
        (("Anfang", "Ende"), lambda a, b: (a, b), "several rows for one file.*Anfang; Ende"),
        (("start", "fin"), lambda a, b: (a, b), "does not say where each ends.*fin"),
    ],
)
def test_times_that_are_not_understood_stop_the_run(turns, write, headings, cells, message):
    rows = [(file, speaker, *cells(start, end)) for file, speaker, start, end in turns]
    with pytest.raises(InputError, match=message):
        load_corpus(write("list.csv", [("path", "speaker", *headings), *rows]))


def test_a_row_of_totals_is_named_and_not_used(turns, write):
    listing = read_manifest(write("list.csv", [("path", "speaker", "start", "end"), *turns, ("Total", "", 12, 20)]))
    assert cuts(listing) == turns
    assert "Line 18" in listing.reading[1]


def test_speechbrains_nested_cuts(turns, write):
    cut = [{"file": "{data_root}/" + file, "start": int(16000 * a), "stop": int(16000 * b)} for file, _, a, b in turns]
    records = {f"u{n}": {"wav": cut[n], "spk_id": turn[1]} for n, turn in enumerate(turns)}
    assert cuts(read_manifest(write("list.json", [json.dumps(records)]))) == turns


def test_samples_are_counted_at_each_files_own_rate(root, rows, write, noise):
    samples = noise(root / "phone.wav", seconds=1, rate=8000)
    table = [("path", "speaker", "start_sample", "end_sample"), *((r[0], r[1], "", "") for r in rows)]
    corpus = load_corpus(write("list.csv", [*table, ("phone.wav", "s0", 2000, 6000)]))
    np.testing.assert_array_equal(read_samples(corpus.sounds[0], 8000), samples[2000:6000, 0])


@pytest.mark.parametrize("heading", ["spk_id", "True Speaker", "label", "who"])
def test_a_second_column_of_speakers_must_agree(rows, write, heading):
    def manifest(second):
        return write("list.csv", [("path", "speaker", heading), *((row[0], row[1], second(row[1])) for row in rows)])

    assert load_corpus(manifest(str.upper)).segments["speaker"].nunique() == 8
    with pytest.raises(InputError, match=f"two columns that name speakers, speaker and {heading}"):
        load_corpus(manifest(lambda speaker: speaker.replace("s7", "s6")))


def test_a_label_that_is_no_speaker_is_not_taken_for_one(rows, write):
    path = write("list.csv", [("path", "label"), *((r[0], {"a": "happy", "b": "sad"}[r[2]]) for r in rows)])
    with pytest.raises(InputError, match=r"values under label may not be speakers.*--pattern"):
        load_corpus(path)
    segments = load_corpus(path, pattern="{speaker}/{session}/*").segments
    assert (segments["speaker"].nunique(), set(segments["label"])) == (8, {"happy", "sad"})


def test_further_columns_stay_with_their_segments_and_are_never_mixed_in_silence(root, rows, write, noise):
    for row in rows:
        noise(root / row[0], seconds=0.25)
    table = [(path, speaker, session, f"Take {path[-5]}", "007", "x") for path, speaker, session, _ in rows]
    path = write("list.csv", [("path", "speaker", "session", "Speech Style", "room", "seconds"), *table])
    corpus = load_corpus(path)
    assert corpus.conditions == ["speech_style", "room", "listed_seconds"]
    assert corpus.segments["speech_style"].tolist() == [f"Take {name[-5]}" for name in corpus.segments["segment"]]
    assert "Speech Style; room" in describe(corpus)

    def joined(**options):
        return load_corpus(path, segment_seconds=0.5, **options)

    assert "speech_style in 16" in joined().reading[-1]
    assert joined().segments[["speech_style", "room"]].drop_duplicates().to_numpy().tolist() == [["(mixed)", "007"]]
    assert joined(join_by="Speech Style").segments["speech_style"].tolist() == ["Take 1", "Take 2"] * 16
    with pytest.raises(InputError, match="conditions are: listed_seconds, room, speech_style"):
        joined(join_by="emotion")


names = st.text("abcNAé07_-", min_size=1, max_size=4).map("x{}".format)
milliseconds = st.integers(0, 10**7)
listed_cuts = st.lists(st.tuples(names, names, milliseconds, st.integers(1, 10**5)), min_size=1, max_size=6)


@seeded
@given(listed_cuts, st.sampled_from([",", ";", "\t", "lines", "list"]), st.booleans(), st.permutations(range(4)))
def test_any_form_of_a_manifest_gives_its_rows(write, listed, form, as_duration, order):
    headings = ["Audio File", "spk_id", "offset_ms", "duration (ms)" if as_duration else "END_SEC"]
    rows = [
        (f"{f}.wav", s, start, length if as_duration else (start + length) / 1000) for f, s, start, length in listed
    ]
    records = [{headings[place]: row[place] for place in order} for row in rows]
    if form in ("lines", "list"):
        path = write("list.json", [json.dumps(item) for item in (records if form == "lines" else [records])])
    else:
        path = write("list.csv", [list(records[0]), *(record.values() for record in records)], form)
    expected = [(f"{f}.wav", s, start / 1000, (start + length) / 1000) for f, s, start, length in listed]
    assert cuts(read_manifest(path)) == expected


@seeded
@given(listed_cuts, st.sampled_from([" ", "\t", "   "]), st.sampled_from(["\n", "\r\n"]))
def test_any_kaldi_directory_gives_its_cuts(root, write, listed, blank, newline):
    expected = [(f"{f}.wav", s, start / 1000, (start + length) / 1000) for f, s, start, length in listed]
    write("data/wav.scp", [(row[0], f"sox {row[0]} -t wav - |") for row in expected], blank, newline=newline)
    write("data/segments", [(f"u{n}", row[0], *row[2:]) for n, row in enumerate(expected)], blank, newline=newline)
    write("data/utt2spk", [(f"u{n}", row[1]) for n, row in enumerate(expected)], blank, newline=newline)
    assert cuts(read_kaldi(root / "data")) == expected


@seeded
@given(
    st.lists(st.sampled_from(["start", "stop", "offset", "dur", "end_ms", "sex", "role", "id", "x"]), unique=True),
    st.lists(st.text('0123456789.,:-e"f ', max_size=4), min_size=18, max_size=18),
)
def test_any_cells_give_rows_or_a_message(rows, write, headings, cells):
    body = [(*rows[n][:2], *cells[9 * n :][: len(headings)]) for n in (0, 1)]
    try:
        listing = read_manifest(write("list.tsv", [("path", "speaker", *headings), *body], "\t"))
    except InputError as error:
        assert "list.tsv" in str(error)
    else:
        assert listing.problems or len(listing.entries) == 2
        assert listing.problems or all(e.end is None or e.end > (e.start or 0) >= 0 for e in listing.entries)
