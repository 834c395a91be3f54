"""How much of what a block tells of unseen speakers lies in its first directions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spkbench.analysis.bottleneck import solutions
from spkbench.errors import InputError
from spkbench.intervals import speaker_weights
from spkbench.reduce.information import direction_information
from spkbench.reduce.scatter import group_sums
from spkbench.study import Study


@dataclass(frozen=True, eq=False)
class KeptInformation:
    """Bits in the first 1, 2, ... K directions of every block, for S unseen speakers."""

    fitted: np.ndarray  # (K,) on the training speakers
    sums: np.ndarray  # (S, K) held out, summed over each speaker's segments
    segments: np.ndarray  # (S,)

    @classmethod
    def pooled(cls, folds: Sequence[Sequence["KeptInformation"]]) -> "KeptInformation":
        """The speakers of all folds, averaged over each fold's seeds, in the directions that all of them have."""
        rank = min(each.rank for seeds in folds for each in seeds)
        return cls(
            np.mean([each.fitted[:rank] for seeds in folds for each in seeds], axis=0),
            np.vstack([np.mean([each.sums[:, :rank] for each in seeds], axis=0) for seeds in folds]),
            np.concatenate([seeds[0].segments for seeds in folds]),
        )

    @property
    def rank(self) -> int:
        return len(self.fitted)

    @property
    def held_out(self) -> np.ndarray:
        """(K,) for a segment."""
        return self.sums.sum(axis=0) / self.segments.sum()

    @property
    def draws(self) -> np.ndarray:
        """(B, K) `held_out` with the speakers resampled."""
        weights = speaker_weights(len(self.segments))
        return weights @ self.sums / (weights @ self.segments)[:, None]

    def share(self, directions: int) -> tuple[float, float, float]:
        """The most that `directions` or fewer reach, over the most that any number does, and its 95 % interval.

        Overfitted directions lower the measure, but take nothing away from those before them. Where no number of
        directions tells anything there is no share, and the answer is NaN.
        """
        curves = np.vstack([self.held_out, self.draws])
        peaks = curves.max(axis=1)
        shares = curves[:, :directions].max(axis=1).clip(0) / np.where(peaks > 0, peaks, np.nan)
        low, high = np.quantile(shares[1:], [0.025, 0.975]) if len(self.segments) > 1 else (np.nan, np.nan)
        return float(shares[0]), float(low), float(high)


def kept_information(study: Study) -> KeptInformation:
    """Fitted on the background, and measured on the evaluation speakers."""
    (solution,) = solutions(study, "evaluation")
    if solution.held_out is None:
        raise InputError("No evaluation speaker has two recording sessions, so nothing can be held out.")
    bits = solution.held_out.bits().reshape(-1, *solution.eigenvalues.shape).sum(axis=1)  # (n, K)
    _, owner, segments = np.unique(solution.held_out.speakers, return_inverse=True, return_counts=True)
    fitted = direction_information(solution.eigenvalues).sum(axis=0).cumsum()
    return KeptInformation(fitted, group_sums(bits, owner).cumsum(axis=1), segments)
