import json
import shutil
import unicodedata

import numpy as np
import openpyxl
import pytest
import soundfile

from spkbench.corpus import load_corpus, read_samples
from spkbench.corpus.layouts.kaldi import read_kaldi
from spkbench.corpus.layouts.pipes import read_wav_entry
from spkbench.errors import InputError

HEADER = ("path", "speaker", "session", "sex")


def samples_of(corpus, name):
    return read_samples(corpus.sounds[corpus.segments["segment"].tolist().index(name)], corpus.rate)


def test_an_empty_or_mistyped_folder_is_named_with_the_layouts(tmp_path, noise):
    (tmp_path / "empty").mkdir()
    noise(tmp_path / "flat/a.wav")
    for name in ("empty", "mistyped", "flat", "flat/a.wav"):
        with pytest.raises(InputError, match=f"{name} .*speaker/session/file.*Kaldi.*manifest"):
            load_corpus(tmp_path / name)


def test_clutter_and_odd_names_give_the_same_result_as_a_clean_folder(root, protocol):
    clean = protocol(load_corpus(root))
    for junk in (".DS_Store", "s0/a/._s0a1.wav", "s0/a/s0a1.txt", "s1/README", "__MACOSX/s0/a/x.wav", ".git/a/x.wav"):
        (root / junk).parent.mkdir(parents=True, exist_ok=True)
        (root / junk).write_text("junk")
    (root / "s0/a/s0a1.wav").rename(root / "s0/a/ZOË said.WAV")
    (root / "s1/b").rename(root / "s1/séance 2")
    (root / "s2/a/loop").symlink_to(root)
    corpus = load_corpus(root)
    assert protocol(corpus) == clean
    assert corpus.notes == ()


def test_a_wrapping_folder_is_looked_into_and_parts_are_not_taken_for_speakers(root, tmp_path, noise, protocol):
    clean = protocol(load_corpus(root))
    shutil.copytree(root, tmp_path / "vox/wav")
    assert protocol(load_corpus(tmp_path / "vox")) == clean
    for name in ("train/anna/1.wav", "train/bob/1.wav", "test/carl/1.wav", "test/dora/1.wav"):
        noise(tmp_path / "parts" / name)
    with pytest.raises(InputError, match="look like parts of a corpus: test; train"):
        load_corpus(tmp_path / "parts")


def test_unknown_sessions_and_sexes_are_said_to_flatter(tmp_path, noise):
    for number in range(12):
        noise(tmp_path / f"speaker{number % 4}/{number}.wav")
    corpus = load_corpus(tmp_path)
    assert set(corpus.segments["session"]) == {""}
    assert corpus.evaluation().trials.target.sum() == 2 * 3 * 2
    assert ["sessions" in note for note in corpus.notes if "flatter" in note] == [True, False]


def test_bad_files_are_left_out_by_name_up_to_five_percent(root, noise):
    noise(root / "s0/a/seven.wav", seconds=7 / 16000)
    soundfile.write(root / "s1/a/silent.wav", np.zeros(16000), 16000)
    (root / "s2/a/half.wav").write_bytes((root / "s2/a/s2a1.wav").read_bytes()[:2000])
    (root / "s3/a/text.wav").write_text("a transcript")
    with pytest.raises(InputError, match=r"11\.1 % of the corpus cannot be used.*seven.*silent.*half.*text"):
        load_corpus(root)
    for number in range(44):
        noise(root / f"s4/c/{number}.wav")
    corpus = load_corpus(root)
    causes = dict(corpus.left_out.to_numpy())
    assert len(corpus.segments) == 76
    for name, cause in (("s0/a/seven", "too short"), ("s1/a/silent", "silence"), ("s2/a/half", "truncated")):
        assert cause in causes.pop(f"{name}.wav")
        assert name in corpus.notes[-1]
    assert list(causes) == ["s3/a/text.wav"]
    assert "not audio" in causes["s3/a/text.wav"]
    with pytest.raises(InputError, match=r"6\.2 % of the corpus"):
        corpus.without({0: "too little speech"})


def test_one_narrow_file_lowers_the_band_and_is_named(root, noise):
    noise(root / "s0/a/studio.wav", rate=44100)
    assert (load_corpus(root).rate, load_corpus(root).notes) == (16000, ())
    noise(root / "s1/a/phone.wav", rate=8000)
    corpus = load_corpus(root)
    assert corpus.rate == 8000
    assert all(word in corpus.notes[0] for word in ("8,000 Hz", "44,100 Hz", "phone.wav"))


def test_the_user_says_which_channel(root, noise):
    call = noise(root / "s0/a/call.wav", channels=2)
    with pytest.raises(InputError, match=r"channels differ in 1 file.*call\.wav.*--channel"):
        load_corpus(root)
    corpus = load_corpus(root, channel="B")
    np.testing.assert_array_equal(samples_of(corpus, "s0/a/call.wav"), call[:, 1])
    assert len(corpus.segments) == 33
    assert load_corpus(**json.loads(json.dumps(corpus.settings))).sounds == corpus.sounds


