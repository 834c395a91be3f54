"""The one reader of trials, for `--trials`, keys and score files; and the lists of enrolments that go with them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from spkbench.corpus.tables.columns import TextColumn
from spkbench.corpus.tables.forms import IGNORED, Kind, TrialLayout, are_labels, are_trial_words, attacks
from spkbench.corpus.tables.sheet import Sheet, Test, open_sheet
from spkbench.corpus.tables.table import describe_columns
from spkbench.corpus.tables.vocabulary import (
    DECISION,
    LABEL_HEADINGS,
    NOBODY,
    SEXES,
    TRIAL_HEADINGS,
    column_key,
    find_columns,
    from_cell,
    role_of,
    truth,
)
from spkbench.errors import InputError

_ENROLMENT_HEADINGS = {
    "model": [*TRIAL_HEADINGS["model"].split(), *LABEL_HEADINGS["speaker"]],
    "segment": [*TRIAL_HEADINGS["test"].split(), *LABEL_HEADINGS["id"], "segments", "files"],
    "side": TRIAL_HEADINGS["side"].split(),
}
_MOST_VALUES = 50  # in a further column that is kept as a condition
_LETTERS = {"t": True, "y": True, "f": False, "n": False}  # labels only in a column that is known to hold them


@dataclass(frozen=True, eq=False)
class TrialFile:
    """The n trials of one file."""

    path: Path
    lines: np.ndarray  # (n,)
    names: dict[str, TextColumn]  # by role: model, test, side and the speakers, as far as the file has them
    target: np.ndarray | None  # (n,) bool
    scores: list[tuple[str, np.ndarray]]  # the heading, if any, and the scores (n,) of each system
    conditions: dict[str, TextColumn]  # further columns with few values, by heading
    preamble: str  # the title and comments above the trials
    reading: str  # which column was taken for what
    notes: list[str] = field(default_factory=list)
    is_matrix: bool = False

    def __len__(self) -> int:
        return len(self.lines)

    def example(self, row: int | np.integer) -> str:
        names = " ".join(self.names[role].at(row) for role in ("model", "test") if role in self.names)
        return f"line {self.lines[row]:,}" + (f" ({names})" if names else "")


def read_trials(
    path: Path,
    kind: Kind,
    columns: str | Sequence[str] | None = None,
    is_known: Test = lambda _: False,
    wanted: Test = lambda _: False,
) -> TrialFile:
    """`columns` gives the roles by hand. `is_known` says if a word names anything in the corpus, if there is one.

    A further column whose heading is `wanted` is kept however many values it has.
    """
    sheet = open_sheet(path, lambda cell: bool(role_of(cell)), is_known, one_column=kind == "list")
    layout = TrialLayout(sheet, kind, is_known)
    if layout.is_matrix and not columns:
        return _matrix(sheet, layout)
    if roles := layout.stated_roles(columns):
        roles = [IGNORED if role == "score" and not layout.scored else role for role in roles]
        numeric = [column for column, role in enumerate(roles) if role == "score"]
        many = [
            c for c, cells in layout.sample.items() if len(set(cells)) > _MOST_VALUES and not wanted(layout.name(c))
        ]
        textual = [c for c, role in enumerate(roles) if role != "score" and (role != IGNORED or c not in many)]
    else:
        numeric = [layout.score_column()] if layout.scored else []
        textual = [column for column in layout.sample if column not in numeric]
    lines, numbers, text = sheet.read(layout.first, layout.header, layout.width, numeric, textual)
    if kind == "list":
        roles = ["score" if column in numeric else IGNORED for column in range(layout.width)]
    roles = roles or layout.roles_by_form(text, numeric[0] if numeric else None)
    kept, marking = _bona_fide(layout, roles, text)
    if marking:
        lines, numbers, text = lines[kept], numbers[kept], {column: text[column].take(kept) for column in text}
    text = {column: cells for column, cells in text.items() if cells.names.any()}
    names = _names(path, lines, [(roles[column], cells) for column, cells in text.items() if roles[column] != IGNORED])
    further = {column: cells for column, cells in text.items() if roles[column] == IGNORED}
    target = None
    if "label" in names:
        target = _targets(path, names.pop("label"), lines)
        if not columns:
            _refuse_a_second_label(layout, roles.index("label"), target, further, numbers.T)
    elif "model_speaker" in names and "test_speaker" in names:
        target = names["model_speaker"].same_as(names["test_speaker"])
        if len(unsure := np.flatnonzero(target & names["test_speaker"].where(NOBODY.fullmatch))):
            raise InputError(
                f"{path} has {len(unsure):,} trial(s), from line {lines[unsure[0]]:,}, whose speakers are both "
                f"{names['test_speaker'].at(unsure[0])}, so they may be one person or two. Remove them, or add labels."
            )
    if kind == "trials" and not {"model", "test"} <= names.keys():
        raise layout.unclear("it does not name a model and a test in each trial")
    scores = [("".join(layout.header[c : c + 1]), values) for c, values in zip(numeric, numbers.T, strict=True)]
    conditions = {layout.name(column): cells for column, cells in further.items()}
    uses = {c: "condition" for c in further if wanted(layout.name(c))}
    uses |= {c: "attacks" for c in marking if roles[c] == IGNORED}
    reading = _reading(layout, [uses.get(column, role) for column, role in enumerate(roles)])
    return TrialFile(path, lines, names, target, scores, conditions, layout.preamble, reading, layout.notes)


def _bona_fide(layout: TrialLayout, roles: list[str], text: dict[int, TextColumn]) -> tuple[np.ndarray, list[int]]:
    """Which trials (n,) are not spoofed, and the columns that mark the others. Attacks are no kind of trial here."""
    found = {c: attacks(text[c], layout.name(c)) for c in text if roles[c] in ("label", "test_speaker", IGNORED)}
    spoofed = np.any([*found.values()], axis=0)
    if marking := [column for column in found if found[column].any()]:
        by = " and ".join(map(layout.name, marking))
        if spoofed.all():
            raise InputError(f"{layout.path} holds only spoofed trials, by {by}. Give the bona fide trials.")
        layout.notes.append(
            f"{layout.path.name}: {spoofed.sum():,} of {len(spoofed):,} trials are spoofed, by {by}, and are left "
            "out. The figures are those of bona fide speech, and say nothing about attacks."
        )
    return ~spoofed, marking


def _names(path: Path, lines: np.ndarray, columns: list[tuple[str, TextColumn]]) -> dict[str, TextColumn]:
    """A column for each role. Columns of one role are joined, and a speaker stands in for a missing model or test."""
    names: dict[str, TextColumn] = {}
    for role, cells in columns:
        if role == "side":
            cells = TextColumn.of(map(str.upper, cells.names), cells.rows)
        elif not cells.names.all():
            line = lines[~cells.where(bool)][0]
            raise InputError(f"{path}, line {line:,}, has no {role}. Mend or remove it.")
        names[role] = names[role].joined(cells) if role in names else cells
    return {side: names[f"{side}_speaker"] for side in ("model", "test") if f"{side}_speaker" in names} | names


def _reading(layout: TrialLayout, roles: list[str]) -> str:
    taken = {role: " and ".join(layout.name(c) for c, each in enumerate(roles) if each == role) for role in roles}
    taken.pop(IGNORED, None)
    reading = describe_columns(layout.path, taken, (layout.name(c) for c in layout.sample if roles[c] == IGNORED))
    if title := layout.title_lines:
        reading += f" {len(title)} line(s) above the trials, from line {title[0]}, were taken for a title."
    return reading


def _matrix(sheet: Sheet, layout: TrialLayout) -> TrialFile:
    """A trial for each cell that holds a score, with the model from its row and the test from its column."""
    lines, scores, text = sheet.read(layout.first, layout.header, layout.width, range(1, layout.width), [0])
    rows, columns = np.nonzero(~np.isnan(scores))
    names = {"model": text[0].take(rows), "test": TextColumn.of(layout.header[1:], columns)}
    reading = f"{sheet.path.name}: a matrix of scores, with {len(scores):,} rows and {layout.width - 1:,} columns."
    found = [("", scores[rows, columns])]
    return TrialFile(sheet.path, lines[rows], names, None, found, {}, layout.preamble, reading, is_matrix=True)


def _targets(path: Path, labels: TextColumn, lines: np.ndarray) -> np.ndarray:
    meanings = [_LETTERS.get(name.lower(), truth(name)) for name in labels.names]
    if None in meanings:
        row = np.argmax(labels.rows == meanings.index(None))
        wrong = f"line {lines[row]:,}: {labels.at(row)[:60]!r}"
        raise InputError(f"{path}, {wrong} is not a label. Use target and nontarget, or 1 and 0.")
    if {"0", "-"} <= {name[0] for name in labels.names}:
        raise InputError(f"{path} has both 0 and -1 as labels, so one may mean unknown. Use only one of them.")
    return np.array(meanings, bool)[labels.rows]


def is_threshold(target: np.ndarray, scores: np.ndarray) -> bool:
    """Whether one threshold on scores (n,), or on distances, gives the labels (n,). Rounding may tie the two sides."""
    same, different = scores[target & np.isfinite(scores)], scores[~target & np.isfinite(scores)]
    if not len(same) or not len(different) or same.mean() == different.mean():
        return False
    return bool(same.min() >= different.max() or same.max() <= different.min())


def _refuse_a_second_label(
    layout: TrialLayout, label: int, target: np.ndarray, further: dict[int, TextColumn], scores: np.ndarray
) -> None:
    """Another column may hold the truth if it says target and nontarget, or if the label is just a threshold's."""
    decided = any(is_threshold(target, values) for values in scores)
    for column, cells in further.items():
        is_label = (
            len(cells.names) == 2 and are_labels(cells.names) and not DECISION.search(column_key(layout.name(column)))
        )
        if is_label and (cells.where(truth) != target).any() and (decided or are_trial_words(cells.names)):
            raise layout.either(label, column, "label")


