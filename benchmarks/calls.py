"""`python -m benchmarks.calls [EXPERIMENT]...`: find where the bottleneck paper's gain appears, and record it.

The design was fixed before any of it was run, and is not to be changed for the sake of a result. Every experiment has
three seeds. `strength` has the four folds of the verdicts; the others keep their corpus's own protocol.

The scale of strengths knows nothing of the reducers: at strength 1, `distance+zt` has about the paper's 15 % on the
development trials of LibriSpeech. That is half the amplitude of the channel that `augment` uses.
"""

import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import click
import numpy as np
import pandas as pd

from benchmarks import speech
from benchmarks.measure import HOME
from spkbench import Stage, Study, System
from spkbench.analysis.calls import RECORD, STRENGTHS, eer_by_strength, recorded_calls
from spkbench.corpus import Corpus, open_sound, read_samples
from spkbench.corpus.audio.degradation import Channel, Degradation
from spkbench.corpus.audio.samples import Samples

SHARED = HOME.parents[1] / "shared"
SEEDS, FOLDS = 3, 4
SMALL = ("pca:30", "pca:30,whiten", "lda:30", "gib:30")
LARGE = ("pca:110", "pca:110,whiten", "lda:100", "gib:104")
CODECS = ("g711", "gsm", "opus,kbps=8")
TALKERS = 6


class Opening(Stage):
    """The first seconds of each call, so that the trials and the number of calls stay as they are."""

    takes, gives = "audio", "audio"

    def __init__(self, seconds: int) -> None:
        self.seconds = seconds

    def transform(self, sounds: Sequence[Samples]) -> list[np.ndarray]:
        return [sound.samples()[: self.seconds * sound.rate] for sound in sounds]


class Unmet(Stage):
    """Treats the evaluated segments in a way that the background never meets."""

    takes, gives = "audio", "audio"

    def __init__(self, evaluated: Sequence[str]) -> None:
        self.evaluated = evaluated

    def transform(self, sounds: Sequence[Samples]) -> list[np.ndarray]:
        return [self.tested(each) if each.name in self.evaluated else self.background(each) for each in sounds]

    def background(self, sound: Samples) -> np.ndarray:
        return sound.samples()

    def tested(self, sound: Samples) -> np.ndarray:
        raise NotImplementedError


class Codecs(Unmet):
    """After its call, each evaluated segment goes through one of three real codecs."""

    def tested(self, sound: Samples) -> np.ndarray:
        codec = Degradation.parse("codec", CODECS[zlib.crc32(sound.name.encode()) % len(CODECS)])
        return np.concatenate(list(codec(sound)))


class Babble(Unmet):
    """Makes calls of strength 1 from plain audio. The evaluated ones have babble in place of their steady noise."""

    def background(self, sound: Samples, channel: str = "1") -> np.ndarray:
        return np.concatenate(list(Channel.parse(channel).call(0)(sound)))

    def tested(self, sound: Samples) -> np.ndarray:
        heard, talk = self.background(sound, "1:handset"), _talk(sound.rate)
        random = np.random.default_rng(zlib.crc32(sound.name.encode()))
        starts = random.integers(len(talk) - len(heard), size=TALKERS)
        babble = sum(talk[start : start + len(heard)] for start in starts)
        share = Channel(1).amounts["noise"] * 10 ** (-random.uniform(15, 40) / 20)
        return heard + babble * np.float32(share * heard.std() / babble.std())


@cache
def _talk(rate: int) -> np.ndarray:
    """About ten minutes of CREMA-D's clips, end to end and at one level."""
    clips = [read_samples(open_sound(path), rate) for path in sorted((SHARED / "emotions").rglob("*.opus"))[::30]]
    return np.concatenate([clip / clip.std() for clip in clips if clip.any()])


