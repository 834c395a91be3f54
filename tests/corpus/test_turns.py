"""One speaker out of a conversation."""

import hashlib
import shutil

import numpy as np
import pytest
import soundfile
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from praatio import textgrid

from spkbench.corpus import inspect_corpus, load_corpus, open_sound, read_samples
from spkbench.corpus.audio import recording
from spkbench.errors import InputError

# José is heard alone from 1 to 2.5 s and from 4 to 6 s.
TURNS = [("anna b", 0, 1), ("José", 1, 3), ("anna b", 2.5, 4), ("José", 4, 6)]
FORMS = {
    "audacity.txt": ("", "{1:.6f}\t{2:.6f}\t{0}\n\\\t100.0\t4000.0"),
    "blanks.txt": ("# who speaks", "{1} {2} {0}"),
    "elan.txt": (
        "",
        "{0}\t\t00:00:{1:06.3f}\t{1:.1f}\t00:00:{2:06.3f}\t{2:.1f}\t00:00:{3:06.3f}\t{3:.1f}\twell, {1} of them",
    ),
    "elan-participants.txt": ('"#file:///call.eaf -- Monday"\n', "tx{1}\t{0}\t{4}\t{5}\t12"),
    "elan-one-tier.txt": ("", "default\t\t{1:.1f}\t{2:.1f}\t{3:.1f}\t{0}"),
    "elan-headed.csv": ("Tier,Begin Time - msec,End Time - msec,Annotation", "{0},{4},{5},some words said"),
    "table.csv": ("file;speaker;start;duration", "call.wav;{0};{1};{3}"),
    "call.rttm": (
        ";; a comment\nSPKR-INFO call 1 <NA> <NA> <NA> unknown José <NA>",
        "SPEAKER call 1 {1} {3} <NA> <NA> {6} <NA> <NA>",
    ),
}


def lines(form, turns=TURNS):
    head, row = FORMS[form]
    rows = ((n, a, b, b - a, round(1000 * a), round(1000 * b), n.replace(" ", "_")) for n, a, b in turns)
    return [head, *(row.format(*cells) for cells in rows)]


def save_textgrid(path, tiers, form="long_textgrid", seconds=8):
    grid = textgrid.Textgrid()
    for name, entries in tiers.items():
        grid.addTier(textgrid.IntervalTier(name, entries, 0, seconds))
    grid.save(str(path), form, includeBlankSpaces=True)
    return path


@pytest.fixture
def call(root, noise):
    noise(root / "call.wav", seconds=8)
    return root / "call.wav"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("form", FORMS)
def test_each_table_gives_the_speakers_samples(call, write, form, encoding):
    path = write(form, lines(form), encoding=encoding, newline="\r\n")
    sound, samples = open_sound(call, turns=path, speaker="José"), soundfile.read(call, dtype="float32")[0]
    assert sound.turns[-4:] == (8, ((1, 2.5), (4, 6)), ((2.5, 3),), ((0, 1), (3, 4)))
    assert sound.turns.sha256 == hashlib.sha256(path.read_bytes()).hexdigest()
    np.testing.assert_array_equal(read_samples(sound, 16000), np.r_[samples[16000:40000], samples[64000:96000]])


def test_elan_with_a_column_for_each_tier(call, write):
    rows = [("Begin Time - ss.msec", "End Time - ss.msec", "anna", "ben"), (0, 2, "hi", ""), (2, 3, "yes", "no")]
    path = write("call.txt", [*rows, (3, 5, "", "bye")], "\t")
    assert open_sound(call, turns=path, speaker="ben").turns[-3:-1] == (((3, 5),), ((2, 3),))


@pytest.mark.parametrize("form", ["long_textgrid", "short_textgrid"])
@pytest.mark.parametrize(
    ("tiers", "taken"),
    [
        ({"anna": [(0, 2, "speech")], "ben": [(2, 5, "speech"), (5, 8, "sil")], "notes": [(3, 4, "loud")]}, "tiers"),
        ({"words": [(0, 1, "so"), (3, 4, "no")], "Speaker": [(0, 2, "anna"), (2, 5, "ben")]}, "tier Speaker"),
        ({"Mary": [(0, 2, "anna"), (2, 5, "ben ")]}, "labels"),
        ({"anna - words": [(0, 2, "so")], "ben - words": [(2, 5, "no")], "ben - phones": [(2, 3, "n")]}, "tiers"),
        ({"ben": [(2, 5, "I never said any of that")]}, "tiers"),
    ],
)
def test_a_textgrid_names_speakers_by_tiers_or_by_labels(call, tiers, taken, form):
    turns = open_sound(call, turns=save_textgrid(call.with_suffix(".TextGrid"), tiers, form), speaker="ben").turns
    assert (turns.used, turns.overlaps) == (((2, 5),), ())
    assert f"{taken}: " in turns.reading


@pytest.mark.parametrize(
    "text", ["1 2.5\n4 6", "1-2.5\n4-6", "0:01 - 0:02.5\n0:04 - 0:06", "start;end\n1;2,5\n4;6", None]
)
def test_plain_ranges(call, write, text):
    turns = write("ranges.txt", [text]) if text else "1-2.5, 4-5,4.5-6"
    assert open_sound(call, turns=turns).turns.used == ((1, 2.5), (4, 6))


