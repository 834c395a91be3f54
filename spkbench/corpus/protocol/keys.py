"""Match scores with a key by name, and find out who speaks in each trial."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from spkbench.corpus.protocol.trials import Trials
from spkbench.corpus.tables.columns import TextColumn
from spkbench.corpus.tables.trials import TrialFile
from spkbench.errors import InputError


def match(scores: TrialFile, key: TrialFile) -> tuple[np.ndarray, int]:
    """The row of `scores` for each trial of the key, or -1, and the count of scores that the key does not ask for."""
    sides: list[str] = [side for side in ("model", "test") if side in key.names]
    if not sides or sides != [side for side in ("model", "test") if side in scores.names]:
        raise InputError(
            "The scores and the key do not name their trials alike, and they are never joined by position. "
            f"{scores.reading} {key.reading} Give both a model and a test, or use --columns and --key-columns."
        )
    ours, theirs = ([file.names[side] for side in sides] for file in (scores, key))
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


def repeats(trials: Trials) -> int:
    """How many trials have the model and test of an earlier one."""
    pairs = np.sort(trials.model_rows.astype(np.int64) * len(trials.test_names) + trials.test_rows)
    return int(np.count_nonzero(pairs[1:] == pairs[:-1]))


def _trial_numbers(columns: list[TextColumn], known: list[TextColumn]) -> np.ndarray:
    """One number for each row's names, or -1 if any is not among those known."""
    numbers, unknown = np.zeros(len(columns[0].rows), np.int64), np.zeros(len(columns[0].rows), bool)
    for column, names in zip(columns, known, strict=True):
        places = column.numbered_as(names)
        numbers *= len(names.names)
        numbers += places
        unknown |= places < 0
    numbers[unknown] = -1
    return numbers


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


def trials_of(
    names: Mapping[str, TextColumn], target: np.ndarray, speakers: tuple[Path, Mapping[str, str]] | None
) -> Trials:
    """With speakers from the user's list, from the file's own columns, or from the names if those clearly hold them."""
    model, test = (
        names.get(side) or TextColumn.of([""], np.zeros(len(target), np.int32)) for side in ("model", "test")
    )
    if speakers:
        found = [_listed_speakers(side.names, *speakers) for side in (model, test)]
    elif "model_speaker" in names and "test_speaker" in names:
        model_names, model_speakers, model_rows = model.paired(names["model_speaker"])
        test_names, test_speakers, test_rows = test.paired(names["test_speaker"])
        return Trials(model_names, test_names, model_rows, test_rows, target, model_speakers, test_speakers)
    else:
        found = _speakers_in_names(model, test, target)
    return Trials(model.names, test.names, model.rows, test.rows, target, *found)


def _listed_speakers(names: np.ndarray, path: Path, speaker_of: Mapping[str, str]) -> np.ndarray:
    everyone = set(speaker_of.values())  # Kaldi names a model after its speaker
    if unlisted := [name for name in names if name not in speaker_of and name not in everyone]:
        raise InputError(
            f"{path} has no speaker for {len(unlisted):,} name(s), such as {unlisted[0]!r}. List every model and test."
        )
    return np.array([speaker_of.get(name, name) for name in names], object)


def _speakers_in_names(model: TextColumn, test: TextColumn, target: np.ndarray) -> list[np.ndarray]:
    """The starts of names such as id10270/x6uYqmx31kE/00001.wav, provided that they explain every label."""
    for mark in "/-_":
        if mark in model.names[0] + test.names[0]:
            starts = [np.array([name.partition(mark)[0] for name in side.names], object) for side in (model, test)]
            first, second = TextColumn.of(starts[0], model.rows), TextColumn.of(starts[1], test.rows)
            if np.array_equal(first.same_as(second), target):
                return starts
    return []
