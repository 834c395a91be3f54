import itertools
import shutil

import numpy as np
import pandas as pd
import pytest
import soundfile

from spkbench.corpus import Corpus, load_corpus, read_samples
from spkbench.corpus.protocol import pairing
from spkbench.corpus.protocol.splitting import hold_out
from spkbench.errors import InputError

HEADER = ("path", "speaker", "session", "sex", "role")


def speakers(corpus, rows):
    return set(corpus.segments["speaker"].iloc[list(rows)])


def pairs(split):
    trials = zip(split.trials.model_rows, split.trials.test_rows, split.trials.target, strict=True)
    return [(split.models[model], int(split.tests[test]), bool(target)) for model, test, target in trials]


def labelled(count, speaker_count, roles, seed=0):
    random = np.random.default_rng(seed)
    who = random.integers(speaker_count, size=count)
    table = {"segment": np.arange(count).astype(str), "speaker": who.astype(str), "sex": np.array(["f", "m"])[who % 2]}
    table |= {"session": random.choice(list("abc"), count), "role": random.choice(roles, count), "seconds": 1.0}
    return Corpus("labels", pd.DataFrame(table), ())


def test_the_standard_protocol(shared):
    corpus = load_corpus(shared / "speech")
    split = corpus.evaluation()
    assert (len(split.background), len(split.tests), corpus.notes) == (1045, 792, ())
    assert (split.trials.target.sum(), (~split.trials.target).sum()) == (4320, 305060)
    sizes = corpus.segments.iloc[split.background].groupby("speaker").size()
    assert (sizes[sizes > 1].sum(), (sizes > 1).sum()) == (866, 80)
    folds = corpus.development()
    assert len(folds) == 4
    for fold in folds:
        assert sorted([*fold.background, *fold.tests]) == list(split.background)
        assert not speakers(corpus, fold.background) & speakers(corpus, fold.tests)
        assert (corpus.segments.iloc[fold.tests].groupby("speaker")["session"].nunique() > 1).all()
    held = pd.DataFrame([corpus.segments.iloc[f.tests].groupby("sex")["speaker"].nunique() for f in folds])
    assert (held.max() - held.min() <= 1).all()
    assert held.to_numpy().sum() == len(set().union(*(speakers(corpus, fold.tests) for fold in folds)))


def test_a_librispeech_reader_is_never_on_both_sides(tmp_path, noise):
    for subset, reader in (("test-clean", 1), ("test-clean", 2), ("dev-clean", 2), ("dev-clean", 3)):
        noise(tmp_path / f"{subset}/{reader}/9/{reader}-9-0000.flac")
    for source, background in ((tmp_path, None), (tmp_path / "test-clean", tmp_path / "dev-clean")):
        with pytest.raises(InputError, match=r"1 speaker on both sides.*: 2 "):
            load_corpus(source, background=background)


@pytest.mark.parametrize("seed", range(5))
def test_pairs_equal_those_of_a_plain_loop(seed):
    corpus = labelled(60, 9, ["enrol", "test", "test", "evaluation"], seed)
    table = corpus.segments
    models = [tuple(rows.index) for _, rows in table[table["role"] == "enrol"].groupby("speaker")]
    models += [(row,) for row in table.index[table["role"] == "evaluation"]]
    speaker, session, sex = (table[name].tolist() for name in ("speaker", "session", "sex"))
    expected = [
        (model, test, speaker[model[0]] == speaker[test])
        for model, test in itertools.product(models, table.index[table["role"] != "enrol"])
        if sex[model[0]] == sex[test] and all((speaker[r], session[r]) != (speaker[test], session[test]) for r in model)
    ]
    split = corpus.evaluation()
    assert sorted(pairs(split)) == sorted(expected)
    trials = split.trials
    same = trials.model_speakers[trials.model_rows] == trials.test_speakers[trials.test_rows]
    np.testing.assert_array_equal(same, trials.target)


def test_long_lists_are_sampled_keeping_the_targets(monkeypatch):
    everything = set(pairs(labelled(200, 40, ["evaluation"]).evaluation()))
    monkeypatch.setattr(pairing, "MOST_TRIALS", 3000)
    corpus = labelled(200, 40, ["evaluation"])
    sample = pairs(corpus.evaluation())
    assert len(set(sample)) == len(sample)
    assert {trial for trial in everything if trial[2]} < set(sample) < everything
    assert sum(not target for *_, target in sample) == 3000
    assert len({test for _, test, target in sample if not target}) == 200
    assert "non-target trials are a sample of 3,000 from" in corpus.notes[0]


