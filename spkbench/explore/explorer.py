"""The base of all explorers: named controls, and panels that follow them."""

import inspect
import threading
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from functools import lru_cache, partial, wraps
from itertools import takewhile
from typing import Any, TypeVar

import ipywidgets as widgets
import traitlets

from spkbench.errors import InputError, check_integer
from spkbench.explore import cells
from spkbench.explore.panel import Panel, connection
from spkbench.runtime.parallel import tracked

Answer = TypeVar("Answer")


def slider(label: str, value: float, values: Iterable[float], form: str = "g") -> widgets.SelectionSlider:
    """Over `values`, such as a range or a logarithmic series. `value` is added to them if it is missing."""
    options = [(f"{each:{form}}", each) for each in sorted({*values, value})]
    return widgets.SelectionSlider(description=label, options=options, value=value)


class CountSlider(widgets.IntSlider):
    """From 1 to the lowest of the `limits`, each with its cause and remedy. Its explorer says when it is there."""

    def __init__(self, label: str, value: int, limits: Mapping[int, str]) -> None:
        check_integer(label, value, 1)
        super().__init__(min(value, *limits), min=1, max=min(limits), description=label)
        self.limits = limits

    @property
    def limit(self) -> str:
        return (
            f"{self.description} stops at {self.max} here: {self.limits[self.max]}." if self.value == self.max else ""
        )


def choice(label: str, value: Any, options: Iterable[Any] | Mapping[str, Any]) -> widgets.Dropdown:
    """Among `options`, or among the values of a mapping from their labels."""
    listed = list(options.items() if isinstance(options, Mapping) else options)
    return widgets.Dropdown(
        description=label,
        options=listed,
        value=value,
        layout={"width": "auto", "max_width": "260px"},
        comm=connection(),
    )


def switch(label: str, value: bool = False) -> widgets.Checkbox:
    return widgets.Checkbox(value, description=label, indent=False, layout={"width": "auto"})


def values_of(control: widgets.ValueWidget) -> list[Any]:
    """All that a list or a slider offers, in order."""
    if not hasattr(control, "options"):
        return list(range(control.min, control.max + 1))
    return [each[1] if isinstance(each, tuple) else each for each in control.options]


@dataclass
class _View:
    draw: Callable[..., Any]
    slow: bool
    settings: dict[str, Any] | None = None  # those that it last followed


