"""Trellis-coded quantisation of Gaussian values: the format of the bytes.

The bytes are one stream of bits, lowest first, with zeros before it. Each value looks up, in a table of Gaussian
quantiles, the window of bits that ends at its own place in the stream. Neighbours' windows overlap, so a value can
take any share of a bit, and the Viterbi search finds the stream that suits all the values together.

Users store these codes, so nothing that `decode` or `rotated` computes may ever change. That is why their seemingly
random numbers come from integer arithmetic that is written out here.
"""

from dataclasses import dataclass
from functools import cache
from typing import Self

import numba
import numpy as np
import scipy.fft
from scipy.special import ndtri

MOST_BITS = 8  # for one value
_TABLES = 64  # values that read the same window take these in turn


def _coins(numbers: np.ndarray) -> np.ndarray:
    """0 or 1 for each whole number: the top bit of that output, counted from 0, of SplitMix64 with seed 0."""
    mixed = (numbers.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return (mixed >> np.uint64(63)).astype(np.int64)


def rotated(values: np.ndarray, *, back: bool = False) -> np.ndarray:
    """(N, L) under a fixed rotation, after which any vector's values look Gaussian and equally large."""
    signs = (1 - 2 * _coins(np.arange(values.shape[1]))).astype(np.float32)
    return scipy.fft.idct(values, norm="ortho") * signs if back else scipy.fft.dct(values * signs, norm="ortho")


@cache
def _table(window: int, number: int) -> np.ndarray:
    """(2**window,) Gaussian quantiles, in an order that spreads the branches into and out of every state.

    Windows that differ only in their k newest bits, or their k oldest, fall in different 2**k-ths of the
    distribution. That is worth as much as three more bits of window in a random order, which cost eight times the work.
    """
    windows, ranks = np.arange(2**window), np.zeros(2**window, np.int64)
    for old, new in enumerate(reversed(range(window))):
        older = windows % 2**new
        paired, between = (windows >> old, older >> (old + 1)) if old < new else (0, older)
        ranks = 2 * ranks + ((windows >> new) ^ paired ^ _coins((number << 32) + (between << 5) + old)) % 2
    return (np.round(ndtri((ranks + 0.5) / 2**window) * 4096) / 4096).astype(np.float32)  # alike in every library


@dataclass(frozen=True, eq=False)
class Trellis:
    """A code for K values."""

    window: int  # bits
    ends: np.ndarray  # (K,) the bits of the stream up to the end of each value's window
    scales: np.ndarray  # (K,) float32, by which the table's entries are multiplied

    def __post_init__(self) -> None:
        steps = np.diff(self.ends, prepend=0)  # the search checks no bounds, and these may come from a damaged file
        if not 0 <= steps.min() <= steps.max() <= self.window <= 16 or len(steps) != len(self.scales):
            raise ValueError("The windows of a trellis must follow one another without a gap.")

    @classmethod
    def of(cls, variances: np.ndarray, bits: np.ndarray) -> Self:
        """For values of these `variances` (K,), with `bits` (K,) each. The bits add up to a whole number."""
        # A code's words vary less than its source, by the error; and finer codes must reach further into the tails.
        scales = np.sqrt(variances * (1 - 4.0**-bits)) * (1 + 0.035 * bits)
        ends = np.ceil(np.cumsum(bits) - 1e-6).astype(np.int64)
        # The search doubles with each bit of window. Long, coarse codes come near the bound with fewer.
        return cls(9 if len(bits) > 1024 and bits.mean() <= 3 else 12, ends, scales.astype(np.float32))

    def encode(self, values: np.ndarray) -> np.ndarray:
        """(N, K) to the bytes (N, as many as hold the stream) whose decoding is nearest."""
        bits = _search(np.ascontiguousarray(values, np.float32), self.ends, self.scales, *self._tables())
        return np.packbits(bits, axis=1, bitorder="little")

    def decode(self, codes: np.ndarray) -> np.ndarray:
        """Bytes to (N, K). Bits past the stream's end are ignored."""
        padded = np.pad(codes, ((0, 0), (2, 2))).astype(np.int32)
        words = padded[:, :-2] | padded[:, 1:-1] << 8 | padded[:, 2:] << 16
        starts = (self.ends + 16 - self.window).astype(np.int32)
        tables, numbers = self._tables()
        return tables[numbers, (words[:, starts // 8] >> starts % 8) & (2**self.window - 1)] * self.scales

    def _tables(self) -> tuple[np.ndarray, np.ndarray]:
        """The tables (T, 2**window), and the number (K,) of each value's."""
        numbers = (np.arange(len(self.ends)) - np.searchsorted(self.ends, self.ends)) % _TABLES
        return np.array([_table(self.window, number) for number in range(numbers.max() + 1)]), numbers


@numba.njit(nogil=True, cache=True, fastmath=True)
def _search(
    values: np.ndarray, ends: np.ndarray, scales: np.ndarray, tables: np.ndarray, numbers: np.ndarray
) -> np.ndarray:
    """The Viterbi algorithm. Gives the bits (N, ends[-1]) with the least squared error for each row of `values`.

    The leaves of a binary tree hold the least error of a stream that ends in each window. As a bit leaves the window,
    neighbours play off for the level above, which vectorises for any number of bits.
    """
    leaves, steps = tables.shape[1], np.diff(np.append(0, ends))
    tree, winners = np.empty(2 * leaves, np.float32), np.empty((len(ends), leaves), np.uint8)
    bits = np.empty((len(values), ends[-1]), np.uint8)
    for row in range(len(values)):
        tree[leaves:], tree[leaves] = 1e30, 0
        for i in range(len(ends)):
            size = leaves
            for _ in range(steps[i]):
                size //= 2
                below, level, won = tree[2 * size : 4 * size], tree[size : 2 * size], winners[i, size : 2 * size]
                for n in range(size):
                    left, right = below[2 * n], below[2 * n + 1]
                    level[n], won[n] = min(left, right), right < left
            value, scale, level = values[row, i], scales[i], tree[size : 2 * size]
            for start in range(0, leaves, size):
                errors, entries = tree[leaves + start :], tables[numbers[i], start:]
                for n in range(size):
                    errors[n] = level[n] + (value - scale * entries[n]) ** 2
        window = np.argmin(tree[leaves:])
        for i in range(len(ends) - 1, -1, -1):
            size = leaves >> steps[i]
            newest, node = window // size, size + window % size
            for j in range(steps[i]):
                bits[row, ends[i] - steps[i] + j] = (newest >> j) & 1
                node = 2 * node + winners[i, node]
            window = node - leaves
    return bits
