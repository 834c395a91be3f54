"""Runs the stages that take statistics or vectors, and the scorer, on one split of a corpus."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone

from spkbench.corpus import Split
from spkbench.errors import blaming
from spkbench.gmm import SegmentStatistics
from spkbench.pipeline.chain import Chain
from spkbench.pipeline.segments import Segments
from spkbench.runtime.cache import Arrays
from spkbench.runtime.fingerprint import fingerprint
from spkbench.runtime.parallel import parallel_map, remote_threads
from spkbench.scoring import Backend
from spkbench.stage import Stage, Vectors

# With fewer experiments than this and threads to spare, their blocks keep more workers busy, one experiment at a time.
_ENOUGH_EXPERIMENTS = 16

Group = tuple[int, ...]  # the rows of a corpus that make up one model, test or background segment


@dataclass(frozen=True, eq=False)
class Scores:
    values: np.ndarray  # (n,) for the trials
    dimension: int  # of the vectors that were scored; 0 if there were none
    notes: tuple[str, ...]


class Features(NamedTuple):
    """Where an experiment finds the rows of a corpus. Without a case's degradations the first three are one."""

    background: Segments
    enrolment: Segments
    test: Segments
    copies: tuple[tuple[Segments, int], ...] = ()  # of the background, each with its voice: 0 keeps the speaker


class Experiment:
    """One split of a corpus, ready to run stages on.

    Its R rows are the B of the background and its augmented copies, each tested or enrolled segment, and then the
    models of several segments.

    Attributes
    ----------
    groups : list of R tuples
        The rows of the corpus that each row is made from.
    table : DataFrame of R rows
        The labels of each row, with `corpus_row`, its (first) row in the corpus, and whether it is `background`.
    speakers : array (B,)
        A number for the speaker of each background row.
    trials, model_rows, test_rows
        The trials, and the row of each of their M models and T tests.
    """

    def __init__(self, features: Features, labels: pd.DataFrame, split: Split) -> None:
        self.features, self.segments = features, features.background
        self.split, self.trials, self._labels = split, split.trials, labels
        people, rows, speakers = pd.factorize(labels["speaker"])[0], [], []
        for store, voice in ((features.background, 0), *features.copies):
            # An altered copy may have no speech left.
            own = _by_content(store, [(row,) for row in split.background.tolist() if store.digests[row]])
            rows += own
            speakers += [people[row] + voice * len(labels) for _, (row,) in own]
        self.speakers = pd.factorize(np.array(speakers, int))[0]

        models = [tuple(sorted(own, key=features.enrolment.digests.__getitem__)) for own in split.models]
        tests = [(row,) for row in split.tests.tolist()]
        if features.enrolment is features.test:
            rows += _by_content(features.test, models + tests)
        else:
            rows += _by_content(features.enrolment, models) + _by_content(features.test, tests)
        row_of = {place: row for row, place in enumerate(rows)}
        self.model_rows = np.array([row_of[features.enrolment, model] for model in models])
        self.test_rows = np.array([row_of[features.test, test] for test in tests])
        self._rows, self.groups = rows, [group for _, group in rows]

    @cached_property
    def table(self) -> pd.DataFrame:
        rows = [group[0] for group in self.groups]
        table = self._labels.iloc[rows].reset_index(drop=True)
        return table.assign(corpus_row=rows, background=np.arange(len(rows)) < len(self.speakers))

    def vectors(self, chain: Chain) -> Vectors:
        """(R, L) after the stages of a completed chain."""
        return self._run(chain.pooled_stages)[0]

    def codes(self, chain: Chain) -> np.ndarray:
        """(R, n_bytes) that a completed chain's coder writes."""
        vectors = self.vectors(chain.before_coder)
        return clone(chain.coder).fit(vectors[: len(self.speakers)], self.speakers).encode(vectors)

    def scores(self, chain: Chain) -> Scores:
        entry = self.segments.cache.get("scores", self.score_key(chain), lambda: self.compute_scores(chain))
        return Scores(entry["scores"], int(entry["dimension"]), tuple(entry["notes"].tolist()))

    def score_key(self, chain: Chain) -> str:
        pairs = self.model_rows[self.trials.model_rows], self.test_rows[self.trials.test_rows]
        return fingerprint(self._key, chain.pooled_stages, chain.backend, Experiment.score, pairs)

    def compute_scores(self, chain: Chain) -> Arrays:
        assert chain.backend is not None
        data, notes = self._run(chain.pooled_stages)
        dimension = np.array(getattr(data, "dimension", 0))
        return {"scores": self.score(data, chain.backend), "dimension": dimension, "notes": np.array(notes, str)}

    def score(self, data: Any, backend: Backend) -> np.ndarray:
        """(n,) scores from any vectors (R, L), such as a slice of cached ones. Nothing is stored."""
        fitted = clone(backend).fit(data[: len(self.speakers)], self.speakers)
        return fitted.score(data[self.model_rows], data[self.test_rows], self.trials.model_rows, self.trials.test_rows)

    def fit(self, chain: Chain) -> Chain:
        """The chain fitted on the background, just as `scores` would fit it, to keep for new recordings."""
        data: Any = _pooled(self._rows[: len(self.speakers)])
        stages = tuple(map(clone, chain.pooled_stages))
        for stage in stages:
            data = Vectors.of(stage.fit_transform(data, self.speakers))
        backend = clone(chain.backend).fit(data, self.speakers)
        return replace(chain, stages=(*chain.taking("audio"), *self.segments.fitted, *stages), backend=backend)

    @cached_property
    def _key(self) -> str:
        contents = [(store.key, store.digests[np.concatenate(groups)]) for store, groups in _by_store(self._rows)]
        sizes = np.array([len(group) for group in self.groups])
        return fingerprint(contents, sizes, self.speakers, SegmentStatistics, Vectors)

    def _run(self, stages: Sequence[Stage]) -> tuple[Any, tuple[str, ...]]:
        """The rows after `stages`, and the stages' notes. The cache is searched from the last stage backwards."""
        if not stages:
            return _pooled(self._rows), ()

        def compute() -> dict[str, Any]:
            (data, notes), stage = self._run(stages[:-1]), clone(stages[-1])
            return vars(stage.embed(data, self.speakers)) | {"notes": np.array([*notes, *stage.notes_], str)}

        cache, is_costly = self.segments.cache, stages[-1].is_costly
        entry = cache.get("vectors", cache.key(self._key, tuple(stages)), compute) if is_costly else compute()
        return Vectors(entry["values"], tuple(map(int, entry["widths"]))), tuple(entry["notes"].tolist())


