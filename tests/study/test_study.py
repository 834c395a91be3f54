from dataclasses import replace

import numpy as np
import pytest

from spkbench import InputError, Study
from spkbench.corpus.simulated import simulate
from spkbench.errors import InputWarning
from spkbench.runtime.cache import Cache
from spkbench.runtime.parallel import reporting

SYSTEMS = [
    "svm+zt", "distance+zt", "pca:6,whiten+cosine+as:20", "gib:beta=3+distance", "isomap:5+svm", "laplacian:5+cosine",
    "ivector:10+lnorm+plda", "nap:3+wccn+cosine+s", "gmm+t",
]  # fmt: skip


@pytest.fixture(scope="module")
def study(voices):
    return Study(voices, components=16)


def test_the_default_voices_are_hard_enough_and_marked():
    result = Study().score("svm")
    assert 0.03 < result.eer < 0.2
    assert result.simulated and "simulated" in result.label


def test_the_default_comparison_uses_the_most_that_the_corpus_supports(voices):
    table = Study(voices, components=40).compare().table()
    assert table["system"].tolist() == [
        "svm",
        *(f"{m}+svm" for m in ("pca:20", "lda:17", "gib:17", "isomap:20", "laplacian:20")),
    ]
    assert table["dimension"].tolist() == [26 * width for width in (40, 20, 17, 17, 20, 20)]
    assert table["eer_percent"].max() < 35


def test_shuffled_speaker_labels_give_chance():
    corpus = Study().corpus
    segments, rows = corpus.segments.copy(), corpus.rows("evaluation")
    for column in ("speaker", "session"):
        segments.loc[rows, column] = segments.loc[np.random.default_rng(0).permutation(rows), column].to_numpy()
    shuffled = Study(replace(corpus, segments=segments.assign(sex="f")))
    for system in ("svm", "lda:20+distance+zt"):
        assert shuffled.score(system).eer == pytest.approx(0.5, abs=0.06)


