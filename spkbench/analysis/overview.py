"""The first steps with a user's corpus: what was understood of it, a comparison and its report."""

import html
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from spkbench.corpus import Corpus, describe
from spkbench.errors import InputError
from spkbench.results import Comparison
from spkbench.runtime.folder import RESULTS_VARIABLE
from spkbench.study import Study


@dataclass(frozen=True)
class CorpusCheck:
    """What `spkbench check` says of a corpus, to show in a notebook.

    Examples
    --------
    >>> check = CorpusCheck(study.corpus)
    """

    corpus: Corpus

    def _repr_html_(self) -> str:
        text = html.escape(describe(self.corpus))
        look = "white-space: pre-wrap; word-break: normal; overflow-wrap: anywhere; margin: 0"
        return f'<pre class="tex2jax_ignore mathjax_ignore" style="{look}">{text}</pre>'


def compared(study: Study, systems: str | Sequence[str] | None) -> Comparison:
    """Compare the systems that a notebook's parameter names.

    Parameters
    ----------
    systems : str, sequence of str or None
        One text may hold several with spaces between, as papermill's `-p` gives them. None takes the default systems.

    Examples
    --------
    >>> len(compared(study, "svm cosine"))
    2
    """
    return study.compare(*(systems.split() if isinstance(systems, str) else systems or ()))


def save_report(comparison: Comparison, corpus: Corpus, out: str | Path | None) -> str:
    """Save a comparison from a notebook.

    Parameters
    ----------
    out : path or None
        The folder. By default it is `spkbench-results/` and the corpus's name, and simulated voices are not saved.
        Under `spkbench execute` it is in that command's `--out`, whatever the voices.

    Returns
    -------
    str
        Where the report is, and where an earlier, different experiment in that folder is now kept.

    Examples
    --------
    >>> sentence = save_report(study.compare("cosine"), study.corpus, "results")
    """
    if comparison.settings.get("corpus", corpus.name) != corpus.name:
        raise InputError(f"This comparison is not of {corpus.name}. Run the cell that makes it again.")
    results = os.environ.get(RESULTS_VARIABLE)
    if not out and not results and corpus.simulated:
        return "Nothing is saved for the simulated voices unless the parameter out names a folder."
    kept: list[str] = []
    folder = Path(str(out)) if out else Path(results or "spkbench-results", re.sub(r"[^\w-]", "_", corpus.name))
    report = comparison.save(folder, notify=kept.append).absolute() / "report.html"
    return " ".join([f"The report is {report}, beside the table, every score and the settings.", *kept])
