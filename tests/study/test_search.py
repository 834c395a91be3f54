from dataclasses import replace
from itertools import product

import pytest
from click.testing import CliRunner

from spkbench import Study, System
from spkbench.analysis.search import OPTIONS, Thinned, search
from spkbench.cli import main
from spkbench.pipeline.named import NAMED_SYSTEMS, SystemSettings

WEAK = SystemSettings(16, ("cepstra=13",), "random:1", "cosine", "")


def test_the_search_keeps_gains_and_scores_no_evaluation_speaker(voices):
    options = {"reduction": ("random:1", "lda:99", "nap:3", "random:2")}
    start, refused, better, worse = search(Study(voices), WEAK, options)
    assert "the limit is" in refused.refusal
    assert (better.kept, worse.kept) == (True, False) and better.result.cllr < start.result.cllr
    evaluated = voices.segments["speaker"].iloc[voices.rows("evaluation")]
    assert not set(better.result.trials.test_speakers) & set(evaluated)


def test_thinned_folds_keep_their_trials(voices):
    for whole, thin in zip(voices.development(), Thinned.of(voices, 5).development(), strict=True):
        assert voices.segments["speaker"].iloc[thin.background].nunique() == 5
        assert set(thin.background) < set(whole.background) and thin.models == whole.models


def test_the_command_prints_a_system_that_runs(voice_files, monkeypatch):
    monkeypatch.setitem(NAMED_SYSTEMS, "best", (WEAK,))
    monkeypatch.setitem(OPTIONS, "best", {"reduction": ("nap:3",)})
    answer = CliRunner().invoke(main, ["search", str(voice_files), "--speakers", "8"])
    assert answer.output.endswith("--system 'ubm:16,cepstra=13+nap:3+cosine+calibrate'\n")


@pytest.mark.parametrize("name", NAMED_SYSTEMS)
def test_every_option_is_a_calibrated_system_and_never_transductive(name):
    for candidate, (field, options) in product(NAMED_SYSTEMS[name], OPTIONS[name].items()):
        for option in options:
            system = System(replace(candidate, **{field: option}).notation)
            assert system.calibrated and not system.transductive
