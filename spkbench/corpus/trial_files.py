"""Trial and enrolment lists as they are written: VoxCeleb's, Kaldi's and NIST's forms."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Container
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from spkbench.corpus.entries import counted, line_problems
from spkbench.errors import InputError
from spkbench.tables import Row, find_columns, first_rows, read_rows

_WORDS = dict.fromkeys(("target", "tgt", "true", "same", "genuine", "yes"), 1)
_WORDS |= dict.fromkeys(("nontarget", "non-target", "non_target", "imp", "impostor", "false", "different", "no"), 0)
_LABELS = _WORDS | {"1": 1, "0": 0, "-1": 0, "1.0": 1, "0.0": 0}
_SEXES, _SIDES = {"m", "f", "male", "female"}, {"a", "b"}
_SEGMENT = ("segmentid", "segment", "testid", "test", "probe", "file", "path", "utterance", "utt", "utterances")
_COLUMNS = {
    "model": ("modelid", "model", "enrol", "enroll", "enrolment", "enrollment", "enrolid", "enrollid", "file1", "utt1"),
    "test": (*_SEGMENT, "file2", "utt2"),
    "side": ("side", "channel"),
    "label": ("targettype", "label", "target", "key", "istarget", "trialtype", "type", "same"),
}
_FORMS = "`1 enrol test` (VoxCeleb), `model test target` (Kaldi) or `model segment side target` (NIST)"
_SAMPLE = 200  # rows


@dataclass(frozen=True)
class WrittenTrials:
    model_names: list[str]
    test_names: list[str]  # with ":A" or ":B" where the list has a column of sides
    model_rows: np.ndarray  # (n,) int32
    test_rows: np.ndarray  # (n,) int32
    target: np.ndarray | None  # (n,) bool; None if the list has no labels
    lines: np.ndarray  # (n,)


def read_trials(path: Path, is_known: Callable[[str], bool], problems: list[str]) -> WrittenTrials:
    """`is_known` says if a word names anything in the corpus, which tells identifiers from titles and labels."""
    separator, top = _best_reading(path, is_known)
    headed = _header(top, is_known)
    first_line, columns = headed or _infer_columns(path, top, is_known)
    model, test, side, label = (columns.get(name, -1) for name in _COLUMNS)
    # Under a header, or after a label, further cells are metadata. Elsewhere they would be labels that go unread.
    width, exact = max(columns.values()) + 1, label < 0 and not headed
    header = [cells for line, cells in top if line < first_line][-1:]
    models: dict[str, int] = {}
    tests: dict[str, int] = {}
    numbers, faults = array("i"), []
    for line, cells in read_rows(path, separator):
        if line < first_line or _is_comment(cells, is_known) or cells in header:
            continue
        if len(cells) < width or (exact and len(cells) > width) or not cells[model] or not cells[test]:
            faults.append(f"line {line} has {counted(sum(map(bool, cells)), 'field')}, not {width}")
        elif label >= 0 and cells[label].lower() not in _LABELS:
            faults.append(f"line {line}: the label is {cells[label]!r}, not target, nontarget, 1 or 0")
        elif side >= 0 and cells[side].lower() not in _SIDES:
            faults.append(f"line {line}: the side is {cells[side]!r}, not A or B")
        else:
            name = cells[test] if side < 0 else f"{cells[test]}:{cells[side].upper()}"
            target = label >= 0 and _LABELS[cells[label].lower()]
            numbers.extend(
                (models.setdefault(cells[model], len(models)), tests.setdefault(name, len(tests)), target, line)
            )
    problems += line_problems(path, faults)
    if not numbers:
        raise InputError(f"{path} holds no trials. Write one on each line, as {_FORMS}.")
    model_rows, test_rows, targets, lines = np.array(numbers, np.int32).reshape(-1, 4).T
    return WrittenTrials(list(models), list(tests), model_rows, test_rows, targets > 0 if label >= 0 else None, lines)


def read_enrolments(path: Path, is_known: Callable[[str], bool]) -> dict[str, list[str]]:
    """Each model's segments, from Kaldi's `model utt utt ...` or NIST's `model [sex] segment[:side] [side]`."""
    separator, top = _best_reading(path, is_known)
    first_line, columns = _header(top, is_known) or (0, {})
    enrolments: dict[str, list[str]] = defaultdict(list)
    for line, cells in read_rows(path, separator):
        if line < first_line or _is_comment(cells, is_known):
            continue
        if columns:
            cells = [cells[columns[name]] for name in ("model", "test", "side") if columns.get(name, 1e9) < len(cells)]
        model, *rest = cells
        if len(rest) > 1 and rest[0].lower() in _SEXES and not is_known(rest[0]):
            rest = rest[1:]
        if len(rest) == 2 and rest[1].lower() in _SIDES and not is_known(rest[1]):
            rest = [f"{rest[0]}:{rest[1].upper()}"]
        for cell in filter(None, rest):
            enrolments[model] += [cell] if is_known(cell) else cell.replace(",", " ").split()
    if not enrolments:
        raise InputError(f"{path} holds no enrolments. Write `model segment ...` on each line.")
    return dict(enrolments)


