"""Transformers that weaken what varies within a speaker. They keep the vector's length and its blocks."""

from typing import Self

import numpy as np

from spkbench.errors import InputError
from spkbench.reduce.eigen import eigen_memory, principal_axes
from spkbench.reduce.reducer import Reducer
from spkbench.reduce.scatter import FLAT, NeedsSpeakers, SpeakerScatter, check_shrinkage
from spkbench.stage import Shape


class _Damping(Reducer, NeedsSpeakers):
    """Learned: orthonormal `axes_` (L, r), and the share `damping_` (r,) that is taken off along each."""

    keeps_columns = True
    axes_: np.ndarray
    damping_: np.ndarray

    def memory(self, shape: Shape) -> tuple[float, str]:
        (values, remedy), side = super().memory(shape), min(shape.background, shape.width)
        return values + eigen_memory(side, getattr(self, "n_components", side)), remedy

    def transform(self, block: np.ndarray) -> np.ndarray:
        return block - (block @ self.axes_ * self.damping_) @ self.axes_.T


class NAP(_Damping):
    """Nuisance attribute projection: removes the `n_components` leading eigenvectors of Σ_w."""

    def __init__(self, n_components: int) -> None:
        self.n_components = n_components

    def most_components(self, shape: Shape) -> tuple[int, str]:
        return min(
            (shape.freedom, f"the background has {shape.freedom:,} more segments than speakers"),
            (shape.width - 1, f"a vector has {shape.width:,} values"),
        )

    def fit(self, block: np.ndarray, speakers: np.ndarray) -> Self:
        scatter = SpeakerScatter.of(self._checked(block, speakers), speakers)
        self.axes_ = principal_axes(scatter.residuals, self.n_components)[1].astype(np.float32)
        self.damping_ = np.ones(self.n_components, np.float32)
        return self


class WCCN(_Damping):
    """Within-class covariance normalisation: multiplies by Σ_w^(−1/2), up to a constant factor.

    Σ_w is shrunk as LDA's is, and never formed, so this suits whole supervectors too. There it is a soft NAP.
    """

    def __init__(self, *, shrinkage: float | None = None) -> None:
        self.shrinkage = shrinkage

    def check(self, shape: Shape) -> None:
        check_shrinkage(self.shrinkage)
        if shape.freedom < 1:
            raise InputError("WCCN needs a background speaker with more than one segment.")

    def fit(self, block: np.ndarray, speakers: np.ndarray) -> Self:
        scatter = SpeakerScatter.of(self._checked(block, speakers), speakers)
        width = len(scatter.mean)
        variances, axes = principal_axes(scatter.residuals, min(scatter.freedom, width))
        kept, ridge = scatter.shrunk(self.shrinkage)
        shrunk = kept * variances + ridge
        shrunk = shrunk.clip(shrunk[shrunk > FLAT * shrunk.mean()].min())
        untouched = shrunk.min() if len(shrunk) == width else ridge
        self.axes_, self.damping_ = axes.astype(np.float32), (1 - np.sqrt(untouched / shrunk)).astype(np.float32)
        return self


class LengthNorm(Reducer):
    """Centres the vectors on the background and scales each to length one."""

    keeps_columns, is_costly = True, False

    def check(self, shape: Shape) -> None:
        """It suits any data."""

    def fit(self, block: np.ndarray, speakers: np.ndarray | None = None) -> Self:
        self.mean_ = block.mean(axis=0, dtype=np.float64).astype(np.float32)
        return self

    def transform(self, block: np.ndarray) -> np.ndarray:
        centred = block - self.mean_
        return centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-30)
