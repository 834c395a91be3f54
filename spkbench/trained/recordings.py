"""What a trained system keeps of enrolment and test audio, whether that is a case's or a population's."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from spkbench.corpus import Sound, Split, open_sound
from spkbench.corpus.audio.recording import Recording, Turns
from spkbench.corpus.protocol.copies import announcements
from spkbench.errors import InputError
from spkbench.frontend import FrontEnd
from spkbench.frontend.profile import sound_profile
from spkbench.frontend.signature import shared_audio
from spkbench.pipeline import Chain
from spkbench.pipeline.extraction import Extraction, extract
from spkbench.pipeline.recordings import Recordings
from spkbench.pipeline.second_voice import VoiceWindows
from spkbench.runtime.cache import MemoryCache
from spkbench.runtime.folder import checksum
from spkbench.stage import Stage

Audio = str | PathLike[str] | Sound
_MOST_COMPARED = 5  # other recordings of an enrolment, with each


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
    windows: np.ndarray | None = None  # see `VoiceWindows`; None where turns say who speaks
    agreement: np.ndarray | None = None  # (chains,) see `agreements`
    one_person: bool = False  # the user states that its side of the trial is one person
    path: str = ""  # of its file, in full
    duration: float = 0.0  # of its file, in seconds
    taken: tuple[tuple[float, float], ...] = ()  # from its file: the whole, or a speaker's turns
    announced: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))  # cut from that, before `other_sounds`
    turns: dict[str, Any] | None = None  # the fields of its `Turns`

    @property
    def other_seconds(self) -> float:
        return float(np.diff(self.other_sounds).sum())

    @property
    def notes(self) -> list[str]:
        """What was left out of it, and what was taken on trust."""
        notes = (
            [f"{self.name} is stated to be one person, so no second voice was looked for."] if self.one_person else []
        )
        if self.is_speech and self.other_seconds:
            notes.append(f"{self.name}: {self.other_seconds:.1f} s that are not speech were left out.")
        if len(self.announced):
            times = ", ".join(f"{start:.1f} to {stop:.1f} s" for start, stop in self.timeline()["announced"])
            notes.append(
                f"{self.name}: a stretch that is in another file too, such as an announcement, was left out ({times})."
            )
        return notes

    def timeline(self) -> dict[str, np.ndarray]:
        """The stretches (K, 2) of its file, in seconds, that were `used`, and those of each kind that were not."""
        rest, announced = _parted(np.array(self.taken), self.announced)
        used, sounds = _parted(rest, self.other_sounds if self.is_speech else np.empty((0, 2)))
        others = {kind: np.reshape(self.turns[kind] if self.turns else [], (-1, 2)) for kind in ("overlaps", "others")}
        return {"used": used, "announced": announced, "other sounds": sounds, **others}


def _parted(stretches: np.ndarray, cuts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The stretches (K, 2) without and within the `cuts`, whose times are those of the stretches laid end to end."""
    ends = np.diff(stretches).cumsum()
    edges = np.unique(np.concatenate([[0], ends, cuts.ravel()]).clip(0, ends[-1]).round(6))
    middles = (edges[:-1] + edges[1:]) / 2
    parts = np.column_stack([edges[:-1], edges[1:]]) + (stretches[:, 1] - ends)[ends.searchsorted(middles), None]
    is_cut = cuts.ravel().searchsorted(middles) % 2 == 1
    return parts[~is_cut], parts[is_cut]


def file_digests(sound: Sound) -> list[str]:
    return [piece.file.digest[:32] for piece in getattr(sound, "pieces", ())]


class Levels(Stage):
    """See `sound_profile`."""

    takes = "audio"

    def __init__(self, frontend: FrontEnd) -> None:
        self.frontend = frontend

    def transform(self, sounds: Sequence[Sound]) -> np.ndarray:
        return np.array([sound_profile(self.frontend, sound.blocks(self.frontend.rate)) for sound in sounds])


def needed(recordings: Recordings, chains: Sequence[Chain], checked: bool) -> list[Extraction]:
    """What the chains take from the recordings and, if they are to be `checked`, what `summarise` takes."""
    stages = [chain.taking("audio") for chain in chains]
    if checked:
        stages += [(Levels(recordings.frontend),), (VoiceWindows.of(recordings.frontend, chains),)]
    return [recordings.speech, *map(recordings.extraction, stages)]


def summarise(
    side: Recordings, original: Recordings, rows: Sequence[int], chains: Sequence[Chain]
) -> dict[int, RecordingSummary]:
    """Of usable rows on one `side` of the trials. `original` has the same rows before any degradation."""
    seconds, digests = side.seconds, original.speech.column("digest")
    extract([(extraction, rows) for extraction in needed(side, chains, checked=True)])
    measures = side.measure(Levels(side.frontend), rows), side.measure(VoiceWindows.of(side.frontend, chains), rows)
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
            windows=windows,
        )
        for row, levels, windows in zip(rows, *measures, strict=True)
    }


