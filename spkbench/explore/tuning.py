"""What the explorers that choose a system's settings share: trials, a DET curve, and one honest report."""

import time
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain, takewhile
from typing import Any

import ipywidgets as widgets
import numpy as np

from spkbench.analysis.sweeps import first_experiment_marks
from spkbench.corpus.entries import EVALUATED
from spkbench.errors import InputError
from spkbench.explore.audio import clip_of
from spkbench.explore.explorer import Explorer, after, choice, memo, values_of
from spkbench.explore.panel import Panel, unattended
from spkbench.figures.frame import Spec
from spkbench.figures.panels import SegmentDots, det_panel
from spkbench.pipeline import System
from spkbench.results import Comparison, Result
from spkbench.runtime.cache import MemoryCache
from spkbench.runtime.fingerprint import fingerprint
from spkbench.study import Study

SCORERS = {"SVM": "svm", "Distance + ZT-norm": "distance+zt", "Distance": "distance", "Cosine": "cosine"}
MOST_POINTS = 3000
_SLIDERS = {"k", "G", "beta"}  # whose next values are scored ahead
_SECONDS_AHEAD = 5
_SCORES_KEPT = 10_000_000  # over all the settings that an explorer remembers

# A run that nobody watches gives the same marks whatever ran before it.
_UNATTENDED_RECORD = MemoryCache()


def background_limit(most: int, cause: str, on: str) -> dict[int, str]:
    """A slider's limit that comes from the size of the background, with its remedy."""
    if on == "evaluation":
        return {most: f"{cause} in the background. Add speakers to go further"}
    return {most: f"{cause} in a development fold. Add speakers, or use study.score, which has the whole background"}


def width_limit(widths: tuple[int, ...]) -> dict[int, str]:
    remedy = ". Raise the parameter components to go further" if len(widths) > 1 else ""
    return {min(widths): f"a block has only {min(widths)} numbers{remedy}"}


def block_slider(blocks: int) -> widgets.IntSlider:
    return widgets.IntSlider(1, min=1, max=blocks, description="Block", disabled=blocks == 1)


class TuningExplorer(Explorer):
    """Adds the controls `scorer` and `on`, one of `sets`, and the panels "det", "difference" and "player".

    A subclass derives the `reduction` that its controls describe, which has a `stage` in the notation of systems. It
    gives `_score`, and lays out the panels.
    """

    def __init__(self, title: str, study: Study, sets: list[str], scorer: str, **controls: widgets.ValueWidget) -> None:
        if System(scorer).named or any(each.stages for each in System(scorer).chains(str)):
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
        self._is_falling = False
        for name in _SLIDERS & controls.keys():
            controls[name].observe(lambda move: setattr(self, "_is_falling", move.new < move.old), "value")
        self._baselines, self._dots = memo(study.score, 8), memo(self._segment_dots, 6)
        trials = sum(len(each.trials) for each in study.experiments(sets[0]))
        self.derived["result"] = memo(self._score, min(max(_SCORES_KEPT // trials, 8), 200))
        self.derived["marks"] = lambda on: first_experiment_marks(study, on)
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

        Only the first setting that this kind of explorer reports on these speakers is not marked as tuned on
        evaluation, and none is if its controls showed those trials before. The cache keeps that record.

        Parameters
        ----------
        *controls : str
            Other reducers to try with the same scorer, such as "pca:30".

        Returns
        -------
        Comparison
            The baseline, the chosen system, and the `controls`; after a second setting, also the first.
        """
        scorer, system = self.settings["scorer"], self.system
        self.study.check(system)
        systems, first = [scorer, system, *(f"{each}+{scorer}" for each in controls)], self._first_seen(system)
        if first == system:
            return self.study.compare(*systems)
        comparison = self.study.compare(*dict.fromkeys(filter(None, [*systems, first])))
        baseline, chosen, *others = comparison
        notes = [f"{first} was reported first, so it is not marked as tuned."] if first else []
        results = [baseline, replace(chosen, tuned_on_evaluation=True), *others]
        return replace(comparison, results=results, notes=(*comparison.notes, *notes))

    def shown(self, result: Result) -> Result:
        """Every result that a control leads to passes through here, so that a look at the evaluation is marked."""
        if result.trial_set == "development":
            return result
        self._first_seen("")
        return replace(result, tuned_on_evaluation=True)

    def _follow(self, moved: str = "") -> None:
        super()._follow(moved)
        if self.moved and not self._held:
            self.ahead.submit(partial(after, self.panels.values(), partial(self._look_ahead, self.moved)))

    def _look_ahead(self, moved: str) -> None:
        """Scores the slider's other values before they are asked for: its neighbours, then more if there is time."""
        if moved not in _SLIDERS:
            return
        values, deadline = values_of(self.controls[moved]), time.monotonic() + _SECONDS_AHEAD
        place = values.index(self.settings[moved])
        onward, back = values[place + 1 :], values[:place][::-1]
        if self._is_falling:
            onward, back = back, onward
        further = [] if moved == "k" else onward + back  # each k fills the disk
        for value in chain(onward[:1], back[:1], takewhile(lambda _: time.monotonic() < deadline, further)):
            with suppress(InputError):
                self.derive("result", **{moved: value})

    def _score(self, reduction: Any, scorer: str, on: str) -> Result:
        raise NotImplementedError

    def _det(self, result: Result, scorer: str, on: str) -> Spec:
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

    def _first_seen(self, system: str) -> str:
        """The system that was reported first on these speakers, which is this one if there is no record yet.

        It is "" if the evaluation trials were explored before any report, or first seen under other study settings.
        """
        settings = fingerprint(repr(self.study.settings))
        first = self._record.get("reports", self._record_key, lambda: {"system": system, "settings": settings})
        return str(first["system"]) if str(first.get("settings")) == settings else ""


class ReportButton(Explorer):
    """A button that reports an explorer's setting on the evaluation trials, so that running a notebook spends nothing.

    The button names the system, and the saved notebook gets the result.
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
        det, self.revision = Panel("", name="report-det"), 1

        def report() -> Comparison:
            det.suspend("")
            comparison = explorer.report(*(f"{method}:{explorer.settings['G']}" for method in methods))
            det.submit(lambda: comparison.det(band=True))
            self.revision += 1
            return comparison

        def name_the_system(_: Any = None) -> None:
            self.buttons["report"].description = f"Report {explorer.system} on the evaluation trials"

        self.arrange([self.add_panel("report", report, button="Report")], [det], built_on=explorer.replaced)
        name_the_system()
        for control in explorer.controls.values():
            control.observe(name_the_system, "value")
        if unattended():
            self.request("report")
