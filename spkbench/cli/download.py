"""`spkbench download`: fetch a public corpus."""

import shlex
from pathlib import Path

import click

from spkbench.corpus.download import LIBRISPEECH_SHA256, LIBRISPEECH_URL, download_librispeech


@click.command()
@click.argument("corpus", type=click.Choice(["librispeech"], case_sensitive=False))
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="LibriSpeech",
    show_default=True,
    help="The folder to fill.",
)
@click.option("--mirror", metavar="URL", default=LIBRISPEECH_URL, show_default=True, help="Where the archives are.")
def command(corpus: str, out: Path, mirror: str) -> None:
    """Fetch LibriSpeech's four dev and test subsets (1.3 GB).

    Checksums are verified. Run it again to resume a download that was interrupted.
    """
    folder = download_librispeech(out, mirror, LIBRISPEECH_SHA256, click.echo)
    click.echo("LibriSpeech is by Panayotov, Chen, Povey and Khudanpur, under CC BY 4.0.")
    click.echo(f"Next: spkbench run {shlex.quote(str(folder))}")