def read_enrolments(path: Path, is_known: Test) -> tuple[dict[str, list[str]], str]:
    """Each model's segments, and how they were read: `model utt utt ...`, or `model [sex] segment[:side] [side]`."""
    sheet = open_sheet(path, lambda cell: bool(role_of(cell)), is_known)
    header, reading = [], f"{path.name}: a model from column 1, and its segments from the rest of the line."
    places: dict[str, int] = {}
    started = False
    enrolments: dict[str, list[str]] = defaultdict(list)
    for _, cells in sheet.rows():
        cells = cells[1:] if cells[0] == "#" and "model" in map(role_of, cells[1:2]) else cells
        found = {} if started else find_columns(cells, _ENROLMENT_HEADINGS)
        if {"model", "segment"} <= found.keys() and not is_known(cells[found["segment"]]):
            header, places, taken = cells, found, {role: cells[place] for role, place in found.items()}
            reading = describe_columns(path, taken, (cell for cell in cells if cell and cell not in taken.values()))
        if cells == header or sheet.is_comment(cells):
            continue
        model, *rest = ["".join(cells[place : place + 1]) for place in places.values()] or cells
        if len(rest) > 1 and SEXES.get(rest[0].lower()) and not is_known(rest[0]):
            rest = rest[1:]
        if len(rest) == 2 and rest[1].lower() in ("a", "b") and not is_known(rest[1]):
            rest = [f"{rest[0]}:{rest[1].upper()}"]
        elif "side" in places:
            rest = rest[:1]
        segments = [
            part
            for cell in map(from_cell, rest)
            for part in ([cell] if is_known(cell) else cell.replace(",", " ").split())
        ]
        started = started or any(map(is_known, segments or [model]))  # a title names nothing
        enrolments[from_cell(model)] += segments
    if not started:
        raise InputError(f"{path} names no recording of the corpus. Write `model segment ...` on each line.")
    return dict(enrolments), reading
