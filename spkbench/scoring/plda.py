"""Probabilistic LDA in its two-covariance form: a speaker's point is N(μ, B), and a segment N(that point, W)."""

from typing import Self

import numpy as np
import scipy.linalg

from spkbench.errors import InputError, check_integer
from spkbench.reduce.scatter import SpeakerScatter, check_shrinkage, check_width, filled, group_sums, shrinking
from spkbench.scoring.scorer import ProductScorer, with_columns
from spkbench.stage import Shape, Vectors


class PLDA(ProductScorer):
    """The log-likelihood ratio of one speaker against two, with B and W trained by EM.

    Each covariance is then moved the fraction `shrinkage` towards a multiple of the identity; by default as far as
    LDA would, given its degrees of freedom. Learned: `projection_` (L, L), which makes W the identity and B the
    diagonal `between_` (L,). A model of several segments counts as one, with their joint vector.
    """

    def __init__(self, *, shrinkage: float | None = None, iterations: int = 10) -> None:
        self.shrinkage = shrinkage
        self.iterations = iterations

    def plan(self, shape: Shape) -> Shape:
        check_integer("iterations", self.iterations, 0, 1000)
        check_shrinkage(self.shrinkage)
        check_width("PLDA", shape.width)
        if shape.speakers < 2:
            raise InputError(f"PLDA needs 2 background speakers with several segments, and has {shape.speakers}.")
        return shape

    def working_memory(self, shape: Shape) -> tuple[float, str]:
        return 64 * shape.width**2, "Shorten the vectors first, as with pca:256,whole"

    def fit(self, background: Vectors, speakers: np.ndarray) -> Self:
        check_width("PLDA", background.dimension)
        values = background.values.astype(np.float64)
        _, owner, sizes = np.unique(speakers, return_inverse=True, return_counts=True)
        centres = group_sums(values / sizes[owner, None], owner)
        self.mean_ = centres.mean(axis=0)
        spread = (values - centres[owner]).T @ (values - centres[owner])
        centres -= self.mean_

        between, within = centres.T @ centres / len(sizes), SpeakerScatter.of(values, speakers).within(self.shrinkage)
        for _ in range(self.iterations):
            between, within = _em_step(between, within, centres, sizes, spread)
            within = filled(self._shrunk(within, len(values) - len(sizes)))
        ratios, self.projection_ = scipy.linalg.eigh(self._shrunk(between, len(sizes) - 1), within)
        self.between_ = np.maximum(ratios, 0)
        return self

    def _shrunk(self, covariance: np.ndarray, freedom: int) -> np.ndarray:
        kept, ridge = shrinking(self.shrinkage, freedom, len(covariance), np.trace(covariance))
        return kept * covariance + ridge * np.eye(len(covariance))

    def enrol(self, data: Vectors) -> np.ndarray:
        coordinates, own_term = self._terms(data)
        offset = np.sum(np.log1p(self.between_) - np.log1p(2 * self.between_) / 2)
        return with_columns(coordinates * self.between_ / (1 + 2 * self.between_), own_term + offset, 1)

    def prepare(self, tests: Vectors) -> np.ndarray:
        coordinates, own_term = self._terms(tests)
        return with_columns(coordinates, 1, own_term)

    def _terms(self, vectors: Vectors) -> tuple[np.ndarray, np.ndarray]:
        coordinates, b = (vectors.values - self.mean_) @ self.projection_, self.between_
        return coordinates, coordinates**2 @ (-(b**2) / (2 * (1 + b) * (1 + 2 * b)))


def _em_step(
    between: np.ndarray, within: np.ndarray, centres: np.ndarray, sizes: np.ndarray, spread: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """From S speakers' centred means (S, L), their numbers of segments (S,), and the scatter about those means."""
    ratios, axes = scipy.linalg.eigh(between, within)
    back = within @ axes  # the inverse of axesᵀ
    coordinates, ratios = centres @ axes, np.maximum(ratios, 0)
    doubt = ratios / (1 + sizes[:, None] * ratios)  # the posterior variance of each speaker's point
    points = sizes[:, None] * doubt * coordinates
    misses = (coordinates - points) * np.sqrt(sizes)[:, None]
    between = back @ (points.T @ points + np.diag(doubt.sum(axis=0))) @ back.T / len(sizes)
    return between, (spread + back @ (misses.T @ misses + np.diag(sizes @ doubt)) @ back.T) / sizes.sum()
