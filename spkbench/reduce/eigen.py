"""Eigenvectors in a fixed order and with fixed signs, so that results repeat on any machine."""

from typing import Any

import numpy as np
import scipy.sparse.linalg


def fix_signs(vectors: np.ndarray) -> np.ndarray:
    """Columns turned so that the entry of greatest size is positive."""
    return vectors * np.where(vectors[np.abs(vectors).argmax(axis=0), np.arange(vectors.shape[1])] < 0, -1, 1)


def leading_eigenpairs(matrix: Any, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The `count` largest eigenvalues of a symmetric array or linear operator (N, N), and vectors (N, count)."""
    size = matrix.shape[0]
    if size > 500 and count < size // 12:
        start = np.random.default_rng(0).standard_normal(size)
        values, vectors = scipy.sparse.linalg.eigsh(matrix, count, which="LA", v0=start, tol=1e-8)
    else:
        values, vectors = np.linalg.eigh(matrix if isinstance(matrix, np.ndarray) else matrix @ np.eye(size))
    order = np.argsort(-values, kind="stable")[:count]
    return values[order], fix_signs(vectors[:, order])


def principal_axes(rows: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The leading eigenvalues and eigenvectors (C, count) of rowsᵀ·rows, by way of the smaller of its two forms."""
    if rows.shape[1] <= len(rows):
        values, axes = leading_eigenpairs(rows.T @ rows, count)
    else:
        values, weights = leading_eigenpairs(rows @ rows.T, count)
        axes = rows.T @ weights
        axes = fix_signs(axes / np.maximum(np.linalg.norm(axes, axis=0), 1e-300))
    return np.maximum(values, 0), axes
