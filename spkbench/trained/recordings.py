"""Feature extraction for enrolment and test audio, whether that is a case's or a population's."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from spkbench.corpus import Corpus, Sound, Split, open_sound
from spkbench.errors import InputError
from spkbench.frontend import FRAMES_PER_SECOND, FrontEnd
from spkbench.frontend.profile import is_speech, sound_profile
from spkbench.pipeline import Chain
from spkbench.pipeline.extraction import Extraction, Extractor, extract
from spkbench.pipeline.mfcc import MFCC
from spkbench.pipeline.segments import Segments
from spkbench.results.folder import checksum
from spkbench.runtime.cache import Cache, MemoryCache
from spkbench.stage import Stage

Audio = str | PathLike[str] | Sound


@dataclass(frozen=True, eq=False)
class RecordingSummary:
    """What is kept of a recording, besides its statistics or vector, to judge a trial's conditions."""

    name: str
    rate: int
    seconds: float  # of speech
    levels: np.ndarray  # see `sound_profile`
    digests: tuple[str, ...]  # of its samples first, then of its files
    signature: np.ndarray | None = None  # see `frontend.signature`
    is_speech: bool = True
    checksum: str = ""  # the SHA-256 of its file
    channel: int | None = None  # from 1, if its file has several


def file_digests(sound: Sound) -> list[str]:
    return [piece.file.digest[:32] for piece in getattr(sound, "pieces", ())]


class _Levels(Stage):
    takes = "audio"

    def __init__(self, frontend: FrontEnd) -> None:
        self.frontend = frontend

    def transform(self, sounds: Sequence[Sound]) -> np.ndarray:
        return np.array([sound_profile(self.frontend, sound.blocks(self.frontend.rate)) for sound in sounds])


class _IsSpeech(Stage):
    takes = "audio"

    def transform(self, sounds: Sequence[Sound]) -> np.ndarray:
        return np.array([[is_speech(sound.blocks(sound.rate), sound.rate)] for sound in sounds])


class Recordings:
    """What fitted chains take from some sounds, which are known by their rows in `names`.

    With `checked`, what `summaries` need is measured while the audio is decoded anyway.

    Attributes
    ----------
    faults : dict
        Why a row cannot be used.
    seconds : array (len(names),)
        Of speech.
    """

    def __init__(
        self,
        names: Sequence[str],
        sounds: Mapping[int, Sound],
        frontend: FrontEnd,
        cache: Cache,
        chains: Sequence[Chain] = (),
        checked: bool = False,
    ) -> None:
        self.names, self.sounds, self.frontend, self._cache, self._chains = names, sounds, frontend, cache, chains
        self._measured: dict[tuple[type, int], np.ndarray] = {}
        self._rows = np.array(sorted(sounds), int)
        checks = [(_Levels(frontend),), (_IsSpeech(),)] * checked
        extractions = [self._extraction((MFCC(frontend),), self._rows, signed=True)]
        extractions += [self._extraction(own, self._rows) for own in (*(c.taking("audio") for c in chains), *checks)]
        extract(extractions)
        self._speech, *self._inputs = extractions[: 1 + len(chains)]
        self.faults = {int(self._rows[n]): why for each in extractions[::-1] for n, why in each.faults.items()}
        self.seconds = np.zeros(len(names))
        self.seconds[self._rows] = self._speech.lengths / FRAMES_PER_SECOND
        self._usable = np.flatnonzero(~np.isin(self._rows, list(self.faults)))

    @cached_property
    def data(self) -> list[Any]:
        """For each chain, the statistics or vectors of the usable rows. `places` finds a row among them."""
        digests = self._speech.digests[self._usable]
        return [
            Segments(self._cache, own.frames()[self._usable], own.extractor.key, digests, chain.taking("frames")).data
            for chain, own in zip(self._chains, self._inputs, strict=True)
        ]

    def places(self, rows: Any) -> np.ndarray:
        return np.searchsorted(self._rows[self._usable], rows)

    def levels(self, rows: Sequence[int]) -> np.ndarray:
        """(rows, measures): see `sound_profile`."""
        return self._measure(_Levels(self.frontend), rows)

    def summaries(self) -> dict[int, RecordingSummary]:
        """Of the usable rows."""
        rows = self._rows[self._usable].tolist()
        measures = zip(self._usable.tolist(), rows, self.levels(rows), self._measure(_IsSpeech(), rows), strict=True)
        return {
            row: RecordingSummary(
                self.names[row],
                self.sounds[row].rate,
                float(self.seconds[row]),
                levels,
                (str(self._speech.digests[n])[-32:], *file_digests(self.sounds[row])),
                self._speech.signature(n),
                bool(spoken[0]),
            )
            for n, row, levels, spoken in measures
        }

    def _extraction(self, stages: tuple[Stage, ...], rows: Iterable[int], signed: bool = False) -> Extraction:
        return Extraction(Extractor(self._cache, self.frontend.rate, stages), [self.sounds[r] for r in rows], signed)

    def _measure(self, stage: Stage, rows: Sequence[int]) -> np.ndarray:
        if missing := [row for row in rows if (type(stage), row) not in self._measured]:
            extract([extraction := self._extraction((stage,), missing)])
            self._measured.update(zip(((type(stage), row) for row in missing), extraction.frames(), strict=True))
        return np.array([self._measured[type(stage), row] for row in rows])


