"""The detection error trade-off, on axes where normally distributed scores give a straight line."""

from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go
from scipy.special import ndtr

from spkbench.analysis.table import marked, shared_marks
from spkbench.errors import InputError
from spkbench.figures.frame import Curve, Spec, band, band_key, curve_figure, dots, guide, key, line
from spkbench.figures.style import INK, line_styles, plain
from spkbench.metrics import Roc, deviate

_TICKS_PERCENT = np.array([0.0001, 0.001, 0.01, 0.1, 0.5, 1, 2, 5, 10, 20, 40, 60, 80, 90, 95, 99, 99.9])
_FEWER_TICKS = np.array([0.0001, 0.01, 0.1, 1, 5, 20, 50, 80, 95, 99, 99.9])  # on long axes, where those would touch
# Steps of about two pixels along the curve; corners closer than that are dropped.
_POSITIONS = np.arange(-9, 9, 0.025)
_HOVER = "False alarms %{customdata[0]:.3g} %<br>Misses %{customdata[1]:.3g} %"


def det_figure(
    results: Sequence[Curve],
    *,
    band: bool = False,
    limits: tuple[float, float] | None = None,
    title: str = "DET curves",
    marks: Sequence[str] = (),
) -> go.Figure:
    """A curve for each result, with a circle at its EER and a diamond at its minDCF.

    Parameters
    ----------
    results : sequence of Result
    band : bool
        Show the 95 % interval of the miss rate: shaded for one result, and by its edges for several.
    limits : (float, float), optional
        The least and greatest rate on both axes, as fractions. Fix them to keep the axes still while a slider moves.
    marks : sequence of str
        For the title, beside those that all the results bear.

    Examples
    --------
    >>> figure = det_figure([study.score("svm"), study.score("cosine")], band=True)
    """
    if not len(results):
        raise InputError("A DET figure needs at least one result.")
    names = [f"{plain(result.label)}: {100 * result.eer:.2f} %" for result in results]
    traces, x, y = det_parts(results, names, band, limits)
    costs = {result.costs for result in results}
    traces += [key("EER", INK, 8), key(f"minDCF ({costs.pop()})" if len(costs) == 1 else "minDCF", INK, 9, "diamond")]
    if band:
        traces.append(band_key(len(results) == 1))
    marks = list(dict.fromkeys([*shared_marks([result.marks for result in results]), *marks]))
    return curve_figure(traces, plain(marked(title, marks)), x, y)


def det_parts(
    results: Sequence[Curve], names: list[str], banded: bool = False, limits: tuple[float, float] | None = None
) -> tuple[list[Spec], Spec, Spec]:
    """The traces, which start with a curve under each name, and the two axes."""
    low, high = limits or _limits(results)
    if not 0 < low < high < 1:
        raise InputError(f"limits is {limits!r}; give two rising rates between 0 and 1, such as (0.001, 0.5).")
    ends = deviate(np.array([low, high]))
    curves, others = [], [guide(ends.tolist(), ends.tolist())]
    for number, (result, look) in enumerate(zip(results, line_styles([r.system for r in results]), strict=True)):
        curves.append(line(name=names[number], legendgroup=str(number), **look, **_placed(*_thinned(result.mean_roc))))
        own: Spec = {"name": plain(result.label), "legendgroup": str(number), "showlegend": False}
        if banded:
            edges = _band_edges(result, low, high)
            others.append(band(*edges, color=look["color"], dash=look["dash"], shaded=len(results) == 1, **own))
        others.append(_operating_points(result, look["color"], ends) | own)
    ticks = _TICKS_PERCENT if np.ptp(ends) < 4.2 else _FEWER_TICKS
    axis = {"range": ends.tolist(), "tickvals": deviate(ticks / 100).round(4).tolist(), "tickangle": 0}
    axis["ticktext"] = [f"{tick:g}" for tick in ticks]
    return curves + others, axis | {"title": "False-alarm rate (%)"}, axis | {"title": "Miss rate (%)"}


def _cheapest(result: Curve) -> tuple[float, float]:
    """The false-alarm and miss rates at the minDCF."""
    roc = result.mean_roc
    best = np.argmin(result.costs.dcf(roc.p_miss, roc.p_fa))
    return roc.p_fa[best], roc.p_miss[best]


def _limits(results: Sequence[Curve]) -> tuple[float, float]:
    """From 0.1 to 50 %, or as much wider as the marked points need."""
    marked = [rate for result in results for rate in (result.eer, *_cheapest(result)) if 0 < rate < 1]
    low = next((rate for rate in (1e-3, 1e-4, 1e-5) if rate < 0.9 * min(marked, default=1)), 1e-6)
    high = next((rate for rate in (0.5, 0.7, 0.85, 0.96) if rate > max(marked, default=0) + 0.02), 0.995)
    return low, high


def _thinned(roc: Roc) -> tuple[np.ndarray, np.ndarray]:
    """False-alarm and miss rates that draw the curve to within a pixel or two."""
    kept = roc.spread(_POSITIONS)
    rates = np.stack([roc.p_fa[kept], roc.p_miss[kept]])
    # Tied scores give a line that is straight in rates, and therefore bent on these axes.
    slanted = np.flatnonzero(np.abs(np.diff(deviate(rates))).min(axis=0) > 0.05)
    steps = np.union1d(np.arange(len(kept)), (slanted[:, None] + (1 - np.cos(np.linspace(0, np.pi, 25))) / 2).ravel())
    return np.interp(steps, np.arange(len(kept)), rates[0]), np.interp(steps, np.arange(len(kept)), rates[1])


def _placed(p_fa: np.ndarray, p_miss: np.ndarray) -> Spec:
    return {
        "x": deviate(p_fa).astype(np.float32),
        "y": deviate(p_miss).astype(np.float32),
        "customdata": (100 * np.column_stack([p_fa, p_miss])).astype(np.float32),
        "hovertemplate": _HOVER,
    }


def _operating_points(result: Curve, colour: str, ends: np.ndarray) -> Spec:
    """A point beyond the axes, such as a rate of zero, is drawn hollow on their edge."""
    p_fa, p_miss = _cheapest(result)
    trace = _placed(np.array([result.eer, p_fa]), np.array([result.eer, p_miss]))
    x, y = trace["x"].clip(*ends), trace["y"].clip(*ends)
    fills = np.where((x != trace["x"]) | (y != trace["y"]), "white", colour).tolist()
    hover = {
        "text": [f"EER {100 * result.eer:.2f} %", f"minDCF {result.min_dcf:.3f}"],
        "customdata": trace["customdata"],
    }
    points = dots(x, y, "", fills, 9, ["circle", "diamond"], rim=colour, hovertemplate="%{text}<br>" + _HOVER)
    return points | hover | {"cliponaxis": False}


def _band_edges(result: Curve, low: float, high: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rising false-alarm rates (F,), and the low and high miss rates there, all as normal deviates."""
    # Below one false alarm the trials say nothing.
    x = np.linspace(deviate(min(max(low, 1 / result.mean_roc.nontargets), high)), deviate(high), 80, dtype=np.float32)
    below, above = deviate(result.draws.band(ndtr(x.astype(float)))).astype(np.float32)
    # A miss rate cannot rise with the false-alarm rate. Where an edge would, the band is widened and never narrowed.
    return x, np.minimum.accumulate(below), np.maximum.accumulate(above[::-1])[::-1]
