"""The stage that codes a vector in a few bytes. It decides where the bits go, and `trellis` writes them."""

from dataclasses import replace
from typing import Self

import numpy as np
import scipy.linalg

from spkbench.errors import InputError, check_integer, check_number
from spkbench.reduce.eigen import fix_signs
from spkbench.reduce.gib import GIB
from spkbench.reduce.scatter import SpeakerScatter, shrinking
from spkbench.reduce.trellis import MOST_BITS, Trellis, rotated
from spkbench.runtime.parallel import parallel_map, spans
from spkbench.stage import Shape, Stage, Vectors

_WIDEST_BLOCK = 1024  # whose axes are learned
_LEAST_VARIANCE = 1e-6  # of the mean variance, or of that within a speaker
_ANY_LENGTH = 2.0 ** (np.arange(-32, 32) / 2)  # the root mean squares that a code can name without a background
_LEAST_BACKGROUND = 10  # fewer segments would mislead
_ROWS_IN_A_TASK = 32


class Bytes(Stage):
    """Codes each vector in exactly `n_bytes`, and passes on only what they decode to.

    A principal axis of the background gets bits by its variance raised to `power`: 1 gives the least squared error,
    and 2 the least error in inner products, which is what scorers feel. With 0, or without a background, all values
    get the same after a fixed rotation. `gib` spends the bits by the bottleneck's rule instead, at the β where that
    asks for `n_bytes`, and `signs` keeps plain sign bits. With `enrolment` only the models are coded. `pad` fills with
    zeros what a short vector cannot use.

    Learned: `bases_` and `inverses_`, a matrix for each block or none; the coordinates that are `kept_`, and their
    `trellis_`; and the `lengths_` among which the code's last few bits choose.
    """

    needs_background = False

    def __init__(
        self,
        n_bytes: int,
        *,
        power: float = 2,
        gib: bool = False,
        signs: bool = False,
        enrolment: bool = False,
        pad: bool = False,
    ) -> None:
        self.n_bytes = n_bytes
        self.power = power
        self.gib = gib
        self.signs = signs
        self.enrolment = enrolment
        self.pad = pad

    @property
    def codes_models_alone(self) -> bool:  # type: ignore[override]
        return self.enrolment

    def plan(self, shape: Shape) -> Shape:
        check_integer("The number of bytes", self.n_bytes, 1, 10**6)
        check_number("power", self.power, 0, 4)
        if sum([self.power != 2, self.gib, self.signs]) > 1:
            raise InputError("power, gib and signs are three ways to spend the bits. Give one of them.")
        if self.gib:
            GIB(1).check(replace(shape, widths=(max(shape.widths or (1,)),)))
        most = shape.width * (1 if self.signs else MOST_BITS) // 8
        if shape.widths and not self.pad and self.n_bytes > most:
            raise InputError(
                f"{self.n_bytes:,} bytes are more than {shape.width:,} values can fill: the limit is {most:,}. "
                "Ask for fewer, or add the switch pad."
            )
        return shape

    def fit(self, background: Vectors, speakers: np.ndarray) -> Self:
        width = background.dimension
        is_known = len(background) >= _LEAST_BACKGROUND and np.ptp(background.values, axis=0).any()
        self.plan(replace(Shape.of(len(background), width, speakers), widths=background.widths))
        self.widths_, self.bases_, self.inverses_ = background.widths, [], []
        self.mean_ = background.values.mean(axis=0, dtype=np.float64) if is_known else np.zeros(width)
        self.mean_ = self.mean_.astype(np.float32)
        centred, variances = background.values - self.mean_, np.ones(width)
        self.lengths_ = _length_levels(centred) if is_known else _ANY_LENGTH
        if self.signs:
            self.lengths_, self.kept_ = np.median(self.lengths_, keepdims=True), np.arange(width)[: 8 * self.n_bytes]
            self.trellis_ = Trellis(1, self.kept_ + 1, np.ones(len(self.kept_), np.float32))
            return self
        if self.gib or (is_known and self.power and max(self.widths_) <= _WIDEST_BLOCK):
            # The bottleneck's rule is about the vectors as they are, so there all are scaled alike.
            lengths = centred.std(dtype=np.float64) if self.gib else self.lengths_[self._levels(centred), None]
            scaled = Vectors(centred.astype(np.float64) / lengths, self.widths_)
            found = [self._basis(block, speakers) for block in scaled.blocks() if block.shape[1]]
            self.bases_ = [basis.astype(np.float32) for basis, _ in found]
            self.inverses_ = [np.linalg.inv(basis).astype(np.float32) for basis, _ in found]
            variances = np.concatenate([own for _, own in found])
        bits, error = water_filling(variances, min(8 * self.n_bytes - self._length_bits, MOST_BITS * width))
        self.kept_ = np.argsort(-bits, kind="stable")[: np.count_nonzero(bits)]
        self.trellis_ = Trellis.of(variances[self.kept_], bits[self.kept_])
        if self.gib:
            self.notes_ = (f"The bottleneck's rule asks for {self.n_bytes:,} bytes at β = {1 + 1 / error:.3g}.",)
        return self

    def _basis(self, block: np.ndarray, speakers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Directions (C, C) for a centred block, scaled so that an error costs the same along each, and variances."""
        if self.gib:
            # The rule ½·log2((β − 1)(1 − λ)/λ) is water-filling on the variances (1 − λ)/λ, with the error 1/(β − 1).
            scatter = SpeakerScatter.of(block, speakers)
            ratios, axes = scipy.linalg.eigh(scatter.between(), scatter.within())
            ratios = np.maximum(ratios, _LEAST_VARIANCE)
            return fix_signs(axes) * np.sqrt(ratios / (1 + ratios)), ratios
        variances, axes = np.linalg.eigh(block.T @ block / len(block))
        # Ledoit and Wolf's share of the variances' spread that is chance. Bits that follow chance are lost.
        chance = (np.mean(np.sum(block**2, axis=1) ** 2) - variances @ variances) / len(block)
        share = chance / max(len(variances) * variances.var(), chance, 1e-30)
        kept = min(1 - share, shrinking(None, len(block), len(variances), 1)[0])
        variances = np.maximum(kept * variances + (1 - kept) * variances.mean(), _LEAST_VARIANCE)
        return fix_signs(axes) * variances ** ((self.power - 1) / 2), variances**self.power

    def transform(self, data: Vectors | np.ndarray) -> Vectors:
        """What vectors, or their codes (N, n_bytes), decode to."""
        return self.decode(self.encode(data) if isinstance(data, Vectors) else data)

    def encode(self, data: Vectors) -> np.ndarray:
        """(N, n_bytes) of uint8."""
        centred, codes = data.values - self.mean_, np.zeros((len(data), self.n_bytes), np.uint8)
        levels = self._levels(centred)
        values = self._turned(centred / self.lengths_[levels, None].astype(np.float32), back=False)[:, self.kept_]
        parts = spans(len(data), _ROWS_IN_A_TASK)
        for part, stream in zip(parts, parallel_map(self.trellis_.encode, [values[p] for p in parts]), strict=True):
            codes[part, : stream.shape[1]] = stream
        codes[:, -1] |= (levels << (8 - self._length_bits)).astype(np.uint8)
        return codes

    def decode(self, codes: np.ndarray) -> Vectors:
        """Users store codes, so what this computes from the learned attributes may never change."""
        values = np.zeros((len(codes), len(self.mean_)), np.float32)
        values[:, self.kept_] = self.trellis_.decode(codes)
        lengths = self.lengths_[codes[:, -1:].astype(int) >> (8 - self._length_bits)].astype(np.float32)
        return Vectors(self._turned(values, back=True) * lengths + self.mean_, self.widths_)

    def _turned(self, values: np.ndarray, back: bool) -> np.ndarray:
        if not self.bases_:
            return values if self.signs and len(self.kept_) == values.shape[1] else rotated(values, back=back)
        blocks = [block for block in Vectors(values, self.widths_).blocks() if block.shape[1]]
        return np.hstack(list(map(np.matmul, blocks, self.inverses_ if back else self.bases_)))

    @property
    def _length_bits(self) -> int:
        return (len(self.lengths_) - 1).bit_length()

    def _levels(self, centred: np.ndarray) -> np.ndarray:
        """(N,) the nearest of `lengths_`. It need only be near, since the trellis makes up the rest."""
        lengths = _root_mean_squares(centred)
        if len(self.lengths_) == len(_ANY_LENGTH) and (abs(np.log2(lengths[lengths > 0])) > 17).any():
            raise InputError("without a background, bytes takes values of about 1e-5 to 1e5. Rescale the vectors.")
        return np.searchsorted(np.sqrt(self.lengths_[1:] * self.lengths_[:-1]), lengths)


def _root_mean_squares(values: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("nl,nl->n", values, values, dtype=np.float64) / values.shape[1])


def _length_levels(centred: np.ndarray) -> np.ndarray:
    """1 to 32 lengths that cover the background's, at most a quarter of an octave apart if that many allow it."""
    lengths = _root_mean_squares(centred)
    low, high = np.log2(np.percentile(lengths[lengths > 0], [1, 99]))
    count = 2 ** int(np.ceil(np.log2(np.clip(4 * (high - low), 1, 32))))
    return 2 ** (low + (high - low) * (np.arange(count) + 0.5) / count)


def water_filling(variances: np.ndarray, total: int) -> tuple[np.ndarray, float]:
    """The bits (K,) that add up to `total` and leave Gaussian values the least error, and that error in each value."""
    needs = np.log2(variances) / 2
    low, high = needs.min() - MOST_BITS, needs.max()
    for _ in range(60):
        level = (low + high) / 2
        low, high = (level, high) if np.clip(needs - level, 0, MOST_BITS).sum() > total else (low, level)
    return np.clip(needs - high, 0, MOST_BITS), 4.0**high
