"""From a file of vectors to a corpus."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from hashlib import blake2b
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from spkbench.corpus import Corpus
from spkbench.corpus.corpus import warn_of_left_out
from spkbench.corpus.entries import RecordingList
from spkbench.corpus.labels import build_vector_corpus, label_vectors
from spkbench.corpus.layouts.cells import label_name
from spkbench.corpus.layouts.folders import AUDIO_SUFFIXES
from spkbench.corpus.layouts.manifest import read_manifest
from spkbench.corpus.layouts.speakers import label_speakers
from spkbench.corpus.tables.sheet import open_sheet
from spkbench.corpus.tables.text import OTHER_FORMATS
from spkbench.corpus.tables.vocabulary import LABEL_HEADINGS, column_key
from spkbench.corpus.vectors.arrays import load_array, npy_files, read_npy, read_npy_folder, read_npz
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
    if values.ndim != 2 or not values.size or values.dtype.kind not in "fiub":
        raise InputError(
            f"{name} holds {values.dtype} of shape {values.shape}; give numbers, a row for each recording."
        )
    for label, column in {"id": found.ids or values, **found.labels}.items():
        if len(column) != len(values):
            raise InputError(f"{name} has {len(values):,} vectors, but its {label} labels number {len(column):,}.")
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

    `labels` is a manifest, a Kaldi directory, an utt2spk file or the speakers in order. `background` is another file
    of vectors, and `speakers` a table with a row for each speaker.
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
    digests, codes = [blake2b(vector.tobytes()).hexdigest() for vector in values], _are_codes(values)
    if codes and (equal := len(digests) - len(set(digests))):
        listing.notes.append(f"{equal:,} vector(s) equal another, and are kept: such codes can be equal by chance.")
    corpus = build_vector_corpus(name, listing, other_listing, files, seed)
    if not codes:
        corpus = corpus.without_duplicates([digests[row] for row in corpus.segments["row"]])
    warn_of_left_out(corpus.left_out.to_numpy())
    return ImportedVectors(replace(corpus, simulated="simulated" in marks), values, main.widths or (), marks)


def _are_codes(values: np.ndarray) -> bool:
    """Whether vectors (N, L) are binary or of few levels, or else short and of whole numbers."""
    sample = values[:: values.size // 100_000 + 1]
    levels = np.unique(sample[np.isfinite(sample)])
    return len(levels) <= min(16, sample.size / 10) or (values.shape[1] < 32 and bool((levels == levels.round()).all()))


def _listing(found: VectorFile, labels: str | Path | None, name: str, may_be_unknown: bool = False) -> RecordingList:
    """An entry for each vector, with its labels, its further columns and any reason not to use it."""
    if labels and (speakers := _bare_speakers(Path(labels).expanduser())):
        _match_by_order(found, len(speakers), Path(labels), name)
        found, labels = replace(found, labels=found.labels | {"speaker": speakers}), None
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
    usable = np.isfinite(found.values).all(axis=1) & (found.values.any(axis=1) | _are_codes(found.values))
    further = {label_name(heading, is_condition=True): cells for heading, cells in found.conditions.items()}
    for row, entry in enumerate(listing.entries):
        entry.fault = entry.fault if usable[row] else "is all zeros or not finite"
        entry.conditions = {**{key: cells[row] for key, cells in further.items()}, **entry.conditions}
    return listing


def _bare_speakers(path: Path) -> list[str]:
    """The speakers in an array or a single column, which names no vectors. Other labels give none."""
    if path.suffix.lower() == ".npy":
        if (speakers := load_array(path)).size != max(speakers.shape, default=0) or not speakers.size:
            raise InputError(
                f"{path} has the shape {speakers.shape}. Save one speaker for each vector, in their order."
            )
        return ["" if name == "nan" else name for name in speakers.astype(str).ravel().tolist()]
    if not path.is_file() or not (top := (sheet := open_sheet(path)).top):
        return []
    header = top[0][1]
    if any(header[:-1]) or header[2:] or any(cells[len(header) :] for _, cells in top):  # pandas' index is no name
        return []
    names = [cells[-1] for _, cells in sheet.rows() if not sheet.is_comment(cells)]
    headed = header[1:] or column_key(header[0]) in (*LABEL_HEADINGS["speaker"], "speakers", "label")
    return names[1:] if headed else names


def _ids_by_order(found: VectorFile, labels: str | Path | None, name: str) -> list[str]:
    if not labels or Path(labels).is_dir() or "utt2spk" in Path(labels).name:
        raise InputError(
            f"{name} has no ids or speakers. Give --labels: an array of speakers, or a table with the columns segment "
            "and speaker, with a row for each vector in the same order. If the table of vectors has one column for "
            "each recording, transpose it."
        )
    listing = read_manifest(Path(labels).expanduser(), audio=False)
    if listing.problems:
        raise InputError("\n".join(listing.problems))
    _match_by_order(found, len(listing.entries), Path(labels), name)
    return [entry.name for entry in listing.entries]


def _match_by_order(found: VectorFile, rows: int, labels: Path, name: str) -> None:
    if rows != len(found.values):
        hint = " If it has one column for each recording, transpose it." if rows == found.values.shape[1] else ""
        raise InputError(f"{name} has {len(found.values):,} vectors, but {labels} has {rows:,} rows.{hint}")
    found.notes.append(f"The rows of {name} were matched to those of {labels.name} by their order.")
