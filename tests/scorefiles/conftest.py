import json

import pytest
from click.testing import CliRunner

from spkbench.cli import main


class Score:
    """Runs `spkbench score`. Keywords are files to write first; an argument that names one stands for it."""

    def __init__(self, folder):
        self.folder = folder

    def run(self, *arguments, **files):
        for name, content in files.items():
            (self.folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return CliRunner().invoke(main, ["score", *map(str, arguments)], catch_exceptions=False)

    def json(self, *arguments, **files):
        outcome = self.run(*arguments, "--json", **files)
        assert outcome.exit_code == 0, outcome.output
        return json.loads(outcome.stdout)

    def error(self, *arguments, **files):
        outcome = self.run(*arguments, **files)
        assert outcome.exit_code != 0 and not outcome.stdout, outcome.output
        return outcome.stderr


@pytest.fixture
def score(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Score(tmp_path)