@dataclass(frozen=True)
class Case:
    """One comparison with the baseline. `stages` alter the audio, and `corpus` may thin the usable segments."""

    name: str
    study: Study
    stages: tuple[Stage, ...] = ()
    reducers: tuple[str, ...] = SMALL
    folds: int | None = None
    corpus: Callable[[Corpus], Corpus] | None = None

    def measure(self) -> pd.DataFrame:
        study = self.study.variant(self.corpus(self.study.corpus)) if self.corpus else self.study.variant()
        names = ["distance+zt", *(f"{each}+distance+zt" for each in self.reducers)]
        systems = [System(*self.stages, name) for name in names]
        return eer_by_strength([study.compare(*systems, names=names, seeds=SEEDS, cross_validate=self.folds)])


def with_fewer_calls(most: int) -> Callable[[Corpus], Corpus]:
    """Keeps so many segments of each background speaker, from as many of their chapters as there are."""

    def thinned(corpus: Corpus) -> Corpus:
        table = corpus.segments
        table = table.iloc[np.argsort(table.groupby(["speaker", "session"]).cumcount(), kind="stable")]
        kept = (table["role"] != "background") | (table.groupby("speaker").cumcount() < most)
        return speech.only(corpus, np.sort(table.index[kept]))

    return thinned


def cases(experiment: str) -> list[Case]:
    if experiment in ("emotions", "simulated"):
        study = Study(SHARED / "emotions/protocol.csv" if experiment == "emotions" else "simulated")
        return [Case(f"Strength {each}", study.variant(calls=each)) for each in (0, 1, 2, 4)]
    study = speech.standard_study(SHARED / "speech")
    segments, calls = study.loaded.segments, study.variant(calls=1)
    evaluated = tuple(segments["segment"][segments["role"] != "background"])
    parts = {"Band alone": 0, "Handset": "2:handset", "Room": "2:room", "Noise": "2:noise", "All three": 2}
    return {
        "strength": [
            Case(f"Strength {each:g}", study.variant(calls=each), (), SMALL + LARGE if each == 1 else SMALL, FOLDS)
            for each in STRENGTHS
        ],
        "parts": [Case(name, study.variant(calls=each)) for name, each in parts.items()],
        "unmet": [
            Case("As the background", calls),
            Case("Babble", study.variant(calls=0), (Babble(evaluated),)),
            Case("Codecs", calls, (Codecs(evaluated),)),
        ],
        "length": [Case(f"First {seconds} s", calls, (Opening(seconds),)) for seconds in (10, 3)],
        "calls": [Case(f"At most {most}", calls, corpus=with_fewer_calls(most)) for most in (4, 2)],
    }[experiment]


EXPERIMENTS = ("strength", "parts", "unmet", "emotions", "simulated", "length", "calls")


def measure(experiments: Sequence[str]) -> Iterator[pd.DataFrame]:
    """The rows of each case in turn. Each corpus is decoded once."""
    planned = [(experiment, case) for experiment in experiments for case in cases(experiment)]
    for experiment, case in planned:
        alike = [each for _, each in planned if each.study.loaded is case.study.loaded]
        speech.decode_once([(each.study, [*each.stages, "ubm"]) for each in alike])
        yield case.measure().assign(experiment=experiment, case=case.name)


def store(rows: pd.DataFrame) -> None:
    keys = ["experiment", "case", "system"]
    table = pd.concat([recorded_calls(), rows] if RECORD.exists() else [rows]).drop_duplicates(keys, keep="last")
    table = table.sort_values("experiment", key=lambda names: names.map(EXPERIMENTS.index), kind="stable")
    table.set_index(keys).round(4).to_csv(RECORD, lineterminator="\n")


@click.command()
@click.argument("experiments", nargs=-1, type=click.Choice(EXPERIMENTS))
def main(experiments: tuple[str, ...]) -> None:
    """Run the named experiments, by default all. `python -m benchmarks.verdicts page` then renews the docs."""
    for rows in measure(experiments or EXPERIMENTS):
        store(rows)
        click.echo(rows.round(2).to_string(index=False))


if __name__ == "__main__":
    main()
