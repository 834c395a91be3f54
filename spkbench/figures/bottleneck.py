"""The figures of the Gaussian Information Bottleneck, most of them for the notebook "The bottleneck"."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from spkbench.figures.frame import Spec, axis, band, dots, line, on_axes, panel, upright, xy
from spkbench.figures.style import (
    FAINT,
    GROUP_COLOURS,
    GROUP_SYMBOLS,
    INK,
    METHOD_COLOURS,
    METHOD_NAMES,
    colour_of,
    plain,
)
from spkbench.reduce.information import critical_betas, information_curve

_GIB = METHOD_COLOURS["gib"]
# The name, colour and dash of each measure of information.
_MEASURES = {
    "fitted": ("fitted", _GIB, "solid"),
    "shuffled": ("shuffled labels", "#777777", "dash"),
    "held_out": ("held-out speakers", "#AA3377", "dashdot"),
}
_MOST_CRITICAL_POINTS = 80
_MADE_UP = ["made-up data"]
_LOG_TICKS = [1, 2, 5, 10, 20, 50, 100, 200, 500, 1000]


def _speaker_dots(points: np.ndarray, speakers: np.ndarray) -> list[Spec]:
    return [
        dots(
            *xy(points[speakers == n]), f"speaker {n + 1}", GROUP_COLOURS[n], 5, GROUP_SYMBOLS[n % 3], showlegend=False
        )
        for n in np.unique(speakers)
    ]


def _unit_noise() -> Spec:
    turn = np.linspace(0, 2 * np.pi, 49)
    return line(np.cos(turn), np.sin(turn), "unit noise", INK, "dot", 1.5, hoverinfo="skip")


def voices_figure(points: np.ndarray, speakers: np.ndarray, directions: Mapping[str, np.ndarray]) -> Spec:
    """`points` (N, 2), and the direction (2,) that each method keeps first."""
    traces = _speaker_dots(points, speakers)
    for (method, direction), dash in zip(directions.items(), ("dash", "solid"), strict=True):
        ends = np.outer([-7, 7], direction / np.linalg.norm(direction))
        traces.append(line(*xy(ends), f"{METHOD_NAMES[method]}'s first direction", METHOD_COLOURS[method], dash, 3))
    y = {"title": "x₂", "scaleanchor": "x"}
    return panel(traces, "X: six speakers, two numbers a segment", _MADE_UP, "x₁", y, (465, 440))


def squeezed_figure(points: np.ndarray, speakers: np.ndarray, title: str) -> Spec:
    """T (N, 2), noise included."""
    reach = max(1.1 * float(np.abs(points).max()), 6)
    x = {"title": "t₁", "range": [-reach, reach]}
    y = {"title": "t₂", "scaleanchor": "x"}
    return panel([*_speaker_dots(points, speakers), _unit_noise()], title, _MADE_UP, x, y, (465, 440))


def information_figure(information: Any, G: int | None, beta: float | None, title: str, marks: Sequence[str]) -> Spec:
    """The curve of an `Information`, at `beta` or with only `G` directions a block."""
    eigenvalues, betas = information.eigenvalues, information.betas
    fine = np.concatenate([[1], 1 + np.geomspace(1e-3, betas[-1] - 1, 150)])
    fitted, shuffled = information_curve(eigenvalues, fine), information_curve(information.shuffled, fine)
    on_grid = information_curve(eigenvalues, betas).complexity
    held_out = information.held_out.sum(axis=1)
    right = float(fitted.complexity[-1]) or 1.0

    traces, notes = [], []
    rank = eigenvalues.shape[1]
    for size in sorted({max(rank // 2**halvings, 1) for halvings in range(1, 5)} - {rank}):
        curve = information_curve(eigenvalues[:, :size], fine)
        xs, ys = np.append(curve.complexity, right), np.append(curve.relevance, curve.relevance[-1])
        traces.append(line(xs, ys, f"n = {size}", FAINT, width=1, showlegend=False))
        label = {
            "text": f"n = {size}",
            "font": {"size": 10, "color": "#666666"},
            "xanchor": "right",
            "yanchor": "bottom",
        }
        notes.append(label | {"x": right, "y": float(ys[-1]), "showarrow": False, "borderpad": 0})
    traces += [
        line(fitted.complexity, fitted.relevance, *_MEASURES["fitted"]),
        line(shuffled.complexity, shuffled.relevance, *_MEASURES["shuffled"]),
        line(np.append(0, on_grid), np.append(0, held_out), *_MEASURES["held_out"]),
        _critical_points(eigenvalues, betas[-1]),
    ]
    if beta is not None:
        complexity, *bits = information.at(beta)
        name = f"β = {beta:g}: {np.count_nonzero(critical_betas(eigenvalues) < beta):,} directions kept"
        traces.append(dots(np.full(2, complexity), np.array(bits), name, INK, 11, "star"))
    else:
        curve = information_curve(eigenvalues[:, :G], fine)
        xs = np.append(curve.complexity, right)
        ys = np.append(curve.relevance, max(curve.relevance[-1], 0))
        traces.append(line(xs, ys, f"n = G = {G}: {eigenvalues[:, :G].size:,} directions kept", INK))
    x = {"title": "Kept of the segment, I(T;X) (bits)", "range": [0, right]}
    return panel(traces, title, marks, x, "Kept of the speaker, I(T;Y) (bits)", (465, 500), annotations=notes)


def _critical_points(eigenvalues: np.ndarray, most_beta: float) -> Spec:
    curve = information_curve(eigenvalues)
    count = int(np.count_nonzero(curve.betas <= most_beta))
    step = max(-(-count // _MOST_CRITICAL_POINTS), 1)
    shown = slice(0, count, step)
    name = "critical points" if step == 1 else f"critical points (1 in {step})"
    text = [f"direction {n + 1} enters at β = {curve.betas[n]:.3g}" for n in range(count)[shown]]
    return dots(
        curve.complexity[shown], curve.relevance[shown], name, _GIB, 5, "circle-open", text=text, hoverinfo="text"
    )


def information_by_size_figure(bits: pd.DataFrame, kept: float, marks: Sequence[str]) -> Spec:
    """`bits` is `Information.by_size()`, and `kept` the mean number of directions in a block."""
    traces = [line(bits.index.to_numpy(), bits[measure].to_numpy(), *look) for measure, look in _MEASURES.items()]
    axes = "Directions a block", "Information (bits)"
    shapes = [upright(kept, f"{kept:.3g} kept", len(bits))]
    return panel(traces, "Without the noise", marks, *axes, (305, 360), shapes=shapes, showlegend=False)


def eigenvalue_figure(eigenvalues: np.ndarray, kept: np.ndarray, marks: Sequence[str]) -> Spec:
    """`eigenvalues` (D, K), and the number of directions (D,) that each block keeps."""
    blocks, rank = eigenvalues.shape
    heat = {"type": "heatmap", "z": eigenvalues.astype(np.float32), "x0": 1, "y0": 1, "zmin": 0, "zmax": 1}
    heat |= {"colorscale": "Cividis", "colorbar": {"thickness": 10, "title": {"text": "λ"}, "xpad": 2}}
    heat["hovertemplate"] = "block %{y}, direction %{x}: λ = %{z:.3f}<extra></extra>"
    edge = np.repeat(kept, 2) + 0.5, np.repeat(np.arange(blocks + 1), 2)[1:-1] + 0.5
    boundary = line(*edge, "kept", "#D55E00", width=2.5, showlegend=False, hoverinfo="skip")
    x = {"title": "Direction (kept: left of line)", "range": [0.5, rank + 0.5]}
    y = {"title": "Block", "range": [blocks + 0.5, 0.5], "tickformat": "d", "dtick": max(blocks // 5, 1)}
    return panel([heat, boundary], "Eigenvalues by block", marks, x, y, (305, 360))


def projection_figure(traces: list[Spec], noisy: bool, title: str, marks: Sequence[str]) -> Spec:
    x, y = ({"title": f"Direction {n}, weighted", "showgrid": False} for n in (1, 2))
    shown = [*traces, _unit_noise()] if noisy else traces
    return panel(shown, title, marks, x, y | {"scaleanchor": "x"}, (305, 360), showlegend=False)


def eer_by_size_figure(table: pd.DataFrame, scorer: str = "") -> go.Figure:
    """Draw each reducer's EER against G, over the baseline's interval.

    Parameters
    ----------
    table : DataFrame
        From `eer_by_size`.
    scorer : str
        To name in the title.

    Examples
    --------
    >>> from spkbench.analysis.sweeps import eer_by_size
    >>> figure = eer_by_size_figure(eer_by_size(study, ["pca", "lda"]))
    """
    baseline, rows = table.iloc[0], table.iloc[1:]
    span = [rows["G"].min(), max(rows["G"].max(), rows["G"].min() + 1)]
    traces = [
        band(span, [baseline["eer_low"]] * 2, [baseline["eer_high"]] * 2, "its 95 % interval", INK),
        line(span, [baseline["eer_percent"]] * 2, "no reduction", INK, width=1.5),
    ]
    symbols = ("circle", "circle-open", "square", "diamond", "x")
    for number, (stage, own) in enumerate(rows.groupby("stage", sort=False)):
        method, _, settings = str(stage).partition(",")
        name = plain(", ".join(filter(None, [METHOD_NAMES.get(method, method), settings])))
        marker = {"symbol": symbols[number % len(symbols)], "size": 8}
        look = colour_of(str(stage)), "dash" if settings else "solid"
        traces.append(line(own["G"], own["eer_percent"], name, *look, mode="lines+markers", marker=marker))
    x = {"title": "Directions kept in a block, G", "type": "log", "tickvals": sorted(set(rows["G"]))}
    y = {"title": "EER (%)", "rangemode": "tozero"}
    title = f"Error against size, scored by {plain(scorer)}" if scorer else "Error against size"
    legend = {"traceorder": "reversed"}
    return go.Figure(panel(traces, title, [baseline["marks"]], x, y, (760, 430), legend=legend))


def equivalence_figure(table: pd.DataFrame, marks: Sequence[str] = ()) -> go.Figure:
    """Draw LDA against the bottleneck: their eigenvalues on the left, and their weights on the right.

    Parameters
    ----------
    table : DataFrame
        From `lda_against_gib`.
    marks : sequence of str
        To stand under the title, as from `first_experiment_marks`.

    Examples
    --------
    >>> from spkbench.analysis.bottleneck import lda_against_gib
    >>> block, speakers = np.random.default_rng(0).normal(size=(60, 4)), np.arange(60) // 6
    >>> figure = equivalence_figure(lda_against_gib(block, speakers))
    """
    ratios = np.linspace(0, 1.05 * table["lda_eigenvalue"].max(), 100)
    traces = [
        line(ratios, 1 / (1 + ratios), "1 / (1 + λ<sub>LDA</sub>)", INK, width=1),
        dots(table["lda_eigenvalue"], table["gib_eigenvalue"], "a direction", _GIB, 7, "circle-open"),
    ]
    for method, symbol in (("lda", "square"), ("gib", "diamond")):
        look: Spec = {"mode": "lines+markers", "marker": {"symbol": symbol, "size": 5}}
        weights = line(table.index, table[f"{method}_weight"], METHOD_NAMES[method], METHOD_COLOURS[method], **look)
        traces.append(on_axes(2, weights))
    x = {"title": "LDA's eigenvalue", "domain": [0, 0.45]}
    second = {
        "xaxis2": axis("Direction", domain=[0.55, 1], anchor="y2"),
        "yaxis2": axis("Weight", anchor="x2", rangemode="tozero"),
    }
    title = "The same directions in the same order, with other weights"
    return go.Figure(panel(traces, title, marks, x, "GIB's eigenvalue", (930, 400), legend={}, **second))


def weight_check_figure(check: Any, marks: Sequence[str] = ()) -> go.Figure:
    """Draw each direction's weight against β: by equation 6 as printed, as corrected, and by minimisation.

    Parameters
    ----------
    check : WeightCheck
    marks : sequence of str
        To stand under the title, as from `first_experiment_marks`.

    Examples
    --------
    >>> from spkbench.analysis.bottleneck import WeightCheck
    >>> block, speakers = np.random.default_rng(0).normal(size=(60, 4)), np.arange(60) // 6
    >>> figure = weight_check_figure(WeightCheck.of(block + speakers[:, None] % 3, speakers))
    """
    critical = critical_betas(check.eigenvalues)
    betas = np.union1d(np.geomspace(1, check.betas[-1], 200), critical[critical < check.betas[-1]])
    traces = []
    for n, (corrected, found) in enumerate(zip(check.corrected(betas).T, check.minimised.T, strict=True)):
        for trace in (
            line(betas, corrected, "equation 6 with β", _GIB),
            line(betas[[0, -1]], [check.printed[n]] * 2, "equation 6 as printed", "#AA3377", "dash"),
            dots(check.betas, found, "numerical minimum", INK, 8, "circle-open"),
        ):
            traces.append(trace | {"legendgroup": trace["name"], "showlegend": not n})
    x = {"title": "β", "type": "log", "tickvals": _LOG_TICKS}
    return go.Figure(panel(traces, "The weight of each direction", marks, x, "Weight α", (760, 400), legend={}))


def kept_information_figure(
    fitted: np.ndarray, held_out: np.ndarray, interval: np.ndarray, claimed: int, marks: Sequence[str]
) -> go.Figure:
    """Bits (K,) in the first 1 to K directions of every block, and the held-out measure's interval (2, K)."""
    kept, colour = np.arange(1, len(fitted) + 1), _GIB
    traces = [
        line(kept, fitted, "Fitted on the background", colour, "dash"),
        line(kept, held_out, "Held out: unseen speakers", colour, width=3),
        band(kept, interval[0], interval[1], "95 % interval", colour),
        dots([held_out.argmax() + 1], [held_out.max()], "Peak", colour, 11),
    ]
    x = {"title": "Directions kept in each block", "range": [0, max(len(fitted), 1.2 * claimed)]}
    y = {"title": "Bits in a segment, over all blocks", "zeroline": True, "rangemode": "tozero"}
    shapes = [upright(claimed, f"The claim: {claimed}", len(fitted))]
    return go.Figure(panel(traces, "Information about the speaker", marks, x, y, (680, 430), shapes=shapes))


def real_codes_figure(codes: pd.DataFrame, marks: Sequence[str] = ()) -> go.Figure:
    """Draw real codes beside the information curve that predicts them.

    Parameters
    ----------
    codes : DataFrame
        From `real_codes`.
    """
    curve = information_curve(codes.attrs["eigenvalues"], np.geomspace(1, 1.2 * max(codes["beta"], default=10), 150))
    labels: Spec = {"text": [f"β = {beta:g}" for beta in codes["beta"]], "mode": "markers+text"}
    traces = [
        line(curve.complexity, curve.relevance, *_MEASURES["fitted"]),
        dots(
            codes["predicted"],
            codes["of_speaker"],
            "predicted",
            _GIB,
            8,
            "circle-open",
            textposition="top center",
            **labels,
        ),
        dots(codes["written"], codes["by_gib"], "written by GIB's rule", _GIB, 9, "square"),
        dots(codes["written"], codes["by_variance"], "written by variance", METHOD_COLOURS["pca"], 9, "diamond"),
    ]
    axes = "Bits written, or I(T;X)", "Kept of the speaker, I(T;Y) (bits)"
    return go.Figure(panel(traces, "Real codes on the information curve", marks, *axes, (640, 440)))
