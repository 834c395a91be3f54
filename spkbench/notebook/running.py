"""Run a notebook through papermill, and keep what can be read without a kernel."""

import logging
import os
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

from ipykernel.kernelspec import write_kernel_spec

PICTURES_VARIABLE = "SPKBENCH_PICTURES"
WIDGET_TYPE = "application/vnd.jupyter.widget-view+json"
PLOTLY_TYPE = "application/vnd.plotly.v1+json"


@contextmanager
def own_kernel() -> Iterator[None]:
    """Within the block the kernel `python3` is this Python, whatever else the user has installed under that name."""
    with tempfile.TemporaryDirectory() as folder:
        write_kernel_spec(Path(folder, "kernels", "python3"))
        searched = os.pathsep.join(filter(None, [folder, os.environ.get("JUPYTER_PATH")]))
        with patch.dict(os.environ, JUPYTER_PATH=searched):
            yield


def run_notebook(path: Path, parameters: Mapping[str, Any], environment: Mapping[str, str]) -> tuple[Any, str | None]:
    """The notebook as far as it ran in the working folder, and the error that stopped it."""
    import nbformat  # here, since it would delay every notebook's first cell by seconds
    import papermill
    from nbclient.exceptions import DeadKernelError

    logging.getLogger("papermill").setLevel(logging.ERROR)
    failure = None
    with tempfile.TemporaryDirectory() as folder, own_kernel(), patch.dict(os.environ, environment):
        output = Path(folder) / "output.ipynb"
        try:
            papermill.execute_notebook(
                nbformat.read(path, as_version=4),
                output,
                dict(parameters),
                kernel_name="python3",
                language="python",
                progress_bar=sys.stderr.isatty() and {"desc": path.stem, "leave": False},
                request_save_on_cell_execute=False,
                store_widget_state=False,
                extra_arguments=["--IPKernelApp.log_level=ERROR"],
            )
        except papermill.PapermillExecutionError as error:
            # An InputError's traceback is its message and then its notes.
            ours = error.ename == "InputError"
            failure = " ".join([error.evalue, *error.traceback[1:]]) if ours else f"{error.ename}: {error.evalue}"
        except DeadKernelError:
            failure = "Its kernel died, perhaps for lack of memory."
        notebook = nbformat.read(output, as_version=4)
    # These would outlive clearing the outputs: papermill's copy of the whole input, and the widgets of an earlier run.
    del notebook.metadata.papermill["input_path"], notebook.metadata.papermill["output_path"]
    notebook.metadata.pop("widgets", None)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = lasting(cell.outputs)
    return notebook, failure


def lasting(outputs: list[Any]) -> list[Any]:
    """Without widgets and progress bars, which end with their kernel."""
    return [output for output in outputs if WIDGET_TYPE not in output.get("data", {})]
