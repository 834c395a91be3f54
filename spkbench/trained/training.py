"""From a study to a trained system."""

from typing import TYPE_CHECKING

import numpy as np

from spkbench.errors import InputError
from spkbench.frontend import FRAMES_PER_SECOND
from spkbench.sources import AudioSource
from spkbench.system import System
from spkbench.trained.chain import TrainedChain
from spkbench.trained.conditions import Conditions
from spkbench.trained.speech import file_digests
from spkbench.trained.system import TrainedSystem

if TYPE_CHECKING:
    from spkbench.study import Study


def train(study: "Study", system: System) -> TrainedSystem:
    if system.transductive:
        raise InputError(f"{system.name} is transductive, so it cannot take new recordings. Leave that setting out.")
    folds = study.experiments("calibration", system.chains[0])
    source, corpus = folds[0].source, study.corpus
    assert isinstance(source, AudioSource)
    calibrator = study.calibrator(system)
    calibrator.check_direction(corpus.name)
    chains = tuple(TrainedChain.fit(chain, study.experiments("evaluation", chain)[0]) for chain in system.chains)
    seconds, splits = source.frame_counts / FRAMES_PER_SECOND, [fold.split for fold in folds]
    files = [digest for row in source.background for digest in file_digests(corpus.sounds[row])]
    return TrainedSystem(
        system.name,
        chains,
        calibrator,
        Conditions.of(corpus, splits, calibrator, source.frontend, seconds, source.digests),
        {"corpus": corpus.name, "simulated": corpus.simulated},
        np.unique([*(digest[-32:] for digest in source.digests[source.background]), *files]),
    )