def test_the_conversations(shared):
    def used(audio, turns, speaker):
        return open_sound(folder / f"{audio}.flac", turns=folder / turns, speaker=speaker).turns.used

    folder, alternate = shared / "cases/conversation", tuple((start, start + 3) for start in range(3, 30, 6))
    assert used("interview", "interview.TextGrid", "suspect") == alternate
    assert used("interview", "interview-tiers.TextGrid", "suspect") == used("interview", ".", "suspect") == alternate
    assert used("call-other", "call-other.rttm", "caller") == alternate[:4]
    assert used("call-suspect", "call-suspect.txt", None) == ((6, 12), (18, 24))
    for audio, turns, speaker, message in (
        ("interview", "interview.TextGrid", None, "the labels: officer; suspect. Say whose"),
        ("interview", "interview-tiers.TextGrid", "caller", "the tiers: officer; suspect. None is caller"),
        ("call-suspect", "call-other.rttm", "caller", "no turns for .*call-suspect.flac, only for call-other"),
        ("call-other", "call-suspect.txt", "caller", "no turns for .*call-other.flac, only for call-suspect"),
        ("call-other", "interview-tiers.TextGrid", "suspect", "ends at 30 s, but .* lasts 24.00 s"),
    ):
        with pytest.raises(InputError, match=message):
            used(audio, turns, speaker)


def test_turns_that_cannot_be_right_are_refused(call, write):
    for turns, message in (
        (write("a.txt", ["1\t2\ta", "5\t3\ta", "x\t7\ta"]), r"2 lines to correct: line 2: end \(3\) is before.*line 3"),
        (write("b.txt", ["1\t2\ta", "5\t30\tb"]), "ends at 30 s"),
        (write("c.txt", ["1\t2\ta", "0\t3\tb"]), "no stretch in which that person speaks alone"),
        (write("h.csv", ["speaker,start,end", ",1,2"]), "unlabelled. None is a"),
        (write("d.txt", []), "holds no turns"),
        (write("e.TextGrid", ["text"]), "not a whole TextGrid"),
        (save_textgrid(call.with_name("f.TextGrid"), {"a": [(0, 1, "x")]}, seconds=5), "made for 5 s of audio"),
        (write("g.eaf", ["<xml/>"]), "tab-delimited"),
        ("1-2, 5-3", "each end must come after its start"),
        ("1-2, 3-5", "name nobody. If all are a's, leave out --speaker"),
        (None, "Give that with --turns"),
    ):
        with pytest.raises(InputError, match=message):
            open_sound(call, turns=turns, speaker="a")


@settings(max_examples=30, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.sampled_from("ab"), st.integers(0, 79), st.integers(1, 30)), max_size=12))
def test_any_turns_give_the_samples_that_are_the_speakers_alone(call, write, tenths):
    tenths = [("a", 0, 1), *((name, max(1, start), min(80, max(1, start) + length)) for name, start, length in tenths)]
    heard = {name: np.zeros(128_000, bool) for name in "ab"}
    for name, start, end in tenths:
        heard[name][1600 * start : 1600 * end] = True
    path = write("call.rttm", lines("call.rttm", [(name, start / 10, end / 10) for name, start, end in tenths]))
    expected = soundfile.read(call, dtype="float32")[0][heard["a"] & ~heard["b"]]
    np.testing.assert_array_equal(read_samples(open_sound(call, turns=path, speaker="a"), 16000), expected)


def test_a_file_is_decoded_once_for_all_its_turns(call, monkeypatch):
    starts, decode = [], recording.decode
    monkeypatch.setattr(recording, "decode", lambda *given: starts.append(given[2]) or decode(*given[:4], 7000))
    samples = read_samples(open_sound(call, turns="1-1.01, 2-3, 7-8"), 16000)
    assert starts == [16000]
    expected = soundfile.read(call, dtype="float32")[0][np.r_[16000:16160, 32000:48000, 112000:128000]]
    np.testing.assert_array_equal(samples, expected)


def test_rttm_can_name_the_sides_of_a_call(root, noise, write):
    samples = noise(root / "two sides.wav", seconds=2, channels=2)
    rows = [f"SPEAKER two_sides {side + 1} {side} 1 <NA> <NA> {name} <NA> <NA>" for side, name in enumerate("xy")]
    sound = open_sound(root / "two sides.wav", turns=write("all.rttm", rows), speaker="y")
    np.testing.assert_array_equal(read_samples(sound, 16000), samples[16000:, 1])


def test_the_meetings_are_read_as_they_are(shared):
    folder = shared / "meetings"
    corpus = load_corpus(folder, turns=folder / "turns.rttm")
    seconds = corpus.segments.set_index("segment")["seconds"]
    assert seconds["MÉO069/trn03.flac"] == pytest.approx(30 - 1.184)
    assert seconds["FEE083/trn06.flac"] == pytest.approx(8.856 - 3.218 + 0.648 + 16.476 - 0.557)
    assert "63 turns by 21 speakers in 9 files" in corpus.reading[0]
    assert set(corpus.evaluation().trials.test_speakers) == {"FEE083", "FEE087"}
    assert load_corpus(folder, turns=folder).segments.equals(corpus.segments)


