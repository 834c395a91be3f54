"""Columns of millions of cells: as numbers, or as text that stores each name once."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from spkbench.corpus.tables.vocabulary import NO_NUMBER, NUMBER, from_cell
from spkbench.errors import InputError


@dataclass(frozen=True, eq=False)
class TextColumn:
    """A column of n cells."""

    names: np.ndarray  # (N,) str objects, all different
    rows: np.ndarray  # (n,) int32, into the names

    @classmethod
    def of(cls, names: Iterable[str], rows: np.ndarray) -> "TextColumn":
        """With equal names made one."""
        codes, distinct = pd.factorize(np.fromiter(names, object))
        return cls(distinct, codes.astype(np.int32)[rows])

    def at(self, row: int | np.integer) -> str:
        return self.names[self.rows[row]]

    def numbered_as(self, other: "TextColumn") -> np.ndarray:
        """Each cell's place among the other column's names, or -1: (n,)."""
        return pd.Index(other.names, object).get_indexer(pd.Index(self.names, object)).astype(np.int32)[self.rows]

    def same_as(self, other: "TextColumn") -> np.ndarray:
        return self.numbered_as(other) == other.rows

    def paired(self, other: "TextColumn") -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The two names (P,) of each distinct pair of cells, and each row's pair (n,)."""
        rows, pairs = pd.factorize(self.rows.astype(np.int64) * len(other.names) + other.rows)
        return self.names[pairs // len(other.names)], other.names[pairs % len(other.names)], rows.astype(np.int32)

    def joined(self, other: "TextColumn") -> "TextColumn":
        first, second, rows = self.paired(other)
        return TextColumn.of(np.where(second == "", first, first + ":" + second), rows)


class TextBuilder:
    """Gathers a `TextColumn` from blocks of cells. It looks names up by hash, three times as fast as a large dict does.

    Two of a million names share their 64 bits once in 30 million files.
    """

    def __init__(self) -> None:
        self._names: list[str] = []  # with repeats, since the index is only made anew when they have doubled
        self._rows: list[np.ndarray] = []
        self._index, self._places, self._indexed = pd.Index([], np.int64), np.zeros(1, np.int32), 0

    def add(self, cells: np.ndarray) -> None:
        hashes = _hashes(cells.tolist())
        found = self._index.get_indexer(hashes)
        rows, new = self._places[found], np.flatnonzero(found < 0)
        first, which = _distinct(hashes[new])
        rows[new] = len(self._names) + which
        self._names += cells[new[first]].tolist()
        self._rows.append(rows)
        if 2 * self._indexed < len(self._names):
            hashes, self._indexed = _hashes(self._names), len(self._names)
            self._places = _distinct(hashes)[0]
            self._index = pd.Index(hashes[self._places])

    def finish(self) -> TextColumn:
        names, rows = np.fromiter(self._names, object, len(self._names)), np.concatenate(self._rows)
        del self._names, self._rows, self._index, self._places  # with millions of names, this is the peak of memory
        if any(name[:1] == "'" for name in names):
            return TextColumn.of(map(from_cell, names), rows)
        if np.diff(np.sort(_hashes(names))).all():
            return TextColumn(names, rows)
        first, which = _distinct(_hashes(names))
        return TextColumn(names[first], which[rows])


def _distinct(hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each distinct value first stands (D,), and which of them each value is (n,)."""
    which = pd.factorize(hashes)[0].astype(np.int32)
    return np.flatnonzero(np.diff(np.maximum.accumulate(which), prepend=-1)).astype(np.int32), which


def _hashes(names: list[str] | np.ndarray) -> np.ndarray:
    return np.fromiter(map(hash, names), np.int64, len(names))


def has_decimal_commas(path: Path, sample: Sequence[str]) -> bool:
    with_commas = [cell for cell in sample if "," in cell and NUMBER.fullmatch(cell)]
    if not with_commas or any("." in cell for cell in sample):
        return False
    if all(re.fullmatch(r"[-+−]?[1-9]\d{0,2},\d{3}", cell) for cell in with_commas):
        raise InputError(
            f"{path}: the comma in {with_commas[0]} may mark decimals or thousands. Save the numbers with decimal "
            "points and no separator of thousands."
        )
    return True


def parse_numbers(path: Path, cells: np.ndarray, lines: np.ndarray, decimal_commas: bool) -> np.ndarray:
    """The numbers (n, k) in cells (n, k), with NaN where a cell says that there is none."""
    if not decimal_commas and "_" not in "".join(cells.ravel().tolist()):  # Python would read 19_198 as a number
        with suppress(ValueError):
            return cells.astype(np.float64)
    values = np.full(cells.size, np.nan)
    for place, cell in enumerate(cells.flat):
        if NUMBER.fullmatch(cell) and ",."[decimal_commas] not in cell:
            values[place] = float(cell.replace(",", ".").replace("−", "-"))
        elif cell.lower() not in NO_NUMBER:
            raise InputError(
                f"{path}, line {lines[place // cells.shape[1]]:,}: {cell[:60]!r} is not a number"
                f"{' like the others' * bool(NUMBER.fullmatch(cell))}. Write a plain number, or remove the line."
            )
    return values.reshape(cells.shape)