def agreements(chains: Sequence[Chain], data: Sequence[Any], enrolments: Sequence[Sequence[int]]) -> list[np.ndarray]:
    """For each enrolment of n > 1 rows of each chain's `data`, (n, chains): each row's mean score against others."""
    steps = [np.arange(1, min(len(own), _MOST_COMPARED + 1)) for own in enrolments]
    models = [np.roll(own, step) for own, some in zip(enrolments, steps, strict=True) for step in some]
    tests = [own for own, some in zip(enrolments, steps, strict=True) for _ in some]
    rows, places = np.unique(np.concatenate([*models, *tests]), return_inverse=True)
    data = [own[rows] for own in data]
    scores = [chain.score(own, own, *np.split(places, 2)) for chain, own in zip(chains, data, strict=True)]
    rounds = iter(np.split(np.column_stack(scores), np.cumsum(list(map(len, tests)))))
    return [np.mean([next(rounds) for _ in some], axis=0) for some in steps]


def side_rows(splits: Sequence[Split]) -> tuple[np.ndarray, np.ndarray]:
    """The rows that enrol, and those that are tested."""
    enrolled = np.unique([row for split in splits for model in split.models for row in model])
    return enrolled, np.unique(np.concatenate([split.tests for split in splits]))


def extract_features(
    recordings: Sequence[Audio], channel: str | int | None, frontend: FrontEnd, chains: Sequence[Chain], checked: bool
) -> tuple[list[RecordingSummary], list[Any]]:
    """The recordings, and for each fitted chain their statistics or vectors. Nothing is written to the cache.

    Unless they are to be `checked` against a calibration, only their rates and seconds of speech are measured.
    """
    if not recordings:
        raise InputError("Give at least one recording.")
    names, sounds = zip(*(_opened(audio, channel) for audio in recordings), strict=True)
    return _extracted(names, sounds, frontend, chains, checked)


def without_announcements(
    recordings: Sequence[RecordingSummary], frontend: FrontEnd, chains: Sequence[Chain]
) -> tuple[list[RecordingSummary], list[Any]] | None:
    """The same from their files again, less what was put into several of them. None if nothing new was."""
    shared = shared_audio([np.empty(0, np.uint32) if each.signature is None else each.signature for each in recordings])
    shared = shared[shared[:, 0] != shared[:, 1]]
    if not len(shared) or not shared[:, 7].all():  # other shared audio is a copy
        return None
    found = announcements(np.arange(len(recordings)), np.full(len(recordings), np.inf), shared)
    if all(len(recordings[row].announced) == len(cuts) for row, cuts in found.items()):
        return None
    recordings = [replace(each, announced=found.get(row, each.announced)) for row, each in enumerate(recordings)]
    summaries, data = _extracted([each.name for each in recordings], list(map(_reopened, recordings)), frontend, chains)
    return [
        replace(new, taken=old.taken, announced=old.announced, one_person=old.one_person)
        for new, old in zip(summaries, recordings, strict=True)
    ], data


def _reopened(summary: RecordingSummary) -> Sound:
    path = Path(summary.path)
    if not path.is_file() or checksum(path) != summary.checksum:
        raise InputError(
            f"The recordings share a stretch, such as an announcement. To leave it out, {summary.name} must be read "
            "again, and it is no longer where it was, or has changed. Enrol again from where the files are."
        )
    gaps = np.reshape([0, *np.ravel(summary.taken), summary.duration], (-1, 2))
    pieces = open_sound(path, summary.channel).without(gaps).without(summary.announced).pieces
    return Recording(pieces, Turns(**summary.turns) if summary.turns else None)


def _extracted(
    names: Sequence[str], sounds: Sequence[Sound], frontend: FrontEnd, chains: Sequence[Chain], checked: bool = True
) -> tuple[list[RecordingSummary], list[Any]]:
    heard, rows = Recordings(names, sounds, frontend, MemoryCache()), range(len(names))
    extract([(extraction, rows) for extraction in needed(heard, chains, checked)])
    for row, fault in heard.faults.items():
        raise InputError(f"{names[row]}: {fault.rstrip('.')}.")
    if checked:
        summaries = [_with_file(each, sounds[row]) for row, each in summarise(heard, heard, rows, chains).items()]
    else:
        summaries = [RecordingSummary(names[row], heard.rate(row), heard.seconds[row], np.empty(0), ()) for row in rows]
    return summaries, [heard.segments(chain, np.array(rows)).data for chain in chains]


def _with_file(summary: RecordingSummary, sound: Sound) -> RecordingSummary:
    pieces = list(getattr(sound, "pieces", ()))
    if len({piece.path for piece in pieces}) != 1:
        return summary
    channel = pieces[0].channel + 1 if pieces[0].file.channels > 1 else None
    if turns := getattr(sound, "turns", None):
        summary = replace(summary, turns=turns._asdict(), windows=None)
    path, file = pieces[0].path, pieces[0].file
    taken = tuple((piece.start / file.rate, piece.stop / file.rate) for piece in pieces)
    summary = replace(summary, path=path, duration=file.frames / file.rate, taken=taken)
    return replace(summary, checksum=checksum(Path(path)), channel=channel)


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
