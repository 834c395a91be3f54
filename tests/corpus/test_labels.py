import pytest

from spkbench.corpus import corpus_from_labels
from spkbench.errors import InputError

IDS = [f"s{speaker}/{session}/{take}.wav" for take in (2, 1) for speaker in range(6) for session in "ab"]


def test_ids_give_speakers_and_sessions():
    corpus = corpus_from_labels(IDS)
    table = corpus.segments
    assert [IDS[row] for row in table["row"]] == table["segment"].tolist()
    assert (table["speaker"] + "/" + table["session"] == table["segment"].str[:4]).all()
    assert (corpus.sounds, corpus.evaluation().trials.target.sum()) == ((), 3 * 8)
    assert corpus_from_labels(IDS[::-1]).segments["role"].equals(table["role"])


def test_labels_from_a_manifest_a_kaldi_directory_or_utt2spk(write):
    ids = [f"{number:03}" for number in range(24)]
    pairs = [(name, f"p{int(name) % 6}") for name in reversed(ids)]
    utt2spk = write("data/utt2spk", pairs, " ")
    write("data/wav.scp", [f"{name} anything at all |" for name in ids])
    by_path = write("b.tsv", [("path", "speaker"), *((f"audio/{name}.wav", who) for name, who in pairs)], "\t")
    for labels in (write("a.csv", [("ID", "Speaker"), *pairs]), by_path, utt2spk, utt2spk.parent):
        table = corpus_from_labels(ids, labels).segments
        assert table["speaker"].tolist() == [f"p{row % 6}" for row in table["row"]]
    assert corpus_from_labels([*ids, "extra"], utt2spk).left_out.to_numpy().tolist() == [
        ["extra", "has no label in utt2spk"]
    ]
    with pytest.raises(InputError, match="x has no label"):
        corpus_from_labels([*ids, "x", "y"], utt2spk)


def test_a_second_set_is_the_background():
    corpus = corpus_from_labels(IDS, background_ids=IDS[:8])
    split = corpus.evaluation()
    assert sorted(corpus.segments["row"][split.background]) == list(range(24, 32))
    assert (len(split.tests), corpus.segments["speaker"].nunique()) == (24, 10)


def test_a_key_alone_can_label_vectors(write):
    key = write("trials", ["1 u v", "1 v w", "0 u x", "1 x y"])
    split = corpus_from_labels(list("uvwxyz"), trials=key).evaluation()
    assert (split.trials.target.tolist(), len(split.background)) == ([True, True, False, True], 0)
    assert list(split.trials.test_speakers) == ["u", "u", "x", "x"]


def test_ids_that_say_too_little_are_refused():
    with pytest.raises(InputError, match=r"such as u1.*manifest or an utt2spk"):
        corpus_from_labels([*IDS, "u1"])
    with pytest.raises(InputError, match="More than one vector has the id s0/a/2"):
        corpus_from_labels([*IDS, IDS[0]])
