"""A list of trials, and the split of a corpus that it belongs to."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Trials:
    """n trials between M models and T tests. Names stand once; a trial is a pair of row numbers."""

    model_names: np.ndarray  # (M,) text
    test_names: np.ndarray  # (T,) text
    model_rows: np.ndarray  # (n,) int32, into the models
    test_rows: np.ndarray  # (n,) int32, into the tests
    target: np.ndarray  # (n,) bool: same speaker
    model_speakers: np.ndarray | None = None  # (M,) text, None when unknown
    test_speakers: np.ndarray | None = None  # (T,) text

    def __len__(self) -> int:
        return len(self.target)


@dataclass(frozen=True, eq=False)
class Split:
    """Which segments train a system and which it is tried on. Numbers are rows of `Corpus.segments`."""

    background: np.ndarray  # (B,) int
    models: tuple[tuple[int, ...], ...]  # M models, each a list of enrolment segments
    tests: np.ndarray  # (T,) int
    trials: Trials


def renumber(rows: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Which of `count` names the `rows` (n,) use, and the rows (n,) into those alone."""
    used = np.bincount(rows, minlength=count) > 0
    return np.flatnonzero(used), (np.cumsum(used, dtype=np.int32) - 1)[rows]
