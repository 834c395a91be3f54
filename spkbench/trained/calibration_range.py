"""What a system was calibrated on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from spkbench.corpus import Corpus, Split
from spkbench.corpus.audio.degradation import SIDE_OPTIONS, describe_degradations
from spkbench.pipeline import Chain
from spkbench.pipeline.calibration import ENROLMENT_SIZES, Calibrator, size_classes
from spkbench.pipeline.extraction import extract
from spkbench.pipeline.recordings import Recordings
from spkbench.pipeline.second_voice import LEAST_SECONDS, OneVoiceRange, VoiceWindows
from spkbench.reduce.thinning import evenly_spaced
from spkbench.trained.recordings import Levels, side_rows

USELESS_CLLR = 0.995  # it prints as 1.00
_MOST_PROFILED, _MOST_WINDOWED = 300, 100

Range = tuple[float, float]


@dataclass(frozen=True, eq=False)
class CalibrationRange:
    """The speakers, trials and sound of a calibration. Print it for the wording."""

    corpus: str
    simulated: bool
    band_hz: Range
    speakers: dict[str, int]  # by sex: "f", "m", or "" where unknown
    targets: int
    nontargets: int
    test_seconds: Range  # of speech
    enrolment_seconds: tuple[Range, ...]  # for each of the calibrator's sizes
    levels: np.ndarray  # (2, measures) lowest and highest of each of `MEASURES` among the tests
    notes: tuple[str, ...]
    # Format 1 lacks these, and has the levels of both sides together.
    enrolment_levels: np.ndarray | None = None
    rates: tuple[int, int] | None = None  # the lowest sampling rate of each side
    case_conditions: dict[str, str] = field(default_factory=dict)  # as keywords of `load_corpus`
    one_voice: tuple[OneVoiceRange | None, ...] = (None, None)  # for each side; formats 1 and 2 lack it

    @classmethod
    def of(
        cls,
        corpus: Corpus,
        splits: Sequence[Split],
        calibrator: Calibrator,
        sides: tuple[Recordings, Recordings],
        target: np.ndarray,
        chains: Sequence[Chain],
    ) -> "CalibrationRange":
        """From the corpus's splits that `calibrator` was fitted on, and their enrolment and test recordings.

        `target` (n,) labels the corpus's own trials, without those of the joint models that calibration adds.
        """
        rows, (enrolment, test) = side_rows(splits), sides
        models = [model for split in splits for model in split.models]
        sizes = np.array(ENROLMENT_SIZES)[size_classes(ENROLMENT_SIZES, np.array([len(model) for model in models]))]
        seconds = enrolment.seconds
        totals = np.array([seconds[list(model)].sum() for model in models])
        sounds = [_sound_of(corpus, enrolment, rows[0], chains)]
        sounds.append(
            sounds[0] if test is enrolment and np.array_equal(*rows) else _sound_of(corpus, test, rows[1], chains)
        )
        levels, one_voice = zip(*sounds, strict=True)
        sexes = corpus.segments.iloc[np.union1d(*rows)].groupby("speaker")["sex"].first().value_counts()
        return cls(
            corpus.name,
            corpus.simulated,
            test.frontend.band_hz,
            {str(sex): int(count) for sex, count in sexes.items()},
            int(target.sum()),
            int((~target).sum()),
            _range(test.seconds[rows[1]]),
            tuple(_range(totals[sizes == size]) for size in calibrator.sizes),
            levels[1],
            (*_corpus_notes(corpus, splits, np.union1d(*rows)), *cllr_notes(calibrator)),
            levels[0],
            (min(map(enrolment.rate, rows[0])), min(map(test.rate, rows[1]))),
            {option: corpus.settings[option] for option in SIDE_OPTIONS if corpus.settings.get(option)},
            one_voice,
        )

    @property
    def speaker_count(self) -> int:
        return sum(self.speakers.values())

    def __str__(self) -> str:
        names = {"f": "female", "m": "male", "": "of unknown sex"}
        people = ", ".join(f"{count:,} {names[sex]}" for sex, count in sorted(self.speakers.items()))
        return (
            f"Calibrated on {self.corpus}{' (simulated)' if self.simulated else ''}: {self.speaker_count:,} speakers "
            f"({people}), {self.targets:,} target and {self.nontargets:,} non-target trials, "
            f"{self.band_hz[0]:.0f}-{self.band_hz[1]:.0f} Hz, {self.test_seconds[0]:.1f} to "
            f"{self.test_seconds[1]:.1f} s of speech in a test.{''.join(f' {note}' for note in self.notes)}"
        )


def _sound_of(
    corpus: Corpus, side: Recordings, rows: np.ndarray, chains: Sequence[Chain]
) -> tuple[np.ndarray, OneVoiceRange | None]:
    """The lowest and highest levels (2, measures) of one side's recordings, and the spread of their voices."""
    profiled, stage = rows[evenly_spaced(len(rows), _MOST_PROFILED)], VoiceWindows.of(side.frontend, chains)
    long = profiled[side.seconds[profiled] >= LEAST_SECONDS]
    windowed = long[evenly_spaced(len(long), _MOST_WINDOWED)].tolist()
    extract([(side.extraction([Levels(side.frontend)]), profiled.tolist()), (side.extraction([stage]), windowed)])
    levels = np.array(side.measure(Levels(side.frontend), profiled.tolist()))
    speakers = corpus.segments["speaker"].iloc[windowed].tolist()
    one_voice = OneVoiceRange.of(stage, side.measure(stage, windowed), speakers)
    return np.array([levels.min(axis=0), levels.max(axis=0)]), one_voice


def cllr_notes(calibrator: Calibrator) -> Iterator[str]:
    for size, cllr in zip(calibrator.sizes, calibrator.cllrs, strict=False):
        if cllr >= USELESS_CLLR:
            which = f" for enrolments of {size} or so recordings" if size > 1 else " for enrolments of one recording"
            yield (
                f"The calibration{which if len(calibrator.sizes) > 1 else ''} has a Cllr of {cllr:.2f} on its own "
                "trials, so its ratios are no better than always answering 1."
            )


def _corpus_notes(corpus: Corpus, splits: Sequence[Split], rows: np.ndarray) -> Iterator[str]:
    yield from describe_degradations(corpus.degradations)
    sexes = corpus.segments["sex"].to_numpy(str)
    if (corpus.segments["session"].iloc[rows] == "").any():
        yield "Its recording sessions were unknown, so the ratios may overstate."
    if corpus.listed and any(corpus.same_session_notes(split) for split in splits):
        yield "Some of its target trials stay within one recording session, so the ratios may overstate."
    if (sexes[rows] == "").any():
        yield "Speakers of unknown sex may pair a woman with a man, which is easy, so the ratios may overstate."
    elif corpus.listed and any(_crosses_sexes(split, sexes) for split in splits):
        yield "Some of its trials pair a woman with a man, which is easy, so the ratios may overstate."


def _crosses_sexes(split: Split, sexes: np.ndarray) -> bool:
    enrolled = sexes[[model[0] for model in split.models]]
    return bool((enrolled[split.trials.model_rows] != sexes[split.tests][split.trials.test_rows]).any())


def _range(values: np.ndarray) -> Range:
    return float(values.min()), float(values.max())
