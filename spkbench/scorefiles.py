"""Scores from other toolkits, or from an earlier run, as a `Comparison`."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from spkbench.corpus.protocol.keys import match, repeats, trials_of
from spkbench.corpus.protocol.trials import Trials
from spkbench.corpus.tables import column_key
from spkbench.corpus.tables.columns import TextColumn
from spkbench.corpus.tables.sheet import open_sheet
from spkbench.corpus.tables.trials import TrialFile, read_trials
from spkbench.corpus.tables.vocabulary import SCORE_PREFIX, SEXES
from spkbench.errors import InputError, check_choice
from spkbench.metrics import NIST_2005, Costs
from spkbench.results import Comparison, Result
from spkbench.results.labels import Labels, tidy_labels
from spkbench.results.result import MARKS, some_trials

File = str | PathLike[str]
Columns = str | Sequence[str] | None
_MARK = "|".join(MARKS)
# What headings say of the base. Forensic papers mean base 10 by "log LR", and toolkits mean e by "LLR".
_BASES = {"10": r"(log|lr.*base|ratiobase)10(?!\d)|lglr", "2": r"(log|lr.*base)2(?!\d)", "e": "^ln|lnlr|ln$|loge|basee"}
_NO_BASE = r"log(?!it)|(?<!l)lr\d*$|llr10|db$|ratio"


def read_scores(
    scores: File | Sequence[File],
    key: File | None = None,
    *,
    columns: Columns = None,
    key_columns: Columns = None,
    speakers: File | None = None,
    by: str | Sequence[str] = (),
    skip_missing: bool = False,
    calibrated: bool = False,
    log_base: str | int | None = None,
    costs: Costs = NIST_2005,
) -> Comparison:
    """The systems in one or more score files, or in the folders of earlier runs.

    Parameters
    ----------
    scores : path or list of paths
    key : path, optional
        Says which trials count and which are targets, for files that do not.
    columns, key_columns : str, optional
        What the columns hold: all in order, as in "model,test,-,score", or some by heading, as in "label=actual".
    speakers : path, optional
        A name and its speaker on each line, as in Kaldi's utt2spk. The intervals resample these speakers.
    by : str or list of str
        Also give results by these conditions. Each is a column of the scores or the key, or two, as `model_emotion`
        and `test_emotion` are.
    skip_missing : bool
        Leave out trials that have no finite score, and say how many.
    calibrated : bool
        The scores are log-likelihood ratios, so Cllr and the actual DCF are shown.
    log_base : {"e", 10, 2, "none"}, optional
        The base of their logarithms, or "none" for plain ratios. By default the heading says, and otherwise it is e.
    costs : Costs
        The prior and costs of the DCF.

    Returns
    -------
    Comparison
        A result for each column of scores. `settings["reading"]` says which column was taken for what.

    Examples
    --------
    >>> read_scores(["ecapa.txt", "xvector.txt"], key="trials.txt").table()  # doctest: +SKIP
    """
    paths, by = _paths(scores), [by] if isinstance(by, str) else list(by)
    wanted = partial(holds, by=by)
    notes: list[str] = []
    answers = read_trials(Path(key).expanduser(), "key", key_columns, wanted=wanted) if key else None
    if answers and answers.target is None:
        raise InputError(f"{key} has no column of labels. Head one 'label', or name the columns with --key-columns.")
    reading = [answers.reading] if answers else []
    listed = (Path(speakers), _read_speakers(Path(speakers).expanduser())) if speakers else None
    results: list[Result] = []
    for path, name in zip(paths, _system_names(paths), strict=True):
        if path.is_dir():
            if key or speakers or columns or log_base:
                raise InputError(
                    f"{path} is a folder. With a key, speakers, columns or a base, give a score file instead."
                )
            run = Comparison.load(path)
            notes += run.notes
            for condition in by:
                run.by(condition)  # a folder has the conditions that its run was asked for, and they all show
            results += [replace(r, system=f"{name}: {r.system}") if len(paths) > 1 else r for r in run]
            continue
        listing = read_trials(path, "scores", columns, wanted=wanted)
        reading.append(listing.reading)
        trials, rows = _trials(listing, answers, listed, notes)
        further = listing.conditions
        if answers and rows is not None:
            further = {
                name: TextColumn(text.names, text.rows[rows]) for name, text in further.items()
            } | answers.conditions
        for number, (heading, values) in enumerate(listing.scores, 1):
            described = _described(heading, name, number if len(listing.scores) > 1 else None, len(paths) > 1)
            values = _natural_logs(listing, heading, values, log_base, calibrated, reading)
            if rows is not None:
                values = np.where(rows >= 0, values[rows], np.nan)
            kept = _usable(described["system"], values, answers or listing, skip_missing, notes, path)
            scored = trials if kept.all() else some_trials(trials, kept)
            labels = {name: TextColumn(text.names, text.rows[kept]) for name, text in further.items() if by}
            described["conditions"] = conditions_of(labels, by, f"{path}{f' with {key}' * bool(key)}")
            origin = f"{len(listing):,} scores were read from {path}"
            results.append(_result(values[kept], scored, described, origin, notes))
    settings: dict[str, Any] = {"scores": list(map(str, paths)), "key": key, "speakers": speakers, "by": by}
    settings |= {"columns": columns, "key_columns": key_columns, "log_base": log_base, "reading": reading}
    return _comparison(results, settings, notes, skip_missing, calibrated, costs)


def read_score_lists(
    targets: File | Sequence[File],
    nontargets: File | Sequence[File],
    *,
    columns: Columns = None,
    skip_missing: bool = False,
    calibrated: bool = False,
    log_base: str | int | None = None,
    costs: Costs = NIST_2005,
) -> Comparison:
    """Systems whose target and non-target scores are in a file each.

    Parameters
    ----------
    targets, nontargets : path or list of paths
        One file of each kind for each system. The other parameters are those of `read_scores`.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> read_score_lists("same.txt", "different.txt")[0].eer  # doctest: +SKIP
    """
    same, different = _paths(targets), _paths(nontargets)
    if len(same) != len(different):
        raise InputError(
            f"There are {len(same)} target and {len(different)} non-target files; give one of each a system."
        )
    notes: list[str] = []
    reading: list[str] = []
    results = []
    for name, *pair in zip(_system_names(same), same, different, strict=True):
        parts = []
        for path in pair:
            listing = read_trials(path, "list", columns)
            if len(listing.scores) > 1:
                raise InputError(f"{path} has {len(listing.scores)} columns of scores; choose one with --columns.")
            reading.append(listing.reading)
            values = _natural_logs(listing, *listing.scores[0], log_base, calibrated, reading)
            parts.append(values[_usable(path.name, values, listing, skip_missing, notes, path)])
        target = np.repeat([True, False], [len(part) for part in parts])
        origin = f"{len(target):,} scores were read from {pair[0]} and {pair[1]}"
        results.append(_result(np.concatenate(parts), trials_of({}, target, None), {"system": name}, origin, notes))
    settings: dict[str, Any] = {"targets": list(map(str, same)), "nontargets": list(map(str, different))}
    settings |= {"columns": columns, "log_base": log_base, "reading": reading}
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


def _natural_logs(
    file: TrialFile, heading: str, scores: np.ndarray, given: str | int | None, calibrated: bool, reading: list[str]
) -> np.ndarray:
    """Scores (n,) in the base that the user gives, or else that their heading names, as natural logarithms."""
    key = "" if heading.startswith(SCORE_PREFIX) else column_key(heading)
    base = str(given or next((base for base, words in _BASES.items() if re.search(words, key)), ""))
    if not base and calibrated:
        if re.fullmatch("(calibrated)?(lr|likelihoodratio)s?", key) and not (scores < 0).any():
            base = "none"
        elif re.search(_NO_BASE, key) or re.search(
            "log[ _]?10|log2|base.10", f"{file.preamble} {file.path.name}".lower()
        ):
            raise InputError(
                f"{file.path} leaves the base of its logarithms ({heading or 'the scores'}) in doubt, and Cllr depends "
                "on it. Give --log-base e or --log-base 10."
            )
    check_choice("--log-base", base or "e", (*_BASES, "none"))
    if base == "none" and (scores < 0).any():
        raise InputError(f"{file.path} has negative scores, which cannot be plain ratios. Give another --log-base.")
    if base or calibrated:
        kind = {"none": "plain ratios", "10": "logarithms to base 10", "2": "logarithms to base 2"}.get(base)
        how = f"{kind}, and converted to natural logarithms" if kind else "natural logarithms"
        reading.append(f"{file.path.name}: {heading or 'the score column'} was read as {how}.")
    with np.errstate(divide="ignore"):  # a ratio of 0 is then refused, as not finite
        return np.log(scores) if base == "none" else scores * math.log(int(base)) if base.isdigit() else scores


def _read_speakers(path: Path) -> dict[str, str]:
    speaker_of: dict[str, str] = {}
    sheet = open_sheet(path)
    for line, cells in sheet.rows():
        if len(cells) == 2 and not sheet.is_comment(cells) and speaker_of.setdefault(cells[0], cells[1]) != cells[1]:
            raise InputError(f"{path}, line {line:,}, gives {cells[0]!r} a second speaker. Give it one.")
    if not speaker_of:
        raise InputError(f"{path} has no line of two columns. Give a name and its speaker on each line.")
    return speaker_of


def _trials(
    listing: TrialFile, key: TrialFile | None, speakers: tuple[Path, Mapping[str, str]] | None, notes: list[str]
) -> tuple[Trials, np.ndarray | None]:
    """The trials that count and, if they are the key's, the row of `listing` for each."""
    source, rows = key or listing, None
    if source.target is None:
        raise InputError(
            f"{listing.path} does not say which of its {len(listing):,} trials are targets. {listing.reading} Give "
            "--key, or --targets and --nontargets, or name a label column with --columns."
        )
    names = dict(source.names)
    if key:
        rows, unasked = match(listing, key)
        if unasked:
            notes.append(f"{listing.path.name}: {unasked:,} of {len(listing):,} scores are not in the key, and unused.")
        if listing.target is not None and (other := np.count_nonzero((listing.target[rows] != key.target)[rows >= 0])):
            notes.append(f"{listing.path.name} labels {other:,} trial(s) otherwise than the key, which is followed.")
        if (rows >= 0).all():
            names = {role: TextColumn(text.names, text.rows[rows]) for role, text in listing.names.items()} | names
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
    first = TextColumn.of(trials.model_speakers, trials.model_rows)
    return int(np.count_nonzero(first.same_as(TextColumn.of(trials.test_speakers, trials.test_rows)) != trials.target))


