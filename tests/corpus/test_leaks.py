"""Overlapping cuts, and re-encoded or trimmed copies, are one recording."""

import itertools

import numpy as np
import pandas as pd
import pytest
import soundfile
from click.testing import CliRunner

from spkbench import Study
from spkbench.cli import main
from spkbench.corpus import load_corpus
from spkbench.errors import InputError
from spkbench.results import Comparison

pytestmark = pytest.mark.filterwarnings("ignore:Left out")

RATE = 16000
HEADER = ("path", "speaker", "session", "sex", "start", "end")


@pytest.fixture(scope="module")
def clips(shared):
    """Four clips of 3 s from each of six readers, by the name that a folder of speakers gives them."""
    found = {}
    for number, reader in enumerate(sorted((shared / "speech/dev-clean").iterdir())[:6]):
        paths = [path for path in sorted(reader.rglob("*.opus")) if path.stat().st_size > 12_000]
        found |= {f"s{number}/{n}": soundfile.read(path, 3 * RATE)[0] for n, path in enumerate(paths[:4])}
    return found


def save(folder, clips, suffix=".wav"):
    for name, samples in clips.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(folder / f"{name}{suffix}", samples, RATE)
    return folder


def decoded(corpus):
    return Study(corpus).corpus


def meetings(corpus, split):
    names, trials = corpus.segments["segment"], zip(split.trials.model_rows, split.trials.test_rows, strict=True)
    return {(names[row], names[split.tests[test]]) for model, test in trials for row in split.models[model]}


def test_the_cases_are_refused(shared):
    with pytest.raises(InputError, match=r"0 of them with several.*40 segments share audio.*@0-5 and .*@0\.5-5\.5"):
        load_corpus(shared / "cases/leaks/overlapping-cuts.csv")
    with pytest.raises(InputError, match=r"both sides of the split in 40 cases.*@0\.1- \(background\)"):
        load_corpus(shared / "cases/leaks/cut-in-background.csv")


@pytest.fixture
def cuts(root, noise):
    """Eight speakers with three cuts of a file, each called a session. The first two overlap; the third adjoins."""
    for speaker in range(8):
        noise(root / f"{speaker}.wav", seconds=3)
    times = {"a": (0, 1), "b": (0.5, 2), "c": (1.99, 3)}
    return [(f"{s}.wav", s, session, "f", *times[session]) for s, session in itertools.product(range(8), times)]


def test_overlapping_cuts_never_meet_in_generated_trials(cuts, write):
    corpus = load_corpus(write("list.csv", [HEADER, *cuts]))
    for split in (corpus.evaluation(), *corpus.development()):
        targets = {(a[6:], b[6:]) for a, b in meetings(corpus, split) if a[0] == b[0]}
        assert targets == {pair[::way] for pair in (("0-1", "1.99-3"), ("0.5-2", "1.99-3")) for way in (1, -1)}
    assert "16 segments share audio" in corpus.notes[0]


def test_overlapping_cuts_never_meet_in_listed_trials(cuts, write):
    manifest = write("list.csv", [(*HEADER, "segment"), *((*row, f"u{row[1]}{row[2]}") for row in cuts)])
    corpus = load_corpus(manifest, trials=write("trials", ["u0a u0b", "u0a u0c", "u0b u1a", "u1a,u1c u1b"]))
    assert meetings(corpus, corpus.evaluation()) == {("u0a", "u0c"), ("u0b", "u1a")}
    assert "Left out of the trial list: 2 trials" in corpus.notes[0]


def test_a_trial_lists_background_loses_what_overlaps_the_trials(cuts, write):
    rows = [(*row, f"u{row[1]}{row[2]}") for row in [*cuts, ("0.wav", 7, "d", "f", 2.5, 3)]]
    corpus = load_corpus(write("list.csv", [(*HEADER, "segment"), *rows]), trials=write("t", ["u0a u0c", "u0a u1a"]))
    assert corpus.left_out.to_numpy().tolist() == [["u7d", "is the same audio as u0c, in part"]]


