"""NumPy's files: a matrix, an archive, or a folder with a file for each recording."""

import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from spkbench.corpus.tables import describe_columns, find_columns
from spkbench.corpus.tables.text import check_size
from spkbench.corpus.tables.vocabulary import LABEL_HEADINGS
from spkbench.corpus.vectors.contents import FORMAT_VERSION, VectorFile, check_for_labels, one_for_each
from spkbench.errors import InputError

_PLURALS = {name: (*keys, *(f"{key}s" for key in keys)) for name, keys in LABEL_HEADINGS.items()}
_PLURALS["id"] += ("keys", "names")


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (ValueError, EOFError, MemoryError, SyntaxError, zipfile.BadZipFile, zlib.error) as error:
        if "Object arrays" in str(error) or "Python objects" in str(error):
            raise InputError(
                f"{path} holds Python objects, which could run code when read. Save text as numpy.array(ids, str)."
            ) from None
        raise InputError(f"{path} is not a whole NumPy file. Save it again with numpy.save or savez.") from error


def load_array(path: Path) -> np.ndarray:
    check_size(path)
    with _reading(path), path.open("rb") as file:
        return np.lib.format.read_array(file, allow_pickle=False)


def read_npy(path: Path) -> VectorFile:
    check_for_labels(path, values := load_array(path))
    return VectorFile(values, None)


def npy_files(folder: Path) -> list[Path]:
    """Hidden files, such as macOS's `._x.npy`, are passed over."""
    found = folder.rglob("*.[nN][pP][yY]")
    return sorted(path for path in found if not any(part.startswith(".") for part in path.relative_to(folder).parts))


def read_npy_folder(folder: Path) -> VectorFile:
    named = [(path.relative_to(folder).with_suffix("").as_posix(), load_array(path)) for path in npy_files(folder)]
    return one_for_each(folder, named)


def read_npz(path: Path) -> VectorFile:
    with _reading(path):
        with zipfile.ZipFile(path) as archive:
            check_size(path, sum(member.file_size for member in archive.infolist()))
        with np.load(path, allow_pickle=False) as archive:
            arrays = {name: np.asarray(archive[name]) for name in archive.files}
    if (version := arrays.get("format_version", FORMAT_VERSION)) != FORMAT_VERSION:
        raise InputError(f"{path} has format version {version}, and this release reads {FORMAT_VERSION}. Upgrade.")

    names = list(arrays)
    taken = {label: names[place] for label, place in find_columns(names, _PLURALS).items()}
    matrices = [name for name, array in arrays.items() if array.ndim > 1 and len(array) > 1 and array.size > len(array)]
    if "vectors" in arrays and arrays["vectors"].ndim > 1:  # even one row, or one column
        matrices = ["vectors"]
    if not matrices:
        return one_for_each(path, list(arrays.items()))
    if len(matrices) > 1:
        raise InputError(f"{path} holds several matrices ({', '.join(matrices[:5])}). Name the one to use vectors.")
    values = arrays[matrices[0]]
    with _reading(path):
        labels = {label: arrays[name].astype(str).ravel().tolist() for label, name in taken.items()}
    taken["vectors"] = matrices[0]
    unused = [name for name in names if name not in (*taken.values(), "format_version", "widths", "marks")]
    found = VectorFile(values, labels.pop("id", None), labels, reading=[describe_columns(path, taken, unused)])
    per_row = [name for name in unused if arrays[name].shape == (len(values),) and arrays[name].dtype.kind in "Uiub"]
    found.conditions = {name: arrays[name].astype(str).tolist() for name in per_row}
    if "format_version" in arrays:
        found.widths = tuple(arrays.get("widths", np.array(values.shape[-1:])).tolist())
        found.marks = frozenset(arrays.get("marks", np.empty(0)).tolist())
    else:
        check_for_labels(path, values)
    return found


def write_npz(
    path: Path,
    values: np.ndarray,
    widths: Sequence[int],
    labels: Mapping[str, Sequence[str]],
    marks: Sequence[str],
    codes: np.ndarray | None = None,
) -> None:
    text: dict[str, Any] = {name: np.array(cells, str) for name, cells in {**labels, "marks": marks}.items()}
    if codes is not None:
        text["codes"] = codes
    with path.open("wb") as file:
        np.savez(file, vectors=values, widths=widths, format_version=FORMAT_VERSION, **text)
