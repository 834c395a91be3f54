"""Scores from other toolkits, or from an earlier run, as a `Comparison`."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from spkbench.corpus.protocol.keys import labelled_trials, read_speakers, trials_of
from spkbench.corpus.protocol.trials import Trials
from spkbench.corpus.tables.columns import TextColumn
from spkbench.corpus.tables.trials import TrialFile, read_trials
from spkbench.corpus.tables.vocabulary import SCORE_PREFIX, SEXES, column_key
from spkbench.errors import InputError, check_choice
from spkbench.metrics import NAMED_COSTS, NIST_2005, Costs, min_dcf
from spkbench.results import Comparison, Result
from spkbench.results.labels import Labels, tidy_labels
from spkbench.results.result import MARKS, some_trials

File = str | PathLike[str]
Columns = str | Sequence[str] | None
_MARK = "|".join(MARKS)
# What headings say of the base. Forensic papers mean base 10 by "log LR", and toolkits mean e by "LLR".
_BASES = {"10": r"(log|lr.*base|ratiobase)10(?!\d)|lglr", "2": r"(log|lr.*base)2(?!\d)", "e": "^ln|lnlr|ln$|loge|basee"}
_NO_BASE = r"log(?!it)|(?<!l)lr\d*$|llr10|db$|ratio"
# What stands before or after a condition's name in a heading: for the model, for the test, and for the whole trial.
_SIDES = ("model|enroll?(ment)?|train|known|ref(erence)?|1", "test|probe|questioned|2", "")
_SYNONYMS = ("sex|gender", "duration|seconds|dur|length")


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
    costs: Costs | str = NIST_2005,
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
    costs : Costs or str
        The prior and costs of the DCF, or a name that `Costs.named` knows, such as "voxceleb".

    Returns
    -------
    Comparison
        A result for each column of scores. `settings["reading"]` says which column was taken for what.

    Examples
    --------
    >>> study.score("cosine").table().to_csv("scores.csv")
    >>> read_scores("scores.csv", costs="voxceleb").table()
    """
    paths, by = _paths(scores), [by] if isinstance(by, str) else list(by)
    found = _Systems(skip_missing, calibrated, log_base, costs)

    def is_condition(heading: str) -> bool:
        return any(_headings([heading], name, side) for name in by for side in _SIDES)

    answers = found.read(Path(key).expanduser(), "key", key_columns, wanted=is_condition) if key else None
    if answers and answers.target is None:
        raise InputError(f"{key} has no column of labels. Head one 'label', or name the columns with --key-columns.")
    listed = read_speakers(Path(speakers).expanduser()) if speakers else None
    for path, name in zip(paths, _system_names(paths), strict=True):
        if path.is_dir():
            if key or speakers or columns or log_base:
                raise InputError(f"{path} is a folder. With a key, speakers, columns or a base, give a score file.")
            run = Comparison.load(path)
            found.notes += run.notes
            for condition in by:
                run.by(condition)  # a folder has the conditions that its run was asked for, and they all show
            found.results += [replace(r, system=f"{name}: {r.system}") if len(paths) > 1 else r for r in run]
            continue
        listing = found.read(path, "scores", columns, wanted=is_condition)
        trials, rows = labelled_trials(listing, answers, listed, found.notes)
        further = {heading: text.take(rows) for heading, text in listing.conditions.items() if by}
        further |= answers.conditions if answers and by else {}
        for number, (heading, values) in enumerate(listing.scores, 1):
            described = _described(heading, name, number if len(listing.scores) > 1 else None, len(paths) > 1)
            values = np.where(rows >= 0, found.natural_logs(listing, heading, values)[rows], np.nan)
            kept = found.usable(described["system"], values, path, answers or listing)
            labels = {heading: text.take(kept) for heading, text in further.items()}
            described["conditions"] = _conditions(labels, by, f"{path} with {key}" if key else str(path))
            scored = trials if kept.all() else some_trials(trials, kept)
            found.add(values[kept], scored, described, f"{len(listing):,} scores were read from {path}")
    files = {"scores": list(map(str, paths)), "key": key, "speakers": speakers}
    return found.comparison(**files, by=by, columns=columns, key_columns=key_columns)


