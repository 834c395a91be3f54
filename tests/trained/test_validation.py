import hashlib
import html
import json
import re
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile

from spkbench import Comparison, InputError, TrainedSystem, load_corpus
from spkbench.errors import InputWarning
from spkbench.pipeline.extraction import Listener
from spkbench.trained import population as population_module

pytestmark = pytest.mark.filterwarnings("ignore::spkbench.errors.InputWarning")


def as_tested(corpus, row, rate):
    listener = Listener(corpus.sounds[row], corpus.segments["segment"][row])
    return listener.degrade(rate, [each for each in corpus.degradations[1:] if each]).samples()


@pytest.fixture
def manifest(tmp_path):
    def write(table, name="people.csv"):
        table.to_csv(tmp_path / name, index=False)
        return tmp_path / name

    return write


@pytest.fixture(scope="module")
def local(trained, people, tmp_path_factory):
    """Recalibrated on the first ten, and opened from its file."""
    folder = tmp_path_factory.mktemp("local")
    people[:40].to_csv(folder / "first.csv", index=False)
    return TrainedSystem.load(trained.recalibrated(folder / "first.csv").save(folder / "local.npz"))


def answer(system, enrolment, test):
    try:
        return system.verify(system.enrol(*enrolment), test).llr
    except InputError:
        return "refused"


def test_every_trial_gets_the_answer_of_verify_and_none_is_dropped(local, people, manifest, shared, tmp_path):
    table = people[40:][people["sex"][40:] == "f"].set_index("segment")
    samples = soundfile.read(table["path"]["p14-3"])[0]
    spoilt = {"p10-1": np.zeros(48000), "p12-2": soundfile.read(table["path"]["p12-2"])[0][:16000]}
    for name, audio in {**spoilt, "p14-3": samples[::2], "p14-2": 0.1 * np.sin(np.arange(48000))}.items():
        table.loc[name, "path"] = str(tmp_path / f"{name}.wav")
        soundfile.write(table["path"][name], audio, 8000 if name == "p14-3" else 16000)
    table.loc["p10-2", "path"], table.loc["p12-1", "path"] = "gone.wav", str(shared / "cases/audio/tune4.wav")
    table["role"] = np.where(table.index.str.endswith("0") | (table.index == "p10-1"), "enrol", "test")
    validation = local.validate(manifest(table.reset_index()))

    trials = validation.trials()
    assert len(trials) == 3 * 8 and validation.result.targets == 8
    for model, test, score, cause in trials[["model", "test", "score", "cause"]].to_numpy():
        enrolment = table["path"][(table["speaker"] == model) & (table["role"] == "enrol")]
        expected = answer(local, enrolment, table["path"][test])
        if isinstance(expected, float):
            assert (cause, score) == ("", pytest.approx(expected, abs=1e-3))
        else:
            assert score == 0 and cause.startswith("no ratio" if expected is None else "refused")
    assert validation.without_ratio().sum(axis=1).to_dict() == {
        "refused: the enrolment cannot be used": 8,
        "refused: the test cannot be used": 6,
        "refused: the test has too little speech": 2,
        "no ratio: the test has too low a sampling rate": 2,
    }
    with_ratio = trials[trials["cause"] == ""]
    bits = np.log2(1 + np.exp(np.where(with_ratio["target"], -1, 1) * with_ratio["score"]))
    cllr = bits.groupby(with_ratio["target"]).mean().mean()
    assert validation.answered.cllr == pytest.approx(cllr, abs=1e-5) == validation.settings["with_ratio"]["cllr"]
    assert validation.own_tables()[0].rows[1]["Cllr"].startswith(f"{cllr:.3f}")
    assert "18 of the 24 trials (75.0 %) get no ratio" in repr(validation)


