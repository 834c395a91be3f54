"""Vectors in a table, a row each: with a header that numbers the value columns, or as an id and then the values."""

import re
from collections import Counter
from pathlib import Path

import numpy as np

from spkbench.corpus.entries import examples
from spkbench.corpus.tables import column_key, describe_columns, find_columns
from spkbench.corpus.tables.columns import has_decimal_commas, parse_numbers
from spkbench.corpus.tables.sheet import Sheet, open_sheet
from spkbench.corpus.tables.vocabulary import LABEL_HEADINGS, NUMBER, PATH_HEADINGS, SUMMARY_WORDS, from_cell
from spkbench.corpus.vectors.contents import VectorFile, check_for_labels, check_size
from spkbench.errors import InputError

_NUMBERED = re.compile(r"(|[^\W\d].*?)(?<!\d)(\d+)[\])]?")
_LEAST_BESIDE_PATHS = 8  # value columns; a manifest of recordings may well have a formant1 and a formant2
_HEADINGS = LABEL_HEADINGS | {"id": (*LABEL_HEADINGS["id"], "unnamed0"), "marks": ("marks",)}
_KEYS = {key for keys in _HEADINGS.values() for key in keys}

Columns = tuple[int, list[str], dict[str, int], list[int]]  # the first line of data, any header, labels and values


def holds_vectors(path: Path) -> bool:
    return _find_columns(_open(path)) is not None


def _open(path: Path) -> Sheet:
    return open_sheet(path, lambda cell: column_key(cell) in _KEYS, fits=_find_columns)


def _find_columns(sheet: Sheet) -> Columns | None:
    for place, (line, cells) in enumerate(sheet.top[:60]):
        cells = cells[1:] if sheet.separator == " " and cells[0] == "#" else cells
        labels, width = find_columns(cells, _HEADINGS), len(sheet.top[-1][1])
        values = next(iter(_series(cells)), [])
        beside_paths = find_columns(cells, {"path": PATH_HEADINGS})
        if len(values) >= (_LEAST_BESIDE_PATHS if beside_paths else 2) and 2 * len(cells) > width:
            numbers = [int(re.findall(r"\d+", cells[column])[-1]) for column in values]
            if labels or numbers == list(range(numbers[0], numbers[0] + len(numbers))):
                if len(cells) == width - 1 == len(sheet.top[place + 1][1]) - 1:  # R gives its row names no heading
                    cells, values = ["", *cells], [column + 1 for column in values]
                    labels = find_columns(cells, _HEADINGS)
                return line + 1, cells, ({} if cells[0] else {"id": 0}) | labels, values  # the index of a pandas table
        if (beside_paths and 2 * len(cells) > width) or labels.keys() >= {"id", "speaker"}:
            return None  # a manifest
        numeric = sum(bool(NUMBER.fullmatch(cell)) for cell in cells[1:])
        if len(cells) > max(2, width / 2) and 2 * numeric > len(cells) - 1 and not sheet.is_comment(cells):
            named = all(row[0].isdecimal() or not NUMBER.fullmatch(row[0]) for _, row in sheet.top[place:])
            return line, [], {"id": 0} if named else {}, list(range(named, len(cells)))
    return None


def _series(header: list[str]) -> list[list[int]]:
    """The columns whose headings differ only in a number, such as v0, v1, ..., in its order; the longest first."""
    found = [
        (match[1], int(match[2]), c) for c, cell in enumerate(header) if (match := _NUMBERED.fullmatch(cell.lower()))
    ]
    stems = Counter(stem for stem, _, _ in found).most_common(2)
    return [[column for each, _, column in sorted(found) if each == stem] for stem, _ in stems]


def read_vector_table(path: Path) -> VectorFile:
    check_size(path, path.stat().st_size)
    sheet = _open(path)
    if not (found := _find_columns(sheet)):
        raise InputError(
            f"{path} is not a table of vectors. Head its value columns with numbers (v0, v1, ...), or leave the header "
            "out and start each row with an id."
        )
    first, header, places, columns = found
    names = [name or f"column {place + 1}" for place, name in enumerate(header or [""] * (columns[-1] + 1))]
    if len(other := [*_series(header), [], []][1]) > max(2, len(columns) / 2):
        raise InputError(
            f"{path}: the vector may be {names[columns[0]]} to {names[columns[-1]]}, or {names[other[0]]} to "
            f"{names[other[-1]]}, or both. Keep one series, or number them all alike (v0, v1, ...)."
        )
    sample = [cell for line, cells in sheet.top[:60] if line >= first for cell in cells[columns[0] : columns[-1] + 1]]
    commas, others = (
        has_decimal_commas(path, [*filter(NUMBER.fullmatch, sample)]),
        sorted({*range(len(names))} - {*columns}),
    )
    blocks = sheet.blocks(first, header, len(names), max(columns) + 1)
    parts = [(parse_numbers(path, cells[:, columns], lines, commas), cells[:, others]) for lines, cells in blocks]
    values, rest = map(np.concatenate, zip(*parts, strict=True))
    if not len(values):
        raise InputError(f"{path} has no rows under its header.")
    summary = _summary_rows(values, rest[:, [others.index(places[key]) for key in ("id", "speaker") if key in places]])
    left_out = examples(" ".join(filter(None, cells)) or "the last" for cells in rest[summary])
    notes = [f"Rows of {path.name} that sum up the others are left out: {left_out}."] if left_out else []
    values, rest = values[~summary], rest[~summary]
    check_for_labels(path, values, [names[column] for column in columns], 10 if header else 2)
    text = {column: [*map(from_cell, cells)] for column, cells in zip(others, rest.T, strict=True)}
    labels = {name: text.pop(place) for name, place in places.items()}
    marks = frozenset(" ".join(set(labels.pop("marks", []))).split())
    conditions = {names[column]: cells for column, cells in text.items() if any(cells)}
    taken = {name: names[place] for name, place in places.items() if name != "marks"}
    taken[f"{len(columns):,} values"] = f"{names[columns[0]]} to {names[columns[-1]]}"
    reading = [describe_columns(path, taken, conditions)]
    return VectorFile(values, labels.pop("id", None), labels, None, marks, notes, reading, conditions)


def _summary_rows(values: np.ndarray, names: np.ndarray) -> np.ndarray:
    """Which rows (N,) are a spreadsheet's totals or means, by their names (N, k) or, in any language, their values."""
    summary = np.zeros(len(values), bool)
    for cells in names.T:
        counts: Counter[str] = Counter(cells)  # a speaker may be called SD, but then has several rows
        summary |= [(counts[c] == 1 and column_key(c) in SUMMARY_WORDS) or c.lower().endswith(" total") for c in cells]
    rows = np.flatnonzero(~summary & np.isfinite(values).all(axis=1))
    if len(rows) > 5 and values.shape[1] > 2:
        last, above = values[rows[-1]], values[rows[:-1]]
        close = 0.01 * above.std(axis=0)
        summary[rows[-1]] = any((np.abs(last - each) < close).all() for each in (above.sum(0), above.mean(0)))
    return summary
