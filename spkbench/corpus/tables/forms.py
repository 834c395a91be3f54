"""What the columns of a trial list, key or score file mean: by the user's word, the header, or a toolkit's form."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Literal

import numpy as np

from spkbench.corpus.tables.columns import TextColumn
from spkbench.corpus.tables.sheet import BLANKS, Sheet, Test, usual_width
from spkbench.corpus.tables.vocabulary import (
    ATTACK_HEADING,
    DECISION,
    NO_ATTACK,
    NUMBER,
    TRIAL_HEADINGS,
    TRIAL_ROLE,
    TRIAL_WORDS,
    VAGUE_HEADINGS,
    are_numbers,
    column_key,
    is_spoof,
    is_value,
    role_of,
    truth,
)
from spkbench.errors import InputError

# A key must have labels, and trials need not. A list holds the scores of one kind of trial, so it needs no names.
Kind = Literal["scores", "key", "trials", "list"]
IGNORED = "-"
MOST_COLUMNS = 1000
FORMS = "`1 enrol test` (VoxCeleb), `model test target` (Kaldi) or `model segment side target` (NIST)"


class TrialLayout:
    """Where a file's trials start, and what each column holds."""

    def __init__(self, sheet: Sheet, kind: Kind, is_known: Test) -> None:
        self.path, self.kind, self.scored = sheet.path, kind, kind in ("scores", "list")
        self.option = "--key-columns" if kind == "key" else "--columns"
        rows = [(line, cells) for line, cells in sheet.top if not sheet.is_comment(cells)]
        self.width = usual_width([cells for _, cells in rows])[0]
        if self.width > MOST_COLUMNS:
            raise InputError(f"{self.path} has {self.width:,} columns; the limit is 1,000. Give one trial a line.")
        self.header, self.first = _find_start(sheet, self.width, is_known)
        self.notes: list[str] = []
        matrix = sheet.names_over_numbers() if kind == "scores" and not self.header else None
        self.is_matrix = bool(matrix) and not is_value(rows[-1][1][0])
        if matrix and self.is_matrix:
            self.first, self.header = matrix[0] + 1, matrix[1]
        above = [(line, cells) for line, cells in sheet.top if line < self.first - bool(self.header)]
        self.preamble = " ".join(cell for _, cells in above for cell in cells)
        self.title_lines = [line for line, cells in above if not sheet.is_comment(cells)]
        body = [cells for line, cells in rows if line >= self.first and cells != self.header]
        indexed = not self.header and self._skip_numbered_headings(body, [line for line, _ in rows])
        if not body:
            raise InputError(f"{self.path} is empty: 0 trials read, 0 matched. Check that it was written whole.")
        if not self.scored and any(column_key(cell) in TRIAL_WORDS for cell in body[0][2:4]):
            self.width = max(map(len, body))  # NIST's keys have any number of fields after the label
        self.width = len(self.header) or self.width
        columns = ([cell for cells in body if (cell := "".join(cells[c : c + 1]))] for c in range(self.width))
        self.sample = {column: cells for column, cells in enumerate(columns) if cells}
        if indexed and all(map(str.isdigit, self.sample.get(0, "-"))):
            del self.sample[0]

    def _skip_numbered_headings(self, body: list[list[str]], lines: list[int]) -> bool:
        """pandas heads columns without names 0, 1, ... Says whether a column of row names stands before them."""
        indexed = len(body) > 1 and not body[0][0]
        if len(body) < 2 or body[0][indexed:] != [*map(str, range(self.width - indexed))]:
            return False
        line = lines[-len(body)]
        start = f"Line {line} of {self.path.name} ({' '.join(body[0]).strip()})"
        columns = zip(*body[1:], strict=False)
        if indexed or any(not any(cell.lstrip("-").isdigit() for cell in cells) for cells in columns):
            self.notes.append(f"{start} was taken for the heading that pandas writes, and not for a trial.")
            self.first = line + 1
            del body[0]
        elif self.scored:
            self.notes.append(f"{start} was taken for a trial. If it is the heading that pandas writes, remove it.")
        return indexed

    def name(self, column: int) -> str:
        return "".join(self.header[column : column + 1]) or f"column {column + 1}"

    def unclear(self, problem: str) -> InputError:
        first = " | ".join(cells[0][:40] for cells in list(self.sample.values())[:12])
        remedy = (
            f"Name each in order, as in `{self.option} model,test,{'score' if self.scored else 'label'}`, from "
            f"{', '.join(TRIAL_HEADINGS)}, and {IGNORED} for one to ignore"
        )
        if self.kind == "trials":
            remedy = f"Write each trial as {FORMS}, or head the columns model, test and label"
        return InputError(f"{self.path}: {problem}. Its {self.width} column(s) start: {first}. {remedy}.")

    def stated_roles(self, given: str | Sequence[str] | None) -> list[str] | None:
        """Each column's role, by the user's word (`model,test,score`, or `label=actual`) or else by the header."""
        words = [word.strip() for word in (given.split(",") if isinstance(given, str) else given)] if given else []
        roles = [role_of(word.partition("=")[0]) or word.strip(IGNORED) or IGNORED for word in words]
        if unknown := set(roles) - {*TRIAL_HEADINGS, IGNORED}:
            raise InputError(f"{self.option} has {min(unknown)!r}; the choices are {', '.join(TRIAL_HEADINGS)} and -.")
        if roles.count("label") > 1:
            raise InputError(f"{self.option} names {roles.count('label')} labels. Name one.")
        if words and not all("=" in word for word in words):
            if not max(self.sample) < len(roles) <= self.width or (self.scored and "score" not in roles):
                raise self.unclear(f"{self.option} names {len(roles)} columns, {roles.count('score')} of them scores")
            return roles + [IGNORED] * (self.width - len(roles))
        keys, headings = [*map(column_key, self.header)], [word.partition("=")[2] for word in words]
        if absent := [heading for heading in headings if column_key(heading) not in keys]:
            raise self.unclear(f"no column is headed {absent[0]}")
        named = {keys.index(column_key(heading)): role for heading, role in zip(headings, roles, strict=True)}
        return self._roles_by_header(named, keys) if self.header else None

    def _roles_by_header(self, roles: dict[int, str], keys: list[str]) -> list[str]:
        headed = {column: role_of(heading) for column, heading in enumerate(self.header) if column not in roles}
        for role in [role for role in TRIAL_HEADINGS if role not in roles.values()]:
            rivals = [column for column in headed if headed[column] == role]
            if role in ("label", "side"):
                fits = are_labels if role == "label" else _are_sides
                rivals = [c for c in rivals if c in self.sample and fits(self.sample[c])] or [
                    c for c in rivals if c in self.sample and keys[c] not in VAGUE_HEADINGS
                ]
            if role == "score":  # ASVspoof's files have dashes for the scores that a system lacks
                rivals = [c for c in rivals if set(self.sample.get(c, "")) != {"-"}]
            elif len(rivals) > 1:
                first, second, *_ = sorted(rivals, key=lambda column: list(TRIAL_ROLE).index(keys[column]))
                if role == "label" or keys[first] == keys[second]:
                    raise self.either(min(first, second), max(first, second), role)
                rivals = [first]
            roles |= dict.fromkeys(rivals, role)

        def free() -> list[int]:
            unnamed = [c for c in self.sample if c not in roles and keys[c] and not ATTACK_HEADING.fullmatch(keys[c])]
            return [c for c in unnamed if not DECISION.search(keys[c])]

        if self.scored and "score" not in roles.values():
            if len(found := [column for column in free() if _are_fractions(self.sample[column])]) != 1:
                raise self.unclear("no heading says which column is the score")
            roles[found[0]] = "score"
        if not self.scored and "label" not in roles.values():  # labels under an unknown heading must not go unread
            fits = are_labels if self.kind == "key" else are_trial_words
            if len(found := [column for column in free() if fits(self.sample[column])]) > 1:
                raise self.either(found[0], found[1], "label")
            roles |= dict.fromkeys(found, "label")
        # Two unknown headings, such as wav_a and wav_b, may be conditions and not names. A join will show if they are.
        wanted = [role for role in ("model", "test") if role not in roles.values()]
        if len(free()) == len(wanted) and not (self.scored and {"label", "test_speaker"} & {*roles.values()}):
            roles |= dict(zip(free(), wanted, strict=True))
        return [roles.get(column, IGNORED) for column in range(self.width)]

    def either(self, first: int, second: int, role: str) -> InputError:
        remedy = "Remove one" if self.kind == "trials" else f"Name one, as in `{self.option} {role}=HEADING`"
        return InputError(f"{self.path}: both {self.name(first)} and {self.name(second)} may be the {role}. {remedy}.")

    def score_column(self) -> int:
        """Without a header: the one column of numbers or, where names and labels are numbers too, of fractions."""
        numeric = [column for column, cells in self.sample.items() if are_numbers(cells)]
        unlike_labels = [column for column in numeric if not are_labels(self.sample[column])]
        # A number with something around it, such as tensor([0.5]), is still the score, and is refused as one.
        others = [] if unlike_labels else [column for column in self.sample if column not in numeric]
        wrapped = [column for column in others if re.search(r"\d\.\d|[\[(]-?\d", self.sample[column][0])][-1:]
        for found in ([c for c in numeric if _are_fractions(self.sample[c])], wrapped, numeric, unlike_labels):
            if len(found) == 1:
                return found[0]
        if not numeric:
            raise self.unclear("no column holds numbers, so there are no scores")
        raise self.unclear(f"the score may be {' or '.join(map(self.name, (unlike_labels or numeric)[:4]))}")

    def roles_by_form(self, text: dict[int, TextColumn], score: int | None) -> list[str]:
        """The roles in a file without a header, judged from all of its lines."""
        columns, cells = list(text), list(text.values())
        score_is_last = score is not None and score > max(columns, default=score)
        labels = [column for column in columns if _mostly_labels(text[column])]
        # Names may be 0 and 1 as well, but hardly "target".
        worded = [column for column in labels if not all(map(NUMBER.fullmatch, text[column].names))]
        labels = [column for column in worded if are_trial_words(text[column].names)] or labels
        if len(cells) == 4 and score_is_last and _are_sexes(cells[0].names) and set(cells[2].names) <= set("01tfTF"):
            roles = {columns[1]: "model", columns[3]: "test"}  # ALIZE: its third column is a decision, not the truth
        elif len(cells) == 4 and score_is_last and not worded and cells[0].same_as(cells[2]).any():
            roles = dict(zip(columns, ("model_speaker", "model", "test_speaker", "test"), strict=True))  # bob
        elif len(cells) == 3 and score_is_last and not worded and cells[0].same_as(cells[1]).any():
            if labels:
                raise self.unclear(f"{self.name(labels[0])} may hold labels, or names in bob's form")
            roles = dict(zip(columns, ("model_speaker", "test_speaker", "test"), strict=True))
        else:
            if len(columns) == 2 and (self.kind == "trials" or (self.scored and not worded)):
                labels = []
            if len(labels) > 1:
                raise self.unclear(f"the label may be {' or '.join(map(self.name, labels))}")
            names = [column for column in columns if column not in labels]
            if labels and len(before := [column for column in names if column < labels[0]]) > 1:
                names = before  # what follows the label describes the trial
            if any(_has_bona_fide(text[column]) or attacks(text[column]).any() for column in labels + names[2:]):
                names = names[:2]  # ASVspoof's keys go on with the codec and the attack
            names = [column for column in names if not _has_bona_fide(text[column])]
            if len(names) > 2 and _are_sexes(text[names[1]].names):
                del names[1]  # NIST's index
            roles = dict.fromkeys(labels, "label")
            if len(names) == 3 and _are_sides(text[names[2]].names):
                roles[names.pop()] = "side"
            if len(names) > 2 or (self.kind == "key" and not labels):
                lacks = "" if labels else "no column holds labels such as target and nontarget, or 1 and 0, and "
                raise self.unclear(f"{lacks}the columns fit no known form (quote names that hold spaces)")
            roles |= dict(zip(names[::-1], ("test", "model"), strict=False))
        return ["score" if column == score else roles.get(column, IGNORED) for column in range(self.width)]


