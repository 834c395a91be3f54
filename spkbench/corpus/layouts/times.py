"""The stretch of its file that each row of a manifest means, whatever the headings and units of its times."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from spkbench.corpus.layouts.cells import DATE, has_decimal_commas, parse_time, words_of
from spkbench.corpus.tables import Table, column_key
from spkbench.corpus.tables.vocabulary import TIME_HEADING, TIME_UNITS
from spkbench.errors import InputError

# Each row's sampling rate and its file's length in seconds, both (N,), and NaN where the file cannot be read.
FileSizes = Callable[[], tuple[np.ndarray, np.ndarray]]

PER_SECOND = {"seconds": 1.0, "milliseconds": 1000.0, "minutes": 1 / 60}
_SLACK = 0.5  # seconds, since lists round their times
_EDGE_WORDS = {"start", "begin", "beg", "onset", "offset", "end", "stop", "finish", "tmin", "tmax", "xmin", "xmax"}
_PLACE_WORDS = {"t", "time", "times", "timestamp", "timestamps", "position", "pos", "interval", "span", "range", "vad"}
_LENGTH_WORDS = {"duration", "dur", "length", "len", "ms", "sec", "seconds", "samples", "frames"}
_REMEDY = "Name the columns start and end or duration, with a unit unless it is seconds: start_ms, start_samples."


@dataclass(eq=False)
class _Column:
    heading: str
    kind: str  # start, end or duration
    unit: str  # "" if the heading names none
    values: np.ndarray  # (N,), NaN where a cell is empty


def read_times(table: Table, sizes: FileSizes | None, faults: list[str]) -> tuple[np.ndarray, dict[str, str]]:
    """(N, 2) starts and ends in seconds, NaN for a file's own, and the meaning of each heading that was used.

    Bad cells join `faults`. Without `sizes` there is no audio, and the times only tell rows apart.
    """
    columns = _time_columns(table, faults)
    kinds = {column.kind for column in columns}
    if sizes:
        _refuse_unknown_times(table, [column.heading for column in columns], kinds)
    if kinds == {"duration"} and sizes:
        _check_whole_files(table, columns, sizes)
    if kinds <= {"duration"}:
        return np.full((len(table.lines), 2), np.nan), {}
    durations = [column for column in columns if column.kind == "duration"]
    if kinds >= {"start", "end"}:  # a duration may then be the whole file's, as SpeechBrain's is
        columns = [column for column in columns if column.kind != "duration"]
    unit = _find_unit(table, columns, durations, sizes) if sizes else "seconds"
    for column in columns:
        first = next(other for other in columns if other.kind == column.kind)
        if (abs(_seconds(column, unit, sizes) - _seconds(first, unit, sizes)) > 0.011).any():
            raise InputError(f"{table.path}: {first.heading} and {column.heading} give different times. Keep one.")
    times = _cuts(columns, unit, sizes)
    for row in np.flatnonzero((times[:, 1] <= np.nan_to_num(times[:, 0])) | (times[:, 0] < 0)):
        start, end = np.nan_to_num(times[row])
        cause = f"end ({end:g}) is not after start ({start:g})" if start >= 0 else "it starts before its file does"
        faults.append(f"line {table.lines[row]}: {cause}")
    return times, {column.heading: f"{column.kind} in {column.unit or unit}" for column in columns}


def time_heading(heading: str) -> tuple[str, str] | None:
    """Whether a heading means a start, end, duration or offset, and its unit if it names one."""
    if not (match := TIME_HEADING.fullmatch(column_key(heading))):
        return None
    return next(filter(match.group, ("start", "end", "duration", "offset"))), TIME_UNITS.get(match["unit"], "")


def _holds_times(cells: Sequence[str]) -> bool:
    filled = [cell for cell in cells[:: len(cells) // 1000 + 1] if cell]
    numeric = (re.match(r"\W*\d", cell) and not DATE.search(cell) for cell in filled)
    return sum(map(bool, numeric)) > len(filled) / 2


def _time_columns(table: Table, faults: list[str]) -> list[_Column]:
    found = {}
    for heading, cells in table.cells.items():
        meaning = time_heading(heading)
        if meaning and any(cells) and (column_key(heading) in ("start", "end") or _holds_times(cells)):
            found[heading] = meaning
    kinds = {kind for kind, _ in found.values()}
    # NeMo's offset is where a cut starts, and a phonetician's is where it ends.
    ends_at_offset = any("onset" in column_key(heading) for heading in found)
    if "offset" in kinds and "start" in kinds and not ends_at_offset:
        raise InputError(f"{table.path} has both a start and an offset, which could mean several things. {_REMEDY}")
    commas = has_decimal_commas([cell for heading in found for cell in table.cells[heading]])
    columns = []
    for heading, (kind, unit) in found.items():
        kind = kind.replace("offset", "end" if ends_at_offset else "start")
        values = np.full(len(table.lines), np.nan)
        for row, cell in enumerate(table.cells[heading]):
            try:
                values[row] = parse_time(heading, cell, commas, may_be_open=kind != "start")
            except InputError as error:
                if kinds != {"duration"} and not (kind == "duration" and kinds >= {"start", "end"}):
                    faults.append(f"line {table.lines[row]}: {str(error).rstrip('.')}")
        columns.append(_Column(heading, kind, unit, values))
    return columns


def _refuse_unknown_times(table: Table, understood: list[str], kinds: set[str]) -> None:
    """A column that looks like a time stops the run if it could move a row's start or end."""
    suspect = _EDGE_WORDS | (set() if "start" in kinds and len(kinds) > 1 else _PLACE_WORDS)
    suspect |= _LENGTH_WORDS if kinds in ({"start"}, {"end"}) else set()
    for heading in table.unused:
        if heading not in understood and suspect & words_of(heading) and _holds_times(table.cells[heading]):
            raise InputError(
                f"{table.path} has a column {heading}, which looks like a time but is not understood. {_REMEDY} If it "
                "is no place in the audio, remove or rename it."
            )


