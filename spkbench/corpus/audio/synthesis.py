"""A source-filter synthesiser that babbles in a speaker's voice over a recording session's channel.

A speaker has a pitch, a glottal source, a vocal tract length and an own way with each sound. A recording session
shifts the voice a little, and adds a frequency response and noise. A take is a random string of sounds.
"""

import numba
import numpy as np

RATE = 16000
_HOP = 80  # samples between updates of the filters

# Three formants in hertz for an adult man, the share of the source that is voiced, and the loudness.
_SOUNDS = np.array(
    [
        (280, 2250, 2950, 1, 0.7), (390, 1980, 2600, 1, 0.8), (460, 2050, 2650, 1, 0.9), (540, 1820, 2500, 1, 1.0),
        (670, 1700, 2420, 1, 1.0), (740, 1120, 2450, 1, 1.0), (630, 1210, 2400, 1, 1.0), (580, 860, 2420, 1, 1.0),
        (470, 900, 2450, 1, 0.9), (440, 1050, 2250, 1, 0.8), (310, 880, 2250, 1, 0.7), (480, 1340, 1700, 1, 0.8),
        (500, 1480, 2500, 1, 0.7), (250, 1050, 2200, 1, 0.4), (250, 1650, 2650, 1, 0.4), (360, 1000, 2850, 1, 0.5),
        (300, 1600, 2700, 0.5, 0.3), (1500, 2700, 3900, 0, 0.25), (1300, 2100, 2800, 0, 0.3),
        (900, 1600, 2500, 0, 0.15),
    ]
)  # fmt: skip
_UPPER_FORMANTS = np.array([3500.0, 4500.0, 5500.0])
_BANDWIDTHS = np.array([70.0, 100.0, 150.0, 220.0, 320.0, 450.0])