def _find_start(sheet: Sheet, width: int, is_known: Test) -> tuple[list[str], int]:
    """The header, if there is one, and the line on which the trials start."""
    rows = {tuple(cells) for _, cells in sheet.top}
    seen = Counter(cell for cells in rows for cell in set(cells))
    shapes = Counter(shape for cells in rows for shape in set(map(_shape, cells)))
    # Over a column of ones and zeros, "target" is a heading and not a label.
    labels = {cell.lower() for cell in seen if truth(cell) is not None}
    coded = len(labels) > 2 and len(labels - {"1", "0", "-1", "true", "false"}) == 1
    header: list[str] = []
    most = after = 0
    for line, written in sheet.top:
        comment = sheet.is_comment(written)
        cells = written[1:] if comment and written[0] == "#" else written
        # Names recur, or others like them do, and so a recording called utt1 is told from the heading.
        fresh = [cell for cell in cells if shapes[_shape(cell)] == 1 or not cell]
        words = [cell for cell in fresh if truth(cell) is None or (coded and fresh == cells)]
        roles = {role_of(word) for word in words if not is_known(word)} - {None}
        if len(cells) == width - 1 and len(roles) > 1:  # R gives its column of row numbers no heading
            cells = ["", *cells] if sheet.top[-1][1][0].isdigit() else [*cells, ""]
        fits = len(cells) == width or (len(cells) > width and sheet.separator != BLANKS)
        telling = len(roles) > 1 or (roles & {"score", "label"} and not comment)
        if fits and telling and not any(map(NUMBER.fullmatch, cells)):
            header, most, after = max((header, most, after), (cells, len(roles), line + 1), key=lambda found: found[1])
        elif not comment and (
            any(map(is_known, cells))
            or (len(cells) == width and any(map(is_value, cells)))
            or (not header and len(cells) > 1 and any(seen[cell] > 1 for cell in cells if cell))  # a damaged trial
        ):
            return header, after if header else line
    return header, after


