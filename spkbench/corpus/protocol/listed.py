"""The user's trials, matched to the recordings of a corpus and checked against its speakers."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from itertools import dropwhile
from pathlib import Path

import numpy as np

from spkbench.corpus.entries import Entry, RecordingList, counted, examples
from spkbench.corpus.protocol.copies import merged
from spkbench.corpus.protocol.names import NameIndex, split_side
from spkbench.corpus.protocol.trials import Split, Trials
from spkbench.corpus.tables.trials import TrialFile, read_enrolments, read_trials
from spkbench.corpus.tables.vocabulary import LABEL_HEADINGS, column_key
from spkbench.errors import InputError

_BOTH_SIDES = "has one speaker, but both sides of it are named (give each side a row in a manifest)"


@dataclass(frozen=True)
class ListedTrials:
    written: TrialFile
    models: list[list[Entry]]  # empty where a name was not found
    tests: list[list[Entry]]  # one entry each, likewise

    def roles(self) -> dict[Entry, str]:
        roles = {entry: "enrol" for model in self.models for entry in model}
        enrolled = set(roles)
        return roles | {entry: "evaluation" if entry in enrolled else "test" for test in self.tests for entry in test}

    def speakers(self) -> tuple[np.ndarray, np.ndarray]:
        """(M,) and (T,) text, empty where a name was not found."""
        models, tests = ([found[0].speaker if found else "" for found in side] for side in (self.models, self.tests))
        return np.array(models, str), np.array(tests, str)

    def same_speaker(self) -> np.ndarray:
        codes = np.unique(np.concatenate(self.speakers()), return_inverse=True)[1]
        return codes[self.written.names["model"].rows] == codes[len(self.models) + self.written.names["test"].rows]

    def split(self, rows: dict[Entry, int]) -> Split:
        model, test = self.written.names["model"], self.written.names["test"]
        names = model.names.astype(str), test.names.astype(str)
        trials = Trials(*names, model.rows, test.rows, self.same_speaker(), *self.speakers())
        models = tuple(tuple(rows[entry] for entry in model) for model in self.models)
        return Split(np.empty(0, int), models, np.array([rows[test[0]] for test in self.tests]), trials)


def match_trials(path: Path, enrolment: Path | None, listing: RecordingList) -> ListedTrials:
    """Adds to the listing's problems, notes and reading."""
    entries, problems, notes = listing.entries, listing.problems, listing.notes
    matcher = _Matcher(entries)
    enrolments, reading = read_enrolments(enrolment, matcher.is_known) if enrolment else ({}, "")
    if enrolment and all(matcher.is_plain_row(name, rest) for name, rest in enrolments.items()):
        enrolments = matcher.by_speaker(enrolments)
        reading = f"{enrolment.name}: each speaker is a model, enrolled from the recordings listed there."
    written = read_trials(path, "trials", is_known=lambda name: name in enrolments or matcher.is_known(name))
    listing.reading += filter(None, [written.reading, reading])
    notes += written.notes
    if sides := written.names.pop("side", None):
        if wrong := set(sides.names) - {"A", "B", ""}:
            raise InputError(f"{path} has the side {min(wrong)!r}. Write A or B.")
        written.names["test"] = written.names["test"].joined(sides)
    tests = [matcher.recording(name) for name in written.names["test"].names]
    tested = {entry for test in tests for entry in test}
    models = [matcher.model(name, enrolments.get(name), tested) for name in written.names["model"].names]
    listed = ListedTrials(written, models, tests)
    for entry, named in matcher.sides.items():
        entry.side = min(named)
        if len(named) > 1:
            entry.fault = _BOTH_SIDES
    if matcher.missing:
        problems.append(
            f"{path} names {counted(len(matcher.missing), 'recording')} that the corpus lacks: "
            f"{examples(matcher.missing)}. The corpus has names such as {examples(e.name for e in entries[:1])}. "
            "Correct or remove those trials; models with names of their own need --enrolment."
        )
    if matcher.ambiguous:
        problems.append(
            f"{path} has {counted(len(matcher.ambiguous), 'name')} with more than one meaning: "
            f"{examples(matcher.ambiguous.values(), 3)}. Write more of the path, the side or the segment's id."
        )
    if enrolment and matcher.whole_speakers:
        problems.append(
            f"{enrolment} enrols nothing for {counted(matcher.whole_speakers, 'speaker')} whom {path.name} names as "
            "models. Add their recordings to it, or remove their trials."
        )
    elif matcher.whole_speakers:
        notes.append(
            f"The trial list names {counted(matcher.whole_speakers, 'speaker')} as models. Each is enrolled from all "
            "of that speaker's recordings that the list does not test."
        )
    _name_unknown_speakers(listed)
    problems += _label_problems(path, listed)
    return listed


