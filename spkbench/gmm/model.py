"""A Gaussian mixture with diagonal covariances, and the statistics that frames leave in it."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class GMM:
    weights: np.ndarray  # (C,)
    means: np.ndarray  # (C, D)
    variances: np.ndarray  # (C, D)

    @property
    def components(self) -> int:
        return len(self.weights)

    @property
    def dimension(self) -> int:
        return self.means.shape[1]


@dataclass(frozen=True, eq=False)
class Statistics:
    """Sums over frames, weighted by each component's posterior. Those of two sets of frames add.

    The moments are taken about the component's own mean, which keeps them small however far the data lie from zero.
    """

    counts: np.ndarray  # (C,) Σ γ
    first: np.ndarray  # (C, D) Σ γ (x − μ)
    second: np.ndarray | None  # (C, D) Σ γ (x − μ)², when asked for
    log_likelihood: float
    frames: int

    def __add__(self, other: "Statistics") -> "Statistics":
        return Statistics(
            self.counts + other.counts,
            self.first + other.first,
            None if self.second is None or other.second is None else self.second + other.second,
            self.log_likelihood + other.log_likelihood,
            self.frames + other.frames,
        )