def test_a_trial_list_is_honoured_with_its_unusable_recordings(local, people, manifest, tmp_path):
    table = people[40:].replace({people["path"][41]: "gone.wav"})
    pairs = [(a, b) for a in table["segment"][::4] for b in table["segment"][1::4]]
    (tmp_path / "trials").write_text("".join(f"{a} {b}\n" for a, b in pairs))
    validation = local.validate(manifest(table), trials=tmp_path / "trials")
    trials = validation.trials()
    assert sorted(zip(trials["model"], trials["test"], strict=True)) == pairs
    assert validation.without_ratio().loc["refused: the test cannot be used"].tolist() == [1, 5]
    rates, different = validation.misleading(), trials[~trials["target"]]
    assert rates["nontargets"][1] == (different["score"] > 0).sum() / 30
    assert rates["nontargets_with_ratio"][1] == (different["score"][different["cause"] == ""] > 0).mean() > 0


def test_a_corpus_whose_files_are_all_missing_or_silent_is_refused(trained, local, people, manifest, tmp_path):
    silent = people[40:].assign(path=people["segment"] + ".flac")
    for n, path in enumerate(silent["path"]):
        soundfile.write(tmp_path / path, np.zeros(16000 + n), 16000)
    for system in (trained, local):
        with pytest.raises(InputError, match=r"No trial of people\.csv can be scored: p10-0 "):
            system.validate(manifest(silent))
        with pytest.raises(InputError, match=r"No file that .* lists was found, such as .*p10-0"):
            system.validate(manifest(people[40:].assign(path=people["segment"] + ".wav")))


def test_speakers_who_calibrated_are_left_out_by_their_audio_or_their_names(local, people, manifest, tmp_path):
    def judged(table, **options):
        return set(local.validate(manifest(table), **options).result.trials.model_speakers)

    others = set(people["speaker"][40:])
    assert judged(people.assign(speaker=people["speaker"].str.replace("p0", "renamed"))) == others
    assert judged(people, test_condition="g711,snr=10") == others
    namesakes = people[40:].replace({"p10": "P00", "p11": "p02"})  # the second is of the other sex
    with pytest.warns(InputWarning, match=r"calibrated on speakers with the names of 1 in people.csv \(P00\)"):
        assert judged(namesakes) == others - {"p10", "p11"} | {"p02"}
    assert "P00" in judged(namesakes, distinct_names=True)
    with pytest.raises(InputError, match="other trials or conditions"):
        judged(people[:32])
    with pytest.raises(InputError, match="other trials or conditions"):
        judged(people[:40], test_condition="seconds=3")


def test_other_recordings_of_training_speakers_neither_calibrate_nor_are_judged(trained, people, manifest):
    table = people.replace({"p00": "sim000", "p01": "sim001"})
    assert sum(trained.recalibrated(manifest(table)).conditions.speakers.values()) == 14
    assert len(trained.validate(manifest(table), folds=4).result.units) == 14


def test_folds_judge_every_trial_by_a_calibration_without_its_speakers(trained, local, people, manifest, monkeypatch):
    calls, rules = [], population_module.Population.rules
    monkeypatch.setattr(
        population_module.Population,
        "rules",
        lambda self, without: calls.append(set(self.speakers(without))) or rules(self, without),
    )
    validation = trained.validate(manifest(people[:40]), folds=5)
    monkeypatch.undo()
    trials = validation.trials()
    assert (validation.result.targets, validation.result.nontargets) == (10 * 12, 10 * 4 * 16)
    assert len(calls) == 10 and {len(each) for each in calls} == {4}
    paths = people.set_index("segment")["path"]
    for _, trial in trials[(trials["cause"] == "") & ~trials["target"]][::200].iterrows():
        apart = [each for each in calls if {trial["model_speaker"], trial["test_speaker"]} <= each]
        systems = (trained.recalibrated(manifest(people[:40][~people["speaker"][:40].isin(each)])) for each in apart)
        expected = [answer(each, [paths[trial["model"]]], paths[trial["test"]]) for each in systems]
        assert pytest.approx(trial["score"], abs=1e-3) in expected
    again = local.validate(manifest(people[:40]), folds=5)
    assert again.settings["calibration"] == "by folds" and np.array_equal(again.result.scores, trials["score"])