@pytest.mark.parametrize("separator", [",", ";", "\t", " | ", "  "])
def test_a_manifest_saved_by_a_spreadsheet_equals_a_clean_one(root, rows, write, protocol, separator):
    names = {"s0": "007", "s1": "7", "s2": "NA", "s3": "1e3", "s4": "=1+1", "s5": "<b>x"}
    body = [
        (names.get(speaker, speaker), {"f": "Female", "m": "M"}[sex], path.replace("/", "\\"), session, '"a; b, c"')
        for path, speaker, session, sex in reversed(rows)
    ]
    lines = [
        "Recordings of May",
        "",
        ("Speaker", "Gender", "Path", "Session_ID", "Note"),
        *body[:5],
        [""] * 5,
        *body[5:],
    ]
    corpus = load_corpus(write("list.csv", lines, separator, encoding="utf-8-sig", newline="\r\n"))
    clean = [(path, names.get(speaker, speaker), *rest) for path, speaker, *rest in rows]
    assert protocol(corpus) == protocol(load_corpus(write("clean.csv", [HEADER, *clean])))
    assert set(corpus.segments["speaker"]) == {*names.values(), "s6", "s7"}


def test_blanks_that_look_alike_do_not_split_a_speaker(rows, write):
    blanks = {"a": " ", "b": "\N{NO-BREAK SPACE}\N{ZERO WIDTH SPACE}"}
    table = [(path, f"Anna{blanks[session]}{speaker}", session, sex) for path, speaker, session, sex in rows]
    assert load_corpus(write("list.csv", [HEADER, *table])).segments["speaker"].nunique() == 8


def test_a_workbook_equals_a_clean_manifest(root, rows, write, protocol):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet()
    for row in (["Recordings"], [], [None, *HEADER]):
        sheet.append(row)
    for path, speaker, session, sex in rows:
        sheet.append([None, path, int(speaker[1]) or 7, session, sex])
        if speaker == "s0":
            sheet.cell(sheet.max_row, 3).number_format = "000"
    book.save(root / "list.xlsx")
    corpus = load_corpus(root / "list.xlsx")
    clean = [(path, speaker[1].replace("0", "007"), *rest) for path, speaker, *rest in rows]
    assert protocol(corpus) == protocol(load_corpus(write("clean.csv", [HEADER, *clean])))
    assert {"007", "7"} < set(corpus.segments["speaker"])


def test_a_manifest_picks_channels_and_times(root, rows, write, noise):
    call = noise(root / unicodedata.normalize("NFD", "appel é.wav"), seconds=2, channels=2)
    extra = [("appel é.wav", "s0", "c", "", "A", "0,25", "1"), ("appel é.wav", "s1", "c", "", "2", "0:01.5", "")]
    corpus = load_corpus(write("list.csv", [(*HEADER, "channel", "Start (s)", "End (s)"), *rows, *extra], ";"))
    np.testing.assert_array_equal(samples_of(corpus, "appel é.wav:A@0.25-1"), call[4000:16000, 0])
    np.testing.assert_array_equal(samples_of(corpus, "appel é.wav:B@1.5-"), call[24000:, 1])
    assert set(corpus.segments["sex"]) == {"f", "m"}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("x.wav;;a;f", "line 34: speaker must be filled in"),
        ("x.wav;s0;a;femme", "line 34: sex is 'femme'"),
        ("x.wav;#N/A;a;f", "line 34: #N/A is a spreadsheet's error"),
        ("x.wav;s0;a;m", "both female and male: s0"),
        ("x.wav;s0;a;f;2;1", r"line 34: end \(1\) is not after start"),
        ("x.wav;s0;a;f;1,234;", "line 34: start is '1,234'; write 1.234 or 1234"),
        ("x.wav;s0;a;f;nan;", "line 34: start is 'nan'"),
        ("x.wav;s0;a;f;0;1;2", "line 34 has 7 cells under 6 headings"),
        ('"x.wav;s0;a;f\ny.wav;s0;a;f', "line 34, opens a quote"),
    ],
)
def test_a_bad_row_is_refused_by_line(rows, write, line, message):
    with pytest.raises(InputError, match=message):
        load_corpus(write("list.csv", [(*HEADER, "start", "end"), *rows, line], ";"))


def test_a_table_that_cannot_be_read_says_why(rows, write):
    for path, message in (
        (write("a.csv", [HEADER, *rows], encoding="utf-16-le"), "a.csv is not UTF-8"),
        (write("b.csv", rows), "b.csv has no header with the columns path and speaker"),
        (write("c.csv", [HEADER]), "c.csv has no rows"),
        (write("d.xlsx", [HEADER]), "d.xlsx is not a readable xlsx"),
        (write("e.csv", [(*HEADER, "Speaker"), *rows]), "more than one column named speaker"),
    ):
        with pytest.raises(InputError, match=message):
            load_corpus(path)


