import numpy as np
import pytest
from scipy import signal

from spkbench.corpus import open_sound, read_samples
from spkbench.corpus.audio.synthesis import speak
from spkbench.frontend import resample
from spkbench.frontend.profile import is_speech

RATE = 16000


def tone(hertz, harmonics):
    """A tone that follows `hertz` (n,), with harmonics of the given amplitudes."""
    phase = 2 * np.pi * np.cumsum(hertz) / RATE
    return sum(gain * np.sin(k * phase) * (k * hertz < RATE / 2) for k, gain in enumerate(harmonics, 1))


def timbre(random):
    k = np.arange(1, random.integers(3, 20))
    return k ** -random.uniform(0, 2) * (k**0, k % 2, random.uniform(0.2, 1, len(k)))[random.integers(3)]


def notes(random, time, shortest=0.1):
    """Which note sounds at each time, and a loudness that is held, plucked or swelling."""
    starts = np.cumsum(np.r_[0, random.uniform(shortest, 0.5) * random.choice([1, 1, random.integers(1, 3)], 200)])
    note = np.searchsorted(starts, time, "right") - 1
    within = (time - starts[note]) / np.diff(starts)[note]
    shapes = (within < random.uniform(0.5, 1.1), np.exp(-random.uniform(2, 6) * within), np.sin(np.pi * within))
    return note, shapes[random.integers(3)] * random.uniform(0.4, 1, 200)[note]


def melody(random, time, harmonics, vibrato=0.0, chord=(0,)):
    note, loudness = notes(random, time)
    hertz = random.uniform(90, 500) * 2 ** (random.integers(0, 15, 200)[note] / 12)
    hertz *= 1 + vibrato * np.sin(2 * np.pi * random.uniform(4, 7) * time)
    return loudness * sum(tone(hertz * 2 ** (step / 12), harmonics) for step in chord)


def dtmf(random, time):
    note, loudness = notes(random, time)
    rows, columns = random.choice([697, 770, 852, 941], 200), random.choice([1209, 1336, 1477], 200)
    return loudness * (tone(rows[note], [1]) + tone(columns[note], [1]))


def glide(random, time, course):
    low = random.uniform(100, 700)
    sound = tone(low * random.uniform(1.5, 5) ** course, timbre(random) if random.random() < 0.6 else [1])
    return sound * (notes(random, time)[1] if random.random() < 0.6 else 1)


