"""Scores to error rates: the ROC and its EER, the detection cost, and the cost of likelihood ratios.

A higher score means the same speaker. A trial is accepted when its score is at least the threshold, so equal scores are
never split. Rates are fractions.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import ndtri

from spkbench.errors import InputError, check_choice, check_number


def checked(scores: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Scores (n,) and booleans (n,) from which an error rate can be had."""
    scores, target = np.asarray(scores), np.asarray(target)
    if scores.ndim != 1 or scores.shape != target.shape:
        raise InputError(f"Scores of shape {scores.shape} do not match labels of shape {target.shape}; give one each.")
    if target.dtype != bool and not np.isin(target, (0, 1)).all():
        raise InputError("Labels must be True or 1 for a target trial, and False or 0 for a non-target trial.")
    if unusable := np.count_nonzero(~np.isfinite(scores)):
        raise InputError(f"{unusable:,} of {len(scores):,} scores are NaN or infinite; mend or remove those trials.")
    targets = np.count_nonzero(target)
    if targets in (0, len(target)):
        raise InputError(
            f"There are {targets:,} target and {len(target) - targets:,} non-target trials; both kinds are needed."
        )
    return scores, target.astype(bool, copy=False)


@dataclass(frozen=True, eq=False)
class Roc:
    """The receiver operating characteristic: miss and false-alarm rates at every threshold. See `from_scores`.

    It holds the corners of the curve, from accepting every trial to accepting none. Lines between them are exact.
    """

    thresholds: np.ndarray  # (P,) rising; the last is infinite
    p_miss: np.ndarray  # (P,) from 0 to 1
    p_fa: np.ndarray  # (P,) from 1 to 0
    targets: int
    nontargets: int

    @classmethod
    def from_scores(cls, scores: np.ndarray, target: np.ndarray) -> "Roc":
        """The curve of a list of trials, at the cost of sorting each class once.

        Parameters
        ----------
        scores : ndarray (n,)
            Higher for the same speaker. A trial is accepted when its score is at least the threshold.
        target : ndarray (n,)
            True or 1 for a target trial.

        Examples
        --------
        >>> Roc.from_scores([0.9, 0.8, 0.3, 0.7, 0.2, 0.1, 0], [1, 1, 1, 0, 0, 0, 0]).eer
        0.25
        """
        scores, target = checked(scores, target)
        same, different = np.sort(scores[target]), np.sort(scores[~target])
        # The curve turns only at a target's score and at the next score above it.
        turns = np.unique(same)
        above = np.searchsorted(different, turns, side="right")
        thresholds = np.unique(
            np.concatenate([different[:1], turns, different[above[above < len(different)]], [np.inf]])
        )
        p_miss = np.searchsorted(same, thresholds) / len(same)
        p_fa = (len(different) - np.searchsorted(different, thresholds)) / len(different)
        return cls(thresholds, p_miss, p_fa, len(same), len(different))

    @classmethod
    def mean(cls, curves: Sequence["Roc"]) -> "Roc":
        """The mean of several curves where misses exceed false alarms by as much, so that its EER is their mean EER."""
        if len(curves) == 1:
            return curves[0]
        gaps = np.unique(np.concatenate([each.p_miss - each.p_fa for each in curves]))
        p_miss, p_fa = np.mean(
            [[np.interp(gaps, each.p_miss - each.p_fa, rate) for rate in (each.p_miss, each.p_fa)] for each in curves],
            0,
        )
        return cls(np.full(len(gaps), np.nan), p_miss, p_fa, curves[0].targets, curves[0].nontargets)

    @property
    def eer(self) -> float:
        """Where the line between two neighbouring points has as many misses as false alarms."""
        return float(equal_error_rate(self.p_miss, self.p_fa))

    @property
    def rocch_eer(self) -> float:
        """The EER of the convex hull: never above `eer`, and never above one half."""
        return self.hull.eer

    @cached_property
    def hull(self) -> "Roc":
        """The convex hull, which is the curve after the best monotonic calibration (pool adjacent violators)."""
        same, different = np.diff(self.p_miss), -np.diff(self.p_fa)
        corners = isotonic_regression(same / (same + different), weights=same + different).blocks
        return Roc(self.thresholds[corners], self.p_miss[corners], self.p_fa[corners], self.targets, self.nontargets)

    def spread(self, positions: np.ndarray) -> np.ndarray:
        """Indices of the points on either side of each position along the DET curve, and of its two ends.

        A position is the normal deviate of the miss rate less that of the false-alarm rate, so the EER lies at 0.
        """
        along = deviate(self.p_miss) - deviate(self.p_fa)
        after = np.searchsorted(along, positions).clip(1, len(along) - 1)
        return np.unique(np.concatenate([[0, len(along) - 1], after - 1, after]))


