"""`python -m benchmarks.coverage [RESULTS]`: how often each 95 % interval holds the truth, and how wide it is.

Its table is excerpted in docs/metrics.md. RESULTS is the folder of a run: its last system is measured on speakers drawn
from its own, and compared with its first.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import click
import numpy as np

from spkbench import intervals, metrics
from spkbench.metrics import deviate
from spkbench.results import Comparison
from spkbench.scoring import Calibration

# Each speaker's noise around their centre, from a standard normal value drawn once for the speaker.
POPULATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "Unequal": lambda z: 0.35 * np.exp(0.5 * z),
    "Equal": lambda z: np.full_like(z, 0.75),
    "Heavy tail": lambda z: 0.25 * np.exp(0.9 * z),
    "3 % near chance": lambda z: np.where(z > 1.881, 3, 0.5),
}
P_FA = np.array([0.001, 0.01, 0.1])
MEASURES = ("EER", "ΔEER", "minDCF", "Cllr", *(f"DET at {100 * rate:g} %" for rate in P_FA))


@dataclass(frozen=True)
class Sample:
    scores: np.ndarray  # (2, n) or (2, seeds, n): of the system measured, and of the one that it is compared with
    first: np.ndarray  # (n,) the speakers on each side
    second: np.ndarray

    @property
    def target(self) -> np.ndarray:
        return self.first == self.second

    def values(self) -> np.ndarray:
        """(measures,)"""
        roc, other = (metrics.Roc.from_scores(scores, self.target) for scores in self.scores)
        costs = metrics.min_dcf(roc), metrics.cllr(self.scores[0], self.target)
        return np.array([roc.eer, roc.eer - other.eer, *costs, *np.interp(-P_FA, -roc.p_fa, roc.p_miss)])

    def intervals(self, draws: int) -> np.ndarray:
        """(measures, 2)"""
        trials = self.target, self.first, self.second
        own, other = (intervals.resample(scores, *trials, draws=draws) for scores in self.scores)
        costs = own.min_dcf_interval(), intervals.cllr_interval(self.scores[0], *trials, draws=draws)
        return np.array([own.eer_interval, own.difference_interval(other), *costs, *own.band(P_FA).T])


Draw = Callable[[np.random.Generator, int], Sample]


def simulated(name: str, large: int = 400_000) -> tuple[np.ndarray, Draw]:
    """The true values, from `large` speakers, and a way to draw speakers with six vectors each, tried in all pairs.

    One system is the cosine in 24 dimensions, calibrated once for all draws. The other sees only 16 of them.
    """

    def voices(rng: np.random.Generator, speakers: int, each: int) -> list[np.ndarray]:
        noise = POPULATIONS[name](rng.normal(size=(speakers, 1, 1))) * rng.normal(size=(speakers, each, 24))
        vectors = (rng.normal(size=(speakers, 1, 24)) + noise).reshape(-1, 24)
        return [part / np.linalg.norm(part, axis=1, keepdims=True) for part in (vectors, vectors[:, :16])]

    def draw(rng: np.random.Generator, speakers: int) -> Sample:
        a, b = np.nonzero(~np.eye(6 * speakers, dtype=bool))
        return Sample(np.array([(each @ each.T)[a, b] for each in voices(rng, speakers, 6)]), a // 6, b // 6)

    def calibrated(sample: Sample) -> Sample:
        # Without the bounds, whose ties would flatten the curve at low false-alarm rates.
        sample.scores[0] = calibration.weights_ * sample.scores[0] + calibration.offset_
        return sample

    rng = np.random.default_rng(0)
    development = draw(rng, 100)
    speakers = np.column_stack([development.first, development.second])
    calibration = Calibration().fit(development.scores[:1].T, development.target, speakers)
    # Neighbouring vectors make target and non-target trials by turns.
    scores, rows = [(each[1:] * each[:-1]).sum(axis=1) for each in voices(rng, large, 2)], np.arange(2 * large) // 2
    truth = calibrated(Sample(np.array(scores), rows[1:], rows[:-1])).values()
    return truth, lambda rng, speakers: calibrated(draw(rng, speakers))


def seeded(seeds: int, large: int = 100_000) -> tuple[np.ndarray, Draw]:
    """As `simulated`, for two systems whose skill varies from one training seed to the next, more than real ones do.

    A score is a normal log-likelihood ratio. The speaker and the seed each move the target scores.
    """

    def scores(rng: np.random.Generator, first: np.ndarray, target: np.ndarray, skills: np.ndarray) -> np.ndarray:
        noise = rng.normal(size=len(first)) + 0.3 * rng.normal(size=(*skills.shape, len(first)))
        own = 0.4 * rng.normal(size=first.max() + 1)[first]
        return 2.5 * (noise + target * (skills[..., None] + own) - 1.25)

    def draw(rng: np.random.Generator, speakers: int) -> Sample:
        a, b = (side // 6 for side in np.nonzero(~np.eye(6 * speakers, dtype=bool)))
        return Sample(scores(rng, a, a == b, means + 0.3 * rng.normal(size=(2, seeds))), a, b)

    # The truth is the mean over seeds, taken at evenly spaced quantiles of their skill.
    rng, means, rows = np.random.default_rng(0), np.array([[2.7], [2.5]]), np.arange(2 * large + 1) // 2
    many = scores(rng, rows[1:], rows[1:] == rows[:-1], means + 0.3 * deviate((np.arange(20) + 0.5) / 20))
    return np.mean([Sample(many[:, seed], rows[1:], rows[:-1]).values() for seed in range(20)], axis=0), draw


def real(folder: Path) -> tuple[np.ndarray, Draw]:
    """The values on all of a run's speakers, and a way to draw from them with replacement."""
    comparison = Comparison.load(folder)
    units = comparison[0].units
    whole = Sample(np.array([comparison[-1].scores, comparison[0].scores]), units.of_model, units.of_test)
    pairs = whole.first * len(units) + whole.second
    rows = np.split(np.argsort(pairs), np.bincount(pairs, minlength=len(units) ** 2).cumsum())

    def draw(rng: np.random.Generator, speakers: int) -> Sample:
        taken = rng.integers(len(units), size=speakers)
        # Two copies of one person are not tried against each other.
        a, b = np.nonzero((taken[:, None] != taken) | np.eye(speakers, dtype=bool))
        chosen = [rows[pair] for pair in taken[a] * len(units) + taken[b]]
        sizes = [len(each) for each in chosen]
        return Sample(whole.scores[:, np.concatenate(chosen)], np.repeat(a, sizes), np.repeat(b, sizes))

    return whole.values(), draw


