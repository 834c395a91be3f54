"""Values with their intervals, one above another."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import plotly.graph_objects as go

from spkbench.figures.frame import panel
from spkbench.figures.style import INK, key_entry, plain, translucent

_REGION = "#009E73"
_LINE_OF_A_LABEL = re.compile(r".{1,46}(?:[ +]|$)|.{46}")  # it ends after a word or a stage, if it can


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
        {
            "type": "scatter",
            "name": plain(span.label),
            "x": [span.value],
            "y": [row],
            "mode": "markers",
            "marker": {
                "size": 10,
                "color": "white" if span.hollow else span.colour,
                "line": {"color": span.colour, "width": 2},
            },
            "error_x": {"array": [span.high - span.value], "arrayminus": [span.value - span.low], "color": span.colour},
            "hovertemplate": f"{span.value:.2f} ({span.low:.2f} to {span.high:.2f})",
            "showlegend": False,
        }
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
        traces.append(key_entry("The claim", marker={"symbol": "square", "color": shade, "size": 16}))
    if reference is not None:
        line = {"color": INK, "width": 1, "dash": "dot"}
        shapes.append(
            {"type": "line", "x0": reference, "x1": reference, "yref": "paper", "y0": 0, "y1": 1, "line": line}
        )
    lines = [_LINE_OF_A_LABEL.findall(span.label) for span in spans]
    left = 30 + round(6.6 * max((len(line) for own in lines for line in own), default=0))
    labels = {"tickvals": list(range(len(spans))), "ticktext": ["<br>".join(map(plain, own)) for own in lines]}
    y = {"title": "", "range": [len(spans) - 0.4, -0.6], "showgrid": False} | labels
    size = left + 520, 120 + (12 + 18 * max(map(len, lines), default=1)) * len(spans) + 30 * keyed
    x = {"title": axis, "range": limits}
    return go.Figure(panel(traces, plain(title), marks, x, y, size, shapes=shapes, showlegend=keyed))
