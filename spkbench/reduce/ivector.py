"""I-vectors: a segment's means as the UBM's plus T·w, for a short standard normal w."""

from dataclasses import replace
from functools import partial, reduce

import numpy as np

from spkbench.errors import InputError, check_integer
from spkbench.gmm import SegmentStatistics
from spkbench.reduce.eigen import principal_axes
from spkbench.reduce.reducer import OnePassStage
from spkbench.runtime.parallel import parallel_map, spans, tasks_at_once, tracked
from spkbench.stage import MemoryNeed, Shape, Vectors

_SEGMENTS_AT_ONCE = 128
_MOST_TASKS = 8  # each returns (C, R, R) sums
_MOST_IN_START = 2000


class IVectors(OnePassStage):
    """Trains the total variability matrix by EM from a PCA start, without speaker labels, and gives the mean of w.

    Learned: `loadings_` (C, D, R), in the UBM's standard deviations, and the background's `mean_` (R,) to take off.
    """

    takes = "statistics"

    def __init__(self, n_components: int, *, iterations: int = 5, cap: bool = False) -> None:
        self.n_components = n_components
        self.iterations = iterations
        self.cap = cap

    def plan(self, shape: Shape) -> Shape:
        return replace(shape, widths=shape.widths and (self._rank(shape.background, shape.width),))

    def memory(self, before: Shape, after: Shape) -> MemoryNeed:
        components, rank, segments = max(before.widths or (0,)), after.width, before.background
        start = 12.0 * min(segments, _MOST_IN_START) * before.width
        task = rank**2 * (16.0 * components + 24 * min(segments, _SEGMENTS_AT_ONCE)) + 12 * before.width * rank
        tasks = tasks_at_once(min(-(-segments // _SEGMENTS_AT_ONCE), _MOST_TASKS))
        return MemoryNeed("The i-vectors", before.bytes + max(start, task * tasks), "Use shorter i-vectors")

    def _rank(self, segments: int, width: int) -> int:
        check_integer("The length of an i-vector", self.n_components, 1, 1000)
        check_integer("iterations", self.iterations, 0, 1000)
        most = min(segments - 1, width)
        if self.n_components > most and not self.cap:
            raise InputError(
                f"I-vectors cannot have length {self.n_components:,}: the limit is {most:,}, with {segments:,} "
                f"background segments and supervectors of {width:,} values."
            )
        return min(self.n_components, most)

    def fit_transform(self, background: SegmentStatistics, speakers: np.ndarray) -> Vectors:
        count, components, dimension = background.first.shape
        rank = self._rank(count, components * dimension)
        shifts = background[:_MOST_IN_START].mean_shifts()
        scatter, axes = principal_axes(shifts.reshape(len(shifts), -1).astype(np.float64), rank)
        loadings = (axes * np.sqrt(scatter / len(shifts))).reshape(components, dimension, rank).astype(np.float32)
        tasks = [background[span] for span in spans(count, max(-(-count // _MOST_TASKS), _SEGMENTS_AT_ONCE))]
        for _ in tracked(range(self.iterations), self.iterations, "Training i-vectors"):
            loadings = _improve(loadings, tasks)
        self.loadings_ = loadings
        means = self._means(background)
        self.mean_ = means.mean(axis=0)
        return Vectors.of(means - self.mean_)

    def transform(self, data: SegmentStatistics) -> Vectors:
        return Vectors.of(self._means(data) - self.mean_)

    def _means(self, data: SegmentStatistics) -> np.ndarray:
        tasks = [data[span] for span in spans(len(data), 2 * _SEGMENTS_AT_ONCE)]
        return np.vstack(list(parallel_map(partial(_posterior_means, self.loadings_), tasks, "I-vectors")))


def _component_products(loadings: np.ndarray) -> np.ndarray:
    """(C, R²): what one frame in each component adds to the precision of w."""
    return (loadings.transpose(0, 2, 1) @ loadings).reshape(len(loadings), -1)


def _natural_parameters(
    loadings: np.ndarray, products: np.ndarray, data: SegmentStatistics
) -> tuple[np.ndarray, np.ndarray]:
    """The posterior's precisions (N, R, R), and those times its means (N, R, 1)."""
    rank = loadings.shape[2]
    precisions = (data.counts @ products).reshape(-1, rank, rank) + np.eye(rank)
    return precisions, (data.first.reshape(len(data), -1) @ loadings.reshape(-1, rank))[:, :, None]


def _posterior_means(loadings: np.ndarray, data: SegmentStatistics) -> np.ndarray:
    return np.linalg.solve(*_natural_parameters(loadings, _component_products(loadings), data))[:, :, 0]


def _expect(loadings: np.ndarray, data: SegmentStatistics) -> list[np.ndarray]:
    """Sums over segments of n·E[wwᵀ] (C, R²), f·E[w]ᵀ (C·D, R) and E[wwᵀ] (R²,)."""
    products, rank = _component_products(loadings), loadings.shape[2]
    sums = [np.zeros(products.shape), np.zeros((loadings[:, :, 0].size, rank)), np.zeros(rank**2)]
    for span in spans(len(data), _SEGMENTS_AT_ONCE):
        part = data[span]
        precisions, weighted = _natural_parameters(loadings, products, part)
        moments = np.linalg.inv(precisions)
        means = moments @ weighted
        moments += means * means.transpose(0, 2, 1)
        flat = moments.reshape(len(part), -1).astype(np.float32)
        sums[0] += part.counts.T @ flat
        sums[1] += part.first.reshape(len(part), -1).T @ means[:, :, 0].astype(np.float32)
        sums[2] += flat.sum(axis=0)
    return sums


def _improve(loadings: np.ndarray, tasks: list[SegmentStatistics]) -> np.ndarray:
    """One EM iteration, then the change of basis that gives w unit covariance, which speeds convergence."""
    components, dimension, rank = loadings.shape
    answers = parallel_map(partial(_expect, loadings), tasks)
    by_component, cross, overall = reduce(lambda sums, more: list(map(np.add, sums, more)), answers)
    normal = by_component.reshape(components, rank, rank) + 1e-6 * np.eye(rank)  # a component may have no frames
    solved = np.linalg.solve(normal, cross.reshape(components, dimension, rank).transpose(0, 2, 1))
    root = np.linalg.cholesky(overall.reshape(rank, rank) / sum(map(len, tasks)))
    return (solved.transpose(0, 2, 1) @ root).astype(np.float32)
