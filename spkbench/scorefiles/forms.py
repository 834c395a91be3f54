"""What the columns of a score file or a key mean: by the user's word, by the header, or by a toolkit's known form."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce
from pathlib import Path
from typing import Literal

import numpy as np

from spkbench.errors import InputError
from spkbench.results.trial_files import SCORE_PREFIX, from_cell
from spkbench.scorefiles.cells import Text, is_number, truth
from spkbench.scorefiles.layout import ROLES, Layout, preference, role_of
from spkbench.scorefiles.sheet import Sheet, read_sheet

# "list" holds the scores of one kind of trial, so it needs neither names nor labels.
Kind = Literal["scores", "key", "list"]
IGNORED = "-"


@dataclass(frozen=True, eq=False)
class Listing:
    """The n trials of one file."""

    sheet: Sheet
    scores: list[tuple[str, np.ndarray]]  # the heading, if any, and the scores (n,) of each system
    target: np.ndarray | None  # (n,)
    names: dict[str, Text]  # by role: model, test, side and the speakers, as far as the file has them
    roles: list[str]  # by column

    def __len__(self) -> int:
        return len(self.sheet.lines)

    @property
    def path(self) -> Path:
        return self.sheet.path

    def example(self, row: int | np.integer) -> str:
        names = " ".join(self.names[role].at(row) for role in ("model", "test") if role in self.names)
        return f"line {self.sheet.lines[row]:,}" + (f" ({names})" if names else "")


def read_listing(path: Path, kind: Kind, columns: str | Sequence[str] | None = None) -> Listing:
    given = _parsed(columns, kind) if columns else None
    sheet = read_sheet(path, partial(_choose, path, kind, given), bare_scores=kind == "list")
    roles = _stated_roles(path, sheet.layout, kind, given) or _roles_by_form(sheet, kind)
    header = sheet.layout.header or [""] * len(roles)
    own = any(heading.startswith(SCORE_PREFIX) for heading in header)

    names = {}
    for role in ROLES:
        parts = [sheet.text[column] for column in sheet.text if roles[column] == role]
        if parts and not (role in ("model", "test") and own and list(parts[0].names) == [""]):
            for part in parts:
                if len(blank := np.flatnonzero(part.names == "")) and role != "side":
                    raise sheet.fault(np.argmax(part.rows == blank[0]), f"it has no {role}. Mend or remove the line.")
            text = reduce(Text.joined, parts)
            names[role] = Text.of(list(map(from_cell, text.names)), text.rows) if own else text
    target = None
    if "label" in names:
        target = _labels(sheet, names.pop("label"))
    elif "model_speaker" in names and "test_speaker" in names:
        target = names["model_speaker"].same_as(names["test_speaker"])
    for side in ("model", "test"):
        if side not in names and f"{side}_speaker" in names:
            names[side] = names[f"{side}_speaker"]
    return Listing(sheet, [(header[column], scores) for column, scores in sheet.numbers.items()], target, names, roles)


def _option(kind: Kind) -> str:
    return "--key-columns" if kind == "key" else "--columns"


def _unclear(path: Path, layout: Layout, kind: Kind, problem: str) -> InputError:
    first = " | ".join(cells[0][:40] for cells in list(layout.sample.values())[:12])
    example = "model,test,label" if kind == "key" else "model,test,score"
    return InputError(
        f"{path}: {problem}. Its {layout.width} column(s) start: {first}. Name each in order, as in "
        f"`{_option(kind)} {example}`, from {', '.join(ROLES)}, and {IGNORED} for one to ignore."
    )


def _parsed(columns: str | Sequence[str], kind: Kind) -> list[str]:
    words = [word.strip() for word in (columns.split(",") if isinstance(columns, str) else columns)]
    roles = [IGNORED if word in (IGNORED, "") else role_of(word) or word for word in words]
    if unknown := [role for role in roles if role not in (*ROLES, IGNORED)]:
        raise InputError(f"{_option(kind)} has {unknown[0]!r}; the choices are {', '.join(ROLES)} and {IGNORED}.")
    if roles.count("label") > 1 or (kind != "key" and "score" not in roles):
        raise InputError(f"{_option(kind)} is {','.join(words)}; scores need a score column, and one label at most.")
    return roles


def _choose(path: Path, kind: Kind, given: list[str] | None, layout: Layout) -> tuple[list[int], list[int]]:
    if roles := _stated_roles(path, layout, kind, given):
        numeric = [column for column, role in enumerate(roles) if role == "score"]
        textual = [column for column, role in enumerate(roles) if role not in ("score", IGNORED)]
    elif len(layout.sample) > 5:
        raise _unclear(path, layout, kind, "no known form has so many columns without a header")
    else:
        numeric = [] if kind == "key" else [_score_column(path, layout, kind, list(layout.sample))]
        textual = [column for column in layout.sample if column not in numeric]
    return [] if kind == "key" else numeric, [] if kind == "list" else textual


def _stated_roles(path: Path, layout: Layout, kind: Kind, given: list[str] | None) -> list[str] | None:
    if given:
        if not max(layout.sample) < len(given) <= layout.width:
            raise _unclear(path, layout, kind, f"{_option(kind)} names {len(given)} columns")
        return given + [IGNORED] * (layout.width - len(given))
    if layout.header is None:
        return None
    header = layout.header
    roles = [role_of(heading) or IGNORED for heading in header]
    for role in set(roles) - {"score", IGNORED}:
        rivals = sorted((c for c in range(len(roles)) if roles[c] == role), key=lambda c: preference(header[c]))
        if role == "label" and len(rivals) > 1:
            rivals = [c for c in rivals if _are_labels(layout.sample.get(c, [""]))] or rivals
        if len(rivals) > 1 and (role == "label" or preference(header[rivals[0]]) == preference(header[rivals[1]])):
            raise _unclear(path, layout, kind, f"both {header[rivals[0]]} and {header[rivals[1]]} may be the {role}")
        roles = [IGNORED if each == role and column != rivals[0] else each for column, each in enumerate(roles)]
    if kind != "key" and "score" not in roles:
        unnamed = [column for column in layout.sample if roles[column] == IGNORED and _is_fractional(layout, column)]
        if len(unnamed) != 1:
            raise _unclear(path, layout, kind, "no heading says which column is the score")
        roles[unnamed[0]] = "score"
    unnamed = [column for column in layout.sample if roles[column] == IGNORED and header[column]]
    # Two unknown headings, such as wav_a and wav_b, may be conditions and not names. A join will show if they are.
    if len(unnamed) == 2 and not {"model", "test"} & set(roles) and (kind == "key" or "label" not in roles):
        roles[unnamed[0]], roles[unnamed[1]] = "model", "test"
    return roles


def _are_labels(cells: Sequence[str] | np.ndarray) -> bool:
    return all(truth(cell) is not None for cell in cells)


def _is_numeric(layout: Layout, column: int) -> bool:
    cells = layout.sample[column]
    return 2 * sum(map(is_number, cells)) > len(cells)


def _is_fractional(layout: Layout, column: int) -> bool:
    cells = layout.sample[column]
    return _is_numeric(layout, column) and not _are_labels(cells) and any(re.search(r"[.,]|\de-", c) for c in cells)


def _score_column(path: Path, layout: Layout, kind: Kind, columns: list[int]) -> int:
    """The one column of numbers or, where names and labels are numbers too, the one with fractions."""
    numeric = [column for column in columns if _is_numeric(layout, column)]
    unlike_labels = [column for column in numeric if not _are_labels(layout.sample[column])]
    for found in (numeric, [column for column in numeric if _is_fractional(layout, column)], unlike_labels):
        if len(found) == 1:
            return found[0]
    if not numeric:
        raise _unclear(path, layout, kind, "no column holds numbers, so there are no scores")
    choices = " or ".join(str(column + 1) for column in unlike_labels or numeric)
    raise _unclear(path, layout, kind, f"the score may be column {choices}")


def _roles_by_form(sheet: Sheet, kind: Kind) -> list[str]:
    """The roles in a file without a header, judged from all of its lines."""
    roles = ["score" if column in sheet.numbers else IGNORED for column in range(sheet.layout.width)]
    columns, text = list(sheet.text), list(sheet.text.values())
    unclear = partial(_unclear, sheet.path, sheet.layout, kind)
    score_is_last = bool(sheet.numbers and columns) and min(sheet.numbers) > columns[-1]
    labels = [place for place, column in enumerate(text) if _mostly_labels(column)]
    # Names may be 0 and 1 as well, but hardly "target".
    worded = [place for place in labels if not all(map(is_number, text[place].names))]
    labels = worded or labels

    if len(text) == 4 and score_is_last:
        if {name.lower() for name in text[0].names} <= {"m", "f"} and set(text[2].names) <= set("01tfTF"):
            form = [IGNORED, "model", IGNORED, "test"]  # ALIZE: its third column is a decision, not the truth
        elif text[0].same_as(text[2]).any():
            form = ["model_speaker", "model", "test_speaker", "test"]  # bob
        else:
            raise unclear("five columns are neither ALIZE's form nor bob's with any target trial")
    elif len(text) == 3 and score_is_last and not worded and text[0].same_as(text[1]).any():
        if labels:
            raise unclear(f"column {columns[labels[0]] + 1} may hold labels, or names in bob's form")
        form = ["model_speaker", "test_speaker", "test"]  # bob
    elif kind != "key" and len(text) in (0, 2) and not worded:
        form = ["model", "test"][: len(text)]  # Kaldi, VoxSRC
    elif len(labels) == 1 and (len(text) <= 3 or labels[0] == 2):
        sides = iter(["test"] if len(text) == 2 else ["model", "test"])
        form = ["label" if place == labels[0] else next(sides, IGNORED) for place in range(len(text))]
    elif kind != "key" and len(text) == 1:
        form = ["test"]
    elif len(labels) > 1:
        raise unclear(f"the label may be column {' or '.join(str(columns[place] + 1) for place in labels)}")
    else:
        raise unclear("no column holds labels such as target and nontarget, or 1 and 0, in a known place")
    for column, role in zip(columns, form, strict=True):
        roles[column] = role
    return roles


def _mostly_labels(text: Text) -> bool:
    """Mostly, so that a mistyped label is reported as that."""
    if len(text.names) > 20:
        return False
    known = np.array([truth(name) is not None for name in text.names])
    numbered = any(name.isdigit() for name in text.names[~known])
    return not numbered and bool(known[text.rows].mean() > 0.5)


def _labels(sheet: Sheet, text: Text) -> np.ndarray:
    letters = {"t": True, "y": True, "f": False, "n": False}
    meanings = [letters.get(name.lower(), truth(name)) for name in text.names[:100]]
    if None in meanings:
        row = np.argmax(text.rows == meanings.index(None))
        raise sheet.fault(row, f"{text.at(row)[:60]!r} is not a label. Use target and nontarget, or 1 and 0.")
    if {"0", "-1"} <= set(text.names):
        raise InputError(f"{sheet.path} has both 0 and -1 as labels, so one may mean unknown. Use only one of them.")
    return np.array([letters.get(name.lower(), truth(name)) for name in text.names], bool)[text.rows]
