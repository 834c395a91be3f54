"""Gaussian mixtures seen in two features, and their means as a supervector. A `history` is an `EMHistory`."""

import colorsys
from collections.abc import Sequence
from typing import Any

import numpy as np

from spkbench.corpus.entries import counted
from spkbench.figures.frame import Spec, axis, dots, line, on_axes, panel
from spkbench.figures.style import DIVERGING, FAINT, GROUP_COLOURS, INK, plain

_BLUE, _RED = GROUP_COLOURS[:2]
_SQUARE = (450, 460)
_ANGLES = np.linspace(0, 2 * np.pi, 49)
_CIRCLE = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])


def component_colours(count: int) -> list[str]:
    """Hues a golden angle apart, in three shades. They tell neighbours apart; pointing names the component."""
    shades = (colorsys.hls_to_rgb(0.6 + 0.381966 * c, (0.42, 0.3, 0.58)[c % 3], 0.75) for c in range(count))
    return ["#" + bytes(round(255 * part) for part in shade).hex() for shade in shades]


def _plane(traces: list[Spec], title: str, marks: Sequence[str], names: Sequence[str], extent: np.ndarray) -> Spec:
    """On axes that hold the points of `extent` (n, 2), and so stay still while a slider moves."""
    room = 0.1 * np.ptp(extent, axis=0)
    ranges = np.column_stack([extent.min(axis=0) - room, extent.max(axis=0) + room]).tolist()
    x, y = ({"title": names[side], "range": ranges[side]} for side in (0, 1))
    return panel(traces, title, marks, x, y, _SQUARE)


def em_figure(history: Any, step: int, frames: np.ndarray, names: Sequence[str], marks: Sequence[str]) -> Spec:
    """Frames (T, 2) under each component's ellipse of one standard deviation, and the path of its mean so far."""
    gmm, paths = history.mixtures[step], np.array([each.means for each in history.mixtures[: step + 1]])
    traces = [dots(frames[:, 0], frames[:, 1], "Frames", FAINT, 3, hoverinfo="skip")]
    colours = component_colours(gmm.components)
    for c, outline in enumerate(gmm.means[:, None] + np.sqrt(gmm.variances)[:, None] * _CIRCLE):
        for points, width in ((outline, 2), (paths[:, c], 1)):
            traces.append(line(points[:, 0], points[:, 1], f"Component {c}", colours[c], width=width, showlegend=False))
    traces.append(
        dots(gmm.means[:, 0], gmm.means[:, 1], "Means, sized by weight", colours, 4 + 20 * np.sqrt(gmm.weights))
    )
    return _plane(traces, f"The mixture at iteration {step}", marks, names, frames)


def likelihood_figure(history: Any, step: int, marks: Sequence[str]) -> Spec:
    steps = np.arange(len(history.training))
    traces = [
        line(steps, history.training, "Training speakers", _BLUE),
        line(steps, history.held_out, "Other speakers", _RED, "dash"),
        dots([step] * 2, [history.training[step], history.held_out[step]], "Now", [_BLUE, _RED], 10, showlegend=False),
    ]
    later = np.concatenate([history.training[1:], history.held_out[1:]])  # the start lies far below
    limits = [later.min() - 0.2 * np.ptp(later) - 0.01, later.max() + 0.1 * np.ptp(later) + 0.01]
    y = {"title": "Log-likelihood of a frame", "range": limits}
    return panel(traces, "How well it fits", marks, "Iteration", y, _SQUARE)


def adaptation_figure(
    universal: np.ndarray,
    adapted: np.ndarray,
    extent: np.ndarray,
    names: Sequence[str],
    title: str,
    marks: Sequence[str],
) -> Spec:
    """The first two features of the means (C, D) before and after MAP. The axes also hold `extent` (n, D)."""
    moves = np.stack([universal, adapted, np.full_like(adapted, np.nan)], axis=1).reshape(-1, adapted.shape[1])
    traces = [
        line(moves[:, 0], moves[:, 1], "Move", INK, width=1, showlegend=False, hoverinfo="skip"),
        dots(universal[:, 0], universal[:, 1], "UBM", "#999999"),
        dots(adapted[:, 0], adapted[:, 1], "Adapted", _RED),
    ]
    return _plane(traces, title, marks, names, np.vstack([universal, extent])[:, :2])


def trust_figure(counts: np.ndarray, relevance: float, marks: Sequence[str]) -> Spec:
    """How far each component, with its count (C,) of frames, moves towards their mean."""
    grid, counts = np.geomspace(0.01, 10_000, 100), counts.clip(0.01)
    traces = [
        line(grid, grid / (grid + relevance), "n / (n + r)", "#999999"),
        dots(counts, counts / (counts + relevance), "Components", _RED, 8, opacity=0.7),
    ]
    x = {"title": "Frames that a component received, n", "type": "log", "dtick": 1}
    y = {"title": "Share of the way that its mean moves", "range": [-0.03, 1.03]}
    return panel(traces, "How far the data are trusted", marks, x, y, _SQUARE)


