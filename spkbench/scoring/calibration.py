"""Scores to log-likelihood ratios, and several systems' scores to one, by logistic regression."""

from functools import partial
from typing import Self

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator

from spkbench.errors import InputError
from spkbench.runtime.parallel import spans

_blocks = partial(spans, size=32_768)  # of trials
_ELUB_STEP = 0.01 * np.log(10)  # the grid of the method's authors
_RIM = 1e-4  # the room inside a bound for the ratios beyond it: some hundred steps of a float32
_HALF_WAY = 10  # how far beyond the bound a ratio is that lands in the middle of that room


class Calibration(BaseEstimator):
    """An affine map of K systems' scores that minimises Cllr, bounded by what the trials behind it can support.

    Each bound is the tighter of two. One counts speakers, since trials of the same speakers are not independent: after
    n speakers, the rule of succession leaves a chance of about 1/(n + 1) that the next is unlike them all, so no ratio
    below 1/(n + 1) is given, and likewise none above the number of pairs of different speakers plus one. The other is
    the empirical lower and upper bound (ELUB) of Vergeer et al., Science & Justice 56 (2016).

    Parameters
    ----------
    equal : bool
        Give each system the same weight, in units of its scores' standard deviation. That suits systems that are
        about equally good, whose separate weights would take many speakers to learn.

    Attributes
    ----------
    weights_ : ndarray (K,)
    offset_ : float
    bounds_ : ndarray (2,)
        The least and the greatest natural-log likelihood ratio that is given.
    """

    equal = False  # for saved calibrations that lack it

    takes, gives = "scores", "ratios"

    def __init__(self, *, equal: bool = False) -> None:
        self.equal = equal

    def fit(self, scores: np.ndarray, target: np.ndarray, speakers: np.ndarray) -> Self:
        """From `scores` (n, K) of trials whose `speakers` (n, 2) no scoring stage has seen.

        Trials are taken a block at a time, so that beside its arguments the fit needs only 10 bytes a trial.
        """
        if target.all() or not target.any():
            raise InputError("Calibration needs both target and non-target trials.")
        self.weights_, self.offset_ = _logistic_regression(scores, target, self.equal)
        pairs, people = _independent_counts(target, speakers)
        low, high = elub(self.unbounded(scores), target)
        self.bounds_ = np.array([max(low, -np.log(people + 1)), min(high, np.log(pairs + 1))])
        return self

    def transform(self, scores: np.ndarray, keep_order: bool = False) -> np.ndarray:
        """Scores (n, K) to natural-log likelihood ratios (n,).

        Ratios that are cut to a bound tie, and with the narrow bounds of few speakers that can ruin an EER. With
        `keep_order` they are pressed into the last 0.01 % before the bound instead, which no decision feels.
        """
        ratios, rim = self.unbounded(scores), min(_RIM, np.ptp(self.bounds_) / 2) * keep_order
        for block in _blocks(len(ratios)):
            inside = ratios[block].clip(self.bounds_[0] + rim, self.bounds_[1] - rim)
            beyond = ratios[block] - inside
            ratios[block] = inside + rim * beyond / (_HALF_WAY + np.abs(beyond))
        return ratios

    def unbounded(self, scores: np.ndarray) -> np.ndarray:
        """The affine map alone, from (n, K) to (n,)."""
        ratios = np.empty(len(scores))
        for block in _blocks(len(scores)):
            ratios[block] = scores[block] @ self.weights_ + self.offset_
        return ratios


