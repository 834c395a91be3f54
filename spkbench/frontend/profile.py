"""Measures of how a recording sounds: whether it is speech, and whether it is like a system's calibration audio."""

from collections.abc import Iterable

import numpy as np

from spkbench.frontend.features import FrontEnd
from spkbench.frontend.partials import partials_and_bands
from spkbench.frontend.sounds import other_frames
from spkbench.frontend.spectrum import Plan, band_energies

# What each measure is, as a user is told.
MEASURES = {
    "bass": "the level of its lowest frequencies, against 500-2000 Hz,",
    "treble": "the level of its highest frequencies, against 500-2000 Hz,",
    "contrast": "the level of its speech above its pauses",
}
_SILENCE = 1e-9  # a band's energy in digital silence, after rounding; one step of 16-bit audio gives far more
_LEAST_SPEECH_FRAMES = 20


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
    """Whether most of what is loud in a recording is speech, unlike the tones, tunes and noises of `other_sounds`.

    Singing and recorded music may pass.

    Parameters
    ----------
    blocks : iterable of arrays of shape (n,)
        Consecutive samples, full scale ±1.
    rate : int
        Their sampling rate in hertz.
    """
    frames = partials_and_bands(blocks, rate)
    power = frames[2].sum(axis=0)
    if not power.any():
        return False
    quiet, peak = np.percentile(power[power > 0], [2, 98])
    other = other_frames(frames)[power > max(peak / 1000, 10 * quiet)]
    return bool((~other).sum() > max(other.sum(), _LEAST_SPEECH_FRAMES))
