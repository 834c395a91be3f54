"""The object a notebook holds: a corpus and its settings, each stage computed once and cached."""

import copy
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from spkbench.cache import Cache
from spkbench.cluster import choose_map
from spkbench.corpus import Corpus, Trials, load_corpus
from spkbench.errors import InputError, InputWarning, check_integer
from spkbench.experiment import Experiment, pooled_trials
from spkbench.frontend import FrontEnd
from spkbench.gmm import GMM, SegmentStatistics
from spkbench.parallel import Map, using
from spkbench.reduce import Outline, Vectors
from spkbench.results import Comparison, Result
from spkbench.scoring.calibration import Calibration
from spkbench.sources import AudioSource
from spkbench.system import Chain, System
from spkbench.workbench import Acoustics, Workbench

DEFAULT_G = 64
REDUCERS = ("pca", "lda", "gib", "isomap", "laplacian")


class Study:
    """Systems are tried `on` "evaluation" trials, to report, or on "development" trials, to choose settings.

    `corpus` is "simulated", a path, or a `Corpus`; further keywords, such as `segment_seconds`, `trials` and
    `background`, go to `load_corpus`. `workers` is a number of threads or any function like `map`, and `scheduler` the
    address of a Dask scheduler. Nothing long runs until a result is asked for.

    >>> study = Study("simulated", components=32)
    >>> study.compare("svm", "gib:16+svm").det()  # doctest: +SKIP
    """

    def __init__(
        self,
        corpus: str | Path | Corpus = "simulated",
        *,
        components: int = 128,
        cepstra: int = 13,
        telephone: bool = False,
        normalisation: str = "warp",
        seed: int = 0,
        folds: int = 4,
        workers: int | Map | None = None,
        scheduler: str | None = None,
        cache: str | Path | None = None,
        **corpus_options: Any,
    ) -> None:
        check_integer("folds", folds, 2)
        self.acoustics = Acoustics(components, cepstra, telephone, normalisation, seed)
        self.cache = Cache() if cache is None else Cache(Path(cache))
        self._map = choose_map(workers, scheduler)
        if not isinstance(corpus, Corpus):
            with self.running():
                corpus = load_corpus(corpus, seed=seed, cache=self.cache, **corpus_options)
        elif given := [name for name, value in corpus_options.items() if value is not None]:
            raise InputError(f"{', '.join(given)} cannot be applied to a corpus that is already loaded.")
        self._loaded = corpus
        self._bench = Workbench(corpus, self.cache, folds)

    def variant(self, **changes: Any) -> "Study":
        """The same corpus and split under other `components`, `cepstra`, `telephone` or `normalisation`."""
        other = copy.copy(self)
        other.acoustics = replace(self.acoustics, **changes)
        bench = self._bench
        other._bench = Workbench(self._loaded, self.cache, bench.folds, bench.imported)
        return other

    def __repr__(self) -> str:
        imported, acoustics = self._bench.imported, self.acoustics
        sizes = f"C = {acoustics.components}, D = {2 * acoustics.cepstra}" + ", telephone band" * acoustics.telephone
        return f"<Study of {self.corpus.name}: {f'vectors of {imported.dimension}' if imported else sizes}>"

    @contextmanager
    def running(self) -> Iterator[None]:
        """Parallel work inside the block runs on this study's workers."""
        with using(self._map):
            yield

    @property
    def corpus(self) -> Corpus:
        """Once the audio has been read, it lacks the segments that proved unusable, and its rows are final."""
        return self._bench.corpus

    @property
    def frontend(self) -> FrontEnd:
        return self.acoustics.frontend(self.corpus.rate)

    @property
    def ubm(self) -> GMM:
        with self.running():
            return self._audio().ubm

    @property
    def statistics(self) -> SegmentStatistics:
        """A row for each segment of the corpus; its `supervectors()` have shape (segments, C, D)."""
        with self.running():
            return self._audio().statistics

    def frames(self, row: int) -> np.ndarray:
        """(T, D) speech frames of one segment."""
        with self.running():
            return self._audio().segments[row]()

    def _audio(self) -> AudioSource:
        source = self._bench.source(self.acoustics)
        if not isinstance(source, AudioSource):
            raise InputError("This study has imported vectors, so it has no frames, UBM or statistics.")
        return source

    def experiments(self, on: str = "evaluation", chain: Chain | None = None) -> list[Experiment]:
        """One for the evaluation, or one for each development fold; under the chain's own UBM if it names one."""
        with self.running():
            return self._bench.experiments(self._acoustics_of(chain), on)

    def _acoustics_of(self, chain: Chain | None) -> Acoustics:
        return replace(self.acoustics, **chain.acoustic.changes()) if chain else self.acoustics

    def check(self, system: Any, on: str = "evaluation") -> list[Outline]:
        """Refuses a system that cannot work, without reading audio. Gives the sizes at the end of each chain."""
        system, ends = System.of(system), []
        for trial_set in dict.fromkeys([on, "development"] if system.calibrated else [on]):
            for chain in system.chains:
                place = "" if trial_set == "evaluation" else " (on the development folds, whose background is smaller)"
                try:
                    outlines = self._bench.outlines(self._acoustics_of(chain), trial_set)
                    ends.append([chain.plan(self._bench.gives, outline) for outline in outlines])
                except InputError as error:
                    raise InputError(f"{system.name}{place}: {error}") from None
        return [min(end, key=lambda outline: sum(outline.widths or ())) for end in ends[: len(system.chains)]]

    def most_directions(self, method: str, on: str = "evaluation") -> int:
        """The largest G, up to the width of a block, that a reducer such as "lda" can keep."""
        width = max(self.check([], on)[0].widths or ())
        return max(self.check(f"{method}:{width},cap", on)[0].widths or ())

    def vectors(self, stages: Any = (), on: str = "evaluation") -> list[Vectors]:
        """The rows of each of `experiments(on)` after `stages`, such as "lda:30"; by default centred supervectors."""
        system = System.of(stages)
        self.check(system, on)
        if len(system.chains) > 1 or system.chains[0].takes_frames:
            raise InputError(f"{system.name} has no single vector for a segment.")
        with self.running(), _blaming(system):
            return [experiment.vectors(system.chains[0]) for experiment in self.experiments(on, system.chains[0])]

    def score(self, system: Any, on: str = "evaluation") -> Result:
        system = self._runnable(system, on)
        with self.running():
            raw, dimension = self._raw_scores(system, on)
            scores = self._calibrated(system, raw, on) if system.calibrated else [fold[:, 0] for fold in raw]
        return self._result(system, scores, dimension, on)

    def score_vectors(self, vectors: Sequence[Vectors], system: Any, on: str = "evaluation") -> Result:
        """Scores vectors that the caller made or sliced, one set for each experiment, with `system`'s last stages.

        The system's own vector stages only name and mark the result. Nothing is cached, which suits a slider.
        """
        system = System.of(system)
        backend = system.chains[0].backend
        if backend is None or system.calibrated:
            raise InputError(f"{system.name}: give one scorer, with a normalisation if wanted.")
        with self.running():
            experiments = self.experiments(on, system.chains[0])
            scores = [experiment.score(data, backend) for experiment, data in zip(experiments, vectors, strict=True)]
        return self._result(system, scores, max(data.dimension for data in vectors), on)

    def compare(self, *systems: Any, on: str = "evaluation") -> Comparison:
        """By default the SVM baseline and all five reducers. Every system is checked before any is run."""
        if not systems:
            self._runnable("svm", on)
            self.experiments(on)  # segments that prove unusable can lower the largest G
        runnable = [self._runnable(system, on) for system in systems or self.default_systems(on)]
        results = [self.score(system, on) for system in runnable]
        settings = {**self.settings, "trial_set": on, "systems": [system.name for system in runnable]}
        return Comparison(results, settings, self.corpus.notes, self.corpus.left_out)

    def default_systems(self, on: str = "evaluation") -> list[str]:
        """The baseline, and each reducer that the corpus allows, at G = 64 or the most that it can keep."""
        outline = min(self._bench.outlines(self.acoustics, on), key=lambda each: each.background)
        systems = ["svm"]
        for method in REDUCERS:
            most, settings = DEFAULT_G, "" if outline.background > 24 else f",k={max(outline.background // 2, 1)}"
            if method == "isomap":
                most = max(min(most, outline.background // 3), 1)  # about half of its eigenvalues are positive
            if method not in ("isomap", "laplacian"):
                settings = ""
            try:
                most = min(most, *(outline.widths or ()))
                kept = max(self.check(f"{method}:{most}{settings},cap", on)[0].widths or ())
            except InputError as error:
                warnings.warn(f"Left out {error}", InputWarning, stacklevel=2)
            else:
                systems.append(f"{method}:{kept}{settings}+svm")
        return systems

    @property
    def settings(self) -> dict[str, Any]:
        """What it takes, with the same audio and versions, to get the same scores."""
        acoustics = asdict(self.acoustics) if self._bench.imported is None else {}
        return {"corpus": self.corpus.name, **self.corpus.settings, **acoustics, "folds": self._bench.folds}

    def calibration(self, system: Any) -> Calibration:
        """Fitted on the development folds, where each trial was scored by stages that never saw its speakers."""
        with self.running():
            raw, _ = self._raw_scores(self._runnable(system, "development"), "development")
        return _fit_calibration(raw, [split.trials for split in self._bench.splits("development")])

    def _runnable(self, system: Any, on: str) -> System:
        system = System.of(system)
        if any(chain.backend is None for chain in system.chains):
            raise InputError(f"{system.name} has no scorer; end it with +svm, +distance, +cosine or +plda.")
        self.check(system, on)
        return system

    def _raw_scores(self, system: System, on: str) -> tuple[list[np.ndarray], int | None]:
        """(trials, chains) for each experiment, and the total length of the vectors."""
        experiments = [self.experiments(on, chain) for chain in system.chains]
        with _blaming(system):
            answers = [
                [each.scores(chain) for each in own] for chain, own in zip(system.chains, experiments, strict=True)
            ]
        raw = [np.column_stack([scores for scores, _ in fold]) for fold in zip(*answers, strict=True)]
        return raw, sum(max(length or 0 for _, length in chain) for chain in answers) or None

    def _calibrated(self, system: System, raw: list[np.ndarray], on: str) -> list[np.ndarray]:
        if on == "evaluation":
            return [self.calibration(system).transform(raw[0])]
        trials = [split.trials for split in self._bench.splits(on)]
        if len(trials) < 2:
            raise InputError(
                f"{system.name} is calibrated on the development trials, and there is no second fold to judge it on. "
                "Try it on the evaluation trials."
            )
        return [
            _fit_calibration(raw[:fold] + raw[fold + 1 :], trials[:fold] + trials[fold + 1 :]).transform(scores)
            for fold, scores in enumerate(raw)
        ]

    def _result(self, system: System, scores: list[np.ndarray], dimension: int | None, on: str) -> Result:
        return Result(
            system.name,
            np.concatenate(scores),
            pooled_trials([split.trials for split in self._bench.splits(on)]),
            dimension,
            trial_set=on,
            simulated=self.corpus.simulated,
            transductive=system.transductive,
            calibrated=system.calibrated,
        )


@contextmanager
def _blaming(system: System) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{system.name}: {error}") from None


def _fit_calibration(scores: Sequence[np.ndarray], lists: Sequence[Trials]) -> Calibration:
    trials = pooled_trials(lists)
    numbers = pd.factorize(np.concatenate([trials.model_speakers, trials.test_speakers]))[0]
    sides = numbers[trials.model_rows], numbers[len(trials.model_names) + trials.test_rows]
    return Calibration().fit(np.vstack(scores), trials.target, np.column_stack(sides))
