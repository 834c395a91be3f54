"""Both papers' experiments on one corpus, and the verdicts on their claims."""

from dataclasses import replace
from functools import cached_property
from math import ceil
from typing import Any

from spkbench.claims.designs import BASELINE, BOTTLENECK_CEPSTRA, DESIGNS, Design, Scale
from spkbench.claims.information import KeptInformation, kept_information
from spkbench.claims.outcome import Bounds, Outcome
from spkbench.claims.rules import Evidence, Finding
from spkbench.corpus.entries import counted
from spkbench.corpus.folds import fold_notes
from spkbench.errors import InputError, check_choice, check_integer, check_number
from spkbench.pipeline.repeats import MOST_SEEDS
from spkbench.stage import Shape
from spkbench.study import Study

CLAIMS = {
    "isomap": "Isomap reduces fourfold with no loss",
    "laplacian": "Laplacian eigenmaps beat PCA",
    "supervised": "LDA and GIB beat the baseline and PCA",
    "equal": "GIB equals LDA",
    "small": "PCA falls behind when small",
    "information": "80 directions keep most of the information",
}
# The experiment that decides each claim about error rates, and what it must show.
COMPARISONS = {
    "isomap": ("isomap", (Bounds("Isomap", BASELINE, below=1),)),
    "laplacian": ("laplacian", (Bounds("Laplacian", "PCA"),)),
    "supervised": ("best", tuple(Bounds(first, second) for second in (BASELINE, "PCA") for first in ("LDA", "GIB"))),
    "equal": ("best", (Bounds("GIB", "LDA", above=-1, below=1),)),
    "small": ("small", (Bounds("LDA", "PCA"), Bounds("GIB", "PCA"))),
}
SIMULATED_SCALE = Scale(components=32, cepstra=13)
_WELL_ABOVE = 1.5  # with a rank nearer than this, the first directions hold most of the information by mere counting


