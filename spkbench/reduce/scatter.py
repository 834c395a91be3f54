"""Covariances within and between speakers, and the base of the reducers that use them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.linalg
from scipy.sparse import csr_array
from sklearn.base import BaseEstimator
from sklearn.utils import Tags

from spkbench.errors import InputError, check_number
from spkbench.reduce.reducer import LinearReducer
from spkbench.stage import Shape

WIDEST_COVARIANCE = 4096
FLAT = 1e-8  # of the mean variance; a direction with less, such as one that NAP has removed, holds only rounding noise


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
        means = group_sums(ordered, np.repeat(np.arange(len(sizes)), sizes)) / sizes[:, None]
        residuals = (ordered - np.repeat(means, sizes, axis=0)) / np.sqrt(np.repeat(sizes, sizes) * len(sizes))[:, None]
        return cls(means.mean(axis=0), (means - means.mean(axis=0)) / np.sqrt(len(sizes)), residuals)

    @property
    def freedom(self) -> int:
        """The most that the rank of Σ_w can be."""
        return len(self.residuals) - len(self.centres)

    def between(self) -> np.ndarray:
        return self.centres.T @ self.centres

    def within(self, shrinkage: float | None = None) -> np.ndarray:
        kept, ridge = self.shrunk(shrinkage)
        within = kept * (self.residuals.T @ self.residuals) + ridge * np.eye(len(self.mean))
        return within if kept < 1 else filled(within)

    def shrunk(self, shrinkage: float | None) -> tuple[float, float]:
        trace = np.einsum("nc,nc->", self.residuals, self.residuals)
        if not trace > 0:
            raise InputError("Each background speaker's vectors are identical, so nothing is known of how they vary.")
        return shrinking(shrinkage, self.freedom, len(self.mean), trace)


def group_sums(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """(G, L) sums of the rows (N, L) in each of their `groups` (N,), which are numbered from 0."""
    return csr_array((np.ones(len(groups)), (groups, np.arange(len(groups))))) @ values


def shrinking(shrinkage: float | None, freedom: int, width: int, trace: float) -> tuple[float, float]:
    """The a and b of aΣ + bI, which is Σ moved the fraction `shrinkage` of the way to a multiple of the identity.

    By default Σ is left alone given four degrees of freedom for each dimension, and shrunk by the share missing.
    """
    if shrinkage is None:
        shrinkage = max(1 - freedom / (4 * width), 0)
    return 1 - shrinkage, max(shrinkage, 1e-9) * trace / width  # never zero: a column may be constant


def filled(within: np.ndarray) -> np.ndarray:
    """Σ_w with the mean variance along each direction that has none, so that whitening magnifies no rounding noise."""
    mean = np.trace(within) / len(within)
    flat = scipy.linalg.eigh(within, subset_by_value=(-np.inf, FLAT * mean))[1]
    return within + mean * flat @ flat.T


def check_shrinkage(shrinkage: float | None) -> None:
    if shrinkage is not None:
        check_number("shrinkage", shrinkage, 0, 1)


def check_width(name: str, width: int) -> None:
    if width > WIDEST_COVARIANCE:
        raise InputError(
            f"{name} needs a covariance matrix of {width:,} × {width:,}; the limit is {WIDEST_COVARIANCE:,} a side. "
            "Shorten the vectors first, for example with pca:256,whole."
        )


class NeedsSpeakers(BaseEstimator):
    """Marks a transformer that learns from speaker labels, and so can never be transductive."""

    needs_speakers = True

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


class SpeakerReducer(LinearReducer, NeedsSpeakers):
    """Keeps directions along which speakers differ."""

    shrinkage: float | None

    def most_components(self, shape: Shape) -> tuple[int, str]:
        reason = f"{shape.speakers:,} background speakers have more than one segment, and their means span one fewer"
        return min((shape.speakers - 1, reason), super().most_components(shape))

    def check(self, shape: Shape) -> None:
        check_width(type(self).__name__, shape.width)
        check_shrinkage(self.shrinkage)
        super().check(shape)

    def memory(self, shape: Shape) -> tuple[float, str]:
        values, remedy = super().memory(shape)
        return values + 5 * shape.width**2, remedy
