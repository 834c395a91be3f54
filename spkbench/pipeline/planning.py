"""Which systems a comparison runs, settled and checked in every fold before the long work."""

import warnings
from collections.abc import Sequence
from itertools import product
from typing import Any

from spkbench.corpus import Corpus
from spkbench.corpus.folds import evaluation_folds
from spkbench.errors import InputError, InputWarning
from spkbench.pipeline.run import Runner
from spkbench.pipeline.sweep import Sweep, sweeps_of
from spkbench.pipeline.system import System

DEFAULT_G = 64
REDUCERS = ("pca", "lda", "gib", "isomap", "laplacian")


def planned(runner: Runner, systems: Sequence[Any], names: Sequence[str], on: str, folds: int | None) -> list[Sweep]:
    """The systems, or else the default ones. `folds` is the number for a cross-validation."""

    def runners_on(corpus: Corpus) -> list[Runner]:
        return [runner] if folds is None else [runner.variant(each) for each in evaluation_folds(corpus, folds)]

    runners = runners_on(runner.dataset.loaded)
    if not systems:
        runners[0].check(System("cosine"), on)
        runners = runners_on(runner.dataset.corpus)  # segments that prove unusable can lower the largest G
        systems = default_systems(min(runners, key=lambda each: each.check(System(), on)[0].speakers), on)
    sweeps = sweeps_of(systems, names)
    for each, sweep in product(runners, sweeps):
        for system, trials in product(sweep.candidates, dict.fromkeys([on, "development" if sweep.settings else on])):
            each.check(system, trials, scored=True)
    return sweeps


def default_systems(runner: Runner, on: str) -> list[str]:
    """The baseline, and each reducer that the corpus allows, at G = 64, half a block or the most that it can keep."""

    def widths_after(*stages: str) -> tuple[int, ...]:
        return runner.check(System(*stages), on)[0].widths or ()

    background = min(len(split.background) for split in runner.dataset.splits(on))
    if not background:
        return ["cosine"]
    wanted = dict.fromkeys(REDUCERS, min(DEFAULT_G, min(widths_after()) // 2))
    if not wanted["pca"]:
        return ["svm"]
    wanted["isomap"] = max(min(wanted["isomap"], background // 3), 1)  # half its eigenvalues are negative
    neighbours = f",k={max(background // 2, 1)}" if background < 24 else ""
    systems = ["svm"]
    for method, most in wanted.items():
        settings = neighbours if method in ("isomap", "laplacian") else ""
        try:
            kept = max(widths_after(f"{method}:{most}{settings},cap"))
            systems.append(f"{method}:{kept}{settings}+svm")
        except InputError as error:
            warnings.warn(f"Left out {error}", InputWarning, stacklevel=4)
    return systems