def side_rows(splits: Sequence[Split]) -> tuple[np.ndarray, np.ndarray]:
    """The rows that enrol, and those that are tested."""
    enrolled = np.unique([row for split in splits for model in split.models for row in model])
    return enrolled, np.unique(np.concatenate([split.tests for split in splits]))


def extract_sides(corpus: Corpus, splits: Sequence[Split], *settings: Any) -> tuple[Recordings, Recordings]:
    """The enrolment side and the test side, each under its case condition. `settings` are those of `Recordings`."""
    names, rows = corpus.segments["segment"].tolist(), side_rows(splits)

    def extracted(side: int, own: np.ndarray) -> Recordings:
        return Recordings(names, {row: corpus.sound_on(side, row) for row in own.tolist()}, *settings)

    if len(set(corpus.case_conditions)) > 1:
        return extracted(0, rows[0]), extracted(1, rows[1])
    both = extracted(0, np.union1d(*rows))
    return both, both


def extract_features(
    recordings: Sequence[Audio], channel: str | int | None, frontend: FrontEnd, chains: Sequence[Chain]
) -> tuple[list[RecordingSummary], list[Any]]:
    """The recordings, and for each fitted chain their statistics or vectors. Nothing is written to the cache."""
    if not recordings:
        raise InputError("Give at least one recording.")
    names, sounds = zip(*(_opened(audio, channel) for audio in recordings), strict=True)
    extracted = Recordings(names, dict(enumerate(sounds)), frontend, MemoryCache(), chains, checked=True)
    for row, fault in sorted(extracted.faults.items()):
        raise InputError(f"{names[row]}: {fault.rstrip('.')}.")
    return [_with_file(each, sounds[row]) for row, each in extracted.summaries().items()], extracted.data


def _with_file(summary: RecordingSummary, sound: Sound) -> RecordingSummary:
    pieces = list(getattr(sound, "pieces", ()))
    if len({piece.path for piece in pieces}) != 1:
        return summary
    channel = pieces[0].channel + 1 if pieces[0].file.channels > 1 else None
    return replace(summary, checksum=checksum(Path(pieces[0].path)), channel=channel)


def _opened(audio: Audio, channel: str | int | None) -> tuple[str, Sound]:
    if isinstance(audio, str | PathLike):
        return str(audio), open_sound(Path(audio), channel)
    if not hasattr(audio, "blocks"):
        raise InputError(
            f"A recording is the path of an audio file, and this is of type {type(audio).__name__}. Give several paths "
            "one by one, and save an array of samples first, as with soundfile.write(path, samples, rate)."
        )
    turns = getattr(audio, "turns", None)
    return f"{turns.audio} ({turns.speaker or 'chosen ranges'})" if turns else "audio", audio
