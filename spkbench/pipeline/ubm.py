"""The stage from frames to statistics, under a universal background model."""

from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np

from spkbench.errors import check_integer
from spkbench.gmm import GMM, SegmentStatistics, accumulate, train_ubm
from spkbench.gmm.training import SHARDS, check_components
from spkbench.reduce.thinning import evenly_spaced
from spkbench.runtime.parallel import parallel_map
from spkbench.stage import Frames, MemoryNeed, Shape, Stage

# The UBM learns from a bounded sample of the background, so its time and memory stop growing with the corpus.
_FRAMES_PER_COMPONENT = 4000
_MOST_FRAMES = 1_500_000
_MOST_SEGMENTS = 4000


class UBM(Stage):
    """Trains a diagonal GMM on the background's frames, and gives each segment's statistics under it.

    `cepstra` and `normalisation` set up the MFCCs that are implied before it. A setting of None is the study's.
    """

    takes, gives = "frames", "statistics"

    def __init__(
        self, components: Any = None, *, cepstra: int | None = None, normalisation: str | None = None, seed: Any = None
    ) -> None:
        self.components = components
        self.cepstra = cepstra
        self.normalisation = normalisation
        self.seed = seed

    @property
    def ubm(self) -> GMM:
        return GMM(self.weights_, self.means_, self.variances_)

    def plan(self, shape: Shape) -> Shape:
        check_integer("seed", self.seed, 0)
        check_components(self.components, shape.frames)
        return replace(shape, widths=shape.widths and (self.components,) * shape.width)

    def memory(self, before: Shape, after: Shape) -> MemoryNeed:
        what = f"The statistics of {after.rows:,} segments under {self.components:,} components"
        return MemoryNeed(what, after.bytes, "Use fewer components or cepstra, or fewer, longer segments")

    def fit(self, background: Frames, speakers: np.ndarray | None = None) -> Self:
        check_components(self.components, int(background.lengths.sum()))
        frames = background[evenly_spaced(len(background), _MOST_SEGMENTS)]
        share = float(min(_FRAMES_PER_COMPONENT * self.components, _MOST_FRAMES) / frames.lengths.sum())
        shards = parallel_map(partial(_sample, frames, share, self.seed), range(min(SHARDS, len(frames))))
        ubm = train_ubm(list(shards), self.components, seed=self.seed)
        self.weights_, self.means_, self.variances_ = ubm.weights, ubm.means, ubm.variances
        return self

    def transform(self, segments: Frames) -> SegmentStatistics:
        ubm = self.ubm
        return SegmentStatistics.stack(ubm, [accumulate(ubm, frames, second_order=False) for frames in segments])


def _sample(frames: Frames, share: float, seed: int, shard: int) -> np.ndarray:
    """`share` of the frames of each of the shard's segments, shuffled together."""
    segments, parts, places = frames[shard::SHARDS], [], []
    # Each segment draws for itself, so a frame that rounding tips over the voice threshold disturbs no other segment.
    for own, random in zip(segments, np.random.default_rng([seed, shard]).spawn(len(segments)), strict=True):
        draws = random.random(len(own))
        parts.append(own[draws < share])
        places.append(draws[draws < share])
    return np.concatenate(parts).take(np.argsort(np.concatenate(places)), axis=0)
