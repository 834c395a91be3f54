"""The development EER against a swept setting."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from spkbench.analysis.table import marked, shared_marks
from spkbench.figures.frame import Spec, band, band_key, curve_figure, dots, key, line
from spkbench.figures.style import INK, line_styles, plain, translucent


def sweep_figure(table: pd.DataFrame, setting: str, title: str = "Sweep") -> go.Figure:
    """A line for each value of `curve` among the rows of a sweep's table that vary `setting`."""
    table = table[table["setting"] == setting]
    ticks = table["value"].drop_duplicates()
    places = pd.to_numeric(ticks, errors="coerce").to_numpy(float)
    if not np.isfinite(places).all():
        places = np.arange(len(ticks), dtype=float)
    elif 0 < 4 * places.min() <= places.max():
        places = np.log2(places)
    table = table.assign(x=table["value"].map(dict(zip(ticks, places, strict=True))))
    curves = [curve.sort_values("x") for _, curve in table.groupby(["sweep", "curve"], sort=False)]
    shared, shaded = shared_marks([marks.split(", ") for marks in table["marks"]]), len(curves) == 1
    traces: list[Spec] = []
    styles = line_styles([curve["system"].iloc[0] for curve in curves])
    for number, (curve, look) in enumerate(zip(curves, styles, strict=True)):
        x, eer, low, high = (curve[name].to_numpy(float) for name in ("x", "eer_percent", "eer_low", "eer_high"))
        marks = [mark for mark in curve["marks"].iloc[0].split(", ") if mark not in shared]
        name, colour = plain(marked(curve["curve"].iloc[0], marks)), look["color"]
        own: Spec = {"legendgroup": str(number), "showlegend": False}
        fills = [colour if chosen else translucent(INK, 0) for chosen in curve["chosen"]]
        traces += [
            band(x, low, high, name, colour, shaded, dash=look["dash"], **own),
            line(x, eer, name, **look, legendgroup=str(number), hoverinfo="skip"),
            dots(x, eer, name, fills, 9, rim=colour, hovertemplate="EER %{y:.2f} %", **own),
        ]
    return curve_figure(
        [*traces, key("Chosen", INK, 8), band_key(shaded)],
        marked(title, shared),
        {"title": plain(setting), "tickvals": places, "ticktext": list(map(plain, ticks)), "range": _padded(places)},
        {"title": "EER (%)", "range": _padded(table[["eer_percent", "eer_low", "eer_high"]].to_numpy(float))},
    )


def _padded(values: np.ndarray) -> list[float]:
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    return [low - (margin := 0.05 * (high - low) or 0.5), high + margin]
