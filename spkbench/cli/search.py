"""`spkbench search`: choose a system's settings on the background speakers."""

from typing import Any

import click

from spkbench.cli._study_options import study_options


@click.command("search")
@click.option("--for", "goal", type=click.Choice(["best", "compact"]), default="best", show_default=True)
@study_options
def command(goal: str, **options: Any) -> None:
    """Repeat on CORPUS the search that chose a named system. Only development trials are scored."""
    from spkbench.results import Comparison
    from spkbench.search import SPACES, search
    from spkbench.study import Study

    leader = None
    for attempt in search(Study(**options), SPACES[goal]):
        result, what = attempt.result, f"{attempt.slot}: {attempt.option or 'none'}"
        if result is None:
            click.echo(f"{'refused':<53}{what} ({attempt.refusal})")
            continue
        if leader is None:
            click.echo(f"{', '.join(result.marks)}\n{'Cllr':<8}{'EER %':<7}{'Less the leader, 95 % interval':<32}")
        change = Comparison([result, leader]).difference(0, 1) if leader else ""
        click.echo(f"{result.cllr:<8.4f}{100 * result.eer:<7.2f}{change!s:<32}{'kept' * attempt.kept:<6}{what}")
        leader = result if attempt.kept else leader
    assert leader is not None
    click.echo(f"\n--system '{leader.system}'")
