"""Finding the stretches of a recording that are audible but are not speech.

A voice never keeps still for long: its pitch wavers, its harmonics change strength, and its formants move. Each frame
gives evidence, in bits, by how much stiller it is than a voice, and a stretch is found where the evidence adds up. The
limits were chosen on background speakers and synthetic sounds; docs/methods.md has the error rates.
"""

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

import numba
import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d, uniform_filter1d

from spkbench.frontend.mfcc import STEP_SECONDS, whole_windows
from spkbench.frontend.spectrum import Plan, band_energies
from spkbench.runtime.resampling import resample

_WINDOW_SECONDS = 0.032  # resolves a voice's harmonics, and fits inside the shortest key press
_BIN_HZ = 1 / _WINDOW_SECONDS
_PARTIALS = 8
_BAND_STARTS_HZ = (90, 400, 800, 1300, 2000, 2800, 3800, 5500)
_TINY = 1e-20


class _Frames(NamedTuple):
    """What is kept of T spectra."""

    hertz: np.ndarray  # (T, 8) of the strongest partials, strongest first
    powers: np.ndarray  # (T, 8) of those partials
    bands: np.ndarray  # (T, 8) powers


def other_sounds(blocks: Iterable[np.ndarray], rate: int) -> np.ndarray:
    """Where a recording holds tones, key presses, tunes, sirens, hum, clicks or bursts of noise.

    Speech under such a sound is listed with it. Pauses are not listed, nor is a steady background.

    Parameters
    ----------
    blocks : iterable of arrays of shape (n,)
        Consecutive samples, at any level.
    rate : int
        Their sampling rate in hertz.

    Returns
    -------
    array of shape (K, 2)
        The start and stop of each stretch in seconds, in order and apart.
    """
    frames = _measure(blocks, rate)
    power = frames.bands.sum(axis=1)
    if not power.any() or not np.isfinite(power).all():
        return np.empty((0, 2))
    found = _find(frames, np.percentile(power, 98))
    if found.any() and not found.all():  # a loud sound hides faint ones, so look again at the level of what is left
        found |= _find(frames, np.percentile(power[~found], 98))
    stretches = _spans(found) * STEP_SECONDS + (_WINDOW_SECONDS - STEP_SECONDS) / 2
    if found[0]:
        stretches[0, 0] = 0
    return stretches


def _find(frames: _Frames, peak: float) -> np.ndarray:
    """Which frames (T,) hold other sounds, given the power of the loudest speech."""
    hertz, powers, bands = frames
    power, smoothed = bands.sum(axis=1), uniform_filter1d(bands, 5, axis=0)
    sounding = minimum_filter1d(power, 9) > 1e-8 * peak  # digital silence is not the background
    background = np.percentile(smoothed[sounding] if sounding.any() else smoothed, 10, axis=0)
    excess = np.maximum(bands - 5 * background, 0).sum(axis=1)
    audible = excess > np.maximum(0.3 * power, peak / 6000)
    clear = excess > np.maximum(0.63 * power, peak / 1600)
    standing_out = powers > np.minimum(1.5 * background[np.digitize(hertz, _BAND_STARTS_HZ[1:])], peak / 16)
    weights = np.sqrt(powers) * standing_out
    weights /= weights.sum(axis=1, keepdims=True) + _TINY
    relative = _decibels(powers / (powers[:, :1] + _TINY) + 1e-3)

    drift = _drift(hertz, 2)
    tones = (weights * _bits(drift, 0.002, most=4)).sum(axis=1)
    notes = (weights * _bits(_drift(hertz, 6), 0.015)).sum(axis=1)
    glides = _bits(np.abs(np.diff(np.log1p(hertz[:, 0]), 3, prepend=0, append=[0, 0])), 0.002)
    voiced = uniform_filter1d((weights * (drift * hertz < 12)).sum(axis=1), 3) > 0.5
    timbre, colour = np.full((2, len(power)), -2.0)
    changes = np.abs(_change(relative[audible], 3, 6))
    faint = np.minimum(changes, np.abs(_change(_decibels(powers[audible]), 3, 6)))
    timbre[audible] = _bits(np.where(standing_out[audible], changes, faint)[:, 1:].mean(axis=1), 1.15)
    shares = uniform_filter1d(bands[clear], 5, axis=0)
    changes = _change(_decibels(shares + 1e-5 * shares.sum(axis=1, keepdims=True)), 1, 5)
    colour[clear] = _bits(np.abs(changes - changes.mean(axis=1, keepdims=True)).mean(axis=1), 1.7)
    colour[voiced] = -2
    high = (hertz[:, 0] > 1100) | (hertz[:, :2].min(axis=1) > 650) & (relative[:, 1] > -10)
    keys = np.where(high, np.clip((-17 - relative[:, 2]) / 5, -2, 2), -2)
    raised = smoothed > np.maximum(5 * background, peak / 6000)
    changes = np.where(raised, np.abs(_change(_decibels(smoothed), 1, 5)), 9)
    hiss = _bits(np.sort(changes, axis=1)[:, :3].mean(axis=1), 0.9) - voiced / 2

    found = _held(hertz, standing_out & (powers > peak / 1000)) > 19
    found |= _adding_up(np.where(audible, np.max([notes, tones, glides, timbre, colour], axis=0), -0.05), 27)
    found |= _adding_up(np.where(clear, colour, -0.05), 16)
    found |= _adding_up(np.where(audible & (power > peak / 600), keys, -0.3).astype(float), 6)
    found |= _adding_up(np.where(excess > peak / 600, hiss, -2), 24)
    return _with_edges(found, audible) if found.any() else found


