"""Stages that give vectors, and the two that stand first unless a system says otherwise."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator

from spkbench.errors import check_number
from spkbench.gmm import RELEVANCE, SegmentStatistics
from spkbench.reduce.vectors import Vectors


@dataclass(frozen=True)
class Outline:
    """The sizes that a stage will meet, for refusing a setting before the long work."""

    widths: tuple[int, ...] | None  # None when they depend on the data
    background: int  # segments
    speakers: int  # background speakers with more than one segment
    rows: int  # all vectors, the background's included
    freedom: int = 0  # background segments less background speakers


class VectorStage(BaseEstimator):
    """Turns what it `takes`, "statistics" or "vectors", into vectors. What it learns has names that end in `_`."""

    takes: ClassVar[str] = "vectors"
    is_costly: ClassVar[bool] = True  # worth keeping in the cache
    transductive = False

    def plan(self, outline: Outline) -> Outline:
        """The outline after this stage. Raises `InputError` if the stage cannot work."""
        return outline

    def fit_transform(self, background: Any, speakers: np.ndarray) -> Vectors:
        raise NotImplementedError

    def transform(self, data: Any) -> Vectors:
        raise NotImplementedError

    def embed(self, data: Any, speakers: np.ndarray) -> Vectors:
        """Vectors for all rows of `data`, of which the first `len(speakers)` are the background to fit on."""
        fitted = self.fit_transform(data[: len(speakers)], speakers)
        return replace(fitted, values=np.vstack([fitted.values, self.transform(data[len(speakers) :]).values]))


class Centre(VectorStage):
    """Takes the background's mean off every vector, if there is a background."""

    is_costly = False

    def fit_transform(self, background: Any, speakers: np.ndarray) -> Vectors:
        vectors = self._vectors(background)
        self.mean_ = (vectors.values.sum(axis=0, dtype=np.float64) / max(len(vectors), 1)).astype(np.float32)
        return replace(vectors, values=vectors.values - self.mean_)

    def transform(self, data: Any) -> Vectors:
        vectors = self._vectors(data)
        return replace(vectors, values=vectors.values - self.mean_)

    def _vectors(self, data: Any) -> Vectors:
        return data


class Supervectors(Centre):
    """MAP supervectors, centred on the background, with a block for each feature."""

    takes = "statistics"

    def __init__(self, *, relevance: float = RELEVANCE) -> None:
        self.relevance = relevance

    def plan(self, outline: Outline) -> Outline:
        check_number("relevance", self.relevance, 1e-3)
        return outline

    def _vectors(self, data: SegmentStatistics) -> Vectors:
        return Vectors.from_supervectors(data.supervectors(self.relevance))
