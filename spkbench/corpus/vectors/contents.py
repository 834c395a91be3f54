"""What every form of vector file is read into."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from spkbench.errors import InputError

FORMAT_VERSION = 1


@dataclass(eq=False)
class VectorFile:
    values: np.ndarray  # (N, L)
    ids: list[str] | None  # None for a bare matrix
    labels: dict[str, list[str]] = field(default_factory=dict)  # speaker, session, sex and role, where it has them
    widths: tuple[int, ...] | None = None
    marks: frozenset[str] = frozenset()  # such as "simulated" and "pretrained", from our own exports
    notes: list[str] = field(default_factory=list)
    reading: list[str] = field(default_factory=list)  # which column or array was taken for what
    conditions: dict[str, list[str]] = field(default_factory=dict)  # further columns of a table


def check_for_labels(path: Path, values: np.ndarray, names: list[str] | None = None, fewest_rows: int = 10) -> None:
    """A speaker's number taken for a value would give the answer away. `values` is (N, L), and `names` its columns'."""
    if values.ndim != 2 or values.dtype.kind != "f" or len(values) < fewest_rows:
        return
    sample = values[:: len(values) // 2000 + 1]
    sample = sample[np.isfinite(sample).all(axis=1)]
    whole = (sample == np.round(sample)).all(axis=0)
    if 2 * whole.sum() < len(whole) and len(found := np.flatnonzero(whole & (sample != sample[:1]).any(axis=0))):
        name = names[found[0]] if names else f"column {found[0] + 1}"
        raise InputError(
            f"{path}: {name if name.startswith('column') else f'the column headed {name}'} holds only whole numbers, "
            "unlike the other values, so it may be a label. If it is, remove it or, in a table, head it speaker or "
            "session. If it is a value, standardise it."
        )


def one_for_each(path: Path, named: list[tuple[str, np.ndarray]]) -> VectorFile:
    """From a separate array for each id."""
    if not named:
        raise InputError(f"{path} holds no vectors.")
    first, length = named[0][0], named[0][1].size
    for name, array in named:
        if array.dtype.kind not in "fiub" or array.size != max(array.shape, default=0):
            raise InputError(
                f"{path}: {name} is {array.dtype} of shape {array.shape}, not one vector. Give a vector for each "
                "recording, or a matrix named vectors with its ids."
            )
        if array.size != length:
            raise InputError(f"{path}: {name} has {array.size} values and {first} has {length}. They must be alike.")
    return VectorFile(np.array([array.ravel() for _, array in named]), [name for name, _ in named])
