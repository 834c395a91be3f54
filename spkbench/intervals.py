"""95 % intervals by resampling speakers.

A draw takes as many speakers as there are, with replacement. A speaker drawn w times brings w copies of their target
trials, and the non-target trials between two speakers come once for each pair of copies, w₁·w₂ times. (Weighing a
target trial by w² would count it between two copies, who stand for different people, and would widen the interval.)

A few speakers make most errors, and a sample that lacks them shows both a low rate and a small spread. No resampling
reveals that, so every interval also allows for one more speaker, a hard one, as Fay and Feuer's interval for a weighted
sum of rare events allows for one more event of the greatest weight.

With several seeds a figure is their mean. Every seed is resampled on the same draws, and the uncertainty of a mean of
so few seeds, by Student's t, is added in squares (Banerjee's interval).

Trials are first counted by pair of speakers and band of scores, so a draw costs the same however many trials there are.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv, gammaincinv, ndtr, stdtrit

from spkbench.metrics import NIST_2005, Costs, Roc, cllr, equal_error_rate, min_dcf, trial_bits
from spkbench.runtime.parallel import single_threaded_blas

DRAWS = 1000
_Z = 1.959964  # the normal deviate of 97.5 %
# More speakers than this are dealt at random into this many groups. Groups are as independent as speakers are.
_MOST_GROUPS = 256
# Places along the DET curve at which errors are counted: closely around the EER, loosely elsewhere.
_POSITIONS = np.union1d(np.linspace(-1, 1, 33), np.linspace(-7, 7, 57))
# Even if all of five speakers favour one system, chance would do as much more than one time in twenty.
_LEAST_FOR_DIFFERENCES = 6
# Half of the hard speaker's target trials are missed. The EER and Cllr average over both kinds of trial, which halves
# that again, and a miss is taken to cost 4 bits, as a ratio of 1/15 does.
_HARD_MISS_RATE, _HARD_EER, _HARD_CLLR = 0.5, 0.25, 1.0


class Interval(NamedTuple):
    """The ends of a 95 % interval. Both are NaN where there are too few speakers to give one."""

    low: float
    high: float


@dataclass(frozen=True, eq=False)
class Draws:
    """A curve, and that of each of B draws at K thresholds. A draw that lacks one kind of trial is NaN."""

    roc: Roc
    p_miss: np.ndarray  # (B, K)
    p_fa: np.ndarray  # (B, K)
    groups: int  # the speakers in these trials, or the groups that they were dealt into
    unseen_share: float  # the weight that one more speaker would have
    repeats: tuple["Draws", ...] = ()  # the same draws of the scores from further seeds

    @property
    def seeds(self) -> tuple["Draws", ...]:
        return self, *self.repeats

    @property
    def eers(self) -> np.ndarray:
        """(B,) the mean over the seeds."""
        return np.mean([equal_error_rate(seed.p_miss, seed.p_fa) for seed in self.seeds], axis=0)

    @property
    def eer_interval(self) -> Interval:
        return Interval(*self._around([seed.roc.eer for seed in self.seeds], self.eers, _HARD_EER).tolist())

    def min_dcf_interval(self, costs: Costs | str = NIST_2005) -> Interval:
        """Of the normalised minDCF. Each draw takes its own best threshold."""
        costs = Costs.named(costs)
        drawn = np.mean([costs.dcf(seed.p_miss, seed.p_fa).min(axis=1) for seed in self.seeds], axis=0)
        return Interval(*self._around([min_dcf(s.roc, costs) for s in self.seeds], drawn, _HARD_MISS_RATE).tolist())

    def band(self, p_fa: np.ndarray) -> np.ndarray:
        """The low and high miss rates (2, F) at false-alarm rates (F,), each a 95 % interval on its own."""
        curves = np.mean(
            [[np.interp(-p_fa, -x, y) for x, y in zip(s.p_fa, s.p_miss, strict=True)] for s in self.seeds], axis=0
        )
        curves[np.isnan(self.eers)] = np.nan
        return self._around([np.interp(-p_fa, -s.roc.p_fa, s.roc.p_miss) for s in self.seeds], curves, _HARD_MISS_RATE)

    def difference_interval(self, other: "Draws") -> Interval:
        """Of this EER less another, which must have been resampled with the same speakers and seed.

        Percentiles of the paired draws, widened for a hard speaker who may favour either system. That speaker is taken
        to part the two as far as the speakers seen do: not at all if they err alike, and fully if neither ever errs.
        Training seeds are paired too, if both have as many.
        """
        eers = np.column_stack([self.eers, other.eers, self.eers - other.eers])
        first, second, paired = _variance(eers, self.groups)
        if self.groups < _LEAST_FOR_DIFFERENCES or np.isnan(paired):
            return Interval(np.nan, np.nan)
        unshared = min(paired / (first + second), 1) if first + second > 1e-18 else 1
        mine, theirs = (np.array([seed.roc.eer for seed in each.seeds]) for each in (self, other))
        seeds = _seed_variance(mine - theirs) if len(mine) == len(theirs) else sum(map(_seed_variance, (mine, theirs)))
        unseen = _Z * np.sqrt((_HARD_EER * max(self.unseen_share, other.unseen_share)) ** 2 * unshared + seeds)
        tail, value = ndtr(-_Z * _widening(self.groups)), mine.mean() - theirs.mean()
        low, high = np.nanquantile(eers[:, 2], [tail, 1 - tail]) - value
        return Interval(float(value - np.hypot(min(low, 0), unseen)), float(value + np.hypot(max(high, 0), unseen)))

    def _around(self, by_seed: ArrayLike, drawn: np.ndarray, hard: float) -> np.ndarray:
        """Intervals (2, ...) of the mean of rates (seeds, ...) from its draws (B, ...); a hard speaker's is `hard`."""
        rates = np.mean(np.asarray(by_seed), axis=0)
        variance, binomial = _variance(drawn, self.groups) + _seed_variance(by_seed), rates * (1 - rates)
        counts = self.roc.targets, self.roc.nontargets

        def upper(rate: np.ndarray | float) -> np.ndarray:
            # Korn and Graubard: the exact binomial bound for as many independent trials as would vary like the draws.
            trials = np.where((variance > 1e-18) & (binomial > 0), binomial / variance, min(counts)).clip(
                0, sum(counts)
            )
            seen = betaincinv(trials * rate + 1, trials * (1 - rate), 0.975)
            # Fay and Feuer: the hard speaker adds a step to the mean, and its square to the variance.
            step = hard * self.unseen_share * (1 - rate)
            mean = rate + step
            size = mean * (1 - mean) / (variance + step**2)
            return np.where(rate < 1, np.maximum(seen, betaincinv(size * mean, size * (1 - mean), 0.975)), 1)

        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(np.isnan(variance), np.nan, [1 - upper(1 - rates), upper(rates)])


