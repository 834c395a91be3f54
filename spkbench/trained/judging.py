"""Gives each of a population's trials the answer that `verify` would, by a calibration without its speakers."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from spkbench.corpus.audio.degradation import SIDES
from spkbench.corpus.entries import EVALUATED, counted, examples
from spkbench.corpus.protocol.copies import COPY
from spkbench.corpus.protocol.pairing import keep_trials
from spkbench.errors import InputError, check_integer
from spkbench.results import Result
from spkbench.trained.known import KnownAudio, repeated_audio
from spkbench.trained.population import Population, among
from spkbench.trained.rules import RatioRules, Reason
from spkbench.trained.validation import Validation

FOLDS = 8
_LEAST_FOLDS = 4


def evaluated(population: Population) -> np.ndarray:
    """(N,) the members that may be judged: those with a role for that, or all if the user gave no roles."""
    corpus = population.corpus
    return population.members & (corpus.segments["role"].isin(EVALUATED).to_numpy() | corpus.split_by_seed)


class _Answers:
    """What `verify` would say of each of a population's trials among the rows `judged` (N,)."""

    def __init__(self, population: Population, judged: np.ndarray, by_folds: bool = False) -> None:
        self.population, self.judged = population, judged
        self.split = keep_trials(population.trials, kept := among(population.trials, judged, judged))
        if len(np.unique(self.split.trials.target)) < 2:
            lack = f"The other evaluation speakers of {population.corpus.name} give no target or no non-target trials."
            raise InputError(" ".join([*population.notes, lack]))
        if by_folds:  # their calibrations need these scores and more
            self.scores = population.score_for_calibration()[1][: len(kept)][kept]
        else:
            self.scores = population.scores(self.split)
        if np.isnan(self.scores).all():
            faults = [f"{name} {why}" for name, why in population.unusable.items()]
            raise InputError(f"No trial of {population.corpus.name} can be scored: {examples(faults, 3)}.")
        self.ratios, self.codes = np.zeros(len(self.scores)), np.zeros(len(self.scores), int)
        self.causes: dict[str, int] = defaultdict(lambda: len(self.causes), {"": 0})
        self.cases: dict[str, dict[str, None]] = defaultdict(dict)  # for each cause, what `verify` would print
        self.bounds = (0.0, 0.0)

    def judge(self, trials: np.ndarray, rules: RatioRules) -> None:
        """Fills in the answers to the `trials` (k,), which are row numbers."""
        split, enrolled = self.split, self.population.summaries[0]
        models, model_of = np.unique(split.trials.model_rows[trials], return_inverse=True)
        tests, test_of = np.unique(split.trials.test_rows[trials], return_inverse=True)
        enrolments = [split.models[model] for model in models]
        first = np.array([self._codes(0, rows, rules) for rows in enrolments])[model_of]
        second = np.array([self._codes(1, (row,), rules) for row in split.tests[tests].tolist()])[test_of]
        # In the order in which a user would meet them: each side's refusal, then each side's mismatch.
        found = np.stack([first, second], axis=2).reshape(-1, 4)
        self.codes[trials] = found[np.arange(len(found)), (found > 0).argmax(axis=1)]
        classes = np.array([rules.size_class([enrolled[r] for r in rows if r in enrolled]) for rows in enrolments])
        answered = self.codes[trials] == 0
        self.ratios[trials[answered]] = rules.ratios(self.scores[trials[answered]], classes[model_of][answered])
        self.bounds = min(self.bounds[0], rules.calibrator.bounds[0]), max(self.bounds[1], rules.calibrator.bounds[1])

    def code(self, cause: str, text: str) -> int:
        self.cases[cause][text.rstrip(".")] = None
        return self.causes[cause]

    def _codes(self, side: int, rows: tuple[int, ...], rules: RatioRules) -> tuple[int, int]:
        """For one side of a trial, the codes of its first refusal and its first mismatch, or 0."""
        population, faults = self.population, self.population.faults[side]
        own, names = population.side_of_trial(side, rows), population.sides[side].names
        refusals = [Reason("cannot be used", f"{names[row]} {faults[row]}") for row in rows if row in faults]
        refusals += rules.refusals(own)
        if not refusals and self._overlap(rows) and (text := repeated_audio(own)):
            refusals = [Reason("holds the same audio twice", text)]
        if refusals:
            return self.code(f"refused: the {SIDES[side]} {refusals[0].cause}", refusals[0].text), 0
        mismatch = next(rules.mismatches(side, own), None)
        return 0, self.code(f"no ratio: the {SIDES[side]} {mismatch.cause}", mismatch.text) if mismatch else 0

    def _overlap(self, rows: tuple[int, ...]) -> bool:
        details = self.population.corpus.details
        return len(rows) > 1 and details is not None and details["recording"].iloc[list(rows)].duplicated().any()


def validate_calibration(population: Population, rules: RatioRules, result: Mapping[str, Any]) -> Validation:
    """Judges a calibration that none of the population's members took part in. `result` has keywords of `Result`."""
    population.members = evaluated(population)
    answers = _Answers(population, population.members)
    answers.judge(np.arange(len(answers.ratios)), rules)
    notes = [f"The saved calibration is judged. {rules.conditions}", *population.left_out([])]
    return _validation(answers, result, {"calibration": "saved"}, notes)


