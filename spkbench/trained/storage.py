"""Trained systems and enrolled speakers as files: an npz archive of arrays, with their structure in JSON.

Reading one runs no code: only the classes listed here can be named, and only their attributes are set. A stage is
stored under its name in the notation, so classes can be renamed; renaming an attribute needs a new format version.
"""

import json
import os
import tempfile
import zipfile
import zlib
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from spkbench import reduce, scoring
from spkbench.corpus.layouts.folders import AUDIO_SUFFIXES
from spkbench.errors import InputError
from spkbench.frontend import FrontEnd
from spkbench.gmm import GMM, SegmentStatistics
from spkbench.pipeline import Chain
from spkbench.pipeline.calibration import Calibrator
from spkbench.pipeline.catalogue import STAGES
from spkbench.pipeline.mfcc import MFCC
from spkbench.reduce.affine import Affine
from spkbench.reduce.trellis import Trellis
from spkbench.runtime.cache import atomic_write
from spkbench.runtime.models import ModelFile
from spkbench.stage import Frames, Vectors

FORMAT_VERSION = 3
_KINDS = {
    "system": "a saved system, which `spkbench train` makes, and which a command takes first",
    "speaker": "an enrolled speaker, which `spkbench enrol` makes, and which `spkbench verify` takes after the system",
}
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    AttributeError,
    LookupError,
    TypeError,
    ValueError,
    RuntimeError,
    SyntaxError,
)
_PARTS: dict[str, type] = {
    "chain": Chain,
    "mfcc": MFCC,
    "model file": ModelFile,
    "front end": FrontEnd,
    "mixture": GMM,
    "statistics": SegmentStatistics,
    "centre": reduce.Centre,
    "blockwise": reduce.Blockwise,
    "affine": Affine,
    "trellis": Trellis,
    "graph": reduce.NeighbourGraph,
    "vectors": Vectors,
    "backend": scoring.Backend,
    "normalisation": scoring.ScoreNorm,
    "calibrator": Calibrator,
}
# Format 1 named Python classes.
_NAMES_OF_FORMAT_1 = {
    "GMM": "mixture",
    "SegmentStatistics": "statistics",
    "Calibrator": "calibrator",
    "Affine": "affine",
    "Supervectors": "map",
    "IVectors": "ivector",
    "Blockwise": "blockwise",
    "PCA": "pca",
    "Vectors": "vectors",
    "NeighbourGraph": "graph",
    "RandomProjection": "random",
    "LDA": "lda",
    "GIB": "gib",
    "Isomap": "isomap",
    "LaplacianEigenmaps": "laplacian",
    "NAP": "nap",
    "WCCN": "wccn",
    "LengthNorm": "lnorm",
    "Backend": "backend",
    "ScoreNorm": "normalisation",
    "Calibration": "calibrate",
    "Cosine": "cosine",
    "Distance": "distance",
    "SVM": "svm",
    "PLDA": "plda",
    "LikelihoodRatio": "gmm",
}


def storable(classes: Mapping[str, type]) -> dict[str, type]:
    return {name: stage.kind for name, stage in STAGES.items()} | _PARTS | dict(classes)


def check_new_file(path: Path, overwrite: bool) -> None:
    """Refuses a file that could not be written, so that no work is spent on it. Nothing is created."""
    path = path.expanduser()
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file to write.")
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists. Choose another name, or replace a file with --overwrite (overwrite=True).")
    if path.exists() and not os.access(path, os.W_OK):
        raise InputError(f"{path} is read-only. Choose another name.")
    folder = next(each for each in path.absolute().parents if os.path.lexists(each))
    try:
        tempfile.TemporaryFile(dir=folder).close()  # permissions alone do not show a read-only drive
    except OSError as error:
        raise InputError(f"Cannot write {path}, because of {folder}: {error.strerror}. Choose another place.") from None


def what_it_is(path: Path) -> str:
    """For a file that was given in the wrong place, its kind and the command that wants it. Otherwise empty."""
    suffix = path.suffix.lower().removeprefix(".")
    if suffix == "onnx":
        return f"an ONNX model. Make a system of it with `spkbench train CORPUS --system encoder:{path}+cosine`"
    if suffix in AUDIO_SUFFIXES:
        return "a recording. Make a speaker of it with `spkbench enrol SYSTEM AUDIO`"
    with suppress(*_DAMAGE, OSError), path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
        if "header" not in arrays:
            return "a file of vectors or other arrays. Score vectors with `spkbench run`"
        return _KINDS[json.loads(arrays["header"].tobytes())["value"]["class"].lower().removeprefix("trained")]
    return ""