def test_notes_and_counts_are_of_what_was_judged(trained, people, manifest):
    table = people[people["segment"].str[-1] < "2"]
    path = manifest(table.assign(sex="", session=""))
    validation, fitted = trained.validate(path, folds=4), trained.recalibrated(path).conditions
    assert (fitted.targets, fitted.nontargets) == (validation.result.targets, validation.result.nontargets) == (32, 960)
    notes = " ".join(validation.notes)
    assert "sex of 16 evaluation speakers" in notes and "of 32 of the 32 evaluation" in notes
    two = manifest(table.assign(sex=table["sex"].where(table["speaker"] > "p01", "")))
    assert "sex of 2 evaluation speakers" in " ".join(trained.validate(two, folds=4).notes)


def test_background_speakers_calibrate_and_are_not_judged(trained, people, manifest):
    table = people.assign(role=np.where(people.index < 40, "background", "evaluation"))
    assert set(trained.validate(manifest(table)).result.units.names) == set(people["speaker"][40:])


def test_each_side_is_held_to_its_own_conditions(trained, people, manifest, tmp_path):
    path = manifest(people[:40])
    system = TrainedSystem.load(trained.recalibrated(path, test_condition="g711").save(tmp_path / "phone.npz"))
    corpus = load_corpus(manifest(people[40:], "rest.csv"), test_condition="g711", needs_background=False)
    studio, calls = corpus.sounds[4:], [tmp_path / "a.wav", tmp_path / "b.wav"]
    for row, call in enumerate(calls):
        soundfile.write(call, as_tested(corpus, 4 + row, 8000), 8000, "ALAW")
    soundfile.write(tmp_path / "wide.wav", as_tested(corpus, 5, 16000) / 4, 16000)
    for call in (calls[1], tmp_path / "wide.wav"):
        assert system.verify(system.enrol(studio[0]), call).mismatches == ()
    assert "highest frequencies" in repr(system.verify(system.enrol(studio[0]), studio[1]))
    assert "sampled at 8,000 Hz" in repr(system.verify(system.enrol(calls[0]), calls[1]))
    assert "G.711" in str(system.conditions) and system.validate(path, folds=4).settings["test_condition"] == "g711"


def test_a_calibration_that_is_of_no_use_says_so(trained, people, manifest, tmp_path):
    (tmp_path / "trials").write_text("p00-0 p00-1\np00-0 p01-1\n")
    with pytest.warns(InputWarning, match="Cllr of 1.00 on its own trials"):
        system = trained.recalibrated(manifest(people), trials=tmp_path / "trials")
    assert "no better than always answering 1" in repr(
        system.verify(system.enrol(people["path"][60]), people["path"][61])
    )


def test_a_system_of_format_1_is_validated_unless_its_population_is_unknown(people, manifest):
    old = TrainedSystem.load(Path(__file__).parent / "format-1/system.npz")
    assert old.validate(manifest(people[:24]), folds=4).result.targets == 6 * 12
    with pytest.raises(InputError, match="kept no record"):
        replace(old, population=old.background.of([])).validate(manifest(people))


def test_the_command_writes_a_results_folder_that_its_own_command_repeats(spkbench, local, people, manifest, tmp_path):
    system, out = local.save(tmp_path / "local.npz"), tmp_path / "out"
    run = spkbench("validate", system, manifest(people[40:]), "--test-condition", "snr=30", "--out", out)
    assert run.exit_code == 0 and "Misleading evidence" in run.output
    saved, page = Comparison.load(out), (out / "report.html").read_text()
    assert saved[0].calibrated and saved.settings["test_condition"] == "snr=30,noise=pink"
    assert "<h1>Validation of likelihood ratios" in page and "Questioned side put through" in page
    assert "test_condition" not in page and page.count('<th scope="row">') < 10
    assert "Tippett plot" in page and "Bayes error" in page
    assert {"cllr_low", "min_dcf_high"} <= set(pd.read_csv(out / "results.csv"))
    assert spkbench(*shlex.split(saved.settings["command"])[1:], "--out", tmp_path / "again").exit_code == 0
    assert np.array_equal(Comparison.load(tmp_path / "again")[0].scores, saved[0].scores)