def speaker_weights(speakers: int, draws: int = DRAWS, seed: int = 0) -> np.ndarray:
    """How often each speaker is taken in each draw: (draws, speakers)."""
    return np.random.default_rng(seed).multinomial(speakers, np.full(speakers, 1 / speakers), size=draws)


def resample(
    scores: np.ndarray,
    target: np.ndarray,
    model_speakers: np.ndarray,
    test_speakers: np.ndarray,
    *,
    roc: Roc | None = None,
    speakers: int = 0,
    draws: int = DRAWS,
    seed: int = 0,
) -> Draws:
    """Resample trials by the speaker on each side.

    Parameters
    ----------
    scores : ndarray (n,) or (seeds, n)
        The score of each trial, from one training seed or several.
    target : ndarray (n,)
        Whether each is a target trial.
    model_speakers, test_speakers : ndarray (n,)
        Speakers numbered from 0 without gaps. To resample the trials themselves, give `arange(n)` for both.
    roc : Roc, optional
        The curve of the first seed's scores, which saves a sort.
    speakers : int, optional
        How many speakers to draw from, where these trials are to be paired with others that have more.

    Returns
    -------
    Draws
        It gives `eer_interval`, `min_dcf_interval(costs)`, `band(p_fa)` and `difference_interval(other)`.
    """
    target = np.asarray(target, bool)
    first, second, weights = _grouped(model_speakers, test_speakers, draws, seed, speakers)
    unseen_share = _unseen_share(model_speakers, target)
    present = int(np.count_nonzero(sum(np.bincount(side, minlength=weights.shape[1]) for side in (first, second))))

    def drawn(scores: np.ndarray, roc: Roc | None = None) -> Draws:
        roc = roc or Roc.from_scores(scores, target)
        edges = roc.thresholds[roc.spread(_POSITIONS)][1:-1]
        bands = np.searchsorted(edges, scores, side="right").astype(np.int32) + 1  # in band 0 nothing is rejected
        misses, rejections = (
            _totals(first[kind], second[kind], weights, bands[kind], len(edges) + 2).cumsum(axis=1)
            for kind in (target, ~target)
        )
        with np.errstate(invalid="ignore"):
            p_miss, p_fa = misses / misses[:, -1:], 1 - rejections / rejections[:, -1:]
        return Draws(roc, p_miss, p_fa, present, unseen_share)

    leading, *repeats = np.atleast_2d(scores)
    return replace(drawn(leading, roc), repeats=tuple(map(drawn, repeats)))


