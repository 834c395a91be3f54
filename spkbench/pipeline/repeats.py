"""Runs systems over seeds and folds, chooses within sweeps, and gathers each system's runs into one result."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from spkbench.corpus import Corpus
from spkbench.errors import blaming
from spkbench.pipeline import System
from spkbench.pipeline.calibration import pooled_trials
from spkbench.pipeline.run import Runner
from spkbench.pipeline.sweep import Sweep
from spkbench.results import Result
from spkbench.results.result import MARKS
from spkbench.runtime.parallel import spans

MOST_SEEDS = 100
_CANDIDATES_AT_ONCE = 12  # whose development scores are in memory together
_MEASURES = ["dimension", "bytes", "eer_percent", "eer_low", "eer_high", "min_dcf"]
_UNLIKE = "The folds' raw scores differ in scale, so each fold's were calibrated on its own development trials."


@dataclass(frozen=True)
class Repeats:
    """A runner, for several seeds and for any folds of a cross-validation."""

    runner: Runner
    seeds: int
    folds: Sequence[Corpus]
    named: dict[str, dict] = field(default_factory=lambda: defaultdict(dict))  # all that each named system stood for

    def run(self, sweeps: Sequence[Sweep], on: str) -> tuple[list[Result], pd.DataFrame | None]:
        """A result for each sweep and each of its budgets of bytes, and the candidates' development figures.

        Each fold chooses on its own development trials, and evaluates only its choice. If the development trials are
        all that is asked for, every candidate has a result.
        """
        tables, choices, scored = [], [], []
        for runner in self._runners():
            tables.append(table := pd.DataFrame(self._development_rows(runner, sweeps)))
            winners = table.groupby(["sweep", "budget"])["eer_percent"].idxmin() if len(table) else []
            best = {table["candidate"][row] for row in winners}
            table["chosen"] = [each in best for each in table.get("candidate", ())]
            rows = [(s, c) for s in sweeps for c in sorted(s.candidates, key=lambda system: system.budget)]
            rows = [(s, c) for s, c in rows if c in best or not s.settings or on == "development"]
            choices.append([candidate for _, candidate in rows])
            scored.append(self._over_seeds(runner, choices[-1], on))
        by_row = zip(rows, zip(*choices, strict=True), zip(*scored, strict=True), strict=True)
        results = [_named(self._pooled(chosen, own), sweep, chosen) for (sweep, _), chosen, own in by_row]
        return results, _sweep_table(tables, sweeps)

    def _runners(self) -> Iterable[Runner]:
        """One at a time, so that each fold's statistics are freed before the next."""
        return map(self.runner.fork, self.folds) if self.folds else [self.runner]

    def _over_seeds(self, runner: Runner, systems: Sequence[System], on: str) -> list[Result]:
        """A result for each system. All are scored with one seed before the next, so that they share its UBM."""
        results: list[Result] = []
        for step in range(self.seeds):
            seeded = runner.fork(step=step) if step else runner
            scored = seeded.score(systems, on)
            for name in (name for system in systems for name in system.named):
                self.named[name][seeded.choice(name).notation] = None
            pairs = zip(results, scored, strict=False)
            results = [replace(_described([a, b]), repeats=(*a.repeats, b.scores)) for a, b in pairs] or scored
        return results

    def _development_rows(self, runner: Runner, sweeps: Sequence[Sweep]) -> Iterator[dict[str, Any]]:
        swept = [(sweep, candidate) for sweep in sweeps if sweep.settings for candidate in sweep.candidates]
        for span in spans(len(swept), _CANDIDATES_AT_ONCE):
            results = self._over_seeds(runner, [candidate for _, candidate in swept[span]], "development")
            yield from (_row(sweep, candidate, results.pop(0)) for sweep, candidate in swept[span])

    def _pooled(self, systems: Sequence[System], folds: Sequence[Result]) -> Result:
        """Each fold's system and result, as one result. They will share a threshold, so they must share a scale."""
        if len(folds) == 1:
            return folds[0]
        is_alike = len(set(systems)) == len({fold.dimension for fold in folds}) == 1
        if not is_alike and not all(fold.calibrated for fold in folds):
            with blaming("The folds' raw scores differ in scale and cannot be pooled without calibration"):
                folds = [
                    self._over_seeds(runner, [System(system, "calibrate", name=system.name)], "evaluation")[0]
                    for runner, system in zip(self._runners(), systems, strict=True)
                ]
            folds[0] = replace(folds[0], notes=(_UNLIKE, *folds[0].notes))
        scores, *repeats = map(np.concatenate, zip(*(fold.seed_scores for fold in folds), strict=True))
        trials = pooled_trials([fold.trials for fold in folds])
        return replace(_described(folds), scores=scores, repeats=tuple(repeats), trials=trials)


def _row(sweep: Sweep, candidate: System, result: Result) -> dict[str, Any]:
    figures = (
        result.dimension or np.nan,
        result.bytes or np.nan,
        *np.multiply(100, [result.eer, *result.eer_interval]),
        result.min_dcf,
    )
    return {
        "sweep": sweep.name,
        "candidate": candidate,
        "system": candidate.name,
        "budget": candidate.budget,
        **sweep.candidates[candidate],
        **dict(zip(_MEASURES, figures, strict=True), marks=", ".join(result.marks)),
        "setting": sweep.plotted,
        "value": sweep.candidates[candidate][sweep.plotted],
        "curve": sweep.name_of(candidate, sweep.plotted),
    }


def _sweep_table(tables: Sequence[pd.DataFrame], sweeps: Sequence[Sweep]) -> pd.DataFrame | None:
    """The means over the folds, and how many of them chose each candidate."""
    if tables[0].empty:
        return None
    means = {name: np.mean([table[name] for table in tables], axis=0) for name in _MEASURES}
    table = tables[0].assign(**means, chosen=np.sum([table["chosen"] for table in tables], axis=0))
    settings = dict.fromkeys(name for sweep in sweeps for name in sweep.settings)
    return table[["sweep", "system", *settings, *_MEASURES, "budget", "chosen", "marks", "setting", "value", "curve"]]


def _named(result: Result, sweep: Sweep, chosen: Sequence[System]) -> Result:
    """`chosen` has each fold's choice."""
    alike = len(set(chosen)) == 1
    rivals = sum(system.budget == chosen[0].budget for system in sweep.candidates)
    size = f" in {result.bytes:,} bytes" if rivals < len(sweep.candidates) else ""
    result = replace(result, system=sweep.name_of(chosen[0]) if alike else sweep.name + size)
    if rivals == 1 or result.trial_set == "development":
        return result
    what = chosen[0].name if alike else "; ".join(f"{each.name} in fold {n}" for n, each in enumerate(chosen, 1))
    note = f"Of the {rivals} systems of {sweep.notation}{size}, the development trials chose {what}."
    return replace(result, notes=(note, *result.notes))


def _described(runs: Sequence[Result]) -> Result:
    """The first, with the longest vectors, the widest bounds, and the marks and notes of all."""
    bounds = [end for run in runs for end in run.bounds or ()]
    marks = dict(MARKS[mark] for run in runs for mark in run.marks)
    return replace(
        runs[0],
        **marks,  # type: ignore[arg-type]
        calibrated=all(run.calibrated for run in runs),
        dimension=max(run.dimension or 0 for run in runs) or None,
        bytes=max(run.bytes or 0 for run in runs) or None,
        bounds=(min(bounds), max(bounds)) if bounds else None,
        notes=tuple(dict.fromkeys(note for run in runs for note in run.notes)),
    )
