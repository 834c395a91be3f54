"""What the built-in reducers share: their limits, and for the linear ones the projection."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

from spkbench.errors import InputError, check_integer
from spkbench.stage import Shape, Stage


class OnePassStage(Stage):
    """A stage whose fitting computes the background's vectors anyway, so it defines `fit_transform`."""

    def fit(self, background: Any, speakers: np.ndarray) -> Self:
        self.fit_transform(background, speakers)
        return self


class Reducer(TransformerMixin, BaseEstimator):
    """A scikit-learn transformer that can say beforehand which settings the data allow."""

    n_components: int
    cap = False  # lower `n_components` to the most that the data allow, instead of refusing it
    transductive = False  # it is fitted on every point, so there are no new ones to place
    keeps_columns = False  # its output has the input's length and blocks

    @classmethod
    def switches(cls) -> list[str]:
        """Those of `Blockwise` that the notation offers for it. "blocks" is the opposite of "whole"."""
        if cls.keeps_columns:
            return ["blocks"]
        return ["whole"] if getattr(cls, "needs_speakers", False) else ["transductive", "whole"]

    def most_components(self, shape: Shape) -> tuple[int, str]:
        """The largest `n_components`, and what sets that limit."""
        return min(
            (shape.width, f"a block has {shape.width:,} values"),
            (shape.background - 1, f"it is fitted on {shape.background:,} segments"),
        )

    def check(self, shape: Shape) -> None:
        check_integer("G", self.n_components, 1)
        self._limit(*self.most_components(shape))

    def memory(self, shape: Shape) -> tuple[float, str]:
        """How many float64 values it needs to fit one block, and how to need fewer."""
        return 2 * shape.background * shape.width, "Shorten the vectors first"

    def _limit(self, most: int, reason: str) -> None:
        """Applies a limit on `n_components`, known beforehand or shown by the data."""
        if self.cap and most > 0:
            self.n_components = min(self.n_components, most)
        elif self.n_components > most:
            raise InputError(
                f"{type(self).__name__} cannot keep G = {self.n_components:,} directions: "
                f"the limit is {max(most, 0):,}, because {reason}."
            )

    def _checked(self, block: np.ndarray, speakers: np.ndarray | None = None) -> np.ndarray:
        """The block (N, C) in float64, once the settings are known to suit it."""
        block = np.asarray(block, np.float64)
        self.check(Shape.of(len(block), block.shape[1], speakers))
        return block


class LinearReducer(Reducer):
    mean_: np.ndarray  # (C,)
    projection_: np.ndarray  # (C, G)

    def transform(self, block: np.ndarray) -> np.ndarray:
        """(N, C) to (N, G). Unseen points are projected like any other."""
        return (block - self.mean_) @ self.projection_
