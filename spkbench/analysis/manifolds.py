"""What a neighbour graph and its embedding look like, for one block."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from spkbench.analysis.sweeps import trial_sets
from spkbench.reduce import PCA, Isomap, LaplacianEigenmaps, NeighbourGraph
from spkbench.reduce.manifold import Manifold
from spkbench.reduce.thinning import evenly_spaced
from spkbench.study import Study

METHODS = {"Isomap": "isomap", "Laplacian eigenmaps": "laplacian"}
_SOURCES, _ENDS = 60, 500  # the pairs on which residual variance is measured


class ManifoldSettings(NamedTuple):
    method: str
    G: int
    k: int
    weights: str = "binary"
    transductive: bool = False
    placement: str = "linear"

    @property
    def stage(self) -> str:
        """In the notation of systems."""
        further = {
            "weights=heat": self.weights == "heat" and self.method == "laplacian",
            f"placement={self.placement}": self.placement != "linear",
            "transductive": self.transductive,
        }
        return ",".join([f"{self.method}:{self.G},k={self.k}", *(text for text, given in further.items() if given)])


@dataclass(frozen=True, eq=False)
class PointCloud:
    """The R rows of a study's first experiment, of which the first B are its background."""

    blocks: list[np.ndarray]  # (R, C) each
    table: pd.DataFrame  # see `Experiment.table`
    background: int

    @classmethod
    def of(cls, study: Study, on: str) -> "PointCloud":
        experiment = study.experiments(on)[0]
        return cls(study.vectors((), on)[0].blocks(), experiment.table, len(experiment.speakers))

    def fitted(self, block: int, transductive: bool) -> np.ndarray:
        """The rows that make the graph."""
        return self.blocks[block][: None if transductive else self.background]

    def embed(self, manifold: ManifoldSettings, block: int) -> tuple[Manifold, np.ndarray]:
        """The fitted reducer and the coordinates (R, G) of every row."""
        method, G, k, weights, *_ = manifold
        reducer = Isomap(G, k=k) if method == "isomap" else LaplacianEigenmaps(G, k=k, weights=weights)
        fitted = reducer.fit_transform(self.fitted(block, manifold.transductive))
        if manifold.transductive:
            return reducer, reducer.embedding_
        return reducer, np.vstack([fitted, reducer.transform(self.blocks[block][self.background :])])


def residual_variance(graph: NeighbourGraph, coordinates: np.ndarray) -> np.ndarray:
    """(G,): 1 − R² between geodesic distances and distances in the first 1, 2, … of `coordinates` (N, G)."""
    sources, ends = (np.arange(graph.size)[evenly_spaced(graph.size, n)] for n in (_SOURCES, _ENDS))
    apart = ends[:, None] != sources
    geodesics = graph.geodesics(sources)[ends][apart]
    geodesics -= geodesics.mean()
    columns = coordinates.T.astype(np.float32)
    distances = np.sqrt(np.cumsum((columns[:, ends, None] - columns[:, None, sources])[:, apart] ** 2, axis=0))
    distances -= distances.mean(axis=1, keepdims=True)
    scale = (distances**2).sum(axis=1) * (geodesics**2).sum()
    return 1 - (distances @ geodesics) ** 2 / np.maximum(scale, np.finfo(float).tiny)


def residual_curves(reducer: Manifold) -> dict[str, np.ndarray]:
    """The reducer's residual variance, and that of PCA against the same geodesics."""
    count = min(reducer.embedding_.shape[1], reducer.points_.shape[1])
    name = "isomap" if isinstance(reducer, Isomap) else "laplacian"
    return {
        name: residual_variance(reducer.graph_, reducer.embedding_),
        "pca": residual_variance(reducer.graph_, PCA(count).fit_transform(reducer.points_)),
    }


def pieces_by_k(points: np.ndarray, most: int) -> np.ndarray:
    """(most,) the number of pieces of the graph at k = 1, 2, …"""
    pieces = np.ones(most, int)
    for k in range(1, most + 1):
        pieces[k - 1] = NeighbourGraph.of(points, k).pieces
        if pieces[k - 1] == 1:  # more neighbours never part it again
            break
    return pieces


def edge_shares(graph: NeighbourGraph, table: pd.DataFrame) -> dict[str, tuple[float, float]]:
    """For each label that is known, the share of edges whose ends agree on it, and the share among all pairs."""
    table = table.iloc[: graph.size]
    labels = {"recording session": ["speaker", "session"], "speaker": ["speaker"], "sex": ["sex"]}
    shares = {}
    for name, columns in labels.items():
        known = (table[columns[-1]] != "").to_numpy()
        edges = graph.edges[known[graph.edges].all(axis=1)]
        if len(edges):
            codes = table.groupby(columns).ngroup().to_numpy()
            sizes, count = np.bincount(codes[known]), known.sum()
            chance = (sizes * (sizes - 1)).sum() / (count * (count - 1))
            shares[name] = float(np.mean(codes[edges[:, 0]] == codes[edges[:, 1]])), float(chance)
    return shares


def neighbour_table(study: Study, k: int) -> pd.DataFrame:
    """Measure how often the neighbour graph joins segments of one recording session, speaker or sex.

    Parameters
    ----------
    k : int
        Neighbours of each segment. It is lowered to what the background allows.

    Returns
    -------
    DataFrame (a row for each label that is known)
        Per cent of the edges: by chance, in the graphs of single blocks (their mean), and in that of whole vectors.

    Examples
    --------
    >>> neighbour_table(study, 12).loc["speaker", "In one block"]
    """
    cloud = PointCloud.of(study, trial_sets(study)[0])
    k = min(k, cloud.background - 1)
    blocks = [cloud.fitted(block, False) for block in range(len(cloud.blocks))]
    each = np.array([list(edge_shares(NeighbourGraph.of(block, k), cloud.table).values()) for block in blocks])
    whole = edge_shares(NeighbourGraph.of(np.hstack(blocks), k), cloud.table)
    columns = {
        "By chance": each[0, :, 1],
        "In one block": each[:, :, 0].mean(axis=0),
        "In the whole vector": np.array([share for share, _ in whole.values()]),
    }
    title = f"Edges ({', '.join(['%', *study.marks()])}) within one"
    return (100 * pd.DataFrame(columns, index=list(whole))).round(1).rename_axis(columns=title)
