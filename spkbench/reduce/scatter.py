"""Covariances within and between speakers, and the base of the reducers that use them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.utils import Tags

from spkbench.errors import InputError, check_number
from spkbench.reduce.reducer import Extent, LinearReducer

WIDEST_COVARIANCE = 4096


@dataclass(frozen=True, eq=False)
class SpeakerScatter:
    """N segments of S speakers. Speakers weigh the same; those with one segment are left out."""

    mean: np.ndarray  # (C,)
    centres: np.ndarray  # (S, C): Σ_y = centresᵀ·centres
    residuals: np.ndarray  # (N, C): Σ_w = residualsᵀ·residuals

    @classmethod
    def of(cls, block: np.ndarray, speakers: np.ndarray) -> Self:
        _, owner, sizes = np.unique(speakers, return_inverse=True, return_counts=True)
        rows = np.flatnonzero(sizes[owner] > 1)
        if not len(rows):
            raise InputError("No background speaker has two segments, so nothing is known of how a speaker varies.")
        ordered, sizes = block[rows[np.argsort(owner[rows], kind="stable")]], sizes[sizes > 1]
        means = np.add.reduceat(ordered, np.cumsum(sizes) - sizes, dtype=np.float64) / sizes[:, None]
        residuals = (ordered - np.repeat(means, sizes, axis=0)) / np.sqrt(np.repeat(sizes, sizes) * len(sizes))[:, None]
        return cls(means.mean(axis=0), (means - means.mean(axis=0)) / np.sqrt(len(sizes)), residuals)

    @property
    def freedom(self) -> int:
        """The most that the rank of Σ_w can be."""
        return len(self.residuals) - len(self.centres)

    def between(self) -> np.ndarray:
        return self.centres.T @ self.centres

    def within(self, shrinkage: float | None = None) -> np.ndarray:
        """Σ_w, moved the fraction `shrinkage` of the way to a multiple of the identity.

        By default it is left alone given four degrees of freedom for each dimension, and shrunk by the share missing.
        """
        width = len(self.mean)
        if shrinkage is None:
            shrinkage = max(1 - self.freedom / (4 * width), 0)
        within = self.residuals.T @ self.residuals
        if not np.trace(within) > 0:
            raise InputError("Each background speaker's vectors are identical, so nothing is known of how they vary.")
        ridge = max(shrinkage, 1e-9) * np.trace(within) / width  # never zero: a column may be constant
        return (1 - shrinkage) * within + ridge * np.eye(width)


def check_covariance_width(name: str, width: int) -> None:
    if width > WIDEST_COVARIANCE:
        raise InputError(
            f"{name} needs a covariance matrix of {width:,} × {width:,}; the limit is {WIDEST_COVARIANCE:,} a side. "
            "Shorten the vectors first, for example with pca:256,whole."
        )


class SpeakerReducer(LinearReducer):
    """A reducer that learns from speaker labels."""

    shrinkage: float | None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def most_components(self, extent: Extent) -> tuple[int, str]:
        reason = f"{extent.speakers:,} background speakers have more than one segment, and their means span one fewer"
        return min((extent.speakers - 1, reason), super().most_components(extent))

    def check(self, extent: Extent) -> None:
        check_covariance_width(type(self).__name__, extent.width)
        if self.shrinkage is not None:
            check_number("shrinkage", self.shrinkage, 0, 1)
        super().check(extent)
