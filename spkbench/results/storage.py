"""A comparison as a folder of files, and back."""

import json
import platform
import sys
from collections.abc import Mapping
from dataclasses import asdict, fields, is_dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from spkbench.corpus.protocol.trials import Trials
from spkbench.corpus.tables.columns import TextColumn
from spkbench.corpus.tables.vocabulary import SCORE_PREFIX, as_cell, from_cell
from spkbench.errors import InputError
from spkbench.metrics import Costs
from spkbench.results import paper, summary
from spkbench.results.folder import OUR_NAMES, REPORT, SETTINGS, TABLE, keep_earlier, replacing
from spkbench.results.labels import headings
from spkbench.results.report import report_html
from spkbench.results.result import Result, text_columns
from spkbench.results.summary import ComparisonData
from spkbench.results.trial_files import write_scores
from spkbench.runtime.folder import checksum

FORMAT_VERSION = 3
_LIBRARIES = ("spkbench", "numpy", "scipy", "scikit-learn", "numba", "soundfile", "soxr", "av", "pandas", "plotly")
_OWN_KEYS = ("format_version", "versions", "results", "checksums", "notes", "left_out", "sweep")


def save(comparison: ComparisonData, folder: Path, pdfs: Mapping[str, bytes]) -> Path | None:
    """Returns where the folder's earlier, different experiment is now kept, if it held one."""
    if clash := set(_OWN_KEYS) & set(comparison.settings):
        raise InputError(f"The settings may not use the name {', '.join(sorted(clash))}; {SETTINGS} needs it.")
    settings = json.loads(json.dumps(dict(comparison.settings), default=_plain))
    versions = library_versions()
    if strange := [name for name in pdfs if not (name.endswith(".pdf") and OUR_NAMES.fullmatch(name))]:
        raise InputError(f"{strange[0]} is not one of the names that paper_figures() gives.")
    tables, sweep = {TABLE: summary.table(comparison)}, comparison.sweep
    if comparison.conditions:
        tables["results-by-condition.csv"] = pd.concat(each.table() for each in comparison.conditions.values())
    if sweep is not None:
        tables["results-of-sweep.csv"] = sweep
    files = _score_files(comparison)
    places = {
        result: (name, sum(len(before.seeds) for before in results[:number]))
        for name, results in files.items()
        for number, result in enumerate(results)
    }
    left_out = comparison.left_out

    with replacing(folder) as staging:
        for name, results in files.items():
            write_scores(results, staging / name)
        record = {
            "format_version": FORMAT_VERSION,
            **settings,
            "versions": versions,
            "notes": list(comparison.notes),
            "left_out": None if left_out is None else left_out.to_dict("list"),
            "sweep": None if sweep is None else sweep.astype(object).where(sweep.notna(), None).to_dict("list"),
            "results": [_describe(result, *places[result]) for result in comparison],
            "checksums": {name: checksum(staging / name) for name in files},
        }
        texts = {
            SETTINGS: json.dumps(record, indent=2, ensure_ascii=False, default=_plain) + "\n",
            REPORT: report_html(comparison, {**settings, "versions": versions}),
            **{name: _as_csv(table) for name, table in tables.items()},
            "paper-tables.tex": paper.latex(comparison),
        }
        if cited := paper.bibtex(settings.get("references", [])):
            texts["paper-references.bib"] = cited
        for name, content in pdfs.items():
            (staging / name).write_bytes(content)
        for name, text in texts.items():
            (staging / name).write_bytes(text.encode(errors="backslashreplace"))
        return keep_earlier(folder, staging)


def library_versions() -> dict[str, str]:
    versions = {"python": platform.python_version(), **{name: version(name) for name in _LIBRARIES}}
    if runtime := sys.modules.get("onnxruntime"):  # it is imported only to run a model
        versions["onnxruntime"] = runtime.__version__
    return versions


