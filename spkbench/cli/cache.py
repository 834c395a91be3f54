"""`spkbench cache`: see and clear what earlier runs have stored."""

import click

from spkbench.runtime.cache import Cache, readable_size


@click.group("cache", invoke_without_command=True)
@click.pass_context
def command(context: click.Context) -> None:
    """Show what the cache holds, or clear it. SPKBENCH_CACHE names its folder, and SPKBENCH_CACHE_GB its cap."""
    if context.invoked_subcommand:
        return
    cache = Cache()
    usage = cache.usage()
    click.echo(f"The cache in {cache.folder}" + (":\n" if usage else " is empty."))
    if usage:
        total = sum(files for files, _ in usage.values()), sum(size for _, size in usage.values())
        click.echo(f"{'Kind':<16}{'Files':>10}{'Size':>12}")
        for kind, (files, size) in [*usage.items(), ("in all", total)]:
            click.echo(f"{kind:<16}{files:>10,}{readable_size(size):>12}")
        click.echo("\n`spkbench cache clear [KIND]...` frees the space. Frames take longest to compute again.")
    click.echo(f"Above {readable_size(cache.cap)}, which SPKBENCH_CACHE_GB sets, the least recently used entries go.")


@command.command("clear")
@click.argument("kinds", nargs=-1, metavar="[KIND]...")
def clear(kinds: tuple[str, ...]) -> None:
    """Delete the cache's entries, or those of some kinds. Other files in its folder stay."""
    cache = Cache()
    files, size = cache.clear(*(kind.lower() for kind in kinds))
    click.echo(f"Removed {files:,} {'file' if files == 1 else 'files'}, {readable_size(size)}, from {cache.folder}.")
