"""One system's scores on one list of trials."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from plotly.graph_objects import Figure

from spkbench import intervals, metrics
from spkbench.analysis.table import marked, printable, with_interval
from spkbench.corpus.protocol.trials import Trials
from spkbench.errors import InputError, blaming, check_choice
from spkbench.figures.det import det_figure
from spkbench.intervals import Draws, Interval
from spkbench.metrics import NIST_2005, Costs, Roc, checked
from spkbench.results.labels import Labels, headings
from spkbench.results.units import INFERRED_SPEAKERS, DecidingSpeaker, ResamplingUnits, deciding_speaker, units_of

# Each mark, and the field and value that earn it.
MARKS: dict[str, tuple[str, object]] = {
    "simulated": ("simulated", True),
    "simulated calls": ("simulated_calls", True),
    "transductive": ("transductive", True),
    "pretrained": ("pretrained", True),
    "development trials": ("trial_set", "development"),
    "tuned on evaluation": ("tuned_on_evaluation", True),
}


class Difference(NamedTuple):
    """One EER minus another, as a fraction, with the 95 % interval from resampling both on the same draws."""

    value: float
    low: float
    high: float

    @property
    def excludes_zero(self) -> bool:
        return self.low > 0 or self.high < 0

    def __str__(self) -> str:
        return printable(with_interval((100 * each for each in self), "+z.2f"))


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """One system's scores on one list of trials, and the measures of them.

    Rates are fractions, and each measure is computed when it is first asked for. With several seeds each measure
    is their mean, and its interval covers the seeds as well as the speakers; `scores` and `roc` are the first seed's.

    Parameters
    ----------
    system : str
        The system's name.
    scores : ndarray (n,)
        Higher for the same speaker.
    trials : Trials
        The model, the test and the truth of each score.
    dimension : int, optional
        The length of the vectors that were scored.
    trial_set : {"evaluation", "development"}
    simulated, simulated_calls, transductive, pretrained, tuned_on_evaluation : bool
        Each that is true becomes a mark after the name.
    calibrated : bool
        Whether the scores are natural-log likelihood ratios.
    costs : Costs
        The prior and the costs of `min_dcf` and `actual_dcf`.
    bounds : (float, float), optional
        The least and the greatest natural-log ratio that the calibration can give.
    notes : tuple of str
        Sentences that tables and reports show with the system's name.
    repeats : tuple of ndarray (n,)
        The scores from each further training seed.
    conditions : mapping
        For each condition that results were asked by, the labels of the trials.
    bytes : int, optional
        What one vector takes to store: its code, or by default 4 for each value. The system's own file is not counted.

    Attributes
    ----------
    eer, rocch_eer : float
        The equal error rate, interpolated and on the ROC's convex hull.
    min_dcf, actual_dcf : float
        The normalised detection cost, at the best threshold and at the Bayes threshold.
    cllr, min_cllr : float
        The cost of the likelihood ratios in bits, as they are and after the best monotonic calibration.
    eer_interval, min_dcf_interval, cllr_interval : Interval
        95 % intervals (low, high), from resampling speakers.
    targets, nontargets : int
        The number of trials of each kind.
    seeds : tuple of Result
        Each seed's own result.

    Examples
    --------
    >>> result = study.score("lda:4+svm")
    >>> result.eer_interval.low <= result.eer <= result.eer_interval.high
    True
    """

    system: str
    scores: np.ndarray
    trials: Trials
    dimension: int | None = None
    trial_set: str = "evaluation"
    simulated: bool = False
    transductive: bool = False
    calibrated: bool = False
    tuned_on_evaluation: bool = False
    costs: Costs = NIST_2005
    bounds: tuple[float, float] | None = None
    notes: tuple[str, ...] = ()
    repeats: tuple[np.ndarray, ...] = ()
    pretrained: bool = False
    conditions: Mapping[str, Labels] = field(default_factory=dict)
    simulated_calls: bool = False
    bytes: int | None = None

    def __post_init__(self) -> None:
        check_choice("trial_set", self.trial_set, ("evaluation", "development"))
        object.__setattr__(self, "bytes", self.bytes or (self.dimension and 4 * self.dimension))
        object.__setattr__(self, "notes", tuple(self.notes))
        object.__setattr__(self, "costs", Costs.named(self.costs))
        if self.bounds is not None:
            object.__setattr__(self, "bounds", tuple(map(float, self.bounds)))
        with blaming(self.system):
            object.__setattr__(self, "scores", checked(self.scores, self.trials.target)[0])
            object.__setattr__(self, "repeats", tuple(checked(each, self.trials.target)[0] for each in self.repeats))

    def __repr__(self) -> str:
        return f"<Result {self.label}: EER {100 * self.eer:.2f} %, minDCF {self.min_dcf:.3f}>"

    @property
    def marks(self) -> list[str]:
        """What a reader must know before quoting the figures."""
        return [mark for mark, (name, value) in MARKS.items() if getattr(self, name) == value]

    @property
    def label(self) -> str:
        return marked(self.system, self.marks)

    @property
    def seed_scores(self) -> np.ndarray:
        """(seeds, n)"""
        return np.array([self.scores, *self.repeats]) if self.repeats else self.scores[None]

    @property
    def seeds(self) -> tuple["Result", ...]:
        return self._each_seed if self.repeats else (self,)

    @cached_property
    def _each_seed(self) -> tuple["Result", ...]:
        return tuple(replace(self, scores=scores, repeats=()) for scores in (self.scores, *self.repeats))

    def _mean(self, measure: Callable[["Result"], float]) -> float:
        return float(np.mean([measure(seed) for seed in self.seeds]))

    @cached_property
    def roc(self) -> Roc:
        return self.seeds[0].roc if self.repeats else Roc.from_scores(self.scores, self.trials.target)

    @cached_property
    def mean_roc(self) -> Roc:
        """The mean of the seeds' curves, which the DET figure shows."""
        return Roc.mean([seed.roc for seed in self.seeds])

    @property
    def targets(self) -> int:
        return self.roc.targets

    @property
    def nontargets(self) -> int:
        return self.roc.nontargets

    @cached_property
    def eer(self) -> float:
        return self._mean(lambda seed: seed.roc.eer)

    @property
    def rocch_eer(self) -> float:
        return self._mean(lambda seed: seed.roc.rocch_eer)

    @cached_property
    def min_dcf(self) -> float:
        """Normalised, at `costs`. For other costs, or unnormalised, use `metrics.min_dcf(result.roc, ...)`."""
        return self._mean(lambda seed: metrics.min_dcf(seed.roc, self.costs))

    @cached_property
    def actual_dcf(self) -> float:
        return self._mean(lambda seed: metrics.actual_dcf(seed.scores, self.trials.target, self.costs))

    @cached_property
    def cllr(self) -> float:
        return self._mean(lambda seed: metrics.cllr(seed.scores, self.trials.target))

    @cached_property
    def min_cllr(self) -> float:
        return self._mean(lambda seed: metrics.min_cllr(seed.roc))

    @cached_property
    def units(self) -> ResamplingUnits:
        """What the intervals resample."""
        return units_of(self.trials)

    @cached_property
    def draws(self) -> Draws:
        sides = self.units.of_model, self.units.of_test
        return intervals.resample(self.seed_scores, self.trials.target, *sides, roc=self.roc)

    @cached_property
    def eer_interval(self) -> Interval:
        return self.draws.eer_interval

    @cached_property
    def min_dcf_interval(self) -> Interval:
        return self.draws.min_dcf_interval(self.costs)

    @cached_property
    def cllr_interval(self) -> Interval:
        return intervals.cllr_interval(self.seed_scores, self.trials.target, self.units.of_model, self.units.of_test)

    @cached_property
    def deciding_speaker(self) -> DecidingSpeaker | None:
        """The speaker without whom the EER is less than half as high, and the figures without them, if there is one."""
        found = [deciding_speaker(s.scores, self.trials.target, s.roc, self.units, self.costs) for s in self.seeds]
        same = [each for each in found if each and found[0] and each.name == found[0].name]
        if len(same) < len(found):  # every seed must name the same one
            return None
        return DecidingSpeaker(same[0].name, *np.mean([each[1:] for each in same], axis=0).tolist())

    def difference(self, other: "Result") -> Difference:
        """This EER minus that of another result, with its paired 95 % interval.

        Parameters
        ----------
        other : Result
            It must have been tried on the same speakers.

        Returns
        -------
        Difference
            `value`, `low` and `high` as fractions, negative when this system is better, and `excludes_zero`.
        """
        if not self.shares_draws_with(other):
            raise InputError(
                f"{self.label} and {other.label} were not tried on the same speakers, so their difference cannot be "
                "paired; score both on one list of trials."
            )
        return Difference(self.eer - other.eer, *self.draws.difference_interval(other.draws))

    def shares_draws_with(self, other: "Result") -> bool:
        """Whether the two resample the same speakers, so that their difference can be paired."""
        mine, theirs = self.units.names, other.units.names
        if mine is None or theirs is None:
            return self.trials is other.trials
        return np.array_equal(mine, theirs)

    def subset(self, mask: np.ndarray) -> "Result":
        """The result on some of the trials.

        Parameters
        ----------
        mask : array of bool (n,)
            True for each trial to keep, in the order of `table()`.

        Examples
        --------
        >>> result = study.score("cosine")
        >>> eer = result.subset(result.table().model_speaker != "sim001").eer
        """
        mask, trials = np.asarray(mask), self.trials
        if mask.dtype != bool or mask.shape != self.scores.shape:
            raise InputError(f"The mask is {mask.dtype} of shape {mask.shape}; give {len(trials):,} booleans.")
        repeats = tuple(each[mask] for each in self.repeats)
        conditions = {
            name: tuple(replace(side, rows=side.rows[mask]) for side in sides)
            for name, sides in self.conditions.items()
        }
        part = replace(
            self, scores=self.scores[mask], repeats=repeats, trials=some_trials(trials, mask), conditions=conditions
        )
        if self.units.kind == INFERRED_SPEAKERS:  # fewer target trials would link fewer of a speaker's recordings
            vars(part)["units"] = self.units.subset(mask)
        return part

    def table(self) -> pd.DataFrame:
        """The trials and their scores.

        Returns
        -------
        DataFrame (n rows)
            `model`, `test`, `model_speaker` and `test_speaker` where they are known, any conditions, `target` and
            `score`; with several seeds also `score_2` and so on.
        """
        text = {name: _categories(values, rows) for name, (values, rows) in text_columns(self).items()}
        repeats = {f"score_{number}": scores for number, scores in enumerate(self.repeats, 2)}
        return pd.DataFrame({**text, "target": self.trials.target, "score": self.scores, **repeats})

    def det(self, band: bool = False) -> Figure:
        """Draw the DET curve.

        Parameters
        ----------
        band : bool
            Shade the 95 % interval of the miss rate.
        """
        return det_figure([self], band=band)


