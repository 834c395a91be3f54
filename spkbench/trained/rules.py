"""Whether a trial gets a likelihood ratio, and from which calibration. `verify` and `validate` both ask here."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from spkbench.corpus.audio.degradation import SIDES
from spkbench.frontend.profile import MEASURES
from spkbench.pipeline.calibration import Calibrator, size_classes
from spkbench.pipeline.second_voice import clock
from spkbench.trained.calibration_range import CalibrationRange
from spkbench.trained.recordings import RecordingSummary

LEAST_SPEECH_SECONDS = 2.0
_DURATION_MARGIN = 1.25  # beyond the shortest and the longest that were seen
_LEVEL_MARGIN_DB = 3.0
# Few speakers show little of their population's range. With this margin over the root of their number, about 3 % of
# the trials of other LibriSpeech development readers fall outside, whether 4 or 40 readers made the range.
_LEVEL_MARGIN_OF_ONE_SPEAKER_DB = 28.0
_EMPTY_DB = -50.0  # a band this weak is empty, and its level shows only how the file was resampled or rounded
_AGAINST_ONE_SPEAKER = math.log(1 / 10)
_OR_STATE = "or, if you have listened and it is one person, say so with --one-person (one_person=True)"


class Reason(NamedTuple):
    """Why there is no ratio: a `cause` to count trials by, and a `text` about this one."""

    cause: str
    text: str


@dataclass(frozen=True, eq=False)
class RatioRules:
    """A calibration, with its limits. Side 0 of a trial is the enrolment, and side 1 the test."""

    calibrator: Calibrator
    conditions: CalibrationRange
    rate: int  # of the system

    def refusals(self, recordings: Sequence[RecordingSummary]) -> Iterator[Reason]:
        """Why the recordings get not even a raw score."""
        least = min(LEAST_SPEECH_SECONDS, self.conditions.test_seconds[0] / _DURATION_MARGIN)
        for each in recordings:
            if each.seconds < least:
                # Rounded apart, so that the two never read the same.
                held, needed = math.floor(100 * each.seconds + 1e-6) / 100, math.ceil(100 * least) / 100
                text = f"{each.name} holds {held:g} s of speech; at least {needed:g} s are needed. Give a longer one."
                yield Reason("has too little speech", text)

    def size_class(self, enrolment: Sequence[RecordingSummary]) -> int:
        """With little enrolment speech, use the calibration for fewer recordings, since statistics are summed."""
        number = int(size_classes(self.calibrator.sizes, np.array(len(enrolment))))
        seconds = sum(each.seconds for each in enrolment)
        while number and seconds < self.conditions.enrolment_seconds[number][0] / _DURATION_MARGIN:
            number -= 1
        return number

    def mismatches(self, side: int, recordings: Sequence[RecordingSummary]) -> Iterator[Reason]:
        """How the recordings are unlike those on the same side of the calibration's trials."""
        conditions = self.conditions
        for each in recordings:
            if not each.is_speech:
                text = (
                    f"{each.name} holds tones, music or noise, and a system saved before release 0.3.0 would score "
                    "them as speech. Train the system again, and enrol again"
                )
                yield Reason("holds sounds that this system cannot leave out", text)
            elif each.rate < min(self.rate, conditions.rates[side] if conditions.rates else self.rate):
                yield Reason("has too low a sampling rate", lacks_band(each, self.rate))
            else:
                yield from self._level_mismatches(side, each)
        yield from self.second_voices(side, recordings)
        seconds = sum(each.seconds for each in recordings)
        low, high = conditions.test_seconds if side else conditions.enrolment_seconds[self.size_class(recordings)]
        if not low / _DURATION_MARGIN <= seconds <= high * _DURATION_MARGIN:
            text = f"the {SIDES[side]} has {seconds:.1f} s of speech; calibration covers {low:.1f} to {high:.1f} s"
            yield Reason("is shorter or longer than the calibration's", text)

    def second_voices(self, side: int, recordings: Sequence[RecordingSummary]) -> Iterator[Reason]:
        """Where a side seems to hold more than one person: within a recording, or among an enrolment's."""
        recordings, one_voice = [each for each in recordings if not each.one_person], self.conditions.one_voice[side]
        for each in recordings:
            if one_voice and each.windows is not None and (spread := one_voice.spread(each.windows)).excess > 0:
                places = " with ".join(map(clock, spread.places(each.other_sounds, each.announced)))
                text = (
                    f"{each.name} seems to hold more than one voice: compare {places}. Give one speaker's turns with "
                    f"--turns and --speaker{' when enrolling' if side == 0 else ''}, {_OR_STATE}"
                )
                yield Reason("seems to hold more than one voice", text)
        if self.calibrator.low_target is None:
            return
        # Shorter recordings score lower than the calibration's did, whoever speaks.
        shortest, calibration = self.conditions.test_seconds[0] / _DURATION_MARGIN, self.calibrator.calibrations[0]
        ratios = {
            each.name: calibration.unbounded(each.agreement[None])[0]
            for each in recordings
            if each.agreement is not None and min(other.seconds for other in recordings) >= shortest
        }
        if ratios and min(ratios.values()) < min(self.calibrator.low_target, _AGAINST_ONE_SPEAKER):
            text = (
                f"{min(ratios, key=ratios.__getitem__)} seems to be of another person than the rest of the enrolment. "
                f"Enrol only one person's recordings, {_OR_STATE}"
            )
            yield Reason("seems to have recordings of different people", text)

    def ratios(self, scores: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """(n,) natural-log ratios from scores (n, chains) and the `size_class` (n,) of each trial's enrolment."""
        return self.calibrator.transform(scores, np.array(self.calibrator.sizes)[classes])

    def raw_scores(self, scores: np.ndarray, size_class: int) -> np.ndarray:
        """(n,) from scores (n, chains). A fusion's rank trials as its ratios do, on the scale of its parts."""
        calibrations = self.calibrator.calibrations
        if scores.shape[1] == 1:
            return scores[:, 0]
        return calibrations[size_class].unbounded(scores) / np.abs(calibrations[0].weights_).sum()

    def _level_mismatches(self, side: int, each: RecordingSummary) -> Iterator[Reason]:
        own = self.conditions.enrolment_levels
        ranges = np.maximum(self.conditions.levels if side or own is None else own, _EMPTY_DB)
        margin = max(_LEVEL_MARGIN_DB, _LEVEL_MARGIN_OF_ONE_SPEAKER_DB / math.sqrt(self.conditions.speaker_count))
        for (measure, meaning), level, (low, high) in zip(MEASURES.items(), each.levels, ranges.T, strict=True):
            too_high = level > high + margin and measure != "contrast"  # cleaner pauses do no harm
            # No margin for few speakers excuses a band that is missing.
            too_low = max(level, _EMPTY_DB) < low - (margin if level > _EMPTY_DB else _LEVEL_MARGIN_DB)
            if too_high or too_low:
                text = f"{each.name}: {meaning} is {level:.0f} dB; calibration covers {low:.0f} to {high:.0f} dB"
                yield Reason("has another band or more noise than the calibration's", text)


def lacks_band(recording: RecordingSummary, rate: int) -> str:
    return f"{recording.name} is sampled at {recording.rate:,} Hz, and the system works at {rate:,} Hz"
