"""Kaldi's archives of vectors, binary or text, and the script files that point into them."""

import json
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import BinaryIO

import numpy as np

from spkbench.corpus.tables.text import check_size, read_lines
from spkbench.corpus.vectors.contents import FORMAT_VERSION, VectorFile, one_for_each
from spkbench.errors import InputError

_KEY = re.compile(rb"\s*(\S+)[ \t]")
_BINARY = re.compile(rb"\0B([FD])(?:V |M \x04\x01\0\0\0)\x04(....)", re.DOTALL)  # a vector, or a matrix of one row
_TEXT = re.compile(rb"\s*\[\s*([^\[\]\n]*?)\s*\]")


def _contents(path: Path) -> bytes:
    check_size(path)
    return path.read_bytes()


def _vector(data: bytes, position: int, path: Path, name: str) -> tuple[np.ndarray, int]:
    """The vector that starts at `position`, and where it ends."""
    try:
        if header := _BINARY.match(data, position):
            kind, length = "<f4" if header[1] == b"F" else "<f8", int.from_bytes(header[2], "little")
            vector = np.frombuffer(data, kind, length, header.end())
            return vector, header.end() + vector.nbytes
        if text := _TEXT.match(data, position):
            return np.array(text[1].split(), float), text.end()
    except ValueError:
        pass
    raise InputError(
        f"{path}: the entry {name[:80]!r} is not a whole Kaldi vector. It may be cut short, compressed, or a matrix of "
        "frames; write the archive with copy-vector."
    )


def read_ark(path: Path) -> VectorFile:
    data, named = _contents(path), []
    position = 3 if data.startswith(b"\xef\xbb\xbf") else 0
    while key := _KEY.match(data, position):
        try:
            name = key[1].decode()
        except UnicodeError:
            raise InputError(f"{path} is not a Kaldi archive with ids in UTF-8. Write it with copy-vector.") from None
        vector, position = _vector(data, key.end(), path, name)
        named.append((name, vector))
    if data[position:].strip():
        raise InputError(f"{path} ends in the middle of an entry, after {len(named):,} vectors. Copy it again.")
    return _marked(one_for_each(path, named), path)


def read_scp(path: Path) -> VectorFile:
    contents = cache(_contents)

    @cache
    def archives(written: str) -> list[Path]:
        """Script files hold the paths of the machine that wrote them, from a folder that they do not name."""
        parts, folders = Path(written.replace("\\", "/")).parts, [*path.absolute().parents, Path.cwd()]
        places = [folder.joinpath(*parts) for folder in folders]
        places += [folder.joinpath(*parts[start:]) for start in range(1, len(parts)) for folder in folders[:2]]
        if not (found := [place for place in dict.fromkeys(places) if place.is_file()]):
            raise InputError(f"{path} points to {written}, which does not exist. Put that archive beside it.")
        return found

    def holds(place: Path, key: str, offset: int) -> bool:
        """Archives of one name abound, and their vectors lie at the same offsets."""
        spellings = tuple(unicodedata.normalize(form, key).encode() for form in ("NFC", "NFD"))
        return not offset or contents(place)[max(0, offset - len(spellings[1]) - 4) : offset].rstrip().endswith(
            spellings
        )

    named = []
    for number, line in enumerate(read_lines(path), 1):
        if line.strip():
            entry = re.fullmatch(r"\s*(\S+)\s+([^|]+?)(?::(\d{1,15}))?\s*", line)
            if not entry:
                raise InputError(f"{path}, line {number}, is not `id archive:offset`. Commands are never run.")
            key, offset = entry[1], int(entry[3] or 0)
            if not (place := next((each for each in archives(entry[2]) if holds(each, key, offset)), None)):
                raise InputError(
                    f"{path}, line {number}: {archives(entry[2])[0]} does not hold {key} at offset {offset}, so it is "
                    "another archive, or the keys were renamed. Correct the path, or write both anew with copy-vector."
                )
            named.append((key, _vector(contents(place), offset, place, key)[0]))
    return _marked(one_for_each(path, named), path)


def _marked(found: VectorFile, path: Path) -> VectorFile:
    """An archive has no room for blocks or marks, so our exports keep them beside it."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        about = json.loads(path.with_name("about.json").read_bytes())
        if path.stem == "vectors" and about["format_version"] == FORMAT_VERSION:
            found.widths, found.marks = tuple(about["widths"]), frozenset(about["marks"])
    return found


def write_ark(file: BinaryIO, ids: Sequence[str], values: np.ndarray) -> list[int]:
    """Binary float vectors. Returns the offset of each, for the script file."""
    offsets = []
    for name, vector in zip(ids, values, strict=True):
        file.write(f"{name} ".encode())
        offsets.append(file.tell())
        file.write(b"\0BFV \x04" + len(vector).to_bytes(4, "little") + vector.astype("<f4").tobytes())
    return offsets