def _with_edges(found: np.ndarray, audible: np.ndarray) -> np.ndarray:
    found = maximum_filter1d(found, 7)
    for start, stop in _spans(audible & ~found):  # an attack or a decay
        if stop - start < 15 and found[max(start - 1, 0) : stop + 1].any():
            found[start:stop] = True
    for start, stop in _spans(~found):  # a note that was missed, or the rest between two
        if start and stop < len(found) and audible[start:stop].sum() < 40:
            found[start:stop] = maximum_filter1d(audible[start:stop], 5) | (stop - start < 50)
    return found


def _decibels(power: np.ndarray) -> np.ndarray:
    return 10 * np.log10(np.maximum(power, _TINY))


def _bits(change: np.ndarray, usual: float, most: float = 1) -> np.ndarray:
    return np.clip(np.log2(usual / (change + 1e-9)), -1, most)


def _change(values: np.ndarray, width: int, lag: int) -> np.ndarray:
    values = uniform_filter1d(values, width, axis=0)
    frames = np.arange(len(values)) - lag // 2
    return values.take(frames + lag, axis=0, mode="clip") - values.take(frames, axis=0, mode="clip")


def _spans(mask: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


@numba.njit(nogil=True, cache=True, error_model="numpy")
def _drift(hertz: np.ndarray, lag: int) -> np.ndarray:
    drift = np.ones_like(hertz)
    for t in range(len(hertz) - lag):
        for i in range(_PARTIALS):
            nearest = np.float32(1e9)
            for j in range(_PARTIALS):
                nearest = min(nearest, abs(hertz[t + lag, j] - hertz[t, i]))
            drift[t + lag // 2, i] = nearest / hertz[t, i] if hertz[t, i] else 1
    return drift


@numba.njit(nogil=True, cache=True, error_model="numpy")
def _held(hertz: np.ndarray, counts: np.ndarray) -> np.ndarray:
    evidence = np.zeros(len(hertz))
    for start, i in np.argwhere(counts):
        total, best, stop = 0.0, 0.0, start
        for t in range(start + 1, min(start + 60, len(hertz))):
            nearest = 1e9
            for j in range(_PARTIALS):
                if counts[t, j]:
                    nearest = min(nearest, abs(hertz[t, j] - hertz[start, i]))
            ratio = nearest / (0.002 * hertz[start, i])
            total += -1 if ratio > 2 else -np.log2(max(ratio, 1 / 8))
            if total > best:
                best, stop = total, t + 1
            if total < max(best - 8, 0):
                break
        for t in range(start, stop):
            evidence[t] = max(evidence[t], best)
    return evidence


@numba.njit(nogil=True, cache=True)
def _adding_up(evidence: np.ndarray, enough: float) -> np.ndarray:
    totals, total = np.empty_like(evidence), 0.0
    for t in range(len(evidence)):
        totals[t] = total = min(max(total + evidence[t], 0), enough)
    found = totals == enough
    for t in range(len(evidence) - 2, -1, -1):
        found[t] |= found[t + 1] and totals[t] > 0
    return found


@cache
def _tables(rate: int) -> Plan:
    window = round(_WINDOW_SECONDS * rate)
    bands = (
        np.digitize(np.arange(window // 2) * _BIN_HZ, _BAND_STARTS_HZ) == 1 + np.arange(len(_BAND_STARTS_HZ))[:, None]
    )
    return Plan.of(round(STEP_SECONDS * rate), 0, np.hanning(window + 1)[:-1], np.vstack([np.eye(window // 2), bands]))


def _measure(blocks: Iterable[np.ndarray], rate: int) -> _Frames:
    working_rate = 16000 if rate > 8000 else 8000
    plan = _tables(working_rate)
    blocks = resample((np.ascontiguousarray(block, np.float32) for block in blocks), rate, working_rate)
    parts = [np.empty((3, 0, _PARTIALS), np.float32)]
    for samples in whole_windows(blocks, len(plan.taper), plan.step):
        spectra, bands = np.split(band_energies(samples, plan), [-len(_BAND_STARTS_HZ)])
        parts.append(np.array([*_strongest_partials(spectra), bands.T]))
    return _Frames(*np.concatenate(parts, axis=1))


@numba.njit(nogil=True, cache=True, error_model="numpy")
def _strongest_partials(spectra: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    hertz, powers = np.zeros((2, spectra.shape[1], _PARTIALS), np.float32)
    for k in range(3, len(spectra) - 1):
        for t in range(spectra.shape[1]):
            below, centre, above = spectra[k - 1, t], spectra[k, t], spectra[k + 1, t]
            power = below + centre + above
            if (power > powers[t, -1]) & (centre > below) & (centre >= above):
                i = _PARTIALS - 1
                while i and power > powers[t, i - 1]:
                    hertz[t, i], powers[t, i] = hertz[t, i - 1], powers[t, i - 1]
                    i -= 1
                below, centre, above = np.sqrt(below), np.sqrt(centre), np.sqrt(above)
                hertz[t, i], powers[t, i] = _BIN_HZ * (k + 2 * (above - below) / (below + 2 * centre + above)), power
    return hertz, powers
