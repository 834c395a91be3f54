"""One comparison and its validation, as a page that needs no network and prints well."""

import hashlib
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date
from os import PathLike
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from spkbench.corpus import Corpus
from spkbench.corpus.entries import counted
from spkbench.figures.frame import curve_figure
from spkbench.figures.svg import to_svg
from spkbench.pipeline.calibration import ENROLMENT_SIZES, size_classes
from spkbench.results import summary
from spkbench.results.storage import library_versions
from spkbench.runtime.cache import atomic_write
from spkbench.trained.calibration_range import USELESS_CLLR
from spkbench.trained.recordings import RecordingSummary, file_digests
from spkbench.trained.storage import check_new_file
from spkbench.trained.validation import Validation, cllr_meaning
from spkbench.trained.verdict import Verdict


@dataclass(frozen=True, eq=False, repr=False)
class CaseReport:
    """What `TrainedSystem.report` makes of one trial. `save` writes the page.

    Attributes
    ----------
    verdict : Verdict
    validation : Validation
        By folds of the population, without the speakers who have any of the trial's audio.
    """

    verdict: Verdict
    validation: Validation
    enrolment: tuple[RecordingSummary, ...]
    test: RecordingSummary
    population: Corpus
    system: str  # its name, and what it was trained on
    command: str = ""  # that repeats it
    files: Mapping[str, str] = field(default_factory=dict)  # the SHA-256 of others that it needs, by name

    def __repr__(self) -> str:
        return "\n".join([repr(self.verdict), *self.cautions()])

    def cautions(self) -> Iterator[str]:
        """What the validation says against relying on the ratio."""
        result, llr = self.validation.result, self.verdict.llr
        if result.cllr >= USELESS_CLLR or not result.cllr_interval.high < 1:
            yield f"In the validation Cllr is {result.cllr:.2f}. {cllr_meaning(result)}"
        sizes = self.validation.settings["enrolment_sizes"]
        own, *validated = size_classes(ENROLMENT_SIZES, np.array([len(self.enrolment), *sizes]))
        if llr is not None and own not in validated:
            yield (
                f"The case has {counted(len(self.enrolment), 'known recording')}, and the validation's trials have "
                f"{' or '.join(map(str, sizes))}. To validate as many, give the population enrol and test roles."
            )
        if llr is not None and not result.scores.min() - 1e-9 <= llr <= result.scores.max() + 1e-9:
            low, high = (ratio_text(end) for end in (result.scores.min(), result.scores.max()))
            yield (
                f"The ratio lies outside those of the validation, which run from {low} to {high}. The validation's "
                "calibrations have fewer speakers, so it supports a ratio no further than that."
            )

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> Path:
        """Write the report as one HTML file, without scripts or audio.

        Parameters
        ----------
        path : str or Path
        overwrite : bool
            Replace the file if it exists, instead of refusing.

        Returns
        -------
        Path
        """
        path = Path(path).expanduser()
        check_new_file(path, overwrite)
        page = self._html().encode(errors="backslashreplace")
        with atomic_write(path) as unfinished:
            unfinished.write_bytes(page)
        return path

    def _html(self) -> str:
        loader = jinja2.PackageLoader("spkbench.trained")
        pages = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
        validation, digests = self.validation, {each for s in self.population.sounds for each in file_digests(s)}
        others = [note for note in summary.cautions(validation) if note not in validation.notes]
        return pages.get_template("case.html").render(
            vars(self),
            result=validation.result,
            conditions=self.verdict.conditions,
            cautions=list(self.cautions()),
            ratio=ratio_text,
            log10=math.log(10),
            tippett=to_svg(self._tippett()),
            lost=validation.without_ratio(),
            misleading=100 * validation.misleading(),
            notes=[note for note in validation.remarks if note not in self.verdict.conditions.notes]
            + [note for note in others if "actual DCF" not in note],
            audio_files=len(digests),
            audio_checksum=hashlib.sha256(" ".join(sorted(digests)).encode()).hexdigest(),
            settings={name: value for name, value in self.population.settings.items() if value is not None},
            versions=library_versions(),
            today=date.today().isoformat(),
        )

    def _tippett(self) -> Any:
        """The validation's Tippett plot, with a line at the case's ratio."""
        figure = self.validation.tippett()
        traces = [trace.to_plotly_json() for trace in figure.data]
        traces[0] |= {"name": "Same speaker", "line": traces[0]["line"] | {"color": "#000000"}}
        dashed = traces[1]["line"] | {"color": "#000000", "dash": "9px,4px"}
        traces[1] |= {"name": "Different speakers", "showlegend": True, "line": dashed}
        low, high = figure.layout.xaxis.range
        if self.verdict.llr is not None:
            x, line = self.verdict.llr / math.log(10), {"color": "#D55E00", "width": 4}
            traces.append({"mode": "lines", "x": [x, x], "y": [0, 100], "name": "This case", "line": line})
            low, high = min(low, x - 0.15), max(high, x + 0.15)
        xaxis = {"title": figure.layout.xaxis.title.text, "range": [low, high]}
        yaxis = {"title": "Different speakers above, same speaker below (%)", "range": [0, 100]}
        return curve_figure(traces, figure.layout.title.text, xaxis, yaxis)


def ratio_text(llr: float) -> str:
    """A natural-log ratio as "46" or "1/46", to two significant digits."""
    size = float(f"{math.exp(abs(llr)):.2g}")
    return f"{'1/' if llr < 0 and size > 1 else ''}{size:,.{int(size < 10)}f}"
