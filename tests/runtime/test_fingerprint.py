import functools
import importlib
import operator
import re
import subprocess
import sys
import threading
import types

import numba
import numpy as np
import pandas as pd
import pytest
import scipy.interpolate
import scipy.sparse
import scipy.special
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import FunctionTransformer

from spkbench.runtime.fingerprint import fingerprint


class Scaled:
    def __init__(self, function, factor):
        functools.update_wrapper(self, function)
        self.factor = factor

    def __call__(self, x):
        return self.factor * self.__wrapped__(x)


class Forgetful:
    def __getstate__(self):
        return {}


class Projection(TransformerMixin, BaseEstimator):
    def __init__(self, project):
        self.project = project

    def fit(self, vectors, speakers=None):
        return self

    def transform(self, vectors):
        return self.project(vectors.T).T


def tagged(value, n):
    value.tag = n
    return value


def subclass(base):
    return type("Subclass", (base,), {})


def in_notebook(source, **names):
    """The function `f` that a cell defines."""
    names["__name__"] = "__main__"
    exec(source, names)
    return names["f"]


def module(n):
    return tagged(types.ModuleType("helpers"), n)


HOLDERS = {
    "a bound builtin method": lambda n: Projection(np.full((2, 2), n).dot),
    "the same as a global": lambda n: in_notebook("def f(x): return project(x)", project=np.full(2, n).dot),
    "a dictionary's method": lambda n: {"a": n}.get,
    "a slot's method": lambda n: np.full(2, n).__matmul__,
    "a generator's method": lambda n: np.random.default_rng(n).normal,
    "a sparse matrix's method": lambda n: scipy.sparse.csr_array(np.eye(2) * n).dot,
    "a ufunc's method": lambda n: (np.add, np.maximum)[n - 1].reduce,
    "a ufunc of scipy": lambda n: (scipy.special.expit, scipy.special.logit)[n - 1],
    "vectorize": lambda n: np.vectorize(lambda x: x * n),
    "vectorize's options": lambda n: np.vectorize(abs, otypes="if"[n - 1]),
    "a library's closure": lambda n: functools.partialmethod(max, n).__get__(None, int),
    "a wrapper named like a library's": lambda n: functools.wraps(np.tanh)(lambda x: x * n),
    "a wrapper with state": lambda n: Scaled(np.tanh, n),
    "an interpolator": lambda n: scipy.interpolate.CubicSpline([0, 1, 2], [0, n, 0]),
    "a transformer": lambda n: FunctionTransformer(operator.methodcaller("dot", np.full(2, n))),
    "a numba kernel": lambda n: numba.njit(lambda x: x * n),
    "a cached function": lambda n: functools.cache(lambda x: x * n),
    "a function's attribute": lambda n: tagged(lambda x: x, n),
    "state that is not pickled": lambda n: tagged(Forgetful(), n),
    "a mask": lambda n: np.ma.masked_equal([1, 2], n),
    "a field's name": lambda n: np.zeros(2, [(f"field{n}", float)]),
    "a table": lambda n: pd.DataFrame({"a": [n]}),
    "a pattern": lambda n: re.compile("a" * n),
    "an array subclass": lambda n: tagged(np.zeros(2).view(subclass(np.ndarray)), n),
    "a float subclass": lambda n: tagged(subclass(float)(1), n),
    "a set subclass": lambda n: tagged(subclass(set)(), n),
    "a partial subclass": lambda n: tagged(subclass(functools.partial)(max), n),
    "a callable as a special method": lambda n: type("C", (), {"__call__": np.full(2, n).dot}),
    "a method named like scikit-learn's": lambda n: type("C", (), {"on_request": lambda self: n}),
    "a module as a setting": lambda n: Projection(module(n)),
    "a module by getattr": lambda n: in_notebook("def f(x): return getattr(m, x)", m=module(n)),
    "a global in a class body": lambda n: in_notebook("def f():\n class C: w = W\n return C", W=n),
}


@pytest.mark.parametrize("name", HOLDERS)
def test_a_key_changes_with_what_a_value_holds_and_only_then(name):
    hold = HOLDERS[name]
    assert fingerprint(hold(1)) == fingerprint(hold(1)) != fingerprint(hold(2))


@pytest.mark.parametrize(
    "value",
    [
        threading.Lock(),
        (n for n in range(3)),
        np.frompyfunc(abs, 1, 1),
        in_notebook("def f(): return globals()['W']"),
        functools.reduce(lambda inner, _: [inner], range(5000), []),
    ],
    ids=["lock", "generator", "frompyfunc", "globals", "deep"],
)
def test_what_cannot_be_inspected_never_gets_the_same_key(value):
    assert fingerprint(value) != fingerprint(value)


def test_a_module_that_a_function_imports_counts(tmp_path, monkeypatch):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/__init__.py").write_text("def f():\n    from . import weights\n    return weights.W\n")
    (tmp_path / "mine/weights.py").write_text("W = 1\n")
    monkeypatch.syspath_prepend(tmp_path)
    function = importlib.import_module("mine").f
    before = fingerprint(function)
    assert function() == 1
    assert fingerprint(function) == before
    sys.modules["mine.weights"].W = 2
    assert fingerprint(function) != before


@pytest.mark.parametrize(
    "statement", ["from scipy import signal", "import scipy.signal", "from scipy.signal import welch"]
)
def test_a_library_that_a_function_imports_counts_by_its_version(statement, monkeypatch):
    function = in_notebook(f"def f():\n    {statement}")
    before = fingerprint(function)
    function()
    assert fingerprint(function) == before
    monkeypatch.setattr(scipy, "__version__", "99.0")
    assert fingerprint(function) != before


@pytest.mark.parametrize(("importer", "library"), [("__main__", "soxr"), ("spkbench.late", "unimportable")])
def test_a_library_that_states_no_version_or_that_we_import_counts_as_installed(importer, library, monkeypatch):
    function, keys = in_notebook(f"def f():\n    import {library}"), set()
    function.__globals__["__name__"] = importer
    monkeypatch.delattr("soxr.__version__")
    for version in ("1.0", "1.1"):
        monkeypatch.setattr("spkbench.runtime.fingerprint._installed_version", {library: version}.get)
        keys.add(fingerprint(function))
    assert len(keys) == 2


def test_annotations_do_not_count():
    cell = "import dataclasses\n@dataclasses.dataclass\nclass f:\n    guard: Guard\n"
    assert len({fingerprint(in_notebook(cell, Guard=threading.Lock())) for _ in range(2)}) == 1


def test_the_package_s_own_keys_are_the_same_in_another_process():
    code = (
        "from spkbench import frontend, gmm, reduce, scoring; from spkbench.runtime.fingerprint import fingerprint\n"
        "for m in frontend, gmm, reduce, scoring:\n"
        "    for name, each in vars(m).items(): callable(each) and print(name, fingerprint(each))"
    )
    first, second = (subprocess.check_output([sys.executable, "-c", code], text=True).splitlines() for _ in range(2))
    assert first == second and len(first) > 30
