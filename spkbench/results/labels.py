"""The label of each trial under a condition, such as the emotion of its enrolment and of its test."""

import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from spkbench.corpus.protocol.segmenting import MIXED
from spkbench.corpus.protocol.trials import renumber
from spkbench.corpus.tables.columns import TextColumn
from spkbench.errors import InputError

UNKNOWN = "(unknown)"
MOST_LABELS = 24
_MOST_NUMBERS = 12  # a condition with more different numbers is cut into thirds

# The labels (n,) of the enrolments and of the tests; or one set, of the trials themselves.
Labels = tuple[TextColumn, ...]


def tidy_labels(name: str, sides: Sequence[TextColumn], unit: str = "") -> Labels:
    """With one spelling of each label, and numbers in ranges if they are many or have a `unit`."""
    used = [
        TextColumn.of(side.names[kept], rows) for side in sides for kept, rows in [renumber(side.rows, len(side.names))]
    ]
    spellings: dict[str, str] = {"": UNKNOWN}
    for label in sorted({" ".join(label.split()) for side in used for label in side.names}):
        spellings.setdefault(label.casefold(), label)
    used = [TextColumn.of((spellings[" ".join(label.split()).casefold()] for label in s.names), s.rows) for s in used]
    labels = set(spellings.values()) - {UNKNOWN, MIXED}
    if not labels:
        raise InputError(f"The {name} of these trials is not known, so there can be no results by it.")
    if (unit or len(labels) > _MOST_NUMBERS) and np.isfinite(_numbers(list(labels))).all():
        return _in_ranges(used, unit)
    if len(labels) > MOST_LABELS:
        raise InputError(
            f"{name} has {len(labels):,} values, and results can be given by {MOST_LABELS} at most. Group them in a "
            "further column."
        )
    return tuple(used)


def in_order(labels: Sequence[str] | np.ndarray) -> list[str]:
    """By any number that they start with, then alphabetically; the mixed and the unknown last."""

    def key(label: str) -> tuple[bool, float, str]:
        number = re.match(r"-?\d+(\.\d+)?", label)
        return label in (MIXED, UNKNOWN), float(number[0]) if number else np.inf, label.casefold()

    return sorted(set(labels), key=key)


def headings(name: str, labels: Labels) -> list[str]:
    """Of the columns that hold them in a table of trials."""
    return [name] if len(labels) == 1 else [f"model_{name}", f"test_{name}"]


def thirds(values: np.ndarray, unit: str = "") -> dict[str, np.ndarray]:
    """Up to three ranges that hold about as many of the values (n,) each: their names, and their different values."""
    # A cut on a value that many share would leave one side empty, so it may also go just past that value.
    levels, places = np.unique(values), np.quantile(values, [1 / 3, 2 / 3], method="lower")
    cuts = np.unique(np.searchsorted(levels, places, side="right").clip(max=len(levels) - 1))
    spans = [levels[first:last] for first, last in pairwise([0, *cuts, len(levels)]) if first < last]
    names = [f"{span[0]:g} to {span[-1]:g}" if len(span) > 1 else f"{span[0]:g}" for span in spans]
    return {f"{name} {unit}".strip(): span for name, span in zip(names, spans, strict=True)}


def _in_ranges(sides: list[TextColumn], unit: str) -> Labels:
    """Both sides share their ranges, unless they lie apart, as long enrolments and short tests do."""
    numbers = [_numbers(side.names) for side in sides]
    values = [own[side.rows][np.isfinite(own)[side.rows]] for own, side in zip(numbers, sides, strict=True)]
    known = [each for each in values if len(each)]
    shared = all(a.min() <= np.median(b) <= a.max() for a in known for b in known)
    ranged = []
    for side, own, seen in zip(sides, numbers, values, strict=True):
        names = side.names.copy()
        for name, span in thirds(np.concatenate(known) if shared or not len(seen) else seen, unit).items():
            names[np.isin(own, span)] = name
        ranged.append(TextColumn.of(names, side.rows))
    return tuple(ranged)


def _numbers(labels: Sequence[str] | np.ndarray) -> np.ndarray:
    return pd.to_numeric(pd.Series(labels, dtype=str).str.replace(",", "."), errors="coerce").to_numpy(float)
