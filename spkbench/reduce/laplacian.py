"""Laplacian eigenmaps: the smoothest functions on the neighbour graph, as coordinates."""

import numpy as np
import scipy.sparse

from spkbench.errors import InputError, check_choice, check_number
from spkbench.reduce.eigen import leading_eigenpairs
from spkbench.reduce.manifold import Manifold
from spkbench.stage import Shape


class LaplacianEigenmaps(Manifold):
    """Solutions of Lf = λDf with fᵀDf = 1 and the smallest λ, the constant one left out.

    An edge of length d weighs 1, or with `weights="heat"` exp(−d²/2σ²); σ is by default the edges' root mean square
    length. This is the topology paper's graph, which scikit-learn's `SpectralEmbedding` does not build.
    """

    placements = ("linear", "nystrom", "mean")

    def __init__(
        self,
        n_components: int,
        *,
        k: int = 12,
        weights: str = "binary",
        sigma: float | None = None,
        placement: str = "linear",
    ) -> None:
        self.n_components = n_components
        self.k = k
        self.weights = weights
        self.sigma = sigma
        self.placement = placement

    def check(self, shape: Shape) -> None:
        check_choice("weights", self.weights, ("binary", "heat"))
        if self.sigma is not None:
            check_number("sigma", self.sigma, 1e-12)
            if self.weights != "heat":
                raise InputError("sigma is the width of the heat kernel, so it needs weights=heat.")
        super().check(shape)

    def _embed(self) -> None:
        self.sigma_ = float(self.sigma or np.sqrt(np.mean(self.graph_.lengths**2)) or 1)
        weights = self.graph_.matrix(self._weigh(self.graph_.lengths))
        root_degrees = np.sqrt(weights.sum(axis=1))
        scaling = scipy.sparse.diags_array(1 / root_degrees)
        scaled, constant = scaling @ weights @ scaling, root_degrees / np.linalg.norm(root_degrees)

        def smooth(columns: np.ndarray) -> np.ndarray:
            # Eigenvalues of the scaled weights are 1 − λ. The constant solution is sent below all of them.
            return scaled @ columns - np.multiply.outer(constant, 3 * (constant @ columns))

        values, vectors = leading_eigenpairs(smooth, self.n_components, self.graph_.size)
        self.eigenvalues_ = 1 - values
        self.embedding_ = vectors / root_degrees[:, None]

    def _place(self, neighbours: np.ndarray, distances: np.ndarray) -> np.ndarray:
        """A new point goes to the weighted mean of its k nearest fitted points.

        Averaging shrinks a coordinate by 1 − λ. Nyström's extension undoes that, here by at most a factor of ten.
        """
        weights = self._weigh(distances)
        shares = weights / weights.sum(axis=1, keepdims=True)
        means = sum(shares[:, j, None] * self.embedding_[neighbours[:, j]] for j in range(self.k))
        shrinking = 1 - self.eigenvalues_ if self.placement == "nystrom" else np.ones(1)
        return means / np.copysign(np.maximum(np.abs(shrinking), 0.1), shrinking)

    def _weigh(self, lengths: np.ndarray) -> np.ndarray:
        if self.weights == "binary":
            return np.ones(lengths.shape)
        return np.maximum(np.exp(-0.5 * (lengths / self.sigma_) ** 2), 1e-12)  # a long edge must still join
