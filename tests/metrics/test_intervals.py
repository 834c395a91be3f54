import numpy as np
import pytest
from scipy.stats import beta, norm
from sklearn.metrics import roc_curve

from benchmarks import coverage
from spkbench.intervals import cllr_interval, resample, speaker_weights
from spkbench.metrics import Roc, cllr

TRUE_EER = norm.cdf(-1.5)


def population(seed, speakers, each):
    """All pairs of recordings. Speakers differ, and each class of scores is normal with variance 1, three apart."""
    rng = np.random.default_rng(seed)
    speaker = np.repeat(np.arange(speakers), each)
    a, b = (speaker[side] for side in np.nonzero(~np.eye(len(speaker), dtype=bool)))
    steady, common = rng.normal(size=(2, speakers))
    effect = np.where(a == b, 3 + 0.6 * steady[a], 0.6 * (common[a] + common[b]) / np.sqrt(2))
    return effect + 0.8 * rng.normal(size=len(a)), a == b, a, b


def test_counting_by_bands_matches_weighing_every_trial():
    scores, target, a, b = population(0, 40, 6)
    exact = []
    for times in speaker_weights(40, 40):
        weights = np.where(target, times[a], times[a] * times[b])
        p_fa, hits, _ = roc_curve(target, scores, sample_weight=weights)
        exact.append(np.interp(1, p_fa + hits, p_fa))
    eers = resample(scores, target, a, b, draws=40).eers
    assert np.abs(eers - exact).max() < 1 / target.sum() * 1.5
    assert eers.std() == pytest.approx(np.std(exact), rel=0.01)


def test_intervals_cover_the_true_rate_and_resampling_trials_would_not():
    by_speaker, by_trial = [], []
    for seed in range(100):
        scores, target, a, b = population(seed, 30, 5)
        each = np.arange(len(scores))
        for covered, sides in ((by_speaker, (a, b)), (by_trial, (each, each))):
            low, high = resample(scores, target, *sides, draws=200).eer_interval
            covered.append(low <= TRUE_EER <= high)
    assert np.mean(by_speaker) >= 0.9
    assert np.mean(by_trial) < 0.85


def test_grouping_many_units_keeps_the_width_that_theory_gives():
    target = np.arange(40_000) % 2 == 0
    scores, each = np.random.default_rng(0).normal(size=40_000) + 3 * target, np.arange(40_000)
    expected = np.sqrt(TRUE_EER * (1 - TRUE_EER) / 40_000)
    assert resample(scores, target, each, each).eers.std() == pytest.approx(expected, rel=0.2)


def test_draws_follow_the_seed_and_not_the_scale_or_order_of_scores():
    trials = population(1, 12, 4)
    eers = resample(*trials).eers
    assert resample(np.exp(trials[0])[::-1], *(part[::-1] for part in trials[1:])).eers == pytest.approx(eers)
    assert not np.allclose(resample(*trials, seed=1).eers, eers)


def test_the_band_holds_the_curve():
    scores, target, a, b = population(2, 40, 5)
    roc, p_fa = Roc.from_scores(scores, target), np.array([0.003, 0.03, 0.2])
    low, high = resample(scores, target, a, b).band(p_fa)
    curve = np.interp(-p_fa, -roc.p_fa, roc.p_miss)
    assert (low < curve).all() and (curve < high).all() and (high < 3 * curve).all()


def test_draws_without_a_nontarget_are_left_out():
    draws = resample(*population(0, 3, 4))
    assert np.isnan(draws.eers).mean() == pytest.approx(1 / 9, abs=0.03)  # one speaker drawn three times
    assert np.isfinite(draws.eer_interval).all()


def test_no_errors_allow_for_a_hard_speaker_or_else_give_the_binomial_bound():
    _, target, a, b = population(0, 10, 4)
    step = 0.25 / 11
    size = (1 - step) / step
    expected = beta.ppf(0.975, size * step, size * (1 - step))
    assert resample(1.0 * target, target, a, b).eer_interval == pytest.approx((0, expected))
    assert resample(-1.0 * target, target, a, b).eer_interval == pytest.approx((1 - expected, 1))
    each = np.arange(len(target))
    assert resample(1.0 * target, target, each, each).eer_interval == pytest.approx((0, 1 - 0.025 ** (1 / 120)))


@pytest.fixture(scope="module")
def unequal():
    return coverage.simulated("Unequal", 200_000)


@pytest.mark.parametrize(("speakers", "widest"), [(10, 0.1), (20, 0.065), (70, 0.035)])
def test_intervals_hold_the_truth_when_a_few_speakers_make_most_errors(unequal, speakers, widest):
    truth, draw = unequal
    assert truth[0] == pytest.approx(0.0179, abs=0.0005)
    held, intervals = coverage.measure(truth, draw, speakers, 100, 100)
    assert (held.mean(axis=0) >= 0.9).all(), dict(zip(coverage.MEASURES, held.mean(axis=0), strict=True))
    assert np.median(np.diff(intervals[:, 0])) < widest
    without_errors = held[intervals[:, 0, 0] == 0]
    assert without_errors[:, :2].all() and (len(without_errors) > 10 or speakers > 10)


def test_the_cllr_interval_of_many_independent_trials_is_the_normal_one():
    target, each = np.arange(40_000) % 2 == 0, np.arange(40_000)
    ratios = np.random.default_rng(0).normal(4 * target - 2, 2)
    error = np.log2(1 + np.exp(np.where(target, -ratios, ratios))).std() / np.sqrt(40_000)
    ends = np.array(cllr_interval(ratios, target, each, each)) - cllr(ratios, target)
    assert ends == pytest.approx([-1.96 * error, 1.96 * error], rel=0.15)


def test_one_speaker_gives_no_interval():
    scores, target, nobody = np.arange(4.0), np.array([0, 1, 0, 1], bool), np.zeros(4, int)
    draws = resample(scores, target, nobody, nobody)
    assert np.isnan([draws.eer_interval, draws.min_dcf_interval(), cllr_interval(scores, target, nobody, nobody)]).all()


@pytest.mark.parametrize("drawn_from", [0, 40])
def test_two_speakers_give_no_interval_even_as_part_of_a_larger_sample(drawn_from):
    assert np.isnan(resample(*population(0, 2, 6), speakers=drawn_from).eer_interval).all()
    assert np.isfinite(resample(*population(0, 3, 6), speakers=drawn_from).eer_interval).all()
