"""Kaldi data directories."""

from collections.abc import Callable
from pathlib import Path, PurePath
from typing import TypeVar

from spkbench.corpus.audio.recording import parse_channel
from spkbench.corpus.entries import Entry, RecordingList, counted, examples, line_problems, noting
from spkbench.corpus.layouts.cells import locate, parse_sex, parse_time
from spkbench.corpus.layouts.pipes import read_wav_entry
from spkbench.corpus.tables import read_lines
from spkbench.errors import InputError

Value = TypeVar("Value")


def read_map(
    path: Path, parse: Callable[[str], Value], problems: list[str], remedy: str = ""
) -> dict[str, Value | None]:
    """`key value` lines, or nothing if the file is absent. A bad line's value is None, and it joins the problems."""
    values: dict[str, Value | None] = {}
    faults: list[str] = []
    for line, text in enumerate(read_lines(path) if path.exists() else (), 1):
        if not text.strip() or text.split()[0] == "#":
            continue
        key, *rest = text.strip().split(maxsplit=1)
        with noting(faults, f"line {line}"):
            earlier = values.setdefault(key, None)
            if not rest:
                raise InputError(f"{key} has nothing after it")
            if (value := parse(rest[0])) != earlier and earlier is not None:
                raise InputError(f"{key} is listed twice")
            values[key] = value
    problems += [problem + remedy for problem in line_problems(path, faults)]
    return values


def read_kaldi(folder: Path, audio: bool = True, utt2spk: str = "utt2spk") -> RecordingList:
    """Without `audio` the directory only labels vectors, and its `wav.scp` may hold anything."""
    listing = RecordingList("Kaldi directory")
    problems = listing.problems
    for name in (utt2spk, "wav.scp") if audio else (utt2spk,):
        if not (folder / name).is_file():
            raise InputError(f"{folder} looks like a Kaldi directory but has no {name}. Add it.")
    for name in ("wav.scp", "segments", utt2spk) if audio else ():
        if (folder / name).is_file() and not any(line.strip() for line in read_lines(folder / name)):
            raise InputError(f"{folder / name} is empty. Write it again, with a line for each utterance or recording.")
    speakers = read_map(folder / utt2spk, lambda text: _words(text, "a speaker", 1)[0], problems)
    sexes = read_map(folder / "spk2gender", parse_sex, problems)
    cuts = read_map(folder / "segments", _cut, problems)
    origins = read_map(folder / "utt2uniq", str, problems)
    sides = read_map(folder / "reco2file_and_channel", _side, problems)
    remedy = " Commands are never run: write their output to files, and list those."
    sources = read_map(folder / "wav.scp", read_wav_entry, problems if audio else [], remedy)
    if not speakers:
        problems.append(f"{folder / utt2spk} lists no utterance. Give each one a line, with its speaker.")
    if audio:
        utterances, origin = (cuts, "segments") if cuts else (sources, "wav.scp")
        problems += _unmatched(folder, utt2spk, origin, speakers.keys() - utterances.keys())
        problems += _unmatched(folder, origin, utt2spk, utterances.keys() - speakers.keys())
        problems += _unmatched(folder, "segments", "wav.scp", {cut[0] for cut in cuts.values() if cut} - sources.keys())
    recordings = []
    for name, speaker in speakers.items():
        recording, start, end, cut_channel = cuts.get(name) or (name, None, None, None)
        source, (call, side) = sources.get(recording), sides.get(recording) or (recording, None)
        if speaker and (not audio or (source and (not cuts or cuts.get(name)))):
            # Vectors need no audio, but their cuts of one recording may still overlap.
            path, channel = source or (str(folder / recording) if cuts else "", None)
            channel = cut_channel if channel is None else channel
            sex, aliases = sexes.get(speaker) or "", (recording, call)
            entry = Entry(name, speaker, "", sex, "", path, channel, side, start, end, aliases=aliases)
            entry.anonymous, entry.origins = speaker == name, tuple(filter(None, [origins.get(name)]))
            listing.entries.append(entry)
            recordings.append(call)
    gives = {utt2spk: "speakers", "wav.scp": "files", "segments": "cuts", "spk2gender": "sexes"}
    gives |= {"reco2file_and_channel": "sides", "utt2uniq": "the originals of copies"}
    recorded = {source[0].rpartition("/")[2] for source in sources.values() if source}
    sessions = _find_sessions(listing.entries, recordings, calls_given=bool(sides))
    read = [f"{what} from {name}" for name, what in gives.items() if (folder / name).exists()]
    listing.reading.append(f"{folder.resolve().name}: {', '.join(read)}{sessions}.")
    if audio and (unused := sorted({path.name for path in folder.iterdir() if path.is_file()} - {*gives, *recorded})):
        listing.reading.append(f"Not used: {examples(unused, 12)}.")
    # Kaldi's paths start from the recipe's folder, which is usually two above.
    listing.folders = [folder, *folder.parents[:3], Path.cwd()]
    places = locate([entry.path for entry in listing.entries], listing.folders)
    for entry, place in zip(listing.entries, places, strict=True):
        entry.path = place
    return listing


def _find_sessions(entries: list[Entry], recordings: list[str], calls_given: bool) -> str:
    """Kaldi has no file for sessions. Paths of the form speaker/session/file give them; so do whole recordings."""
    folders = [PurePath(entry.path).parts[-3:-1] for entry in entries]
    if all(len(pair) == 2 and pair[0] == entry.speaker for pair, entry in zip(folders, entries, strict=True)):
        sessions, origin = [session for _, session in folders], "the paths, as speaker/session/file"
    elif calls_given or len(set(recordings)) < len(recordings):
        sessions, origin = recordings, "whole recordings"
    else:
        return ""
    for entry, session in zip(entries, sessions, strict=True):
        entry.session = session
    return f", recording sessions from {origin}"


def _words(text: str, wanted: str, *counts: int) -> list[str]:
    if len(words := text.split()) not in counts:
        raise InputError(f"expected {wanted} after the identifier, not {text!r}")
    return words


def _cut(text: str) -> tuple[str, float | None, float | None, int | None]:
    recording, *times = _words(text, "a recording, a start, an end and perhaps a channel", 1, 3, 4)
    if not times:
        return recording, None, None, None
    start, end = parse_time("start", times[0]), parse_time("end", times[1], may_be_open=True)
    if end is not None and end <= (start or 0):
        raise InputError(f"end ({times[1]}) is not after start ({times[0]})")
    channel = "".join(times[2:])  # Kaldi counts these from 0
    return recording, start, end, int(channel) if channel.isdecimal() else parse_channel(channel)


def _side(text: str) -> tuple[str, int | None]:
    call, side = _words(text, "a file and a side", 2)
    return call, parse_channel(side)


def _unmatched(folder: Path, name: str, other: str, keys: set[str]) -> list[str]:
    if not keys:
        return []
    return [
        f"{folder / name} has {counted(len(keys), 'identifier')} that {other} lacks: {examples(sorted(keys))}. "
        "Make the two agree, as Kaldi's fix_data_dir.sh does."
    ]
