"""Figures that show whether log-likelihood ratios can be taken at their word."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

from spkbench.errors import InputError
from spkbench.figures.frame import Curve
from spkbench.figures.style import INK, curve_figure, key_entry, line_styles, plain, titled, translucent
from spkbench.metrics import bayes_errors

_GUIDE = {"type": "scatter", "mode": "lines", "hoverinfo": "skip", "line": {"color": "#999999", "width": 1}}


def tippett_figure(results: Sequence[Curve]) -> go.Figure:
    """For each calibrated result, the share of target trials at or below each ratio and of non-targets at or above it.

    Where the curves cross zero they give the rates of misleading evidence.

    Parameters
    ----------
    results : sequence of Result
        Those that are not calibrated are left out.

    Returns
    -------
    plotly.graph_objects.Figure
    """
    styled = _calibrated(results)
    traces: list[dict[str, Any]] = []
    for result, shared, line in styled:
        for target in (True, False):
            ratios = np.sort(result.seed_scores[:, result.trials.target == target], axis=None) / math.log(10)
            x = np.union1d(np.linspace(ratios[0], ratios[-1], 200), ratios[:: len(ratios) // 200 + 1])
            counts = np.searchsorted(ratios, x, "right") if target else len(ratios) - np.searchsorted(ratios, x)
            kind, side = ("targets", "below") if target else ("non-targets", "above")
            traces.append(
                shared
                | {"x": x.astype(np.float32), "y": (100 * counts / len(ratios)).astype(np.float32)}
                | {"line": line | {"shape": "hv" if target else "vh"}, "showlegend": target}
                | {"hovertemplate": f"%{{y:.3g}} % of {kind} at or {side} %{{x:.2f}}"}
            )
    span = [min(-1, *(float(trace["x"][0]) for trace in traces)), max(1, *(float(trace["x"][-1]) for trace in traces))]
    return curve_figure(
        [*traces, _GUIDE | {"x": [0, 0], "y": [0, 100], "showlegend": False}],
        titled("Tippett plot", [result.marks for result, _, _ in styled]),
        {"title": {"text": "log₁₀ likelihood ratio"}, "range": [span[0] - 0.15, span[1] + 0.15]},
        {"title": {"text": "Non-targets above (falling), targets below (rising) (%)"}, "range": [0, 100]},
    )


def bayes_error_figure(results: Sequence[Curve]) -> go.Figure:
    """For each calibrated result, the normalised cost of its decisions by prior, and that of the best threshold.

    The gap between the two is lost to calibration. Above 1, the scores do more harm than deciding by the prior.

    Parameters
    ----------
    results : sequence of Result
        Those that are not calibrated are left out.

    Returns
    -------
    plotly.graph_objects.Figure
    """
    styled = _calibrated(results)
    x = np.linspace(-3, 3, 241)
    traces = []
    for result, shared, line in styled:
        by_seed = [bayes_errors(scores, result.trials.target, x * math.log(10)) for scores in result.seed_scores]
        actual, least = np.mean(by_seed, axis=0)
        faint = line | {"color": translucent(line["color"], 0.3), "width": 4}
        for kind, y, style in (("Actual", actual, line), ("Least", least, faint)):
            traces.append(
                shared
                | {"x": x.astype(np.float32), "y": y.astype(np.float32), "line": style, "showlegend": y is actual}
                | {"hovertemplate": f"{kind} cost %{{y:.3f}} at %{{x:.2f}}"}
            )
    keys = [
        key_entry("With the best threshold", line={"color": translucent(INK, 0.3), "width": 4}),
        _GUIDE | {"x": [-3, 3], "y": [1, 1], "name": "By the prior alone"},
    ]
    return curve_figure(
        [*traces, *keys],
        titled("Normalised Bayes error", [result.marks for result, _, _ in styled]),
        {"title": {"text": "log₁₀ prior odds of a target"}, "range": [-3, 3]},
        {"title": {"text": "Normalised DCF"}, "range": [0, 1.2]},
    )


def _calibrated(results: Sequence[Curve]) -> list[tuple[Curve, dict[str, Any], dict[str, Any]]]:
    """Each calibrated result, what its traces share, and the line that it has in the DET figure of the same results."""
    styled = []
    for number, (result, line) in enumerate(zip(results, line_styles([r.system for r in results]), strict=True)):
        if result.calibrated:
            name = f"{plain(result.label)}: Cllr {result.cllr:.3f}"
            styled.append(
                (result, {"type": "scatter", "mode": "lines", "name": name, "legendgroup": str(number)}, line)
            )
    if not styled:
        raise InputError("This figure reads scores as log-likelihood ratios, and no result is calibrated.")
    return styled
