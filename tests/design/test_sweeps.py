import pandas as pd
import pytest

from spkbench import Comparison, InputError, Study
from spkbench.pipeline.sweep import Sweep


def test_the_best_on_development_trials_is_the_only_one_evaluated(study, monkeypatch, tmp_path):
    expected = {
        f"{m}:{G}+cosine": study.score(f"{m}:{G}+cosine", "development").eer for m in ("pca", "lda") for G in (2, 8)
    }
    best, scored, score = min(expected, key=expected.get), [], Study.score
    monkeypatch.setattr(
        Study, "score", lambda self, system, on: scored.append((system.name, on)) or score(self, system, on)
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
    assert comparison[0].scores.tolist() == [score for each in alone for score in each.scores.tolist()]
    assert comparison.sweep["chosen"].sum() == 3
    assert all(each.system in comparison[0].notes[0] for each in alone)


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
