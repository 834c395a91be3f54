"""A case's conditions, such as "g711,snr=15,seconds=10", and recordings that are put through them."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version

import numpy as np

from spkbench.corpus.audio.sound import Sound, read_samples
from spkbench.errors import InputError, blaming, check_choice, check_number
from spkbench.runtime.fingerprint import fingerprint
from spkbench.runtime.parallel import spans
from spkbench.runtime.resampling import resample

SIDES = ("enrolment", "test")
CONDITION_OPTIONS = ("enrol_condition", "test_condition")
_CODECS = {"g711": "G.711 A-law", "g711u": "G.711 µ-law", "gsm": "GSM 06.10", "amr": "AMR-NB", "opus": "Opus"}
_NARROW_RATE, _WIDE_RATE = 8000, 16000
_USUAL_KBPS = {"amr": 12.2, "opus": 16.0}
_AMR_KBPS = ("4.75", "5.15", "5.9", "6.7", "7.4", "7.95", "10.2", "12.2")
_FORM = f"Write a codec ({', '.join(_CODECS)}), kbps=, snr=, noise= and seconds=, as in g711,snr=15,seconds=10."


@dataclass(frozen=True)
class CaseCondition:
    """What is done to the recordings on one side of the trials: noise is added, then a codec, and then they are cut."""

    codec: str | None = None
    kbps: float | None = None
    snr: float | None = None  # dB
    noise: str | None = None
    seconds: float | None = None  # of speech

    @classmethod
    def parse(cls, option: str, text: object) -> "CaseCondition | None":
        """The value of the keyword `option`, or None if that asks for nothing."""
        if text is None or not (parts := [part.strip() for part in str(text).lower().split(",") if part.strip()]):
            return None
        with blaming(f"--{option.replace('_', '-')} {text}"):
            given: dict[str, str] = {}
            for part in parts:
                name, value = map(str.strip, part.split("=", 1)) if "=" in part else ("codec", part)
                if name not in cls.__dataclass_fields__ or name in given:
                    raise InputError(f"{part!r} is unknown, or repeats a setting. {_FORM}")
                given[name] = value
            return cls._checked(given)

    @classmethod
    def _checked(cls, given: dict[str, str]) -> "CaseCondition":
        from spkbench.frontend import degradation  # here, since the front end takes a second to import

        codec = given["codec"].replace(".", "") if "codec" in given else None
        if codec is not None and codec not in _CODECS:
            raise InputError(f"{given['codec']!r} is not a codec. {_FORM}")
        if codec and not degradation.can_encode(codec):
            usable = ", ".join(filter(degradation.can_encode, _CODECS))
            raise InputError(f"this build of PyAV cannot encode {_CODECS[codec]}. The codecs here are {usable}.")
        kbps = _number(given, "kbps", 6 if codec == "opus" else 4.75, 128)
        if kbps and codec not in _USUAL_KBPS:
            raise InputError("kbps is the bit rate of amr or opus. Name one of them, or leave it out.")
        if kbps and codec == "amr":
            check_choice("kbps", f"{kbps:g}", _AMR_KBPS)
        snr, noise = _number(given, "snr", -10, 60), given.get("noise", "pink")
        check_choice("noise", noise, ("pink", "white"))
        if "noise" in given and snr is None:
            raise InputError("noise needs a level, such as snr=15.")
        seconds = _number(given, "seconds", 0.5, 3600)
        return cls(codec, kbps or _USUAL_KBPS.get(codec or ""), snr, None if snr is None else noise, seconds)

    def __str__(self) -> str:
        """With every default written out."""
        numbers = {name: f"{value:g}" if isinstance(value, float) else value for name, value in vars(self).items()}
        return ",".join(f"{name}={value}" for name, value in numbers.items() if value).removeprefix("codec=")

    @property
    def in_words(self) -> str:
        steps = [f"{self.noise} noise at an SNR of {self.snr:g} dB"] if self.snr is not None else []
        steps += [_CODECS[self.codec] + (f" at {self.kbps:g} kbit/s" if self.kbps else "")] if self.codec else []
        return ", then ".join(steps + ([f"a cut to {self.seconds:g} s of speech"] if self.seconds else []))

    @property
    def is_narrowband(self) -> bool:
        return self.codec not in (None, "opus")

    def applied(self, sound: Sound, name: str, seed: int) -> "AlteredSound":
        """The noise follows the seed and the segment's name, so no two segments share theirs."""
        return AlteredSound(sound, self, hashlib.sha256(f"{seed} {name}".encode(errors="replace")).hexdigest()[:16])


def _number(given: dict[str, str], name: str, least: float, most: float) -> float | None:
    if name not in given:
        return None
    try:
        value: float | str = float(given[name])
    except ValueError:
        value = given[name]
    check_number(name, value, least, most)
    return float(value)


def describe_conditions(conditions: tuple[CaseCondition | None, ...]) -> list[str]:
    """A sentence for each side that is altered."""
    return [
        f"The {side} recordings were put through a simulated condition: {condition.in_words}."
        + " They are then sampled at 8,000 Hz, and upsampled for a system that works higher." * condition.is_narrowband
        for side, condition in zip(SIDES, conditions, strict=True)
        if condition
    ]


@dataclass(frozen=True)
class AlteredSound:
    original: Sound
    condition: CaseCondition
    seed: str  # hexadecimal

    @property
    def key(self) -> str:
        return fingerprint(_code(), self.original.key, str(self.condition), self.seed)

    @property
    def rate(self) -> int:
        if self.condition.is_narrowband or (self.condition.codec and self.original.rate < _WIDE_RATE):
            return min(self.original.rate, _NARROW_RATE)
        return min(self.original.rate, _WIDE_RATE)

    def blocks(self, rate: int) -> Iterator[np.ndarray]:
        from spkbench.frontend import degradation

        condition, own = self.condition, self.rate
        samples = read_samples(self.original, own)
        if condition.seconds:  # only to save work: noise and the codec change what counts as speech
            samples = degradation.first_speech(samples, own, 3 * condition.seconds)
        if condition.is_narrowband:
            samples = degradation.telephone_band(samples, own)
        if condition.snr is not None:
            noise = degradation.noise(
                len(samples), own, str(condition.noise), np.random.default_rng(int(self.seed, 16))
            )
            noise = degradation.telephone_band(noise, own) if condition.is_narrowband else noise
            level = degradation.speech_level(samples, own) * 10 ** (-condition.snr / 20)
            samples = samples + noise * np.float32(level / noise.std())
        if condition.codec:
            samples = degradation.through_codec(samples, own, condition.codec, condition.kbps)
        if condition.seconds:
            samples = degradation.first_speech(samples, own, condition.seconds)
        return resample((samples[span] for span in spans(len(samples), 60 * own)), own, rate)


@cache
def _code() -> str:
    return fingerprint(AlteredSound.blocks, AlteredSound.rate, CaseCondition, version("av"), version("soundfile"))
