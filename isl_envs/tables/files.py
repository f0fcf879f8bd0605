"""Reading a delimited text file into columns of numbers and of text."""

import csv
import io
import reprlib
import warnings
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from isl_envs import checks
from isl_envs.arrays import Array, Bools, Ints
from isl_envs.storage import PathLike
from isl_envs.tables import dialect as detect
from isl_envs.tables.dialect import Dialect

MAX_FILE_BYTES = 2**30
MAX_COLUMNS = 20_000

_SAMPLE_LINES = 200
_SIGNS = "$€£¥%<>~() "  # with these a cell is still an amount, though not one that we read
_FEW_AMOUNTS = 5  # a column with no more different ones may be a scale such as 1, 2, 3, more


@dataclass(frozen=True)
class Table:
    columns: dict[str, Array]
    lines: Ints
    """The line of the file on which each row stands."""
    has_header: bool
    notes: list[str]
    """How the file was read."""


def read_table(
    path: PathLike,
    dialect: Dialect = Dialect(),  # noqa: B008 (it is frozen)
    *,
    text: Collection[str] = (),
    numbers: Collection[str] = (),
    only: Collection[str] | None = None,
    names: Sequence[Sequence[str]] = (),
) -> Table:
    """Read a file. `text` and `numbers` fix the kinds of columns, and `only` leaves others out.

    `names` are lists of expected names, which a header may spell a little differently. Without a
    header, columns take the first list that fits, or are called 1, 2, ...
    """
    if Path(path).stat().st_size > MAX_FILE_BYTES:
        raise ValueError(f"{path} is over the limit of {MAX_FILE_BYTES // 2**30} GiB.")
    try:
        contents = Path(path).read_text(dialect.encoding).encode()
        if b"\0" in contents:
            raise UnicodeError("it holds null characters")
    except (UnicodeError, LookupError) as error:
        raise ValueError(
            f"{path} is not text in the encoding {dialect.encoding} ({error}). Save it as "
            "CSV in UTF-8, or name its encoding, as in --encoding cp1252."
        ) from error
    try:
        return _Reader(contents, dialect, names).table(text, numbers, only)
    except (csv.Error, ValueError) as error:
        raise ValueError(f"{path}: {str(error).strip()}") from error


