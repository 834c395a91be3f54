"""One fitted chain of stages, from a recording's samples to a raw score."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from spkbench.experiment import Experiment
from spkbench.frontend import FrontEnd
from spkbench.gmm import GMM, SegmentStatistics
from spkbench.gmm.supervectors import SegmentFrames
from spkbench.reduce import Blockwise, Vectors, VectorStage
from spkbench.reduce.affine import Affine
from spkbench.scoring import Backend
from spkbench.sources import AudioSource
from spkbench.system import Chain
from spkbench.trained.storage import STORABLE


@dataclass(frozen=True, eq=False)
class TrainedChain:
    frontend: FrontEnd
    ubm: GMM
    stages: tuple[VectorStage, ...]  # none if the scorer takes frames
    backend: Backend

    @classmethod
    def fit(cls, chain: Chain, experiment: Experiment) -> "TrainedChain":
        """On the experiment's background, just as the experiment itself would."""
        source, speakers = experiment.source, experiment.speakers
        assert isinstance(source, AudioSource)
        data: Any = source.data("frames" if chain.takes_frames else "statistics", experiment.groups[: len(speakers)])
        stages = tuple(clone(stage) for stage in chain.stages_from("audio"))
        for stage in stages:
            given, data = data, stage.fit_transform(data, speakers)
            if type(stage) is Blockwise and type(stage.transformer) not in STORABLE:
                _replace_by_matrices(stage, given)
        return cls(source.frontend, source.ubm, stages, clone(chain.backend).fit(data, speakers))

    def prepared(self, data: SegmentFrames) -> Any:
        """What the scorer takes: vectors, or the frames themselves."""
        current: Any = data.statistics if self.stages else data
        for stage in self.stages:
            current = stage.transform(current)
        return current

    def score(
        self, models: SegmentStatistics, tests: SegmentFrames, model_rows: np.ndarray, test_rows: np.ndarray
    ) -> np.ndarray:
        enrolled = self.prepared(SegmentFrames(models, [()] * len(models)))
        return self.backend.score(enrolled, self.prepared(tests), model_rows, test_rows)


def _replace_by_matrices(stage: Blockwise, given: Vectors) -> None:
    """A user's transformer stays in place, and unsavable, unless it is linear in every block."""
    imitations = []
    for transformer, block in zip(stage.transformers_, stage.blocks_of(given), strict=True):
        imitations.append(Affine.imitating(transformer, block))
        if imitations[-1] is None:
            return
    stage.transformer, stage.transformers_ = imitations[0], imitations
