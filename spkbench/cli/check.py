"""`spkbench check`: what is understood of a corpus, and all that is wrong with it."""

from typing import Any

import click

from spkbench.cli._corpus_options import corpus_options
from spkbench.corpus import describe, survey_corpus
from spkbench.corpus.entries import counted


@click.command()
@click.argument("corpus")
@corpus_options
def command(corpus: str, **options: Any) -> None:
    """Show what is understood of CORPUS, and every problem with it.

    CORPUS is a folder of speaker/session/file or speaker/file, a LibriSpeech folder, a Kaldi data directory, or a
    CSV, TSV or xlsx manifest with the columns path and speaker. Nothing is trained, and little audio is decoded.
    """
    survey = survey_corpus(corpus, **options)
    click.echo(describe(survey))
    if survey.problems:
        raise click.ClickException(f"{corpus} has {counted(len(survey.problems), 'problem')} to mend before a run.")
    click.echo("\nReady to run.")