class Explorer(widgets.VBox):
    """A subclass passes its controls by name, adds its panels, and ends with `arrange`.

        super().__init__("MAP adaptation", relevance=slider("Relevance", 16, [1, 4, 16, 64]))
        means = self.add_panel("means", lambda relevance: means_figure(...))
        self.arrange(["relevance"], [means])

    A panel's function names what it needs as its parameters: controls, or the `derived` values, whose functions name
    theirs in turn. It runs in the background when one of those controls moves. Work inside it that goes through
    `parallel_map` or `tracked` shows its progress and can be abandoned.

    Parameters
    ----------
    title : str
    **controls : ipywidgets.ValueWidget
        By the names that panels and `set` use.
    """

    private = False  # whether what it shows must stay out of a saved notebook
    revision = traitlets.Int()  # if it starts above 0, raising it renews what the notebook saves

    def __init__(self, title: str, **controls: widgets.ValueWidget) -> None:
        super().__init__()
        self.title, self.controls = title, controls
        self.panels: dict[str, Panel] = {}
        self.derived: dict[str, Callable[..., Any]] = {}
        self.buttons: dict[str, widgets.Button] = {}
        self._views: dict[Panel, _View] = {}
        self._lock = threading.RLock()
        self._held = False
        self.moved = ""  # the name of the control that was moved last
        self.replaced: Future[None] = Future()
        self.replaced.add_done_callback(self._retire)
        self._limits = widgets.Label().add_class("spk-limits")
        self.add_class("spk-explorer")
        for name, control in controls.items():
            control.add_class("spk-control").add_class(f"spk-control-{name}")

    def add_panel(self, name: str, draw: Callable[..., Any], *, slow: bool = False, button: str = "") -> Panel:
        """A `slow` panel lets the others go first. One with a `button` computes only on request."""
        panel = self.panels[name] = Panel(name=name)
        self._views[panel] = _View(draw, slow)
        if button:
            self.buttons[name] = widgets.Button(description=button, layout={"width": "fit-content"})
            self.buttons[name].add_class("spk-control").on_click(lambda _: self.request(name))
        return panel

    def arrange(self, *rows: Iterable[Any], more: Iterable[str] = (), built_on: Future[None] | None = None) -> None:
        """Lay out rows of controls (by name), panels and other widgets, and start computing.

        The first rows, as long as they hold a control, stay in view above the others. The controls in `more` are put
        away there, behind a button. A list within a row is a column, such as a figure over its explanation. The
        explorer stops when its cell or the set-up cell is run again, or when what it is `built_on` is replaced.
        """
        listed = [list(row) for row in rows]
        count = len(list(takewhile(lambda row: any(isinstance(each, str) for each in row), listed)))
        boxes = [self._row(row) for row in listed]
        bar = boxes[:count]
        if more:
            button = widgets.ToggleButton(description="More controls", layout={"width": "auto"})
            bar[-1].children += (button.add_class("spk-more-button"),)
            bar.append(self._row(more).add_class("spk-more"))
        self.children = [widgets.VBox([*bar, self._limits]).add_class("spk-bar"), *boxes[count:]]
        for name, control in self.controls.items():
            control.observe(lambda _, name=name: self._follow(name), "value")
        self._follow()
        for run in filter(None, (cells.this_run(), cells.set_up, built_on)):
            run.add_done_callback(lambda _: self.replaced.cancel())

    def adjust(self) -> None:
        """Called after every move, for a subclass whose controls limit or disable one another."""

    @property
    def limits(self) -> str:
        """A sentence for each slider that can go no higher."""
        sliders = [each for each in self.controls.values() if isinstance(each, CountSlider)]
        return " ".join(each.limit for each in sliders if each.limit)

    @property
    def settings(self) -> dict[str, Any]:
        """The value of each control, by its name."""
        if self.replaced.done():
            raise InputError(f"{self.title} was built on an earlier run of a cell. Run the cell that makes it again.")
        return {name: control.value for name, control in self.controls.items()}

    def set(self, **settings: Any) -> "Explorer":
        """Move several controls as one.

        Parameters
        ----------
        **settings
            New values, by the names in `settings`. One that a control does not offer raises `InputError`.

        Returns
        -------
        Explorer
            This one, so that `wait` can follow.

        Examples
        --------
        >>> from spkbench.explore.manifolds import SpiralExplorer
        >>> SpiralExplorer().set(k=20).wait().settings
        {'k': 20}
        """
        with self._lock:
            self._held = True
            try:
                for name, value in settings.items():
                    self._move(name, value)
                    self.adjust()
            finally:
                self._held = False
                self._follow()
        return self

    def request(self, name: str) -> "Explorer":
        """Press the button of a panel that computes only on request.

        Parameters
        ----------
        name : str
            One of `panels`, such as "map".
        """
        with self._lock:
            self._submit(self.panels[name])
        return self

    def wait(self, timeout: float | None = None, *, check: bool = True) -> "Explorer":
        """Wait until every panel has settled.

        Parameters
        ----------
        timeout : float, optional
            Seconds for each panel, after which `TimeoutError` is raised.
        check : bool
            Raise the first error that a panel shows.
        """
        for panel in self.panels.values():
            panel.wait(timeout, check=check)
        return self

    def derive(self, name: str, **changes: Any) -> Any:
        """One of the `derived` values, at the present settings or with some of them changed."""
        return self._call(self.derived[name], self.settings | changes)

    def _call(self, function: Callable[..., Any], settings: Mapping[str, Any]) -> Any:
        names = inspect.signature(function).parameters
        return function(*(settings[n] if n in self.controls else self._call(self.derived[n], settings) for n in names))

    def _controls_of(self, function: Callable[..., Any]) -> Iterable[str]:
        for name in inspect.signature(function).parameters:
            yield from [name] if name in self.controls else self._controls_of(self.derived[name])

    def _move(self, name: str, value: Any) -> None:
        if name not in self.controls:
            raise InputError(f"{self.title} has no control {name!r}; it has {', '.join(self.controls)}.")
        control = self.controls[name]
        if hasattr(control, "options") and value not in (offered := values_of(control)):
            raise InputError(f"{name} is {value!r}; the control offers {', '.join(map(str, offered))}.")
        if control.value != value:
            control.value, self.moved = value, name
        if control.value != value:
            raise InputError(f"{name} is {value!r}; the control goes from {control.min} to {control.max}.")

    def _row(self, members: Iterable[Any]) -> widgets.Box:
        return widgets.Box([self._widget(each) for each in members]).add_class("spk-row")

    def _widget(self, member: Any) -> widgets.Widget:
        if isinstance(member, list):
            return widgets.VBox([self._widget(each) for each in member]).add_class("spk-column")
        if isinstance(member, Panel):
            self.panels.pop(member.name, None)  # so that they stand in the order of reading
            self.panels[member.name] = member
            if member.name in self.buttons:
                return widgets.VBox([self.buttons[member.name], member]).add_class("spk-column")
        return self.controls[member] if isinstance(member, str) else member

    def _follow(self, moved: str = "") -> None:
        with self._lock:
            if self._held or self.replaced.done():
                return
            self._held, self.moved = True, moved or self.moved
            try:
                self.adjust()
            except Exception as error:
                for panel, view in self._views.items():
                    view.settings = None
                    panel.fail(error)
                return
            finally:
                self._held = False
            self._limits.value, self._limits.layout.display = self.limits, None if self.limits else "none"
            for panel, view in sorted(self._views.items(), key=lambda each: each[1].slow):
                needed = {name: self.controls[name].value for name in self._controls_of(view.draw)}
                if needed != view.settings:
                    view.settings = needed
                    if panel.name in self.buttons:
                        panel.suspend("Press the button to compute this.")
                    else:
                        self._submit(panel)
                panel.follow(self.controls[name] for name in needed)

    def _retire(self, _: Any) -> None:
        for panel in self.panels.values():
            panel.retire()

    def _submit(self, panel: Panel) -> None:
        view = self._views[panel]
        draw = partial(self._call, view.draw, view.settings or {})
        quick = [each for each, other in self._views.items() if not other.slow]
        panel.submit(partial(after, quick, draw) if view.slow else draw)


def after(panels: Iterable[Panel], work: Callable[[], Answer]) -> Answer:
    """Lets the `panels` finish first, unless a newer setting takes over meanwhile."""
    for panel in tracked([*panels, None], 1, None):  # each step is a report, at which the work can be abandoned
        if panel:
            panel.wait(check=False)
    return work()


def memo(function: Callable[..., Answer], size: int = 4) -> Callable[..., Answer]:
    """Like `lru_cache`, but a thread that asks for an answer under way waits for it and does not repeat the work."""
    remembered, lock_for = lru_cache(size)(function), lru_cache(size)(lambda *_: threading.Lock())

    @wraps(function)
    def once(*arguments: Any) -> Answer:
        with lock_for(*arguments):
            return remembered(*arguments)

    return once
