import base64

import numpy as np
import pytest
import soundfile

from benchmarks.copies import ALTERATIONS, altered_signatures
from spkbench.corpus import read_samples
from spkbench.corpus.audio.synthesis import speak
from spkbench.frontend.signature import shared_audio, signature

RATE = 16000


def read(paths):
    return [soundfile.read(path, dtype="float32")[0] for path in paths]


def pairs(clips):
    return shared_audio([signature([clip], RATE) for clip in clips])[:, :2].tolist()


@pytest.fixture(scope="module")
def speech(shared):
    return np.concatenate(read(sorted((shared / "speech/dev-clean/1272/128104").iterdir())[:4]))


@pytest.mark.parametrize("alteration", ALTERATIONS)
def test_altered_copies_of_short_clips_are_found(shared, alteration):
    clips = read(sorted((shared / "emotions/clips").iterdir())[::750])
    originals = [signature([clip], RATE) for clip in clips]
    found = shared_audio(originals + altered_signatures(clips, alteration))
    assert (found[:, 1] - found[:, 0] == 10).all()
    assert len(set(found[:, 0])) >= (7 if alteration == "the second half" else 10)


def test_a_second_of_speech_is_found_with_its_place(speech):
    starts = np.arange(1, 20, 2) * RATE + 123
    found = shared_audio([signature([clip], RATE) for clip in (speech, *(speech[s : s + RATE] for s in starts))])
    assert len(found) >= 9 and (found[:, 0] == 0).all()
    np.testing.assert_allclose(-found[:, 4], starts[found[:, 1] - 1] / 16, atol=10)


def test_takes_of_one_sentence_differ_but_the_corpus_holds_copies(shared):
    paths = sorted((shared / "emotions/clips").glob("1017_*"))
    names = [[paths[row].stem for row in pair] for pair in pairs(read(paths))]
    # The second pair is the same bytes. The first is one take cut twice: its waveforms correlate at 0.98.
    assert names == [["1017_IWL_ANG_XX", "1017_IWL_FEA_XX"], ["1017_IWW_ANG_XX", "1017_IWW_FEA_XX"]]


def test_simulated_voices_share_nothing(voices):
    assert pairs([read_samples(sound, RATE) for sound in voices.sounds]) == []


def test_blocks_change_nothing_and_the_signature_is_small(speech):
    whole = signature([speech], RATE)
    np.testing.assert_array_equal(signature(np.array_split(speech, 7), RATE), whole)
    assert 0 < whole.nbytes < 150 * len(speech) / RATE


def test_beeps_silence_and_scraps_match_nothing():
    times = np.arange(5 * RATE) / RATE
    beeps = np.sin(2 * np.pi * 425 * times) * np.sin(np.pi * times).clip(0) ** 2
    odd = [beeps, beeps[4000:] / 2, np.zeros(RATE), np.zeros(RATE), np.ones(3), np.empty(0), np.full(RATE, np.nan)]
    assert pairs(odd) == pairs([]) == []


def test_many_copies_and_loops_give_few_rows(speech):
    clip = speech[: 3 * RATE]
    assert 299 <= len(shared_audio([signature([clip], RATE)] * 300)) < 3 * 300
    assert 0 < len(pairs([np.tile(clip, 100)])) < 100


@pytest.mark.parametrize("decibels", [20, 10])
def test_a_mains_buzz_does_not_make_recordings_alike(shared, decibels):
    random, times = np.random.default_rng(0), np.arange(4 * RATE) / RATE
    buzz = sum(np.cos(2 * np.pi * 50 * n * times + random.uniform(0, 7)) / n**0.5 for n in range(1, 40))
    clips = [soundfile.read(path, 3 * RATE)[0] for path in sorted((shared / "speech/dev-other").rglob("*.opus"))[::8]]
    gain = 10 ** (-decibels / 20) / buzz.std()
    clips = [clip + gain * clip.std() * buzz[random.integers(RATE) :][: len(clip)] for clip in clips]
    assert pairs([*clips, clips[0][160:]]) == [[0, len(clips)]]


def test_a_signature_in_a_saved_system_still_finds_its_audio():
    """Two anchors of a simulated voice. If this fails, stored signatures need a new format version."""
    stored = "iwEAAJPzH+FWXM03jvl52ifxXYJ8ThGa7FMejUIheHxeEI3hNQIAAG4erwbui4bJmLOYBd0HI1XRvm54iOx0dOmfC6Ol7lMe"
    signatures = [np.frombuffer(base64.b64decode(stored), "<u4"), signature([speak(0, 0, 0, 0, 2.0)], RATE)]
    assert shared_audio(signatures)[:, :2].tolist() == [[0, 1]]
