"""Save a figure in one call."""

import asyncio
import atexit
import threading
from collections.abc import Iterator
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any

import plotly.graph_objects as go

from spkbench.errors import InputError
from spkbench.figures.style import CONFIG
from spkbench.runtime.cache import atomic_write

_IMAGE_FORMATS = ("svg", "pdf", "png")
_MOST_SECONDS = 120
_drawing = threading.Lock()


def save_figure(figure: Any, path: str | PathLike[str], *, scale: float = 3) -> Path:
    """Save a figure as SVG, PDF, PNG or HTML.

    Parameters
    ----------
    figure
        A plotly figure, or anything that `show` takes and that holds one figure: an exhibit of the papers, an explorer
        or one of its panels.
    path
        Its ending chooses the format. All but HTML need Chrome or Chromium.
    scale
        A PNG's pixels for each pixel on the screen.

    Returns
    -------
    Path
        The file that was written.

    Examples
    --------
    >>> path = save_figure(study.score("cosine").det(), "det.html")
    """
    figure, path = only_figure(figure), Path(path).expanduser()
    kind = path.suffix.lower().removeprefix(".")
    if kind == "html":
        content = figure.to_html(include_plotlyjs=True, config=CONFIG).encode()
    elif kind in _IMAGE_FORMATS:
        content = image_bytes(figure.to_dict(), kind, scale=scale if kind == "png" else 1)
    else:
        raise InputError(f"Cannot tell the format of {path}; end the name in .svg, .pdf, .png or .html.")
    try:
        with atomic_write(path) as partial:
            partial.write_bytes(content)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another place.") from error
    return path


def only_figure(thing: Any) -> go.Figure:
    """A copy of the one figure that a thing holds."""
    if isinstance(figure := getattr(thing, "figure", thing), go.Figure | dict):  # a panel's, or the thing itself
        return go.Figure(figure)
    if hasattr(thing, "panels"):
        parts = {f"explorer.panels[{name!r}]": panel.content for name, panel in thing.wait().panels.items()}
    else:
        parts = {
            f"item {n}": each for n, each in enumerate(thing if isinstance(thing, Iterator | list | tuple) else ())
        }
    figures = {name: part for name, part in parts.items() if isinstance(part, go.Figure | dict)}
    if len(figures) > 1:
        raise InputError(f"This holds {len(figures)} figures. Save one of {', '.join(figures)}.")
    if not figures:
        raise InputError(f"This {type(thing).__name__} holds no figure to save. Give one, such as comparison.det().")
    return go.Figure(*figures.values())


def image_bytes(figure: dict[str, Any], kind: str, *, scale: float = 1) -> bytes:
    """The figure as an installed Chrome or Chromium draws it, with nothing fetched from the network."""
    layout = figure["layout"]
    options = {"format": kind, "scale": scale, "width": layout.get("width", 800), "height": layout.get("height", 500)}
    with _drawing:
        if _browser().subprocess.poll() is not None:
            _browser.cache_clear()
        return _wait_for(_browser().calc_fig(figure, opts=options))


@cache
def _browser() -> Any:
    """It stays open, since starting one takes ten times as long as drawing."""
    import kaleido

    async def opened() -> Any:
        return await kaleido.Kaleido(mathjax=False, timeout=_MOST_SECONDS).__aenter__()

    try:
        browser = _wait_for(opened())
    except Exception as error:  # a browser that is missing and one that cannot start leave the same choice
        raise InputError(
            "Drawing a PNG, PDF or SVG file needs Chrome or Chromium, and none could be started. Install one "
            "(`plotly_get_chrome` does), or set BROWSER_PATH to it. Saving as .html needs no browser."
        ) from error
    atexit.register(lambda: _wait_for(browser.close()))  # or its profile would stay in the temporary folder
    return browser


def _wait_for(work: Any) -> Any:
    return asyncio.run_coroutine_threadsafe(work, _loop()).result(_MOST_SECONDS)


@cache
def _loop() -> asyncio.AbstractEventLoop:
    """In a thread of its own, since a notebook's is already running."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop
