"""Workbooks and JSON, turned into comma-separated text with a line for each row."""

import json
import re
import unicodedata
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

from spkbench.corpus.tables.text import check_size
from spkbench.errors import InputError

MOST_ROWS, MOST_CELLS = 2_000_000, 30_000_000  # of a table that is held whole, at about 60 bytes a cell


def check_held(path: Path, rows: int, cells: int) -> None:
    if rows > MOST_ROWS or cells > MOST_CELLS:
        raise InputError(
            f"{path} has more than {MOST_ROWS:,} rows or {MOST_CELLS:,} cells, which is the limit for JSON, xlsx and "
            "lists of recordings. Give trials as plain text and vectors as npz, or use a subset."
        )


def _line(values: Iterable[Any]) -> str:
    """A list, such as an embedding, stays in one cell."""
    cells = (" ".join(map(str, v)) if isinstance(v, list) else "" if v is None else str(v) for v in values)
    line = ",".join('"' + cell.replace('"', '""') + '"' if cell else "" for cell in cells).rstrip(",")
    return unicodedata.normalize("NFC", re.sub(r"[\r\n\0]", " ", line)) + "\n"


def workbook_text(path: Path) -> list[str]:
    """Each visible sheet."""
    import openpyxl

    sheets, size, cells = [], 0, 0
    try:
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):  # of styles, which are not read
            check_size(path, sum(member.file_size for member in zipfile.ZipFile(file).infolist()))
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            for sheet in (sheet for sheet in book.worksheets if sheet.sheet_state == "visible"):
                sheet.reset_dimensions()  # some programs misstate them, and one stray cell would pad every row
                lines: list[str] = []
                for row in sheet.iter_rows():
                    check_held(path, len(lines), cells := cells + len(row))
                    lines.append(_line(map(_shown, row)) if row else "\n")
                    if row:  # cells can share one long text
                        check_size(path, size := size + len(lines[-1]))
                sheets.append("".join(lines).rstrip("\n") + "\n")
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror or error}. Check its name.") from error
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, SyntaxError) as error:
        raise InputError(f"{path} is not a readable xlsx workbook. Save it again, as xlsx or CSV.") from error
    return sheets


def _shown(cell: Any) -> Any:
    if type(cell.value) in (int, float) and float(cell.value).is_integer():
        padded = set(cell.number_format) == {"0"}  # the number 7, shown as 007
        return str(int(cell.value)).zfill(len(cell.number_format) if padded else 0)
    return cell.value


def json_text(path: Path, blocks: Iterable[str], is_heading: Callable[[str], bool]) -> str:
    """A header, then a line for each object: where it stood in JSON lines, else by its place."""
    parts, objects, cells = [], 0, 0
    for block in blocks:
        parts.append(block)
        check_held(path, objects := objects + block.count("{") + block.count("["), cells := cells + block.count(","))
    text = "".join(parts)
    decoder = json.JSONDecoder(parse_int=str, parse_float=str, object_pairs_hook=partial(_object, path))
    records: list[Any] = []
    try:
        if re.search(r"\}[ \t\n]*\n[ \t]*\{", text):  # objects with no comma between them
            for written in text.split("\n"):
                records.append(decoder.decode(written.strip() or "{}"))
        else:
            records = _records(decoder.decode(text), is_heading)
    except json.JSONDecodeError as error:
        line = len(records) + error.lineno
        raise InputError(f"{path}, line {line}, is not valid JSON ({error.msg}). Mend it.") from error
    except RecursionError as error:
        raise InputError(f"{path} is nested too deeply to be a table. Give one JSON object for each row.") from error
    for line, record in enumerate(records, 1):
        if not isinstance(record, dict):
            raise InputError(f"{path}: entry {line} is not a JSON object. Give one object for each row.")
        for name in [name for name, value in record.items() if isinstance(value, dict)]:  # such as a file and its cut
            record.update({f"{name}_{key}" if key in record else key: value for key, value in record.pop(name).items()})
    header = list(dict.fromkeys(name for record in records for name in record))
    check_held(path, 0, len(header) * len(records))
    return _line(header) + "".join(_line(map(record.get, header)) for record in records)


def _object(path: Path, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        twice = next(name for (name, _), first in zip(pairs, [*found, None], strict=False) if name != first)
        raise InputError(f"{path} has the name {twice!r} twice in one JSON object. Keep one.")
    return found


def _records(document: Any, is_heading: Callable[[str], bool]) -> list[Any]:
    if isinstance(document, list):
        return document
    values = list(document.values())
    if len(tables := [value for value in values if value and isinstance(value, list) and type(value[0]) is dict]) == 1:
        return tables[0]  # {"data": [...]}
    if not all(isinstance(value, dict | list) for value in values):
        return [document]
    if not any(map(is_heading, document)):  # by id, as SpeechBrain writes
        return [{"id": name} | (value if type(value) is dict else {"v": value}) for name, value in document.items()]
    rows: dict[Any, dict[str, Any]] = {}
    for name, column in document.items():  # as pandas writes
        for row, cell in column.items() if isinstance(column, dict) else enumerate(column):
            rows.setdefault(row, {})[name] = cell
    return list(rows.values())
