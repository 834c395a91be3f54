"""One speaker out of a conversation: each person's turns in a file are one recording."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from spkbench.corpus.audio.probing import AudioFile, probe_files
from spkbench.corpus.audio.recording import CHANNELS_DIFFER, OVERSHOOT_SECONDS, Recording, Stretches, Turns
from spkbench.corpus.entries import Entry, RecordingList, attach_audio, counted, examples
from spkbench.corpus.layouts.annotations import RANGE, Annotation, Turn, read_annotation
from spkbench.corpus.layouts.cells import parse_name, parse_time
from spkbench.corpus.layouts.folders import AUDIO_SUFFIXES
from spkbench.corpus.protocol.names import NameIndex, name_parts
from spkbench.errors import InputError
from spkbench.runtime.cache import Cache

_LEAST_SECONDS = 1.0  # that a person must speak alone in a file of a corpus
_TABLES = (".txt", ".tsv", ".csv", ".lab", ".xlsx")


def open_sound(
    path: str | Path, channel: str | int | None = None, *, turns: str | Path | None = None, speaker: str | None = None
) -> Recording:
    """Open one recording, or one person's turns in it.

    Parameters
    ----------
    channel : str or int, optional
        A or B, or a number from 1, where the file's channels differ.
    turns : str or Path, optional
        An RTTM file, a TextGrid or a table of turns; a folder that holds one for this file; or ranges of seconds, such
        as "3-6, 9-12.5". Where people overlap, the stretch is left out.
    speaker : str, optional
        Whose turns to keep, if `turns` names several people.

    Returns
    -------
    Recording
        Its `turns` says what was used and what was left out.
    """
    return open_sounds([path], channel, turns, speaker)[0]


def open_sounds(
    paths: Sequence[str | Path], channel: str | int | None, turns: str | Path | None, speaker: str | None
) -> list[Recording]:
    """As `open_sound`. With several files, the turns must say which is theirs."""
    return [sound_of(people, speaker) for people in open_people(paths, channel, turns)]


def sound_of(people: list[Entry], speaker: str | None) -> Recording:
    """The sound of the speaker, or of the only one, among the people of a file."""
    person, name = people[0], "" if speaker is None else parse_name(str(speaker))
    if person.turns and (name or len(people) > 1):
        if not person.speaker:
            raise InputError(f"The turns of {person.name} name nobody. If all are {name}'s, leave out --speaker.")
        if not (named := [each for each in people if each.speaker == name]):
            raise InputError(
                f"{person.turns.reading} {f'None is {name}. ' if name else ''}Say whose turns in "
                f"{person.turns.audio} to use with --speaker, or speaker_label in Python. If those are not people, "
                "give the tier that names the people the name speaker."
            )
        person = named[0]
    elif name and not person.fault:
        raise InputError(f"The speaker {name} is a name in a file of turns. Give that with --turns.")
    if person.fault:
        remedy = "Say which to use with --channel A or B" if person.fault == CHANNELS_DIFFER else "Use another file"
        raise InputError(f"{person.name} {person.fault}. {remedy}.")
    return Recording(person.pieces, person.turns)


def open_people(paths: Sequence[str | Path], channel: str | int | None, turns: str | Path | None) -> list[list[Entry]]:
    """For each file, an entry with its pieces or its fault for everyone who speaks in it; one, without turns."""
    entries = [Entry(str(path), "", path=str(Path(path).expanduser().absolute())) for path in paths]
    files = probe_files((entry.path for entry in entries), None)
    annotations, strangers = _find_annotations(turns, entries) if turns else ({}, [])
    found = []
    for entry in entries:
        if turns and entry.path not in annotations and not files[entry.path].fault:
            raise InputError(
                f"{turns} has no turns for {entry.name}, only for {examples(strangers) or 'other files'}. RTTM names "
                f"its audio in the second field, and other turns by their file's name: {Path(entry.path).stem}.txt."
            )
        people = _people(entry, annotations.get(entry.path), files[entry.path])
        found.append([replace(person, side=None) for person in people] if channel else people)
        attach_audio(found[-1], files, channel)
    return found


def split_by_turns(listing: RecordingList, source: Path, cache: Cache) -> None:
    """Puts an entry for each person in place of each file. A file that has a speaker already keeps only that one."""
    annotations, strangers = _find_annotations(source, listing.entries)
    if strangers:
        listing.problems.append(
            f"{source} has turns for {counted(len(strangers), 'file')} that the corpus lacks: {examples(strangers)}. "
            "Add the audio, or remove those turns."
        )
    listing.naming = "turns"
    everyone = {turn.speaker for annotation in annotations.values() for turn in annotation.turns}
    if listing.layout.startswith("folders") and everyone.isdisjoint({"", *(e.speaker for e in listing.entries)}):
        listing.layout = "folder labelled by turns"  # its subfolders are not speakers after all
        listing.reading = [sentence for sentence in listing.reading if "the pattern" in sentence]
        for entry in (entry for entry in listing.entries if not entry.anonymous):
            entry.speaker = entry.session = entry.fault = ""
    files, entries, brief, overlap = probe_files(annotations, cache), list[Entry](), list[Entry](), 0.0
    sessions = {entry.path: entry.name for entry in reversed(listing.entries)}  # a file may be listed in several cuts
    for entry in listing.entries:
        known = "" if entry.anonymous else entry.speaker
        people = _people(entry, annotations.get(entry.path), files.get(entry.path))
        if not people[0].turns:
            entry.fault = entry.fault or ("" if entry.path in annotations else f"has no turns in {source.name}")
            entries.append(entry)
            continue
        if not (chosen := [each for each in people if (each.speaker in (known, "") if known else each.speaker)]):
            raise InputError(
                f"The speaker of {entry.name} is {known or 'not given'}. {people[0].turns.reading} Call each person by "
                "one name in the corpus and in its turns."
            )
        for person in chosen:
            assert person.turns
            if known:
                person.name, person.speaker = entry.name, known
            person.session, person.anonymous = entry.session or sessions[entry.path], False
            overlap += _total(person.turns.overlaps)
            (entries if _total(person.turns.used) >= _LEAST_SECONDS else brief).append(person)
    listing.entries, read = entries, {str(annotation.path) for annotation in annotations.values()}
    listing.unused = [file for file in listing.unused if file[0] not in read]
    listing.reading.append(
        f"{source.name} has {counted(sum(len(each.turns) for each in annotations.values()), 'turn')} by "
        f"{counted(len(everyone), 'speaker')} in {counted(len(annotations), 'file')}; "
        f"{' or '.join(sorted({each.reading for each in annotations.values()}))}."
    )
    listing.notes.append(
        f"One person's turns in a file are one recording. {overlap:,.1f} s of them overlap another's, and are left out."
    )
    if brief:
        listing.notes.append(
            f"Left out for speaking alone for under {_LEAST_SECONDS:g} s in a file ({len(brief):,}): "
            f"{examples(person.name for person in brief)}."
        )


def _people(entry: Entry, annotation: Annotation | None, file: AudioFile | None) -> list[Entry]:
    """An entry named speaker/file for each speaker of the annotation, or the entry itself if it cannot be split."""
    if not annotation or not file or file.fault or entry.fault:
        return [entry]
    _check_fit(annotation, entry, file)
    path, turns, people = annotation.path, annotation.turns, []
    names, channels = sorted({turn.speaker for turn in turns}), sorted({turn.channel for turn in turns})
    reading = f"In {path.name if path else 'the turns'}, {annotation.reading}: {examples(names, 20) or 'no names'}."
    about = entry.name, str(path or ""), annotation.sha256
    for name in names:
        kept = Turns(*about, name, reading, file.frames / file.rate, *_stretches(turns, name, entry))
        own = {channels.index(turn.channel) for turn in turns if turn.speaker == name}
        side = min(own) if len(channels) == 2 and len(own) == 1 else entry.side  # the turns tell the sides apart
        people.append(replace(entry, speaker=name, turns=kept, side=side, conditions=dict(entry.conditions)))
        people[-1].name = f"{name}/{entry.name}" if name else entry.name
    return people


def _find_annotations(source: str | Path, entries: list[Entry]) -> tuple[dict[str, Annotation], list[str]]:
    """The turns of each audio file, by its path, and the names of any other files that there are turns for."""
    root, paths = Path(source).expanduser().absolute(), {entry.path for entry in entries}
    if len(paths) == 1 and not RANGE.sub("", typed := str(source).replace(",", " ")).strip(" ;"):
        turns = [Turn(parse_time("start", a) or 0, parse_time("end", b) or 0) for a, b in RANGE.findall(typed)]
        if not turns or any(turn.end <= turn.start for turn in turns):
            raise InputError(f"In the ranges {source}, each end must come after its start, as in 3-6,9-12.5.")
        return {min(paths): Annotation(None, "", turns, "all ranges are one speaker's")}, []
    # RTTM cannot hold the blanks of a file's name.
    index = NameIndex([replace(entry, aliases=(Path(entry.path).name.replace(" ", "_"),)) for entry in entries])
    fitting, strangers = defaultdict(list), []
    for name, annotation, is_taken in _named_annotations(root, index):
        exact = index.find(name)
        found = {entry.path for entry in exact or ([] if is_taken else index.find(name_parts(name)[-1]))}
        if len(paths) == 1 and root.is_file() and not annotation.turns[0].file:
            is_anothers = is_taken or _has_audio(Path(min(paths)).with_name(root.name))
            found = (
                set()
                if is_anothers and not re.match(rf"{re.escape(root.stem)}(?!\d)", Path(min(paths)).stem)
                else paths
            )
        if len(found) > 1:
            raise InputError(f"The turns of {name} could be those of {examples(sorted(found))}. Name more of its path.")
        if found:
            fitting[min(found), bool(exact)].append(annotation)
        else:
            strangers.append(name)
    annotations = {}
    for path in {path for path, _ in fitting}:
        annotations[path], *more = fitting.get((path, True)) or fitting[path, False]
        if more:
            raise InputError(f"Both {annotations[path].path} and {more[0].path} have turns for {path}. Keep one.")
    return annotations, strangers


def _named_annotations(root: Path, index: NameIndex) -> Iterator[tuple[str, Annotation, bool]]:
    """The turns of one audio file at a time, its name, and whether they are named for audio that lies beside them."""
    paths = [root]
    if root.is_dir():  # its hidden files, transcripts and other tables are no turns
        files = sorted(root.rglob("[!.]*"))
        paths = [path for path in files if path.suffix.lower() in (".rttm", ".textgrid")]
        stems, tables = {path.stem for path in paths}, (path for path in files if path.suffix.lower() in _TABLES)
        paths += [path for path in tables if path.stem not in stems and index.find(path.stem)]
    for path in paths:
        annotation, by_file = read_annotation(path), defaultdict(list)
        own = path.relative_to(root if root.is_dir() else root.parent).with_suffix("").as_posix()
        for turn in annotation.turns:
            by_file[turn.file.removesuffix(".eaf") or own].append(turn)
        for name, turns in by_file.items():
            yield name, annotation._replace(turns=turns), name == own and _has_audio(path)


def _has_audio(annotation: Path) -> bool:
    return any(annotation.with_suffix(f".{suffix}").exists() for suffix in AUDIO_SUFFIXES)


def _check_fit(annotation: Annotation, entry: Entry, file: AudioFile) -> None:
    seconds, last = file.frames / file.rate, max(turn.end for turn in annotation.turns)
    if last > seconds + OVERSHOOT_SECONDS:
        cause = f"has a turn that ends at {last:g} s"
    elif annotation.seconds and abs(annotation.seconds - seconds) > OVERSHOOT_SECONDS:
        cause = f"was made for {annotation.seconds:g} s of audio"
    else:
        return
    raise InputError(
        f"{annotation.path or 'The list of ranges'} {cause}, but {entry.name} lasts {seconds:.2f} s. Give the turns "
        "of this very file, with their times in seconds."
    )


def _stretches(turns: list[Turn], speaker: str, entry: Entry) -> tuple[Stretches, Stretches, Stretches]:
    """Where the speaker is heard alone, where together with others, and where only others are."""
    times = np.array([turn[:2] for turn in turns]).round(6).clip(entry.start or 0, entry.end)  # (n, 2)
    edges, is_own = np.unique(times), np.array([turn.speaker == speaker for turn in turns])

    def heard(spans: np.ndarray) -> np.ndarray:
        begun, ended = (np.searchsorted(np.sort(side), edges[:-1], side="right") for side in spans.T)
        return begun > ended

    def runs(mask: np.ndarray) -> Stretches:
        return tuple(map(tuple, edges[np.diff(mask, prepend=False, append=False)].reshape(-1, 2).tolist()))

    own, other = heard(times[is_own]), heard(times[~is_own])
    return runs(own & ~other), runs(own & other), runs(other & ~own)


def _total(stretches: Stretches) -> float:
    return sum(end - start for start, end in stretches)
