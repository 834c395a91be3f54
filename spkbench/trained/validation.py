"""How a trained system's answers fare on trials whose truth is known."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from spkbench.analysis.table import CaptionedTable, with_interval
from spkbench.results import Comparison, Result
from spkbench.trained.calibration_range import USELESS_CLLR

_STRENGTHS = (1, 10, 100)
_FIGURES = ("targets", "nontargets", "eer", "min_dcf", "cllr", "min_cllr")
_MISLEADING = {
    "targets": ("Same speaker, with a ratio below", -1),
    "nontargets": ("Different speakers, with a ratio above", 1),
}
_HEADINGS = {
    "source": "Recordings",
    "reading": "How they were read",
    "pattern": "Pattern of their names",
    "speakers": "Table of speakers",
    "turns": "Who speaks when",
    "channel": "Channel",
    "segment_seconds": "Seconds in a segment",
    "join_by": "Joined only where alike in",
    "trials": "List of trials",
    "enrolment": "List of enrolments",
    "background": "Further speakers",
    "enrol_condition": "Known side put through",
    "test_condition": "Questioned side put through",
    "distinct_names": "Known names are stated to be other people's",
    "one_person": "Each side is stated to be one person",
    "seed": "Seed of folds and noise",
    "system_sha256": "SHA-256 of the system",
    "command": "Command",
    "versions": "Versions",
}


@dataclass(frozen=True, eq=False, repr=False)
class Validation(Comparison):
    """What `TrainedSystem.validate` found: a `Comparison` of one result, which can be printed, plotted and saved.

    Attributes
    ----------
    result : Result
        Its `scores` (n,) are the natural-log ratios that `verify` would give, and 0 where it would give none.
    causes : Categorical (n,)
        Why each trial has no ratio, or "" if it has one.
    answered : Result or None
        The same on only the trials that have a ratio.

    Examples
    --------
    >>> validation = study.train("cosine").validate(study.corpus, folds=4)
    >>> validation.result.cllr_interval, validation.without_ratio(), validation.misleading()
    """

    causes: pd.Categorical = field(default_factory=lambda: pd.Categorical([]))
    examples: Mapping[str, str] = field(default_factory=dict)  # for each cause, what `verify` would print
    heading = "Validation of likelihood ratios"

    @property
    def result(self) -> Result:
        return self.results[0]

    @cached_property
    def answered(self) -> Result | None:
        """The result on only the trials that have a ratio, or None if those lack targets or non-targets."""
        kept, trials = self.causes == "", self.result.trials
        if len(np.unique(trials.target[kept])) < 2:
            return None
        return self.result.subset(kept)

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

    def with_figures(self) -> "Validation":
        """With what only a validation measures among its settings, so that a saved folder holds it."""
        figures = {
            "without_ratio": self.without_ratio().to_dict("index"),
            "with_ratio": self.answered and {name: getattr(self.answered, name) for name in _FIGURES},
            "misleading": {f"beyond_{factor}": row for factor, row in self.misleading().to_dict("index").items()},
        }
        return replace(self, settings={**self.settings, **figures})

    def own_tables(self) -> list[CaptionedTable]:
        """The terminal, the validation's report and a case report all show these."""
        lost, rates, total = self.without_ratio(), 100 * self.misleading(), len(self.causes)
        results, columns = {"All": self.result}, {"": "% of all trials"}
        if len(lost) and self.answered:
            results["With a ratio"], columns["_with_ratio"] = self.answered, "% of those with a ratio"
        figures = [
            {
                "Trials": which,
                "Same speaker": f"{result.targets:,}",
                "Different speakers": f"{result.nontargets:,}",
                "Cllr": with_interval([result.cllr, *result.cllr_interval], ".3f"),
                "minDCF": with_interval([result.min_dcf, *result.min_dcf_interval], ".3f"),
                "EER %": with_interval(np.multiply(100, [result.eer, *result.eer_interval])),
            }
            for which, result in results.items()
        ]
        misleading = [
            {"Trials": f"{label} {ratio_text(sign * math.log(factor))}"}
            | {heading: f"{rates[kind + suffix][factor]:.2f}" for suffix, heading in columns.items()}
            for kind, (label, sign) in _MISLEADING.items()
            for factor in _STRENGTHS
        ]
        meaning = [cllr_meaning(self.result)] if len(lost) else [cllr_meaning(self.result), "Every trial got a ratio."]
        tables = [
            CaptionedTable("How good the answers are, with 95 % intervals", figures, meaning),
            CaptionedTable("Misleading evidence", misleading),
        ]
        if count := int(lost.to_numpy().sum()):
            causes = [
                {"Cause": str(cause).capitalize(), "Same speaker": f"{same:,}", "Different speakers": f"{different:,}"}
                for cause, (same, different) in lost.iterrows()
            ]
            title = f"{count:,} of the {total:,} trials ({100 * count / total:.1f} %) get no ratio, and count as 1"
            tables.append(
                CaptionedTable(title, causes, [f"For example: {self.examples[cause]}." for cause in lost.index])
            )
        return tables

    def for_readers(self, settings: Mapping[str, Any]) -> dict[str, str]:
        """The settings that are in force and that no table or note gives, under plain headings."""
        said = {}
        for name, heading in _HEADINGS.items():
            value = settings.get(name)
            if isinstance(value, Mapping):
                value = ", ".join(f"{library}\N{NO-BREAK SPACE}{number}" for library, number in value.items())
            if value or name == "seed":
                said[heading] = " ".join(value) if isinstance(value, list) else "Yes" if value is True else str(value)
        return said


def cllr_meaning(result: Result) -> str:
    meaning = "That is below 1, which is the cost of always answering 1."
    if result.cllr >= USELESS_CLLR:
        meaning = "That is not below 1, so the system has not been shown to give any information here."
    elif not result.cllr_interval.high < 1:
        meaning = "Its interval reaches 1, the cost of always answering 1, so the system may be of no use here."
    return f"In the validation Cllr is {result.cllr:.3f}. {meaning}"


def ratio_text(llr: float) -> str:
    """A natural-log ratio as "46" or "1/46", to two significant digits."""
    size = float(f"{math.exp(abs(llr)):.2g}")
    return f"{'1/' if llr < 0 and size > 1 else ''}{size:,.{int(size % 1 > 0)}f}"
