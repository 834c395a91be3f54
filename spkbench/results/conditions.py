"""Error rates for each value of a condition, for each enrolment × test pair, and for matched against mismatched."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from plotly.graph_objects import Figure

from spkbench import intervals
from spkbench.corpus.entries import examples
from spkbench.corpus.protocol.segmenting import MIXED
from spkbench.errors import InputError
from spkbench.figures.heat_map import heat_map_figure
from spkbench.results.labels import UNKNOWN, in_order
from spkbench.results.result import Difference, Result
from spkbench.results.sections import Section, distinct, with_interval
from spkbench.results.units import FEW_ERRORS

ANY, MATCHED, MISMATCHED = "(any)", "(matched)", "(mismatched)"
_MEASURES = ("eer_percent", "eer_low", "eer_high", "min_dcf")
_DIFFERENCE = ("eer_difference", "eer_difference_low", "eer_difference_high")
_MISMATCH = ("mismatch", "mismatch_low", "mismatch_high")


@dataclass(frozen=True, eq=False)
class ByCondition:
    """Several systems' results by one condition. `Comparison.by` gives it."""

    name: str
    results: Sequence[Result]

    def table(self) -> pd.DataFrame:
        """The figures of every group of trials.

        Returns
        -------
        DataFrame (a row for each system and group)
            `enrolment` and `test` hold a label or "(any)"; `test` may also be "(matched)" or "(mismatched)". A label
            of whole trials stands under `test`. `eer_difference` is from the first system, and `mismatch`, in the
            mismatched row, from the matched trials; both are paired and in per cent. `remark` says why a group has no
            figures.
        """
        return pd.concat(self._tables).reset_index()

    def mismatch(self, system: int | str = 0) -> Difference:
        """The EER of the mismatched trials minus that of the matched, with its paired 95 % interval.

        Parameters
        ----------
        system : int or str
            Its position or name.

        Returns
        -------
        Difference
            As fractions; positive when mismatch hurts.
        """
        table = self._tables[self._position(system)]
        if not self._has_mismatch(table):
            raise InputError(f"By {self.name}, the matched or the mismatched trials lack targets or non-targets.")
        return Difference(*(table.loc[(ANY, MISMATCHED), list(_MISMATCH)] / 100))

    def heat_map(self, system: int | str = 0) -> Figure:
        """One system's EER for each enrolment × test pair, on a colour scale that all the systems share.

        Parameters
        ----------
        system : int or str
            Its position or name.

        Returns
        -------
        plotly.graph_objects.Figure
        """
        number, grids = self._position(system), [self._grid(table) for table in self._tables]
        rates = pd.concat(grids).drop(index=[MIXED, UNKNOWN], errors="ignore").stack().dropna()  # those are often few
        limits = (rates.min(), rates.max()) if len(rates) else (0, 50)
        return heat_map_figure(grids[number], self.name, self.results[number].label, limits, self._is_paired)

    def sections(self) -> Iterator[Section]:
        names = distinct([result.label for result in self.results])
        if any(map(self._has_mismatch, self._tables)):
            yield self._mismatch_section(names)
        labels = in_order([label for result in self.results for label in result.conditions[self.name][-1].names])
        columns = {name: [_cell(t, (ANY, x)) for x in labels] for name, t in zip(names, self._tables, strict=True)}
        side = "Test " * self._is_paired + self.name
        title = f"EER % (95 % interval) by {side.lower()}"
        yield Section(title, {side[0].upper() + side[1:] + " ": labels, **columns}, self._notes())
        for name, table in zip(names, self._tables if self._is_paired else (), strict=False):
            grid = self._grid(table)
            cells = {test: ["none" if np.isnan(eer) else f"{eer:.2f}" for eer in grid[test]] for test in grid}
            title = f"EER % of {name}, by {self.name} of the enrolment (rows) and of the test (columns)"
            yield Section(title, {"": list(grid.index), **cells}, in_paper=False)

    @property
    def _is_paired(self) -> bool:
        return len(self.results[0].conditions[self.name]) == 2

    def _position(self, system: int | str) -> int:
        names = [result.system for result in self.results]
        if system not in (*names, *range(-len(names), len(names))):
            raise InputError(f"{system!r} does not name a result; the choices are {'; '.join(names)}.")
        return names.index(system) if isinstance(system, str) else system

    def _masks(self, result: Result) -> Iterator[tuple[tuple[str, str], np.ndarray]]:
        *enrolments, tests = result.conditions[self.name]
        of_test = {label: (tests.names == label)[tests.rows] for label in in_order(tests.names)}
        for models in enrolments:
            clear = np.all([~np.isin(side.names, (MIXED, UNKNOWN))[side.rows] for side in (models, tests)], axis=0)
            yield (ANY, MATCHED), clear & models.same_as(tests)
            yield (ANY, MISMATCHED), clear & ~models.same_as(tests)
            for label in in_order(models.names):
                enrolled = (models.names == label)[models.rows]
                yield from (((label, test), enrolled & mask) for test, mask in of_test.items())
                yield (label, ANY), enrolled
        yield from (((ANY, test), mask) for test, mask in of_test.items())

    @cached_property
    def _tables(self) -> list[pd.DataFrame]:
        """For each system, indexed by enrolment and test. One group is held at a time, since its draws are large."""
        rows: list[dict[tuple[str, str], dict[str, Any]]] = []
        first: dict[tuple[str, str], Result] = {}
        for result in self.results:
            own: dict[tuple[str, str], dict[str, Any]] = {}
            rows.append(own)
            sides = []
            for group, mask in self._masks(result):
                targets, count = np.count_nonzero(result.trials.target[mask]), np.count_nonzero(mask)
                lacking = "trials" if not count else "target trials" if not targets else "non-target trials"
                row: dict[str, Any] = own.setdefault(group, {"condition": self.name, "system": result.system})
                row |= dict.fromkeys((*_MEASURES, *_DIFFERENCE, *_MISMATCH), np.nan)
                row |= {"targets": targets, "nontargets": count - targets, "marks": ", ".join(result.marks)}
                row["remark"] = "" if 0 < targets < count else f"no {lacking}"
                if row["remark"]:
                    continue
                part = result.subset(mask)
                values = *np.multiply(100, [part.eer, *part.eer_interval]), part.min_dcf
                row |= dict(zip(_MEASURES, values, strict=True))
                if ANY in group and len(rows) == 1:
                    first[group] = part
                elif group in first and part.shares_draws_with(first[group]):
                    row |= dict(zip(_DIFFERENCE, np.multiply(100, part.difference(first[group])), strict=True))
                sides += [mask] * (group[1] in (MATCHED, MISMATCHED))
            if len(sides) == 2:
                own[ANY, MISMATCHED] |= dict(zip(_MISMATCH, np.multiply(100, _rise(result, *sides)), strict=True))
        return [pd.DataFrame.from_dict(own, "index").rename_axis(["enrolment", "test"]) for own in rows]

    @staticmethod
    def _has_mismatch(table: pd.DataFrame) -> bool:
        return bool(table["mismatch"].notna().any())

    @staticmethod
    def _grid(table: pd.DataFrame) -> pd.DataFrame:
        rates = table["eer_percent"].unstack().drop(columns=[MATCHED, MISMATCHED], errors="ignore")
        rows, columns = (in_order([label for label in side if label != ANY]) for side in rates.axes)
        return rates.loc[rows or [ANY], columns]

    def _mismatch_section(self, names: list[str]) -> Section:
        def differences(columns: Sequence[str]) -> list[str]:
            found = [table.loc[(ANY, MISMATCHED), list(columns)].to_numpy(float) for table in self._tables]
            return ["" if np.isnan(each[0]) else str(Difference(*each / 100)) for each in found]

        columns = {
            "System": names,
            "Matched": [_cell(table, (ANY, MATCHED)) for table in self._tables],
            "Mismatched": [_cell(table, (ANY, MISMATCHED)) for table in self._tables],
            "Mismatched - matched": differences(_MISMATCH),
            "Mismatched, vs the first": differences(_DIFFERENCE),
        }
        counts = self._tables[0].loc[[(ANY, MATCHED), (ANY, MISMATCHED)], "targets"]
        note = "There are {:,} matched and {:,} mismatched target trials. Differences are paired.".format(*counts)
        title = f"EER % (95 % interval) where enrolment and test match in {self.name}, and where they differ"
        return Section(title, {heading: cells for heading, cells in columns.items() if any(cells)}, [note])

    def _notes(self) -> list[str]:
        notes, table = ["Each group's EER has its own threshold."], pd.concat(self._tables)
        for remark, groups in table[table["remark"] != ""].groupby("remark"):
            notes.append(f"With {remark}, and so no EER: {'; '.join(_names(groups))}.")
        sides = self.results[0].conditions[self.name]
        for label, cause in (
            (MIXED, f"a model or segment whose recordings differ in {self.name}"),
            (UNKNOWN, "no label"),
        ):
            if count := np.count_nonzero(np.any([(side.names == label)[side.rows] for side in sides], axis=0)):
                neither = ", and count as neither matched nor mismatched" * self._is_paired
                notes.append(f"{count:,} trials have {cause}. They stand under {label}{neither}.")
        errors = table["eer_percent"] / 100 * table[["targets", "nontargets"]].min(axis=1)
        if rough := _names(table[errors < FEW_ERRORS]):
            notes.append(f"With fewer than {FEW_ERRORS} errors of one kind, and so rough: {examples(rough, 3)}.")
        return notes


def _names(groups: pd.DataFrame) -> list[str]:
    return list(
        dict.fromkeys(test if enrolment == ANY else f"{enrolment} × {test}" for enrolment, test in groups.index)
    )


def _cell(table: pd.DataFrame, group: tuple[str, str]) -> str:
    if group not in table.index:
        return "no trials"
    return table.loc[group, "remark"] or with_interval(*table.loc[group, list(_MEASURES[:3])])


def _rise(result: Result, before: np.ndarray, after: np.ndarray) -> Difference:
    """The EER of the trials `after` (n,) less that of those `before` (n,), on the same draws of all the speakers."""
    scores, target, units = result.seed_scores, result.trials.target, result.units
    first, second = (
        intervals.resample(
            scores[:, mask], target[mask], units.of_model[mask], units.of_test[mask], speakers=len(units)
        )
        for mask in (before, after)
    )
    rise = np.mean([b.roc.eer - a.roc.eer for a, b in zip(first.seeds, second.seeds, strict=True)])
    return Difference(float(rise), *second.difference_interval(first))
