"""Values with their intervals, one above another."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import plotly.graph_objects as go

from spkbench.analysis.table import with_interval
from spkbench.figures.frame import dots, key, named_rows, panel, upright
from spkbench.figures.style import INK, plain, translucent

_REGION = "#009E73"


@dataclass(frozen=True)
class IntervalRow:
    label: str
    value: float
    low: float
    high: float
    colour: str = INK
    hollow: bool = False
    region: tuple[float, float] | None = None  # where a claim says that the value lies; the ends may be infinite


def interval_figure(
    spans: Sequence[IntervalRow], title: str, marks: Sequence[str], axis: str, reference: float | None = 0
) -> go.Figure:
    """A row for each span, from the top, and a vertical line at `reference`."""
    ends = np.array([0, *(end for s in spans for end in (s.value, s.low, s.high, *(s.region or ())))], float)
    ends = ends[np.isfinite(ends)]
    room = 0.08 * (np.ptp(ends) or 1)
    limits = [ends.min() - room, ends.max() + room]
    traces = [
        dots([span.value], [row], plain(span.label), "white" if span.hollow else span.colour, 10, rim=span.colour)
        | {"error_x": {"array": [span.high - span.value], "arrayminus": [span.value - span.low], "color": span.colour}}
        | {"hovertemplate": with_interval([span.value, span.low, span.high]), "showlegend": False}
        for row, span in enumerate(spans)
    ]
    shade = translucent(_REGION, 0.18)
    shapes = [
        {"type": "rect", "y0": row - 0.4, "y1": row + 0.4, "fillcolor": shade, "line": {"width": 0}, "layer": "below"}
        | dict(zip(("x0", "x1"), np.clip(span.region, *limits).tolist(), strict=True))
        for row, span in enumerate(spans)
        if span.region
    ]
    if keyed := bool(shapes):
        traces.append(key("The claim", shade, 16, "square"))
    if reference is not None:
        shapes.append(upright(reference))
    y, left, row_height = named_rows([plain(span.label) for span in spans], 47, 13)
    y |= {"title": "", "range": [len(spans) - 0.4, -0.6]}
    size = left + 550, 120 + row_height * len(spans) + 30 * keyed
    x = {"title": axis, "range": limits}
    return go.Figure(panel(traces, plain(title), marks, x, y, size, shapes=shapes, showlegend=keyed))
