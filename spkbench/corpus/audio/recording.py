"""The `Sound` of real audio: stretches of files, one channel each, played in turn."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from spkbench.corpus.audio.decoding import Undecodable, decode
from spkbench.corpus.audio.probing import SHORTEST_SECONDS, AudioFile, probe_files
from spkbench.errors import InputError
from spkbench.runtime.fingerprint import fingerprint
from spkbench.runtime.resampling import resample

_BLOCK_SECONDS = 60
# Lists round their times, and decoders disagree on a lossy file's last frames.
_OVERSHOOT_SECONDS = 0.5
_CHANNEL_NAMES = {"a": 0, "b": 1, "left": 0, "right": 1, "l": 0, "r": 1}
CHANNELS_DIFFER = "has channels that differ, such as the two sides of a call"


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


@dataclass(frozen=True)
class Recording:
    pieces: tuple[Piece, ...]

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

    def blocks(self, rate: int) -> Iterator[np.ndarray]:
        for piece in self.pieces:
            try:
                yield from resample(_piece_blocks(piece, rate), piece.file.rate, rate)
            except Undecodable as error:
                raise InputError(f"{piece.path} {error}. Replace it with a good copy.") from error
            except OSError as error:
                raise InputError(f"{piece.path} cannot be opened ({error.strerror}).") from error


@cache
def _code() -> str:
    return fingerprint(Recording.blocks, soundfile.__libsndfile_version__)


def _piece_blocks(piece: Piece, rate: int) -> Iterator[np.ndarray]:
    """The piece's samples at its file's own rate, which must be at least `rate`."""
    file = piece.file
    if rate > file.rate:
        raise InputError(
            f"{piece.path} is sampled at {file.rate:,} Hz and cannot be analysed at {rate:,} Hz, since it lacks the "
            f"upper band. Analyse at {file.rate:,} Hz, or use a recording of a higher rate."
        )
    status = Path(piece.path).stat()
    if (status.st_size, status.st_mtime_ns) != (file.size, file.modified):
        raise InputError(f"{piece.path} has changed since it was loaded. Load the corpus again.")
    stop = None if piece.stop == file.frames else piece.stop
    size = _BLOCK_SECONDS * min(file.rate, 96_000 // file.channels)
    missing = piece.stop - piece.start
    for block in decode(piece.path, file.decoder, piece.start, stop, size):
        missing -= len(block)
        yield np.ascontiguousarray(block[:, piece.channel])
    if missing > _OVERSHOOT_SECONDS * file.rate:
        raise Undecodable(f"is truncated or damaged: {missing / file.rate:.1f} s of its audio are missing")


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


def take_piece(
    path: str, file: AudioFile, channel: int | None, start: float | None = None, end: float | None = None
) -> Piece:
    """A channel of the file between two times in seconds. Raises `Undecodable` if the file has no such part."""
    if file.fault:
        raise Undecodable(file.fault)
    if channel is None and file.channels_differ:
        raise Undecodable(CHANNELS_DIFFER)
    if channel is not None and channel >= file.channels:
        raise Undecodable(f"has no channel {channel + 1}, only {file.channels}")
    seconds = file.frames / file.rate
    if (start or 0) >= seconds or (end or 0) > seconds + _OVERSHOOT_SECONDS:
        raise Undecodable(f"lasts {seconds:.2f} s, but is listed as reaching {end or start:g} s")
    first = round((start or 0) * file.rate)
    last = file.frames if end is None else min(file.frames, round(end * file.rate))
    if last - first < SHORTEST_SECONDS * file.rate:
        raise Undecodable(f"is cut too short: {last - first} samples, under one {SHORTEST_SECONDS * 1000:g} ms window")
    return Piece(path, file, channel or 0, first, last)


def open_sound(path: str | Path, channel: str | int | None = None) -> Recording:
    """One recording. `channel` (A or B, or a number from 1) is needed where the file's channels differ."""
    place = str(Path(path).expanduser().absolute())
    file = probe_files([place], None)[place]
    wanted = parse_channel(channel)
    try:
        return Recording((take_piece(place, file, wanted if file.channels > 1 else None),))
    except Undecodable as error:
        remedy = "Say which to use with --channel A or B." if str(error) == CHANNELS_DIFFER else "Use another file."
        raise InputError(f"{path} {error}. {remedy}") from error
