"""The stage that applies any scikit-learn transformer to each block of the vectors."""

from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import get_tags

from spkbench.errors import InputError
from spkbench.reduce.affine import Affine
from spkbench.reduce.reducer import OnePassStage, Reducer
from spkbench.runtime.parallel import parallel_map, tasks_at_once
from spkbench.stage import MemoryNeed, Shape, Vectors, name_of


class Blockwise(OnePassStage):
    """The stage that fits a copy of a scikit-learn transformer to each block of the vectors.

    A supervector has a block of C values for each feature; an embedding is one block. `System` wraps a bare transformer
    in this stage, so it is needed only for its switches.

    Parameters
    ----------
    transformer
        It is fitted to a block (B, C) of the background, with speaker numbers (B,) as its `y`.
    transductive : bool
        Fit it to all segments together and without labels, as the topology paper does. A trial's score then depends
        on the other segments, and results are marked.
    whole : bool
        Treat the whole vector as one block.
    cap : bool
        Lower a built-in reducer's G to the most that the data allow, instead of refusing it.

    Examples
    --------
    >>> from sklearn.decomposition import KernelPCA
    >>> System("nap:10", Blockwise(KernelPCA(200), whole=True), "cosine+s")
    <System nap:10+KernelPCA:200,whole+cosine+s>
    """

    def __init__(self, transformer: Any, *, transductive: bool = False, whole: bool = False, cap: bool = False) -> None:
        self.transformer = transformer
        self.transductive = transductive
        self.whole = whole
        self.cap = cap

    @property
    def is_costly(self) -> bool:  # type: ignore[override]
        return getattr(self.transformer, "is_costly", True)

    def name_in_system(self) -> str:
        return ",".join([name_of(self.transformer), *(s for s in ("transductive", "whole") if getattr(self, s))])

    def plan(self, shape: Shape) -> Shape:
        self._check_transformer()
        if shape.widths is None:
            return shape
        blocks = self._block_shapes(shape)
        sized = {block: self._sized(block) for block in set(blocks)}
        if self._keeps_columns:
            return shape
        kept: Any = [getattr(sized[block], "n_components", None) for block in blocks]
        return replace(shape, widths=tuple(map(int, kept)) if all(isinstance(n, Integral) for n in kept) else None)

    def memory(self, before: Shape, after: Shape) -> MemoryNeed:
        blocks = self._block_shapes(before)
        block, threads = max(blocks, key=lambda shape: shape.width), tasks_at_once(len(blocks))
        known = isinstance(self.transformer, Reducer)
        values, remedy = self._sized(block).memory(block) if known else (0, "Shorten the vectors first")
        fitting = 8 * (values + block.background * block.width / 2) * threads
        what = f"{self._name} on {block.background:,} segments"
        if threads > 1:
            what, remedy = f"{what}, {threads} blocks at a time,", f"{remedy}, or use fewer workers"
        return MemoryNeed(what, before.bytes + max(2 * after.bytes, fitting), remedy)

    def fit_transform(self, background: Vectors, speakers: np.ndarray) -> Vectors:
        fitted = self._map(partial(_fit_block, speakers), self._tasks(background, len(background), speakers))
        self.transformers_ = [transformer for transformer, _ in fitted]
        vectors = self._stack([block for _, block in fitted], background)
        if not isinstance(self.transformer, Reducer):
            self._replace_by_matrices(background)
        return vectors

    def transform(self, data: Vectors) -> Vectors:
        tasks = list(zip(self.transformers_, self._blocks(data), strict=True))
        return self._stack(self._map(_transform_block, tasks), data)

    def embed(self, data: Vectors, speakers: np.ndarray) -> Vectors:
        # Each fitted transformer is dropped with its task: together they can be far larger than the vectors.
        labels = None if self.transductive else speakers
        tasks = self._tasks(data, len(data) if self.transductive else len(speakers), labels)
        blocks, pieces = zip(*self._map(partial(_embed_block, labels), tasks), strict=True)
        if broken := sum(count > 1 for count in pieces):
            self.notes_ = (
                f"The neighbour graph of {self._name} fell into pieces in {broken} of {len(pieces)} blocks (at most "
                f"{max(pieces)} pieces), and was joined by its shortest missing edges. A larger k may keep it whole.",
            )
        return self._stack(list(blocks), data)

    def _replace_by_matrices(self, background: Vectors) -> None:
        """A user's transformer can be saved if it is linear in every block. Otherwise it stays in place."""
        imitations = []
        for transformer, block in zip(self.transformers_, self._blocks(background), strict=True):
            imitations.append(Affine.imitating(transformer, block))
            if imitations[-1] is None:
                return
        self.transformer, self.transformers_ = imitations[0], imitations

    def _block_shapes(self, shape: Shape) -> list[Shape]:
        fitted_on = shape.rows if self.transductive else shape.background
        widths = (shape.width,) if self.whole else shape.widths or ()
        return [replace(shape, widths=(width,), background=fitted_on) for width in widths]

    @property
    def _keeps_columns(self) -> bool:
        return getattr(self.transformer, "keeps_columns", False)

    @property
    def _name(self) -> str:
        return type(self.transformer).__name__

    def _check_transformer(self) -> None:
        if not hasattr(self.transformer, "fit"):
            raise InputError(f"{self.transformer!r} is no stage: a transformer needs the methods fit and transform.")
        if not self.transductive and not hasattr(self.transformer, "transform"):
            raise InputError(
                f"{self._name} has no transform method to place new points; use Blockwise(..., transductive=True)."
            )
        tagged = hasattr(self.transformer, "__sklearn_tags__")
        if self.transductive and tagged and get_tags(self.transformer).target_tags.required:
            raise InputError(f"{self._name} cannot be transductive: it would learn from the tested speakers' labels.")

    def _sized(self, shape: Shape) -> Any:
        """A fresh transformer for a block of this shape."""
        transformer = clone(self.transformer, safe=False)
        if isinstance(transformer, Reducer):
            transformer.cap, transformer.transductive = self.cap, self.transductive
            transformer.check(shape)
        elif hasattr(transformer, "get_params"):
            # The same input must give the same scores.
            settings = transformer.get_params().items()
            transformer.set_params(**{n: 0 for n, value in settings if n.endswith("random_state") and value is None})
        return transformer

    def _blocks(self, vectors: Vectors) -> list[np.ndarray]:
        """What each transformer receives."""
        return [vectors.values] if self.whole else [block for block in vectors.blocks() if block.shape[1]]

    def _tasks(self, vectors: Vectors, samples: int, speakers: np.ndarray | None) -> list[tuple[Any, np.ndarray]]:
        self._check_transformer()
        return [(self._sized(Shape.of(samples, b.shape[1], speakers)), b) for b in self._blocks(vectors)]

    def _map(self, function: Any, tasks: list[tuple[Any, np.ndarray]]) -> list[Any]:
        # A lone block is better served by a BLAS with all the cores.
        return [function(tasks[0])] if len(tasks) == 1 else list(parallel_map(function, tasks, self._name))

    def _stack(self, blocks: list[np.ndarray], given: Vectors) -> Vectors:
        vectors = Vectors.from_blocks(blocks)
        if not vectors.dimension:
            raise InputError(f"{self._name} keeps nothing of any block.{getattr(self.transformer, 'if_empty', '')}")
        if not np.isfinite(vectors.values).all():
            raise InputError(f"{self._name} gave values that are not finite numbers.")
        return replace(vectors, widths=given.widths) if self._keeps_columns else vectors


def _fit_block(speakers: np.ndarray | None, task: tuple[Any, np.ndarray]) -> tuple[Any, np.ndarray]:
    transformer, block = task
    block = block.copy()  # a transformer may work in place
    if hasattr(transformer, "fit_transform"):
        return transformer, np.asarray(transformer.fit_transform(block, speakers), np.float32)
    transformer.fit(block, speakers)
    return transformer, _transform_block(task)


def _transform_block(task: tuple[Any, np.ndarray]) -> np.ndarray:
    transformer, block = task
    return np.asarray(transformer.transform(block.copy()), np.float32)


def _embed_block(speakers: np.ndarray | None, task: tuple[Any, np.ndarray]) -> tuple[np.ndarray, int]:
    """The reduced block, and the number of pieces of the transformer's neighbour graph, if it has one."""
    transformer, block = task
    fitted_rows = len(block) if speakers is None else len(speakers)
    _, reduced = _fit_block(speakers, (transformer, block[:fitted_rows]))
    if fitted_rows < len(block):
        reduced = np.vstack([reduced, _transform_block((transformer, block[fitted_rows:]))])
    return reduced, getattr(getattr(transformer, "graph_", None), "pieces", 1)
