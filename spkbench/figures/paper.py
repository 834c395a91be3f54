"""A figure at the size at which a paper prints it."""

from itertools import pairwise
from typing import Any

import numpy as np
import plotly.graph_objects as go

from spkbench.analysis.table import marked
from spkbench.errors import check_number
from spkbench.figures.export import only_figure
from spkbench.figures.frame import named_columns, named_rows
from spkbench.figures.style import DASHES, text_width, wrapped

_PIXELS_PER_MM = 96 / 25.4
_FONT, _LINE = 11, 15  # pixels: type of 8.25 points


def for_paper(figure: Any, width_mm: float | None = None) -> go.Figure:
    """Make a copy of a figure at the width of a column, with 8-point type and lines that differ in grey.

    Parameters
    ----------
    figure
        Anything that `save_figure` takes.
    width_mm : float, optional
        The width in print: by default 80, or 170 for plots that stand side by side. Include the file at its own size,
        and the type keeps its size.

    Returns
    -------
    plotly.graph_objects.Figure
        Its marks are in the title, its legend is under the axes, and each curve has a dash pattern of its own.

    Examples
    --------
    >>> for_paper(study.score("cosine").det()).layout.width  # pixels, at 96 to the inch
    302
    """
    figure = only_figure(figure)
    layout, side_by_side = figure.layout, any(axis.domain and axis.domain[0] for axis in figure.select_xaxes())
    width_mm = width_mm if width_mm is not None else 170 if side_by_side else 80
    check_number("width_mm", width_mm, 50, 300)
    width = round(width_mm * _PIXELS_PER_MM)
    marks = layout.title.subtitle.text
    title = wrapped(marked(layout.title.text or "", [marks] if marks else []), _letters(width - 8))
    top = 8 + _LINE * len(title) + _LINE * any(note.yref == "paper" for note in layout.annotations)
    _restyle(figure)
    legend = _fit_legend(figure, width)
    left, below, height = _fit_axes(figure, width)
    heading = {"text": "<br>".join(title), "font": {"size": _FONT}, "pad": {"t": 14 if title[1:] else 4, "l": 4}}
    layout.title = heading | {"x": 0, "xref": "container", "y": 1, "yref": "container", "yanchor": "top"}
    height = max(height, legend - top - below)  # plotly cuts off a legend that takes over half of a figure
    place = {"x": (4 - left) / (width - left - 8), "y": -below / height, "yanchor": "top", "tracegroupgap": 0}
    layout.legend = place | {"font": {"size": _FONT}, "traceorder": layout.legend.traceorder}
    layout.margin = {"l": left, "r": 8, "t": top, "b": below + legend}
    return figure.update_layout(width=width, height=round(top + height + below + legend), font_size=_FONT)


def _restyle(figure: go.Figure) -> None:
    """Finer lines and points, and a dash pattern for each group of the legend."""
    groups = list(dict.fromkeys(trace.legendgroup for trace in figure.select_traces({"type": "scatter"})))
    groups = list(filter(None, groups))
    for trace in figure.select_traces({"type": "scatter"}):
        thickness = trace.line.width or 2
        if trace.mode == "lines" and trace.legendgroup:
            rounds, dash = divmod(groups.index(trace.legendgroup), len(DASHES))
            trace.line.dash, thickness = DASHES[dash], 2 + 1.5 * rounds if 2 <= thickness < 4 else thickness
        trace.line.width = 0.7 * thickness
        if isinstance(trace.marker.size, int | float):
            trace.marker.size *= 0.7


def _fit_legend(figure: go.Figure, width: int) -> float:
    """Breaks long names into lines, and gives the legend's height. A trace that the reader has hidden is left out."""
    figure.data = [trace for trace in figure.data if trace.visible in (None, True)]
    listed = [t for t in figure.data if t.name and t.type != "heatmap" and getattr(t, "showlegend", False) is not False]
    if not listed or figure.layout.showlegend is False:
        return 0
    figure.layout.showlegend = True
    for trace in listed:
        trace.name = "<br>".join(wrapped(trace.name, _letters(width - 36)))
    return 12 + sum(4 + _LINE * (trace.name.count("<br>") + 1) for trace in listed)


def _fit_axes(figure: go.Figure, width: int) -> tuple[float, float, float]:
    """Makes room for every label. Gives the margins on the left and below, and the height of the plot."""
    layout, x, y = figure.layout, figure.layout.xaxis, figure.layout.yaxis
    shape = ((layout.height or 500) - 100) / ((layout.width or 800) - (layout.margin.r or 0) - 70)
    left, below, height = 44.0, 42.0, float(np.clip(shape * (width - 52), 170, width - 52 + 120))
    if y.ticktext and y.showgrid is False:
        rows, labels, row_height = named_rows(y.ticktext, _letters((0.3 if y.title.text else 0.42) * width), _FONT)
        left = 8 if y.visible is False else labels + (30 if y.title.text else 10)
        height = max(row_height * len(y.ticktext), 80 if y.title.text and y.visible is not False else 0)
        y.update(ticktext=rows["ticktext"])
    side = width - left - 8
    if x.ticktext and x.showgrid is False:
        room = side / len(x.ticktext)
        font = min(_FONT, 0.9 * room)
        columns, labels = named_columns(x.ticktext, room, font)
        x.update(ticktext=columns["ticktext"], tickangle=columns["tickangle"], tickfont_size=font)
        below += labels - _LINE
    elif x.range and x.ticktext:  # only the ticks that have room
        ticks, scale = sorted(zip(x.tickvals, x.ticktext, strict=True)), side / np.ptp(x.range)
        roomy = [a for a, b in pairwise(ticks) if (b[0] - a[0]) * scale > 0.3 * _FONT * (len(a[1] + b[1]) + 1)]
        x.tickvals, x.ticktext = zip(*roomy, ticks[-1], strict=True)
    for axes, length in ((figure.select_xaxes(), side), (figure.select_yaxes(), height + 30)):
        for axis in axes:
            lines = wrapped(axis.title.text or "", _letters(length * np.ptp(axis.domain or (0, 1))))
            axis.update(
                title={"text": "<br>".join(lines), "font_size": _FONT, "standoff": 4}, ticklen=3, automargin=True
            )
    return left, below + _LINE * (x.title.text or "").count("<br>"), height


def _letters(pixels: float) -> int:
    return max(int(pixels / text_width(["x"], _FONT)), 8)