def measure(truth: np.ndarray, draw: Draw, speakers: int, samples: int, draws: int) -> tuple[np.ndarray, np.ndarray]:
    """Whether each interval holds the truth (samples, measures), and the intervals (samples, measures, 2)."""
    rng = np.random.default_rng(speakers)
    intervals = np.array([draw(rng, speakers).intervals(draws) for _ in range(samples)])
    return (intervals[..., 0] <= truth) & (truth <= intervals[..., 1]), intervals


def _rows(name: str, truth: np.ndarray, draw: Draw, samples: int) -> Iterator[list[str]]:
    def shown(values: np.ndarray) -> list[str]:
        named = zip(MEASURES, values, strict=True)
        return [f"{value:.3f}" if measure in ("minDCF", "Cllr") else f"{100 * value:.1f}" for measure, value in named]

    yield [f"**{name}**, true values", *shown(truth), ""]
    for speakers in (10, 20, 40, 70):
        held, intervals = measure(truth, draw, speakers, samples, 300)
        widths, clean = shown(np.median(np.diff(intervals)[..., 0], axis=0)), intervals[:, 0, 0] == 0
        cells = [f"{100 * share:.0f} ({width})" for share, width in zip(held.mean(axis=0), widths, strict=True)]
        yield [f"{speakers} speakers", *cells, f"{held[clean, 0].sum()} of {clean.sum()}" if clean.any() else ""]


@click.command(help=__doc__)
@click.argument("results", required=False, type=Path)
@click.option("--samples", default=400, show_default=True, help="Sets of speakers drawn for each row.")
@click.option("--seeds", type=int, help="Measure systems that vary with the training seed, over this many seeds.")
def main(results: Path | None, samples: int, seeds: int | None) -> None:
    click.echo(f"| Population | {' | '.join(MEASURES)} | No errors |\n{'| --- ' * (len(MEASURES) + 2)}|")
    for name in ["Real scores"] if results else [f"{seeds} seeds"] if seeds else POPULATIONS:
        for row in _rows(name, *(real(results) if results else seeded(seeds) if seeds else simulated(name)), samples):
            click.echo(f"| {' | '.join(row)} |")


if __name__ == "__main__":
    main()
