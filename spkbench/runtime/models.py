"""Pretrained models: finding one on disk or on Hugging Face, and opening it safely in onnxruntime.

A cache key takes only the `digest` of the classes here, so a model's name and place change no key.
"""

import hashlib
import os
import re
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from spkbench.errors import InputError
from spkbench.runtime.cache import Cache
from spkbench.runtime.fingerprint import fingerprint

DEFAULT_MODEL = "Wespeaker/wespeaker-voxceleb-resnet34-LM/voxceleb_resnet34_LM.onnx"
_HUB_NAME = re.compile(
    r"(?P<repository>\w[\w.-]*/\w[\w.-]*(?<!\.onnx))(?:@(?P<revision>\w[\w.-]*|refs/pr/\d+))?(?:/(?P<file>.+\.onnx))?",
    re.IGNORECASE,
)
# A tensor that is kept in another file names it under this key. The byte before it ends its length, however written.
_EXTERNAL_DATA = re.compile(rb"location(?<=[\x00\x08]location)")
_MOST_BYTES = 2**31  # of a protocol buffer
_GIVE_A_FILE = "give the path of an ONNX file, as in encoder:path/to/model.onnx+cosine"
_paths: dict[str, Path] = {}  # where this process read each digest
_opening = threading.Lock()


@dataclass(frozen=True, eq=False)
class ModelFunction:
    """A user's function from samples to a vector. Its `digest` stays fixed while the function runs."""

    name: str
    digest: str
    function: Callable[[np.ndarray], Any]


@dataclass(frozen=True)
class ModelFile:
    """The bytes of an ONNX file, with their SHA-256. A saved system holds them, so it needs no other file."""

    name: str
    digest: str
    content: np.ndarray  # (bytes,) uint8

    def __post_init__(self) -> None:
        if hashlib.sha256(self.content.data).hexdigest() != self.digest:
            raise InputError(f"The model {self.name} does not match its checksum. Copy or train the system again.")

    def __repr__(self) -> str:
        return f"<{self.name}, SHA-256 {self.digest}>"

    def __hash__(self) -> int:
        return hash(self.digest)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ModelFile) and other.digest == self.digest

    def __reduce__(self) -> Any:
        """A Dask worker reads the file for itself, if it is still there. Otherwise the bytes travel."""
        with suppress(KeyError, InputError):
            _read_again(_paths[self.digest], self.digest)
            return _read_again, (_paths[self.digest], self.digest)
        return ModelFile, (self.name, self.digest, self.content)

    @property
    def session(self) -> Any:
        """This process's one onnxruntime session for the model. Each call runs on the thread that makes it."""
        with _opening:
            return _session(self)


def find_model(name: str) -> ModelFile:
    """From a file, a folder with one ONNX file, or OWNER/REPOSITORY[@REVISION][/FILE.onnx] on Hugging Face."""
    _onnxruntime()  # before any download
    path, on_hub = Path(os.path.expanduser(name)), _HUB_NAME.fullmatch(name)  # noqa: PTH111  (Path's may raise)
    try:
        # A mistyped path into a folder that is here is not sent to the hub.
        is_path = (
            path.exists() or not on_hub or (on_hub["file"] and not on_hub["revision"] and path.parents[-2].is_dir())
        )
        if on_hub and (name == DEFAULT_MODEL or not is_path):
            path = _fetch(name, **on_hub.groupdict())
        elif path.is_dir():
            path /= _only_model(name, [each.name for each in path.iterdir()])
        return _read(path)
    except OSError as error:
        raise InputError(
            f"Cannot read the model {name}: {error.strerror}. Give an ONNX file, or a model on Hugging Face, "
            "as in OWNER/REPOSITORY@main/FILE.onnx."
        ) from error


