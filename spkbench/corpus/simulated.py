"""The default corpus: simulated voices, made on demand from a seed."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
import soxr

from spkbench.corpus.audio.synthesis import RATE, speak
from spkbench.corpus.corpus import Corpus
from spkbench.errors import check_integer, check_number
from spkbench.runtime.fingerprint import fingerprint

SEGMENT_SECONDS = 8.0


@dataclass(frozen=True)
class SimulatedSound:
    seed: int
    speaker: int
    session: int
    take: int
    seconds: float
    rate: int = RATE

    @property
    def key(self) -> str:
        return fingerprint(_synthesis_code(), self.seed, self.speaker, self.session, self.take, self.seconds)

    def blocks(self, rate: int) -> Iterator[np.ndarray]:
        samples = speak(self.seed, self.speaker, self.session, self.take, self.seconds)
        yield samples if rate == RATE else soxr.resample(samples, RATE, rate)


@cache
def _synthesis_code() -> str:
    return fingerprint(speak, SimulatedSound.blocks)


def simulate(
    *,
    seed: int = 0,
    segment_seconds: float | None = None,
    background_speakers: int = 96,
    evaluation_speakers: int = 40,
    sessions: int = 3,
    takes: int = 2,
) -> Corpus:
    """Speakers of alternating sex, each with `sessions` recording sessions of `takes` segments."""
    seconds = SEGMENT_SECONDS if segment_seconds is None else segment_seconds
    check_number("The length of a simulated segment in seconds", seconds, 2, 300)
    check_integer("seed", seed, 0)
    sounds = tuple(
        SimulatedSound(seed, speaker, session, take, float(seconds))
        for speaker in range(background_speakers + evaluation_speakers)
        for session in range(sessions)
        for take in range(takes)
    )
    segments = pd.DataFrame(
        {
            "segment": f"sim{sound.speaker:03}-{sound.session}-{sound.take}",
            "speaker": f"sim{sound.speaker:03}",
            "session": f"sim{sound.speaker:03}-{sound.session}",
            "sex": "fm"[sound.speaker % 2],
            "role": "background" if sound.speaker < background_speakers else "evaluation",
            "seconds": sound.seconds,
        }
        for sound in sounds
    )
    return Corpus("simulated voices", segments, sounds, simulated=True)
