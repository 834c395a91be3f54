"""Mel-frequency cepstral coefficients, by HTK's conventions."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from spkbench.frontend.spectrum import Plan, band_energies

WINDOW_SECONDS = 0.025
STEP_SECONDS = 0.010
_INT16_SCALE = 32768.0  # HTK floors its logarithms at one step of 16-bit audio
_LIFTER = 22
_LOWEST_VOICE_HZ = 100.0  # hum lies below


def _mel(hertz: np.ndarray | float) -> np.ndarray:
    return 1127.0 * np.log1p(np.asarray(hertz) / 700.0)


def whole_windows(blocks: Iterable[np.ndarray], window: int, step: int) -> Iterator[np.ndarray]:
    """Runs of samples that start on a frame and overlap so that no frame is lost, wherever the blocks were cut."""
    pending = np.empty(0, np.float32)
    for block in blocks:
        pending = np.concatenate([pending, block], dtype=np.float32)
        if len(pending) >= window:
            yield pending
            pending = pending[((len(pending) - window) // step + 1) * step :]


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
    remove_offset: bool = False  # subtract each window's mean, as HTK's ZMEANSOURCE does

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
        plan, cosine_transform = _tables(self)
        for samples in whole_windows(blocks, self.window, self.step):
            bands = np.maximum(band_energies(samples, plan), 1)
            np.log(bands, out=bands)
            cepstra.append(bands[:-1].T @ cosine_transform)
            levels.append(bands[-1].copy())
            if self.energy:
                raw = sliding_window_view(samples, self.window)[:: self.step]
                cepstra[-1][:, -1] = np.log(np.maximum(np.einsum("ts,ts->t", raw, raw) * _INT16_SCALE**2, 1))
        full_scale = float(np.log(np.square(plan.taper, dtype=np.float64).sum() * self.fft_size / 2))
        return np.concatenate(cepstra), (np.concatenate(levels) - full_scale) * float(10 / np.log(10))

    def filter_bank(self) -> np.ndarray:
        """(filters + 1, bins): the mel triangles, then a row that sums the band without its pre-emphasis."""
        bins = np.arange(self.fft_size // 2)
        spacing = self.rate / self.fft_size
        hertz = bins * spacing
        in_band = (bins >= int(self.low_hz / spacing + 1.5)) & (bins < int(self.high_hz / spacing + 0.5))
        corners = np.linspace(_mel(self.low_hz), _mel(self.high_hz), self.filters + 2)
        triangles = np.maximum(1 - np.abs(_mel(hertz)[:, None] - corners[1:-1]) / (corners[1] - corners[0]), 0)
        emphasis = np.abs(1 - self.pre_emphasis * np.exp(-2j * np.pi * bins / self.fft_size)) ** 2
        level = np.divide(1, emphasis, out=np.zeros(len(bins)), where=hertz >= _LOWEST_VOICE_HZ)
        return np.vstack([triangles.T, level]) * in_band

    def cosine_transform(self) -> np.ndarray:
        """(filters, cepstra), with the lifter folded in."""
        orders = np.roll(np.arange(self.cepstra), -1)
        basis = np.cos(np.pi * np.outer(np.arange(self.filters) + 0.5, orders) / self.filters)
        lifter = 1 + _LIFTER / 2 * np.sin(np.pi * orders / _LIFTER)
        return (np.sqrt(2 / self.filters) * basis * lifter).astype(np.float32)


@lru_cache(maxsize=16)
def _tables(settings: MelCepstrum) -> tuple[Plan, np.ndarray]:
    taper = np.hamming(settings.window) * _INT16_SCALE
    plan = Plan.of(settings.step, settings.pre_emphasis, taper, settings.filter_bank(), settings.remove_offset)
    return plan, settings.cosine_transform()


def deltas(frames: np.ndarray) -> np.ndarray:
    """(T, D) to each feature's slope over two frames either side, with the edge frames repeated."""
    padded = np.concatenate([frames[:1], frames[:1], frames, frames[-1:], frames[-1:]])
    return (padded[3:-1] - padded[1:-3] + 2 * (padded[4:] - padded[:-4])) / 10