def cllr_interval(
    scores: np.ndarray, target: np.ndarray, model_speakers: np.ndarray, test_speakers: np.ndarray, *, draws: int = DRAWS
) -> Interval:
    """The 95 % interval of Cllr, in bits, for natural-log likelihood ratios. The parameters are those of `resample`.

    Cllr has no upper limit, so this is Fay and Feuer's interval in its own form, from gamma distributions.
    """
    scores, target = np.atleast_2d(scores), np.asarray(target, bool)
    by_seed, bits = [cllr(each, target) for each in scores], trial_bits(scores, target).mean(axis=0)
    value = max(float(np.mean(by_seed)), 1e-12)
    first, second, weights = _grouped(model_speakers, test_speakers, draws, 0)
    drawn = np.zeros(draws)
    for kind in (target, ~target):
        sides = first[kind], second[kind], weights
        with np.errstate(invalid="ignore"):
            drawn += (_totals(*sides, amounts=bits[kind]) / _totals(*sides))[:, 0] / 2
    variance = np.maximum(_variance(drawn, weights.shape[1]) + _seed_variance(by_seed), 1e-12 * value**2)
    step = np.maximum(variance / value, _HARD_CLLR * _unseen_share(model_speakers, target))
    means, variances = np.array([value, value + step]), np.array([variance, variance + step**2])
    return Interval(*(gammaincinv(means**2 / variances, [0.025, 0.975]) * variances / means).tolist())


def _unseen_share(model_speakers: np.ndarray, target: np.ndarray) -> float:
    return 1 / (len(np.unique(model_speakers[target])) + 1)


def _seed_variance(values: ArrayLike) -> np.ndarray:
    """The widened variance (...) of the mean of values (seeds, ...). One seed shows none."""
    values = np.asarray(values)
    return values.var(axis=0) * (_widening(len(values)) ** 2 / len(values) if len(values) > 1 else 0)


def _widening(groups: int) -> float:
    """By how much the draws of few speakers understate the spread: Bessel's correction and Student's t."""
    return float(np.sqrt(groups / (groups - 1)) * stdtrit(groups - 1, 0.975) / _Z)


def _variance(drawn: np.ndarray, groups: int) -> np.ndarray:
    """The widened variance (...) of those draws (B, ...) that have both kinds of trial."""
    whole = drawn[~np.isnan(drawn).reshape(len(drawn), -1).any(axis=1)]
    if groups < 3 or len(whole) < 2:  # a draw of two speakers needs both, and so shows no spread
        return np.full(drawn.shape[1:], np.nan)
    return whole.var(axis=0) * _widening(groups) ** 2


def _grouped(
    first: np.ndarray, second: np.ndarray, draws: int, seed: int, speakers: int = 0
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The group (n,) on each side of the trials, and each group's weight in each draw (B, groups)."""
    groups = int(max(first.max(), second.max(), speakers - 1)) + 1
    if groups > _MOST_GROUPS:
        group_of = (np.random.default_rng(seed).permutation(groups) % _MOST_GROUPS).astype(np.int32)
        first, second, groups = group_of[first], group_of[second], _MOST_GROUPS
    return first, second, speaker_weights(groups, draws, seed).astype(np.float32)


def _totals(
    first: np.ndarray,
    second: np.ndarray,
    weights: np.ndarray,
    bands: np.ndarray | int = 0,
    count: int = 1,
    amounts: np.ndarray | None = None,
) -> np.ndarray:
    """For each draw and each of `count` bands, the weighted number of trials or sum of their `amounts`: (B, count)."""
    groups = weights.shape[1]
    pairs = np.bincount((bands * groups + first) * groups + second, amounts, count * groups**2)
    pairs, own = pairs.reshape(count, groups, groups), np.arange(groups)
    with single_threaded_blas:  # threads only slow products this small
        totals = weights @ pairs[:, own, own].T.astype(np.float64)
        pairs[:, own, own] = 0
        for band in np.flatnonzero(pairs.any(axis=(1, 2))):
            totals[:, band] += np.einsum("bs,bs->b", weights @ pairs[band].astype(np.float32), weights)
    return totals
