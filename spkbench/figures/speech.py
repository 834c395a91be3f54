"""The front end, step by step, from an `Excerpt` or an `Envelope` of `analysis.speech`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from spkbench.figures.frame import Spec, axis, dots, histogram, line, on_axes, panel, upright
from spkbench.figures.style import DIVERGING, FAINT, GROUP_COLOURS, INK, plain
from spkbench.frontend import FRAMES_PER_SECOND, standardise

_BLUE, _RED = GROUP_COLOURS[:2]
_RANGE_DB = 60


def sound_figure(excerpt: Any, shown: slice, marks: Sequence[str]) -> Spec:
    """The spectrogram of some frames, over their levels and the voice detector's decision."""
    levels, speech = excerpt.analysis.levels[shown], excerpt.analysis.speech[shown]
    seconds = np.arange(len(levels)) / FRAMES_PER_SECOND
    spectrogram = excerpt.spectrogram(shown)
    spectrogram = (spectrogram - spectrogram.max()).clip(-_RANGE_DB).T
    picture = {
        "type": "heatmap",
        "name": "Spectrogram",
        "x": seconds,
        "y": excerpt.hertz / 1000,
        "z": (3 * (spectrogram / 3).round()).astype(np.int8),  # finer shades would only make the picture heavy
        "colorscale": [[0, "white"], [1, "black"]],
        "colorbar": {"title": {"text": "dB"}, "thickness": 12, "len": 0.62, "y": 1, "yanchor": "top"},
    }
    curves = [
        line(seconds, levels, "Dropped", FAINT, width=1.5),
        line(seconds, np.where(speech, levels, np.nan), "Kept as speech", _BLUE),
        line(seconds[[0, -1]], [excerpt.threshold] * 2, "Threshold", _RED, "dash", 1.5),
    ]
    return panel(
        [picture, *(on_axes(2, curve) for curve in curves)],
        "Spectrogram and voice detection",
        marks,
        {"title": "", "showticklabels": False, "range": [0, seconds[-1]]},
        {"title": "Frequency (kHz)", "domain": [0.36, 1]},
        (900, 480),
        xaxis2=axis("Time (s)", anchor="y2", matches="x"),
        yaxis2=axis("Level (dB)", domain=[0, 0.31], range=[max(levels.min(), levels.max() - 80) - 3, levels.max() + 3]),
    )


def envelope_figure(envelope: Any, cepstra: int, frame: int, marks: Sequence[str]) -> Spec:
    centres = envelope.centres / 1000
    traces = [
        line(envelope.hertz / 1000, envelope.spectrum, "Spectrum", FAINT, width=1),
        dots(centres, envelope.filtered, "Mel filters", INK),
        line(centres, envelope.smoothed, f"From {cepstra} of {len(centres)} cepstra", _RED, width=2.5),
    ]
    title = f"The frame at {frame / FRAMES_PER_SECOND:.2f} s"
    return panel(traces, title, marks, "Frequency (kHz)", "Level (dB)", (465, 420))


def cepstra_figure(cepstra: np.ndarray, names: Sequence[str], frame: int, marks: Sequence[str]) -> Spec:
    """Frames (T, D), each feature on a scale of its own, since c0 would drown the others."""
    picture = {
        "type": "heatmap",
        "x": np.arange(len(cepstra)) / FRAMES_PER_SECOND,
        "y": list(names),
        "z": ((2 * standardise(cepstra).T).round() / 2).clip(-3, 3),
        "zmin": -3,
        "zmax": 3,
        "colorscale": DIVERGING,
        "colorbar": {"title": {"text": "Standard deviations", "side": "right"}, "thickness": 12},
    }
    features = {"title": "Feature", "autorange": "reversed", "dtick": max(len(names) // 13, 1)}
    title = "Every frame's cepstra and their slopes"
    return panel([picture], title, marks, "Time (s)", features, (465, 420), shapes=[upright(frame / FRAMES_PER_SECOND)])


def warping_figure(recordings: Mapping[str, tuple[np.ndarray, np.ndarray]], feature: str, marks: Sequence[str]) -> Spec:
    """One feature's values (T,) in each recording, before and after normalisation."""
    traces = []
    for side in (0, 1):
        low, high = np.quantile(np.concatenate([values[side] for values in recordings.values()]), [0.001, 0.999])
        for (name, values), colour in zip(recordings.items(), GROUP_COLOURS, strict=False):
            trace = histogram(values[side], np.linspace(low, high, 26), plain(name), colour)
            trace |= {"legendgroup": colour, "showlegend": not side}
            traces.append(on_axes(2, trace) if side else trace)
    return panel(
        traces,
        "One speaker's recordings",
        marks,
        {"title": f"{feature} as measured", "domain": [0, 0.46]},
        {"title": "Density", "rangemode": "tozero"},
        (900, 370),
        xaxis2=axis(f"{feature} as the models see it", domain=[0.54, 1]),
        yaxis2={"anchor": "x2", "rangemode": "tozero"},
    )
