"""What the notebooks measure beyond an error rate, from a study or its results."""
