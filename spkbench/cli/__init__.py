"""The `spkbench` command: arguments in, tables out. Each subcommand is the `command` of the module of its name."""

import atexit
import gc
import importlib
import io
import pkgutil
import sys
import warnings
from typing import Any

import click

from spkbench.errors import InputError, InputWarning


class _Commands(click.Group):
    """Imports only the subcommand that was asked for, and shows users' errors without a traceback."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_")]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        return importlib.import_module(f"{__name__}.{cmd_name}").command

    def main(self, *args: Any, **options: Any) -> Any:
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):  # a name that the console cannot show is escaped
                stream.reconfigure(errors="backslashreplace")
        return super().main(*args, **options)

    def invoke(self, ctx: click.Context) -> Any:
        with warnings.catch_warnings():
            warnings.simplefilter("default", InputWarning)
            warnings.showwarning = lambda message, *_, **__: click.echo(f"Warning: {message}", err=True)
            try:
                return super().invoke(ctx)
            except InputError as error:
                raise click.ClickException(str(error)) from error
            except MemoryError as error:
                cause = f" ({error})" if str(error) else ""
                raise click.ClickException(
                    f"The computer ran out of memory{cause}. Close other programs, or use fewer recordings, trials or "
                    "components."
                ) from error
            except BrokenPipeError:
                raise
            except OSError as error:
                place = f"{error.filename}: " if error.filename else ""
                raise click.ClickException(f"{place}{error.strerror or error}.") from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="spkbench")
def main() -> None:
    """Speaker verification with GMM supervectors, from audio to DET curve."""
    # Looking for garbage among the libraries' objects, while importing and at exit, takes a fifth of a cached run.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
