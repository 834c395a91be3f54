"""Mel-frequency cepstral coefficients, by HTK's conventions."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view

WINDOW_SECONDS = 0.025
STEP_SECONDS = 0.010
_INT16_SCALE = 32768.0  # HTK floors its logarithms at one step of 16-bit audio
_LIFTER = 22
_BLOCK_FRAMES = 256  # a block's windows and spectra stay in the processor's cache
_LOWEST_VOICE_HZ = 100.0  # hum and a constant offset lie below


def _mel(hertz: np.ndarray | float) -> np.ndarray:
    return 1127.0 * np.log1p(np.asarray(hertz) / 700.0)


@dataclass(frozen=True)
class MelCepstrum:
    """Columns are c1, c2, ... and then c0, or with `energy` the log energy of the raw frame."""

    rate: int
    cepstra: int
    filters: int
    low_hz: float
    high_hz: float
    pre_emphasis: float = 0.97
    energy: bool = False

    @property
    def window(self) -> int:
        return round(WINDOW_SECONDS * self.rate)

    @property
    def step(self) -> int:
        return round(STEP_SECONDS * self.rate)

    @property
    def fft_size(self) -> int:
        return 1 << (self.window - 1).bit_length()

    def __call__(self, blocks: Iterable[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """Cepstra (T, cepstra) and each frame's level within the band in dB (T,), from blocks of samples in ±1."""
        cepstra, levels = [np.empty((0, self.cepstra), np.float32)], [np.empty(0, np.float32)]
        padded = np.zeros((_BLOCK_FRAMES, self.fft_size), np.float32)
        for raw, emphasised in self._frames(blocks):
            np.multiply(emphasised, self._taper, out=padded[: len(raw), : self.window])
            padded[: len(raw), 0] = raw[:, 0] * ((1 - self.pre_emphasis) * self._taper[0])
            parts = scipy.fft.rfft(padded[: len(raw)]).view(np.float32)  # real and imaginary, interleaved
            bands = np.log(np.maximum(np.square(parts, out=parts) @ self._filter_bank, 1))
            cepstra.append(bands[:, :-1] @ self._cosine_transform)
            levels.append(bands[:, -1])
            if self.energy:
                cepstra[-1][:, -1] = np.log(np.maximum(np.einsum("ts,ts->t", raw, raw) * _INT16_SCALE**2, 1))
        full_scale = np.log(np.square(self._taper, dtype=np.float64).sum() * self.fft_size / 2)
        return np.concatenate(cepstra), (np.concatenate(levels) - full_scale) * (10 / np.log(10))

    def _frames(self, blocks: Iterable[np.ndarray]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Views (frames, window) of the raw and the pre-emphasised samples, wherever the blocks were cut."""
        pending = np.empty(0, np.float32)
        for block in blocks:
            samples = np.concatenate([pending, block], dtype=np.float32)
            if len(samples) < self.window:
                pending = samples
                continue
            emphasised = samples.copy()
            emphasised[1:] -= np.float32(self.pre_emphasis) * samples[:-1]
            raw, emphasised = (sliding_window_view(s, self.window)[:: self.step] for s in (samples, emphasised))
            for start in range(0, len(raw), _BLOCK_FRAMES):
                yield raw[start : start + _BLOCK_FRAMES], emphasised[start : start + _BLOCK_FRAMES]
            pending = samples[len(raw) * self.step :]

    @cached_property
    def _taper(self) -> np.ndarray:
        return (np.hamming(self.window) * _INT16_SCALE).astype(np.float32)

    @cached_property
    def _filter_bank(self) -> np.ndarray:
        """(2 × bins, filters + 1): the mel triangles, then a column that sums the band without its pre-emphasis."""
        bins = np.arange(self.fft_size // 2 + 1)
        spacing = self.rate / self.fft_size
        hertz = bins * spacing
        in_band = (bins >= int(self.low_hz / spacing + 1.5)) & (bins < int(self.high_hz / spacing + 0.5))
        corners = np.linspace(_mel(self.low_hz), _mel(self.high_hz), self.filters + 2)
        triangles = np.maximum(1 - np.abs(_mel(hertz)[:, None] - corners[1:-1]) / (corners[1] - corners[0]), 0)
        emphasis = np.abs(1 - self.pre_emphasis * np.exp(-2j * np.pi * bins / self.fft_size)) ** 2
        level = np.divide(1, emphasis, out=np.zeros(len(bins)), where=hertz >= _LOWEST_VOICE_HZ)
        bank = np.column_stack([triangles, level]) * in_band[:, None]
        return np.repeat(bank, 2, axis=0).astype(np.float32)

    @cached_property
    def _cosine_transform(self) -> np.ndarray:
        """(filters, cepstra), with the lifter folded in."""
        orders = np.roll(np.arange(self.cepstra), -1)
        basis = np.cos(np.pi * np.outer(np.arange(self.filters) + 0.5, orders) / self.filters)
        lifter = 1 + _LIFTER / 2 * np.sin(np.pi * orders / _LIFTER)
        return (np.sqrt(2 / self.filters) * basis * lifter).astype(np.float32)


def deltas(frames: np.ndarray) -> np.ndarray:
    """(T, D) to each feature's slope over two frames either side, with the edge frames repeated."""
    padded = np.concatenate([frames[:1], frames[:1], frames, frames[-1:], frames[-1:]])
    return (padded[3:-1] - padded[1:-3] + 2 * (padded[4:] - padded[:-4])) / 10
