"""Finding the stretches of a recording that are audible but are not speech.

A voice never keeps still for long: its pitch wavers, its harmonics change strength, and its formants move. Each frame
gives evidence, in bits, by how much stiller it is than a voice, and a stretch is found where the evidence adds up. The
limits were chosen on background speakers and synthetic sounds. Lags and lengths are in frames of 10 ms.
"""

from collections.abc import Callable, Iterable

import numba
import numpy as np
from scipy.ndimage import grey_opening, maximum_filter1d, uniform_filter1d

from spkbench.frontend.mfcc import STEP_SECONDS
from spkbench.frontend.partials import BAND_STARTS_HZ, WINDOW_SECONDS, drift, held_evidence, partials_and_bands

_PIECE, _MARGIN = 6000, 500  # frames that are judged at once, and those seen on either side
_PAUSE = -0.05  # the evidence of a pause, so that a train of short sounds adds up
_BAND_OF_HERTZ = np.digitize(range(0, 8001, 100), BAND_STARTS_HZ[1:])  # by the hundred
_TINY = 1e-20


def other_sounds(blocks: Iterable[np.ndarray], rate: int) -> np.ndarray:
    """Where a recording holds tones, key presses, tunes, sirens, hum, clicks or bursts of noise.

    Speech under such a sound is listed with it. Pauses are not listed, nor is a steady background, unless the
    recording holds nothing else.

    Parameters
    ----------
    blocks : iterable of arrays of shape (n,)
        Consecutive samples, at any level.
    rate : int
        Their sampling rate in hertz.

    Returns
    -------
    array of shape (K, 2)
        The start and stop of each stretch in seconds, in order and apart. The last may end 10 ms after the recording.

    Examples
    --------
    >>> beep = np.sin(2 * np.pi * 1000 * np.arange(4000) / 8000)
    >>> other_sounds([np.zeros(8000), beep, np.zeros(8000)], 8000).round(1)
    array([[1. , 1.5]])
    """
    found = other_frames(partials_and_bands(blocks, rate))
    edges = np.arange(len(found) + 1) * STEP_SECONDS + (WINDOW_SECONDS - STEP_SECONDS) / 2
    edges[[0, -1]] = 0, len(found) * STEP_SECONDS + WINDOW_SECONDS
    return edges[spans(found)]


def other_frames(frames: np.ndarray) -> np.ndarray:
    """Which frames (T,) hold other sounds, from `partials_and_bands`."""
    power = frames[2].sum(axis=0)
    if not power.any() or not np.isfinite(power).all():
        return np.zeros(len(power), bool)
    sounding = power > 1e-10 * power.max()  # digital silence is not the background
    audible, alone, found = _find(frames, sounding, background_frames=2 * len(power))
    if sounding.sum() > 50 and audible[sounding].mean() < 0.02:  # the background is all that there is
        return sounding
    if not found.any() or not (sounding & ~alone).any():
        return found
    # A loud sound hides faint ones, and a quiet stretch makes the room's noise audible elsewhere. So look again, with
    # the levels of what is left, and take for background whatever lies under that for three seconds.
    found = _find(frames, sounding & ~alone, background_frames=300)[2]
    return found | alone if alone[audible].sum() > 0.6 * audible.sum() else found  # the rest may be scraps of it