def read_score_lists(
    targets: File | Sequence[File],
    nontargets: File | Sequence[File],
    *,
    columns: Columns = None,
    skip_missing: bool = False,
    calibrated: bool = False,
    log_base: str | int | None = None,
    costs: Costs | str = NIST_2005,
) -> Comparison:
    """Systems whose target and non-target scores are in a file each.

    Parameters
    ----------
    targets, nontargets : path or list of paths
        One file of each kind for each system. The other parameters are those of `read_scores`.

    Examples
    --------
    >>> np.savetxt("same.txt", [0.9, 0.8, 0.3])
    >>> np.savetxt("different.txt", [0.7, 0.2, 0.1, 0])
    >>> read_score_lists("same.txt", "different.txt")[0].eer
    0.25
    """
    same, different = _paths(targets), _paths(nontargets)
    if len(same) != len(different):
        raise InputError(f"There are {len(same)} target and {len(different)} non-target files; give as many of each.")
    found = _Systems(skip_missing, calibrated, log_base, costs)
    for name, *pair in zip(_system_names(same), same, different, strict=True):
        parts = []
        for path in pair:
            if len((listing := found.read(path, "list", columns)).scores) > 1:
                raise InputError(f"{path} has {len(listing.scores)} columns of scores; choose one with --columns.")
            values = found.natural_logs(listing, *listing.scores[0])
            parts.append(values[found.usable(path.name, values, path, listing)])
        target = np.repeat([True, False], [len(part) for part in parts])
        origin = f"{len(target):,} scores were read from {pair[0]} and {pair[1]}"
        found.add(np.concatenate(parts), trials_of({}, target, None), {"system": name}, origin)
    return found.comparison(targets=list(map(str, same)), nontargets=list(map(str, different)), columns=columns)


