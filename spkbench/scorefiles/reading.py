"""From score files to results."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from spkbench.corpus.trials import Trials
from spkbench.errors import InputError
from spkbench.metrics import NIST_2005, Costs
from spkbench.results import Comparison, Result
from spkbench.results.result import MARKS, some_trials
from spkbench.results.trial_files import SCORE_PREFIX
from spkbench.scorefiles.cells import Text
from spkbench.scorefiles.forms import Listing, read_listing
from spkbench.scorefiles.joining import match, repeats, trials_of
from spkbench.scorefiles.sheet import read_sheet

File = str | PathLike[str]
Columns = str | Sequence[str] | None
_MARK = "|".join(MARKS)


def read_scores(
    scores: File | Sequence[File],
    key: File | None = None,
    *,
    columns: Columns = None,
    key_columns: Columns = None,
    speakers: File | None = None,
    skip_missing: bool = False,
    calibrated: bool = False,
    costs: Costs = NIST_2005,
) -> Comparison:
    """The systems in one or more score files, or in the folders of earlier runs.

    `key` says which trials count and which are targets, for files that do not. `columns` and `key_columns`, such as
    "model,test,score", name the columns of a form that is not recognised. `speakers` is a file like Kaldi's utt2spk.
    `skip_missing` leaves out trials that have no finite score. `calibrated` says that scores are natural-log
    likelihood ratios.
    """
    paths = _paths(scores)
    notes: list[str] = []
    answers = _read_key(Path(key).expanduser(), key_columns, notes) if key else None
    listed = (Path(speakers), _read_speakers(Path(speakers).expanduser())) if speakers else None
    results: list[Result] = []
    for path, name in zip(paths, _system_names(paths), strict=True):
        if path.is_dir():
            if key or speakers or columns:
                raise InputError(f"{path} is a folder. With a key, speakers or columns, give a score file instead.")
            run = Comparison.load(path)
            notes += run.notes
            results += [replace(r, system=f"{name}: {r.system}") if len(paths) > 1 else r for r in run]
            continue
        listing = read_listing(path, "scores", columns)
        notes += _skipped_lines(listing)
        trials, rows = _trials(listing, answers, listed, notes)
        for number, (heading, values) in enumerate(listing.scores, 1):
            described = _described(heading, name, number if len(listing.scores) > 1 else None, len(paths) > 1)
            if rows is not None:
                values = np.where(rows >= 0, values[rows], np.nan)
            kept = _usable(described["system"], values, answers or listing, skip_missing, notes, path)
            scored = trials if kept.all() else some_trials(trials, kept)
            origin = f"{len(listing):,} scores were read from {path}"
            results.append(_result(values[kept], scored, described, origin, notes))
    settings = {"scores": list(map(str, paths)), "key": key, "speakers": speakers, "columns": columns}
    return _comparison(results, settings | {"key_columns": key_columns}, notes, skip_missing, calibrated, costs)


def read_score_lists(
    targets: File | Sequence[File],
    nontargets: File | Sequence[File],
    *,
    columns: Columns = None,
    skip_missing: bool = False,
    calibrated: bool = False,
    costs: Costs = NIST_2005,
) -> Comparison:
    """Systems whose target and non-target scores are in a file each. Options are those of `read_scores`."""
    same, different = _paths(targets), _paths(nontargets)
    if len(same) != len(different):
        raise InputError(
            f"There are {len(same)} target and {len(different)} non-target files; give one of each a system."
        )
    notes: list[str] = []
    results = []
    for name, *pair in zip(_system_names(same), same, different, strict=True):
        parts = []
        for path in pair:
            listing = read_listing(path, "list", columns)
            if len(listing.scores) > 1:
                raise InputError(f"{path} has {len(listing.scores)} columns of scores; choose one with --columns.")
            notes += _skipped_lines(listing)
            values = listing.scores[0][1]
            parts.append(values[_usable(path.name, values, listing, skip_missing, notes, path)])
        target = np.repeat([True, False], [len(part) for part in parts])
        origin = f"{len(target):,} scores were read from {pair[0]} and {pair[1]}"
        results.append(_result(np.concatenate(parts), trials_of({}, target, None), {"system": name}, origin, notes))
    settings = {"targets": list(map(str, same)), "nontargets": list(map(str, different)), "columns": columns}
    return _comparison(results, settings, notes, skip_missing, calibrated, costs)


def _paths(files: File | Sequence[File]) -> list[Path]:
    return [Path(file).expanduser() for file in ([files] if isinstance(files, str | PathLike) else files)]


def _system_names(paths: list[Path]) -> list[str]:
    """The files' names, or their paths where names repeat."""
    names = [path.name for path in paths]
    return names if len(set(names)) == len(names) and all(names) else list(map(str, paths))


def _described(heading: str, file: str, number: int | None, among_files: bool) -> dict[str, Any]:
    """The name of the system in a column, and the marks that a heading of ours carries."""
    if not heading.startswith(SCORE_PREFIX):
        system = file if number is None else heading or f"score {number}"
        return {"system": f"{file}: {system}" if among_files and number else system}
    system = heading.removeprefix(SCORE_PREFIX)
    marks: list[str] = []
    if found := re.fullmatch(rf"(.*) \(((?:{_MARK})(?:, (?:{_MARK}))*)\)", system):
        system, marks = found[1], found[2].split(", ")
    return {"system": f"{file}: {system}" if among_files else system, **dict(MARKS[mark] for mark in marks)}


