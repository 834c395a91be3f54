"""A reader's own recordings under a borrowed background. They are held in memory only, and never reach the cache."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.spatial.distance import cdist

from spkbench.analysis.speech import MOST_SECONDS, Excerpt
from spkbench.corpus import open_sound
from spkbench.errors import InputError
from spkbench.frontend import FRAMES_PER_SECOND, FrontEnd
from spkbench.frontend.profile import is_speech
from spkbench.gmm import GMM, SegmentStatistics, accumulate

LEAST_SECONDS = 0.5  # of speech


@dataclass(frozen=True, eq=False)
class Voice:
    """One recording of a `person`. `remarks` say what of its file was not used, or is in doubt."""

    person: str
    excerpt: Excerpt
    remarks: tuple[str, ...]

    @classmethod
    def read(cls, path: Path, person: str, frontend: FrontEnd) -> "Voice":
        """Of several channels the first is taken, unless another holds more than twice as much speech."""
        first = open_sound(path, 1)
        file = first.pieces[0].file
        others = [open_sound(path, channel + 1) for channel in range(1, file.channels if file.channels_differ else 1)]
        if first.rate < frontend.rate:
            raise InputError(
                f"{path} is sampled at {first.rate:,} Hz, and the background at {frontend.rate:,} Hz. Set options = "
                '{"telephone": True} and run the notebook again, so that both are heard in the telephone band.'
            )
        excerpts = [Excerpt.of(sound, frontend) for sound in (first, *others)]
        channel = np.argmax([len(each.analysis.frames) * (1 if n else 2) for n, each in enumerate(excerpts)])
        excerpt = excerpts[channel]
        if (seconds := len(excerpt.analysis.frames) / FRAMES_PER_SECOND) < LEAST_SECONDS:
            raise InputError(
                f"{path} holds {', with '.join([f'{seconds:g} s of speech', *excerpt.remarks])}, and at least "
                f"{LEAST_SECONDS} s are needed. Speak for longer, or closer to the microphone."
            )
        remarks = {
            f"channel {channel + 1} only": file.channels_differ,
            f"first {MOST_SECONDS} s only": first.seconds > MOST_SECONDS + 1,
            "may not be speech": not is_speech([excerpt.samples], frontend.rate),
        }
        return cls(person, excerpt, (*(remark for remark, holds in remarks.items() if holds), *excerpt.remarks))

    @property
    def frames(self) -> np.ndarray:
        return self.excerpt.analysis.frames

    @property
    def seconds(self) -> float:
        """Of speech."""
        return len(self.frames) / FRAMES_PER_SECOND


def supervectors_of(ubm: GMM, frames: Sequence[np.ndarray]) -> np.ndarray:
    """(N, C, D) for N arrays (T, D)."""
    return SegmentStatistics.stack(ubm, [accumulate(ubm, each, second_order=False) for each in frames]).supervectors()


def distances_between_halves(ubm: GMM, voices: Sequence[Voice]) -> np.ndarray:
    """(N, N) the mean distance between the supervectors of two recordings' halves; on the diagonal, of one's own.

    More speech moves a supervector further from the UBM, so every recording is cut to the length of the shortest.
    """
    half, count = min(len(voice.frames) for voice in voices) // 2, len(voices)
    halves = [voice.frames[start : start + half] for voice in voices for start in (0, half)]
    points = supervectors_of(ubm, halves).reshape(2 * count, -1)
    return cdist(points, points).reshape(count, 2, count, 2).sum(axis=(1, 3)) / (4 - 2 * np.eye(count))
