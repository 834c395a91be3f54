"""The one way that a notebook displays anything."""

import base64
import html
import json
from collections.abc import Iterator
from typing import Any

import ipywidgets as widgets
import pandas as pd
import plotly.graph_objects as go
from IPython.display import display

from spkbench.errors import InputError
from spkbench.explore import Explorer, Panel
from spkbench.explore.panel import as_html, is_figure, unattended
from spkbench.figures.style import CONFIG
from spkbench.notebook.pictures import picture_of
from spkbench.notebook.running import PLOTLY_TYPE, WIDGET_TYPE
from spkbench.results import Comparison, Result

# A notebook that was saved live holds widgets that are gone. JupyterLab would put an error above each one's picture.
# The pictures, which are the images with a width and no height, follow a dark theme as the live figures do.
# A folded answer belongs to the exercise above it.
_STYLE = (
    "<style>.jp-Notebook:has(.spk-shown) .jp-OutputArea-output.jupyter-widgets:not(:has(*)) { display: none }"
    "[data-jp-theme-light=false] .jp-Notebook:has(.spk-shown) .jp-RenderedImage img[width]:not([height])"
    "{ filter: invert(0.933) hue-rotate(180deg) }"
    ".jp-Notebook:has(.spk-shown) .jp-RenderedMarkdown details { margin: -0.7em 0 1.3em }</style>"
)


def show(*things: Any) -> None:
    """Display things so that they look right in JupyterLab, in a saved notebook and in its exported page.

    A figure or an explorer is a live widget followed by a picture, which takes its place wherever there is no
    kernel. An explorer is waited for until its first results are in, and an error in it stops the cell.

    Parameters
    ----------
    *things
        Figures, explorers, tables, comparisons, results, clips and sentences.

    Examples
    --------
    >>> show(study.compare("cosine", "distance"), "A sentence.")
    """
    for thing in things:
        if isinstance(thing, Explorer):
            _show_explorer(thing)
        elif is_figure(thing):
            _show_widget(widgets.Box([Panel(thing)]).add_class("spk-row").add_class("spk-covers-1"))
            _show_stills("[Figure]", [thing])
        elif isinstance(thing, Iterator):
            show(*thing)
        elif isinstance(thing, Result):
            show(Comparison([thing]))
        elif isinstance(thing, pd.DataFrame):
            emit("[Table]", {"text/html": table_html(thing)})
        elif isinstance(thing, str):
            emit("[Sentence]", {"text/html": _verbatim(as_html(thing))})
        elif hasattr(thing, "_repr_html_"):
            emit(f"[{type(thing).__name__}]", {"text/html": as_html(thing)})
        else:
            raise InputError(f"show cannot display a {type(thing).__name__}; give a figure, explorer, table or text.")


def emit(text: str | None, bundle: dict[str, Any], metadata: dict[str, Any] | None = None) -> None:
    """One output. `text` is all that nbval compares, so it must be the same on every machine."""
    display(bundle if text is None else {"text/plain": text, **bundle}, raw=True, metadata=metadata)


def table_html(table: pd.DataFrame) -> str:
    numbered = table.index.names == [None] and pd.api.types.is_integer_dtype(table.index)
    with pd.option_context("display.max_colwidth", None):
        cells = table.to_html(index=not numbered, border=0, na_rep="", float_format="{:.4g}".format, max_rows=200)
    return _verbatim(cells)


def _verbatim(markup: str) -> str:
    """Keeps Jupyter from reading a name with dollar signs as a formula."""
    return f'<div class="tex2jax_ignore mathjax_ignore spk-shown">{_STYLE}{markup}</div>'


def _show_widget(widget: widgets.Widget) -> None:
    if not unattended():
        emit("", {WIDGET_TYPE: {"version_major": 2, "version_minor": 0, "model_id": widget.model_id}})


def _show_explorer(explorer: Explorer) -> None:
    _show_widget(explorer)
    explorer.wait()
    explorer.add_class("spk-covers-1")
    if explorer.private:
        unsaved = f"{explorer.title}: run the notebook to use this. What it shows is not saved."
        emit(f"[{explorer.title}]", {"text/html": _verbatim(f"<p><i>{html.escape(unsaved)}</i></p>")})
        return
    panels = [panel for panel in explorer.panels.values() if panel.state == "current" and panel.name != "player"]
    figures = [panel.content for panel in panels if is_figure(panel.content)]
    settings = "; ".join(
        f"{control.description or name}: {getattr(control, 'label', None) or control.value}"
        for name, control in explorer.controls.items()
        if not control.disabled
    )
    described = ". ".join(filter(None, [explorer.title, settings]))
    caption = f"{described}. {explorer.limits} Run the notebook to use the controls."
    texts = [as_html(panel.content) for panel in panels if not is_figure(panel.content)]
    page = _verbatim(f'{"".join(texts)}<p style="opacity: 0.75"><i>{html.escape(caption)}</i></p>')
    if figures:
        explorer.add_class("spk-covers-2" if _show_stills("[Figure]", figures) == 1 else "spk-covers-all")
    emit(f"[{explorer.title}: {', '.join(explorer.controls)}]", {"text/html": page})


def _show_stills(text: str, figures: list[Any]) -> int:
    """Gives the number of outputs. Without a browser they hold the figures' data, which JupyterLab can draw."""
    specs = [json.loads(go.Figure(figure).to_json()) for figure in figures]
    if picture := picture_of(specs):
        png, width = picture
        emit(text, {"image/png": base64.b64encode(png).decode()}, {"image/png": {"width": width}})
        return 1
    for number, spec in enumerate(specs):
        emit(None if number else text, {PLOTLY_TYPE: spec | {"config": CONFIG}})
    return len(specs)