def _read_key(path: Path, columns: Columns, notes: list[str]) -> Listing:
    key = read_listing(path, "key", columns)
    if key.target is None:
        raise InputError(f"{path} has no column of labels. Head one 'label', or name the columns with --key-columns.")
    notes += _skipped_lines(key)
    return key


def _read_speakers(path: Path) -> dict[str, str]:
    sheet = read_sheet(path, lambda layout: ([], list(layout.sample)), names_only=True)
    if len(sheet.text) != 2:
        raise InputError(f"{path} has {len(sheet.text)} columns; give a name and its speaker on each line.")
    first, second = sheet.text.values()
    speaker_of: dict[str, str] = {}
    for name, speaker in zip(*first.paired(second)[:2], strict=True):
        if not speaker or speaker_of.setdefault(name, speaker) != speaker:
            raise InputError(f"{path} gives {name!r} {'two speakers' if speaker else 'no speaker'}; give it one.")
    return speaker_of


def _skipped_lines(listing: Listing) -> Iterator[str]:
    if lines := listing.sheet.layout.skipped:
        yield f"{listing.path.name}: {len(lines)} line(s) above the data were taken for a title, from line {lines[0]}."


def _trials(
    listing: Listing, key: Listing | None, speakers: tuple[Path, Mapping[str, str]] | None, notes: list[str]
) -> tuple[Trials, np.ndarray | None]:
    """The trials that count and, if they are the key's, the row of `listing` for each."""
    source, rows = key or listing, None
    if source.target is None:
        raise InputError(
            f"{listing.path} (read as {','.join(listing.roles)}) does not say which of its {len(listing):,} trials are "
            "targets. Give --key, or --targets and --nontargets, or name a label column with --columns."
        )
    names = dict(source.names)
    if key:
        rows, unasked = match(listing, key)
        if unasked:
            notes.append(f"{listing.path.name}: {unasked:,} of {len(listing):,} scores are not in the key, and unused.")
        if listing.target is not None and (other := np.count_nonzero((listing.target[rows] != key.target)[rows >= 0])):
            notes.append(f"{listing.path.name} labels {other:,} trial(s) otherwise than the key, which is followed.")
        if (rows >= 0).all():
            names = {role: Text(text.names, text.rows[rows]) for role, text in listing.names.items()} | names
    if "side" in names and "test" in names:
        names["test"] = names["test"].joined(names["side"])
    trials = trials_of(names, source.target, speakers)
    if speakers and (wrong := _contradicted(trials)):
        notes.append(f"The labels of {wrong:,} trial(s) contradict the speakers in {speakers[0].name}; labels decide.")
    if "model" in names and "test" in names and (again := repeats(trials)):
        notes.append(f"{source.path.name}: {again:,} trial(s) repeat an earlier model and test; each one counts.")
    return trials, rows


def _contradicted(trials: Trials) -> int:
    assert trials.model_speakers is not None and trials.test_speakers is not None
    first = Text.of(list(trials.model_speakers), trials.model_rows)
    return int(np.count_nonzero(first.same_as(Text.of(list(trials.test_speakers), trials.test_rows)) != trials.target))


def _usable(system: str, scores: np.ndarray, source: Listing, skip: bool, notes: list[str], path: Path) -> np.ndarray:
    """Which scores (n,) are finite. The others are never dropped in silence."""
    kept = np.isfinite(scores)
    if lost := np.count_nonzero(~kept):
        count = f"{lost:,} of {len(scores):,} trials"
        if source.target is not None:
            targets = np.count_nonzero(source.target[~kept])
            count += f" ({targets:,} target, {lost - targets:,} non-target)"
        if not skip:
            raise InputError(
                f"{path}: {count} have no score, or one that is NaN or infinite; the first is "
                f"{source.example(np.argmin(kept))} of {source.path.name}. Score them, or leave them out with "
                "--skip-missing."
            )
        notes.append(f"{system}: {count} have no finite score and are left out, which may flatter the figures.")
    return kept


def _result(scores: np.ndarray, trials: Trials, described: dict[str, Any], origin: str, notes: list[str]) -> Result:
    targets = np.count_nonzero(trials.target)
    if targets in (0, len(trials)):
        raise InputError(
            f"{origin}, and {len(trials):,} matched a label: {targets:,} target and {len(trials) - targets:,} "
            "non-target trials. Error rates need both kinds; check the labels."
        )
    if ((scores == scores.min()) | (scores == scores.max())).all():
        notes.append(f"{described['system']}: the scores take at most two values, as decisions or labels would.")
    return Result(scores=scores, trials=trials, **described)


def _comparison(
    results: list[Result], settings: dict[str, Any], notes: list[str], skipped: bool, calibrated: bool, costs: Costs
) -> Comparison:
    results = [replace(result, costs=costs, calibrated=calibrated or result.calibrated) for result in results]
    settings = {name: value for name, value in settings.items() if value}
    settings |= {"skip_missing": skipped, "calibrated": calibrated, "costs": asdict(costs)}
    return Comparison(results, settings, tuple(dict.fromkeys(notes)))