class _Matcher:
    def __init__(self, entries: list[Entry]) -> None:
        self._find = cache(NameIndex(entries).find)
        self._of_model, self._of_speaker = defaultdict(list), defaultdict(list)
        for entry in entries:
            self._of_speaker[entry.speaker].append(entry)
            for model in entry.models:
                self._of_model[model].append(entry)
        self.missing: dict[str, None] = {}
        self.ambiguous: dict[str, str] = {}
        self.sides: dict[Entry, set[int]] = defaultdict(set)
        self.whole_speakers = 0

    def is_known(self, name: str) -> bool:
        return bool(name) and (name in self._of_model or name in self._of_speaker or bool(self._find(name)))

    def is_plain_row(self, name: str, rest: list[str]) -> bool:
        """Whether a row of an enrolment list names only a recording, or a recording and its speaker."""
        return not rest or column_key(name) in LABEL_HEADINGS["id"] or [e.speaker for e in self._find(name)] == rest

    def by_speaker(self, names: Iterable[str]) -> dict[str, list[str]]:
        enrolments = defaultdict(list)
        for name in dropwhile(lambda name: column_key(name) in LABEL_HEADINGS["id"], names):
            for entry in self.recording(name):
                enrolments[entry.speaker].append(name)
        return dict(enrolments)

    def recording(self, name: str) -> list[Entry]:
        found = self._find(name)
        if not found:
            self.missing[name] = None
        elif len(found) > 1:
            self.ambiguous[name] = f"{name} could be {found[0].name} or {found[1].name}"
        else:
            if (side := split_side(name)[1]) is not None and found[0].channel is None:
                self.sides[found[0]].add(side)
            return found
        return []

    def model(self, name: str, segments: list[str] | None, tested: set[Entry]) -> list[Entry]:
        if not segments:
            if name in self._of_model:
                return self._of_model[name]
            own, found = self._of_speaker.get(name, []), self._find(name)
            if enrolled := [entry for entry in own if entry.role == "enrol"]:
                return enrolled
            if (len(found) != 1 or found[0] in tested) and (untested := [e for e in own if e not in tested]):
                self.whole_speakers += 1
                return untested
            segments = [name] if found else [part.strip() for part in name.split(",")]
        return [entry for segment in segments for entry in self.recording(segment)]


def _name_unknown_speakers(listed: ListedTrials) -> None:
    """Kaldi makes an utterance its own speaker when the speaker is unknown. Target trials tell who it is."""
    written, named = listed.written, listed.roles()
    if written.target is None or not any(entry.anonymous for entry in named):
        return
    entries = sorted(named, key=lambda entry: (entry.anonymous, entry.name))
    rows = {entry: row for row, entry in enumerate(entries)}
    pairs = zip(*(written.names[side].rows[written.target] for side in ("model", "test")), strict=True)
    groups = (*listed.models, *(listed.models[model][:1] + listed.tests[test] for model, test in pairs))
    links = [(rows[group[0]], rows[entry]) for group in groups for entry in group[1:]]
    speakers: dict[int, str] = {}
    for entry, person in zip(entries, merged(range(len(entries)), links), strict=True):
        speaker = speakers.setdefault(person, entry.speaker)
        entry.speaker = speaker if entry.anonymous else entry.speaker


def _label_problems(path: Path, listed: ListedTrials) -> list[str]:
    written, problems = listed.written, []
    model_rows, test_rows = written.names["model"].rows, written.names["test"].rows
    models = zip(written.names["model"].names, listed.models, strict=True)
    if mixed := [name for name, model in models if len({entry.speaker for entry in model}) > 1]:
        problems.append(
            f"{path} has {counted(len(mixed), 'model')} enrolled from more than one speaker: {examples(mixed)}. "
            "Correct the enrolments or the speakers."
        )
    if written.target is not None:
        model_speakers, test_speakers = listed.speakers()
        found = (model_speakers != "")[model_rows] & (test_speakers != "")[test_rows]
        wrong = np.flatnonzero(found & (listed.same_speaker() != written.target))
        cases = [
            f"line {written.lines[trial]} is a {'target' if written.target[trial] else 'non-target'} trial of "
            f"speakers {model_speakers[model_rows[trial]]} and {test_speakers[test_rows[trial]]}"
            for trial in wrong[:3]
        ]
        if cases:
            problems.append(
                f"{path} contradicts the corpus's speakers in {len(wrong):,} of {len(found):,} trials: "
                f"{examples(cases)}. Correct the labels (1 means the same speaker) or the speakers."
            )
    return problems