def noise(random, time):
    """White, pink, brown or within a band."""
    white, kind = random.standard_normal(len(time)), random.integers(5)
    if kind < 3:
        return np.fft.irfft(np.fft.rfft(white) / np.arange(1, len(time) // 2 + 2) ** (kind / 2), len(time))
    low = random.uniform(100, 2000)
    return signal.sosfilt(signal.butter(3, [low, low * random.uniform(1.1, 3.9)], "band", fs=RATE, output="sos"), white)


def changing_noise(random, time):
    note, loudness = notes(random, time)
    kinds = np.array([noise(random, time) for _ in range(6)])
    return loudness * (kinds / kinds.std(axis=1, keepdims=True))[random.integers(0, 6, 200)[note], np.arange(len(time))]


def swell(random, time):
    return (1 + np.sin(2 * np.pi * random.uniform(0.5, 8) * time)) ** random.uniform(1, 2)


def clicks(random, time):
    every = RATE // random.integers(2, 60)
    pulses = np.arange(len(time)) % every == 0 if random.random() < 0.5 else random.random(len(time)) < 1 / every
    ring = np.arange(random.integers(2, 800))
    return np.convolve(pulses, np.cos(random.uniform(0.1, 2) * ring) * np.exp(-5 * ring / len(ring)), "same")


def instrument(random, time):
    """A melody through a body's resonances, in a room."""
    body = random.standard_normal(60) * np.exp(-np.arange(60) / 15)
    room = np.r_[1, random.uniform(0, 0.03) * random.standard_normal(4000) * np.logspace(0, -3, 4000)]
    sound = melody(random, time, timbre(random), random.choice([0, 0.01]))
    return signal.fftconvolve(sound, np.convolve(body, room))[: len(time)]


KINDS = {
    "pure melody": lambda r, t: melody(r, t, [1], r.choice([0, 0.02])),
    "melody": lambda r, t: melody(r, t, timbre(r)),
    "vibrato": lambda r, t: melody(r, t, timbre(r), r.uniform(0.005, 0.04)),
    "chords": lambda r, t: melody(
        r, t, timbre(r)[: r.integers(1, 9)], r.choice([0, 0, 0.01]), (0, r.integers(3, 6), 7)
    ),
    "instrument": instrument,
    "dtmf": dtmf,
    "siren": lambda r, t: glide(r, t, (1 + np.sin(2 * np.pi * r.uniform(0.2, 4) * t)) / 2),
    "sweep": lambda r, t: glide(r, t, t / r.uniform(0.3, t[-1]) % 1),
    "steady noise": noise,
    "noise bursts": lambda r, t: noise(r, t) * notes(r, t)[1],
    "modulated noise": lambda r, t: noise(r, t) * swell(r, t),
    "changing noise": changing_noise,
    "hum": lambda r, t: tone(np.full(len(t), r.choice([50, 60, 100, 120])), timbre(r)) * swell(r, t) ** r.integers(2),
    "clicks": clicks,
}


def with_noise(samples, decibels, random):
    return (samples + random.standard_normal(len(samples)) * samples.std() * 10 ** (-decibels / 20)).astype(np.float32)


def not_speech(kind, seed):
    random = np.random.default_rng([list(KINDS).index(kind), seed])
    samples = KINDS[kind](random, np.arange(round(random.uniform(2, 8) * RATE)) / RATE)
    return with_noise(0.5 * samples / (np.abs(samples).max() + 1e-9), random.uniform(15, 60), random)


def by_telephone(samples):
    """At 8 kHz."""
    band = signal.sosfilt(signal.butter(6, [300, 3400], "band", fs=RATE, output="sos"), samples).astype(np.float32)
    return np.concatenate(list(resample([band], RATE, 8000)))


def conditions(samples, random):
    return (samples, RATE), (by_telephone(samples), 8000), (with_noise(samples, 15, random), RATE)


@pytest.mark.parametrize("name", ["tune4", "tune5", "noise1", "noise2"])
def test_tunes_and_noise_are_not_speech(shared, name):
    sound = open_sound(shared / f"cases/audio/{name}.wav")
    assert not is_speech(sound.blocks(sound.rate), sound.rate)


@pytest.mark.parametrize("kind", KINDS)
def test_synthetic_sounds_are_not_speech(kind):
    sounds = [not_speech(kind, seed) for seed in range(2000, 2006)]
    assert not any(is_speech([samples], RATE) or is_speech([by_telephone(samples)], 8000) for samples in sounds)


@pytest.mark.parametrize("folder", ["speech/test-other", "emotions/clips"])
def test_real_speech_is_speech_also_by_telephone_and_in_noise(shared, folder):
    paths, random = sorted((shared / folder).rglob("*.opus")), np.random.default_rng(0)
    clips = [read_samples(open_sound(path), RATE, 4) for path in paths[:: len(paths) // 20]]
    assert np.mean([is_speech([heard], rate) for clip in clips for heard, rate in conditions(clip, random)]) > 0.96


def test_simulated_voices_are_speech():
    voices, random = [speak(0, speaker, 0, 0, 2.0) for speaker in range(12)], np.random.default_rng(0)
    assert all(is_speech([heard], rate) for voice in voices for heard, rate in conditions(voice, random))


def test_level_offset_rate_blocks_and_a_long_silence_do_not_matter():
    voice = np.r_[np.zeros(25 * RATE, np.float32), speak(0, 1, 0, 0, 3.0)]
    assert is_speech(np.array_split(voice / 20 + 0.03, 1000), RATE)
    assert is_speech(resample([voice], RATE, 44100), 44100)


@pytest.mark.parametrize(
    "blocks", [[], [np.zeros(0)], [np.zeros(RATE)], *([speak(0, 1, 0, 0, 1)[:n]] for n in (9, 1920))]
)
def test_silence_and_scraps_are_not_speech(blocks):
    assert not is_speech(blocks, RATE)
