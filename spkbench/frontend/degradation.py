"""Ways to alter audio: speed, channel, noise, codec and length. Samples are float32 (n,), full scale ±1."""

import io
from collections.abc import Iterable, Iterator

import numpy as np
import scipy.fft
import soundfile
from numpy.lib.stride_tricks import sliding_window_view

from spkbench.frontend.features import FRAMES_PER_SECOND, FrontEnd
from spkbench.frontend.sounds import other_sounds
from spkbench.frontend.voice import detect_speech
from spkbench.runtime.resampling import resample

_CODEC_LEVEL = 0.05  # of speech, 26 dB below full scale, which telephone codecs are made for
_LIBSNDFILE = {"g711": "ALAW", "g711u": "ULAW", "gsm": "GSM610"}
_FFMPEG = {"amr": ("libopencore_amrnb", "amr"), "opus": ("libopus", "ogg")}  # the encoder and the container


def _speech_starts(samples: np.ndarray, rate: int) -> tuple[np.ndarray, int]:
    """The first sample (S,) of each frame that the front end takes for speech, and the step between frames."""
    mel = FrontEnd(rate=rate).mel_cepstrum
    levels, edges = mel([samples])[1], FRAMES_PER_SECOND * other_sounds([samples], rate).ravel()
    frames = np.flatnonzero(edges.searchsorted(np.arange(len(levels)), "right") % 2 == 0)
    return mel.step * frames[detect_speech(levels[frames])], mel.step


def speech_level(samples: np.ndarray, rate: int) -> float:
    """The root mean square of the speech without its pauses, or 0 if there is none."""
    starts, step = _speech_starts(samples, rate)
    return float(sliding_window_view(samples, step)[starts + step].std()) if len(starts) else 0.0


def first_speech(samples: np.ndarray, rate: int, seconds: float) -> np.ndarray:
    """The start of the recording that holds `seconds` of speech, or all of it if it holds less."""
    starts, step = _speech_starts(samples, rate)
    later = starts[round(seconds * FRAMES_PER_SECOND) :]
    return samples[: later[0] + 2 * step] if len(later) else samples


