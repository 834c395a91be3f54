"""Scores to log-likelihood ratios, and several systems' scores to one, by logistic regression."""

from typing import Self

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator

from spkbench.errors import InputError


class Calibration(BaseEstimator):
    """An affine map of K systems' scores that minimises Cllr, bounded by the number of speakers behind it.

    Trials of the same speakers are not independent. After seeing n speakers, the rule of succession leaves a chance
    of about 1/(n + 1) that the next is unlike them all, so no ratio below 1/(n + 1) is given; likewise none above the
    number of pairs of different speakers plus one. Learned: `weights_` (K,), `offset_`, and `bounds_` in nats.
    """

    def fit(self, scores: np.ndarray, target: np.ndarray, speakers: np.ndarray) -> Self:
        """`scores` (n, K) of trials whose `speakers` (n, 2) no scoring stage has seen."""
        if target.all() or not target.any():
            raise InputError("Calibration needs both target and non-target trials.")
        people, pairs = _independent_counts(target, speakers)
        self.bounds_ = np.array([-np.log(people + 1), np.log(pairs + 1)])
        # The same rule softens the labels, which keeps the slope finite when the classes do not overlap.
        doubt = 1 / (np.array([np.count_nonzero(~target), np.count_nonzero(target)]) + 2)
        labels = np.where(target, 1 - doubt[1], doubt[0])
        shares = np.where(target, 0.5 / np.count_nonzero(target), 0.5 / np.count_nonzero(~target))
        centre, scale = scores.mean(axis=0), np.maximum(scores.std(axis=0), 1e-300)
        solution = _logistic_regression(
            np.column_stack([(scores - centre) / scale, np.ones(len(scores))]), labels, shares
        )
        self.weights_ = solution[:-1] / scale
        self.offset_ = float(solution[-1] - self.weights_ @ centre)
        return self

    def transform(self, scores: np.ndarray) -> np.ndarray:
        """(n, K) to (n,) natural-log likelihood ratios."""
        return np.clip(scores @ self.weights_ + self.offset_, *self.bounds_)


def _independent_counts(target: np.ndarray, speakers: np.ndarray) -> tuple[int, int]:
    """Speakers with a target trial, and unordered pairs of speakers with a non-target trial."""
    numbers = np.unique(speakers, return_inverse=True)[1].reshape(speakers.shape)
    pairs = numbers.min(axis=1) * (numbers.max() + 1) + numbers.max(axis=1)
    return len(np.unique(pairs[target])), len(np.unique(pairs[~target]))


def _logistic_regression(inputs: np.ndarray, labels: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Newton's method from zero, where it undershoots, with steps halved until the weighted loss falls."""

    def loss(weights: np.ndarray) -> float:
        odds = inputs @ weights
        return float(shares @ (np.logaddexp(0, odds) - labels * odds))

    weights = np.zeros(inputs.shape[1])
    for _ in range(100):
        chances = expit(inputs @ weights)
        curvature = (inputs.T * (shares * chances * (1 - chances))) @ inputs
        step = np.linalg.lstsq(curvature, inputs.T @ (shares * (chances - labels)), rcond=1e-12)[0]
        if np.abs(step).max() < 1e-9:
            break
        before = loss(weights)
        while loss(weights - step) > before + 1e-14:
            step /= 2
        weights -= step
    return weights
