import numpy as np
import pytest
import scipy.linalg
from scipy.sparse.csgraph import minimum_spanning_tree, shortest_path
from scipy.spatial import procrustes
from scipy.spatial.distance import cdist
from sklearn import manifold
from sklearn.datasets import make_swiss_roll
from sklearn.linear_model import Ridge
from sklearn.neighbors import kneighbors_graph

from spkbench.errors import InputError
from spkbench.reduce import Blockwise, Isomap, LaplacianEigenmaps, NeighbourGraph
from spkbench.stage import Vectors


def cloud(count, seed=0):
    return np.random.default_rng(seed).normal(size=(count, 10)) * np.linspace(3, 1, 10)


def assert_equal_but_for_signs(found, expected, tolerance=1e-3):
    signs = np.sign((found * expected).sum(axis=0))
    np.testing.assert_allclose(found * signs, expected, atol=tolerance * np.abs(expected).max())


@pytest.mark.parametrize(("count", "kept"), [(120, 8), (700, 6)])
def test_isomap_matches_scikit_learn(count, kept):
    points, unseen = cloud(count), cloud(30, seed=1)
    ours = Isomap(kept, k=7, placement="paths").fit(points)
    theirs = manifold.Isomap(n_neighbors=7, n_components=kept, eigen_solver="dense").fit(points)
    assert_equal_but_for_signs(
        np.vstack([ours.embedding_, ours.transform(unseen)]), np.vstack([theirs.embedding_, theirs.transform(unseen)])
    )


def test_landmarks_unroll_the_swiss_roll_like_the_exact_method():
    points = make_swiss_roll(900, random_state=0)[0]
    exact, thinned = (Isomap(2, k=8, landmarks=count, placement="paths").fit(points) for count in (900, 90))
    assert procrustes(exact.embedding_, thinned.embedding_)[2] < 0.005
    np.testing.assert_allclose(thinned.transform(points[:20]), thinned.embedding_[:20], atol=1e-3)


@pytest.mark.parametrize("weights", ["binary", "heat"])
@pytest.mark.parametrize("count", [80, 700])
def test_laplacian_eigenmaps_solve_the_papers_problem(weights, count):
    points, unseen = cloud(count), cloud(5, seed=1)
    joined = kneighbors_graph(points, 6).toarray()

    def weigh(distances):
        return np.exp(-(distances**2) / (2 * 4.0**2)) if weights == "heat" else np.ones(distances.shape)

    matrix = np.maximum(joined, joined.T) * weigh(cdist(points, points))
    degrees = np.diag(matrix.sum(axis=1))
    values, vectors = scipy.linalg.eigh(degrees - matrix, degrees, subset_by_index=(1, 5))
    distances = cdist(unseen, points)
    links = weigh(distances) * (distances <= np.sort(distances, axis=1)[:, 5:6])
    nystrom = links / links.sum(axis=1, keepdims=True) @ vectors / (1 - values)

    ours = LaplacianEigenmaps(5, k=6, weights=weights, sigma=4.0 if weights == "heat" else None, placement="nystrom")
    found = np.vstack([ours.fit_transform(points), ours.transform(unseen)])
    np.testing.assert_allclose(ours.eigenvalues_, values, atol=1e-5)
    assert_equal_but_for_signs(found, np.vstack([vectors, nystrom]))
    means = ours.set_params(placement="mean").transform(unseen)
    np.testing.assert_allclose(means, found[count:] * (1 - values), atol=1e-5)


@pytest.mark.parametrize("method", [Isomap, LaplacianEigenmaps])
@pytest.mark.parametrize("width", [10, 90])
def test_by_default_every_point_is_placed_by_ridge_regression(method, width):
    points, unseen = np.split(5 + np.random.default_rng(0).normal(size=(65, width)), [60])
    ours = method(4, k=6)
    found = np.vstack([ours.fit_transform(points), ours.transform(unseen)])
    ridge = Ridge(0.01 * len(points) * points.var(axis=0).mean()).fit(points, ours.embedding_)
    expected = ridge.predict(np.vstack([points, unseen])) - ours.embedding_.mean(axis=0)
    np.testing.assert_allclose(found, expected, atol=1e-8)


