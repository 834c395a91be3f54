"""The quick way through tidy lines: cells stay arrays of bytes, and each name becomes a Python string only once."""

import itertools
from collections import defaultdict

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from spkbench.scorefiles.layout import SPACES, Layout


def tidy_cells(block: str, layout: Layout, columns: list[int]) -> dict[int, np.ndarray] | None:
    """The columns as byte strings (n,); None unless every line has all its cells, none of them empty or quoted."""
    if '"' in block or not block.endswith("\n"):
        return None
    data = np.frombuffer(block.encode(), np.uint8)
    gaps = data == ord(layout.separator)
    gaps |= data == ord("\n")
    if layout.separator == SPACES:
        gaps |= data == ord("\t")
    ends = np.flatnonzero(gaps)
    lengths = np.diff(ends, prepend=-1) - 1
    breaks = np.flatnonzero(data[ends] == ord("\n"))
    if not lengths.all() or (np.diff(breaks, prepend=-1) != layout.width).any():
        return None
    if lengths.max() * len(breaks) > 8 * len(data):  # one long cell would widen all the others
        return None
    padded = np.concatenate([data, np.zeros(lengths.max() + 8, np.uint8)])
    cells = {}
    for column in columns:
        end, length = ends[column :: layout.width], lengths[column :: layout.width]
        width = -(-length.max() // 8) * 8
        characters = sliding_window_view(padded, width)[end - length]
        characters[:, length.min() :] *= np.arange(length.min(), width) < length[:, None]
        cells[column] = characters.view(f"S{width}")[:, 0]
    return cells


class Numbering:
    """Numbers the names of a column in the order in which they are met."""

    def __init__(self) -> None:
        self.numbers: dict[str, int] = defaultdict(itertools.count().__next__)
        self._hashes = pd.Index([], np.uint64)
        self._hashed_numbers = np.zeros(0, np.int32)

    def __call__(self, cells: np.ndarray) -> np.ndarray:
        """The numbers (n,) of cells (n,), which are strings or come from `tidy_cells`."""
        if cells.dtype == object:
            return np.fromiter(map(self.numbers.__getitem__, cells), np.int32, len(cells))
        hashes = _hashed(cells)
        places = self._hashes.get_indexer(hashes)
        if len(unknown := np.flatnonzero(places < 0)):
            new, first, which = np.unique(hashes[unknown], return_index=True, return_inverse=True)
            numbers = self(np.array([cell.decode() for cell in cells[unknown[first]].tolist()], object))
            if len(new) == len(cells):  # no name came twice, so there is little to gain by remembering them
                return numbers[which]
            places[unknown] = len(self._hashes) + which
            self._hashes = self._hashes.append(pd.Index(new))
            self._hashed_numbers = np.concatenate([self._hashed_numbers, numbers])
        return self._hashed_numbers[places]


def _hashed(cells: np.ndarray) -> np.ndarray:
    """64 bits for each cell, whatever its padding. Two of a million names share them once in 30 million files."""
    words = cells.view(np.uint64).reshape(len(cells), -1)
    factors = pd.util.hash_array(np.arange(1, words.shape[1] + 1)) | np.uint64(1)
    hashes = np.zeros(len(cells), np.uint64)
    for word, factor in zip(words.T, factors, strict=True):
        hashes += pd.util.hash_array(word * factor) * (word != 0)
    return hashes
