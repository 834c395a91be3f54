"""Listen to the worst cases. The notebook "Your own data" uses this."""

from dataclasses import replace
from typing import Any

import ipywidgets as widgets

from spkbench.analysis.audit import Audit
from spkbench.analysis.suspects import KINDS, Suspects
from spkbench.analysis.table import CaptionedTable
from spkbench.explore.audio import Clip, clip_of
from spkbench.explore.explorer import Explorer, slider
from spkbench.figures.corpus import labels_figure
from spkbench.figures.panels import Spec
from spkbench.study import Study


class ListeningExplorer(Explorer):
    """Step through one list of `Suspects`, and hear each entry.

    Parameters
    ----------
    suspects : Suspects
    kind : {"labels", "misses", "false alarms", "speakers"}
        The list of labels has a map too, on which a click chooses a segment.

    Examples
    --------
    >>> ListeningExplorer(Suspects(Audit(study)), "misses").wait()
    """

    def __init__(self, suspects: Suspects, kind: str) -> None:
        self.suspects, self.kind = suspects, kind
        rank = widgets.BoundedIntText(
            1, min=1, max=len(suspects.listed(kind)), description="Rank", layout={"width": "190px"}
        )
        seconds = slider("Seconds", 4, [8, 15, 30, 60])
        seconds.disabled = not suspects.audit.corpus.sounds
        super().__init__(KINDS[kind], rank=rank, seconds=seconds)
        panels = [self.add_panel("hearing", self._hearing)]
        if kind == "labels":
            chart = self.add_panel("map", self._map)
            chart.on_click = lambda rank: self.set(rank=int(rank))
            panels.insert(0, chart)
        self.arrange(self.controls, panels)

    def _map(self, rank: int) -> Spec:
        labels, check = self.suspects.labels, self.suspects.label_check
        names = check.corpus.segments["segment"].iloc[labels["row"]].tolist()
        own, rival = labels["own"].to_numpy(), labels["rival_similarity"].to_numpy()
        return labels_figure(own, rival, names, rank, check.marks)

    def _hearing(self, rank: int, seconds: float) -> list[Clip | CaptionedTable]:
        case = self.suspects.case(self.kind, rank)
        corpus = self.suspects.label_check.corpus if self.kind == "labels" else self.suspects.audit.corpus
        facts = [{f"Rank {rank}": name, "": value} for name, value in case.facts.items()]  # upright, to fit by the map
        if not corpus.sounds:
            names = [f"{why}: {corpus.segments['segment'].iloc[row]}" for why, row in case.recordings]
            return [CaptionedTable("", facts, ["Imported vectors have no audio to hear.", *names])]
        clips = [(why, clip_of(corpus, row, seconds)) for why, row in case.recordings]
        return [*(replace(clip, caption=f"{why}: {clip.caption}") for why, clip in clips), CaptionedTable("", facts)]


def background_labels(study: Study, system: Any) -> list[Any]:
    """Look for wrong labels among the background speakers alone.

    Parameters
    ----------
    system : str, System or list of stages

    Returns
    -------
    list
        A table of the most doubtful labels and their explorer, or a sentence that says why there are none.

    Examples
    --------
    >>> table, explorer = background_labels(study, "svm")
    """
    if not len(study.corpus.rows("background")):
        return ["This corpus has no background speakers."]
    suspects = Suspects(Audit(study, system), background_only=True)
    return [suspects.table("labels", 5), ListeningExplorer(suspects, "labels")]
