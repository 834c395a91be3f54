"""The papers' experiments on any corpus, and a verdict on each claim. See the notebook "The papers on trial"."""

from spkbench.claims.published import published
from spkbench.claims.replication import CLAIMS, Replication
from spkbench.claims.rules import Evidence, Finding, Verdict

__all__ = ["CLAIMS", "Evidence", "Finding", "Replication", "Verdict", "published"]
