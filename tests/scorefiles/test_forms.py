import gzip
import tracemalloc

import numpy as np
import pytest

from spkbench.corpus.tables import text as text_files
from spkbench.results import Comparison
from spkbench.scorefiles import read_scores

# Claimed speaker, real speaker and score. The EER is 25 %, and 007 is not 7.
TRIALS = [("007", "007", 0.9), ("007", "7", 0.7), ("7", "7", 0.8), ("7", "NA", 0.2), ("NA", "NA", 0.3)]
TRIALS += [("NA", "007", 0.1), ("NA", "7", -0.5)]


def lines(form, header=""):
    rows = []
    for number, (claimed, real, score) in enumerate(TRIALS):
        same = claimed == real
        fields = {"m": f"m{claimed}", "t": f"t{number}", "s": score, "c": claimed, "r": real, "n": number + 2}
        fields |= {"word": "target" if same else "nontarget", "bit": int(same), "sign": 2 * same - 1, "bool": same}
        rows.append(form.format(**fields, wrong=int(not same), comma=str(score).replace(".", ",")) + "\n")
    return header + "".join(rows)


SCORES, KEY = lines("{m} {t} {s}"), lines("{m} {t} {word}")


def is_right(answer):
    return (answer["targets"], answer["nontargets"], answer["eer_percent"]) == (3, 4, pytest.approx(25))


@pytest.mark.parametrize(
    "text",
    [
        lines("{c} {r} {t} {s}"),
        lines("{c} {m} {r} {t} {s}"),
        lines("{sign} {s}"),
        lines("{s} {word}"),
        lines("{bit:.18e} {s:.18e}", "# label score\n"),
        lines("{s:.18e},{sign:.18e}"),
        lines("{bit},{s}"),
        lines("{m} {t} {s} {word}"),
        lines("{m} {t} {bit} {s}"),
        lines("{bit} {m} {t} {s}"),
        lines("{m}\t{t}  {comma} {word} "),
        lines("{m} x;{t};{comma};{bool};;", "\ufeffMy results 2024;;;;;\n;;;;;\nModel;Test ID;Score;Target;;\n")
        + ";;;;;\n",
        lines('{n},"{comma}",{wrong},{bit}', ",LLR,decision,label\n").replace("\n", "\r\n"),
        lines('"{n}" "{m}" {s} {bool}', '"model" "score" "target"\n'),
        lines("{m}, {t}, {s}, {word}\n", "# model, test, score, label\n"),
        lines("{bit},{s}", "label,ecapa\n"),
        lines("{m} {t} {s} {word}", "My first test run\n"),
        lines("{r},{c},{s}", "probe_subject_id,bio_ref_subject_id,score\n"),
        gzip.compress(lines("{bit} {s}").encode(), mtime=0),
        lines("é{m}\t{t}\t{s}\t{word}\r", "model\ttest\tscore\tlabel\r\n").encode("utf-16"),
        gzip.compress(lines("{bit} {s}", "\ufeff").encode("utf-16-be"), mtime=0),
    ],
)
def test_labelled_forms(score, text):
    assert is_right(score.json("s", s=text))


