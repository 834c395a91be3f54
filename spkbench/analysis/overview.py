"""The first steps with a user's corpus: what was understood of it, a comparison and its report."""

import html
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from spkbench.corpus import Corpus, describe
from spkbench.results import Comparison
from spkbench.study import Study


@dataclass(frozen=True)
class CorpusCheck:
    corpus: Corpus

    def _repr_html_(self) -> str:
        text = html.escape(describe(self.corpus))
        return f'<pre class="tex2jax_ignore mathjax_ignore" style="white-space: pre-wrap; margin: 0">{text}</pre>'


def compared(study: Study, systems: str | Sequence[str] | None) -> Comparison:
    """From a notebook's parameter, which papermill's -p can only give as one text: systems with spaces between."""
    return study.compare(*(systems.split() if isinstance(systems, str) else systems or ()))


def save_report(comparison: Comparison, corpus: Corpus, out: str | Path | None) -> str:
    """Saves in `out`, or by default under the corpus's name, and says where."""
    if not out and corpus.simulated:
        return "Nothing is saved for the simulated voices unless the parameter out names a folder."
    folder = comparison.save(str(out) if out else Path("spkbench-results", re.sub(r"[^\w-]", "_", corpus.name)))
    return f"The report is {folder.absolute() / 'report.html'}, beside the table, every score and the settings."
