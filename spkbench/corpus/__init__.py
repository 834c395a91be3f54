"""Layouts on disk to one table of segments; the split of its speakers; its trials."""

from spkbench.corpus.audio.sound import Sound, read_samples
from spkbench.corpus.corpus import Corpus
from spkbench.corpus.labels import corpus_from_labels
from spkbench.corpus.load import inspect_corpus, load_corpus
from spkbench.corpus.protocol.trials import Split, Trials
from spkbench.corpus.summary import describe
from spkbench.corpus.turns import open_sound
