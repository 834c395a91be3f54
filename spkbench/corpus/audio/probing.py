"""What an audio file holds, or why it cannot be used, found without decoding all of it."""

import hashlib
import json
import os
import re
import time
import zlib
from collections.abc import Iterable, Iterator
from functools import cache, partial
from itertools import chain, islice
from pathlib import Path
from stat import S_ISREG
from typing import Any, NamedTuple

import numpy as np
import soundfile

from spkbench.corpus.audio import decoding
from spkbench.corpus.audio.decoding import Undecodable
from spkbench.runtime.cache import Cache
from spkbench.runtime.fingerprint import fingerprint
from spkbench.runtime.parallel import parallel_map

LOWEST_RATE = 8000
SHORTEST_SECONDS = 0.025  # one analysis window
# Programs that write to a pipe cannot know the length, and announce about 2 or 4 GB.
_UNKNOWN_SIZES = (range(0x7F000000, 0x80000100), range(0xFFFFF000, 0x100000000))
_MP3_PADDING = 3 * 1152  # samples that an encoder adds, and one decoder drops where another does not
_MP3_FRAME_COUNT = re.compile(rb"(?:Xing|Info)\0\0\0[\1\3\5\7\11\13\15\17](.{4})", re.DOTALL)
_STATED_SIZE = re.compile(rb"(?s)\ARIFF(.{4})|\A\x30\x26\xb2\x75.*?\xa1\xdc\xab\x8c\x47\xa9\xcf\x11.{32}(.{8})")
# These state no length, and FFmpeg guesses one from the bit rate or from a few packets.
_NO_LENGTH = {"aac", "ac3", "amr", "dss", "dts", "eac3", "g723_1", "loas", "mpeg", "mpegts", "oma", "qcp", "voc", "wtv"}
# A file written just now could change again within one tick of the file system's clock, so it is not remembered.
_SETTLED_NANOSECONDS = 2e9


class AudioFile(NamedTuple):
    fault: str = ""  # why it cannot be used, worded to follow its name
    digest: str = ""
    decoder: str = ""
    rate: int = 0
    channels: int = 0
    frames: int = 0
    channels_differ: bool = False
    size: int = 0
    modified: int = 0


class _Stamp(NamedTuple):
    path: str
    size: int
    modified: int
    changed: int
    inode: int


def probe_files(paths: Iterable[str], store: Cache | None) -> dict[str, AudioFile]:
    """Each file's description, remembered in `store` until the file changes."""
    found: dict[str, AudioFile] = {}
    stamps = []
    for path in sorted(set(paths)):
        try:
            status = os.stat(path)  # noqa: PTH116  (a Path for each of a million files is slow)
        except (FileNotFoundError, ValueError):
            found[path] = AudioFile("does not exist")
        except OSError as error:
            found[path] = AudioFile(f"cannot be opened ({error.strerror})")
        else:
            if S_ISREG(status.st_mode):
                stamps.append(_Stamp(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino))
            else:
                found[path] = AudioFile("is not a file")
    for batch in parallel_map(partial(_probe_batch, store, _code()), _batches(stamps), "Checking audio"):
        found.update(batch)
    return found


@cache
def _code() -> str:
    return fingerprint(_probe)


def _batches(stamps: list[_Stamp]) -> Iterator[list[_Stamp]]:
    """About 200 files or 64 MB each. A file's own name says if it ends one, so a new file changes only its batch."""
    start = 0
    for end, stamp in enumerate(stamps, 1):
        if zlib.crc32(os.fsencode(stamp.path)) / 2**32 < 1 / 200 + stamp.size / 64e6 or end == len(stamps):
            yield stamps[start:end]
            start = end


def _probe_batch(store: Cache | None, code: str, stamps: list[_Stamp]) -> dict[str, AudioFile]:
    key = hashlib.sha256(json.dumps([code, stamps]).encode()).hexdigest()[:32]
    if store and (entry := store.load("audio-files", key)):
        return {path: AudioFile(*fields) for path, fields in json.loads(entry["json"].tobytes()).items()}
    lasting = all(abs(time.time_ns() - stamp.changed) > _SETTLED_NANOSECONDS for stamp in stamps)
    found = {}
    for stamp in stamps:
        try:
            found[stamp.path] = _probe(stamp.path)._replace(size=stamp.size, modified=stamp.modified)
        except Undecodable as error:
            found[stamp.path] = AudioFile(str(error))
        except OSError as error:
            found[stamp.path], lasting = AudioFile(f"cannot be opened ({error.strerror})"), False
    if store and lasting:
        store.store("audio-files", key, {"json": np.frombuffer(json.dumps(found).encode(), np.uint8)})
    return found


