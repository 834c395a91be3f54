"""Users' files as text: UTF-8, or UTF-16 with its byte-order mark; gzipped or not; with accents composed."""

import gzip
import io
import itertools
import unicodedata
import zlib
from collections.abc import Iterator
from pathlib import Path

import webencodings

from spkbench.errors import InputError

MOST_LINES = 20_000_000
MOST_BYTES = 4 * 2**30
LONGEST_LINE = 50_000_000  # characters; a JSON document may be one line
BLOCK = 1_000_000  # characters
NOTE_LINES = 300  # the most that a quoted cell may run over
# Files that are given for tables or vectors, and are not read.
OTHER_FORMATS = {".mat": "MATLAB", ".pkl": "Python pickle", ".pickle": "Python pickle", ".joblib": "Python pickle"}
OTHER_FORMATS |= {".pt": "PyTorch", ".pth": "PyTorch", ".safetensors": "safetensors", ".h5": "HDF5", ".hdf5": "HDF5"}
OTHER_FORMATS |= {".parquet": "Parquet", ".feather": "Feather", ".rds": "saved R", ".rdata": "saved R"}
_NOT_TEXT = OTHER_FORMATS | {".xls": "legacy Excel", ".ods": "OpenDocument", ".numbers": "Numbers", ".sav": "SPSS"}
_NOT_TEXT |= {".npy": "NumPy", ".npz": "NumPy"}


def check_size(path: Path, unpacked: int = 0) -> None:
    """Refuses a file that is too large, or a small one that has unpacked to more bytes than real data would."""
    size = path.stat().st_size
    if max(size, unpacked) > MOST_BYTES:
        raise InputError(f"{path} holds more than {MOST_BYTES >> 30} GB, which is the limit. Use a subset.")
    if size and unpacked > max(200e6, 100 * size):  # a pipe has no size
        raise InputError(
            f"{path} unpacks to over 200 MB and 100 times its size, which is the limit. If it is meant to, save it as "
            "a plain file without empty rows."
        )


def read_blocks(path: Path) -> Iterator[str]:
    """The text in runs of whole lines, each ending in a line break. The file may be a pipe."""
    too_many = InputError(f"{path} has more than {MOST_LINES:,} lines, which is the limit. Split it, or sample it.")
    if kind := _NOT_TEXT.get(path.suffix.lower()):
        raise InputError(f"{path} is a {kind} file, which is not read here. Save the table as CSV, TSV, JSON or xlsx.")
    try:
        with path.open("rb") as raw:
            check_size(path)
            zipped = raw.peek(2).startswith(b"\x1f\x8b")
            if raw.seekable() and path.stat().st_size > MOST_LINES and not zipped:  # far quicker than reading
                counts = (chunk.count(b"\n") for chunk in iter(lambda: raw.read(BLOCK), b""))
                if any(total > MOST_LINES for total in itertools.accumulate(counts)):
                    raise too_many
                raw.seek(0)
            data = gzip.GzipFile(fileobj=raw) if zipped else raw
            file, lines, size = io.TextIOWrapper(data, webencodings.decode(data.peek(2)[:2], "utf-8")[1].name), 0, 0
            while block := file.read(BLOCK):
                block += file.readline(LONGEST_LINE)
                quotes = block.count('"') if '"' in block else 0  # looking is much quicker than counting
                for _ in range(NOTE_LINES):
                    if quotes % 2 == 0 or len(block) > LONGEST_LINE:
                        break
                    block += (line := file.readline(LONGEST_LINE))
                    quotes += line.count('"')
                if len(block) > LONGEST_LINE:
                    raise InputError(f"{path} has a line of over {LONGEST_LINE:,} characters. Give one row a line.")
                if "\0" in block:
                    raise UnicodeError
                if (lines := lines + block.count("\n")) > MOST_LINES:
                    raise too_many
                check_size(path, size := size + len(block))
                if not block.isascii():  # files that were joined have a byte-order mark each
                    block = unicodedata.normalize("NFC", block.replace("\ufeff", ""))
                yield block if block.endswith("\n") else block + "\n"
    except UnicodeError as error:
        raise InputError(
            f"{path} is not UTF-8 text. If it is a table, save it as UTF-8 (in a spreadsheet, 'CSV UTF-8'), or give "
            "a workbook a name that ends in .xlsx."
        ) from error
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path} is not a whole gzip file ({error}). Copy it again.") from error
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check its name.") from error


def read_lines(path: Path) -> Iterator[str]:
    """The lines of a text file, without their line breaks."""
    for block in read_blocks(path):
        yield from block[:-1].split("\n")
