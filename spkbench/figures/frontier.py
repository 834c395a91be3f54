"""Error against size, and the steps that lead to a system."""

from typing import Any

import numpy as np
import plotly.graph_objects as go

from spkbench.analysis.table import marked
from spkbench.figures.frame import Spec, dots, line, panel
from spkbench.figures.intervals import IntervalRow, interval_figure
from spkbench.figures.style import INK, METHOD_COLOURS, METHOD_NAMES, colour_of, plain, translucent

_SYMBOLS = ("circle", "square", "diamond", "triangle-up", "triangle-down", "x", "cross")
_OF_A_SYSTEM = ("transductive", "pretrained")  # marks for the legend; the others hold for the whole plot
_LEAST_PERCENT = 0.05  # where a logarithmic axis shows an EER of zero


def frontier_figure(frontier: Any) -> go.Figure:
    """Draw every result with its 95 % interval, and the steps of the lowest EER in so many bytes or fewer.

    Parameters
    ----------
    frontier : Frontier

    Examples
    --------
    >>> from spkbench.analysis.frontier import Frontier
    >>> lines = {"pca": [study.score("pca:2+cosine"), study.score("pca:4+cosine")]}
    >>> figure = frontier_figure(Frontier(study, "evaluation", lines))
    """
    return go.Figure(frontier_spec(frontier))


def frontier_spec(frontier: Any, budget: int | None = None) -> Spec:
    """With a `budget` of bytes, that and its winner are marked."""
    leaders, results = frontier.leaders, [result for own in frontier.lines.values() for result in own if result.bytes]
    lengths, errors = [each.bytes for each in leaders], _percent([each.eer for each in leaders])
    longest = max(each.bytes for each in results)
    traces = [
        line(
            [*lengths, 1.25 * longest], [*errors, errors[-1]], "frontier", translucent(INK, 0.16), width=7, shape="hv"
        ),
        dots(lengths, errors, "on the frontier", INK, 19, "circle-open", hoverinfo="skip"),
    ]
    for number, (name, own) in enumerate(frontier.lines.items()):
        own = [each for each in own if each.bytes]
        if not own:
            continue
        colour = METHOD_COLOURS["plda"] if "PLDA" in name else colour_of(own[-1].system)
        eers, (lows, highs) = _percent([each.eer for each in own]), _percent([each.eer_interval for each in own]).T
        bars = {"array": highs - eers, "arrayminus": eers - lows, "color": translucent(colour, 0.35), "width": 0}
        named = name in ("best", "compact")
        marker = {"symbol": "star" if named else _SYMBOLS[number % len(_SYMBOLS)], "size": 13 if named else 8}
        earned = [mark for mark in _OF_A_SYSTEM if any(mark in each.marks for each in own)]
        label = marked(METHOD_NAMES.get(name, name), earned)
        look: Spec = {
            "mode": "lines+markers",
            "marker": marker,
            "error_y": bars,
            "text": [plain(each.system) for each in own],
        }
        dash = "dot" if "bytes:" in own[-1].system else "solid"
        traces.append(line([each.bytes for each in own], eers, plain(label), colour, dash, 1.5, **look))
    marks = [mark for mark in results[0].marks if mark not in _OF_A_SYSTEM]
    x: Spec = {
        "title": "Bytes of a speaker's vector",
        "type": "log",
        "tickvals": [2**p for p in range(0, 21, 1 if longest < 256 * lengths[0] else 2)],
    }
    y: Spec = {"title": "EER (%)", "type": "log", "tickvals": [m * 10.0**p for p in range(-1, 2) for m in (1, 2, 3, 5)]}
    # With few speakers the bars are so long that they would press all the points into one line.
    points, ends = _percent([each.eer for each in results]), _percent([each.eer_interval for each in results])
    lowest, highest = np.fmax(ends.min(), points.min() / 2), np.fmin(ends.max(), 1.5 * points.max())
    y["range"] = np.log10([lowest / 1.1, highest * 1.1]).tolist()
    layout = {"legend": {"font": {"size": 11}}, "margin": {"l": 60, "r": 160, "t": 58, "b": 50}}
    if budget:
        winner = frontier.winner(budget)
        traces.append(line([budget] * 2, [lowest / 1.1, highest * 1.1], "budget", INK, "dot", 1, hoverinfo="skip"))
        traces.append(dots([winner.bytes], _percent([winner.eer]), "its winner", INK, 27, "square-open"))
    return panel(traces, "Error against size", marks, x | {"tickformat": ","}, y, (860, 500), **layout)


def _percent(rates: list) -> np.ndarray:
    return np.maximum(100 * np.array(rates), _LEAST_PERCENT)


def differences_figure(comparison: Any) -> go.Figure:
    """Draw each result's paired difference from the first. A hollow point's interval holds zero.

    Parameters
    ----------
    comparison : Comparison

    Examples
    --------
    >>> figure = differences_figure(study.compare("svm", "lda:4+svm"))
    """
    first, others = comparison[0], range(1, len(comparison))
    spans = [_span(comparison, n, 0, colour_of(comparison[n].system.removeprefix("encoder+"))) for n in others]
    title = f"Against {first.system}, at {100 * first.eer:.2f} %"
    return interval_figure(spans, title, first.marks, "Change in EER (points)")


def _span(comparison: Any, number: int, reference: int, colour: str) -> IntervalRow:
    change = comparison.difference(number, reference)
    value, low, high = (100 * end for end in change)
    label = f"{comparison[number].system}: {100 * comparison[number].eer:.2f} %"
    return IntervalRow(label, value, low, high, colour, not change.excludes_zero)


def steps_figure(steps: Any) -> go.Figure:
    """Draw each result's paired difference from the one before it. A hollow point's interval holds zero.

    Parameters
    ----------
    steps : Comparison
        As from `build_up`.

    Examples
    --------
    >>> figure = steps_figure(study.compare("cosine", "lda:4+cosine", "lda:4+cosine+zt"))
    """
    spans = [_span(steps, number, number - 1, METHOD_COLOURS["best"]) for number in range(1, len(steps))]
    title = f"From {100 * steps[0].eer:.2f} %, a stage at a time"
    return interval_figure(spans, title, steps[0].marks, "Change in EER from the step before (points)")
