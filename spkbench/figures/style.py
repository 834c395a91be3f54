"""The look that all figures share."""

import html
import re
import zlib
from collections import Counter
from collections.abc import Sequence
from typing import Any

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
INK, GRID, FAINT = "#222222", "#E4E4E4", "#B8B8B8"
METHOD_NAMES = {"pca": "PCA", "lda": "LDA", "gib": "GIB", "isomap": "Isomap", "laplacian": "Laplacian"}
# Okabe and Ito's colours, less the yellow that white hides. Shapes repeat the distinction for print.
GROUP_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
GROUP_SYMBOLS = ("circle", "square", "diamond")
DIVERGING = [[0, "#2166AC"], [0.5, "#FFFFFF"], [1, "#B2182B"]]
_LETTER = r"(?>(?:<\w[^>]*>)*(?:&#?\w+;|.)(?:</\w+>)*)"  # of a plotly label, with any markup around it

# Stages that score or normalise. A system's method is its first stage that does more.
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
    stages = (re.split(r"[:,]", stage)[0].strip().lower() for stage in system.split("+"))
    method = next((stage for stage in stages if stage not in _PLAIN_STAGES), "baseline")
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


def wrapped(label: str, letters: int) -> list[str]:
    """A plotly label in lines, which end after a word or a stage if they can. Earlier such breaks are undone."""
    line = "|".join(rf"{_LETTER}{{1,{letters}}}{end}" for end in ("(?:(?<=[ +])(?!%)|$)", "(?<=[,_-])", ""))
    parts = re.sub("(?<=[ +,_-])<br>", "", label).split("<br>")
    return [each for part in parts for each in re.findall(line, part) or [""]]


def text_width(labels: Sequence[str], font: float) -> float:
    """Of the longest of some plotly labels, roughly, in pixels."""
    return 0.54 * font * max((len(re.findall(_LETTER, label)) for label in labels), default=0)