def test_a_kaldi_directory_equals_the_folder(root, rows, write, protocol):
    forms = ["{}", "sox {} -t wav -r 16000 - |", "flac -c -d -s {} |", "ffmpeg -v 8 -i {} -f wav -acodec pcm_s16le -|"]
    write("data/wav.scp", [f"u{n}\t{forms[n % 4].format(row[0])}" for n, row in enumerate(rows)])
    write("data/utt2spk", [f"u{n} {row[1]}" for n, row in enumerate(rows)], newline="\r\n")
    shutil.copy(root / "spk2gender", root / "data")
    assert protocol(load_corpus(root / "data")) == protocol(load_corpus(root))


def test_kaldi_segments_and_sides(root, write, noise):
    calls = [noise(root / f"call{n}.sph", seconds=1, channels=2, format="NIST") for n in range(4)]
    sides = [(n, side) for n in range(4) for side in "AB"]
    commands = {"A": "call{}.sph", "B": "sph2pipe -f wav -p -c 2 call{}.sph |"}
    write("wav.scp", [f"r{n}{side} {commands[side].format(n)}" for n, side in sides])
    write("reco2file_and_channel", [f"r{n}{side} call{n} {side}" for n, side in sides])
    write("segments", [f"r{n}{side}{k} r{n}{side} {('0 0.5', '0.5 -1')[k]}" for n, side in sides for k in (0, 1)])
    write("utt2spk", [f"r{n}{side}{k} {side}{n // 2}" for n, side in sides for k in (0, 1)])
    corpus = load_corpus(root)
    np.testing.assert_array_equal(samples_of(corpus, "r1A0"), calls[1][:8000, 0])
    np.testing.assert_array_equal(samples_of(corpus, "r2B1"), calls[2][8000:, 1])
    assert corpus.evaluation().trials.target.sum() == 2 * 4 * 2  # never within a call


@pytest.mark.parametrize(
    ("entry", "meaning"),
    [
        ("/a b/c.wav", ("/a b/c.wav", None)),
        ("/tools/sph2pipe_v2.5/sph2pipe -f wav -p -c 1 x.sph |", ("x.sph", 0)),
        ("sph2pipe -f wav -c2 x.sph | sox -t wav - -r 8k -t wav - |", ("x.sph", 1)),
        ("sox 'a b.flac' -b16 -t wav - remix 2 rate 16k |", ("a b.flac", 1)),
        ("ffmpeg -i x.m4a -map_channel 0.0.1 -f wav pipe:1 2>/dev/null |", ("x.m4a", 1)),
        ('ffmpeg -i x.m4a -af "pan=mono|c0=c0" -f wav - |', ("x.m4a", 0)),
    ],
)
def test_usual_pipes_are_read_as_file_and_channel(entry, meaning):
    assert read_wav_entry(entry) == meaning


def test_other_pipes_are_refused_by_line_and_never_run(root, write):
    marker = root / "was-run"
    entries = [f"touch {marker} |", f"cat x.wav; touch {marker} |", f"cat $(touch {marker}) |", "x.ark:12"]
    entries += ["sox x.wav -t wav - speed 0.9 |", "sox x.wav y.wav -t wav - |", "ffmpeg -ss 3 -i x.wav -f wav - |"]
    write("wav.scp", [f"u{n} {entry}" for n, entry in enumerate(entries)])
    write("utt2spk", [f"u{n} s" for n in range(len(entries))])
    with pytest.raises(InputError, match=r".*".join(["wav.scp has 7 lines", *(f"line {n}:" for n in range(1, 8))])):
        load_corpus(root)
    assert not marker.exists()


def test_reference_kaldi_directories(reference):
    folder = reference / "kaldi-dir"
    with pytest.raises(InputError, match=r"wav\.scp has 38 lines.*line 1: sox's option --null.*never run"):
        load_corpus(folder / "lhotse/mini_librispeech")
    entries = read_kaldi(folder / "lhotse/mini_librispeech", audio=False).entries
    assert (len(entries), sum(entry.end - entry.start for entry in entries)) == (38, pytest.approx(299.01, abs=0.01))
    entries = read_kaldi(folder / "audiomate").entries
    assert [(entry.start, entry.end) for entry in entries] == [(None, None)] * 2 + [(0, 15), (15, 25), (None, None)]
    assert entries[2].path == str(folder / "audiomate/files/wav_3.wav")
    with pytest.raises(InputError, match=r"utt-1 is in .*wav_1\.wav, which does not exist"):
        load_corpus(folder / "audiomate")
