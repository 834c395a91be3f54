"""How quickly the explorers follow their controls: `python benchmarks/feel.py CORPUS`.

Each row times a control from its move in the kernel until the named panels have sent their figures. Every move is to a
setting not seen before, from an empty cache. The browser then takes its own time to draw. A jump, and a step to the
next value, come as soon as the last move is drawn. In a pause of 3 s the explorer works ahead; k then takes a step.
"""

import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence

import click
import numpy as np
import pandas as pd

from spkbench import InputError, Study
from spkbench.explore.bottleneck import BottleneckExplorer
from spkbench.explore.manifolds import ManifoldExplorer
from spkbench.explore.tuning import TuningExplorer
from spkbench.runtime.parallel import available_cores

PAUSED, PAUSE_SECONDS = "after a pause", 3
Moves = dict[str, Iterable[float]]


def timed(explorer: TuningExplorer, control: str, moves: Moves, pictures: Sequence[str]) -> Iterator[dict]:
    """For each kind of move, a row for the `pictures` and one for the DET curve."""
    slider, groups = explorer.controls[control], {"pictures": pictures, "DET": ["det"]}
    for kind, values in moves.items():
        times: dict[str, list[np.ndarray]] = {name: [] for name in groups}
        for value in (each for each in values if each <= getattr(slider, "max", each) and each != slider.value):
            time.sleep(PAUSE_SECONDS if kind == PAUSED else 0)
            start = clocks()
            slider.value = value
            for name, panels in groups.items():
                for panel in panels:
                    explorer.panels[panel].wait()
                times[name].append(clocks() - start)
            explorer.wait()
        for name in groups if times["DET"] else ():
            wall, cpu = np.transpose(times[name])
            row = {"method": explorer.system.partition(":")[0], "control": control, "move": kind, "redraws": name}
            yield row | {"median ms": np.median(wall), "worst ms": wall.max(), "median CPU ms": np.median(cpu)}


def clocks() -> np.ndarray:
    return 1000 * np.array([time.perf_counter(), time.process_time()])


def rows(study: Study, scorer: str) -> Iterator[dict]:
    explorer: TuningExplorer = BottleneckExplorer(study, scorer=scorer)
    pictures = ["curve", "sizes", "eigenvalues", "projection"]
    moves: Moves = {"jump": [2, 3, 5, 8, 12, 30, 100], "step": [20, 15, 10, 7, 6], PAUSED: [1.8, 50, 1.5, 3.5, 1.3]}
    yield from timed(explorer.wait(), "beta", moves, pictures)
    moves = {"jump": [5, 15, 24, 34, 44, 53, 63], "step": range(60, 54, -1), PAUSED: [32, 10, 48, 20, 40]}
    yield from timed(explorer, "G", moves, pictures)

    explorer, pictures = ManifoldExplorer(study, scorer=scorer), ["embedding", "spectrum", "residual"]
    moves = {"jump": range(8, 129, 20), "step": range(80, 74, -1), PAUSED: [60, 100, 20, 120, 40]}
    yield from timed(explorer.wait(), "G", moves, pictures)
    moves = {"jump": [6, 40, 9, 30, 20], PAUSED: [19, 18, 17, 16, 15]}
    for method in ("laplacian", "isomap"):
        explorer.set(method=method, k=12, G=min(64, explorer.controls["G"].max)).wait()
        yield from timed(explorer, "k", moves, ["embedding"])


@click.command(help=__doc__)
@click.argument("corpus", default="simulated")
@click.option("--components", default=128, show_default=True)
@click.option("--scorer", default="distance+zt", show_default=True)
def main(corpus: str, components: int, scorer: str) -> None:
    try:
        with tempfile.TemporaryDirectory() as cache:
            study = Study(corpus, components=components, cache=cache)
            table = pd.DataFrame(rows(study, scorer))
    except InputError as error:
        raise click.ClickException(str(error)) from error
    click.echo(f"{study}, scored by {scorer}, {available_cores()} cores")
    click.echo(table.to_string(index=False, float_format="{:.0f}".format))


if __name__ == "__main__":
    main()
