"""The choice among a named system's candidates. Small stand-ins for the candidates keep it quick."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from spkbench import InputError, Study, TrainedSystem
from spkbench.corpus.simulated import simulate
from spkbench.pipeline import Experiment, choice, run
from spkbench.pipeline.named import NAMED_SYSTEMS, SystemSettings

WEAK = SystemSettings(8, ("cepstra=13",), "random:1,whole", "cosine", "")
GOOD = replace(WEAK, reduction="nap:3")
TOO_LARGE = replace(WEAK, reduction="lda:99")


@pytest.fixture
def offer(monkeypatch):
    return lambda *candidates: monkeypatch.setitem(NAMED_SYSTEMS, "best", candidates)


@pytest.mark.parametrize("candidates", [(TOO_LARGE, WEAK, GOOD), (GOOD, WEAK)])
def test_the_best_candidate_that_can_run_is_scored_and_reported(voices, offer, candidates):
    offer(*candidates)
    study = Study(voices)
    named, plain = comparison = study.compare("best", GOOD.notation)
    np.testing.assert_array_equal(named.scores, plain.scores)
    assert comparison.settings["named_systems"] == {"best": GOOD.notation}
    assert named.notes == (f"The development trials chose {GOOD.notation}.",)
    assert "flatter" in study.score("best", "development").notes[-1]
    assert study.vectors("best")[0].dimension == 8 * 26


@pytest.mark.parametrize("speakers", [1, 6, 16, 29, 30, 60])
def test_a_lead_must_be_clear_with_few_speakers_or_unnormalised_features(speakers):
    from scipy.stats import ttest_1samp

    unnormalised = replace(GOOD, front_ends=("normalisation=none",))
    for lead in np.linspace(-1, 2, 31):
        leads = pd.Series(np.random.default_rng(speakers).normal(lead, 1, speakers))
        clear = speakers > 1 and ttest_1samp(leads, 0).confidence_interval().low > 0
        assert choice._is_trusted(unnormalised, leads, False) == clear
        assert choice._is_trusted(GOOD, leads, True) == (clear or speakers >= 30)


def test_across_sessions_unnormalised_features_must_allow_for_a_change_of_microphone():
    unnormalised, leads = replace(GOOD, front_ends=("normalisation=none",)), pd.Series(np.linspace(0.05, 0.15, 15))
    assert choice._is_trusted(unnormalised, leads, False) and not choice._is_trusted(unnormalised, leads, True)
    assert choice._is_trusted(unnormalised, leads + 0.3, True)


@pytest.mark.parametrize(("spread", "winner"), [(0.4, 0), (0.06, 1)])
def test_the_first_candidate_stays_unless_another_leads_clearly(voices, offer, monkeypatch, spread, winner):
    """The second leads by 0.05 bits over 12 speakers, which is 0.4 or 2.8 standard errors."""
    offer(*(candidates := (GOOD, replace(GOOD, reduction="nap:4"))))
    costs = iter([(0.35, pd.Series([0.35] * 12)), (0.3, pd.Series(0.3 + np.resize([-spread, spread], 12)))] * 4)
    monkeypatch.setattr(choice, "_costs", lambda *given: next(costs))
    assert Study(voices).choice("best") == candidates[winner]


def test_no_other_candidate_inherits_the_place_of_a_first_that_was_dropped(voices, offer, monkeypatch):
    offer(WEAK, GOOD, cheapest := replace(GOOD, reduction="nap:4"))
    noisy = pd.Series(0.42 + np.resize([-0.4, 0.4], 12))
    costs = iter([(0.35, pd.Series([0.35] * 12)), *[(0.42, noisy), (0.3, pd.Series([0.3] * 12))] * 4])
    monkeypatch.setattr(choice, "_costs", lambda *given: next(costs))
    assert Study(voices).choice("best") == cheapest


def test_front_ends_are_fused_with_equal_weights_also_after_saving_and_recalibrating(voices, offer, tmp_path):
    offer(both := replace(GOOD, front_ends=("cepstra=13", "cepstra=3"), equal_weights=True))
    study = Study(voices)
    named, written, free = study.compare("best", both.notation, f"fuse({'|'.join(both.parts)})")
    assert both.notation.endswith("+calibrate:equal") and np.array_equal(named.scores, written.scores)
    assert not np.allclose(named.scores, free.scores, atol=0.05)
    loaded = TrainedSystem.load(study.train("best").save(tmp_path / "best.npz"))
    others = simulate(background_speakers=6, evaluation_speakers=6, segment_seconds=3, seed=7)
    again = loaded.recalibrated(others, distinct_names=True)
    assert all(each.equal for system in (loaded, again) for each in system.calibrator.calibrations)


def test_bounds_from_few_speakers_leave_the_order_of_the_scores(shared):
    raw, ratios = Study(shared / "speech/dev-other", components=32).compare("svm", "svm+calibrate")
    low, high = ratios.bounds
    assert low <= ratios.scores.min() and ratios.scores.max() <= high
    assert np.mean(ratios.scores[ratios.trials.target] < low + 1e-4) > 2 * raw.eer  # these would tie with impostors
    assert (ratios.eer, ratios.min_dcf) == pytest.approx((raw.eer, raw.min_dcf), abs=0.003)


def test_the_cost_is_the_cllr_of_logistic_regression(voices):
    from sklearn.linear_model import LogisticRegression

    from spkbench.metrics import cllr

    result = Study(voices, components=8).score("cosine", "development")
    scores, target = result.scores[:, None].astype(float), result.trials.target
    ratios = LogisticRegression(C=1e9, class_weight="balanced").fit(scores, target).decision_function(scores)
    assert choice._costs(scores, result.trials)[0] == pytest.approx(cllr(ratios, target), rel=0.01)


def test_checking_scores_nothing_and_choosing_scores_no_evaluation_speaker(voices, offer, monkeypatch):
    offer(WEAK, GOOD)
    scored, usual = [], Experiment.scores
    monkeypatch.setattr(Experiment, "scores", lambda self, chain: scored.append(self) or usual(self, chain))
    study = Study(voices)
    study.check("best")
    assert not scored
    study.choice("best")
    rows = {row for experiment in scored for row in experiment.table["corpus_row"]}
    assert rows == set(voices.rows("background"))
    assert len(scored) < 2 * len(voices.development())  # the hopeless candidate was spared some folds


def test_each_fold_chooses_on_its_own_background(voices, offer, monkeypatch):
    offer(WEAK, GOOD)
    study, backgrounds = Study(voices), []
    assert study.choice("best") == GOOD

    def in_turn(candidates, score, dataset):
        backgrounds.append(set(dataset.corpus.rows("background")))
        return list(candidates)[len(backgrounds) - 1]

    monkeypatch.setattr(run, "choose", in_turn)
    comparison = study.compare("best", cross_validate=2)
    assert len(backgrounds) == 2 and not backgrounds[0] & backgrounds[1]
    assert comparison.settings["named_systems"] == {"best": f"{WEAK.notation} or {GOOD.notation}"}


def test_unnormalised_features_bring_a_caution_where_sessions_are_unknown(voices, offer, tmp_path):
    offer(plain := replace(GOOD, front_ends=("normalisation=none",)))
    assert "microphones" not in " ".join(Study(voices).score("best").notes)
    study = Study(replace(voices, segments=voices.segments.assign(session="")))
    assert "microphones" in study.score("best").notes[-1]
    saved = repr(TrainedSystem.load(study.train("best").save(tmp_path / "best.npz")))
    assert plain.notation in saved and "microphones" in saved


@pytest.mark.parametrize("name", NAMED_SYSTEMS)
def test_a_background_without_development_trials_is_refused_by_name(name):
    with pytest.raises(InputError, match=f"^{name}.*no development trials"):
        Study(simulate(background_speakers=2, evaluation_speakers=4)).check(name)


def test_a_choice_on_few_speakers_is_said_to_be_rough(offer):
    offer(WEAK, GOOD)
    study = Study(simulate(background_speakers=4, evaluation_speakers=4, segment_seconds=3))
    assert "only 4 speakers" in study.score("best").notes[-1]


def test_the_named_systems_beat_the_baseline_on_a_small_background(voices):
    baseline, best, compact, fused = Study(voices).compare("svm", "best", "compact", "fuse(compact|cosine)")
    assert best.eer < baseline.eer and compact.eer < baseline.eer
    assert compact.bytes == 1024 and fused.bytes == 1024 + 4 * 3328
