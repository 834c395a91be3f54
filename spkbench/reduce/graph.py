"""The neighbour graph that both manifold methods start from."""

from dataclasses import dataclass

import numba
import numpy as np
import scipy.sparse
from scipy.sparse.csgraph import connected_components

from spkbench.errors import InputError, check_integer
from spkbench.runtime.parallel import spans

_DISTANCES_AT_ONCE = 2**19


def check_neighbours(k: int, samples: int) -> None:
    check_integer("k", k, 1)
    if k >= samples:
        raise InputError(f"k is {k:,}, but among {samples:,} segments the largest k is {samples - 1:,}.")


def nearest(
    points: np.ndarray, k: int, queries: np.ndarray | None = None, *, groups: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Rows (Q, k) of each query's nearest `points` (N, C), nearest first, and the distances (Q, k).

    Without `queries` these are the points' own neighbours, not counting the point or any other of its `groups` (N,).
    """
    own = np.arange(len(points)) if groups is None else groups.astype(np.int64)
    query_groups = own if queries is None else np.full(len(queries), -1)
    centre = points.mean(axis=0, dtype=np.float64)
    points = points - centre
    queries = points if queries is None else queries - centre
    half_norms = np.einsum("nc,nc->n", points, points) / 2
    rows, closeness = np.zeros((len(queries), k), np.int64), np.full((len(queries), k), -np.inf)
    for span in spans(len(queries), max(_DISTANCES_AT_ONCE // len(points), 128)):
        _keep_closest(queries[span] @ points.T, half_norms, own, query_groups[span], rows[span], closeness[span])
    return rows, np.sqrt(np.maximum(np.einsum("qc,qc->q", queries, queries)[:, None] - 2 * closeness, 0))


@numba.njit(nogil=True, cache=True)
def _keep_closest(
    products: np.ndarray,
    half_norms: np.ndarray,
    groups: np.ndarray,
    query_groups: np.ndarray,
    rows: np.ndarray,
    closeness: np.ndarray,
) -> None:
    last = rows.shape[1] - 1
    for q in range(len(products)):
        for n in range(products.shape[1]):
            candidate = products[q, n] - half_norms[n]
            if candidate > closeness[q, last] and groups[n] != query_groups[q]:
                place = last
                while place and candidate > closeness[q, place - 1]:
                    closeness[q, place], rows[q, place] = closeness[q, place - 1], rows[q, place - 1]
                    place -= 1
                closeness[q, place], rows[q, place] = candidate, n


@dataclass(frozen=True, eq=False)
class NeighbourGraph:
    """Two points are joined if either is among the other's k nearest."""

    size: int
    edges: np.ndarray  # (E, 2), each once
    lengths: np.ndarray  # (E,)
    pieces: int  # before the shortest missing edges joined them into one

    @classmethod
    def of(cls, points: np.ndarray, k: int) -> "NeighbourGraph":
        size = len(points)
        check_neighbours(k, size)
        neighbours, distances = nearest(points, k)
        edges, lengths = np.column_stack([np.repeat(np.arange(size), k), neighbours.ravel()]), distances.ravel()
        pieces, piece = _pieces(edges, size)
        while piece.any():  # Borůvka's algorithm: each piece takes its shortest way out
            outside, gaps = (column[:, 0] for column in nearest(points, 1, groups=piece))
            by_gap = np.argsort(gaps, kind="stable")
            exits = by_gap[np.unique(piece[by_gap], return_index=True)[1]]
            edges = np.vstack([edges, np.column_stack([exits, outside[exits]])])
            lengths = np.concatenate([lengths, gaps[exits]])
            piece = _pieces(edges, size)[1]
        edges = np.sort(edges, axis=1)
        once = np.unique(edges[:, 0] * size + edges[:, 1], return_index=True)[1]
        return cls(size, edges[once], lengths[once], pieces)

    def matrix(self, values: np.ndarray) -> scipy.sparse.csr_array:
        """Symmetric (N, N) with `values` (E,) on the edges. Zeros stay edges."""
        ends = np.vstack([self.edges, self.edges[:, ::-1]])
        return scipy.sparse.csr_array((np.tile(values, 2), tuple(ends.T)), shape=(self.size, self.size))

    def geodesics(self, sources: np.ndarray) -> np.ndarray:
        """(N, S) lengths of the shortest paths from `sources` (S,) to every point."""
        graph = self.matrix(self.lengths)
        starts, ends = graph.indptr.astype(np.int64), graph.indices.astype(np.int64)
        paths = np.empty((self.size, len(sources)))
        for span in spans(len(sources), 64):
            own, earlier = np.full((self.size, len(sources[span])), np.inf), sources[: span.start]
            own[earlier] = paths[sources[span], : span.start].T  # a path is as long both ways
            np.put_along_axis(own, sources[None, span], 0, axis=0)
            paths[:, span] = _relax(starts, ends, graph.data, own, np.isin(np.arange(self.size), earlier))
        return paths


def _pieces(edges: np.ndarray, size: int) -> tuple[int, np.ndarray]:
    links = scipy.sparse.csr_array((np.ones(len(edges)), tuple(edges.T)), shape=(size, size))
    return connected_components(links, directed=False)


@numba.njit(nogil=True, cache=True, fastmath={"nnan", "nsz"})
def _relax(
    starts: np.ndarray, ends: np.ndarray, lengths: np.ndarray, paths: np.ndarray, is_final: np.ndarray
) -> np.ndarray:
    """Bellman-Ford on the `paths` (N, S) from many sources. It vectorises, and few sweeps cross a neighbour graph."""
    size = len(paths)
    changed = np.ones(size, np.int64)  # when each point's paths last shortened, and when it last looked around
    looked = np.zeros(size, np.int64)
    before = np.empty(paths.shape[1])
    clock, sweep, settled = 1, 0, False
    while not settled:
        settled = True
        sweep += 1
        for step in range(size):
            point = step if sweep % 2 else size - 1 - step
            if is_final[point]:
                continue
            own, news = paths[point], False
            for edge in range(starts[point], starts[point + 1]):
                if changed[ends[edge]] > looked[point]:
                    if not news:
                        news = True
                        for s in range(len(own)):
                            before[s] = own[s]
                    via, length = paths[ends[edge]], lengths[edge]
                    for s in range(len(own)):
                        own[s] = min(own[s], via[s] + length)
            looked[point] = clock
            if news:
                shortened = 0
                for s in range(len(own)):
                    shortened += own[s] < before[s]
                if shortened:
                    clock += 1
                    changed[point], settled = clock, False
    return paths
