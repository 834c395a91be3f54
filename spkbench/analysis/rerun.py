"""Run a saved experiment again from its settings. The command that the folder quotes is never executed."""

import inspect
import re
from dataclasses import fields, replace
from os import PathLike
from typing import Any

import numpy as np

from spkbench.corpus import load_corpus
from spkbench.corpus.protocol.trials import Trials
from spkbench.errors import InputError
from spkbench.pipeline import Acoustics
from spkbench.pipeline.notation import parse
from spkbench.pipeline.sweep import sweeps_of
from spkbench.results import Comparison, Result
from spkbench.results.folder import ROUNDING
from spkbench.study import Study

# Only these are taken from the file: never a scheduler's address or a folder to write in.
_KEYWORDS = {*inspect.signature(load_corpus).parameters, *(field.name for field in fields(Acoustics))}
_KEYWORDS = (_KEYWORDS | {"labels", "background_labels", "folds"}) - {"source", "cache", "needs_background"}


def rerun(folder: str | PathLike[str], corpus: str | PathLike[str] | None = None, **options: Any) -> Comparison:
    """Run the experiment in a results folder again, once its corpus is seen to be unchanged.

    Parameters
    ----------
    folder : path
        One that `spkbench run` or `Comparison.save` wrote.
    corpus : path, optional
        Where the corpus is now, if it has moved.
    **options
        Keywords of `Study`, such as `workers`, or `trials` for a list that has moved.

    Returns
    -------
    Comparison
        Its first notes say what was checked, and whether the scores are those in the folder.

    Raises
    ------
    InputError
        If the audio, the labels or the trials have changed, or an encoder's model.

    Examples
    --------
    >>> vectors = study.export("vectors", "pca:2") / "vectors.npz"
    >>> folder = Study(vectors).compare("cosine").save("results")
    >>> rerun(folder).notes[1]
    'Every score is as it was saved, to rounding.'
    """
    saved = Comparison.load(folder)
    settings = saved.settings
    if "without_ratio" in settings:
        raise InputError(f"{folder} holds a validation. Repeat it with `spkbench validate`, as its report quotes.")
    if "systems" not in settings or not (source := corpus or settings.get("source")):
        raise InputError(f"{folder} was made from score files or from data in memory, so it names no corpus to run on.")
    notation = settings.get("notation", settings["systems"])
    if own := [name for name, text in zip(settings["systems"], notation, strict=True) if text is None]:
        raise InputError(f"{', '.join(own)} in {folder} has stages made in Python. Run the program that made it.")
    keywords = {name: value for name, value in settings.items() if name in _KEYWORDS and value is not None}
    if "encoder" in keywords and "encoder" not in options:
        if not re.match("encoder($|[:,])", keywords["encoder"]):
            raise InputError(f"The encoder {keywords['encoder']} of {folder} was made in Python. Give it as encoder=.")
        keywords["encoder"] = parse(keywords["encoder"].replace("encoder,", "encoder:"))[0]
    study = Study(str(source), **keywords | {name: value for name, value in options.items() if value is not None})
    if "training_seed" in settings:
        study = study.variant(seed=settings["training_seed"])
    if "seed_step" in settings:
        study = study.reseeded(settings["seed_step"])
    design = {name: settings[name] for name in ("seeds", "cross_validate", "by") if name in settings}
    on = settings.get("trial_set", "evaluation")

    held = study.models_setting(*(system for sweep in sweeps_of(notation) for system in sweep.candidates)).get(
        "models", {}
    )
    for digest, name in settings.get("models", {}).items():
        if digest not in held and not callable(options.get("encoder")):
            raise InputError(f"{name} is not the model that gave {folder}, whose SHA-256 was {digest}. Restore it.")

    checked = "The corpus is unchanged: its audio or vectors, its labels and any listed trials."
    if "corpus_digest" not in settings:
        trials = "Its trials are unchanged, but the" if on == "evaluation" else "The"
        checked = f"{trials} folder has no checksum of the corpus, so a change in the recordings would go unseen."
        if on == "evaluation" and _pairs(study.corpus.evaluation().trials) != _pairs(saved[0].trials):
            raise InputError(
                f"{source} does not give the trials of {folder}: it has changed, or the version that made the folder "
                "dealt the speakers otherwise. Start again with `spkbench run`; settings.json has the options."
            )
    elif study.corpus_digest(design.get("by", ())) != settings["corpus_digest"]:
        raise InputError(
            f"{source} is not the corpus that gave {folder}: its recordings, labels or trials have changed. "
            "Restore it, or start a new experiment with `spkbench run`; settings.json has the options."
        )
    again = study.compare(*notation, names=settings["systems"], on=on, **design)
    changed = [
        f"{new.system} from {100 * old.eer:.2f} to {100 * new.eer:.2f} %"
        for old, new in zip(saved, again, strict=False)
        if not _same_scores(old, new)
    ]
    outcome = "Every score is as it was saved, to rounding."
    if changed:
        outcome = f"The scores differ from those saved, as another version may make them. EERs: {'; '.join(changed)}."
    command = {"command": settings["command"]} if "command" in settings and corpus is None else {}
    return replace(again, notes=(checked, outcome, *again.notes), settings={**again.settings, **command})


def _pairs(trials: Trials) -> list[tuple[str, str, bool]]:
    sides = trials.model_names[trials.model_rows], trials.test_names[trials.test_rows], trials.target
    return sorted(zip(*(side.tolist() for side in sides), strict=True))


def _same_scores(old: Result, new: Result) -> bool:
    a, b = old.seed_scores, new.seed_scores
    return a.shape == b.shape and bool(np.abs(a - b).max() <= ROUNDING * a.std())
