"""The bottleneck solved once for every β and G, and checks of what the paper says about it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import minimize

from spkbench.analysis.directions import Directions
from spkbench.pipeline import Experiment
from spkbench.reduce import GIB, LDA, PCA, Bytes
from spkbench.reduce.information import (
    HeldOutInformation,
    bottleneck_weights,
    critical_betas,
    direction_information,
    information_curve,
)
from spkbench.reduce.scatter import SpeakerScatter
from spkbench.runtime.parallel import parallel_map
from spkbench.stage import Vectors
from spkbench.study import Study


class Limits(NamedTuple):
    """What decides the directions that are kept: G or β, with None for the other."""

    G: int | None
    beta: float | None

    @property
    def stage(self) -> str:
        return f"gib:{self.G}" if self.beta is None else f"gib:beta={self.beta:.12g}"


@dataclass(frozen=True, eq=False)
class BottleneckSolution:
    """All K directions of each of D blocks, fitted on one experiment's background. Any β or G only weighs them."""

    eigenvalues: np.ndarray  # (D, K), rising along each block
    coordinates: np.ndarray  # (R, D, K) of all rows, with unit total variance
    experiment: Experiment

    @classmethod
    def of(cls, vectors: Vectors, experiment: Experiment) -> "BottleneckSolution":
        solved = list(parallel_map(partial(_solve, experiment.speakers), vectors.blocks(), "GIB"))
        return cls(np.array([values for values, _ in solved]), np.stack([rows for _, rows in solved], 1), experiment)

    def weights(self, G: int | None = None, beta: float | None = None) -> np.ndarray:
        """(D, K) α, zero for the directions that are dropped."""
        weights = bottleneck_weights(self.eigenvalues, beta)
        return weights if G is None else weights * (np.arange(weights.shape[1]) < G)

    @cached_property
    def directions(self) -> Directions:
        """Its gains are the two terms of α² = β(1 − λ)/λ − 1/λ. The first alone gives the weights for a G."""
        gains = np.array([self.weights() ** 2, 1 / self.eigenvalues]).reshape(2, -1)
        return Directions(self.coordinates.reshape(len(self.coordinates), -1), gains)

    @cached_property
    def held_out(self) -> HeldOutInformation | None:
        """None if no tested speaker has two recording sessions. A segment of unknown session counts as its own."""
        table = self.experiment.table
        single = np.array([len(group) == 1 for group in self.experiment.groups])
        rows = np.flatnonzero(~table["background"] & single & (table["speaker"] != ""))
        if not len(rows):
            return None
        table = table.iloc[rows]
        sessions = table["session"].where(table["session"] != "", table["segment"]).to_numpy(str)
        coordinates = self.coordinates[rows].reshape(len(rows), -1)
        measure = HeldOutInformation.of(coordinates, self.eigenvalues, table["speaker"].to_numpy(str), sessions)
        return measure if len(measure.speakers) else None

    def held_out_bits(self, beta: float | None = None) -> np.ndarray:
        """(D, K) the mean over unseen speakers' segments, or NaN where there are none."""
        if self.held_out is None:
            return np.full(self.eigenvalues.shape, np.nan)
        return self.held_out.bits(beta).mean(axis=0).reshape(self.eigenvalues.shape)


