"""What a trained system keeps of enrolment and test audio, whether that is a case's or a population's."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from spkbench.corpus import Sound, Split, open_sound
from spkbench.errors import InputError
from spkbench.frontend import FrontEnd
from spkbench.frontend.profile import sound_profile
from spkbench.pipeline import Chain
from spkbench.pipeline.extraction import Extraction, extract
from spkbench.pipeline.recordings import Recordings
from spkbench.results.folder import checksum
from spkbench.runtime.cache import MemoryCache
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
    is_speech: bool = True  # all that is scored of it; systems of formats 1 and 2 also score the `other_sounds`
    checksum: str = ""  # the SHA-256 of its file
    channel: int | None = None  # from 1, if its file has several
    other_sounds: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))  # start and stop of each, in seconds

    @property
    def other_seconds(self) -> float:
        return float(np.diff(self.other_sounds).sum())

    @property
    def notes(self) -> list[str]:
        """What was left out of it."""
        if not self.is_speech or not self.other_seconds:
            return []
        return [f"{self.name}: {self.other_seconds:.1f} s of tones, music or noise were left out."]


def file_digests(sound: Sound) -> list[str]:
    return [piece.file.digest[:32] for piece in getattr(sound, "pieces", ())]


class _Levels(Stage):
    takes = "audio"

    def __init__(self, frontend: FrontEnd) -> None:
        self.frontend = frontend

    def transform(self, sounds: Sequence[Sound]) -> np.ndarray:
        return np.array([sound_profile(self.frontend, sound.blocks(self.frontend.rate)) for sound in sounds])


def sound_levels(recordings: Recordings, rows: Sequence[int]) -> np.ndarray:
    """(rows, measures): see `sound_profile`."""
    return np.array(recordings.measure(_Levels(recordings.frontend), rows))


def needed(recordings: Recordings, chains: Sequence[Chain], checked: bool) -> list[Extraction]:
    """What the chains take from the recordings and, if they are to be `checked`, what `summarise` takes."""
    stages = [chain.taking("audio") for chain in chains] + ([(_Levels(recordings.frontend),)] if checked else [])
    return [recordings.speech, *map(recordings.extraction, stages)]


def summarise(side: Recordings, original: Recordings, rows: Sequence[int]) -> dict[int, RecordingSummary]:
    """Of usable rows on one `side` of the trials. `original` has the same rows before any degradation."""
    seconds, digests = side.seconds, original.speech.column("digest")
    return {
        row: RecordingSummary(
            side.names[row],
            side.rate(row),
            float(seconds[row]),
            levels,
            (str(digests[row])[-32:], *file_digests(side.sounds[row])),
            original.speech.signature(row),
            side.frontend.detector != "energy" or not len(side.speech.other_sounds(row)),
            other_sounds=side.speech.other_sounds(row),
        )
        for row, levels in zip(rows, sound_levels(side, rows), strict=True)
    }


def side_rows(splits: Sequence[Split]) -> tuple[np.ndarray, np.ndarray]:
    """The rows that enrol, and those that are tested."""
    enrolled = np.unique([row for split in splits for model in split.models for row in model])
    return enrolled, np.unique(np.concatenate([split.tests for split in splits]))


def extract_features(
    recordings: Sequence[Audio], channel: str | int | None, frontend: FrontEnd, chains: Sequence[Chain]
) -> tuple[list[RecordingSummary], list[Any]]:
    """The recordings, and for each fitted chain their statistics or vectors. Nothing is written to the cache."""
    if not recordings:
        raise InputError("Give at least one recording.")
    names, sounds = zip(*(_opened(audio, channel) for audio in recordings), strict=True)
    heard, rows = Recordings(names, sounds, frontend, MemoryCache()), range(len(names))
    extract([(extraction, rows) for extraction in needed(heard, chains, checked=True)])
    for row, fault in heard.faults.items():
        raise InputError(f"{names[row]}: {fault.rstrip('.')}.")
    summaries = [_with_file(summary, sounds[row]) for row, summary in summarise(heard, heard, rows).items()]
    return summaries, [heard.segments(chain, np.array(rows)).data for chain in chains]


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
