"""Systems: the stages between audio and scores, and the notation that names them."""

from spkbench.system.system import Acoustic, Augment, Chain, System

__all__ = ["Acoustic", "Augment", "Chain", "System"]
