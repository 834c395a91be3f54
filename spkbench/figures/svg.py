"""Draw the figures of `style.curve_figure` without a browser, for pages that are read with scripts off.

Only what those use is understood: lines, filled shapes and a few markers on two linear axes with set ranges.
"""

import html
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import plotly.graph_objects as go

from spkbench.figures.style import FONT, GRID, INK

_SYMBOLS = {
    "circle": "m-4.5,0a4.5,4.5 0 1 0 9,0a4.5,4.5 0 1 0 -9,0",
    "diamond": "m-6,0l6,6l6,-6l-6,-6z",
    "square": "m-6,-6h12v12h-12z",
}


def to_svg(figure: go.Figure) -> str:
    """Draw a figure without a browser.

    Parameters
    ----------
    figure : plotly.graph_objects.Figure
        A DET, Tippett or Bayes error figure. Others are not understood.

    Returns
    -------
    str
        An `<svg>` element.

    Examples
    --------
    >>> to_svg(study.score("cosine").det())[:4]
    '<svg'
    """
    layout = figure.layout
    left, right = layout.margin.l, layout.width - layout.margin.r
    top, bottom = layout.margin.t, layout.height - layout.margin.b
    frame = f'x="{left}" y="{top}" width="{right - left}" height="{bottom - top}"'
    clip = f"frame{zlib.crc32(frame.encode())}"

    def across(values: Any) -> np.ndarray:
        return _scaled(values, layout.xaxis.range, left, right)

    def down(values: Any) -> np.ndarray:
        return _scaled(values, layout.yaxis.range, bottom, top)

    parts = [f'<clipPath id="{clip}"><rect {frame}/></clipPath>', _text(left, top - 16, layout.title.text, "start", 15)]
    for value, label in _ticks(layout.xaxis):
        parts += [
            f'<path d="M{across(value)},{top}V{bottom}" stroke="{GRID}"/>',
            _text(across(value), bottom + 18, label),
        ]
    for value, label in _ticks(layout.yaxis):
        parts += [f'<path d="M{left},{down(value)}H{right}" stroke="{GRID}"/>']
        parts += [_text(left - 7, down(value) + 4, label, "end")]
    parts += [
        f'<rect {frame} fill="none" stroke="{INK}"/>',
        _text((left + right) / 2, bottom + 42, layout.xaxis.title.text, size=14),
        f'<g transform="rotate(-90)">{_text(-(top + bottom) / 2, left - 46, layout.yaxis.title.text, size=14)}</g>',
    ]
    for trace in figure.data:
        drawn = _drawn(trace, across(trace.x), down(trace.y))
        parts.append(drawn if trace.mode == "markers" else f'<g clip-path="url(#{clip})">{drawn}</g>')
    for row, trace in enumerate(trace for trace in figure.data if trace.showlegend is not False):
        x, y = right + np.array([32] if trace.mode == "markers" else [12, 52]), top + 12 + 20 * row
        parts += [_drawn(trace, x, np.full(len(x), y)), _text(right + 58, y + 4, trace.name, "start", 12)]
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" role="img" width="{layout.width}" height="{layout.height}" '
        f'viewBox="0 0 {layout.width} {layout.height}" font-family="{FONT}" fill="{INK}">'
        f'<title>{_escaped(layout.title.text)}</title><rect width="100%" height="100%" fill="white"/>'
        f"{''.join(parts)}</svg>"
    )


def _scaled(values: Any, span: tuple[float, float], start: float, end: float) -> np.ndarray:
    return (start + (np.asarray(values, float) - span[0]) * (end - start) / (span[1] - span[0])).round(1)


def _ticks(axis: Any) -> Iterator[tuple[float, str]]:
    low, high = axis.range
    if axis.tickvals is not None:
        ticks = zip(axis.tickvals, axis.ticktext, strict=True)
        return ((value, label) for value, label in ticks if low - 1e-3 <= value <= high + 1e-3)
    steps = 10 ** np.floor(np.log10((high - low) / 8)) * np.array([1, 2, 5, 10])
    step = steps[steps >= (high - low) / 8][0]
    return ((n * step, f"{n * step:g}") for n in range(int(np.ceil(low / step)), int(high / step + 1e-9) + 1))


def _escaped(label: str) -> str:
    return html.escape(html.unescape(label))


def _text(x: Any, y: Any, label: str, anchor: str = "middle", size: int = 13) -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" font-size="{size}">{_escaped(label)}</text>'


def _drawn(trace: Any, x: np.ndarray, y: np.ndarray) -> str:
    if not (known := np.isfinite(x + y)).all():  # a gap, as between the two edges of a band
        return "".join(_drawn(trace, x[part], y[part]) for part in np.ma.clump_masked(np.ma.array(x, mask=known)))
    if trace.mode == "markers":
        marker = trace.marker
        symbols, colours = np.broadcast_to(marker.symbol, len(x)), np.broadcast_to(marker.color, len(x))
        return "".join(
            f'<path d="M{a},{b}{_SYMBOLS[symbol]}" fill="{colour}" stroke="{marker.line.color or "none"}"/>'
            for a, b, symbol, colour in zip(x, y, symbols, colours, strict=True)
        )
    line = trace.line
    step = {"hv": "H{0}V{1}", "vh": "V{1}H{0}"}.get(line.shape, "L{0},{1}")
    path = f"M{x[0]},{y[0]}" + "".join(map(step.format, x[1:].tolist(), y[1:].tolist()))
    if trace.fill == "toself":
        return f'<path d="{path}z" fill="{trace.fillcolor}"/>'
    dashes = "none" if line.dash in (None, "solid") else line.dash
    return (
        f'<path d="{path}" fill="none" stroke="{line.color}" stroke-width="{line.width}" stroke-dasharray="{dashes}"/>'
    )
