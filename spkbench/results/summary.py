"""A comparison as a table with its notes: what the terminal, Jupyter, the report and results.csv all show."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from spkbench.analysis.table import CaptionedTable, interval_text, marked, shared_marks, with_interval
from spkbench.results.conditions import ByCondition
from spkbench.results.result import Difference, Result
from spkbench.results.units import FEW_ERRORS, SPEAKERS, TRIALS

FEW_SPEAKERS = 20
_LONGEST_NAME_IN_HEADING = 30

_MEANINGS = {
    "simulated": "synthetic voices; the figures say nothing about real speech.",
    "simulated calls": "each segment was given a made-up telephone channel; real calls differ in other ways too.",
    "transductive": "fitted on the tested recordings too, which a deployed system cannot do.",
    "pretrained": "uses a model trained elsewhere, on speakers who may include the tested ones.",
    "development trials": "for choosing settings; report the evaluation trials.",
    "tuned on evaluation": "a setting was chosen on these very trials, so the figures flatter.",
}


@dataclass(frozen=True, eq=False, repr=False)
class ComparisonData:
    """What a `Comparison` holds. Tables, reports and folders are made from it."""

    results: Sequence[Result]
    settings: Mapping[str, Any] = field(default_factory=dict)
    notes: Sequence[str] = ()
    left_out: pd.DataFrame | None = None
    sweep: pd.DataFrame | None = None

    heading: ClassVar[str] = "Speaker verification results"

    def own_tables(self) -> list[CaptionedTable]:
        """Those that a special kind of comparison shows after the main one."""
        return []

    def for_readers(self, settings: Mapping[str, Any]) -> Mapping[str, Any]:
        """The settings as its report words them."""
        return settings

    @cached_property
    def conditions(self) -> dict[str, ByCondition]:
        """The results by each condition that their trials are labelled with."""
        names = dict.fromkeys(name for result in self for name in result.conditions)
        return {name: ByCondition(name, [each for each in self if name in each.conditions]) for name in names}

    def __len__(self) -> int:
        return len(self.results)

    def __iter__(self) -> Iterator[Result]:
        return iter(self.results)


def table(comparison: ComparisonData) -> pd.DataFrame:
    rows = []
    for result, difference in zip(comparison, _differences(comparison), strict=True):
        row: dict[str, Any] = {"system": result.system, "dimension": result.dimension, "bytes": result.bytes}
        row |= _with_ends("eer", np.multiply(100, [result.eer, *result.eer_interval]), "_percent")
        row["rocch_eer_percent"] = 100 * result.rocch_eer
        row |= _with_ends("min_dcf", [result.min_dcf, *result.min_dcf_interval])
        row |= {"targets": result.targets, "nontargets": result.nontargets}
        row |= _with_ends("eer_difference", np.multiply(100, difference or [np.nan] * 3))
        if any(each.calibrated for each in comparison):
            row |= _with_ends("cllr", [result.cllr, *result.cllr_interval] if result.calibrated else [np.nan] * 3)
            row |= {name: getattr(result, name) if result.calibrated else np.nan for name in ("min_cllr", "actual_dcf")}
        if any(each.repeats for each in comparison):
            row |= {"seeds": len(result.seeds), "eer_seed_deviation": _seed_deviation(result)}
        flags = ("trial_set", "simulated", "transductive", "pretrained", "tuned_on_evaluation", "calibrated")
        row |= {"marks": ", ".join(result.marks), **{flag: getattr(result, flag) for flag in flags}}
        rows.append(row | asdict(result.costs) | {"resampled": result.units.kind, "notes": " ".join(_notes(result))})
    return pd.DataFrame(rows).astype({"dimension": "Int64", "bytes": "Int64"})


def main_table(comparison: ComparisonData, detailed: bool = False) -> CaptionedTable:
    """`detailed` adds the convex-hull EER, and the digits needed to check figures against another toolkit's."""
    rate, cost = (".4f", ".6f") if detailed else (".2f", ".3f")
    first = comparison.results[0].system
    first = first if len(first) <= _LONGEST_NAME_IN_HEADING else "the first row"
    rows = []
    for result, difference in zip(comparison, _differences(comparison), strict=True):
        row = {
            "System": result.label,
            "Dimension": f"{result.dimension:,}" if result.dimension else "",
            "Bytes": f"{result.bytes:,}" if result.bytes else "",
            "EER %": f"{100 * result.eer:{rate}}",
            "95 % interval": interval_text(*np.multiply(100, result.eer_interval)),
            "SD of seeds": f"{_seed_deviation(result):.2f}" if result.repeats else "",
            "Convex-hull EER %": f"{100 * result.rocch_eer:{rate}}" if detailed else "",
            "minDCF": f"{result.min_dcf:{cost}}",
            f"ΔEER vs {first}": str(difference or ""),
        }
        for heading, measure in {"Actual DCF": "actual_dcf", "Cllr": "cllr", "minCllr": "min_cllr"}.items():
            row[heading] = f"{getattr(result, measure):{cost}}" if result.calibrated else ""
        if len({_counts(each) for each in comparison}) > 1:
            row |= {"Targets": f"{result.targets:,}", "Non-targets": f"{result.nontargets:,}"}
        if len({each.costs for each in comparison}) > 1:
            row["Costs"] = str(result.costs)
        rows.append(row)
    return CaptionedTable("", rows, footnotes(comparison), cautions(comparison))


