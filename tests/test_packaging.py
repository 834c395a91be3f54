import os
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[1]
CONDA_NAMES = {"soundfile": "pysoundfile", "soxr": "soxr-python", "kaleido": "python-kaleido"}
CONDA_NAMES["huggingface-hub"] = "huggingface_hub"


def test_the_conda_environment_lists_the_same_dependencies():
    wanted = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    bounds = (each.partition(";")[0].split(">=") for each in wanted)  # conda picks a Python that suits them all
    renamed = {f"{CONDA_NAMES.get(name, name)}>={least}" for name, least in bounds}
    listed = yaml.safe_load((ROOT / "environment.yml").read_text())["dependencies"]
    assert {each for each in listed if isinstance(each, str)} == renamed | {"python>=3.11", "pip"}


def test_the_wheel_runs_outside_the_checkout(tmp_path):
    uv = os.environ.get("UV") or shutil.which("uv")
    if not uv:
        pytest.skip("needs uv to build the wheel")
    subprocess.run([uv, "build", "--wheel", "-q", "--out-dir", tmp_path, ROOT], check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
        packed = set(wheel.namelist())
    sources = {path.relative_to(ROOT).as_posix() for path in (ROOT / "spkbench").rglob("*") if path.is_file()}
    assert {name for name in sources if "__pycache__" not in name} <= packed
    code = (
        "import numpy as np, spkbench; from spkbench.runtime.bundled import DATA, NOTEBOOKS\n"
        "study = spkbench.Study.from_vectors(np.random.default_rng(0).random((60, 5)), np.arange(60) // 4)\n"
        "study.compare('cosine').save('results')\n"
        "print(NOTEBOOKS, len(list(NOTEBOOKS.glob('*.ipynb'))), (DATA / 'published.csv').exists())"
    )
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.stdout.split() == [str(tmp_path / "site/spkbench/bundled/notebooks"), "6", "True"], done.stderr
    assert (tmp_path / "results" / "report.html").exists()


def test_the_files_that_ci_names_exist():
    named = re.findall(r"\btests/[\w/.]+", (ROOT / ".ci/run").read_text())
    assert named and [name for name in named if not (ROOT / name).exists()] == []
