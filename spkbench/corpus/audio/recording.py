"""The `Sound` of real audio: stretches of files, one channel each, played in turn."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from spkbench.corpus.audio.decoding import Undecodable, decode
from spkbench.corpus.audio.probing import SHORTEST_SECONDS, AudioFile
from spkbench.errors import InputError
from spkbench.runtime.fingerprint import fingerprint
from spkbench.runtime.resampling import resample

_BLOCK_SECONDS = 60
# Lists round their times, and decoders disagree on a lossy file's last frames.
OVERSHOOT_SECONDS = 0.5
_CHANNEL_NAMES = {"a": 0, "b": 1, "left": 0, "right": 1, "l": 0, "r": 1}
CHANNELS_DIFFER = "has channels that differ, such as the two sides of a call"
Stretches = tuple[tuple[float, float], ...]


class Piece(NamedTuple):
    path: str
    file: AudioFile
    channel: int  # from 0
    start: int  # frames
    stop: int

    @property
    def seconds(self) -> float:
        return (self.stop - self.start) / self.file.rate

    @property
    def identity(self) -> str:
        return f"{self.file.digest} {self.channel} {self.start} {self.stop}"


class Turns(NamedTuple):
    """How one person's share of a conversation was found. Times are in seconds."""

    audio: str  # the conversation's file, as it was named
    path: str  # of the annotation; empty for ranges that were typed
    sha256: str
    speaker: str  # empty if the annotation names nobody
    reading: str  # a sentence on what was taken for the speakers
    file_seconds: float
    used: Stretches
    overlaps: Stretches  # where this person speaks at once with another
    others: Stretches  # where only others speak

    def __str__(self) -> str:
        used, overlaps = (sum(end - start for start, end in each) for each in (self.used, self.overlaps))
        return (
            f"{self.reading} Of the {self.file_seconds:.1f} s of {self.audio}, {used:.1f} s are taken for "
            f"{self.speaker or 'the speaker'} alone, and {overlaps:.1f} s of overlap are left out."
        )


@dataclass(frozen=True)
class Recording:
    pieces: tuple[Piece, ...]
    turns: Turns | None = None

    @property
    def identity(self) -> str:
        """The same for the same stretches of the same bytes, in every release."""
        return hashlib.sha256(" ".join(piece.identity for piece in self.pieces).encode()).hexdigest()[:32]

    @property
    def key(self) -> str:
        # The code comes last, so that an upgrade leaves sounds sorted by key in the same order.
        return self.identity + _code()[:16]

    @property
    def rate(self) -> int:
        return min(piece.file.rate for piece in self.pieces)

    @property
    def seconds(self) -> float:
        return sum(piece.seconds for piece in self.pieces)

    def without(self, stretches: np.ndarray) -> "Recording":
        """Less the stretches (K, 2), in order and in seconds from the start of what it plays. Nothing may be left."""
        pieces, before = [], 0.0
        for piece in self.pieces:
            cuts = np.round(piece.start + (stretches.ravel() - before) * piece.file.rate).clip(piece.start, piece.stop)
            kept = np.array([piece.start, *cuts, piece.stop], int).reshape(-1, 2).tolist()
            pieces += [piece._replace(start=start, stop=stop) for start, stop in kept]
            before += piece.seconds
        return Recording(tuple(piece for piece in pieces if piece.seconds >= SHORTEST_SECONDS), self.turns)

    def blocks(self, rate: int) -> Iterator[np.ndarray]:
        for run in _runs(self.pieces):
            try:
                for _, parts in groupby(_run_blocks(run, rate), itemgetter(0)):
                    yield from resample((block for _, block in parts), run[0].file.rate, rate)
            except Undecodable as error:
                raise InputError(f"{run[0].path} {error}. Replace it with a good copy.") from error
            except OSError as error:
                raise InputError(f"{run[0].path} cannot be opened ({error.strerror}).") from error


@cache
def _code() -> str:
    return fingerprint(Recording.blocks, soundfile.__libsndfile_version__)


def _runs(pieces: Sequence[Piece]) -> list[list[Piece]]:
    """Pieces that follow each other in one file, as a person's turns do, are decoded in one pass."""
    runs: list[list[Piece]] = []
    for piece in pieces:
        if not runs or runs[-1][-1][:3] != piece[:3] or runs[-1][-1].stop > piece.start:
            runs.append([])
        runs[-1].append(piece)
    return runs


def _run_blocks(run: list[Piece], rate: int) -> Iterator[tuple[Piece, np.ndarray]]:
    """The pieces' samples at their file's own rate, which must be at least `rate`."""
    path, file, channel, position, _ = run[0]
    if rate > file.rate:
        raise InputError(
            f"{path} is sampled at {file.rate:,} Hz and cannot be analysed at {rate:,} Hz, since it lacks the "
            f"upper band. Analyse at {file.rate:,} Hz, or use a recording of a higher rate."
        )
    status = Path(path).stat()
    if (status.st_size, status.st_mtime_ns) != (file.size, file.modified):
        raise InputError(f"{path} has changed since it was loaded. Load the corpus again.")
    stop = None if run[-1].stop == file.frames else run[-1].stop
    size = _BLOCK_SECONDS * min(file.rate, 96_000 // file.channels)
    for block in decode(path, file.decoder, position, stop, size):
        for piece in run:
            # A lossy file may hold a little more than its packets' times say.
            end = None if piece.stop == file.frames else max(0, piece.stop - position)
            if len(part := block[max(0, piece.start - position) : end, channel]):
                yield piece, np.ascontiguousarray(part)
        position += len(block)
    if (missing := (run[-1].stop - position) / file.rate) > OVERSHOOT_SECONDS:
        raise Undecodable(f"is truncated or damaged: {missing:.1f} s of its audio are missing")


def parse_channel(value: str | int | None) -> int | None:
    """A channel as people name it (A or B, left or right, 1, 2, ...) as an index from 0."""
    text = "" if value is None else str(value).strip().lower()
    if not text:
        return None
    if text in _CHANNEL_NAMES:
        return _CHANNEL_NAMES[text]
    number = text.removesuffix(".0")
    if number.isdecimal() and int(number) > 0:
        return int(number) - 1
    raise InputError(f"channel is {value!r}; write A or B, left or right, or a number counted from 1.")


def take_pieces(
    path: str, file: AudioFile, channel: int | None, stretches: Sequence[tuple[float, float | None]]
) -> tuple[Piece, ...]:
    """A channel of the file between times in seconds. Raises `Undecodable` if the file has no such part."""
    if file.fault:
        raise Undecodable(file.fault)
    if channel is None and file.channels_differ:
        raise Undecodable(CHANNELS_DIFFER)
    if channel is not None and channel >= file.channels:
        raise Undecodable(f"has no channel {channel + 1}, only {file.channels}")
    if not stretches:
        raise Undecodable("has no stretch in which that person speaks alone")
    seconds, reach = file.frames / file.rate, stretches[-1][1] or stretches[-1][0]
    if stretches[0][0] >= seconds or reach > seconds + OVERSHOOT_SECONDS:
        raise Undecodable(f"lasts {seconds:.2f} s, but is listed as reaching {reach:g} s")
    edges = [
        (round(start * file.rate), min(file.frames, round((end or seconds) * file.rate))) for start, end in stretches
    ]
    pieces = tuple(Piece(path, file, channel or 0, first, last) for first, last in edges if last > first)
    if (count := sum(piece.stop - piece.start for piece in pieces)) < SHORTEST_SECONDS * file.rate:
        raise Undecodable(f"is cut too short: {count} samples, under one {SHORTEST_SECONDS * 1000:g} ms window")
    return pieces
