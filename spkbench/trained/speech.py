"""New recordings, as a trained system hears them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
import soxr

from spkbench.corpus import Sound, open_sound
from spkbench.errors import InputError
from spkbench.frontend import FRAMES_PER_SECOND, FrontEnd
from spkbench.frontend.profile import sound_profile
from spkbench.sources.recordings import UnusableAudio, extract

Audio = str | PathLike[str] | Sound


@dataclass(frozen=True, eq=False)
class Heard:
    """What is kept of a recording, besides its statistics, to judge a trial's conditions."""

    name: str
    rate: int
    seconds: float  # of speech
    levels: np.ndarray  # see `sound_profile`
    digests: tuple[str, ...]  # of its samples first, then of its files


@dataclass(frozen=True)
class _Upsampled:
    """Audio that lacks the system's upper band. Its trials are never calibrated, and are told why."""

    original: Sound
    rate: int
    key: str = ""

    def blocks(self, rate: int) -> Iterator[np.ndarray]:
        resampler = soxr.ResampleStream(self.original.rate, rate, 1)
        for block in self.original.blocks(self.original.rate):
            yield resampler.resample_chunk(block)
        yield resampler.resample_chunk(np.empty(0, np.float32), last=True)


def file_digests(sound: Sound) -> list[str]:
    return [piece.file.digest[:32] for piece in getattr(sound, "pieces", ())]


def hear(
    audio: Audio, channel: str | int | None, frontends: Sequence[FrontEnd], least_seconds: float
) -> tuple[Heard, dict[FrontEnd, np.ndarray]]:
    """The recording and its frames under each front end, or a refusal if it holds too little speech."""
    name, sound = (
        (str(audio), open_sound(Path(audio), channel)) if isinstance(audio, str | PathLike) else ("audio", audio)
    )
    first = frontends[0]
    usable = sound if sound.rate >= first.rate else _Upsampled(sound, first.rate)
    try:
        entries = {frontend: extract(frontend, usable) for frontend in dict.fromkeys(frontends)}
    except UnusableAudio as error:
        raise InputError(f"{name}: {str(error).rstrip('.')}.") from None
    seconds = len(entries[first]["frames"]) / FRAMES_PER_SECOND
    if seconds < least_seconds:
        raise InputError(f"{name} holds {seconds:.1f} s of speech; at least {least_seconds:.1f} s are needed.")
    levels = sound_profile(first, usable.blocks(first.rate))
    heard = Heard(name, sound.rate, seconds, levels, (str(entries[first]["digest"]), *file_digests(sound)))
    return heard, {frontend: entry["frames"] for frontend, entry in entries.items()}
