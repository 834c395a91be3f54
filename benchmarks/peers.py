"""Installs and calls the peers, each in an environment of its own under benchmarks/.peers."""

import os
import re
import resource
import shutil
import struct
import subprocess
import sys
from pathlib import Path
from typing import Any

import click
import numpy as np

from benchmarks.measure import HOME
from spkbench.gmm import GMM

_KALDI, _PYTHON = HOME / ".peers" / "kaldi", HOME / ".peers" / "python"
_LIBRARIES = ("scikit-learn", "h5py", "pandas", "matplotlib", "soundfile", "tqdm", "pyyaml", "six", "faiss-cpu")
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def _run(*words: object) -> float:
    """The command's processor time in seconds."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(list(map(str, words)), env=os.environ | _ONE_THREAD, capture_output=True, text=True)
    if done.returncode:
        raise click.ClickException(f"{words[0]} failed:\n{done.stderr[-2000:]}")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def kaldi(program: str, *arguments: object) -> float:
    """Processor seconds."""
    if not (_KALDI / "bin" / program).exists():
        conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
        if conda is None:
            raise click.ClickException("Kaldi is installed from conda-forge: put micromamba, mamba or conda on PATH.")
        click.echo("Installing Kaldi ...")
        _run(conda, "create", "--yes", "--prefix", _KALDI, "--override-channels", "-c", "conda-forge", "kaldi=*=cpu*")
    return _run(_KALDI / "bin" / program, *arguments)


def python(task: str, scratch: Path, **arrays: Any) -> dict[str, np.ndarray]:
    """What the function `task` of peer_tasks.py gives for these arguments."""
    interpreter = _PYTHON / "bin" / "python"
    if not all(any(_PYTHON.glob(f"lib/*/site-packages/{name}-*")) for name in ("sidekit", "faiss_cpu")):
        click.echo("Installing SIDEKIT, FAISS and scikit-learn ...")
        _run(sys.executable, "-m", "venv", "--clear", _PYTHON)
        _run(interpreter, "-m", "pip", "install", *_LIBRARIES)
        _run(interpreter, "-m", "pip", "install", "--no-deps", "sidekit==1.4.3")  # the rest is for neural networks
    np.savez(scratch / "question.npz", **arrays)
    _run(interpreter, "-I", HOME / "peer_tasks.py", task, scratch / "question.npz", scratch / "answer.npz")
    with np.load(scratch / "answer.npz") as answer:
        return dict(answer)


def versions() -> str:
    records = [*_KALDI.glob("conda-meta/*.json"), *_PYTHON.glob("lib/*/site-packages/*.dist-info")]
    found = [
        re.match(r"(kaldi|libopenblas|sidekit|faiss_cpu|scikit_learn|numpy)-([\d.]*\d)", path.name) for path in records
    ]
    return ", ".join(sorted(f"{match[1]} {match[2]}" for match in found if match))


def write_archive(path: Path, frames: np.ndarray) -> str:
    """Frames (T, D) as a Kaldi archive of one matrix. Gives Kaldi's name for it."""
    header = b"frames \0BFM " + struct.pack("<bibi", 4, len(frames), 4, frames.shape[1])
    path.write_bytes(header + frames.astype("<f4").tobytes())
    return f"ark:{path}"


def read_archive(path: Path) -> np.ndarray:
    """All the float matrices of an archive, one below the other."""
    data, place, matrices = path.read_bytes(), 0, []
    while place < len(data):
        place = data.index(b"\0BFM ", place) + 5
        _, rows, _, columns = struct.unpack_from("<bibi", data, place)
        matrices.append(np.frombuffer(data, "<f4", rows * columns, place + 10).reshape(rows, columns))
        place += 10 + matrices[-1].nbytes
    return np.vstack(matrices)


def write_mixture(path: Path, gmm: GMM) -> None:
    fields = {"WEIGHTS": gmm.weights[None], "MEANS_INVVARS": gmm.means / gmm.variances, "INV_VARS": 1 / gmm.variances}
    texts = {name: "\n".join(" ".join(map(repr, row)) for row in rows.tolist()) for name, rows in fields.items()}
    path.write_text("<DiagGMM>\n" + "".join(f"<{name}> [ {text} ]\n" for name, text in texts.items()) + "</DiagGMM>\n")


def read_mixture(path: Path) -> GMM:
    fields = {
        name: np.array(text.split(), float) for name, text in re.findall(r"<(\w+)>\s*\[([^\]]*)\]", path.read_text())
    }
    shape = len(fields["WEIGHTS"]), -1
    variances = 1 / fields["INV_VARS"].reshape(shape)
    return GMM(fields["WEIGHTS"], fields["MEANS_INVVARS"].reshape(shape) * variances, variances)
