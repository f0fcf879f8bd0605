"""Working out from its first lines how a delimited file is written."""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
MOSTLY = 0.8

_MISSING = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>", "?")
_EITHER_MARK = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_NUMBER = {
    mark: re.compile(
        rf"[-+]?(([1-9]\d{{0,2}}([{group}'’ \xa0\u202f]\d{{3}})+|\d+)([{mark}]\d*)?|[{mark}]\d+)"  # noqa: RUF001
        r"([eE][-+]?\d+)?|[-+]?(?i:inf|infinity)"
    )
    for mark, group in (".,", ",.")
}

Record = list[str]


@dataclass(frozen=True)
class Dialect:
    """How a file is written. What is `None` is worked out from the file."""

    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None
    encoding: str = "utf-8-sig"
    missing: Sequence[str] = ()
    """Further cells that mean "missing"."""

    @property
    def missing_cells(self) -> list[str]:
        return [*_MISSING, *self.missing]


def number(cell: str, decimal: str) -> float:
    """A cell's value, or NaN if it is no number. Digits may be grouped in thousands."""
    cell = cell.replace("−", "-")
    if not _NUMBER[decimal].fullmatch(cell):
        return np.nan
    return float(re.sub(rf"[^\w{decimal}+-]", "", cell).replace(",", "."))


def plain(text: str) -> str:
    """Text without case, spaces, stops and underscores, so that spellings of one word match."""
    return re.sub(r"[\s_.]", "", unicodedata.normalize("NFKC", text)).casefold()


def records(lines: list[str], separator: str) -> dict[int, Record]:
    """The records that are not blank, each under the number of lines before it."""
    lines = [line.strip() + "\n" for line in lines] if separator == " " else lines
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    found, before = {}, 0
    for record in reader:
        if any(cells := [cell.strip() for cell in record]):
            found[before] = cells
        before = reader.line_num
    return found


def find_separator(lines: list[str]) -> str:
    """The first that splits most records alike. Commas come late, as they also mark decimals."""
    for separator in SEPARATORS:
        widths = [len(cells) for cells in records(lines, separator).values()] or [1]
        width, count = Counter(reversed(widths)).most_common(1)[0]
        if width > 1 and count >= len(widths) / 2 and (separator != " " or widths[0] > 1):
            return separator
    return ","


def count_titles(rows: list[Record]) -> int:
    """Leading records that are narrower than the table, or hold one lone word."""
    width = Counter(map(len, reversed(rows))).most_common(1)[0][0]
    for count, (cells, following) in enumerate(pairwise(rows)):
        lone = width > 1 and not any(cells[1:]) and np.isnan(number(cells[0], "."))
        # Right above numbers, a record that lacks one cell is a faulty header, and no title.
        above_numbers = not np.isnan([number(cell, ".") for cell in following]).all()
        if not lone and len(cells) >= width - above_numbers:
            return count
    return len(rows) - 1


def find_decimal_mark(rows: list[Record]) -> str:
    cells = [cell.replace("−", "-") for cells in rows for cell in cells]
    clear = [cell for cell in cells if not _EITHER_MARK.fullmatch(cell)]
    points, commas = (sum(map(bool, map(_NUMBER[mark].fullmatch, clear))) for mark in ".,")
    unclear = [cell for cell in cells if "," in cell and _EITHER_MARK.fullmatch(cell)]
    if points == commas and unclear:
        raise ValueError(
            f"the comma in {unclear[0]!r} may mark decimals or thousands. "
            "Pass --decimal ',' or --decimal '.'"
        )
    return "," if commas > points else "."


def starts_with_header(rows: list[Record], decimal: str, missing: Collection[str]) -> bool:
    """A header has a word above numbers, or else no number and no word that comes again below."""
    first, *body = rows
    if len(first) > 2 and first == [str(i) for i in range(len(first))]:  # as pandas numbers columns
        return True
    like_data = False
    for i, cell in enumerate(first):
        below = [cells[i] for cells in body if i < len(cells) and cells[i] not in missing]
        if cell in missing:
            continue
        if not np.isnan(number(cell, decimal)):
            like_data = True
        elif sum(not np.isnan(number(other, decimal)) for other in below) > MOSTLY * len(below):
            return True
        else:
            like_data |= cell in below
    return not like_data
