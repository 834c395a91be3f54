"""A notebook's parameters as a `Study`."""

import inspect
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from IPython import get_ipython

from spkbench.corpus import load_corpus
from spkbench.corpus.vectors import load_vectors
from spkbench.errors import InputError, check_integer, check_number
from spkbench.explore import cells
from spkbench.study import Study


class Chapter:
    """A notebook's parameters, checked, and the `study` that they describe.

    Parameters
    ----------
    name : str
        The notebook's.
    corpus : str, Path, Corpus or Study
        A finished `Study` is used as it is.
    components : int
        Gaussians in the UBM.
    options : dict, optional
        Further keywords of `Study`.
    **parameters
        The notebook's other parameters, of which `k`, `G` and `beta` are checked.

    Examples
    --------
    >>> Chapter("02-manifolds", corpus=study.corpus, components=32, G=16).study
    """

    def __init__(
        self, name: str, *, corpus: Any, components: int, options: Mapping[str, Any] | None = None, **parameters: Any
    ) -> None:
        run = cells.this_run()
        try:
            self.name, self.study = name, _study(corpus, components, options, parameters)
        except BaseException:
            if cells.set_up.done():  # this cell ran before, and that run's study must not stand in for this one
                get_ipython().user_ns.pop("study", None)
            raise
        cells.set_up = run


def _study(corpus: Any, components: int, options: Any, parameters: Mapping[str, Any]) -> Study:
    for whole in ("k", "G"):
        if parameters.get(whole) is not None:
            check_integer(whole, parameters[whole], 1)
    if parameters.get("beta") is not None:
        check_number("beta", parameters["beta"], 1)
    options = _checked_options({} if options is None else options)
    return corpus if isinstance(corpus, Study) else Study(_as_typed(corpus), components=components, **options)


def _checked_options(options: Any) -> dict[str, Any]:
    if not isinstance(options, Mapping):
        raise InputError(
            f'options is {options!r}; it must be a dict, such as {{"segment_seconds": 20}}. '
            "With plain papermill, pass it with -y."
        )
    names = {name for function in (Study, load_corpus, load_vectors) for name in inspect.signature(function).parameters}
    known = sorted(names - {"corpus", "source", "components", "corpus_options", "for_audio"})
    if unknown := [name for name in options if name not in known]:
        raise InputError(f"options has no setting {unknown[0]!r}; the choices are {', '.join(known)}.")
    return dict(options)


def _as_typed(corpus: Any) -> Any:
    """papermill's -p reads the folder 007 as the number 7, so look for the one name that gives this number."""
    if corpus is None or isinstance(corpus, bool):
        raise InputError(f'corpus is {corpus}; give "simulated" or a path.')
    if not isinstance(corpus, int | float):
        return corpus
    names = [path.name for path in Path().iterdir() if pd.to_numeric(path.name, errors="coerce") == corpus]
    if len(names) != 1:
        raise InputError(
            f"corpus is the number {corpus}, which fits {' and '.join(sorted(names)) or 'no name'} in {Path.cwd()}. "
            "Put the name in quotes, or pass it to papermill with -r in place of -p."
        )
    return names[0]
