"""95 % intervals by resampling speakers.

A draw takes as many speakers as there are, with replacement. A speaker drawn w times brings w copies of their target
trials, and the non-target trials between two speakers come once for each pair of copies, w₁·w₂ times. (Weighing a
target trial by w² would count it between two copies, who stand for different people, and would widen the interval.)

Trials are first counted by pair of speakers and band of scores, so a draw costs the same however many trials there are.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from spkbench.metrics.roc import Roc, equal_error_rate

DRAWS = 1000
# More speakers than this are dealt at random into this many groups. Groups are as independent as speakers are.
MOST_GROUPS = 256
# Places along the DET curve at which errors are counted: closely around the EER, loosely elsewhere.
_POSITIONS = np.union1d(np.linspace(-1, 1, 33), np.linspace(-7, 7, 57))


class Interval(NamedTuple):
    low: float
    high: float

    @classmethod
    def of(cls, values: np.ndarray) -> "Interval":
        """The central 95 % of the draws (B,) that have a value."""
        values = values[~np.isnan(values)]
        return cls(*np.percentile(values, [2.5, 97.5]).tolist()) if len(values) else cls(np.nan, np.nan)


@dataclass(frozen=True, eq=False)
class Draws:
    """The curve of each of B draws at K thresholds. A draw that lacks one kind of trial is NaN."""

    p_miss: np.ndarray  # (B, K)
    p_fa: np.ndarray  # (B, K)

    @property
    def eers(self) -> np.ndarray:
        """(B,). Systems resampled with the same speakers and seed have the same draws, so these can be subtracted."""
        return equal_error_rate(self.p_miss, self.p_fa)

    def band(self, p_fa: np.ndarray) -> np.ndarray:
        """The low and high miss rates (2, F) at false-alarm rates (F,), each a 95 % interval on its own."""
        whole = ~np.isnan(self.eers)
        curves = [np.interp(-p_fa, -x, y) for x, y in zip(self.p_fa[whole], self.p_miss[whole], strict=True)]
        return np.percentile(curves, [2.5, 97.5], axis=0) if curves else np.full((2, len(p_fa)), np.nan)


def speaker_weights(speakers: int, draws: int = DRAWS, seed: int = 0) -> np.ndarray:
    """How often each speaker is taken in each draw: (draws, speakers)."""
    return np.random.default_rng(seed).multinomial(speakers, np.full(speakers, 1 / speakers), size=draws)


def resample(
    scores: np.ndarray,
    target: np.ndarray,
    model_speakers: np.ndarray,
    test_speakers: np.ndarray,
    *,
    roc: Roc | None = None,
    draws: int = DRAWS,
    seed: int = 0,
) -> Draws:
    """Resample trials (n,) by the speaker on each side (n,), numbered from 0 without gaps.

    To resample the trials themselves, give `arange(n)` for both sides. `roc` saves a sort if it is at hand.
    """
    roc = roc or Roc.from_scores(scores, target)
    groups = int(max(model_speakers.max(), test_speakers.max())) + 1
    if groups > MOST_GROUPS:
        group_of = (np.random.default_rng(seed).permutation(groups) % MOST_GROUPS).astype(np.int16)
        model_speakers, test_speakers, groups = group_of[model_speakers], group_of[test_speakers], MOST_GROUPS
    weights = speaker_weights(groups, draws, seed).astype(np.float32)

    edges = roc.thresholds[roc.spread(_POSITIONS)][1:-1]
    bands = np.searchsorted(edges, scores, side="right").astype(np.int32)
    misses, rejections = (
        _share_below(bands[kind], len(edges) + 1, model_speakers[kind], test_speakers[kind], weights)
        for kind in (np.asarray(target, bool), np.logical_not(target))
    )
    return Draws(misses, 1 - rejections)


def _share_below(
    bands: np.ndarray, count: int, first: np.ndarray, second: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """The weighted share of trials below each of `count` bands of scores, and then below infinity: (B, count + 1)."""
    draws, groups = weights.shape
    rows = bands * groups + first
    alone = first == second
    totals = weights @ np.bincount(rows[alone], minlength=count * groups).reshape(count, groups).T
    if not alone.all():
        pairs = np.bincount((rows * groups + second)[~alone], minlength=count * groups**2)
        for band, between in enumerate(pairs.reshape(count, groups, groups)):
            totals[:, band] += np.einsum("bs,bs->b", weights @ between.astype(np.float32), weights)
    below = np.concatenate([np.zeros((draws, 1)), totals.cumsum(axis=1)], axis=1)
    with np.errstate(invalid="ignore"):
        return below / below[:, -1:]
