"""An acoustic fingerprint that recognises one recording after re-encoding, filtering or trimming.

The anchors are the peaks of loudness, about one a syllable, so they move with the audio when it is trimmed. The half
second around an anchor has a spectrum whose fine detail depends on the timing of every glottal pulse. Codecs keep that
detail, and no second take repeats it. The signs of 256 random projections of it are the anchor's hash.
"""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

import numba
import numpy as np
import scipy.fft

from spkbench.runtime.resampling import resample

_RATE = 4000
_STEP, _STEP_MS = 20, 5  # between values of the loudness, in samples and in milliseconds
_WINDOW = 2048
_BINS = slice(162, 778)  # 330 to 1,500 Hz, which a telephone passes, and 8 bins more each side
_BITS = 256
_WORDS = 1 + _BITS // 32  # of an anchor: its time in milliseconds, then its hash
_LEAST_BINS = 24  # that carry the detail; a beep or a held note has fewer, and is alike in unrelated recordings
_SILENCE = 2e-7  # the loudness of a signal at -90 dB, about one step of 16-bit audio

_SEED_BITS = 64  # two hashes that differ in no more bits are worth following up
_NEUTRAL_BITS = 96  # each bit fewer that differs is a point for a match, and each bit more a point against
_UNPAIRED_POINTS = 12  # lost for an anchor that the other recording lacks
_GIVE_UP_POINTS = 100
_LEAST_POINTS = 90
_JITTER_MS = 40
_REACH_MS = 250  # of an anchor's window, either way
_LEAST_BESIDE = 3  # anchors, or about a second of speech, to show that two recordings go on differently
_OPEN_END = 2**31 - 1

