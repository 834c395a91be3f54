import numpy as np
import pytest
import scipy.linalg
from scipy.optimize import minimize
from scipy.stats import multivariate_normal
from sklearn import decomposition, discriminant_analysis

from spkbench.errors import InputError
from spkbench.reduce import GIB, LDA, NAP, PCA, WCCN, LengthNorm, RandomProjection
from spkbench.reduce.information import HeldOutInformation, critical_betas, information_curve


def covariances(block, speakers):
    """Σ_x and Σ_w, speaker by speaker as the bottleneck paper defines them."""
    groups = [block[speakers == speaker] for speaker in np.unique(speakers) if (speakers == speaker).sum() > 1]
    mean = np.mean([group.mean(axis=0) for group in groups], axis=0)
    total = np.mean([(group - mean).T @ (group - mean) / len(group) for group in groups], axis=0)
    return total, np.mean([np.cov(group.T, bias=True) for group in groups], axis=0)


def cosines(a, b):
    return np.abs((a * b).sum(axis=0)) / np.linalg.norm(a, axis=0) / np.linalg.norm(b, axis=0)


@pytest.mark.parametrize("whiten", [False, True])
@pytest.mark.parametrize("width", [12, 90])
def test_pca_matches_scikit_learn(labelled, whiten, width):
    block, unseen = labelled([4] * 10, width)[0], labelled([1] * 5, width, seed=1)[0]
    expected = decomposition.PCA(6, whiten=whiten, svd_solver="full").fit(block).transform(unseen)
    np.testing.assert_allclose(PCA(6, whiten=whiten).fit(block).transform(unseen), expected, atol=1e-8)


def test_directions_without_variance_are_not_whitened(labelled):
    with pytest.raises(InputError, match="vary in only 3"):
        PCA(4, whiten=True).fit(np.tile(labelled([4] * 10, 3)[0], 2))


def test_a_random_projection_is_orthonormal_and_nested(labelled):
    block = labelled([2] * 3, 20)[0]
    wide, narrow = (RandomProjection(count).fit(block).projection_ for count in (10, 4))
    np.testing.assert_allclose(wide.T @ wide, np.eye(10), atol=1e-12)
    np.testing.assert_allclose(wide[:, :4], narrow, atol=1e-12)


def test_lda_has_scikit_learns_directions_when_speakers_are_balanced(labelled):
    block, speakers = labelled([6] * 20, 8)
    theirs = discriminant_analysis.LinearDiscriminantAnalysis(solver="eigen").fit(block, speakers)
    np.testing.assert_allclose(cosines(LDA(5).fit(block, speakers).projection_, theirs.scalings_[:, :5]), 1, atol=1e-6)


def test_lda_weighs_speakers_equally_and_ignores_lone_segments(labelled):
    block, speakers = labelled([2, 3, 40, 5, 9, 1, 1, 7], 5)
    projection = LDA(4).fit(block, speakers).projection_
    total, within = covariances(block, speakers)
    np.testing.assert_allclose(projection.T @ within @ projection, np.eye(4), atol=1e-6)
    largest = np.sort(np.linalg.eigvals(np.linalg.solve(within, total)).real)[::-1][:4]
    np.testing.assert_allclose(projection.T @ total @ projection, np.diag(largest), atol=1e-5)


@pytest.mark.parametrize("beta", [1.15, 2.0, 10.0])
def test_gib_reaches_the_minimum_of_its_lagrangian(labelled, beta):
    block, speakers = labelled([3, 5, 8, 4] * 6, 4)
    total, within = covariances(block, speakers)

    def informations(projection):
        marginal, conditional = (
            np.linalg.slogdet(projection.T @ each @ projection + np.eye(projection.shape[1]))[1] / (2 * np.log(2))
            for each in (total, within)
        )
        return np.array([marginal, marginal - conditional])

    start = np.random.default_rng(0).normal(size=16) / 10
    direct = minimize(lambda flat: informations(flat.reshape(4, 4)) @ [1, -beta], start, method="BFGS", tol=1e-9)
    best = direct.x.reshape(4, 4)
    gib = GIB(beta=beta).fit(block, speakers)
    assert 0 < gib.projection_.shape[1] == np.count_nonzero(critical_betas(gib.eigenvalues_) < beta)
    assert informations(gib.projection_) @ [1, -beta] == pytest.approx(direct.fun, abs=1e-6)
    np.testing.assert_allclose(gib.projection_ @ gib.projection_.T, best @ best.T, atol=2e-3)
    curve = information_curve(gib.eigenvalues_, [1.0, beta])
    np.testing.assert_allclose(
        [curve.complexity, curve.relevance], np.column_stack([[0, 0], informations(best)]), atol=1e-3
    )


