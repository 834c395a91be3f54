"""A corpus: one table of segments, their audio, and the trials that they give."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Any, cast

import numpy as np
import pandas as pd

from spkbench.corpus.audio.degradation import SIDE_OPTIONS, Degradation, describe_degradations
from spkbench.corpus.audio.recording import Recording
from spkbench.corpus.audio.sound import Sound, UnusableSound
from spkbench.corpus.entries import EVALUATED, SEGMENT_COLUMNS, Entry, counted, examples
from spkbench.corpus.protocol import pairing
from spkbench.corpus.protocol.copies import (
    COPY,
    Pairs,
    announcements,
    leak_problems,
    merged,
    redirect,
    shortened,
    whole_copies,
    within,
)
from spkbench.corpus.protocol.pairing import AllPairs, keep_trials
from spkbench.corpus.protocol.splitting import deal_folds, hold_out, seeded_ranks
from spkbench.corpus.protocol.trials import Split
from spkbench.errors import InputError, InputWarning, check_integer

MOST_UNUSABLE = 0.05
_MOST_NAMED = 20


def left_out_table(causes: Sequence[tuple[str, str]] = ()) -> pd.DataFrame:
    return pd.DataFrame(list(causes), columns=["name", "cause"], dtype=str)


def warn_of_left_out(causes: Iterable[Sequence[str]]) -> None:
    """From names and causes. Only the first are told, since results list them all."""
    for name, cause in islice(causes, _MOST_NAMED):
        warnings.warn(f"Left out {name}: {cause}.", InputWarning, stacklevel=3)


def unusable_problems(share: float, left_out: pd.DataFrame) -> list[str]:
    if share <= MOST_UNUSABLE + 1e-12:
        return []
    faults = [f"{name} {cause}" for name, cause in left_out.to_numpy() if not cause.startswith(COPY)]
    return [
        f"{100 * share:.1f} % of the corpus cannot be used, which is over the {100 * MOST_UNUSABLE:g} % that may be "
        f"left out: {examples(faults, 10)}. Repair or remove them."
    ]


def needed_problems(faults: Sequence[str]) -> list[str]:
    if not faults:
        return []
    return [
        f"The trial list needs {counted(len(faults), 'recording')} that cannot be used: {examples(faults)}. "
        "Repair them, or take their trials out of the list."
    ]


@dataclass(frozen=True, eq=False, repr=False)
class Corpus:
    """Segments with their labels and audio. `load_corpus` and `corpus_from_labels` make one.

    `segments` has the columns segment (a unique name), speaker, session ("" if unknown), sex ("f", "m" or ""), role
    and seconds. `sounds[i]` is the audio of row i; a corpus of imported vectors has none.
    """

    name: str
    segments: pd.DataFrame
    sounds: tuple[Sound, ...]
    simulated: bool = False
    layout: str = ""
    seed: int = 0
    settings: Mapping[str, Any] = field(default_factory=dict)  # the arguments that load it again
    left_out: pd.DataFrame = field(default_factory=left_out_table)  # name, cause
    remarks: tuple[str, ...] = ()  # the notes that were settled when it was loaded
    reading: tuple[str, ...] = ()  # which column or folder level was taken for what, and what was not used
    listed: Split | None = None  # the user's trials
    # A row per segment: source (shared by cuts of one file), recording (a number shared by segments that overlap),
    # models (that it enrols) and parts (see `Parts`).
    details: pd.DataFrame | None = None
    split_by_user: bool = False
    split_by_seed: bool = False
    unusable_share: float = 0.0
    lowest_rate: int | None = None
    recordings: tuple[Entry, ...] = ()  # as they were listed, if they were then joined or cut into the segments
    keeps_unusable: bool = False  # as rows, so that a validation can count their trials
    # Builds it again from its list, given pairs of recordings that have proved to be copies.
    rebuild: Callable[[list[tuple[str, str]]], "Corpus"] | None = None

    def __repr__(self) -> str:
        kind = "simulated " if self.simulated else ""
        speakers = self.segments["speaker"].nunique()
        return f"<Corpus {self.name!r}: {len(self.segments):,} {kind}segments from {speakers:,} speakers>"

    @cached_property
    def rate(self) -> int:
        """The lowest sampling rate when it was loaded, in hertz; 0 without audio."""
        return self.lowest_rate or min((sound.rate for sound in self.sounds), default=0)

    @property
    def conditions(self) -> list[str]:
        """The further text columns of `segments`, such as emotion, from a manifest, pattern or table of speakers."""
        return [name for name in self.segments if name not in SEGMENT_COLUMNS]

    @cached_property
    def degradations(self) -> tuple[Degradation | None, ...]:
        """What the enrolment side and the test side of every trial are put through."""
        return tuple(Degradation.parse(option, self.settings.get(option), self.seed) for option in SIDE_OPTIONS)

    def undegraded(self) -> "Corpus":
        return replace(self, settings={name: each for name, each in self.settings.items() if name not in SIDE_OPTIONS})

    def rows(self, *roles: str) -> np.ndarray:
        return np.flatnonzero(self.segments["role"].isin(roles))

    def evaluation(self) -> Split:
        """The trials to report on. Nothing may be trained or chosen on them."""
        return self._evaluation

    def development(self, folds: int = 4) -> list[Split]:
        """Trials to choose settings on: the rows of role development, or else folds of the background speakers."""
        check_integer("folds", folds, 1)
        background, given = self.rows("background"), self.rows("development")
        if len(given):
            return [self._split(self._all_pairs(given), background, "development")]
        table = self.table.iloc[background]
        splits = []
        for fold in deal_folds(self.speakers_with_targets(background), folds):
            held = _with_linked(table, fold)
            if not held.all():
                splits.append(self._split(self._all_pairs(background[held]), background[~held], "development"))
        if not splits:
            raise InputError(
                f"{self.name} can give no development trials: they need two background speakers of one sex with two "
                f"recording sessions each, and another to train on. Its background has "
                f"{counted(table['speaker'].nunique(), 'speaker')}, {len(self.speakers_with_targets(background))} "
                "with several sessions. Add speakers, or name a larger corpus with --background."
            )
        return splits

    def rows_with(self, speakers: Sequence[str]) -> np.ndarray:
        """(N,) True for the rows of these speakers, and of any who share audio with them."""
        return _with_linked(self.table, speakers)

    def speakers_with_targets(self, rows: np.ndarray) -> dict[str, str]:
        """The sex of each speaker whose rows give target trials, in the seeded order.

        Of speakers who share audio, only the first is named. The others go wherever that one goes.
        """
        table = self.table.iloc[rows]
        able = (table.groupby("speaker")[["session_id", "recording"]].transform("nunique") > 1).all(axis=1)
        first = table[able].sort_values("rank").drop_duplicates("linked").sort_values("place")
        return dict(zip(first["speaker"], first["sex"], strict=True))

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """What a reader of any result from this corpus must be told."""
        return (*self.protocol_notes, *self._left_out_notes())

    @property
    def protocol_notes(self) -> tuple[str, ...]:
        """The notes, less those that sum up `left_out`."""
        return (*describe_degradations(self.degradations), *self.remarks, *self._trial_notes())

    def without(self, causes: Mapping[int, str]) -> "Corpus":
        """The corpus less the rows that proved unusable. Later rows move up."""
        if not causes or self.keeps_unusable:
            return self
        names = self.segments["segment"].tolist()
        left_out = left_out_table([*self.left_out.to_numpy().tolist(), *((names[row], causes[row]) for row in causes)])
        share = self.unusable_share + (1 - self.unusable_share) * len(causes) / len(names)
        needed = set(self.listed.tests.tolist()).union(*self.listed.models) if self.listed else set()
        problems = needed_problems([f"{names[row]} ({causes[row].rstrip('.')})" for row in causes if row in needed])
        if problems := problems + unusable_problems(share, left_out):
            raise InputError("\n".join(problems))
        return replace(self._drop(causes), unusable_share=share)

    def without_duplicates(self, sample_digests: Sequence[str], shared: np.ndarray | None = None) -> "Corpus":
        """The corpus after the next thing is done about audio that occurs twice.

        `sample_digests` has a digest of each row's samples, and `shared` is what `shared_audio` finds among their
        signatures. Announcements go first, then whole copies; either gives new sounds, so decode those and call this
        again. Last, segments that overlap are kept apart, which raises `InputError` if they cross the user's split.
        """
        if len(sample_digests) != len(self.segments):
            raise ValueError(f"{len(sample_digests)} digests for {len(self.segments)} segments")
        firsts: dict[str, int] = {}
        equal = [
            (firsts.setdefault(each, row), row, 0, 2**31, 0, 0, 2**31, 0) for row, each in enumerate(sample_digests)
        ]
        equal = [pair for pair in equal if pair[0] != pair[1]]
        shared = np.array([*equal, *([] if shared is None else shared)], int).reshape(-1, 8)
        if not len(shared):
            return self
        parts = self._details["parts"].tolist()
        # In joined segments a trimmed copy would look inserted too.
        shared[:, 7] *= (np.array(list(map(len, parts)))[shared[:, :2]] == 1).all(axis=1)
        # Cuts that are known to overlap would carry an announcement from each to the next.
        apart = shared[np.not_equal(*self._details["recording"].to_numpy()[shared[:, :2].T])]
        found = announcements(self.segments["speaker"].to_numpy(), self.segments["seconds"].to_numpy(), apart)
        if found and self.sounds and all(isinstance(self.sounds[row], Recording) for row in found):
            return self._without_announcements(found)
        if self.rebuild and (copies := whole_copies(parts, shared)):
            own = {name: getattr(self, name) for name in ("settings", "simulated", "keeps_unusable")}
            return replace(self.rebuild(copies), **own)
        return self.with_cuts_apart([(i, j) for i, j in shared[:, :2].tolist()])

    def _without_announcements(self, found: Mapping[int, np.ndarray]) -> "Corpus":
        sounds, seconds, parts = list(self.sounds), self.segments["seconds"].tolist(), self._details["parts"].tolist()
        for row, stretches in found.items():
            rest = cast(Recording, sounds[row]).without(stretches)
            sounds[row] = rest if rest.pieces else UnusableSound("holds only an announcement")
            seconds[row], parts[row] = rest.seconds, shortened(parts[row], stretches)
        names = self.segments["segment"]
        cases = (f"{names[row]}, {own[0, 0]:.1f} to {own[0, 1]:.1f} s" for row, own in found.items())
        note = (
            f"{counted(len(found), 'segment')} of different speakers share a stretch, such as an announcement "
            f"({examples(cases, 3)}). Those {sum(np.diff(own).sum() for own in found.values()):,.1f} s are left out."
        )
        changes = {"segments": self.segments.assign(seconds=seconds), "remarks": (*self.remarks, note)}
        return replace(
            self, sounds=tuple(sounds), details=self._details.assign(parts=parts), lowest_rate=self.rate, **changes
        )

    def with_cuts_apart(self, pairs: Pairs) -> "Corpus":
        """With the rows of each pair counted as one recording, and split by the seed if it is to be."""
        rows = list(zip(self.segments["segment"], self.segments["role"], strict=True))
        if self.split_by_user and (problems := leak_problems((rows[i], rows[j]) for i, j in pairs)):
            raise InputError("\n".join(problems))
        linked = replace(self, details=self._details.assign(recording=merged(self._details["recording"], pairs)))
        return linked._drop({})._with_sides()

    def _with_sides(self) -> "Corpus":
        """With no recording on two sides of a split that the user did not make."""
        table = self.table
        if self.split_by_seed:
            able = self.speakers_with_targets(np.arange(len(table)))
            if not (evaluated := _with_linked(table, hold_out(able))).any():
                raise InputError(
                    f"{self.name} has {counted(table['speaker'].nunique(), 'speaker')}, {len(able)} of them with "
                    f"several recording sessions. {self._overlap_note()}Trials need two such speakers of one sex. Add "
                    "recordings, check that the speakers were understood (spkbench check), or give --trials."
                )
            return replace(self, segments=self.segments.assign(role=np.where(evaluated, "evaluation", "background")))
        evaluated = table["role"].isin(EVALUATED)
        names = table[evaluated].groupby("recording")["segment"].first()
        causes = COPY + table["recording"][~evaluated].map(names).dropna().astype(str) + ", in part"
        return self if causes.empty else self._drop(causes.to_dict())

    def _drop(self, causes: Mapping[int, str]) -> "Corpus":
        """Without these rows, and without the listed trials that would now score a recording against itself."""
        names = self.segments["segment"].tolist()
        added = [(names[row], causes[row].rstrip(".")) for row in sorted(causes)]
        kept = np.setdiff1d(np.arange(len(names)), list(causes))
        listed, remarks, details = self.listed, self.remarks, self._details.iloc[kept].reset_index(drop=True)
        if listed:
            new_rows, speakers = kept.searchsorted(np.arange(len(names))), self.segments["speaker"].to_numpy(str)[kept]
            before, listed = listed, redirect(listed, new_rows, speakers, details["recording"].to_numpy())
            remarks += _dropped_trial_notes(before, listed)
        return replace(
            self,
            segments=self.segments.iloc[kept].reset_index(drop=True),
            sounds=tuple(self.sounds[row] for row in kept) if self.sounds else (),
            details=details,
            lowest_rate=self.rate,
            listed=listed,
            remarks=remarks,
            left_out=left_out_table([*self.left_out.itertuples(index=False, name=None), *added]),
        )

    @cached_property
    def _details(self) -> pd.DataFrame:
        if self.details is not None:
            return self.details
        names = self.segments["segment"]
        nothing = [()] * len(names)
        return pd.DataFrame({"source": names, "recording": range(len(names)), "models": nothing, "parts": nothing})

    @cached_property
    def table(self) -> pd.DataFrame:
        # The segments with the `session_id` and `place` that `AllPairs` needs, which follow the seed and names.
        # Speakers who share audio have the same number in `linked`.
        table = self.segments.assign(recording=self._details["recording"])
        _, firsts, numbers = np.unique(table["recording"], return_index=True, return_inverse=True)
        table = table.assign(
            rank=table["speaker"].map(seeded_ranks(table["speaker"], self.seed)),
            linked=merged(table["speaker"], list(enumerate(firsts[numbers].tolist()))),
            by_name=pd.factorize(table["segment"], sort=True)[0],
            source=self._details["source"].where(table["session"] == "", ""),
        )
        table["session_id"] = table.groupby(["speaker", "session", "source"])["by_name"].transform("min")
        return table.assign(place=np.argsort(table.sort_values(["sex", "rank", "session_id", "by_name"]).index))

    def _all_pairs(self, rows: np.ndarray) -> AllPairs:
        names = self.segments["segment"].tolist()
        return AllPairs(self.table, {names[row]: (row,) for row in rows.tolist()}, rows.tolist())

    @cached_property
    def _evaluation_pairs(self) -> AllPairs:
        speakers, models = self.segments["speaker"].tolist(), self._details["models"].tolist()
        enrolled: dict[str, tuple[int, ...]] = defaultdict(tuple)
        for row in self.rows("enrol").tolist():
            for model in models[row] or (speakers[row],):
                enrolled[model] += (row,)
        singles = self._all_pairs(self.rows("evaluation")).models
        named = {f"model:{name}" if name in singles else name: rows for name, rows in enrolled.items()}
        return AllPairs(self.table, {**named, **singles}, self.rows("test", "evaluation").tolist())

    @cached_property
    def _evaluation(self) -> Split:
        if self.listed is None:
            return self._split(self._evaluation_pairs, self.rows("background"), "evaluation")
        targets = int(self.listed.trials.target.sum())
        if targets in (0, len(self.listed.trials)):
            raise InputError(
                f"The trial list gives {targets:,} target and {len(self.listed.trials) - targets:,} non-target trials "
                f"between different recordings. {self._overlap_note()}An error rate needs both kinds."
            )
        return replace(self.listed, background=self.rows("background"))

    def _split(self, pairs: AllPairs, background: np.ndarray, part: str) -> Split:
        split = pairs.split(background, self.seed) if any(pairs.counts) else None
        if split and self._overlap_note():
            split = keep_trials(split, ~within(split, self.table["recording"].to_numpy()))
        nontargets, targets = np.bincount(split.trials.target, minlength=2) if split else (0, 0)
        if not split or not targets or not nontargets:
            raise InputError(
                f"The {part} segments of {self.name} give {targets:,} target and {nontargets:,} non-target trials. A "
                "target trial needs a speaker with two recording sessions, and a non-target trial two speakers of one "
                f"sex. {self._overlap_note()}Add recordings, or list the trials with --trials."
            )
        return split

    def _overlap_note(self) -> str:
        """A sentence and a space, or nothing if no segments overlap."""
        table = self.table[self.table["recording"].duplicated(keep=False)]
        if table.empty:
            return ""
        cases = table.groupby("recording").head(2).groupby("recording")["segment"].agg(" and ".join)
        return (
            f"{len(table):,} segments share audio with others ({examples(cases, 2)}). Such segments are one recording: "
            "they never meet in a trial, and their speakers stay on one side of a split. "
        )

    def _trial_notes(self) -> list[str]:
        notes = [note.strip()] if (note := self._overlap_note()) else []
        evaluated = self.segments.iloc[self.rows(*EVALUATED)]
        if unknown := int((evaluated["session"] == "").sum()):
            notes.append(
                f"The recording sessions of {unknown:,} of the {len(evaluated):,} evaluation segments are unknown, so "
                "a target trial may compare two parts of one session, and the results may flatter."
            )
        if self.listed:
            return notes + self.same_session_notes(self.listed)
        if unknown := evaluated["speaker"][evaluated["sex"] == ""].nunique():
            notes.append(
                f"The sex of {counted(unknown, 'evaluation speaker')} is unknown. They are paired with each other, and "
                "trials between a woman and a man are easy, so the results may flatter."
            )
        for kind, count in zip(("target", "non-target"), self._evaluation_pairs.counts, strict=True):
            if count > pairing.MOST_TRIALS:
                notes.append(
                    f"The {kind} trials are a sample of {pairing.MOST_TRIALS:,} from {count:,} (seed {self.seed})."
                )
        return notes

    def same_session_notes(self, listed: Split) -> list[str]:
        trials = listed.trials
        if not (count := int(within(listed, self.table["session_id"].to_numpy())[trials.target].sum())):
            return []
        return [
            f"{count:,} of the {int(trials.target.sum()):,} listed target trials stay within one recording session, "
            "so the results may flatter."
        ]

    def _left_out_notes(self) -> list[str]:
        causes = self.left_out.to_numpy().tolist()
        copies = [f"{name} {cause}" for name, cause in causes if cause.startswith(COPY)]
        faults = [f"{name} ({cause})" for name, cause in causes if not cause.startswith(COPY)]
        return [
            f"{what} ({len(items):,}): {examples(items)}."
            for what, items in (("Left out as unusable", faults), ("Duplicates, used once", copies))
            if items
        ]


def _with_linked(table: pd.DataFrame, speakers: Sequence[str]) -> np.ndarray:
    """Which rows belong to these speakers, or to any who share audio with them."""
    return table["linked"].isin(table["linked"][table["speaker"].isin(speakers)]).to_numpy()


def _dropped_trial_notes(before: Split, after: Split) -> tuple[str, ...]:
    if not (count := len(before.trials) - len(after.trials)):
        return ()
    return (
        f"Left out of the trial list: {counted(count, 'trial')} that would score audio against itself, repeat "
        "another trial, or use a duplicate filed under a second speaker.",
    )
