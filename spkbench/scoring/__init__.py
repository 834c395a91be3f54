"""Models, tests and a list of trials to scores; score normalisation; calibration."""

from spkbench.scoring.backend import Backend
from spkbench.scoring.normalise import ScoreNorm
from spkbench.scoring.scorer import Cosine, Distance, Scorer
from spkbench.scoring.svm import SVM

__all__ = ["SVM", "Backend", "Cosine", "Distance", "ScoreNorm", "Scorer"]
