"""Error rates for each value of a condition, for each enrolment × test pair, and for matched against mismatched."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from plotly.graph_objects import Figure

from spkbench import intervals
from spkbench.analysis.table import CaptionedTable, with_interval
from spkbench.corpus.entries import examples
from spkbench.corpus.protocol.segmenting import MIXED
from spkbench.errors import InputError
from spkbench.figures.heat_map import heat_map_figure
from spkbench.results.labels import UNKNOWN, in_order
from spkbench.results.result import Difference, Result, position_of
from spkbench.results.units import FEW_ERRORS

ANY, MATCHED, MISMATCHED = "(any)", "(matched)", "(mismatched)"
EER = ("eer_percent", "eer_low", "eer_high")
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
        if table["mismatch"].isna().all():
            raise InputError(f"By {self.name}, the matched or the mismatched trials lack targets or non-targets.")
        return Difference(*(table.loc[(ANY, MISMATCHED), list(_MISMATCH)] / 100))

    def heat_map(self, system: int | str = 0) -> Figure:
        """One system's EER for each enrolment × test pair, on a colour scale that all the systems share.

        Parameters
        ----------
        system : int or str
            Its position or name.
        """
        number, grids = self._position(system), [_grid(table) for table in self._tables]
        rates = pd.concat(grids).drop(index=[MIXED, UNKNOWN], errors="ignore").stack().dropna()  # those are often few
        limits = (rates.min(), rates.max()) if len(rates) else (0, 50)
        result = self.results[number]
        return heat_map_figure(grids[number], self.name, result.system, result.marks, limits, self._is_paired)

    def tables(self, with_grids: bool = True) -> Iterator[CaptionedTable]:
        """Matched against mismatched, by the test's label, and then each system's grid of enrolments and tests."""
        names = [result.label for result in self.results]  # as headings, they may not repeat
        names = [f"{name} ({n})" if names.count(name) > 1 else name for n, name in enumerate(names, 1)]
        tables = dict(zip(names, self._tables, strict=True))
        if any(table["mismatch"].notna().any() for table in self._tables):
            counts = self._tables[0].loc[[(ANY, MATCHED), (ANY, MISMATCHED)], "targets"]
            yield CaptionedTable(
                f"EER % (95 % interval) where enrolment and test match in {self.name}, and where they differ",
                [{"System": name, **_mismatch_cells(table)} for name, table in tables.items()],
                ["There are {:,} matched and {:,} mismatched target trials. Differences are paired.".format(*counts)],
            )
        side = f"test {self.name}" if self._is_paired else self.name
        labels = in_order([label for result in self.results for label in result.conditions[self.name][-1].names])
        heading = side[0].upper() + side[1:] + " "  # the space tells it from a system of that name
        rows = [{heading: x} | {name: eer_cell(table, (ANY, x)) for name, table in tables.items()} for x in labels]
        yield CaptionedTable(f"EER % (95 % interval) by {side.lower()}", rows, self._notes())
        for name, table in tables.items() if with_grids and self._is_paired else ():
            grid = _grid(table).map(lambda eer: "none" if np.isnan(eer) else f"{eer:.2f}")
            title = f"EER % of {name}, by {self.name} of the enrolment (rows) and of the test (columns)"
            yield CaptionedTable(title, grid.reset_index(names="").to_dict("records"))

    @property
    def _is_paired(self) -> bool:
        return len(self.results[0].conditions[self.name]) == 2

    def _position(self, system: int | str) -> int:
        if not -len(self.results) <= (position := position_of(system, self.results)) < len(self.results):
            raise InputError(f"There is no result at position {system}, as there are {len(self.results)}.")
        return position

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
        tables: list[pd.DataFrame] = []
        first: dict[tuple[str, str], Result] = {}
        for result in self.results:
            rows, sides = {}, []
            for group, mask in self._masks(result):
                part, figures = group_figures(result, mask)
                rows[group] = {"condition": self.name, "system": result.system} | figures
                if part and ANY in group and not tables:
                    first[group] = part
                elif part and group in first and part.shares_draws_with(first[group]):
                    rows[group] |= _in_percent(_DIFFERENCE, part.difference(first[group]))
                if part and group[1] in (MATCHED, MISMATCHED):
                    sides.append(mask)
            if len(sides) == 2:
                rows[ANY, MISMATCHED] |= _in_percent(_MISMATCH, _rise(result, *sides))
            tables.append(pd.DataFrame.from_dict(rows, "index").rename_axis(["enrolment", "test"]))
        return tables

    def _notes(self) -> list[str]:
        notes = group_notes(pd.concat(self._tables))
        sides = self.results[0].conditions[self.name]
        for label, cause in (
            (MIXED, f"a model or segment whose recordings differ in {self.name}"),
            (UNKNOWN, "no label"),
        ):
            if count := np.count_nonzero(np.any([(side.names == label)[side.rows] for side in sides], axis=0)):
                neither = ", and count as neither matched nor mismatched" if self._is_paired else ""
                notes.append(f"{count:,} trials have {cause}. They stand under {label}{neither}.")
        return notes


def group_figures(result: Result, mask: np.ndarray) -> tuple[Result | None, dict[str, Any]]:
    """The result on some trials (n,), if they are of both kinds, and its row in `ByCondition.table`."""
    targets, count = np.count_nonzero(result.trials.target[mask]), np.count_nonzero(mask)
    row: dict[str, Any] = dict.fromkeys((*EER, "min_dcf", *_DIFFERENCE, *_MISMATCH), np.nan)
    row |= {"targets": targets, "nontargets": count - targets, "marks": ", ".join(result.marks), "remark": ""}
    if not 0 < targets < count:
        lacking = "trials" if not count else "target trials" if not targets else "non-target trials"
        return None, row | {"remark": f"no {lacking}"}
    part = result.subset(mask)
    return part, row | _in_percent(EER, (part.eer, *part.eer_interval)) | {"min_dcf": part.min_dcf}


def group_notes(table: pd.DataFrame) -> list[str]:
    """How to read rows from `group_figures`, which are indexed by enrolment and test."""
    notes = ["Each group's EER has its own threshold."]
    for remark, groups in table[table["remark"] != ""].groupby("remark"):
        notes.append(f"With {remark}, and so no EER: {'; '.join(_names(groups))}.")
    errors = table["eer_percent"] / 100 * table[["targets", "nontargets"]].min(axis=1)
    if rough := _names(table[errors < FEW_ERRORS]):
        notes.append(f"With fewer than {FEW_ERRORS} errors of one kind, and so rough: {examples(rough, 3)}.")
    return notes


def eer_cell(table: pd.DataFrame, group: tuple[str, str]) -> str:
    if group not in table.index:
        return "no trials"
    return table.loc[group, "remark"] or with_interval(table.loc[group, list(EER)])


def _mismatch_cells(table: pd.DataFrame) -> dict[str, str]:
    cells = {"Matched": eer_cell(table, (ANY, MATCHED)), "Mismatched": eer_cell(table, (ANY, MISMATCHED))}
    for heading, columns in {"Mismatched - matched": _MISMATCH, "Mismatched, vs the first": _DIFFERENCE}.items():
        figures = table.loc[(ANY, MISMATCHED), list(columns)].to_numpy(float)
        cells[heading] = "" if np.isnan(figures[0]) else with_interval(figures, "+z.2f")
    return cells


def _in_percent(columns: Sequence[str], rates: Sequence[float]) -> dict[str, float]:
    return {column: 100 * rate for column, rate in zip(columns, rates, strict=True)}


def _grid(table: pd.DataFrame) -> pd.DataFrame:
    rates = table["eer_percent"].unstack().drop(columns=[MATCHED, MISMATCHED], errors="ignore")
    rows, columns = (in_order([label for label in side if label != ANY]) for side in rates.axes)
    return rates.loc[rows or [ANY], columns]


def _names(groups: pd.DataFrame) -> list[str]:
    return list(
        dict.fromkeys(test if enrolment == ANY else f"{enrolment} × {test}" for enrolment, test in groups.index)
    )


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
