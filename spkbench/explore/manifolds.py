"""The explorers of the notebook "Manifolds"."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from spkbench.analysis.directions import Directions, score_directions
from spkbench.analysis.manifolds import METHODS, ManifoldSettings, PointCloud, edge_shares, pieces_by_k, residual_curves
from spkbench.analysis.sweeps import MOST_G, first_experiment_marks, spread, trial_sets
from spkbench.analysis.toys import Spiral
from spkbench.errors import InputError, check_choice, check_integer
from spkbench.explore.explorer import CountSlider, Explorer, choice, memo, switch
from spkbench.explore.tuning import TuningExplorer, background_limit, block_slider, width_limit
from spkbench.figures import manifolds as figures
from spkbench.figures.panels import Spec, edge_lines
from spkbench.figures.style import METHOD_NAMES
from spkbench.reduce import NeighbourGraph
from spkbench.reduce.manifold import Manifold
from spkbench.results import Comparison, Result
from spkbench.runtime.parallel import tracked
from spkbench.study import Study

_MOST_K = 60
_MOST_EDGES = 20_000
_MAP_KS = (4, 12, 24, 48)


class SpiralExplorer(Explorer):
    """A made-up `spiral` with its neighbour graph, reduced to one number by PCA and by both manifold methods.

    Parameters
    ----------
    k : int
        The neighbours of each point to start with, up to 50.

    Examples
    --------
    >>> SpiralExplorer(k=8).wait()
    """

    def __init__(self, k: int = 8) -> None:
        super().__init__(
            "A spiral and its graph",
            k=CountSlider("k", k, {50: "by now every turn of the spiral is joined to the next"}),
        )
        self.spiral = spiral = Spiral.of()
        unrolled = self.add_panel(
            "unrolled", lambda k: figures.unrolled_figure(spiral.position, spiral.first_coordinates(k))
        )
        self.arrange(["k"], [self.add_panel("graph", self._graph), unrolled])

    def _graph(self, k: int) -> Spec:
        graph = NeighbourGraph.of(self.spiral.points, k)
        return figures.spiral_figure(self.spiral.points, self.spiral.position, graph.edges, self.spiral.path(graph), k)


class ManifoldExplorer(TuningExplorer):
    """Isomap and Laplacian eigenmaps on a study: the embedding, its graph and its DET curve.

    G only slices a graph's decomposition. The parameters are where the controls start.

    Parameters
    ----------
    study : Study
    k, G : int
        The neighbours of each point, and the coordinates kept of each block. Both are lowered to the corpus's limits.
    method : {"laplacian", "isomap"}
    transductive : bool
        Fit on the tested segments too, as the topology paper does.
    scorer : str
        In the notation, such as "distance+zt".

    Examples
    --------
    >>> ManifoldExplorer(study, k=12, G=8).wait()
    """

    def __init__(
        self,
        study: Study,
        *,
        k: int = 12,
        G: int = 64,
        method: str = "laplacian",
        transductive: bool = False,
        scorer: str = "svm",
    ) -> None:
        check_integer("k", k, 1)
        check_integer("G", G, 1)
        check_choice("method", method, tuple(METHODS.values()))
        sets = trial_sets(study)
        smallest = min(len(experiment.speakers) for on in sets for experiment in study.experiments(on))
        widths = study.check([], sets[0])[0].widths or ()
        few = background_limit(smallest - 1, f"there are only {smallest} segments", sets[0])
        k_limits = {max(_MOST_K, k): "the slider ends. Raise the parameter k to go further"} | few
        G_limits = {max(MOST_G, G): "the slider ends. Raise the parameter G to go further"} | width_limit(widths) | few
        # About half of Isomap's eigenvalues are positive.
        third = background_limit(
            max(smallest // 3, 1), f"Isomap needs 3 segments for each coordinate, and has {smallest}", sets[0]
        )
        self._most_k, self._G_limits = min(k_limits), {"laplacian": G_limits, "isomap": G_limits | third}
        super().__init__(
            "Manifold explorer",
            study,
            sets,
            scorer,
            k=CountSlider("k", k, k_limits),
            G=CountSlider("G", G, self._G_limits[method]),
            block=block_slider(len(widths)),
            method=choice("Method", method, METHODS),
            weights=choice("Weights", "binary", {"Binary": "binary", "Heat kernel": "heat"}),
            transductive=switch("Transductive", transductive),
            colour=choice("Colour", "speaker", {"Speaker": "speaker", "Recording session": "session", "Sex": "sex"}),
            view=choice("View", 2, {"2-D": 2, "3-D": 3}),
            last=switch("Last coordinates kept"),
            edges=switch("Graph", True),
        )
        self._clouds = memo(lambda on: PointCloud.of(study, on), 2)
        self._embeddings = memo(lambda manifold, block, on: self._clouds(on).embed(manifold, block - 1), 8)
        self._decompositions = memo(self._decompose, 3)
        self._depths: dict[tuple[ManifoldSettings, str], int] = {}  # the G to which each graph has been decomposed
        self.derived |= {
            "reduction": lambda method, G, k, weights, transductive: ManifoldSettings(
                method, G, k, weights, transductive
            ),
            "marks": lambda on, transductive: first_experiment_marks(study, on, transductive),
            "reducer": lambda reduction, block, on: self._deepest(self._embeddings, reduction, block, on)[0],
            "residuals": memo(residual_curves, 8),
            "pieces": memo(self._count_pieces, 8),
        }
        embedding = self.audible(self.add_panel("embedding", self._embedding))
        eer_map = self.add_panel("map", self._map, slow=True, button="Compute the k × G map")
        eer_map.on_click = lambda point: self.set(k=point[0], G=point[1])
        residual = self.add_panel("residual", lambda residuals, G, marks: figures.residual_figure(residuals, G, marks))
        pieces = self.add_panel("pieces", lambda pieces, k, marks: figures.pieces_figure(pieces, k, marks))
        self.arrange(
            ["k", "G", "method", "colour"],
            ["scorer", self.player],
            [[embedding, self.add_panel("graph", self._graph)], [self.panels["det"], self.panels["difference"]]],
            [self.add_panel("spectrum", self._spectrum), residual, pieces],
            [eer_map],
            more=["block", "weights", "on", "view", "edges", "last", "transductive"],
        )

    def adjust(self) -> None:
        limits = self._G_limits[self.settings["method"]]
        self.controls["G"].limits, self.controls["G"].max = limits, min(limits)
        self.controls["weights"].disabled = self.settings["method"] == "isomap"
        self.panels["map"].selected = [self.settings["k"], self.settings["G"]]

    def placements(self, controls: bool = False) -> Comparison:
        """Compare the ways to place tested segments at the present k, scorer and trials, and as near G as Isomap can.

        Parameters
        ----------
        controls : bool
            Add whitened PCA, and each method with new points placed by their neighbours.

        Returns
        -------
        Comparison
            The baseline, PCA, and then Isomap and Laplacian eigenmaps, each placed by a linear map and transductive.
        """
        G, scorer, on = min(self.settings["G"], *self._G_limits["isomap"]), self.settings["scorer"], self.settings["on"]
        linear, curved = [scorer, f"pca:{G}+{scorer}"], []
        if controls:
            linear.append(f"pca:{G},whiten+{scorer}")
        for method, by_neighbours in (("isomap", "paths"), ("laplacian", "nystrom")):
            manifold = self.derive("reduction", method=method, G=G, transductive=False)
            if controls:
                curved.append(manifold._replace(placement=by_neighbours))
            curved += [manifold, manifold._replace(transductive=True)]
        flat = self.study.compare(*linear, on=on)
        return Comparison([*flat, *(self.shown(self._score(each, scorer, on)) for each in curved)], notes=flat.notes)

    def _deepest(self, embed: Callable[..., Any], manifold: ManifoldSettings, *where: Any) -> Any:
        """What `embed` gives at the largest G, so that every smaller one is a slice of it."""
        try:
            return embed(manifold._replace(G=min(self._G_limits[manifold.method])), *where)
        except InputError:  # Isomap may have fewer coordinates to give, and yet enough for the G that is asked
            return embed(manifold, *where)

    def _decompose(self, manifold: ManifoldSettings, on: str) -> list[Directions]:
        folds, graph = self.study.vectors(manifold.stage, on), (manifold._replace(G=0), on)
        self._depths[graph] = max(self._depths.get(graph, 0), manifold.G)
        return [Directions(each.values, np.ones((1, each.dimension))) for each in folds]

    def _score(self, reduction: ManifoldSettings, scorer: str, on: str) -> Result:
        # A further graph is first decomposed only as far as it is shown, which can take a third of the time.
        graph = reduction._replace(G=0), on
        depth = self._depths.get(graph, reduction.G if self._depths else 0)
        if depth < reduction.G:
            self._deepest(self._decompositions, reduction, on)
            depth = self._depths[graph]
        folds = self._decompositions(reduction._replace(G=depth), on)
        kept = np.arange(folds[0].coordinates.shape[1]) % depth < reduction.G
        return score_directions(self.study, f"{reduction.stage}+{scorer}", on, [(each, kept) for each in folds], (1,))

    def _look_ahead(self, moved: str) -> None:
        super()._look_ahead(moved)
        self._deepest(self._decompositions, self.derive("reduction"), self.settings["on"])

    def _embedding(
        self, reduction: ManifoldSettings, block: int, on: str, colour: str, view: int, last: bool, edges: bool
    ) -> Spec:
        G, first = reduction.G, max(reduction.G - view, 0) if last else 0
        if first:
            reducer, found = self._deepest(self._embeddings, reduction, block, on)
        else:
            reducer, found = self._embeddings(reduction._replace(G=min(G, 3)), block, on)
        coordinates = np.zeros((len(found), view))
        coordinates[:, : min(G, view)] = found[:, first : first + min(G, view)]
        traces = self._dots(on, colour, False).traces(coordinates)
        if edges:
            joined = reducer.graph_.edges
            traces.insert(0, edge_lines(coordinates, joined[:: -(-len(joined) // _MOST_EDGES)]))
        axes = [f"Coordinate {n}" + (" (dropped)" if n > G else "") for n in range(first + 1, first + view + 1)]
        title = f"{METHOD_NAMES[reduction.method]} embedding of block {block}, k = {reduction.k}"
        return figures.embedding_figure(traces, axes, title, self.derived["marks"](on, reduction.transductive))

    def _spectrum(self, reducer: Manifold, method: str, G: int, marks: list[str]) -> Spec:
        scale = reducer.graph_.size if method == "isomap" else 1
        return figures.spectrum_figure(reducer.eigenvalues_ / scale, method, G, marks)

    def _count_pieces(self, block: int, transductive: bool, on: str) -> np.ndarray:
        return pieces_by_k(self._clouds(on).fitted(block - 1, transductive), self._most_k)

    def _graph(self, k: int, transductive: bool, block: int, on: str) -> str:
        cloud = self._clouds(on)
        graph = NeighbourGraph.of(cloud.fitted(block - 1, transductive), k)
        pieces = "one piece" if graph.pieces == 1 else f"{graph.pieces} pieces, joined by the shortest missing edges"
        shares = ", ".join(
            f"{100 * share:.0f} % within a {label} ({100 * chance:.1f} % by chance)"
            for label, (share, chance) in edge_shares(graph, cloud.table).items()
        )
        size = f"{graph.size:,} points and {len(graph.edges):,} edges"
        return f"The graph of block {block} has {size} in {pieces}. Its edges lie {shares}."

    def _map(self, method: str, weights: str, transductive: bool, scorer: str, on: str) -> Spec:
        ks = list(_MAP_KS) if self._most_k >= _MAP_KS[-1] else spread(self._most_k, len(_MAP_KS), 2)
        most_G = min(self._G_limits[method])
        eers = pd.DataFrame(np.nan, ks, spread(most_G, 6, 4 if most_G >= 16 else 1))
        cells = [(k, G) for k in eers.index for G in eers.columns]
        for k, G in tracked(cells, len(cells), "Cells of the map"):
            result = self.shown(self._score(ManifoldSettings(method, G, k, weights, transductive), scorer, on))
            eers.loc[k, G] = 100 * result.eer
        title = f"EER (%) of {METHOD_NAMES[method]}, scored by {scorer}"
        return figures.eer_map_figure(eers, 100 * self._baselines(scorer, on).eer, title, result.marks)
