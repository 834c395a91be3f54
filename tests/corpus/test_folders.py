"""Folders of audio: published layouts, folders that are not speakers, patterns and tables of speakers."""

import itertools
import json
import shutil

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from spkbench.cli import main
from spkbench.corpus import describe, inspect_corpus, load_corpus
from spkbench.corpus.entries import Entry, RecordingList
from spkbench.corpus.layouts.folders import read_folder, why_not_speakers
from spkbench.corpus.layouts.patterns import PathPattern
from spkbench.corpus.layouts.speakers import label_speakers
from spkbench.errors import InputError

PATTERN = "{speaker}_{sentence}_{emotion}_{level}"
seeded = settings(derandomize=True, max_examples=60, deadline=None)


@pytest.fixture
def flat(tmp_path, noise):
    """Actors 1001 to 1008 with four clips each, and their table beside the folder."""
    for actor, sentence, emotion in itertools.product(range(1001, 1009), ("DFA", "IEO"), ("ANG", "SAD")):
        noise(tmp_path / f"clips/{actor}_{sentence}_{emotion}_XX.wav")
    rows = "".join(f"{actor},{actor - 980},{('Female', 'Male')[actor % 2]}\n" for actor in range(1001, 1009))
    (tmp_path / "actors.csv").write_text(f"ActorID,Age,Sex\n{rows}")
    return tmp_path / "clips"


def labels(pattern, path):
    match = (pattern := PathPattern(pattern)).match(path)
    return match and dict(zip(pattern.fields, match.groups(), strict=True))