@pytest.mark.parametrize(
    ("scores", "key"),
    [
        (SCORES, KEY),
        (lines("{s} {m} {t}"), lines("{bit} {m} {t}")),
        (lines("M {m} {wrong} {t} {s}"), KEY),
        (lines("{c} {n} {s}"), lines("{c} {n} {bit}")),
        (lines("{t} {s}"), lines("{t} {word}")),
        (SCORES + SCORES, lines("{m} {t} {word} phone")),
        (lines("{m},{t},{s}", "wav_a,wav_b,score\n"), lines("{bit},{m},{t}", "label,wav_a,wav_b\n")),
        (
            lines("m\tx\t{t}\t{s}", "modelid\tsegmentid\tside\tLLR\n"),
            lines("m\tx\t{t}\t{word}\tY", "modelid\tsegmentid\tside\ttargettype\tphone_num_match\n"),
        ),
    ],
)
def test_keys_are_joined_by_name(score, scores, key):
    *first, last = scores.splitlines(keepends=True)
    assert is_right(score.json("s", "--key", "k", s="".join([first[0], last, *first[:0:-1]]), k=key))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty: 0 trials read"),
        ("model test score\n", "empty: 0 trials read"),
        (SCORES, "Give --key"),
        (lines("M {m} {bit} {t} {s}"), "Give --key"),
        (lines("{bit} {s} {s}"), "score may be column 2 or column 3"),
        (lines("{bit} {wrong} {s} {t}"), "label may be column 1 or column 2"),
        ("0 0 a 0.5\n0 2 b 0.1\n1 1 c 0.7\n1 3 d 0.2\n", "labels, or names in bob's form"),
        (lines("{bit},{s},{s}", "label,a,b\n"), "which column is the score"),
        (lines("{bit},{wrong},{s}", "label,target,score\n"), "both label and target"),
        (lines("{bit} {s}") + "-1 0.5\n", "both 0 and -1"),
        (lines("{word} {s}") + "unsure 0.5\n", "line 8: 'unsure' is not a label"),
        (lines("{word} {s}") + "\ntarget 1_0\n", "line 9: '1_0' is not a number"),
        (lines("{word} {s}") + "target 1 2\n", "line 8 has 3 cells where the others have 2"),
        (lines("{word} {s}") + "target 1 2 3\n", "line 8 has 4 cells"),
        (lines("{word} {s}") + "target -inf\n", "1 of 8 trials"),
        (lines("{m},{t},{s},{bit}") + ",t,1,1\n", "line 8, has no model"),
        (lines("{m} {t} {s} {bit}") + '"a b 1 1\nc" d 1 0\n', "line 8, opens a quote"),
        ("1;1,234\n0;999\n", "decimals or thousands"),
        (lines("{bit} {s}").encode("utf-16-le"), "not UTF-8"),
        (lines("é {t} {bit} {s}").encode("latin-1"), "not UTF-8"),
        (gzip.compress(SCORES.encode(), mtime=0)[:-9], "not a whole gzip"),
        ("0.5 " * 30_000, "the limit is 1,000"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_faults_are_named(score, text, cause):
    assert cause in score.error("s", s=text)


@pytest.mark.parametrize(
    ("scores", "key", "cause"),
    [
        (
            SCORES,
            lines("{m} {t} target"),
            "7 scores were read from s, and 7 matched a label: 7 target and 0 non-target",
        ),
        (SCORES, lines("{m} {t}.wav {word}"), "7 scores were read from s and 7 trials from k, and 0 matched"),
        (SCORES, KEY + "m7 t0 nontarget\n", "1 of 8 trials (0 target, 1 non-target) have no score"),
        (SCORES + "m7 t2 0.1\n", KEY, "line 3 (m7 t2) and line 8"),
        (SCORES, KEY + "m7 t2 nontarget\n", "another label"),
        (lines("{s}"), KEY, "never joined by position"),
        (KEY, SCORES, "no column holds labels"),
        (SCORES, "m7 t9 targte\n" + KEY, "line 1: 'targte' is not a label"),
        (SCORES, "model test label\nx y *target\n" + KEY, "line 2: '*target' is not a label"),
    ],
    ids=range(9),
)
def test_faults_of_a_join_are_named(score, scores, key, cause):
    assert cause in score.error("s", "--key", "k", s=scores, k=key)


def test_what_is_left_out_is_counted(score):
    answer = score.json("s", "--key", "k", "--skip-missing", s=SCORES + "x y 1\nx z 2\n", k=KEY + "m7 t0 nontarget\n")
    assert is_right(answer) and "2 of 9 scores" in answer["notes"][0] and "1 of 8 trials" in answer["notes"][1]


def test_named_columns_settle_what_is_ambiguous(score):
    answer = score.json("s", "--columns", "label,-,score,score", s=lines("{bit} {wrong} {s} {wrong}"))
    assert [system["eer_percent"] for system in answer["systems"]] == pytest.approx([25, 100])
    assert "choices are" in score.error("s", "--columns", "label,scor")
    assert "names 2 columns" in score.error("s", "--columns", "label,score")


def test_a_comma_in_a_list_of_scores_never_splits_a_number(score):
    files = ("--targets", "t", "--nontargets", "n")
    assert is_right(score.json(*files, t="0,9\n0,8\n0,3\n", n="score\n0,7\n0,2\n0,1\n0\n"))
    assert "'1,234.5' is not a number" in score.error(*files, t="1,234.5\n2,000.1\n")


def test_intervals_say_what_they_resample(score):
    assert score.json("s", s=lines("{bit} {s}"))["resampled"] == "trials"
    assert "inferred" in score.json("s", s=lines("{m} {t} {s} {bit}"))["resampled"]
    utt2spk = "".join(dict.fromkeys(lines("{m} {c}\n{t} {r}").splitlines(keepends=True)))
    assert score.json("s", "--speakers", "u", u=utt2spk)["resampled"] == "speakers"
    assert "no speaker for 7" in score.error("s", "--speakers", "u", u=lines("{m} {c}"))
    assert score.json("s", s=lines("{c}/a {r}/{t} {s} {bit}"))["resampled"] == "speakers"
    assert "inferred" in score.json("s", s=lines("x/{m} x/{t} {s} {bit}"))["resampled"]


def test_several_systems_share_one_report(score, tmp_path):
    files = {"a": SCORES, "b": lines("{bit}.5 {m} {t}"), "k": KEY}
    first, second = score.json("a", "b", "--key", "k", "--calibrated", "--out", "out", **files)["systems"]
    assert is_right(first) and second["eer_difference"] == pytest.approx(-25)
    assert "Tippett" in (tmp_path / "out/report.html").read_text()
    assert Comparison.load("out").settings["command"].startswith("spkbench score a b --key k --p-target 0.01")
    assert score.json("out")["systems"] == [first, second]
    assert score.json("out/scores.csv", "--calibrated")["systems"] == [first, second]
    assert "would replace" in score.error("out/scores.csv", "--out", "out")


def test_trials_without_names_come_back_from_a_saved_run(score):
    before = score.json("s", "--out", "out", s=lines("{bit} {s}"))
    assert (
        score.json("out/scores.csv") | {"reading": 0} == before | {"reading": 0} == score.json("out") | {"reading": 0}
    )


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_too_many_lines_are_refused(score, monkeypatch, pack):
    monkeypatch.setattr(text_files, "MOST_LINES", 6)
    assert "more than 6 lines" in score.error("s", s=pack(SCORES.encode()))


def test_tidy_and_untidy_blocks_agree_on_names_and_lines(score, tmp_path, monkeypatch):
    monkeypatch.setattr(text_files, "BLOCK", 300)
    names = ["é" * (n % 13) + str(n % 7) + "x" for n in range(400)]
    text = "".join(f"{name} t{n} {n}.5 {n % 2}" + (" \n" if n % 37 == 0 else "\n") for n, name in enumerate(names))
    assert "line 401" in score.error("s", s=text + "a b c 1\n")
    (tmp_path / "s").write_text(text)
    result = read_scores("s")[0]
    assert list(result.table().model) == names and len(result.trials.model_names) == 91
    assert np.array_equal(result.scores, np.arange(400) + 0.5)


def test_memory_follows_the_trials_and_not_models_times_tests(tmp_path, monkeypatch):
    monkeypatch.setattr(text_files, "BLOCK", 50_000)
    scores = np.random.default_rng(0).normal(size=17_777)
    rows = [(f"m{n} t{n}", value, n % 2) for n, value in enumerate(scores)]
    (tmp_path / "s").write_text("".join(f"{pair} {value}\n" for pair, value, _ in rows[::-1]))
    (tmp_path / "k").write_text("".join(f"{label} {pair}\n" for pair, _, label in rows))
    tracemalloc.start()
    result = read_scores(tmp_path / "s", tmp_path / "k")[0]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.array_equal(result.scores, scores) and peak < 1000 * len(scores)
