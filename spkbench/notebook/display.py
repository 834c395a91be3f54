"""The one way that a notebook displays anything."""

import base64
import html
import json
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from uuid import uuid4

import ipywidgets as widgets
import pandas as pd
import plotly.graph_objects as go
from IPython.display import display

from spkbench.errors import InputError
from spkbench.explore import Explorer, Panel, cells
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
_renewals = ThreadPoolExecutor(1)
Still = tuple[dict[str, Any], dict[str, Any]]  # an output's data and metadata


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
    if cells.set_up.done():
        raise InputError("The cell that opens the Chapter did not finish, so this would be out of date. Run it again.")
    for thing in things:
        if isinstance(thing, Explorer):
            _show_explorer(thing)
        elif is_figure(thing):
            _show_figure(thing)
        elif isinstance(thing, Iterator):
            show(*thing)
        elif isinstance(thing, Result):
            show(Comparison([thing]))
        elif isinstance(thing, pd.DataFrame):
            emit("[Table]", table_html(thing))
        elif isinstance(thing, str):
            emit("[Sentence]", _verbatim(as_html(thing)))
        elif hasattr(thing, "_repr_html_"):
            emit(f"[{type(thing).__name__}]", as_html(thing))
        else:
            raise InputError(f"show cannot display a {type(thing).__name__}; give a figure, explorer, table or text.")


def emit(text: str, markup: str) -> None:
    """One output. `text` is all that nbval compares, so it must be the same on every machine."""
    display({"text/plain": text, "text/html": markup}, raw=True)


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
        view = {"version_major": 2, "version_minor": 0, "model_id": widget.model_id}
        display({"text/plain": "", WIDGET_TYPE: view}, raw=True)


def _show_figure(figure: Any) -> None:
    panel = Panel(figure)
    cells.set_up.add_done_callback(lambda _: panel.retire())
    _show_widget(widgets.Box([panel]).add_class("spk-row").add_class("spk-covers-1"))
    ((data, metadata),) = _figure_stills([figure])
    display(data, raw=True, metadata=metadata)


def _show_explorer(explorer: Explorer) -> None:
    with warnings.catch_warnings(record=True) as caught:  # before the stills, one would be hidden in place of the last
        _show_widget(explorer)
        stills = _explorer_stills(explorer.wait())
    # Outputs can be changed later but not added, so an explorer whose stills are renewed gets as many as it may need.
    renewed = explorer.revision and not explorer.private and not unattended()
    places = [uuid4().hex for _ in range(len(explorer.panels) + 1 if renewed else len(stills))]

    def put(stills: list[Still], update: bool) -> None:
        for number, place in enumerate(places):
            data, metadata = stills[number] if number < len(stills) else ({"text/html": ""}, {})
            display(data, raw=True, metadata=metadata, display_id=place, update=update)

    for number in range(len(places)):
        explorer.add_class(f"spk-covers-{number + 1}")
    put(stills, update=False)
    for each in caught:
        warnings.showwarning(each.message, each.category, each.filename, each.lineno)
    if renewed:
        explorer.observe(
            lambda _: _renewals.submit(lambda: put(_explorer_stills(explorer.wait(check=False)), True)), "revision"
        )


def _explorer_stills(explorer: Explorer) -> list[Still]:
    if explorer.private:
        unsaved = f"{explorer.title}: run the notebook to use this. What it shows is not saved."
        return [
            ({"text/plain": f"[{explorer.title}]", "text/html": _verbatim(f"<p><i>{html.escape(unsaved)}</i></p>")}, {})
        ]
    contents = [each.content for name, each in explorer.panels.items() if each.state == "current" and name != "player"]
    settings = "; ".join(
        f"{control.description or name}: {getattr(control, 'label', None) or control.value}"
        for name, control in explorer.controls.items()
        if not control.disabled
    )
    described = ". ".join(filter(None, [explorer.title, settings]))
    caption = f"{described}. {explorer.limits} Run the notebook to use the controls."
    texts = as_html([each for each in contents if not is_figure(each)])
    page = _verbatim(f'{texts}<p style="opacity: 0.75"><i>{html.escape(caption)}</i></p>')
    words = {"text/plain": f"[{explorer.title}: {', '.join(explorer.controls)}]", "text/html": page}
    return [*_figure_stills(list(filter(is_figure, contents))), (words, {})]


def _figure_stills(figures: list[Any]) -> list[Still]:
    """One picture of them all. Without a browser, each figure's data, which JupyterLab can draw."""
    specs, text = [json.loads(go.Figure(figure).to_json()) for figure in figures], {"text/plain": "[Figure]"}
    if specs and (picture := picture_of(specs)):
        png, width = picture
        return [(text | {"image/png": base64.b64encode(png).decode()}, {"image/png": {"width": width}})]
    return [(({} if n else text) | {PLOTLY_TYPE: spec | {"config": CONFIG}}, {}) for n, spec in enumerate(specs)]