def _only_model(place: str, files: Sequence[str]) -> str:
    models = sorted(file for file in files if file.lower().endswith(".onnx"))
    if not models:
        raise InputError(f"{place} holds no ONNX file. Export the model to ONNX, and {_GIVE_A_FILE}.")
    if len(models) > 1:
        raise InputError(f"{place} holds {', '.join(models[:8])}. Name one, as in {place}/{models[0]}.")
    return models[0]


def _fetch(name: str, repository: str, revision: str | None, file: str | None) -> Path:
    """The copy in Hugging Face's own cache. The network is used only if there is none."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # or it calls the hub even for a file that it holds
    import huggingface_hub as hub

    def only_file() -> dict[str, str]:
        return {"name": _only_model(name, hub.list_repo_files(repository, revision=revision))}

    try:
        # The hub's cache holds only the files that were asked for, so it cannot tell whether there are others.
        file = file or str(Cache().get("listings", fingerprint(hub.constants.ENDPOINT, name), only_file)["name"])
        with suppress(OSError, ValueError):
            return Path(hub.hf_hub_download(repository, file, revision=revision, local_files_only=True))
        return Path(hub.hf_hub_download(repository, file, revision=revision))
    except InputError:
        raise
    except Exception as error:  # the client passes on the errors of whichever HTTP library it uses
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise InputError(
            f"{name} is no file here, and could not be fetched from Hugging Face ({cause}). Check the name and the "
            f"network; name the file too, if it was fetched before; or download the model elsewhere, and "
            f"{_GIVE_A_FILE}."
        ) from error


def _read(path: Path) -> ModelFile:
    status = path.stat()
    if not path.is_file() or status.st_size >= _MOST_BYTES:
        raise InputError(f"{path} is no ONNX model, which is a file of under 2 GB.")
    model = _content(path.absolute(), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    _paths[model.digest] = path.absolute()
    return model


@lru_cache(maxsize=4)
def _content(path: Path, *unchanged: int) -> ModelFile:
    content = path.read_bytes()
    return ModelFile(path.name, hashlib.sha256(content).hexdigest(), np.frombuffer(content, np.uint8))


def _read_again(path: Path, digest: str) -> ModelFile:
    with suppress(OSError):
        if (model := _read(path)).digest == digest:
            return model
    raise InputError(f"A Dask worker finds no model at {path}, or another one. Put it on a disk that they all share.")


def _onnxruntime() -> Any:
    os.environ.update(ORT_DISABLE_TELEMETRY="1", ORT_LOAD_CONFIG_FROM_MODEL="0")  # the first is read on import
    try:
        import onnxruntime
    except ImportError as error:
        raise InputError(
            f"An ONNX model needs onnxruntime, which cannot be imported ({error}). Install it with: pip install "
            "onnxruntime. If it has no release for this Python yet, use Python 3.14 or earlier."
        ) from error
    onnxruntime.disable_telemetry_events()
    return onnxruntime


@lru_cache(maxsize=4)
def _session(model: ModelFile) -> Any:
    runtime, content = _onnxruntime(), model.content.tobytes()
    if _EXTERNAL_DATA.search(content):
        raise InputError(
            f"{model.name} takes weights from other files, such as {model.name}.data, which is not allowed. Export it "
            "as one file, with torch.onnx.export(..., external_data=False); or join files that you trust, with "
            'onnx.save(onnx.load("model.onnx"), "joined.onnx").'
        )
    options = runtime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_mem_pattern = False  # it would keep a plan for every length of segment
    options.log_severity_level = 4  # its errors are raised as well
    options.add_session_config_entry("session.load_model_format", "ONNX")
    try:
        # With the processor as the only provider and no settings taken from the file, a model can only do arithmetic.
        return runtime.InferenceSession(content, options, ["CPUExecutionProvider"], enable_fallback=False)
    except Exception as error:  # onnxruntime's errors share no base class
        raise InputError(
            f"{model.name} is no ONNX model that onnxruntime can load ({str(error).strip()[:300]}). Download it again, "
            "or export it to ONNX if it is a checkpoint."
        ) from error
