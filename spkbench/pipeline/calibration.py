"""Calibration that follows the size of the enrolment, and the trials that it is fitted on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import scipy.sparse
from sklearn.base import clone

from spkbench.corpus import Split, Trials
from spkbench.errors import InputError
from spkbench.metrics import cllr
from spkbench.scoring import Calibration
from spkbench.stage import MemoryNeed

# More speech in a model moves its scores, so each of these numbers of recordings has a calibration of its own.
ENROLMENT_SIZES = (1, 2, 3, 5)
_BYTES_PER_TRIAL = 90
_LEAST_SPEAKERS = 5  # with target trials, for a size to be calibrated apart


def with_joint_models(split: Split, segments: pd.DataFrame, digests: np.ndarray) -> Split:
    """The split with more models, each from several of a speaker's, and tried on the tests that all of those meet."""
    trials = split.trials
    if any(len(model) > 1 for model in split.models) or trials.model_speakers is None:
        return split
    rows = np.array(split.models)[:, 0]
    table = pd.DataFrame({"speaker": trials.model_speakers, "content": digests[rows]})
    # Keeping a recording session's segments together leaves the other sessions for target trials.
    table["session"] = table.groupby(["speaker", segments["session"].to_numpy(str)[rows]])["content"].transform("min")
    owned = [
        own.index.to_numpy() for _, own in table.sort_values(["session", "content"]).groupby("speaker", sort=False)
    ]
    groups = [own[at : at + n] for n in ENROLMENT_SIZES[1:] for own in owned for at in range(0, len(own) - n + 1, n)]
    if not groups:
        return split

    sizes, leaders = np.array([len(group) for group in groups]), np.array([group[0] for group in groups])
    members = _ones(np.repeat(np.arange(len(groups)), sizes), np.concatenate(groups), (len(groups), len(rows)))
    met = (members @ _ones(trials.model_rows, trials.test_rows, (len(rows), len(split.tests)))).tocoo()
    joint, tests = (side[met.data == sizes[met.row]] for side in (met.row, met.col))
    assert trials.test_speakers is not None
    extended = replace(
        trials,
        model_names=np.concatenate([trials.model_names, [" + ".join(trials.model_names[group]) for group in groups]]),
        model_speakers=np.concatenate([trials.model_speakers, trials.model_speakers[leaders]]),
        model_rows=np.concatenate([trials.model_rows, len(rows) + joint], dtype=np.int32),
        test_rows=np.concatenate([trials.test_rows, tests], dtype=np.int32),
        target=np.concatenate([trials.target, trials.model_speakers[leaders[joint]] == trials.test_speakers[tests]]),
    )
    return replace(split, models=(*split.models, *(tuple(rows[group].tolist()) for group in groups)), trials=extended)


def _ones(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> scipy.sparse.csr_array:
    return scipy.sparse.csr_array((np.ones(len(rows), np.int32), (rows, columns)), shape=shape)


def calibration_memory(splits: Sequence[Split], chains: int) -> MemoryNeed:
    """Joint models add between a fifth as many trials and as many again."""
    trials = sum(len(split.trials) for split in splits)
    needed = 1.5 * trials * (_BYTES_PER_TRIAL + 16 * chains)
    return MemoryNeed(f"Calibration on {trials:,} trials", needed, "Use fewer folds or background segments")


def enrolment_sizes(split: Split) -> np.ndarray:
    """(n,) how many segments enrol each trial's model."""
    return np.array([len(model) for model in split.models])[split.trials.model_rows]


@dataclass(frozen=True, eq=False)
class Calibrator:
    """`calibrations[i]` serves enrolments of `sizes[i]` recordings and up; the first serves smaller ones too."""

    sizes: tuple[int, ...]
    calibrations: tuple[Calibration, ...]
    cllrs: tuple[float, ...] = ()  # of each on its own trials; format 1 lacks them
    low_target: float | None = None  # the unbounded ratio that 99 % of the first's target trials exceed; from format 3

    @classmethod
    def fit(cls, fold_scores: Sequence[np.ndarray], splits: Sequence[Split], calibration: Calibration) -> "Calibrator":
        """From the scores (n, K) of each split's trials. Each size gets a copy of `calibration`, fitted anew."""
        scores, trials = np.vstack(fold_scores), pooled_trials([split.trials for split in splits])
        sizes = np.concatenate([enrolment_sizes(split) for split in splits])
        speakers, classes = speaker_numbers(trials), size_classes(ENROLMENT_SIZES, sizes)
        fitted: dict[int, Calibration] = {}
        cllrs = []
        for number in np.unique(classes):
            own = classes == number
            enough = (
                len(np.unique(speakers[own & trials.target, 0])) >= _LEAST_SPEAKERS and not trials.target[own].all()
            )
            if enough or not fitted:
                made = clone(calibration).fit(scores[own], trials.target[own], speakers[own])
                fitted[ENROLMENT_SIZES[number]] = made
                cllrs.append(cllr(made.transform(scores[own]), trials.target[own]))
        first = next(iter(fitted.values())).unbounded(scores[(classes == classes.min()) & trials.target])
        return cls(tuple(fitted), tuple(fitted.values()), tuple(cllrs), float(np.quantile(first, 0.01)))

    @property
    def bounds(self) -> tuple[float, float]:
        """The lowest and the highest natural-log ratio that it can give."""
        bounds = np.array([calibration.bounds_ for calibration in self.calibrations])
        return float(bounds.min()), float(bounds.max())

    def check_direction(self, corpus: str) -> None:
        """Refuses to give evidence that grows as two voices become less alike."""
        if any((calibration.weights_ <= 0).all() for calibration in self.calibrations):
            raise InputError(
                f"On {corpus}, recordings of one speaker score no higher than those of two, so no likelihood ratio "
                "can be given. Check the speakers' labels, or add speakers."
            )

    def transform(self, scores: np.ndarray, sizes: np.ndarray, keep_order: bool = False) -> np.ndarray:
        """(n, K) to (n,) natural-log likelihood ratios, as `Calibration.transform` gives them."""
        ratios, classes = np.empty(len(scores)), size_classes(self.sizes, sizes)
        for number, calibration in enumerate(self.calibrations):
            ratios[classes == number] = calibration.transform(scores[classes == number], keep_order)
        return ratios


def size_classes(steps: tuple[int, ...], sizes: np.ndarray) -> np.ndarray:
    return np.maximum(np.searchsorted(steps, sizes, side="right") - 1, 0)


def speaker_numbers(trials: Trials) -> np.ndarray:
    """(n, 2) for each trial's model and test."""
    assert trials.model_speakers is not None and trials.test_speakers is not None
    numbers = pd.factorize(np.concatenate([trials.model_speakers, trials.test_speakers]))[0]
    return np.column_stack([numbers[trials.model_rows], numbers[len(trials.model_names) + trials.test_rows]])


def pooled_trials(lists: Sequence[Trials]) -> Trials:
    """The folds' trials as one list, in order."""
    if len(lists) == 1:
        return lists[0]

    def joined(field: str) -> np.ndarray:
        return np.concatenate([getattr(trials, field) for trials in lists])

    def rows(side: str) -> np.ndarray:
        starts = np.cumsum([0] + [len(getattr(trials, f"{side}_names")) for trials in lists[:-1]])
        return (joined(f"{side}_rows") + np.repeat(starts, [len(trials) for trials in lists])).astype(np.int32)

    names, speakers = (joined("model_names"), joined("test_names")), (joined("model_speakers"), joined("test_speakers"))
    return Trials(*names, rows("model"), rows("test"), joined("target"), *speakers)