def deviate(rate: np.ndarray | float) -> np.ndarray:
    """The normal deviate of a rate, kept finite at 0 and 1."""
    return ndtri(np.clip(rate, 1e-9, 1 - 1e-9))


def equal_error_rate(p_miss: np.ndarray, p_fa: np.ndarray) -> np.ndarray:
    """The EER (...) of curves (..., P) that run from accepting every trial to accepting none."""
    gap = p_miss - p_fa
    after = np.argmax(gap >= 0, axis=-1)[..., None]
    gap_before, gap_after, miss_before, miss_after = (
        np.take_along_axis(values, place, -1)[..., 0] for values in (gap, p_miss) for place in (after - 1, after)
    )
    return miss_before + (miss_after - miss_before) * gap_before / (gap_before - gap_after)


@dataclass(frozen=True)
class Costs:
    """The settings of the detection cost function (DCF). The defaults are NIST 2005's; `named` gives others.

    Parameters
    ----------
    p_target : float
        The prior probability of a target trial.
    c_miss, c_fa : float
        The cost of a miss and of a false alarm.

    Examples
    --------
    >>> Costs(p_target=0.5, c_miss=1, c_fa=1).threshold
    0.0
    """

    p_target: float = 0.01
    c_miss: float = 10.0
    c_fa: float = 1.0

    def __post_init__(self) -> None:
        check_number("p_target", self.p_target, 0, 1)
        check_number("c_miss", self.c_miss, 0)
        check_number("c_fa", self.c_fa, 0)
        if min(self._weights) == 0:
            raise InputError(f"With {self} one error is free; keep the prior between 0 and 1 and the costs above 0.")

    @classmethod
    def named(cls, costs: "str | Costs") -> "Costs":
        """The costs of an evaluation. Wherever costs are asked for, the name alone will do.

        Parameters
        ----------
        costs : {"sre05", "sre08", "sre10", "sre16", "sre18", "voxceleb", "voxsrc"} or Costs
            SRE16 and SRE18 have two priors, and this gives the first, 0.01.

        Examples
        --------
        >>> print(Costs.named("voxceleb"))
        Ptarget 0.01, Cmiss 1, Cfa 1
        """
        if isinstance(costs, Costs):
            return costs
        check_choice("costs", name := str(costs).lower(), NAMED_COSTS)
        return NAMED_COSTS[name][0]

    def __str__(self) -> str:
        return f"Ptarget {self.p_target:g}, Cmiss {self.c_miss:g}, Cfa {self.c_fa:g}"

    @property
    def _weights(self) -> tuple[float, float]:
        return self.p_target * self.c_miss, (1 - self.p_target) * self.c_fa

    @property
    def threshold(self) -> float:
        """The log-likelihood ratio from which accepting is the cheaper decision."""
        miss, false_alarm = self._weights
        return math.log(false_alarm / miss)

    @property
    def default(self) -> float:
        """The cost of deciding without listening, by which a DCF is normalised."""
        return min(self._weights)

    def dcf(self, p_miss: np.ndarray, p_fa: np.ndarray, *, normalised: bool = True) -> np.ndarray:
        """The expected cost. Normalised, 1 is the cost of deciding without listening."""
        miss, false_alarm = self._weights
        return (miss * p_miss + false_alarm * p_fa) / (self.default if normalised else 1)


