"""Principal components, and a random projection as their control."""

from typing import Self

import numpy as np

from spkbench.errors import InputError, check_integer, check_number
from spkbench.reduce.eigen import principal_axes
from spkbench.reduce.reducer import Extent, LinearReducer


class PCA(LinearReducer):
    """The leading eigenvectors of the total covariance.

    `whiten` is 0 for plain PCA and 1 for unit variance in every direction; values between go part of the way.
    """

    def __init__(self, n_components: int, *, whiten: float = 0.0) -> None:
        self.n_components = n_components
        self.whiten = whiten

    def check(self, extent: Extent) -> None:
        check_number("whiten", self.whiten, 0, 1)
        super().check(extent)

    def fit(self, block: np.ndarray, speakers: np.ndarray | None = None) -> Self:
        block = self._checked(block)
        self.mean_ = block.mean(axis=0)
        scatter, axes = principal_axes(block - self.mean_, self.n_components)
        rank = np.count_nonzero(scatter > 1e-12 * scatter[0])
        if self.whiten and rank < self.n_components:
            raise InputError(f"PCA cannot whiten G = {self.n_components} directions: the vectors vary in only {rank}.")
        self.variances_ = scatter / (len(block) - 1)
        self.projection_ = axes / self.variances_ ** (self.whiten / 2)
        return self


class RandomProjection(LinearReducer):
    """Random orthonormal directions, the same for every block: what a reducer achieves by learning nothing."""

    def __init__(self, n_components: int, *, seed: int = 0) -> None:
        self.n_components = n_components
        self.seed = seed

    def most_components(self, extent: Extent) -> tuple[int, str]:
        return extent.width, f"a block has {extent.width:,} values"

    def check(self, extent: Extent) -> None:
        check_integer("seed", self.seed, 0)
        super().check(extent)

    def fit(self, block: np.ndarray, speakers: np.ndarray | None = None) -> Self:
        block = self._checked(block)
        self.mean_ = block.mean(axis=0)
        directions = np.random.default_rng(self.seed).standard_normal((self.n_components, block.shape[1]))
        self.projection_ = np.linalg.qr(directions.T)[0]
        return self
