"""One linear SVM for each enrolment, all against the same impostors.

With a single positive example x, the dual problem is that of the point p of the impostors' convex hull nearest to x.
The weights are α(x − p) with α = min(cost, 2/|x − p|²), and p scores −1. No impostor's multiplier can reach the cost,
since together they equal α. So every model is one projection onto the same hull, with one shared Gram matrix.
"""

from functools import partial
from typing import Self

import numba
import numpy as np

from spkbench.errors import check_integer, check_number
from spkbench.parallel import parallel_map, spans
from spkbench.reduce import Outline, Vectors
from spkbench.scoring.scorer import ProductScorer, squared_lengths, with_columns

_TOLERANCE = 1e-7  # on the gradient, in units of the impostors' mean squared length
_MODELS_IN_A_TASK = 100


class SVM(ProductScorer):
    """`cost` applies to a Gram matrix divided by the impostors' mean squared length, so scale changes nothing.

    A background of more than `impostors` segments is thinned evenly to that many.
    """

    has_impostors = True

    def __init__(self, *, cost: float = 1000.0, impostors: int = 4000) -> None:
        self.cost = cost
        self.impostors = impostors

    def plan(self, outline: Outline) -> None:
        check_number("cost", self.cost, 1e-9)
        check_integer("impostors", self.impostors, 1, 20_000)

    def fit(self, background: Vectors, speakers: np.ndarray) -> Self:
        self.impostors_ = background.values[evenly_spaced(len(background), self.impostors)]
        return self

    def enrol(self, data: Vectors) -> np.ndarray:
        """(M, L + 1): each model's weights, then its bias."""
        impostors = self.impostors_.astype(np.float64)
        scale = max(squared_lengths(impostors).mean(), 1e-300)
        gram = impostors @ impostors.T / scale
        models = np.empty((len(data), data.dimension + 1))
        for part in spans(len(data), 10 * _MODELS_IN_A_TASK):
            targets = data.values[part].astype(np.float64)
            products = targets @ impostors.T / scale
            tasks = [products[task] for task in spans(len(products), _MODELS_IN_A_TASK)]
            nearest = np.vstack(list(parallel_map(partial(_project_onto_hull, gram), tasks, "SVMs"))) @ impostors
            targets -= nearest
            targets *= 2 / np.maximum(squared_lengths(targets), 2 * scale / self.cost)[:, None]
            models[part] = with_columns(targets, -1 - np.einsum("ml,ml->m", targets, nearest))
        return models

    def prepare(self, tests: Vectors) -> np.ndarray:
        return with_columns(tests.values, 1)


def evenly_spaced(count: int, most: int) -> slice | np.ndarray:
    return slice(None) if count <= most else np.linspace(0, count - 1, most).round().astype(int)


def _project_onto_hull(gram: np.ndarray, products: np.ndarray) -> np.ndarray:
    """(M, N) convex weights of the hull point nearest to each target, from its `products` (M, N) with the impostors."""
    return np.array([_nearest_weights(gram, np.ascontiguousarray(row)) for row in products])


@numba.njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def _nearest_weights(gram: np.ndarray, products: np.ndarray) -> np.ndarray:
    """Minimise ½aᵀKa − aᵀk over the simplex, moving weight between the two worst offenders at each step."""
    size = len(products)
    weights = np.zeros(size)
    start = int(np.argmax(products - np.diag(gram) / 2))
    weights[start] = 1
    gradient = gram[start] - products
    for _ in range(200 * size):
        best, worst = 0, start
        lowest, highest = np.inf, -np.inf
        for n in range(size):
            if gradient[n] < lowest:
                best, lowest = n, gradient[n]
            if weights[n] > 0 and gradient[n] > highest:
                worst, highest = n, gradient[n]
        if highest - lowest < _TOLERANCE:
            break
        gaining, losing = gram[best], gram[worst]
        step = min((highest - lowest) / max(gaining[best] + losing[worst] - 2 * gaining[worst], 1e-12), weights[worst])
        weights[best] += step
        weights[worst] -= step
        for n in range(size):
            gradient[n] += step * (gaining[n] - losing[n])
    return weights
