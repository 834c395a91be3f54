"""Match scores with a key by name, and find out who speaks in each trial."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from spkbench.corpus.protocol.trials import Trials
from spkbench.corpus.tables.columns import TextColumn
from spkbench.corpus.tables.sheet import open_sheet
from spkbench.corpus.tables.trials import TrialFile, is_threshold
from spkbench.errors import InputError

Speakers = tuple[Path, Mapping[str, str]]  # the user's list, and each name's speaker


def read_speakers(path: Path) -> Speakers:
    speaker_of: dict[str, str] = {}
    for line, cells in (sheet := open_sheet(path)).rows():
        if len(cells) == 2 and not sheet.is_comment(cells) and speaker_of.setdefault(cells[0], cells[1]) != cells[1]:
            raise InputError(f"{path}, line {line:,}, gives {cells[0]!r} a second speaker. Give it one.")
    if not speaker_of:
        raise InputError(f"{path} has no line of two columns. Give a name and its speaker on each line.")
    return path, speaker_of


def labelled_trials(
    scores: TrialFile, key: TrialFile | None, speakers: Speakers | None, notes: list[str]
) -> tuple[Trials, np.ndarray]:
    """The trials that count, and the row (n,) of `scores` for each, or -1."""
    source, rows, file = key or scores, np.arange(len(scores), dtype=np.int32), scores.path.name
    if source.target is None:
        if scores.is_matrix:
            raise InputError(f"{scores.path} is a matrix of scores; give --key, with a line `name name label` a trial.")
        raise InputError(
            f"{scores.path} does not say which of its {len(scores):,} trials are targets; a system's own decisions do "
            f"not count. {scores.reading} Give --key, or --targets and --nontargets, or name a label with --columns."
        )
    names = dict(source.names)
    if key:
        rows, unasked = _match(scores, key)
        if unasked:
            notes.append(
                f"{file}: {unasked:,} of {len(scores):,} scores are unused: the key lacks them or leaves them out."
            )
        if scores.target is not None and (other := np.count_nonzero((scores.target[rows] != key.target)[rows >= 0])):
            notes.append(f"{file} labels {other:,} trial(s) otherwise than the key, which is followed.")
        if (rows >= 0).all():
            names |= {role: text.take(rows) for role, text in scores.names.items() if role not in names}
    if "side" in names and "test" in names:
        names["test"] = names["test"].joined(names["side"])
    trials = trials_of(names, source.target, speakers)
    if wrong := _contradicted(trials):
        where = speakers[0].name if speakers else "its columns"
        notes.append(
            f"{source.path.name}: the labels of {wrong:,} trial(s) contradict the speakers in {where}; labels decide."
        )
    if not key and wrong != 0 and any(is_threshold(trials.target, values) for _, values in scores.scores):
        notes.append(
            f"{file}: one threshold on the scores reproduces every label, so the label may be the system's own "
            "decision and not the truth. If it is, these figures mean nothing: give the true labels with --key."
        )
    if "model" in names and "test" in names:
        pairs = np.sort(trials.model_rows.astype(np.int64) * len(trials.test_names) + trials.test_rows)
        if again := np.count_nonzero(pairs[1:] == pairs[:-1]):
            notes.append(f"{source.path.name}: {again:,} trial(s) repeat an earlier model and test; each one counts.")
    return trials, rows


def _contradicted(trials: Trials) -> int | None:
    """How many labels differ from what the speakers say, if those are known."""
    if trials.model_speakers is None or trials.test_speakers is None:
        return None
    first = TextColumn.of(trials.model_speakers, trials.model_rows)
    return int(np.count_nonzero(first.same_as(TextColumn.of(trials.test_speakers, trials.test_rows)) != trials.target))


def _match(scores: TrialFile, key: TrialFile) -> tuple[np.ndarray, int]:
    """The row of `scores` for each trial of the key, or -1, and the count of scores that the key does not ask for."""
    sides: list[str] = [side for side in ("model", "test") if side in key.names]
    if not sides or sides != [side for side in ("model", "test") if side in scores.names]:
        raise InputError(
            "The scores and the key do not name their trials alike, and they are never joined by position. "
            f"{scores.reading} {key.reading} Give both a model and a test, or use --columns and --key-columns."
        )
    ours, theirs = ([file.names[side] for side in sides] for file in (scores, key))
    if scores.is_matrix and np.sum(theirs[0].numbered_as(ours[1]) >= 0) > np.sum(theirs[0].numbered_as(ours[0]) >= 0):
        ours.reverse()  # its columns are the models
    for names, file, other in ((ours, scores, key), (theirs, key, scores)):
        # A side is matched if both files have it, be it as a column or as in jaaa:A.
        if "side" in file.names and ("side" in other.names or other.names[sides[-1]].names[0][-2:] in (":A", ":B")):
            names[-1] = names[-1].joined(file.names["side"])
    wanted, offered = _trial_numbers(theirs, theirs), _trial_numbers(ours, theirs)
    asked = np.argsort(wanted)
    wanted = wanted[asked]
    if key.target is not None:
        _refuse_conflicts(key, asked, wanted, key.target, "label")
    order = np.argsort(offered)
    offered = offered[order]
    for _, values in scores.scores:
        _refuse_conflicts(scores, order, offered, values, "score")

    places = np.searchsorted(offered, wanted).clip(max=len(offered) - 1)
    rows = np.empty(len(key), np.int32)
    rows[asked] = np.where(offered[places] == wanted, order[places], -1)
    if (rows < 0).all():
        raise InputError(
            f"{len(scores):,} scores were read from {scores.path} and {len(key):,} trials from {key.path}, and 0 "
            f"matched. The scores start with {scores.example(0)} and the key with {key.example(0)}. Both must spell "
            "the names alike, the model first; --columns test,model,score reads scores that have the test first."
        )
    return rows, int(np.count_nonzero(wanted[np.searchsorted(wanted, offered).clip(max=len(wanted) - 1)] != offered))


def _trial_numbers(columns: list[TextColumn], known: list[TextColumn]) -> np.ndarray:
    """One number for each row's names, or -1 if any is not among those known."""
    places = [column.numbered_as(names) for column, names in zip(columns, known, strict=True)]
    numbers = np.ravel_multi_index(places, [len(names.names) for names in known], mode="clip")
    return np.where(np.min(places, axis=0) < 0, -1, numbers)


