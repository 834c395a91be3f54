"""Measures of how a recording sounds: whether it is speech, and whether it is like a system's calibration audio."""

from collections.abc import Iterable

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import maximum_filter1d, uniform_filter, uniform_filter1d

from spkbench.frontend.features import TELEPHONE_RATE, FrontEnd
from spkbench.frontend.spectrum import Plan, band_energies
from spkbench.frontend.voice import detect_speech
from spkbench.runtime.resampling import resample

# What each measure is, as a user is told.
MEASURES = {
    "bass": "the level of its lowest frequencies, against 500-2000 Hz,",
    "treble": "the level of its highest frequencies, against 500-2000 Hz,",
    "contrast": "the level of its speech above its pauses",
}
_SILENCE = 1e-9  # a band's energy in digital silence, after rounding; one step of 16-bit audio gives far more

# `is_speech` takes 40 ms windows every 10 ms at 8 kHz, which are long enough to resolve a voice's harmonics.
_WINDOW, _STEP = 320, 80
_HERTZ = scipy.fft.rfftfreq(1024, 1 / TELEPHONE_RATE)
_LAGS = (2, 4, 8, 8)  # how many frames apart each row of `_compare_frames` looks
_CHUNK = 1000 * _STEP  # samples whose spectra are held at once


def sound_profile(frontend: FrontEnd, blocks: Iterable[np.ndarray]) -> np.ndarray:
    """The `MEASURES` in dB, within the front end's band. A telephone call saved at 16 kHz shows in the first two."""
    mel, (low, high) = frontend.mel_cepstrum, frontend.band_hz
    hertz = np.arange(mel.fft_size // 2) * mel.rate / mel.fft_size
    edges = ((max(low, 80), max(low, 80) + 130), (0.6 * high, high), (500, 2000))
    bands = np.array([(hertz >= start) & (hertz <= stop) for start, stop in edges], float)
    # The Blackman window leaks little into an empty band.
    plan = Plan.of(mel.step, 0, np.blackman(mel.window), bands, frontend.remove_offset)
    energies = np.hstack([band_energies(np.ascontiguousarray(block, np.float32), plan) for block in blocks])
    bass, treble, middle = 10 * np.log10(energies.sum(axis=1, dtype=np.float64) / max(energies.shape[1], 1) + 1e-12)
    audible = energies[2][energies[2] > _SILENCE]
    quiet, loud = 10 * np.log10(np.percentile(audible, [5, 98])) if len(audible) else (0, 0)
    return np.array([bass - middle, treble - middle, loud - quiet])


def is_speech(blocks: Iterable[np.ndarray], rate: int) -> bool:
    """Whether most of what is loud in a recording moves as speech does, unlike tones, tunes, noise, hum or clicks.

    The limits were chosen on background speakers and synthetic sounds. Singing and recorded music may pass.

    Parameters
    ----------
    blocks : iterable of arrays of shape (n,)
        Consecutive samples, full scale ±1.
    rate : int
        Their sampling rate in hertz.

    Returns
    -------
    bool
    """
    parts, pending = [np.empty((1 + len(_LAGS), 0))], np.empty(0, np.float32)
    overlap = _WINDOW + (max(_LAGS) - 1) * _STEP
    for block in resample((np.ascontiguousarray(block, np.float32) for block in blocks), rate, TELEPHONE_RATE):
        pending = np.concatenate([pending, block])
        while len(pending) >= _CHUNK + overlap:
            parts.append(_compare_frames(pending[: _CHUNK + overlap]))
            pending = pending[_CHUNK:]
    if len(pending) >= overlap + _STEP:
        parts.append(_compare_frames(pending))
    levels, *rows = np.hstack(parts)
    loud = detect_speech(levels)
    if loud.any():
        loud &= levels > np.percentile(levels, 98) - 20
    brief, held, timbre, envelope = (row[:-n][loud[:-n] & loud[n:]] for row, n in zip(rows, _LAGS, strict=True))
    return bool(
        min(map(len, (brief, held, timbre))) > 0
        and np.percentile(brief, 75) > 0.22  # harmonics last from one moment to the next, unlike the peaks of noise
        and np.median(held) < 0.84  # but they drift, unlike those of a note, a chord or hum
        and np.percentile(timbre, 25) < 0.82  # their strengths change, unlike those of a siren or a note with vibrato
        and np.percentile(envelope, 75) > 0.16  # and formants move, unlike the colour of noise or clicks
    )


def _compare_frames(samples: np.ndarray) -> np.ndarray:
    """(5, T): each frame's level in dB, then four comparisons with the frame that comes `_LAGS` later.

    They are the correlation of the spectra's ripple, that of their strong partials, that of their peaks when one is
    transposed to fit the other best, and the distance between their envelopes.
    """
    windows = sliding_window_view(samples, _WINDOW)[::_STEP]
    taper = np.hanning(_WINDOW).astype(np.float32)
    spectrum = np.abs(scipy.fft.rfft((windows - windows.mean(axis=1, keepdims=True)) * taper, 1024))
    band = (_HERTZ >= 90) & (_HERTZ <= 3600)
    amplitude = spectrum * band
    power, count = amplitude**2, len(windows) - max(_LAGS)
    levels = 10 * np.log10(power.sum(axis=1) / (512 * taper @ taper) + 1e-20)

    smooth = uniform_filter1d(amplitude, 65).clip(0)  # over 500 Hz
    logarithm = np.log(spectrum + 0.02 * amplitude.max(axis=1, keepdims=True) + 1e-20)
    ripple = _unit((logarithm - uniform_filter1d(logarithm, 25)) * band * smooth**0.25)
    partials = _unit((amplitude - smooth) / np.sqrt(smooth + 0.01 * smooth.max(axis=1, keepdims=True) + 1e-20))
    brief = np.einsum("tf,tf->t", ripple[:count], ripple[_LAGS[0] :][:count])
    held = np.einsum("tf,tf->t", partials[:count], partials[_LAGS[1] :][:count])

    # With 48 bins to an octave, a change of pitch only shifts the peaks, and cross-correlation tries every shift.
    frames, bins = np.nonzero((power == maximum_filter1d(power, 7)) & (power > 1e-3 * power.max(axis=1, keepdims=True)))
    peaks = np.zeros((len(windows), 512), np.float32)
    np.add.at(peaks, (frames, np.round(48 * np.log2(_HERTZ[bins] / 90)).astype(int)), power[frames, bins])
    pattern = scipy.fft.rfft(_unit(np.sqrt(uniform_filter1d(uniform_filter1d(peaks, 3), 3).clip(0))))
    timbre = scipy.fft.irfft(pattern[-count:] * pattern[:count].conj()).max(axis=1)

    envelope = _unit(uniform_filter(power, (5, 49)).clip(0) ** 0.25)
    return np.array([levels[:count], brief, held, timbre, np.linalg.norm(envelope[-count:] - envelope[:count], axis=1)])


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-20)
