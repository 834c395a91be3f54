"""The figures of the notebook "Manifolds"."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from spkbench.figures.frame import Spec, dots, line, panel, upright, xy
from spkbench.figures.panels import edge_lines
from spkbench.figures.style import INK, METHOD_COLOURS, METHOD_NAMES

_SMALL = 305, 320
_MADE_UP = ["made-up data"]


def spiral_figure(points: np.ndarray, position: np.ndarray, edges: np.ndarray, path: np.ndarray, k: int) -> Spec:
    """`points` (N, 2) with their graph, and the two ways from one end to the other."""
    length = np.linalg.norm(np.diff(points[path], axis=0), axis=1).sum()
    chord = points[path[[0, -1]]]
    cloud = dots(*xy(points), "points", position, 6, showlegend=False, hoverinfo="skip")
    cloud["marker"]["colorscale"] = "Cividis"
    traces = [
        edge_lines(points, edges, 0.45),
        cloud,
        line(*xy(chord), f"straight line: {np.linalg.norm(chord[1] - chord[0]):.0f}", METHOD_COLOURS["pca"], "dash", 3),
        line(*xy(points[path]), f"shortest path: {length:.0f}", METHOD_COLOURS["isomap"], width=2),
    ]
    return panel(
        traces, f"Each point joined to its {k} nearest", _MADE_UP, "x₁", {"title": "x₂", "scaleanchor": "x"}, (465, 440)
    )


def unrolled_figure(position: np.ndarray, coordinates: Mapping[str, np.ndarray]) -> Spec:
    traces = [
        dots(position, values, METHOD_NAMES[method], METHOD_COLOURS[method], 4, symbol)
        for (method, values), symbol in zip(coordinates.items(), ("x", "circle", "diamond"), strict=True)
    ]
    axes = "True position along the spiral", "Coordinate found (unit variance)"
    return panel(traces, "The spiral reduced to one number", _MADE_UP, *axes, (465, 440))


def modes_figure(points: np.ndarray, modes: np.ndarray, eigenvalues: np.ndarray) -> go.Figure:
    """Draw the points once for each function on their graph, coloured by it.

    Parameters
    ----------
    points : array (N, 2)
    modes, eigenvalues : arrays (N, n) and (n,)
        As `Spiral.modes` gives them.

    Examples
    --------
    >>> from spkbench.analysis.toys import Spiral
    >>> spiral = Spiral.of()
    >>> figure = modes_figure(spiral.points, *spiral.modes())
    """
    titles = [f"f<sub>{n}</sub>, λ = {value:.4f}" for n, value in enumerate(eigenvalues, 1)]
    figure = make_subplots(1, len(titles), subplot_titles=titles, horizontal_spacing=0.02, shared_yaxes=True)
    for column, mode in enumerate(modes.T, 1):
        trace = dots(*xy(points), titles[column - 1], mode / np.abs(mode).max(), showlegend=False)
        trace["marker"] |= {"coloraxis": "coloraxis", "line": {"color": "#888888", "width": 0.4}}
        figure.add_trace(trace, 1, column)
    title = "The smoothest functions on the spiral's graph (made-up data)"
    frame = panel([], title, [], "x₁", "x₂", (930, 310))["layout"]
    frame["title"] |= {"y": 0.96}
    scale = {"colorscale": "RdBu", "cmin": -1, "cmax": 1, "colorbar": {"thickness": 12, "title": {"text": "f"}}}
    figure.update_layout(frame, coloraxis=scale, margin_t=65).update_annotations(font_size=13)
    return figure.update_xaxes(title_text="x₁", showgrid=False).update_yaxes(showgrid=False)


def embedding_figure(traces: list[Spec], axes: Sequence[str], title: str, marks: Sequence[str]) -> Spec:
    """In as many dimensions as there are `axes`."""
    figure = panel(
        traces, title, marks, {"title": axes[0], "showgrid": False}, {"title": axes[1], "showgrid": False}, (465, 440)
    )
    if len(axes) == 3:
        layout = figure["layout"]
        del layout["xaxis"], layout["yaxis"]
        font = {"size": 11}
        scene: Spec = {
            f"{a}axis": {"title": {"text": text, "font": font}, "tickfont": font}
            for a, text in zip("xyz", axes, strict=True)
        }
        # The reader's viewpoint outlives a redraw.
        layout["scene"] = scene | {
            "uirevision": "kept",
            "aspectmode": "cube",
            "camera": {"eye": dict.fromkeys("xyz", 1.45)},
        }
        layout["margin"] = layout["margin"] | {"l": 10, "b": 10}
    return figure


def spectrum_figure(eigenvalues: np.ndarray, method: str, G: int, marks: Sequence[str]) -> Spec:
    numbers, colour = np.arange(1, len(eigenvalues) + 1), METHOD_COLOURS[method]
    traces = [
        line(numbers, eigenvalues, "dropped", colour, width=1),
        dots(numbers[:G], eigenvalues[:G], "kept", colour, 5),
    ]
    y: Spec = {"title": "Eigenvalue (variance)", "type": "log", "dtick": "D2", "tickformat": "~g"}
    if method == "laplacian":
        y = {"title": "Eigenvalue (roughness)", "rangemode": "tozero"}
    shapes = [upright(G, f"G = {G}", len(eigenvalues))]
    return panel(traces, "Spectrum", marks, "Coordinate", y, _SMALL, shapes=shapes, showlegend=False)


def residual_figure(curves: Mapping[str, np.ndarray], G: int, marks: Sequence[str]) -> Spec:
    traces = [
        line(np.arange(1, len(curve) + 1), curve, METHOD_NAMES[method], METHOD_COLOURS[method], dash)
        for (method, curve), dash in zip(curves.items(), ("solid", "dash"), strict=True)
    ]
    y = {"title": "1 − R² against geodesics", "range": [0, 1]}
    shapes = [upright(G, f"G = {G}", max(map(len, curves.values())))]
    return panel(traces, "Residual variance", marks, "Coordinates kept", y, _SMALL, shapes=shapes)


def pieces_figure(pieces: np.ndarray, k: int, marks: Sequence[str]) -> Spec:
    """`pieces` (n,) at k = 1 to n."""
    trace = line(np.arange(1, len(pieces) + 1), pieces, "pieces", INK, mode="lines+markers", marker={"size": 4})
    x = {"title": "Neighbours k", "type": "log", "tickvals": [1, 2, 5, 10, 20, 50, 100]}
    y = {"title": "Pieces", "range": [0, 1.1 * pieces[0] + 1]}
    title = f"Pieces of the graph: {pieces[k - 1]}"
    shapes = [upright(k, f"k = {k}", len(pieces))]
    return panel([trace], title, marks, x, y, _SMALL, shapes=shapes, showlegend=False)


def eer_map_figure(eers: pd.DataFrame, baseline: float, title: str, marks: Sequence[str]) -> Spec:
    """`eers` in per cent, with a row for each k and a column for each G. Blue is better than `baseline`."""
    values = eers.to_numpy()
    ratios = np.log2(np.maximum(values, 0.01) / max(baseline, 0.01))
    ticks = {"tickvals": [-2, -1, 0, 1, 2], "ticktext": ["¼", "½", "1", "2", "4"]}
    trace = {
        "type": "heatmap",
        "x": [str(G) for G in eers.columns],
        "y": [str(k) for k in eers.index],
        "z": ratios.tolist(),
        "text": [[f"{value:.2f}" for value in row] for row in values],
        "customdata": [[[int(k), int(G)] for G in eers.columns] for k in eers.index],
        "texttemplate": "%{text}",
        "hovertemplate": "k = %{y}, G = %{x}: %{text} %<br>Click to use this setting<extra></extra>",
        "colorscale": [[0, "#2166AC"], [0.5, "#F7F7F7"], [1, "#B2182B"]],
        "zmin": -2,
        "zmax": 2,
        "xgap": 2,
        "ygap": 2,
        "colorbar": ticks | {"thickness": 12, "title": {"text": f"EER ÷ baseline's {baseline:.2f} %", "side": "right"}},
    }
    x, y = ({"title": text, "type": "category", "showgrid": False} for text in ("Coordinates kept, G", "Neighbours k"))
    return panel([trace], title, marks, x, y, (640, 330))
