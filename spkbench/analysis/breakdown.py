"""Error rates in parts of the trials: by sex and by duration."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import plotly.graph_objects as go

from spkbench.analysis.audit import Audit
from spkbench.analysis.table import CaptionedTable, with_interval
from spkbench.figures.intervals import IntervalRow, interval_figure
from spkbench.figures.style import colour_of
from spkbench.results import Result
from spkbench.results.labels import thirds
from spkbench.results.summary import FEW_SPEAKERS
from spkbench.results.units import FEW_ERRORS

_SEXES = {"f": "Female", "m": "Male", "": "Sex unknown"}
_LEAST_SPREAD = 1.25  # between the longest and the shortest, for durations to be worth telling apart


def by_sex(audit: Audit) -> dict[str, np.ndarray]:
    """Masks (n,) of the trials, here and in `by_duration`."""
    sexes = audit.corpus.segments["sex"].to_numpy(str)
    model, test = sexes[audit.model_rows], sexes[audit.test_rows]
    groups = {name: (model == sex) & (test == sex) for sex, name in _SEXES.items()} | {"Sexes differ": model != test}
    return {name: mask for name, mask in groups.items() if mask.any()}


def by_duration(audit: Audit) -> dict[str, np.ndarray]:
    """Up to three groups of similar size, by the shorter side of each trial; none if all are alike or unknown."""
    seconds = audit.corpus.segments["seconds"].to_numpy(float)
    enrolled = np.array([seconds[list(rows)].sum() for rows in audit.models])
    shorter = np.minimum(enrolled[audit.result.trials.model_rows], seconds[audit.test_rows])
    if not shorter.max() > _LEAST_SPREAD * shorter.min():
        return {}
    return {
        f"Shorter side {name}": np.isin(shorter.round(1), span) for name, span in thirds(shorter.round(1), "s").items()
    }


@dataclass(frozen=True, eq=False)
class Breakdown:
    """One system's error rates by sex and by duration.

    Parameters
    ----------
    audit : Audit

    Examples
    --------
    >>> show(Breakdown(Audit(study)).table())
    """

    audit: Audit

    @cached_property
    def masks(self) -> dict[str, np.ndarray]:
        return {"All trials": np.ones(len(self.audit.wrong), bool), **by_sex(self.audit), **by_duration(self.audit)}

    @cached_property
    def results(self) -> dict[str, Result]:
        """A `Result` by the name of each group that has both kinds of trial."""
        result = self.audit.result
        both = (name for name, mask in self.masks.items() if 0 < result.trials.target[mask].mean() < 1)
        return {name: result.subset(self.masks[name]) for name in both}

    def figure(self) -> go.Figure:
        """Draw each group's EER with its interval, as a plotly figure."""
        colour = colour_of(self.audit.result.system)
        spans = [IntervalRow(name, *_percent(result), colour=colour) for name, result in self.results.items()]
        title, marks = f"EER of {self.audit.result.system} by group", self.audit.result.marks
        return interval_figure(spans, title, marks, "EER (%), with 95 % interval", spans[0].value)

    def table(self) -> CaptionedTable:
        """List each group's EER, misses, false alarms and speakers, as a `CaptionedTable`."""
        target, rows = self.audit.result.trials.target, []
        for name, mask in self.masks.items():
            result = self.results.get(name)
            row = {"Trials": name, "EER %": with_interval(_percent(result)) if result else "needs both kinds of trial"}
            for errors, kind, chosen in (("Misses", "Targets", target), ("False alarms", "Non-targets", ~target)):
                wrong = self.audit.wrong[mask & chosen]
                row |= {f"{errors} %": f"{100 * wrong.mean():.2f}" if len(wrong) else "", kind: f"{len(wrong):,}"}
            rows.append(row | {"Speakers": f"{len(result.units):,}" if result else ""})
        return CaptionedTable(self.audit.titled("Results by sex and duration"), rows, self._notes())

    def _notes(self) -> list[str]:
        notes = ["Each group's EER has its own threshold. Misses and false alarms share one, that of all the trials."]
        if not any(name.startswith("Shorter") for name in self.masks):
            known = self.audit.corpus.segments["seconds"].notna().any()
            notes.append(
                f"There are no groups by duration: {'the trials are all alike' if known else 'it is unknown'}."
            )
        if rough := [
            name
            for name, result in self.results.items()
            if len(result.units) < FEW_SPEAKERS or result.eer * min(result.targets, result.nontargets) < FEW_ERRORS
        ]:
            notes.append(
                f"Fewer than {FEW_SPEAKERS} speakers or {FEW_ERRORS} errors, so even the interval is rough: "
                f"{'; '.join(rough)}."
            )
        return notes


def _percent(result: Result) -> tuple[float, float, float]:
    return 100 * result.eer, 100 * result.eer_interval.low, 100 * result.eer_interval.high
