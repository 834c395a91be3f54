"""The same recordings give the same scores in every layout, whatever they are called and however they are ordered."""

import itertools
import shutil

import numpy as np
import pytest

from spkbench.study import Study


def chapters(subset, speakers):
    """(speaker, chapter, file) for the first speakers with several chapters: a short file from each of two."""
    readers = [sorted(reader.iterdir())[:2] for reader in sorted(subset.iterdir())]
    return [
        (chapter.parent.name, chapter.name, min(chapter.iterdir(), key=lambda path: abs(path.stat().st_size - 14_000)))
        for pair in [pair for pair in readers if len(pair) == 2][:speakers]
        for chapter in pair
    ]


def lay_out(layout, folder, recordings, seed):
    """Writes the recordings under shuffled names. Returns the corpus, and what a trial list calls each one."""
    random = np.random.default_rng(seed)
    speakers = sorted({speaker for speaker, _, _ in recordings})
    new_names = dict(zip(speakers, random.permutation(len(speakers)), strict=True))
    rows = []
    for (speaker, chapter, source), number in zip(recordings, random.permutation(len(recordings)), strict=True):
        who = new_names[speaker]
        name = {
            "librispeech": f"test-clean/{who}/{chapter}/{who}-{chapter}-{number}.opus",
            "sessions": f"{who}/{number}/take.opus",
            "speakers": f"{who}/{number}.opus",
        }.get(layout, f"audio/{number}.opus")
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, folder / name)
        rows.append((name, who, chapter, f"utt{number}"))
    shuffled = [rows[index] for index in random.permutation(len(rows))]
    if layout == "manifest":
        (folder / "list.csv").write_text(
            "path,speaker,session\n" + "".join(f"{p},{s},{c}\n" for p, s, c, _ in shuffled)
        )
    if layout == "kaldi":
        (folder / "wav.scp").write_text("".join(f"{utt} {path}\n" for path, _, _, utt in shuffled))
        (folder / "utt2spk").write_text("".join(f"{utt} {speaker}\n" for _, speaker, _, utt in shuffled))
    return folder / "list.csv" if layout == "manifest" else folder, [row[3 if layout == "kaldi" else 0] for row in rows]


def scores(layout, folder, shared, seed):
    evaluated = chapters(shared / "speech/test-clean", 4)
    corpus, names = lay_out(layout, folder / "corpus", evaluated, seed)
    trained = chapters(shared / "speech/dev-clean", 8)
    background, _ = lay_out(layout.replace("librispeech", "sessions"), folder / "other", trained, seed + 1)
    pairs = list(itertools.permutations(range(len(names)), 2))
    order = np.random.default_rng(seed).permutation(len(pairs))
    lines = [f"{int(a // 2 == b // 2)} {names[a]} {names[b]}\n" for a, b in (pairs[index] for index in order)]
    (folder / "trials").write_text("".join(lines))
    study = Study(corpus, components=16, trials=folder / "trials", background=background, cache=folder / "cache")
    return np.array([study.score(system).scores[np.argsort(order)] for system in ("cosine", "lda:4+svm")])


@pytest.fixture(scope="module")
def expected(tmp_path_factory, shared):
    return scores("sessions", tmp_path_factory.mktemp("sessions"), shared, 0)


@pytest.mark.parametrize(("seed", "layout"), list(enumerate(["librispeech", "speakers", "manifest", "kaldi"], 1)))
def test_every_layout_gives_the_same_scores(tmp_path, shared, expected, seed, layout):
    assert len(np.unique(expected[1])) == 56
    np.testing.assert_allclose(scores(layout, tmp_path, shared, seed), expected, atol=1e-5)
