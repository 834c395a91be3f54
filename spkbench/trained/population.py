"""A trained system's trials on a population of the user's."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from spkbench.corpus import Corpus, Split
from spkbench.corpus.corpus import left_out_table, unusable_problems, warn_of_left_out
from spkbench.corpus.entries import EVALUATED, counted, examples
from spkbench.corpus.protocol.pairing import keep_trials
from spkbench.errors import InputError, InputWarning
from spkbench.frontend import FrontEnd
from spkbench.pipeline import Chain, Dataset
from spkbench.pipeline.calibration import Calibrator, calibration_memory, with_joint_models
from spkbench.pipeline.extraction import Extraction, extract
from spkbench.pipeline.recordings import Recordings
from spkbench.runtime.cache import Cache
from spkbench.runtime.limits import check_memory
from spkbench.scoring import Calibration
from spkbench.trained.calibration_range import CalibrationRange, cllr_notes
from spkbench.trained.known import KnownAudio
from spkbench.trained.recordings import RecordingSummary, agreements, needed, side_rows, summarise
from spkbench.trained.rules import RatioRules


class Population:
    """A corpus as one trained system scores it. `TrainedSystem.prepare_population` makes one.

    Its trials are the user's list, or else those of the enrol and test roles, or else all pairs of segments. Those of
    unusable recordings stay among them, without a score. Leave speakers out before asking for the trials.

    Attributes
    ----------
    corpus : Corpus
    notes : list of str
        Who was left out, and why.
    """

    def __init__(
        self,
        corpus: Corpus,
        frontend: FrontEnd,
        chains: Sequence[Chain],
        calibration: Calibration,
        distinct_names: bool,
        checked: bool,
    ) -> None:
        self.frontend, self.chains, self.distinct_names = frontend, chains, distinct_names
        self._calibration = calibration
        # Copies and known speakers are looked for in the recordings as they are, where no noise can hide them.
        self.dataset = Dataset(replace(corpus.undegraded(), keeps_unusable=True), Cache(), frontend)

        def wanted(read: Corpus) -> Iterator[tuple[Extraction, list[int]]]:
            for degradation, other_role in zip(corpus.degradations, ("test", "enrol"), strict=True):
                rows = np.flatnonzero(_members(read) & (read.segments["role"] != other_role)).tolist()
                yield from (
                    (each, rows) for each in needed(self.dataset.recordings.under(degradation), chains, checked)
                )

        self.dataset.extract(wanted)
        self.corpus = replace(self.dataset.corpus, settings=corpus.settings)
        self.members = _members(self.corpus)  # (N,) the rows that take part
        self.notes: list[str] = []
        self.one_person = False  # whether the user of a validation states that of each side of its trials
        self._rules: dict[bytes, RatioRules] = {}
        self._scored: tuple[Split, np.ndarray] | None = None

    def __repr__(self) -> str:
        return f"<Population {self.corpus.name!r}: {counted(len(self.speakers(self.members)), 'speaker')}>"

    def speakers(self, rows: np.ndarray) -> list[str]:
        return self.corpus.segments["speaker"][rows].unique().tolist()

    def known_in(self, known: KnownAudio) -> tuple[np.ndarray, np.ndarray]:
        """(N,) twice: the members whose speakers have any of the known audio, and the others with a known name."""
        heard = known.holds_speakers(self.dataset) & self.members
        return heard, known.holds_names(self.corpus) & self.members & ~heard & (not self.distinct_names)

    def leave_out(self, heard: np.ndarray, named: np.ndarray, done: str) -> None:
        """Takes what `known_in` gave, about speakers that the system was "trained" or "calibrated" on."""
        notes = []
        if names := self.speakers(heard):
            who = f"{counted(len(names), 'speaker')} of {self.corpus.name} ({examples(names)})"
            notes.append(f"The system was {done} on {who}, whose scores would flatter.")
        if names := self.speakers(named):
            notes.append(
                f"The system was {done} on speakers with the names of {len(names):,} in {self.corpus.name} "
                f"({examples(names)}). If they are other people, say so with --distinct-names (distinct_names=True)."
            )
        self.members = self.members & ~heard & ~named
        if notes and len(self.speakers(self.members)) < 2:
            raise InputError(" ".join([*notes, "That leaves too few; use other speakers."]))
        for note in notes:
            self.notes.append(f"{note} They and their trials are left out.")
            warnings.warn(self.notes[-1], InputWarning, stacklevel=4)

    def of_case(self, recordings: Sequence[RecordingSummary]) -> np.ndarray:
        """(N,) the members whose speakers have any of a case's audio."""
        return KnownAudio.of_recordings(recordings).holds_speakers(self.dataset) & self.members

    @cached_property
    def trials(self) -> Split:
        corpus, roles = self.corpus, self.corpus.segments["role"]
        if not corpus.listed:
            roles = roles if roles.isin(("enrol", "test")).any() else "evaluation"
            roles = np.where(self.members, roles, "background")
            return replace(corpus, segments=corpus.segments.assign(role=roles)).evaluation()
        split = keep_trials(corpus.evaluation(), among(corpus.evaluation(), self.members, self.members))
        if len(set(split.trials.target.tolist())) < 2:
            raise InputError(" ".join([*self.notes, "The other listed trials lack targets or non-targets."]))
        return split

    @cached_property
    def sides(self) -> tuple[Recordings, Recordings]:
        """The recordings as they enrol and as they are tested, with all that the trials need extracted."""
        enrolment, test = map(self.dataset.recordings.under, self.corpus.degradations)
        wanted = zip((enrolment, test), side_rows([self.trials]), strict=True)
        extract([(each, rows.tolist()) for side, rows in wanted for each in needed(side, self.chains, checked=False)])
        return enrolment, test

    @cached_property
    def faults(self) -> list[dict[int, str]]:
        """For each side, why any of its rows cannot be used."""
        sides = zip(self.sides, side_rows([self.trials]), strict=True)
        return [{row: why for row, why in side.faults.items() if row in rows} for side, rows in sides]

    @property
    def unusable(self) -> dict[str, str]:
        """The same by name."""
        return {self.sides[0].names[row]: why.rstrip(".") for own in self.faults for row, why in own.items()}

    def left_out(self, of_case: Sequence[str]) -> list[str]:
        """Sentences on who and what takes no part in a calibration, given the speakers who have a case's audio."""
        named = {
            "Left out, since the case's own audio is among theirs": of_case,
            "Recordings that are in none of the trials": self.corpus.segments["segment"][
                ~_members(self.corpus)
            ].tolist(),
            "Recordings that cannot be used to calibrate": [f"{name} ({why})" for name, why in self.unusable.items()],
        }
        return [
            *self.notes,
            *(f"{what} ({len(names):,}): {examples(names)}." for what, names in named.items() if names),
            *self.corpus.notes[len(self.corpus.protocol_notes) :],
        ]

    @cached_property
    def _usable_rows(self) -> dict[Recordings, np.ndarray]:
        """Without a degradation the two sides are one."""
        rows: dict[Recordings, np.ndarray] = {}
        for side, own, faults in zip(self.sides, side_rows([self.trials]), self.faults, strict=True):
            rows[side] = np.union1d(rows.get(side, own[:0]), np.setdiff1d(own, list(faults)))
        return rows

    @cached_property
    def summaries(self) -> tuple[Mapping[int, RecordingSummary], ...]:
        once = {
            side: summarise(side, self.dataset.recordings, own.tolist(), self.chains)
            for side, own in self._usable_rows.items()
        }
        return tuple(once[side] for side in self.sides)

    def side_of_trial(self, side: int, rows: tuple[int, ...]) -> list[RecordingSummary]:
        """The usable ones of an enrolment's or a test's rows, as `verify` would have them."""
        known: dict[str, Any] = {"one_person": self.one_person} | (
            {"windows": None} if self.corpus.settings.get("turns") else {}
        )
        summaries, agreement = self.summaries[side], self._agreements.get(rows, [None] * len(rows))
        return [
            replace(summaries[row], agreement=own, **known)
            for row, own in zip(rows, agreement, strict=True)
            if row in summaries
        ]

    @cached_property
    def _agreements(self) -> dict[tuple[int, ...], Any]:
        several = [rows for rows in self.trials.models if len(rows) > 1 and self.faults[0].keys().isdisjoint(rows)]
        data = [enrolment for enrolment, _ in self._data]
        return dict(zip(several, agreements(self.chains, data, several), strict=True)) if several else {}

    @cached_property
    def _data(self) -> list[tuple[Any, Any]]:
        """For each chain, the statistics or vectors of each side."""
        once = [
            {side: side.segments(each, own).data for side, own in self._usable_rows.items()} for each in self.chains
        ]
        return [(data[self.sides[0]], data[self.sides[1]]) for data in once]

    def scores(self, split: Split) -> np.ndarray:
        """(trials, chains), with NaN where a recording is unusable."""
        scores, usable = np.full((len(split.trials), len(self.chains)), np.nan), self._usable(split)
        if usable.any():
            split = keep_trials(split, usable)
            rows = split.trials.model_rows, split.trials.test_rows
            for n, (enrolment, test) in enumerate(self._data):
                scores[usable, n] = self.chains[n].score(enrolment.pooled(split.models), test[split.tests], *rows)
        return scores

    def rules(self, without: np.ndarray) -> RatioRules:
        """The calibration on the usable trials, less those of the rows `without` (N,)."""
        if (key := without.tobytes()) not in self._rules:
            split, scores = self.score_for_calibration()
            kept = among(split, ~without, ~without) & ~np.isnan(scores[:, 0])
            if len(np.unique(split.trials.target[kept])) < 2:
                raise InputError(f"{self.corpus.name} leaves no target or no non-target trials to calibrate on.")
            split = keep_trials(split, kept)
            calibrator = Calibrator.fit([scores[kept]], [split], self._calibration)
            calibrator.check_direction(self.corpus.name)
            target = self.trials.trials.target[kept[: len(self.trials.trials)]]
            conditions = CalibrationRange.of(self.corpus, [split], calibrator, self.sides, target, self.chains)
            self._rules[key] = RatioRules(calibrator, conditions, self.frontend.rate)
        return self._rules[key]

    def rules_to_use(self, without: np.ndarray) -> RatioRules:
        """The same for a case. It warns of what the user should know, and refuses if too much is unusable."""
        self.check_band()
        faults = self.unusable
        share = len(faults) / len(np.union1d(*side_rows([self.trials])))
        if problems := unusable_problems(share, left_out_table(list(faults.items()))):
            raise InputError(problems[0])
        rules = self.rules(without)
        warn_of_left_out(faults.items())
        for message in cllr_notes(rules.calibrator):
            warnings.warn(message, InputWarning, stacklevel=4)
        return rules

    def check_band(self) -> None:
        if (rate := min(self.corpus.sounds[row].rate for row in np.flatnonzero(self.members))) < self.frontend.rate:
            raise InputError(
                f"{self.corpus.name} has audio sampled at {rate:,} Hz, and the system works at "
                f"{self.frontend.rate:,} Hz. Train a system with --telephone for such audio."
            )

    def known(self) -> KnownAudio:
        """The recordings and speakers of the usable trials, as they were before any case condition."""
        usable = keep_trials(self.trials, self._usable(self.trials))
        return KnownAudio.of_rows(self.dataset, np.union1d(*side_rows([usable])))

    def score_for_calibration(self) -> tuple[Split, np.ndarray]:
        """The trials with joint models added, and their scores. All calibrations share them."""
        if self._scored is None:
            check_memory(*calibration_memory([self.trials], len(self.chains)))
            split = with_joint_models(self.trials, self.corpus.segments, self.dataset.digests)
            self._scored = split, self.scores(split)
        return self._scored

    def _usable(self, split: Split) -> np.ndarray:
        return among(split, *(~np.isin(np.arange(len(self.members)), list(own)) for own in self.faults))


def _members(corpus: Corpus) -> np.ndarray:
    roles = corpus.segments["role"]
    has_sides = bool(corpus.listed) or roles.isin(("enrol", "test")).any()
    return roles.isin(EVALUATED).to_numpy() | (not has_sides)


def among(split: Split, enrolled: np.ndarray, tested: np.ndarray) -> np.ndarray:
    """(n,) whether all of each trial's enrolment is among the rows `enrolled` (N,), and its test among `tested`."""
    starts = np.cumsum([0, *map(len, split.models[:-1])])
    models = np.logical_and.reduceat(enrolled[[row for model in split.models for row in model]], starts)
    return models[split.trials.model_rows] & tested[split.tests][split.trials.test_rows]
