"""The stages that the notation knows. A function's parameters are the stage's settings; the first needs no name."""

from collections.abc import Callable
from typing import Any

from spkbench.gmm import RELEVANCE
from spkbench.reduce import (
    GIB,
    LDA,
    NAP,
    PCA,
    WCCN,
    Blockwise,
    Isomap,
    IVectors,
    LaplacianEigenmaps,
    LengthNorm,
    RandomProjection,
    Supervectors,
)
from spkbench.scoring import PLDA, SVM, Calibration, Cosine, Distance, LikelihoodRatio, ScoreNorm
from spkbench.system.system import Acoustic, Augment


def _map(relevance: float = RELEVANCE) -> Supervectors:
    return Supervectors(relevance=relevance)


def _pca(
    G: int, *, whiten: float = False, transductive: bool = False, whole: bool = False, cap: bool = False
) -> Blockwise:
    return Blockwise(PCA(G, whiten=whiten), transductive=transductive, whole=whole, cap=cap)


def _random(G: int, *, seed: int = 0, whole: bool = False, cap: bool = False) -> Blockwise:
    return Blockwise(RandomProjection(G, seed=seed), whole=whole, cap=cap)


def _lda(G: int, *, shrinkage: float | None = None, whole: bool = False, cap: bool = False) -> Blockwise:
    return Blockwise(LDA(G, shrinkage=shrinkage), whole=whole, cap=cap)


def _gib(
    G: int | None = None,
    *,
    beta: float | None = None,
    shrinkage: float | None = None,
    whole: bool = False,
    cap: bool = False,
) -> Blockwise:
    return Blockwise(GIB(G, beta=beta, shrinkage=shrinkage), whole=whole, cap=cap)


def _isomap(
    G: int, *, k: int = 12, landmarks: int = 3000, transductive: bool = False, whole: bool = False, cap: bool = False
) -> Blockwise:
    return Blockwise(Isomap(G, k=k, landmarks=landmarks), transductive=transductive, whole=whole, cap=cap)


def _laplacian(
    G: int,
    *,
    k: int = 12,
    weights: str = "binary",
    sigma: float | None = None,
    placement: str = "nystrom",
    transductive: bool = False,
    whole: bool = False,
    cap: bool = False,
) -> Blockwise:
    method = LaplacianEigenmaps(G, k=k, weights=weights, sigma=sigma, placement=placement)
    return Blockwise(method, transductive=transductive, whole=whole, cap=cap)


def _ivector(length: int, *, iterations: int = 5, cap: bool = False) -> IVectors:
    return IVectors(length, iterations=iterations, cap=cap)


def _nap(rank: int, *, blocks: bool = False, cap: bool = False) -> Blockwise:
    return Blockwise(NAP(rank), whole=not blocks, cap=cap)


def _wccn(*, shrinkage: float | None = None, blocks: bool = False) -> Blockwise:
    return Blockwise(WCCN(shrinkage=shrinkage), whole=not blocks)


def _lnorm(*, blocks: bool = False) -> Blockwise:
    return Blockwise(LengthNorm(), whole=not blocks)


STAGES: dict[str, Callable[..., Any]] = {
    "ubm": Acoustic,
    "augment": Augment,
    "map": _map,
    "ivector": _ivector,
    "pca": _pca,
    "lda": _lda,
    "gib": _gib,
    "isomap": _isomap,
    "laplacian": _laplacian,
    "random": _random,
    "nap": _nap,
    "wccn": _wccn,
    "lnorm": _lnorm,
    "svm": SVM,
    "plda": PLDA,
    "gmm": LikelihoodRatio,
    "distance": lambda: Distance(),
    "cosine": lambda: Cosine(),
    "z": lambda: ScoreNorm("z"),
    "t": lambda: ScoreNorm("t"),
    "zt": lambda: ScoreNorm("zt"),
    "s": lambda: ScoreNorm("s"),
    "as": lambda top=200: ScoreNorm("s", top=top),
    "calibrate": lambda: Calibration(),
}
