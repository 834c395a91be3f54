from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from spkbench import Comparison, InputError, Stage, Study, load_corpus
from spkbench.corpus.folds import evaluation_folds
from spkbench.pipeline.extraction import Extractor, Listener
from spkbench.pipeline.planning import default_systems


def test_seeds_repeat_the_training_on_one_split_and_load_again(study, tmp_path):
    comparison = study.compare("cosine", "random:4+cosine", seeds=3)
    fixed, varied = comparison
    apart = [study.score(f"random:4,seed={seed}+cosine") for seed in range(3)]
    assert np.array_equal(varied.seed_scores, [each.scores for each in apart])
    assert varied.eer == pytest.approx(np.mean([each.eer for each in apart])) == pytest.approx(varied.mean_roc.eer)
    assert varied.min_dcf == pytest.approx(np.mean([each.min_dcf for each in apart]))
    assert fixed.eer_interval == pytest.approx(study.score("cosine").eer_interval)
    assert "means over 3 training seeds" in " ".join(repr(comparison).split())
    assert "cosine: Nothing in it depends on the seed" in repr(comparison)

    loaded = Comparison.load(comparison.save(tmp_path))
    assert all(np.array_equal(a.seed_scores, b.seed_scores) for a, b in zip(loaded, comparison, strict=True))
    assert loaded.table().equals(comparison.table())


def test_seeds_and_folds_decode_each_recording_once_and_keep_the_fold_from_the_ubm(voices, tmp_path, monkeypatch):
    decoded, decode = Counter(), Listener.decode
    monkeypatch.setattr(Listener, "decode", lambda self, rate: decoded.update([self.name]) or decode(self, rate))
    monkeypatch.setattr(Extractor, "key", property(lambda self: repr((self.stages, self.route)).encode().hex()))
    study = Study(voices, components=4, cache=tmp_path, workers=1)
    (result,) = study.compare("augment:channels=1+cosine", seeds=2, cross_validate=2)
    assert set(decoded.values()) == {1}
    assert not np.allclose(*result.seed_scores)
    assert set(result.units.names) == set(voices.segments["speaker"])

    # A study that was told the first fold's roles from the start gives that fold's scores, for the second seed too.
    alone = Study(evaluation_folds(voices, 2)[0], components=4, seed=1, cache=tmp_path, workers=1)
    expected = alone.score("augment:channels=1+cosine").scores
    assert np.allclose(result.repeats[0][: len(expected)], expected, atol=1e-5)


def test_no_speaker_trains_or_calibrates_the_fold_that_evaluates_them(study):
    seen = []

    class Spy(Stage):
        is_costly = False

        def fit(self, background, speakers):
            seen.append(len(speakers))
            return self

        def transform(self, data):
            return data

    evaluated = []
    for fold in study.evaluation_folds(4):
        speakers = fold.corpus.segments["speaker"]
        evaluated += list(held := set(speakers.iloc[fold.corpus.rows("evaluation")]))
        for experiment in fold.experiments("development"):
            assert not held & set(experiment.table["speaker"])
    assert sorted(evaluated) == sorted(set(study.corpus.segments["speaker"]))
    comparison = study.compare([Spy(), "cosine"], cross_validate=4)
    assert seen == [24 * 12] * 4
    assert comparison[0].targets == 32 * 12 * 11
    assert "32 speakers were evaluated in 4 folds" in comparison.notes[0]


def test_speakers_who_share_audio_stay_in_one_fold(voices):
    speakers = voices.segments["speaker"].to_numpy()
    apart = [set(speakers[fold.rows("evaluation")]) for fold in evaluation_folds(voices, 3)]
    rows = [int(np.argmax(speakers == min(fold))) for fold in apart[:2]]
    recording = np.arange(len(speakers))
    recording[rows[1]] = rows[0]
    linked = replace(voices, details=voices._details.assign(recording=recording))
    roles = [set(fold.segments["role"].iloc[rows]) for fold in evaluation_folds(linked, 3)]
    assert sorted(map(sorted, roles)) == [["background"], ["background"], ["evaluation"]]


def test_folds_keep_the_roles_enrol_and_test(voice_files):
    table = pd.read_csv(voice_files, dtype=str)
    evaluated, first = table["role"] == "evaluation", table.groupby("speaker").cumcount() == 0
    table.loc[evaluated, "role"] = np.where(first[evaluated], "enrol", "test")
    table.to_csv(path := voice_files.with_name("roles.csv"), index=False)
    corpus = load_corpus(path)
    roles = np.array([fold.segments["role"] for fold in evaluation_folds(corpus, 2)])
    for given, own in zip(corpus.segments["role"], roles.T, strict=True):
        assert sorted(own) == ["background", given]
    note = Study(corpus, components=2).compare("cosine", cross_validate=2).notes[0]
    assert "neither the role enrol nor test (18)" in note


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seeds": 0}, "seeds is 0"),
        ({"cross_validate": 1}, "at least 2"),
        ({"cross_validate": 0}, "at least 2"),
        ({"cross_validate": 3, "on": "development"}, "for the evaluation trials"),
    ],
)
def test_designs_that_cannot_work_are_refused(study, options, message):
    with pytest.raises(InputError, match=message):
        study.compare("cosine", **options)


@pytest.mark.parametrize("components", [1, 2, 16, 64])
def test_every_default_reducer_reduces(voices, components):
    study = Study(voices, components=components)
    baseline, *reduced = (study.check(system)[0].width for system in default_systems(study._runner, "evaluation"))
    assert len(reduced) == (5 if components > 1 else 0)
    assert all(width <= baseline / 2 for width in reduced)
