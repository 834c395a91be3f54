"""What a stage is, and the kinds of data that pass between stages."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator

from spkbench.errors import InputError


@dataclass(frozen=True, eq=False)
class Vectors:
    """N vectors of length L in blocks that lie side by side. A supervector has a block of C values for each feature."""

    values: np.ndarray  # (N, L) float32
    widths: tuple[int, ...]  # they add up to L, and may differ or be zero

    @classmethod
    def of(cls, values: Any) -> "Vectors":
        """An array (N, L) as a single block, as an embedding is. `Vectors` pass through."""
        if isinstance(values, Vectors):
            return values
        values = np.asarray(values, np.float32)
        if values.ndim != 2 or not np.isfinite(values).all():
            raise InputError(f"a stage gave an array of shape {values.shape}; vectors must be finite, of shape (N, L).")
        return cls(values, (values.shape[1],))

    @classmethod
    def from_blocks(cls, blocks: Sequence[np.ndarray]) -> "Vectors":
        return cls(np.hstack(blocks, dtype=np.float32), tuple(block.shape[1] for block in blocks))

    @classmethod
    def from_supervectors(cls, supervectors: np.ndarray) -> "Vectors":
        """(N, C, D) as D blocks of width C."""
        count, components, dimension = supervectors.shape
        return cls(supervectors.transpose(0, 2, 1).reshape(count, -1), (components,) * dimension)

    @property
    def dimension(self) -> int:
        return self.values.shape[1]

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice | np.ndarray) -> "Vectors":
        return Vectors(self.values[rows], self.widths)

    def pooled(self, groups: Sequence[Sequence[int]]) -> "Vectors":
        """A row for each group of segments: their mean."""
        means = self[np.array([group[0] for group in groups], int)]
        for row, group in enumerate(groups):
            if len(group) > 1:
                means.values[row] = self.values[list(group)].mean(axis=0, dtype=np.float64)
        return means

    def joined(self, others: Sequence["Vectors"]) -> "Vectors":
        return Vectors(np.vstack([each.values for each in (self, *others)]), self.widths)

    def blocks(self) -> list[np.ndarray]:
        """Views (N, width), one for each block."""
        return np.split(self.values, np.cumsum(self.widths)[:-1], axis=1)

    def leading(self, count: int) -> "Vectors":
        """The first `count` columns of each block. For the built-in reducers this equals reducing to G = `count`."""
        return Vectors.from_blocks([block[:, :count] for block in self.blocks()])


Reader = Callable[[], np.ndarray]


@dataclass(frozen=True, eq=False)
class Frames:
    """A sequence of N arrays (T, D). It holds only the way to read them, so it is small enough to send to a worker."""

    readers: Sequence[Reader]
    lengths: np.ndarray  # (N,) T of each

    def __len__(self) -> int:
        return len(self.readers)

    def __iter__(self) -> Iterator[np.ndarray]:
        return (read() for read in self.readers)

    def __getitem__(self, rows: Any) -> Any:
        if isinstance(rows, Integral):
            return self.readers[int(rows)]()
        chosen = range(len(self))[rows] if isinstance(rows, slice) else rows
        return Frames([self.readers[row] for row in chosen], self.lengths[rows])

    def pooled(self, groups: Sequence[Sequence[int]]) -> "Frames":
        """A row for each group of segments, with their frames joined."""
        readers = [self.readers[g[0]] if len(g) == 1 else partial(_joined, self[np.array(g)]) for g in groups]
        return Frames(readers, np.array([sum(self.lengths[row] for row in group) for group in groups]))

    def joined(self, others: Sequence["Frames"]) -> "Frames":
        parts = (self, *others)
        return Frames([read for part in parts for read in part.readers], np.hstack([part.lengths for part in parts]))

    def mapped(self, transform: Callable[[Any], Sequence[np.ndarray]]) -> "Frames":
        """The same rows, each passed through `transform` as it is read."""
        return Frames([partial(_transformed, transform, read) for read in self.readers], self.lengths)


def _joined(frames: Frames) -> np.ndarray:
    return np.concatenate(list(frames))


def _transformed(transform: Callable[[Any], Sequence[np.ndarray]], read: Reader) -> np.ndarray:
    return np.asarray(transform([read()])[0], np.float32)


KINDS = ("audio", "frames", "statistics", "vectors", "scores")


@dataclass(frozen=True)
class Shape:
    """The sizes that a stage will meet. They are known before any audio is read, so bad settings are refused early."""

    widths: tuple[int, ...] | None  # of the blocks of a vector, or (D,) for frames; None if only the data can show
    background: int  # segments to fit on
    speakers: int  # background speakers with more than one segment
    rows: int  # all segments and models, the background's included
    freedom: int = 0  # background segments less background speakers: the most that the rank of Σ_w can be
    frames: int = 0  # the most that the background's audio can give

    @classmethod
    def of(cls, segments: int, width: int, speakers: np.ndarray | None) -> Self:
        """The shape of one block of background vectors, whose `speakers` (segments,) may be unknown."""
        sizes = np.unique([] if speakers is None else speakers, return_counts=True)[1]
        return cls((width,), segments, int(np.count_nonzero(sizes > 1)), segments, int((sizes - 1).sum()))

    @property
    def width(self) -> int:
        return sum(self.widths or ())

    @property
    def bytes(self) -> float:
        return 4.0 * self.rows * self.width


class MemoryNeed(NamedTuple):
    """An estimate from a step's large arrays. It leans low, since refusing work that fits is the worse mistake."""

    what: str
    bytes: float
    remedy: str


