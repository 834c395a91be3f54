"""The explorers of the notebook "The bottleneck"."""

from dataclasses import replace

import numpy as np

from spkbench.analysis.bottleneck import Information, Limits, solutions
from spkbench.analysis.directions import score_directions
from spkbench.analysis.sweeps import trial_sets
from spkbench.analysis.toys import two_number_voices
from spkbench.errors import InputError, check_number
from spkbench.explore.explorer import CountSlider, Explorer, choice, memo, slider, switch
from spkbench.explore.tuning import TuningExplorer, background_limit, block_slider, width_limit
from spkbench.figures import bottleneck as figures
from spkbench.figures.panels import Spec
from spkbench.reduce import GIB, PCA
from spkbench.reduce.information import bottleneck_weights, critical_betas, information_curve
from spkbench.results import Comparison, Result
from spkbench.study import Study

# Directions enter fastest just above 1.
BETAS = (1.05, 1.1, 1.2, 1.3, 1.4, 1.5, 1.6, 1.8, 2, 2.5, 3, 3.5, 4, 5, 6, 7, 8, 10, 12, 15, 20, 30, 50, 100)


class ToyBottleneckExplorer(Explorer):
    """The bottleneck on six made-up speakers in two dimensions.

    Parameters
    ----------
    beta : float
        Where the slider starts: what a bit about the speaker is worth, in bits about the segment.

    Examples
    --------
    >>> ToyBottleneckExplorer(beta=4).wait()
    """

    def __init__(self, beta: float = 4) -> None:
        super().__init__("A bottleneck in two dimensions", beta=slider("β", beta, (1, *BETAS)))
        self._points, self._speakers = points, speakers = two_number_voices()
        self._fitted = GIB(2).fit(points, speakers)
        directions = {"pca": PCA(1).fit(points).projection_[:, 0], "gib": self._fitted.directions_[:, 0]}
        voices = self.add_panel("voices", lambda: figures.voices_figure(points, speakers, directions))
        self.arrange(
            ["beta"], [voices, [self.add_panel("squeezed", self._squeezed), self.add_panel("bits", self._bits)]]
        )

    def _squeezed(self, beta: float) -> Spec:
        fitted = self._fitted
        signal = (self._points - fitted.mean_) @ fitted.directions_ * bottleneck_weights(fitted.eigenvalues_, beta)
        noisy = signal + np.random.default_rng(1).standard_normal(signal.shape)
        return figures.squeezed_figure(noisy, self._speakers, f"T = AX + noise, at β = {beta:g}")

    def _bits(self, beta: float) -> str:
        eigenvalues = self._fitted.eigenvalues_
        here, (first, second) = information_curve(eigenvalues, np.array([beta])), critical_betas(eigenvalues)
        return (
            f"T keeps {here.complexity[0]:.2f} bits about the segment, of which {here.relevance[0]:.2f} are about the "
            f"speaker. The first direction opens at β = {first:.2f} and the second at β = {second:.2f}."
        )


