"""Stored results to the tables of a docs page, each between `<!-- measured: NAME -->` and `<!-- end -->`."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.measure import Target
from spkbench.runtime.cache import readable_size

Results = dict[str, dict[str, Any]]

_BUSY = 0.1  # of the processors, spent on other programs
_VOXCELEB2_HOURS = 2400


def rewrite(path: Path, results: Results) -> None:
    def section(marker: str) -> str:
        if marker in _SECTIONS:
            return _SECTIONS[marker](results)
        return table([row for name in marker.split() if name in results for row in results[name]["rows"]])

    path.write_text(filled(path.read_text("utf-8"), section), "utf-8")


def filled(page: str, section: Callable[[str], str]) -> str:
    def fill(match: re.Match[str]) -> str:
        return f"<!-- measured: {match[1]} -->\n\n{section(match[1]) or 'Not measured.'}\n\n<!-- end -->"

    return re.sub(r"<!-- measured: ([\w ]+) -->.*?<!-- end -->", fill, page, flags=re.DOTALL)


def summary(part: dict[str, Any]) -> str:
    """For the terminal, with the profile of any ratio that is outside its limit."""
    profiles = [target["profile"] for target in part["targets"]]
    return "\n\n".join(filter(None, [table(part["rows"]), _targets({"": part}), *profiles]))


def table(rows: list[dict[str, str]]) -> str:
    if not rows:
        return ""
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(list(row.values()) for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _each_target(results: Results) -> list[tuple[Target, bool]]:
    return [(Target(**fields), part["busy"] > _BUSY) for part in results.values() for fields in part["targets"]]


def _targets(results: Results) -> str:
    targets = _each_target(results)
    rows = [
        {
            "Work": target.work,
            "Against": target.against,
            "Measured": f"{target.value:.3g}{target.unit}" + " †" * busy,
            "Limit": f"{'at most' if target.at_most else 'at least'} {target.bound:g}{target.unit}"
            + ("" if target.met else ", **not met**"),
        }
        for target, busy in targets
    ]
    return table(rows) + "\n\n† Other programs were using the machine." * any(busy for _, busy in targets)


def _machine(results: Results) -> str:
    seen: dict[str, dict[str, list[str]]] = {}
    for name, part in results.items():
        for fact, value in part["machine"].items():
            if value != "not installed":  # as the peers are for the parts that need none
                seen.setdefault(fact, {}).setdefault(value, []).append(name)
    return table(
        [
            {"Of": f"{fact} ({', '.join(parts)})" if len(values) > 1 else fact, "Measured with": value}
            for fact, values in seen.items()
            for value, parts in values.items()
        ]
    )


def _voxceleb(results: Results) -> str:
    if not {"run", "hours"} <= results.keys():
        return ""
    total = {name: _VOXCELEB2_HOURS * rate for part in results.values() for name, rate in part["rates"].items()}
    minutes = (total["decoding_seconds"] + total["analysis_seconds"]) / 60
    estimates = {
        "Decoding": f"{total['decoding_seconds'] / 60:,.0f} processor minutes",
        "Front end, UBM and statistics": f"{total['analysis_seconds'] / 60:,.0f} processor minutes",
        "Both, on 8 cores": f"{minutes / 8:,.0f} minutes",
        "Cache": readable_size(total["frame_bytes"] + total["supervector_bytes"]),
        "Supervectors of 30 s segments": readable_size(total["supervector_bytes"]),
        "Memory of the calling process, up to supervectors": readable_size(total["memory_bytes"]),
    }
    title = f"{_VOXCELEB2_HOURS:,} hours, C = 128, D = 26"
    return table([{title: name, "Estimate, not measured": value} for name, value in estimates.items()])


_SECTIONS = {
    "targets": _targets,
    "machine": _machine,
    "voxceleb": _voxceleb,
}
