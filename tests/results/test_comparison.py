import io
from contextlib import redirect_stdout
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from spkbench.errors import InputError
from spkbench.metrics import Costs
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


def test_a_missing_interval_is_said_in_words(make_result):
    comparison = Comparison([make_result(speakers="ab"), make_result("cosine", 1.0, "ab")])
    for text in (str(comparison), comparison._repr_html_(), comparison.latex()):
        assert text.count("too few speakers") == 3 and "nan" not in text


def test_only_calibrated_systems_show_cllr(make_result):
    assert "cllr" not in Comparison([make_result()]).table()
    table = Comparison([make_result(), make_result("best", calibrated=True)]).table()
    assert np.isnan(table.cllr[0]) and table.cllr[1] > table.min_cllr[1]


def test_names_stay_text_in_jupyter_and_terminals(make_result):
    comparison = Comparison([make_result("<b>x\x1b[2J")], notes=["<b>y"], left_out=pd.DataFrame({"<b>c": ["<b>z"]}))
    assert "<b>" not in comparison._repr_html_() and comparison._repr_html_().count("&lt;b&gt;") == 4
    assert "\x1b" not in str(comparison)


def test_a_long_system_breaks_between_its_stages(make_result):
    page = Comparison([make_result("laplacian:64,k=12,transductive+svm")])._repr_html_()
    assert "laplacian:64,<wbr>k=12,<wbr>transductive+<wbr>svm" in page


def test_two_systems_of_one_name_are_never_confused(make_result):
    comparison = Comparison([make_result("pca", 1.0), make_result(), make_result("pca", 2.0, notes=["It is odd."])])
    for ask in (lambda: comparison["pca"], lambda: comparison.difference("pca", "svm")):
        with pytest.raises(InputError, match="positions 0 and 2"):
            ask()
    assert "Rows 1 and 3 have the same name" in str(comparison) and "pca in row 3: It is odd." in str(comparison)
    assert Comparison([make_result(), make_result()])["svm"].eer == make_result().eer


def test_notes_and_bounds_follow_the_system_everywhere(make_result, tmp_path):
    result = make_result("isomap", calibrated=True, bounds=np.array([-4.0, 5.0]), notes=["=The graph is in pieces."])
    loaded = Comparison.load(Comparison([make_result(), result]).save(tmp_path))
    assert (loaded[1].bounds, loaded[1].notes) == ((-4, 5), ("=The graph is in pieces.",))
    for text in (str(loaded), loaded._repr_html_(), (tmp_path / "report.html").read_text(encoding="utf-8")):
        assert "isomap: =The graph is in pieces." in text
    saved = pd.read_csv(tmp_path / "results.csv").iloc[1]
    assert saved.notes == "'=The graph is in pieces."
    assert saved.min_dcf_low < saved.min_dcf < saved.min_dcf_high and saved.cllr_low < saved.cllr < saved.cllr_high
    assert (saved.cllr_low, saved.cllr_high) == pytest.approx(result.cllr_interval)


@pytest.mark.parametrize("side", ["misses", "false alarms"])
def test_a_speaker_who_decides_the_eer_is_named(make_result, side):
    result = make_result(separation=5.0)
    table = result.table()
    own = ((table.model_speaker == "7") | (table.test_speaker == "7")).to_numpy()
    shift = -6 * table.target if side == "misses" else 6 * ~table.target
    spoiled = replace(result, scores=result.scores + own * shift.to_numpy())
    assert f"Without speaker 7, it is {100 * result.subset(~own).eer:.2f} %" in Comparison([spoiled]).table().notes[0]
    text = " ".join(str(Comparison([spoiled, result, replace(spoiled, system="twin")])).split())
    assert text.count("One speaker decides") == 1
    assert f"Other EERs without speaker 7: twin {100 * result.subset(~own).eer:.2f} %." in text


@pytest.mark.parametrize("separation", [0, 1, 2, 3, 4, 6])
@pytest.mark.parametrize("speakers", [6, 10, 40])
def test_equal_speakers_are_not_singled_out(make_result, separation, speakers):
    assert make_result(separation=separation, speakers=range(speakers)).deciding_speaker is None


def test_ratios_that_mislead_are_noted(make_result):
    result = make_result(calibrated=True)
    assert "above 1" in str(Comparison([replace(result, scores=result.scores + 5)]))
    for harmless in (result, replace(result, scores=0 * result.scores), make_result(separation=-2)):
        assert "above 1" not in str(Comparison([harmless]))


@pytest.mark.parametrize(
    ("high", "costs", "said"), [(7, Costs(), "rejected"), (11, Costs(), ""), (11, Costs(0.9, 1, 1), "accepted")]
)
def test_bounds_that_fix_the_actual_dcf_are_noted(make_result, high, costs, said):
    result, bounds = make_result(separation=9.0), np.log([1 / 5, high])
    result = replace(result, scores=(result.scores - 4).clip(*bounds), calibrated=True, bounds=bounds, costs=costs)
    notes = Comparison([result]).table().notes[0]
    assert (result.actual_dcf == 1) == bool(said) == ("actual DCF is 1" in notes) and said in notes


@pytest.mark.parametrize(("encoding", "heading"), [("utf-8", "ΔEER vs svm"), ("cp1252", "EER change vs svm")])
def test_the_heading_of_differences_suits_the_terminal(make_result, encoding, heading):
    with redirect_stdout(io.TextIOWrapper(io.BytesIO(), encoding, write_through=True)) as terminal:
        print(Comparison([make_result(), make_result("cosine")]))
    assert heading in terminal.buffer.getvalue().decode(encoding)
