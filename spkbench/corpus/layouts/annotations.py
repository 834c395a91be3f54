"""Who speaks when: RTTM, Praat's TextGrids, Audacity's labels, ELAN's tables and plain ranges of time."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from spkbench.corpus.entries import examples, line_problems, noting
from spkbench.corpus.layouts.cells import parse_name, parse_time
from spkbench.corpus.layouts.times import PER_SECOND, time_heading
from spkbench.corpus.tables import column_key, find_columns, read_lines
from spkbench.corpus.tables.sheet import open_sheet
from spkbench.corpus.tables.vocabulary import MANIFEST_HEADINGS, PATH_HEADINGS
from spkbench.errors import InputError

_TIME = r"(?:\d+:){0,2}\d*[.,]?\d+(?:[eE][-+]?\d+)?"
RANGE = re.compile(rf"({_TIME})\s*[-–]\s*({_TIME})")
_HEADINGS = {
    "file": (*PATH_HEADINGS, "recording", "recordingid", "fileid", "uri"),
    "tier": (*MANIFEST_HEADINGS["speaker"], "tier", "tiername"),
    "label": ("label", "name", "annotation", "text"),
}
_NAMING_TIER = re.compile(r"(?i)speakers?(.?(id|name|turn)s?)?|spkr?|talkers?|turns?|diari[sz]ation|who")
# Tiers and labels that are about what was said, and not about who said it.
_LEVEL = r"(words?|phones?|phonemes?|syllables?|segments?|comments?|notes?|transcript(ion)?|text|translation|default)"
_SPEECH = re.compile(r"(?i)speech|sounding|voice|x|v")
_PAUSE = re.compile(r"(?i)\W*(sil|silent|silence|pause|p:|non.?speech)\W*|(?-i:sp)|#|_")


class Turn(NamedTuple):
    start: float  # seconds
    end: float
    speaker: str = ""  # as it is read, the tier's name
    label: str = ""
    file: str = ""
    channel: str = ""


class Annotation(NamedTuple):
    path: Path | None  # None for ranges that were typed
    sha256: str
    turns: list[Turn]
    reading: str  # what was taken for the speakers
    seconds: float = 0  # the length of the audio, if it is stated


def read_annotation(path: Path) -> Annotation:
    if path.suffix.lower() == ".eaf":
        raise InputError(f"{path} is ELAN's own file. Export it as tab-delimited text or as a TextGrid, and give that.")
    turns, seconds = _read_textgrid(path) if path.suffix.lower() == ".textgrid" else (_read_rows(path), 0.0)
    if not (turns := [turn for turn in turns if turn.end > turn.start and not _PAUSE.fullmatch(turn.label)]):
        raise InputError(f"{path} holds no turns. Mark each with a start, an end and its speaker.")
    return Annotation(path, hashlib.sha256(path.read_bytes()).hexdigest(), *_with_speakers(path, turns), seconds)


def _read_textgrid(path: Path) -> tuple[list[Turn], float]:
    from praatio.utilities import errors, textgrid_io

    text = "\n".join(read_lines(path)).lstrip() + "\n"
    try:
        grid = textgrid_io.parseTextgridStr(text)
        tiers = [tier for tier in grid["tiers"] if tier["class"] == "IntervalTier"]
        turns = [Turn(float(a), float(b), tier["name"], label) for tier in tiers for a, b, label in tier["entries"]]
    except (errors.PraatioException, ValueError, LookupError, AttributeError) as error:
        raise InputError(f"{path} is not a whole TextGrid. Save it again from Praat, as a text file.") from error
    return turns, grid["xmax"]


def _read_rows(path: Path) -> list[Turn]:
    sheet = open_sheet(path, lambda cell: bool(time_heading(cell)), lambda cell: bool(re.fullmatch(_TIME, cell)))
    is_rttm = any(cells[0] == "SPEAKER" and len(cells) > 7 for _, cells in sheet.top)
    header, faults, turns, begun = list[str](), list[str](), list[Turn](), False
    for line, cells in sheet.rows():
        if not begun and sum(bool(time_heading(cell)) for cell in cells) > 1:
            header = cells
        # Audacity gives a label's frequencies on a line that starts with a backslash, and RTTM has other types of line.
        is_other = cells[0] == "\\" or (is_rttm and re.fullmatch(r"(?!SPEAKER$)[A-Z_/-]+|;;.*", cells[0]))
        if cells == header or sheet.is_comment(cells) or is_other:
            continue
        if begun := begun or any(re.fullmatch(_TIME, cell) or RANGE.fullmatch(cell) for cell in cells):
            with noting(faults, f"line {line}"):
                turns += _headed_turns(header, cells) if header else [(_rttm_turn if is_rttm else _bare_turn)(cells)]
                if turns[-1].end < turns[-1].start:
                    raise InputError(f"end ({turns[-1].end:g}) is before start ({turns[-1].start:g})")
    for problem in line_problems(path, faults):
        raise InputError(problem)
    return turns


def _seconds(name: str, text: str) -> float:
    if (time := parse_time(name, text, decimal_commas=True)) is None:
        raise InputError(f"{name} must be filled in")
    return time


def _rttm_turn(cells: list[str]) -> Turn:
    if not 8 <= len(cells) <= 10:
        raise InputError(f"RTTM has 8 to 10 fields, and no blanks within a name, but this has {len(cells)}")
    start, file = _seconds("start", cells[3]), "" if cells[1] in ("<NA>", "waveform") else cells[1]
    return Turn(start, start + _seconds("duration", cells[4]), "speaker", cells[7], file, cells[2])


def _headed_turns(header: list[str], cells: list[str]) -> list[Turn]:
    cells, times = cells + [""] * len(header), dict[str, float]()
    for heading, cell in zip(header, cells, strict=False):
        if (meaning := time_heading(heading)) and meaning[1] != "samples" and meaning[0] not in times:
            times[meaning[0]] = _seconds(heading, cell) / PER_SECOND[meaning[1] or "seconds"]
    if "start" not in times or len(times) < 2:
        raise InputError("the header needs a start, and an end or a duration, in seconds or milliseconds")
    end = times.get("end", times.get("offset", times["start"] + times.get("duration", 0)))
    places = find_columns(header, _HEADINGS)
    file, tier, label = (cells[places[name]] if name in places else "" for name in _HEADINGS)
    spoken = [(tier, label)]
    if "tier" in places and column_key(header[places["tier"]]) in MANIFEST_HEADINGS["speaker"]:
        spoken = [("speaker", tier)]
    elif not {"tier", "label"} & places.keys():  # ELAN can give each tier a column
        columns = zip(header, cells, strict=False)
        spoken = [(name, cell) for name, cell in columns if cell not in ("", file) and not time_heading(name)] or spoken
    return [Turn(times["start"], end, tier, label, file) for tier, label in spoken]


def _bare_turn(cells: list[str]) -> Turn:
    """`start end label`, or ELAN's `tier participant start end duration label`, with each time in several forms."""
    cells = [part for cell in cells if cell not in "-–" or not cell for part in _split_range(cell)]
    are_times = "".join("t" if re.fullmatch(_TIME, cell) else "-" for cell in cells)
    if not (run := re.search("^tt|tt+", are_times)):
        raise InputError(f"a turn needs a start and an end in seconds, and this has {examples(cells)}")
    before, written, after = cells[: run.start()], cells[run.start() : run.end()], cells[run.end() :]
    times = [_seconds("the time", cell) for cell in written]
    forms = max(n for n in range(1, len(times) // 2 + 1) if all(_same_time(times[0], t) for t in times[:n]))
    unit = 1000 if len(before) == 2 and len(times) > 2 and "".join(written).isdecimal() else 1
    file = after.pop() if after and after[-1].endswith(".eaf") else ""
    tier = next(filter(None, reversed(before)), "")  # its participant, if it has one
    return Turn(times[0] / unit, times[forms] / unit, tier, " ".join(after), file)


def _split_range(cell: str) -> Iterable[str]:
    return match.groups() if (match := RANGE.fullmatch(cell)) else [cell]


def _same_time(seconds: float, other: float) -> bool:
    return min(abs(other - seconds), abs(other / 1000 - seconds)) < 0.001


def _with_speakers(path: Path, turns: list[Turn]) -> tuple[list[Turn], str]:
    """The speakers are the labels of one tier, or else the tiers."""
    tiers = defaultdict(list)
    for turn in turns:
        tiers[re.sub(rf"(?i)(?<=\w)\W+{_LEVEL}$", "", turn.speaker)].append(turn)  # aligners write `anna - words`
    people = [name for name in tiers if not re.fullmatch(f"(?i){_LEVEL}", name)] or [*tiers]
    naming = [name for name in tiers if _NAMING_TIER.fullmatch(name) and (len(people) == 1 or _are_names(tiers[name]))]
    if not naming and len(people) == 1 and (not people[0] or _are_names(tiers[people[0]])):
        naming = people
    if not naming:
        if all(re.fullmatch(f"(?i){_LEVEL}", name) for name in people):
            raise InputError(f"{path} does not say who speaks. Give each person a tier, or add one named speaker.")
        turns = [turn._replace(speaker=parse_name(name)) for name in people for turn in tiers[name]]
        return turns, "the speakers are the tiers"
    if not naming[0] and not any(turn.label for turn in turns):
        return [turn._replace(speaker="") for turn in turns], "it names nobody, so all its ranges are one speaker's"
    turns = [turn._replace(speaker=parse_name(turn.label) or "unlabelled") for turn in tiers[naming[0]]]
    names = {turn.speaker for turn in turns}
    together = {name: parts for name in names if {*(parts := re.split(r" ?[+&/,] ?| and ", name))} <= names}  # anna+ben
    turns = [turn._replace(speaker=name) for turn in turns for name in together.get(turn.speaker, [turn.speaker])]
    where = f" of the tier {naming[0]}" if len(tiers) > 1 else ""
    return turns, f"the speakers are the labels{where}"


def _are_names(turns: list[Turn]) -> bool:
    """Names are short and recur, which is not so of what is said."""
    labels = {turn.label for turn in turns}
    are_short = all(label and len(label.split()) <= 3 and not _SPEECH.fullmatch(label) for label in labels)
    return are_short and len(labels) <= max(4, len(turns) / 2)
