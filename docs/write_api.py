"""`python docs/write_api.py` writes docs/api.md from the docstrings of whatever the manual or a notebook uses."""

import inspect
import json
import pkgutil
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import spkbench

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "docs/api.md"
# Users are handed these, and never import them.
RETURNED = (
    "spkbench.corpus.Corpus",
    "spkbench.pipeline.Experiment",
    "spkbench.results.conditions.ByCondition",
    "spkbench.trained.CaseReport",
    "spkbench.trained.Population",
    "spkbench.trained.Validation",
    "spkbench.trained.Verdict",
    "spkbench.runtime.cache.Cache",
    "spkbench.analysis.bottleneck.Information",
    "spkbench.analysis.table.CaptionedTable",
    "spkbench.analysis.toys.Spiral",
)
HEAD = """# API reference

Everything that the manual or a notebook uses, under the module that it is imported from. Start with
[Python API](python.md). In shapes, N counts segments, B those of the background, T frames and n trials; C is the number
of Gaussians, D that of features and L the length of a vector.

`python docs/write_api.py` makes this page from the docstrings.
"""


def user_text() -> str:
    """The manual, and the code of the notebooks."""
    pages = [page for page in sorted(ROOT.glob("docs/*.md")) if page.name not in ("api.md", "contributing.md")]
    texts = [page.read_text("utf-8") for page in (ROOT / "README.md", *pages)]
    for notebook in sorted(ROOT.glob("notebooks/*.ipynb")):
        cells = json.loads(notebook.read_bytes())["cells"]
        texts += ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
    return "\n".join(texts)


def used_names(text: str) -> dict[str, Any]:
    """Classes and functions by their dotted names. Of a module that is named, those count that the text calls."""
    names = {*RETURNED, *(f"spkbench.{name}" for name in dir(spkbench))}
    names.update(re.findall(r"(?<=`)spkbench(?:\.\w+)+", text))
    for module, members in re.findall(r"from (spkbench[\w.]*) import (\([^)]*|[\w, ]+)", text):
        names.update(f"{module}.{member}" for member in re.findall(r"\w+", members))
    found = {}
    for name in sorted(names, key=lambda name: (name.count("."), name)):
        thing = pkgutil.resolve_name(name)
        if not inspect.ismodule(thing):
            found[name] = thing
            continue
        # A package offers what it imports, and a module only what it defines.
        home = "spkbench" if hasattr(thing, "__path__") else thing.__name__
        for member, value in vars(thing).items():
            is_ours = callable(value) and getattr(value, "__module__", "").startswith(home)
            if is_ours and re.search(rf"(?:`|\b{name.rpartition('.')[2]}\.){member}\b", text):
                found[f"{name}.{member}"] = value
    first = {id(thing): name for name, thing in reversed(found.items())}
    return {name: found[name] for name in sorted(first.values(), key=lambda name: name.rpartition(".")[::2])}


def used_members(cls: type, text: str, listed: list[Any]) -> Iterator[tuple[str, Any]]:
    """Methods that have numpydoc's sections, and other methods and properties if the text names them."""
    bases = [cls, *(base for base in cls.__mro__[1:] if base.__module__.startswith("spkbench") and base not in listed)]
    for name in dict.fromkeys(name for base in bases for name in vars(base) if not name.startswith("_")):
        member = getattr(cls, name)
        is_method = inspect.isroutine(member) and not re.fullmatch(r"set_\w+_request", name)  # scikit-learn adds these
        if (is_method or isinstance(member, property | cached_property)) and member.__doc__:
            use = rf"\b{cls.__name__}\.{name}\(" if callable(member) and parameters(member) else rf"[.`]{name}\b"
            if "\n---" in inspect.cleandoc(member.__doc__) or re.search(use, text):
                yield name, member


def parameters(thing: Any) -> list[inspect.Parameter]:
    return [each for each in inspect.signature(thing).parameters.values() if each.name != "self"]


def is_described(name: str, docstring: str) -> bool:
    """Whether it has an entry under Parameters."""
    return bool(re.search(rf"^([*\w]+, )*\**{name}\b", docstring.partition("\nParameters\n")[2], re.MULTILINE))


def signature(name: str, thing: Any) -> str:
    """With the types of what the docstring leaves to the signature."""
    if not callable(thing):
        return name
    docstring, own = inspect.cleandoc(thing.__doc__ or ""), inspect.signature(thing)
    shown = [p.replace(annotation=p.empty) if is_described(p.name, docstring) else p for p in parameters(thing)]
    own = own.replace(parameters=shown)
    if inspect.isclass(thing) or "\nReturns\n" in docstring or own.return_annotation is None:
        own = own.replace(return_annotation=own.empty)
    text = re.sub(r"(?<=: )'(\w+)'|(?<=-> )'(\w+)'", r"\1\2", re.sub("<.*?>", "...", str(own)))
    return name + re.sub(r"\b(?:[a-z_]\w*\.)+(?=[A-Z]|ndarray)", "", text)  # a type's name without its module


def markdown(docstring: str) -> str:
    """From numpydoc: a section's entries become a list, and its examples a block of code."""
    summary, *sections = re.split(r"^(\w[\w ]*)\n-{3,}\n", docstring, flags=re.MULTILINE)
    parts = [summary.strip()]
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        if title == "Examples":
            parts.append(f"```pycon\n{body.strip()}\n```")
        else:
            body = re.sub(r"^(\S.*?)(?: : (.*))?$(\n(?=    ))?", _entry, body.strip(), flags=re.MULTILINE)
            parts.append(f"{title}:\n\n" + body.replace("\n    ", "\n  "))
    return "\n\n".join(parts)


def _entry(line: re.Match[str]) -> str:
    name, kind, described = line.groups()
    entry = f"- `{name}` ({kind})" if kind else f"- `{name}`"
    return f"{entry}:\n" if described else entry


def reference() -> str:
    text = user_text()
    names, parts, heading = used_names(text), [HEAD.strip()], None
    for path, thing in names.items():
        module, _, name = path.rpartition(".")
        if module != heading:
            parts.append(f"## {(heading := module)}")
        docstring = inspect.cleandoc(thing.__doc__ or "")
        is_called = not inspect.isclass(thing) or "\nParameters\n" in docstring
        parts += [f"### {name}", *([f"`{signature(name, thing)}`"] if is_called else []), markdown(docstring)]
        for member, value in used_members(thing, text, [*names.values()]) if inspect.isclass(thing) else ():
            parts += [f"#### `{signature(f'{name}.{member}', value)}`", markdown(inspect.cleandoc(value.__doc__))]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), "utf-8", newline="\n")
