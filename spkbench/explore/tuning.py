"""What the explorers that choose a system's settings share: trials, a DET curve, and one honest report."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import ipywidgets as widgets
import numpy as np

from spkbench.analysis.sweeps import first_experiment_marks
from spkbench.corpus.entries import EVALUATED
from spkbench.errors import InputError
from spkbench.explore.audio import clip_of
from spkbench.explore.explorer import Explorer, after, choice, memo, values_of
from spkbench.explore.panel import Panel, unattended
from spkbench.figures.panels import SegmentDots, det_panel
from spkbench.pipeline import System
from spkbench.results import Comparison, Result
from spkbench.runtime.cache import MemoryCache
from spkbench.runtime.fingerprint import fingerprint
from spkbench.study import Study

SCORERS = {"SVM": "svm", "Distance + ZT-norm": "distance+zt", "Distance": "distance", "Cosine": "cosine"}
MOST_POINTS = 3000

# A run that nobody watches gives the same marks whatever ran before it.
_UNATTENDED_RECORD = MemoryCache()


def block_slider(blocks: int) -> widgets.IntSlider:
    return widgets.IntSlider(1, min=1, max=blocks, description="Block", disabled=blocks == 1)


class TuningExplorer(Explorer):
    """Adds the controls `scorer` and `on`, one of `sets`, and the panels "det", "difference" and "player".

    A subclass derives the `reduction` that its controls describe, which has a `stage` in the notation of systems. It
    gives `_score`, and lays out the panels.
    """

    def __init__(self, title: str, study: Study, sets: list[str], scorer: str, **controls: widgets.ValueWidget) -> None:
        if System(scorer).named or any(chain.stages for chain in System(scorer).chains(str)):
            raise InputError(
                f'scorer is {scorer!r}; give one scorer, with a normalisation if wanted, as in "cosine+s".'
            )
        scorers = SCORERS if scorer in SCORERS.values() else {scorer: scorer, **SCORERS}
        super().__init__(
            title, **controls, scorer=choice("Scoring", scorer, scorers), on=choice("Trials", sets[0], sets)
        )
        self.study = study
        hint = "Click a point to hear it." if study.corpus.sounds else "Imported vectors have no audio."
        self.player = Panel(hint, name="player")
        self.ahead = Panel()  # never shown: it works while the reader looks, and gives way to the next move
        self._baselines, self._dots = memo(study.score, 8), memo(self._segment_dots, 6)
        self.derived |= {"result": memo(self._score, 8), "marks": lambda on: first_experiment_marks(study, on)}
        self.add_panel("det", self._det, slow=True)
        self.add_panel("difference", self._difference, slow=True)
        self._record = _UNATTENDED_RECORD if unattended() else study.cache
        speakers = study.loaded.segments["speaker"].iloc[study.loaded.rows(*EVALUATED)]
        self._record_key = fingerprint(title, study.loaded.name, sorted(set(speakers)))

    @property
    def system(self) -> str:
        return f"{self.derive('reduction').stage}+{self.settings['scorer']}"

    def report(self, *controls: str) -> Comparison:
        """Score the present setting on the evaluation trials.

        It is marked as tuned on evaluation if this kind of explorer has shown results for the same evaluation speakers
        under another setting, here or through its controls. The cache keeps that record.

        Parameters
        ----------
        *controls : str
            Other reducers to try with the same scorer, such as "pca:30".

        Returns
        -------
        Comparison
            The baseline, the chosen system, and the `controls`.
        """
        scorer, system = self.settings["scorer"], self.system
        comparison = self.study.compare(scorer, system, *(f"{each}+{scorer}" for each in controls))
        if not self._saw_others(system):
            return comparison
        baseline, chosen, *others = comparison
        return replace(comparison, results=[baseline, replace(chosen, tuned_on_evaluation=True), *others])

    def shown(self, result: Result) -> Result:
        """Every result that a control leads to passes through here, so that a look at the evaluation is marked."""
        if result.trial_set == "development":
            return result
        for seen in (result.system, "(explored)"):
            self._saw_others(seen)
        return replace(result, tuned_on_evaluation=True)

    def _follow(self, moved: str = "") -> None:
        super()._follow(moved)
        if self.moved and not self._held:
            self.ahead.submit(partial(after, self.panels.values(), partial(self._look_ahead, self.moved)))

    def _look_ahead(self, moved: str) -> None:
        """The next setting is nearly always a neighbour of this one, so those are scored before they are asked for."""
        if moved in ("k", "G", "beta"):
            values = values_of(self.controls[moved])
            place = values.index(self.settings[moved])
            for value in values[place + 1 : place + 2] + values[max(place - 1, 0) : place]:
                with suppress(InputError):
                    self.derive("result", **{moved: value})

    def _score(self, reduction: Any, scorer: str, on: str) -> Result:
        raise NotImplementedError

    def _det(self, result: Result, scorer: str, on: str) -> Any:
        return det_panel([self._baselines(scorer, on), self.shown(result)])

    def _length(self, result: Result, reduction: Any, whole: int | None) -> str:
        return f"{result.dimension:,} of {whole:,} numbers"

    def _difference(self, result: Result, reduction: Any, scorer: str, on: str) -> str:
        baseline = self._baselines(scorer, on)
        difference = result.difference(baseline)
        verdict = "This could be chance"
        if difference.excludes_zero:
            verdict = "The reduction helps" if difference.value < 0 else "The reduction costs accuracy"
        return (
            f"{self.shown(result).label} keeps {self._length(result, reduction, baseline.dimension)}. "
            f"Its ΔEER vs the baseline, with the paired 95 % interval, is {difference} points. {verdict}."
        )

    def audible(self, panel: Panel) -> Panel:
        """Makes a click on one of the panel's segments mark it and play it."""

        def listen(row: int) -> None:
            panel.selected = row
            self.player.submit(lambda: clip_of(self.study.corpus, row, 8, autoplay=True), "Loading")

        panel.on_click = listen if self.study.corpus.sounds else None
        return panel

    def _segment_dots(self, on: str, colour: str, tested_only: bool) -> SegmentDots:
        table = self.study.experiments(on)[0].table
        rows = np.flatnonzero(~table["background"]) if tested_only else np.arange(len(table))
        return SegmentDots(table, colour, rows[:: -(-len(rows) // MOST_POINTS)])

    def _saw_others(self, system: str) -> bool:
        """Records that a system was seen on the evaluation trials, and says whether any other has been."""
        setting, several = fingerprint(system, repr(self.study.settings)), fingerprint(self._record_key, "several")
        if str(self._record.get("reports", self._record_key, lambda: {"first": setting})["first"]) != setting:
            self._record.get("reports", several, dict)
        return self._record.holds("reports", several)


class ReportButton(Explorer):
    """A button that reports an explorer's setting on the evaluation trials, so that running a notebook spends nothing.

    A run that nobody watches presses it, since there the parameters are the choice.

    Parameters
    ----------
    explorer : ManifoldExplorer or BottleneckExplorer
    *methods : str
        Other reducers to report beside it at the explorer's G, such as "pca".

    Examples
    --------
    >>> from spkbench.explore.bottleneck import BottleneckExplorer
    >>> ReportButton(BottleneckExplorer(study, G=4).wait(), "pca", "lda").request("report").wait()
    """

    def __init__(self, explorer: TuningExplorer, *methods: str) -> None:
        super().__init__("Report on the evaluation trials")
        det = Panel("", name="report-det")

        def report() -> Comparison:
            det.suspend("")
            comparison = explorer.report(*(f"{method}:{explorer.settings['G']}" for method in methods))
            det.submit(lambda: comparison.det(band=True))
            return comparison

        self.arrange([self.add_panel("report", report, button="Report the explorer's present setting")], [det])
        if unattended():
            self.request("report")