def _shape(cell: str) -> str:
    return re.sub(r"\d+", "0", cell)


def are_labels(cells: Collection[str]) -> bool:
    return all(truth(cell) is not None or is_spoof(cell) for cell in cells) and not all(map(is_spoof, cells))


def are_trial_words(cells: Collection[str]) -> bool:
    return are_labels(cells) and all(column_key(cell) in TRIAL_WORDS or is_spoof(cell) for cell in cells)


def attacks(text: TextColumn, heading: str = "") -> np.ndarray:
    """Which trials (n,) a column calls spoofed: by its heading, or by words such as spoof and bonafide."""
    if ATTACK_HEADING.fullmatch(column_key(heading)) or (_has_bona_fide(text) and not are_labels(text.names)):
        return text.where(lambda cell: column_key(cell) not in (*NO_ATTACK, *TRIAL_WORDS))
    return text.where(is_spoof)


def _has_bona_fide(text: TextColumn) -> bool:
    return len(text.names) < 100 and "bonafide" in map(column_key, text.names)


def _are_sexes(cells: Collection[str]) -> bool:
    return all(cell.lower() in ("m", "f", "male", "female") for cell in cells)


def _are_sides(cells: Collection[str]) -> bool:
    return all(cell.lower() in ("a", "b") for cell in cells)


def _are_fractions(cells: Sequence[str]) -> bool:
    return are_numbers(cells) and not are_labels(cells) and any(re.search(r"[.,]|\de-", cell) for cell in cells)


def _mostly_labels(text: TextColumn) -> bool:
    """Mostly, so that a mistyped label is reported as that."""
    if len(text.names) > 20 or any(name.isdigit() and truth(name) is None for name in text.names):
        return False
    known = text.where(lambda name: truth(name) is not None)
    return bool(known.any() and (known | text.where(is_spoof)).mean() > 0.5)