def _find(frames: np.ndarray, speech: np.ndarray, background_frames: int) -> np.ndarray:
    """(3, T): the frames that stand above the background, those with a sound alone, and those with a sound at all.

    The peak and the background are those of the frames (T,) that may be `speech`.
    """
    bands = frames[2].compress(speech, axis=1)
    peak = float(np.sort(bands.sum(axis=0))[int(0.98 * bands.shape[1])])
    backgrounds = grey_opening(uniform_filter1d(bands, 8)[:, ::4], (1, background_frames // 4 + 1))
    nearest, pieces = (np.cumsum(speech) - 1).clip(0) // 4, []
    for start in range(0, len(speech), _PIECE):
        seen = slice(max(start - _MARGIN, 0), start + _PIECE + _MARGIN)
        hertz, powers, bands = frames[..., seen]
        judged = _judge(hertz, powers, bands, peak, backgrounds.take(nearest[seen], axis=1))
        pieces.append(judged[:, start - seen.start :][:, :_PIECE])
    return np.hstack(pieces)


def _judge(hertz: np.ndarray, powers: np.ndarray, bands: np.ndarray, peak: float, background: np.ndarray) -> np.ndarray:
    """`_find` for one piece, from its partials, bands and background (8, T)."""
    power, excess = bands.sum(axis=0), np.maximum(bands - 6 * background, 0).sum(axis=0)
    audible, clear = excess > np.maximum(0.3 * power, peak / 6000), excess > np.maximum(0.6 * power, peak / 1600)
    beneath = background[_BAND_OF_HERTZ.take(hertz.astype(int) // 100), np.arange(len(power))]
    standing_out = powers > np.minimum(2.5 * beneath, peak / 10)
    weights = np.sqrt(powers) * standing_out
    weights /= weights.sum(axis=0) + _TINY
    relative = _decibels(powers / (powers[0] + _TINY) + 1e-3)
    brief_drift = drift(hertz, 2)
    voiced = uniform_filter1d((weights * (brief_drift * hertz < 18)).sum(axis=0), 3) > 0.5

    # Music keeps still in one way and then in another, so each frame counts by the best of these.
    tone = (weights * _bits(brief_drift, 0.002, most=4)).sum(axis=0)
    note = (weights * _bits(drift(hertz, 5), 0.01, most=2)).sum(axis=0)
    roughness = np.diff(np.log1p(hertz[0]), 3, prepend=0, append=[0, 0])
    glide = np.where(standing_out[0], _bits(roughness, 0.003, most=3), -1)
    purity = np.where(hertz[0] > 330, np.clip((-20 - relative[1]) / 5, -1, 1), -1)
    timbre = _among(audible, _timbre, powers, relative, standing_out)
    # Among many harmonics of like strength, the ranked strengths keep still by chance.
    timbre[voiced & standing_out[-1] & (relative[-1] > -15)] = -2
    colour = np.where(voiced, -2, _among(clear, _colour, bands))
    stillness = uniform_filter1d([tone, note, glide, purity, timbre, colour], 3).max(axis=0)
    # A key press is too short to keep still, but it is one or two partials above any voice's pitch, and no more.
    high = (hertz[0] > 1100) | (hertz[:2].min(axis=0) > 650) & (relative[1] > -10)
    key = np.where(high & standing_out[0], np.clip((-17 - relative[2]) / 5, -2, 2), -2)
    loud = audible & (power > peak / 100)
    alone = _adding_up(stillness, audible, 35) | _adding_up(key, audible & (power > peak / 600), 6)
    alone |= _adding_up(colour, clear, 17) | _adding_up(_among(loud, _envelope, bands), loud, 40)

    # Over speech, noise shows as two bands whose level holds, and a tone as one partial that holds.
    smoothed = uniform_filter1d(bands, 5)
    changes = np.where(smoothed > np.maximum(6 * background, peak / 6000), _change(_decibels(smoothed), 5), np.inf)
    hiss = _bits(np.sort(np.abs(changes), axis=0)[:2].mean(axis=0), 0.7) - voiced
    found = alone | _adding_up(np.where(excess > peak / 600, hiss, -2), np.ones_like(clear), 23)
    strong = hertz * (standing_out & (powers > peak / 1000))
    found |= (held_evidence(strong, 0.0) > 19) | (held_evidence(strong, 30.0) > 40)

    likely = _adding_up(stillness + 0.15, audible, 12)  # less will do next to a sound
    for start, stop in spans(maximum_filter1d(found | likely, 25)):
        found[start:stop] |= likely[start:stop] & found[start:stop].any()
    return np.array([audible, _with_edges(alone, audible), _with_edges(found, audible)])


def _among(heard: np.ndarray, measure: Callable[..., np.ndarray], *arrays: np.ndarray) -> np.ndarray:
    """(T,) the evidence of `measure` for the `heard` frames of `arrays` (8, T), with the pauses closed up."""
    evidence = np.full(len(heard), -2.0)
    evidence[heard] = measure(*(each.compress(heard, axis=1) for each in arrays))
    return evidence


def _timbre(powers: np.ndarray, relative: np.ndarray, standing_out: np.ndarray) -> np.ndarray:
    """The partials keep their strengths against the strongest, whatever their frequencies do."""
    against, outright = (np.abs(_change(uniform_filter1d(levels, 3), 6)) for levels in (relative, _decibels(powers)))
    # The peaks of the background keep their own level while a note dies away.
    return _bits(np.where(standing_out, against, np.minimum(against, outright))[1:].mean(axis=0), 1.15, most=3)


def _colour(bands: np.ndarray) -> np.ndarray:
    """The bands keep their levels against each other."""
    smoothed = uniform_filter1d(bands, 5)
    changes = _change(_decibels(smoothed + 1e-5 * smoothed.sum(axis=0)), 5)
    return _bits(np.abs(changes - changes.mean(axis=0)).mean(axis=0), 1.7)


def _envelope(bands: np.ndarray) -> np.ndarray:
    """The strong bands keep their shape for longer than a syllable does."""
    shapes = uniform_filter1d(bands, 8).clip(0) ** 0.25
    return _bits(np.linalg.norm(_change(shapes / (np.linalg.norm(shapes, axis=0) + _TINY), 12), axis=0), 0.14)


def _with_edges(found: np.ndarray, audible: np.ndarray) -> np.ndarray:
    if not found.any():
        return found
    found = maximum_filter1d(found, 7)
    for start, stop in spans(audible & ~found):  # an attack or a decay
        if stop - start < 15 and found[max(start - 1, 0) : stop + 1].any():
            found[start:stop] = True
    for start, stop in spans(~found):  # a note that was missed, or the rest between two
        if start and stop < len(found) and audible[start:stop].sum() < 40:
            found[start:stop] = maximum_filter1d(audible[start:stop], 25) | (stop - start < 50)
    return found


@numba.njit(nogil=True, cache=True)
def _adding_up(evidence: np.ndarray, heard: np.ndarray, enough: float) -> np.ndarray:
    """The `heard` frames (T,) of each stretch whose evidence comes to `enough`: Viterbi's path through two states."""
    totals, total = np.empty(len(evidence)), 0.0
    for t in range(len(evidence)):
        totals[t] = total = min(max(total + (evidence[t] if heard[t] else _PAUSE), 0), enough)
    found = totals == enough
    for t in range(len(evidence) - 2, -1, -1):
        found[t] |= found[t + 1] and totals[t] > 0
    return found & heard


def _bits(change: np.ndarray, usual: float, most: float = 1) -> np.ndarray:
    """How many times `usual` must be halved to give `change`, from -1 to `most`."""
    return np.log2(usual / np.clip(np.abs(change), usual / 2**most, 2 * usual))


def _change(values: np.ndarray, lag: int) -> np.ndarray:
    """The difference across `lag` frames around each frame."""
    earlier = np.arange(values.shape[1]) - lag // 2
    return values.take(earlier + lag, axis=1, mode="clip") - values.take(earlier, axis=1, mode="clip")


def _decibels(power: np.ndarray) -> np.ndarray:
    return 10 * np.log10(np.maximum(power, _TINY))


def spans(mask: np.ndarray) -> np.ndarray:
    """(K, 2) the start and stop of each run of true values."""
    return np.flatnonzero(np.diff(np.concatenate([[False], mask, [False]]))).reshape(-1, 2)