def _by_content(store: Segments, groups: Iterable[Group]) -> list[tuple[Segments, Group]]:
    ordered = sorted(set(groups), key=lambda group: (len(group), store.digests[list(group)].tolist()))
    return [(store, group) for group in ordered]


def _by_store(rows: Sequence[tuple[Segments, Group]]) -> list[tuple[Segments, list[Group]]]:
    return [(store, [group for _, group in own]) for store, own in groupby(rows, lambda row: row[0])]


def _pooled(rows: Sequence[tuple[Segments, Group]]) -> Any:
    parts: list[Any] = [store.data.pooled(groups) for store, groups in _by_store(rows)]
    return parts[0].joined(parts[1:]) if len(parts) > 1 else parts[0]


def score_ahead(jobs: Iterable[tuple[str, Experiment, Chain]]) -> None:
    """On a cluster, makes each (system's name, experiment, chain) one task if that pays, and caches its scores."""
    if not (threads := remote_threads()):
        return
    keyed = {experiment.score_key(chain): (name, experiment, chain) for name, experiment, chain in jobs}
    pending = {key: job for key, job in keyed.items() if not job[1].segments.cache.holds("scores", key)}
    if len(pending) < max(min(threads, _ENOUGH_EXPERIMENTS), 2):
        return
    experiments = list(dict.fromkeys(experiment for _, experiment, _ in pending.values()))
    for store, _ in (part for experiment in experiments for part in _by_store(experiment._rows)):
        _ = store.data  # computed by all the workers together; each then reads it from disk
    tasks = [(name, experiments.index(experiment), chain) for name, experiment, chain in pending.values()]
    for key, answer in zip(pending, parallel_map(partial(_score, experiments), tasks, "Systems"), strict=True):
        experiments[0].segments.cache.store("scores", key, answer)


def _score(experiments: Sequence[Experiment], task: tuple[str, int, Chain]) -> Arrays:
    name, number, chain = task
    with blaming(name):
        return experiments[number].compute_scores(chain)
