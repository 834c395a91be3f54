"""A comparison for a paper: its tables in LaTeX, and its references in BibTeX."""

import re
import unicodedata
from dataclasses import replace
from functools import partial
from importlib.resources import files

from spkbench.analysis.table import CaptionedTable, printable
from spkbench.results import summary
from spkbench.results.summary import ComparisonData

_ESCAPES = {sign: "\\" + sign for sign in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # after a line's end, this and a star would be read as its options
    "*": "{*}",
    "−": "$-$",
    "×": r"$\times$",
    "≤": r"$\leq$",
    "≥": r"$\geq$",
}
_GREEK = "αβγδεζηθικμνξπρστυφχψωΓΔΘΞΠΣΦΨΩ"
_ESCAPES |= {"λ": r"$\lambda$", "Λ": r"$\Lambda$"} | {
    letter: f"$\\{name.title() if letter.isupper() else name.lower()}$"
    for letter in _GREEK
    for name in unicodedata.name(letter).split()[-1:]
}
_SMALL_TYPE = r"\centering\footnotesize\setlength{\tabcolsep}{4pt}\smallskip" + "\n"
_COLUMN_LETTERS = 54  # of 8-point type that fit one of a paper's two columns


def latex(comparison: ComparisonData) -> str:
    """Each table as a float. How to read it is in its caption, and the cautions are comments for the author."""
    main = replace(summary.main_table(comparison), title="Error rates")
    comments = "".join(f"% {line}\n" for line in [r"Needs \usepackage{booktabs}.", *map(_escaped, main.cautions)])
    tables = [main, *summary.further_tables(comparison, with_grids=False)]
    return "\n".join([comments, *(_float(page) for table in tables for page in table.pages())])


def bibtex(keys: list[str]) -> str:
    entries = files("spkbench.results").joinpath("templates/references.bib").read_text("utf-8").strip().split("\n\n")
    return "\n".join(f"{entry}\n" for entry in entries if re.split("[{,]", entry)[1] in keys)


def _float(table: CaptionedTable) -> str:
    sides, frame = [side[0] for side in table.sides], table.frame
    cell = {
        name: partial(_cell, width=width, side=side)
        for name, width, side in zip(frame, table.widths, sides, strict=True)
    }
    styler = frame[(frame.iloc[:, 1:] != "").any(axis=1)].style.hide().format(cell)
    styler.format_index(lambda name: cell[name](name, end="b"), axis=1)
    return styler.to_latex(
        environment="table" if table.letters <= _COLUMN_LETTERS else "table*",
        position="tp",
        caption=_escaped(" ".join([table.title + ".", *table.notes])),
        column_format=f"@{{}}{''.join(sides)}@{{}}",
        hrules=True,
    ).replace(r"\begin{tabular}", _SMALL_TYPE + r"\begin{tabular}", 1)


def _cell(text: str, width: int, side: str, end: str = "t") -> str:
    """Text beyond `width` letters goes on in further lines, which break at a space or between stages."""
    lines = [""]
    for word in re.findall(r"[^ +|,]*[ +|,]|[^ +|,]+", text):
        if lines[-1] and len(lines[-1] + word.rstrip()) > width:
            lines.append("")
        lines[-1] += word
    inner = r"\\".join(_escaped(line.strip()) for line in lines)
    return inner if len(lines) == 1 else rf"\begin{{tabular}}[{end}]{{@{{}}{side}@{{}}}}{inner}\end{{tabular}}"


def _escaped(text: str) -> str:
    text = re.sub(r"(?<![^\s(])-(?=[\d ])", "−", unicodedata.normalize("NFC", printable(text)))
    return re.sub(
        r"([-!?,`'])(?=[-`',])", r"\1{}", "".join(_ESCAPES.get(letter, letter) for letter in text)
    )  # no ligatures
