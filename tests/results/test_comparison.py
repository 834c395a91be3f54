from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from spkbench.errors import InputError
from spkbench.results import Comparison


def test_pairing_shows_a_gain_that_separate_intervals_hide(make_result):
    comparison = Comparison([make_result("svm", 2.0), make_result("lda:8+svm", 2.15), make_result("copy", 2.0)])
    gain = comparison.difference("lda:8+svm", "svm")
    assert comparison[1].eer_interval.high > comparison[0].eer_interval.low
    assert gain.low < gain.value < gain.high < 0 and gain.excludes_zero
    assert comparison.difference("copy", 0) == (0, 0, 0)
    row = comparison.table().iloc[1]
    assert row.eer_difference == pytest.approx(row.eer_percent - 100 * comparison[0].eer)
    assert (row.targets, row.nontargets) == (24 * 12, 96 * 92)


def test_other_speakers_are_never_paired(make_result):
    comparison = Comparison([make_result(), make_result(speakers=range(30, 54), trial_set="development")])
    assert comparison.table().eer_difference.isna().all()
    assert comparison["svm (development trials)"] is comparison[1]
    with pytest.raises(InputError, match="same speakers"):
        comparison.difference(0, 1)
    with pytest.raises(InputError, match="choices are svm"):
        comparison["smv"]


def test_unknown_speakers_are_inferred_from_target_trials(make_result):
    known = make_result()
    unknown = replace(known, trials=replace(known.trials, model_speakers=None, test_speakers=None))
    assert unknown.eer_interval == known.eer_interval
    assert "24 speakers inferred" in " ".join(str(Comparison([unknown])).split())


def test_models_and_tests_that_are_only_numbered_alike_stay_apart(make_result):
    result = make_result()
    names = np.arange(96).astype(str)
    trials = replace(result.trials, model_names=names, test_names=np.roll(names, 2), model_speakers=None)
    assert len(replace(result, trials=trials).units) == 24


def test_a_subset_resamples_only_its_own_speakers(make_result):
    result = make_result(simulated=True)
    table = result.table()
    part = result.subset(table.model_speaker.isin(["1", "2", "3"]) & table.test_speaker.isin(["1", "2", "3"]))
    assert (part.targets, part.nontargets, len(part.units), part.label) == (36, 96, 3, "svm (simulated)")
    assert "only 3 speakers" in str(Comparison([part]))
    with pytest.raises(InputError, match="booleans"):
        result.subset(np.arange(5))


def test_no_errors_seen_is_not_passed_off_as_certainty(make_result):
    assert "Fewer than 10 errors" in str(Comparison([make_result(separation=30)]))
    assert "Note" not in str(Comparison([make_result()]))


def test_only_calibrated_systems_show_cllr(make_result):
    assert "cllr" not in Comparison([make_result()]).table()
    table = Comparison([make_result(), make_result("best", calibrated=True)]).table()
    assert np.isnan(table.cllr[0]) and table.cllr[1] > table.min_cllr[1]


def test_names_stay_text_in_jupyter_and_terminals(make_result):
    comparison = Comparison([make_result("<b>x\x1b[2J")], notes=["<b>y"], left_out=pd.DataFrame({"<b>c": ["<b>z"]}))
    assert "<b>" not in comparison._repr_html_() and comparison._repr_html_().count("&lt;b&gt;") == 4
    assert "\x1b" not in str(comparison)
