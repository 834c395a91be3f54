"""An enrolled speaker, and the answer to one trial."""

import math
from dataclasses import asdict, dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from spkbench.gmm import SegmentStatistics
from spkbench.trained import storage
from spkbench.trained.conditions import Conditions
from spkbench.trained.speech import Heard


@dataclass(frozen=True, eq=False)
class Speaker:
    """Summed statistics, which suit only the UBMs that they were made with."""

    statistics: tuple[SegmentStatistics, ...]  # one row, for each chain
    recordings: tuple[Heard, ...]

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> Path:
        return storage.write(self, (Speaker, Heard), Path(path).expanduser(), overwrite)

    @staticmethod
    def load(path: str | PathLike[str]) -> "Speaker":
        return storage.read((Speaker, Heard), Path(path).expanduser(), "an enrolled speaker")


@dataclass(frozen=True, eq=False)
class Verdict:
    """`llr` is the natural log of p(recordings | same speaker) / p(recordings | different speakers).

    It is None when the trial lies outside the `conditions` of calibration, for the `departures` listed. `score` is the
    scorer's own number, or the mean of a fusion's; it ranks trials and is no measure of evidence.
    """

    recording: str
    score: float
    llr: float | None
    bounds: tuple[float, float]  # the most that the calibration's speakers can support
    departures: tuple[str, ...]
    conditions: Conditions
    simulated: bool  # the system was trained or calibrated on simulated voices

    @property
    def calibrated(self) -> bool:
        return self.llr is not None

    @property
    def at_bound(self) -> bool:
        return self.llr in self.bounds

    def as_dict(self) -> dict[str, Any]:
        conditions = asdict(self.conditions) | {"levels": self.conditions.levels.tolist()}
        return {**vars(self), "calibrated": self.calibrated, "at_bound": self.at_bound, "conditions": conditions}

    def __repr__(self) -> str:
        return f"{self.summary()}\n{self.conditions}"

    def summary(self) -> str:
        name = self.recording + " (simulated system)" * self.simulated
        if self.llr is None:
            reasons = "".join(f"\n  - {departure}" for departure in self.departures)
            return f"{name}: raw score {self.score:.3f}, uncalibrated. It is no likelihood ratio, because{reasons}"
        sides = ("the same speaker", "different speakers")[:: 1 if self.llr >= 0 else -1]
        return (
            f"{name}: log-likelihood ratio {self.llr:+.3f} (natural log). The recordings are "
            f"{math.exp(abs(self.llr)):,.1f} times as likely from {sides[0]} as from {sides[1]}."
            + " That is the bound: the calibration's speakers can support no more."
            * self.at_bound
        )
