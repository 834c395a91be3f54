"""The object a notebook holds: a corpus and its settings, each stage computed once and cached."""

import copy
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from spkbench.corpus import Corpus, load_corpus
from spkbench.corpus.folds import evaluation_folds, fold_notes
from spkbench.corpus.vectors import VectorFile, audio_options, from_arrays, is_vector_source, load_vectors
from spkbench.corpus.vectors.export import check_export, export_vectors
from spkbench.errors import InputError, InputWarning, blaming, check_choice, check_integer
from spkbench.frontend import FrontEnd
from spkbench.gmm import GMM, SegmentStatistics
from spkbench.pipeline import Acoustics, Chain, Dataset, Experiment, System
from spkbench.pipeline.by_condition import condition_names, trial_labels
from spkbench.pipeline.calibration import calibration_memory
from spkbench.pipeline.catalogue import references
from spkbench.pipeline.choice import choice_notes, choose
from spkbench.pipeline.dataset import TRIAL_SETS
from spkbench.pipeline.defaults import default_systems
from spkbench.pipeline.encoder import Encoder
from spkbench.pipeline.named import NAMED_SYSTEMS, SystemSettings, all_candidates
from spkbench.pipeline.record import corpus_digest
from spkbench.pipeline.repeats import MOST_SEEDS, run_all
from spkbench.pipeline.run import SystemRun, work_ahead
from spkbench.pipeline.segments import Segments
from spkbench.pipeline.sweep import Sweep, sweeps_of
from spkbench.results import Comparison, Result
from spkbench.runtime.cache import Cache
from spkbench.runtime.limits import check_memory
from spkbench.runtime.parallel import Map, choose_map, using
from spkbench.stage import Shape, Vectors
from spkbench.trained import TrainedSystem