def _is_comment(cells: list[str], is_known: Callable[[str], bool]) -> bool:
    """A spreadsheet's #N/A in a row of trials is no comment."""
    return cells[0].startswith("#") and (cells[0].split()[0] == "#" or not any(map(is_known, cells)))


def _best_reading(path: Path, is_known: Callable[[str], bool]) -> tuple[str, list[Row]]:
    """The separator under which the most cells make sense, and the top rows that it gives."""

    def meanings(cell: str) -> int:
        if cell.lower() in _LABELS or is_known(cell):
            return 1
        parts = cell.split(",")  # the segments of one model
        return len(parts) if all(map(is_known, parts)) else 0

    def sense(top: list[Row]) -> tuple[int, int]:
        split = [cells for _, cells in top if len(cells) > 1]
        return sum(meanings(cell) for cells in split for cell in cells), len(split)

    separator, top = max(first_rows(path, _SAMPLE).items(), key=lambda reading: sense(reading[1]))
    return separator, top


def _header(top: list[Row], is_known: Callable[[str], bool]) -> tuple[int, dict[str, int]] | None:
    """The first line under a header, and where the header puts each column."""
    for line, cells in top:
        cells = cells[1:] if cells[0] == "#" else cells
        columns = find_columns(cells, _COLUMNS)
        if {"model", "test"} <= columns.keys() and not is_known(cells[columns["test"]]):
            # A label under a heading that is not listed must not go unread.
            below = [cells for number, cells in top if number > line]
            for place in sorted(set(range(len(cells))) - set(columns.values())):
                if below and all(place < len(row) and row[place].lower() in _WORDS for row in below):
                    columns.setdefault("label", place)
            return line + 1, columns
    return None


def _infer_columns(path: Path, top: list[Row], is_known: Callable[[str], bool]) -> tuple[int, dict[str, int]]:
    """The first line of trials, and the columns as their contents show them."""
    rows = [(line, cells) for line, cells in top if len(cells) > 1 and not _is_comment(cells, is_known)]
    if not rows:
        raise InputError(f"{path} holds no trials. Write one on each line, as {_FORMS}.")
    width = Counter(len(cells) for _, cells in rows).most_common(1)[0][0]
    usual = [cells for _, cells in rows if len(cells) == width]

    def holds(place: int, words: Container[str]) -> bool:
        return sum(cells[place].lower() in words for cells in usual) >= len(usual) / 2

    free = [place for place in range(width) if any(cells[place] for cells in usual)]
    columns = {}
    labels = [place for place in free if holds(place, _WORDS)] or [
        place for place in (free[0], free[-1], *free[2:]) if holds(place, _LABELS)
    ]
    if labels and len(free) > 2:
        columns["label"] = labels[0]
        free.remove(labels[0])
    if len(free) > 2 and holds(free[1], _SEXES):
        del free[1]
    if len(free) > 2 and holds(free[2], _SIDES):
        columns["side"] = free.pop(2)
    if len(free) < 2 or (len(free) > 2 and columns.get("label", width) > free[2]):
        raise InputError(
            f"{path}, line {rows[0][0]}, has {width} fields that fit no known form. Write each trial as {_FORMS}, and "
            "quote names that hold spaces."
        )
    columns |= {"model": free[0], "test": free[1]}

    def is_title(cells: list[str]) -> bool:
        if "label" in columns:
            fits = len(cells) > columns["label"] and cells[columns["label"]].lower() in _LABELS
        else:
            fits = len(cells) == width
        return not fits and not any(map(is_known, cells))

    return next((line for line, cells in top if not is_title(cells)), 0), columns
