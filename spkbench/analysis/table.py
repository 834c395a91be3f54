"""The one kind of table: words and rounded figures, with the notes that they must not be read without.

Results show themselves with it too, so it imports nothing of the package.
"""

import html
import re
import sys
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

# Letters of 8-point type that fit a printed page, counting the gap between two columns as 2.
PAGE_LETTERS = 118
_LONGEST_LINE = 30  # in a printed cell
_LONGEST_WORD = 20  # that a table wider than the page keeps whole
_FIGURE = re.compile(r"[-+]?\d[\d.,]*(\s(to|\().*)?")  # a number, with any interval
_TINTS = {"holds": "#009E7340", "fails": "#D55E0040", "cannot tell": "#99999940"}


@dataclass(frozen=True, eq=False, repr=False)
class CaptionedTable:
    """A table of words and rounded figures, with its title and notes. Print it or `show` it; `frame` has the cells."""

    title: str
    rows: Sequence[dict[str, str]]
    notes: Sequence[str] = ()
    cautions: Sequence[str] = ()  # notes that stand out

    @cached_property
    def columns(self) -> dict[str, list[str]]:
        """The cells under each heading, without the columns that have nothing to say."""
        headings = dict.fromkeys(heading for row in self.rows for heading in row)
        columns = {heading: [row.get(heading, "") for row in self.rows] for heading in headings}
        return {heading: cells for heading, cells in columns.items() if any(cells)}

    @property
    def frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.columns)

    @property
    def sides(self) -> list[str]:
        """Figures stand on the right of their column, and words and the rows' names on the left."""
        return [
            "right" if n and any(map(_FIGURE.fullmatch, c)) else "left" for n, c in enumerate(self.columns.values())
        ]

    @property
    def widths(self) -> list[int]:
        """Of the columns in print, in letters. A heading may break into lines, and so may a long name."""
        return [min(max(map(len, [*cells, *name.split()])), _LONGEST_LINE) for name, cells in self.columns.items()]

    @property
    def letters(self) -> int:
        """The width of the whole table in print, with the gaps between its columns."""
        return sum(width + 2 for width in self.widths)

    def pages(self) -> list["CaptionedTable"]:
        """A table that is wider than a printed page goes on in others, under the same first column."""
        (first, *others), (names, *widths) = self.columns, [width + 2 for width in self.widths]
        parts, used = [[first]], names
        for heading, width in zip(others, widths, strict=True):
            if used + width > PAGE_LETTERS:
                parts, used = [*parts, [first]], names
            parts[-1].append(heading)
            used += width
        rows, *rest = ([{heading: row.get(heading, "") for heading in part} for row in self.rows] for part in parts)
        title = f"{self.title}, continued" if self.title else "Continued"
        return [replace(self, rows=rows), *(CaptionedTable(title, each) for each in rest)]

    def __repr__(self) -> str:
        padded = []
        for (heading, column), side in zip(self.columns.items(), self.sides, strict=True):
            if not "Δ".encode(getattr(sys.stdout, "encoding", None) or "utf-8", "ignore"):  # as in Windows' code pages
                heading = heading.replace("ΔEER", "EER change")
            cells = [printable(cell) for cell in (heading, *column)]
            width = max(map(len, cells))
            padded.append([cell.rjust(width) if side == "right" else cell.ljust(width) for cell in cells])
        lines = ["  ".join(row).rstrip() for row in zip(*padded, strict=True)]
        lines = [_wrapped(self.title), *lines] if self.title else [*lines, ""]
        return "\n".join([*lines, *map(_wrapped, self.notes), *(_wrapped(f"Note: {line}") for line in self.cautions)])

    def _repr_html_(self) -> str:
        sides, is_wide = self.sides, self.letters > PAGE_LETTERS
        head, *body = (
            f"<tr>{''.join(_cell(n == 0, *cell, is_wide) for cell in zip(row, sides, strict=True))}</tr>"
            for n, row in enumerate([self.columns, *zip(*self.columns.values(), strict=True)])
        )
        caution = '<p style="border-left: 3px solid #e69f00; padding-left: 0.7em; overflow-wrap: anywhere">{}</p>'
        # The classes keep Jupyter from reading a name with dollar signs as a formula.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p><strong>{html.escape(self.title)}</strong></p>'
            '<div style="overflow-x: auto"><table style="font-variant-numeric: tabular-nums; margin-left: 0; '
            f'table-layout: auto"><thead>{head}</thead><tbody>{"".join(body)}</tbody></table></div>'
            f'<p style="font-size: 0.9em; opacity: 0.8">{"<br>".join(map(html.escape, self.notes))}</p>'
            f"{''.join(caution.format(html.escape(line)) for line in self.cautions)}</div>"
        )


def _cell(is_heading: bool, text: str, side: str, is_wide: bool) -> str:
    tag, look, shown = "th" if is_heading else "td", "white-space: pre-line", html.escape(text)
    if text in _TINTS:
        look = f"background: {_TINTS[text]}; font-weight: bold; white-space: nowrap"
    elif any(len(word) > (_LONGEST_WORD if is_wide else _LONGEST_LINE) for word in text.split()):
        look += "; overflow-wrap: anywhere; min-width: 10em"
        shown = re.sub("([+,|])", r"\1<wbr>", shown)  # between stages or settings, rather than within a word
    elif is_wide and _FIGURE.fullmatch(text):  # the interval may go under its value
        value, *interval = shown.split(maxsplit=1)
        shown = " ".join([value, *(each.replace(" ", "\N{NO-BREAK SPACE}") for each in interval)])
    elif side == "right" and not is_heading:
        look = "white-space: nowrap"
    return f'<{tag} style="text-align: {side}; {look}">{shown}</{tag}>'


def _wrapped(text: str) -> str:
    return textwrap.fill(printable(text), 110, break_long_words=False, break_on_hyphens=False)


def printable(text: str) -> str:
    """Without the control characters by which a name could steer a terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


def marked(title: str, marks: Sequence[str]) -> str:
    return f"{title} ({', '.join(marks)})" if marks else title


def shared_marks(marks: Sequence[Sequence[str]]) -> list[str]:
    """Those that every row or curve bears."""
    return [mark for mark in marks[0] if all(mark in each for each in marks)]


def interval_text(low: float, high: float, form: str = ".2f") -> str:
    return f"{low:{form}} to {high:{form}}" if low <= high else "too few speakers"


def with_interval(figures: Iterable[float], form: str = ".2f") -> str:
    """A value and its interval's two ends, joined by spaces that do not break."""
    value, low, high = figures
    return f"{value:{form}} ({interval_text(low, high, form)})".replace(" ", "\N{NO-BREAK SPACE}")
