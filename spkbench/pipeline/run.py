"""The one way to score a system: complete it, check it, score every split, calibrate, and pool the folds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from spkbench.corpus import Corpus
from spkbench.errors import InputError, blaming, check_choice
from spkbench.pipeline.calibration import Calibrator, calibration_memory, enrolment_sizes, pooled_trials
from spkbench.pipeline.chain import Acoustics, Chain
from spkbench.pipeline.choice import choice_notes, choose
from spkbench.pipeline.dataset import TRIAL_SETS, Dataset
from spkbench.pipeline.encoder import Encoder
from spkbench.pipeline.experiment import Scores, score_ahead
from spkbench.pipeline.named import NAMED_SYSTEMS, SystemSettings, all_candidates
from spkbench.pipeline.system import System
from spkbench.results import Result
from spkbench.results.result import MARKS
from spkbench.runtime.cache import Cache
from spkbench.runtime.limits import check_memory
from spkbench.stage import Shape, Vectors


@dataclass(frozen=True, eq=False)
class Runner:
    """Scores systems on one corpus, with one set of roles and one training seed."""

    dataset: Dataset
    acoustics: Acoustics
    input_marks: frozenset[str]  # how imported vectors were made
    seed_step: int = 0  # added to every training seed
    choices: dict[str, SystemSettings] = field(default_factory=dict, init=False)  # what named systems stand for

    @classmethod
    def open(
        cls, corpus: Corpus, acoustics: Acoustics, cache: Cache, folds: int, vectors: Vectors | None, *others: Any
    ) -> "Runner":
        """No audio is read, unless the encoder is a function whose vectors must be measured."""
        frontend = acoustics.frontend(corpus.rate) if vectors is None else None
        if frontend and acoustics.encoder is not None:
            acoustics = replace(acoustics, encoder=Encoder.of(acoustics.encoder).measured(frontend, corpus.sounds))
        dataset = Dataset(corpus, cache, frontend, folds, vectors, acoustics.channel if frontend else None)
        return cls(dataset, acoustics, *others)

    def variant(self, corpus: Corpus, **changes: Any) -> "Runner":
        old, acoustics = self.dataset, replace(self.acoustics, **changes)
        other = self.open(corpus, acoustics, old.cache, old.folds, old.imported, self.input_marks, self.seed_step)
        other.dataset.told = old.told
        return other

    def fork(self, roles: Corpus | None = None, step: int = 0) -> "Runner":
        """For a fold of a cross-validation or for a higher seed. It shares the decoded audio."""
        return replace(self, dataset=self.dataset.fork(roles), seed_step=self.seed_step + step)

    def chains(self, system: System) -> list[Chain]:
        """With the implied stages put in. Nothing is scored, so a named system gives those of all its candidates."""
        with blaming(system.name):
            chains, rate = system.chains(all_candidates), self.dataset.loaded.rate
            return [chain.completed(self.acoustics, rate).reseeded(self.seed_step) for chain in chains]

    def marks(self, system: System) -> list[str]:
        earned = {
            "simulated": self.dataset.loaded.simulated,
            "simulated calls": self.dataset.channel,
            "transductive": system.transductive,
            "pretrained": any(chain.pretrained for chain in self.chains(system)),
        }
        return [mark for mark, holds in earned.items() if holds or mark in self.input_marks]

    def check(self, system: System, on: str, scored: bool = False) -> list[Shape]:
        """The narrowest shape of each chain's vectors, or `InputError`. One that is to be `scored` needs a scorer."""
        check_choice("on", on, TRIAL_SETS)
        chains, ends = self.chains(system.resolved(lambda name: next(self._candidates(name)).notation)), []
        if scored and any(chain.backend is None for chain in chains):
            raise InputError(f"{system.name} has no scorer; end it with +svm, +distance, +cosine or +plda.")
        for trial_set in dict.fromkeys([on, "development"] if system.calibrated else [on]):
            place = "" if trial_set == "evaluation" else " (on the development folds, whose background is smaller)"
            with blaming(system.name + place):
                splits = self.dataset.splits(trial_set)
                shapes = [self.dataset.shape(split) for split in splits]
                for chain in chains:
                    plans = [chain.plan(shape, len(split.trials)) for shape, split in zip(shapes, splits, strict=True)]
                    check_memory(*max((need for _, need in plans), key=lambda need: need.bytes))
                    ends.append(min((shape for shape, _ in plans), key=lambda shape: shape.width))
                if system.calibrated and trial_set == "development":
                    check_memory(*calibration_memory(splits, len(chains)))
        return ends[: len(chains)]

    def _candidates(self, name: str) -> Iterator[SystemSettings]:
        """Those of a named system that can run here. If none can, it raises the first one's `InputError`."""
        errors = []
        for candidate in NAMED_SYSTEMS[name]:
            try:
                self.check(System(candidate.notation, name=name), "evaluation")
                yield candidate
            except InputError as error:
                errors.append(error)
        if len(errors) == len(NAMED_SYSTEMS[name]):
            raise errors[0]

    def choice(self, name: str) -> SystemSettings:
        if name not in self.choices:
            systems = {each: System(each.notation, name=name) for each in self._candidates(name)}
            self.dataset.prepare([chain for system in systems.values() for chain in self.chains(system)])

            def scores(candidate: SystemSettings, fold: int) -> np.ndarray:
                # The winner is calibrated on these same scores, so they are computed once.
                return _side_by_side(self._fold_scores(systems[candidate], "calibration", fold))

            self.choices[name] = choose(list(systems), scores, self.dataset)
        return self.choices[name]

    def chosen(self, system: System) -> System:
        """With each named system in it replaced by the development trials' choice."""
        return system.resolved(lambda name: self.choice(name).notation)

    def choice_notes(self, system: System, on: str) -> tuple[str, ...]:
        return tuple(note for name in system.named for note in choice_notes(self.choice(name), self.dataset, on))

    def score(self, systems: Sequence[System], on: str) -> list[Result]:
        """All are checked before any runs."""
        for system in systems:
            self.check(system, on, scored=True)
        self._work_ahead([self.chosen(system) for system in systems], on)
        return [self._score(system, on) for system in systems]

    def _score(self, named: System, on: str) -> Result:
        system = self.chosen(named)
        folds = [self._fold_scores(system, on, fold) for fold in range(len(self.dataset.splits(on)))]
        scores, bounds = [fold[0].values for fold in folds], None
        if system.calibrated:
            scores, bounds = self._calibrated(system, [_side_by_side(fold) for fold in folds], on)
        result = self.result(system, scores, [[each.dimension for each in fold] for fold in folds], on)
        notes = (note for chain in zip(*folds, strict=True) for note in max((each.notes for each in chain), key=len))
        return replace(
            result, bounds=bounds, notes=(*result.notes, *dict.fromkeys(notes), *self.choice_notes(named, on))
        )

    def result(self, system: System, scores: Sequence[np.ndarray], lengths: ArrayLike, on: str) -> Result:
        """From the scores (n,) of each split's trials, and the `lengths` (splits, chains) of their vectors."""
        lengths, coded = np.reshape(lengths, (len(scores), -1)), [chain.n_bytes for chain in self.chains(system)]
        dimensions, sizes = lengths.sum(axis=1).tolist(), np.where(coded, coded, 4 * lengths).sum(axis=1)
        notes = [note for chain in self.chains(system) for note in chain.audio_notes]
        if len(set(dimensions)) > 1 and not system.calibrated:
            scores = [(fold - fold.mean()) / (fold.std() or 1) for fold in scores]
            notes.append("Its vectors differ in length between the folds, so each fold's scores were standardised.")
        return Result(
            system.name,
            np.concatenate(scores, dtype=np.float32),
            pooled_trials([split.trials for split in self.dataset.splits(on)]),
            max(dimensions) or None,
            bytes=int(sizes.max()) or None,
            trial_set=on,
            notes=tuple(dict.fromkeys(notes)),
            calibrated=system.calibrated,
            **dict(MARKS[mark] for mark in self.marks(system)),  # type: ignore[arg-type]
        )

    def calibrator(self, system: System) -> Calibrator:
        """Fitted on the development folds, where each trial was scored by stages that never saw its speakers."""
        self._work_ahead([system], "calibration")
        splits = self.dataset.splits("calibration")
        raw = [_side_by_side(self._fold_scores(system, "calibration", fold)) for fold in range(len(splits))]
        return Calibrator.fit(raw, splits, system.calibration)

    def _calibrated(
        self, system: System, raw: list[np.ndarray], on: str
    ) -> tuple[list[np.ndarray], tuple[float, float]]:
        """Each split's log-likelihood ratios, and their bounds. A development fold is calibrated on the others."""
        splits = self.dataset.splits(on)
        if on == "evaluation":
            fitted = [self.calibrator(system)]
        elif len(splits) < 2:
            raise InputError(
                f"{system.name} is calibrated on the development trials, and there is no second fold to judge it on. "
                "Try it on the evaluation trials."
            )
        else:
            others = [(raw[:n] + raw[n + 1 :], splits[:n] + splits[n + 1 :]) for n in range(len(raw))]
            fitted = [Calibrator.fit(*each, system.calibration) for each in others]
        ratios = [each.transform(raw[n], enrolment_sizes(splits[n]), keep_order=True) for n, each in enumerate(fitted)]
        return ratios, (min(each.bounds[0] for each in fitted), max(each.bounds[1] for each in fitted))

    def _fold_scores(self, system: System, on: str, fold: int) -> list[Scores]:
        """Each chain's raw scores on one split."""
        experiments = [(chain, self.dataset.experiments(chain, on)[fold]) for chain in self.chains(system)]
        with blaming(system.name):
            return [experiment.scores(chain) for chain, experiment in experiments]

    def _work_ahead(self, systems: Sequence[System], on: str) -> None:
        """Does together what the systems can share: the decoding, and a cluster's workers."""
        chains = [(system.name, chain) for system in systems for chain in self.chains(system)]
        self.dataset.prepare([chain for _, chain in chains])
        score_ahead((name, each, chain) for name, chain in chains for each in self.dataset.experiments(chain, on))


def _side_by_side(chains: list[Scores]) -> np.ndarray:
    """(trials, chains)"""
    return np.column_stack([each.values for each in chains])
