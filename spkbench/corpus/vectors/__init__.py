"""Vectors from and to other programs' files."""

from spkbench.corpus.vectors.contents import VectorFile
from spkbench.corpus.vectors.load import (
    audio_options,
    from_arrays,
    is_vector_source,
    load_vectors,
    read_vectors,
)
