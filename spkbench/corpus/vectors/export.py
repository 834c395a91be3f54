"""Write vectors, their labels and their trials for NumPy, pandas or Kaldi."""

import json
import shutil
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from spkbench.corpus import Corpus, Trials
from spkbench.corpus.tables.vocabulary import as_cell
from spkbench.corpus.vectors.arrays import write_npz
from spkbench.corpus.vectors.contents import FORMAT_VERSION
from spkbench.corpus.vectors.kaldi import write_ark
from spkbench.errors import InputError, check_choice
from spkbench.runtime.folder import PRIVATE, OutputFolder
from spkbench.stage import Vectors

FORMS = ("npz", "csv", "kaldi")


def export_vectors(
    folder: Path,
    form: str,
    corpus: Corpus,
    vectors: Vectors,
    marks: Sequence[str],
    settings: Mapping[str, Any],
    codes: np.ndarray | None = None,
) -> Path:
    """From a vector for each segment of the corpus. The vectors appear only once everything is written."""
    labels, split = corpus.segments[["segment", "speaker", "session", "sex", "role"]], corpus.evaluation()
    names, models = labels["segment"].to_numpy(), zip(split.trials.model_names, split.models, strict=True)
    enrolment = {str(name): names[list(model)].tolist() for name, model in models}
    check_export(folder, form, [*names, *labels["speaker"], *enrolment])
    folder = folder.resolve()
    with OutputFolder(folder).replacing(last=("vectors.npz", "vectors.csv", "vectors.ark", "vectors.scp")) as staging:
        check_export(folder, form, [])  # another export may have come first
        about = {"format_version": FORMAT_VERSION, "marks": marks, "widths": vectors.widths, **settings}
        (staging / "about.json").write_text(json.dumps(about, indent=2), encoding="utf-8")
        if form == "kaldi":
            _write_kaldi(staging, folder, vectors.values, labels, split.trials, enrolment)
        else:
            _trial_table(split.trials, as_cell).to_csv(staging / "trials.csv", index=False)
            pairs = [(as_cell(model), as_cell(each)) for model, segments in enrolment.items() for each in segments]
            pd.DataFrame(pairs, columns=["model", "segment"]).to_csv(staging / "enrolment.csv", index=False)
        if codes is not None and form != "npz":
            np.savez(staging / "codes.npz", codes=codes, segment=names.astype(str))
        if form == "npz":
            write_npz(staging / "vectors.npz", vectors.values, vectors.widths, labels.to_dict("list"), marks, codes)
        elif form == "csv":
            columns = [labels.map(as_cell).assign(marks=" ".join(marks)), pd.DataFrame(vectors.values).add_prefix("v")]
            pd.concat(columns, axis=1).to_csv(staging / "vectors.csv", index=False)
    shutil.rmtree(folder / PRIVATE, ignore_errors=True)  # an export is never replaced, and so needs no ledger
    return folder


def _trial_table(trials: Trials, spell: Callable[[str], str] = str) -> pd.DataFrame:
    models, tests = (np.fromiter(map(spell, side), object) for side in (trials.model_names, trials.test_names))
    labels = np.array(["nontarget", "target"], object)[trials.target.astype(int)]
    return pd.DataFrame({"model": models[trials.model_rows], "test": tests[trials.test_rows], "label": labels})


def _write_kaldi(
    staging: Path, folder: Path, values: np.ndarray, labels: pd.DataFrame, trials: Trials, models: dict[str, list[str]]
) -> None:
    order = np.argsort(labels["segment"].to_numpy(str))  # Kaldi wants its tables sorted
    labels = labels.iloc[order]
    with (staging / "vectors.ark").open("wb") as file:
        offsets = write_ark(file, labels["segment"].tolist(), values[order])
    tables = {
        "vectors.scp": zip(labels["segment"], (f"{folder / 'vectors.ark'}:{at}" for at in offsets), strict=True),
        "utt2spk": zip(labels["segment"], labels["speaker"], strict=True),
        "enrolment": ((model, *segments) for model, segments in sorted(models.items())),
        "trials": _trial_table(trials).to_numpy(),
    }
    for name, rows in tables.items():
        with (staging / name).open("w", encoding="utf-8", newline="\n") as text:
            text.writelines(" ".join(row) + "\n" for row in rows)
    labels.map(as_cell).to_csv(staging / "labels.csv", index=False)


def check_export(folder: Path, form: str, names: Sequence[str]) -> None:
    check_choice("format", form, FORMS)
    if folder.exists() and (not folder.is_dir() or any(path.name != PRIVATE for path in folder.iterdir())):
        raise InputError(f"{folder} is already in use, and an export overwrites nothing. Name a new or empty folder.")
    if form == "kaldi" and (spaced := [name for name in names if len(name.split()) != 1]):
        raise InputError(f"Kaldi's files cannot hold the name {spaced[0]!r}, which has a space in it. Use npz or csv.")