class Study:
    """A corpus and its settings, on which systems are scored.

    Making one reads labels and file headers only. Each stage is computed when it is first needed, and cached on disk.
    Wherever a method takes a `system`, that is notation such as "gib:30+svm", a `System`, or a list of stages.
    Wherever it takes `on`, that is "development", the trials for choosing settings, or "evaluation", those to report.

    Parameters
    ----------
    corpus : str, Path or Corpus
        "simulated", or the path of a folder, manifest, Kaldi directory or file of vectors.
    components, cepstra : int
        Gaussians in the UBM, and MFCCs in a frame. Deltas double the latter.
    telephone : bool
        Listen only to 300-3400 Hz, at 8 kHz.
    normalisation : {"warp", "mvn", "none"}
        Feature warping, mean and variance normalisation, or neither.
    encoder : str, Path, function or Encoder, optional
        A pretrained model, as for `Encoder`. Every system that would start from supervectors starts from its
        embeddings instead, so "gib:40+svm" and the explorers of reducers work on those.
    seed : int
        For the split, the folds and the UBM.
    folds : int
        Folds of background speakers that give the development trials.
    workers : int or callable, optional
        A number of threads, or any function like `map`. By default all cores are used.
    scheduler : str or distributed.Client, optional
        Work on this Dask scheduler's workers instead.
    cache : str or Path, optional
        The cache's folder. By default it is SPKBENCH_CACHE, or else the user's cache folder.
    **corpus_options
        The keywords of `load_corpus`, such as `trials` and `background`; for vectors also `labels` and
        `background_labels`.

    Examples
    --------
    >>> study = Study("simulated", components=32)
    >>> study.compare("svm", "gib:16+svm").det()  # doctest: +SKIP
    """

    def __init__(
        self,
        corpus: str | Path | Corpus | VectorFile = "simulated",
        *,
        components: int = 128,
        cepstra: int = 13,
        telephone: bool = False,
        normalisation: str = "warp",
        encoder: Any = None,
        seed: int = 0,
        folds: int = 4,
        workers: int | Map | None = None,
        scheduler: str | None = None,
        cache: str | Path | None = None,
        **corpus_options: Any,
    ) -> None:
        check_integer("folds", folds, 2)
        self.acoustics = Acoustics(components, cepstra, telephone, normalisation, seed, encoder)
        self.cache = Cache() if cache is None else Cache(Path(cache))
        self._map, self._seed_step = choose_map(workers, scheduler), 0
        self._input_marks, vectors = frozenset[str](), None  # how imported vectors were made
        if isinstance(corpus, Corpus):
            if given := [name for name, value in corpus_options.items() if value is not None]:
                raise InputError(f"{', '.join(given)} cannot be applied to a corpus that is already loaded.")
        elif isinstance(corpus, VectorFile) or is_vector_source(corpus):
            usual = vars(Acoustics(seed=seed))
            if changed := [name for name, value in vars(self.acoustics).items() if value != usual[name]]:
                warnings.warn(f"Imported vectors take no {' or '.join(changed)}.", InputWarning, stacklevel=2)
            imported = load_vectors(corpus, seed=seed, **corpus_options)
            corpus, vectors = imported.corpus, Vectors(imported.values, imported.widths)
            self._input_marks = imported.marks
        else:
            with self.running():
                options = audio_options(corpus_options)
                corpus = load_corpus(corpus, seed=seed, cache=self.cache, needs_background=False, **options)
        self._open(corpus, folds, vectors)

    def _open(self, corpus: Corpus, folds: int, vectors: Vectors | None) -> None:
        frontend = self.acoustics.frontend(corpus.rate) if vectors is None else None
        self._dataset = Dataset(corpus, self.cache, frontend, folds, vectors)
        if frontend and (given := self.acoustics.encoder) is not None:
            encoder = given if isinstance(given, Encoder) else Encoder(given)
            self.acoustics = replace(self.acoustics, encoder=encoder.measured(frontend, corpus.sounds))

    @classmethod
    def from_vectors(
        cls,
        vectors: np.ndarray,
        speakers: Sequence[Any],
        *,
        sessions: Sequence[Any] | None = None,
        sexes: Sequence[str] | None = None,
        roles: Sequence[str] | None = None,
        ids: Sequence[Any] | None = None,
        **options: Any,
    ) -> "Study":
        """Make a study of embeddings that are in memory.

        Parameters
        ----------
        vectors : array (N, L)
        speakers, sessions, sexes, roles, ids : sequences of N labels
            As the columns of a manifest. Only the speakers are needed.
        **options
            Further keywords of `Study`, such as `trials` and `seed`.

        Returns
        -------
        Study

        Examples
        --------
        >>> Study.from_vectors(embeddings, speakers).score("lnorm+plda").eer  # doctest: +SKIP
        """
        given = {"speaker": speakers, "session": sessions, "sex": sexes, "role": roles, "id": ids}
        return cls(from_arrays(vectors, given), **options)

    def variant(self, corpus: Corpus | None = None, **changes: Any) -> "Study":
        """Make the same study under other acoustic settings.

        Parameters
        ----------
        corpus : Corpus, optional
            Another corpus in place of this one. Without it, the split stays the same.
        **changes
            New values of `components`, `cepstra`, `telephone`, `normalisation` or `encoder`.

        Returns
        -------
        Study
            It shares this one's workers and cache.

        Examples
        --------
        >>> study.variant(telephone=True).score("svm")  # doctest: +SKIP
        """
        other = copy.copy(self)
        other.acoustics = replace(self.acoustics, **changes)
        other._open(corpus or self.loaded, self._dataset.folds, self._dataset.imported)
        return other

    def reseeded(self, step: int) -> "Study":
        """Make the same study, with the same split, in which every training seed is higher.

        Parameters
        ----------
        step : int
            What is added to each seed. `compare(seeds=3)` takes 0, 1 and 2.

        Returns
        -------
        Study

        Examples
        --------
        >>> study.reseeded(1).score("svm")  # doctest: +SKIP
        """
        check_integer("step", step, 0)
        other = copy.copy(self)
        with self.running():
            other._dataset, other._seed_step = self._dataset.fork(), self._seed_step + step
        return other

    def evaluation_folds(self, folds: int) -> Iterator["Study"]:
        """Give the studies that `compare(cross_validate=folds)` runs.

        Parameters
        ----------
        folds : int
            The most that the speakers are dealt into.

        Returns
        -------
        iterator of Study
            Each evaluates one fold, and has the other speakers as its background.

        Examples
        --------
        >>> [fold.score("svm").eer for fold in study.evaluation_folds(5)]  # doctest: +SKIP
        """
        return map(self._with_roles, evaluation_folds(self.corpus, folds))

    def _with_roles(self, corpus: Corpus) -> "Study":
        other = copy.copy(self)
        other._dataset = self._dataset.fork(corpus)
        return other

    def __repr__(self) -> str:
        imported, acoustics = self._dataset.imported, self.acoustics
        sizes = f"C = {acoustics.components}, D = {2 * acoustics.cepstra}" + ", telephone band" * acoustics.telephone
        sizes = getattr(acoustics.encoder, "name", sizes)
        return f"<Study of {self.loaded.name}: {f'vectors of {imported.dimension}' if imported else sizes}>"

    @contextmanager
    def running(self) -> Iterator[None]:
        """Parallel work inside the block runs on this study's workers."""
        with using(self._map):
            yield

    @property
    def corpus(self) -> Corpus:
        """The usable segments, in `corpus.segments`. Finding them reads the audio; their rows never change."""
        with self.running():
            return self._dataset.corpus

    @property
    def loaded(self) -> Corpus:
        """The corpus as its labels and file headers describe it, before unusable segments and copies are dropped."""
        return self._dataset.loaded

    @property
    def frontend(self) -> FrontEnd:
        """The settings between samples and frames."""
        return self.acoustics.frontend(self.loaded.rate)

    @property
    def ubm(self) -> GMM:
        """The universal background model: `weights` (C,), `means` (C, D) and `variances` (C, D)."""
        with self.running():
            return self._segments().fitted[-1].ubm

    @property
    def statistics(self) -> SegmentStatistics:
        """A row for each segment of `corpus`. Its `supervectors()` have shape (segments, C, D)."""
        with self.running():
            data: Any = self._segments().data
        return data

    @property
    def segment_vectors(self) -> np.ndarray:
        """(segments, L) the supervector or embedding of each segment of `corpus`, uncentred."""
        return self.segment_vectors_of([()])[0]

    def segment_vectors_of(self, systems: Sequence[Any]) -> list[np.ndarray]:
        """`segment_vectors` for each of several systems without scorers, from one reading of the audio."""
        chains = [self.chains(system)[0] for system in systems]
        with self.running():
            self._dataset.prepare(chains)
            return [self._dataset.segment_vectors(chain).values for chain in chains]

    def frames(self, row: int) -> np.ndarray:
        """Read the speech frames of one segment.

        Parameters
        ----------
        row : int
            A row of `corpus.segments`.

        Returns
        -------
        array (T, D)
            Normalised MFCCs and their deltas, a hundred to the second.
        """
        with self.running():
            frames: Any = self._segments().inputs
            return frames[row]

    def _segments(self) -> Segments:
        if self._dataset.imported is not None:
            raise InputError("This study has imported vectors, so it has no frames, UBM or statistics.")
        return self._dataset.segments(self.chains("ubm")[0])

    def chains(self, system: Any) -> list[Chain]:
        """The chains with implied stages put in. Nothing is scored, so a named system gives all its candidates'."""
        system, rate = System.of(system), self.loaded.rate
        with blaming(system.name):
            chains = system.chains(all_candidates)
            return [chain.completed(self.acoustics, rate).reseeded(self._seed_step) for chain in chains]

    def choice(self, name: str) -> SystemSettings:
        """Find what a named system stands for here, by scoring its candidates on the development trials.

        Parameters
        ----------
        name : {"best", "compact"}

        Returns
        -------
        SystemSettings
            Its `notation` is the chosen system, and its `parts` are the systems that it fuses.

        Examples
        --------
        >>> study.choice("compact").notation  # doctest: +SKIP
        """
        check_choice("name", name, NAMED_SYSTEMS)
        with self.running():
            if name not in self._dataset.choices:
                candidates = {candidate: self.chains(candidate.notation) for candidate in self._candidates(name)}
                self._dataset.choices[name] = choose(candidates, self._dataset)
        return self._dataset.choices[name]

    def _candidates(self, name: str) -> Iterator[SystemSettings]:
        """Those that can run here. If none can, it raises the first one's `InputError`."""
        errors = []
        for candidate in NAMED_SYSTEMS[name]:
            try:
                self.check(System(candidate.notation, name=name))
                yield candidate
            except InputError as error:
                errors.append(error)
        if len(errors) == len(NAMED_SYSTEMS[name]):
            raise errors[0]

    def _chosen(self, system: Any) -> System:
        return System.of(system).resolved(lambda name: self.choice(name).notation)

    def _choice_notes(self, system: System, on: str) -> tuple[str, ...]:
        return tuple(note for name in system.named for note in choice_notes(self.choice(name), self._dataset, on))

    def experiments(self, on: str = "evaluation", stages: Any = ()) -> list[Experiment]:
        """List the rows that `vectors` gives, with their labels and trials.

        Parameters
        ----------
        on : {"evaluation", "development"}
        stages : optional
            Those given to `vectors`. They matter only if they add augmented copies of the background.

        Returns
        -------
        list of Experiment
            One for the evaluation, or one for each development fold. Each has a `table` of its rows' labels.
        """
        with self.running():
            return self._dataset.experiments(self.chains(self._chosen(stages))[0], on)

    def check(self, system: Any, on: str = "evaluation") -> list[Shape]:
        """Raise `InputError` if a system cannot run or would not fit the memory. No audio is read.

        Parameters
        ----------
        system
        on : {"evaluation", "development"}

        Returns
        -------
        list of Shape
            For each system that is fused, or for the one, the sizes of its vectors: `widths` has their blocks.

        Examples
        --------
        >>> Study().check("lda:100+svm")  # doctest: +SKIP
        InputError: lda:100+svm: LDA cannot keep G = 100 directions: the limit is 95, because ...
        """
        check_choice("on", on, TRIAL_SETS)
        system, dataset, ends = System.of(system), self._dataset, []
        chains = self.chains(system.resolved(lambda name: next(self._candidates(name)).notation))
        for trial_set in dict.fromkeys([on, "development"] if system.calibrated else [on]):
            place = "" if trial_set == "evaluation" else " (on the development folds, whose background is smaller)"
            with self.running(), blaming(system.name + place):
                splits = dataset.splits(trial_set)
                shapes = [dataset.shape(split) for split in splits]
                for chain in chains:
                    plans = [chain.plan(shape, len(split.trials)) for shape, split in zip(shapes, splits, strict=True)]
                    check_memory(*max((need for _, need in plans), key=lambda need: need.bytes))
                    ends.append(min((shape for shape, _ in plans), key=lambda shape: shape.width))
                if system.calibrated and trial_set == "development":
                    check_memory(*calibration_memory(splits, len(chains)))
        return ends[: len(chains)]

    def most_directions(self, method: str, on: str = "evaluation") -> int:
        """Find the largest G, up to the width of a block, that a reducer can keep. No audio is read.

        Parameters
        ----------
        method : str
            A reducer's name in the notation, such as "lda".
        on : {"evaluation", "development"}

        Returns
        -------
        int
        """
        width = max(self.check([], on)[0].widths or ())
        return max(self.check(f"{method}:{width},cap", on)[0].widths or ())

    def vectors(self, stages: Any = (), on: str = "evaluation") -> list[Vectors]:
        """Compute the vectors that a scorer would see.

        Parameters
        ----------
        stages : optional
            A system without its scorer, such as "lda:30". By default the vectors are centred supervectors.
        on : {"evaluation", "development"}

        Returns
        -------
        list of Vectors
            For each of `experiments(on)`, `values` (rows, L) in the order of its `table`, and the blocks' `widths`.

        Examples
        --------
        >>> (vectors,), (experiment,) = study.vectors("lda:30"), study.experiments()  # doctest: +SKIP
        """
        system = System.of(stages)
        chain = self._vector_chain(system, on)
        with self.running(), blaming(system.name):
            return [experiment.vectors(chain) for experiment in self._dataset.experiments(chain, on)]

    def _vector_chain(self, system: System, on: str) -> Chain:
        self.check(system, on)
        chain, *others = self.chains(self._chosen(system))
        if others or not chain.gives_vectors:
            raise InputError(f"{system.name} has no single vector for a segment. Take its parts one at a time.")
        return chain

    def score(self, system: Any, on: str = "evaluation") -> Result:
        """Fit a system on the background, and score the trials.

        Parameters
        ----------
        system : str, System or list of stages
            For example "svm", "gib:30+distance+zt" or "best". It must end in a scorer.
        on : {"evaluation", "development"}
            Choose settings on the development trials, where each fold of background speakers is scored by stages
            fitted on the other folds. Score the evaluation trials only to report.

        Returns
        -------
        Result
            It has the `scores` (trials,), the `eer` with its interval, the `min_dcf`, and a `table()` of the trials.

        Raises
        ------
        InputError
            If the system cannot run on this corpus. The message gives the limit.

        Examples
        --------
        >>> study.score("gib:30+distance+zt", on="development").eer  # doctest: +SKIP
        """
        named = self._runnable(system, on)
        with self.running():
            result = self._system_run(self._chosen(named)).score(on)
        return replace(result, notes=result.notes + self._choice_notes(named, on))

    def score_vectors(self, vectors: Sequence[Vectors], system: Any, on: str = "evaluation") -> Result:
        """Scores vectors that the caller made or sliced, one set for each experiment, with `system`'s last stages.

        The system's own vector stages only name and mark the result. Nothing is cached, which suits a slider.
        """
        system = System.of(system)
        backend = self.chains(system)[0].backend
        if backend is None or system.calibrated:
            raise InputError(f"{system.name}: give one scorer, with a normalisation if wanted.")
        with self.running():
            scores = [
                each.score(data, backend) for each, data in zip(self.experiments(on, system), vectors, strict=True)
            ]
        return self._system_run(system).result(scores, max(data.dimension for data in vectors), on)

    def compare(
        self,
        *systems: Any,
        on: str = "evaluation",
        seeds: int = 1,
        cross_validate: int | None = None,
        by: str | Sequence[str] = (),
        names: Sequence[str] = (),
    ) -> Comparison:
        """Score several systems on the same trials. Every system is checked before any is run.

        Parameters
        ----------
        *systems
            Each as for `score`, or a sweep such as "lda:{16,32}+svm", whose best on the development trials is
            evaluated. By default they are the SVM baseline and the papers' five reducers.
        on : {"evaluation", "development"}
        seeds : int
            Train each system this many times, on one split. Figures are means, and intervals cover the seeds too.
        cross_validate : int, optional
            Evaluate every speaker in turn, in this many folds, each trained and tuned on the other speakers.
        by : str or list of str
            Also give results by these conditions: further columns of the corpus, "sex" or "duration".
        names : list of str
            A short name for each system, for tables and figures.

        Returns
        -------
        Comparison
            Print it, draw its `det()`, take a paired `difference`, or `save` it. The first system is the reference.

        Examples
        --------
        >>> study.compare("svm", "lda:30+svm").difference("lda:30+svm", "svm")  # doctest: +SKIP
        """
        check_integer("seeds", seeds, 1, MOST_SEEDS)
        if cross_validate is not None and on != "evaluation":
            raise InputError("Cross-validation is for the evaluation trials; the development trials have their folds.")
        by = condition_names(self.loaded, by)
        sweeps = self._planned(systems, [names] if isinstance(names, str) else names, on, cross_validate)
        candidates = [system for sweep in sweeps for system in sweep.candidates]
        chains = [chain.reseeded(n) for system in candidates for chain in self.chains(system) for n in range(seeds)]
        with self.running():
            self._dataset.prepare(chains, all_train=bool(cross_validate))
        folds = evaluation_folds(self.corpus, cross_validate) if cross_validate else []
        splits = [fold.evaluation() for fold in folds] or self._dataset.splits(on)
        conditions = {name: trial_labels(self.corpus, splits, name) for name in by}
        studies = map(self._with_roles, folds) if folds else [self]
        chosen: dict[str, dict] = defaultdict(dict)  # folds and seeds may choose differently
        results, swept = run_all((partial(study._run, chosen) for study in studies), sweeps, on, seeds)
        used = [system.resolved(lambda name: f"fuse({'|'.join(chosen[name])})") for system in candidates]
        chains = [chain for system in used for chain in self.chains(system)]

        names, notation = [sweep.name for sweep in sweeps], [sweep.notation for sweep in sweeps]
        optional = {
            "notation": notation != names and notation,
            "named_systems": {name: " or ".join(notations) for name, notations in chosen.items()},
            "seeds": seeds > 1 and seeds,
            "cross_validate": cross_validate,
            "by": by,
            "references": references(chains, any(system.calibrated for system in candidates)),
        }
        settings = {**self.settings, "corpus_digest": self.corpus_digest(by), "trial_set": on, "systems": names}
        settings |= {name: value for name, value in optional.items() if value} | self._models(*candidates)
        notes = fold_notes(self.corpus, folds) if folds else self.corpus.notes
        results = [replace(result, conditions=conditions) for result in results]
        return Comparison(results, settings, notes, self.corpus.left_out, swept)

    def corpus_digest(self, by: Sequence[str] = ()) -> str:
        """A checksum of the recordings, their labels, the conditions `by` and any listed trials. No audio is read."""
        return corpus_digest(self.loaded, self._dataset.imported, by)

    def _planned(self, systems: Sequence[Any], names: Sequence[str], on: str, folds: int | None) -> list[Sweep]:
        """The systems, or the default ones, once they are known to run in every fold."""

        def studies(corpus: Corpus) -> list[Study]:
            return [self] if folds is None else [self.variant(each) for each in evaluation_folds(corpus, folds)]

        planned = studies(self.loaded)
        if not systems:
            planned[0].check("cosine", on)
            planned = studies(self.corpus)  # segments that prove unusable can lower the largest G
            systems = min(planned, key=lambda study: study.check([], on)[0].speakers).default_systems(on)
        sweeps = sweeps_of(systems, names)
        for study, sweep in product(planned, sweeps):
            for system, trials in product(
                sweep.candidates, dict.fromkeys([on, "development" if sweep.settings else on])
            ):
                study._runnable(system, trials)
        return sweeps

    def _run(self, chosen: dict[str, dict], systems: Sequence[System], on: str, seed_step: int) -> list[Result]:
        """It adds to `chosen` the notation that each named system stood for."""
        study = self.reseeded(seed_step) if seed_step else self
        for name in (name for system in systems for name in system.named):
            chosen[name][study.choice(name).notation] = None
        with study.running():
            work_ahead(study._dataset, [study._system_run(study._chosen(system)) for system in systems], on)
        return [study.score(system, on) for system in systems]

    def default_systems(self, on: str = "evaluation") -> list[str]:
        """The baseline, and each reducer that the corpus allows, at G = 64, half a block or the most it can keep."""
        background = min(len(split.background) for split in self._dataset.splits(on))
        return default_systems(background, lambda stages: self.check(stages, on)[0].widths or ())

    @property
    def settings(self) -> dict[str, Any]:
        """What it takes, with the same audio and versions, to get the same scores."""
        corpus, acoustics = self.loaded, dict(vars(self.acoustics)) if self._dataset.imported is None else {}
        if encoder := acoustics.pop("encoder", None):
            acoustics["encoder"] = encoder.name
        reading = {"reading": list(corpus.reading)} if corpus.reading else {}
        return {"corpus": corpus.name, **corpus.settings, **acoustics, "folds": self._dataset.folds, **reading}

    def train(self, system: Any) -> TrainedSystem:
        """Fit a system on the background, to save and to use on new recordings.

        Parameters
        ----------
        system
            As for `score`. It may not be transductive.

        Returns
        -------
        TrainedSystem
            It gives raw scores. For likelihood ratios, name a population: see `TrainedSystem.verify`.

        Examples
        --------
        >>> study.train("compact").save("compact.npz")  # doctest: +SKIP
        """
        if self._dataset.imported is not None:
            raise InputError("A trained system starts from audio, and this study has imported vectors.")
        system = self._runnable(system, "development")
        if system.transductive:
            raise InputError(
                f"{system.name} is transductive, so it cannot take new recordings. Leave that setting out."
            )
        self.check(System(system, "calibrate", name=system.name))
        notes, run = self._choice_notes(system, "evaluation"), self._system_run(self._chosen(system))
        with self.running():
            trained = TrainedSystem.fit(run.system.name, run.chains, run.calibrator(), self._dataset)
        return replace(trained, trained_on=trained.trained_on | {"notes": notes})

    def export(self, folder: str | Path, stages: Any = (), *, form: str = "npz") -> Path:
        """Write every segment's vector, with the labels and the evaluation trials, for other programs.

        Parameters
        ----------
        folder : str or Path
            A new or empty folder.
        stages : optional
            A system without its scorer, such as "lda:30", to fit on the background. By default the supervectors or
            embeddings are written as they are, uncentred.
        form : {"npz", "csv", "kaldi"}

        Returns
        -------
        Path
            The folder.
        """
        system, folder = System.of(stages), Path(folder).expanduser()
        chain = self._vector_chain(system, "evaluation")
        check_export(folder, form, self.loaded.segments[["segment", "speaker"]].to_numpy().ravel().tolist())
        with self.running():
            vectors = self._dataset.segment_vectors(chain)
        marks, settings = self.marks(system), {**self.settings, "stages": system.name, **self._models(system)}
        return export_vectors(folder, form, self.corpus, vectors, marks, settings)

    def _runnable(self, system: Any, on: str) -> System:
        system = System.of(system)
        if any(chain.backend is None for chain in self.chains(system)):
            raise InputError(f"{system.name} has no scorer; end it with +svm, +distance, +cosine or +plda.")
        self.check(system, on)
        return system

    def _system_run(self, system: System) -> SystemRun:
        return SystemRun(self._dataset, system, self.chains(system), self.marks(system))

    def marks(self, system: Any = ()) -> list[str]:
        """Those of "simulated", "transductive" and "pretrained" that a system's vectors and scores carry here."""
        earned = {
            "simulated": self.loaded.simulated,
            "transductive": System.of(system).transductive,
            "pretrained": any(chain.pretrained for chain in self.chains(system)),
        }
        return [mark for mark, holds in earned.items() if holds or mark in self._input_marks]

    def _models(self, *systems: System) -> dict[str, Any]:
        """The setting that names the systems' pretrained models by their checksums, if they have any."""
        models = dict(each for system in systems for chain in self.chains(system) for each in chain.models.items())
        return {"models": models} if models else {}