def _usable(system: str, scores: np.ndarray, source: TrialFile, skip: bool, notes: list[str], path: Path) -> np.ndarray:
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


_SIDES = (
    ("model", "enrol", "enroll", "enrolment", "enrollment", "train", "known", "reference", "ref", "1"),
    ("test", "probe", "questioned", "2"),
    ("",),
)
_SYNONYMS = (("sex", "gender"), ("duration", "seconds", "dur", "length"))


def holds(heading: str, by: Sequence[str]) -> bool:
    return any(column_key(heading) in _keys(name, words) for name in by for words in _SIDES)


def conditions_of(columns: Mapping[str, TextColumn], by: Sequence[str], files: str) -> dict[str, Labels]:
    """From a column for each side, such as `enrol_emotion` and `test_emotion`, or else from one for the whole trial."""
    found = {}
    for name in by:
        model, test, whole = ([each for each in columns if column_key(each) in _keys(name, words)] for words in _SIDES)
        taken = model + test if model and test else whole or model + test
        if len(taken) != (2 if model and test else 1):
            raise InputError(
                f"{files} has {'several columns' if taken else 'no column'} for {name!r}; the further columns are: "
                f"{', '.join(columns) or 'none'}. Head one '{name}', or two 'model_{name}' and 'test_{name}'."
            )
        sides, key = [columns[heading] for heading in taken], column_key(name)
        if key in _SYNONYMS[0]:
            sides = [
                TextColumn.of((SEXES.get(column_key(sex), str(sex)) for sex in side.names), side.rows) for side in sides
            ]
        shown = name.lower() if len(taken) == 2 else taken[0].lower()
        found[shown] = tidy_labels(shown, sides)
    return found


def _keys(name: str, words: Sequence[str]) -> set[str]:
    names = next((each for each in _SYNONYMS if column_key(name) in each), (column_key(name),))
    return {key for each in names for word in words for key in (word + each, each + word)}
