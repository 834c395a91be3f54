"""Time and memory as the hours, components, trials and segments grow. Each size has a process of its own."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist

from benchmarks.measure import Cost, Findings, Target, best_time, cost_of, in_new_process, profile, relative
from benchmarks.speech import cache_with_frames, standard_study
from spkbench import Study, System
from spkbench.corpus import Corpus
from spkbench.corpus.audio.synthesis import RATE, speak
from spkbench.gmm import SegmentStatistics, accumulate
from spkbench.reduce import Isomap
from spkbench.runtime.cache import Cache, readable_size
from spkbench.runtime.parallel import parallel_map
from spkbench.scoring import Backend, Cosine
from spkbench.stage import Vectors

_VOICES, _SEGMENT_SECONDS = 40, 30
_MANY_SEGMENTS = 20_000


@cache
def _pool(voice: int) -> np.ndarray:
    return speak(0, voice, 0, 0, 2.0 * _SEGMENT_SECONDS)


@dataclass(frozen=True)
class _Cut:
    """A stretch of a small pool of simulated speech, scrambled so as to be no copy. It costs almost nothing."""

    number: int
    rate: int = RATE

    @property
    def key(self) -> str:
        return f"cut {self.number}"

    def blocks(self, rate: int) -> Iterator[np.ndarray]:
        random, length = np.random.default_rng(self.number), _SEGMENT_SECONDS * RATE
        samples = _pool(self.number % _VOICES)[random.integers(length - 1) :][:length]
        yield samples * np.repeat(random.choice(np.array([-1, 1], np.float32), length // 160), 160)


def _audio_to_supervectors(hours: int, folder: Path) -> Cost:
    numbers = np.arange(hours * 3600 // _SEGMENT_SECONDS)
    speakers = numbers // 12
    labels = {"segment": numbers, "speaker": speakers, "session": numbers // 4, "sex": np.where(speakers % 2, "f", "m")}
    roles = np.where(speakers % 5 < 3, "background", "evaluation")
    segments = pd.DataFrame(labels).astype(str).assign(role=roles, seconds=float(_SEGMENT_SECONDS))
    corpus = Corpus("cuts", segments, tuple(map(_Cut, numbers.tolist())), simulated=True)
    for voice in range(_VOICES):
        _pool(voice)
    return cost_of(lambda: Study(corpus, cache=folder).statistics.supervectors().nbytes)


def hours(speech: Path, scratch: Path) -> Findings:
    costs, rows = {}, []
    for size in (16, 48, 160):
        costs[size] = cost = in_new_process(_audio_to_supervectors, size, scratch / "cache")
        stored = sum(used for _, used in Cache(scratch / "cache").usage().values())
        shutil.rmtree(scratch / "cache")
        rows.append(
            {
                "Hours (simulated)": str(size),
                "Seconds": f"{cost.seconds:.1f}",
                "Processor seconds an hour": f"{cost.processor_seconds / size:.2f}",
                "Peak memory": readable_size(cost.peak_bytes),
                "Without statistics and supervectors": readable_size(cost.peak_bytes - 2 * cost.answer),
                "Cache": readable_size(stored),
            }
        )
    small, large = costs[16], costs[160]
    slope = (large.processor_seconds / 160) / (small.processor_seconds / 16)
    explain = partial(profile, partial(_audio_to_supervectors, 16, scratch / "cache"))
    targets = [
        Target("Time for each of 160 hours (simulated)", "each of 16 hours", slope, 1.2, at_most=True).explained(
            explain
        ),
        Target("Peak memory at 160 hours (simulated)", "", large.peak_bytes / 1e9, 2, " GB", at_most=True),
    ]
    rates = {
        "analysis_seconds": large.processor_seconds / 160,
        "supervector_bytes": large.answer / 160,
        "memory_bytes": (large.peak_bytes - small.peak_bytes) / (160 - 16),
    }
    return Findings(targets, rows, rates)


def _frames_to_eer(speech: Path, count: int, folder: Path) -> Cost:
    study = Study(speech, components=count, cache=folder)
    return cost_of(lambda: study.score("svm").eer)


def components(speech: Path, scratch: Path) -> Findings:
    rows = []
    for count in (128, 512, 2048):
        cost = in_new_process(_frames_to_eer, speech, count, cache_with_frames(speech, scratch / str(count)))
        rows.append({"Components": f"{count:,}", **_cost_cells(cost), "EER % of `svm`": f"{100 * cost.answer:.2f}"})
    return Findings(rows=rows)


def _cost_cells(cost: Cost) -> dict[str, str]:
    return {"Seconds": f"{cost.seconds:.1f}", "Peak memory": readable_size(cost.peak_bytes)}


def trials(speech: Path, scratch: Path) -> Findings:
    random, rows = np.random.default_rng(0), []
    for size, count in [(10_000, 10**5), (10_000, 10**6), (100_000, 10**5), (100_000, 10**6)]:
        vectors = Vectors.of(random.standard_normal((size, 256), np.float32))
        backend = Backend(Cosine()).fit(vectors[:100], np.arange(100))
        seconds, _ = best_time(partial(backend.score, vectors, vectors, *random.integers(size, size=(2, count))), 2)
        rows.append(
            {"Random vectors of 256": f"{size:,}", "All pairs": f"{size**2:,}", "Trials": f"{count:,}"}
            | {"Seconds on one thread": f"{seconds:.2f}"}
        )
    return Findings(rows=rows)


def _embed(stage: str, path: Path) -> Cost:
    vectors = Vectors.from_supervectors(np.load(path))
    return cost_of(lambda: len(System(stage).parts[0].stages[0].embed(vectors, np.zeros(len(vectors), int))))


def _isomap_distances(path: Path, landmarks: int) -> np.ndarray:
    block = np.load(path, mmap_mode="r")[:, :, 0]
    return pdist(Isomap(64, landmarks=landmarks, placement="paths").fit_transform(block)[3::10])


def manifolds(speech: Path, scratch: Path) -> Findings:
    study, path = standard_study(speech), scratch / "supervectors.npy"
    ubm, count = study.ubm, len(study.corpus.segments)

    def short_segments(row: int) -> np.ndarray:
        parts = np.array_split(study.frames(row), -(-_MANY_SEGMENTS // count))
        return SegmentStatistics.stack(ubm, [accumulate(ubm, part) for part in parts]).supervectors()

    np.save(path, np.concatenate(list(parallel_map(short_segments, range(count))))[:_MANY_SEGMENTS])
    costs = {name: in_new_process(_embed, f"{name}:64,transductive", path) for name in ("isomap", "laplacian")}

    default = Isomap(64).landmarks
    rough, exact = (in_new_process(_isomap_distances, path, landmarks) for landmarks in (default, _MANY_SEGMENTS))
    few = count * default // _MANY_SEGMENTS
    eers = [100 * study.score(f"isomap:64,transductive,landmarks={each}+svm").eer for each in (few, count)]
    losses = {
        "isomap": f"Distances in one block differ by {relative(rough, exact):.1%} and correlate at "
        f"{np.corrcoef(rough, exact)[0, 1]:.3f}. On the standard protocol, the same share of landmarks ({few}) gives a "
        f"transductive EER of {eers[0]:.2f} % against {eers[1]:.2f} %",
        "laplacian": "It is the exact method, by a sparse solver",
    }
    rows = [
        {
            f"{cost.answer:,} segments, all blocks": f"`{name}:64`",
            **_cost_cells(cost),
            "Against the exact method": losses[name],
        }
        for name, cost in costs.items()
    ]
    peak = max(cost.peak_bytes for cost in costs.values()) / 1e9
    return Findings(
        [Target(f"Peak memory of a manifold of {_MANY_SEGMENTS:,} segments", "", peak, 4, " GB", True)], rows
    )
