"""Write a line for each trial. Lines are put together as arrays of bytes, several times faster than pandas does it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from spkbench.corpus.tables.vocabulary import SCORE_PREFIX, as_cell
from spkbench.errors import InputError
from spkbench.results.result import Result, text_columns
from spkbench.runtime.cache import atomic_write

_LINES_AT_ONCE = 16_384
_FOUR_DIGITS = np.array([b"%04d" % number for number in range(10_000)])
_EXPONENTS = np.array([b"e%+03d" % power if power else b"" for power in range(-50, 50)])
_LEADS = np.array([b"%s%d." % (sign, digit) for sign in (b"", b"-") for digit in range(10)])

# The cells of some lines, as fixed-width byte strings.
Column = Callable[[slice], np.ndarray]


def write_scores(results: Sequence[Result], path: Path) -> None:
    """A CSV file of the trials that the results share, with a column of exact scores for each and for each seed."""
    trials = results[0].trials
    text = text_columns(results[0])
    seeds = [
        replace(seed, system=f"{result.system}, seed {number} of {len(result.seeds)}") if result.repeats else seed
        for result in results
        for number, seed in enumerate(result.seeds, 1)
    ]
    header = [*text, "target", *(SCORE_PREFIX + seed.label for seed in seeds)]
    columns = [_names([_quoted(as_cell(str(name))) for name in names], rows) for names, rows in text.values()]
    columns += [_names(["0", "1"], trials.target), *(_numbers(seed.scores) for seed in seeds)]
    _write_lines(path, columns, len(trials), b",", ",".join(map(_quoted, header)) + "\n")


def write_kaldi(result: Result, folder: Path) -> Path:
    trials = result.trials
    if result.repeats:
        raise InputError(f"{result.system} has several seeds. Export one: Comparison([result.seeds[0]]).export_kaldi.")
    for name in (*trials.model_names, *trials.test_names):
        if len(str(name).split()) != 1:
            raise InputError(f"Kaldi's files cannot hold the name {str(name)!r}, which is empty or has a space in it.")
    files = {"scores": _numbers(result.scores), "trials": _names(["nontarget", "target"], trials.target)}
    if taken := [name for name in files if (folder / name).exists()]:
        raise InputError(f"{folder} already holds {' and '.join(taken)}; remove them or choose another folder.")
    pair = [_names(list(trials.model_names), trials.model_rows), _names(list(trials.test_names), trials.test_rows)]
    for name, column in files.items():
        with atomic_write(folder / name) as partial:
            _write_lines(partial, [*pair, column], len(trials), b" ")
    return folder


def _quoted(text: str) -> str:
    # Semicolons and tabs too, since spreadsheets in many countries split at them.
    return '"' + text.replace('"', '""') + '"' if re.search(r'[",;\t\r\n]', text) else text


def _names(names: list[str], rows: np.ndarray) -> Column:
    encoded = np.array([str(name).encode(errors="backslashreplace") for name in names])
    return lambda lines: encoded.take(rows[lines])


def _numbers(scores: np.ndarray) -> Column:
    if scores.dtype == np.float32:
        return lambda lines: _nine_digits(scores[lines])
    return lambda lines: np.array(list(map(repr, scores[lines].tolist())), "S24")


def _nine_digits(values: np.ndarray) -> np.ndarray:
    """Scientific notation with the nine digits that identify a float32."""
    size = np.abs(values).astype(np.float64)
    power = np.floor(np.log10(np.where(size > 0, size, 1)) + 1e-9).astype(np.int32)
    digits = np.rint(size * 10.0 ** (8 - power)).astype(np.int32)
    parts = [
        _LEADS.take(digits // 10**8 + 10 * (values < 0)),
        _FOUR_DIGITS.take(digits // 10**4 % 10**4),
        _FOUR_DIGITS.take(digits % 10**4),
        _EXPONENTS.take(power + 50),
    ]
    return _side_by_side(parts)


def _side_by_side(parts: list[np.ndarray]) -> np.ndarray:
    """Byte strings joined with their padding of zero bytes left in."""
    joined = np.rec.fromarrays(parts)
    return np.asarray(joined).view(f"S{joined.itemsize}")


def _write_lines(path: Path, columns: list[Column], count: int, separator: bytes, header: str = "") -> None:
    with path.open("wb") as file:
        file.write(header.encode(errors="backslashreplace"))
        for start in range(0, count, _LINES_AT_ONCE):
            cells = [column(slice(start, start + _LINES_AT_ONCE)) for column in columns]
            gap, end = np.full(len(cells[0]), separator), np.full(len(cells[0]), b"\n")
            parts = [part for cell in cells for part in (gap, cell)]
            file.write(_side_by_side([*parts[1:], end]).tobytes().translate(None, b"\0"))
