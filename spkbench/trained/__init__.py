"""A system in use: saved whole, loaded elsewhere, asked about new recordings, and validated for a case."""

from spkbench.trained.calibration_range import CalibrationRange
from spkbench.trained.population import Population
from spkbench.trained.report import CaseReport
from spkbench.trained.speaker import Speaker
from spkbench.trained.system import TrainedSystem
from spkbench.trained.validation import Validation
from spkbench.trained.verdict import Verdict
