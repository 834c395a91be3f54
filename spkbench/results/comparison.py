"""Several systems side by side."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import pandas as pd
from plotly.graph_objects import Figure

from spkbench.analysis.table import printable
from spkbench.corpus.tables import column_key
from spkbench.errors import InputError, check_choice
from spkbench.figures.calibration import bayes_error_figure, tippett_figure
from spkbench.figures.det import det_figure
from spkbench.figures.paper import for_paper
from spkbench.figures.sweep import sweep_figure
from spkbench.results import paper, storage, summary
from spkbench.results.conditions import ByCondition
from spkbench.results.report import figures, table_html
from spkbench.results.result import Difference, Result, position_of
from spkbench.results.trial_files import write_kaldi


def _to_stderr(message: str) -> None:
    print(printable(message), file=sys.stderr)


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(summary.ComparisonData):
    """The results of several systems, which show as one table in a terminal or in Jupyter.

    `comparison["svm"]` and `comparison[0]` give one `Result`, and a loop gives each in turn.

    Parameters
    ----------
    results : sequence of Result
        The table compares each with the first.
    settings : mapping
        What it takes to repeat the experiment. It is saved in `settings.json`.
    notes : sequence of str
        Sentences to show under the table.
    left_out : DataFrame, optional
        The recordings that could not be used, and why.
    sweep : DataFrame, optional
        A row for each candidate of the sweeps: its settings, its development figures, and whether it was `chosen`.

    Examples
    --------
    >>> comparison = study.compare("svm", "lda:4+svm")
    >>> value, low, high = comparison.difference("lda:4+svm", "svm")
    >>> folder = comparison.save("results")
    """

    def __post_init__(self) -> None:
        object.__setattr__(self, "results", tuple(self.results))
        if not self.results:
            raise InputError("There is nothing to compare; give at least one system.")

    def __getitem__(self, which: int | str | Result) -> Result:
        """A result by position, by name, or by name and marks where one system appears under several marks."""
        return which if isinstance(which, Result) else self.results[position_of(which, self.results)]

    def __repr__(self) -> str:
        return summary.as_text(self)

    def _repr_html_(self) -> str:
        return table_html(self)

    def difference(self, a: int | str | Result, b: int | str | Result) -> Difference:
        """The EER of `a` minus that of `b`, with its paired 95 % interval.

        Parameters
        ----------
        a, b : int, str or Result
            Positions or names of two systems that were tried on the same speakers.

        Returns
        -------
        Difference
            `value`, `low` and `high` as fractions, negative when `a` is better, and `excludes_zero`.
        """
        return self[a].difference(self[b])

    def table(self) -> pd.DataFrame:
        """The figures of every system.

        Returns
        -------
        DataFrame (a row for each system)
            The columns of `results.csv`. EERs, their intervals and their differences from the first are in per cent.
        """
        return summary.table(self)

    def det(self, band: bool = False) -> Figure:
        """Draw the DET curves.

        Parameters
        ----------
        band : bool
            Show the 95 % interval of each miss rate: shaded for one system, and by its edges for several.
        """
        return det_figure(self.results, band=band)

    def tippett(self) -> Figure:
        """The Tippett plot of the calibrated systems, as a plotly figure."""
        return tippett_figure(self.results)

    def bayes_error(self) -> Figure:
        """The normalised Bayes error of the calibrated systems against the prior, as a plotly figure."""
        return bayes_error_figure(self.results)

    def by(self, condition: str) -> ByCondition:
        """The results by a condition that was given to `compare` or `read_scores` as `by`.

        Returns
        -------
        ByCondition
            It has a `table()`, a `heat_map(system)` and the paired `mismatch(system)`.

        Examples
        --------
        >>> table = study.compare("svm", by="sex").by("sex").table()
        """
        for name, found in self.conditions.items():
            if column_key(name) == column_key(condition):
                return found
        raise InputError(
            f"These trials are not labelled by {condition!r}, but by: {', '.join(self.conditions) or 'nothing'}. Run "
            f"the comparison with --by {condition}."
        )

    def sweep_plot(self, setting: str | None = None) -> Figure:
        """The development EER against a swept setting.

        Parameters
        ----------
        setting : str, optional
            One of the column `setting` of `sweep`, such as "G". By default it is the first sweep's.

        Examples
        --------
        >>> figure = study.compare("pca:{2,4}+cosine").sweep_plot()
        """
        if self.sweep is None:
            raise InputError("No system here is a sweep. List a setting's values in braces, as in lda:{16,32}+svm.")
        check_choice("setting", setting := setting or self.sweep["setting"][0], self.sweep["setting"].unique().tolist())
        return sweep_figure(self.sweep, setting)

    def latex(self) -> str:
        """The tables for a paper, which need the booktabs package. `save` writes them to `paper-tables.tex`."""
        return paper.latex(self)

    def paper_figures(self, width_mm: float = 80) -> dict[str, Figure]:
        """The report's figures as `for_paper` makes them, by the names of their PDF files."""
        return {f"paper-{name}.pdf": for_paper(figure, width_mm) for name, _, figure in figures(self)}

    def save(
        self,
        folder: str | PathLike[str],
        *,
        pdfs: Mapping[str, bytes] | None = None,
        notify: Callable[[str], object] = _to_stderr,
    ) -> Path:
        """Write the tables, every score, the settings and a report.

        A rerun of the experiment in the folder replaces it. A different experiment is first kept under `earlier/`.

        Parameters
        ----------
        pdfs : mapping, optional
            The drawn files of `paper_figures`, by name, to be kept and replaced with the results.
        notify : callable
            Takes the sentence that says where the earlier experiment is. By default it is printed on standard error.

        Returns
        -------
        Path
            The folder.
        """
        folder = Path(folder).expanduser()
        if kept := storage.save(self, folder, pdfs or {}):
            notify(f"The folder held a different experiment, which is kept in {kept.absolute()}")
        return folder

    @staticmethod
    def load(folder: str | PathLike[str]) -> "Comparison":
        """Read a comparison back, with its exact scores.

        Parameters
        ----------
        folder : path
            One that `save` or `--out` wrote.
        """
        return Comparison(**vars(storage.load(Path(folder).expanduser())))

    def export_kaldi(self, folder: str | PathLike[str], system: int | str = 0) -> Path:
        """Write one system's `scores` (model test score) and `trials` (model test target|nontarget) as new files.

        Parameters
        ----------
        system : int or str
            Its position or name.

        Returns
        -------
        Path
            The folder.
        """
        return write_kaldi(self[system], Path(folder).expanduser())
