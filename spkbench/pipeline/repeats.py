"""Runs systems over seeds and folds, chooses within sweeps, and gathers each system's runs into one result."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from spkbench.pipeline import System
from spkbench.pipeline.calibration import pooled_trials
from spkbench.pipeline.sweep import Sweep
from spkbench.results import Result
from spkbench.results.result import MARKS

MOST_SEEDS = 100
_CANDIDATES_AT_ONCE = 12  # whose development scores are in memory together
_MEASURES = ["dimension", "eer_percent", "eer_low", "eer_high", "min_dcf"]

# Scores systems on one split's development or evaluation trials, with every training seed raised by a number.
Run = Callable[[Sequence[System], str, int], list[Result]]


def run_all(
    folds: Iterable[Run], sweeps: Sequence[Sweep], on: str, seeds: int
) -> tuple[list[Result], pd.DataFrame | None]:
    """A result for each sweep, and the candidates' development figures.

    Each fold chooses on its own development trials, and evaluates only its choice. If the development trials are all
    that is asked for, every candidate has a result.
    """
    tables, choices, scored = [], [], []
    for run in folds:
        tables.append(table := pd.DataFrame(_development_rows(run, sweeps, seeds)))
        best = set(table["candidate"][table.groupby("sweep")["eer_percent"].idxmin()]) if len(table) else set()
        table["chosen"] = [each in best for each in table.get("candidate", ())]
        rows = [(s, c) for s in sweeps for c in s.candidates if c in best or not s.settings or on == "development"]
        choices.append(rows)
        scored.append(over_seeds(run, [candidate for _, candidate in rows], on, seeds))
    results = [
        _named(pooled(own), chosen[0][0], [candidate for _, candidate in chosen])
        for own, chosen in zip(zip(*scored, strict=True), zip(*choices, strict=True), strict=True)
    ]
    if tables[0].empty:
        return results, None
    means = {name: np.mean([table[name] for table in tables], axis=0) for name in _MEASURES}
    table = tables[0].assign(**means, chosen=np.sum([table["chosen"] for table in tables], axis=0))
    settings = dict.fromkeys(name for sweep in sweeps for name in sweep.settings)
    return results, table[["sweep", "system", *settings, *_MEASURES, "chosen", "marks", "setting", "value", "curve"]]


def over_seeds(run: Run, systems: Sequence[System], on: str, seeds: int) -> list[Result]:
    """A result for each system. All are scored with one seed before the next, so that they share its UBM."""
    results = run(systems, on, 0)
    for step in range(1, seeds):
        pairs = zip(results, run(systems, on, step), strict=True)
        results = [replace(_described([old, new]), repeats=(*old.repeats, new.scores)) for old, new in pairs]
    return results


def _development_rows(run: Run, sweeps: Sequence[Sweep], seeds: int) -> Iterator[dict[str, Any]]:
    swept = [(sweep, candidate) for sweep in sweeps if sweep.settings for candidate in sweep.candidates]
    for start in range(0, len(swept), _CANDIDATES_AT_ONCE):
        some = swept[start : start + _CANDIDATES_AT_ONCE]
        results = over_seeds(run, [candidate for _, candidate in some], "development", seeds)
        for sweep, candidate in some:
            result, point = results.pop(0), sweep.candidates[candidate]
            figures = result.dimension or np.nan, *np.multiply(100, [result.eer, *result.eer_interval]), result.min_dcf
            yield {
                "sweep": sweep.name,
                "candidate": candidate,
                "system": candidate.name,
                **point,
                **dict(zip(_MEASURES, figures, strict=True), marks=", ".join(result.marks)),
                "setting": sweep.plotted,
                "value": point[sweep.plotted],
                "curve": sweep.name_of(candidate, sweep.plotted),
            }


def _named(result: Result, sweep: Sweep, chosen: list[System]) -> Result:
    """`chosen` has each fold's choice."""
    alike = len(set(chosen)) == 1
    result = replace(result, system=sweep.name_of(chosen[0]) if alike else sweep.name)
    if not sweep.settings or result.trial_set == "development":
        return result
    what = chosen[0].name if alike else "; ".join(f"{each.name} in fold {n}" for n, each in enumerate(chosen, 1))
    note = f"Of the {len(sweep.candidates)} systems of {sweep.notation}, the development trials chose {what}."
    return replace(result, notes=(note, *result.notes))


def pooled(folds: Sequence[Result]) -> Result:
    """One system's results on several folds as one."""
    if len(folds) == 1:
        return folds[0]
    scores, *repeats = map(np.concatenate, zip(*(fold.seed_scores for fold in folds), strict=True))
    trials = pooled_trials([fold.trials for fold in folds])
    return replace(_described(folds), scores=scores, repeats=tuple(repeats), trials=trials)


def _described(runs: Sequence[Result]) -> Result:
    """The first, with the longest vectors, the widest bounds, and the marks and notes of all."""
    bounds = [end for run in runs for end in run.bounds or ()]
    marks = dict(MARKS[mark] for run in runs for mark in run.marks)
    return replace(
        runs[0],
        **marks,  # type: ignore[arg-type]
        calibrated=all(run.calibrated for run in runs),
        dimension=max(run.dimension or 0 for run in runs) or None,
        bounds=(min(bounds), max(bounds)) if bounds else None,
        notes=tuple(dict.fromkeys(note for run in runs for note in run.notes)),
    )
