"""The frame of a figure and the traces in it, as plain dicts, which are quicker to make than plotly's objects."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

from spkbench.figures.style import INK, MODEBAR, TEMPLATE, text_width, translucent, wrapped

Spec = dict[str, Any]
Curve = Any  # a `Result`, which draws itself with these figures and so cannot be imported here
_BELOW = {"orientation": "h", "x": 0, "xref": "container", "y": 0, "yref": "container", "yanchor": "bottom"}


def panel(
    traces: list[Spec],
    title: str,
    marks: Sequence[str],
    x: str | Spec,
    y: str | Spec,
    size: tuple[float, float] = (465, 400),
    **layout: Any,
) -> Spec:
    """An axis is its title, or a dict with a `title` among its settings. `marks` stand under the figure's title."""
    xaxis, yaxis = (axis(each) if isinstance(each, str) else axis(**each) for each in (x, y))
    subtitle = {"text": ", ".join(marks), "font": {"size": 11, "color": "#555555"}}
    frame = {
        "template": TEMPLATE,
        "modebar": MODEBAR,
        "title": {"text": title, "subtitle": subtitle, "font": {"size": 14}, "x": 0, "xref": "paper"},
        "xaxis": xaxis,
        "yaxis": yaxis,
        "width": round(size[0]),
        "height": round(size[1]),
        "margin": {"l": 60, "r": 15, "t": 58, "b": 50},
        "legend": _BELOW | {"font": {"size": 11}, "tracegroupgap": 0},
    }
    return {"data": traces, "layout": frame | layout}


def curve_figure(traces: list[Spec], title: str, x: str | Spec, y: str | Spec) -> go.Figure:
    """A square `panel` with the legend on its right, which `to_svg` can draw too."""
    names = [trace["name"] for trace in traces if trace.get("showlegend", True)]
    side, legend = 440, 80 + text_width(names, 12)
    size, margin = (70 + side + legend, 100 + max(side, 20 * len(names))), {"l": 70, "r": legend, "t": 45, "b": 55}
    key = {"tracegroupgap": 0, "itemwidth": 40}
    return go.Figure(panel(traces, title, [], x, y, size, margin=margin, showlegend=True, legend=key))


def axis(title: str, **look: Any) -> Spec:
    """As plotly takes it."""
    return {"title": {"text": title}, **look}


def named_rows(labels: Sequence[str], letters: int, font: float) -> tuple[Spec, float, float]:
    """An axis with a plotly label for each row. Also the width of the labels and the height of a row, in pixels."""
    lines = [wrapped(label, letters) for label in labels]
    width, most = text_width([line for own in lines for line in own], font), max(map(len, lines), default=1)
    return _named(lines), width, font * (1 + 1.3 * most)


def named_columns(labels: Sequence[str], room: float, font: float) -> tuple[Spec, float]:
    """An axis with a label for each column, upright if a word is wider than `room`. Also the labels' height."""
    if text_width([word for label in labels for word in label.replace("<br>", " ").split()], font) > room:
        lines = [wrapped(label, 1000) for label in labels]
        return _named(lines) | {"tickangle": -90}, text_width([line for own in lines for line in own], font)
    lines = [wrapped(label, int(room / text_width(["x"], font)) + 1) for label in labels]
    return _named(lines) | {"tickangle": 0}, 1.3 * font * max(map(len, lines))


def _named(lines: list[list[str]]) -> Spec:
    ticks = {"tickvals": list(range(len(lines))), "ticktext": ["<br>".join(own) for own in lines]}
    return ticks | {"showgrid": False, "ticklabeloverflow": "allow"}


def xy(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return points[:, 0], points[:, 1]


def line(x: Any, y: Any, name: str, color: str, dash: str = "solid", width: float = 2, **trace: Any) -> Spec:
    look = {"color": color, "dash": dash, "width": width, "shape": trace.pop("shape", "linear")}
    return {"type": "scatter", "mode": "lines", "x": x, "y": y, "name": name, "line": look} | trace


def dots(x: Any, y: Any, name: str, color: Any, size: Any = 7, symbol: Any = "circle", **trace: Any) -> Spec:
    """A `rim` is the colour of each dot's outline, for dots that may be hollow."""
    look = {"color": color, "size": size, "symbol": symbol}
    if rim := trace.pop("rim", None):
        look["line"] = {"color": rim, "width": 1.5}
    return {"type": "scatter", "mode": "markers", "x": x, "y": y, "name": name, "marker": look} | trace


def key(name: str, color: str, size: float, symbol: str = "circle") -> Spec:
    """A trace that only explains a symbol in the legend."""
    return dots([None], [None], name, color, size, symbol)


def guide(x: Any, y: Any, name: str = "") -> Spec:
    """A thin grey line to read the data against."""
    return line(x, y, name, "#999999", width=1, hoverinfo="skip", showlegend=bool(name))


def band(x: Any, low: Any, high: Any, name: str, color: str, shaded: bool = True, **trace: Any) -> Spec:
    """An interval around a curve. Several are drawn by their edges, since their shades would hide the curves."""
    if shaded:
        shade: Spec = {"mode": "none", "fill": "toself", "fillcolor": translucent(color, 0.15), "hoverinfo": "skip"}
        return line(np.r_[x, x[::-1]], np.r_[low, high[::-1]], name, color, **shade, **trace)
    gap = np.float32("nan")
    return line(np.r_[x, gap, x], np.r_[low, gap, high], name, color, width=0.75, hoverinfo="skip", **trace)


def band_key(shaded: bool) -> Spec:
    return (
        key("95 % interval", translucent(INK, 0.2), 13, "square") if shaded else guide([None], [None], "95 % interval")
    )


def upright(x: float, label: str = "", most: float = np.inf) -> Spec:
    """A shape that marks a value on an axis that ends at `most`, labelled on the side with more room."""
    side = "right" if x > most / 2 else "left"
    text = {"text": f" {label} ", "textposition": "end", "textangle": 0, "xanchor": side, "yanchor": "top"}
    look = {"line": {"color": INK, "width": 1, "dash": "dot"}, "label": text | {"font": {"size": 11}}}
    return {"type": "line", "x0": x, "x1": x, "y0": 0, "y1": 1, "yref": "paper"} | look


def on_axes(number: int, trace: Spec) -> Spec:
    """On `xaxis2` and `yaxis2`, for a `number` of 2."""
    return trace | {"xaxis": f"x{number}", "yaxis": f"y{number}"}


def histogram(values: np.ndarray, edges: np.ndarray, name: str, color: str) -> Spec:
    """A density, counted here so that the figure stays light however many values there are."""
    density = np.histogram(values, edges)[0] / len(values) / np.diff(edges).clip(1e-12)
    shade = translucent(color, 0.15)
    return line(edges, np.append(density, density[-1]), name, color, shape="hv", fill="tozeroy", fillcolor=shade)
