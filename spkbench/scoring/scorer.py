"""What a scorer is, and the two that need no training. Higher scores mean the same speaker."""

from typing import Any, ClassVar

import numpy as np

from spkbench.runtime.parallel import spans
from spkbench.stage import Shape, Stage, Vectors

_VALUES_AT_ONCE = 2**22
_GATHER_COST = 40  # one product of two gathered rows costs about this many within a matrix product


class Scorer(Stage):
    """Enrols models from what it `takes`, "vectors" or "statistics", and scores tests against them."""

    gives = "scores"
    has_impostors: ClassVar[bool] = False  # each model is trained against the background, so that is no cohort

    def working_memory(self, shape: Shape) -> tuple[float, str]:
        """The bytes that it needs besides vectors and models, and how to need fewer."""
        return 0, "Shorten the vectors first, as with pca:64"

    def enrol(self, data: Any) -> np.ndarray:
        """A model for each row of `data`, along the first axis."""
        raise NotImplementedError

    def score(self, models: np.ndarray, tests: Any, model_rows: np.ndarray, test_rows: np.ndarray) -> np.ndarray:
        """(n,) scores of the trials that pair `model_rows` (n,) with `test_rows` (n,)."""
        raise NotImplementedError

    def score_all(self, models: np.ndarray, tests: Any) -> np.ndarray:
        """(M, T) scores of every pair."""
        model_rows, test_rows = np.indices((len(models), len(tests))).reshape(2, -1)
        return self.score(models, tests, model_rows, test_rows).reshape(len(models), len(tests))


class ProductScorer(Scorer):
    """A scorer whose score is a function of one inner product, between a model and a prepared test."""

    def prepare(self, tests: Vectors) -> np.ndarray:
        """(T, K) in float64, to go with models (M, K)."""
        raise NotImplementedError

    def finish(self, products: np.ndarray) -> np.ndarray:
        """The scores. It may overwrite the products."""
        return products

    def score_all(self, models: np.ndarray, tests: Vectors) -> np.ndarray:
        parts = spans(len(tests), max(_VALUES_AT_ONCE // models.shape[1], 128))
        return self.finish(np.hstack([models @ self.prepare(tests[part]).T for part in parts]))

    def score(self, models: np.ndarray, tests: Vectors, model_rows: np.ndarray, test_rows: np.ndarray) -> np.ndarray:
        products = np.empty(len(model_rows))
        order = np.argsort(test_rows, kind="stable")
        parts = spans(len(tests), min(max(_VALUES_AT_ONCE // models.shape[1], 128), 512))
        starts = np.searchsorted(test_rows[order], [part.start for part in parts[1:]])
        for part, trials in zip(parts, np.split(order, starts), strict=True):
            if len(trials):
                prepared = self.prepare(tests[part])
                products[trials] = _paired_products(
                    models, prepared, model_rows[trials], test_rows[trials] - part.start
                )
        return self.finish(products)


def _paired_products(left: np.ndarray, right: np.ndarray, left_rows: np.ndarray, right_rows: np.ndarray) -> np.ndarray:
    """By a matrix product where most pairs are asked for, and pair by pair where few are."""
    if len(left) * len(right) <= _GATHER_COST * len(left_rows):
        return (left @ right.T)[left_rows, right_rows]
    parts = spans(len(left_rows), max(2**16 // left.shape[1], 1))
    return np.concatenate([np.einsum("nk,nk->n", left[left_rows[part]], right[right_rows[part]]) for part in parts])


def with_columns(values: np.ndarray, *columns: np.ndarray | float) -> np.ndarray:
    """(N, L) in float64 with more columns, which carry a score's constant terms through the inner product."""
    extended = np.empty((len(values), values.shape[1] + len(columns)))
    extended[:, : values.shape[1]] = values
    for position, column in enumerate(columns, values.shape[1]):
        extended[:, position] = column
    return extended


def squared_lengths(values: np.ndarray) -> np.ndarray:
    return np.einsum("nl,nl->n", values, values, dtype=np.float64)


class Cosine(ProductScorer):
    needs_background = False

    def enrol(self, data: Vectors) -> np.ndarray:
        return self.prepare(data)

    def prepare(self, tests: Vectors) -> np.ndarray:
        return tests.values / np.sqrt(np.maximum(squared_lengths(tests.values), 1e-300))[:, None]


class Distance(ProductScorer):
    """Minus the Euclidean distance."""

    needs_background = False

    def enrol(self, data: Vectors) -> np.ndarray:
        return with_columns(-2 * data.values, squared_lengths(data.values), 1)

    def prepare(self, tests: Vectors) -> np.ndarray:
        return with_columns(tests.values, 1, squared_lengths(tests.values))

    def finish(self, products: np.ndarray) -> np.ndarray:
        distances = np.sqrt(products.clip(0, out=products), out=products)  # in place, since a slider waits for it
        return np.negative(distances, out=distances)
