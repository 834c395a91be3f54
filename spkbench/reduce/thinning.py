"""Bounding a set of rows without randomness."""

import numpy as np


def evenly_spaced(count: int, most: int) -> slice | np.ndarray:
    """An index of at most `most` of `count` rows, from the first to the last."""
    return slice(None) if count <= most else np.linspace(0, count - 1, most).round().astype(int)
