"""How a trained system's answers fare on trials whose truth is known."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from spkbench.corpus.audio.degradation import SIDES
from spkbench.corpus.entries import EVALUATED, counted, examples
from spkbench.corpus.protocol.copies import COPY, merged
from spkbench.corpus.protocol.pairing import keep_trials
from spkbench.corpus.protocol.splitting import seeded_ranks
from spkbench.errors import InputError, check_integer
from spkbench.results import Comparison, Result
from spkbench.trained.calibration_range import USELESS_CLLR
from spkbench.trained.known import KnownAudio, repeated_audio
from spkbench.trained.population import Population, among
from spkbench.trained.rules import RatioRules, Reason

FOLDS = 8
_LEAST_FOLDS = 4
_STRENGTHS = (1, 10, 100)
_FIGURES = ("targets", "nontargets", "eer", "min_dcf", "cllr", "min_cllr")


@dataclass(frozen=True, eq=False, repr=False)
class Validation(Comparison):
    """What `TrainedSystem.validate` found: a `Comparison` of one result, which can be printed, plotted and saved.

    Attributes
    ----------
    result : Result
        Its `scores` (n,) are the natural-log ratios that `verify` would give, and 0 where it would give none.
    causes : Categorical (n,)
        Why each trial has no ratio, or "" if it has one.

    Examples
    --------
    >>> validation = TrainedSystem.load("local.npz").validate("other-speakers")  # doctest: +SKIP
    >>> validation.result.cllr_interval, validation.without_ratio(), validation.misleading()  # doctest: +SKIP
    """

    causes: pd.Categorical = field(default_factory=lambda: pd.Categorical([]))
    remarks: tuple[str, ...] = ()  # the notes on its method and corpus, without those that give figures

    @property
    def result(self) -> Result:
        return self.results[0]

    @cached_property
    def answered(self) -> Result | None:
        """The result on only the trials that have a ratio, or None if those lack targets or non-targets."""
        kept, trials = self.causes == "", self.result.trials
        if len(np.unique(trials.target[kept])) < 2:
            return None
        own = {name: getattr(trials, name)[kept] for name in ("model_rows", "test_rows", "target")}
        return replace(self.result, scores=self.result.scores[kept], trials=replace(trials, **own))

    def trials(self) -> pd.DataFrame:
        """Every trial with its answer.

        Returns
        -------
        DataFrame (n rows)
            The columns of `Result.table`, and the `cause` where there is no ratio.
        """
        return self.result.table().assign(cause=self.causes)

    def without_ratio(self) -> pd.DataFrame:
        """Count the trials that `verify` would refuse or leave without a ratio.

        Returns
        -------
        DataFrame (a row for each cause)
            `targets` and `nontargets`. A trial with several causes counts under the first that `verify` would meet.
        """
        target = self.result.trials.target
        table = pd.DataFrame({"targets": target, "nontargets": ~target, "cause": self.causes})
        return table.groupby("cause", observed=True).sum().drop("", errors="ignore")

    def misleading(self) -> pd.DataFrame:
        """Give the rates of misleading evidence.

        Returns
        -------
        DataFrame (a row for each `factor` of 1, 10 and 100)
            The share of `targets` with a ratio below 1/factor, and of `nontargets` with one above it. Trials without a
            ratio lower these, so `targets_with_ratio` and `nontargets_with_ratio` are the shares among the others.
        """
        scores, target, answered = self.result.scores, self.result.trials.target, self.causes == ""
        columns = {}
        for suffix, counted_in in (("", True), ("_with_ratio", answered)):
            for name, wrong in (
                ("targets", -scores[target & counted_in]),
                ("nontargets", scores[~target & counted_in]),
            ):
                columns[name + suffix] = [np.sum(wrong > math.log(each)) / max(len(wrong), 1) for each in _STRENGTHS]
        return pd.DataFrame(columns, pd.Index(_STRENGTHS, name="factor"))


def evaluated(population: Population) -> np.ndarray:
    """(N,) the members that may be judged: those with a role for that, or all if the user gave no roles."""
    corpus = population.corpus
    return population.members & (corpus.segments["role"].isin(EVALUATED).to_numpy() | corpus.split_by_seed)


class _Answers:
    """What `verify` would say of each of a population's trials among the rows `judged` (N,)."""

    def __init__(self, population: Population, judged: np.ndarray) -> None:
        self.population, self.judged = population, judged
        self.split = keep_trials(population.trials, among(population.trials, judged, judged))
        if len(np.unique(self.split.trials.target)) < 2:
            lack = f"The other evaluation speakers of {population.corpus.name} give no target or no non-target trials."
            raise InputError(" ".join([*population.notes, lack]))
        self.scores = population.scores(self.split)
        if np.isnan(self.scores).all():
            faults = {
                f"{population.sides[0].names[row]} {why}": 0 for own in population.faults for row, why in own.items()
            }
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
        recordings, summaries = self.population.sides[side], self.population.summaries[side]
        own = [summaries[row] for row in rows if row in summaries]
        refusals = [
            Reason("cannot be used", f"{recordings.names[row]} {self.population.faults[side][row]}")
            for row in rows
            if row not in summaries
        ] or list(rules.refusals(own))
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
    return _validation(
        answers, result, {"calibration": "saved"}, f"The saved calibration is judged. {rules.conditions}"
    )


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
    answers, fold_of = _Answers(population, judged), _deal(population, judged, folds)
    notes = []
    split, count = answers.split, int(fold_of.max()) + 1
    first = fold_of[[model[0] for model in split.models]][split.trials.model_rows]
    second = fold_of[split.tests][split.trials.test_rows]
    second = np.where(first == second, (first + 1) % count, second)
    pairs = np.minimum(first, second) * count + np.maximum(first, second)
    if names := population.speakers(without):
        notes.append(f"Left out, since the case's own audio is among theirs: {examples(names)}.")
    population.score_for_calibration()  # here, so that a lack of memory is not taken for a fold's fault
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
    return _validation(answers, result, {"calibration": "by folds", "folds": count}, " ".join([method, *notes]))