def _probe(path: str) -> AudioFile:
    with Path(path).open("rb") as file:
        head = file.read(4096)
        digest = hashlib.sha256(head)
        while chunk := file.read(1 << 20):
            digest.update(chunk)
    if not head:
        raise Undecodable("is empty")
    return _describe(path, head)._replace(digest=digest.hexdigest()[:32])


def _describe(path: str, head: bytes) -> AudioFile:
    announced = 0
    if head.startswith(b"NIST_1A"):
        count = re.search(rb"sample_count -i (\d+)", head)
        announced = int(count[1]) if count else 0
        coding = re.search(rb"sample_coding -s\d+ (\S*embedded\S*)", head)
        if coding and coding[1].startswith(b"pcm,embedded-shorten"):
            return _describe_by_ffmpeg(path, decoding.FFMPEG_NO_SEEK, announced)
        if coding:
            raise Undecodable(
                f"is compressed SPHERE ({coding[1].decode('latin-1')}); convert it with `sph2pipe -p -f wav`"
            )
    # libsndfile guesses an MP3's length and stops there, and it takes much that is not audio for MP3.
    if not head.startswith((b"ID3", b"\xff")) and not path.lower().endswith(".mp3"):
        try:
            file = decoding.open_sndfile(path)
        except Undecodable:
            pass
        else:
            with file:
                if file.format == "OGG" and _is_joined_ogg(path, file.subtype):
                    return _describe_by_ffmpeg(path, decoding.FFMPEG_NO_SEEK)
                _check_whole(file, announced)
                if file.subtype.startswith("MPEG"):  # inside a WAV; libsndfile will do only if its guess is right
                    whole = _describe_by_ffmpeg(path, decoding.FFMPEG)
                    if not 0 <= whole.frames - file.frames <= _MP3_PADDING:
                        return whole
                if 0 < file.frames < 2**62:  # a recorder that was cut off, or wrote to a pipe, leaves no length
                    return _describe_by_sndfile(file)
    return _describe_by_ffmpeg(path, decoding.FFMPEG)


def _is_joined_ogg(path: str, codec: str) -> bool:
    """libsndfile stops where headers come again, and where the times of Opus pages do not fit their packets."""
    position, packet_lengths = 0, set()
    with Path(path).open("rb") as file:
        while len(page := file.read(27)) == 27 and page.startswith(b"OggS"):
            sizes, granule = file.read(page[26]), int.from_bytes(page[6:14], "little", signed=True)
            if position and not granule:
                return True
            if position and codec == "OPUS" and granule > 0 and not page[5] & 4:  # the last page may be trimmed
                packet_lengths.add((granule - position) / max(1, len(sizes) - sizes.count(255)))
            position = max(position, granule)
            file.seek(sum(sizes), os.SEEK_CUR)
    return len(packet_lengths) > 1 or any(length % 120 for length in packet_lengths)


def _check_whole(file: soundfile.SoundFile, announced: int) -> None:
    # libsndfile reads what is there, and tells only its log that there should be more.
    log = file.extra_info
    sizes = re.search(r"^ *(?:data|SSND|Data Size|Riff size) *: (\d+) \(should be (\d+)\)", log, re.MULTILINE)
    if sizes and int(sizes[1]) > int(sizes[2]) + 1 and not any(int(sizes[1]) in span for span in _UNKNOWN_SIZES):
        raise Undecodable(f"is truncated: it holds {int(sizes[2]):,} of the {int(sizes[1]):,} bytes that it announces")
    if "lacks an end-of-stream bit" in log and "Junk after the last page" in log:
        raise Undecodable("is truncated: it ends in the middle of an Ogg page")
    if file.frames < announced:
        raise Undecodable(f"is truncated: it holds {file.frames:,} of the {announced:,} samples that it announces")


