"""`spkbench search`: choose a system's settings on the background speakers."""

from dataclasses import replace
from typing import Any

import click

from spkbench.cli._study_options import study_options


@click.command("search")
@click.option("--for", "goal", type=click.Choice(["best", "compact"]), default="best", show_default=True)
@click.option("--speakers", type=click.IntRange(2), metavar="N", help="Train each fold on only N speakers.")
@study_options
def command(goal: str, speakers: int | None, **options: Any) -> None:
    """Try to improve a named system on CORPUS, one setting at a time. Only development trials are scored."""
    from spkbench.results import Comparison
    from spkbench.search import OPTIONS, Thinned, search
    from spkbench.study import Study
    from spkbench.system.named import NAMED_SYSTEMS

    study = Study(**options)
    situation = study.situation
    if speakers:
        study, situation = study.on_corpus(Thinned.of(study.corpus, speakers)), replace(situation, speakers=speakers)
    leader = None
    for attempt in search(study, NAMED_SYSTEMS[goal](situation), OPTIONS[goal]):
        if (result := attempt.result) is None:
            click.echo(f"{'refused':<53}{attempt.change} ({attempt.refusal})")
            continue
        if leader is None:
            click.echo(f"{', '.join(result.marks)}\n{'Cllr':<8}{'EER %':<7}Less the leader's")
        change = Comparison([result, leader]).difference(0, 1) if leader else ""
        click.echo(
            f"{result.cllr:<8.4f}{100 * result.eer:<7.2f}{change!s:<32}{'kept' * attempt.kept:<6}{attempt.change}"
        )
        leader = result if attempt.kept else leader
    assert leader is not None
    click.echo(f"\n--system '{leader.system}'")
