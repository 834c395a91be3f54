"""Decoded audio, as the steps after decoding receive it."""

import hashlib
import tempfile
from collections.abc import Iterable, Iterator
from itertools import accumulate

import numpy as np

from spkbench.corpus.audio.sound import read_samples
from spkbench.runtime.resampling import resample

_BYTES_IN_MEMORY = 40e6  # ten minutes at 16 kHz; longer audio waits in a temporary file
_STRIDE = 7  # between the samples that the centre of energy is taken from


class Samples:
    """A decoded sound, with the `name` of its segment or file.

    Its `key` is the centre of its energy in time, then a digest of its samples. Work is done in the order of the keys,
    so neither names nor the last bits of the samples, which differ between processors, can act as another seed.
    """

    def __init__(self, blocks: Iterable[np.ndarray], rate: int, name: str = "") -> None:
        self.rate, self.name, self._sizes, digest = rate, name, [], hashlib.sha256()
        self._file = tempfile.SpooledTemporaryFile(int(_BYTES_IN_MEMORY))  # noqa: SIM115  (it lives as long as this)
        count, energy, moment = 0, 1e-30, 0.0
        for block in blocks:
            block = np.ascontiguousarray(block, np.float32)
            digest.update(block.data)
            self._file.write(block.data)
            self._sizes.append(len(block))
            power = np.square(block[-count % _STRIDE :: _STRIDE], dtype=np.float64)
            times = np.arange(count + -count % _STRIDE, count + len(block), _STRIDE)
            count, energy, moment = count + len(block), energy + power.sum(), moment + (power * times).sum()
        self.key = f"{moment / energy / max(count, 1):.12f} {digest.hexdigest()[:32]}"

    def __del__(self) -> None:
        self._file.close()

    def samples(self, rate: int | None = None) -> np.ndarray:
        """(n,) float32 at full scale ±1, resampled if `rate` is not the sound's own."""
        return read_samples(self, rate or self.rate)

    def blocks(self, rate: int) -> Iterator[np.ndarray]:
        """The same in consecutive blocks of at most about a minute."""
        return resample(self._own_blocks(), self.rate, rate)

    def _own_blocks(self) -> Iterator[np.ndarray]:
        for start, size in zip(accumulate(self._sizes, initial=0), self._sizes, strict=False):
            block = np.empty(size, np.float32)
            self._file.seek(4 * start)
            self._file.readinto(block.data)
            yield block

    def without(self, stretches: np.ndarray) -> "Samples":
        """With the stretches (K, 2), from a start to a stop in seconds, cut out. They are in order, and disjoint."""
        edges = np.round(self.rate * stretches.ravel())
        kept = (
            block[edges.searchsorted(np.arange(start, start + len(block)), "right") % 2 == 0]
            for start, block in zip(accumulate(self._sizes, initial=0), self._own_blocks(), strict=False)
        )
        return Samples(kept, self.rate, self.name) if len(edges) else self
