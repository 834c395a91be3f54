"""Cache keys made from values and from the code that will act on them.

A function counts with its bytecode and with everything that it names, so editing a formula, a helper or a notebook
cell changes the key, while editing a comment does not. The code is the one in memory, which is the one that runs.
What an installed library exports counts by name and version, and what it makes at run time by what that holds.
Whatever cannot be inspected gets a new key each time, so nothing made with it is taken from the cache.
"""

import copyreg
import dis
import hashlib
import importlib.metadata
import importlib.util
import site
import sys
import sysconfig
import uuid
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property, lru_cache, reduce
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

_LIBRARY_FOLDERS = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
# These move work around and change no result.
_PLUMBING = {"spkbench.runtime.cache", "spkbench.errors", "spkbench.runtime.fingerprint", "spkbench.runtime.parallel"}
_MODELS = "spkbench.runtime.models"  # plumbing too, but its objects count by their content
# Their state records the order in which they were made, and whether a kernel has been compiled.
_COMPILER_TYPES = {"numba.core.types.abstract", "llvmlite.ir.types"}
_PLAIN = {type(None), type(Ellipsis), bool, int, float, complex, str, bytes, range}
_WRAPPERS = (staticmethod, classmethod, type(cache(len)))  # they add nothing to the function inside
_WRITTEN_IN_C = 1 << 8  # the flag of a type that cannot be changed
_GLOBAL_LOADS = {"LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS"}
_HIDDEN_LOADS = {"globals", "eval", "exec", "__import__"}  # what these reach cannot be read off the code
_METHOD_LIKE = (FunctionType, staticmethod, classmethod, property, cached_property)
_installed_version = cache(importlib.metadata.version)
_distributions = cache(importlib.metadata.packages_distributions)


def fingerprint(*values: object, with_code: bool = True) -> str:
    """32 hexadecimal digits that change when any of the values, or the code behind them, changes."""
    digest = _Digest(with_code)
    try:
        digest.add(values)
    except RecursionError:
        digest.add_unknown()
    return digest.hash.hexdigest()[:32]


def _is_library(module_name: str | None) -> bool:
    package = (module_name or "").partition(".")[0]
    if package in ("spkbench", "__main__"):
        return module_name in _PLUMBING or module_name == _MODELS
    if package in sys.stdlib_module_names:
        return True
    return (getattr(sys.modules.get(package), "__file__", None) or "").startswith(_LIBRARY_FOLDERS)


def _version(package: str) -> object:
    """That which a library states, or else that with which it was installed."""
    if package == "spkbench" or package in sys.stdlib_module_names or package not in sys.modules:
        return ""
    stated = vars(sys.modules[package]).get("__version__")
    return stated or sorted(map(_installed_version, _distributions().get(package, ())))


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _is_users(module_name: str | None) -> bool:
    return not _is_library(module_name) and (module_name or "").partition(".")[0] != "spkbench"


def _library_name(value: Any) -> tuple[str, str] | None:
    """The module and name under which a library exports this very object."""
    if isinstance(value, type) and value.__flags__ & _WRITTEN_IN_C:
        return value.__module__, value.__qualname__
    with suppress(Exception):  # any object may be asked, and its attributes may raise anything
        name = getattr(value, "__qualname__", None) or value.__name__
        for module in ("numpy", "scipy.special") if isinstance(value, np.ufunc) else (value.__module__,):
            found = reduce(lambda owner, part: getattr(owner, part, None), name.split("."), sys.modules.get(module))
            if found is value and _is_library(module):
                return module, name
    return None


