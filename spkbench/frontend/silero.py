"""Voice detection by Silero VAD, a small recurrent network that runs in onnxruntime."""

from collections.abc import Iterable
from functools import lru_cache
from itertools import chain

import numpy as np

from spkbench.errors import InputError
from spkbench.frontend.mfcc import whole_windows
from spkbench.frontend.sounds import spans
from spkbench.runtime.models import ModelFile
from spkbench.runtime.resampling import resample

_STEP_SECONDS = 0.032
# These are the defaults of Silero's own `get_speech_timestamps`, to the nearest step.
_ONSET, _OFFSET = 0.5, 0.35
_SHORTEST_PAUSE, _SHORTEST_SPEECH, _PADDING = 4, 8, 1


def not_speech(model: ModelFile, blocks: Iterable[np.ndarray], rate: int) -> np.ndarray:
    """(K, 2) the start and stop in seconds of all that is not speech, pauses included."""
    probabilities = speech_probabilities(model, blocks, rate)
    speech = np.zeros(len(probabilities), bool)
    for start, stop in spans(probabilities >= _OFFSET):
        speech[start:stop] = np.logical_or.accumulate(probabilities[start:stop] >= _ONSET)
    for start, stop in spans(~speech):
        speech[start:stop] = start > 0 and stop < len(speech) and stop - start < _SHORTEST_PAUSE
    other = np.ones(len(speech) + 1, bool)  # the last stands for the samples that fill no window
    for start, stop in spans(speech):
        if stop - start >= _SHORTEST_SPEECH:
            other[max(start - _PADDING, 0) : stop + _PADDING] = False
    return spans(other) * _STEP_SECONDS


def speech_probabilities(model: ModelFile, blocks: Iterable[np.ndarray], rate: int) -> np.ndarray:
    """(T,) for consecutive windows of 32 ms."""
    working_rate = 16000 if rate > 8000 else 8000
    step, session, probabilities = round(_STEP_SECONDS * working_rate), model.session, []
    window = step + step // 8  # each begins with the end of the one before
    feed = {"state": np.zeros((2, 1, 128), np.float32), "sr": np.array(working_rate, np.int64)}
    padded = chain([np.zeros(window - step, np.float32)], resample(blocks, rate, working_rate))
    for samples in whole_windows(padded, window, step):
        for start in range(0, len(samples) - window + 1, step):
            feed["input"] = samples[None, start : start + window]
            probability, feed["state"] = session.run(None, feed)
            probabilities.append(probability.item())
    return np.array(probabilities)


@lru_cache(maxsize=4)
def check_detector(model: ModelFile) -> None:
    """Refuses any model but Silero VAD, from version 5 on."""
    inputs = model.session.get_inputs()
    if sorted(each.name for each in inputs) != ["input", "sr", "state"]:
        takes = ", ".join(f"{each.name} {each.shape}" for each in inputs)
        is_encoder = len(inputs) == 1 and len(inputs[0].shape) == 3
        raise InputError(
            f"{model.name} is not Silero VAD of version 5 or later: it takes {takes}, not input, state and sr."
            + (" It may be a speaker encoder, which is given as --system encoder:MODEL+cosine." if is_encoder else "")
        )
    try:
        speech_probabilities(model, [np.zeros(1600, np.float32)], 16000)
    except Exception as error:  # onnxruntime's errors share no base class
        raise InputError(f"{model.name} does not run as Silero VAD does ({str(error).strip()[:300]}).") from error
