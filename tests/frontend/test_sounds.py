"""The detector of other sounds, on sounds and readers that played no part in choosing its limits."""

import tracemalloc

import numpy as np
import pytest
from scipy import signal

from spkbench.corpus import open_sound, read_samples
from spkbench.corpus.audio.synthesis import speak
from spkbench.frontend import FrontEnd, resample
from spkbench.frontend.degradation import speech_level, telephone_band, through_codec
from spkbench.frontend.partials import partials_and_bands
from spkbench.frontend.profile import is_speech
from spkbench.frontend.sounds import other_sounds

RATE = 16000


def times(seconds):
    return np.arange(round(seconds * RATE)) / RATE


def sines(seconds, *hertz):
    return sum(np.sin(2 * np.pi * each * times(seconds)) for each in hertz)


def in_turn(parts, rest=0.0):
    return np.concatenate([each for part in parts for each in (part, 0 * times(rest))][:-1])


def beep(random):
    seconds = random.uniform(0.15, 1)
    return sines(seconds, random.uniform(350, 3300)) * signal.windows.tukey(len(times(seconds)), 0.1)


def network_tone(random):
    """Ringback and busy tones: the frequencies, and the seconds on and off."""
    plans = [
        ((425,), 1, 1),
        ((400, 450), 0.4, 0.2),
        ((440, 480), 2, 1),
        ((480, 620), 0.25, 0.25),
        ((400,), 0.375, 0.375),
    ]
    hertz, on, off = plans[random.integers(len(plans))]
    return in_turn([sines(on, *hertz)] * random.integers(1, 4), off)


def key_presses(random):
    keys = [(random.choice([697, 770, 852, 941]), random.choice([1209, 1336, 1477, 1633])) for _ in range(10)]
    presses = [sines(random.uniform(0.05, 0.15), *key) for key in keys[: random.integers(1, 11)]]
    return in_turn(presses, random.uniform(0.05, 0.3))


def sweep(random):
    time, ends = (
        times(random.uniform(0.5, 2)),
        random.permutation([random.uniform(300, 600), random.uniform(1500, 3400)]),
    )
    return signal.chirp(time, ends[0], time[-1], ends[1], random.choice(["linear", "logarithmic", "quadratic"]))


def siren(random):
    hertz = random.uniform(800, 1100) + 300 * signal.sawtooth(2 * np.pi * random.uniform(0.3, 2) * times(2), 0.5)
    return np.tanh(random.uniform(0.5, 3) * np.sin(2 * np.pi * np.cumsum(hertz) / RATE))


def tune(note):
    def play(random):
        beat, key = random.uniform(0.15, 0.4), random.uniform(130, 400)
        pitches = key * 2 ** (random.choice([0, 2, 4, 5, 7, 9, 11, 12], 7) / 12)
        return in_turn([note(random, hertz, times(beat * random.integers(1, 3))) for hertz in pitches])

    return play


def string(random, hertz, time):
    """Karplus and Strong's plucked string."""
    period = round(RATE / hertz)
    pluck = np.r_[np.diff(random.standard_normal(period + 1)).cumsum(), np.zeros(len(time) - period)]
    return signal.lfilter([1], np.r_[1, np.zeros(period - 1), -0.497, -0.497], pluck - pluck.mean() * (pluck != 0))


def piano(random, hertz, time):
    """Stretched partials, of which the high ones die first."""
    k = np.arange(1, 9)[:, None]
    return (np.sin(2 * np.pi * hertz * k * np.sqrt(1 + 4e-4 * k * k) * time) * np.exp(-(2 + k) * time) / k).sum(axis=0)


def bell(random, hertz, time):
    phase = 2 * np.pi * hertz * time
    return np.exp(-4 * time) * np.sin(phase + 2 * np.exp(-6 * time) * np.sin(1.4 * phase))


def flute(random, hertz, time):
    phase = 2 * np.pi * hertz * time + hertz * 0.015 / 5.5 * np.sin(2 * np.pi * 5.5 * time)
    partials = np.sin(phase) + 0.5 * np.sin(2 * phase) + 0.25 * np.sin(3 * phase)
    return (partials + 0.03 * random.standard_normal(len(time))) * signal.windows.tukey(len(time), 0.4)


def band(random, hertz, time):
    """A chord, a bass note and a drum."""
    chord = sum(piano(random, hertz * ratio, time) for ratio in (0.5, 1, 1.26, 1.5))
    return chord + 2 * random.standard_normal(len(time)) * np.exp(-40 * time)


