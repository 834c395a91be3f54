"""Two ways to take a recording's channel out of its features."""

from functools import lru_cache

import numba
import numpy as np
from scipy.special import ndtri


def standardise(frames: np.ndarray) -> np.ndarray:
    """(T, D) with zero mean and unit variance in each feature."""
    centred = frames - frames.mean(axis=0, dtype=np.float64)
    return (centred / np.maximum(centred.std(axis=0), 1e-10)).astype(np.float32)


def warp(frames: np.ndarray, window: int = 301) -> np.ndarray:
    """(T, D) with each value replaced by the standard normal quantile of its rank in a window of frames.

    The window is centred on the frame, except near the ends, where it stays whole. Tied values share their mean rank.
    """
    window = min(window, len(frames))
    warped = np.empty(frames.shape, np.float32)
    if window:
        _warp(np.ascontiguousarray(frames.T, dtype=np.float32), _quantiles(window), warped)
    return warped


@lru_cache(maxsize=8)
def _quantiles(window: int) -> np.ndarray:
    """Indexed by twice the number of smaller values, plus the number of equal ones."""
    return ndtri(np.arange(2 * window + 1) / (2 * window)).astype(np.float32)


@numba.njit(nogil=True, cache=True, fastmath=True)
def _warp(features: np.ndarray, quantiles: np.ndarray, warped: np.ndarray) -> None:
    window = len(quantiles) // 2
    before = window // 2
    length = features.shape[1]
    centred = length - window + 1  # frames whose window is centred on them
    ranks = np.empty(1024, np.int32)
    for d in range(len(features)):
        values = features[d]
        # Counting for many frames at once, one offset at a time, turns into vector instructions.
        for first in range(0, centred, len(ranks)):
            count = min(len(ranks), centred - first)
            own = values[first + before :]
            ranks[:] = 0
            for offset in range(window):
                other = values[first + offset :]
                for t in range(count):
                    ranks[t] += np.int32(other[t] < own[t]) + np.int32(other[t] <= own[t])
            for t in range(count):
                warped[first + before + t, d] = quantiles[ranks[t]]
        for start, first, count in ((0, 0, before), (centred - 1, before + centred, window - before - 1)):
            own = values[first:]
            ranks_at_end = np.zeros(count, np.int32)
            for offset in range(window):
                value = values[start + offset]
                for t in range(count):
                    ranks_at_end[t] += np.int32(value < own[t]) + np.int32(value <= own[t])
            for t in range(count):
                warped[first + t, d] = quantiles[ranks_at_end[t]]
