import numpy as np
import pytest

from spkbench.corpus.protocol.trials import Trials
from spkbench.results import Result


@pytest.fixture
def make_result():
    """Results on all ordered pairs of four recordings from each speaker."""

    def make(system="svm", separation=2.0, speakers=range(24), dtype=np.float32, **fields):
        speaker = np.repeat([str(each) for each in speakers], 4)
        names = np.array([f"{each}.{number}" for number, each in enumerate(speaker)])
        a, b = (side.astype(np.int32) for side in np.nonzero(~np.eye(len(names), dtype=bool)))
        trials = Trials(names, names, a, b, speaker[a] == speaker[b], speaker, speaker)
        scores = np.random.default_rng(0).normal(size=len(a)) + separation * trials.target
        return Result(system, scores.astype(dtype), trials, **fields)

    return make