def test_the_number_of_workers_changes_no_score(voices, tmp_path):
    one, three = (Study(voices, components=16, workers=count, cache=tmp_path / str(count)) for count in (1, 3))
    for system in SYSTEMS:
        np.testing.assert_allclose(one.score(system).scores, three.score(system).scores, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("system", [*SYSTEMS, "augment:speeds=1+lda:5+svm+calibrate", "isomap:5,transductive+svm"])
def test_a_trial_scores_the_same_whoever_else_is_evaluated(voices, study, system):
    """So evaluation speakers train nothing: the smaller corpus has only one of them, with one impostor."""
    fewer = simulate(background_speakers=18, evaluation_speakers=3, segment_seconds=5)
    alone, among = Study(fewer, components=16).score(system), study.score(system)
    both = alone.table().merge(among.table(), on=["model", "test"])
    assert len(both) == len(alone.scores)
    assert np.allclose(both["score_x"], both["score_y"], rtol=1e-4, atol=1e-4) != among.transductive
    assert ("transductive" in among.marks) == ("transductive" in system)


def test_development_folds_never_train_on_their_speakers_or_on_copies_of_them(study):
    evaluated = set(study.corpus.segments["speaker"].iloc[study.corpus.rows("evaluation")])
    for fold in study.experiments("development", "augment:channels=1,speeds=1+svm"):
        trained, tried = (set(fold.table["speaker"][fold.table["background"] == side]) for side in (True, False))
        assert not trained & tried and not (trained | tried) & evaluated
        assert len(fold.speakers) == 3 * len(fold.split.background)
        assert len(set(fold.speakers)) == 2 * len(trained)
    assert study.score("svm", on="development").marks == ["simulated", "development trials"]


def test_a_model_of_several_segments_is_adapted_from_their_summed_statistics(voices):
    evaluated = voices.segments["role"] == "evaluation"
    roles = np.where(voices.segments["session"].str.endswith("-0"), "enrol", "test")
    study = Study(
        replace(voices, segments=voices.segments.assign(role=np.where(evaluated, roles, "background"))), components=16
    )
    split, trials = study.corpus.evaluation(), study.corpus.evaluation().trials
    assert {len(model) for model in split.models} == {2}
    models = study.statistics.pooled(split.models).supervectors()[trials.model_rows]
    tests = study.statistics.supervectors()[split.tests][trials.test_rows]
    np.testing.assert_allclose(study.score("distance").scores, -np.linalg.norm(models - tests, axis=(1, 2)), atol=1e-4)


def test_sliced_vectors_score_like_the_smaller_system(study):
    sliced = [vectors.leading(4) for vectors in study.vectors("lda:9", on="development")]
    found = study.score_vectors(sliced, "lda:4+distance+zt", on="development")
    np.testing.assert_allclose(found.scores, study.score("lda:4+distance+zt", on="development").scores, atol=1e-4)


def test_calibration_is_good_on_speakers_that_it_never_saw():
    result = Study(components=32).score("fuse(nap:10+cosine+s|svm)")
    assert result.calibrated and result.dimension == 2 * 32 * 26
    assert result.cllr < result.min_cllr + 0.05


@pytest.mark.parametrize(
    ("system", "settings", "message"),
    [
        ("lda:18+svm", {}, "lda:18.* the limit is 17"),
        ("pca:200+svm", {}, "the limit is 107"),
        ("pca:8+pca:9+svm", {}, "the limit is 8"),
        ("pca:0+svm", {}, "at least 1"),
        ("pca:2.5+svm", {}, "whole number"),
        ("pca:g=many,cap+svm", {}, "whole number"),
        ("isomap:4,k=108+svm", {}, "largest k is 107"),
        ("laplacian:4,k=156,transductive+svm", {}, "largest k is 155"),
        ("laplacian:4,weights=hot+svm", {}, "binary, heat"),
        ("gib:4,beta=3+svm", {}, "either G or beta"),
        ("gib:beta=nan+svm", {}, "must be a number"),
        ("lda:16+svm+calibrate", {}, "development folds.* the limit is 11"),
        ("ivector:150+cosine", {}, "the limit is 107"),
        ("nap:91+cosine", {}, "the limit is 90"),
        ("plda", {"components": 200}, "Shorten the vectors"),
        ("pca:4", {}, "no scorer"),
        ("svm", {"components": 5000}, "5,000 components .* 54,000"),
    ],
)
def test_what_cannot_work_is_refused_before_any_audio_is_read(voices, tmp_path, system, settings, message):
    with pytest.raises(InputError, match=message):
        Study(voices, cache=tmp_path, **settings).compare("cosine", system)
    assert not list(tmp_path.rglob("*.npz"))


class Faulty:
    rate = 16000

    def __init__(self, key):
        self.key = key

    def blocks(self, rate):
        if self.key == "broken":
            raise InputError("x.flac is damaged")
        yield np.zeros(5 * rate, np.float32)


def test_unusable_audio_is_named_before_training_and_a_copy_never_meets_its_original(voices, tmp_path):
    sounds = list(voices.sounds)
    sounds[0], sounds[-1], sounds[-3] = Faulty("silent"), Faulty("broken"), sounds[-5]
    study = Study(replace(voices, sounds=tuple(sounds)), components=16, cache=tmp_path)
    with pytest.warns(InputWarning) as caught:
        study.experiments()
        study.variant(cepstra=10).experiments()  # it finds the same faults, and does not tell them again
    assert len(caught) == 2 and not Cache(tmp_path).path("ubms", "00").parents[1].exists()
    comparison = study.compare("cosine", "ubm:8,cepstra=8+cosine")
    causes = comparison.left_out.set_index("name")["cause"]
    assert "silent" in causes["sim000-0-0"] and "damaged" in causes["sim025-2-1"] and len(causes) == 2
    assert not set(causes.index) & set(comparison[0].trials.test_names)
    assert np.isfinite(study.statistics.supervectors()).all() and len(study.statistics) == len(sounds) - 2
    pair = voices.segments["segment"].iloc[[-5, -3]]
    assert comparison[0].table()[["model", "test"]].isin(set(pair)).sum(axis=1).max() == 1


def test_simulated_voices_take_the_same_way_as_their_files(voices, voice_files, tmp_path):
    files = Study(voice_files, components=8, cache=tmp_path / "files").compare("cosine")
    own = Study(voices, components=8, cache=tmp_path / "own").compare("cosine")
    (cut,) = (note for note in files.notes if "not speech" in note)
    assert cut in own.notes
    np.testing.assert_allclose(own[0].scores, files[0].scores, atol=1e-5)


def test_long_steps_report_progress_and_a_stopped_run_resumes(voices, tmp_path):
    def stop_half_way(label, done, total):
        if label == "Audio to frames" and done > total // 2:
            raise KeyboardInterrupt

    with reporting(stop_half_way), pytest.raises(KeyboardInterrupt):
        Study(voices, components=16, cache=tmp_path).score("svm")
    kept = {path: path.stat().st_ino for path in tmp_path.rglob("*.npz")}
    assert 0 < len(kept) < len(voices.sounds)
    labels = set()
    with reporting(lambda label, done, total: labels.add(label)):
        resumed = Study(voices, components=16, cache=tmp_path).score("pca:4+svm")
    assert {"Audio to frames", "Training the UBM", "Frames to statistics", "PCA"} <= labels
    assert all(path.stat().st_ino == written for path, written in kept.items())
    np.testing.assert_allclose(resumed.scores, Study(voices, components=16).score("pca:4+svm").scores, atol=1e-5)


def test_cap_lowers_a_whitening_to_the_directions_that_nap_leaves(study):
    capped = study.vectors("nap:10+pca:256,whole,whiten,cap")[0]
    assert capped.dimension == 108 - 1 - 10
    np.testing.assert_allclose(capped.values[:108].var(axis=0, ddof=1), 1, rtol=1e-3)
    with pytest.raises(InputError, match="vary in only 97"):
        study.vectors("nap:10+pca:100,whole,whiten")


def test_too_few_speakers_for_an_svm_and_its_cohort_are_refused_beforehand(voices, tmp_path):
    speakers = voices.segments["speaker"]

    def with_background(count):
        roles = np.where(speakers.isin(speakers.unique()[:count]), "background", "evaluation")
        return Study(replace(voices, segments=voices.segments.assign(role=roles)), components=8, cache=tmp_path)

    with pytest.raises(InputError, match=r"needs 4 background speakers.* has 3"):
        with_background(3).score("svm+zt")
    assert not list(tmp_path.rglob("*.npz"))
    assert with_background(4).score("svm+zt").eer < 0.45
    with pytest.raises(InputError, match="cohort's scores do not vary"):
        with_background(6).score("nap:30+svm+zt")


@pytest.mark.parametrize("sets", [1, 5])
def test_vectors_for_another_number_of_folds_are_refused(sets):
    speakers = np.repeat(np.arange(40), 4)
    study = Study.from_vectors(np.random.default_rng(0).normal(size=(160, 6)), speakers)
    with pytest.raises(InputError, match=rf"need 4 set\(s\) of vectors, not {sets}"):
        study.score_vectors(study.vectors((), "development")[:1] * sets, "cosine", "development")