def buzz(random):
    mains = sines(random.uniform(0.5, 2), random.choice([50, 60]))
    wave = (np.abs(mains), np.clip(mains, -0.1, 0.1), 1.0 * (np.abs(mains) > 0.95))[random.integers(3)]
    return wave - wave.mean()


def noise_bursts(random):
    pole = random.choice([0, 0, 0.7, 0.95, -0.7])
    bursts = [random.standard_normal(len(times(random.uniform(0.3, 1)))) for _ in range(random.integers(1, 4))]
    return signal.lfilter([1], [1, -pole], in_turn(bursts, random.uniform(0.1, 0.4)))


def clicks(random):
    return in_turn([random.standard_normal(random.integers(8, 80))] * 20, random.uniform(0.03, 0.12))


SOUNDS = {each.__name__: each for each in (beep, network_tone, key_presses, sweep, siren, buzz, noise_bursts, clicks)}
SOUNDS |= {note.__name__: tune(note) for note in (string, piano, bell, flute, band)}


@pytest.fixture(scope="module")
def readers(shared):
    """Six seconds of each of 40 evaluation speakers."""
    folders = sorted(path for path in (shared / "speech/test-clean").iterdir() if path.is_dir())
    longest = [max(sorted(folder.rglob("*.opus")), key=lambda path: path.stat().st_size) for folder in folders]
    return [read_samples(open_sound(path), RATE, 6) for path in longest]


def at_level(sound, level, decibels):
    sounding = np.abs(sound) > 0.01 * np.abs(sound).max()
    return (sound * level * 10 ** (decibels / 20) / np.sqrt(np.mean(sound[sounding] ** 2))).astype(np.float32)


def through(channel, samples, level):
    if channel == "noise":
        samples = samples + level / 20 * np.random.default_rng(0).standard_normal(len(samples), np.float32)
    if channel in ("clean", "noise"):
        return samples, RATE
    narrow = np.concatenate(list(resample([telephone_band(samples, RATE)], RATE, 8000)))
    return through_codec(narrow, 8000, channel, None), 8000


