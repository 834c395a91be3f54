"""Runs the stages that take frames: from what was extracted to each segment's statistics or vector."""

import copy
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from spkbench.gmm import SegmentStatistics
from spkbench.runtime import limits
from spkbench.runtime.cache import Arrays, Cache
from spkbench.runtime.fingerprint import fingerprint
from spkbench.runtime.parallel import Threads, current_map, parallel_map, spans
from spkbench.stage import Frames, Stage, Vectors

_SEGMENTS_IN_A_TASK = 32


@dataclass(frozen=True, eq=False)
class Segments:
    """The statistics or vector of each of N segments, from which experiments and trained systems take their rows.

    Work is ordered by `digests`, so names and file order change nothing. A segment without frames has a row of zeros.
    """

    cache: Cache
    inputs: Frames | Vectors  # what the stages that take audio gave, or imported vectors
    inputs_key: str  # stands for the code and settings that made them
    digests: np.ndarray  # (N,) of each segment's content
    stages: tuple[Stage, ...] = ()  # those that take frames
    background: np.ndarray | None = None  # the rows to fit them on; None if they are fitted
    width: int = 0  # of a row of `data`, if that is known
    fitted_by: "Segments | None" = None  # whose fitted stages serve here too, as they do for degraded audio

    def __getstate__(self) -> dict[str, object]:
        """A worker reads the data from the cache."""
        return {name: value for name, value in vars(self).items() if name != "data"}

    @cached_property
    def key(self) -> str:
        """Stands for everything between a segment's samples and its row of `data`."""
        fitted_on = np.sort(self.digests[self.background]) if self.stages and self.background is not None else None
        lender = self.fitted_by and self.fitted_by.key
        return self.cache.key(self.inputs_key, self.stages, fitted_on, lender, _transform)

    @cached_property
    def fitted(self) -> tuple[Stage, ...]:
        if self.background is None:
            return self.fitted_by.fitted if self.fitted_by else self.stages
        frames: Any = self.inputs[self.background[np.argsort(self.digests[self.background])]]
        stages = tuple(map(copy.deepcopy, self.stages))
        for number, stage in enumerate(stages):
            _fit(self.cache, fingerprint(self.key, number), stage, frames)
            frames = frames.mapped(stage.transform)
        return stages

    @cached_property
    def data(self) -> SegmentStatistics | Vectors:
        """A row for each segment."""
        frames = self.inputs
        if isinstance(frames, Vectors):
            return frames
        order = np.argsort(self.digests)
        order = order[frames.lengths[order] > 0]
        batches = {
            fingerprint(self.key, self.digests[order[s]]): order[s] for s in spans(len(order), _SEGMENTS_IN_A_TASK)
        }
        missing = sum(len(rows) for key, rows in batches.items() if not self.cache.holds("statistics", key))
        limits.check_disk(self.cache, f"The statistics of {missing:,} segments", 4 * missing * self.width)
        last: Any = self.fitted[-1] if self.fitted else None
        for stage in self.fitted[:-1]:
            frames = frames.mapped(stage.transform)
        tasks = [(key, frames[rows]) for key, rows in batches.items()]
        answers = parallel_map(partial(_cached_transform, self.cache, last), tasks, "Frames to statistics")
        arrays: Arrays = {}
        for rows, answer in zip(batches.values(), answers, strict=True):
            arrays = arrays or {name: np.zeros((len(frames), *a.shape[1:]), np.float32) for name, a in answer.items()}
            for name, values in answer.items():
                arrays[name][rows] = values
        if "values" in arrays:
            return Vectors.of(arrays["values"])
        return SegmentStatistics(last.ubm, arrays["counts"], arrays["first"], frames)


def _fit(cache: Cache, key: str, stage: Stage, background: Frames) -> None:
    """What the stage learns is cached if it is all arrays."""
    if (learned := cache.load("ubms", key)) is None:
        if isinstance(current_map(), Threads):
            learned = _learn(stage, background)
        else:  # as one task: an EM iteration takes less time than sending it to other processes
            (learned,) = parallel_map(partial(_learn, stage), [background], "Training on a worker")
        if learned and all(type(value) is np.ndarray and not value.dtype.hasobject for value in learned.values()):
            cache.store("ubms", key, learned)
    stage.__dict__.update(learned)


def _learn(stage: Any, background: Frames) -> dict[str, Any]:
    before = dict(vars(stage))
    stage.fit(background, None)
    return {name: value for name, value in vars(stage).items() if before.get(name) is not value}


def _transform(stage: Stage | None, frames: Frames) -> Arrays:
    """Without a stage, the rows are vectors already."""
    output = stage.transform(frames) if stage else list(frames)
    if isinstance(output, SegmentStatistics):
        return {"counts": output.counts, "first": output.first}
    return {"values": Vectors.of(output).values}


def _cached_transform(cache: Cache, stage: Stage | None, task: tuple[str, Frames]) -> Arrays:
    return cache.get("statistics", task[0], lambda: _transform(stage, task[1]))
