"""Corpora that are folders of audio: speaker/file, speaker/session/file and LibriSpeech."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from spkbench.corpus.cells import parse_sex
from spkbench.corpus.entries import Entry, Listing, examples
from spkbench.corpus.kaldi import read_map

AUDIO_SUFFIXES = frozenset(
    {"wav", "wave", "rf64", "w64", "flac", "ogg", "oga", "opus", "mp3", "sph", "nist", "wv1", "wv2", "m4a", "mp4"}
    | {"aac", "webm", "mka", "aif", "aiff", "aifc", "au", "caf"}
)
_SUBSET = re.compile(r"(dev|test|train)-(clean|other)(-\d+)?")
_WRAPPERS = {"wav", "wavs", "audio", "flac", "aac", "data", "recordings"}
_NOT_SPEAKERS = {"train", "training", "dev", "development", "test", "eval", "evaluation", "enrol", "enroll"}
_NOT_SPEAKERS |= {"enrolment", "enrollment", "background", "male", "female"}

_Found = list[tuple[tuple[str, ...], str]]  # each file's folders and name below the root, and its path


def read_folder(root: Path) -> Listing:
    """The audio under `root`; no entries if there is none."""
    files = sorted(_walk(str(root), (), frozenset()))
    sex_file = root / "spk2gender"
    if not files:
        return Listing("folders")
    while _usual_depth(files) > 2 and len(tops := {parts[0] for parts, _ in files}) == 1:
        top = tops.pop()
        if _usual_depth(files) == 3 and top.lower() not in _WRAPPERS:
            break
        if _usual_depth(files) == 4 and _named_as_librispeech(files):
            break
        root, files = root / top, [(parts[1:], path) for parts, path in files]
    if _named_as_librispeech(files):
        if _usual_depth(files) == 3 and _SUBSET.fullmatch(subset := root.resolve().name):
            return _librispeech(root.resolve().parent, [((subset, *parts), path) for parts, path in files])
        if _usual_depth(files) == 4:
            return _librispeech(root, files)
    return _speaker_folders(root, files, sex_file if sex_file.exists() else root / sex_file.name)


def _walk(
    folder: str, parts: tuple[str, ...], above: frozenset[tuple[int, int]]
) -> Iterator[tuple[tuple[str, ...], str]]:
    status = Path(folder).stat()
    if (here := (status.st_dev, status.st_ino)) in above:  # a link back up the tree
        return
    with os.scandir(folder) as items:
        visible = [item for item in items if not item.name.startswith(".") and item.name != "__MACOSX"]
    for item in visible:
        name = item.name if item.name.isascii() else _readable(item.name)
        if item.is_dir():
            yield from _walk(item.path, (*parts, name), above | {here})
        elif "." in name and name.rpartition(".")[2].lower() in AUDIO_SUFFIXES:
            yield (*parts, name), item.path


def _readable(name: str) -> str:
    return unicodedata.normalize("NFC", os.fsencode(name).decode(errors="backslashreplace"))


def _usual_depth(files: _Found) -> int:
    return Counter(len(parts) for parts, _ in files).most_common(1)[0][0]


def _named_as_librispeech(files: _Found) -> bool:
    fitting = sum(len(p) > 2 and p[-1].startswith(f"{p[-3]}-{p[-2]}-") for p, _ in files)
    return fitting > len(files) / 2


def _librispeech(root: Path, files: _Found) -> Listing:
    sexes = {}
    if (readers := root / "SPEAKERS.TXT").is_file():
        lines = re.findall(rb"^\s*(\w+)\s*\|\s*([FMfm])\s*\|", readers.read_bytes(), re.MULTILINE)
        sexes = {reader.decode(): sex.decode().lower() for reader, sex in lines}
    listing = Listing("LibriSpeech", standard=True)
    for parts, path in files:
        if len(parts) == 4:
            subset, speaker, chapter, _ = parts
            role = "evaluation" if subset.lower().startswith("test") else "background"
            listing.entries.append(Entry("/".join(parts), speaker, chapter, sexes.get(speaker, ""), role, path))
        else:
            fault = "is not in a folder subset/speaker/chapter"
            listing.entries.append(Entry("/".join(parts), "", path=path, fault=fault))
    return listing


def _speaker_folders(root: Path, files: _Found, sex_file: Path) -> Listing:
    listing = Listing("folders speaker/session/file" if _usual_depth(files) > 2 else "folders speaker/file")
    sexes = read_map(sex_file, parse_sex, listing.problems)
    for parts, path in files:
        session = parts[1] if len(parts) == 3 else ""
        entry = Entry("/".join(parts), parts[0], session, sexes.get(parts[0]) or "", path=path)
        if len(parts) not in (2, 3):
            entry.speaker, entry.fault = "", "is not in a folder speaker/ or speaker/session/"
        listing.entries.append(entry)
    if wrong := sorted({entry.speaker for entry in listing.entries if entry.speaker.lower() in _NOT_SPEAKERS}):
        listing.problems.append(
            f"The folders at the top of {root} are read as speakers, but these look like parts of a corpus: "
            f"{examples(wrong)}. Name one of them as the corpus and another with --background, or write a manifest."
        )
    return listing
