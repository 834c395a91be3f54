"""The systems that are compared when the user names none."""

import warnings
from collections.abc import Callable

from spkbench.errors import InputError, InputWarning

DEFAULT_G = 64
REDUCERS = ("pca", "lda", "gib", "isomap", "laplacian")


def default_systems(background: int, widths_after: Callable[[list[str]], tuple[int, ...]]) -> list[str]:
    """For so many background segments. `widths_after` gives the blocks after some stages, or raises `InputError`."""
    if not background:
        return ["cosine"]
    wanted = dict.fromkeys(REDUCERS, min(DEFAULT_G, min(widths_after([])) // 2))
    if not wanted["pca"]:
        return ["svm"]
    wanted["isomap"] = max(min(wanted["isomap"], background // 3), 1)  # half its eigenvalues are negative
    neighbours = f",k={max(background // 2, 1)}" if background < 24 else ""
    systems = ["svm"]
    for method, most in wanted.items():
        settings = neighbours if method in ("isomap", "laplacian") else ""
        try:
            kept = max(widths_after([f"{method}:{most}{settings},cap"]))
            systems.append(f"{method}:{kept}{settings}+svm")
        except InputError as error:
            warnings.warn(f"Left out {error}", InputWarning, stacklevel=3)
    return systems