def touch(folder, names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return folder


def test_phones_recordings_do_not_vanish(shared):
    assert len(load_corpus(shared / "cases/phones/c").segments) == 48


def test_unused_files_are_counted_and_named(root):
    touch(root, ["s0/a/1.txt", "s0/a/2.txt", "s0/a/3.txt", "s1/a/take.pcm", "s2/a/memo", "s3/.take.wav"])
    sentence = load_corpus(root).reading[-1]
    for words in ("1 .pcm (s1/a/take.pcm)", "3 .txt (s0/a/1.txt", "1 without an extension (s2/a/memo)", "1 hidden"):
        assert words in sentence
    assert "spk2gender" not in sentence


@pytest.mark.parametrize("folder", ["VCTK", "VCTK/wav48_silence_trimmed"])
def test_vctk_has_its_sexes_and_one_file_of_each_utterance(shared, folder):
    corpus = load_corpus(shared / "cases/vctk" / folder)
    assert corpus.segments.groupby("speaker")["sex"].first().value_counts().to_dict() == {"f": 6, "m": 6}
    assert len(corpus.segments) == corpus.segments["segment"].str.replace("mic2", "mic1").nunique() == 48
    assert "48 files with the same recording from another microphone" in describe(corpus)


def test_two_microphones_never_meet_in_a_listed_trial(shared, tmp_path):
    trials = ["1 p225_000_mic1 p225_000_mic2", "1 p225_000_mic1 p225_001_mic2", "0 p225_000_mic1 p228_000_mic1"]
    (tmp_path / "trials").write_text("\n".join(trials))
    corpus = load_corpus(shared / "cases/vctk/VCTK", trials=tmp_path / "trials")
    assert sorted(corpus.evaluation().trials.test_names) == ["p225_001_mic2", "p228_000_mic1"]


def test_cn_celeb_lacks_only_a_background(shared):
    folder = shared / "cases/cnceleb/CN/eval"
    report = inspect_corpus(folder, trials=folder / "lists/trials.lst")
    assert all(words in describe(report) for words in ("6 speakers", "12 target and 60 non-target, 72 trials"))
    assert ["--background" in problem for problem in report.problems] == [True]


def test_timit_is_not_read_as_dialects(tmp_path):
    entries = read_folder(touch(tmp_path, ["TRAIN/DR1/FCJF0/SA1.WAV", "TEST/DR2/MABW0/SX134.WAV"])).entries
    assert [(e.speaker, e.sex, e.role) for e in entries] == [("MABW0", "m", "test"), ("FCJF0", "f", "background")]


def test_a_trial_list_names_the_speakers_of_a_flat_folder(flat, tmp_path):
    names = sorted(path.stem for path in flat.iterdir())[:12]
    lines = [f"{int(a[:4] == b[:4])} {a} {b}\n" for a, b in itertools.combinations(names, 2)]
    (tmp_path / "trials").write_text("".join(lines))
    corpus = load_corpus(flat, trials=tmp_path / "trials", needs_background=False)
    assert (len(corpus.evaluation().trials), len(corpus.segments), corpus.segments["speaker"].nunique()) == (66, 12, 3)


@pytest.mark.parametrize(
    "folder_of",
    [
        lambda row, name: ("CremaTrain", "CremaTest", "CremaValidation")[row % 3],
        lambda row, name: ("Lernen", "Pruefen", "Rest")[row % 3],
        lambda row, name: ("alpha", "beta", "gamma")[int(name[:4]) % 3],
        lambda row, name: f"group{row % 20}",
        lambda row, name: name.split("_")[2],
    ],
)
@pytest.mark.parametrize("count", [None, 900])
def test_crema_dealt_into_folders_is_stopped_with_the_way_to_name_its_speakers(shared, folder_of, count):
    clips = sorted(path.name for path in (shared / "emotions/clips").iterdir())[:count]
    assert why_not_speakers([f"{folder_of(row, name)}/{name}" for row, name in enumerate(clips)])
    assert not why_not_speakers([f"{name[:4]}/{name}" for name in clips])
    assert not why_not_speakers([f"{name[:4]}/{name[5:]}" for name in clips])


def test_ravdess_and_audiomnist_are_not_suspected():
    takes = list(itertools.product(range(1, 25), range(1, 9), (1, 2)))
    assert not why_not_speakers([f"Actor_{s:02}/03-01-{kind:02}-01-{n:02}-{s:02}.wav" for s, kind, n in takes])
    assert not why_not_speakers([f"{s:02}/{digit}_{s:02}_{n}.wav" for s, digit, n in takes])


def test_the_pattern_that_a_refusal_offers_works(flat):
    for row, path in enumerate(sorted(flat.iterdir())):
        (folder := flat / ("CremaTrain", "CremaTest", "CremaValidation")[row % 3]).mkdir(exist_ok=True)
        path.rename(folder / path.name)
    with pytest.raises(InputError, match=r"may not be speakers.*--pattern '\{speaker\}_\*'"):
        load_corpus(flat)
    assert load_corpus(flat, pattern="{speaker}_*").segments["speaker"].nunique() == 8
    with pytest.raises(InputError, match="8 speakers on both sides"):
        load_corpus(flat, pattern="Crema{role}/{speaker}_*")


@pytest.mark.parametrize(
    "name",
    [
        lambda s, n: f"{s}/2024-0{n % 9 + 1}-1{n % 2}_{s[0]}{n}.wav",
        lambda s, n: f"{s}/REC{ord(s[0])}{n}.wav",
        lambda s, n: f"{s}/{s[0]}_sentence{n % 5}_{n}.wav",
        lambda s, n: f"{s}/sentence{n % 5}_{s}_{n}.wav",
        lambda s, n: f"{s}/video{s[0]}{n % 6}/{n}.wav",
        lambda s, n: f"test{ord(s[0])}/{n}.wav",
    ],
)
def test_ordinary_speakers_folders_are_not_suspected(name):
    assert not why_not_speakers([name(speaker, n) for speaker in ("Anna", "Bob", "Dev", "Eve") for n in range(40)])


@pytest.mark.parametrize(
    ("pattern", "path", "expected"),
    [
        ("{speaker}_*", "a/1001_DFA_XX.wav", {"speaker": "1001"}),
        ("*_{spk}.wav", "take_1_anna.WAV", {"speaker": "anna"}),
        ("{speaker}_{take}", "anna_maria_1.wav", None),
        ("{speaker:*}_{take}", "anna_maria_1.wav", {"speaker": "anna_maria", "take": "1"}),
        ("{speaker:2}*{emotion:1}{:1}", "03a01Fa.wav", {"speaker": "03", "emotion": "F"}),
        ("{Gender}\\{speaker}\\*", "x/female/anna/1.wav", {"sex": "female", "speaker": "anna"}),
        ("{speaker}/**", "anna/a/b/1.wav", {"speaker": "anna"}),
        ("{speaker}/{speaker}-*", "anna/bob-1.wav", None),
        ("{speaker} ({take}).*", "J.Doe (2).m4a", {"speaker": "J.Doe", "take": "2"}),
    ],
)
def test_patterns(pattern, path, expected):
    assert labels(pattern, path) == expected


@pytest.mark.parametrize("pattern", ["{speaker", "{speaker}{take}", "speaker_*", "{speaker:x}", "{a}" + "_*" * 20])
def test_a_faulty_pattern_is_refused(pattern):
    with pytest.raises(InputError, match="The pattern"):
        PathPattern(pattern)


@seeded
@given(
    st.lists(st.tuples(st.text("abZé019", min_size=1, max_size=5), st.sampled_from("_-/ .+(")), min_size=1, max_size=6)
)
def test_a_pattern_finds_what_was_written_by_it(parts):
    pattern = "".join(f"{{f{number}}}{joint}" for number, (_, joint) in enumerate(parts))[:-1]
    written = {f"f{number}": text for number, (text, _) in enumerate(parts)}
    assert labels(pattern, f"above/{pattern.format(**written)}.flac") == written


@seeded
@given(st.text("{}*:/_a1[\\^", max_size=10))
def test_any_text_is_a_pattern_or_is_refused(text):
    try:
        assert PathPattern("{speaker}" + text).fields[0] == "speaker"
    except InputError as error:
        assert text in str(error)


def test_a_pattern_and_a_table_label_a_flat_folder(flat):
    corpus = load_corpus(flat, pattern=PATTERN, speakers=flat.parent / "actors.csv")
    row = corpus.segments.set_index("segment").loc["1002_IEO_SAD_XX.wav"]
    assert row[["speaker", "sex", *corpus.conditions]].tolist() == ["1002", "f", "IEO", "SAD", "XX", "22"]
    assert corpus.conditions == ["sentence", "emotion", "level", "age"]
    assert load_corpus(**json.loads(json.dumps(corpus.settings))).segments.equals(corpus.segments)


def test_emotions_is_labelled_without_a_script(shared):
    listing = read_folder(shared / "emotions/clips", PathPattern(PATTERN))
    label_speakers(listing, shared / "emotions/actors.csv")
    sexes = [*{entry.speaker: entry.sex for entry in listing.entries}.values()]
    assert (len(listing.entries), len(sexes), sexes.count("f"), listing.problems) == (7442, 91, 43, [])
    assert not any(entry.fault for entry in listing.entries)


def test_files_that_do_not_match_are_named_and_too_many_stop_the_run(flat, noise):
    noise(flat / "intro.wav")
    left_out = load_corpus(flat, pattern=PATTERN).left_out.to_numpy().tolist()
    assert left_out == [["intro.wav", f"does not match the pattern {PATTERN}"]]
    with pytest.raises(InputError, match=r"51\.5 % of the corpus"):
        load_corpus(flat, pattern="{speaker}_DFA_*")
    with pytest.raises(InputError, match=r"matches no recording, such as 1001_DFA_ANG_XX\.wav"):
        load_corpus(flat, pattern="{speaker}_{rest}")


def test_a_pattern_with_folders(root, protocol):
    assert protocol(load_corpus(root, pattern="{speaker}/{session}/*")) == protocol(load_corpus(root))
    assert set(load_corpus(root, pattern="{:3}{take}").segments["take"]) == {"1", "2"}
    with pytest.raises(InputError, match="takes a in s0/ for a speaker"):
        load_corpus(root, pattern="{speaker}/*")


def test_train_and_test_folders_give_the_split(root):
    for number in range(8):
        shutil.move(root / f"s{number}", root / ("train" if number < 4 else "test") / f"s{number}")
    roles = load_corpus(root, pattern="{role}/{speaker}/{session}/*").segments.groupby("speaker")["role"].first()
    assert roles.tolist() == ["background"] * 4 + ["evaluation"] * 4


def test_a_pattern_must_agree_with_its_manifest(rows, write):
    path = write("list.csv", [("path", "speaker"), *(row[:2] for row in rows)])
    assert set(load_corpus(path, pattern="{speaker}/{session}/*").segments["session"]) == {"a", "b"}
    with pytest.raises(InputError, match="speaker is given as both s0 and a"):
        load_corpus(path, pattern="{speaker}/*")


def test_the_pattern_serves_a_background_that_it_fits(flat, root, tmp_path):
    (other := tmp_path / "other").mkdir()
    for path in flat.glob("100[5-8]*"):
        path.rename(other / path.name)
    options = {"pattern": PATTERN, "speakers": tmp_path / "actors.csv"}
    corpus = load_corpus(flat, background=other, **options)
    background = corpus.segments.iloc[corpus.rows("background")]
    assert (background["speaker"].nunique(), set(background["sex"])) == (4, {"f", "m"})
    assert len(load_corpus(flat, background=root, **options).rows("background")) == 32
    (flat / "1001_DFA_ANG_XX.wav").rename(other / "1001_DFA_ANG_XX.wav")
    with pytest.raises(InputError, match="1 speaker on both sides"):
        load_corpus(flat, background=other, **options)
    assert "taken for other people: 1001" in describe(
        load_corpus(flat, background=other, background_pattern=PATTERN, **options)
    )


def test_speakers_that_the_table_lacks_are_named(flat, tmp_path):
    def load(*rows):
        (tmp_path / "people.csv").write_text("\n".join(["No.;Code;Gender", *rows]))
        return load_corpus(flat, pattern=PATTERN, speakers=tmp_path / "people.csv")

    rows = [f"{n};100{n};{'fm'[n % 2]}" for n in range(1, 9)]
    assert "It lacks 1 speaker: 1008." in load(*rows[:7]).reading[1]
    with pytest.raises(InputError, match="lists 1001; 1002, but the speakers of the corpus are 1003"):
        load(*rows[:2])
    with pytest.raises(InputError, match="speaker 1001: sex is given as both m and f"):
        load(*rows, "1;1001;f")


@seeded
@given(st.dictionaries(st.integers(1, 999), st.sampled_from("fm"), min_size=1), st.sampled_from(",;\t"), st.booleans())
def test_a_table_of_speakers_gives_each_their_own_sex(tmp_path_factory, sexes, separator, lost_zeros):
    path = tmp_path_factory.getbasetemp() / "speakers.csv"
    rows = [(sex.upper(), str(number) if lost_zeros else f"{number:03}") for number, sex in sorted(sexes.items())]
    path.write_text("\n".join(map(separator.join, [("Gender", "Speaker ID"), *rows])))
    listing = RecordingList("", [Entry("", f"{number:03}") for number in sexes])
    label_speakers(listing, path)
    assert [entry.sex for entry in listing.entries] == list(sexes.values())


def test_search_takes_a_table_as_well_as_a_number(flat):
    options = ["--pattern", PATTERN, "--speakers", "4", "--speakers", "gone.csv"]
    assert "gone.csv is not a file" in CliRunner().invoke(main, ["search", str(flat), *options]).output
