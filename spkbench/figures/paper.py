"""A figure at the size at which a paper prints it."""

import html
import textwrap
from itertools import pairwise

import numpy as np
import plotly.graph_objects as go

from spkbench.errors import check_number
from spkbench.figures.style import DASHES, plain

_PIXELS_PER_MM = 96 / 25.4
_FONT, _LINE = 11, 15  # pixels: type of 8.25 points


def for_paper(figure: go.Figure, width_mm: float = 80) -> go.Figure:
    """Make a copy of a figure at the width of a column, with 8-point type and lines that differ in grey.

    Parameters
    ----------
    figure : plotly.graph_objects.Figure
        With one pair of axes, such as a DET figure, a heat map or a sweep.
    width_mm : float
        The width in print. Include the file at its own size, and the type keeps its size.

    Returns
    -------
    plotly.graph_objects.Figure
        Its legend is under the axes, and each curve has a dash pattern of its own.

    Examples
    --------
    >>> save_figure(for_paper(comparison.det()), "det.pdf")  # doctest: +SKIP
    """
    check_number("width_mm", width_mm, 50, 300)
    figure, width = go.Figure(figure), round(width_mm * _PIXELS_PER_MM)
    letters = int((width - 60) / (0.52 * _FONT))
    curves = list(dict.fromkeys(trace.legendgroup for trace in figure.data if trace.legendgroup))
    legend = 0
    for trace in figure.select_traces({"type": "scatter"}):
        if trace.mode == "lines" and trace.legendgroup:
            rounds, dash = divmod(curves.index(trace.legendgroup), len(DASHES))
            trace.line.update(dash=DASHES[dash], width=0.7 * (2 + 1.5 * rounds if trace.line.width < 4 else 4))
        if isinstance(trace.marker.size, int | float):
            trace.marker.size *= 0.7
        if trace.showlegend is not False and trace.name:
            trace.name, lines = _wrapped(trace.name, letters)
            legend += 5 + _LINE * lines

    title, lines = _wrapped(figure.layout.title.text or "", letters)
    top, axis, side = 8 + _LINE * lines, 42, width - 52
    if rows := next((len(trace.z) for trace in figure.select_traces({"type": "heatmap"})), 0):
        side = min(side, 26 * rows)
        figure.update_annotations(font_size=min(_FONT, 0.38 * (width - 70) / len(figure.layout.xaxis.tickvals)))
    elif (xaxis := figure.layout.xaxis).range and xaxis.ticktext:
        ticks, scale = sorted(zip(xaxis.tickvals, xaxis.ticktext, strict=True)), side / np.ptp(xaxis.range)
        roomy = [a for a, b in pairwise(ticks) if (b[0] - a[0]) * scale > 0.3 * _FONT * (len(a[1] + b[1]) + 1)]
        xaxis.tickvals, xaxis.ticktext = zip(*roomy, ticks[-1], strict=True)
    figure.update_xaxes(title_font_size=_FONT, title_standoff=4, ticklen=3)
    figure.update_yaxes(title_font_size=_FONT, title_standoff=4, ticklen=3)
    return figure.update_layout(
        width=width,
        height=top + side + axis + legend + 8 * bool(legend),
        margin={"l": 44, "r": 8, "t": top, "b": axis + legend + 8 * bool(legend)},
        font_size=_FONT,
        title={
            "text": title,
            "font": {"size": _FONT},
            "y": 1,
            "yref": "container",
            "yanchor": "top",
            "pad": {"t": 14 if lines > 1 else 4},
        },
        legend={"font": {"size": _FONT}, "x": -40 / side, "y": -axis / side, "yanchor": "top"},
    )


def _wrapped(label: str, letters: int) -> tuple[str, int]:
    lines = textwrap.wrap(html.unescape(label), letters, break_on_hyphens=False)
    return "<br>".join(map(plain, lines)), len(lines)
