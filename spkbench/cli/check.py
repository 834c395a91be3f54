"""`spkbench check`: what is understood of a corpus, and all that is wrong with it."""

import warnings
from typing import Any

import click

from spkbench.cli._options import corpus_options, vector_labels
from spkbench.errors import InputError, InputWarning


@click.command()
@click.argument("corpus")
@corpus_options
@vector_labels
@click.option(
    "--no-decode", is_flag=True, help="Be quick: do not look for files without speech, or for altered copies."
)
def command(corpus: str, no_decode: bool, **options: Any) -> None:
    """Show what is understood of CORPUS, and every problem with it.

    CORPUS is a folder of speaker/session/file or speaker/file, any folder of audio with --pattern, a Kaldi data
    directory, a CSV, TSV, xlsx or JSON manifest with the columns path and speaker, or a file of vectors. Nothing is
    trained. The audio is decoded, and a later run finds its features in the cache.
    """
    from spkbench.corpus import describe, inspect_corpus
    from spkbench.corpus.entries import counted
    from spkbench.corpus.vectors import audio_options, is_vector_source, load_vectors
    from spkbench.study import Study

    if is_vector_source(corpus):
        imported = load_vectors(corpus, **options)
        click.echo(describe(imported.corpus))
        click.echo(f"\nEach vector has {imported.values.shape[1]:,} values. Ready to run.")
        return
    report = inspect_corpus(corpus, **audio_options(options))
    if report.corpus and not report.corpus.simulated and not no_decode:
        try:
            with warnings.catch_warnings(action="ignore", category=InputWarning):  # the description lists them
                report.corpus = Study(report.corpus).corpus
            report.corpus.evaluation()
        except InputError as error:
            report.corpus, report.targets = None, None
            report.problems.append(str(error))
    click.echo(describe(report))
    if report.problems:
        raise click.ClickException(f"{corpus} has {counted(len(report.problems), 'problem')} to mend before a run.")
    click.echo("\nReady to run, as far as can be told without decoding." if no_decode else "\nReady to run.")
