"""One view that is computed in the background, and says so whenever it is out of date."""

import base64
import html
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import anywidget
import ipywidgets as widgets
import numpy as np
import plotly.graph_objects as go
import traitlets
from comm import DummyComm
from IPython import get_ipython
from plotly.io.json import to_json_plotly
from plotly.offline import get_plotlyjs

from spkbench.errors import InputError
from spkbench.figures.export import image_bytes
from spkbench.figures.paper import for_paper
from spkbench.figures.style import CONFIG
from spkbench.runtime.parallel import reporting

_HERE = Path(__file__).parent
_SECONDS_BETWEEN_REPORTS = 0.1
# With these, plotly's row of tools would cover the title of a narrow figure.
_SPARE_TOOLS = ["toImage", "select2d", "lasso2d", "zoomIn2d", "zoomOut2d", "autoScale2d", "resetCameraLastSave3d"]


class _Superseded(BaseException):
    """Abandons work for a setting that has been replaced. No `except Exception` on its way can swallow it."""


def unattended() -> bool:
    """Whether papermill or the like runs the notebook. Unlike a browser, they offer the kernel no keyboard."""
    request = getattr(get_ipython(), "parent_header", {})
    return not request.get("content", {}).get("allow_stdin", True)


def connection() -> DummyComm | None:
    """The `comm` of a widget that holds clips or names, which papermill would copy into the notebook's metadata."""
    return DummyComm() if unattended() else None


def is_figure(content: Any) -> bool:
    return isinstance(content, go.Figure | dict)


def as_html(content: Any) -> str:
    """Text stays text, and a list is its items; anything else brings its own `_repr_html_`."""
    if isinstance(content, list):
        return "".join(map(as_html, content))
    return f"<p>{html.escape(content)}</p>" if isinstance(content, str) else content._repr_html_()


def _packed(trace: dict[str, Any]) -> dict[str, Any]:
    """Coordinates as plotly's typed arrays, which are written a hundred times faster than lists of numbers."""
    arrays = {axis: np.asarray(trace[axis]) for axis in "xyz" if isinstance(trace.get(axis), np.ndarray)}
    return trace | {
        axis: {
            "dtype": "f4",
            "bdata": base64.b64encode(values.tobytes()).decode(),
            "shape": str(values.shape).strip("(,)"),
        }
        for axis, values in arrays.items()
        if values.dtype == np.float32
    }


class _Library(widgets.Widget):
    """plotly.js, sent once and unasked: a page's request for it would wait behind every cell that is queued."""

    code = traitlets.Bytes().tag(sync=True)


@cache
def _library() -> _Library:
    return _Library(code=get_plotlyjs().encode())