def footnotes(comparison: ComparisonData) -> list[str]:
    """How to read the table."""
    counts, costs = {_counts(result) for result in comparison}, {result.costs for result in comparison}
    lines = [counts.pop()] if len(counts) == 1 else []
    lines.append(f"minDCF is normalised, at {costs.pop()}." if len(costs) == 1 else "minDCF is normalised.")
    lines += dict.fromkeys(_resampled(result) for result in comparison)
    if seeds := " or ".join(dict.fromkeys(str(len(result.seeds)) for result in comparison if result.repeats)):
        lines.append(f"Figures are means over {seeds} training seeds, and the intervals cover the seeds too.")
    paired = [difference is not None for difference in _differences(comparison)[1:]]
    if any(paired):
        lines.append("Differences are paired; one whose interval holds zero may be chance.")
    if not all(paired):
        lines.append("No difference is given for a system not known to share the first one's speakers.")
    if any(result.bytes != 4 * result.dimension for result in comparison if result.dimension):
        lines.append("Bytes are those of one vector, without the system's own file. A code is no encryption.")
    marks = dict.fromkeys(mark for result in comparison for mark in result.marks)
    return [" ".join(lines), *(f"{mark.capitalize()}: {_MEANINGS[mark]}" for mark in marks)]


def cautions(comparison: ComparisonData) -> list[str]:
    """The comparison's own notes, then what the scores themselves give reason to say."""
    lines, labels = list(comparison.notes), [result.label for result in comparison]
    decided: dict[str, list[str]] = {}  # for each speaker who decides some EERs, those EERs without them
    for row, result in enumerate(comparison, 1):
        name = result.label
        if len(rows := [str(number) for number, label in enumerate(labels, 1) if label == name]) > 1:
            lines.append(f"Rows {' and '.join(rows)} have the same name, {name}. Give each system a name of its own.")
            name += f" in row {row}"
        without = result.deciding_speaker
        lines += [f"{name}: {note}" for note in _notes(result, of_speaker=not without or _who(result) not in decided)]
        if without:
            decided.setdefault(_who(result), []).append(f"{name} {100 * without.eer:.2f} %")
        if result.units.kind != TRIALS and len(result.units) < FEW_SPEAKERS:
            lines.append(f"With only {len(result.units)} speakers the figures are rough; quote them with intervals.")
    lines += [f"Other EERs without {who}: {'; '.join(eers[1:])}." for who, eers in decided.items() if eers[1:]]
    if scarce := [r.system for r in comparison if r.eer * min(r.targets, r.nontargets) < FEW_ERRORS]:
        lines.append(
            f"Fewer than {FEW_ERRORS} errors of one kind lie behind the EER of {', '.join(scarce)}: too few to quote "
            "it without its interval."
        )
    return list(dict.fromkeys(lines))


def further_tables(comparison: ComparisonData, with_grids: bool = True) -> Iterator[CaptionedTable]:
    """Those that follow the main one: by condition, and of a sweep. The grids are what the heat maps show."""
    yield from comparison.own_tables()
    for condition in comparison.conditions.values():
        yield from condition.tables(with_grids)
    if (sweep := comparison.sweep) is None:
        return
    marks = [each.split(", ") for each in sweep["marks"]]
    shared, folds = shared_marks(marks), comparison.settings.get("cross_validate")
    rows = [
        {
            "System": marked(row["system"], [mark for mark in own if mark not in shared]),
            "EER %": with_interval(np.array([row["eer_percent"], row["eer_low"], row["eer_high"]], float)),
            "Chosen": "" if not row["chosen"] else f"by {row['chosen']}" if folds else "yes",
        }
        for row, own in zip(sweep.to_dict("records"), marks, strict=True)
    ]
    notes = [f"The lowest EER of each sweep{' at each budget of bytes' if has_budgets(comparison) else ''} is chosen."]
    if folds:
        notes.append("Figures are means over the folds, each of which chooses.")
    yield CaptionedTable(marked("Sweep", shared), rows, notes)