@pytest.mark.parametrize("method", [Isomap, LaplacianEigenmaps])
def test_a_transductive_fit_gives_the_embedding_itself(method):
    points = cloud(60).astype(np.float32)
    found = Blockwise(method(3, k=6), transductive=True).embed(Vectors.of(points), np.arange(40))
    np.testing.assert_allclose(found.values, method(3, k=6).fit(points).embedding_, atol=1e-5)


def test_a_method_refuses_the_other_one_s_placement():
    with pytest.raises(InputError, match="paths"):
        Isomap(2, placement="nystrom").fit(cloud(30))


@pytest.mark.parametrize("method", [Isomap, LaplacianEigenmaps])
def test_a_smaller_g_is_a_slice_of_a_larger_one(method):
    points = cloud(600)
    np.testing.assert_allclose(method(3).fit_transform(points), method(100).fit_transform(points)[:, :3], atol=1e-3)


@pytest.mark.parametrize("method", [Isomap, LaplacianEigenmaps])
def test_three_vectors_allow_two_neighbours(method):
    with pytest.raises(InputError, match="largest k is 2"):
        method(1, k=3).fit(cloud(3))


@pytest.mark.parametrize("clusters", [2, 5])
def test_pieces_are_joined_by_their_shortest_missing_edges(clusters):
    cluster = np.repeat(np.arange(clusters), 10)
    points = cloud(len(cluster)) + 100 * cloud(clusters, seed=3)[cluster]
    graph = NeighbourGraph.of(points, 3)
    assert graph.pieces == clusters
    tree = np.column_stack(minimum_spanning_tree(cdist(points, points)).nonzero())

    def bridges(edges):
        return {frozenset(edge) for edge in edges.tolist() if cluster[edge[0]] != cluster[edge[1]]}

    assert bridges(graph.edges) == bridges(tree)
    for method in (Isomap(1, k=3), LaplacianEigenmaps(2, k=3), LaplacianEigenmaps(2, k=3, weights="heat", sigma=3)):
        first = method.fit_transform(points)
        assert np.isfinite(first).all()
        np.testing.assert_array_equal(method.fit_transform(points), first)


def test_geodesics_match_dijkstra_on_a_chain_with_repeated_points():
    along = np.random.default_rng(0).uniform(0, 30, 300).round(1)
    graph = NeighbourGraph.of(np.column_stack([np.cos(along), np.sin(along), along]), 3)
    expected = shortest_path(graph.matrix(graph.lengths))
    np.testing.assert_allclose(graph.geodesics(np.arange(300)), expected, atol=1e-4)


def test_isomap_never_pads_with_arbitrary_directions():
    with pytest.raises(InputError, match="the limit is 1,"):
        Isomap(3, k=2).fit(np.arange(20.0)[:, None] * np.ones(4))


@pytest.mark.parametrize("kept", [20, 45])
def test_laplacian_eigenmaps_find_every_solution_of_a_graph_that_is_almost_in_pieces(kept):
    """Thirty tight speakers give 29 eigenvalues that are equal but for the last digits."""
    random = np.random.default_rng(1)
    points = np.repeat(50 * random.normal(size=(30, 5)), 30, axis=0) + random.normal(size=(900, 5))
    ours = LaplacianEigenmaps(kept, k=5, weights="heat").fit(points)
    matrix = ours.graph_.matrix(np.exp(-0.5 * (ours.graph_.lengths / ours.sigma_) ** 2)).toarray()
    degrees = np.diag(matrix.sum(axis=1))
    expected = scipy.linalg.eigvalsh(degrees - matrix, degrees, subset_by_index=(1, kept))
    np.testing.assert_allclose(ours.eigenvalues_, expected, atol=1e-7)


def test_geodesics_from_some_points_in_any_order_match_dijkstra():
    graph, sources = NeighbourGraph.of(cloud(400), 4), np.random.default_rng(0).integers(400, size=200)
    np.testing.assert_allclose(graph.geodesics(sources), shortest_path(graph.matrix(graph.lengths))[:, sources])
