import hashlib
import json
import re

import pytest

from spkbench.errors import InputError
from spkbench.runtime.folder import OutputFolder


def test_single_files_and_runs_share_a_folder(tmp_path):
    single, runs = OutputFolder(tmp_path), OutputFolder(tmp_path, re.compile(r"run\d"))
    single.put("book", b"first")
    runs.put("run1", b"")
    runs.put("run2", b"")
    single.put("book", b"second")
    assert {path.name for path in tmp_path.iterdir()} == {".spkbench", "book", "run2"}
    assert single.foreign(["book", "run2"]) == []
    (tmp_path / "book").write_bytes(b"first")  # the user went back to it, so it is theirs
    with pytest.raises(InputError, match="holds book"):
        single.put("book", b"third")
    assert (tmp_path / "book").read_bytes() == b"first"


def test_notebooks_that_version_0_2_wrote_are_still_ours(tmp_path):
    (tmp_path / ".spkbench").mkdir()
    (tmp_path / ".spkbench/notebooks.json").write_text(json.dumps({"book": hashlib.sha256(b"old").hexdigest()}))
    (tmp_path / "book").write_bytes(b"old")
    OutputFolder(tmp_path).put("book", b"new")
    assert (tmp_path / "book").read_bytes() == b"new"
