"""What the explorers of the reducers share: segments as points, their graph, and a small DET figure."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from spkbench.figures.det import det_parts
from spkbench.figures.frame import Curve, Spec, panel
from spkbench.figures.style import FAINT, GROUP_COLOURS, GROUP_SYMBOLS, plain


def edge_lines(coordinates: np.ndarray, edges: np.ndarray, opacity: float = 0.16) -> Spec:
    """All `edges` (E, 2) between `coordinates` (N, 2 or 3) as one trace."""
    ends = np.full((len(edges), 3, coordinates.shape[1]), np.nan, np.float32)
    ends[:, :2] = coordinates[edges]
    look: Spec = {"line": {"color": f"rgba(110,110,110,{opacity})", "width": 0.6}}
    if coordinates.shape[1] == 3:  # where a translucent colour would hide what lies behind it
        look = {"line": {"color": "#6E6E6E", "width": 1}, "opacity": opacity}
    quiet = {"mode": "lines", "name": "edges", "hoverinfo": "skip", "showlegend": False}
    return _placed(ends.reshape(-1, ends.shape[2])) | look | quiet


def _placed(coordinates: np.ndarray) -> Spec:
    kind = "scatter" if coordinates.shape[1] == 2 else "scatter3d"
    return {"type": kind, **dict(zip("xyz", coordinates.T.astype(np.float32), strict=False))}


class SegmentDots:
    """Segments as points, coloured by "speaker", "session" or "sex". A click gives the row in the corpus.

    Hundreds of colours cannot be told apart, so the tested speakers with the most segments get one and the rest are
    grey. The labels are worked out once, for any number of embeddings of the same rows.
    """

    def __init__(self, table: pd.DataFrame, colour: str, rows: np.ndarray) -> None:
        table = table.iloc[rows]
        hover = np.array([_described(*row) for row in table[["segment", "speaker", "session", "sex"]].to_numpy()])
        self._groups = []
        for name, members, look in _groups(table, colour):
            if (kept := np.flatnonzero(members)).size:
                labels = {"text": hover[kept].tolist(), "customdata": table["corpus_row"].iloc[kept].tolist()}
                self._groups.append((rows[kept], look, labels | {"name": plain(name)}))

    def traces(self, coordinates: np.ndarray) -> list[Spec]:
        """From the `coordinates` (R, 2 or 3) of all the table's rows."""
        marker = _flat_marker if coordinates.shape[1] == 2 else lambda look: look | {"size": 0.6 * look["size"]}
        return [
            _placed(coordinates[rows]) | labels | {"mode": "markers", "marker": marker(look), "hoverinfo": "text"}
            for rows, look, labels in self._groups
        ]


def _flat_marker(look: Spec) -> Spec:
    """Plotly gives a click to any smaller marker beneath a large one, so a large one is a small one with a rim."""
    rim = look["size"] - 6
    return look | {"size": 6, "line": {"color": look["color"], "width": rim}} if rim > 0 else look


def _described(segment: str, speaker: str, session: str, sex: str) -> str:
    known = {"": segment, "speaker ": speaker, "session ": session, "sex ": sex}
    return "<br>".join(label + plain(value) for label, value in known.items() if value)


def _groups(table: pd.DataFrame, colour: str) -> list[tuple[str, Any, Spec]]:
    if colour == "sex":
        looks = {
            "": ("unknown", FAINT, "circle"),
            "f": ("female", "#D55E00", "circle"),
            "m": ("male", "#0072B2", "diamond"),
        }
        return [
            (name, table["sex"] == sex, {"color": shade, "symbol": symbol, "size": 5})
            for sex, (name, shade, symbol) in looks.items()
        ]
    tested = table[~table["background"] & (table["speaker"] != "")]
    speakers = tested.groupby("speaker").size().sort_values(ascending=False, kind="stable").index
    if colour == "speaker":
        named = [(each, table["speaker"] == each, n % 3) for n, each in enumerate(speakers[: len(GROUP_COLOURS)])]
    else:
        named = [
            (_session_name(speaker, session), (table["speaker"] == speaker) & (table["session"] == session), n)
            for n, speaker in enumerate(speakers[: len(GROUP_SYMBOLS)])
            for session in sorted(set(tested["session"][tested["speaker"] == speaker]))[:3]
        ][: len(GROUP_COLOURS)]
    rest = ~np.any([np.zeros(len(table), bool), *(members for _, members, _ in named)], axis=0)
    return [
        ("background", rest & table["background"], {"color": FAINT, "size": 4}),
        ("other tested", rest & ~table["background"], {"color": "#777777", "size": 5, "symbol": "circle-open"}),
        *(
            (name, members, {"color": shade, "size": 9, "symbol": GROUP_SYMBOLS[shape]})
            for (name, members, shape), shade in zip(named, GROUP_COLOURS, strict=False)
        ),
    ]


def _session_name(speaker: str, session: str) -> str:
    return session if session.startswith(speaker) else f"{speaker}: {session or 'session unknown'}"


def det_panel(results: Sequence[Curve]) -> Spec:
    """The DET figure with its legend beneath it, to stand beside another panel. Its title explains the symbols."""
    traces, x, y = det_parts(results, [f"{plain(result.system)}: {100 * result.eer:.2f} %" for result in results])
    marks = list(dict.fromkeys(mark for result in results for mark in result.marks if mark != "transductive"))
    return panel(traces, "DET curves, with ● EER and ◆ minDCF", marks, x, y, (465, 440), showlegend=True)
