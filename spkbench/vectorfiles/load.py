"""From a file of vectors to a corpus."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from spkbench.corpus import Corpus, corpus_from_labels
from spkbench.corpus.folders import AUDIO_SUFFIXES
from spkbench.corpus.labels import Labels
from spkbench.corpus.manifest import read_manifest
from spkbench.errors import InputError
from spkbench.vectorfiles.arrays import npy_files, read_npy, read_npy_folder, read_npz
from spkbench.vectorfiles.contents import VectorFile
from spkbench.vectorfiles.kaldi import read_ark, read_scp
from spkbench.vectorfiles.table import holds_vectors, read_vector_table

_READERS = {".npy": read_npy, ".npz": read_npz, ".ark": read_ark, ".scp": read_scp}
_TABLES = (".csv", ".tsv", ".txt", ".xlsx", ".gz")


@dataclass(frozen=True, eq=False)
class Imported:
    """A corpus without audio. The column `row` of its segments says which of `values` each one is."""

    corpus: Corpus
    values: np.ndarray  # (N, L) float32
    widths: tuple[int, ...]
    transductive: bool


def is_vector_source(source: str | Path) -> bool:
    path = Path(source).expanduser()
    if source in ("simulated", "") or path.name == "wav.scp":
        return False
    if path.is_dir():
        has_audio = any(file.suffix[1:].lower() in AUDIO_SUFFIXES or file.name == "wav.scp" for file in path.rglob("*"))
        return not has_audio and bool(npy_files(path))
    suffix = path.suffix.lower()
    return suffix in _READERS or (
        suffix in _TABLES and path.exists() and (_is_text_archive(path) or holds_vectors(path))
    )


def audio_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options without those that only vectors take, which must be unset."""
    for_vectors = ("labels", "background_labels")
    if any(options.get(name) for name in for_vectors):
        raise InputError("--labels is for a file of vectors. Label recordings by giving their manifest as the corpus.")
    return {name: value for name, value in options.items() if name not in for_vectors}


def _is_text_archive(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(1000).split()[1:2] == [b"["]


def read_vectors(source: str | Path) -> VectorFile:
    """An npy or npz file, a folder of npy files, a table, or a Kaldi ark or scp file."""
    path = Path(source).expanduser()
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    if path.is_dir():
        return checked(read_npy_folder(path), path)
    reader = _READERS.get(path.suffix.lower()) or (read_ark if _is_text_archive(path) else read_vector_table)
    return checked(reader(path), path)


def checked(found: VectorFile, name: object) -> VectorFile:
    values = found.values
    if values.ndim == 3 and values.shape[1] == 1:  # as some encoders batch them
        values = values[:, 0]
    if values.ndim != 2 or not values.size or values.dtype.kind not in "fiu":
        raise InputError(
            f"{name} holds {values.dtype} of shape {values.shape}; give numbers, a row for each recording."
        )
    for label, column in {"id": found.ids or values, **found.labels}.items():
        if len(column) != len(values):
            raise InputError(f"{name}: there are {len(values):,} vectors and {len(column):,} {label} labels.")
    widths = found.widths or values.shape[1:]
    if sum(widths) != values.shape[1]:
        raise InputError(f"{name}: its blocks add up to {sum(widths):,} values, but a vector has {values.shape[1]:,}.")
    with np.errstate(over="ignore"):  # what overflows is left out later, as not finite
        return replace(found, values=np.asarray(values, np.float32), widths=widths)


def from_arrays(vectors: np.ndarray, columns: Mapping[str, Sequence[Any] | None]) -> VectorFile:
    """Vectors in memory, with the columns speaker and optionally session, sex, role and id."""
    labels = {
        name: ["" if pd.isna(cell) else str(cell) for cell in cells]
        for name, cells in columns.items()
        if cells is not None
    }
    return checked(VectorFile(np.asarray(vectors), labels.pop("id", None), labels), "The array")


def load_vectors(
    source: str | Path | VectorFile,
    *,
    labels: str | Path | None = None,
    trials: str | Path | None = None,
    enrolment: str | Path | None = None,
    background: str | Path | None = None,
    background_labels: str | Path | None = None,
    seed: int = 0,
    **for_audio: object,
) -> Imported:
    """`labels` is a manifest, a Kaldi directory or an utt2spk file; `background` is another file of vectors."""
    if given := [name for name, value in for_audio.items() if value is not None]:
        raise InputError(f"{given[0]} does not apply to vectors. Leave it out.")
    in_memory = isinstance(source, VectorFile)
    main = source if isinstance(source, VectorFile) else read_vectors(source)
    name = "vectors" if in_memory else Path(str(source)).expanduser().resolve().name
    ids, own_labels, notes = _identify(main, labels, name)
    values, marks = main.values, main.marks
    other_ids = None
    other_labels: Labels = background_labels
    if background:
        other = read_vectors(background)
        if other.values.shape[1] != values.shape[1]:
            raise InputError(
                f"The vectors of {background} have {other.values.shape[1]:,} values and those of {name} "
                f"{values.shape[1]:,}. Make both with one extractor."
            )
        other_ids, other_labels, more_notes = _identify(other, background_labels, str(background))
        values, marks, notes = np.vstack([values, other.values]), marks | other.marks, notes + more_notes
    corpus = corpus_from_labels(
        ids,
        own_labels,
        trials=trials,
        enrolment=enrolment,
        background_ids=other_ids,
        background_labels=other_labels,
        seed=seed,
        name=name,
    )
    places = {"source": None if in_memory else source, "background": background}
    settings = {key: place and str(Path(str(place)).expanduser().absolute()) for key, place in places.items()}
    corpus = replace(
        corpus,
        settings={**settings, **corpus.settings},
        remarks=(*notes, *corpus.remarks),
        simulated="simulated" in marks,
    )
    return Imported(corpus, values, main.widths or (), "transductive" in marks)


def _identify(found: VectorFile, labels: str | Path | None, name: str) -> tuple[list[str], Labels, list[str]]:
    """The ids, where their labels are, and what to tell the user."""
    if not labels and "speaker" in found.labels:
        return found.ids or [str(row) for row in range(len(found.values))], found.labels, found.notes
    if found.ids is not None:
        return found.ids, labels, found.notes
    if not labels or Path(labels).is_dir() or "utt2spk" in Path(labels).name:
        raise InputError(
            f"{name} has no ids or speakers. Give --labels: a table with the columns segment and speaker, and a row "
            "for each vector in the same order."
        )
    listing = read_manifest(Path(labels).expanduser(), audio=False)
    if listing.problems:
        raise InputError("\n".join(listing.problems))
    if len(listing.entries) != len(found.values):
        raise InputError(f"{name} has {len(found.values):,} vectors, but {labels} has {len(listing.entries):,} rows.")
    note = f"{name} has no ids, so its rows were matched to those of {Path(labels).name} by their order."
    return [entry.name for entry in listing.entries], labels, [*found.notes, note]
