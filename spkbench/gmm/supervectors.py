"""MAP adaptation of the means, from many segments' statistics to their supervectors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from spkbench.gmm.model import GMM, Statistics
from spkbench.stage import Frames

RELEVANCE = 16.0


def adapt_means(ubm: GMM, statistics: Statistics, relevance: float = RELEVANCE) -> np.ndarray:
    """(C, D): each mean moves towards its frames, half way once it has `relevance` of them."""
    return ubm.means + statistics.first / (statistics.counts[:, None] + relevance)


@dataclass(frozen=True, eq=False)
class SegmentStatistics:
    """Zero- and first-order statistics of N segments under one UBM."""

    ubm: GMM
    counts: np.ndarray  # (N, C) float32
    first: np.ndarray  # (N, C, D) float32, Σ γ (x − μ) / σ
    frames: Frames | None = None  # those that they were made from, for a scorer that needs them

    @classmethod
    def stack(cls, ubm: GMM, statistics: Sequence[Statistics]) -> "SegmentStatistics":
        deviations = np.sqrt(ubm.variances)
        counts = np.array([each.counts for each in statistics], np.float32)
        return cls(ubm, counts, np.array([each.first / deviations for each in statistics], np.float32))

    def __len__(self) -> int:
        return len(self.counts)

    def __getitem__(self, rows: slice | np.ndarray) -> "SegmentStatistics":
        return SegmentStatistics(self.ubm, self.counts[rows], self.first[rows], self.frames and self.frames[rows])

    def pooled(self, groups: Sequence[Sequence[int]]) -> "SegmentStatistics":
        """A row for each group of segments: their sum, as if their audio were joined."""
        total = self[np.array([group[0] for group in groups], int)]
        for row, group in enumerate(groups):
            for segment in group[1:]:
                total.counts[row] += self.counts[segment]
                total.first[row] += self.first[segment]
        return replace(total, frames=self.frames and self.frames.pooled(groups))

    def joined(self, others: Sequence["SegmentStatistics"]) -> "SegmentStatistics":
        parts = (self, *others)
        frames = self.frames and self.frames.joined([each.frames for each in others if each.frames])
        counts, first = np.concatenate([each.counts for each in parts]), np.concatenate([each.first for each in parts])
        return SegmentStatistics(self.ubm, counts, first, frames)

    def mean_shifts(self, relevance: float = RELEVANCE) -> np.ndarray:
        """(N, C, D): how far MAP moves each mean, in the UBM's standard deviations."""
        return self.first / (self.counts[:, :, None] + np.float32(relevance))

    def supervectors(self, relevance: float = RELEVANCE) -> np.ndarray:
        """(N, C, D) of √w·μ/σ. Half the squared distance of two bounds the KL divergence of their mixtures."""
        values = self.mean_shifts(relevance)
        values += (self.ubm.means / np.sqrt(self.ubm.variances)).astype(np.float32)
        values *= np.sqrt(self.ubm.weights).astype(np.float32)[:, None]
        return values
