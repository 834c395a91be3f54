"""Cross-validation: the corpus under several sets of roles, so that each speaker is evaluated in one of them."""

from dataclasses import replace

import numpy as np

from spkbench.corpus.corpus import Corpus
from spkbench.corpus.entries import EVALUATED, counted
from spkbench.corpus.protocol.splitting import deal_folds, seeded_ranks
from spkbench.errors import InputError, check_integer

_SAMPLED = "trials are a sample of"


def evaluation_folds(corpus: Corpus, most: int) -> list[Corpus]:
    """Up to `most` corpora with the same rows. Each evaluates one fold of speakers; the others are its background."""
    check_integer("cross_validate", most, 2)
    if corpus.listed is not None or corpus.settings.get("background"):
        given = "--trials" if corpus.listed is not None else "--background"
        raise InputError(
            f"{given} settles who is evaluated and who trains, so the speakers cannot take turns. Leave out either it "
            "or --cross-validate."
        )
    roles = corpus.segments["role"].to_numpy(object)
    rotating = np.isin(roles, EVALUATED) if _has_enrolments(corpus) else np.ones(len(roles), bool)
    able = corpus.speakers_with_targets(np.flatnonzero(rotating))
    folds = [corpus.rows_with(speakers).copy() for speakers in deal_folds(able, most)]
    if len(folds) < 2:
        raise InputError(
            f"{corpus.name} has {counted(len(able), 'speaker')} with target trials, too few to cross-validate: each of "
            "two folds needs two such speakers of one sex. Add speakers, or leave out --cross-validate."
        )
    if _has_enrolments(corpus):  # the protocol's impostors are dealt out too
        impostors = list(seeded_ranks(corpus.segments["speaker"][rotating & ~np.any(folds, axis=0)], corpus.seed))
        for number, held in enumerate(folds):
            held |= corpus.rows_with(impostors[number :: len(folds)]) & ~np.any(folds, axis=0)
    else:
        roles = np.full(len(roles), "evaluation", object)
    training = np.where(rotating, "background", roles)
    return [replace(corpus, segments=corpus.segments.assign(role=np.where(held, roles, training))) for held in folds]


def fold_notes(corpus: Corpus, folds: list[Corpus]) -> tuple[str, ...]:
    """What a reader of results that pool these folds must be told, or without folds the corpus's own notes."""
    if not folds:
        return corpus.notes
    evaluated = np.concatenate([fold.rows(*EVALUATED) for fold in folds])
    speakers = corpus.segments["speaker"]
    count, everyone = speakers.iloc[evaluated].nunique(), speakers.nunique()
    note = (
        f"Cross-validated: {count:,} speakers were evaluated in {len(folds)} folds, each fold by a system that was "
        "trained and tuned without it. Trials stay within a fold, and the folds' scores are pooled."
    )
    if count < everyone:
        why = "have neither the role enrol nor test" if _has_enrolments(corpus) else "can give no target trial"
        note += f" Speakers who {why} ({everyone - count:,}) are never evaluated."
    roles = np.full(len(speakers), "background", object)
    roles[evaluated] = np.concatenate([fold.segments["role"].iloc[fold.rows(*EVALUATED)] for fold in folds])
    whole = replace(corpus, segments=corpus.segments.assign(role=roles))
    # The size of a sample of trials is each fold's own.
    samples = (f"Fold {n}: {each}" for n, fold in enumerate(folds, 1) for each in fold.notes if _SAMPLED in each)
    return note, *(each for each in whole.notes if _SAMPLED not in each), *samples


def _has_enrolments(corpus: Corpus) -> bool:
    """Then its protocol says how a speaker is evaluated, and says nothing of how to evaluate the background."""
    return bool(len(corpus.rows("enrol", "test")))