def validate_recalibrated(
    population: Population, rules: RatioRules, known: KnownAudio, folds: int, result: Mapping[str, Any]
) -> Validation:
    """Judges the calibration on the speakers other than the `known` ones, or by folds if it came from this corpus."""
    heard, named = population.known_in(known)
    if not heard.any() or len(population.speakers(evaluated(population) & ~heard & ~named)) > 1:
        population.leave_out(heard, named, "calibrated")
        return validate_calibration(population, rules, result)
    corpus, nobody = population.corpus, np.zeros_like(heard)
    if not any(corpus.degradations):
        population.corpus = replace(corpus, settings={**corpus.settings, **rules.conditions.case_conditions})
    # Folds speak for the saved calibration only if all of them together give that calibration.
    if not _same_calibration(population.rules(nobody), rules):
        raise InputError(
            f"The system was calibrated on the speakers of {corpus.name}, but on other trials or conditions than "
            "these, so neither it nor folds of them can be judged here. Give other speakers, or the corpus, options "
            "and seed that `recalibrate` had; or recalibrate on this corpus first."
        )
    return validate_by_folds(population, folds, nobody, result)


def _same_calibration(one: RatioRules, other: RatioRules) -> bool:
    def trials(rules: RatioRules) -> tuple[object, ...]:
        return rules.calibrator.sizes, rules.conditions.speakers, rules.conditions.case_conditions

    return trials(one) == trials(other) and all(
        np.allclose([*a.weights_, a.offset_], [*b.weights_, b.offset_], rtol=0.01, atol=0.01)
        for a, b in zip(one.calibrator.calibrations, other.calibrator.calibrations, strict=True)
    )


def validate_by_folds(population: Population, folds: int, without: np.ndarray, result: Mapping[str, Any]) -> Validation:
    """Judges each trial by a calibration that lacks two folds of speakers, among them the trial's own.

    Every calibration lacks two, also where one would do, or target trials would get wider bounds than the others.
    The rows `without` (N,) take no part.
    """
    check_integer("folds", folds, _LEAST_FOLDS)
    population.check_band()
    judged = evaluated(population) & ~without
    answers, fold_of = _Answers(population, judged, by_folds=True), _deal(population, judged, folds)
    split, count = answers.split, int(fold_of.max()) + 1
    first = fold_of[[model[0] for model in split.models]][split.trials.model_rows]
    second = fold_of[split.tests][split.trials.test_rows]
    second = np.where(first == second, (first + 1) % count, second)
    pairs = np.minimum(first, second) * count + np.maximum(first, second)
    for i, j in combinations(range(count), 2):
        if len(trials := np.flatnonzero(pairs == i * count + j)):
            try:
                rules = population.rules(without | (fold_of == i) | (fold_of == j))
            except InputError as error:
                answers.codes[trials] = answers.code("no ratio: the other folds give no calibration", str(error))
            else:
                answers.judge(trials, rules)
    method = (
        f"The speakers were dealt into {count} folds. Each trial was judged by a calibration on "
        f"{population.corpus.name} without two of the folds, and so without the trial's own speakers."
    )
    notes = [method, *population.left_out(population.speakers(without))]
    return _validation(answers, result, {"calibration": "by folds", "folds": count}, notes)


def _deal(population: Population, judged: np.ndarray, folds: int) -> np.ndarray:
    """(N,) each row's fold, or -1 for those that only calibrate. Speakers who share audio stay together."""
    corpus, table = population.corpus, population.corpus.table
    order = table[judged].sort_values(["sex", "rank"])["linked"].unique()
    if len(order) < _LEAST_FOLDS:
        raise InputError(
            f"{corpus.name} has {counted(len(order), 'speaker')} to judge, and calibrating by folds needs "
            f"{_LEAST_FOLDS}. Add speakers."
        )
    return table["linked"].map({group: n % folds for n, group in enumerate(order)}).fillna(-1).to_numpy(int)


def _validation(
    answers: _Answers, result: Mapping[str, Any], settings: Mapping[str, Any], notes: list[str]
) -> Validation:
    population, corpus = answers.population, answers.population.corpus
    made = Result(scores=answers.ratios, trials=answers.split.trials, calibrated=True, bounds=answers.bounds, **result)
    # A corpus's notes are about its evaluation, which must here be what was judged.
    roles = corpus.segments["role"].where(corpus.segments["role"].isin(EVALUATED), "evaluation")
    segments = corpus.segments.assign(role=roles.where(answers.judged, "background"))
    notes += replace(corpus, segments=segments, listed=corpus.listed and answers.split).protocol_notes
    if not all(cause.startswith(COPY) for cause in corpus.left_out["cause"]):
        notes.append(
            "The unusable files that were left out have no trials to count, since they lack a speaker, were to be "
            "joined into segments, or were dropped when the corpus was loaded. The figures may flatter."
        )
    settings = {
        "corpus": corpus.name,
        **corpus.settings,
        "distinct_names": population.distinct_names,
        "one_person": population.one_person,
        **settings,
        "enrolment_sizes": sorted({len(model) for model in answers.split.models}),
        "reading": list(corpus.reading),
    }
    return Validation(
        [replace(made, simulated=made.simulated or corpus.simulated)],
        settings,
        notes,
        corpus.left_out,
        causes=pd.Categorical.from_codes(answers.codes, pd.Index(answers.causes)),
        examples={cause: examples(texts, 2) for cause, texts in answers.cases.items()},
    ).with_figures()
