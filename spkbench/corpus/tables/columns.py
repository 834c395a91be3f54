"""Columns of millions of cells: as numbers, or as text that stores each name once."""

import re
from collections.abc import Callable, Iterable, Sequence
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

    def take(self, rows: np.ndarray) -> "TextColumn":
        """Some of the cells, without the names that no longer occur."""
        codes, kept = pd.factorize(self.rows[rows])
        return TextColumn(self.names[kept], codes.astype(np.int32))

    def where(self, test: Callable[[str], object]) -> np.ndarray:
        """Which cells (n,) pass the test."""
        return np.array([bool(test(name)) for name in self.names], bool)[self.rows]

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


class HashedCells:
    """Gathers `TextColumn`s from blocks of cells. With many names, this is twice as fast as a dict or as categories.

    Two of a million names share their 64 bits once in 30 million files.
    """

    def __init__(self, columns: Sequence[int], slots: int) -> None:
        self._recent = np.zeros(slots, np.int64)  # the last hash in each slot, which spares keeping most repeated names
        self._blocks: dict[int, list[tuple[np.ndarray, ...]]] = {column: [] for column in columns}

    def add(self, cells: np.ndarray) -> None:
        for column, blocks in self._blocks.items():
            hashes = np.fromiter(map(hash, cells[:, column].tolist()), np.int64, len(cells)) + (
                column + 1
            )  # "" hashes to 0
            slots = hashes % len(self._recent)
            new = self._recent[slots] != hashes
            self._recent[slots] = hashes
            blocks.append((hashes, new, cells[new, column]))

    def pop(self, column: int) -> TextColumn:
        hashes, new, names = map(np.concatenate, zip(*self._blocks.pop(column), strict=True))
        rows = pd.factorize(hashes)[0].astype(np.int32)
        names = names[np.unique(rows[new], return_index=True)[1]]
        if re.search(r"\0(['\s]|(?<=\s\0))", "\0".join(["", *names, ""])):  # is any name padded or guarded?
            return TextColumn.of((from_cell(name.strip()) for name in names), rows)
        return TextColumn(names, rows)


def has_decimal_commas(path: Path, sample: Sequence[str]) -> bool:
    with_commas = [cell for cell in sample if "," in cell and NUMBER.fullmatch(cell)]
    if not with_commas or any("." in cell and NUMBER.fullmatch(cell) for cell in sample):
        return False
    if all(re.fullmatch(r"[-+−]?[1-9]\d{0,2},\d{3}", cell) for cell in with_commas):
        raise InputError(
            f"{path}: the comma in {with_commas[0]} may mark decimals or thousands. Save the numbers with decimal "
            "points and no separator of thousands."
        )
    return True


def parse_numbers(path: Path, cells: np.ndarray, lines: np.ndarray, decimal_commas: bool = False) -> np.ndarray:
    """The numbers (n, k) in cells (n, k), with NaN where a cell says that there is none."""
    if not decimal_commas and "_" not in "".join(cells.ravel().tolist()):  # Python would read 19_198 as a number
        with suppress(ValueError):
            return cells.astype(np.float64)
    if all(cell.lower() in ("true", "false") for cell in cells.flat):  # Boolean vectors
        return (np.strings.lower(cells.astype(str)) == "true").astype(float)
    values = np.full(cells.size, np.nan)
    for place, cell in enumerate(map(str.strip, cells.flat)):
        if NUMBER.fullmatch(cell) and ("." if decimal_commas else ",") not in cell:
            values[place] = float(cell.replace(",", ".").replace("−", "-"))
        elif cell.lower() not in NO_NUMBER:
            fault = "is not a number like the others" if NUMBER.fullmatch(cell) else "is not a number"
            line = lines[place // cells.shape[1]]
            raise InputError(f"{path}, line {line:,}: {cell[:60]!r} {fault}. Write a plain number, or remove the line.")
    return values.reshape(cells.shape)