def test_billions_of_pairs_are_never_built(monkeypatch):
    monkeypatch.setattr(pairing, "MOST_TRIALS", 1000)
    corpus = labelled(70_000, 500, ["evaluation"])
    assert len(corpus.evaluation().trials) == 2000
    assert "from 2,44" in corpus.notes[1]


def test_the_seeded_split_is_by_speaker_and_balanced_by_sex(root):
    chosen = set()
    for seed in range(5):
        corpus = load_corpus(root, seed=seed)
        split = corpus.evaluation()
        evaluated = speakers(corpus, split.tests)
        assert sorted(int(name[1]) % 2 for name in evaluated) == [0, 0, 1, 1]
        assert len(speakers(corpus, split.background) - evaluated) == 4
        assert (split.trials.target.sum(), len(split.trials)) == (4 * 8, 4 * 8 + 4 * 16)
        chosen.add(frozenset(evaluated))
    assert len(chosen) > 1


@pytest.mark.parametrize("change", ["flac", "other audio"])
def test_splits_folds_and_samples_do_not_depend_on_the_files_bytes(root, noise, monkeypatch, change):
    def trials():
        corpus = load_corpus(root)
        return [(split.background.tolist(), pairs(split)) for split in (corpus.evaluation(), *corpus.development())]

    monkeypatch.setattr(pairing, "MOST_TRIALS", 20)
    before = trials()
    for path in list(root.rglob("*.wav")):
        if change == "flac":
            soundfile.write(path.with_suffix(".flac"), *soundfile.read(path, dtype="int16"))
            path.unlink()
        else:
            noise(path)
    assert trials() == before


def test_a_file_moved_to_its_right_speaker_moves_nobody(root):
    def evaluated():
        corpora = [load_corpus(root, seed=seed) for seed in range(5)]
        return [speakers(corpus, corpus.evaluation().tests) for corpus in corpora]

    before = evaluated()
    (root / "s0/a/s0a1.wav").rename(root / "s2/a/0.wav")
    assert evaluated() == before


def test_one_speaker_fewer_moves_at_most_one_other_across_each_boundary():
    def places(corpus):
        held = hold_out(corpus.speakers_with_targets(corpus.rows("background")))
        folds = {name: n for n, fold in enumerate(corpus.development()) for name in speakers(corpus, fold.tests)}
        return set(held), folds

    whole = labelled(600, 41, ["background"])
    held, folds = places(whole)
    for gone in list(folds)[::3]:
        rest = whole.segments[whole.segments["speaker"] != gone].reset_index(drop=True)
        new_held, new_folds = places(Corpus("labels", rest, ()))
        assert len((held ^ new_held) - {gone}) <= 1
        assert sum(folds[name] != fold for name, fold in new_folds.items()) <= 3


def test_few_speakers_give_fewer_folds_or_an_error():
    assert [len(labelled(80, count, ["background"]).development()) for count in (3, 4, 6, 8)] == [1, 2, 2, 4]
    with pytest.raises(InputError, match=r"no development trials.*2 speakers"):
        labelled(80, 2, ["background"]).development()


