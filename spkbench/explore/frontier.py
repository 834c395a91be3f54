"""The explorer of the notebook "Beyond the papers"."""

from spkbench.analysis.frontier import Frontier
from spkbench.explore.explorer import Explorer, slider
from spkbench.figures.frontier import frontier_spec


class FrontierExplorer(Explorer):
    """Error against bytes, with a slider for the budget. It names the system with the lowest EER that fits.

    Parameters
    ----------
    frontier : Frontier
    budget : int
        Where the slider starts, in bytes.

    Examples
    --------
    >>> FrontierExplorer(Frontier(study, "evaluation", {"baseline": [study.score("svm")]})).wait()
    """

    def __init__(self, frontier: Frontier, budget: int = 1024) -> None:
        sizes = {result.bytes for line in frontier.lines.values() for result in line if result.bytes}
        super().__init__("The frontier", budget=slider("Bytes", min(max(budget, min(sizes)), max(sizes)), sizes, ","))
        self.frontier = frontier
        figure = self.add_panel("frontier", lambda budget: frontier_spec(frontier, budget))
        self.arrange(["budget"], [self.add_panel("winner", self._winner)], [figure])

    def _winner(self, budget: int) -> str:
        winner, baseline = self.frontier.winner(budget), self.frontier.lines["baseline"][0]
        text = f"Within {budget:,} bytes the winner is {winner.label}, with an EER of {100 * winner.eer:.2f} %."
        if winner.system == baseline.system:
            return text
        gain = winner.difference(baseline)
        return f"{text} Against {baseline.system} in {baseline.bytes:,} bytes, that is {gain} points."
