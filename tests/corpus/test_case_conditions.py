from dataclasses import dataclass

import numpy as np
import pytest
import scipy.signal

from spkbench import InputError, Study, load_corpus
from spkbench.corpus import read_samples
from spkbench.corpus.audio.degradation import Degradation
from spkbench.corpus.audio.samples import Samples
from spkbench.frontend import FrontEnd
from spkbench.frontend.degradation import can_encode
from spkbench.pipeline.extraction import Listener


@dataclass
class Bursts:
    """A 1 kHz tone of known power for half of every second."""

    rate: int = 16000
    key: str = "bursts"

    def blocks(self, rate):
        time = np.arange(20 * rate) / rate
        yield (0.1 * np.sin(2000 * np.pi * time) * (time % 1 < 0.5) + 1e-4 * np.sin(1400 * np.pi * time)).astype("f4")


def altered(text, sound, name="a", seed=0):
    degradation = Degradation.parse("test_condition", text, seed)
    rate = degradation.working_rate(sound.rate, sound.rate)
    return Listener(sound, name).degrade(rate, [degradation]).samples(), rate


@pytest.fixture
def tones_pass(monkeypatch):
    """So that `Bursts` can stand for speech of a known level and length."""
    monkeypatch.setattr("spkbench.frontend.degradation.other_sounds", lambda *_: np.empty((0, 2)))


@pytest.mark.parametrize(("colour", "slope"), [("white", 0), ("pink", -6)])
def test_noise_has_its_colour_and_its_level_below_the_speech(tones_pass, colour, slope):
    samples, rate = altered(f"snr=12,noise={colour}", Bursts())
    noise = samples - read_samples(Bursts(), rate)
    assert 10 * np.log10(0.005 / noise.var()) == pytest.approx(12, abs=0.3)
    hertz, power = scipy.signal.welch(noise, rate, nperseg=128)
    assert 10 * np.log10(power[hertz == 4000] / power[hertz == 1000]) == pytest.approx(slope, abs=0.5)


def test_noise_follows_the_seed_and_the_name(tones_pass):
    first, again, other_name, other_seed = (
        altered("snr=0", Bursts(), *each)[0] for each in [("a", 0), ("a", 0), ("b", 0), ("a", 1)]
    )
    assert np.array_equal(first, again) and not np.allclose(first, other_name) and not np.allclose(first, other_seed)


@pytest.mark.parametrize(
    ("codec", "rate", "least", "most"),
    [("G.711", 8000, 33, 40), ("g711u", 8000, 33, 40), ("gsm", 8000, 6, 25), ("opus,kbps=24", 16000, 3, 30)],
)
def test_a_codec_leaves_the_distortion_that_it_is_known_for(voices, codec, rate, least, most):
    samples, own = altered(codec, voices.sounds[0])
    clean = read_samples(voices.sounds[0], rate)
    assert (own, len(samples)) == (rate, len(clean))
    if rate == 8000:
        hertz = np.maximum(np.fft.rfftfreq(len(clean), 1 / rate), 1)
        gains = np.prod(
            [
                np.abs(scipy.signal.freqs(*scipy.signal.butter(order, edge, kind, analog=True), worN=hertz)[1])
                for order, edge, kind in [(4, 300, "high"), (16, 3400, "low")]
            ],
            axis=0,
        )
        clean = np.fft.irfft(np.fft.rfft(clean) * gains, len(clean))
    assert least < 10 * np.log10(clean.var() / (samples - clean).var()) < most


def test_amr_runs_or_is_refused_with_the_codecs_that_there_are(voices):
    if can_encode("amr"):
        samples, rate = altered("amr,kbps=4.75", voices.sounds[0])
        assert rate == 8000 and samples.std() == pytest.approx(altered("g711", voices.sounds[0])[0].std(), rel=0.4)
    else:
        with pytest.raises(InputError, match=r"cannot encode AMR-NB.* g711, g711u, gsm, opus.*av==18"):
            altered("amr", voices.sounds[0])


def test_the_duration_counts_speech(tones_pass, voices):
    assert len(altered("seconds=4", Bursts())[0]) / 16000 == pytest.approx(7.5, abs=0.3)
    assert len(altered("seconds=40", Bursts())[0]) == 20 * 16000
    samples, rate = altered("gsm,snr=15,seconds=2", voices.sounds[0])
    assert len(FrontEnd(rate=rate).analyse([samples]).frames) == pytest.approx(200, rel=0.15)


def test_tones_do_not_count_towards_the_duration(voices):
    tones, speech = read_samples(Bursts(), 16000, 6), read_samples(voices.sounds[0], 16000)
    both = Samples([tones, speech], 16000)
    assert len(altered("seconds=2", both)[0]) - len(tones) == pytest.approx(
        len(altered("seconds=2", voices.sounds[0])[0]), rel=0.15
    )


def test_a_condition_is_recorded_with_its_defaults():
    corpus = load_corpus(test_condition=" Seconds = 3, OPUS, snr=0,", enrol_condition="")
    assert corpus.settings["test_condition"] == "opus,kbps=16,snr=0,noise=pink,seconds=3"
    assert corpus.degradations == (None, Degradation("opus", 16, 0, "pink", 3))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("mp3", "not a codec"),
        ("gsm,g711", "repeats"),
        ("noise=15", "choices are pink, white"),
        ("noise=white", "needs a level"),
        ("snr=15dB", "must be a number"),
        ("snr=1,5", "not a codec"),
        ("seconds=nan", "must be a number"),
        ("gsm,kbps=13", "amr or opus"),
        ("length=3", "unknown"),
    ],
)
def test_a_condition_that_is_not_understood_is_refused(text, message):
    with pytest.raises(InputError, match=f"--test-condition .*{message}"):
        load_corpus(test_condition=text)


def test_a_run_alters_one_side_and_keeps_its_trials_and_its_training(voice_files):
    plain = Study(voice_files, components=16)
    study = Study(voice_files, components=16, test_condition="g711,seconds=2")
    before, comparison = plain.score("cosine"), study.compare("cosine")
    assert comparison[0].table().drop(columns="score").equals(before.table().drop(columns="score"))
    assert comparison[0].eer > before.eer and not len(comparison.left_out)
    assert comparison.settings["test_condition"] == "g711,seconds=2" and "G.711 A-law" in repr(comparison)

    system, names = plain.train("cosine"), study.corpus.segments["segment"].tolist()
    for model, test, score in comparison[0].table()[["model", "test", "score"]].to_numpy()[::300]:
        known, questioned = (study.corpus.sounds[names.index(name)] for name in (model, test))
        questioned = Listener(questioned, test).degrade(16000, study.corpus.degradations[1:])
        assert study.train("cosine").verify(system.enrol(known), questioned).score == pytest.approx(score, abs=1e-4)
    assert study.train("cosine").conditions.test_seconds[1] < 2.4 < system.conditions.test_seconds[1]
    with pytest.raises(InputError, match="a vector for each side"):
        study.export(voice_files.with_name("never"))