@pytest.mark.parametrize("seed", range(4))
def test_a_seeded_split_and_its_folds_keep_speakers_who_share_audio_together(root, noise, write, seed):
    rows = []
    for call, session in itertools.product(range(12), "ab"):
        noise(root / f"{call}{session}.wav", seconds=0.5)
        rows += [
            (f"{call}{session}.wav", f"{call}{who}", session, "f", n / 5, n / 5 + 0.3) for n, who in enumerate("xy")
        ]
    corpus = load_corpus(write("list.csv", [HEADER, *rows]), seed=seed)
    calls = corpus.segments["speaker"].str[:-1]
    assert calls[corpus.evaluation().tests].nunique() == 6
    for split in (corpus.evaluation(), *corpus.development()):
        assert not set(calls[split.background]) & set(calls[split.tests])
        assert all(a.partition("@")[0] != b.partition("@")[0] for a, b in meetings(corpus, split))


@pytest.mark.parametrize(("seconds", "suffix"), [(None, ".mp3"), (2, ".mp3"), (5, ".mp3"), (5, ".flac")])
def test_a_folder_of_wav_and_copies_equals_the_folder_of_wav(tmp_path, clips, protocol, seconds, suffix):
    """At 2 s the files are cut, and at 5 s they are joined."""
    clean = load_corpus(save(tmp_path, clips), segment_seconds=seconds)
    assert decoded(clean) is clean
    corpus = decoded(load_corpus(save(tmp_path, clips, suffix), segment_seconds=seconds))
    assert protocol(corpus) == protocol(clean)
    assert len(corpus.left_out) == 24
    assert corpus.left_out.to_numpy().tolist()[0] == [f"s0/0{suffix}", "is the same audio as s0/0.wav"]


def test_a_speaker_with_only_a_file_and_its_copy_is_not_evaluated(tmp_path, clips):
    clips = {name: clip for name, clip in clips.items() if name < "s3" or name.endswith("0")}
    save(tmp_path, clips, ".mp3")
    corpus = decoded(load_corpus(save(tmp_path, clips)))
    assert set(corpus.evaluation().trials.test_speakers) < {"s0", "s1", "s2"}


@pytest.mark.parametrize("seconds", [None, 5])
@pytest.mark.parametrize("start", [0, 20_000])
def test_a_copy_across_the_users_split_is_refused(tmp_path, clips, seconds, start):
    evaluated = {name: clip for name, clip in clips.items() if name < "s3"}
    others = {name: clip for name, clip in clips.items() if name >= "s3"} | {"s5/9": clips["s0/1"][start:] / 3}
    background = save(tmp_path / "other", others, ".mp3")
    with pytest.raises(InputError, match=r"both sides of the split in 1 case.*s5/.*\(background\).* s0/"):
        decoded(load_corpus(save(tmp_path / "corpus", evaluated), background=background, segment_seconds=seconds))


def test_a_trimmed_copy_is_kept_but_never_meets_its_original(tmp_path, clips):
    save(tmp_path, {f"s{n}/part": clips[f"s{n}/0"][RATE:] for n in range(6)}, ".mp3")
    corpus = decoded(load_corpus(save(tmp_path, clips)))
    met = set().union(*(meetings(corpus, split) for split in (corpus.evaluation(), *corpus.development())))
    partners = pd.Series([b[3:] for a, b in met if a.endswith("part.mp3") and a[:2] == b[:2]])
    assert set(partners) == {"1.wav", "2.wav", "3.wav"} and corpus.left_out.empty
    np.testing.assert_array_equal(partners.value_counts(), 5)


def test_check_lists_copies_and_refuses_one_across_the_split(tmp_path, clips):
    def check(*arguments):
        return CliRunner().invoke(main, ["check", str(tmp_path / "corpus"), *arguments])

    save(save(tmp_path / "corpus", clips), clips, ".mp3")
    assert "- s0/0.mp3 is the same audio as s0/0.wav" in check().output
    assert "the same audio" not in check("--no-decode").output
    refused = check(
        "--background", str(save(tmp_path / "other", {"x/1": clips["s2/1"][160:], "y/1": clips["s2/1"][::-1]}, ".ogg"))
    )
    assert refused.exit_code == 1 and "background:x/1.ogg (background) shares audio with s2/1." in refused.output