class _Digest:
    def __init__(self, with_code: bool) -> None:
        self.hash, self._with_code = hashlib.sha256(), with_code
        self._defined: dict[int, tuple[int, object]] = {}  # holding each object keeps its id from being used again
        self._open: dict[int, int] = {}  # the depth of each object that is being added

    def _write(self, *words: object) -> None:
        self.hash.update(repr(words).encode())

    def add_unknown(self) -> None:
        self._write(uuid.uuid4().hex)

    def add(self, value: Any) -> None:
        if type(value) in _PLAIN:
            self._write(value)
        elif isinstance(value, ModuleType) and not _is_users(value.__name__):
            self._add_library_name(value.__name__, "")
        elif callable(value) and (name := _library_name(value)):
            self._add_library_name(*name)
        elif isinstance(value, type | FunctionType | ModuleType):
            self._add_definition(value)
        elif any(base.__module__ in _COMPILER_TYPES for base in type(value).__mro__):
            self._write(str(value))
        elif id(value) in self._open:
            self._write("cycle", self._open[id(value)])
        else:
            self._open[id(value)] = len(self._open)
            self._add_object(value)
            del self._open[id(value)]

    def _add_library_name(self, module_name: str, name: str) -> None:
        self._write(module_name, name, _version(module_name.partition(".")[0]))

    def _add_object(self, value: Any) -> None:
        kind = type(value)
        if kind in (tuple, list):
            self._write(kind.__name__, len(value))
            for item in value:
                self.add(item)
        elif kind is dict:
            self._write("dict")
            self.add(list(value.items()))
        elif kind in (set, frozenset):
            self._write(sorted(map(fingerprint, value)))
        elif kind in (np.ndarray, np.memmap) and not value.dtype.hasobject:
            self._write(str(value.dtype), value.shape)
            self.hash.update(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data)
        elif kind is MethodType:
            self.add((value.__func__, value.__self__))
        elif kind is BuiltinFunctionType:  # such as `matrix.dot`, which is bound to its matrix
            self.add((value.__name__, value.__self__))
        elif kind is property:
            self.add((value.fget, value.fset))
        elif kind is cached_property:
            self.add(value.func)
        elif kind in _WRAPPERS:
            self.add(value.__wrapped__)
        elif kind.__module__.startswith("numba.") and hasattr(value, "__wrapped__"):
            self.add((value.__wrapped__, getattr(value, "targetoptions", {}).get("fastmath")))
        elif kind.__module__ == _MODELS:
            self._write(value.digest)
        elif kind.__module__ in _PLUMBING:
            self.add(kind)
        else:
            self._add_state(value)

    def _add_state(self, value: Any) -> None:
        """What pickling would keep, and the attributes of a user's object, which pickling may leave out."""
        kind = type(value)
        try:
            state = copyreg.dispatch_table[kind](value) if kind in copyreg.dispatch_table else value.__reduce_ex__(4)
        except Exception:  # libraries refuse with errors of many types
            state = None
        if state is None or (isinstance(state, str) and callable(value)):  # a name that no library exports
            self.add_unknown()
            return
        parts = [list(part) if isinstance(part, Iterator) else part for part in state]
        attributes = getattr(value, "__dict__", None) if _is_users(kind.__module__) else None
        kept = len(parts) > 2 and parts[2] is attributes
        self.add((kind, parts, None if kept else attributes))

    def _add_definition(self, value: type | FunctionType | ModuleType) -> None:
        if id(value) in self._defined:
            self._write("again", self._defined[id(value)][0])
            return
        self._defined[id(value)] = len(self._defined), value
        if not self._with_code:
            self._write(id(value))
        elif isinstance(value, type):
            self._add_class(value)
        elif isinstance(value, FunctionType):
            self._add_function(value)
        else:  # a user's module that is passed around, so that any of its names may be used
            self.add([item for item in sorted(vars(value).items()) if not item[0].startswith("__")])

    def _add_class(self, cls: type) -> None:
        self.add((cls.__qualname__, cls.__bases__, type(cls)))
        for name, member in sorted(vars(cls).items()):
            # Python, abc and scikit-learn keep their own records on a class, and some appear only after use.
            is_method = isinstance(member, _METHOD_LIKE) or (callable(member) and not isinstance(member, type))
            is_record = name.startswith(("__", "_abc_", "_sklearn_")) and not is_method
            # From Python 3.14 annotations are a function, which would lead to every class that they name.
            if not is_record and not name.startswith("__annotate") and type(member).__name__ != "RequestMethod":
                self.add((name, member))

    def _add_function(self, function: FunctionType) -> None:
        codes, module = list(_nested(function.__code__)), function.__globals__.get("__name__")
        for code in codes:
            self._write(code.co_code, code.co_names, code.co_varnames, code.co_exceptiontable)
            self.add([c for c in code.co_consts if not isinstance(c, CodeType) and c != (function.__doc__ or ...)])
        self.add((function.__defaults__, function.__kwdefaults__, vars(function)))
        named: dict[str, Any] = {}
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # not yet assigned
                named[f"cell {name}"] = cell.cell_contents
        if module and _is_library(module):
            self._add_library_name(module, "")
        else:
            named |= _globals_used(function, codes)
        if _HIDDEN_LOADS & named.keys():
            self.add_unknown()
        names = {name for code in codes for name in code.co_names}
        for name, value in sorted(named.items()):
            self._write(name)
            self._add_named(value, names)

    def _add_named(self, value: object, names: set[str]) -> None:
        """A value that a function refers to. Of a module that is the user's or ours, only `names` can be used."""
        if not isinstance(value, ModuleType) or _is_library(value.__name__):
            self.add(value)
        elif _is_users(value.__name__) and names & {"getattr", "vars", "__dict__"}:
            self._add_definition(value)
        else:
            for name in sorted(names & vars(value).keys()):
                self._write(name)
                self._add_named(vars(value)[name], names - {name})


def _globals_used(function: FunctionType, codes: list[CodeType]) -> dict[str, Any]:
    """The global values that a function loads and the modules that it imports, by name."""
    named: dict[str, Any] = {}
    for name, members, level in (use for code in codes for use in _names_used(code)):
        if level is None:
            if name in function.__globals__ or name in _HIDDEN_LOADS:
                named[name] = function.__globals__.get(name)
            continue
        with suppress(ImportError):  # the function itself will fail, or does without
            name = importlib.util.resolve_name("." * level + name, function.__globals__.get("__package__"))
            named[f"import {name}"] = _imported(name, members, function.__globals__.get("__name__"))
    return named


def _imported(name: str, members: Any, importer: str | None) -> object:
    """What stands for a module that a function imports. Of a library, only the version counts."""
    package = name.partition(".")[0]
    if package != "spkbench" and not _is_users(importer):
        with suppress(importlib.metadata.PackageNotFoundError):  # we import late to spare a cached run the time
            return _installed_version(package)
    if _is_library(importlib.import_module(package).__name__):
        return sys.modules[package]
    return importlib.__import__(name, fromlist=members or ())  # with the members, as they may be modules


@lru_cache(maxsize=10_000)
def _names_used(code: CodeType) -> list[tuple[str, Any, int | None]]:
    """Each global name that is loaded, and each module that is imported with its members and its level."""
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    loads = [(step.argval, None, None) for step in steps if step.opname in _GLOBAL_LOADS]
    imports = [n for n, step in enumerate(steps) if step.opname == "IMPORT_NAME"]
    return [*loads, *((steps[n].argval, steps[n - 1].argval, steps[n - 2].argval) for n in imports)]
