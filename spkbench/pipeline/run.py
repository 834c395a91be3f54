"""Scores one system on every split of a dataset, calibrates the scores, and pools them into a result."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from spkbench.corpus import Split
from spkbench.errors import InputError, blaming
from spkbench.pipeline.calibration import Calibrator, enrolment_sizes, pooled_trials
from spkbench.pipeline.chain import Chain
from spkbench.pipeline.dataset import Dataset
from spkbench.pipeline.experiment import Scores, score_ahead
from spkbench.pipeline.system import System
from spkbench.results import Result


@dataclass(frozen=True, eq=False)
class SystemRun:
    """A system with its completed chains, and the marks that its results carry."""

    dataset: Dataset
    system: System
    chains: Sequence[Chain]
    marks: Sequence[str]

    def score(self, on: str) -> Result:
        chains = self._raw_scores(on)
        folds, bounds = [own.values for own in chains[0]], None
        if self.system.calibrated:
            folds, bounds = self._calibrated(_side_by_side(chains), on)
        dimension = sum(max(fold.dimension for fold in chain) for chain in chains)
        notes = dict.fromkeys(note for chain in chains for note in max((fold.notes for fold in chain), key=len))
        result = self.result(folds, dimension or None, on)
        return replace(result, bounds=bounds, notes=(*result.notes, *notes))

    def result(self, scores: Sequence[np.ndarray], dimension: int | None, on: str) -> Result:
        """From the scores (n,) of each split's trials."""
        return Result(
            self.system.name,
            np.concatenate(scores, dtype=np.float32),
            pooled_trials([split.trials for split in self.dataset.splits(on)]),
            dimension,
            trial_set=on,
            simulated=self.dataset.loaded.simulated,
            transductive="transductive" in self.marks,
            pretrained="pretrained" in self.marks,
            notes=tuple(dict.fromkeys(note for chain in self.chains for note in chain.audio_notes)),
            calibrated=self.system.calibrated,
        )

    def calibrator(self) -> Calibrator:
        """Fitted on the development folds, where each trial was scored by stages that never saw its speakers."""
        return self._fit(_side_by_side(self._raw_scores("calibration")), self.dataset.splits("calibration"))

    def _fit(self, raw: Sequence[np.ndarray], splits: Sequence[Split]) -> Calibrator:
        return Calibrator.fit(raw, splits, self.system.calibration)

    def _raw_scores(self, on: str) -> list[list[Scores]]:
        """For each chain, for each experiment."""
        work_ahead(self.dataset, [self], on)
        experiments = [(chain, self.dataset.experiments(chain, on)) for chain in self.chains]
        with blaming(self.system.name):
            return [[experiment.scores(chain) for experiment in own] for chain, own in experiments]

    def _calibrated(self, raw: list[np.ndarray], on: str) -> tuple[list[np.ndarray], tuple[float, float]]:
        """Each experiment's log-likelihood ratios, and their bounds. A development fold is calibrated on the others."""
        splits = self.dataset.splits(on)
        if on == "evaluation":
            fitted = [self.calibrator()]
        elif len(splits) < 2:
            raise InputError(
                f"{self.system.name} is calibrated on the development trials, and there is no second fold to judge it "
                "on. Try it on the evaluation trials."
            )
        else:
            fitted = [self._fit(raw[:n] + raw[n + 1 :], splits[:n] + splits[n + 1 :]) for n in range(len(raw))]
        ratios = [each.transform(raw[n], enrolment_sizes(splits[n]), keep_order=True) for n, each in enumerate(fitted)]
        return ratios, (min(each.bounds[0] for each in fitted), max(each.bounds[1] for each in fitted))


def work_ahead(dataset: Dataset, runs: Sequence[SystemRun], on: str) -> None:
    """Does together what the systems can share: the decoding, and a cluster's workers."""
    chains = [(run.system.name, chain) for run in runs for chain in run.chains]
    dataset.prepare([chain for _, chain in chains])
    score_ahead((name, each, chain) for name, chain in chains for each in dataset.experiments(chain, on))


def _side_by_side(chains: list[list[Scores]]) -> list[np.ndarray]:
    """(trials, chains) for each experiment."""
    return [np.column_stack([own.values for own in fold]) for fold in zip(*chains, strict=True)]
