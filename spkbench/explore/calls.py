"""What becomes of the bottleneck as the calls differ more. The notebook "The bottleneck" uses it."""

import numpy as np

from spkbench.analysis.bottleneck import Information, solutions
from spkbench.analysis.calls import STRENGTHS, eer_by_strength, over_call
from spkbench.analysis.sweeps import first_experiment_marks, trial_sets
from spkbench.corpus.audio.degradation import MOST_STRENGTH
from spkbench.errors import check_integer, check_number
from spkbench.explore.audio import Clip
from spkbench.explore.bottleneck import BETAS
from spkbench.explore.explorer import Explorer, memo, slider
from spkbench.explore.speech import ExampleSpeakers
from spkbench.figures.bottleneck import eigenvalue_figure, information_figure
from spkbench.figures.calls import calls_figure
from spkbench.figures.frame import Spec
from spkbench.figures.panels import det_panel
from spkbench.frontend.degradation import telephone_band
from spkbench.frontend.features import TELEPHONE_RATE
from spkbench.results import Comparison
from spkbench.study import Study


class CallsExplorer(Explorer):
    """The baseline, PCA, LDA and the bottleneck over simulated calls, on the development trials if there are any.

    Each new strength reads the corpus again and trains a UBM. The button does all the strengths from one reading.

    Parameters
    ----------
    study : Study
    calls : float
        The strength at which the slider starts, from 0 to 4.
    G : int
        Directions kept of each block. It is lowered to the corpus's limit.

    Examples
    --------
    >>> CallsExplorer(study, calls=2, G=8).wait()
    """

    def __init__(self, study: Study, *, calls: float = 1, G: int = 30) -> None:
        check_number("calls", calls, 0, MOST_STRENGTH)
        check_integer("G", G, 1)
        self.study, self.examples, self.on = study, ExampleSpeakers(study), trial_sets(study, "gib:1")[0]
        self.G = min(G, study.most_directions("gib", self.on))
        self.systems = ["distance+zt", *(f"{method}:{self.G}+distance+zt" for method in ("pca", "lda", "gib"))]
        super().__init__(
            "Calls", calls=slider("Calls differ", calls, STRENGTHS), speaker=self.examples.speaker_choice()
        )
        self.derived["heard"] = memo(lambda calls: study.variant(calls=calls), 1)
        self.derived["information"] = memo(self._information, 1)
        self.derived["comparison"] = memo(self._compared, 1)
        self.derived["marks"] = lambda heard: first_experiment_marks(heard, self.on)
        curve = self.add_panel(
            "curve", lambda information, marks: information_figure(information, self.G, None, "Information", marks)
        )
        det = self.add_panel("det", lambda comparison: det_panel(comparison.results), slow=True)
        table = self.add_panel("table", lambda comparison: comparison, slow=True)
        self.arrange(
            [*self.controls, self.add_panel("clip", self._clip)],
            [curve, det, self.add_panel("eigenvalues", self._eigenvalues)],
            [table],
            [self.add_panel("sweep", self._sweep, button="Try every strength")],
        )

    def _clip(self, calls: float, speaker: str) -> Clip:
        corpus, row = self.study.corpus, self.examples.rows[speaker][0]
        heard = over_call(corpus, row, TELEPHONE_RATE, calls, corpus.seed).samples()[: 5 * TELEPHONE_RATE]
        return Clip(telephone_band(heard, TELEPHONE_RATE), TELEPHONE_RATE, "A simulated call")

    def _information(self, heard: Study) -> Information:
        return Information.of(heard, self.on, solutions(heard, self.on)[0], np.array(BETAS, float))

    def _compared(self, heard: Study) -> Comparison:
        return heard.compare(*self.systems, on=self.on)

    def _eigenvalues(self, information: Information, marks: list[str]) -> Spec:
        return eigenvalue_figure(information.eigenvalues, np.full(len(information.eigenvalues), self.G), marks)

    def _sweep(self) -> Spec:
        studies = self.study.over_calls(STRENGTHS)
        return calls_figure(eer_by_strength(self._compared(studies.pop(0)) for _ in STRENGTHS)).to_dict()