class Panel(anywidget.AnyWidget):
    """Shows `content`: a plotly figure, or anything that `as_html` takes.

    A figure may be a plain dict of "data" and "layout", which spares plotly's validation. `state` is "current",
    "stale" (newer content is on its way), "failed" (see `error`), "waiting" (for the user to ask) or "replaced" (for
    good). The point or cell whose `customdata` equals `selected` is marked.
    """

    _esm = (_HERE / "panel.js").read_text(encoding="utf-8")
    _css = (_HERE / "panel.css").read_text(encoding="utf-8")

    _library = traitlets.Unicode().tag(sync=True)
    _config = traitlets.Dict(CONFIG | {"modeBarButtonsToRemove": _SPARE_TOOLS}).tag(sync=True)
    _follows = traitlets.Dict().tag(sync=True)
    _figure = traitlets.Unicode().tag(sync=True)
    _html = traitlets.Unicode().tag(sync=True)
    name = traitlets.Unicode().tag(sync=True)
    selected = traitlets.Any(None).tag(sync=True)
    state = traitlets.Unicode("waiting").tag(sync=True)
    status = traitlets.Unicode().tag(sync=True)
    progress = traitlets.Float(None, allow_none=True).tag(sync=True)

    def __init__(self, content: Any = None, *, name: str = "figure") -> None:
        super().__init__(name=name, comm=connection(), _library="" if unattended() else _library().model_id)
        self.content: Any = None
        self.error: Exception | None = None
        self.on_click: Callable[[Any], object] | None = None  # hears the `customdata` of a clicked point
        self._changed = threading.Condition()
        self._turn = 0
        self._working = threading.Lock()
        self._reported = 0.0
        self.add_class(f"spk-panel-{name}")
        self.on_msg(self._hear)
        if content is not None:
            self._publish(content, self._rendered(content))

    @property
    def figure(self) -> go.Figure:
        """The figure on show, to inspect or to pass to `save_figure`."""
        self.wait()
        if self.state != "current" or not is_figure(self.content):
            raise InputError(f"The panel {self.name!r} holds no figure for the present settings.")
        return go.Figure(self.content)

    def follow(self, controls: Iterable[widgets.ValueWidget]) -> None:
        """Tell the page where the controls were last seen, so that it notices a move that the kernel has not heard."""
        self._follows = {control.model_id: getattr(control, "index", control.value) for control in controls}

    def submit(self, compute: Callable[[], Any], status: str = "Computing") -> None:
        """Show what `compute` gives. Earlier work stops at its next report of progress, and is never shown."""
        with self._changed:
            if self.state != "replaced":
                self._replace("stale", status)
                threading.Thread(target=self._work, args=(self._turn, compute), daemon=True).start()

    def suspend(self, status: str) -> None:
        """Stop any work, and mark what is shown as out of date."""
        self._replace("waiting", status)

    def retire(self, emptied: bool = False) -> None:
        with self._changed:
            if emptied:
                self._publish("", ("", ""))
            self._replace("replaced", "A cell that this was built on has been run again. Run this cell again too.")

    def wait(self, timeout: float | None = None, *, check: bool = True) -> None:
        """Until the newest work is done. With `check`, its error is raised here."""
        with self._changed:
            if not self._changed.wait_for(lambda: self.state != "stale", timeout):
                raise TimeoutError(f"The panel {self.name!r} is still at work: {self.status}")
            if check and self.error:
                raise self.error

    def fail(self, error: Exception) -> None:
        with self._changed:
            cause = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
            self._replace("failed", " ".join([cause, *getattr(error, "__notes__", ())]))
            self.error = error

    def _replace(self, state: str, status: str) -> None:
        with self._changed, self.hold_sync():
            self._turn, self.error = self._turn + 1, None
            self.state, self.status, self.progress = state, status, None
            self._changed.notify_all()

    def _work(self, turn: int, compute: Callable[[], Any]) -> None:
        with self._working, reporting(partial(self._report, turn)), suppress(_Superseded):
            self._report(turn, "", 0, 1)
            try:
                content = compute()
                finish = partial(self._publish, content, self._rendered(content))
            except Exception as error:
                finish = partial(self.fail, error)
            with self._changed:
                if turn == self._turn:
                    finish()

    def _report(self, turn: int, label: str, done: int, total: int) -> None:
        with self._changed:
            if turn != self._turn:
                raise _Superseded
            if label and time.monotonic() - self._reported > _SECONDS_BETWEEN_REPORTS:
                self._reported = time.monotonic()
                with self.hold_sync():
                    self.status, self.progress = f"{label}: {done} of {total}", done / max(total, 1)

    @staticmethod
    def _rendered(content: Any) -> tuple[str, str]:
        if is_figure(content):
            spec = content if isinstance(content, dict) else content.to_dict()
            return to_json_plotly({**spec, "data": [_packed(trace) for trace in spec["data"]]}), ""
        return "", "" if content is None else as_html(content)

    def _publish(self, content: Any, rendered: tuple[str, str]) -> None:
        with self._changed, self.hold_sync():
            self.content, (self._figure, self._html) = content, rendered
            self._replace("current", "")

    def _hear(self, _: Any, message: dict[str, Any], buffers: Any) -> None:
        if message["kind"] == "pdf":
            self._send_pdf(message["zoom"], message["visible"])
        elif message["kind"] == "click" and self.on_click:
            try:
                self.on_click(message["point"])
            except Exception as error:
                self.fail(error)

    def _send_pdf(self, zoom: dict[str, Any], visible: list[Any]) -> None:
        """Laid out for print, with the reader's zoom and choice of traces. The page draws SVG and PNG itself."""
        try:
            figure = go.Figure(self.content).update_layout(zoom)
            for trace, shown in zip(figure.data, visible, strict=False):
                trace.visible = shown
            self.send({}, [image_bytes(for_paper(figure).to_dict(), "pdf")])
        except Exception as error:
            self.send({"error": str(error)})