def telephone_band(samples: np.ndarray, rate: int) -> np.ndarray:
    """Filtered to 300-3400 Hz, as before a narrowband codec. Each edge is 3 dB down."""
    size = scipy.fft.next_fast_len(len(samples) + rate // 10, real=True)
    hertz = np.maximum(scipy.fft.rfftfreq(size, 1 / rate), 1)
    gains = 1 / np.sqrt((1 + (300 / hertz) ** 8) * (1 + (hertz / 3400) ** 32))
    return scipy.fft.irfft(scipy.fft.rfft(samples, size) * gains.astype(np.float32), size)[: len(samples)]


def noise(count: int, rate: int, colour: str, random: np.random.Generator) -> np.ndarray:
    """(count,) of unit power: "white", or "pink", which falls by 3 dB an octave from 100 Hz."""
    samples = random.standard_normal(scipy.fft.next_fast_len(count, real=True), np.float32)
    if colour == "pink":
        gains = np.maximum(scipy.fft.rfftfreq(len(samples), 1 / rate), 100, dtype=np.float32) ** -0.5
        samples = scipy.fft.irfft(scipy.fft.rfft(samples) * gains, len(samples))
    return samples[:count] / samples[:count].std()


def can_encode(codec: str) -> bool:
    import av

    return codec in _LIBSNDFILE or _FFMPEG[codec][0] in av.codecs_available


def through_codec(samples: np.ndarray, rate: int, codec: str, kbps: float | None) -> np.ndarray:
    """Encoded at the level that the codec expects, decoded, and brought back to the level that it had."""
    peak = max(float(np.abs(samples).max()), 1e-9)
    gain = np.float32(min(_CODEC_LEVEL / (speech_level(samples, rate) or peak), 0.99 / peak))
    pcm, file = np.round(32767 * gain * samples).astype(np.int16), io.BytesIO()
    if codec in _LIBSNDFILE:
        soundfile.write(file, pcm, rate, _LIBSNDFILE[codec], format="WAV")
        file.seek(0)
        return soundfile.read(file, len(pcm), dtype="float32")[0] / gain
    import av

    with av.open(file, "w", format=_FFMPEG[codec][1]) as container:
        assert kbps
        stream = container.add_stream(_FFMPEG[codec][0], rate, {"b": str(round(1000 * kbps))}, layout="mono")
        assert isinstance(stream, av.AudioStream)
        frame = av.AudioFrame.from_ndarray(pcm[None], format="s16", layout="mono")
        frame.sample_rate = rate
        container.mux([*stream.encode(frame), *stream.encode(None)])
    file.seek(0)
    with av.open(file, "r", format=_FFMPEG[codec][1]) as coded:
        resampler = av.AudioResampler("flt", "mono", rate)
        frames = [each for decoded in coded.decode(audio=0) for each in resampler.resample(decoded)]
    return np.hstack([each.to_ndarray()[0] for each in [*frames, *resampler.resample(None)]])[: len(pcm)] / gain


def change_speed(blocks: Iterable[np.ndarray], factor: float) -> Iterator[np.ndarray]:
    """Played `factor` times as fast. Pitch and formants move with it, so the voice is another person's."""
    return resample(blocks, factor, 1, quality="MQ")


def change_channel(
    blocks: Iterable[np.ndarray], rate: int, random: np.random.Generator, *, handset: float, room: float, noise: float
) -> Iterator[np.ndarray]:
    """Through a random handset and room, and with noise of a random colour. The draws are the same at any amounts.

    At amounts of 1 the handset's response has a spread of 5 dB, half the channels have a room, and the noise is 15 to
    40 dB below the signal. `handset` scales those decibels, `room` (at most 1) that share, and `noise` the amplitude.
    """
    response, colour = _microphone(rate, random, 5.0, handset), _microphone(rate, random, 8.0)
    if (chance := random.random()) < 0.5:
        echoes = _room(rate, random)
        response = _convolve(response, echoes) if chance < 0.5 * room else response
    noise_share = noise * 10 ** (-random.uniform(15, 40) / 20)
    tail = np.zeros(len(response) - 1, np.float32)
    for block in blocks:
        if len(block):
            heard = _convolve(block, response)
            heard[: len(tail)] += tail
            heard, tail = heard[: len(block)], heard[len(block) :]
            hiss = _convolve(random.standard_normal(len(block), np.float32), colour)[: len(block)]
            yield heard + hiss * np.float32(noise_share * heard.std())


def _microphone(rate: int, random: np.random.Generator, spread_db: float, amount: float = 1.0) -> np.ndarray:
    """The impulse response, of unit energy, of a smooth random frequency response within a random band."""
    hertz = np.maximum(scipy.fft.rfftfreq(512, 1 / rate), 1)
    decibels = np.interp(np.log(hertz), np.linspace(np.log(100), np.log(8000), 9), random.normal(0, spread_db, 9))
    low, high = np.exp(random.uniform(np.log([30, 3400]), np.log([300, 16000])))
    gains = 10 ** (decibels / 20) / np.sqrt((1 + (low / hertz) ** 4) * (1 + (hertz / high) ** 16))
    response = np.roll(scipy.fft.irfft(gains**amount), 256) * np.hanning(512)
    return (response / np.linalg.norm(response)).astype(np.float32)


def _room(rate: int, random: np.random.Generator) -> np.ndarray:
    """The direct sound, then echoes that fall by 60 dB in 0.15 to 0.5 s."""
    length = int(random.uniform(0.15, 0.5) * rate)
    echoes = random.standard_normal(length) * np.logspace(0, -3, length)
    echoes *= 10 ** (-random.uniform(0, 15) / 20) / np.linalg.norm(echoes)
    return np.concatenate([[1], echoes]).astype(np.float32)


def _convolve(signal: np.ndarray, response: np.ndarray) -> np.ndarray:
    length = len(signal) + len(response) - 1
    size = scipy.fft.next_fast_len(length, real=True)
    return scipy.fft.irfft(scipy.fft.rfft(signal, size) * scipy.fft.rfft(response, size), size)[:length]
