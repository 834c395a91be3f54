import itertools

import numpy as np
import pytest
import soundfile


@pytest.fixture
def noise():
    """Writes a file of noise that no other call gives, and returns its samples."""
    seeds = itertools.count()

    def write(path, seconds=0.1, rate=16000, channels=1, **options):
        samples = np.random.default_rng(next(seeds)).integers(-9000, 9000, (round(seconds * rate), channels), np.int16)
        path.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(path, samples, rate, **options)
        return samples / np.float32(32768)

    return write


@pytest.fixture
def root(tmp_path, noise):
    """Folders s0 to s7, each with sessions a and b of two files. Even speakers are female."""
    folder = tmp_path / "corpus"
    for speaker, session, take in itertools.product(range(8), "ab", (1, 2)):
        noise(folder / f"s{speaker}" / session / f"s{speaker}{session}{take}.wav")
    (folder / "spk2gender").write_text("".join(f"s{speaker} {'fm'[speaker % 2]}\n" for speaker in range(8)))
    return folder


@pytest.fixture
def rows(root):
    """The files of `root` as (path, speaker, session, sex)."""
    paths = sorted(path.relative_to(root) for path in root.rglob("*.wav"))
    return [(path.as_posix(), *path.parts[:2], "fm"[int(path.parts[0][1]) % 2]) for path in paths]


@pytest.fixture
def write(root):
    """Writes lines, or rows of cells, to a file in `root`."""

    def write(name, lines, separator=",", **options):
        path = root / name
        path.parent.mkdir(exist_ok=True)
        text = "".join((line if isinstance(line, str) else separator.join(map(str, line))) + "\n" for line in lines)
        path.write_text(text, **{"encoding": "utf-8", **options})
        return path

    return write


@pytest.fixture
def protocol():
    """A split by its audio alone: the background's keys, and each trial's keys and label."""

    def protocol(corpus, split=None):
        split, keys = split or corpus.evaluation(), [sound.key for sound in corpus.sounds]
        trials = zip(split.trials.model_rows, split.trials.test_rows, split.trials.target, strict=True)
        return sorted(keys[row] for row in split.background), sorted(
            (sorted(keys[row] for row in split.models[model]), keys[split.tests[test]], bool(target))
            for model, test, target in trials
        )

    return protocol
