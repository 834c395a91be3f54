"""The object a notebook holds: a corpus and its settings, each stage computed once and cached."""

import copy
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from spkbench.corpus import Corpus, load_corpus
from spkbench.corpus.audio.degradation import Channel
from spkbench.corpus.folds import evaluation_folds, fold_notes
from spkbench.corpus.vectors import VectorFile, audio_options, from_arrays, is_vector_source, load_vectors
from spkbench.corpus.vectors.export import check_export, export_vectors
from spkbench.errors import InputError, InputWarning, blaming, check_choice, check_integer
from spkbench.frontend import FrontEnd
from spkbench.gmm import GMM, SegmentStatistics
from spkbench.pipeline import Acoustics, Chain, Experiment, System
from spkbench.pipeline.by_condition import condition_names, trial_labels
from spkbench.pipeline.catalogue import references
from spkbench.pipeline.named import NAMED_SYSTEMS, SystemSettings
from spkbench.pipeline.planning import planned
from spkbench.pipeline.record import corpus_digest
from spkbench.pipeline.repeats import MOST_SEEDS, Repeats
from spkbench.pipeline.run import Runner
from spkbench.pipeline.segments import Segments
from spkbench.pipeline.sweep import sweeps_of
from spkbench.results import Comparison, Result
from spkbench.runtime.cache import Cache
from spkbench.runtime.parallel import Map, choose_map, map_here, using
from spkbench.stage import Shape, Vectors
from spkbench.trained import TrainedSystem


