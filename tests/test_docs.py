import inspect
import re
import runpy
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
import soundfile

from benchmarks import verdicts
from spkbench import Study, load_corpus
from spkbench.corpus.layouts import folders
from spkbench.pipeline.catalogue import STAGES, StageType

ROOT = Path(__file__).parents[1]
API = runpy.run_path(str(ROOT / "docs/write_api.py"))
TEXT = API["user_text"]()
GUIDE = (ROOT / "docs/contributing.md").read_text("utf-8")


@pytest.fixture(scope="module")
def page():
    return (ROOT / "docs/api.md").read_text("utf-8")


@pytest.fixture(scope="module")
def used():
    return API["used_names"](TEXT)


def test_the_api_reference_is_current(page):
    assert page == API["reference"](), "Run: python docs/write_api.py"


def test_the_verdicts_are_those_of_the_record():
    assert verdicts.PAGE.read_text("utf-8") == verdicts.current_page(), "Run: python -m benchmarks.verdicts page"


def test_every_name_that_users_import_is_in_the_api_reference(page):
    imported = {}
    for statement in re.findall(r"from spkbench[\w.]* import (?:\([^)]*\)|[\w, ]+)", TEXT):
        exec(statement, {}, imported)
    assert {"Study", "read_scores", "ManifoldExplorer", "exhibits"} <= imported.keys()
    for name, thing in imported.items():
        for each in re.findall(rf"\b{name}\.(\w+)[(.](?<!md\()", TEXT) if inspect.ismodule(thing) else [name]:
            assert f"\n### {each}\n" in page


def test_every_method_that_users_call_is_in_the_api_reference(page, used):
    classes = [base for thing in used.values() if inspect.isclass(thing) for base in thing.__mro__]
    ours = {name for base in classes if base.__module__.startswith("spkbench") for name in vars(base)}
    called = set(re.findall(r"\.(\w+)\(", TEXT)) & ours - set(dir(np.ndarray))
    assert {"score", "weighings"} <= called
    assert called - set(re.findall(r"### (?:`\w+\.)?(\w+)", page)) == set()


def is_plain(annotation):
    words = set(re.findall(r"\w+", inspect.formatannotation(annotation)))
    return not words & {"Any", "ndarray", "DataFrame", "_empty", "tuple", "dict", "Mapping", "Callable"}


def test_docstrings_give_what_the_signature_cannot(used):
    """An entry is needed wherever the type is vague, as it is for an array, which has a shape."""
    calls = {name: thing for name, thing in used.items() if not inspect.isclass(thing)}
    for name, cls in used.items():
        if inspect.isclass(cls):
            assert cls.__doc__ and not cls.__doc__.startswith(f"{cls.__name__}("), name
            calls |= {f"{name}.{member}": value for member, value in API["used_members"](cls, TEXT, [])}
            if f"{cls.__name__}(" in TEXT:
                calls[name] = cls
    faults = []
    for name, thing in calls.items():
        if callable(thing) and (parameters := API["parameters"](thing)):
            doc = inspect.cleandoc(thing.__doc__ or "")
            described = doc.partition("\nParameters\n")[2]
            if "The other parameters are those of" not in described:
                unclear = [each.name for each in parameters if not is_plain(each.annotation)]
                faults += [f"{name}: {each}" for each in unclear if not re.search(rf"\b{each}\b", described)]
            returned = not inspect.isclass(thing) and inspect.signature(thing).return_annotation
            if returned and not is_plain(returned) and "\nReturns\n" not in doc:
                faults.append(f"{name}: Returns")
    assert faults == []


def test_the_guide_names_every_layer_and_only_files_that_exist():
    package = ROOT / "spkbench"
    layers = {path.name for path in package.iterdir() if path.name[0] != "_"}
    assert layers == set(
        re.findall(r"`([\w.]+)`", " ".join(re.findall(r"^\| (.*?) \|", GUIDE.split("\n## ")[1], re.M)))
    )
    files = re.findall(r"`([\w/]+/\w+\.py)`", GUIDE)
    assert files and [name for name in files if not (package / name).is_file()] == []


def test_the_guides_stage_and_layout_work(tmp_path, monkeypatch):
    stage, layout = map(textwrap.dedent, re.findall(r"```python\n(.*?) *```", GUIDE, re.DOTALL))
    random, defined = np.random.default_rng(0), {"__name__": "__main__"}
    exec(stage, defined)
    monkeypatch.setitem(STAGES, "widest", StageType(defined["Widest"]))
    speakers = np.arange(80) // 4
    vectors = random.normal(size=(80, 6))
    vectors[:, 3:5] += 100 * random.normal(size=(20, 2))[speakers]
    result = Study.from_vectors(vectors, speakers).score("widest:2+distance")
    assert (result.dimension, result.eer) == (2, 0)

    monkeypatch.setattr(folders, "LAYOUTS", (eval(layout, vars(folders)),))
    for name in (f"{speaker:02}a01{emotion}a.wav" for speaker in range(3, 9) for emotion in "WN"):
        soundfile.write(tmp_path / name, 0.1 * random.normal(size=8000), 8000)
    corpus = load_corpus(tmp_path)
    assert corpus.layout == "EmoDB" and corpus.segments.groupby(["speaker", "emotion"]).ngroups == 12


def test_reading_scores_does_not_load_the_heavy_libraries():
    code = "import sys, spkbench.cli.score, spkbench.scorefiles; print({'numba', 'sklearn', 'av'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
