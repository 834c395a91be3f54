"""A system in use: saved whole, loaded elsewhere, and asked about new recordings."""

from spkbench.trained.conditions import Conditions
from spkbench.trained.system import TrainedSystem
from spkbench.trained.verdict import Speaker, Verdict

__all__ = ["Conditions", "Speaker", "TrainedSystem", "Verdict"]