def test_a_run_scores_as_if_the_copies_were_not_there(tmp_path, clips):
    def run(*options):
        arguments = ["run", tmp_path / "corpus", "--components", 4, "--system", "cosine", *options]
        return CliRunner().invoke(main, list(map(str, arguments)))

    save(tmp_path / "corpus", clips)
    assert run("--out", tmp_path / "clean").exit_code == 0
    save(tmp_path / "corpus", clips, ".mp3")
    assert "Duplicates, used once (24)" in run("--out", tmp_path / "copies").output
    clean, copies = (next(iter(Comparison.load(tmp_path / name))).scores for name in ("clean", "copies"))
    np.testing.assert_array_equal(copies, clean)
    other = save(tmp_path / "other", {"x/1": clips["s2/1"][RATE:], "y/1": clips["s2/1"][::-1]})
    refused = run("--background", other, "--out", tmp_path / "leak")
    assert refused.exit_code == 1 and "both sides of the split" in refused.output


@pytest.fixture(scope="module")
def announcement(shared):
    return soundfile.read(sorted((shared / "speech/dev-other").rglob("*.opus"))[3], int(2.5 * RATE), RATE)[0]


@pytest.mark.parametrize(
    ("every", "seconds", "where"), [(1, None, 0), (1, 10, 0), (1, None, 3), (19, None, 0), (7, None, 2)]
)
def test_an_announcement_is_left_out_and_links_nobody(tmp_path, clips, announcement, every, seconds, where):
    def trials(corpus):
        return [meetings(corpus, split) for split in (corpus.evaluation(), *corpus.development())]

    announced = {name: np.insert(clips[name], where * RATE, announcement) for name in list(clips)[::every]}
    loaded = load_corpus(save(tmp_path, clips | announced, ".mp3"), segment_seconds=seconds)
    corpus = decoded(loaded)
    assert trials(corpus) == trials(loaded) and corpus.left_out.empty
    assert "share a stretch, such as an announcement (s0/" in corpus.notes[0]
    lost = loaded.segments["seconds"].sum() - corpus.segments["seconds"].sum()
    assert 2.4 < lost / len(announced) < 3.5  # the clips begin with a pause


def test_copies_of_announced_recordings_are_still_used_once(tmp_path, clips, announcement):
    announced = {name: np.concatenate([announcement, clip]) for name, clip in clips.items()}
    corpus = decoded(load_corpus(save(save(tmp_path, announced), {"s0/0": announced["s0/0"]}, ".mp3")))
    assert corpus.left_out.to_numpy().tolist() == [["s0/0.mp3", "is the same audio as s0/0.wav"]]
    assert "24 segments of different speakers share a stretch" in corpus.notes[0]


def test_an_announcement_does_not_spread_along_overlapping_cuts(tmp_path, clips, announcement):
    calls = {f"s{n}/call": np.concatenate([announcement, *(clips[f"s{n}/{k}"] for k in range(3))]) for n in range(6)}
    save(tmp_path, calls | {f"s{n}/other": clips[f"s{n}/3"] for n in range(6)})
    rows = [f"s{n}/call.wav,s{n},{start},{start + 6}\n" for n in range(6) for start in (0, 1, 3, 5)]
    rows += [f"s{n}/other.wav,s{n},,\n" for n in range(6)]
    (tmp_path / "list.csv").write_text("path,speaker,start,end\n" + "".join(rows))
    corpus = decoded(load_corpus(tmp_path / "list.csv"))
    seconds = corpus.segments.set_index("segment")["seconds"]
    assert corpus.left_out.empty and set(seconds.filter(like="@5-11")) == {6}
    assert seconds.filter(like="@0-6").between(2, 3.6).all()  # the pause after the announcement goes with it
