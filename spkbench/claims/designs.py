"""The papers' four experiments and their controls, as systems in the usual notation."""

from collections.abc import Callable
from dataclasses import dataclass

from spkbench.errors import check_integer
from spkbench.frontend.features import MOST_CEPSTRA

BASELINE = "Baseline"
PAPERS_COMPONENTS, TOPOLOGY_CEPSTRA, BOTTLENECK_CEPSTRA = 128, 25, 13


@dataclass(frozen=True)
class Scale:
    """By default the papers' own sizes. Every other C and G keeps its ratio to `components`."""

    components: int = PAPERS_COMPONENTS
    cepstra: int = TOPOLOGY_CEPSTRA  # of the topology paper's experiments
    k: int = 12

    def __post_init__(self) -> None:
        check_integer("components", self.components, 4)
        check_integer("cepstra", self.cepstra, 2, MOST_CEPSTRA)
        check_integer("k", self.k, 1)

    def of(self, published: int) -> int:
        return max(round(published * self.components / PAPERS_COMPONENTS), 1)


@dataclass(frozen=True)
class Design:
    title: str
    components: int
    cepstra: int
    systems: dict[str, str]  # the paper's, by the name that it gives them; the last is the one that it proposes
    controls: dict[str, str]
    notes: tuple[str, ...] = ()

    @property
    def proposed(self) -> str:
        return list(self.systems)[-1]


def _controls(G: int, scoring: str, whitened: int | None = None) -> dict[str, str]:
    return {
        "Smaller UBM of equal length": f"ubm:{G}+{scoring}",
        "Random projection": f"random:{G}+{scoring}",
        "Whitened PCA": f"pca:{whitened or G},whiten+{scoring}",
    }


def _isomap(scale: Scale, rank: int) -> Design:
    G = scale.of(128)
    stage = f"isomap:{G},k={scale.k}"
    systems = {BASELINE: "svm", "Isomap": f"{stage},transductive+svm"}
    controls = {"Isomap fitted on background only": f"{stage}+svm", **_controls(G, "svm")}
    return Design("Topology paper, figure 4", scale.of(512), scale.cepstra, systems, controls)


def _laplacian(scale: Scale, rank: int) -> Design:
    G = scale.of(64)
    stage = f"laplacian:{G},k={scale.k}"
    systems = {BASELINE: "svm", "PCA": f"pca:{G}+svm", "Laplacian": f"{stage},transductive+svm"}
    controls = {
        "Laplacian fitted on background only": f"{stage}+svm",
        "PCA fitted on all segments": f"pca:{G},transductive+svm",
        **_controls(G, "svm"),
    }
    return Design("Topology paper, figure 5", scale.components, scale.cepstra, systems, controls)


def _best(scale: Scale, rank: int) -> Design:
    pca, lda, gib = scale.of(110), scale.of(100), scale.of(104)
    notes = _capped({"LDA": lda, "GIB": gib}, rank)
    return _linear("Bottleneck paper, table 1", scale, pca, min(lda, rank), min(gib, rank), notes)


def _small(scale: Scale, rank: int) -> Design:
    # PCA shrinks with the others, since the claim is about methods at one size.
    G, notes = min(scale.of(30), rank), _capped(dict.fromkeys(("PCA", "LDA", "GIB"), scale.of(30)), rank)
    return _linear("Bottleneck paper, table 2", scale, G, G, G, notes)


def _linear(title: str, scale: Scale, pca: int, lda: int, gib: int, notes: tuple[str, ...]) -> Design:
    sizes = {"PCA": pca, "LDA": lda, "GIB": gib}
    systems = {BASELINE: "distance+zt"} | {name: f"{name.lower()}:{G}+distance+zt" for name, G in sizes.items()}
    return Design(title, scale.components, BOTTLENECK_CEPSTRA, systems, _controls(gib, "distance+zt", pca), notes)


def _capped(wanted: dict[str, int], rank: int) -> tuple[str, ...]:
    over = ", ".join(f"{name} {G}" for name, G in wanted.items() if rank < G)
    return (f"G is capped at {rank}, the rank of the background speakers' means, in place of {over}.",) if over else ()


# Each takes the scale, and the most directions that LDA and GIB can keep.
DESIGNS: dict[str, Callable[[Scale, int], Design]] = {
    "isomap": _isomap,
    "laplacian": _laplacian,
    "best": _best,
    "small": _small,
}
