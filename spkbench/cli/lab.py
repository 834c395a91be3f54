"""`spkbench lab`: JupyterLab on the user's own copies of the notebooks."""

from pathlib import Path

import click

from spkbench.errors import InputError


@click.command("lab", context_settings={"ignore_unknown_options": True})
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED, metavar="[DIR] [JUPYTERLAB OPTIONS]...")
@click.option("--port", type=click.IntRange(0, 65535), help="The port to serve on. [default: 8888, or the next free]")
@click.option("--no-browser", is_flag=True, help="Print the address, and open no browser.")
@click.option("--corpus", type=Path, metavar="PATH", help="Open every notebook on this corpus, not simulated voices.")
def command(arguments: tuple[str, ...], port: int | None, no_browser: bool, corpus: Path | None) -> None:
    """Copy the notebooks to DIR (by default spkbench-notebooks) and open JupyterLab there.

    A copy that you have changed is never replaced. If one of those is not on --corpus, the copies go to a folder
    within DIR.
    """
    from jupyterlab.labapp import main

    from spkbench.notebook.copies import copy_on, folder_for, trust
    from spkbench.notebook.running import own_kernel
    from spkbench.runtime.bundled import notebooks
    from spkbench.runtime.folder import OutputFolder

    named = bool(arguments) and not arguments[0].startswith("-")
    output = OutputFolder(Path(arguments[0] if named else "spkbench-notebooks"))
    source = None if corpus is None else corpus_parameter(corpus)
    if source:
        output = folder_for(source, output)
        click.echo(f"The notebooks in {output.folder} are on {source}.")
    for path in notebooks():
        if output.foreign([path.name]):
            click.echo(f"Kept your {output.folder / path.name}. Rename or delete it to get a fresh copy.")
        else:
            output.put(path.name, copy_on(source, path) if source else path.read_bytes())
            trust(output.folder / path.name)
    options = [f"--ServerApp.root_dir={output.folder.absolute()}", *arguments[named:]]
    if port is not None:
        options.append(f"--port={port}")
    if no_browser:
        options.append("--no-browser")
    with own_kernel():
        main(argv=options)


def corpus_parameter(corpus: Path) -> str:
    """Absolute, since a notebook runs in its own folder."""
    if str(corpus) == "simulated":
        return "simulated"
    if not corpus.expanduser().exists():
        raise InputError(f"{corpus} does not exist. Give --corpus a folder, manifest or Kaldi directory.")
    return str(corpus.expanduser().absolute())
