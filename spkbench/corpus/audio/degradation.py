"""What is done to audio on purpose: to one side of a case, to augmented copies, or as simulated calls."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from importlib.metadata import version

import numpy as np

from spkbench.corpus.audio.samples import Samples
from spkbench.errors import InputError, blaming, check_choice, check_number
from spkbench.runtime.parallel import spans

SIDES = ("enrolment", "test")
SIDE_OPTIONS = ("enrol_condition", "test_condition")
_CODECS = {"g711": "G.711 A-law", "g711u": "G.711 µ-law", "gsm": "GSM 06.10", "amr": "AMR-NB", "opus": "Opus"}
_NARROW_RATE, _WIDE_RATE = 8000, 16000
_USUAL_KBPS = {"amr": 12.2, "opus": 16.0}
_AMR_KBPS = ("4.75", "5.15", "5.9", "6.7", "7.4", "7.95", "10.2", "12.2")
_SETTINGS = ("codec", "kbps", "snr", "noise", "seconds")  # that a user can write
_FORM = f"Write a codec ({', '.join(_CODECS)}), kbps=, snr=, noise= and seconds=, as in g711,snr=15,seconds=10."

CHANNEL_PARTS = ("handset", "room", "noise")
AUGMENT_STRENGTH, MOST_STRENGTH = 2.0, 4.0


@dataclass(frozen=True)
class Channel:
    """A random handset, room and noise for each recording. Rooms begin above strength 1."""

    strength: float
    parts: tuple[str, ...] = CHANNEL_PARTS

    @classmethod
    def parse(cls, calls: object) -> "Channel":
        """From a strength, or from text that may name some of the parts too, as "2:handset+room" does."""
        strength, colon, named = str(calls).lower().partition(":")
        parts = [part.strip() for part in named.split("+")] if colon else CHANNEL_PARTS
        for part in parts:
            check_choice("A part of calls", part, CHANNEL_PARTS)
        value = _number({"calls": strength}, "calls", 0, MOST_STRENGTH) or 0.0
        return cls(value, tuple(part for part in CHANNEL_PARTS if part in parts))

    def __str__(self) -> str:
        return f"{self.strength:g}" if self.parts == CHANNEL_PARTS else f"{self.strength:g}:{'+'.join(self.parts)}"

    def call(self, seed: int) -> "Degradation":
        return Degradation(channel=self, seed=f"{seed} call")

    @property
    def amounts(self) -> dict[str, float]:
        """Of each part, for `change_channel`."""
        amount, room = self.strength / AUGMENT_STRENGTH, (self.strength - 1) / (AUGMENT_STRENGTH - 1)
        amounts = {"handset": amount, "room": min(max(room, 0.0), 1.0), "noise": amount}
        return {part: amounts[part] if part in self.parts else 0.0 for part in CHANNEL_PARTS}

    @property
    def note(self) -> str:
        parts = ", ".join(part for part, amount in self.amounts.items() if amount) or "no change"
        return f"Every segment went over a simulated call of its own, at strength {self.strength:g} ({parts})."


@dataclass(frozen=True)
class Degradation:
    """Another speed, a random channel, noise, a codec and a cut, in that order. A case asks for the last three."""

    codec: str | None = None
    kbps: float | None = None
    snr: float | None = None  # dB
    noise: str | None = None
    seconds: float | None = None  # of speech
    speed: float | None = None
    channel: Channel | None = None
    seed: str = "0"

    @classmethod
    def parse(cls, option: str, text: object, seed: int = 0) -> "Degradation | None":
        """The value of the keyword `option`, or None if that asks for nothing."""
        if text is None or not (parts := [part.strip() for part in str(text).lower().split(",") if part.strip()]):
            return None
        with blaming(f"--{option.replace('_', '-')} {text}"):
            given: dict[str, str] = {}
            for part in parts:
                name, value = map(str.strip, part.split("=", 1)) if "=" in part else ("codec", part)
                if name not in _SETTINGS or name in given:
                    raise InputError(f"{part!r} is unknown, or repeats a setting. {_FORM}")
                given[name] = value
            return replace(cls._checked(given), seed=str(seed))

    @classmethod
    def _checked(cls, given: dict[str, str]) -> "Degradation":
        from spkbench.frontend import degradation  # here, since the front end takes a second to import

        codec = given["codec"].replace(".", "") if "codec" in given else None
        if codec is not None and codec not in _CODECS:
            raise InputError(f"{given['codec']!r} is not a codec. {_FORM}")
        if codec and not degradation.can_encode(codec):
            usable = ", ".join(filter(degradation.can_encode, _CODECS))
            raise InputError(
                f"this build of PyAV cannot encode {_CODECS[codec]}. The codecs here are {usable}. The wheels of PyAV "
                "17.1 and 18.0 have them all: pip install 'av==18.0.*'."
            )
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
        given = {name: value for name in _SETTINGS if (value := getattr(self, name)) is not None}
        words = (
            f"{name}={value:g}" if isinstance(value, float) else f"{name}={value}" for name, value in given.items()
        )
        return ",".join(words).removeprefix("codec=")

    @property
    def in_words(self) -> str:
        steps = [f"{self.noise} noise at an SNR of {self.snr:g} dB"] if self.snr is not None else []
        steps += [_CODECS[self.codec] + (f" at {self.kbps:g} kbit/s" if self.kbps else "")] if self.codec else []
        return ", then ".join(steps + ([f"a cut to {self.seconds:g} s of speech"] if self.seconds else []))

    @property
    def is_narrowband(self) -> bool:
        return self.codec not in (None, "opus")

    @property
    def libraries(self) -> list[str]:
        """The versions that its output depends on, besides the code."""
        return [version("av"), version("soundfile")] if self.codec else []

    def working_rate(self, own: int, wanted: int) -> int:
        """The rate to alter audio at, if it was sampled at `own` and will be analysed at `wanted`."""
        if self.channel or self.speed:
            return min(own, wanted)
        if self.is_narrowband or (self.codec and own < _WIDE_RATE):
            return min(own, _NARROW_RATE)
        return min(own, _WIDE_RATE)

    def __call__(self, audio: Samples) -> Iterator[np.ndarray]:
        """The altered audio, at the same rate. Chance follows the seed and the name, so no two segments share it."""
        from spkbench.frontend import degradation

        rate, digest = audio.rate, hashlib.sha256(f"{self.seed} {audio.name}".encode(errors="replace"))
        random, blocks = np.random.default_rng(int(digest.hexdigest()[:16], 16)), audio.blocks(rate)
        if self.speed:
            blocks = degradation.change_speed(blocks, self.speed)
        if self.channel:
            blocks = degradation.change_channel(blocks, rate, random, **self.channel.amounts)
        if not (self.codec or self.seconds or self.snr is not None):
            return blocks  # these stream; the others need the level of the whole recording's speech
        samples = np.concatenate([np.empty(0, np.float32), *blocks])
        if self.seconds:  # only to save work: noise and the codec change what counts as speech
            samples = degradation.first_speech(samples, rate, 3 * self.seconds)
        if self.is_narrowband:
            samples = degradation.telephone_band(samples, rate)
        if self.snr is not None:
            noise = degradation.noise(len(samples), rate, str(self.noise), random)
            noise = degradation.telephone_band(noise, rate) if self.is_narrowband else noise
            level = degradation.speech_level(samples, rate) * 10 ** (-self.snr / 20)
            samples = samples + noise * np.float32(level / noise.std())
        if self.codec:
            samples = degradation.through_codec(samples, rate, self.codec, self.kbps)
        if self.seconds:
            samples = degradation.first_speech(samples, rate, self.seconds)
        return (samples[span] for span in spans(len(samples), 60 * rate))


def _number(given: dict[str, str], name: str, least: float, most: float) -> float | None:
    if name not in given:
        return None
    try:
        value: float | str = float(given[name])
    except ValueError:
        value = given[name]
    check_number(name, value, least, most)
    return float(value)


def describe_degradations(sides: tuple[Degradation | None, ...]) -> Iterator[str]:
    """A note for each side that is altered."""
    for side, degradation in zip(SIDES, sides, strict=True):
        if degradation:
            note = f"The {side} recordings were put through a simulated degradation: {degradation.in_words}."
            if degradation.is_narrowband:
                note += " They are then sampled at 8,000 Hz, and upsampled for a system that works higher."
            yield note
