"""From listed recordings to a `Corpus`, gathering every problem on the way."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from spkbench.corpus.audio.recording import CHANNELS_DIFFER, Recording
from spkbench.corpus.audio.sound import UnusableSound
from spkbench.corpus.corpus import Corpus, left_out_table, needed_problems, unusable_problems
from spkbench.corpus.entries import EVALUATED, Entry, RecordingList, counted, examples, sharing_origins
from spkbench.corpus.protocol import roles
from spkbench.corpus.protocol.copies import COPY, WIDEBAND_RATE, find_copies, leak_problems, merged, overlapping_cuts
from spkbench.corpus.protocol.listed import ListedTrials, match_trials
from spkbench.corpus.protocol.segmenting import PART, describe_mixing, make_segments
from spkbench.corpus.tables.sheet import open_sheet
from spkbench.errors import InputError, check_integer


@dataclass
class CorpusReport:
    """What was understood of a corpus. `corpus` is None if there are problems."""

    name: str
    layout: str
    recordings: list[Entry] = field(default_factory=list)  # the usable ones, before joining or cutting
    left_out: list[tuple[str, str]] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    corpus: Corpus | None = None
    reading: list[str] = field(default_factory=list)
    targets: np.ndarray | None = None  # (n,) the labels of the trials, known even if a background is lacking

    def accepted(self) -> Corpus:
        if self.corpus is None:
            raise InputError("\n".join(self.problems))
        return self.corpus


@dataclass
class CorpusBuilder:
    name: str
    main: RecordingList
    background: RecordingList | None
    trials: Path | None
    enrolment: Path | None
    seed: int
    settings: Mapping[str, Any]
    # Gives each entry its pieces or its fault. None for imported vectors.
    attach_audio: Callable[[list[Entry]], None] | None = None
    seconds: float | None = None
    background_seconds: float | None = None
    needs_background: bool = False
    keep_unusable: bool = False

    def __post_init__(self) -> None:
        check_integer("seed", self.seed, 0)
        if self.enrolment and not self.trials:
            raise InputError("An enrolment list defines the models of a trial list. Give --trials too.")
        self._listed: ListedTrials | None = None
        self._named: dict[Entry, str] = {}
        self._left_out: list[tuple[str, str]] = []
        self._unusable_share = 0.0

    def run(self) -> CorpusReport:
        main, has_background = self.main, self.background is not None
        roles.settle_protocol(main, has_background, bool(self.trials))
        self._split_by_user = has_background or (not main.standard and any(entry.role for entry in main.entries))
        self.main.problems += roles.label_problems(main.entries)
        self.main.notes += roles.spelling_notes(main.entries)
        self._trials_name_segments = self._lists_segments()
        if self.trials and not self._trials_name_segments:
            self._match_trials(self.trials)
        elif has_background and not self.trials:
            for entry in main.entries:
                entry.role = entry.role or "evaluation"
        others = []
        if self.background:
            others = roles.take_background(self.background, main, self.main.notes)
            self.main.problems += self.background.problems
            main.reading += [f"Background: {sentence}" for sentence in self.background.reading]

        self._others, self._usable = set(others), self._drop_unusable(main.entries + others)
        return self._assemble([])

    def _assemble(self, copies: list[tuple[str, str]]) -> CorpusReport:
        """The rest of the work, on a copy of the builder, since decoding may show more `copies` of recordings."""
        builder, main = copy.copy(self), self.main
        main = builder.main = replace(main, problems=[*main.problems], notes=[*main.notes], reading=[*main.reading])
        builder._left_out = [*self._left_out]
        usable = builder._drop_copies(self._usable, copies)
        report = CorpusReport(self.name, main.layout, usable, builder._left_out, main.problems, reading=main.reading)
        main.entries = builder._segments([entry for entry in usable if entry not in self._others], self.seconds)
        others = builder._segments([entry for entry in usable if entry in self._others], self.background_seconds)
        if self.trials and self._trials_name_segments:
            builder._match_trials(self.trials)
        if not main.problems:
            try:
                corpus = builder._finish(main.entries + others, report)
                report.corpus = replace(corpus, rebuild=partial(self._rebuild, copies))
            except InputError as error:
                main.problems.append(str(error))
        return report

    def _rebuild(self, earlier: list[tuple[str, str]], copies: list[tuple[str, str]]) -> Corpus:
        return self._assemble(earlier + copies).accepted()

    def _lists_segments(self) -> bool:
        """Whether the trials name joined or cut segments, as those that a run wrote do, and not the recordings."""
        if not self.trials or not self.seconds or any(PART in entry.name for entry in self.main.entries):
            return False
        try:
            return any(PART in cell for _, cells in open_sheet(self.trials).top for cell in cells)
        except InputError:
            return False  # reading the trials will say why

    def _match_trials(self, path: Path) -> None:
        try:
            self._listed = match_trials(path, self.enrolment, self.main)
        except InputError as error:
            self.main.problems.append(str(error))
            return
        self._named = self._listed.roles()
        self.main.entries = roles.apply_trials(self.main, self._named, self.background is not None)

    def _drop_unusable(self, entries: list[Entry]) -> list[Entry]:
        # Where files are joined or cut, one that cannot be used has no trials of its own, unless the list names it.
        own = self.main.entries if self.keep_unusable else []
        kept = {entry for entry in own if not entry.fault and (entry in self._named or not self.seconds)}
        if self.attach_audio:
            self.attach_audio(entries)
        if calls := [entry.name for entry in entries if entry.fault == CHANNELS_DIFFER]:
            self.main.problems.append(
                f"The channels differ in {counted(len(calls), 'file')}, as the two sides of a call do, and are never "
                f"mixed: {examples(calls)}. Say which to use with --channel A or B, or in a manifest's channel column."
            )
        unusable = [entry for entry in entries if entry.fault not in ("", CHANNELS_DIFFER) and entry not in kept]
        self._left_out += [(entry.name, entry.fault) for entry in unusable]
        self._unusable_share = len(unusable) / max(1, len(entries))
        self.main.problems += needed_problems([f"{e.name} {e.fault}" for e in unusable if e in self._named])
        self.main.problems += unusable_problems(self._unusable_share, left_out_table(self._left_out))
        return [entry for entry in entries if not entry.fault or entry in kept]

    def _drop_copies(self, entries: list[Entry], heard: list[tuple[str, str]]) -> list[Entry]:
        """The one place where copies go: those of the same bytes, and the pairs that were `heard` to be the same."""
        rows = {entry.name: row for row, entry in enumerate(entries)}
        identities = merged(map(_identity, entries), [(rows[one], rows[other]) for one, other in heard])
        self._kept_copies = find_copies(entries, identities.tolist())
        if self._split_by_user:
            self.main.problems += leak_problems([(e.name, e.role) for e in pair] for pair in self._kept_copies.items())
        for spare, kept in self._kept_copies.items():
            misfiled = "" if spare.speaker == kept.speaker else ", which is filed under another speaker"
            self._left_out.append((spare.name, f"{COPY}{kept.name}{misfiled}"))
            kept.origins += spare.origins
            if not misfiled:
                kept.models = tuple(sorted({*kept.models, *spare.models}))
        return [entry for entry in entries if entry not in self._kept_copies]

    def _segments(self, entries: list[Entry], seconds: float | None) -> list[Entry]:
        if not seconds:
            return entries
        whole = {self._kept_copies.get(entry, entry) for entry in self._named}
        free = [entry for entry in entries if entry not in whole]
        segments = make_segments(free, seconds, self.settings.get("join_by"))
        self.main.reading += describe_mixing(segments)
        if self.settings.get("segment_seconds"):
            if len(free) < len(entries):
                self.main.notes.append("The recordings that the trial list names are used whole, not joined or cut.")
            held = sum(entry.seconds for entry in free)
            if (lost := held - sum(entry.seconds for entry in segments)) > 0.05 * held:
                self.main.notes.append(
                    f"Remainders under a third of the {seconds:g} s segment are not used: {lost:,.0f} s of {held:,.0f}."
                )
        return [entry for entry in entries if entry in whole] + segments

    def _finish(self, entries: list[Entry], report: CorpusReport) -> Corpus:
        if not entries:
            raise InputError(f"{self.name} gives no segments. Its recording sessions may be under --segment-seconds.")
        entries = sorted(entries, key=lambda entry: entry.name)
        labels = [(e.name, e.speaker, e.session, e.sex, e.role, e.seconds) for e in entries]
        segments = pd.DataFrame(labels, columns=["segment", "speaker", "session", "sex", "role", "seconds"])
        segments = segments.join(pd.DataFrame([entry.conditions for entry in entries]).fillna(""))
        if twice := segments["segment"][segments["segment"].duplicated()].tolist():
            raise InputError(f"Different recordings of {self.name} share a name: {examples(twice)}. Rename them.")
        if not self.attach_audio:
            segments = segments.assign(seconds=np.nan, row=[entry.row for entry in entries])
        listed = None
        if self._listed:
            rows = {entry: row for row, entry in enumerate(entries)}
            rows |= {spare: rows[kept] for spare, kept in self._kept_copies.items() if kept in rows}
            listed = self._listed.split(rows)
        details = {
            "source": [entry.pieces[0].file.digest if entry.pieces else entry.path or entry.name for entry in entries],
            "recording": range(len(entries)),
            "models": [entry.models for entry in entries],
            "parts": [entry.parts or ((entry.name, entry.seconds),) for entry in entries],
        }
        sounds = (
            UnusableSound(entry.fault) if entry.fault else Recording(entry.pieces, entry.turns) for entry in entries
        )
        corpus = Corpus(
            self.name,
            segments,
            tuple(sounds) if self.attach_audio else (),
            layout=self.main.layout,
            seed=self.seed,
            settings=self.settings,
            left_out=left_out_table(self._left_out),
            remarks=(*dict.fromkeys(self.main.notes), *_band_notes(entries)),
            reading=tuple(self.main.reading),
            listed=listed,
            details=pd.DataFrame(details),
            split_by_user=self._split_by_user,
            split_by_seed=not any(entry.role for entry in entries),
            unusable_share=self._unusable_share,
            recordings=tuple(report.recordings) if self.seconds or self.background_seconds else (),
            keeps_unusable=self.keep_unusable,
        ).with_cuts_apart(overlapping_cuts([e.pieces or e.made_from for e in entries]) + sharing_origins(entries))
        if not len(corpus.rows(*EVALUATED)):
            raise InputError(
                f"{self.name} has nothing to evaluate. Give some rows the role evaluation, or enrol and test."
            )
        report.targets = corpus.evaluation().trials.target
        if self.needs_background and not len(corpus.rows("background")):
            raise InputError(
                f"{self.name} leaves no speaker to train on, since evaluation speakers never do. Name another corpus "
                "with --background, or add background speakers to this one."
            )
        return corpus


def _identity(entry: Entry) -> str:
    return Recording(entry.pieces).identity if entry.pieces else entry.name


def _band_notes(entries: list[Entry]) -> list[str]:
    rates = {piece.path: piece.file.rate for entry in entries for piece in entry.pieces}
    lowest, highest = min(rates.values(), default=0), max(rates.values(), default=0)
    if lowest >= min(highest, WIDEBAND_RATE):
        return []
    narrow = sorted(path for path, rate in rates.items() if rate == lowest)
    return [
        f"All audio is analysed at {lowest:,} Hz, the rate of {len(narrow):,} of the {len(rates):,} files (such as "
        f"{'/'.join(Path(narrow[0]).parts[-3:])}), although others are sampled at {highest:,} Hz."
    ]