def position_of(which: int | str, results: Sequence[Result]) -> int:
    """That of the one result with this label, or else with this name. A system that was simply given twice is one."""
    if not isinstance(which, str):
        return which
    places = [n for n, each in enumerate(results) if each.label == which]
    places = places or [n for n, each in enumerate(results) if each.system == which]
    if len({results[n].label for n in places}) != 1:
        raise InputError(f"{which!r} does not name one result; the choices are {'; '.join(r.label for r in results)}.")
    first, *others = (results[n] for n in places)
    if not all(each.costs == first.costs and each.table().equals(first.table()) for each in others):
        raise InputError(
            f"{which!r} names different results, at positions {' and '.join(map(str, places))}. Take one by its "
            "position, or give each system a name of its own."
        )
    return places[0]


def some_trials(trials: Trials, kept: np.ndarray) -> Trials:
    return replace(
        trials, model_rows=trials.model_rows[kept], test_rows=trials.test_rows[kept], target=trials.target[kept]
    )


def text_columns(result: Result) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """The columns of names in a table of trials, each as its values and the value (n,) that each trial takes."""
    trials = result.trials
    columns = {"model": (trials.model_names, trials.model_rows), "test": (trials.test_names, trials.test_rows)}
    if trials.model_speakers is not None and trials.test_speakers is not None:
        columns["model_speaker"] = trials.model_speakers, trials.model_rows
        columns["test_speaker"] = trials.test_speakers, trials.test_rows
    for name, sides in result.conditions.items():
        columns |= {heading: (s.names, s.rows) for heading, s in zip(headings(name, sides), sides, strict=True)}
    return columns


def _categories(values: np.ndarray, rows: np.ndarray) -> pd.Categorical:
    codes, names = pd.factorize(values, sort=True)
    return pd.Categorical.from_codes(codes[rows], names)
