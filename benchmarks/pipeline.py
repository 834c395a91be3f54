"""The whole road from real audio: against decoding alone, on more cores, and in plain float64."""

import os
import pstats
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import soundfile
from scipy.special import softmax

from benchmarks.measure import Findings, Target, agreed, cost_of, profile, profile_table, relative
from benchmarks.speech import standard_study, thinned
from spkbench import Study
from spkbench.gmm import GMM, SegmentStatistics
from spkbench.metrics import Roc
from spkbench.reduce import Supervectors
from spkbench.runtime.cache import Cache
from spkbench.runtime.parallel import Threads, available_cores, parallel_map


def whole_run(speech: Path, scratch: Path) -> Findings:
    def command(*before: object) -> float:
        words = [*before, "-m", "spkbench", "run", speech, "--system", "distance+zt", "--out", scratch / "out"]
        environment, started = os.environ | {"SPKBENCH_CACHE": str(scratch / "cache")}, time.perf_counter()
        subprocess.run([sys.executable, *map(str, words)], env=environment, check=True, capture_output=True)
        return time.perf_counter() - started

    def cached_profile() -> str:
        command("-m", "cProfile", "-o", scratch / "profile")
        return profile_table(pstats.Stats(str(scratch / "profile")))

    study = standard_study(speech)
    study.score("distance+zt")  # the kernels are compiled once, after installing
    files = sorted({piece.path for sound in study.corpus.sounds for piece in sound.pieces})
    decoding = cost_of(lambda: sum(Threads(available_cores())(_decode, files)))
    first = command()
    scores = {path.name: path.read_bytes() for path in (scratch / "out").glob("*.csv")}
    again = min(command() for _ in range(3))
    agreed(
        "The two runs' files", sum(data != (scratch / "out" / name).read_bytes() for name, data in scores.items()), 0
    )

    hours = decoding.answer / 3600
    times = {"Decoding alone": decoding.seconds, "The run, from an empty cache": first, "The same again": again}
    rows = [
        {f"{hours:.1f} hours in {len(files):,} files": name, "Seconds": f"{each:.1f}"} for name, each in times.items()
    ]
    cold = Target("A run from an empty cache", "decoding the same files", first / decoding.seconds, 1.7, at_most=True)
    warm = Target("The same again", "the first run", again / first, 0.1, at_most=True)
    rates = {
        "decoding_seconds": decoding.processor_seconds / hours,
        "frame_bytes": Cache(scratch / "cache").usage()["frames"][1] / hours,
    }
    targets = [cold.explained(partial(_statistics_profile, speech, scratch)), warm.explained(cached_profile)]
    return Findings(targets, rows, rates)


def _decode(path: str) -> float:
    samples, rate = soundfile.read(path, dtype="float32")
    return len(samples) / rate


def _statistics_profile(speech: Path, scratch: Path) -> str:
    study = Study(thinned(speech, 16), cache=scratch / "profiled")
    return "From audio to statistics, a sixteenth of the corpus on one thread\n" + profile(lambda: study.statistics)


