"""The Gaussian Information Bottleneck (Hecht, Noor and Tishby). The notebook "The bottleneck" explains it."""

from typing import Self

import numpy as np
import scipy.linalg

from spkbench.errors import InputError, check_number
from spkbench.reduce.eigen import fix_signs
from spkbench.reduce.information import bottleneck_weights
from spkbench.reduce.scatter import SpeakerReducer, SpeakerScatter
from spkbench.stage import Shape


class GIB(SpeakerReducer):
    """The projection A of T = AX + unit noise that minimises I(T;X) − β·I(T;Y), where Y is the speaker's mean.

    Give `beta`, which keeps the directions that are active there and perhaps none, or `n_components`, which keeps that
    many with the weights' limit for large β. Learned: `eigenvalues_` (rank,) of Σ_w Σ_x⁻¹ in rising order, and their
    `directions_` (C, rank), along which X has unit variance.
    """

    if_empty = " Raise beta: no direction is active below its critical value."

    def __init__(
        self, n_components: int | None = None, *, beta: float | None = None, shrinkage: float | None = None
    ) -> None:
        self.n_components = n_components  # type: ignore[assignment]
        self.beta = beta
        self.shrinkage = shrinkage

    def check(self, shape: Shape) -> None:
        if (self.n_components is None) == (self.beta is None):
            raise InputError("GIB takes either G or beta, as in gib:30 or gib:beta=4.")
        if self.beta is None:
            super().check(shape)
        else:
            check_number("beta", self.beta, 1)
            GIB(1, shrinkage=self.shrinkage).check(shape)

    def fit(self, block: np.ndarray, speakers: np.ndarray) -> Self:
        scatter = SpeakerScatter.of(self._checked(block, speakers), speakers)
        within = scatter.within(self.shrinkage)
        eigenvalues, directions = scipy.linalg.eigh(within, within + scatter.between())
        rank = min(len(scatter.centres) - 1, len(within))  # past it λ is 1, and directions are arbitrary
        self.mean_ = scatter.mean
        self.eigenvalues_ = np.clip(eigenvalues[:rank], 1e-12, 1 - 1e-12)
        self.directions_ = fix_signs(directions[:, :rank])
        weights = bottleneck_weights(self.eigenvalues_, self.beta)
        kept = self.n_components or np.count_nonzero(weights)
        self.projection_ = (self.directions_ * weights)[:, :kept]
        return self