class Study:
    """A corpus and its settings, on which systems are scored.

    Making one reads the labels and the start of each file, and decodes any files that look like copies of each other.
    Each stage is computed when it is first needed, and cached on disk.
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
    calls : float or str, optional
        Send every segment over a simulated call of its own, and listen in the telephone band. The strength goes from
        0, the band alone, to 4; 1 is about as hard as the bottleneck paper's calls. "2:handset+room" leaves out the
        third part, the noise.
    normalisation : {"warp", "mvn", "none"}
        Feature warping, mean and variance normalisation, or neither.
    encoder : str, Path, function or Encoder, optional
        A pretrained model, as for `Encoder`. Every system that would start from supervectors starts from its
        embeddings instead, so "gib:40+svm" and the explorers of reducers work on those.
    voice_detector : str or Path, optional
        Silero VAD, as an ONNX file or OWNER/REPOSITORY/FILE.onnx on Hugging Face, in place of the built-in detector.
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
    >>> Study("simulated", components=32)
    <Study of simulated voices: C = 32, D = 26>
    >>> figure = study.compare("svm", "gib:16+svm").det()
    """

    def __init__(
        self,
        corpus: str | Path | Corpus | VectorFile = "simulated",
        *,
        components: int = 128,
        cepstra: int = 13,
        telephone: bool = False,
        calls: float | str | None = None,
        normalisation: str = "warp",
        encoder: Any = None,
        voice_detector: str | Path | None = None,
        seed: int = 0,
        folds: int = 4,
        workers: int | Map | None = None,
        scheduler: str | None = None,
        cache: str | Path | None = None,
        **corpus_options: Any,
    ) -> None:
        check_integer("folds", folds, 2)
        acoustics = Acoustics(components, cepstra, telephone, normalisation, seed, encoder, calls, voice_detector)
        self.cache = Cache() if cache is None else Cache(Path(cache))
        self._map = choose_map(workers, scheduler)
        vectors, marks = None, frozenset[str]()
        if isinstance(corpus, Corpus):
            if given := [name for name, value in corpus_options.items() if value is not None]:
                raise InputError(f"{', '.join(given)} cannot be applied to a corpus that is already loaded.")
        elif isinstance(corpus, VectorFile) or is_vector_source(corpus):
            usual = vars(Acoustics(seed=seed))
            if changed := [name for name, value in vars(acoustics).items() if value != usual[name]]:
                warnings.warn(f"Imported vectors take no {' or '.join(changed)}.", InputWarning, stacklevel=2)
            imported = load_vectors(corpus, seed=seed, **corpus_options)
            corpus, vectors, marks = imported.corpus, Vectors(imported.values, imported.widths), imported.marks
        else:
            with self.running():
                options = audio_options(corpus_options)
                corpus = load_corpus(corpus, seed=seed, cache=self.cache, needs_background=False, **options)
        self._runner = Runner.open(corpus, acoustics, self.cache, folds, vectors, marks)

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

        Examples
        --------
        >>> embeddings, speakers = study.statistics.supervectors()[:, 0], study.corpus.segments["speaker"]
        >>> Study.from_vectors(embeddings, speakers).score("lnorm+plda").eer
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
            New values of `components`, `cepstra`, `telephone`, `calls`, `normalisation`, `encoder` or `voice_detector`.

        Returns
        -------
        Study
            It shares this one's workers and cache.

        Examples
        --------
        >>> study.variant(components=8).score("svm")
        """
        return self._with(self._runner.variant(corpus or self.loaded, **changes))

    def over_calls(self, strengths: Sequence[float | str], *systems: Any) -> list["Study"]:
        """Make a variant for each of several `calls`, from one decoding of the audio.

        Parameters
        ----------
        strengths : sequence
            Values of `calls`. A segment keeps its own handset and noise, which only grow with the strength.
        *systems
            Any that will be scored and that have a front end or augmented copies of their own.

        Examples
        --------
        >>> [each.score("distance+zt").eer for each in study.over_calls([0, 1])]
        """
        if not len(strengths) or self._runner.dataset.imported is not None:
            raise InputError("Calls need a corpus with audio, and at least one strength.")
        studies = [self.variant(calls=each) for each in strengths]
        studies[0].decode_for(systems or ["ubm"], [each.acoustics.channel for each in studies])
        return studies

    def decode_for(self, systems: Sequence[Any], channels: Sequence[Channel | None] = ()) -> None:
        """Caches all that these systems take from the audio, also over further `channels`, in one decoding."""
        candidates = [system for sweep in sweeps_of(systems) for system in sweep.candidates]
        with self.running():
            self._runner.dataset.prepare([c for system in candidates for c in self.chains(system)], channels=channels)

    def reseeded(self, step: int) -> "Study":
        """Make the same study, with the same split, in which every training seed is higher.

        Parameters
        ----------
        step : int
            What is added to each seed. `compare(seeds=3)` takes 0, 1 and 2.

        Examples
        --------
        >>> study.reseeded(1).score("svm")
        """
        check_integer("step", step, 0)
        with self.running():
            return self._with(self._runner.fork(step=step))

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
        >>> [fold.score("svm").eer for fold in study.evaluation_folds(2)]
        """
        return map(self._with, map(self._runner.fork, evaluation_folds(self.corpus, folds)))

    def _with(self, runner: Runner) -> "Study":
        other = copy.copy(self)
        other._runner = runner
        return other

    def __repr__(self) -> str:
        imported, acoustics = self._runner.dataset.imported, self.acoustics
        band = ", telephone band" if acoustics.telephone else ""
        band = band if acoustics.calls is None else f", simulated calls of strength {acoustics.channel or 0}"
        sizes = getattr(acoustics.encoder, "name", f"C = {acoustics.components}, D = {2 * acoustics.cepstra}{band}")
        return f"<Study of {self.loaded.name}: {f'vectors of {imported.dimension}' if imported else sizes}>"

    @property
    def acoustics(self) -> Acoustics:
        return self._runner.acoustics

    @contextmanager
    def running(self) -> Iterator[None]:
        """Parallel work inside the block runs on this study's workers."""
        with using(self._map):
            yield

    @property
    def corpus(self) -> Corpus:
        """The usable segments, in `corpus.segments`. Finding them reads the audio; their rows never change."""
        with self.running():
            return self._runner.dataset.corpus

    @property
    def loaded(self) -> Corpus:
        """The corpus as its labels and file headers describe it, before unusable segments and copies are dropped."""
        return self._runner.dataset.loaded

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

    def segment_vectors_of(self, systems: Sequence[Any]) -> list[np.ndarray]:
        """(segments, L) uncentred vectors for each system without a scorer, from one reading of the audio."""
        self.decode_for(systems)
        with self.running():
            return [self._runner.dataset.segment_vectors(self.chains(system)[0]).values for system in systems]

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
        if self._runner.dataset.imported is not None:
            raise InputError("This study has imported vectors, so it has no frames, UBM or statistics.")
        return self._runner.dataset.features(self.chains("ubm")[0]).background

    def chains(self, system: Any) -> list[Chain]:
        """The chains with implied stages put in. Nothing is scored, so a named system gives all its candidates'."""
        return self._runner.chains(System.of(system))

    def choice(self, name: str) -> SystemSettings:
        """Find what a named system stands for here, by scoring its candidates on the development trials.

        Parameters
        ----------
        name : {"best", "compact"}

        Returns
        -------
        SystemSettings
            Its `notation` is the chosen system, and its `parts` are the systems that it fuses.
        """
        check_choice("name", name, NAMED_SYSTEMS)
        with self.running():
            return self._runner.choice(name)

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
            return self._runner.dataset.experiments(self.chains(self._runner.chosen(System.of(stages)))[0], on)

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
        >>> study.check("lda:100+svm")
        Traceback (most recent call last):
        spkbench.errors.InputError: lda:100+svm: LDA cannot keep G = 100 directions: the limit is 32, because ...
        """
        with self.running():
            return self._runner.check(System.of(system), on)

    def most_directions(self, method: str, on: str = "evaluation") -> int:
        """Find the largest G, up to the width of a block, that a reducer can keep. No audio is read.

        Parameters
        ----------
        method : str
            A reducer's name in the notation, such as "lda".
        on : {"evaluation", "development"}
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
        >>> (vectors,), (experiment,) = study.vectors("lda:30"), study.experiments()
        """
        system = System.of(stages)
        chain, *others = self._vector_chains(system, on)
        if others:
            raise InputError(f"{system.name} has no single vector for a segment. Take its parts one at a time.")
        with self.running(), blaming(system.name):
            return [experiment.vectors(chain) for experiment in self._runner.dataset.experiments(chain, on)]

    def _vector_chains(self, system: System, on: str) -> list[Chain]:
        self.check(system, on)
        with self.running():
            chains = self.chains(self._runner.chosen(system))
        if not all(chain.gives_vectors for chain in chains):
            raise InputError(f"{system.name} scores frames, so it has no single vector for a segment.")
        return chains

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
        >>> study.score("gib:30+distance+zt", on="development").eer
        """
        with self.running():
            return self._runner.score([System.of(system)], on)[0]

    def score_vectors(self, vectors: Sequence[Vectors], system: Any, on: str = "evaluation") -> Result:
        """Scores vectors that the caller made or sliced, one set for each experiment, with `system`'s last stages.

        The system's own vector stages only name and mark the result. Nothing is cached, which suits a slider.
        """
        system = System.of(system)
        backend = self.chains(system)[0].backend
        if backend is None or system.calibrated:
            raise InputError(f"{system.name}: give one scorer, with a normalisation if wanted.")
        lengths = [data.dimension for data in vectors]
        return self.score_folds(system, on, lambda experiment, fold: experiment.score(vectors[fold], backend), lengths)

    def score_folds(
        self, system: System, on: str, score: Callable[[Experiment, int], np.ndarray], lengths: Sequence[int]
    ) -> Result:
        """The result of the scores (n,) that `score` gives for each experiment, whose vectors have these `lengths`."""
        if len(experiments := self.experiments(on, system)) != len(lengths):
            raise InputError(f"The {on} trials need {len(experiments)} set(s) of vectors, not {len(lengths)}.")
        with self.running():
            scores = map_here(lambda fold: score(experiments[fold], fold), range(len(experiments)))
        return self._runner.result(system, scores, lengths, on)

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
        >>> study.compare("svm", "lda:30+svm").difference("lda:30+svm", "svm")
        """
        check_integer("seeds", seeds, 1, MOST_SEEDS)
        if cross_validate is not None and on != "evaluation":
            raise InputError("Cross-validation is for the evaluation trials; the development trials have their folds.")
        by = condition_names(self.loaded, by)
        with self.running():
            sweeps = planned(self._runner, systems, [names] if isinstance(names, str) else names, on, cross_validate)
            candidates = [system for sweep in sweeps for system in sweep.candidates]
            chains = [chain.reseeded(n) for system in candidates for chain in self.chains(system) for n in range(seeds)]
            self._runner.dataset.prepare(chains, all_train=bool(cross_validate))
            folds = evaluation_folds(self.corpus, cross_validate) if cross_validate else []
            splits = [fold.evaluation() for fold in folds] or self._runner.dataset.splits(on)
            conditions = {name: trial_labels(self.corpus, splits, name) for name in by}
            repeats = Repeats(self._runner, seeds, folds)
            results, swept = repeats.run(sweeps, on)
        used = [system.resolved(lambda name: f"fuse({'|'.join(repeats.named[name])})") for system in candidates]
        chains = [chain for system in used for chain in self.chains(system)]

        names, notation = [sweep.name for sweep in sweeps], [sweep.notation for sweep in sweeps]
        optional = {
            "notation": notation != names and notation,
            "named_systems": {name: " or ".join(notations) for name, notations in repeats.named.items()},
            "seeds": seeds > 1 and seeds,
            "cross_validate": cross_validate,
            "by": by,
            "references": references(chains, any(result.calibrated for result in results)),
        }
        settings = {**self.settings, "corpus_digest": self.corpus_digest(by), "trial_set": on, "systems": names}
        settings |= {name: value for name, value in optional.items() if value} | self.models_setting(*candidates)
        results = [replace(result, conditions=conditions) for result in results]
        calls = [channel.note] if (channel := self._runner.dataset.channel) else []
        return Comparison(results, settings, (*calls, *fold_notes(self.corpus, folds)), self.corpus.left_out, swept)

    def corpus_digest(self, by: Sequence[str] = ()) -> str:
        """A checksum of the recordings, their labels, the conditions `by` and any listed trials. No audio is read."""
        return corpus_digest(self.loaded, self._runner.dataset.imported, by)

    @property
    def settings(self) -> dict[str, Any]:
        """What it takes, with the same audio and versions, to get the same scores."""
        corpus, acoustics = self.loaded, dict(vars(self.acoustics)) if self._runner.dataset.imported is None else {}
        if encoder := acoustics.pop("encoder", None):
            acoustics["encoder"] = encoder.name
        acoustics.pop("seed", None)
        optional = {
            "calls": acoustics.pop("calls", None),
            "voice_detector": acoustics.pop("voice_detector", None),
            "training_seed": self.acoustics.seed if self.acoustics.seed != corpus.seed else None,
            "seed_step": self._runner.seed_step or None,
            "reading": list(corpus.reading) or None,
        }
        settings = {"corpus": corpus.name, **corpus.settings, **acoustics, "seed": corpus.seed}
        return settings | {"folds": self._runner.dataset.folds} | {k: v for k, v in optional.items() if v is not None}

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
        >>> study.train("lda:20+cosine").save("system.npz")
        """
        if self._runner.dataset.imported is not None:
            raise InputError("A trained system starts from audio, and this study has imported vectors.")
        system, runner = System.of(system), self._runner
        if system.transductive:
            raise InputError(
                f"{system.name} is transductive, so it cannot take new recordings. Leave that setting out."
            )
        with self.running():
            runner.check(System(system, "calibrate", name=system.name), "evaluation", scored=True)
            notes, system = runner.choice_notes(system, "evaluation"), runner.chosen(system)
            trained = TrainedSystem.fit(
                system.name, runner.chains(system), runner.calibrator(system), self._runner.dataset
            )
        return replace(trained, trained_on=trained.trained_on | {"notes": notes})

    def export(self, folder: str | Path, stages: Any = (), *, form: str = "npz") -> Path:
        """Write every segment's vector, with the labels and the evaluation trials, for other programs.

        Parameters
        ----------
        folder : str or Path
            A new or empty folder.
        stages : optional
            A system without its scorer, such as "lda:30", to fit on the background. By default the supervectors or
            embeddings are written as they are, uncentred. A fusion's parts lie side by side. With `bytes`, the codes
            are written too.
        form : {"npz", "csv", "kaldi"}

        Returns
        -------
        Path
            The folder.
        """
        system, folder = System.of(stages), Path(folder).expanduser()
        chains, dataset = self._vector_chains(system, "evaluation"), self._runner.dataset
        check_export(folder, form, self.loaded.segments[["segment", "speaker"]].to_numpy().ravel().tolist())
        with self.running():
            vectors = Vectors.from_blocks([b for chain in chains for b in dataset.segment_vectors(chain).blocks()])
            is_coded = all(chain.n_bytes for chain in chains)
            codes = np.hstack([dataset.segment_vectors(chain, as_codes=True) for chain in chains]) if is_coded else None
        marks, settings = self.marks(system), {**self.settings, "stages": system.name, **self.models_setting(system)}
        return export_vectors(folder, form, self.corpus, vectors, marks, settings, codes)

    def marks(self, system: Any = ()) -> list[str]:
        """The marks, such as "simulated" and "transductive", that a system's vectors and scores carry here."""
        return self._runner.marks(System.of(system))

    def models_setting(self, *systems: System) -> dict[str, Any]:
        """The setting that names the systems' pretrained models by their checksums, if they have any."""
        models = dict(each for system in systems for chain in self.chains(system) for each in chain.models.items())
        if (frontend := self._runner.dataset.frontend) and not isinstance(frontend.detector, str):
            models[frontend.detector.digest] = frontend.detector.name
        return {"models": models} if models else {}
