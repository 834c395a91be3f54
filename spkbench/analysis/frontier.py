"""Error against bytes for every method, and what each stage of a system adds."""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from spkbench.analysis.sweeps import sliced_result, spread, trial_sets
from spkbench.errors import InputError, InputWarning, check_integer
from spkbench.pipeline import System
from spkbench.pipeline.named import NAMED_SYSTEMS
from spkbench.pipeline.planning import REDUCERS
from spkbench.results import Comparison, Result
from spkbench.runtime.parallel import tracked
from spkbench.study import Study

# Each line of the plot past the papers' own methods, at growing sizes.
_OTHERS = {
    "i-vector": [f"ivector:{length},cap+wccn+cosine+s" for length in (50, 100)],
    "i-vector, PLDA": [f"ivector:{length},cap+lnorm+plda+s" for length in (50, 100)],
    "i-vector, coded": [f"ivector:50,cap+wccn+bytes:{size},pad+cosine+s" for size in (4, 8, 16)],
    "NAP, coded": [f"nap:10,cap+bytes:{size},power=0,pad+cosine+s" for size in (64, 256)],
    "NAP": [*(f"nap:10,cap+pca:{length},whole,whiten=0.5,cap+cosine+s" for length in (64, 256)), "nap:10,cap+cosine+s"],
    "WCCN": ["wccn:shrinkage=0.8+cosine+s"],
    "best": ["best"],
    "compact": ["compact"],
}
_ENCODER_BACKEND = "lnorm+wccn+cosine+s"


@dataclass(frozen=True, eq=False)
class Frontier:
    """Error against bytes, for every method. `Frontier.of` makes one.

    Attributes
    ----------
    lines : dict
        A list of `Result` by the name of each line of the plot. The first line is the baseline.

    Examples
    --------
    >>> Frontier(study, "evaluation", {"baseline": [study.score("svm")]}).winner(10_000)
    """

    study: Study
    on: str
    lines: dict[str, list[Result]]

    @classmethod
    def of(cls, study: Study, points: int = 3) -> "Frontier":
        """Score the papers' reducers with their SVM, and the systems beyond them, on the development trials if there
        are any. Imported vectors, or a study's encoder, get the lines that suit embeddings.

        Parameters
        ----------
        points : int
            The sizes to try for each reducer. A method that cannot run is left out, with a warning.
        """
        on, has_supervectors = trial_sets(study)[0], study.loaded.rate and not study.acoustics.encoder
        if has_supervectors and on == "development":  # a named system needs those trials
            study.decode_for(list(NAMED_SYSTEMS))
        lines = {"baseline": [study.score("svm", on)]}
        for method in tracked([*REDUCERS, "random"], len(REDUCERS) + 1, "Reducers"):
            lines[method] = list(_possible(_sizes, study, method, on, points))
        lines |= _scored(study, _OTHERS if has_supervectors else _for_embeddings(study, on), on)
        return cls(study, on, {name: results for name, results in lines.items() if results})

    def including(self, name: str, systems: Iterable[Any]) -> "Frontier":
        """Add a line, such as your own reducer at several sizes.

        Parameters
        ----------
        systems : iterable
            Each as for `Study.score`.
        """
        return replace(self, lines={**self.lines, name: [self.study.score(system, self.on) for system in systems]})

    def with_encoder(self, model: Any) -> "Frontier":
        """Add a pretrained encoder: its plain embeddings, and after WCCN those shortened by PCA or coded in bytes.

        Parameters
        ----------
        model : str, Path or function
            As for `Encoder`.
        """
        study = self.study.variant(encoder=model)
        lines = _scored(study, _for_embeddings(study, self.on), self.on).items()
        named = {
            f"encoder, {name}".removesuffix(", cosine"): list(map(_after_encoder, own)) for name, own in lines if own
        }
        return replace(self, lines=self.lines | named)

    @property
    def leaders(self) -> list[Result]:
        """The results, smallest first, that nothing in as few bytes beats."""
        results = [result for line in self.lines.values() for result in line if result.bytes]
        leaders: list[Result] = []
        for result in sorted(results, key=lambda each: (each.bytes, each.eer)):
            if not leaders or result.eer < leaders[-1].eer:
                leaders.append(result)
        return leaders

    def winner(self, budget: int) -> Result:
        """Find the result with the lowest EER among those that fit a budget.

        Parameters
        ----------
        budget : int
            Bytes for one vector.
        """
        check_integer("The budget", budget, self.leaders[0].bytes or 0)
        winner = [each for each in self.leaders if (each.bytes or 0) <= budget][-1]
        return replace(winner, tuned_on_evaluation=True) if self.on == "evaluation" else winner

    def comparison(self) -> Comparison:
        """Compare the baseline with the results that nothing in as few bytes beats."""
        baseline = self.lines["baseline"][0]
        results = [baseline, *(each for each in self.leaders if each is not baseline)]
        return Comparison([replace(each, tuned_on_evaluation=self.on == "evaluation") for each in results])


