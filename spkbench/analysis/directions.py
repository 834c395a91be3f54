"""Scores that follow a slider. An inner product is a sum over directions, and a move changes few of its terms."""

import threading
from collections.abc import Sequence
from functools import reduce
from operator import iadd

import numpy as np

from spkbench.pipeline import Experiment, System
from spkbench.results import Result
from spkbench.scoring import Backend
from spkbench.scoring.scorer import Distance, Scorer, with_columns
from spkbench.stage import Vectors
from spkbench.study import Study

_MOST_PAIRS = 25_000_000  # in all folds together, which is 200 MB for each sum


class Directions:
    """The `coordinates` (R, L) of an experiment's rows. A setting keeps some directions, and weighs them.

    Their squared weights are `factors @ gains`: the gains (T, L) are fixed, and the setting gives the factors (T,).
    """

    def __init__(self, coordinates: np.ndarray, gains: np.ndarray) -> None:
        self.coordinates, self._gains, self._lock = coordinates, gains, threading.Lock()
        self._sums: dict[int, tuple[np.ndarray, np.ndarray]] = {}  # for each term: the directions in it, and the sum

    def vectors(self, kept: np.ndarray, factors: Sequence[float]) -> Vectors:
        weights = np.sqrt(np.maximum(np.dot(factors, self._gains[: len(factors), kept]), 0))
        return Vectors.of(self.coordinates.compress(kept, axis=1) * weights.astype(np.float32))

    def squared_distances(self, kept: np.ndarray, factors: Sequence[float]) -> np.ndarray:
        """(R, R)"""
        with self._lock:
            table = reduce(iadd, (-2 * factor * self._products(term, kept) for term, factor in enumerate(factors)))
        squares = table.diagonal() / -2
        table += squares
        table += squares[:, None]
        return table

    def _products(self, term: int, kept: np.ndarray) -> np.ndarray:
        if term not in self._sums or np.count_nonzero(kept != self._sums[term][0]) > np.count_nonzero(kept):
            self._sums[term] = np.zeros_like(kept), np.zeros((len(self.coordinates),) * 2)
        before, total = self._sums[term]
        for change, columns in ((np.add, kept & ~before), (np.subtract, before & ~kept)):
            if columns.any():
                values = self.coordinates.compress(columns, axis=1) * np.sqrt(self._gains[term, columns])
                change(total, values @ values.T, out=total)
        self._sums[term] = kept, total
        return total


class _Tabled(Scorer):
    """Looks scores up. Each row of its data holds its scores against all rows, and then its own number."""

    def enrol(self, data: np.ndarray) -> np.ndarray:
        return data

    def score(self, models: np.ndarray, tests: np.ndarray, model_rows: np.ndarray, test_rows: np.ndarray) -> np.ndarray:
        return self.score_all(models, tests)[model_rows, test_rows]

    def score_all(self, models: np.ndarray, tests: np.ndarray) -> np.ndarray:
        return models.take(tests[:, -1].astype(int), axis=1)


def score_directions(
    study: Study, system: str, on: str, folds: list[tuple[Directions, np.ndarray]], factors: Sequence[float]
) -> Result:
    """The result of `system`, from each fold's directions and those (L,) that it keeps."""
    backend = study.chains(system)[0].backend
    # Only a normalisation scores most pairs of rows, and so repays a table of them all.
    norm = backend.norm if backend and isinstance(backend.scorer, Distance) else None
    if not norm or sum(len(directions.coordinates) ** 2 for directions, _ in folds) > _MOST_PAIRS:
        return study.score_vectors([directions.vectors(kept, factors) for directions, kept in folds], system, on)

    def score(experiment: Experiment, fold: int) -> np.ndarray:
        directions, kept = folds[fold]
        table = Distance().finish(directions.squared_distances(kept, factors))
        return experiment.score(with_columns(table, np.arange(len(table))), Backend(_Tabled(), norm))

    return study.score_folds(System(system), on, score, [int(kept.sum()) for _, kept in folds])
