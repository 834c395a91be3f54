"""The values that people write in lists of recordings: sexes, roles, times and paths."""

import difflib
import os
import re
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path

from spkbench.corpus.entries import ROLES, SEGMENT_COLUMNS, Entry, RecordingList, examples
from spkbench.corpus.tables import Table, column_key
from spkbench.corpus.tables.vocabulary import MANIFEST_HEADINGS, ROLE_WORDS, SEXES, SPREADSHEET_ERRORS
from spkbench.errors import InputError

LABELS = ("speaker", "session", "sex", "role", "model")  # any other label is a condition
DATE = re.compile(
    r"(?<!\d)((19|20)\d\d[-_./]?[01]\d[-_./]?[0-3]\d(\d{4}|\d{6})?|\d\d[-_./]\d\d[-_./](19|20)\d\d)(?!\d)"
)
_GROUPED = r"[1-9]\d{0,2},\d{3}"


def words_of(name: str) -> set[str]:
    """`CremaTrain`, `crema_train` and `crema-train-2` all have the words crema and train."""
    return {word.lower() for word in re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))}


def label_name(heading: str, is_condition: bool = False) -> str:
    """One of `LABELS` if the heading means it, or else a condition's name: `Speech Rate` gives speech_rate."""
    for label in () if is_condition else LABELS:
        if column_key(heading) in MANIFEST_HEADINGS[label]:
            return label
    name = re.sub(r"[\W_]+", "_", heading.lower()).strip("_")
    return f"listed_{name}" if name in (*LABELS, *SEGMENT_COLUMNS) else name


def set_labels(entry: Entry, labels: Mapping[str, str]) -> None:
    """Adds labels and conditions as they were written. One that contradicts what the entry has is an error."""
    for name, text in labels.items():
        value = {"sex": parse_sex, "role": parse_role}.get(name, parse_name if name in LABELS else str)(text)
        if name == "model":
            known = entry.models[0] if entry.models else ""
            entry.models = entry.models or ((value,) if value else ())
        elif name in LABELS:
            known = "" if name == "speaker" and entry.anonymous else getattr(entry, name)
            setattr(entry, name, known or value)
        else:
            known = entry.conditions.get(name, "")
            entry.conditions[name] = known or value
        if known and value and known != value:
            raise InputError(f"{name} is given as both {known} and {value}.")
    entry.anonymous &= "speaker" not in labels
    if entry.role not in ("enrol", ""):
        entry.models = ()


def settle_sexes(table: Table, listing: RecordingList) -> None:
    """In a column that names both women and men, other answers mean unknown, unless they look misspelt."""
    cells = table.cells[table.taken["sex"]] if "sex" in table.taken else []
    meanings = {text: SEXES.get(column_key(text)) for text in set(cells)}
    others = {text for text, sex in meanings.items() if sex == "" and text}
    if {"f", "m"} <= set(meanings.values()):
        unknown = (text for text, sex in meanings.items() if sex is None)
        others |= {text for text in unknown if not difflib.get_close_matches(text.lower(), ("female", "male"), 1, 0.7)}
    if others:
        cells[:] = ["" if text in others else text for text in cells]
        listing.reading.append(f"In {table.path.name}, sex is taken as unknown where it is {examples(sorted(others))}.")


def parse_name(text: str) -> str:
    """Blanks that look alike, or cannot be seen, must not make two speakers of one."""
    if text in SPREADSHEET_ERRORS:
        raise InputError(f"{text} is a spreadsheet's error, not a name.")
    return " ".join(re.sub("[\u200b\u200e\u200f\u2060\ufeff]", "", text).split())


def parse_sex(text: str) -> str:
    if (sex := SEXES.get(column_key(text))) is None:
        raise InputError(f"sex is {text!r}; write f, m or nothing.")
    return sex


def parse_role(text: str) -> str:
    if (role := ROLE_WORDS.get(text.lower())) is None:
        raise InputError(f"role is {text!r}; the choices are {', '.join(ROLES)}.")
    return role


def has_decimal_commas(times: Sequence[str]) -> bool:
    return any(re.fullmatch(r"[\d:]*,\d+", text) and not re.fullmatch(_GROUPED, text) for text in times)


def parse_time(name: str, text: str, decimal_commas: bool = False, may_be_open: bool = False) -> float | None:
    """A number from `12.5`, `12,5` or `0:00:12.5`. None for an empty cell, or for -1 if the time `may_be_open`."""
    text = unicodedata.normalize("NFKC", text).removeprefix("+")
    if not text or (may_be_open and re.fullmatch(r"-1([.,]0*)?", text)):
        return None
    if re.fullmatch(_GROUPED, text) and not decimal_commas:
        raise InputError(f"{name} is {text!r}; write {text.replace(',', '.')} or {text.replace(',', '')}.")
    plain = text.replace(",", "" if "." in text and text.find(",") < text.find(".") else ".")
    if not re.fullmatch(r"(\d{1,6}:){0,2}(\d{1,12}(\.\d*)?|\.\d+)([eE][-+]?\d\d?)?", plain):
        raise InputError(f"{name} is {text!r}; write a time in seconds, such as 12.5.")
    return sum(float(part) * 60**power for power, part in enumerate(reversed(plain.split(":"))))


def locate(paths: Sequence[str], folders: Sequence[Path]) -> list[str]:
    """Absolute paths. Relative ones all start from the first of `folders` in which most of a sample are found."""
    sample = paths[:: len(paths) // 50 + 1]
    base = max(map(str, folders), key=lambda folder: sum(os.path.lexists(_spelling(folder, path)) for path in sample))
    return [path and _spelling(base, path) for path in paths]


def _spelling(folder: str, path: str) -> str:
    """Lists travel between systems, which differ in their slashes and in how they store accents."""
    given = os.path.join(folder, os.path.expanduser(path))  # noqa: PTH111, PTH118  (Path is slow by the million)
    if given.isascii() and "\\" not in given:
        return given
    forward = os.path.join(folder, path.replace("\\", "/"))  # noqa: PTH118
    decomposed = os.path.join(folder, unicodedata.normalize("NFD", path.replace("\\", "/")))  # noqa: PTH118
    return next(filter(os.path.lexists, (given, forward, decomposed)), given)
