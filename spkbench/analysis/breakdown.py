"""One system's trials grouped by sex and by duration. `results.conditions` measures the groups."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from spkbench.analysis.audit import Audit
from spkbench.analysis.table import CaptionedTable
from spkbench.figures.intervals import IntervalRow, interval_figure
from spkbench.figures.style import colour_of
from spkbench.results import Result
from spkbench.results.conditions import ANY, EER, eer_cell, group_figures, group_notes
from spkbench.results.labels import thirds
from spkbench.results.summary import FEW_SPEAKERS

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

    Examples
    --------
    >>> from spkbench.analysis.audit import Audit
    >>> Breakdown(Audit(study)).table().rows[0]["Trials"]
    'All trials'
    """

    audit: Audit

    @cached_property
    def masks(self) -> dict[str, np.ndarray]:
        return {"All trials": np.ones(len(self.audit.wrong), bool), **by_sex(self.audit), **by_duration(self.audit)}

    @cached_property
    def _measured(self) -> dict[str, tuple[Result | None, dict[str, Any]]]:
        return {name: group_figures(self.audit.result, mask) for name, mask in self.masks.items()}

    @property
    def results(self) -> dict[str, Result]:
        """A `Result` by the name of each group that has both kinds of trial."""
        return {name: result for name, (result, _) in self._measured.items() if result}

    def figure(self) -> go.Figure:
        """Draw each group's EER with its interval, as a plotly figure."""
        whole, spans = self.audit.result, []
        for name in self.results:
            eer, low, high = (self._measured[name][1][column] for column in EER)
            spans.append(IntervalRow(name, eer, low, high, colour_of(whole.system)))
        title = f"EER of {whole.system} by group"
        return interval_figure(spans, title, whole.marks, "EER (%), with 95 % interval", spans[0].value)

    def table(self) -> CaptionedTable:
        """List each group's EER, misses, false alarms and speakers, as a `CaptionedTable`."""
        figures = pd.DataFrame.from_dict({(ANY, name): row for name, (_, row) in self._measured.items()}, "index")
        target, results, rows = self.audit.result.trials.target, self.results, []
        for name, mask in self.masks.items():
            row = {"Trials": name, "EER %": eer_cell(figures, (ANY, name))}
            for errors, kind, chosen in (("Misses", "Targets", target), ("False alarms", "Non-targets", ~target)):
                wrong = self.audit.wrong[mask & chosen]
                row |= {f"{errors} %": f"{100 * wrong.mean():.2f}" if len(wrong) else "", kind: f"{len(wrong):,}"}
            rows.append(row | {"Speakers": f"{len(results[name].units):,}" if name in results else ""})
        notes = ["Misses and false alarms are counted at one threshold, that of all the trials."]
        if not any(name.startswith("Shorter") for name in self.masks):
            known = self.audit.corpus.segments["seconds"].notna().any()
            notes.append(f"There are no groups by duration: {'the trials are alike' if known else 'it is unknown'}.")
        notes += group_notes(figures)
        if few := [name for name, result in results.items() if len(result.units) < FEW_SPEAKERS]:
            notes.append(f"With fewer than {FEW_SPEAKERS} speakers, even the interval is rough: {'; '.join(few)}.")
        return CaptionedTable(self.audit.titled("Results by sex and duration"), rows, notes)
