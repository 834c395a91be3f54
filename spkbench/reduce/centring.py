"""The stages that stand before any reducer: centring, and MAP supervectors."""

from dataclasses import replace
from typing import Any

import numpy as np

from spkbench.errors import check_number
from spkbench.gmm import RELEVANCE, SegmentStatistics
from spkbench.reduce.reducer import OnePassStage
from spkbench.stage import Shape, Vectors


class Centre(OnePassStage):
    """Takes the background's mean off every vector, if there is a background."""

    is_costly, needs_background, only_centres = False, False, True

    def plan(self, shape: Shape) -> Shape:
        return shape

    def fit_transform(self, background: Any, speakers: np.ndarray) -> Vectors:
        vectors = self.uncentred(background)
        self.mean_ = (vectors.values.sum(axis=0, dtype=np.float64) / max(len(vectors), 1)).astype(np.float32)
        return replace(vectors, values=vectors.values - self.mean_)

    def transform(self, data: Any) -> Vectors:
        vectors = self.uncentred(data)
        return replace(vectors, values=vectors.values - self.mean_)

    def uncentred(self, data: Any) -> Vectors:
        return data


class Supervectors(Centre):
    """MAP supervectors, centred on the background, with a block for each feature."""

    takes = "statistics"

    def __init__(self, relevance: float = RELEVANCE) -> None:
        self.relevance = relevance

    def plan(self, shape: Shape) -> Shape:
        check_number("relevance", self.relevance, 1e-3)
        return shape

    def uncentred(self, data: SegmentStatistics) -> Vectors:
        return Vectors.from_supervectors(data.supervectors(self.relevance))