def _deal(population: Population, judged: np.ndarray, folds: int) -> np.ndarray:
    """(N,) each row's fold, or -1 for those that only calibrate. Speakers who share audio stay together."""
    corpus, segments = population.corpus, population.corpus.segments
    recordings = np.arange(len(segments)) if corpus.details is None else corpus.details["recording"]
    _, firsts, numbers = np.unique(recordings, return_index=True, return_inverse=True)
    table = segments.assign(
        group=merged(segments["speaker"], list(enumerate(firsts[numbers].tolist()))),
        rank=segments["speaker"].map(seeded_ranks(segments["speaker"], corpus.seed)),
    )
    order = table[judged].sort_values(["sex", "rank"])["group"].unique()
    if len(order) < _LEAST_FOLDS:
        raise InputError(
            f"{corpus.name} has {counted(len(order), 'speaker')} to judge, and calibrating by folds needs "
            f"{_LEAST_FOLDS}. Add speakers."
        )
    return table["group"].map({group: n % folds for n, group in enumerate(order)}).fillna(-1).to_numpy(int)


def _validation(answers: _Answers, result: Mapping[str, Any], settings: Mapping[str, Any], method: str) -> Validation:
    population, corpus = answers.population, answers.population.corpus
    # A corpus's notes are about its evaluation, which must here be what was judged.
    roles = corpus.segments["role"].where(corpus.segments["role"].isin(EVALUATED), "evaluation")
    segments = corpus.segments.assign(role=roles.where(answers.judged, "background"))
    corpus = replace(corpus, segments=segments, listed=corpus.listed and answers.split)
    made = Result(scores=answers.ratios, trials=answers.split.trials, calibrated=True, bounds=answers.bounds, **result)
    made = replace(made, simulated=made.simulated or corpus.simulated)
    causes = pd.Categorical.from_codes(answers.codes, pd.Index(answers.causes))
    found = Validation([made], left_out=corpus.left_out, causes=causes)
    notes = [method, *population.notes, *corpus.notes]
    if not all(cause.startswith(COPY) for cause in corpus.left_out["cause"]):
        notes.append(
            "The unusable files that were left out have no trials to count, since they lack a speaker, were to be "
            "joined into segments, or were dropped when the corpus was loaded. The figures may flatter."
        )
    settings = {
        "corpus": corpus.name,
        **corpus.settings,
        "distinct_names": population.distinct_names,
        **settings,
        "enrolment_sizes": sorted({len(model) for model in answers.split.models}),
        "without_ratio": found.without_ratio().to_dict("index"),
        "with_ratio": found.answered and {name: getattr(found.answered, name) for name in _FIGURES},
        "misleading": {f"beyond_{factor}": row for factor, row in found.misleading().to_dict("index").items()},
        "reading": list(corpus.reading),
    }
    return replace(found, settings=settings, notes=[*_findings(found, answers.cases), *notes], remarks=tuple(notes))


def cllr_meaning(result: Result) -> str:
    if result.cllr >= USELESS_CLLR:
        return "That is not below 1, so the system has not been shown to give any information under these conditions."
    if not result.cllr_interval.high < 1:
        return "Its interval reaches 1, which is the cost of always answering 1, so the system may be of no use here."
    return "That is below 1, which is the cost of always answering 1."


def _findings(validation: Validation, cases: Mapping[str, Mapping[str, None]]) -> Iterator[str]:
    result, lost, rates = validation.result, validation.without_ratio(), 100 * validation.misleading()
    cllr, min_dcf = ("{:.3f} to {:.3f}".format(*ends) for ends in (result.cllr_interval, result.min_dcf_interval))
    yield (
        f"Cllr is {result.cllr:.3f} (95 % interval {cllr}). {cllr_meaning(result)} "
        f"minDCF is {result.min_dcf:.3f} ({min_dcf})."
    )
    among_answered = {}
    if len(lost) and (answered := validation.answered):
        among_answered = {"_with_ratio": " among the trials with a ratio"}
        low, high = (100 * end for end in answered.eer_interval)
        yield (
            f"Among only the {len(answered.scores):,} trials with a ratio, the EER is {100 * answered.eer:.2f} % "
            f"({low:.2f} to {high:.2f}), minDCF {answered.min_dcf:.3f} and Cllr {answered.cllr:.3f}."
        )
    for suffix, which in {"": "", **among_answered}.items():
        same, different = rates["targets" + suffix], rates["nontargets" + suffix]
        yield (
            f"Misleading evidence{which}: {same[1]:.2f} % of same-speaker trials have a ratio below 1, and "
            f"{same[10]:.2f} % below 1/10; {different[1]:.2f} % of different-speaker trials have one above 1, and "
            f"{different[10]:.2f} % above 10."
        )
    if not len(lost):
        yield "Every trial got a ratio."
        return
    count = int(lost.to_numpy().sum())
    yield (
        f"{count:,} of the {len(result.scores):,} trials ({100 * count / len(result.scores):.1f} %) get no ratio from "
        "`verify`. They stay in the table and the plots as a ratio of 1."
    )
    for cause, (targets, nontargets) in lost.iterrows():
        counts = f"{targets:,} target and {nontargets:,} non-target trials"
        yield f"{str(cause).capitalize()}, in {counts} ({examples(cases[str(cause)], 2)})."