def test_a_population_is_calibrated_once_for_each_set_of_speakers(
    spkbench, trained, people, manifest, tmp_path, monkeypatch
):
    fits, fit = [], population_module.Calibrator.fit
    monkeypatch.setattr(population_module.Calibrator, "fit", lambda *given: fits.append(1) or fit(*given))
    system, speaker = trained.save(tmp_path / "s.npz"), trained.enrol(people["path"][60]).save(tmp_path / "k.npz")
    folder = tmp_path / "flat"
    folder.mkdir()
    for path in people["path"][:40]:
        shutil.copy(path, folder)
    options = ["--population", folder, "--pattern", "{speaker}-{session}", "--json"]
    run = spkbench("verify", system, speaker, *people["path"][[61, 0, 62]], *options)
    counts = [json.loads(line)["conditions"]["speakers"] for line in run.stdout.splitlines()]
    assert counts == [{"": 10}, {"": 9}, {"": 10}] and len(fits) == 2 and "a woman with a man" in run.stdout
    assert "needs a population" in spkbench("verify", system, speaker, people["path"][61], *options[2:]).output


def test_the_case_report_warns_where_the_validation_does_not_support_the_ratio(trained, people, manifest):
    population = trained.prepare_population(manifest(people[:40]))
    one, two = (
        trained.report(trained.enrol(*people["path"][44 : 44 + n]), people["path"][47], population) for n in (1, 2)
    )
    assert "2 known recordings, and the validation's trials have 1." in repr(two) and "known rec" not in repr(one)
    for llr, outside in [(0.0, False), (one.validation.result.scores.max() + 0.1, True)]:
        assert ("outside those of" in repr(replace(one, verdict=replace(one.verdict, llr=llr)))) == outside


def test_the_case_report_holds_what_repeats_it(spkbench, trained, people, manifest, shared, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    system, speaker = trained.save("s.npz"), trained.enrol(people["path"][0]).save(tmp_path / "k.npz")
    test, page = Path(shutil.copy(people["path"][1], tmp_path / "R&D 'q'.wav")), tmp_path / "case.html"
    options = ["--population", manifest(people), "--report", page, "--json"]
    verdict = json.loads(spkbench("verify", system, speaker, test, *options).stdout)
    text = page.read_text()
    assert verdict["llr"] == json.loads(spkbench("verify", system, speaker, test, *options[:2], "--json").stdout)["llr"]
    assert f"ratio {verdict['llr'] / np.log(10):+.2f}" in text and "This case" in text and "of 15 speakers" in text
    for path in (test, people["path"][0], system, speaker, options[1]):
        assert hashlib.sha256(Path(path).read_bytes()).hexdigest() in text
    assert "R&D" not in text and "<script" not in text and "trained on 18 speakers" in text
    for words in (
        "16 kinds of sound",
        "nuisance attribute",
        "cosine similarity",
        "score normalisation",
        "theirs (1): p00",
    ):
        assert words in text
    assert "A further step" not in text
    monkeypatch.chdir(shared)
    printed = shlex.split(
        html.unescape(re.search("<code>spkbench (verify .*?)</code>", re.sub("</?span>", "", text))[1])
    )
    assert json.loads(spkbench(*printed).stdout)["llr"] == verdict["llr"] and page.read_text() == text

    monkeypatch.chdir(tmp_path)
    narrow = tmp_path / "narrow.wav"
    soundfile.write(narrow, soundfile.read(test)[0][::2], 8000)
    assert "exists" in spkbench("verify", system, speaker, narrow, *options).output and page.read_text() == text
    assert spkbench("verify", system, speaker, narrow, *options, "--overwrite").exit_code == 0
    text = page.read_text()
    assert "No likelihood ratio can be given" in text and "8,000 Hz" in text and "This case" not in text
