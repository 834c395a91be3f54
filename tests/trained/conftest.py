import pandas as pd
import pytest
import soundfile
from click.testing import CliRunner

from spkbench import Study
from spkbench.cli import main
from spkbench.corpus import read_samples
from spkbench.corpus.simulated import SimulatedSound


@pytest.fixture(scope="session")
def trained(voice_files):
    return Study(voice_files, components=16).train("nap:3+cosine+s+calibrate")


@pytest.fixture(scope="session")
def saved(trained, tmp_path_factory):
    return trained.save(tmp_path_factory.mktemp("saved") / "system.npz")


@pytest.fixture(scope="session")
def people(tmp_path_factory):
    """16 new speakers with four recording sessions each, as a table."""
    folder, rows = tmp_path_factory.mktemp("people"), []
    for n in range(16):
        for session in range(4):
            path = folder / f"p{n:02}-{session}.wav"
            soundfile.write(path, read_samples(SimulatedSound(7, n, session, 0, 5.0), 16000), 16000)
            rows.append((path.stem, str(path), f"p{n:02}", f"{n}-{session}", "fm"[n % 2]))
    return pd.DataFrame(rows, columns=["segment", "path", "speaker", "session", "sex"])


@pytest.fixture(scope="session")
def spkbench():
    return lambda *words: CliRunner().invoke(main, list(map(str, words)))
