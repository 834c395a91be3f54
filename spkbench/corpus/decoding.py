"""Samples from audio files: by libsndfile where it can, by FFmpeg's libraries for the rest."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import soundfile

SNDFILE, FFMPEG, FFMPEG_NO_SEEK = "libsndfile", "ffmpeg", "ffmpeg, from the start"
# A playlist named like audio would make FFmpeg open other files or addresses.
_FFMPEG_OPTIONS = {"format_whitelist": "mov,matroska,mp3,aac,ogg,flac,wav,nistsphere", "protocol_whitelist": "file"}
# Lossy decoders need a run-up after a seek.
_RUN_UP_SECONDS = 1


class Undecodable(Exception):
    """The message is the cause, worded to follow a file's name."""


def decode(path: str, decoder: str, start: int, stop: int | None, size: int) -> Iterator[np.ndarray]:
    """Frames `start` to `stop` (None for the end) as float32 blocks of shape (about `size`, channels)."""
    if decoder == SNDFILE:
        with open_sndfile(path) as file:
            yield from sndfile_blocks(file, start, stop, size)
    else:
        yield from _ffmpeg_blocks(path, start, stop, size, seek=decoder == FFMPEG)


def open_sndfile(path: str) -> soundfile.SoundFile:
    try:
        return soundfile.SoundFile(path)
    except soundfile.LibsndfileError as error:
        raise Undecodable(f"cannot be read as audio ({error.error_string.rstrip('.')})") from error


def sndfile_blocks(file: soundfile.SoundFile, start: int, stop: int | None, size: int) -> Iterator[np.ndarray]:
    stop = file.frames if stop is None else stop
    position = 0
    try:
        if start and file.seekable():
            position = file.seek(start)
        while position < stop:
            block = file.read(min(size, stop - position), dtype="float32", always_2d=True)
            if not len(block):
                raise Undecodable(f"is truncated: its audio ends at {position / file.samplerate:.2f} s")
            if file.subtype in ("FLOAT", "DOUBLE") and not np.isfinite(block).all():
                raise Undecodable("holds samples that are not numbers")
            if position + len(block) > start:
                yield block[max(0, start - position) :]
            position += len(block)
    except soundfile.LibsndfileError as error:
        raise Undecodable(f"is truncated or damaged ({error.error_string.rstrip('.')})") from error


def open_ffmpeg(path: str) -> Any:
    import av

    try:
        container = av.open(f"file:{path}", container_options=_FFMPEG_OPTIONS, metadata_errors="ignore")
    except av.FFmpegError as error:
        raise Undecodable("is not audio in a known format, or its header is damaged") from error
    if not container.streams.audio or container.streams.audio[0].codec_context is None:
        container.close()
        raise Undecodable("has no audio track that can be decoded")
    return container


def _ffmpeg_blocks(path: str, start: int, stop: int | None, size: int, seek: bool) -> Iterator[np.ndarray]:
    waiting: list[np.ndarray] = []
    count = 0
    for position, samples in _ffmpeg_frames(path, start if seek else 0):
        if stop is not None and position >= stop:
            break
        waiting.append(samples[max(0, start - position) : None if stop is None else stop - position])
        count += len(waiting[-1])
        if count >= size:
            yield np.concatenate(waiting)
        if count >= size or not count:
            waiting, count = [], 0
    if count:
        yield np.concatenate(waiting)


def _ffmpeg_frames(path: str, start: int) -> Iterator[tuple[int, np.ndarray]]:
    """(position, samples of shape (n, channels)) from somewhere before `start` to the end."""
    import av

    with open_ffmpeg(path) as container:
        stream = container.streams.audio[0]
        rate, channels, origin = stream.rate, stream.channels, stream.start_time or 0
        to_float = av.AudioResampler(format="fltp")
        position: int | None = 0
        try:
            if start > _RUN_UP_SECONDS * rate:
                container.seek(origin + int((start / rate - _RUN_UP_SECONDS) / stream.time_base), stream=stream)
                position = None
            for frame in container.decode(stream):
                if (frame.sample_rate, frame.layout.nb_channels) != (rate, channels):
                    raise Undecodable("changes its sampling rate or channels midway")
                if position is None:
                    position = round((frame.pts - origin) * stream.time_base * rate)
                for converted in to_float.resample(frame):
                    yield position, converted.to_ndarray().T
                    position += converted.samples
        except av.FFmpegError as error:
            raise Undecodable(f"is truncated or damaged ({error.strerror})") from error
