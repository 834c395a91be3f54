import numpy as np
import pytest


@pytest.fixture
def labelled():
    """Makes vectors (N, width) with correlated speaker and session effects, and their speakers."""

    def make(sizes, width, seed=0):
        random = np.random.default_rng(seed)
        between, within = np.random.default_rng(99).normal(size=(2, width, width))
        speakers = np.repeat(np.arange(len(sizes)), sizes)
        points = random.normal(size=(len(sizes), width)) @ between
        return 3 + points[speakers] + random.normal(size=(len(speakers), width)) @ (
            within / 2 + np.eye(width)
        ), speakers

    return make