class Replication:
    """Both papers' experiments on one corpus, each run when it is first asked for.

    Nothing is chosen here: every setting is the papers', so the evaluation trials only report.

    Parameters
    ----------
    study : Study
        Of audio. Its own `components` and `cepstra` are not used.
    components, cepstra : int, optional
        C, to which every size is scaled, and the MFCCs of the topology paper's experiments. By default they are the
        papers' 128 and 25, or 32 and 13 on simulated voices.
    k : int
        Neighbours in the manifolds' graphs.
    margin : float
        The share of the baseline's EER within which two systems count as equal.
    seeds, cross_validate : int
        As for `Study.compare`: how often to repeat the training, and in how many folds to evaluate every speaker.

    Examples
    --------
    >>> Replication(study, components=8).finding("small").verdict
    """

    def __init__(
        self,
        study: Study,
        *,
        components: int | None = None,
        cepstra: int | None = None,
        k: int = 12,
        margin: float = 0.2,
        seeds: int = 1,
        cross_validate: int | None = None,
    ) -> None:
        check_integer("seeds", seeds, 1, MOST_SEEDS)
        check_number("margin", margin, 0, 1)
        if not study.corpus.sounds:
            raise InputError("The papers' experiments start from audio, and this study has imported vectors.")
        given = {"components": components, "cepstra": cepstra, "k": k}
        usual = SIMULATED_SCALE if study.corpus.simulated else Scale()
        self.scale = replace(usual, **{name: value for name, value in given.items() if value is not None})
        self.study = study.variant(components=self.scale.components, cepstra=BOTTLENECK_CEPSTRA, encoder=None)
        self.margin, self.seeds, self.cross_validate = margin, seeds, cross_validate
        self._folds = [self.study] if cross_validate is None else list(self.study.evaluation_folds(cross_validate))
        earned = {
            "simulated": study.corpus.simulated,
            "simulated calls": study.acoustics.channel,
            "telephone band": study.frontend.telephone and not study.acoustics.channel,
            "not the papers' sizes": self.scale != Scale(),
        }
        self.marks = [mark for mark in earned if earned[mark]]
        self._outcomes: dict[tuple[str, bool], Outcome] = {}

    @cached_property
    def telephone(self) -> "Replication":
        """The same experiments on what a telephone line would carry of the audio."""
        study = self.study.variant(telephone=True, calls=None)
        return Replication(study, **vars(self.scale), margin=self.margin, **self._repeats)

    @property
    def _repeats(self) -> dict[str, Any]:
        return {"seeds": self.seeds, "cross_validate": self.cross_validate}

    def folds(self) -> list[Study]:
        """A study for each fold of the cross-validation, or else the study itself."""
        return self._folds

    @property
    def notes(self) -> tuple[str, ...]:
        """What a reader of any of its results must be told."""
        folds = [each.corpus for each in self._folds if self.cross_validate]
        calls = [channel.note] if (channel := self.study.acoustics.channel) else []
        return (
            *calls,
            f"Each system is trained with {counted(self.seeds, 'seed')}.",
            *fold_notes(self.study.corpus, folds),
        )

    @cached_property
    def rank(self) -> int:
        """The most directions that the background speakers' means can span, in every fold."""
        backgrounds = (fold.corpus.segments["speaker"].iloc[fold.corpus.rows("background")] for fold in self.folds())
        return max(min(Shape.of(0, 0, speakers.to_numpy(str)).speakers for speakers in backgrounds) - 1, 1)

    def design(self, experiment: str) -> Design:
        check_choice("experiment", experiment, DESIGNS)
        return DESIGNS[experiment](self.scale, self.rank)

    def outcome(self, experiment: str, *, controls: bool = False) -> Outcome:
        """Run one experiment.

        Parameters
        ----------
        experiment : {"isomap", "laplacian", "best", "small"}
            The topology paper's figures 4 and 5, and the bottleneck paper's tables 1 and 2.
        controls : bool
            Also run the controls that the paper lacks.

        Returns
        -------
        Outcome
            Its `results` has a `Result` by each method's name, and `refused` says why any other cannot run.
        """
        if (experiment, controls) not in self._outcomes:
            known = self.outcome(experiment) if controls else Outcome(self.design(experiment), {}, {})
            systems = known.design.controls if controls else known.design.systems
            self._outcomes[experiment, controls] = known.extended(self.study, systems, **self._repeats)
        return self._outcomes[experiment, controls]

    @cached_property
    def information(self) -> KeptInformation:
        seeds = range(self.seeds)
        return KeptInformation.pooled([[kept_information(fold.reseeded(n)) for n in seeds] for fold in self.folds()])

    def finding(self, claim: str) -> Finding:
        """Judge one claim, running its experiment if need be.

        Parameters
        ----------
        claim : {"isomap", "laplacian", "supervised", "equal", "small", "information"}

        Returns
        -------
        Finding
            Its `verdict` is "holds", "fails" or "cannot tell", and its `evidence` has each value with its interval.
        """
        check_choice("claim", claim, CLAIMS)
        if claim in COMPARISONS:
            experiment, bounds = COMPARISONS[claim]
            return self.outcome(experiment).judge(CLAIMS[claim], bounds, self.margin)
        try:
            return judge_information(self.information, self.scale.of(80))
        except InputError as error:
            return Finding(CLAIMS[claim], (), (str(error),))


def judge_information(information: KeptInformation, directions: int) -> Finding:
    claim, needed = CLAIMS["information"], ceil(_WELL_ABOVE * directions)
    if information.rank < needed:
        obstacle = (
            f"A block has only {information.rank} directions, so {directions} would keep most or all of the "
            f"information whatever the data. Deciding takes a rank of {needed}, which needs {needed + 1} background "
            "speakers with several segments."
        )
        return Finding(claim, (), (obstacle,))
    if not information.held_out.max() > 0:
        return Finding(claim, (), ("No number of directions tells anything of unseen speakers.",))
    value, low, high = (100 * share for share in information.share(directions))
    subject, bits = f"Best up to {directions} directions, in % of the peak", information.held_out
    note = (
        f"The held-out curve peaks at {bits.argmax() + 1} of {information.rank} directions, with {bits.max():.1f} "
        f"bits. At exactly {directions} it has {bits[directions - 1]:.1f}."
    )
    return Finding(
        claim, (Evidence(subject, value, low, high, above=50),), notes=(note,), speakers=len(information.segments)
    )
