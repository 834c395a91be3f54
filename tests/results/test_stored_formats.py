"""The files in the format folders are never made again: they stand for what users have stored."""

from pathlib import Path

import numpy as np
import pandas as pd

from spkbench import Comparison, Study

STORED = Path(__file__).parent / "format-1"


def test_stored_results_open_with_their_figures():
    opened, written = Comparison.load(STORED).table(), pd.read_csv(STORED / "results.csv")
    assert opened["system"].tolist() == ["cosine", "distance"] and opened["simulated"].all()
    columns = ["dimension", "eer_percent", "min_dcf", "targets", "nontargets"]
    np.testing.assert_allclose(opened[columns].to_numpy(float), written[columns], atol=1e-3)


def test_stored_vectors_open_with_their_blocks_and_give_the_stored_scores():
    study = Study(STORED / "vectors.npz")
    assert study.vectors()[0].widths == (2, 1) and study.corpus.simulated
    both = study.score("cosine").table().merge(Comparison.load(STORED)["cosine"].table(), on=["model", "test"])
    assert len(both) == 30
    np.testing.assert_allclose(both["score_x"], both["score_y"], atol=1e-6)


def test_results_of_format_2_open_with_their_seeds_conditions_and_sweep():
    folder = STORED.with_name("format-2")
    opened, written = Comparison.load(folder), pd.read_csv(folder / "results.csv")
    np.testing.assert_allclose(
        opened.table()[["eer_percent", "min_dcf"]], written[["eer_percent", "min_dcf"]], atol=1e-3
    )
    assert [len(result.seeds) for result in opened] == [2, 2]
    assert "by test sex" in str(opened) and "lda:2+cosine" in str(opened)


def test_results_of_format_3_open_with_their_bytes_and_marks():
    folder = STORED.with_name("format-3")
    opened, written = Comparison.load(folder), pd.read_csv(folder / "results.csv")
    columns = ["bytes", "eer_percent", "min_dcf"]
    np.testing.assert_allclose(opened.table()[columns].to_numpy(float), written[columns], atol=1e-3)
    assert opened[1].bytes == 8 and opened[1].marks == ["simulated", "simulated calls"]
