"""The EER against how much the calls differ."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from spkbench.analysis.table import marked
from spkbench.figures.frame import Spec, band, band_key, curve_figure, dots, key, line
from spkbench.figures.style import INK, colour_of, line_styles, plain

_APART = 0.12  # between the paper's points, in strength, since some are equal


def calls_figure(table: pd.DataFrame, title: str = "EER", paper: Mapping[str, float] | None = None) -> go.Figure:
    """Draw each system's EER against the strength of the calls, with the 95 % interval of the first.

    Parameters
    ----------
    table : DataFrame
        From `eer_by_strength`, with numbers as its `calls`.
    paper : mapping, optional
        Published EERs in per cent, by method. They are drawn around strength 1.
    """
    table = table.astype({"calls": float}).sort_values("calls", kind="stable")
    systems, traces = table["system"].unique().tolist(), list[Spec]()
    marks = {system: table["marks"][table["system"] == system].iloc[-1].split(", ") for system in systems}
    shared = [mark for mark in marks[systems[0]] if mark and all(mark in own for own in marks.values())]
    for system, look in zip(systems, line_styles(systems), strict=True):
        own_rows = table[table["system"] == system]
        x, eer, low, high = (own_rows[name].tolist() for name in ("calls", "eer_percent", "eer_low", "eer_high"))
        name = plain(marked(system, [mark for mark in marks[system] if mark and mark not in shared]))
        if not traces:
            traces.append(band(x, low, high, name, look["color"], showlegend=False))
        traces.append(line(x, eer, name, **look, hoverinfo="skip"))
        traces.append(dots(x, eer, name, look["color"], 6, showlegend=False, hovertemplate="EER %{y:.2f} %"))
    traces.append(band_key(shaded=True))
    if paper:
        places, colours = 1 + _APART * (np.arange(len(paper)) - (len(paper) - 1) / 2), list(map(colour_of, paper))
        own = {"rim": "white", "showlegend": False, "text": list(paper), "hovertemplate": "%{text} %{y} %"}
        traces.append(dots(places, list(paper.values()), "The paper", colours, 13, "diamond", **own))
        traces.append(key("The paper, on real calls", INK, 11, "diamond"))
    ticks, top = (
        table["calls"].unique(),
        np.nanmax([*table["eer_high"], *table["eer_percent"], *(paper or {}).values()]),
    )
    across = {
        "tickvals": ticks,
        "ticktext": [f"{each:g}" for each in ticks],
        "range": [ticks[0] - 0.1, ticks[-1] + 0.1],
    }
    return curve_figure(
        traces,
        marked(plain(title), shared),
        {"title": "How much the calls differ (strength)", **across},
        {"title": "EER (%)", "range": [0, 1.05 * top or 1]},
    )