class BottleneckExplorer(TuningExplorer):
    """The Gaussian Information Bottleneck on a study. Whichever of β and G moved last decides what is kept.

    The eigenproblems are solved once, and the controls only weigh them. The parameters are where the controls start.

    Parameters
    ----------
    study : Study
    beta : float or None
        At least 1. With None, the explorer opens on `G`.
    G : int
        Directions kept of each block. It is lowered to the corpus's limit.
    scorer : str
        In the notation, such as "svm".

    Examples
    --------
    >>> BottleneckExplorer(study, beta=None, G=8).wait()
    """

    def __init__(self, study: Study, *, beta: float | None = 4, G: int = 30, scorer: str = "distance+zt") -> None:
        if beta is not None:
            check_number("beta", beta, 1)
        sets = trial_sets(study, "gib:1")
        study.check("gib:1", sets[0])
        study.experiments(sets[0])  # segments that prove unusable can lower the largest G
        widths, most = study.check([], sets[0])[0].widths or (), min(study.most_directions("gib", on) for on in sets)
        limits = background_limit(most, f"there are only {most + 1} speakers to tell apart", sets[0]) | width_limit(
            widths
        )
        super().__init__(
            "Bottleneck explorer",
            study,
            sets,
            scorer,
            beta=slider("β", beta or 4, BETAS),
            G=CountSlider("G", G, limits),
            block=block_slider(len(widths)),
            rule=choice(
                "Keep by", "G" if beta is None else "beta", {"β, for all blocks": "beta", "G in each block": "G"}
            ),
            alone=switch("Curves of this block alone"),
        )
        self.controls["alone"].disabled = len(widths) == 1
        betas = np.array(sorted({*BETAS, beta or 4}), float)
        self._solutions = memo(lambda on: solutions(study, on), 2)
        self.derived |= {
            "reduction": lambda rule, G, beta: Limits(G, None) if rule == "G" else Limits(None, beta),
            "information": memo(lambda on: Information.of(study, on, self._solutions(on)[0], betas), 2),
            "curves": lambda information, block, alone: information.of_block(block - 1) if alone else information,
            "kept": self._kept,
        }
        eigenvalues = self.add_panel(
            "eigenvalues",
            lambda information, kept, marks: figures.eigenvalue_figure(information.eigenvalues, kept, marks),
        )
        projection = self.audible(self.add_panel("projection", self._projection))
        self.arrange(
            ["beta", "G", "rule"],
            ["scorer", self.player],
            [self.add_panel("curve", self._curve), [self.panels["det"], self.panels["difference"]]],
            [self.add_panel("sizes", self._sizes), eigenvalues, projection],
            more=["block", "alone", "on"],
        )

    def adjust(self) -> None:
        if self.moved in ("beta", "G"):
            self.controls["rule"].value = self.moved

    @property
    def information(self) -> Information:
        """The `Information` behind the curves, for the present trials."""
        return self.derive("information")

    def weighings(self) -> Comparison:
        """Show that LDA and the bottleneck differ only in their weights, at the present G, scorer and trials.

        Returns
        -------
        Comparison
            LDA, the bottleneck, and the bottleneck's directions under LDA's weights.
        """
        G, scorer, on = (self.settings[name] for name in ("G", "scorer", "on"))
        both = self.study.compare(f"lda:{G}+{scorer}", f"gib:{G}+{scorer}", on=on)
        folds = [(each.directions, each.weights(G).ravel() > 0) for each in self._solutions(on)]
        mixed = score_directions(self.study, scorer, on, folds, (0, 1))  # LDA's weights are 1/√λ
        named = replace(mixed, system=f"gib:{G}+{scorer}, with LDA's weights")
        return Comparison([self.shown(each) for each in (*both, named)], notes=both.notes)

    def _score(self, reduction: Limits, scorer: str, on: str) -> Result:
        folds = [(each.directions, each.weights(*reduction).ravel() > 0) for each in self._solutions(on)]
        if not all(kept.any() for _, kept in folds):
            opening = max(critical_betas(each.eigenvalues).min() for each in self._solutions(on))
            raise InputError(
                f"At β = {reduction.beta:g} nothing is kept, so there is nothing to score. Raise β above {opening:.3g}."
            )
        factors = (1,) if reduction.beta is None else (reduction.beta, -1)
        return score_directions(self.study, f"{reduction.stage}+{scorer}", on, folds, factors)

    def _kept(self, reduction: Limits, on: str) -> np.ndarray:
        """(D,) the directions of each block, in the fold that the pictures show."""
        return np.count_nonzero(self._solutions(on)[0].weights(*reduction), axis=1)

    def _length(self, result: Result, reduction: Limits, whole: int | None) -> str:
        length = f"{self._kept(reduction, result.trial_set).sum():,} of {whole:,} numbers"
        return (
            f"{length} in the first fold" if reduction.beta and len(self._solutions(result.trial_set)) > 1 else length
        )

    def _curve(self, curves: Information, reduction: Limits, block: int, alone: bool, marks: list[str]) -> Spec:
        title = f"Information curve of block {block}" if alone else "Information curve"
        return figures.information_figure(curves, *reduction, title, marks)

    def _sizes(self, curves: Information, kept: np.ndarray, block: int, alone: bool, marks: list[str]) -> Spec:
        return figures.information_by_size_figure(curves.by_size(), kept[block - 1] if alone else kept.mean(), marks)

    def _projection(self, reduction: Limits, block: int, on: str, marks: list[str]) -> Spec:
        solution = self._solutions(on)[0]
        found = solution.coordinates[:, block - 1, :2] * solution.weights(*reduction)[block - 1, :2]
        traces = self._dots(on, "speaker", True).traces(np.pad(found, ((0, 0), (0, 2 - found.shape[1]))))
        return figures.projection_figure(traces, reduction.G is None, f"Unseen speakers, block {block}", marks)