def speech_times(samples, rate):
    """The middle of each frame that the front end keeps once the other sounds are cut out."""
    kept = np.ones(len(samples), bool)
    for start, stop in (other_sounds([samples], rate) * rate).round().astype(int):
        kept[start:stop] = False
    frames = np.flatnonzero(FrontEnd(2, rate, normalisation="none").analyse([samples[kept]]).speech)
    return np.flatnonzero(kept)[frames * rate // 100 + rate // 80] / rate


def outcome(readers, kind, seed):
    """The seconds of the sound that are left, and the net speech as a share of what there is without the sound."""
    random = np.random.default_rng([list(SOUNDS).index(kind), seed])
    speech = readers[random.integers(len(readers))]
    level, channel = speech_level(speech, RATE), ("clean", "noise", "g711", "gsm")[seed % 4]
    sound = at_level(SOUNDS[kind](random), level, random.uniform(-12, 20))
    place = random.choice([0, len(speech), random.integers(len(speech))])
    kept = speech_times(*through(channel, np.insert(speech, place, sound), level)) - place / RATE
    left = ((kept > 0) & (kept < len(sound) / RATE)).sum() / 100
    return left, len(kept) / len(speech_times(*through(channel, speech, level)))


@pytest.mark.parametrize("kind", SOUNDS)
def test_a_sound_at_any_place_and_level_is_left_out_and_the_speech_is_kept(readers, kind):
    # Seeds 0 to 3 are the four channels. docs/methods.md gives the failures among seeds 0 to 23.
    left, net = np.array([outcome(readers, kind, seed) for seed in range(4)]).T
    assert np.median(left) <= 0.02
    assert left.max() <= 0.15
    assert np.abs(net - 1).max() <= 0.15


@pytest.mark.parametrize("sound", [sines(0.5, 1000), sines(1, 425), np.random.default_rng(0).standard_normal(RATE)])
def test_a_sound_laid_over_speech_is_found(readers, sound):
    for speech in readers[:6]:
        mixed = speech.copy()
        mixed[2 * RATE :][: len(sound)] += at_level(sound, speech_level(speech, RATE), 3)
        kept = speech_times(mixed, RATE)
        assert ((kept > 2) & (kept < 2 + len(sound) / RATE)).sum() / 100 <= 0.2 * len(sound) / RATE
        assert len(kept) > 250


def test_clean_speech_loses_nothing(shared, readers):
    acted = [
        read_samples(open_sound(path), RATE) for path in sorted(shared.glob("emotions/clips/10?[13]_IEO_*_HI.opus"))
    ]
    assert len(acted) > 80
    assert sum(len(other_sounds([samples], RATE)) > 0 for samples in [*readers, *acted]) <= 1


@pytest.mark.parametrize(
    "background", [sines(6, 50, 150, 250), sines(6, 1000), np.random.default_rng(0).random(96000) - 0.5]
)
def test_a_faint_steady_background_costs_no_speech(readers, background):
    for speech in readers[:8]:
        noisy = speech + at_level(background, speech_level(speech, RATE), -20)[: len(speech)]
        assert not len(other_sounds([noisy], RATE))


def test_a_quiet_start_does_not_make_the_room_noise_a_sound(readers):
    for speech in readers[:8]:
        noisy, _ = through("noise", speech, 3 * speech_level(speech, RATE))
        found = other_sounds([noisy[:RATE] / 1000, noisy], RATE)
        assert np.diff(found).sum() < 1  # at most the pause before the first word


def test_hold_music_is_left_out_of_a_call(shared):
    sound = open_sound(shared / "cases/conversation/call-suspect.flac")
    assert other_sounds(sound.blocks(sound.rate), sound.rate) == pytest.approx(np.array([[0, 6], [12, 18]]), abs=0.15)


@pytest.mark.parametrize("name", ["tune4", "tune5", "noise1", "noise2"])
def test_nothing_is_left_of_a_tune_or_a_noise(shared, name):
    assert not len(speech_times(read_samples(open_sound(shared / f"cases/audio/{name}.wav"), RATE), RATE))


@pytest.mark.parametrize("name", ["1462-170138-0003", "3764-168671-0004", "6070-63485-0001"])
def test_monotonous_readers_are_speech(shared, name):
    samples = read_samples(open_sound(next(shared.glob(f"speech/*/*/*/{name}.opus"))), RATE, 8)
    assert is_speech([samples], RATE)
    assert not len(other_sounds([samples], RATE))


@pytest.mark.parametrize(("speaker", "session", "take"), [(45, 0, 0), (105, 0, 1), (105, 2, 0)])
def test_a_voice_with_many_harmonics_of_like_strength_is_no_note(speaker, session, take):
    assert not len(other_sounds([speak(0, speaker, session, take, 8.0)], RATE))


def test_blocks_gain_offset_and_rate_do_not_matter(readers):
    samples = np.insert(readers[0], 3 * RATE, at_level(sines(0.5, 700), 0.05, 0))
    found = other_sounds([samples], RATE)
    assert found == pytest.approx(np.array([[3, 3.5]]), abs=0.15)
    assert np.array_equal(other_sounds(np.array_split(samples, 137), RATE), found)
    assert np.array_equal(other_sounds([samples / 1000 + 1e-4], RATE), found)
    assert other_sounds(resample([samples], RATE, 44100), 44100) == pytest.approx(found, abs=0.02)


def test_a_very_loud_sound_does_not_take_the_speech_between_two(readers):
    ring = at_level(sines(2, 425), speech_level(readers[0], RATE), 40)
    kept = speech_times(np.r_[ring, readers[0], ring], RATE)
    assert 2 < kept.min() < kept.max() < 8
    assert len(kept) == pytest.approx(len(speech_times(readers[0], RATE)), rel=0.15)


def test_a_long_recording_is_judged_in_pieces_that_fit_together(readers):
    beeps = np.r_[readers[0][: 11 * RATE // 2], at_level(sines(1, 700), 0.05, 0)]  # one lies across the first minute
    tracemalloc.start()
    found = other_sounds([readers[0][: 2 * RATE], *[beeps] * 50], RATE)
    most = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found == pytest.approx(np.array([7.5, 8.5]) + 6.5 * np.arange(50)[:, None], abs=0.15)
    assert most < 50 * beeps.nbytes


@pytest.mark.parametrize("blocks", [[], [np.zeros(RATE)], [np.ones(9)], [np.full(RATE, np.nan)]])
def test_silence_scraps_and_faulty_samples_hold_no_sounds(blocks):
    assert other_sounds(blocks, RATE).shape == (0, 2)


def test_partials_have_the_frequencies_and_powers_of_the_sines():
    hertz, powers, _ = partials_and_bands([sines(0.2, 433.3) + sines(0.2, 1777.7) / 10], RATE)
    assert np.abs(hertz[:2].T - [433.3, 1777.7]).max() < 0.05
    assert powers[0] / powers[1] == pytest.approx(100, rel=0.03)
