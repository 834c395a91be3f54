"""The front end's settings, and its steps in order."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from spkbench.errors import InputError, check_choice, check_integer
from spkbench.frontend.mfcc import STEP_SECONDS, MelCepstrum, deltas
from spkbench.frontend.normalise import standardise, warp
from spkbench.frontend.voice import detect_speech
from spkbench.runtime.models import ModelFile

FRAMES_PER_SECOND = round(1 / STEP_SECONDS)
NORMALISATIONS = ("warp", "mvn", "none")
MOST_CEPSTRA = 40
WIDE_RATE, TELEPHONE_RATE = 16000, 8000
_TELEPHONE_HZ = (300.0, 3400.0)


@dataclass(frozen=True, eq=False)
class Analysis:
    """A recording after each step: T frames in all, S of them speech."""

    cepstra: np.ndarray  # (T, D), with deltas
    levels: np.ndarray  # (T,) dB below full scale
    speech: np.ndarray  # (T,) bool
    frames: np.ndarray  # (S, D), normalised


@dataclass(frozen=True)
class FrontEnd:
    """MFCCs with deltas from 25 ms windows every 10 ms, kept where there is speech, then normalised."""

    cepstra: int = 13
    rate: int = WIDE_RATE
    telephone: bool = False  # listen to 300-3400 Hz only
    normalisation: str = "warp"
    remove_offset: bool = True  # False in systems of format 1, which were trained with any DC offset left in
    # "default" has tones, music and noise cut out before this step; "energy", in systems of formats 1 and 2, does not.
    # With a model, Silero VAD cuts out all that is not speech.
    detector: str | ModelFile = "default"

    def __post_init__(self) -> None:
        check_integer("cepstra", self.cepstra, 2, MOST_CEPSTRA)
        check_choice("normalisation", self.normalisation, NORMALISATIONS)
        if self.rate < TELEPHONE_RATE:
            raise InputError(f"The sampling rate is {self.rate} Hz; the front end needs at least {TELEPHONE_RATE} Hz.")

    @classmethod
    def for_audio(cls, rate: int, *, cepstra: int, telephone: bool, normalisation: str) -> "FrontEnd":
        """The widest front end that audio sampled at `rate` supports, or the telephone one."""
        return cls(cepstra, min(int(rate), TELEPHONE_RATE if telephone else WIDE_RATE), telephone, normalisation)

    @property
    def dimension(self) -> int:
        return 2 * self.cepstra

    @property
    def left_out(self) -> str:
        """What its detector finds, as a user is told."""
        return "pauses and other sounds" if isinstance(self.detector, ModelFile) else "tones, music or noise"

    @property
    def band_hz(self) -> tuple[float, float]:
        # Resamplers differ in the last few percent below the Nyquist frequency.
        return _TELEPHONE_HZ if self.telephone else (20.0, 0.475 * self.rate)

    @property
    def mel_cepstrum(self) -> MelCepstrum:
        filters = max(24, self.cepstra * 3 // 2)
        return MelCepstrum(self.rate, self.cepstra, filters, *self.band_hz, remove_offset=self.remove_offset)

    def analyse(self, blocks: Iterable[np.ndarray]) -> Analysis:
        """Consecutive blocks of samples at `rate`, full scale ±1, to frames."""
        statics, levels = self.mel_cepstrum(blocks)
        if not np.isfinite(levels).all():
            raise InputError("its samples are not all finite numbers")
        cepstra = np.hstack([statics, deltas(statics)])
        speech = detect_speech(levels)
        frames = cepstra[speech]
        if len(frames) and self.normalisation != "none":
            frames = warp(frames) if self.normalisation == "warp" else standardise(frames)
        return Analysis(cepstra, levels, speech, frames)