def test_gib_shares_the_directions_of_lda_but_not_its_weights(labelled):
    block, speakers = labelled([3, 5, 8, 4] * 6, 10)
    gib, lda = GIB(6).fit(block, speakers), LDA(6).fit(block, speakers)
    np.testing.assert_allclose(gib.eigenvalues_[:6], 1 / (1 + lda.eigenvalues_))
    np.testing.assert_allclose(gib.projection_, lda.projection_ * np.sqrt(1 - gib.eigenvalues_[:6]), atol=1e-9)
    np.testing.assert_allclose(GIB(beta=1e10).fit(block, speakers).projection_[:, :6] / 1e5, gib.projection_, atol=1e-6)


def test_held_out_information_is_the_gaussian_conditional():
    eigenvalues, coordinates = np.array([0.2, 0.7]), np.random.default_rng(0).normal(size=(5, 2))
    held = HeldOutInformation.of(coordinates, eigenvalues, np.array(list("aaaab")), np.array(list("11231")))
    assert held.speakers.tolist() == list("aaaa")

    def log_density(values, within):
        return multivariate_normal(cov=within * np.eye(len(values)) + 1 - within).logpdf(values)

    for direction, within in enumerate(eigenvalues):
        own, others = coordinates[:1, direction], coordinates[2:4, direction]
        nats = log_density([*own, *others], within) - log_density(others, within) - log_density(own, within)
        assert held.bits()[0, direction] == pytest.approx(nats / np.log(2))


def test_held_out_information_meets_the_curve_when_the_model_is_true():
    random, eigenvalues, speakers = np.random.default_rng(0), np.array([0.2, 0.6]), np.repeat(np.arange(2000), 100)
    points = random.normal(size=(2000, 2)) * np.sqrt(1 - eigenvalues)
    coordinates = points[speakers] + random.normal(size=(len(speakers), 2)) * np.sqrt(eigenvalues)
    held = HeldOutInformation.of(coordinates, eigenvalues, speakers, np.arange(len(speakers)))
    for beta in (2.0, 20.0):
        expected = information_curve(eigenvalues, [beta]).relevance[0]
        assert held.bits(beta).sum(axis=1).mean() == pytest.approx(expected, rel=0.05)


@pytest.mark.parametrize("method", [LDA, GIB])
def test_five_directions_of_three_speakers_are_refused(labelled, method):
    with pytest.raises(InputError, match="the limit is 2"):
        method(5).fit(*labelled([4, 4, 4, 1, 1, 1], 50))


@pytest.mark.parametrize("transformer", [LDA(2), GIB(2), GIB(beta=5), WCCN(), NAP(9)])
def test_twelve_vectors_of_fifty_values_stay_finite_through_shrinkage(labelled, transformer):
    transformed = transformer.fit(*labelled([4] * 3, 50)).transform(labelled([4] * 3, 50, seed=1)[0])
    assert 0 < np.abs(transformed).max() < 100


@pytest.mark.parametrize("width", [6, 60])
def test_nap_removes_the_leading_directions_within_speakers(labelled, width):
    block, speakers = labelled([2, 3, 6, 1] * 4, width)
    nuisance = np.linalg.eigh(covariances(block, speakers)[1])[1][:, -3:]
    np.testing.assert_allclose(NAP(3).fit_transform(block, speakers), block - block @ nuisance @ nuisance.T, atol=1e-4)


@pytest.mark.parametrize(("width", "shrinkage"), [(6, 0.0), (6, 0.4), (60, 0.4)])
def test_wccn_is_the_inverse_root_of_the_shrunk_covariance(labelled, width, shrinkage):
    block, speakers = labelled([2, 3, 6, 1] * 4, width)
    within = covariances(block, speakers)[1]
    shrunk = (1 - shrinkage) * within + shrinkage * np.trace(within) / width * np.eye(width)
    expected = np.linalg.inv(scipy.linalg.sqrtm(shrunk))
    found = WCCN(shrinkage=shrinkage).fit(block, speakers).transform(np.eye(width))
    np.testing.assert_allclose(found / np.trace(found), expected / np.trace(expected), atol=1e-6)


def test_length_normalisation_centres_on_the_background():
    fitted = LengthNorm().fit(np.array([[0.0, 2], [2, 0]]))
    np.testing.assert_allclose(fitted.transform(np.array([[4.0, 5], [1, 1]])), [[0.6, 0.8], [0, 0]])
