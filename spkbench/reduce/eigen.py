"""Eigenvectors in a fixed order and with fixed signs, so that results repeat on any machine."""

from collections.abc import Callable
from functools import partial

import numba
import numpy as np

Product = Callable[[np.ndarray], np.ndarray]  # a matrix (N, N) times columns (N,) or (N, n)
_TOLERANCE = 1e-9  # of a residual, as a share of the largest eigenvalue
_CHECK_STEPS = 24


def fix_signs(vectors: np.ndarray) -> np.ndarray:
    """Columns turned so that the entry of greatest size is positive."""
    return vectors * np.where(vectors[np.abs(vectors).argmax(axis=0), np.arange(vectors.shape[1])] < 0, -1, 1)


def leading_eigenpairs(matrix: np.ndarray | Product, count: int, size: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """The `count` largest eigenvalues and their vectors (N, count), of a symmetric matrix or its product and `size`."""
    size = size if callable(matrix) else len(matrix)
    if size > 500 and count < size // 12:
        product = matrix if callable(matrix) else partial(_symmetric_product, np.ascontiguousarray(matrix, np.float64))
        values, vectors = _lanczos(product, size, count)
    else:
        values, vectors = np.linalg.eigh(matrix(np.eye(size)) if callable(matrix) else matrix)
    order = np.argsort(-values, kind="stable")[:count]
    return values[order], fix_signs(vectors[:, order])


def _lanczos(product: Product, size: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Lanczos's method with thick restarts.

    One start finds only one vector of a repeated eigenvalue, as a graph in pieces has. So what has converged stands
    only once a new start adds nothing. SciPy's `eigsh` lacks that check, and holds the interpreter lock.
    """
    random, most = np.random.default_rng(0), 2 * count + _CHECK_STEPS
    basis, values, rest, has_converged = np.empty((most + 1, size)), np.empty(0), 0.0, False
    for _ in range(10 * size):
        steps = count + _CHECK_STEPS if has_converged else most
        projected = np.diag(np.pad(values, (0, steps - len(values))))
        for step in range(len(values), steps):
            if not rest:
                _extend(basis[: step + 1], random.standard_normal(size), np.zeros(step))
            rest = _extend(basis[: step + 2], product(basis[step]), projected[step])
        found, weights = np.linalg.eigh(projected)
        slack = _TOLERANCE * np.abs(found).max()
        if has_converged and (found[-count:] - values).max() <= slack:
            return values, basis[:count].T
        has_converged = rest * np.abs(weights[-1, -count:]).max() <= slack
        kept, rest = (count, 0.0) if has_converged else ((count + steps) // 2, rest)
        values, basis[:kept], basis[kept] = found[-kept:], weights[:, -kept:].T @ basis[:steps], basis[steps]
    raise np.linalg.LinAlgError(f"The {count} leading eigenvectors did not converge.")


@numba.njit(nogil=True, cache=True)
def _extend(basis: np.ndarray, vector: np.ndarray, overlaps: np.ndarray) -> float:
    """Fills the last row of `basis` (n, N) with the direction of what the others leave of `vector`.

    Gives the length of that rest, or 0 if it is rounding noise, and adds the `overlaps` (n − 1,) with the others.
    """
    whole, last = np.linalg.norm(vector), len(basis) - 1
    first = max(last - 2, 0)  # nearly all of it lies along the two newest rows
    while True:
        before, parts = np.linalg.norm(vector), basis[first:last] @ vector
        vector -= parts @ basis[first:last]
        overlaps[first:last] += parts
        rest = np.linalg.norm(vector)
        if not rest > 1e-14 * whole:
            return 0.0
        if first == 0 and rest > before / 2:
            basis[last] = vector / rest
            return float(rest)
        first = 0


@numba.njit(nogil=True, cache=True, fastmath=True)
def _symmetric_product(matrix: np.ndarray, vector: np.ndarray) -> np.ndarray:
    """Reading the matrix is the whole cost, so this reads half. SciPy's `symv` would hold the interpreter lock."""
    size = len(vector)
    product = np.zeros(size)
    for i in range(0, size, 4):
        if i + 4 <= size:
            a, b, c, d = matrix[i], matrix[i + 1], matrix[i + 2], matrix[i + 3]
            xa, xb, xc, xd = vector[i], vector[i + 1], vector[i + 2], vector[i + 3]
            ya = yb = yc = yd = 0.0
            for j in range(i):
                x = vector[j]
                ya, yb, yc, yd = ya + a[j] * x, yb + b[j] * x, yc + c[j] * x, yd + d[j] * x
                product[j] += a[j] * xa + b[j] * xb + c[j] * xc + d[j] * xd
            product[i], product[i + 1], product[i + 2], product[i + 3] = ya, yb, yc, yd
        for row in range(i, min(i + 4, size)):
            product[row] += matrix[row, row] * vector[row]
            for j in range(i if i + 4 <= size else 0, row):
                product[row] += matrix[row, j] * vector[j]
                product[j] += matrix[row, j] * vector[row]
    return product


def principal_axes(rows: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The leading eigenvalues and eigenvectors (C, count) of rowsᵀ·rows, by way of the smaller of its two forms."""
    if rows.shape[1] <= len(rows):
        values, axes = leading_eigenpairs(rows.T @ rows, count)
    else:
        values, weights = leading_eigenpairs(rows @ rows.T, count)
        axes = rows.T @ weights
        axes = fix_signs(axes / np.maximum(np.linalg.norm(axes, axis=0), 1e-300))
    return np.maximum(values, 0), axes


def eigen_memory(side: int, count: int) -> float:
    """How many values it takes to hold a matrix (side, side) and find its `count` leading eigenpairs."""
    return (4 if count >= side // 12 else 1) * side**2