def _describe_by_sndfile(file: soundfile.SoundFile) -> AudioFile:
    blocks = decoding.sndfile_blocks(file, 0, None, 512 if file.channels == 1 else file.samplerate)
    description = _listen(decoding.SNDFILE, file.samplerate, file.channels, file.frames, blocks)
    if file.format == "FLAC":
        next(decoding.sndfile_blocks(file, file.frames - 1, None, 1))
    return description


def _describe_by_ffmpeg(path: str, decoder: str, frames: int = 0) -> AudioFile:
    import av

    with decoding.open_ffmpeg(path) as container:
        stream = container.streams.audio[0]
        rate, channels = decoding.rate_and_channels(stream)
        if not rate or not channels:
            raise Undecodable("is not audio in a known format, or its header is damaged")
        try:
            # Headers misstate the length or leave it out; the packets' times do not.
            if not frames and decoder == decoding.FFMPEG:
                packets = (packet for packet in decoding.packets(container, stream) if packet.pts is not None)
                first = list(islice(packets, 1))
                end = max((packet.pts + (packet.duration or 0) for packet in chain(first, packets)), default=0)
                frames = max(0, round((end - (stream.start_time or 0)) * stream.time_base * rate))
                announced = _announced_seconds(path, container, first[0], frames / rate) if frames else 0
                if announced > 1.02 * frames / rate + 0.5:
                    raise Undecodable(
                        f"is truncated: it holds {frames / rate:.1f} of the {announced:.1f} s that it announces"
                    )
        except av.FFmpegError as error:
            raise Undecodable(f"is truncated or damaged ({error.strerror})") from error
    if not frames:  # its packets have no times, or none that can be trusted
        decoder = decoding.FFMPEG_NO_SEEK
        frames = sum(map(len, decoding.decode(path, decoder, 0, None, rate)))
    return _listen(decoder, rate, channels, frames, decoding.decode(path, decoder, 0, None, rate // 4))


def _announced_seconds(path: str, container: Any, first_packet: Any, seconds: float) -> float:
    """The length that the header gives a file which holds `seconds`, or 0 where FFmpeg could only guess one."""
    stream = container.streams.audio[0]
    with Path(path).open("rb") as file:
        if container.format.name == "mp3":  # FFmpeg distrusts the encoder's count of frames if the file is padded
            start = file.seek(max(0, first_packet.pos - 1500))  # the count is in the frame before the audio
            count = _MP3_FRAME_COUNT.search(file.read(first_packet.pos - start))
            return float(int.from_bytes(count[1]) * first_packet.duration * stream.time_base) if count else 0
        # WAV, AVI and WMA state their size in bytes, and FFmpeg fits their length to what is there.
        if stated := _STATED_SIZE.search(file.read(1 << 16)):
            size = int.from_bytes(stated[1] or stated[2], "little")
            return 0 if any(size in span for span in _UNKNOWN_SIZES) else seconds * size / container.size
    if container.format.name in _NO_LENGTH:
        return 0
    if stream.duration:
        return float(stream.duration * stream.time_base)
    if len(container.streams) > 1:  # the length may be the video's
        return 0
    return ((container.duration or 0) - (container.start_time or 0)) / 1e6


def _listen(decoder: str, rate: int, channels: int, frames: int, blocks: Iterator[np.ndarray]) -> AudioFile:
    """Read as far as it takes to hear a sound and, for up to a minute of sound, to tell the channels apart."""
    if rate < LOWEST_RATE:
        raise Undecodable(f"is sampled at {rate:,} Hz, under the {LOWEST_RATE:,} Hz that speech needs")
    if frames < SHORTEST_SECONDS * rate:
        raise Undecodable(f"is too short: {frames:,} samples, under one {SHORTEST_SECONDS * 1000:g} ms window")
    heard, differ = 0, False
    for block in blocks:
        if block.any():
            heard += len(block)
            # Lossy coding leaves two copies of one channel slightly apart.
            differ = channels > 1 and bool(np.square(block - block[:, :1]).sum() > 1e-4 * np.square(block).sum())
            if channels == 1 or differ or heard > 60 * rate:
                break
    if not heard:
        raise Undecodable("is digital silence")
    return AudioFile("", "", decoder, rate, channels, frames, differ)
