"""Samples from audio files: by libsndfile where it can, by FFmpeg's libraries for the rest."""

import os
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import soundfile

SNDFILE, FFMPEG, FFMPEG_NO_SEEK = "libsndfile", "ffmpeg", "ffmpeg, from the start"
# Only containers that hold their own audio: a playlist would make FFmpeg open other files or addresses.
_CONTAINERS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dss,dts,eac3,flac,flv,g722,g723_1,g729,gsm,ilbc,ircam,loas,matroska,mov,mp3,"
    "mpc,mpc8,mpeg,mpegts,mxf,nistsphere,nsp,nut,ogg,oma,qcp,rm,shn,sox,tak,truehd,tta,voc,w64,wav,wtv,wv,xwma"
)
_FFMPEG_OPTIONS = {"format_whitelist": _CONTAINERS, "protocol_whitelist": "file"}
_TAG = re.compile(rb"ID3|TAG")  # left in the middle when MP3 files are joined
_AMR_PAUSE_BYTES = 6  # a phone sends packets this small during pauses, and FFmpeg's decoder refuses them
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
        # Outside Windows a name is bytes, which need not be UTF-8.
        return soundfile.SoundFile(path if os.name == "nt" else os.fsencode(path))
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
            if not len(block) and file.format == "OGG":  # joining leaves gaps in its times; the caller counts
                return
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

    # Before version 19, PyAV fails on tags that are not UTF-8 unless it is told otherwise.
    lenient: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.partition(".")[0]) < 19 else {}
    try:
        container = av.open(f"file:{path}", container_options=_FFMPEG_OPTIONS, **lenient)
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
        rate, channels = rate_and_channels(stream)
        origin = stream.start_time or 0
        to_float = av.AudioResampler(format="fltp")
        position: int | None = 0
        try:
            if start > _RUN_UP_SECONDS * rate:
                # WMA, and Opus in older FFmpeg, count from samples that the decoder drops.
                if container.format.name == "asf" or origin < 0:
                    origin = next(_decoded(container, stream)).pts or 0
                container.seek(origin + int((start / rate - _RUN_UP_SECONDS) / stream.time_base), stream=stream)
                position = None
            for frame in _decoded(container, stream):
                if (frame.sample_rate, frame.layout.nb_channels) != (rate, channels):
                    raise Undecodable("changes its sampling rate or channels midway")
                if position is None:
                    position = None if frame.pts is None else round((frame.pts - origin) * stream.time_base * rate)
                    if position is None or position > start:  # this container cannot seek so exactly
                        yield from _ffmpeg_frames(path, 0)
                        return
                for converted in to_float.resample(frame):
                    yield position, converted.to_ndarray().T
                    position += converted.samples
        except av.FFmpegError as error:
            raise Undecodable(f"is truncated or damaged ({error.strerror})") from error


def rate_and_channels(stream: Any) -> tuple[int, int]:
    return stream.codec_context.sample_rate, stream.codec_context.layout.nb_channels


def packets(container: Any, stream: Any) -> Iterator[Any]:
    """The stream's packets. Whatever follows the announced length, such as a tag, need not be readable."""
    import av

    end = 0
    try:
        for packet in container.demux(stream):
            end = (packet.pts or 0) + (packet.duration or 0)
            yield packet
    except av.FFmpegError:
        if not stream.duration or end < stream.duration:
            raise


def _decoded(container: Any, stream: Any) -> Iterator[Any]:
    """The stream's frames. Tags, and padding at either end, are skipped; any other bad packet is damage."""
    import av

    begun, damage = False, None
    for packet in packets(container, stream):
        try:
            frames = packet.decode()
        except av.FFmpegError as error:
            codec = stream.codec_context
            if codec.name.startswith("amr") and packet.size <= _AMR_PAUSE_BYTES:
                pause = av.AudioFrame.from_ndarray(
                    np.zeros((1, codec.sample_rate // 50), np.float32), "fltp", codec.layout.name
                )
                pause.sample_rate, pause.pts = codec.sample_rate, packet.pts
                yield pause
            elif begun and not (codec.name.startswith("mp") and _TAG.search(bytes(packet))):
                damage = error
            continue
        if frames and damage:
            raise damage
        begun = begun or bool(frames)
        yield from frames