def write(value: Any, classes: Mapping[str, type], path: Path, overwrite: bool) -> Path:
    """`classes` are those that `value` holds besides stages and their parts, by their stored names."""
    check_new_file(path, overwrite)
    arrays: dict[str, Any] = {}
    structure = _encode(value, {kind: name for name, kind in storable(classes).items()}, arrays)
    header = {"format_version": FORMAT_VERSION, "written_by": version("spkbench"), "value": structure}
    with atomic_write(path) as unfinished, unfinished.open("wb") as file:
        np.savez(file, allow_pickle=False, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)
    return path


def read(classes: Mapping[str, type], format_1: Mapping[str, Any], path: Path, what: str) -> Any:
    """An instance of the first of `classes`, which a user knows as `what`. `format_1` builds them from that format."""
    if not path.is_file():
        raise InputError(
            f"{path} is not a file. Give {next(kind for kind in _KINDS.values() if kind.startswith(what))}."
        )
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
            header = json.loads(arrays["header"].tobytes())
            if header["format_version"] not in range(1, FORMAT_VERSION + 1):
                raise InputError(
                    f"{path} has format version {header['format_version']}, and this release reads up to "
                    f"{FORMAT_VERSION}. Upgrade spkbench to {header['written_by']} or later."
                )
            builders: dict[str, Any] = storable(classes)
            if header["format_version"] == 2:
                builders["front end"] = partial(FrontEnd, detector="energy")
            if header["format_version"] == 1:
                builders = {old: builders[name] for old, name in _NAMES_OF_FORMAT_1.items()} | dict(format_1)
                builders["FrontEnd"] = partial(FrontEnd, remove_offset=False, detector="energy")
            if header["value"]["class"] not in (next(iter(classes)), next(iter(format_1))):
                raise LookupError(header["value"]["class"])
            return _decode(header["value"], builders, arrays)
    except InputError:
        raise
    except _DAMAGE as error:
        if (kind := what_it_is(path)) and not kind.startswith(what):
            raise InputError(f"{path} is not {what}, but {kind}.") from None
        raise InputError(f"{path} is not {what}, or is damaged. Copy or make it again.") from error


def _encode(value: Any, classes: Mapping[type, str], arrays: dict[str, Any]) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, np.ndarray):
        name = next((name for name, held in arrays.items() if _is_same(held, value)), f"array{len(arrays)}")
        arrays[name] = value
        return {"array": name}
    if type(value) in (list, tuple):
        return {type(value).__name__: [_encode(item, classes, arrays) for item in value]}
    if type(value) is dict:
        return {"dict": {key: _encode(item, classes, arrays) for key, item in value.items()}}
    if type(value) in classes:
        return {"class": classes[type(value)], "attributes": _encode(vars(value), classes, arrays)}
    if isinstance(value, Frames):
        raise InputError("gmm with z, zt, s or as cannot be saved: its cohort is audio. Use gmm or gmm+t.")
    raise InputError(
        f"The stage {type(value).__name__} cannot be saved: a saved system holds only arrays, and this stage needs its "
        "own code. Built-in stages can be saved, and so can any transformer that is linear."
    )


def _is_same(a: np.ndarray, b: np.ndarray) -> bool:
    return a.__array_interface__ == b.__array_interface__


def _decode(node: Any, classes: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Any:
    match node:
        case {"array": name}:
            return arrays[name]
        case {"list": items}:
            return [_decode(item, classes, arrays) for item in items]
        case {"tuple": items}:
            return tuple(_decode(item, classes, arrays) for item in items)
        case {"dict": dict(items)}:
            return {key: _decode(item, classes, arrays) for key, item in items.items()}
        case {"class": name, "attributes": attributes}:
            kind, state = classes[name], _decode(attributes, classes, arrays)
            if not isinstance(kind, type) or hasattr(kind, "__dataclass_fields__"):
                return kind(**state)
            stage: Any = object.__new__(kind)
            vars(stage).update(state)
            return stage
    return node
