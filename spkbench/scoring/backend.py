"""A scorer with its normalisation: models, tests and a list of trials to scores."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone

from spkbench.errors import InputError
from spkbench.scoring.normalise import MOST_COHORT, ScoreNorm
from spkbench.scoring.scorer import Scorer
from spkbench.stage import MemoryNeed, Shape


class Backend(BaseEstimator):
    """The background trains the scorer and is the cohort.

    An SVM's impostors all score about −1 and would make a false cohort, so under a normalisation every third
    background speaker is kept for the cohort and only the others are impostors. ZT-norm's cohort has at least two.
    A `coder` is a stage through which the models alone pass.
    """

    coder: Any = None  # as in systems of formats 1 and 2

    def __init__(self, scorer: Scorer, norm: ScoreNorm | None = None, coder: Any = None) -> None:
        self.scorer = scorer
        self.norm = norm
        self.coder = coder

    def plan(self, shape: Shape) -> None:
        self.scorer.plan(self.coder.plan(shape) if self.coder else shape)
        if self.norm is not None:
            self.norm.check(shape.background)
            if self.scorer.has_impostors:
                self._cohort_speakers(shape.background - shape.freedom)

    def memory(self, shape: Shape) -> MemoryNeed:
        # Which rows enrol is not known here, and in a list of all pairs every one does.
        tried, (working, remedy) = shape.rows - shape.background, self.scorer.working_memory(shape)
        models = tried + (min(shape.background, MOST_COHORT) if self.norm else 0)
        what = f"Scoring {tried:,} vectors of {shape.width:,} values"
        return MemoryNeed(what, shape.bytes + 12.0 * models * shape.width + working, remedy)

    def _cohort_speakers(self, count: int) -> np.ndarray:
        """(count,) whether each background speaker is kept for the cohort."""
        scores_itself = self.norm is not None and self.norm.kind == "zt"
        if count < (least := 4 if scores_itself else 3):
            raise InputError(
                f"an SVM with this normalisation needs {least} background speakers, as impostors and cohort, and has "
                f"{count}. Add speakers, name a larger corpus with --background, or use svm alone."
            )
        kept = np.arange(count) % 3 == 2
        kept[3:4] = scores_itself and count < 6
        return kept

    def fit(self, background: Any, speakers: np.ndarray) -> Self:
        training: slice | np.ndarray = slice(None)
        cohort = training
        if self.norm is not None and self.scorer.has_impostors:
            people, owners = np.unique(speakers, return_inverse=True)
            held_out = self._cohort_speakers(len(people))[owners]
            training, cohort = np.flatnonzero(~held_out), np.flatnonzero(held_out)
        self.coder = self.coder and clone(self.coder).fit(background, speakers)
        self.scorer_ = clone(self.scorer).fit(background[training], speakers[training])
        self.norm_ = self.norm and clone(self.norm).fit(self.scorer_, background[cohort], speakers[cohort])
        return self

    def score(self, enrolments: Any, tests: Any, model_rows: np.ndarray, test_rows: np.ndarray) -> np.ndarray:
        """(n,) scores of the trials that pair `model_rows` (n,) of `enrolments` with `test_rows` (n,) of `tests`."""
        models = self.scorer_.enrol(self.coder.transform(enrolments) if self.coder else enrolments)
        if self.norm_ is None:
            return self.scorer_.score(models, tests, model_rows, test_rows)
        return self.norm_.score(self.scorer_, models, tests, model_rows, test_rows)
