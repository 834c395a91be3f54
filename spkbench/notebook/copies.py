"""The user's own copies of the notebooks."""

from contextlib import suppress
from pathlib import Path

import nbformat
from nbformat.sign import NotebookNotary

from spkbench.errors import InputError
from spkbench.notebook.parameters import defaults_of
from spkbench.runtime.bundled import notebooks
from spkbench.runtime.folder import OutputFolder


def retire(output: OutputFolder, name: str) -> bool:
    """Move a file of ours to the subfolder `earlier`. Says whether there was one, and it could be moved."""
    path, earlier = output.folder / name, OutputFolder(output.folder / "earlier")
    if not path.exists() or output.foreign([name]) or earlier.foreign([name]):
        return False
    earlier.put(name, path.read_bytes())
    path.unlink()
    return True


def copy_on(corpus: str, path: Path) -> bytes:
    """One of our notebooks with `corpus` as that parameter. Its outputs are cleared, being of other voices."""
    notebook = nbformat.read(path, as_version=4)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs, cell.execution_count = [], None
        if "parameters" in cell.metadata.get("tags", []):
            cell.source = cell.source.replace('corpus = "simulated"', f"corpus = {corpus!r}", 1)
    return nbformat.writes(notebook).encode()


def folder_for(corpus: str, output: OutputFolder) -> OutputFolder:
    """`output`, or else the first of some folders within it, in which every changed copy is on `corpus` already."""
    top, number = output.folder, 1
    while not all(_corpus_of(output.folder / name) == corpus for name in output.foreign(p.name for p in notebooks())):
        output, number = (
            OutputFolder(top / (f"on-{Path(corpus).stem}" + (f"-{number}" if number > 1 else ""))),
            number + 1,
        )
    return output


def _corpus_of(path: Path) -> object:
    with suppress(InputError, OSError):
        return defaults_of(path).get("corpus")
    return None


def trust(path: Path) -> None:
    """Lets JupyterLab play the saved clips of one of our notebooks before it is run."""
    notary = NotebookNotary()
    notary.sign(nbformat.read(path, as_version=4))
    notary.store.close()
