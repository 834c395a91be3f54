"""The frontier in bytes on imported vectors, and real codes on the information curve."""

import numpy as np
import pytest

from spkbench import InputError, Study
from spkbench.analysis.bottleneck import real_codes
from spkbench.analysis.frontier import Frontier
from spkbench.explore.frontier import FrontierExplorer
from spkbench.figures.bottleneck import real_codes_figure


@pytest.fixture(scope="module")
def study():
    """Speakers differ most along the directions in which each varies least."""
    random, speakers = np.random.default_rng(0), np.repeat(range(80), 8)
    points = random.normal(size=(80, 64)) * np.geomspace(2, 0.05, 64)
    return Study.from_vectors(points[speakers] + random.normal(size=(640, 64)) * np.geomspace(1, 4, 64), speakers)


def test_the_slider_names_the_lowest_eer_that_fits_its_budget(study):
    frontier = Frontier.of(study, points=1)
    assert {"coded", "coded by GIB's rule", "sign bits"} <= frontier.lines.keys() and "best" not in frontier.lines
    results, explorer = [each for line in frontier.lines.values() for each in line], FrontierExplorer(frontier)
    for budget in (8, 24, 256):
        winner = min((each for each in results if each.bytes <= budget), key=lambda each: (each.eer, each.bytes))
        explorer.set(budget=budget).wait()
        marked = next(trace for trace in explorer.panels["frontier"].figure.data if trace.name == "its winner")
        assert (marked.x[0], marked.y[0]) == pytest.approx((winner.bytes, 100 * winner.eer))
        assert winner.system in explorer.panels["winner"].content
    with pytest.raises(InputError, match="at least 8"):
        frontier.winner(7)


def test_real_codes_lie_just_under_the_information_curve(study):
    codes = real_codes(study, "evaluation", [1.001, 10, 50])
    assert codes["beta"].tolist() == [10, 50] and (codes["written"] - codes["predicted"]).between(0, 8).all()
    assert (codes["by_gib"] / codes["of_speaker"]).between(0.85, 1.05).all()
    assert (codes["by_variance"] < 0.8 * codes["by_gib"]).all()
    assert list(real_codes_figure(codes).data[2].x) == codes["written"].tolist()