class _Reader:
    def __init__(self, contents: bytes, dialect: Dialect, known: Sequence[Sequence[str]]) -> None:
        self.contents, self.missing = contents, dialect.missing_cells
        lines = [line.decode() for line in islice(io.BytesIO(contents), _SAMPLE_LINES)]
        self.separator = dialect.separator or detect.find_separator(lines)
        self.separator = "\t" if self.separator == r"\t" else self.separator
        if len(self.separator) != 1:
            raise ValueError(f"separator must be one character, not {self.separator!r}.")
        records = detect.records(lines, self.separator)
        if not records:
            raise ValueError("the file is empty.")
        self.titles = detect.count_titles(list(records.values()))
        self.skipped, rows = list(records)[self.titles], list(records.values())[self.titles :]
        checks.integer("the number of columns", len(rows[0]), 1, MAX_COLUMNS)
        self.decimal = checks.choice(
            "decimal", dialect.decimal or detect.find_decimal_mark(rows), [".", ","]
        )
        self.has_header = bool(dialect.header)
        if dialect.header is None:
            words = {name for names in known for name in names if not name.isdigit()}
            self.has_header = bool(words & {*rows[0]}) or detect.starts_with_header(
                rows, self.decimal, self.missing
            )
        self.names = self._names(rows[0], known)
        self.footer = self._cut_footer() if len(self.names) > 1 else ""

    def table(
        self, text: Collection[str], numbers: Collection[str], only: Collection[str] | None
    ) -> Table:
        frame = self._parse(dtype=dict.fromkeys(text, str), na_values=self.missing)
        kept = self._not_blank(frame)
        lines = np.flatnonzero(kept) + self.skipped + self.has_header + 1
        wanted = [name for name in self.names if only is None or name in only]
        columns = {
            n: frame[n].to_numpy(float)[kept] for n in wanted if frame[n].dtype.kind in "iuf"
        }
        del frame
        if unparsed := [name for name in wanted if name not in columns]:
            for name, strings in self._parse(usecols=unparsed, dtype=str).items():
                stripped = strings[kept].str.strip()
                cells = stripped.mask(stripped.isin(self.missing)).fillna("").to_numpy(object)
                columns[name] = (
                    cells if name in text else self._typed(name, cells, lines, name in numbers)
                )
        for name, cells in columns.items():
            if cells.dtype != object and len(bad := lines[np.isinf(cells)]):
                raise ValueError(f"line {bad[0]} has an infinite value in column {name!r}.")
        ordered = {name: columns[name] for name in wanted}
        return Table(ordered, lines, self.has_header, self._notes(kept))

    def _names(self, first: list[str], known: Sequence[Sequence[str]]) -> list[str]:
        numerals = [str(i + 1) for i in range(len(first))]
        if not self.has_header:
            return next((list(names) for names in known if len(names) == len(first)), numerals)
        names = [name or f"column {numeral}" for name, numeral in zip(first, numerals, strict=True)]
        absent = {
            detect.plain(name): name for given in known for name in given if name not in names
        }
        exact = {name for given in known for name in given}
        names = [name if name in exact else absent.get(detect.plain(name), name) for name in names]
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise ValueError(
                f"two columns are called {repeated[0]!r}. Rename one or, if line "
                f"{self.skipped + 1} is no header, pass --no-header."
            )
        return names

    def _cut_footer(self) -> str:
        """Take off the last lines if they have no separator, and return them."""
        last = max(self.contents.rfind(mark.encode()) for mark in (self.separator, '"'))
        end = self.contents.find(b"\n", last) + 1
        footer = self.contents[end:].decode().strip() if end and self.separator != " " else ""
        self.contents = self.contents[:end] if footer else self.contents
        return footer

    def _parse(self, **options: Any) -> Any:
        """Every record after the header, blank ones included, so that row numbers hold."""
        source = io.BytesIO(self.contents)
        for _ in range(self.skipped):
            source.readline()
        blanks = io.BytesIO(b"\n" * self.skipped + source.read()) if self.skipped else source
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("error", pd.errors.ParserWarning)  # it would drop cells
                warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # those are read again
                return pd.read_csv(
                    blanks,
                    sep=r"\s+" if self.separator == " " else self.separator,
                    decimal=self.decimal,
                    names=self.names,
                    skiprows=self.skipped + self.has_header,
                    index_col=False,
                    skipinitialspace=True,
                    skip_blank_lines=False,
                    keep_default_na=False,
                    **options,
                )
        except pd.errors.ParserWarning as warning:
            raise ValueError(f"rows have more cells than line {self.skipped + 1}.") from warning

    def _not_blank(self, frame: Any) -> Bools:
        """A row of NA cells is a case of which nothing is known. A row of empty cells is none."""
        kept: Bools = frame.notna().any(axis=1).to_numpy(copy=True)
        if not kept.all():
            with self._parse(dtype=str, chunksize=10_000) as chunks:
                for chunk in chunks:
                    doubtful = chunk[~kept[chunk.index]].fillna("")
                    kept[doubtful.index] = (doubtful != "").any(axis=1)
        return kept

    def _typed(self, name: str, cells: Array, lines: Ints, numeric: bool) -> Array:
        """Numbers, if the cells are. A few words among numbers are a mistake, not categories."""
        codes, levels = pd.factorize(cells)
        values = np.array([detect.number(level, self.decimal) for level in levels], float)
        odd = np.isnan(values) & (levels != "")
        if not odd.any():
            return np.asarray(values[codes])
        bare = [level.strip(_SIGNS) for level in levels]
        amounts = np.array([not np.isnan([detect.number(b, m) for m in ".,"]).all() for b in bare])
        mostly = amounts[codes].sum() >= detect.MOSTLY * (cells != "").sum()
        if numeric or (mostly and amounts.sum() > _FEW_AMOUNTS):
            row = np.flatnonzero(odd[codes])[0]
            raise ValueError(
                f"column {name!r} holds numbers, but line {lines[row]} has {cells[row]!r}. Correct "
                f"it, or explain it with --missing{'' if numeric else ', --text'} or --decimal."
            )
        return cells

    def _notes(self, kept: Bools) -> list[str]:
        separator = detect.SEPARATORS.get(self.separator, repr(self.separator))
        notes = [
            f"Read {kept.sum():,} rows of {len(self.names):,} columns, separated by {separator}, "
            f"with decimal {'points' if self.decimal == '.' else 'commas'} and "
            + ("a header." if self.has_header else "no header.")
        ]
        if self.titles:
            notes.append(f"Skipped all before line {self.skipped + 1} as a title.")
        if self.footer:
            notes.append(f"Skipped {reprlib.repr(self.footer)} at the end as a footer.")
        if not kept.all():
            notes.append(f"Blank rows skipped: {(~kept).sum():,}.")
        return notes
