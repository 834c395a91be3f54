"""The EER for each pair of an enrolment's and a test's condition."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from spkbench.figures.frame import named_columns, named_rows, panel
from spkbench.figures.style import INK, plain

_SCALE = [[0, "#F7FBFF"], [1, "#4A90C8"]]  # from light to dark, so it reads in grey too, but never too dark for ink


def heat_map_figure(
    rates: pd.DataFrame, condition: str, system: str, marks: list[str], limits: tuple[float, float], has_rows: bool
) -> go.Figure:
    """`rates` (enrolments, tests) are in per cent, and NaN where a pair has no EER. `limits` are the scale's ends."""
    values, (low, high) = rates.to_numpy(float), limits
    cells = {"type": "heatmap", "z": values, "zmin": low, "zmax": max(high, low + 0.01), "colorscale": _SCALE}
    cells |= {"text": np.where(np.isnan(values), "none", np.char.mod("%.1f", values)), "texttemplate": "%{text}"}
    cells |= {"showscale": False, "xgap": 1, "ygap": 1, "hoverinfo": "skip", "textfont": {"color": INK}}
    room = max(48, 420 / values.shape[1])
    x, below = named_columns(list(map(plain, rates.columns)), room, 13)
    y, left, row = named_rows(list(map(plain, rates.index)), 24, 13)
    x |= {"title": plain(f"Test {condition}" if has_rows else condition), "ticks": ""}
    y |= {"title": plain(f"Enrolment {condition}"), "ticks": "", "autorange": "reversed", "visible": has_rows}
    size = 75 + left + room * values.shape[1], 110 + below + max(row, 48) * len(values)
    return go.Figure(panel([cells], plain(f"EER (%) of {system}"), marks, x, y, size))
