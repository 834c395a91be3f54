"""Vectors in a table: a row each, over numbered columns or in one cell; or a column each, under their ids."""

import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from spkbench.corpus.entries import examples
from spkbench.corpus.tables import column_key, describe_columns, find_columns
from spkbench.corpus.tables.columns import TextColumn, parse_numbers
from spkbench.corpus.tables.sheet import Sheet, open_sheet
from spkbench.corpus.tables.vocabulary import (
    LABEL_HEADINGS,
    NUMBER,
    PATH_HEADINGS,
    SUMMARY_WORDS,
    are_numbers,
    is_value,
)
from spkbench.corpus.vectors.contents import VectorFile, check_for_labels
from spkbench.errors import InputError

_NUMBERED = re.compile(r"(|[^\W\d].*?)(?<!\d)(\d+)[\])]?")
# What Python, NumPy and PyTorch print around and between the values of a vector.
_WRAPPING = re.compile(r"np\.\w+|^\w+(?=\()|(dtype|device|grad_fn|shape)=(?s:.*)|[][(),;|]")
_LEAST_BESIDE_PATHS = 8  # values; a manifest of recordings may well have a formant1 and a formant2
_HEADINGS = LABEL_HEADINGS | {"id": (*LABEL_HEADINGS["id"], "unnamed0"), "marks": ("marks",)}
_KEYS = {key for keys in _HEADINGS.values() for key in keys}


class _Layout(NamedTuple):
    first: int  # the line on which the vectors start
    header: list[str]
    labels: dict[str, int]
    values: list[int]  # a single column holds a whole vector in each cell
    transposed: bool = False


def holds_vectors(path: Path) -> bool:
    return _find_layout(_open(path)) is not None


def _open(path: Path) -> Sheet:
    return open_sheet(path, lambda cell: column_key(cell) in _KEYS, fits=_find_layout)


def _find_layout(sheet: Sheet) -> _Layout | None:
    if transposed := _in_columns(sheet):
        return transposed
    for place, (line, cells) in enumerate(sheet.headers()):
        below = next((cells for _, cells in sheet.top[place + 1 :] if not sheet.is_comment(cells)), [])
        width = len(sheet.top[-1][1])
        if len(cells) == 2 and _is_vector(cells[1]):
            return _Layout(line, [], {"id": 0}, [1])
        if 2 * len(cells) <= width:
            continue  # a title
        if len(cells) == width - 1 == len(below) - 1 > 1 and "." not in cells[-1]:
            cells = ["", *cells]  # R gives its row names no heading
        headed, beside_paths = find_columns(cells, _HEADINGS), find_columns(cells, {"path": PATH_HEADINGS})
        labels = ({} if cells[0] else {"id": 0}) | headed  # the index of a pandas table
        if len(values := [*_series(cells), []][0]) >= (_LEAST_BESIDE_PATHS if beside_paths else 2):
            numbers = [int(re.findall(r"\d+", cells[column])[-1]) for column in values]
            if headed or numbers == list(range(numbers[0], numbers[0] + len(numbers))):
                return _Layout(line + 1, cells, labels, values)
        least = _LEAST_BESIDE_PATHS if beside_paths else 3
        if cells[1:] and (packed := [c for c, cell in enumerate(below[: len(cells)]) if _is_vector(cell, least)]):
            if packed[1:]:
                raise InputError(f"{sheet.path}: {cells[packed[0]]} and {cells[packed[1]]} hold vectors. Keep one.")
            return _Layout(line + 1, cells, labels or {"id": int(not packed[0])}, packed)
        if beside_paths or headed.keys() >= {"id", "speaker"}:
            return None  # a manifest
        if cells[2:] and 2 * sum(map(is_value, cells[1:])) >= len(cells) and not sheet.is_comment(sheet.top[place][1]):
            firsts = {row[0].lower() for _, row in sheet.top[place:]}
            named = all(cell.isdecimal() or not NUMBER.fullmatch(cell) for cell in firsts)
            named &= not firsts <= {"0", "1", "true", "false"}  # a binary code's first bit
            return _Layout(line, [], {"id": 0} if named else {}, list(range(named, len(cells))))
    return None


def _in_columns(sheet: Sheet) -> _Layout | None:
    """Headings that are no series and no labels are ids, unless the first column holds those."""
    if not (found := sheet.names_over_numbers()) or len(_series(header := found[1])) in (1, 2):
        return None
    firsts = [cells[0] for line, cells in sheet.top[:50] if line > found[0]]
    counts_rows = [*map(len, _series(firsts))] == [len(set(firsts))] == [len(firsts)]
    if find_columns(header[counts_rows:], _HEADINGS) or not (counts_rows or are_numbers(firsts)):
        return None
    return _Layout(found[0] + 1, header, {}, list(range(counts_rows, len(header))), transposed=True)