@pytest.fixture
def talks(tmp_path, noise):
    """Eight conversations in two subfolders, of which p0 to p7 each join two, and a table of turns for each."""
    for number in range(8):
        path = tmp_path / "talks" / f"room{number % 2}" / f"talk{number}.wav"
        noise(path, seconds=6)
        people = [f"p{number}", f"p{(number + 1) % 8}"]
        path.with_suffix(".txt").write_text("".join(f"{at}\t{at + 1}\t{people[at % 2]}\n" for at in range(6)))
    return tmp_path / "talks"


def test_a_corpus_of_conversations(talks, tmp_path):
    (talks / "spk2gender").write_text("".join(f"p{number} f\n" for number in range(8)))
    corpus = load_corpus(talks, turns=talks)
    table = corpus.segments
    assert (len(table), table["speaker"].nunique(), set(table["seconds"]), set(table["sex"])) == (16, 8, {3}, {"f"})
    assert corpus.evaluation().trials.target.sum() == 8
    assert not any("not used" in sentence for sentence in corpus.reading)
    (talks / "list.csv").write_text("path\n" + "\n".join(map(str, talks.rglob("*.wav"))))
    assert sorted(each.key for each in load_corpus(talks / "list.csv", turns=talks).sounds) == sorted(
        each.key for each in corpus.sounds
    )
    cut = load_corpus(talks, turns=talks, segment_seconds=1.5)
    whole = [read_samples(corpus.sounds[row], 16000) for row in np.flatnonzero(table["speaker"] == "p3")]
    parts = [read_samples(cut.sounds[row], 16000) for row in np.flatnonzero(cut.segments["speaker"] == "p3")]
    np.testing.assert_array_equal(np.reshape(whole, (4, 24000)), parts)


def test_a_manifests_speaker_keeps_only_their_own_turns(talks):
    rows = [f"room{n % 2}/talk{n}.wav,p{(n + n % 2) % 8}\n" for n in range(8)]
    (talks / "list.csv").write_text("path,speaker\n" + "".join(rows))
    found = inspect_corpus(talks / "list.csv", turns=talks).recordings
    assert [(entry.speaker, entry.turns.used[0]) for entry in found[:2]] == [("p0", (0, 1)), ("p2", (1, 2))]
    assert len(found) == 8
    (talks / "list.csv").write_text("path,speaker\n" + "".join(rows).replace("p4", "anna"))
    with pytest.raises(InputError, match=r"talk3.wav is anna.*p3; p4"):
        load_corpus(talks / "list.csv", turns=talks)


def test_a_corpus_refuses_a_diarisers_names_and_turns_without_audio(talks):
    rows = [f"SPEAKER talk{n // 2} 1 {n % 2 * 3} 3 <NA> <NA> speaker_{n % 2} <NA> <NA>\n" for n in range(18)]
    (talks.parent / "all.rttm").write_text("".join(rows))
    with pytest.raises(InputError, match=r"(?s)1 file that the corpus lacks: talk8.*within one recording only"):
        load_corpus(talks, turns=talks.parent / "all.rttm")
    shutil.copy(talks.parent / "all.rttm", talks)
    with pytest.raises(InputError, match="Keep one"):
        load_corpus(talks, turns=talks)


def test_the_cuts_of_a_conversation_are_one_recording_session(talks):
    rows = [f"room{n % 2}/talk{n}.wav,{start},{start + 3}\n" for n in range(8) for start in (0, 3)]
    (talks / "list.csv").write_text("path,start,end\n" + "".join(rows))
    trials = load_corpus(talks / "list.csv", turns=talks).evaluation().trials
    assert trials.target.sum() == 4 * 4 * 2  # four people's four cuts, each against the two of the other file


@pytest.mark.parametrize("name", ["Interviewer", "Speaker 2"])
def test_an_interviewer_is_not_taken_for_one_person(talks, name):
    for path in talks.rglob("*.txt"):
        path.write_text(path.read_text().replace("p0", name))
    corpus = load_corpus(talks, turns=talks)
    assert sorted(set(corpus.segments["speaker"])) == [f"p{number}" for number in range(1, 8)]
    assert any(f"{name} is taken to mean that nobody knows" in note for note in corpus.notes)


@pytest.mark.parametrize("label", ["anna+ben", "ben & anna", "anna, ben"])
def test_a_label_of_two_names_is_an_overlap_and_no_third_person(call, write, label):
    turns = open_sound(
        call, turns=write("call.txt", ["0\t2\tanna", f"2\t3\t{label}", "3\t5\tben"]), speaker="ben"
    ).turns
    assert (turns.used, turns.overlaps) == (((3, 5),), ((2, 3),))
    assert turns.reading.endswith(": anna; ben.")
