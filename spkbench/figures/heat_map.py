"""The EER for each pair of an enrolment's and a test's condition."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from spkbench.figures.style import INK, MODEBAR, TEMPLATE, plain

_SCALE = [[0, "#F4F8FC"], [1, "#0B3D75"]]  # from light to dark, so it reads in grey too


def heat_map_figure(
    rates: pd.DataFrame, condition: str, system: str, limits: tuple[float, float], has_rows: bool
) -> go.Figure:
    """`rates` (enrolments, tests) are in per cent, and NaN where a pair has no EER. `limits` are the scale's ends."""
    values, (low, high) = rates.to_numpy(float), limits
    cells = [
        {"x": x, "y": y, "text": "none" if np.isnan(rate) else f"{rate:.1f}", "showarrow": False}
        | {"font": {"color": "white" if rate - low > 0.55 * (high - low) else INK}}
        for (y, x), rate in np.ndenumerate(values)
    ]

    def axis(labels: pd.Index, title: str) -> dict[str, object]:
        ticks = {"tickvals": list(range(len(labels))), "ticktext": list(map(plain, labels))}
        return ticks | {"title": {"text": plain(title)}, "showgrid": False, "ticks": ""}

    trace = {"type": "heatmap", "z": values, "zmin": low, "zmax": max(high, low + 0.01), "colorscale": _SCALE}
    layout = {
        "template": TEMPLATE,
        "modebar": MODEBAR,
        "title": {"text": plain(f"EER (%) of {system}"), "x": 0, "xref": "paper"},
        "xaxis": axis(rates.columns, "Test " * has_rows + condition),
        "yaxis": axis(rates.index, f"Enrolment {condition}") | {"autorange": "reversed", "visible": has_rows},
        "annotations": cells,
        "width": max(520, 170 + 48 * values.shape[1]),
        "height": max(120 + 48 * len(values), 200),
    }
    return go.Figure([trace | {"showscale": False, "xgap": 1, "ygap": 1, "hoverinfo": "skip"}], layout)
