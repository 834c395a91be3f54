"""The one reader of tables: delimited text, xlsx or JSON, as columns with their line numbers.

Only the columns that the caller names become numbers, so `007`, `NA` and `1e3` stay what the user typed.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, islice, zip_longest
from pathlib import Path

import numpy as np
import pandas as pd

from spkbench.corpus.tables.columns import HashedCells, TextColumn, has_decimal_commas, parse_numbers
from spkbench.corpus.tables.documents import check_held, json_text, workbook_text
from spkbench.corpus.tables.text import LONGEST_LINE, NOTE_LINES, check_size, read_blocks
from spkbench.corpus.tables.vocabulary import SPREADSHEET_ERRORS, are_numbers, is_value
from spkbench.errors import InputError

BLANKS = " "  # as a separator, any run of spaces and tabs
_FENCE = "```"  # around a table that was copied from Markdown
_PRINTED_VECTOR = r"(\w+\()?\[+ *-?\d"
_GROUPED = re.compile(r"-?\d{1,3}(,\d{3})+\.\d+")
# Between tabs, as in Common Voice: a quotation mark that starts a cell, ends no note, and encloses nothing.
_MERE_QUOTE = re.compile(r'"(?<![^\t\n]")(?!(?<=\n")[\t\n])(?!(?:[^"\t]|"")*+"[\t\n])[^\t\n]*')
csv.field_size_limit(LONGEST_LINE)  # a cell may hold a whole vector
_read_csv = partial(pd.read_csv, header=None, dtype=object, na_filter=False, skipinitialspace=True, low_memory=False)

Row = tuple[int, list[str]]  # a line number from 1, and the cells
Test = Callable[[str], bool]


@dataclass(frozen=True, eq=False)
class Sheet:
    """A table whose head has been read, so that the caller can judge its layout before reading the rest, once."""

    path: Path
    separator: str
    head: str
    rest: Iterable[str] = ()
    first_line: int = 1  # the header made for JSON is line 0

    @cached_property
    def top(self) -> list[Row]:
        """The first rows that hold anything, without empty cells at their ends."""
        return list(islice(map(_trimmed, self._split(*next(self._blocks(0)))), 1000))

    def headers(self) -> Iterator[Row]:
        """The rows that may be a header, less the `#` that NumPy puts before one."""
        for line, cells in self.top[:60]:
            yield line, cells[1:] if self.separator == BLANKS and cells[0] == "#" and cells[1:] else cells

    def names_over_numbers(self) -> Row | None:
        """A header of three names or more, if only numbers stand under them. The first column may name the rows."""
        rows = [row for row in self.top[:50] if not self.is_comment(row[1])]
        for place, (line, cells) in enumerate(rows[:-1]):
            columns = list(zip_longest(*(cells[1:] for _, cells in rows[place + 1 :])))
            if columns[2:] and len(cells) - len(columns) in (0, 1, 2) and not any(map(is_value, cells)):
                fits = all(are_numbers([*filter(None, column)]) for column in columns if any(column))
                return (line, cells if len(cells) > len(columns) else ["", *cells]) if fits else None
        return None

    def is_comment(self, cells: list[str]) -> bool:
        if not cells[0].startswith("#") or cells[0].startswith(SPREADSHEET_ERRORS):
            return cells[0].startswith(_FENCE)
        alone = self.separator == BLANKS and not cells[0].strip("#")
        return alone or not any(cells[1:]) or bool(re.match(r"#+\s", cells[0]))

    def rows(self) -> Iterator[Row]:
        """Every row that holds anything, of a list that is small enough to be held whole."""
        size = 0
        for number, row in enumerate(row for block in self._blocks(0) for row in self._split(*block)):
            check_held(self.path, number, size := size + len(row[1]))
            yield _trimmed(row)

    def read(
        self, first: int, header: list[str], width: int, numeric: Sequence[int], textual: Sequence[int]
    ) -> tuple[np.ndarray, np.ndarray, dict[int, TextColumn]]:
        """The line numbers (n,), the numbers (n, k) and the columns of text, of the rows from line `first` on."""
        sample = [cells[c] for line, cells in self.top if line >= first for c in numeric[:50] if c < len(cells)]
        commas = has_decimal_commas(self.path, sample)
        text = HashedCells(textual, slots=min(4 * len(self.head) + 1, 2**22))
        parts, size, last = [], 0, max(numeric) if len(numeric) > 1 else -1
        for line, block in self._blocks(first):
            check_size(self.path, size := size + (count := block.count("\n")) * width)  # short rows are padded
            cells = self._tidy_cells(block, header, width, last) if width < 100 else None
            if cells is not None and len(cells) == count:
                lines = np.arange(line, line + len(cells), dtype=np.int32)
            else:
                rows = list(self.body(self._split(line, block), header, width, last))
                lines = np.array([line for line, _ in rows], np.int32)
                cells = np.array([cells for _, cells in rows], object).reshape(-1, width)
            parts.append((lines, parse_numbers(self.path, cells[:, numeric], lines, commas)))
            text.add(cells)
        lines, numbers = map(np.concatenate, zip(*parts, strict=True))
        return lines, numbers, {column: text.pop(column) for column in textual}

    def body(
        self, rows: Iterable[Row], header: list[str], width: int, last: int = -1, faults: list[str] | None = None
    ) -> Iterator[Row]:
        """The rows, padded to `width`, less comments and repeats of the header.

        One that is wider, or stops before the column `last`, joins `faults` if that is given, and else raises.
        """
        heading = [*filter(None, header)]
        for line, cells in rows:
            if self.is_comment(cells) or [*filter(None, cells)] == heading:
                continue
            if len(cells) > last and not any(cells[width:]):
                yield line, cells[:width] + [""] * (width - len(cells))
                continue
            fault = f"line {line:,} has {len(cells):,} cells "
            fault += f"under {width:,} headings" if header else f"where the others have {width:,}"
            fault += " (quote a cell that holds a separator)" if len(cells) > width else ""
            if faults is None:
                raise InputError(f"{self.path}, {fault}. Mend or remove the line.")
            faults.append(fault)

    def _tidy_cells(self, block: str, header: list[str], width: int, last: int) -> np.ndarray | None:
        """The cells (n, width), if every row is plain. pandas is much faster on those, but skips empty lines."""
        try:
            cells = _read_csv(io.BytesIO(block.encode()), sep=self.separator).to_numpy()
        except ValueError:
            return None
        if cells.shape[1] < width or cells[:, width:].any() or _FENCE in block:
            return None
        starts = {*map(str.strip, cells[:, 0])} if header or "#" in block or not block.isascii() else set()
        if {"", *header[:1]} & starts or ("#" in block and any(cell.startswith("#") for cell in starts)):
            return None
        return cells[:, :width] if all(cells[:, 0]) and (last < 0 or all(cells[:, last])) else None

    def _blocks(self, first: int) -> Iterator[tuple[int, str]]:
        """The text from line `first` on, in which every quotation mark quotes; each block with its first line."""
        line = self.first_line
        for block in chain([self.head], self.rest):
            *above, block = block.split("\n", max(first - line, 0))
            if self.separator == BLANKS:
                block = block.replace("\t", " ").replace("\xa0", " ")
            if '"' in block and "# " in block:
                block = re.sub("(?m)^# .*", lambda comment: comment[0].replace('"', ""), block)
            if self.separator == "\t":
                block = _MERE_QUOTE.sub(lambda cell: '"' + cell[0].replace('"', '""') + '"', block)
            yield line + len(above), block
            line += len(above) + block.count("\n")

    def _split(self, first: int, block: str) -> Iterator[Row]:
        """The rows that hold anything."""
        reader = csv.reader(io.StringIO(block + "\n"), delimiter=self.separator, skipinitialspace=True)
        done, total = 0, block.count("\n")
        for cells in reader:
            if (used := reader.line_num - done) > 1 and (
                reader.line_num > total or used > NOTE_LINES or any(map(self._swallows_rows, cells))
            ):
                raise InputError(
                    f'{self.path}, line {first + done:,}, opens a quote (") that is not closed. Close or remove it.'
                )
            if any(cells := [*map(str.strip, cells)]):
                yield first + done, cells
            done += used

    def _swallows_rows(self, cell: str) -> bool:
        """A note or a printed vector may run over several lines; a quote left open takes in separators and all."""
        later = [line for line in cell.split("\n")[1:] if line.strip()]
        rows = self.separator == BLANKS or all(self.separator in line for line in later)
        return bool(later) and rows and not re.match(_PRINTED_VECTOR, cell)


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
        sheets = [sheet for text in workbook_text(path) if (sheet := Sheet(path, ",", text)).top]
        fits = fits or (lambda sheet: any(map(makes_sense, sheet.top[-1][1])))
        if len(fitting := [sheet for sheet in sheets if fits(sheet)]) > 1:
            raise InputError(f"{path} has {len(fitting)} sheets that could be the table. Keep one.")
        return (fitting or sheets or [Sheet(path, ",", "")])[0]
    blocks = read_blocks(path)
    head = next(blocks, "")
    if re.search(r'^\s*(\[\s*)?\{\s*"', head[:1000], re.MULTILINE):
        return Sheet(path, ",", json_text(path, chain([head], blocks), is_heading), first_line=0)
    return Sheet(path, _separator(head, is_heading, makes_sense, one_column), head, blocks)


def _trimmed(row: Row) -> Row:
    while not row[1][-1]:
        row[1].pop()
    return row


def usual_width(rows: Sequence[Sequence[str]]) -> tuple[int, int]:
    """The commonest length of a row, and how many have it. Later rows win a tie, since titles come first."""
    return Counter(map(len, reversed(rows))).most_common(1)[0] if rows else (0, 0)


def _separator(head: str, is_heading: Test, makes_sense: Test, one_column: bool) -> str:
    """The mark under which most headings, or else most cells, make sense. Blanks may also lie within cells."""
    if before := re.search(f'([\t;|,])"?{_PRINTED_VECTOR}', head[:5000]):  # its own commas and blanks would outvote it
        return before[1]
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
    if "\t" in marks and not headings(mark) and all("\t" in "".join(cells) for cells in rows[mark]):
        mark = "\t"  # no cell holds a tab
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
