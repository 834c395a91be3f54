"""Results to plotly figures: pure functions, with one colour for each method everywhere."""

from spkbench.figures.calibration import bayes_error_figure, tippett_figure
from spkbench.figures.det import det_figure
from spkbench.figures.export import save_figure
from spkbench.figures.paper import for_paper
from spkbench.figures.style import colour_of, line_styles
from spkbench.figures.svg import to_svg
