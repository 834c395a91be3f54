"""A slice of what docs/validation.md measures: trained on read speech, and used on acted clips."""

import pandas as pd
import pytest

from spkbench import Study

pytestmark = pytest.mark.filterwarnings("ignore::spkbench.errors.InputWarning")


def test_few_readers_are_seldom_outside_each_others_range(trained, shared, tmp_path):
    readers = [each for each in sorted((shared / "speech/test-clean").iterdir()) if len(list(each.iterdir())) > 1][:6]
    chapters = [chapter for reader in readers for chapter in sorted(reader.iterdir())[:2]]
    rows = [(sorted(each.glob("*.opus"))[1], each.parent.name, each.name) for each in chapters]
    pd.DataFrame(rows, columns=["path", "speaker", "session"]).to_csv(tmp_path / "six.csv", index=False)
    assert trained.validate(tmp_path / "six.csv").trials()["cause"].str.contains("band").mean() < 0.2


def test_a_system_from_another_corpus_is_well_calibrated_once_it_is_recalibrated(shared, tmp_path):
    chapters = sorted((shared / "speech/dev-clean").glob("*/*/"))
    rows = [
        (path, chapter.parent.name, chapter.name) for chapter in chapters for path in sorted(chapter.glob("*.opus"))[:2]
    ]
    speech = pd.DataFrame(rows, columns=["path", "speaker", "session"])
    evaluated = speech.groupby("speaker")["session"].nunique().nlargest(2).index
    speech["role"] = speech["speaker"].isin(evaluated).map({True: "evaluation", False: "background"})
    speech.to_csv(tmp_path / "speech.csv", index=False)
    clips = pd.read_csv(shared / "emotions/protocol.csv", dtype=str).query("role != 'background' and emotion == 'NEU'")
    clips["path"] = [shared / "emotions" / path for path in clips["path"]]
    first = clips["speaker"].isin(sorted(set(clips["speaker"]))[::2])
    clips[first].to_csv(tmp_path / "first.csv", index=False)
    clips[~first].to_csv(tmp_path / "rest.csv", index=False)

    system = Study(tmp_path / "speech.csv", components=32).train("nap:10+cosine+s")
    local = system.recalibrated(tmp_path / "first.csv")
    validation = local.validate(tmp_path / "rest.csv")
    result = validation.result
    assert len(result.units) == 23 and result.cllr_interval.high < 1 and result.cllr - result.min_cllr < 0.1
    assert validation.misleading()["nontargets_with_ratio"][10] <= 0.1

    speaker = local.enrol(*clips[~first]["path"][:1])
    long_enough = next(path for path in clips[~first]["path"][1:] if path.stat().st_size > 7000)
    verdict = system.verify(speaker, long_enough)
    assert verdict.llr is None and "no population has been named" in verdict.mismatches[0]