@dataclass
class _Systems:
    """The systems read so far, the user's options for all of them, and what the user is to be told."""

    skip_missing: bool
    calibrated: bool
    log_base: str | int | None
    costs: Costs | str
    results: list[Result] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    reading: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        Costs.named(self.costs)  # refused before the reading
        check_choice("--log-base", str(self.log_base or "e"), (*_BASES, "none"))

    def read(self, *arguments: Any, **options: Any) -> TrialFile:
        file = read_trials(*arguments, **options)
        self.reading.append(file.reading)
        self.notes += file.notes
        return file

    def natural_logs(self, file: TrialFile, heading: str, scores: np.ndarray) -> np.ndarray:
        """Scores (n,) in the base that the user gives, or else that their heading names, as natural logarithms."""
        key = "" if heading.startswith(SCORE_PREFIX) else column_key(heading)
        base = str(self.log_base or next((base for base, words in _BASES.items() if re.search(words, key)), ""))
        if not base and self.calibrated:
            hinted = re.search("log[ _]?10|log2|base.10", f"{file.preamble} {file.path.name}".lower())
            if re.fullmatch("(calibrated)?(lr|likelihoodratio)s?", key) and not (scores < 0).any():
                base = "none"
            elif hinted or re.search(_NO_BASE, key):
                raise InputError(
                    f"{file.path} leaves the base of its logarithms ({heading or 'the scores'}) in doubt, and Cllr "
                    "depends on it. Give --log-base e or --log-base 10."
                )
        if base == "none" and (scores < 0).any():
            raise InputError(f"{file.path} has negative scores, which cannot be plain ratios. Give another --log-base.")
        if base or self.calibrated:
            kind = {"none": "plain ratios", "10": "logarithms to base 10", "2": "logarithms to base 2"}.get(base)
            how = f"{kind}, and converted to natural logarithms" if kind else "natural logarithms"
            self.reading.append(f"{file.path.name}: {heading or 'the score column'} was read as {how}.")
        with np.errstate(divide="ignore"):  # a ratio of 0 is then refused, as not finite
            return np.log(scores) if base == "none" else scores * math.log(int(base)) if base.isdigit() else scores

    def usable(self, system: str, scores: np.ndarray, path: Path, trials: TrialFile) -> np.ndarray:
        """Which of the scores (n,) from `path` are finite. The others are never dropped in silence."""
        kept = np.isfinite(scores)
        if lost := np.count_nonzero(~kept):
            count = f"{lost:,} of {len(scores):,} trials"
            if trials.target is not None:
                targets = np.count_nonzero(trials.target[~kept])
                count += f" ({targets:,} target, {lost - targets:,} non-target)"
            if not self.skip_missing:
                raise InputError(
                    f"{path}: {count} have no score, or one that is NaN or infinite; the first is "
                    f"{trials.example(np.argmin(kept))} of {trials.path.name}. Score them, or leave them out with "
                    "--skip-missing."
                )
            self.notes.append(
                f"{system}: {count} have no finite score and are left out, which may flatter the figures."
            )
        return kept

    def add(self, scores: np.ndarray, trials: Trials, described: dict[str, Any], origin: str) -> None:
        if (targets := np.count_nonzero(trials.target)) in (0, len(trials)):
            raise InputError(
                f"{origin}, and {len(trials):,} matched a label: {targets:,} target and {len(trials) - targets:,} "
                "non-target trials. Error rates need both kinds; check the labels."
            )
        if ((scores == scores.min()) | (scores == scores.max())).all():
            self.notes.append(
                f"{described['system']}: the scores take at most two values, as decisions or labels would."
            )
        self.results.append(Result(scores=scores, trials=trials, **described))

    def comparison(self, **given: Any) -> Comparison:
        costs = Costs.named(self.costs)
        results = [replace(r, costs=costs, calibrated=self.calibrated or r.calibrated) for r in self.results]
        if len(points := NAMED_COSTS.get(str(self.costs).lower(), ())) > 1:
            means = (np.mean([min_dcf(s.roc, point) for point in points for s in r.seeds]) for r in results)
            self.notes.append(
                f"NIST's primary cost is the mean over Ptarget {' and '.join(f'{p.p_target:g}' for p in points)}; its "
                f"minimum here is {', '.join(f'{mean:.4f}' for mean in means)}. The official scorer also gives each "
                "partition of the trials equal weight, which is not done here, so its figures differ."
            )
        settings = {k: v for k, v in (given | {"log_base": self.log_base, "reading": self.reading}).items() if v}
        settings |= {"skip_missing": self.skip_missing, "calibrated": self.calibrated, "costs": asdict(costs)}
        return Comparison(results, settings, tuple(dict.fromkeys(self.notes)))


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


def _conditions(columns: Mapping[str, TextColumn], by: Sequence[str], files: str) -> dict[str, Labels]:
    """From a column for each side, such as `enrol_emotion` and `test_emotion`, or else from one for the whole trial."""
    found = {}
    for name in by:
        model, test, whole = (_headings(list(columns), name, side) for side in _SIDES)
        taken = model + test if model and test else whole or model + test
        if len(taken) != (2 if model and test else 1):
            raise InputError(
                f"{files} has {'several columns' if taken else 'no column'} for {name!r}; the further columns are: "
                f"{', '.join(columns) or 'none'}. Head one '{name}', or two 'model_{name}' and 'test_{name}'."
            )
        sides = [columns[heading] for heading in taken]
        if re.fullmatch(_SYNONYMS[0], column_key(name)):
            sides = [TextColumn.of((SEXES.get(column_key(sex), str(sex)) for sex in s.names), s.rows) for s in sides]
        shown = name.lower() if len(taken) == 2 else taken[0].lower()
        found[shown] = tidy_labels(shown, sides)
    return found


def _headings(headings: list[str], name: str, side: str) -> list[str]:
    """Those that give the condition `name` for a side of the trials."""
    words = next((words for words in _SYNONYMS if re.fullmatch(words, column_key(name))), column_key(name))
    return [each for each in headings if re.fullmatch(f"({side})({words})|({words})({side})", column_key(each))]
