"""What the rest of the package needs from a segment's audio."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np

from spkbench.errors import InputError


class Sound(Protocol):
    """One channel of audio, read on demand. Small and picklable, since workers receive it."""

    @property
    def key(self) -> str:
        """Changes with the samples and with the code that produces them; never with a file's name or place."""

    @property
    def rate(self) -> int:
        """The lowest sampling rate among its sources, in hertz."""

    def blocks(self, rate: int) -> Iterator[np.ndarray]:
        """Consecutive float32 blocks of at most about a minute, full scale ±1, resampled down to `rate`.

        Raises `InputError`, naming the file and the cause, if the audio turns out to be unreadable.
        """


class UnusableSound(NamedTuple):
    """Stands for a recording that cannot be read, where its trials must still be counted."""

    key: str  # the cause, worded to follow its name
    rate: int = 2**20  # so high that it never sets a corpus's rate

    def blocks(self, rate: int) -> Iterator[np.ndarray]:
        raise InputError(self.key)


def read_samples(sound: Sound, rate: int, seconds: float | None = None) -> np.ndarray:
    """The sound as one array, or only its first `seconds`."""
    limit = None if seconds is None else round(seconds * rate)
    blocks, count = [np.empty(0, np.float32)], 0
    for block in sound.blocks(rate):
        blocks.append(block)
        count += len(block)
        if limit is not None and count >= limit:
            break
    return np.concatenate(blocks)[:limit]