NIST_2005 = Costs()
_TWO_PRIORS = (Costs(0.01, 1.0), Costs(0.005, 1.0))
# An evaluation's primary cost is the mean of the normalised costs at these settings.
NAMED_COSTS: dict[str, tuple[Costs, ...]] = {
    "sre05": (NIST_2005,),
    "sre08": (NIST_2005,),
    "sre10": (Costs(0.001, 1.0),),
    "sre16": _TWO_PRIORS,
    "sre18": _TWO_PRIORS,
    "voxceleb": (Costs(0.01, 1.0),),
    "voxsrc": (Costs(0.05, 1.0),),
}


def min_dcf(roc: Roc, costs: Costs | str = NIST_2005, *, normalised: bool = True) -> float:
    """The detection cost at the best threshold.

    Parameters
    ----------
    roc : Roc
        From `Roc.from_scores`, or a result's `roc`.
    costs : Costs or str
        Or a name that `Costs.named` knows, such as "voxceleb".
    normalised : bool
        Divide by the cost of deciding from the prior alone, so that the answer is at most 1.

    Examples
    --------
    >>> min_dcf(Roc.from_scores([0.9, 0.3, 0.7, 0.1], [1, 1, 0, 0]))
    0.5
    """
    return float(Costs.named(costs).dcf(roc.p_miss, roc.p_fa, normalised=normalised).min())


def actual_dcf(
    scores: np.ndarray, target: np.ndarray, costs: Costs | str = NIST_2005, *, normalised: bool = True
) -> float:
    """The detection cost at the Bayes threshold, `costs.threshold`.

    Parameters
    ----------
    scores, target : ndarray (n,)
        The natural-log likelihood ratio of each trial, and whether it is a target trial.
    costs : Costs or str
        Or a name that `Costs.named` knows, such as "voxceleb".
    normalised : bool
        Divide by the cost of deciding from the prior alone.
    """
    scores, target = checked(scores, target)
    costs = Costs.named(costs)
    accepted = scores >= np.float64(costs.threshold)
    return float(costs.dcf(np.mean(~accepted[target]), np.mean(accepted[~target]), normalised=normalised))


def bayes_errors(scores: np.ndarray, target: np.ndarray, log_odds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The actual and the least normalised DCF, each (L,), at unit costs and prior log odds (L,)."""
    scores, target = checked(scores, target)
    same, different = np.sort(scores[target]), np.sort(scores[~target])
    hull = Roc.from_scores(scores, target).hull
    miss, false_alarm = np.exp(np.maximum(log_odds, 0)), np.exp(np.maximum(-log_odds, 0))
    p_miss = np.searchsorted(same, -log_odds) / len(same)
    p_fa = 1 - np.searchsorted(different, -log_odds) / len(different)
    least = (np.outer(miss, hull.p_miss) + np.outer(false_alarm, hull.p_fa)).min(axis=1)
    return miss * p_miss + false_alarm * p_fa, least


def cllr(scores: np.ndarray, target: np.ndarray) -> float:
    """The log-likelihood-ratio cost.

    Parameters
    ----------
    scores, target : ndarray (n,)
        The natural-log likelihood ratio of each trial, and whether it is a target trial.

    Returns
    -------
    float
        In bits. Always answering 0 costs 1, so ratios that cost more are misleading.

    Examples
    --------
    >>> cllr([0, 0], [True, False])
    1.0
    """
    scores, target = checked(scores, target)
    bits = trial_bits(scores, target)
    return float(bits[target].mean() + bits[~target].mean()) / 2


def trial_bits(scores: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The cost (n,) in bits of each trial's natural-log likelihood ratio."""
    return np.logaddexp(0, np.where(target, -1.0, 1.0) * scores) / math.log(2)


def min_cllr(roc: Roc) -> float:
    """Cllr after the best monotonic calibration, under which each edge of the hull has one likelihood ratio.

    Returns
    -------
    float
        In bits.
    """
    shares = np.stack([np.diff(roc.hull.p_miss), -np.diff(roc.hull.p_fa)])  # (2, edges)
    return float(np.sum(shares * np.log2(shares.sum(axis=0) / np.where(shares > 0, shares, 1)))) / 2
