"""How a text table is laid out, judged from its first lines: the separator, any title, and the header."""

import csv
import re
from collections import Counter
from dataclasses import dataclass

from spkbench.results.trial_files import SCORE_PREFIX
from spkbench.scorefiles.cells import DECIMAL_COMMA, is_number, truth

SPACES = " "
_THOUSANDS = re.compile(r"-?\d{1,3}(,\d{3})+\.\d+")

# Headings by role, without case or punctuation. Where a table has several for a side, the first here wins.
_HEADINGS = {
    "score": "score scores llr similarity cosine distance",
    "label": "target label labels targettype istarget truth groundtruth key same samespeaker ytrue",
    "model": "model modelid enrol enroll enrolid enrollid enrolment enrollment enrolmentid enrollmentid reference "
    "utt1 file1 path1 bioreftemplateid biorefreferenceid",
    "test": "test testid segment segmentid probe utt2 file2 path2 probetemplateid probekey",
    "side": "side",
    "model_speaker": "modelspeaker enrolspeaker enrollspeaker speaker1 spk1 claimedid biorefsubjectid",
    "test_speaker": "testspeaker speaker2 spk2 realid probesubjectid",
}
ROLES = tuple(_HEADINGS)
_ROLE_OF = {heading: role for role, headings in _HEADINGS.items() for heading in headings.split()}


def role_of(heading: str) -> str | None:
    if heading.lower().startswith(SCORE_PREFIX) or re.fullmatch(r"score[_. ].+|.+[_. ]score", heading.lower()):
        return "score"
    return _ROLE_OF.get(_bare(heading))


def preference(heading: str) -> int:
    return list(_ROLE_OF).index(_bare(heading))


def _bare(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.lower())


@dataclass(frozen=True)
class Layout:
    separator: str
    width: int
    first_row: int  # lines before the data
    header: list[str] | None
    skipped: list[int]  # numbers of the lines above the data that are neither blank, comments nor the header
    sample: dict[int, list[str]]  # the first cells of each column that has any


def find_layout(lines: list[str], *, bare_scores: bool = False, names_only: bool = False) -> Layout | None:
    """None if no line holds data.

    With `bare_scores`, a line like 0,5 is one number and not two. With `names_only`, data needs no score or label.
    """
    filled = {place: line for place, line in enumerate(lines) if line.strip(' \t,;"')}
    body = [line for line in filled.values() if not _is_comment(line)] or list(filled.values())
    if not body:
        return None
    separator = _separator(body, bare_scores)
    rows = {place: _split(line, separator) for place, line in filled.items()}
    width = _usual([len(_split(line, separator)) for line in body])[0]
    usual_filled = _usual([sum(map(bool, row)) for row in rows.values()])[0]

    def holds_data(row: list[str]) -> bool:
        if names_only:
            return len(row) == width
        if _is_header(row) or not any(is_number(cell) or truth(cell) is not None for cell in row):
            return False
        return len(row) == width and 2 * sum(map(bool, row)) >= usual_filled

    data = [place for place, row in rows.items() if holds_data(row)]
    # A name may start with #, but then it is not just the first lines that do.
    first = next((place for place in data if not re.match(r"#+(\s|$)", lines[place])), None)
    if first is None:
        first = next((place for place, row in rows.items() if not _is_header(row) and len(row) == width), None)
    if first is None:
        return None
    header, top = _header(lines, [place for place in rows if place < first], [rows[row] for row in data], separator)
    # A damaged first row is no title: it lies under the header, or shares a name with the rows below it.
    for place in reversed([place for place in rows if top < place < first and not _is_comment(lines[place])]):
        if header or (len(rows[place]) == width and any(_share_a_cell(rows[place], rows[row]) for row in data)):
            first = place
    below = [row for place, row in rows.items() if place >= first and len(row) == width]
    sample = {column: cells for column in range(width) if (cells := [row[column] for row in below if row[column]])}
    skipped = [place + 1 for place in rows if place < first and place != top and not _is_comment(lines[place])]
    return Layout(separator, width, first, header, skipped, sample)


def _header(lines: list[str], above: list[int], data: list[list[str]], separator: str) -> tuple[list[str] | None, int]:
    """The line above the data that names most of its columns, and its place; or None and -1."""
    found: list[tuple[int, int, list[str] | None]] = [(0, -1, None)]
    for place in above:
        comment = _is_comment(lines[place])
        cells = _split(lines[place].lstrip("# ") if comment else lines[place], separator)
        roles = [role for cell in cells if (role := role_of(cell))]
        width = len(data[0]) if data else len(cells)
        if len(cells) == width - 1 and len(roles) > 1:  # R gives its column of row numbers no heading
            cells = ["", *cells] if all(row[0].isdigit() for row in data) else [*cells, ""]
        if len(cells) == width and (len(roles) > 1 or (not comment and roles in (["score"], ["label"]))):
            found.append((len(roles), place, cells))
    _, place, header = max(found)
    return header, place


def _share_a_cell(first: list[str], second: list[str]) -> bool:
    return any(cell and cell == other for cell, other in zip(first, second, strict=True))


def _is_comment(line: str) -> bool:
    return line.startswith("#")


def _is_header(row: list[str]) -> bool:
    roles = {role_of(cell) for cell in row if truth(cell) is None} - {None}
    return bool(roles) and not any(map(is_number, row)) and (len(roles) > 1 or bool(roles & {"score", "label"}))


def _split(line: str, separator: str) -> list[str]:
    if separator == SPACES:
        line = line.replace("\t", " ").strip()
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]


def _usual(values: list[int]) -> tuple[int, int]:
    """The commonest value and its count. Later lines win a tie, since titles come first."""
    return Counter(reversed(values)).most_common(1)[0]


def _needs_more_cells(line: str) -> bool:
    cells = _split(line, "\t")
    return len(cells) == 2 < len(line.split()) or not any(is_number(cell) or truth(cell) is not None for cell in cells)


def _separator(lines: list[str], bare_scores: bool) -> str:
    spaced_width, spaced_count = _usual([len(_split(line, SPACES)) for line in lines])
    for separator in "\t;|,":
        width, count = _usual([len(_split(line, separator)) for line in lines])
        if width == 1:
            continue
        # Tabs and spaces are mixed if that gives the tidier table, or if tabs alone leave too few cells.
        if separator == "\t" and (spaced_count > count or (spaced_count == count and _needs_more_cells(lines[-1]))):
            return SPACES
        if separator == "," and (spaced_width > 1 or bare_scores):
            words = (word for line in lines[len(lines) // 2 :] for word in _split(line, SPACES) if "," in word)
            if all(DECIMAL_COMMA.fullmatch(word) or _THOUSANDS.fullmatch(word) for word in words):
                return SPACES
        return separator
    return SPACES
