"""What the built-in reducers share: their limits, and for the linear ones the projection."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

from spkbench.errors import InputError, check_integer


@dataclass(frozen=True)
class Extent:
    """How much there is to fit on, which is known before any audio is read."""

    samples: int
    width: int
    speakers: int  # those with more than one segment
    freedom: int = 0  # segments less speakers: the most that the rank of Σ_w can be

    @classmethod
    def of(cls, samples: int, width: int, speakers: np.ndarray | None) -> Self:
        sizes = np.unique([] if speakers is None else speakers, return_counts=True)[1]
        return cls(samples, width, int(np.count_nonzero(sizes > 1)), int((sizes - 1).sum()))


class Reducer(TransformerMixin, BaseEstimator):
    """A scikit-learn transformer that can say beforehand which settings the data allow."""

    n_components: int

    def most_components(self, extent: Extent) -> tuple[int, str]:
        """The largest `n_components`, and what sets that limit."""
        return min(
            (extent.width, f"a block has {extent.width:,} values"),
            (extent.samples - 1, f"it is fitted on {extent.samples:,} segments"),
        )

    def check(self, extent: Extent) -> None:
        check_integer("G", self.n_components, 1)
        most, reason = self.most_components(extent)
        if self.n_components > most:
            raise InputError(
                f"{type(self).__name__} cannot keep G = {self.n_components:,} directions: "
                f"the limit is {max(most, 0):,}, because {reason}."
            )

    def _checked(self, block: np.ndarray, speakers: np.ndarray | None = None) -> np.ndarray:
        """The block (N, C) in float64, once the settings are known to suit it."""
        block = np.asarray(block, np.float64)
        self.check(Extent.of(len(block), block.shape[1], speakers))
        return block


class LinearReducer(Reducer):
    mean_: np.ndarray  # (C,)
    projection_: np.ndarray  # (C, G)

    def transform(self, block: np.ndarray) -> np.ndarray:
        """(N, C) to (N, G). Unseen points are projected like any other."""
        return (block - self.mean_) @ self.projection_
