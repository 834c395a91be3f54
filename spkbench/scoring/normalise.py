"""Score normalisation against a cohort of background segments."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from spkbench.errors import InputError, check_choice, check_integer
from spkbench.reduce.thinning import evenly_spaced
from spkbench.runtime.parallel import spans
from spkbench.scoring.scorer import Scorer, squared_lengths

MOST_COHORT = 4000
_ROWS_AT_ONCE = 1024


def cohort_moments(scores: np.ndarray, top: int | None = None) -> np.ndarray:
    """(2, rows): mean and sample deviation of each row of `scores`, or of its `top` highest. NaN is skipped."""
    highest, lowest = np.nanmax(scores, axis=1), np.nanmin(scores, axis=1)
    if (highest - lowest <= 1e-6 * np.maximum(highest, -lowest)).all():
        raise InputError(
            "the cohort's scores do not vary, so they cannot normalise others. On a small background, NAP can shrink "
            "each speaker to a point. Add background speakers, lower NAP's rank, or leave the normalisation out."
        )
    if top is not None and top < scores.shape[1]:
        scores = np.partition(scores, -top, axis=1)[:, -top:]
    # These sums take a third of the time of `nanmean` and `nanstd`, which a slider would wait for.
    gaps, skipped = np.subtract(scores, highest[:, None], dtype=np.float64), np.isnan(scores)
    gaps[skipped], counts = 0, scores.shape[1] - skipped.sum(axis=1)
    means = gaps.sum(axis=1) / counts
    variances = (squared_lengths(gaps) - counts * means**2) / (counts - 1)
    return np.array([highest + means, np.sqrt(np.maximum(variances, 1e-24))])


def _standard(scores: np.ndarray, moments: np.ndarray) -> np.ndarray:
    return (scores - moments[0]) / moments[1]


class ScoreNorm(BaseEstimator):
    """Standardises a trial's score by how its model and its test score against the cohort.

    `kind` "z" uses the model's scores, "t" the test's, "zt" the one after the other, and "s" the mean of "z" and "t".
    With `top`, S-norm is adaptive: each side uses only its `top` highest cohort scores.
    """

    takes = gives = "scores"

    def __init__(self, kind: str, *, top: int | None = None) -> None:
        self.kind = kind
        self.top = top

    def check(self, cohort: int) -> None:
        check_choice("The normalisation", self.kind, ("z", "t", "zt", "s"))
        if self.top is not None:
            check_choice("An adaptive normalisation", self.kind, ("s",))
            check_integer("The size of the adaptive cohort", self.top, 2)
        if cohort < 3:
            raise InputError(f"{self.kind.upper()}-norm needs a cohort of 3 segments or more, and has {cohort}.")

    def fit(self, scorer: Scorer, cohort: Any, speakers: np.ndarray) -> Self:
        self.check(len(cohort))
        rows = evenly_spaced(len(cohort), MOST_COHORT)
        cohort, speakers = cohort[rows], speakers[rows]
        self.cohort_ = None if self.kind == "t" else cohort
        self.models_ = None if self.kind == "z" else scorer.enrol(cohort)
        if self.kind == "zt" and self.models_ is not None:
            # These are meant to be impostor scores, and the two cohorts share their speakers.
            own = speakers[:, None] == speakers
            if (len(speakers) - own.sum(axis=1)).min() < 2:
                raise InputError("ZT-norm needs two cohort segments besides those of any one background speaker.")
            self.model_moments_ = cohort_moments(np.where(own, np.nan, scorer.score_all(self.models_, cohort)))
        return self

    def score(
        self, scorer: Scorer, models: np.ndarray, tests: Any, model_rows: np.ndarray, test_rows: np.ndarray
    ) -> np.ndarray:
        scores = scorer.score(models, tests, model_rows, test_rows)
        if self.kind == "t":
            return _standard(scores, self._test_moments(scorer, tests)[:, test_rows])
        by_model = _standard(scores, self._model_moments(scorer, models)[:, model_rows])
        if self.kind == "z":
            return by_model
        moments = self._test_moments(scorer, tests)[:, test_rows]
        return _standard(by_model, moments) if self.kind == "zt" else (by_model + _standard(scores, moments)) / 2

    def _model_moments(self, scorer: Scorer, models: np.ndarray) -> np.ndarray:
        parts = spans(len(models), _ROWS_AT_ONCE)
        return np.hstack([cohort_moments(scorer.score_all(models[part], self.cohort_), self.top) for part in parts])

    def _test_moments(self, scorer: Scorer, tests: Any) -> np.ndarray:
        assert self.models_ is not None
        moments = []
        for part in spans(len(tests), _ROWS_AT_ONCE):
            scores = scorer.score_all(self.models_, tests[part]).T
            moments.append(
                cohort_moments(_standard(scores, self.model_moments_) if self.kind == "zt" else scores, self.top)
            )
        return np.hstack(moments)
