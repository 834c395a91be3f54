"""Linear discriminant analysis with equal weight for every speaker."""

from typing import Self

import numpy as np
import scipy.linalg

from spkbench.reduce.eigen import fix_signs
from spkbench.reduce.scatter import SpeakerReducer, SpeakerScatter


class LDA(SpeakerReducer):
    """The leading eigenvectors of Σ_w⁻¹Σ_y, scaled to unit variance within a speaker."""

    def __init__(self, n_components: int, *, shrinkage: float | None = None) -> None:
        self.n_components = n_components
        self.shrinkage = shrinkage

    def fit(self, block: np.ndarray, speakers: np.ndarray) -> Self:
        scatter = SpeakerScatter.of(self._checked(block, speakers), speakers)
        ratios, directions = scipy.linalg.eigh(scatter.between(), scatter.within(self.shrinkage))
        self.mean_ = scatter.mean
        self.eigenvalues_ = ratios[::-1][: self.n_components]  # variance between speakers over variance within
        self.projection_ = fix_signs(directions[:, ::-1][:, : self.n_components])
        return self
