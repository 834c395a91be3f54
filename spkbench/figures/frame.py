"""The frame of a small figure, as a plain dict, which is quicker to make than a plotly figure."""

from collections.abc import Sequence
from typing import Any

from spkbench.figures.style import MODEBAR, TEMPLATE

Spec = dict[str, Any]
Curve = Any  # a `Result`, which draws itself with these figures and so cannot be imported here
_BELOW = {"orientation": "h", "x": 0, "xref": "container", "y": 0, "yref": "container", "yanchor": "bottom"}


def panel(
    traces: list[Spec],
    title: str,
    marks: Sequence[str],
    x: str | Spec,
    y: str | Spec,
    size: tuple[int, int] = (465, 400),
    **layout: Any,
) -> Spec:
    """An axis is its title, or a dict with a `title` among its settings. `marks` stand under the figure's title."""
    axes = [{"title": axis} if isinstance(axis, str) else axis for axis in (x, y)]
    xaxis, yaxis = (axis | {"title": {"text": axis["title"]}} for axis in axes)
    frame = {"template": TEMPLATE, "xaxis": xaxis, "yaxis": yaxis, "width": size[0], "height": size[1]}
    return {"data": traces, "layout": frame | {"modebar": MODEBAR} | heading(title, marks) | layout}


def heading(title: str, marks: Sequence[str]) -> Spec:
    subtitle = {"text": ", ".join(marks), "font": {"size": 11, "color": "#555555"}}
    return {
        "title": {"text": title, "subtitle": subtitle, "font": {"size": 14}, "x": 0, "xref": "paper"},
        "margin": {"l": 60, "r": 15, "t": 58, "b": 50},
        "legend": _BELOW | {"font": {"size": 11}, "tracegroupgap": 0},
    }