def _solve(speakers: np.ndarray, block: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    fitted = GIB(1).fit(block[: len(speakers)], speakers)
    return fitted.eigenvalues_, ((block - fitted.mean_) @ fitted.directions_).astype(np.float32)


def solutions(study: Study, on: str) -> list[BottleneckSolution]:
    """One for each development fold, or one for the evaluation."""
    study.check("gib:1", on)
    with study.running():
        return list(map(BottleneckSolution.of, study.vectors((), on), study.experiments(on)))


@dataclass(frozen=True, eq=False)
class Information:
    """Three measures of what the directions tell of the speaker, in bits, for a study's first experiment."""

    eigenvalues: np.ndarray  # (D, K)
    shuffled: np.ndarray  # (D, K) eigenvalues when the speaker labels are dealt at random
    betas: np.ndarray  # (n,)
    held_out: np.ndarray  # (n, D) at each β
    held_out_limit: np.ndarray  # (D, K) without noise

    @classmethod
    def of(cls, study: Study, on: str, solution: BottleneckSolution, betas: np.ndarray) -> "Information":
        speakers = np.random.default_rng(0).permutation(solution.experiment.speakers)
        blocks = study.vectors((), on)[0][: len(speakers)].blocks()
        with study.running():
            shuffled = np.array([values for values, _ in parallel_map(partial(_solve, speakers), blocks, "Shuffled")])
            held_out = [bits.sum(axis=1) for bits in parallel_map(solution.held_out_bits, betas, "Held out")]
        return cls(solution.eigenvalues, shuffled, betas, np.array(held_out), solution.held_out_bits())

    def of_block(self, block: int) -> "Information":
        one = slice(block, block + 1)
        return Information(
            self.eigenvalues[one], self.shuffled[one], self.betas, self.held_out[:, one], self.held_out_limit[one]
        )

    def at(self, beta: float) -> tuple[float, float, float]:
        """Read the information curve at one point.

        Parameters
        ----------
        beta : float
            One of the values that the explorer's slider offers.

        Returns
        -------
        (float, float, float)
            I(T;X), I(T;Y) and the information about held-out speakers, in bits.
        """
        here = information_curve(self.eigenvalues, np.array([beta]))
        return here.complexity[0], here.relevance[0], self.held_out[self.betas.tolist().index(beta)].sum()

    def by_size(self) -> pd.DataFrame:
        """Sum the information in the first G directions of each block, kept without noise.

        Returns
        -------
        DataFrame (a row for each G)
            Bits as `fitted`, with `shuffled` speaker labels, and for `held_out` speakers.
        """
        bits = {
            "fitted": direction_information(self.eigenvalues),
            "shuffled": direction_information(self.shuffled),
            "held_out": self.held_out_limit,
        }
        sizes = pd.RangeIndex(1, self.eigenvalues.shape[1] + 1, name="G")
        return pd.DataFrame({name: each.sum(axis=0).cumsum() for name, each in bits.items()}, sizes)


def background_block(study: Study, on: str, block: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Take one block of the background's centred supervectors.

    Parameters
    ----------
    on : {"evaluation", "development"}
        Of the development folds, the first is taken.
    block : int
        The feature, from 0.

    Returns
    -------
    block : array (B, C)
    speakers : array (B,)
        A number for the speaker of each row.

    Examples
    --------
    >>> block, speakers = background_block(study, "development")
    """
    speakers = study.experiments(on)[0].speakers
    return study.vectors((), on)[0].blocks()[block][: len(speakers)], speakers


def lda_against_gib(block: np.ndarray, speakers: np.ndarray) -> pd.DataFrame:
    """Fit LDA and the bottleneck separately, and compare their directions.

    Parameters
    ----------
    block, speakers : arrays (B, C) and (B,)
        As `background_block` gives them.

    Returns
    -------
    DataFrame (a row for each direction)
        Each method's eigenvalue and its weight on a direction of unit total variance, the `degrees_apart` of their
        directions, and the `eigenvalue_gap` between GIB's eigenvalue and 1 / (1 + LDA's).

    Examples
    --------
    >>> lda_against_gib(*background_block(study, "development")).degrees_apart.max()
    """
    gib = GIB(1).fit(block, speakers)
    rank = len(gib.eigenvalues_)
    gib, lda = GIB(rank).fit(block, speakers), LDA(rank).fit(block, speakers)
    lda_length, gib_length, unit = (
        np.linalg.norm(each, axis=0) for each in (lda.projection_, gib.projection_, gib.directions_)
    )
    cosines = np.abs((lda.projection_ * gib.projection_).sum(axis=0)) / (lda_length * gib_length)
    columns = {
        "lda_eigenvalue": lda.eigenvalues_,
        "gib_eigenvalue": gib.eigenvalues_,
        "eigenvalue_gap": np.abs(gib.eigenvalues_ - 1 / (1 + lda.eigenvalues_)),
        "degrees_apart": np.degrees(np.arccos(np.minimum(cosines, 1))),
        "lda_weight": lda_length / unit,
        "gib_weight": gib_length / unit,
    }
    return pd.DataFrame(columns, pd.RangeIndex(1, rank + 1, name="direction"))


@dataclass(frozen=True, eq=False)
class WeightCheck:
    """The bottleneck paper's equation 6 against a numerical minimisation, for K directions at n values of β.

    Examples
    --------
    >>> WeightCheck.of(*background_block(study, "development")).largest_gap
    """

    eigenvalues: np.ndarray  # (K,)
    betas: np.ndarray  # (n,)
    minimised: np.ndarray  # (n, K)

    @classmethod
    def of(cls, block: np.ndarray, speakers: np.ndarray, size: int = 3) -> "WeightCheck":
        """Minimise on the leading principal components of a block, so that the search is small.

        Parameters
        ----------
        block, speakers : arrays (B, C) and (B,)
            As `background_block` gives them.
        size : int
            The number of components, K.
        """
        size = min(size, len(GIB(1).fit(block, speakers).eigenvalues_))
        points = PCA(size, whiten=1).fit_transform(block)
        eigenvalues = GIB(size).fit(points, speakers).eigenvalues_
        scatter = SpeakerScatter.of(points, speakers)
        within = scatter.within()
        betas = np.geomspace(1.02, 3 * min(critical_betas(eigenvalues)[-1], 100), 14)
        return cls(eigenvalues, betas, np.array([_minimised(within + scatter.between(), within, b) for b in betas]))

    def corrected(self, betas: np.ndarray) -> np.ndarray:
        return np.array([bottleneck_weights(self.eigenvalues, beta) for beta in betas])

    @property
    def printed(self) -> np.ndarray:
        """(K,) as the paper has it, with each direction's critical β in the place of β."""
        return np.array([bottleneck_weights(value, float(critical_betas(value))) for value in self.eigenvalues])

    @property
    def largest_gap(self) -> float:
        """The largest difference between a weight from the corrected equation and the minimiser's."""
        return float(np.abs(self.corrected(self.betas) - self.minimised).max())


def _minimised(total: np.ndarray, within: np.ndarray, beta: float) -> np.ndarray:
    """The weights, largest first, of the matrix A that minimises I(T;X) − β·I(T;Y)."""
    size = len(total)

    def lagrangian(flat: np.ndarray) -> tuple[float, np.ndarray]:
        A = flat.reshape(size, size)
        value, gradient = 0.0, np.zeros_like(A)
        for factor, covariance in ((1 - beta, total), (beta, within)):
            spread = A @ covariance @ A.T + np.eye(size)
            value += factor * np.linalg.slogdet(spread)[1] / 2
            gradient += factor * np.linalg.solve(spread, A @ covariance)
        return value, gradient.ravel()

    start = np.random.default_rng(0).standard_normal(size * size)
    best = minimize(lagrangian, start, jac=True, method="BFGS", options={"gtol": 1e-9}).x.reshape(size, size)
    return np.linalg.svd(best @ np.linalg.cholesky(total), compute_uv=False)


def real_codes(study: Study, on: str, betas: Sequence[float] = (1.5, 2, 4, 10)) -> pd.DataFrame:
    """Write the bits that the bottleneck asks for at each β, and measure what they keep of the background.

    Parameters
    ----------
    on : {"evaluation", "development"}
        Of the development folds, the first is taken.
    betas : sequence of float
        One at which no direction is open is left out.

    Returns
    -------
    DataFrame (a row for each β)
        In bits: the `predicted` I(T;X), the whole bytes `written` for it, and the predicted I(T;Y), `of_speaker`. Then
        the I(T;Y) that follows from the real errors of a code whose bits went `by_gib`'s rule, or `by_variance`.

    Examples
    --------
    >>> real_codes(study, "development", [2])
    """
    speakers = study.experiments(on)[0].speakers
    background = study.vectors((), on)[0][: len(speakers)]
    fitted = [GIB(1).fit(block, speakers) for block in background.blocks()]
    eigenvalues, sample = (
        np.concatenate([each.eigenvalues_ for each in fitted]),
        background[:: len(speakers) // 100 + 1],
    )

    def coordinates(vectors: Vectors) -> np.ndarray:
        return np.hstack([block @ each.directions_ for block, each in zip(vectors.blocks(), fitted, strict=True)])

    def kept_of_speaker(code: Bytes) -> float:
        exact, decoded = coordinates(sample), coordinates(code.fit(background, speakers).transform(sample))
        explained = np.maximum(1 - ((exact - decoded) ** 2).sum(axis=0) / (exact**2).sum(axis=0), 0)
        return direction_information(1 - explained * (1 - eigenvalues)).sum()

    curve, rows = information_curve(eigenvalues, np.array(betas)), []
    for beta, predicted, of_speaker in zip(betas, curve.complexity, curve.relevance, strict=True):
        if size := int(np.ceil(predicted / 8)):
            codes = Bytes(size, gib=True, pad=True), Bytes(size, power=1, pad=True)
            rows.append([beta, predicted, 8 * size, of_speaker, *map(kept_of_speaker, codes)])
    table = pd.DataFrame(rows, columns=["beta", "predicted", "written", "of_speaker", "by_gib", "by_variance"])
    table.attrs["eigenvalues"] = eigenvalues.tolist()  # for the curve itself
    return table
