"""`spkbench execute`: notebooks run from start to end, saved with a page that reads offline."""

from pathlib import Path

import click

from spkbench.errors import InputError


@click.command("execute")
@click.argument("names", nargs=-1, metavar="[NOTEBOOK]...")
@click.option(
    "-p",
    "--parameter",
    "typed",
    nargs=2,
    multiple=True,
    metavar="NAME VALUE",
    help="Set a parameter, in each notebook that has it. Repeat it for more.",
)
@click.option("--out", type=Path, default="spkbench-results", show_default=True, metavar="DIR")
def command(names: tuple[str, ...], typed: tuple[tuple[str, str], ...], out: Path) -> None:
    """Run notebooks (all by default), and write each to DIR with its outputs and as HTML.

    A NOTEBOOK is a path, or one of ours by number or name, such as 2 or manifolds.
    """
    import nbformat

    from spkbench.notebook.copies import retire
    from spkbench.notebook.page import as_page
    from spkbench.notebook.parameters import distribute
    from spkbench.notebook.running import run_notebook
    from spkbench.runtime.bundled import find_notebook, notebooks
    from spkbench.runtime.folder import RESULTS_VARIABLE, OutputFolder

    paths = list(dict.fromkeys(find_notebook(name).resolve() for name in names)) or notebooks()
    if len({path.stem.casefold() for path in paths}) < len(paths):
        raise InputError("Two of the notebooks have the same name. Run them with different --out folders.")
    parameters = distribute(typed, paths)
    output = OutputFolder(out)
    output.check(path.stem + suffix for path in paths for suffix in (".ipynb", ".html"))

    def write(name: str, text: str) -> Path:
        output.put(name, text.encode())
        return output.folder / name

    failures = []
    for path, own in zip(paths, parameters, strict=True):
        notebook, failure = run_notebook(path, own, {RESULTS_VARIABLE: str(output.folder.absolute())})
        if failure:
            kept = write(f"{path.stem}.failed.ipynb", nbformat.writes(notebook))
            failures.append(f"{path.stem} stopped: {failure}\nWhat ran is in {kept}.")
            if sum(retire(output, path.stem + suffix) for suffix in (".ipynb", ".html")):
                failures.append(f"The last run that finished was moved to {output.folder / 'earlier'}.")
        else:
            retire(output, f"{path.stem}.failed.ipynb")
            write(f"{path.stem}.ipynb", nbformat.writes(notebook))
            click.echo(write(f"{path.stem}.html", as_page(notebook, path.stem)))
    if failures:
        raise InputError("\n".join(failures))
