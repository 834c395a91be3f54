"""Tables that are not delimited text, xlsx workbooks and JSON, as rows of text."""

import json
import unicodedata
import warnings
import zipfile
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from spkbench.errors import InputError

Row = tuple[int, list[str]]  # a line number from 1, and the cells


def workbook_rows(path: Path) -> list[list[Row]]:
    """The rows of each visible sheet."""
    import openpyxl

    try:
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):  # of styles, which are not read
            sheets = []
            for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
                sheet.reset_dimensions()  # some programs misstate them
                if sheet.sheet_state == "visible":
                    rows = [[_text(_shown(cell)) for cell in row] for row in sheet.iter_rows()]
                    width = max(map(len, rows), default=0)
                    sheets.append([(line, row + [""] * (width - len(row))) for line, row in enumerate(rows, 1)])
            return sheets
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror or error}. Check its name.") from error
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, SyntaxError) as error:
        raise InputError(f"{path} is not a readable xlsx workbook. Save it again, as xlsx or CSV.") from error


def _shown(cell: Any) -> Any:
    if type(cell.value) in (int, float) and float(cell.value).is_integer():
        padded = set(cell.number_format) == {"0"}  # the number 7, shown as 007
        return str(int(cell.value)).zfill(len(cell.number_format) if padded else 0)
    return cell.value


def _text(value: Any) -> str:
    return "" if value is None else unicodedata.normalize("NFC", str(value)).strip()


def json_rows(path: Path, text: str, is_heading: Callable[[str], bool]) -> list[Row]:
    """A header on line 0, then a row for each object: numbered by its line in JSON lines, else by its place."""
    decoder = json.JSONDecoder(parse_int=str, parse_float=str, object_pairs_hook=partial(_object, path))
    line = 0
    try:
        try:
            records = dict(enumerate(_records(decoder.decode(text), is_heading), 1))
        except json.JSONDecodeError as error:
            if error.msg != "Extra data":
                raise
            records = {}
            for line, written in enumerate(text.split("\n"), 1):
                if written.strip():
                    records[line] = decoder.decode(written)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {line or error.lineno}, is not valid JSON ({error.msg}). Mend it.") from error
    except RecursionError as error:
        raise InputError(f"{path} is nested too deeply to be a table. Give one JSON object for each row.") from error
    for line, record in records.items():
        if not isinstance(record, dict):
            raise InputError(f"{path}: entry {line} is not a JSON object. Give one object for each row.")
        for name in [name for name, value in record.items() if isinstance(value, dict)]:  # such as a file and its cut
            record.update({f"{name}_{key}" if key in record else key: value for key, value in record.pop(name).items()})
        for name in [name for name, value in record.items() if isinstance(value, list)]:  # such as an embedding
            record.update({f"{name}{place}": value for place, value in enumerate(record.pop(name))})
    header = list(dict.fromkeys(name for record in records.values() for name in record))
    if len(header) * len(records) > 50 * sum(map(len, records.values())):
        raise InputError(f"{path} is not a table: its objects have few fields in common. Give them the same fields.")
    return [(0, header), *((line, [_text(record.get(name)) for name in header]) for line, record in records.items())]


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
    columns = [value if isinstance(value, dict) else dict(enumerate(value)) for value in values]  # as pandas writes
    rows = dict.fromkeys(row for column in columns for row in column)
    return [{name: column.get(row) for name, column in zip(document, columns, strict=True)} for row in rows]