def load(folder: Path) -> ComparisonData:
    path = folder / SETTINGS
    if not path.is_file():
        raise InputError(f"{folder} has no {SETTINGS}, so it holds no finished results. Give the folder of a run.")
    try:
        record = json.loads(path.read_bytes())
        if record["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{path} has format {record['format_version']}, from a later spkbench. Upgrade to read it."
            )
        labels = [side for each in record["results"] for sides in each.get("conditions", {}).values() for side in sides]
        tables = {
            name: _read_scores(folder / Path(name).name, digest, labels) for name, digest in record["checksums"].items()
        }
        results = [_restore(entry, *tables[entry["file"]]) for entry in record["results"]]
        settings = {key: value for key, value in record.items() if key not in _OWN_KEYS}
        left_out = None if record["left_out"] is None else pd.DataFrame(record["left_out"])
        sweep = pd.DataFrame(record["sweep"]) if record.get("sweep") else None
        return ComparisonData(results, settings, tuple(record["notes"]), left_out, sweep)
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is damaged or is not spkbench's ({error!r}). Repeat the run.") from error


def _as_csv(table: pd.DataFrame) -> str:
    text = {name: table[name].map(as_cell, "ignore") for name in table.select_dtypes(exclude=["number", "bool"])}
    return table.assign(**text).to_csv(index=False, float_format="%.8g", lineterminator="\n")


def _score_files(comparison: ComparisonData) -> dict[str, list[Result]]:
    """The results by file: those on equal trials share one."""
    groups: list[list[Result]] = []
    for result in comparison:
        group = next((group for group in groups if _same_trials(group[0], result)), None)
        if group is None:
            groups.append([result])
        else:
            group.append(result)
    return {f"scores-{number}.csv" if number > 1 else "scores.csv": group for number, group in enumerate(groups, 1)}


def _same_trials(a: Result, b: Result) -> bool:
    mine, theirs = text_columns(a), text_columns(b)
    return (
        a.shares_draws_with(b)
        and np.array_equal(a.trials.target, b.trials.target)
        and list(mine) == list(theirs)
        and all(np.array_equal(*pair) for name in mine for pair in zip(mine[name], theirs[name], strict=True))
    )


def _described_fields() -> list[str]:
    return [field.name for field in fields(Result) if field.name not in ("scores", "trials", "repeats", "conditions")]


def _describe(result: Result, file: str, column: int) -> dict[str, Any]:
    described = {name: getattr(result, name) for name in _described_fields()}
    place = {"file": file, "score_column": column, "seeds": len(result.seeds)}
    described["conditions"] = {name: headings(name, sides) for name, sides in result.conditions.items()}
    return {**described, **place, "dtype": result.scores.dtype.name}


def _restore(entry: dict[str, Any], trials: Trials, table: pd.DataFrame) -> Result:
    scores = table.loc[:, [name.startswith(SCORE_PREFIX) for name in table]]
    described = {name: entry[name] for name in _described_fields() if name in entry}
    described["costs"] = Costs(**entry["costs"])
    described["conditions"] = {
        name: tuple(
            TextColumn.of(map(from_cell, table[side].cat.categories), table[side].cat.codes.to_numpy())
            for side in sides
        )
        for name, sides in entry.get("conditions", {}).items()
    }
    columns = range(entry["score_column"], entry["score_column"] + entry.get("seeds", 1))
    first, *repeats = (scores.iloc[:, column].to_numpy(entry["dtype"]) for column in columns)
    return Result(scores=first, trials=trials, repeats=tuple(repeats), **described)


def _read_scores(path: Path, digest: str, labels: list[str]) -> tuple[Trials, pd.DataFrame]:
    if not path.is_file() or checksum(path) != digest:
        raise InputError(
            f"{path} is missing or has changed since the run. Repeat the run, or read the file as it is with "
            "`spkbench score`."
        )
    text = dict.fromkeys(("model", "test", "model_speaker", "test_speaker"), object)
    table = pd.read_csv(path, dtype=text | dict.fromkeys(labels, "category"), na_filter=False)
    sides: dict[str, Any] = {}
    for side in ("model", "test"):
        # One name may stand for several speakers in score files from elsewhere.
        keys = [name for name in (side, f"{side}_speaker") if name in table]
        sides[f"{side}_rows"] = table.groupby(keys, sort=False).ngroup().to_numpy(np.int32)
        distinct = table[keys].drop_duplicates()
        for key, field in zip(keys, (f"{side}_names", f"{side}_speakers"), strict=False):
            sides[field] = np.array([from_cell(cell) for cell in distinct[key]], object)
    return Trials(target=table["target"].to_numpy(bool), **sides), table


def _plain(value: Any) -> Any:
    """What JSON stores for a value that it does not know."""
    if is_dataclass(value) and not isinstance(value, type):
        return asdict(value)
    if isinstance(value, Mapping):
        return dict(value)
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else str(value)