def cores(speech: Path, scratch: Path) -> Findings:
    from distributed import Client, LocalCluster

    corpus = standard_study(speech).loaded

    def statistics(name: str, **where: object) -> tuple[float, np.ndarray]:
        _ = Study(thinned(speech, 100), components=4, cache=scratch / f"{name} warming", **where).statistics
        cost = cost_of(lambda: Study(corpus, cache=scratch / name, **where).statistics.first)
        return cost.seconds, cost.answer

    runs = {"One thread": statistics("one", workers=1), "Two threads": statistics("two", workers=2)}
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with (
        mock.patch.dict(os.environ),  # Dask leaves its workers' settings there, which would slow the later parts
        LocalCluster(n_workers=2, threads_per_worker=1, local_directory=str(scratch), **loopback) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        runs["Two Dask workers"] = statistics("dask", scheduler=client)
    alone, reference = runs["One thread"]
    rows = [
        {
            f"Audio to statistics, {corpus.segments['seconds'].sum() / 3600:.1f} hours": name,
            "Seconds": f"{seconds:.1f}",
            "Speed-up": f"{alone / seconds:.2f}×",
            "Statistics differ by": agreed("The statistics", relative(first, reference), 1e-6),
        }
        for name, (seconds, first) in runs.items()
    ]
    targets = [
        Target("Two cores, audio to statistics", "one core", alone / runs["Two threads"][0], 1.7),
        Target("Two Dask workers, audio to statistics", "one thread", alone / runs["Two Dask workers"][0], 1.6),
    ]
    return Findings([target.explained(partial(_statistics_profile, speech, scratch)) for target in targets], rows)


def front_ends(speech: Path, scratch: Path) -> Findings:
    systems = [f"ubm:{each}+cosine" for each in ("cepstra=13", "cepstra=24", "cepstra=20,normalisation=mvn")]
    _ = Study(thinned(speech, 100), components=4, cache=scratch / "warming").statistics
    corpus = standard_study(speech).loaded
    one, three = (cost_of(Study(corpus, cache=scratch / str(count)).compare, *systems[:count]) for count in (1, 3))
    agreed("The first front end's scores", relative(three.answer[0].scores, one.answer[0].scores), 1e-6)
    rows = [
        {"From an empty cache to scores": name, "Seconds": f"{cost.seconds:.1f}"}
        for name, cost in (("13 warped cepstra", one), ("Those, 24 warped, and 20 with `mvn`", three))
    ]
    return Findings([Target("Three front ends", "one", three.seconds / one.seconds, 1.8, at_most=True)], rows)


def named_systems(speech: Path, scratch: Path) -> Findings:
    _ = Study(thinned(speech, 100), components=4, cache=scratch / "warming").statistics
    corpus = standard_study(speech).loaded
    costs = {name: cost_of(Study(corpus, cache=scratch / name).score, name) for name in ("svm", "best", "compact")}
    rows = [
        {"A first run, from an empty cache": f"`{name}`", "Seconds": f"{cost.seconds:.1f}"}
        for name, cost in costs.items()
    ]
    baseline = costs.pop("svm").seconds
    targets = [
        Target(
            f"A first run of `{name}`",
            "the baseline's",
            cost.seconds / baseline,
            2 if name == "compact" else 10,
            at_most=True,
        )
        for name, cost in costs.items()
    ]
    return Findings(targets, rows)


def precision(speech: Path, scratch: Path) -> Findings:
    study = standard_study(speech)
    ours, ubm = study.statistics, study.ubm
    plain = list(parallel_map(lambda row: _plain_statistics(ubm, study.frames(row)), range(len(ours))))
    exact = SegmentStatistics(ubm, *map(np.array, zip(*plain, strict=True)))
    worst = max(
        max(relative(ours.counts[n], counts), relative(ours.first[n], first)) for n, (counts, first) in enumerate(plain)
    )

    (experiment,) = study.experiments()
    vectors, rows, moved = Supervectors().embed(exact.pooled(experiment.groups), experiment.speakers), [], 0.0
    for name in ("svm", "distance+zt", "cosine"):
        scores = experiment.score(vectors, study.chains(name)[0].backend)
        fast, slow = 100 * study.score(name).eer, 100 * Roc.from_scores(scores, experiment.trials.target).eer
        rows.append({"System": f"`{name}`", "EER %": f"{fast:.3f}", "EER % in plain float64": f"{slow:.3f}"})
        moved = max(moved, abs(fast - slow))
    agreed("The statistics", worst, 1e-4)
    agreed("The EERs", moved, 0.05)
    targets = [
        Target("Relative error of the worst segment's statistics", "plain float64", worst, 1e-4, "", at_most=True),
        Target("Largest change in EER, in points", "plain float64", moved, 0.05, "", at_most=True),
    ]
    return Findings(targets, rows)


def _plain_statistics(ubm: GMM, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Counts (C,) and standardised first moments (C, D), by the textbook."""
    x, precisions = frames.astype(np.float64), 1 / ubm.variances
    distances = x**2 @ precisions.T - 2 * x @ (ubm.means * precisions).T + (ubm.means**2 * precisions).sum(axis=1)
    posteriors = softmax(np.log(ubm.weights) - (distances + np.log(ubm.variances).sum(axis=1)) / 2, axis=1)
    counts = posteriors.sum(axis=0)
    return counts, (posteriors.T @ x - counts[:, None] * ubm.means) * np.sqrt(precisions)
