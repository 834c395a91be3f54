"""A corpus's segments: how many there are, and how well they fit their labels."""

from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go

from spkbench.corpus import Corpus
from spkbench.figures.frame import Spec, axis, dots, guide, on_axes, panel
from spkbench.figures.style import GROUP_COLOURS, INK, plain

_MOST_POINTS = 5000


def corpus_figure(corpus: Corpus) -> go.Figure:
    """Draw how many segments each speaker has, and their durations where those are known.

    Examples
    --------
    >>> figure = corpus_figure(study.corpus)
    """
    segments, traces = corpus.segments, []
    timed = segments["seconds"].notna().any()
    edges = np.linspace(0, 1.1 * segments["seconds"].max() if timed else 1, 31)
    for (role, own), colour in zip(segments.groupby("role"), GROUP_COLOURS, strict=False):
        bars = {"type": "bar", "name": str(role).capitalize(), "legendgroup": role, "marker": {"color": colour}}
        sizes = own["speaker"].value_counts().value_counts()
        traces.append(bars | {"x": sizes.index.to_numpy(), "y": sizes.to_numpy(), "width": 0.8})
        if timed:
            counts = np.histogram(own["seconds"], edges)[0]
            traces.append(on_axes(2, bars | {"x": (edges[1:] + edges[:-1]) / 2, "y": counts, "showlegend": False}))
    most = int(segments["speaker"].value_counts().max())
    x = {"title": "Segments of a speaker", "domain": [0, 0.44 if timed else 1], "range": [0, most + 1]}
    figure = panel(
        traces,
        "Speakers and segments",
        ["simulated"] if corpus.simulated else [],
        x | {"dtick": 1 if most < 12 else None},
        "Speakers",
        (900 if timed else 480, 330),
        barmode="stack",
        showlegend=True,
        xaxis2=axis("Duration of a segment (s)", domain=[0.56, 1], range=[0, edges[-1]]),
        yaxis2=axis("Segments", anchor="x2"),
    )
    return go.Figure(figure)


def labels_figure(own: np.ndarray, rival: np.ndarray, names: Sequence[str], rank: int, marks: Sequence[str]) -> Spec:
    """Recordings (N,), the most doubtful first, with the one at `rank` ringed. A point's `customdata` is its rank.

    Of very many, the most doubtful are all drawn and the rest thinned. `own` is NaN for a speaker's only one.
    """
    untried, places = np.isnan(own), np.arange(len(own))
    own = np.nan_to_num(own, nan=1)
    places = places[(places < _MOST_POINTS // 2) | (places % (2 * len(own) // _MOST_POINTS + 1) == 0)]
    groups = {
        "Most like its own speaker": (~untried & (rival <= own), GROUP_COLOURS[0], "circle"),
        "More like another": (~untried & (rival > own), GROUP_COLOURS[1], "circle"),
        "A speaker's only recording: drawn at 1": (untried, "#777777", "x-thin-open"),
    }
    ends = [min(own.min(), rival.min()), rival.max() + 0.1]
    traces = [guide(ends, ends)]
    for name, (members, colour, symbol) in groups.items():
        chosen = places[members[places]]
        hover = {"customdata": (chosen + 1).tolist(), "text": [plain(names[p]) for p in chosen], "hoverinfo": "text"}
        traces.append(dots(own[chosen], rival[chosen], name, colour, 7, symbol, opacity=0.7) | hover)
    traces.append(dots(own[[rank - 1]], rival[[rank - 1]], "Chosen", INK, 17, "circle-open", hoverinfo="skip"))
    x, y = "Similarity to the speaker on its label", "Similarity to the closest other speaker"
    return panel(traces, "Each recording against its label", marks, x, y, (480, 460))
