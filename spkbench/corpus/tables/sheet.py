"""The one reader of tables: delimited text, xlsx or JSON, as cells of text with their line numbers.

Nothing here turns text into numbers, so `007`, `NA` and `1e3` stay what the user typed.
"""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np

from spkbench.corpus.tables.documents import Row, json_rows, workbook_rows
from spkbench.corpus.tables.text import NOTE_LINES, read_blocks
from spkbench.corpus.tables.vocabulary import NUMBER, SPREADSHEET_ERRORS, truth
from spkbench.errors import InputError

BLANKS = " "  # as a separator, any run of spaces and tabs
_TOP = 1000  # rows
_GROUPED = re.compile(r"-?\d{1,3}(,\d{3})+\.\d+")

Test = Callable[[str], bool]


@dataclass(frozen=True, eq=False)
class Sheet:
    """A table whose top has been read, so that the caller can judge its layout before reading the rest, once."""

    path: Path
    top: list[Row]  # the first rows that hold anything, without empty cells at their ends
    separator: str  # empty for a workbook or JSON
    parts: Iterable[str | list[Row]]

    def is_comment(self, cells: list[str]) -> bool:
        if not cells[0].startswith("#") or cells[0].startswith(SPREADSHEET_ERRORS):
            return False
        alone = self.separator == BLANKS and not cells[0].strip("#")
        return alone or not any(cells[1:]) or bool(re.match(r"#+\s", cells[0]))

    def rows(self) -> Iterator[Row]:
        """Every row that holds anything, without empty cells at its end."""
        for line, part in self._numbered(0):
            yield from _trimmed(_split(self.path, part, line, self.separator) if isinstance(part, str) else part)

    def blocks(
        self, first: int, header: list[str], width: int, least: int, faults: list[str] | None = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The line numbers (n,) and cells (n, width) from line `first` on, less empty rows, comments and headers.

        A row with more than `width` cells, or fewer than `least`, joins `faults` if that is given, and else raises.
        """
        for line, part in self._numbered(first):
            if isinstance(part, str):
                if (tidy := _tidy_cells(part, self.separator, header, width)) is not None:
                    yield np.arange(line, line + len(tidy), dtype=np.int32), tidy
                    continue
                part = list(_split(self.path, part, line, self.separator))
            lines, kept, heading = [], [], [*filter(None, header)]
            for line, cells in part:
                filled = [*filter(None, cells)]
                if line < first or not filled or filled == heading or self.is_comment(cells):
                    continue
                if len(cells) < least or any(cells[width:]):
                    fault = f"line {line:,} has {len(cells):,} cells "
                    fault += f"under {width:,} headings" if header else f"where the others have {width:,}"
                    fault += " (quote a cell that holds a separator)" if len(cells) > width else ""
                    if faults is None:
                        raise InputError(f"{self.path}, {fault}. Mend or remove the line.")
                    faults.append(fault)
                else:
                    lines.append(line)
                    kept += cells[:width] + [""] * (width - len(cells))
            yield np.array(lines, np.int32), np.fromiter(kept, object, len(kept)).reshape(len(lines), width)

    def _numbered(self, first: int) -> Iterator[tuple[int, str | list[Row]]]:
        line = 1
        for part in self.parts:
            if isinstance(part, str) and line < first:
                *above, part = part.split("\n", first - line)
                line += len(above)
            yield line, part
            line += part.count("\n") if isinstance(part, str) else 0


def open_sheet(
    path: Path,
    is_heading: Test = lambda _: False,
    is_known: Test = lambda _: False,
    fits: Callable[[Sheet], object] | None = None,
    one_column: bool = False,
) -> Sheet:
    """The table in a file. `is_heading` and `is_known` (for names) help to find the separator.

    `fits` picks a workbook's sheet. With `one_column`, a line such as 0,5 is one number and not two.
    """

    def makes_sense(cell: str) -> bool:
        return is_value(cell) or (bool(cell) and (is_known(cell) or all(map(is_known, cell.split(",")))))

    if path.suffix.lower() in (".xlsx", ".xlsm"):
        sheets = [sheet for rows in workbook_rows(path) if (sheet := _of_rows(path, rows)).top]
        fits = fits or (lambda sheet: any(map(makes_sense, sheet.top[-1][1])))
        if len(fitting := [sheet for sheet in sheets if fits(sheet)]) > 1:
            raise InputError(f"{path} has {len(fitting)} sheets that could be the table. Keep one.")
        return (fitting or sheets or [_of_rows(path, [])])[0]
    blocks = read_blocks(path)
    head = next(blocks, "")
    if re.search(r'^\s*(\[\s*)?\{\s*"', head[:1000], re.MULTILINE):
        return _of_rows(path, json_rows(path, head + "".join(blocks), is_heading))
    separator = _separator(path, head, is_heading, makes_sense, one_column)
    top = list(islice(_trimmed(_split(path, head, 1, separator)), _TOP))
    return Sheet(path, top, separator, chain([head], blocks))


def is_value(cell: str) -> bool:
    """Whether a cell is a number or a label."""
    return bool(NUMBER.fullmatch(cell)) or truth(cell) is not None


def usual_width(rows: Sequence[Sequence[str]]) -> tuple[int, int]:
    """The commonest length of a row, and how many have it. Later rows win a tie, since titles come first."""
    return Counter(map(len, reversed(rows))).most_common(1)[0] if rows else (0, 0)


def _of_rows(path: Path, rows: list[Row]) -> Sheet:
    return Sheet(path, list(islice(_trimmed(rows), _TOP)), "", [rows])


def _trimmed(rows: Iterable[Row]) -> Iterator[Row]:
    for line, cells in rows:
        if end := next((place for place in range(len(cells), 0, -1) if cells[place - 1]), 0):
            yield line, cells[:end]


def _separator(path: Path, head: str, is_heading: Test, makes_sense: Test, one_column: bool) -> str:
    """The mark under which most headings, or else most cells, make sense. Blanks may also lie within cells."""
    lines = [line[:5000] for line in head.split("\n", 200)[:200] if line.strip(' \t,;|"')]
    lines = [line for line in lines if not re.match("#+ ", line)] or lines
    rows = {mark: [_cells(line, mark)[:50] for line in lines] for mark in "\t;|, "}

    def headings(mark: str) -> int:
        most = max(sum(map(is_heading, cells)) for cells in rows[mark][:50])
        return most if most > 1 else 0

    def sense(mark: str) -> int:
        return sum(makes_sense(cell) for cells in rows[mark][-20:] for cell in cells)

    if not (marks := [mark for mark in "\t;|," if usual_width(rows[mark])[0] > 1]):
        return next((mark for mark in "\t;|," if lines and headings(mark) > headings(BLANKS)), BLANKS)
    mark = max(marks, key=lambda mark: (headings(mark), sense(mark)))
    (width, count), (spaced_width, spaced_count) = usual_width(rows[mark]), usual_width(rows[BLANKS])
    if headings(mark):
        return mark
    if mark == "," and (spaced_width > 1 or one_column):
        words = [word for cells in rows[BLANKS][len(lines) // 2 :] for word in cells if "," in word]
        if all(makes_sense(word) or _GROUPED.fullmatch(word) for word in words):
            return BLANKS
    if mark == "\t":  # mixed with spaces, if that gives the tidier table, or if tabs alone leave a name and a value
        too_few = width == 2 < spaced_width and spaced_count == count and sum(map(makes_sense, rows[mark][-1])) == 1
        if too_few or spaced_count > count:
            return BLANKS
    return BLANKS if sense(BLANKS) and not sense(mark) and spaced_count >= count else mark


def _cells(line: str, separator: str) -> list[str]:
    line = " ".join(line.split()) if separator == BLANKS else line
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]


def _split(path: Path, block: str, first: int, separator: str) -> Iterator[Row]:
    lines, place = block.split("\n"), 0
    while place < len(lines):
        cells, used = lines[place].split(None if separator == BLANKS else separator), 1
        if '"' in lines[place] and not lines[place].startswith("# "):
            if quoted := _quoted(lines[place : place + NOTE_LINES], separator):
                cells, used = quoted
            elif separator != "\t":  # between tabs, as in Common Voice, a quotation mark may be mere text
                raise InputError(
                    f'{path}, line {first + place:,}, opens a quote (") that is not closed. Close or remove it.'
                )
        yield first + place, [cell.strip() for cell in cells]
        place += used


def _quoted(lines: list[str], separator: str) -> tuple[list[str], int] | None:
    """The row that starts in the first of `lines`, and how many it takes; None if its quotes do not pair up."""
    lines, tabs = [" ".join(lines[0].split())] if separator == BLANKS else lines, separator == "\t"
    reader = csv.reader((line + "\n" for line in lines), delimiter=separator, skipinitialspace=True, strict=tabs)
    try:
        cells = next(reader)
    except csv.Error:
        return None
    if cells[-1].endswith("\n") and reader.line_num == len(lines):
        return None
    for cell in cells if tabs or reader.line_num > 1 else ():
        # A note may run over several lines; a quote left open swallows rows, separators and all.
        later = [line for line in cell.split("\n")[1:] if line.strip()]
        if (tabs and "\t" in cell) or (later and all(separator in line for line in later)):
            return None
    return cells, reader.line_num


def _tidy_cells(block: str, separator: str, header: list[str], width: int) -> np.ndarray | None:
    """What `_split` would give, several times faster, as (n, width); None unless every line is a plain full row."""
    if '"' in block:  # quotes around whole cells, as R writes them, can simply go
        parts, edged = block.split('"'), separator + block.replace("\n", separator)
        inside, paired = "".join(parts[1::2]), edged.count(separator + '"') == edged.count('"' + separator)
        if not paired or 2 * edged.count('"' + separator) != len(parts) - 1 or "" in parts[1:-1]:
            return None
        if separator in inside or "\n" in inside or (separator == BLANKS and inside.split() != [inside]):
            return None
        block = "".join(parts)
    count = block.count("\n")
    marked = block.replace("\n", f"{separator}\0{separator}")
    words = marked.split() if separator == BLANKS else marked.split(separator)[:-1]
    if not count or len(words) % count or (step := len(words) // count) <= width:
        return None
    if words[step - 1 :: step].count("\0") != count:
        return None
    padded = separator != BLANKS and (" " in block or not block.isascii() or (separator != "\t" and "\t" in block))
    cells = np.fromiter(map(str.strip, words) if padded else words, object, len(words)).reshape(count, step)
    if cells[:, width:-1].any() or ("#" in block and any(cell.startswith("#") for cell in cells[:, 0])):
        return None
    for row in ([""] * width * (separator != BLANKS), header):  # may an empty row, or the header again, be here?
        if row and all(cell in cells[:, place] for place, cell in enumerate(row)):
            return None
    return cells[:, :width]
