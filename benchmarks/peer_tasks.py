"""Runs in the peers' environment, where there is no spkbench: `peer_tasks.py TASK QUESTION.npz ANSWER.npz`."""

import copy
import sys
import time
from collections.abc import Callable
from typing import Any
from unittest.mock import MagicMock

import numpy as np
import scipy.signal  # noqa: F401  (SciPy must have loaded before it can meet the stand-in for torch)
from sklearn.manifold import Isomap
from sklearn.mixture import GaussianMixture
from sklearn.svm import SVC

Answer = dict[str, Any]


def _best_time(work: Callable[[], Any], repeats: int = 3) -> tuple[float, Any]:
    times = []
    for _ in range(repeats):
        started = time.process_time()
        answer = work()
        times.append(time.process_time() - started)
    return min(times), answer


def _sidekit() -> Any:
    """Its mixtures and warping are NumPy alone, but importing it asks for PyTorch."""
    sys.modules["torch"] = sys.modules["sidekit.nnet"] = MagicMock()
    import sidekit

    del sys.modules["torch"]
    return sidekit


def sidekit_em(frames: np.ndarray, weights: np.ndarray, means: np.ndarray, variances: np.ndarray) -> Answer:
    start = _sidekit().Mixture()
    start.w, start.mu, start.invcov, start.cov_var_ctl = weights, means, 1 / variances, np.ones(means.shape)
    start.cst, start.det = np.zeros(len(weights)), np.zeros(len(weights))
    start._compute_all()

    def iterate(block: int) -> np.ndarray:
        mixture, sums = copy.deepcopy(start), copy.deepcopy(start)
        sums._reset()
        for first in range(0, len(frames), block):
            mixture._expectation(sums, frames[first : first + block])
        mixture._maximization(sums)
        return mixture.mu

    # It takes a file's frames at a time; it is given the length that suits it best.
    timed = [_best_time(lambda block=block: iterate(block), 2) for block in (250, 1000, 4000)]
    return {"seconds": min(seconds for seconds, _ in timed), "means": timed[0][1]}


def sklearn_em(frames: np.ndarray, weights: np.ndarray, means: np.ndarray, variances: np.ndarray) -> Answer:
    start = {"weights_init": weights, "means_init": means, "precisions_init": 1 / variances}
    start = {name: values.astype(np.float32) for name, values in start.items()}

    def iterate() -> tuple[float, np.ndarray]:
        mixture = GaussianMixture(len(weights), covariance_type="diag", **start)
        mixture._initialize(frames, None)
        started = time.process_time()
        mixture._m_step(frames, mixture._e_step(frames)[1])  # `fit` would add a second E-step
        return time.process_time() - started, mixture.means_

    timed = [iterate() for _ in range(3)]
    return {"seconds": min(seconds for seconds, _ in timed), "means": timed[0][1]}


def sklearn_ubm(frames: np.ndarray, components: np.ndarray, held_out: np.ndarray, goal: np.ndarray) -> Answer:
    """From its own k-means start, until it is as good as `goal` on held-out frames or stops by its own rule."""
    mixture = GaussianMixture(int(components), covariance_type="diag", max_iter=0, random_state=0)
    seconds, before = _best_time(lambda: mixture.fit(frames), 1)[0], -np.inf
    for iterations in range(1, 101):  # noqa: B007
        started = time.process_time()
        likelihood, posteriors = mixture._e_step(frames)
        mixture._m_step(frames, posteriors)
        seconds += time.process_time() - started
        if likelihood - before < mixture.tol or mixture.score(held_out) >= goal:
            break
        before = likelihood
    learned = {"weights": mixture.weights_, "means": mixture.means_, "variances": mixture.covariances_}
    return {"seconds": seconds, "iterations": iterations, **learned}


def sidekit_warp(frames: np.ndarray, starts: np.ndarray) -> Answer:
    stg = _sidekit().frontend.normfeat.stg

    def warp() -> np.ndarray:
        warped = frames.copy()
        for segment in np.split(warped, starts):
            stg(segment)
        return warped

    seconds, warped = _best_time(warp, 2)
    return {"seconds": seconds, "warped": warped}


def sklearn_isomap(block: np.ndarray, k: np.ndarray, kept: np.ndarray) -> Answer:
    seconds, embedding = _best_time(lambda: Isomap(n_neighbors=int(k), n_components=int(kept)).fit_transform(block), 5)
    return {"seconds": seconds, "embedding": embedding}


def sklearn_svms(impostors: np.ndarray, targets: np.ndarray, cost: np.ndarray) -> Answer:
    """Each target enrols a model, and each is a test."""

    def products() -> list[np.ndarray]:
        gram = impostors @ impostors.T
        return [each / np.diag(gram).mean() for each in (gram, targets @ impostors.T, targets @ targets.T)]

    def train() -> list[SVC]:
        kernel, labels, machines = np.pad(gram, (1, 0)), np.arange(len(gram) + 1) == 0, []
        for row in range(len(targets)):
            kernel[0, 0], kernel[0, 1:], kernel[1:, 0] = own[row, row], cross[row], cross[row]
            machines.append(SVC(kernel="precomputed", C=float(cost)).fit(kernel, labels))
        return machines

    def score() -> np.ndarray:
        duals = np.zeros((len(machines), len(gram) + 1))
        for row, machine in enumerate(machines):
            duals[row, machine.support_] = machine.dual_coef_[0]
        return duals[:, :1] * own + duals[:, 1:] @ cross.T + np.array([machine.intercept_ for machine in machines])

    multiplying, (gram, cross, own) = _best_time(products)
    training, machines = _best_time(train)
    scoring, scores = _best_time(score)
    return {"training": training, "seconds": multiplying + training + scoring, "scores": scores}


def faiss_codes(vectors: np.ndarray, background: np.ndarray, size: np.ndarray) -> Answer:
    """What each of FAISS's codes of at most `size` bytes decodes the vectors to."""
    import faiss

    size, width = int(size), vectors.shape[1]
    recipes = {"PQ": f"PQ{size}np", "PCA, PQ": f"PCAR{min(4 * size, width)},PQ{size}np", "OPQ": f"OPQ{size},PQ{size}np"}
    if size > 8:  # RaBitQ stores two floats beside its bits
        recipes["RaBitQ"] = f"PCAR{min(8 * (size - 8), width)},RaBitQ"
    answer = {}
    for name, recipe in recipes.items():
        index = faiss.index_factory(width, recipe)
        if name == "OPQ":  # its default of 50 takes minutes
            faiss.downcast_VectorTransform(index.chain.at(0)).niter = 10
        index.train(vectors[: int(background)])
        assert index.sa_code_size() <= size
        answer[name] = index.sa_decode(index.sa_encode(vectors))
    return answer


if __name__ == "__main__":
    task, question, answer = sys.argv[1:]
    np.savez(answer, **globals()[task](**np.load(question)))