def speak(seed: int, speaker: int, session: int, take: int, seconds: float) -> np.ndarray:
    """Float32 samples at `RATE`. Even speaker numbers are women."""
    voice = np.random.default_rng([seed, 0, speaker])
    day = np.random.default_rng([seed, 1, speaker, session])
    words = np.random.default_rng([seed, 2, speaker, session, take])
    steps = round(seconds * RATE / _HOP)

    def trait(typical: np.ndarray | float, between_speakers: float, between_sessions: float) -> np.ndarray:
        shape = np.shape(typical)
        return typical * np.exp(voice.normal(0, between_speakers, shape) + day.normal(0, between_sessions, shape))

    pitch, tract = (200.0, 1.15) if speaker % 2 == 0 else (115.0, 1.0)
    targets = np.hstack([_SOUNDS[:, :3], np.tile(_UPPER_FORMANTS, (len(_SOUNDS), 1))])
    targets = trait(targets, 0.045, 0.015) * trait(np.ones(6), 0.03, 0.008) * trait(tract, 0.035, 0.006)
    bandwidths = trait(_BANDWIDTHS, 0.2, 0.08)

    order = words.integers(len(_SOUNDS), size=steps // 10 + 1)
    lengths = words.integers(10, 28, len(order))
    spoken = np.repeat(order, lengths)[:steps]
    variation = np.repeat(np.exp(words.normal(0, 0.03, (len(order), 6))), lengths, axis=0)[:steps]
    pauses = np.repeat(np.repeat(words.random(len(order)) < 0.12, 2)[: len(order)], lengths)[:steps]
    formants = np.minimum(_glide(targets[spoken] * variation, 7), 0.47 * RATE)
    voicing, loudness = _glide(np.column_stack([_SOUNDS[spoken, 3], _SOUNDS[spoken, 4] * ~pauses]), 3).T
    melody = trait(pitch, 0.12, 0.04) * np.exp(_glide(words.normal(0, 0.9, (steps, 1)), 60)[:, 0])

    breath = words.standard_normal(steps * _HOP, np.float32)
    source = _source(melody / RATE, voicing, float(trait(0.05, 0.5, 0.2)), float(trait(0.25, 0.4, 0.15)), breath)
    speech = _filter(source, _resonators(formants, bandwidths), _HOP).reshape(steps, _HOP)
    power = np.convolve(np.einsum("sh,sh->s", speech, speech, dtype=np.float64), np.ones(3), "same")
    speech *= (loudness / np.sqrt(power + 1e-20)).astype(np.float32)[:, None]
    return _record(speech.ravel(), day, words)


def _record(speech: np.ndarray, day: np.random.Generator, words: np.random.Generator) -> np.ndarray:
    """Through the session's channel, with its noise."""
    heard = _filter(speech, _equaliser(day, 6.0), len(speech))
    noise = _filter(words.standard_normal(len(speech), np.float32), _equaliser(day, 8.0), len(speech))
    signal_to_noise = 10 ** (day.uniform(20, 38) / 20)
    return heard * np.float32(0.05 / heard.std()) + noise * np.float32(0.05 / signal_to_noise / noise.std())


def _glide(targets: np.ndarray, steps: int) -> np.ndarray:
    """A moving average down the columns: articulators cannot jump."""
    sums = np.cumsum(np.pad(targets, ((steps // 2 + 1, (steps - 1) // 2), (0, 0)), mode="edge"), axis=0)
    return (sums[steps:] - sums[:-steps]) / steps


def _resonators(formants: np.ndarray, bandwidths: np.ndarray) -> np.ndarray:
    """(steps, formants, 5) coefficients b0, b1, b2, a1, a2, with unit gain at 0 Hz."""
    radius = np.exp(-np.pi * bandwidths / RATE)
    sections = np.zeros((*formants.shape, 5))
    sections[..., 3] = -2 * radius * np.cos(2 * np.pi * formants / RATE)
    sections[..., 4] = radius**2
    sections[..., 0] = 1 + sections[..., 3] + sections[..., 4]
    return sections


def _equaliser(random: np.random.Generator, spread_db: float) -> np.ndarray:
    """(1, 3, 5): three broad peaks or dips at random frequencies."""
    angle = 2 * np.pi * np.exp(random.uniform(np.log(200), np.log(6000), 3)) / RATE
    gain, width = 10 ** (random.normal(0, spread_db, 3) / 40), np.sin(angle) / 2
    sections = [1 + width * gain, -2 * np.cos(angle), 1 - width * gain, -2 * np.cos(angle), 1 - width / gain]
    return np.ascontiguousarray((np.array(sections) / (1 + width / gain)).T[None])


@numba.njit(nogil=True, cache=True)
def _source(cycles: np.ndarray, voicing: np.ndarray, breathiness: float, tilt: float, breath: np.ndarray) -> np.ndarray:
    """Glottal pulses at `cycles` per sample, softened by a low-pass filter, mixed with noise."""
    source = np.empty_like(breath)
    phase = flow = offset = 0.0
    decay = np.exp(-tilt)
    for step in range(len(cycles)):
        noisiness = 0.1 * (breathiness + 1 - voicing[step])
        for n in range(step * _HOP, (step + 1) * _HOP):
            phase += cycles[step]
            flow *= decay
            if phase >= 1:
                phase -= 1
                flow += voicing[step]
            offset += 0.06 * (flow - offset)  # the lips pass no steady flow
            source[n] = flow - offset + noisiness * breath[n]
    return source


@numba.njit(nogil=True, cache=True, fastmath=True)
def _filter(samples: np.ndarray, sections: np.ndarray, hop: int) -> np.ndarray:
    """A cascade of second-order sections (steps, sections, 5) that change every `hop` samples."""
    filtered = np.empty_like(samples)
    memory = np.zeros((sections.shape[1], 4))
    for step in range(len(sections)):
        for n in range(step * hop, (step + 1) * hop):
            x = np.float64(samples[n])
            for s in range(sections.shape[1]):
                b, m = sections[step, s], memory[s]
                y = b[0] * x + b[1] * m[0] + b[2] * m[1] - b[3] * m[2] - b[4] * m[3]
                m[0], m[1], m[2], m[3] = x, m[0], y, m[2]
                x = y
            filtered[n] = x
    return filtered
