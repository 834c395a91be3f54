"""Figures that show whether log-likelihood ratios can be taken at their word."""

import math
from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go

from spkbench.analysis.table import marked, shared_marks
from spkbench.errors import InputError
from spkbench.figures.frame import Curve, Spec, curve_figure, guide, line
from spkbench.figures.style import INK, line_styles, plain, translucent
from spkbench.metrics import bayes_errors


def tippett_figure(results: Sequence[Curve]) -> go.Figure:
    """For each calibrated result, the share of target trials at or below each ratio and of non-targets at or above it.

    Where the curves cross zero they give the rates of misleading evidence.

    Parameters
    ----------
    results : sequence of Result
        Those that are not calibrated are left out.
    """
    styled = _calibrated(results)
    traces: list[Spec] = []
    for result, look in styled:
        for target in (True, False):
            ratios = np.sort(result.seed_scores[:, result.trials.target == target], axis=None) / math.log(10)
            x = np.union1d(np.linspace(ratios[0], ratios[-1], 200), ratios[:: len(ratios) // 200 + 1])
            counts = np.searchsorted(ratios, x, "right") if target else len(ratios) - np.searchsorted(ratios, x)
            kind, side, shape = ("targets", "below", "hv") if target else ("non-targets", "above", "vh")
            hover = f"%{{y:.3g}} % of {kind} at or {side} %{{x:.2f}}"
            points = np.array([x, 100 * counts / len(ratios)], np.float32)
            traces.append(line(*points, **look, shape=shape, showlegend=target, hovertemplate=hover))
    span = [min(-1, *(float(trace["x"][0]) for trace in traces)), max(1, *(float(trace["x"][-1]) for trace in traces))]
    return curve_figure(
        [*traces, guide([0, 0], [0, 100])],
        marked("Tippett plot", shared_marks([result.marks for result, _ in styled])),
        {"title": "log₁₀ likelihood ratio", "range": [span[0] - 0.15, span[1] + 0.15]},
        {"title": "Non-targets above (falling), targets below (rising) (%)", "range": [0, 100]},
    )


def bayes_error_figure(results: Sequence[Curve]) -> go.Figure:
    """For each calibrated result, the normalised cost of its decisions by prior, and that of the best threshold.

    The gap between the two is lost to calibration. Above 1, the scores do more harm than deciding by the prior.

    Parameters
    ----------
    results : sequence of Result
        Those that are not calibrated are left out.
    """
    styled = _calibrated(results)
    x = np.linspace(-3, 3, 241)
    traces = []
    for result, look in styled:
        by_seed = [bayes_errors(scores, result.trials.target, x * math.log(10)) for scores in result.seed_scores]
        actual, least = np.mean(by_seed, axis=0).astype(np.float32)
        faint = look | {"color": translucent(look["color"], 0.3), "width": 4, "showlegend": False}
        for kind, y, style in (("Actual", actual, look), ("Least", least, faint)):
            traces.append(line(x.astype(np.float32), y, **style, hovertemplate=f"{kind} cost %{{y:.3f}} at %{{x:.2f}}"))
    best = line([None], [None], "With the best threshold", translucent(INK, 0.3), width=4)
    return curve_figure(
        [*traces, best, guide([-3, 3], [1, 1], "By the prior alone")],
        marked("Normalised Bayes error", shared_marks([result.marks for result, _ in styled])),
        {"title": "log₁₀ prior odds of a target", "range": [-3, 3]},
        {"title": "Normalised DCF", "range": [0, 1.2]},
    )


def _calibrated(results: Sequence[Curve]) -> list[tuple[Curve, Spec]]:
    """Each calibrated result, with its name and the line that it has in the DET figure of the same results."""
    styled = [
        (result, look | {"name": f"{plain(result.label)}: Cllr {result.cllr:.3f}", "legendgroup": str(number)})
        for number, (result, look) in enumerate(zip(results, line_styles([r.system for r in results]), strict=True))
        if result.calibrated
    ]
    if not styled:
        raise InputError("This figure reads scores as log-likelihood ratios, and no result is calibrated.")
    return styled
