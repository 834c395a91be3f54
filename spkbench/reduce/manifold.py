"""What Isomap and Laplacian eigenmaps share. The notebook "Manifolds" explains both."""

from typing import Self

import numpy as np

from spkbench.reduce.graph import NeighbourGraph, check_neighbours
from spkbench.reduce.reducer import Extent, Reducer


class Manifold(Reducer):
    """Learned: the fitted `points_` (N, C), their `graph_`, their `embedding_` (N, G) and its `eigenvalues_` (G,)."""

    k: int
    embedding_: np.ndarray
    eigenvalues_: np.ndarray

    def most_components(self, extent: Extent) -> tuple[int, str]:
        return extent.samples - 1, f"it is fitted on {extent.samples:,} segments"

    def check(self, extent: Extent) -> None:
        check_neighbours(self.k, extent.samples)
        super().check(extent)

    def fit(self, block: np.ndarray, speakers: np.ndarray | None = None) -> Self:
        self.graph_ = NeighbourGraph.of(self._checked(block), self.k)
        self.points_ = np.array(block)
        self._embed()
        return self

    def fit_transform(self, block: np.ndarray, speakers: np.ndarray | None = None) -> np.ndarray:
        return self.fit(block).embedding_

    def _embed(self) -> None:
        raise NotImplementedError
