"""Voice detection by energy."""

import numpy as np

_BELOW_PEAK_DB = 35.0
_ABOVE_NOISE = 0.2  # of the way from the noise to the peak
_LEAST_RANGE_DB = 6.0  # speech rises and falls; a tone or steady noise does not
_SILENCE_DB = -110.0


def speech_threshold(levels: np.ndarray) -> float:
    """The level in dB that speech exceeds, from a recording's frame levels (T,); infinite if it holds no speech."""
    audible = levels[levels > _SILENCE_DB]  # padding with digital silence must not pass for a low noise floor
    if not len(audible):
        return np.inf
    noise, peak = np.percentile(audible, [5, 98])
    if peak - noise < _LEAST_RANGE_DB:
        return np.inf
    return float(max(peak - _BELOW_PEAK_DB, noise + _ABOVE_NOISE * (peak - noise)))


def detect_speech(levels: np.ndarray) -> np.ndarray:
    """Which frames (T,) hold speech. Any loud sound that varies, such as music, passes too."""
    return levels > speech_threshold(levels)
