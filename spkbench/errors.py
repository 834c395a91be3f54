"""The error and the warning that users are meant to read, and the checks of single settings."""

import math
import os
import re
import sys
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from numbers import Integral, Real
from typing import Any

_CORPUS_FLAG = re.compile(
    r" --((?:background-)?(?:pattern|labels|turns)|background|speakers|segment-seconds|join-by|trials|enrolment|channel"
    r"|telephone|components)\b"
)


class InputError(ValueError):
    """A file or setting that cannot work. The message names it, the cause and the remedy."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        # Remedies name the command's flags. A note shows in Python and in notebooks, and the command leaves it out.
        if names := [flag.replace("-", "_") for flag in dict.fromkeys(_CORPUS_FLAG.findall(message))]:
            keywords, items = (", ".join(map(form.format, names)) for form in ("{}=...", '"{}": ...'))
            self.add_note(f"In Python, write {keywords}; in a notebook's first cell, options = {{{items}}}.")

    def _render_traceback_(self) -> list[str]:
        """What IPython shows in place of the traceback. The cell still fails, and `%debug` still works."""
        return [f"\x1b[31m{type(self).__name__}\x1b[0m: {self}", *getattr(self, "__notes__", ())]


class InputWarning(UserWarning):
    """Something about the input that changes how a result should be read."""


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Puts `name` before the message of an `InputError` that the block raises."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def _format_warning(message: Any, category: type[Warning], *place: Any, **line: Any) -> str:
    if issubclass(category, InputWarning):
        return f"Warning: {message}\n"
    return _usual_format(message, category, *place, **line)


_usual_format = warnings.formatwarning
if "IPython" in sys.modules:  # in a notebook, the line of ours that warned tells the reader nothing
    warnings.formatwarning = _format_warning


def check_integer(name: str, value: object, least: int, most: float = math.inf) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        wanted = f"of at least {least}" if most == math.inf else f"from {least} to {most}"
        raise InputError(f"{name} is {value!r}; it must be a whole number {wanted}.")


def check_number(name: str, value: object, least: float, most: float = math.inf) -> None:
    if not isinstance(value, Real) or not math.isfinite(value) or not least <= float(value) <= most:
        wanted = f"of at least {least:g}" if most == math.inf else f"from {least:g} to {most:g}"
        raise InputError(f"{name} is {value!r}; it must be a number {wanted}.")


def gigabytes_setting(variable: str) -> float | None:
    """The bytes that an environment variable gives in gigabytes, if it is set."""
    if not (given := os.environ.get(variable)):
        return None
    with suppress(ValueError):
        if float(given) > 0:
            return float(given) * 1e9
    raise InputError(f"{variable} is {given!r}; it must be a number of gigabytes above 0, such as 16.")


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if value not in choices:
        raise InputError(f"{name} is {value!r}; the choices are {', '.join(choices)}.")
