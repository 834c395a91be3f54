"""Parameters as typed on a command line, read by the kind of value that a notebook's own default has."""

import ast
import difflib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import nbformat

from spkbench.errors import InputError

_WORDS = {"true": True, "yes": True, "false": False, "no": False, "none": None, "null": None}
_KINDS: dict[type, tuple[tuple[type, ...], str]] = {
    bool: ((bool,), "true or false"),
    int: ((int, float, type(None)), "a number"),
    float: ((int, float, type(None)), "a number"),
    dict: ((dict,), """a dict, such as '{"segment_seconds": 20}'"""),
    list: ((list, tuple), "a list, such as '[1, 2]'"),
}


def defaults_of(path: Path) -> dict[str, Any]:
    """The assignments of the cell tagged `parameters`. No code is run, so a computed default reads as None."""
    try:
        cells = nbformat.read(path, as_version=4).cells
        tagged = [cell for cell in cells if "parameters" in cell.metadata.get("tags", [])]
        statements = ast.parse(tagged[0].source).body if tagged else []
    except (ValueError, AttributeError, SyntaxError, nbformat.ValidationError) as error:
        raise InputError(f"{path} is no notebook whose parameters can be read: {error}") from None
    defaults = {}
    for statement in statements:
        match statement:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                try:
                    defaults[name] = ast.literal_eval(value)
                except ValueError:
                    defaults[name] = None
    return defaults


def distribute(typed: Sequence[tuple[str, str]], paths: Sequence[Path]) -> list[dict[str, Any]]:
    """For each notebook, the parameters that it has. One that none of them has is refused."""
    defaults = [defaults_of(path) for path in paths]
    known = list(dict.fromkeys(name for each in defaults for name in each))
    for name, text in typed:
        if name not in known:
            close = [each for each in known if each.lower() == name.lower()] or difflib.get_close_matches(
                name, known, 1
            )
            raise InputError(
                f"There is no parameter {name!r} in {', '.join(path.stem for path in paths)}."
                + "".join(f" Did you mean {each}?" for each in close)
                + (f" The parameters are {', '.join(known)}." if known else " No cell is tagged parameters.")
            )
        if dict(typed)[name] != text:
            raise InputError(f"The parameter {name} is given twice, as {text} and as {dict(typed)[name]}.")
    return [{name: _value(name, text, each) for name, text in typed if name in each} for each in defaults]


def _value(name: str, text: str, defaults: Mapping[str, Any]) -> Any:
    if isinstance(defaults[name], str):
        return text
    value = _WORDS.get(text.strip().lower(), text)
    for read in (json.loads, ast.literal_eval) if value is text else ():
        try:
            value = read(text)
            break
        except (ValueError, SyntaxError):
            continue
    kinds, wanted = _KINDS.get(type(defaults[name]), ((type(value),), ""))
    if type(value) not in kinds:
        raise InputError(f"{name} is {text!r}; it must be {wanted}.")
    return value