_TAPS = (0.75 * np.sinc(0.75 * np.arange(-5, 6)) - 0.2 * np.sinc(0.2 * np.arange(-5, 6))) * np.hanning(13)[1:-1]
_BAND_PASS = (_TAPS - _TAPS.mean()).astype(np.float32)  # 400 to 1,500 Hz
_SMOOTHING = np.hanning(21).astype(np.float32)
_TAPER = np.insert(np.hanning(_WINDOW // 2), _WINDOW // 4, np.ones(_WINDOW // 2)).astype(np.float32)
# Saved systems hold signatures, so these signs must be the same with every version of NumPy.
_SIGNS = np.unpackbits(np.frombuffer(hashlib.shake_128(b"spkbench").digest(75), np.uint8)) * np.float32(2) - 1


def signature(blocks: Iterable[np.ndarray], rate: int, skipped: np.ndarray | None = None) -> np.ndarray:
    """Consecutive blocks of samples to (9 A,) uint32 for A anchors, which is about 100 bytes a second.

    The stretches `skipped` (K, 2), in seconds, get no anchors: two calls are not one because they share hold music.
    """
    margin = np.zeros(_WINDOW // 2, np.float32)
    parts = resample((np.ascontiguousarray(block, np.float32) for block in blocks), rate, _RATE, quality="LQ")
    samples = np.concatenate([margin, *parts, margin])
    if not np.isfinite(samples).all():
        return np.empty(0, np.uint32)
    anchors = _anchors(samples, _BAND_PASS, _SMOOTHING)
    if skipped is not None:
        anchors = anchors[skipped.ravel().searchsorted(anchors * _STEP / _RATE, "right") % 2 == 0]
    rows = [np.empty((0, _WORDS), np.uint32)]
    for some in (anchors[first : first + 256] for first in range(0, len(anchors), 256)):
        detail, rich = _detail(scipy.fft.rfft(_windows(samples, some, _TAPER))[:, _BINS], _SIGNS)
        # A Fourier transform after random signs is as good as a random matrix, and much quicker.
        projections = scipy.fft.rfft(detail)[:, 1 : 1 + _BITS : 2].copy().view(np.float32)
        hashes = np.packbits(projections > 0, axis=1).view("<u4")
        rows.append(np.column_stack([(some * _STEP_MS).astype(np.uint32), hashes])[rich])
    return np.concatenate(rows).ravel()


@numba.njit(nogil=True, cache=True, fastmath=True)
def _anchors(samples: np.ndarray, band_pass: np.ndarray, smoothing: np.ndarray) -> np.ndarray:
    """The steps that are the loudest for 70 ms either way, rise and fall by 3 dB within 250 ms, and are within 20 dB
    of the loudest for a second.

    `samples` has half a window of zeros at each end, and the steps count from the end of the first.
    """
    count, reach = (len(samples) - _WINDOW) // _STEP + 1, len(smoothing) // 2
    first = _WINDOW // 2 - reach * _STEP - len(band_pass) // 2
    energy = np.zeros(count + 2 * reach, np.float32)
    for start in range(0, len(energy), 100):  # in pieces that fit the processor's cache
        piece = _correlated(samples[first + start * _STEP :], band_pass, min(100, len(energy) - start) * _STEP)
        for step in range(len(piece) // _STEP):
            for value in piece[step * _STEP : (step + 1) * _STEP]:
                energy[start + step] += value * value
    loudness = _correlated(energy, smoothing, count)
    floor, found = max(loudness.max() / 10_000, _SILENCE), []
    padded = np.concatenate((np.zeros(200, np.float32), loudness, np.zeros(200, np.float32)))
    for step, here in enumerate(loudness):
        near = padded[step : step + 401]
        if here > max(floor, near[199]) and here >= near[201] and here >= near[186:215].max():
            # A hum has ripples but no peaks.
            dip = max(near[150:200].min(), near[201:251].min())
            if here > max(2 * dip, near.max() / 100):
                found.append(step)
    return np.array(found, np.int64)


@numba.njit(nogil=True, cache=True, fastmath=True)
def _correlated(values: np.ndarray, taps: np.ndarray, count: int) -> np.ndarray:
    sums = np.zeros(count, np.float32)
    for delay, tap in enumerate(taps):
        delayed = values[delay : delay + count]
        for n in range(count):
            sums[n] += tap * delayed[n]
    return sums


@numba.njit(nogil=True, cache=True, fastmath=True)
def _windows(samples: np.ndarray, anchors: np.ndarray, taper: np.ndarray) -> np.ndarray:
    windows = np.empty((len(anchors), _WINDOW), np.float32)
    for row, step in enumerate(anchors):
        np.multiply(samples[step * _STEP : step * _STEP + _WINDOW], taper, windows[row])
    return windows


@numba.njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def _detail(spectra: np.ndarray, signs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(A, bins) the fine detail of the spectra, times the signs; and (A,) whether enough bins carry it.

    The detail is that of the turn in phase from bin to bin, weighted by magnitude. A steady tone has none, so mains
    hum does not make recordings alike, as it does with the magnitudes themselves.
    """
    detail, rich = np.empty((len(spectra), len(signs)), np.float32), np.empty(len(spectra), np.bool_)
    narrow, wide = np.full(5, 1 / 5, np.float32), np.full(16, 1 / 16, np.float32)
    for row, spectrum in enumerate(spectra):
        sizes = np.sqrt(spectrum.real**2 + spectrum.imag**2)
        # Weak bands count for less, as a codec fills them with noise, but one strong harmonic must not decide alone.
        weights = np.sqrt(_correlated(sizes, wide, len(signs)) + np.float32(1e-6))
        turns = (spectrum[1:] * np.conj(spectrum[:-1])).imag / (sizes[1:] + sizes[:-1] + np.float32(1e-6))
        detail[row] = (turns[8:-7] - _correlated(turns[6:], narrow, len(signs))) / weights * signs
        power = detail[row] ** 2
        rich[row] = power.sum() ** 2 > _LEAST_BINS * (power * power).sum()
    return detail, rich


def shared_audio(signatures: Sequence[np.ndarray]) -> np.ndarray:
    """(K, 8) integers for K stretches of audio that occur twice, in time that grows as n log n.

    A row has two positions i ≤ j among the signatures, the start and the stop of the stretch in i, and how much later
    it comes in j, all in milliseconds. The stretch takes in the silence around it, so the stop may be past the end.
    Then come a closer start and stop, for cutting it out of both, and a 1 if it was put into two recordings that
    otherwise differ, as an announcement is.
    Where one recording occurs many times, not every pair is listed, but the pairs connect them all.
    """
    anchors = np.concatenate([np.empty(0, np.uint32), *signatures]).reshape(-1, _WORDS)
    edges = np.cumsum([0, *(len(each) // _WORDS for each in signatures)])
    times, hashes = anchors[:, 0].astype(np.int32), np.ascontiguousarray(anchors[:, 1:])
    del anchors
    seeds = _similar_anchors(hashes)
    owners = np.searchsorted(edges, seeds, side="right") - 1
    # The windows of neighbouring anchors overlap, so they are alike for no other reason.
    apart = (owners[:, 0] != owners[:, 1]) | (times[seeds[:, 1]] - times[seeds[:, 0]] > 1000 * _WINDOW // _RATE)
    seeds, owners = seeds[apart], owners[apart]
    rows = []
    for (i, j), group in groupby(np.lexsort(owners.T[::-1]), lambda seed: owners[seed].tolist()):
        one, other = ((times[edges[k] : edges[k + 1]], hashes[edges[k] : edges[k + 1]]) for k in (i, j))
        starts = (seeds[list(group)] - edges[[i, j]]).tolist()
        rows += [(i, j, *each, _is_inserted(one, other, *each[:3])) for each in _stretches(one, other, starts)]
    return np.array(rows, np.int64).reshape(-1, 8)


def _similar_anchors(hashes: np.ndarray) -> np.ndarray:
    """(n, 2) anchors with similar hashes. These tend to be neighbours when sorted, from one byte on or from another."""
    count, octets = len(hashes), hashes.view(np.uint8)
    found = np.empty(0, np.int64)
    for first in range(_BITS // 8):
        keys = np.ascontiguousarray(octets[:, np.arange(first - 4, first)]).view(">u4")[:, 0].astype(np.uint64)
        order = np.sort(keys << np.uint64(32) | np.arange(count, dtype=np.uint64)).astype(np.uint32).astype(np.int64)
        ordered = hashes.view(np.uint64).take(order, axis=0)
        for gap in (1, 2):
            differing = np.bitwise_count(ordered[gap:] ^ ordered[:-gap]).T.astype(np.int16, order="C").sum(axis=0)
            near = np.flatnonzero(differing <= _SEED_BITS)
            a, b = order[near], order[near + gap]
            found = np.union1d(found, np.minimum(a, b) * count + np.maximum(a, b))
    return np.column_stack(np.divmod(found, max(count, 1)))


_Anchors = tuple[np.ndarray, np.ndarray]  # times (A,) and hashes (A, 8)


def _stretches(one: _Anchors, other: _Anchors, seeds: list[list[int]]) -> Iterator[tuple[int, ...]]:
    """The times, as in `shared_audio`, of each run of matching anchors that passes through one of the seeds."""
    times, matched = one[0], set[int]()
    for a, b in seeds:
        if a in matched:  # once is enough, or a loop of music would give a stretch for every two of its turns
            continue
        (behind, earlier), (ahead, later) = (_follow(one, other, a, b, step) for step in (-1, 1))
        pairs = [*earlier[::-1], (a, b), *later]
        if behind + _points(one[1][a], other[1][b]) + ahead >= _LEAST_POINTS:
            matched.update(x for x, _ in pairs)
            delay = int(np.median([other[0][y] - times[x] for x, y in pairs]))
            (first, other_first), (last, other_last) = pairs[0], pairs[-1]
            before = max(_time(times, first - 1), _time(other[0], other_first - 1) - delay)
            after = min(_time(times, last + 1), _time(other[0], other_last + 1) - delay)
            # The outermost anchor of a copy is often spoilt by the cut.
            start, stop = max(_time(times, first - 2), 0), _time(times, last + 2)
            yield start, stop, delay, max(start, before - _REACH_MS), min(stop, after + _REACH_MS)


def _time(times: np.ndarray, anchor: int) -> int:
    return -_OPEN_END if anchor < 0 else int(times[anchor]) if anchor < len(times) else _OPEN_END


def _is_inserted(one: _Anchors, other: _Anchors, start: int, stop: int, delay: int) -> bool:
    """Two cuts of one recording agree wherever both have sound, if only faintly where noise has spoilt a copy."""
    (times, hashes), (other_times, other_hashes) = one, other
    beside = ((times < start) | (times > stop)) & (times + delay > other_times[0]) & (times + delay < other_times[-1])
    moments = times[beside] + delay
    partners = other_times.searchsorted(moments - _JITTER_MS)
    paired = other_times[partners] <= moments + _JITTER_MS
    differing = np.bitwise_count(hashes[beside][paired] ^ other_hashes[partners[paired]]).sum(dtype=int)
    # Half of the bits differ by chance, and four standard deviations fewer would show a copy.
    bits = _BITS * np.count_nonzero(paired)
    return bool(len(moments) >= _LEAST_BESIDE and differing >= bits / 2 - 2 * np.sqrt(bits))


def _follow(one: _Anchors, other: _Anchors, a: int, b: int, step: int) -> tuple[int, list[tuple[int, int]]]:
    """The most points to be had by going on from the anchors a and b, and the pairs of anchors that give them."""
    (times, hashes), (other_times, other_hashes) = one, other
    delay = other_times[b] - times[a]
    points = best = kept = 0
    pairs = []
    while 0 <= (a := a + step) < len(times) and points > best - _GIVE_UP_POINTS:
        b = int(other_times.searchsorted(times[a] + delay - _JITTER_MS))
        if b < len(other_times) and other_times[b] <= times[a] + delay + _JITTER_MS:
            points += _points(hashes[a], other_hashes[b])
            pairs.append((a, b))
            if points > best:
                best, kept = points, len(pairs)
        else:
            points -= _UNPAIRED_POINTS
    return best, pairs[:kept]


def _points(one: np.ndarray, other: np.ndarray) -> int:
    return _NEUTRAL_BITS - int.from_bytes((one ^ other).tobytes()).bit_count()