def clouds_figure(
    means: np.ndarray,
    speakers: Sequence[str],
    extent: np.ndarray,
    names: Sequence[str],
    title: str,
    marks: Sequence[str],
) -> Spec:
    """The adapted means (S, C, 2) of S speakers, coloured by component, on axes that hold `extent` (n, 2)."""
    size = 9 if len(means) == 1 else 4
    look = {"text": [plain(speaker) for speaker in speakers], "hoverinfo": "name+text", "showlegend": False}
    traces = [
        dots(means[:, c, 0], means[:, c, 1], f"Component {c}", colour, size) | look
        for c, colour in enumerate(component_colours(means.shape[1]))
    ]
    return _plane(traces, title, marks, names, extent)


def blocks_figure(
    matrices: np.ndarray,
    speakers: Sequence[str],
    segment: int,
    feature: int,
    names: Sequence[str],
    marks: Sequence[str],
) -> Spec:
    """Of centred supervectors (N, D, C): one as a matrix and as a vector, and one feature's block of all."""
    _, features, components = matrices.shape
    limit = float(np.quantile(np.abs(matrices), 0.99))
    shades = {"type": "heatmap", "colorscale": DIVERGING, "zmin": -limit, "zmax": limit}
    colour_bar = {"thickness": 12, "len": 0.6, "y": 1, "yanchor": "top"}
    vector = matrices[segment].ravel()
    traces = [
        shades | {"name": "Matrix", "z": matrices[segment], "showscale": False},
        on_axes(2, line(np.arange(len(vector)), vector, "Supervector", "#666666", width=1)),
        on_axes(3, shades | {"name": "Block", "z": matrices[:, feature], "colorbar": colour_bar}),
    ]
    start, frame = feature * components - 0.5, {"type": "rect", "line": {"color": INK, "width": 2}}
    across = {"x0": -0.5, "x1": components - 0.5}
    shapes = [
        frame | across | {"y0": feature - 0.5, "y1": feature + 0.5},
        frame | {"xref": "x2", "yref": "y2 domain", "x0": start, "x1": start + components, "y0": 0, "y1": 1},
        frame | across | {"xref": "x3", "yref": "y3", "y0": segment - 0.5, "y1": segment + 0.5},
    ]
    firsts = [row for row, speaker in enumerate(speakers) if not row or speaker != speakers[row - 1]]
    rule = {"type": "line", "xref": "x3", "yref": "y3", "line": {"color": "#777777", "width": 1}}
    shapes += [rule | across | {"y0": row - 0.5, "y1": row - 0.5} for row in firsts[1:]]
    headings = {
        f"1. One segment's matrix, {features} × {components}": (0, 0.96),
        f"2. Its rows end to end: a supervector of {len(vector):,} numbers": (0, 0.2),
        f"3. The block of {names[feature]}: that row from {counted(len(matrices), 'segment')}": (0.57, 0.96),
    }
    place = {"xref": "paper", "yref": "paper", "xanchor": "left", "yanchor": "bottom", "showarrow": False}
    named, tails = list(range(0, features, max(features // 13, 1))), _shortened([speakers[row] for row in firsts], 5)
    upper = {"domain": [0.38, 0.96], "autorange": "reversed"}
    return panel(
        traces,
        "From a matrix of means to a supervector and its blocks",
        marks,
        {"title": "Component", "domain": [0, 0.43]},
        {"title": "Feature", "tickvals": named, "ticktext": [names[each] for each in named]} | upper,
        (900, 550),
        xaxis2=axis("Position", anchor="y2", range=[-0.5, len(vector) - 0.5]),
        yaxis2=axis("Value", domain=[0, 0.2], anchor="x2"),
        xaxis3=axis("Component", domain=[0.57, 1], anchor="y3"),
        yaxis3=axis("Speaker", tickvals=firsts, ticktext=tails, anchor="x3") | upper,
        shapes=shapes,
        annotations=[place | {"text": text, "x": x, "y": y} for text, (x, y) in headings.items()],
        showlegend=False,
    )


def _shortened(names: Sequence[str], end: int) -> list[str]:
    """Labels that keep `end` letters at each end of a long name, or as many more as it takes to tell them apart."""
    labels = [name if len(name) <= 2 * end + 1 else f"{name[:end]}…{name[-end:]}" for name in names]
    return list(map(plain, labels)) if len(set(labels)) == len(set(names)) else _shortened(names, end + 1)


def distances_figure(distances: np.ndarray, names: Sequence[str], marks: Sequence[str]) -> Spec:
    """Between N recordings (N, N), where the diagonal is between the halves of one."""
    cells = {"type": "heatmap", "z": distances, "texttemplate": "%{z:.2f}", "hoverinfo": "skip", "xgap": 2, "ygap": 2}
    cells |= {"colorscale": [[0, _BLUE], [1, "#F2F2F2"]], "showscale": False}
    ticks = {"tickvals": list(range(len(names))), "ticktext": _shortened(names, 8)}
    x = ticks | {"title": "On the diagonal: a recording's two halves", "showgrid": False, "automargin": True}
    y = x | {"title": "", "autorange": "reversed"}
    x |= {"tickangle": -45, "ticklabeloverflow": "allow"}
    return panel([cells], "Distances between supervectors", marks, x, y, (465, 420))
