"""The front end's steps laid open, on a few seconds of a segment."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from spkbench.corpus import Corpus, read_samples
from spkbench.corpus.audio.samples import Samples
from spkbench.corpus.audio.sound import Sound
from spkbench.frontend import Analysis, FrontEnd, MelCepstrum, speech_threshold
from spkbench.pipeline.extraction import Listener, Route

MOST_SECONDS = 60  # of a segment, which may last an hour
_FLOOR = 1e-10


def feature_names(cepstra: int) -> list[str]:
    """In the order of a frame's columns."""
    statics = [f"c{order % cepstra}" for order in range(1, cepstra + 1)]
    return statics + [f"Δ{name}" for name in statics]


def example_speakers(corpus: Corpus, count: int) -> dict[str, list[int]]:
    """Background speakers, first those with the most recording sessions, and their rows with sessions taking turns."""
    segments = corpus.segments.iloc[corpus.rows("background")]
    segments = segments.assign(turn=segments.groupby(["speaker", "session"]).cumcount())
    sizes = segments.groupby("speaker").agg(sessions=("session", "nunique"), segments=("turn", "size"))
    chosen = sizes.sort_values(["sessions", "segments"], ascending=False, kind="stable").index[:count]
    ordered = segments.sort_values("turn", kind="stable")
    return {speaker: ordered.index[ordered["speaker"] == speaker].tolist() for speaker in chosen}


@dataclass(frozen=True, eq=False)
class Envelope:
    """One frame in dB: its spectrum, the level in each of F mel filters, and what some cepstra keep of those."""

    hertz: np.ndarray  # (bins,)
    spectrum: np.ndarray  # (bins,)
    centres: np.ndarray  # (F,) hertz
    filtered: np.ndarray  # (F,)
    smoothed: np.ndarray  # (F,)


@dataclass(frozen=True, eq=False)
class Excerpt:
    """The start of a sound, without the `other_seconds` of tones, tunes and the like, as a study would hear it."""

    frontend: FrontEnd
    samples: np.ndarray
    analysis: Analysis
    other_seconds: float

    @classmethod
    def of(cls, sound: Sound, frontend: FrontEnd) -> "Excerpt":
        start = Samples([read_samples(sound, frontend.rate, MOST_SECONDS)], frontend.rate)
        speech, facts = Listener(start, "").find_speech(Route(frontend.rate, frontend.detector))
        samples = speech.samples()
        return cls(frontend, samples, frontend.analyse([samples]), np.diff(facts["other_sounds"]).sum())

    @property
    def remarks(self) -> list[str]:
        return [f"{self.other_seconds:.1f} s of other sounds left out"] if self.other_seconds else []

    @property
    def threshold(self) -> float:
        return speech_threshold(self.analysis.levels)

    @property
    def hertz(self) -> np.ndarray:
        mel = self.frontend.mel_cepstrum
        return np.fft.rfftfreq(mel.fft_size, 1 / mel.rate)[:-1]

    def spectrogram(self, frames: slice) -> np.ndarray:
        """(T, bins) in dB, of the pre-emphasised and tapered windows that the front end sees."""
        windows = self._windows()[frames]
        windows = windows - windows.mean(axis=1, keepdims=True)
        mel = self.frontend.mel_cepstrum
        emphasised = windows - mel.pre_emphasis * np.hstack([windows[:, :1], windows[:, :-1]])
        spectra = np.fft.rfft(emphasised * np.hamming(mel.window), mel.fft_size)[:, :-1]
        return 10 * np.log10(np.abs(spectra) ** 2 + _FLOOR)

    def envelope(self, frame: int, cepstra: int) -> Envelope:
        mel = replace(self.frontend.mel_cepstrum, cepstra=cepstra)
        spectrum, filters = self.spectrogram(slice(frame, frame + 1))[0], mel.filter_bank()[:-1]
        filtered = 10 * np.log10(filters @ 10 ** (spectrum / 10))
        smoothed = _from_cepstra(mel, self._windows()[frame])
        smoothed += filtered.mean() - smoothed.mean()  # the front end counts in steps of 16-bit audio
        return Envelope(self.hertz, spectrum, filters @ self.hertz / filters.sum(axis=1), filtered, smoothed)

    def _windows(self) -> np.ndarray:
        mel = self.frontend.mel_cepstrum
        return sliding_window_view(self.samples, mel.window)[:: mel.step]


def _from_cepstra(mel: MelCepstrum, window: np.ndarray) -> np.ndarray:
    """(F,) in dB: the front end's own cepstra of one window, transformed back."""
    return mel([window])[0][0] @ np.linalg.pinv(mel.cosine_transform().astype(np.float64)) * 10 / np.log(10)
