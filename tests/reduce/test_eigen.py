"""Large matrices take Lanczos's method, which must agree with LAPACK's dense one."""

import numpy as np
import pytest

from spkbench.reduce.eigen import leading_eigenpairs

SIZE = 600
SPECTRA = {
    "falling": 1 / np.arange(1, SIZE + 1),
    "crowded": np.linspace(1, -1, SIZE),
    "mostly negative": np.r_[np.linspace(1, 0.1, 60), -np.geomspace(0.1, 100, SIZE - 60)],
    "repeated": np.r_[np.repeat([3.0, 2.0], 12), np.linspace(1, 0, SIZE - 24)],
    "of low rank": np.r_[np.arange(7.0, 0, -1), np.zeros(SIZE - 7)],
    "all equal": np.ones(SIZE),
    "zero": np.zeros(SIZE),
}


@pytest.mark.parametrize("is_turned", [False, True])
@pytest.mark.parametrize("count", [1, 20, 49])
@pytest.mark.parametrize("name", SPECTRA)
def test_the_leading_eigenpairs_of_a_known_spectrum(name, count, is_turned):
    axes = np.linalg.qr(np.random.default_rng(1).normal(size=(SIZE, SIZE)))[0] if is_turned else np.eye(SIZE)
    matrix = axes * SPECTRA[name] @ axes.T
    values, vectors = leading_eigenpairs(matrix, count)
    np.testing.assert_allclose(values, SPECTRA[name][:count], atol=1e-9)
    np.testing.assert_allclose(matrix @ vectors, vectors * values, atol=1e-6)
    np.testing.assert_allclose(vectors.T @ vectors, np.eye(count), atol=1e-12)


def test_a_matrix_that_is_not_finite_ends_in_an_error():
    with pytest.raises(np.linalg.LinAlgError):
        leading_eigenpairs(np.full((SIZE, SIZE), np.nan), 1)
