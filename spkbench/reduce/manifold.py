"""What Isomap and Laplacian eigenmaps share. The notebook "Manifolds" explains both."""

from typing import Self

import numpy as np

from spkbench.errors import check_choice
from spkbench.reduce.graph import NeighbourGraph, check_neighbours, nearest
from spkbench.reduce.reducer import Reducer
from spkbench.stage import Shape

_RIDGE = 0.01  # times the mean diagonal of XᵀX


class Manifold(Reducer):
    """Learned: the fitted `points_` (N, C), their `graph_`, their `embedding_` (N, G) and its `eigenvalues_` (G,).

    The "linear" `placement` regresses the embedding on the points, and maps every point, fitted or new, by that
    `matrix_` (C, G). The others leave the fitted points where they are, and place a new one by its k nearest.
    """

    k: int
    placement: str
    placements: tuple[str, ...]
    embedding_: np.ndarray
    eigenvalues_: np.ndarray

    def most_components(self, shape: Shape) -> tuple[int, str]:
        return shape.background - 1, f"it is fitted on {shape.background:,} segments"

    def check(self, shape: Shape) -> None:
        check_choice("placement", self.placement, self.placements)
        check_neighbours(self.k, shape.background)
        super().check(shape)

    def memory(self, shape: Shape) -> tuple[float, str]:
        side, kept = min(getattr(self, "landmarks", shape.background), shape.background), self.n_components
        solver = 4 * side**2 if side <= 500 or kept >= side // 12 else 4 * side * kept
        ridge = 2 * min(shape.background, shape.width) ** 2 if self._is_linear else 0
        largest = max(8 * shape.background * self.k, solver, ridge, 2 * shape.rows * kept)
        return super().memory(shape)[0] + largest, "Lower G or k"

    def fit(self, block: np.ndarray, speakers: np.ndarray | None = None) -> Self:
        self.graph_ = NeighbourGraph.of(self._checked(block), self.k)
        self.points_ = np.array(block)
        self._embed()
        if self._is_linear:
            self.mean_ = self.points_.mean(axis=0, dtype=np.float64)
            self.matrix_ = _ridge_regression(self.points_ - self.mean_, self.embedding_)
        return self

    def fit_transform(self, block: np.ndarray, speakers: np.ndarray | None = None) -> np.ndarray:
        self.fit(block)
        return self.transform(block) if self._is_linear else self.embedding_

    def transform(self, block: np.ndarray) -> np.ndarray:
        """(Q, C) to (Q, G). A new point moves none of the others."""
        if self._is_linear:
            return (block - self.mean_) @ self.matrix_
        return self._place(*nearest(self.points_, self.k, block))

    @property
    def _is_linear(self) -> bool:
        return self.placement == "linear" and not self.transductive

    def _embed(self) -> None:
        raise NotImplementedError

    def _place(self, neighbours: np.ndarray, distances: np.ndarray) -> np.ndarray:
        """Coordinates (Q, G) of points whose nearest fitted points (Q, k) are `distances` (Q, k) away."""
        raise NotImplementedError


def _ridge_regression(inputs: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """(C, G) from centred `inputs` (N, C) to `outputs` (N, G), by the smaller of the two Gram matrices."""
    count, width = inputs.shape
    gram = inputs.T @ inputs if width <= count else inputs @ inputs.T
    gram[np.diag_indices_from(gram)] += _RIDGE * np.trace(gram) / width or 1
    return np.linalg.solve(gram, inputs.T @ outputs) if width <= count else inputs.T @ np.linalg.solve(gram, outputs)
