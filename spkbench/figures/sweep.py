"""The development EER against a swept setting."""

from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from spkbench.figures.style import INK, curve_figure, key_entry, line_styles, plain, titled, translucent


def sweep_figure(table: pd.DataFrame, setting: str) -> go.Figure:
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
    traces: list[dict[str, Any]] = []
    styles = line_styles([curve["system"].iloc[0] for curve in curves])
    for number, (curve, line) in enumerate(zip(curves, styles, strict=True)):
        x, eer, low, high = (curve[name].to_numpy(float) for name in ("x", "eer_percent", "eer_low", "eer_high"))
        marks = [mark for mark in curve["marks"].iloc[0].split(", ") if not table["marks"].str.contains(mark).all()]
        name = plain(curve["curve"].iloc[0] + f" ({', '.join(marks)})" * bool(marks))
        shared = {"type": "scatter", "name": name, "legendgroup": str(number), "showlegend": False}
        fills = [line["color"] if chosen else translucent(INK, 0) for chosen in curve["chosen"]]
        marker = {"symbol": "circle", "size": 9, "color": fills, "line": {"color": line["color"], "width": 1.5}}
        band = {"x": np.r_[x, x[::-1]], "y": np.r_[low, high[::-1]], "mode": "none", "fill": "toself"}
        traces += [
            shared | band | {"fillcolor": translucent(line["color"], 0.08), "hoverinfo": "skip"},
            shared | {"x": x, "y": eer, "mode": "lines", "line": line, "showlegend": True, "hoverinfo": "skip"},
            shared | {"x": x, "y": eer, "mode": "markers", "marker": marker, "hovertemplate": "EER %{y:.2f} %"},
        ]
    keys = [
        key_entry("Chosen", marker={"symbol": "circle", "color": INK, "size": 8}),
        key_entry("95 % interval", marker={"symbol": "square", "color": translucent(INK, 0.2), "size": 13}),
    ]
    xaxis = {"title": {"text": plain(setting)}, "tickvals": places.tolist(), "ticktext": list(map(plain, ticks))}
    return curve_figure(
        traces + keys,
        titled("Sweep", [marks.split(", ") for marks in table["marks"]]),
        xaxis | {"range": _padded(places)},
        {"title": {"text": "EER (%)"}, "range": _padded(table[["eer_percent", "eer_low", "eer_high"]].to_numpy(float))},
    )


def _padded(values: np.ndarray) -> list[float]:
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    return [low - (margin := 0.05 * (high - low) or 0.5), high + margin]
