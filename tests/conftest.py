import os
from pathlib import Path

import numpy as np
import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs the speech and reference files in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def reference(shared):
    return shared / "reference"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"Nothing may skip in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def voices():
    """A small simulated corpus: 18 background and 8 evaluation speakers."""
    from spkbench.corpus.simulated import simulate

    return simulate(background_speakers=18, evaluation_speakers=8, segment_seconds=5)


@pytest.fixture(scope="session")
def heard(voices):
    """Each of their segments as a stage is given it, without what the detector takes for other sounds."""
    from spkbench.corpus import read_samples
    from spkbench.frontend.sounds import other_sounds

    def without_other_sounds(samples):
        cuts = np.round(16000 * other_sounds([samples], 16000)).astype(int)
        return np.concatenate(np.split(samples, cuts.ravel())[::2])

    return [without_other_sounds(read_samples(sound, 16000)) for sound in voices.sounds]


@pytest.fixture(scope="session")
def voice_files(voices, tmp_path_factory):
    """The same voices as WAV files, and the path of their manifest."""
    import soundfile

    from spkbench.corpus import read_samples

    folder = tmp_path_factory.mktemp("voices")
    table = voices.segments.assign(path=voices.segments["segment"] + ".wav").drop(columns="seconds")
    for path, sound in zip(table["path"], voices.sounds, strict=True):
        soundfile.write(folder / path, read_samples(sound, 16000), 16000, "FLOAT")
    table.to_csv(folder / "corpus.csv", index=False)
    return folder / "corpus.csv"