def has_budgets(comparison: ComparisonData) -> bool:
    """Whether a sweep has a winner for each of several sizes of code."""
    sweep = comparison.sweep
    return sweep is not None and "budget" in sweep and sweep.groupby("sweep")["budget"].nunique().max() > 1


def as_text(comparison: ComparisonData, detailed: bool = False) -> str:
    main = repr(main_table(comparison, detailed))
    if comparison.left_out is not None and len(comparison.left_out):
        main += f"\nLeft out: {len(comparison.left_out):,}, listed with their causes in the report."
    return "\n\n".join([main, *map(repr, further_tables(comparison))])


def _notes(result: Result, of_speaker: bool = True) -> Iterator[str]:
    """What a reader of this one system's figures must know."""
    yield from result.notes
    if result.repeats and all(np.array_equal(scores, result.scores) for scores in result.repeats):
        yield "Nothing in it depends on the seed, so every seed gave the same scores."
    if result.eer > 0.5 and not result.eer_interval.low <= 0.5:
        yield (
            "Its targets score lower than non-targets, so these look like distances. Higher is taken as the same "
            f"speaker; with the sign changed the EER is {100 - 100 * result.eer:.2f} %."
        )
    if of_speaker and (without := result.deciding_speaker):
        costs = f", minDCF {without.min_dcf:.3f}" + (f", Cllr {without.cllr:.3f}" if result.calibrated else "")
        yield (
            f"One speaker decides the EER of {100 * result.eer:.2f} %. Without {_who(result)}, it is "
            f"{100 * without.eer:.2f} %{costs}. Check that speaker's labels and recordings."
        )
    if result.calibrated and result.cllr > 1.0005:  # as printed, so that ratios of exactly 1 pass
        yield (
            f"Cllr is {result.cllr:.3f}, above 1, so these likelihood ratios mislead: always answering 1 would cost "
            "less. Calibrate on recordings like those tested."
        )
    if result.bounds and not result.bounds[0] < result.costs.threshold <= result.bounds[1]:
        low, high, threshold = map(math.exp, (*result.bounds, result.costs.threshold))
        yield (
            f"The calibration bounds the likelihood ratios to between {low:.3g} and {high:.3g}, and these costs accept "
            f"a trial from {threshold:.3g}. So every trial is {'rejected' if high < threshold else 'accepted'}, and "
            "the actual DCF is 1 whatever the scores. Wider bounds need more calibration speakers, or a better system."
        )


def _who(result: Result) -> str:
    """The speaker who decides its EER."""
    assert result.deciding_speaker
    return f"{'speaker' if result.units.kind == SPEAKERS else 'the speaker of'} {result.deciding_speaker.name}"


def _differences(comparison: ComparisonData) -> list[Difference | None]:
    """Each EER minus the first: None for the first itself, and for a system that was tried on other speakers."""
    first, *others = comparison
    return [None, *(each.difference(first) if each.shares_draws_with(first) else None for each in others)]


def _seed_deviation(result: Result) -> float:
    """The standard deviation of the seeds' EERs, in per cent."""
    return float(np.std([100 * seed.eer for seed in result.seeds], ddof=1)) if result.repeats else np.nan


def _with_ends(name: str, values: Any, unit: str = "") -> dict[str, float]:
    return dict(zip((name + unit, f"{name}_low", f"{name}_high"), values, strict=True))


def _counts(result: Result) -> str:
    return f"{result.targets:,} target and {result.nontargets:,} non-target trials."


def _resampled(result: Result) -> str:
    if result.units.kind == TRIALS:
        return "Intervals resample trials, as the speakers are unknown; they are too narrow if trials share speakers."
    caveat = "" if result.units.kind == SPEAKERS else ", which may count one person as several"
    return f"Intervals resample the {len(result.units):,} {result.units.kind}{caveat}."