def reducers_on_embeddings(study: Study, model: Any, G: int = 40) -> Comparison:
    """Try the papers' five reducers on a pretrained encoder's embeddings, on the development trials if there are any.

    Parameters
    ----------
    model : str, Path or function
        As for `Encoder`.
    G : int
        The values that each reducer keeps, or the most that the background allows.

    Returns
    -------
    Comparison
        Plain cosine, and paired with it each reducer, a random projection, and WCCN with S-norm.

    Examples
    --------
    >>> def spectrum(samples):
    ...     return np.log(abs(np.fft.rfft(samples[:16000].reshape(-1, 32))).mean(axis=0))
    >>> reducers_on_embeddings(study, spectrum, G=4).difference(2, 0)
    """
    study, on = study.variant(encoder=model), trial_sets(study)[0]
    systems = [*(f"{method}:{G},cap+cosine" for method in (*REDUCERS, "random")), _ENCODER_BACKEND]
    results = [study.score("cosine", on), *(each for text in systems for each in _possible(_one, study, text, on))]
    return Comparison(list(map(_after_encoder, results)))


def _for_embeddings(study: Study, on: str) -> dict[str, list[str]]:
    width = study.check([], on)[0].width
    sizes = [size for size in (8, 16, 24, 48, 96) if size <= width] or [width]
    return {
        "cosine": ["cosine"],
        "WCCN": [*(f"pca:{G},whole,cap+{_ENCODER_BACKEND}" for G in (32, 64) if width > G), _ENCODER_BACKEND],
        "coded": [f"lnorm+wccn+bytes:{size}+cosine+s" for size in sizes],
        "coded by GIB's rule": [f"lnorm+wccn+bytes:{size},gib+cosine+s" for size in sizes[:3]],
        "sign bits": [f"lnorm+wccn+bytes:{size},signs+cosine+s" for size in sizes if 8 * size <= width],
    }


def _scored(study: Study, lines: Mapping[str, list[str]], on: str) -> dict[str, list[Result]]:
    return {name: [r for system in own for r in _possible(_one, study, system, on)] for name, own in lines.items()}


def _after_encoder(result: Result) -> Result:
    return replace(result, system=f"encoder+{result.system}")


def _possible(results: Any, study: Study, name: str, *settings: Any) -> Iterator[Result]:
    """A small corpus, or one without audio, does not allow every method; the plot goes on without it."""
    try:
        yield from results(study, name, *settings)
    except InputError as error:
        warnings.warn(f"Left out {error}", InputWarning, stacklevel=2)


def _one(study: Study, system: str, on: str) -> list[Result]:
    return [study.score(system, on)]


def _sizes(study: Study, method: str, on: str, points: int) -> list[Result]:
    most = max(min(study.most_directions(method, on), max(study.check([], on)[0].widths or ()) // 2, 64), 1)
    full = study.vectors(f"{method}:{most}", on)
    return [sliced_result(study, full, f"{method}:{{G}}", G, "svm", on) for G in spread(most, points, 4)]


def build_up(study: Study) -> Comparison:
    """Build `best` from the baseline a stage at a time, and then fuse in each further part.

    Returns
    -------
    Comparison
        A result for each step, on the development trials if there are any.
    """
    on, chosen = trial_sets(study)[0], study.choice("best")
    parts = chosen.parts
    before, _, norm = parts[0].partition("+svm")
    early, scorer = before.split("+"), "svm"
    steps = [("svm", System("svm"))]
    steps += [(f"+ {stage}", System(*early[:count], scorer)) for count, stage in enumerate(early, 1)]
    if norm:
        steps.append((f"+ {norm[1:]}", System(parts[0])))
    steps += [
        (f"fused with {part.partition('+nap')[0]}", System(chosen.fusing(n))) for n, part in enumerate(parts[1:], 2)
    ]
    results = [study.score(system, on) for _, system in steps]
    return Comparison([replace(result, system=f"{n}. {steps[n][0]}") for n, result in enumerate(results)])
