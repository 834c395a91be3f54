"""A scorer with its normalisation: models, tests and a list of trials to scores."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone

from spkbench.errors import InputError
from spkbench.reduce import Outline
from spkbench.scoring.normalise import ScoreNorm
from spkbench.scoring.scorer import Scorer


class Backend(BaseEstimator):
    """The background trains the scorer and is the cohort.

    An SVM's impostors all score about −1 and would make a false cohort, so under a normalisation every third
    background speaker is kept for the cohort and only the others are impostors.
    """

    def __init__(self, scorer: Scorer, norm: ScoreNorm | None = None) -> None:
        self.scorer = scorer
        self.norm = norm

    def plan(self, outline: Outline) -> None:
        self.scorer.plan(outline)
        if self.norm is not None:
            self.norm.plan(outline.background)

    def fit(self, background: Any, speakers: np.ndarray) -> Self:
        training: slice | np.ndarray = slice(None)
        cohort = training
        if self.norm is not None and self.scorer.has_impostors:
            held_out = np.unique(speakers, return_inverse=True)[1] % 3 == 2
            if not held_out.any():
                raise InputError("An SVM with score normalisation needs at least three background speakers.")
            training, cohort = np.flatnonzero(~held_out), np.flatnonzero(held_out)
        self.scorer_ = clone(self.scorer).fit(background[training], speakers[training])
        self.norm_ = self.norm and clone(self.norm).fit(self.scorer_, background[cohort], speakers[cohort])
        return self

    def score(self, enrolments: Any, tests: Any, model_rows: np.ndarray, test_rows: np.ndarray) -> np.ndarray:
        """(n,) scores of the trials that pair `model_rows` (n,) of `enrolments` with `test_rows` (n,) of `tests`."""
        models = self.scorer_.enrol(enrolments)
        if self.norm_ is None:
            return self.scorer_.score(models, tests, model_rows, test_rows)
        return self.norm_.score(self.scorer_, models, tests, model_rows, test_rows)
