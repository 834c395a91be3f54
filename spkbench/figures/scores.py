"""The two distributions of scores behind a DET curve."""

import numpy as np
import plotly.graph_objects as go

from spkbench.figures.frame import Curve, histogram, panel
from spkbench.figures.style import GROUP_COLOURS, plain


def scores_figure(result: Curve) -> go.Figure:
    """Draw the densities of the target and the non-target scores.

    Parameters
    ----------
    result : Result

    Examples
    --------
    >>> figure = scores_figure(study.score("distance"))
    """
    scores, target = result.scores, result.trials.target
    edges = np.linspace(np.quantile(scores, 0.0005), scores.max(), 61)
    traces = [
        histogram(scores[target], edges, "Same speaker", GROUP_COLOURS[0]),
        histogram(scores[~target], edges, "Different speakers", GROUP_COLOURS[1]),
    ]
    y = {"title": "Density", "rangemode": "tozero"}
    return go.Figure(panel(traces, f"Scores of {plain(result.system)}", result.marks, "Score", y, (800, 350)))
