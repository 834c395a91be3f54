"""Which files of a folder are a run's, and keeping them before a different experiment takes their place."""

import json
import re
import shutil
import time
from contextlib import AbstractContextManager
from itertools import count
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from spkbench.corpus.tables.vocabulary import SCORE_PREFIX
from spkbench.runtime.folder import OutputFolder, checksum

TABLE = "results.csv"
REPORT = "report.html"
SETTINGS = "settings.json"
SCORE_FILES = re.compile(r"scores(-\d+)?\.csv")
OUR_NAMES = re.compile(
    rf"results(-by-condition|-of-sweep)?\.csv|report\.html|settings\.json|{SCORE_FILES.pattern}|paper-tables\.tex"
    r"|paper-references\.bib|paper-(det|bytes|tippett|bayes-error|heat-map-\w+-\d+|sweep-\w+)\.pdf",
    re.IGNORECASE,
)
EARLIER = "earlier"
ROUNDING = 1e-3  # of the scores' standard deviation
_MAY_DIFFER = ("format_version", "command", "versions", "checksums", "notes", "sweep", "references", "corpus_digest")


def check_output_folder(folder: str | PathLike[str]) -> None:
    """Refuse a folder that results cannot be saved in. Nothing is created."""
    OutputFolder(folder, OUR_NAMES).check()


def replacing(folder: Path) -> AbstractContextManager[Path]:
    """An empty folder whose files will replace the last run's. The table comes last, and so shows a finished run."""
    return OutputFolder(folder, OUR_NAMES).replacing(last=(SETTINGS, REPORT, TABLE))


def keep_earlier(folder: Path, staging: Path) -> Path | None:
    """Where the run in `folder` is kept, or None if there is none or the run in `staging` only repeats it.

    The copy is whole before it gets its name, and an experiment that is kept already is not copied again.
    """
    files = [path for path in folder.iterdir() if OUR_NAMES.fullmatch(path.name)]
    if not files or _same_experiment(folder, staging):
        return None
    for kept in sorted((folder / EARLIER).glob("*")):
        if all((kept / path.name).is_file() for path in files) and _same_experiment(folder, kept):
            return kept
    written = time.strftime("%Y-%m-%d_%H%M%S", time.localtime(files[0].stat().st_mtime))
    corpus = re.sub(r"[^\w-]", "_", str(_description(folder).get("corpus", "scores")))[:40]
    places = (folder / EARLIER / f"{written}_{corpus}{f'_{number}' if number > 1 else ''}" for number in count(1))
    place, copy = next(place for place in places if not place.exists()), staging / EARLIER
    copy.mkdir()
    for path in files:
        shutil.copy2(path, copy)
    place.parent.mkdir(exist_ok=True)
    return copy.rename(place)


def _same_experiment(first: Path, second: Path) -> bool:
    """The same settings, systems and trials, and the same scores to rounding, which other audio would not give."""
    described = _description(first)
    if not described or described != _description(second):
        return False
    names = {path.name for path in first.iterdir() if SCORE_FILES.fullmatch(path.name)}
    return all((second / name).is_file() and _same_scores(first / name, second / name) for name in names)


def _description(folder: Path) -> dict[str, Any]:
    """The folder's settings and systems, without what may differ between two runs of one experiment."""
    try:
        record = json.loads((folder / SETTINGS).read_bytes())
        record["results"] = [
            {"seeds": 1, "conditions": {}} | _without(entry, "bounds", "notes") for entry in record["results"]
        ]
        return _without(record, *_MAY_DIFFER)
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return {}


def _without(record: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in record.items() if key not in keys}


def _same_scores(first: Path, second: Path) -> bool:
    if checksum(first) == checksum(second):
        return True
    try:
        text = dict.fromkeys(("model", "test", "model_speaker", "test_speaker"), "category")
        a, b = (pd.read_csv(path, dtype=text, na_filter=False) for path in (first, second))
        scores = a.filter(like=SCORE_PREFIX).columns
        return a.drop(columns=scores).equals(b.drop(columns=scores)) and bool(
            ((a[scores] - b[scores]).abs().max() <= ROUNDING * a[scores].std()).all()
        )
    except (ValueError, LookupError, TypeError):  # a kept file that its owner has edited since
        return False
