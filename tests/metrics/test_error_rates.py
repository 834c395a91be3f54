import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.stats import norm
from sklearn.isotonic import IsotonicRegression
from sklearn.metrics import log_loss, roc_curve

from spkbench.errors import InputError
from spkbench.metrics import Costs, Roc, actual_dcf, bayes_errors, cllr, min_cllr, min_dcf


def tied_scores(seed):
    rng = np.random.default_rng(seed)
    target = np.r_[True, False, rng.random(rng.integers(1, 200)) < rng.uniform(0.05, 0.9)]
    return (rng.normal(size=len(target)) + rng.uniform(-1, 4) * target).round(seed % 3), target


@pytest.mark.parametrize("seed", range(30))
def test_measures_match_scikit_learn(seed):
    scores, target = tied_scores(seed)
    roc, costs = Roc.from_scores(scores, target), Costs(0.2, 2, 1)
    p_fa, hits, _ = roc_curve(target, scores, drop_intermediate=False)
    steps = np.arange(len(p_fa))
    crossing = brentq(lambda step: np.interp(step, steps, p_fa + hits - 1), 0, steps[-1])
    assert roc.eer == pytest.approx(np.interp(crossing, steps, p_fa), abs=1e-9)
    assert min_dcf(roc, costs, normalised=False) == pytest.approx((0.4 * (1 - hits) + 0.8 * p_fa).min())

    # The hull's EER is the worst, over priors, of the least error.
    priors = np.linspace(0, 1, 4001)[:, None]
    assert roc.rocch_eer == pytest.approx((priors * (1 - hits) + (1 - priors) * p_fa).min(axis=1).max(), abs=3e-4)

    balance = np.where(target, 1 / target.sum(), 1 / (~target).sum())
    best = IsotonicRegression().fit_transform(scores, target, sample_weight=balance)
    for value, posterior in ((min_cllr(roc), best), (cllr(scores, target), 1 / (1 + np.exp(-scores)))):
        assert value == pytest.approx(log_loss(target, posterior, sample_weight=balance) / np.log(2), abs=1e-9)


def test_hull_matches_the_published_one(reference):
    label, scores = np.loadtxt(reference / "scores/bob-measure/nonsep.txt").T
    hull = Roc.from_scores(scores, label == 1).hull
    assert hull.p_fa == pytest.approx([1, 0.68, 0.28, 0.1, 0.06, 0, 0])
    assert hull.p_miss == pytest.approx([0, 0, 0.08, 0.12, 0.22, 0.48, 1])


def test_true_likelihood_ratios_cost_what_theory_says():
    quantiles = norm.ppf((np.arange(20_000) + 0.5) / 20_000)
    scores, target = np.r_[3 * quantiles + 4.5, 3 * quantiles - 4.5], np.repeat([True, False], 20_000)
    odds = np.array([-2.0, 0, 1])
    prior = 1 / (1 + np.exp(-odds))
    error = prior * norm.cdf(-odds, 4.5, 3) + (1 - prior) * norm.sf(-odds, -4.5, 3)
    expected = error / np.minimum(prior, 1 - prior)
    for curve in (*bayes_errors(scores, target, odds), [actual_dcf(scores, target, Costs(p, 1, 1)) for p in prior]):
        assert curve == pytest.approx(expected, abs=1e-3)
    shifted, least = bayes_errors(scores + 3, target, odds)
    assert (shifted > least + 0.05).all()


def test_a_score_on_the_threshold_is_accepted():
    assert actual_dcf(np.array([0.0, -1]), np.array([True, False]), Costs(0.5, 1, 1)) == 0


@pytest.mark.parametrize(
    ("scores", "target", "cause"),
    [
        ([1, 2], [1, 1], "2 target and 0 non-target"),
        ([1, np.nan], [1, 0], "1 of 2 scores are NaN"),
        ([1, 2], [1, -1], "Labels must be"),
        ([1, 2, 3], [1, 0], "do not match"),
    ],
)
def test_unusable_scores_are_refused(scores, target, cause):
    with pytest.raises(InputError, match=cause):
        Roc.from_scores(scores, target)


@pytest.mark.parametrize("costs", [(0, 1, 1), (1, 1, 1), (0.5, 0, 1), (0.5, 1, -1), (np.nan, 1, 1)])
def test_impossible_costs_are_refused(costs):
    with pytest.raises(InputError):
        Costs(*costs)
