"""From a file of vectors to a corpus."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from hashlib import blake2b
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from spkbench.corpus import Corpus
from spkbench.corpus.entries import RecordingList
from spkbench.corpus.labels import build_vector_corpus, label_vectors
from spkbench.corpus.layouts.cells import label_name
from spkbench.corpus.layouts.folders import AUDIO_SUFFIXES
from spkbench.corpus.layouts.manifest import read_manifest
from spkbench.corpus.layouts.speakers import label_speakers
from spkbench.corpus.tables.text import OTHER_FORMATS
from spkbench.corpus.vectors.arrays import npy_files, read_npy, read_npy_folder, read_npz
from spkbench.corpus.vectors.contents import VectorFile
from spkbench.corpus.vectors.kaldi import read_ark, read_scp
from spkbench.corpus.vectors.table import holds_vectors, read_vector_table
from spkbench.errors import InputError

_READERS = {".npy": read_npy, ".npz": read_npz, ".ark": read_ark, ".scp": read_scp}
_NOT_TABLES = AUDIO_SUFFIXES | {"zip", "tar", "tgz", "xls", "ods"}


@dataclass(frozen=True, eq=False)
class ImportedVectors:
    """A corpus without audio. The column `row` of its segments says which of `values` each one is."""

    corpus: Corpus
    values: np.ndarray  # (N, L) float32
    widths: tuple[int, ...]
    marks: frozenset[str]


def is_vector_source(source: str | Path) -> bool:
    path = Path(source).expanduser()
    if source in ("simulated", "") or path.name == "wav.scp":
        return False
    if path.is_dir():
        has_audio = any(file.suffix[1:].lower() in AUDIO_SUFFIXES or file.name == "wav.scp" for file in path.rglob("*"))
        return not has_audio and bool(npy_files(path))
    suffix = path.suffix.lower()
    if suffix in _READERS or suffix in OTHER_FORMATS:
        return True
    may_be_table = path.is_file() and suffix[1:] not in _NOT_TABLES and ".tar" not in path.suffixes
    return may_be_table and (_is_text_archive(path) or holds_vectors(path))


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
    if kind := OTHER_FORMATS.get(path.suffix.lower()):
        raise InputError(
            f"{path} is a {kind} file, which is not read. Vectors are read from NumPy's npz and npy, Kaldi's ark and "
            "scp, and tables in CSV, TSV, JSON or xlsx. Save them as one of those, for instance with "
            "numpy.savez('vectors.npz', vectors=X, ids=ids, speakers=speakers)."
        )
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
    speakers: str | Path | None = None,
    seed: int = 0,
    **for_audio: object,
) -> ImportedVectors:
    """The vectors of a file as a corpus, less those that are all zeros, not finite or repeated.

    `labels` is a manifest, a Kaldi directory or an utt2spk file. `background` is another file of vectors, and
    `speakers` a table with a row for each speaker.
    """
    if given := [name for name, value in for_audio.items() if value is not None]:
        raise InputError(f"{given[0]} does not apply to vectors. Leave it out.")
    in_memory = isinstance(source, VectorFile)
    main = replace(source, notes=[]) if isinstance(source, VectorFile) else read_vectors(source)
    name = "vectors" if in_memory else Path(str(source)).expanduser().resolve().name
    listing, other_listing = _listing(main, labels, name, may_be_unknown=bool(trials)), None
    values, marks = main.values, main.marks
    if speakers:
        label_speakers(listing, Path(speakers).expanduser())
    if background:
        other = read_vectors(background)
        if other.values.shape[1] != values.shape[1]:
            raise InputError(
                f"The vectors of {background} have {other.values.shape[1]:,} values and those of {name} "
                f"{values.shape[1]:,}. Make both with one extractor."
            )
        other_listing = _listing(other, background_labels, str(background))
        values, marks = np.vstack([values, other.values]), marks | other.marks
        listing.notes += other.notes
    files = {"source": None if in_memory else str(source), "background": background, "labels": labels}
    files |= {"trials": trials, "enrolment": enrolment, "background_labels": background_labels, "speakers": speakers}
    listing.notes += main.notes
    corpus = build_vector_corpus(name, listing, other_listing, files, seed)
    corpus = corpus.without_duplicates([blake2b(values[row].tobytes()).hexdigest() for row in corpus.segments["row"]])
    return ImportedVectors(replace(corpus, simulated="simulated" in marks), values, main.widths or (), marks)


def _listing(found: VectorFile, labels: str | Path | None, name: str, may_be_unknown: bool = False) -> RecordingList:
    """An entry for each vector, with its labels, its further columns and any reason not to use it."""
    if not labels and "speaker" in found.labels:
        listing = label_vectors(found.ids or [str(row) for row in range(len(found.values))], found.labels)
    else:
        listing = label_vectors(found.ids or _ids_by_order(found, labels, name), labels, may_be_unknown)
        if found.labels and not labels:  # without them the trials would be others than the file asks for
            own = label_vectors(found.ids or [], {"speaker": found.ids or [], **found.labels})
            for entry, labelled in zip(listing.entries, own.entries, strict=True):
                entry.session, entry.sex, entry.role = labelled.session or entry.session, labelled.sex, labelled.role
        elif found.labels:
            listing.reading.append(f"The labels in {name} ({', '.join(found.labels)}) give way to those in {labels}.")
    listing.reading[:0] = found.reading
    usable = np.isfinite(found.values).all(axis=1) & found.values.any(axis=1)
    further = {label_name(heading, is_condition=True): cells for heading, cells in found.conditions.items()}
    for row, entry in enumerate(listing.entries):
        entry.fault = entry.fault if usable[row] else "is all zeros or not finite"
        entry.conditions = {**{key: cells[row] for key, cells in further.items()}, **entry.conditions}
    return listing


def _ids_by_order(found: VectorFile, labels: str | Path | None, name: str) -> list[str]:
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
    found.notes.append(f"{name} has no ids, so its rows were matched to those of {Path(labels).name} by their order.")
    return [entry.name for entry in listing.entries]
