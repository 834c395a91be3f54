"""The look that all figures share."""

import html
import re
import zlib
from collections import Counter
from collections.abc import Sequence
from typing import Any

import plotly.graph_objects as go

# The papers' methods take Okabe and Ito's palette and most others Paul Tol's, both made for colour-blind readers.
METHOD_COLOURS = {
    "baseline": "#000000",
    "pca": "#E69F00",
    "lda": "#CC79A7",
    "gib": "#0072B2",
    "isomap": "#009E73",
    "laplacian": "#D55E00",
    "random": "#999999",
    "nap": "#8E6BE8",
    "wccn": "#999933",
    "ivector": "#332288",
    "plda": "#44AA99",
    "gmm": "#663333",
    "encoder": "#AA4499",
    "best": "#882255",
    "compact": "#117733",
}
OTHER_COLOURS = ("#4477AA", "#EE6677", "#228833", "#CCBB44", "#AA3377", "#66CCEE", "#555555")
# Dash and gap lengths, in the one notation that plotly and SVG share.
DASHES = ("solid", "9px,4px", "2px,3px", "9px,3px,2px,3px", "16px,5px", "14px,3px,2px,3px,2px,3px", "5px,7px")
FONT = "Helvetica, Arial, sans-serif"
INK, GRID = "#222222", "#E4E4E4"

# Stages that score or normalise, and so leave the method what it was.
_PLAIN_STAGES = {"ubm", "augment", "map", "lnorm", "svm", "distance", "cosine", "z", "t", "zt", "s", "as", "calibrate"}

# plotly's "Share chart" button would upload a figure, speakers' names and all. A layout's own setting goes with the
# figure to whatever draws it, and the config covers figures that users made themselves.
MODEBAR = {"remove": ["sendChartToCloud"]}
CONFIG = {"displaylogo": False, "showSendToCloud": False, "toImageButtonOptions": {"format": "svg"}}

_AXIS = {
    "showline": True,
    "mirror": True,
    "linecolor": INK,
    "gridcolor": GRID,
    "ticks": "outside",
    "zeroline": False,
    "automargin": True,
    "title": {"standoff": 10},
}
TEMPLATE: dict[str, Any] = {
    "layout": {
        "font": {"family": FONT, "size": 13, "color": INK},
        "paper_bgcolor": "white",
        "plot_bgcolor": "white",
        "colorway": list(OTHER_COLOURS),
        "xaxis": _AXIS,
        "yaxis": _AXIS,
        "title": {"font": {"size": 15}},
        "legend": {"font": {"size": 12}},
        "hovermode": "closest",
        "modebar": MODEBAR,
        "hoverlabel": {"namelength": -1},
        "margin": {"l": 70, "r": 20, "t": 45, "b": 55},
    }
}


def method_of(system: str) -> str:
    """The stage that gives a system its colour: the first that does more than score, or else "baseline"."""
    stages = (re.split(r"[:,]", stage)[0].strip().lower() for stage in system.split("+"))
    return next((stage for stage in stages if stage not in _PLAIN_STAGES), "baseline")


def colour_of(system: str) -> str:
    """Give a system's colour, which is the same for its method in every figure, users' own methods included.

    Parameters
    ----------
    system : str
        Its name, such as "lda:30+svm".

    Returns
    -------
    str
        Such as "#CC79A7".
    """
    method = method_of(system)
    return METHOD_COLOURS.get(method) or OTHER_COLOURS[zlib.crc32(method.encode(errors="replace")) % len(OTHER_COLOURS)]


def line_styles(systems: Sequence[str]) -> list[dict[str, Any]]:
    """A plotly `line` for each system. Those of one colour differ by dash, and then by width."""
    seen: Counter[str] = Counter()
    styles = []
    for colour in map(colour_of, systems):
        rounds, dash = divmod(seen[colour], len(DASHES))
        styles.append({"color": colour, "dash": DASHES[dash], "width": 2 + 1.5 * rounds})
        seen[colour] += 1
    return styles


def translucent(colour: str, opacity: float) -> str:
    red, green, blue = bytes.fromhex(colour[1:])
    return f"rgba({red},{green},{blue},{opacity})"


def plain(text: str) -> str:
    """Users' text as a plotly label, in which it can be neither markup, a formula nor a template."""
    return html.escape(text, quote=False).replace("$", "&#36;").replace("%{", "&#37;{")


def titled(title: str, marks: Sequence[Sequence[str]]) -> str:
    """The title with the marks that every curve bears, so that they outlive a cropped legend."""
    shared = [mark for mark in marks[0] if all(mark in each for each in marks)]
    return f"{title} ({', '.join(shared)})" if shared else title


def key_entry(name: str, **look: Any) -> dict[str, Any]:
    """A trace that only explains a symbol in the legend."""
    mode = "markers" if "marker" in look else "lines"
    return {"type": "scatter", "x": [None], "y": [None], "mode": mode, "name": name, **look}


def curve_figure(traces: list[dict[str, Any]], title: str, xaxis: dict[str, Any], yaxis: dict[str, Any]) -> go.Figure:
    """A square plot, with room on its right for the legend."""
    names = [html.unescape(trace["name"]) for trace in traces if trace.get("showlegend", True)]
    side, legend = 440, 80 + round(6.4 * max(map(len, names)))
    layout = {
        "template": TEMPLATE,
        "modebar": MODEBAR,
        "title": {"text": title, "x": 0, "xref": "paper"},
        "xaxis": xaxis,
        "yaxis": yaxis,
        "width": 70 + side + legend,
        "height": 45 + max(side, 20 * len(names)) + 55,
        "margin": {"l": 70, "r": legend, "t": 45, "b": 55},
        "showlegend": True,
        "legend": {"tracegroupgap": 0, "itemwidth": 40},
    }
    return go.Figure(traces, layout)
