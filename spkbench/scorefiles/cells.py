"""What a cell can hold, and columns of text that store each name once."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

TRUE = {"1", "+1", "1.0", "true", "target", "tgt", "tar", "yes", "genuine", "same", "client", "mated"}
FALSE = {"0", "0.0", "-1", "-1.0", "false", "nontarget", "non", "imp", "impostor", "imposter", "no", "different"}
FALSE |= {"nonmated"}
NO_SCORE = {"", "nan", "na", "n/a", "#n/a", "<na>", "none", "null"}
DECIMAL_COMMA = re.compile(r"[-+−]?\d+,\d+([eE][-+]?\d+)?")


def truth(cell: str) -> bool | None:
    """Whether a label says target; None if it is no label."""
    word = re.sub(r"^non[-_ ]", "non", cell.strip().lower().replace("−", "-"))
    return True if word in TRUE else False if word in FALSE else None


def number(cell: str, decimal_comma: bool = False) -> float | None:
    """The score in a cell: NaN if it says there is none, and None if it is something else."""
    if cell.strip().lower() in NO_SCORE:
        return np.nan
    if "_" in cell or (decimal_comma and "." in cell):  # Python would read the name 19_198 as a number
        return None
    try:
        return float((cell.replace(",", ".") if decimal_comma else cell).replace("−", "-"))
    except ValueError:
        return None


def is_number(cell: str) -> bool:
    return bool(cell) and (number(cell) is not None or bool(DECIMAL_COMMA.fullmatch(cell)))


@dataclass(frozen=True, eq=False)
class Text:
    """A column of n cells."""

    names: np.ndarray  # (N,) str objects
    rows: np.ndarray  # (n,) int32, into the names

    @classmethod
    def of(cls, names: list[str], rows: np.ndarray) -> "Text":
        """With equal names made one."""
        codes, distinct = pd.factorize(np.array(names, object))
        return cls(distinct, codes.astype(np.int32)[rows])

    @classmethod
    def blank(cls, count: int) -> "Text":
        return cls(np.array([""], object), np.zeros(count, np.int32))

    def at(self, row: int | np.integer) -> str:
        return self.names[self.rows[row]]

    def numbered_as(self, other: "Text") -> np.ndarray:
        """Each cell's place among the other column's names, or -1: (n,)."""
        return pd.Index(other.names, object).get_indexer(pd.Index(self.names, object)).astype(np.int32)[self.rows]

    def same_as(self, other: "Text") -> np.ndarray:
        return self.numbered_as(other) == other.rows

    def paired(self, other: "Text") -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The two names (P,) of each distinct pair of cells, and each row's pair (n,)."""
        rows, pairs = pd.factorize(self.rows.astype(np.int64) * len(other.names) + other.rows)
        return self.names[pairs // len(other.names)], other.names[pairs % len(other.names)], rows.astype(np.int32)

    def joined(self, other: "Text") -> "Text":
        first, second, rows = self.paired(other)
        return Text.of(list(first + ":" + second), rows)