def test_roles_are_kept_and_leaks_refused(rows, write):
    def role(speaker, session):
        return ["background", "Dev", "enroll" if session == "a" else "TEST"][min(2, int(speaker[1]) // 2)]

    rows = [(path, speaker, session, "f", role(speaker, session)) for path, speaker, session, _ in rows]
    corpus = load_corpus(write("list.csv", [HEADER, *rows]))
    split, (development,) = corpus.evaluation(), corpus.development()
    assert list(split.trials.model_names) == ["s4", "s5", "s6", "s7"]
    assert ([len(model) for model in split.models], len(split.trials)) == ([2] * 4, 4 * 8)
    assert speakers(corpus, development.tests) == {"s2", "s3"}
    assert speakers(corpus, development.background) == speakers(corpus, split.background) == {"s0", "s1"}
    with pytest.raises(InputError, match=r"on both sides.*s7 \(background and evaluation\)"):
        load_corpus(write("list.csv", [HEADER, *rows[:-1], (*rows[-1][:4], "background")]))
    with pytest.raises(InputError, match=r"no speaker to train on.*--background"):
        load_corpus(write("list.csv", [HEADER, *rows[8:]]))


def test_another_corpus_as_background_may_reuse_names_but_not_audio(root, tmp_path, noise):
    for name in ("s0/1.wav", "s0/2.wav", "s1/1.wav"):
        noise(tmp_path / "other" / name)
    corpus = load_corpus(root, background=tmp_path / "other")
    split = corpus.evaluation()
    assert (len(split.background), len(split.tests), corpus.segments["speaker"].nunique()) == (3, 32, 10)
    with pytest.raises(InputError, match=r"same audio.*both sides"):
        corpus.without_duplicates(["same", *map(str, range(33)), "same"])
    shutil.copy(root / "s3/a/s3a1.wav", tmp_path / "other/s1/2.wav")
    with pytest.raises(InputError, match=r"same audio.*both sides.*s1/2\.wav.*s3a1\.wav"):
        load_corpus(root, background=tmp_path / "other")


def test_the_same_audio_is_used_once_and_listed(root, protocol):
    clean = protocol(load_corpus(root))
    for speaker in range(8):
        (root / f"s{speaker}/c").mkdir()
        shutil.copy(root / f"s{speaker}/a/s{speaker}a1.wav", root / f"s{speaker}/c/0.wav")
    corpus = load_corpus(root)
    assert protocol(corpus) == clean
    assert corpus.left_out.to_numpy().tolist()[0] == ["s0/c/0.wav", "is the same audio as s0/a/s0a1.wav"]
    assert "Duplicates, used once (8)" in corpus.notes[0]


def test_a_copy_found_after_decoding_leaves_the_background(root):
    corpus = load_corpus(root)
    trained, tested = corpus.evaluation().background[0], corpus.evaluation().tests[0]
    digests = [str(tested if row == trained else row) for row in range(32)]
    smaller = corpus.without_duplicates(digests)
    assert smaller.left_out["name"].tolist() == [corpus.segments["segment"][trained]]
    assert len(smaller.evaluation().trials) == len(corpus.evaluation().trials)


def test_dropping_a_row_takes_only_its_own_trials(root, protocol):
    corpus = load_corpus(root)
    row = int(corpus.evaluation().tests[3])
    key, smaller = corpus.sounds[row].key, corpus.without({row: "too little speech"})
    background, trials = protocol(corpus)
    assert protocol(smaller) == (background, [trial for trial in trials if key not in (*trial[0], trial[1])])
    assert f"{corpus.segments['segment'][row]} (too little speech)" in smaller.notes[0]


def test_segments_are_joined_or_cut_within_a_session(root, noise):
    long = noise(root / "s0/c/long.wav", seconds=3.5)[:, 0]
    short = [noise(root / f"s0/d/{n}.wav", seconds=0.4)[:, 0] for n in range(4)]
    for speaker, session in itertools.product(range(8), "ab"):
        noise(root / f"s{speaker}/{session}/more.wav", seconds=0.2)
    corpus = load_corpus(root, segment_seconds=1)

    def parts(session):
        rows = corpus.segments.query("speaker == 's0' and session == @session", local_dict={"session": session}).index
        return [read_samples(corpus.sounds[row], 16000) for row in rows]

    assert [len(part) for part in parts("c")] == [16000, 16000, 16000, 8000]
    np.testing.assert_array_equal(np.concatenate(parts("c")), long)
    assert [len(part) for part in parts("d")] == [3 * 6400, 6400]
    np.testing.assert_array_equal(np.concatenate(parts("d")), np.concatenate(short))
    with pytest.raises(InputError, match="gives no segments"):
        load_corpus(root, segment_seconds=60)


def test_cuts_of_one_file_are_not_paired_when_sessions_are_unknown(tmp_path, noise):
    for number in range(8):
        noise(tmp_path / f"s{number % 4}/{number}.wav", seconds=3, rate=8000)
    assert load_corpus(tmp_path, segment_seconds=1).evaluation().trials.target.sum() == 2 * 6 * 3


def test_a_cut_is_reached_by_seeking(root, noise, monkeypatch):
    noise(root / "s0/c/long.flac", seconds=10)
    for path in root.rglob("*.wav"):
        noise(path, seconds=0.3)
    corpus = load_corpus(root, segment_seconds=1)
    decoded, read = [], soundfile.SoundFile.read
    monkeypatch.setattr(soundfile.SoundFile, "read", lambda f, n, **k: decoded.append(n) or read(f, n, **k))
    read_samples(corpus.sounds[corpus.segments["segment"].tolist().index("s0/c/part-009")], 16000)
    assert decoded == [16000]