def _refuse_conflicts(
    listing: TrialFile, order: np.ndarray, numbers: np.ndarray, values: np.ndarray, what: str
) -> None:
    again = np.flatnonzero((numbers[1:] == numbers[:-1]) & (numbers[1:] >= 0))
    first, second = values[order[again]], values[order[again + 1]]
    if len(clashes := again[(first != second) & ~(np.isnan(first) & np.isnan(second))]):
        earlier, later = sorted(order[clashes[0] : clashes[0] + 2])
        raise InputError(
            f"{listing.path} repeats {len(clashes):,} trial(s) with another {what}, such as {listing.example(earlier)} "
            f"and {listing.example(later)}. Keep one of each or, if a further column tells them apart, name it as a "
            "second model or test column with --columns and --key-columns."
        )


def trials_of(names: Mapping[str, TextColumn], target: np.ndarray, speakers: Speakers | None) -> Trials:
    """With speakers from the user's list, from the file's own columns, or from the names if those clearly hold them."""
    model, test = (
        names.get(side) or TextColumn.of([""], np.zeros(len(target), np.int32)) for side in ("model", "test")
    )
    unknown = Trials(model.names, test.names, model.rows, test.rows, target)
    if speakers:
        first, second = (_listed_speakers(side.names, *speakers) for side in (model, test))
        return replace(unknown, model_speakers=first, test_speakers=second)
    if "model_speaker" in names and "test_speaker" in names:
        model_names, first, model_rows = model.paired(names["model_speaker"])
        test_names, second, test_rows = test.paired(names["test_speaker"])
        return Trials(model_names, test_names, model_rows, test_rows, target, first, second)
    # The starts of names such as id10270/x6uYqmx31kE/00001.wav, provided that they explain every label.
    for mark in (mark for mark in "/-_" if mark in model.names[0] + test.names[0]):
        first, second = (np.array([name.partition(mark)[0] for name in side.names], object) for side in (model, test))
        if not _contradicted(found := replace(unknown, model_speakers=first, test_speakers=second)):
            return found
    return unknown


def _listed_speakers(names: np.ndarray, path: Path, speaker_of: Mapping[str, str]) -> np.ndarray:
    everyone = set(speaker_of.values())  # Kaldi names a model after its speaker
    if unlisted := [name for name in names if name not in speaker_of and name not in everyone]:
        raise InputError(
            f"{path} has no speaker for {len(unlisted):,} name(s), such as {unlisted[0]!r}. List every model and test."
        )
    return np.array([speaker_of.get(name, name) for name in names], object)
