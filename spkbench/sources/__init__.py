"""Where an experiment's data come from: a corpus's audio, through the cache, or imported vectors."""

from spkbench.sources.audio import AudioSource
from spkbench.sources.imported import VectorSource

Source = AudioSource | VectorSource

__all__ = ["AudioSource", "Source", "VectorSource"]
