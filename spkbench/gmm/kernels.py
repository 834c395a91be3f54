"""Compiled inner loops over frames. They share a file because numba's disk cache watches one file at a time.

A frame x is expanded to z = (1, x, x²), so that all log densities of a block are one matrix product and all its
statistics another. Blocks are laid out as (components, frames), which lets every loop run along the frames.
"""

from typing import Any

import numba
import numpy as np
from numba import float32, int32

from spkbench.lanes import intrinsic

_compiled = numba.njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
_NEGLIGIBLE = -40.0  # log2 of a posterior that changes nothing; smaller ones would be slow denormal numbers


@intrinsic
def _as_float(context: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(float32))

    return float32(int32), generate


@numba.njit(inline="always", fastmath=True)
def _exp2(x: Any) -> Any:
    """2**x for x <= 0 to a relative 3e-7, in a form that vectorises."""
    x = max(x, float32(_NEGLIGIBLE))
    whole = np.floor(x)
    part = x - whole
    series = float32(1.8775767e-3) * part + float32(8.9893397e-3)
    series = series * part + float32(5.5826318e-2)
    series = series * part + float32(2.4015361e-1)
    series = series * part + float32(6.9315308e-1)
    series = series * part + float32(9.9999994e-1)
    return series * _as_float(int32((int32(whole) + 127) << 23))


@_compiled
def _expand(frames: np.ndarray, centre: np.ndarray, expanded: np.ndarray) -> None:
    count, dimension = frames.shape
    expanded[0, :] = 1
    for d in range(dimension):
        linear, square = expanded[1 + d], expanded[1 + dimension + d]
        for t in range(count):
            linear[t] = frames[t, d] - centre[d]
        for t in range(len(linear)):
            square[t] = linear[t] * linear[t]


@_compiled
def _exponentiate(densities: np.ndarray, peaks: np.ndarray, totals: np.ndarray) -> None:
    """Turn log2 densities (C, frames) into densities relative to each frame's peak, and sum those."""
    for t in range(len(peaks)):
        peaks[t] = densities[0, t]
        totals[t] = 0
    for c in range(1, len(densities)):
        row = densities[c]
        for t in range(len(row)):
            peaks[t] = max(peaks[t], row[t])
    for c in range(len(densities)):
        row = densities[c]
        for t in range(len(row)):
            density = _exp2(row[t] - peaks[t])
            row[t] = density
            totals[t] += density


@_compiled
def accumulate_moments(
    frames: np.ndarray, centre: np.ndarray, projection: np.ndarray, block: int, moments: np.ndarray
) -> float:
    """Add Σ γ z to `moments` (C, 1 + D or 1 + 2D), and return the log-likelihood of `frames` (T, D) in bits.

    `projection` (C, 1 + 2D) turns an expanded frame, taken about `centre`, into log2 densities.
    """
    components, width = projection.shape
    kept = moments.shape[1]
    expanded = np.zeros((width, block), np.float32)
    densities = np.empty((components, block), np.float32)
    peaks, totals = np.empty(block, np.float32), np.empty(block, np.float32)
    sums = np.empty((components, kept), np.float32)
    bits = 0.0
    for start in range(0, len(frames), block):
        count = min(block, len(frames) - start)
        _expand(frames[start : start + count], centre, expanded)
        np.dot(projection, expanded, densities)
        _exponentiate(densities, peaks, totals)
        for first in range(0, count, 32):  # one logarithm for many frames; their product fits a float64
            product = 1.0
            for t in range(first, min(first + 32, count)):
                product *= totals[t]
                bits += peaks[t]
            bits += np.log2(product)
        # Dividing the frames by the totals is cheaper than dividing the densities. Unused columns get no weight.
        for t in range(block):
            totals[t] = float32(t < count) / totals[t]
        for k in range(kept):
            row = expanded[k]
            for t in range(block):
                row[t] *= totals[t]
        np.dot(densities, expanded[:kept].T, sums)
        for c in range(components):
            for k in range(kept):
                moments[c, k] += sums[c, k]
    return bits