def name_of(estimator: Any) -> str:
    """Its class, its size, and each plain setting that is not the default."""
    settings: list[str] = []
    for name, value in (estimator.get_params(deep=False) if isinstance(estimator, BaseEstimator) else {}).items():
        parameter = inspect.signature(type(estimator)).parameters.get(name)
        if name == "n_components" and isinstance(value, int):
            settings.insert(0, str(value))
        elif isinstance(value, int | float | str) and parameter and value != parameter.default:
            settings.append(f"{name}={value}")
    return f"{type(estimator).__name__}:{','.join(settings)}" if settings else type(estimator).__name__


class Stage(BaseEstimator):
    """A step from one kind of data to another. Derive from it to add a step of your own.

    As in scikit-learn, the constructor only stores its settings, and what `fit` learns has names that end in `_`.

    Attributes
    ----------
    takes, gives : str
        "audio", "frames", "statistics" or "vectors". A stage is handed a batch of N rows of the kind that it takes,
        and the usual MFCCs, UBM and supervectors are implied wherever they are needed to get there.

        - "audio" is a list of sounds, each with a `name`, a `rate` and a method `samples()`. Sounds that are not
          speech have been cut out. Such a stage is never fitted.
        - "frames" is a sequence of N arrays (T, D). Such a stage is fitted once, on the whole background and without
          speaker labels, because the development folds share it.
        - "statistics" has `counts` (N, C), `first` (N, C, D) and `ubm`. Those of a model's segments are added.
        - "vectors" has `values` (N, L). Those of a model's segments are averaged.

        `transform` returns N arrays of samples at the same rate, N arrays (T, D), or an array (N, L).

    Examples
    --------
    >>> class MeanStep(Stage):
    ...     takes, gives = "frames", "vectors"
    ...
    ...     def transform(self, segments):
    ...         return np.array([abs(np.diff(frames, axis=0)).mean(axis=0) for frames in segments])
    >>> study.score([MeanStep(), "cosine"]).dimension
    26
    """

    takes: ClassVar[str] = "vectors"
    gives: ClassVar[str] = "vectors"
    is_costly: ClassVar[bool] = True  # worth keeping in the cache
    needs_background: ClassVar[bool] = True
    only_centres: ClassVar[bool] = False  # then `uncentred` gives its vectors without any background
    n_bytes = 0  # of a vector's code, if the stage writes one with `encode`
    codes_models_alone = False
    transductive = False
    pretrained = False  # it learned from speakers who are not known here
    cites = ""  # keys of references that depend on its settings, beside those in the table of stages
    notes_: tuple[str, ...] = ()  # what a reader of its results should know

    @property
    def is_built_in(self) -> bool:
        """Then its code cannot have been edited since it was last run."""
        return type(self).__module__.startswith("spkbench.")

    @property
    def models(self) -> tuple[Any, ...]:
        """The pretrained models that it holds, each with a `name` and a `digest`."""
        return ()

    def name_in_system(self) -> str:
        return name_of(self)

    def prepared(self, frontend: Any) -> Self:
        """The stage made ready for audio in the band of a `FrontEnd`."""
        return self

    def uncentred(self, data: Any) -> Vectors:
        raise NotImplementedError

    def fit(self, background: Any, speakers: np.ndarray) -> Self:
        """Learn from the background. By default nothing is learned.

        Parameters
        ----------
        background
            Its B rows, of the kind that the stage takes.
        speakers : array (B,)
            A number for the speaker of each row.
        """
        return self

    def transform(self, data: Any) -> Any:
        """Apply the stage.

        Parameters
        ----------
        data
            N rows of the kind that it takes.

        Returns
        -------
        N rows of the kind that it gives
        """
        raise NotImplementedError

    def plan(self, shape: Shape) -> Shape:
        """Give the shape after this stage, or raise `InputError` if the stage cannot run. By default it is unknown."""
        return replace(shape, widths=None)

    def memory(self, before: Shape, after: Shape) -> MemoryNeed:
        """Estimate the memory that the stage needs. By default that is its input, its output and the output's parts."""
        what = f"{after.rows:,} vectors of {before.width:,} values"
        remedy = "Use shorter vectors (fewer components or cepstra), or fewer, longer segments (--segment-seconds)"
        return MemoryNeed(what, before.bytes + 2 * after.bytes, remedy)

    def fit_transform(self, background: Any, speakers: np.ndarray) -> Any:
        self.fit(background, speakers)
        return self.transform(background)

    def embed(self, data: Any, speakers: np.ndarray) -> Vectors:
        """Fit on the first `len(speakers)` rows of `data`, which are the background, and give vectors for all rows."""
        fitted = Vectors.of(self.fit_transform(data[: len(speakers)], speakers))
        return fitted.joined([Vectors.of(self.transform(data[len(speakers) :]))])