def elub(ratios: np.ndarray, target: np.ndarray) -> tuple[float, float]:
    """The empirical lower and upper bound of natural-log likelihood ratios (n,).

    It is the range around 0, within that of the ratios, of thresholds at which deciding by the ratios costs no more
    than deciding by the prior alone, even with one more misleading trial of each kind.
    """
    targets = np.count_nonzero(target)
    nontargets = len(target) - targets
    least, most = max(ratios.min(), -np.log(targets + 1)), min(ratios.max(), np.log(nontargets + 1))
    steps = np.arange(min(0, least // _ELUB_STEP), max(0, most // _ELUB_STEP + 1) + 1)
    thresholds = steps * _ELUB_STEP
    counts = np.zeros(2 * len(steps) + 2)
    for block in _blocks(len(ratios)):
        counts += np.bincount(2 * np.searchsorted(thresholds, ratios[block]) + target[block], minlength=len(counts))
    rejections, misses = counts.reshape(-1, 2).cumsum(axis=0)[:-1].T
    odds = np.exp(thresholds)
    cost = (misses + 1) / (targets + 1) + odds * (nontargets - rejections + 1) / (nontargets + 1)
    harmful = steps[cost > np.minimum(odds, 1)]
    low, high = (
        np.max(harmful[harmful <= 0] + 1, initial=steps[0]),
        np.min(harmful[harmful >= 0] - 1, initial=steps[-1]),
    )
    return float(min(low, 0) * _ELUB_STEP), float(max(high, 0) * _ELUB_STEP)


def _independent_counts(target: np.ndarray, speakers: np.ndarray) -> tuple[int, int]:
    """Unordered pairs of speakers with a non-target trial, and speakers with a target trial."""
    names = np.unique(np.concatenate([np.unique(speakers[block]) for block in _blocks(len(target))]))
    pairs = np.empty(len(target), np.int64)
    for block in _blocks(len(target)):
        first, second = np.searchsorted(names, speakers[block]).T
        pair = np.minimum(first, second) * len(names) + np.maximum(first, second)
        pairs[block] = np.where(target[block], -1 - pair, pair)
    pairs.sort()
    same, different = np.split(pairs, [np.count_nonzero(target)])
    return 1 + int(np.count_nonzero(different[1:] != different[:-1])), 1 + int(np.count_nonzero(same[1:] != same[:-1]))


def _logistic_regression(scores: np.ndarray, target: np.ndarray, equal: bool = False) -> tuple[np.ndarray, float]:
    """The weights (K,) and offset, by Newton's method from zero, with steps halved until the loss falls."""
    counts = np.array([len(target) - np.count_nonzero(target), np.count_nonzero(target)])
    # The rule of succession softens the labels, which keeps the slope finite when the classes do not overlap.
    labels, shares = np.array([1, counts[1] + 1]) / (counts + 2), 0.5 / counts
    centre = scores.mean(axis=0, dtype=np.float64)
    squares = np.sum([((scores[block] - centre) ** 2).sum(axis=0) for block in _blocks(len(target))], axis=0)
    scale = np.maximum(np.sqrt(squares / len(target)), 1e-300)
    mixing = np.ones((1, len(scale))) if equal else np.eye(len(scale))  # from the systems to what has a weight

    def loss_and_step(weights: np.ndarray) -> tuple[float, np.ndarray]:
        loss, slope, curvature = 0.0, np.zeros(len(weights)), np.zeros((len(weights), len(weights)))
        for block in _blocks(len(target)):
            label, share = labels.take(target[block]), shares.take(target[block])
            inputs = np.vstack([mixing @ ((scores[block] - centre) / scale).T, np.ones(len(label))])
            odds = weights @ inputs
            chances = expit(odds)
            loss += share @ (np.logaddexp(0, odds) - label * odds)
            slope += inputs @ (share * (chances - label))
            curvature += (inputs * (share * chances * (1 - chances))) @ inputs.T
        return loss, np.linalg.lstsq(curvature, slope, rcond=1e-12)[0]

    weights = np.zeros(len(mixing) + 1)
    loss, step = loss_and_step(weights)
    for _ in range(200):
        if np.abs(step).max() < 1e-9:
            break
        new_loss, new_step = loss_and_step(weights - step)
        if new_loss > loss + 1e-14:
            step = step / 2
        else:
            weights, loss, step = weights - step, new_loss, new_step
    slopes = weights[:-1] @ mixing / scale
    return slopes, float(weights[-1] - slopes @ centre)
