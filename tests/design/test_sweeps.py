import itertools

import numpy as np
import pandas as pd
import pytest

from spkbench import Comparison, InputError, Study
from spkbench.pipeline import repeats
from spkbench.pipeline.run import Runner
from spkbench.pipeline.sweep import Sweep


def test_the_best_on_development_trials_is_the_only_one_evaluated(study, monkeypatch, tmp_path):
    expected = {
        f"{m}:{G}+cosine": study.score(f"{m}:{G}+cosine", "development").eer for m in ("pca", "lda") for G in (2, 8)
    }
    best, scored, score = min(expected, key=expected.get), [], Runner.score
    monkeypatch.setattr(
        Runner,
        "score",
        lambda self, systems, on: scored.extend((s.name, on) for s in systems) or score(self, systems, on),
    )
    comparison = study.compare("cosine", "{pca,lda}:{2, 8}+cosine")
    assert [name for name, on in scored if on == "evaluation"] == ["cosine", best] == [r.system for r in comparison]
    table = comparison.sweep.set_index("system")
    assert (table["eer_percent"] / 100).to_dict() == pytest.approx(expected)
    assert table.index[table["chosen"] > 0].tolist() == [best]
    assert table[["stage", "G"]].to_numpy().tolist() == [["pca", "2"], ["pca", "8"], ["lda", "2"], ["lda", "8"]]
    lines = {trace.name: list(trace.y) for trace in comparison.sweep_plot().data if trace.mode == "lines"}
    assert lines["lda:G+cosine"] == pytest.approx([100 * expected[f"lda:{G}+cosine"] for G in (2, 8)])
    pd.testing.assert_frame_equal(Comparison.load(comparison.save(tmp_path)).sweep, comparison.sweep)
    assert len(study.compare("pca:{2,8}+cosine", on="development")) == 2


def test_each_fold_chooses_on_its_own_development_trials(study):
    sweep = "random:6,seed={1,2,3,4,5,6}+cosine"
    comparison = study.compare(sweep, cross_validate=3, names=["Random"])
    alone = [fold.compare(sweep)[0] for fold in study.evaluation_folds(3)]
    calibrated = [
        fold.score(f"{each.system}+calibrate") for fold, each in zip(study.evaluation_folds(3), alone, strict=True)
    ]
    assert comparison[0].scores.tolist() == [score for each in calibrated for score in each.scores.tolist()]
    assert comparison.sweep["chosen"].sum() == 3
    assert all(each.system in comparison[0].notes[0] for each in alone)


@pytest.mark.parametrize("seeds", [1, 2])
@pytest.mark.parametrize(
    "sweep", ["random:8,seed={1,2,3}+{distance,cosine}", "random:{9,10},seed={1,2,3}+distance{,+calibrate}"]
)
def test_folds_that_choose_unlike_scales_are_calibrated_before_they_are_pooled(study, sweep, seeds, monkeypatch):
    candidates, row, turns = list(Sweep.of(sweep).candidates), repeats._row, itertools.count()

    def in_turn(sweep, candidate, result):
        fold = next(turns) // len(candidates)
        return row(sweep, candidate, result) | {"eer_percent": float(candidate.name != candidates[fold].name)}

    monkeypatch.setattr(repeats, "_row", in_turn)
    (result,) = study.compare(sweep, cross_validate=2, seeds=seeds)
    folds = zip(study.evaluation_folds(2), candidates, strict=False)
    apart = [fold.compare(candidate, seeds=seeds)[0].eer for fold, candidate in folds]
    assert result.eer == pytest.approx(np.mean(apart), abs=0.015)
    assert result.calibrated and "differ in scale" in " ".join(result.notes)


def test_folds_whose_vectors_differ_in_length_share_no_raw_threshold():
    """Five speakers in each fold but one, which has four, so that `cap` leaves LDA one direction more there."""
    speakers, random = np.arange(19 * 12) // 12, np.random.default_rng(0)
    vectors = random.normal(size=(19, 30))[speakers] + 1.5 * random.normal(size=(len(speakers), 30))
    study, system = Study.from_vectors(vectors, speakers), "lda:30,cap+distance"
    apart = [fold.score(system) for fold in study.evaluation_folds(4)]
    assert len({each.dimension for each in apart}) == 2
    assert study.compare(system, cross_validate=4)[0].calibrated
    assert not study.compare("lda:4+distance", cross_validate=4)[0].calibrated

    fold = next(study.evaluation_folds(4))
    sizes = [len(each.trials) for each in fold.experiments("development")]
    for scores in np.split(fold.score(system, "development").scores, np.cumsum(sizes)[:-1]):
        assert (scores.mean(), scores.std()) == pytest.approx((0, 1), abs=1e-4)


@pytest.mark.parametrize(
    ("text", "settings", "last"),
    [
        ("ubm:{8,16}+laplacian:4,K={5,9}+svm", ["components", "k"], "ubm:16+laplacian:4,K=9+svm"),
        ("cosine{,+zt}", ["stage"], "cosine+zt"),
        ("fuse(pca:{2,4}+svm|lda:{2,4}+svm)", ["G 1", "G 2"], "fuse(pca:4+svm|lda:4+svm)"),
    ],
)
def test_any_setting_can_be_swept(text, settings, last):
    sweep = Sweep.of(text)
    assert sweep.settings == settings and list(sweep.candidates)[-1].name == last


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("pca:{2}+cosine", "two values or more"),
        ("pca:{2,4+cosine", "two values or more"),
        ("pca:{2,{4,8}}+cosine", "two values or more"),
        ("lda:{2,12}+cosine", "lda:12.*development folds"),
        ("random:{1,2,3,4,5,6}+" * 3 + "cosine", "216 systems"),
    ],
)
def test_a_sweep_that_cannot_run_is_refused(study, text, message):
    with pytest.raises(InputError, match=message):
        study.compare(text)
