import numpy as np
import pytest
import soundfile
import soxr

from spkbench import InputError, Study
from spkbench.corpus import read_samples
from spkbench.corpus.audio.synthesis import RATE, speak
from spkbench.corpus.simulated import simulate
from spkbench.explore.voices import PeopleExplorer, Recorder, VoiceExplorer, Voices
from spkbench.notebook import display, show


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """It has a cache of its own, since tests that run meanwhile write to the usual one."""
    corpus = simulate(background_speakers=12, evaluation_speakers=8, segment_seconds=3, takes=1)
    return Study(corpus, components=8, cache=tmp_path_factory.mktemp("cache"))


def saved(path, samples, rate=RATE):
    soundfile.write(path, samples, rate, "FLOAT")
    return path


def test_one_recording_gets_the_supervector_that_the_study_would_give_it_and_leaves_no_trace(study, tmp_path):
    expected, held = study.statistics.supervectors(), study.cache.usage()
    file = saved(tmp_path / "me.wav", read_samples(study.corpus.sounds[-1], RATE))
    explorer = VoiceExplorer(Voices(study, file)).wait()
    figure = explorer.panels["supervector"].figure
    centred = expected[-1] - expected[study.corpus.rows("background")].mean(axis=0)
    assert figure.data[0].z == pytest.approx(centred.T, abs=1e-3)
    assert figure.layout.title.subtitle.text == "background borrowed from simulated voices"
    assert all(panel.figure.data for name, panel in explorer.panels.items() if name != "clip")
    assert study.cache.usage() == held
    explorer.voices.forget()
    assert {panel.content for panel in explorer.wait().panels.values()} == {""}


def test_people_are_compared_on_equal_speech_as_their_recordings_arrive(study, tmp_path):
    voices = Voices(study)
    people, steps = PeopleExplorer(voices).wait(), VoiceExplorer(voices).wait()
    assert "two or more" in people.panels["distances"].content
    for person, speaker, take, seconds in (
        ("Ann", 50, 0, 20),
        ("Bo", 51, 0, 20),
        ("ann", 50, 1, 40),
        ("Bo", 51, 1, 20),
    ):
        voices.add(saved(tmp_path / "take.wav", speak(0, speaker, 0, take, float(seconds))), person)
    figure = people.wait().panels["distances"].figure
    assert (
        figure.layout.xaxis.ticktext == ("Ann 1", "Bo 1", "Ann 2", "Bo 2") and steps.wait().settings["name"] == "Bo 2"
    )
    distances, same = figure.data[0].z, np.add.outer(range(4), range(4)) % 2 == 0
    assert 0 < distances[same].min() <= distances[same].max() < distances[~same].min()
    assert "4 of 4 recordings are nearest" in people.panels["nearest"].content


def test_one_take_can_be_forgotten_and_long_names_stay_apart(study, tmp_path):
    people = [f"{name} at the second interview" for name in ("Ann", "Bo", "Cy")] + [
        f"recording of {n} made on Monday" for n in "XY"
    ]
    voices = Voices(
        study, {each: saved(tmp_path / f"{n}.wav", speak(0, n, 0, 0, 3.0)) for n, each in enumerate(people)}
    )
    compared, steps = PeopleExplorer(voices), VoiceExplorer(voices)
    voices.forget(f"{people[1]} 1")
    labels = compared.wait().panels["distances"].figure.layout.yaxis.ticktext
    assert len(set(labels)) == 4 and labels[1].startswith("Cy at")
    assert len(set(steps.wait().panels["supervector"].figure.layout.yaxis3.ticktext)) == 4


@pytest.mark.parametrize("keep", [False, True])
def test_a_notebook_gets_no_voice_and_no_name_unless_asked(study, tmp_path, monkeypatch, keep):
    outputs = []
    monkeypatch.setattr(display, "display", lambda bundle, **_: outputs.append(bundle))
    files = [saved(tmp_path / f"{take}.wav", speak(0, 50, 0, take, 3.0)) for take in range(2)]
    voices = Voices(study, {"Zebedee": files}, keep)
    show(VoiceExplorer(voices), PeopleExplorer(voices))
    assert [trace in repr(outputs) for trace in ("Zebedee", "audio/mpeg", "heatmap")] == [keep] * 3


def test_the_recorder_joins_an_uploads_parts_and_says_what_is_wrong_with_a_file(study, tmp_path):
    voices, said, speech = Voices(study), [], speak(0, 50, 0, 0, 3.0)
    recorder = Recorder(voices)
    recorder.send = said.append

    def upload(content):
        for start in range(0, len(content), 50_000):
            recorder._handle_custom_msg({"kind": "part", "start": start}, [memoryview(content[start : start + 50_000])])
        recorder._handle_custom_msg({"kind": "end", "name": "my file.wav", "person": ""}, [])
        return said[-1]["text"]

    def wav(*arguments):
        return saved(tmp_path / "a.wav", *arguments).read_bytes()

    stereo = wav(soxr.resample(np.column_stack([speech, speech[::-1]]), RATE, 44100), 44100)
    assert upload(stereo).startswith("Added my file 1") and voices.named["my file 1"].remarks == ("channel 1 only",)
    assert upload(stereo) == "my file.wav is already here, as my file 1."
    assert upload(b"a letter").startswith("my file.wav is not audio") and upload(b"").startswith("my file.wav is empty")
    assert '"telephone": True' in upload(wav(speech[::2], 8000))
    assert "at least 0.5 s" in upload(wav(speech[8000:12000]))
    assert len(voices.named) == 1
    assert upload(wav(np.column_stack([0 * speech, speech]))).startswith("Added my file 2")
    assert voices.named["my file 2"].remarks == ("channel 2 only",)
    ringback = 0.2 * np.sin(2 * np.pi * 425 * np.arange(2 * RATE) / RATE)
    assert "2.0 s of other sounds left out, and at least" in upload(wav(ringback))
    assert upload(wav(np.concatenate([ringback, speech]))).startswith("Added my file 3")
    assert voices.named["my file 3"].seconds == pytest.approx(voices.named["my file 2"].seconds, abs=0.2)
    with pytest.raises(InputError, match=r"missing\.wav does not exist"):
        Voices(study, "missing.wav")
