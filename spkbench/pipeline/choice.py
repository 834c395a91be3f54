"""Chooses among a named system's candidates, by their Cllr on the development trials."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from spkbench.corpus import Trials
from spkbench.errors import InputError
from spkbench.metrics import trial_bits
from spkbench.pipeline.calibration import pooled_trials, speaker_numbers
from spkbench.pipeline.dataset import Dataset
from spkbench.pipeline.named import SystemSettings
from spkbench.scoring import Calibration

# A candidate is spared the remaining folds once it trails by this many standard errors, over enough speakers.
_HOPELESS, _LEAST_SPEAKERS = 3, 8
_MANY_SPEAKERS = 30  # with fewer, a small lead on the development trials is mostly chance


def choose(
    candidates: Sequence[SystemSettings], score: Callable[[SystemSettings, int], np.ndarray], dataset: Dataset
) -> SystemSettings:
    """The candidate whose fused scores cost least. A few hard speakers decide an EER, but every trial adds to Cllr.

    The first candidate is the safest, and keeps its place where another's lead cannot be trusted. `score` gives a
    candidate's scores (n, K) on a fold's calibration trials, which begin with its development trials.
    """
    splits = dataset.splits("development")
    scores: dict[SystemSettings, list[np.ndarray]] = {candidate: [] for candidate in candidates}
    costs: dict[SystemSettings, tuple[float, pd.Series]] = {}
    for fold, split in enumerate(splits):
        if len(scores) == 1:
            break
        for candidate in list(scores):
            try:
                scores[candidate].append(score(candidate, fold)[: len(split.trials)])
            except InputError:  # a limit that only the values show
                del scores[candidate]
                if not scores:
                    raise
        trials = pooled_trials([each.trials for each in splits[: fold + 1]])
        costs = {each: _costs(np.vstack(folds), trials, each.equal_weights) for each, folds in scores.items()}
        leader = min(costs.values(), key=lambda cost: cost[0])[1]
        scores = {each: own for each, own in scores.items() if not _is_hopeless(costs[each][1] - leader)}
    if len(scores) == 1:
        return next(iter(scores))
    ranked, safest = sorted(scores, key=lambda candidate: costs[candidate][0]), candidates[0]
    if safest not in scores:
        return ranked[0]
    leads = {each: costs[safest][1] - costs[each][1] for each in ranked}
    return next(each for each in ranked if each == safest or _is_trusted(each, leads[each], _knows_sessions(dataset)))


def _costs(scores: np.ndarray, trials: Trials, equal: bool = False) -> tuple[float, pd.Series]:
    """The Cllr of scores (n, K) calibrated on their own trials, and that of each enrolled speaker."""
    speakers = speaker_numbers(trials)
    fitted = Calibration(equal=equal).fit(scores, trials.target, speakers)
    # Without the bounds, which for few speakers would make all good systems alike.
    bits = pd.Series(trial_bits(scores @ fitted.weights_ + fitted.offset_, trials.target))
    by_speaker = bits.groupby([speakers[:, 0], trials.target]).mean().unstack().dropna().mean(axis=1)
    return bits.groupby(trials.target).mean().mean(), by_speaker


def _is_hopeless(gaps: pd.Series) -> bool:
    return len(gaps) >= _LEAST_SPEAKERS and gaps.mean() > _HOPELESS * gaps.sem()


def _is_trusted(candidate: SystemSettings, leads: pd.Series, across_sessions: bool) -> bool:
    """`leads` has each speaker's gain over the safest candidate, in bits.

    Unnormalised features always need a clear lead. Across sessions they fail on the odd speaker who changes
    microphone, whom a small sample often lacks, so the lead must also survive one such speaker more.
    """
    if len(leads) >= _MANY_SPEAKERS and not candidate.unnormalised:
        return True
    if candidate.unnormalised and across_sessions:
        leads = pd.Series([*leads, -1.0])
    return bool(leads.mean() > stdtrit(len(leads) - 1, 0.975) * leads.sem())


def _knows_sessions(dataset: Dataset) -> bool:
    return bool((dataset.corpus.segments["session"].iloc[dataset.corpus.rows("background", "development")] != "").all())


def choice_notes(candidate: SystemSettings, dataset: Dataset, on: str) -> list[str]:
    """What a reader of the chosen system's figures on these trials must be told."""
    notes = [f"The development trials chose {candidate.notation}."]
    if on == "development":
        notes.append("Its stages were chosen on these very trials, so its figures flatter a little.")
    trials = pooled_trials([split.trials for split in dataset.splits("development")])
    if (count := len(np.unique(speaker_numbers(trials)))) < _LEAST_SPEAKERS:
        notes.append(f"That choice rests on only {count} speakers, and with so few, plain svm may do better.")
    if candidate.unnormalised and not _knows_sessions(dataset):
        notes.append(
            "Its features are not normalised, and the recording sessions are unknown, so it may have won by "
            "recognising microphones or rooms. If those differ between speakers, label the sessions and run it again."
        )
    return notes
