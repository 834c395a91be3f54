"""The ways in which a corpus lies on disk: folders, manifests and Kaldi directories."""