def _seconds(column: _Column, unit: str, sizes: FileSizes | None) -> np.ndarray:
    if (unit := column.unit or unit) != "samples":
        return column.values / PER_SECOND[unit]
    return column.values / (np.nan_to_num(sizes()[0], nan=16_000) if sizes else 16_000)


def _cuts(columns: list[_Column], unit: str, sizes: FileSizes | None) -> np.ndarray:
    times = {column.kind: _seconds(column, unit, sizes) for column in reversed(columns)}
    duration = times.get("duration", np.full(len(columns[0].values), np.nan))
    start = times["start"] if "start" in times else times["end"] - duration
    end = times["end"] if "end" in times else np.nan_to_num(start) + duration
    return np.stack([start, end], axis=1).round(9)


def _mostly(holds: np.ndarray, known: np.ndarray, share: float = 0.95) -> bool:
    return bool(holds[~np.isnan(known)].sum() >= share * (~np.isnan(known)).sum())


def _find_unit(table: Table, columns: list[_Column], durations: list[_Column], sizes: FileSizes) -> str:
    """The unit of the columns that name none: seconds, unless whole numbers run past the ends of the files."""
    bare = [column for column in columns if not column.unit]
    if not bare or any((column.values % 1 > 0).any() for column in bare):
        return "seconds"
    lengths = sizes()[1]
    cuts = {unit: _cuts(columns, unit, sizes) for unit in ("seconds", "milliseconds", "samples")}
    inside = {unit: np.nan_to_num(times).max(axis=1) <= lengths + _SLACK for unit, times in cuts.items()}
    units = [unit for unit in ("milliseconds", "samples") if _mostly(inside[unit], lengths)]
    if _mostly(inside["seconds"], lengths, 0.5) or not units:
        return "seconds"
    if durations and durations[0] not in columns:
        listed = _seconds(durations[0], "seconds", sizes)
        agreeing = [unit for unit in units if _mostly(abs(np.diff(cuts[unit])[:, 0] - listed) < 0.011, listed)]
        units = agreeing or units
    if len(units) > 1:
        raise InputError(
            f"{table.path}: the times under {' and '.join(column.heading for column in bare)} are too large to be "
            f"seconds, and could be milliseconds or samples. {_REMEDY}"
        )
    return units[0]


def _check_whole_files(table: Table, durations: list[_Column], sizes: FileSizes) -> None:
    lengths = sizes()[1]
    for column in durations:
        misses = [_seconds(column, unit, sizes) - lengths for unit in ("seconds", "milliseconds", "samples")]
        if not any(_mostly(abs(miss) <= 2 * _SLACK, miss) for miss in misses):
            row = int(np.nanargmax(abs(misses[0])))
            raise InputError(
                f"{table.path} has a column {column.heading} but no start, and it is not the length of the files: line "
                f"{table.lines[row]} has {table.cells[column.heading][row]} for a file of {lengths[row]:.2f} s. Add a "
                "column start to use a part of each file, or remove this one to use them whole."
            )
