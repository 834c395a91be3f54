"""Speaker verification with GMM supervectors. Start with `Study`."""

import importlib
import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from spkbench.analysis.rerun import rerun
    from spkbench.corpus import load_corpus
    from spkbench.errors import InputError
    from spkbench.pipeline import System
    from spkbench.pipeline.encoder import Encoder
    from spkbench.reduce import Blockwise
    from spkbench.results import Comparison, Result
    from spkbench.stage import Stage
    from spkbench.study import Study
    from spkbench.trained import Speaker, TrainedSystem

# Imported on first use, so that a command such as `spkbench score` does not wait for numba and scikit-learn.
_HOMES = {
    "Blockwise": "reduce",
    "Comparison": "results",
    "Encoder": "pipeline.encoder",
    "InputError": "errors",
    "Result": "results",
    "Speaker": "trained",
    "Stage": "stage",
    "Study": "study",
    "System": "pipeline",
    "TrainedSystem": "trained",
    "load_corpus": "corpus",
    "rerun": "analysis.rerun",
}
__all__ = list(_HOMES)

# After each product OpenBLAS's idle threads would spin on the cores that our tasks need. NumPy reads this as it loads.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'spkbench' has no attribute {name!r}")
    return getattr(importlib.import_module(f"spkbench.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
