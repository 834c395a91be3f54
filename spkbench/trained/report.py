"""One comparison and its validation, as a page that needs no network and prints well."""

import hashlib
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from spkbench.corpus import Corpus
from spkbench.corpus.entries import counted
from spkbench.figures.frame import curve_figure, guide, line
from spkbench.figures.svg import to_svg
from spkbench.pipeline import Chain
from spkbench.pipeline.calibration import ENROLMENT_SIZES, size_classes
from spkbench.results import summary
from spkbench.results.report import template
from spkbench.results.storage import library_versions
from spkbench.runtime.cache import atomic_write
from spkbench.trained.calibration_range import USELESS_CLLR
from spkbench.trained.recordings import RecordingSummary, file_digests
from spkbench.trained.storage import check_new_file, storable
from spkbench.trained.validation import Validation, cllr_meaning, ratio_text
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
    enrolment: Sequence[RecordingSummary]
    test: RecordingSummary
    population: Corpus
    left_out: Sequence[str]  # of the population, in sentences
    chains: Sequence[Chain]
    trained_on: Mapping[str, Any]
    command: str = ""  # that repeats it
    files: Mapping[str, str] = field(default_factory=dict)  # the SHA-256 of others that it needs, by name

    def __repr__(self) -> str:
        return "\n".join([repr(self.verdict), *self.cautions()])

    def cautions(self) -> Iterator[str]:
        """What the validation says against relying on the ratio."""
        result, llr = self.validation.result, self.verdict.llr
        if result.cllr >= USELESS_CLLR or not result.cllr_interval.high < 1:
            yield cllr_meaning(result)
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
        overwrite : bool
            Replace the file if it exists, instead of refusing.
        """
        path = Path(path).expanduser()
        check_new_file(path, overwrite)
        page = self._html().encode(errors="backslashreplace")
        with atomic_write(path) as unfinished:
            unfinished.write_bytes(page)
        return path

    def _html(self) -> str:
        validation, digests = self.validation, {each for s in self.population.sounds for each in file_digests(s)}
        elsewhere = (*self.verdict.conditions.notes, *self.left_out)
        return template("spkbench.trained", "case.html").render(
            vars(self),
            result=validation.result,
            conditions=self.verdict.conditions,
            cautions=list(self.cautions()),
            ratio=ratio_text,
            log10=math.log(10),
            parts=[_steps(chain) for chain in self.chains],
            tippett=to_svg(self._tippett()),
            notes=[note for note in summary.cautions(validation) if note not in elsewhere and "actual DCF" not in note],
            audio_files=len(digests),
            audio_checksum=hashlib.sha256(" ".join(sorted(digests)).encode()).hexdigest(),
            settings=validation.for_readers({**validation.settings, "versions": library_versions()}),
            today=date.today().isoformat(),
        )

    def _tippett(self) -> Any:
        """The validation's Tippett plot, for print, with a line at the case's ratio."""
        figure = self.validation.tippett()
        (same, different, *_), (low, high) = figure.data, figure.layout.xaxis.range
        traces = [
            line(same.x, same.y, "Same speaker", "#000000", shape="hv"),
            line(different.x, different.y, "Different speakers", "#000000", "9px,4px", shape="vh"),
            guide([0, 0], [0, 100]),
        ]
        if self.verdict.llr is not None:
            x = self.verdict.llr / math.log(10)
            traces.append(line([x, x], [0, 100], "This case", "#D55E00", width=4))
            low, high = min(low, x - 0.15), max(high, x + 0.15)
        xaxis = {"title": figure.layout.xaxis.title.text, "range": [low, high]}
        yaxis = {"title": "Different speakers above, same speaker below (%)", "range": [0, 100]}
        return curve_figure(traces, figure.layout.title.text, xaxis, yaxis)


def _steps(chain: Chain) -> list[tuple[str, Any]]:
    """Each fitted stage, under its name in a saved system. The page has the words for it."""
    assert chain.backend is not None
    names = {kind: name for name, kind in storable({}).items()}
    stages = [getattr(each, "transformer", each) for each in (*chain.stages, chain.backend.scorer, chain.backend.norm)]
    return [(names.get(type(stage), type(stage).__name__), stage) for stage in stages if stage is not None]
