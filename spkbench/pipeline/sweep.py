"""Sweeps in the notation: `pca:{16,32,64}+svm` stands for three systems, of which the best is reported."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from spkbench.errors import InputError, blaming
from spkbench.pipeline import System
from spkbench.pipeline.catalogue import STAGES
from spkbench.runtime.fingerprint import fingerprint

MOST_CANDIDATES = 200
_BRACES = re.compile(r"\{([^{}]*)\}")


@dataclass(frozen=True, eq=False)
class Sweep:
    """The candidates for one row of a comparison. A plain system is the only candidate for its row."""

    name: str
    notation: str | None  # None if it has stages that only Python can make
    candidates: dict[System, dict[str, str]]  # with the value that each gives to each swept setting

    @classmethod
    def of(cls, given: Any, name: str = "") -> "Sweep":
        if not isinstance(given, str) or "{" not in given:
            system = System.of(given)
            return cls(name or system.name, system.notation, {system: {}})
        parts = _BRACES.split(given)
        fixed, lists = parts[::2], [list(dict.fromkeys(map(str.strip, part.split(",")))) for part in parts[1::2]]
        with blaming(given):
            if re.search("[{}]", "".join(fixed)) or min(map(len, lists)) < 2:
                raise InputError("each pair of braces must list two values or more, as in pca:{16,32,64}+svm.")
            if (count := math.prod(map(len, lists))) > MOST_CANDIDATES:
                raise InputError(f"it stands for {count:,} systems, and {MOST_CANDIDATES} is the most. List fewer.")
        keys = [_setting(_filled(fixed[: n + 1], [values[0] for values in lists[:n]])) for n in range(len(lists))]
        keys = [f"{key} {keys[: n + 1].count(key)}" if keys.count(key) > 1 else key for n, key in enumerate(keys)]
        points = {System(_filled(fixed, values)): dict(zip(keys, values, strict=True)) for values in product(*lists)}
        return cls(name or given, given, points)

    @property
    def settings(self) -> list[str]:
        return list(next(iter(self.candidates.values())))

    @property
    def plotted(self) -> str:
        """The setting for a plot's axis: the last that is a number, or else the last."""
        numeric = [s for s in self.settings if all(re.match(r"[-+.\d]", p[s]) for p in self.candidates.values())]
        return (numeric or self.settings)[-1]

    def name_of(self, system: System, free: str | None = None) -> str:
        """What a table calls a candidate, or a plot the line along its setting `free`."""
        point = self.candidates[system]
        if not point or self.name != self.notation:
            values = (f"{name} = {value or 'none'}" for name, value in point.items() if name != free)
            return ", ".join([self.name, *values])
        return _filled(_BRACES.split(self.name)[::2], [name if name == free else point[name] for name in point])


def sweeps_of(systems: Sequence[Any], names: Sequence[str] = ()) -> list[Sweep]:
    """A system that is given twice counts once, and different systems of one name are numbered."""
    if names and len(names) != len(systems):
        raise InputError(f"There are {len(names)} names for {len(systems)} systems. Give one to each, in order.")
    made = [Sweep.of(system, name) for system, name in zip(systems, names or [""] * len(systems), strict=True)]
    distinct = {(each.name, fingerprint([(s.parts, s.calibrated) for s in each.candidates])): each for each in made}
    counts, seen, named = Counter(name for name, _ in distinct), Counter[str](), []
    for sweep in distinct.values():
        seen[sweep.name] += 1
        named.append(replace(sweep, name=f"{sweep.name} ({seen[sweep.name]})") if counts[sweep.name] > 1 else sweep)
    return named


def _filled(fixed: Sequence[str], values: Sequence[str]) -> str:
    return "".join(text + value for text, value in zip(fixed, [*values, ""], strict=True))


def _setting(before: str) -> str:
    """The name of the setting whose value follows this text."""
    stage, *settings = (word.strip() for word in re.split("[:,]", re.split(r"[+|(]", before)[-1].lower()))
    known = [each.name for each in STAGES[stage].settings] if stage in STAGES else []
    if not settings or not known:
        return "stage"
    typed = settings[-1].partition("=")[0].strip()
    return next((name for name in known if name.lower() == typed), known[0] if len(settings) == 1 else "option")
