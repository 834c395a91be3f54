"""A table with a header, whose columns are asked for by what they hold."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from spkbench.corpus.tables.documents import check_held
from spkbench.corpus.tables.sheet import Row, Sheet, open_sheet
from spkbench.corpus.tables.vocabulary import Headings, column_key, find_columns
from spkbench.errors import InputError


@dataclass(frozen=True, eq=False)
class Table:
    path: Path
    cells: dict[str, list[str]]  # every column, by its heading as written; "column 3" if it has none of its own
    lines: list[int]  # of each row
    taken: dict[str, str]  # each column that was asked for and found, and its heading
    asked: tuple[str, ...]
    problems: list[str]  # each starts "line 3 ..."

    @property
    def unused(self) -> list[str]:
        """The headings of the other columns that hold anything."""
        return [heading for heading, cells in self.cells.items() if heading not in self.taken.values() and any(cells)]

    @cached_property
    def rows(self) -> list[tuple[int, dict[str, str]]]:
        """Each row's line, and its cell in each column that was asked for: "" where there is none."""
        columns = [
            self.cells[self.taken[name]] if name in self.taken else [""] * len(self.lines) for name in self.asked
        ]
        return [
            (line, dict(zip(self.asked, row, strict=True))) for line, *row in zip(self.lines, *columns, strict=True)
        ]


def describe_columns(path: Path, taken: Mapping[str, str], unused: Iterable[str]) -> str:
    """Tells the user which column was taken for what, and which were not used."""
    text = f"{path.name}: " + ", ".join(f"{name} from {heading}" for name, heading in taken.items()) + "."
    if rest := list(unused):
        text += f" Not used: {', '.join(rest[:12])}" + (f" and {len(rest) - 12:,} more." if rest[12:] else ".")
    return text


def read_table(path: Path, columns: Headings, required: Sequence[str]) -> Table:
    """The table under the first row that has the required columns, whatever the separator or titles above it.

    `columns` gives each column's accepted headings, as `column_key` spells them. Of several that are there, the
    earliest is taken, unless its column is empty.
    """

    def find_header(sheet: Sheet) -> Row | None:
        return next((row for row in sheet.headers() if set(required) <= find_columns(row[1], columns).keys()), None)

    known = {key for headings in columns.values() for key in headings}
    sheet = open_sheet(path, lambda cell: column_key(cell) in known, fits=find_header)
    if not (found := find_header(sheet)):
        starts = f" It starts: {' | '.join(sheet.top[0][1])[:150]}." if sheet.top else ""
        raise InputError(
            f"{path} has no header with the columns {' and '.join(required)}.{starts} Add a row of column names, "
            "separated by commas, semicolons or tabs."
        )
    first, header = found
    problems: list[str] = []
    rows = []
    for row in sheet.body((row for row in sheet.rows() if row[0] > first), header, len(header), faults=problems):
        rows.append(row)
        check_held(path, len(rows), len(rows) * len(header))
    lines, body = [line for line, _ in rows], [[cells[place] for _, cells in rows] for place in range(len(header))]
    filled = [heading if any(cells) else "" for heading, cells in zip(header, body, strict=True)]
    places, keys = find_columns(header, columns) | find_columns(filled, columns), [*map(column_key, header)]
    if twice := [header[place] for place in places.values() if keys.count(keys[place]) > 1]:
        raise InputError(f"{path} has more than one column named {twice[0]}. Keep one.")
    for place in places.values() if sheet.separator == "\t" else ():
        opened = (line for line, cell in zip(lines, body[place], strict=True) if cell.startswith('"'))
        problems += [f'line {line} opens a quote (") that is not closed' for line in opened]
    names = [
        name if name and header.index(name) == place else f"column {place + 1}" for place, name in enumerate(header)
    ]
    taken = {name: names[place] for name, place in places.items()}
    return Table(path, dict(zip(names, body, strict=True)), lines, taken, tuple(columns), problems)
