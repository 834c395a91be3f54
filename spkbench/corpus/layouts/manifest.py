"""Corpora listed in a table: CSV, TSV, xlsx, JSON or JSON lines."""

import math
import re
from collections import Counter
from functools import cache, partial
from pathlib import Path

import numpy as np

from spkbench.corpus.audio.probing import probe_files
from spkbench.corpus.audio.recording import parse_channel
from spkbench.corpus.entries import Entry, RecordingList, examples, line_problems, noting
from spkbench.corpus.layouts.cells import LABELS, label_name, locate, set_labels, settle_sexes
from spkbench.corpus.layouts.folders import why_not_speakers
from spkbench.corpus.layouts.times import read_times
from spkbench.corpus.tables import Table, column_key, describe_columns, read_table
from spkbench.corpus.tables.vocabulary import LABEL_HEADINGS, MANIFEST_HEADINGS, SUMMARY_WORDS
from spkbench.errors import InputError
from spkbench.runtime.cache import Cache

_SPEAKER_HEADING = re.compile(r".*(speaker|spkr?|talker)(id|name|label|no|nr|number|code)?\d*")
_DATA_ROOT = re.compile(r"^(\{data_\w+\}|\$data_\w+)[/\\]")  # SpeechBrain's placeholder


def read_manifest(
    path: Path, audio: bool = True, needs_speakers: bool = True, store: Cache | None = None
) -> RecordingList:
    """Without `audio` the table only labels vectors, and an id column may stand in for the paths."""
    headings = MANIFEST_HEADINGS | ({} if audio else LABEL_HEADINGS)
    required = ["path" if audio else "id"]
    if needs_speakers:
        required.append("speaker")
        headings["speaker"] = (*headings["speaker"], "label")  # NeMo's word, if there is no better
    table = read_table(path, headings, required)
    listing, faults = RecordingList("manifest"), list(table.problems)
    if not table.lines:
        raise InputError(f"{path} has no rows under its header. Add a row for each recording.")
    settle_sexes(table, listing)
    written = [_DATA_ROOT.sub("", cells["path"]) for _, cells in table.rows]
    listing.folders = [path.parent, path.parent / "clips", Path.cwd()]
    places = locate(written, listing.folders)
    times, time_headings = read_times(table, cache(partial(_file_sizes, places, store)) if audio else None, faults)
    others = [heading for heading in table.unused if heading not in time_headings]
    conditions = {label_name(heading, is_condition=True): table.cells[heading] for heading in others}
    if any(cells["role"] for _, cells in table.rows):
        required.append("role")
    ids_differ = len({cells["id"] for _, cells in table.rows}) == len(table.rows)
    for row, ((line, cells), (start, end)) in enumerate(zip(table.rows, times.tolist(), strict=True)):
        if not cells["speaker"] and column_key(cells["path"] or cells["id"]) in SUMMARY_WORDS:
            listing.reading.append(f"Line {line} of {path.name} sums up the others, and is not used.")
            continue
        with noting(faults, f"line {line}"):
            if empty := [name for name in required if not cells[name]]:
                raise InputError(f"{' and '.join(empty)} must be filled in.")
            entry = _cut(written[row], places[row], parse_channel(cells["channel"]), start, end)
            if cells["id"]:
                entry.aliases = (cells["id"],)
                entry.name = cells["id"] if ids_differ or not cells["path"] else entry.name
            set_labels(entry, {name: cells[name] for name in LABELS})
            entry.conditions = {name: column[row] for name, column in conditions.items() if name}
            listing.entries.append(entry)
    taken = {name: heading for name, heading in table.taken.items() if any(table.cells[heading])}
    taken = {name: heading for name, heading in taken.items() if heading not in time_headings}
    sentence = describe_columns(path, taken | {meaning: heading for heading, meaning in time_headings.items()}, ())
    if others:
        sentence += f" Kept with each segment, but not used to choose audio or trials: {examples(others, 12)}."
    listing.reading.insert(0, sentence)
    listing.problems += line_problems(path, faults) + _speaker_problems(table, others, written)
    if audio and not faults:
        listing.problems += _uncut_problems(table, listing.entries, others)
    for heading in others:
        if column_key(heading) in ("split", "set", "subset", "partition") and "role" not in taken:
            listing.notes.append(f"The manifest's column {heading} is not used; roles go in a column named role.")
    return listing


def _cut(name: str, path: str, channel: int | None, start: float, end: float) -> Entry:
    first, last = (None if math.isnan(time) else time for time in (start, end))
    name = name.replace("\\", "/")
    if channel is not None:
        name += f":{'AB'[channel] if channel < 2 else channel + 1}"
    if first or last:
        name += f"@{first or 0:.10g}-{'' if last is None else format(last, '.10g')}"
    return Entry(name, "", path=path, channel=channel, start=first, end=last)


def _file_sizes(paths: list[str], store: Cache | None) -> tuple[np.ndarray, np.ndarray]:
    files = probe_files(paths, store)
    rates = np.array([files[path].rate or np.nan for path in paths])
    return rates, np.array([files[path].frames for path in paths]) / rates


def _speaker_problems(table: Table, others: list[str], paths: list[str]) -> list[str]:
    """A second column of speakers must group the rows as the first does, and a mere label must look like speakers."""
    if not (taken := table.taken.get("speaker")):
        return []
    speakers = table.cells[taken]
    for heading in others:
        cells, key = table.cells[heading], column_key(heading)
        is_alike = sum(map(str.__eq__, cells, speakers)) > len(cells) / 2
        is_label = is_alike or _SPEAKER_HEADING.fullmatch(key) or key in MANIFEST_HEADINGS["speaker"]
        if is_label and not len(set(cells)) == len(set(speakers)) == len(set(zip(cells, speakers, strict=True))):
            return [
                f"{table.path} has two columns that name speakers, {taken} and {heading}, and they group the rows "
                "differently. Remove the one that does not say who is speaking."
            ]
    files = [f"{speaker}/{Path(path).name}" for speaker, path in zip(speakers, paths, strict=True)]
    if column_key(taken) == "label" and (reason := why_not_speakers(sorted(set(files)))):
        return [
            f"{table.path} has no column speaker, and the values under {taken} may not be speakers: {reason}. Name the "
            "column speaker if they are, or take the speakers from the paths with --pattern."
        ]
    return []


def _uncut_problems(table: Table, entries: list[Entry], others: list[str]) -> list[str]:
    """Rows that share a file and have no ends were meant as cuts, under headings that were not understood."""
    open_ended = [entry for entry in entries if entry.end is None]
    # Rows on two sides of a split are counted apart, since they are refused later for the leak that they are.
    distinct = {
        (e.path, e.channel, e.role == "background", e.start, e.speaker, *e.conditions.values()) for e in open_ended
    }
    repeats = {str(path): count for (path, *_), count in Counter(row[:3] for row in distinct).items() if count > 1}
    if sum(repeats.values()) <= max(2, len(entries) / 5):
        return []
    unused = f" These columns were not taken for times: {examples(others, 12)}." if others else ""
    return [
        f"{table.path} has several rows for one file, such as {Path(min(repeats)).name}, but does not say where each "
        f"ends, so they would share their audio.{unused} Add the columns start and end, or channel."
    ]
