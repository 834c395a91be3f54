"""The strongest peaks of each frame's spectrum, and how their frequencies move."""

from collections.abc import Iterable
from functools import cache

import numba
import numpy as np

from spkbench.frontend.mfcc import STEP_SECONDS, whole_windows
from spkbench.frontend.spectrum import Plan, band_energies
from spkbench.runtime.resampling import resample

WINDOW_SECONDS = 0.032  # resolves a voice's harmonics, and fits inside the shortest key press
BAND_STARTS_HZ = (90, 400, 800, 1300, 2000, 2800, 3800, 5500)
_PARTIALS = len(BAND_STARTS_HZ)
_BLOCK = 80_000  # samples whose spectra fit in the processor's cache


def partials_and_bands(blocks: Iterable[np.ndarray], rate: int) -> np.ndarray:
    """(3, 8, T): the hertz of each frame's strongest partials, strongest first; their powers; and the bands' powers."""
    working_rate = 16000 if rate > 8000 else 8000
    plan, parts = _plan(working_rate), [np.empty((3, _PARTIALS, 0), np.float32)]
    short = (np.array(block[i : i + _BLOCK], np.float32) for block in blocks for i in range(0, len(block), _BLOCK))
    for samples in whole_windows(resample(short, rate, working_rate), len(plan.taper), plan.step):
        energies = np.ascontiguousarray(band_energies(samples, plan))
        parts.append(np.array([*_strongest_partials(energies[:-_PARTIALS]), energies[-_PARTIALS:]]))
    return np.concatenate(parts, axis=2)


@cache
def _plan(rate: int) -> Plan:
    """Gives every bin and then every band."""
    window = round(WINDOW_SECONDS * rate)
    band = np.digitize(np.arange(window // 2) / WINDOW_SECONDS, BAND_STARTS_HZ) - 1
    filters = np.vstack([np.eye(window // 2), band == np.arange(_PARTIALS)[:, None]])
    return Plan.of(round(STEP_SECONDS * rate), 0, np.hanning(window + 1)[:-1], filters)


@numba.njit(nogil=True, cache=True, error_model="numpy")
def _strongest_partials(spectra: np.ndarray) -> np.ndarray:
    """(2, 8, T) hertz and powers, from powers (at most 256 bins, T)."""
    count = spectra.shape[1]
    peaks, strongest = np.empty(count, np.float32), np.zeros((_PARTIALS, count), np.int32)
    # Positive floats sort as their bits do. With the bin in the last byte, all frames are ranked without a branch.
    keys = peaks.view(np.int32)
    for k in range(3, len(spectra) - 1):
        below, centre, above = spectra[k - 1], spectra[k], spectra[k + 1]
        for t in range(count):
            peaks[t] = (below[t] + centre[t] + above[t]) * np.float32((centre[t] > below[t]) & (centre[t] >= above[t]))
        for t in range(count):
            keys[t] = keys[t] & ~255 | k
        for rank in strongest:
            for t in range(count):
                rank[t], keys[t] = max(rank[t], keys[t]), min(rank[t], keys[t])
    partials = np.zeros((2, _PARTIALS, count), np.float32)
    for i, t in np.ndindex(_PARTIALS, count):
        k = int(strongest[i, t] & 255)
        if strongest[i, t] > k:
            a, b, c = np.sqrt(spectra[k - 1, t]), np.sqrt(spectra[k, t]), np.sqrt(spectra[k + 1, t])
            partials[0, i, t] = (k + 2 * (c - a) / (a + 2 * b + c)) / WINDOW_SECONDS  # exact for a Hann window
            partials[1, i, t] = a * a + b * b + c * c
    return partials


def drift(hertz: np.ndarray, lag: int) -> np.ndarray:
    """(8, T): each partial's distance from the nearest one `lag` frames later, as a share of its frequency."""
    shares, earlier = np.ones_like(hertz), hertz[:, :-lag]
    distances = np.abs(earlier - hertz[:, None, lag:]).min(axis=0)
    np.divide(distances, earlier, out=shares[:, lag // 2 :][:, : earlier.shape[1]], where=earlier > 0)
    return shares


@numba.njit(nogil=True, cache=True, error_model="numpy")
def held_evidence(hertz: np.ndarray, reach: float) -> np.ndarray:
    """(T,) bits for the steadiest partial that passes through each frame, from hertz (8, T), where 0 stands for none.

    In each frame a partial gains a bit for every halving of its distance from where it began, below 0.2 %. One that
    lies above most voices' pitch gains a little within `reach` hertz, since speech and beats make a tone waver.
    """
    evidence = np.zeros(hertz.shape[1])
    for i, start in np.ndindex(*hertz.shape):
        total, best, stop = 0.0, 0.0, start
        for t in range(start + 1, min(start + 100, len(evidence)) if hertz[i, start] else 0):
            nearest = hertz[i, start]
            for j in range(_PARTIALS):
                nearest = min(nearest, abs(hertz[j, t] - hertz[i, start]))
            ratio = nearest / (0.002 * hertz[i, start])
            least = 0.28 if nearest < reach and hertz[i, start] > 370 else -1.0
            total += least if ratio > 2 else max(least, -np.log2(max(ratio, 1 / 8)))
            if total > best:
                best, stop = total, t + 1
            if total < max(best - 8, 0):
                break
        for t in range(start, stop):
            evidence[t] = max(evidence[t], best)
    return evidence