def _is_vector(cell: str, least: int = 3) -> bool:
    words = _WRAPPING.sub(" ", cell).split()
    return (len(words) >= least or "..." in words) and all(is_value(word) or word == "..." for word in words)


def _series(header: list[str]) -> list[list[int]]:
    """The columns whose headings differ only in a number, such as v0, v1, ..., in its order; the longest first."""
    found = [
        (match[1], int(match[2]), c) for c, cell in enumerate(header) if (match := _NUMBERED.fullmatch(cell.lower()))
    ]
    stems = Counter(stem for stem, _, _ in found).most_common(3)
    return [[column for each, _, column in sorted(found) if each == stem] for stem, _ in stems]


def read_vector_table(path: Path) -> VectorFile:
    if not (layout := _find_layout(sheet := _open(path))):
        raise InputError(
            f"{path} is not a table of vectors. Head its value columns with numbers (v0, v1, ...), or leave the header "
            "out and start each row with an id."
        )
    first, header, places, columns, transposed = layout
    names = [name or f"column {place + 1}" for place, name in enumerate(header or [""] * (columns[-1] + 1))]
    if not transposed and len(other := [*_series(header), [], []][1]) > max(2, len(columns) / 2):
        raise InputError(
            f"{path}: the vector may be {names[columns[0]]} to {names[columns[-1]]}, or {names[other[0]]} to "
            f"{names[other[-1]]}, or both. Keep one series, or number them all alike (v0, v1, ...). If the table has "
            "one column for each recording, transpose it."
        )
    numeric = columns if columns[1:] else []
    lines, values, text = sheet.read(first, header, len(names), numeric, sorted({*range(len(names))} - {*numeric}))
    if not len(lines):
        raise InputError(f"{path} has no rows under its header.")
    if transposed:
        reading = f"{path.name}: one column for each recording, with its id above its {len(values):,} values."
        return VectorFile(values.T, [names[column] for column in columns], reading=[reading])
    if not numeric:
        values = _unpacked(path, text.pop(columns[0]), lines)
    rest = {column: cells.names[cells.rows] for column, cells in text.items()}
    naming = [rest[places[key]] for key in ("id", "speaker") if key in places]
    summary = _summary_rows(values, naming)
    left_out = examples(" ".join(filter(None, (c[row] for c in naming))) or "the last" for row in summary.nonzero()[0])
    notes = [f"Rows of {path.name} that sum up the others are left out: {left_out}."] if left_out else []
    values, kept = values[~summary], {column: cells[~summary].tolist() for column, cells in rest.items()}
    check_for_labels(path, values, [names[column] for column in numeric], 10 if header else 2)
    labels = {name: kept.pop(place) for name, place in places.items()}
    marks = frozenset(re.findall(r"simulated calls|\S+", " ".join(set(labels.pop("marks", [])))))
    conditions = {names[column]: cells for column, cells in kept.items() if any(cells)}
    taken = {name: names[place] for name, place in places.items() if name != "marks"}
    taken[f"{values.shape[1]:,} values"] = " to ".join(dict.fromkeys([names[columns[0]], names[columns[-1]]]))
    reading = describe_columns(path, taken, conditions)
    return VectorFile(values, labels.pop("id", None), labels, None, marks, notes, [reading], conditions)


def _unpacked(path: Path, cells: TextColumn, lines: np.ndarray) -> np.ndarray:
    """The vectors (n, L) in a column that has one in each cell. An empty cell gives NaN."""
    vectors: list[np.ndarray] = []
    for row, line in enumerate(lines):
        words = _WRAPPING.sub(" ", cells.at(row)).split()
        if "..." in words:
            raise InputError(f"{path}, line {line:,}: the vector was cut short in printing (...). Save it as npz.")
        if row and len(words := words or [""] * len(vectors[0])) != len(vectors[0]):
            raise InputError(
                f"{path}, line {line:,}, has {len(words):,} values, and the first has {len(vectors[0]):,}."
            )
        vectors.append(parse_numbers(path, np.array([words], object), lines[row:])[0])
    return np.array(vectors)


def _summary_rows(values: np.ndarray, names: list[np.ndarray]) -> np.ndarray:
    """Which rows (N,) are a spreadsheet's totals or means, by their names or, in any language, by their values."""
    summary = np.zeros(len(values), bool)
    for cells in names:
        counts: Counter[str] = Counter(cells)  # a speaker may be called SD, but then has several rows
        summary |= [(counts[c] == 1 and column_key(c) in SUMMARY_WORDS) or c.lower().endswith(" total") for c in cells]
    rows = np.flatnonzero(~summary & np.isfinite(values).all(axis=1))
    if len(rows) > 5 and values.shape[1] > 2:
        last, above = values[rows[-1]], values[rows[:-1]]
        close = 0.01 * above.std(axis=0)
        summary[rows[-1]] = any((np.abs(last - each) < close).all() for each in (above.sum(0), above.mean(0)))
    return summary
