"""The answer to one trial."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from spkbench.analysis.table import marked
from spkbench.trained.calibration_range import CalibrationRange


@dataclass(frozen=True, eq=False)
class Verdict:
    """What `TrainedSystem.verify` says of one recording. Print it for the wording.

    Attributes
    ----------
    llr : float or None
        The natural log of p(evidence | same speaker) / p(evidence | different speakers of the population). It is None
        if no population was named or the trial is unlike its trials, and then `mismatches` say why.
    score : float
        The scorer's own number. A fusion's is the weighted mean of its parts', with the calibration's weights. It
        ranks trials, and is no measure of evidence.
    bounds : (float, float)
        The lowest and the highest `llr` that the population's trials can support.
    conditions : CalibrationRange
        The speakers, trials, band and durations of the calibration.
    """

    recording: str
    score: float
    llr: float | None
    bounds: tuple[float, float]
    mismatches: tuple[str, ...]
    conditions: CalibrationRange
    simulated: bool  # the system was trained or calibrated on simulated voices
    pretrained: bool = False  # it has an encoder that was trained elsewhere
    notes: tuple[str, ...] = ()  # of the system
    simulated_calls: bool = False  # the system was trained over them

    @property
    def calibrated(self) -> bool:
        return self.llr is not None

    @property
    def at_bound(self) -> bool:
        return self.llr in self.bounds

    def as_dict(self) -> dict[str, Any]:
        conditions = {k: v.tolist() if isinstance(v, np.ndarray) else v for k, v in vars(self.conditions).items()}
        del conditions["one_voice"]
        return {**vars(self), "calibrated": self.calibrated, "at_bound": self.at_bound, "conditions": conditions}

    def __repr__(self) -> str:
        calibration = [] if NO_POPULATION in self.mismatches else [str(self.conditions)]
        return "\n".join([self.summary(), *calibration, *self.notes])

    def summary(self) -> str:
        marks = {"simulated system": self.simulated, "pretrained encoder": self.pretrained}
        marks["trained on simulated calls"] = self.simulated_calls
        name = marked(self.recording, [mark for mark, holds in marks.items() if holds])
        if self.llr is None:
            reasons = "".join(f"\n  - {mismatch}" for mismatch in self.mismatches)
            return f"{name}: raw score {self.score:.3f}, uncalibrated. It is no likelihood ratio, because{reasons}"
        propositions = ("the recordings are of one speaker", "they are of two speakers of the population")
        if self.llr < 0:
            propositions = ("the recordings are of two speakers of the population", "they are of one speaker")
        bound = " That is the bound: the population's trials can support no more." if self.at_bound else ""
        return (
            f"{name}: log-likelihood ratio {self.llr:+.3f} (natural log). The probability of the evidence is "
            f"{math.exp(abs(self.llr)):,.1f} times as high if {propositions[0]} as it is if {propositions[1]}.{bound}"
        )


PRETRAINED = "The encoder is pretrained, on speakers who may include these or the population's."
UNWEIGHTED = (
    "An earlier release saved this fusion, so its raw score is still the plain mean of its parts, which does not rank "
    "trials as the fusion does. Its ratios are not affected. Recalibrate it or train it again to mend that."
)
VOICES_UNCHECKED = (
    "An earlier release saved this calibration or speaker, so a second voice was not looked for on both sides. To "
    "mend that, recalibrate the system and enrol again."
)
IN_POPULATION = (
    "Some of this trial's audio is in the population that calibrated the system, so the ratio may overstate. "
    "With --population, its speakers are left out."
)
NO_POPULATION = (
    "no population has been named for these recordings, and one recording cannot show whether it is like the training "
    "corpus. Name speakers recorded as these were, with --population CORPUS or `spkbench recalibrate`; or, if you know "
    "that the training corpus is such a population, say so with --like-training (like_training=True)"
)
