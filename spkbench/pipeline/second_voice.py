"""Looks for a second voice in a recording, by how far apart its seconds of speech fall into two groups.

The settings were chosen on LibriSpeech's development readers. A recording that passes may still hold two people.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from spkbench.corpus import Sound
from spkbench.corpus.audio.samples import Samples
from spkbench.frontend import FRAMES_PER_SECOND, FrontEnd
from spkbench.pipeline.chain import Chain
from spkbench.reduce import LDA
from spkbench.stage import Stage

LEAST_SECONDS = 6  # of speech; in less, one voice's sounds differ as much as two voices do
_LEAST_SPEAKERS, _FOLDS = 3, 4
_CEPSTRA, _DIRECTIONS, _SHRINKAGE = 40, 30, 0.2
# The limit lies so far above the population's upper quartile, as a natural logarithm.
_MARGIN_OF_CEPSTRA, _MARGIN_OF_EMBEDDINGS = 0.55, 0.4
# Fewer windows fall further apart by chance, by this power of their number. Beyond half a minute's, drift takes over.
_CHANCE_OF_CEPSTRA, _CHANCE_OF_EMBEDDINGS = (1 / 3, 60), (2 / 3, 30)


class VoiceWindows(Stage):
    """(n, 1 + L): the middle of each second of speech, then its embedding or cepstra. One row if there is too little.

    The cepstra are unnormalised, and averaged apart over a second's duller and brighter frames.
    """

    takes, gives = "audio", "frames"

    def __init__(self, frontend: FrontEnd, encoder: Stage | None = None) -> None:
        self.frontend = frontend
        self.encoder = encoder

    @classmethod
    def of(cls, frontend: FrontEnd, chains: Sequence[Chain]) -> "VoiceWindows":
        """With the first ONNX encoder of the chains. A user's function may not take so little audio."""
        encoders = (stage for chain in chains for stage in chain.taking("audio") if getattr(stage, "family", None))
        return cls(replace(frontend, cepstra=_CEPSTRA, normalisation="none"), next(encoders, None))

    def transform(self, sounds: Sequence[Sound]) -> list[np.ndarray]:
        return [self._windows(sound) for sound in sounds]

    def _windows(self, sound: Sound) -> np.ndarray:
        rate = self.frontend.rate
        analysis = self.frontend.analyse(sound.blocks(rate))
        if len(analysis.frames) < LEAST_SECONDS * FRAMES_PER_SECOND:
            return np.zeros((1, 1))
        if self.encoder is None:
            step = FRAMES_PER_SECOND // 2
            seconds = sliding_window_view(analysis.frames[:, :_CEPSTRA], FRAMES_PER_SECOND, axis=0)[::step]
            vectors = [each[:, np.argsort(each[0])].reshape(_CEPSTRA, 2, -1).mean(axis=2).ravel() for each in seconds]
        else:
            step, spoken = FRAMES_PER_SECOND, _seconds_of_speech(sound.blocks(rate), analysis.speech, rate)
            vectors = [self.encoder.transform([Samples([each], rate)])[0] for each in spoken]
        times = np.flatnonzero(analysis.speech)[FRAMES_PER_SECOND // 2 :: step] / FRAMES_PER_SECOND
        return np.column_stack([times[: len(vectors)], vectors[: len(times)]])


def _seconds_of_speech(blocks: Iterable[np.ndarray], speech: np.ndarray, rate: int) -> Iterator[np.ndarray]:
    pending, start = np.empty(0, np.float32), 0
    for block in blocks:
        frames = np.arange(start, start := start + len(block)) * FRAMES_PER_SECOND // rate
        pending = np.concatenate([pending, block[speech.take(frames, mode="clip")]])
        *whole, pending = np.split(pending, range(rate, len(pending) + 1, rate))
        yield from whole


class Spread(NamedTuple):
    excess: float  # over the limit for one voice, as a natural logarithm
    times: np.ndarray  # (2,) where the two groups differ most, in seconds of the audio that was scored

    def places(self, *left_out: np.ndarray) -> list[float]:
        """The same in seconds of the recording, given the stretches (K, 2) of each cut, the latest first."""
        times = self.times.tolist()
        for stretches in left_out:
            lengths = np.diff(stretches).ravel()
            times = [time + lengths[stretches[:, 1] - lengths.cumsum() <= time].sum() for time in times]
        return times


def clock(seconds: float) -> str:
    return "{}:{:02}".format(*divmod(int(seconds), 60))


@dataclass(frozen=True, eq=False)
class OneVoiceRange:
    """How far apart one voice's seconds fall in a population's recordings."""

    centre: np.ndarray | None = None  # (L,); embeddings are compared as they are
    projection: np.ndarray | None = None  # (L, G), along which recordings differ more than their own windows do
    limit: float = 0.0

    @classmethod
    def of(cls, stage: VoiceWindows, windows: Sequence[np.ndarray], speakers: Sequence[str]) -> "OneVoiceRange | None":
        """From what the stage gave for each recording. A few of them may hold two voices. None if too few are long."""
        long = np.flatnonzero([len(each) > 1 for each in windows])
        names, numbers = np.unique(np.array(speakers)[long], return_inverse=True)
        if len(names) < _LEAST_SPEAKERS:
            return None
        if stage.encoder is not None:
            spreads = [cls().spread(windows[row]).excess for row in long.tolist()]
            return cls(limit=float(np.quantile(spreads, 0.75)) + _MARGIN_OF_EMBEDDINGS)
        spreads, folds = [], numbers % _FOLDS
        for fold in np.unique(folds):  # a projection flatters its own speakers, so each is measured without them
            others = cls._projecting([windows[row] for row in long[folds != fold]])
            spreads += [others.spread(windows[row]).excess for row in long[folds == fold]]
        limit = float(np.quantile(spreads, 0.75)) + _MARGIN_OF_CEPSTRA
        return replace(cls._projecting([windows[row] for row in long.tolist()]), limit=limit)

    @classmethod
    def _projecting(cls, windows: Sequence[np.ndarray]) -> "OneVoiceRange":
        vectors = np.vstack(windows)[:, 1:]
        scale, owners = vectors.std(axis=0) + 1e-9, np.repeat(range(len(windows)), list(map(len, windows)))
        lda = LDA(min(_DIRECTIONS, len(windows) - 1), shrinkage=_SHRINKAGE).fit(vectors / scale, owners)
        return cls(lda.mean_ * scale, lda.projection_ / scale[:, None])

    def spread(self, windows: np.ndarray) -> Spread:
        """The variance between two groups of unit vectors, split at the best place along their main direction."""
        if (count := len(windows)) == 1:
            return Spread(-np.inf, np.zeros(2))
        vectors, (power, most) = windows[:, 1:].astype(float), _CHANCE_OF_EMBEDDINGS
        if self.projection is not None:
            vectors, (power, most) = (vectors - self.centre) @ self.projection, _CHANCE_OF_CEPSTRA
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-20
        vectors -= vectors.mean(axis=0)
        order = np.argsort(np.linalg.svd(vectors, full_matrices=False)[0][:, 0])
        sizes = np.arange(2, count - 1)  # one odd window is no voice
        between = np.max((vectors[order].cumsum(axis=0)[sizes - 1] ** 2).sum(axis=1) / (sizes * (count - sizes)))
        excess = np.log(between * min(count, most) ** power + 1e-20) - self.limit
        return Spread(float(excess), np.sort(windows[order[[0, -1]], 0]))
