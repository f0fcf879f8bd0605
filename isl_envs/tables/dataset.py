"""A `Dataset` is columns and a target. Here the user's own data becomes one, or is refused."""

import hashlib
import math
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from isl_envs import checks
from isl_envs.arrays import Array, Ints
from isl_envs.tables.dialect import plain
from isl_envs.tables.encoding import MAX_LEVELS
from isl_envs.tables.files import Table

TASKS = ("classification", "regression")
MIN_ROWS = 10
MAX_CLASSES = 1000
LARGEST = 1e300
_FEW_VALUES = 10
_LONGEST_CLASS = 500
_ID_NAME = re.compile(r"(?i:(.*[\W_])?(id|index))|.*[a-z](Id|ID)")


@dataclass(frozen=True)
class Dataset:
    columns: dict[str, Array]
    target: Array
    classifies: bool
    target_name: str = "target"
    test_rows: Ints | None = None
    """Fixed for a time series. Otherwise they are drawn."""
    loss: str = "mse"
    """The loss unless another is asked for."""
    notes: list[str] = field(default_factory=list)
    """What was decided on the way, for the user to read."""

    def __post_init__(self) -> None:
        if not self.columns:
            raise ValueError(f"No column is left from which to predict {self.target_name!r}.")
        for name, cells in [*self.columns.items(), (self.target_name, self.target)]:
            if cells.dtype.kind == "f" and (np.abs(cells) > LARGEST).any():
                raise ValueError(f"Column {name!r} has an infinite value, or one over {LARGEST:g}.")
        if self.classifies and (classes := np.unique(self.target)).size == 1:
            raise ValueError(f"{self.target_name!r} has only one class, {classes.tolist()[0]!r}.")
        if self.classifies and len(classes) > MAX_CLASSES:
            raise ValueError(
                f"{self.target_name!r} has {len(classes):,} classes; the limit is {MAX_CLASSES:,}."
            )

    def digest(self) -> str:
        """Changes with any name, cell or order of rows."""
        names = [*self.columns, self.target_name]
        summary = hashlib.sha256(repr(names).encode())
        for cells in [*self.columns.values(), self.target]:
            summary.update(
                repr(cells.tolist()).encode() if cells.dtype == object else cells.tobytes()
            )
        return summary.hexdigest()[:16]


def from_arrays(x: Any, y: Any, task: str | None = None) -> Dataset:
    """`x` is a matrix of numbers, or a DataFrame that may also hold text and missing cells."""
    checks.fits_in_memory(
        "data", 8 * math.prod(getattr(x, "shape", ())) + 8 * getattr(y, "size", 0)
    )
    try:
        frame = (
            x
            if isinstance(x, pd.DataFrame)
            else pd.DataFrame(_matrix(x), copy=False).add_prefix("x")
        )
        target = pd.Series(np.asarray(y)).infer_objects()
    except (TypeError, ValueError) as error:
        raise ValueError(f"data must be (X, y), a matrix and a vector: {error}") from error
    if len(frame) != len(target) or not len(target):
        raise ValueError(f"data has {len(frame):,} rows in X and {len(target):,} in y.")
    if target.isna().any():
        raise ValueError("data has a missing value in y.")
    columns = {str(name): as_cells(column) for name, column in frame.items()}
    if len(columns) < frame.shape[1]:
        raise ValueError("data has two columns of one name in X.")
    labels = target.to_numpy() if target.dtype.kind in "biuf" else target.to_numpy(str)
    classifies, reason = _classifies(labels, "y", task)
    return Dataset(
        columns, labels if classifies else labels.astype(float), classifies, "y", notes=[reason]
    )


def from_table(
    table: Table,
    target: str | None,
    task: str | None = None,
    *,
    drop: Collection[str] = (),
    keep: Collection[str] = (),
) -> Dataset:
    """Predict `target`, by default the last column, from all that are of use and not dropped."""
    names, notes = list(table.columns), list(table.notes)
    target = names[-1] if target is None else target
    for option, given in [("target", [target]), ("drop", drop), ("keep", keep)]:
        for name in given:
            checks.choice(
                option + " (the file has no header)" * (not table.has_header), name, names
            )
    labels = table.columns[target]
    known = labels != "" if labels.dtype == object else ~np.isnan(labels)
    if known.sum() < MIN_ROWS:
        raise ValueError(f"Only {known.sum()} rows have a {target!r}; at least {MIN_ROWS} must.")
    if not known.all():
        notes.append(f"Left out {(~known).sum():,} rows without a {target!r}.")
    labels = labels[known]
    if labels.dtype == object:
        checks.integer(
            f"The length of a class in {target!r}", max(map(len, labels)), 1, _LONGEST_CLASS
        )
        labels = labels.astype(str)
    if (labels == labels[0]).all():
        raise ValueError(f"{target!r} has only one class or value, {labels.tolist()[0]!r}.")
    classifies, reason = _classifies(labels, target, task)
    if classifies and len(np.unique(labels)) > len(labels) / 2:
        raise ValueError(f"Nearly every row has its own {target!r}, so those are not classes.")
    if classifies and labels.dtype.kind == "f" and _whole(labels):
        labels = labels.astype(np.int64)

    columns = {}
    for name, cells in table.columns.items():
        if name == target or name in drop:
            continue
        cells = cells if known.all() else cells[known]
        if name not in keep and (fault := _why_useless(name, cells, len(names) > 2)):
            notes.append(f"Left out {name!r}: {fault}.")
        else:
            columns[name] = cells
    notes += [*_describe(columns), *_misspellings(columns | {target: labels}), reason]
    return Dataset(columns, labels, classifies, target, notes=notes)


def as_cells(column: Any, text: bool | None = None) -> Array:
    """One column as floats or as strings. Unless `text` says which, its type decides."""
    if not text and isinstance(column, np.ndarray) and (column.dtype, column.ndim) == (float, 1):
        return column
    series = pd.Series(column).infer_objects()
    if text or (text is None and series.dtype.kind not in "biuf"):
        return np.asarray(series.astype("string").to_numpy(object, na_value=""))
    return np.asarray(series.to_numpy(float, na_value=np.nan))


def _matrix(x: Any) -> Array:
    matrix = np.asarray(x)
    if matrix.ndim != 2 or matrix.dtype.kind == "c":
        raise ValueError(f"X has shape {matrix.shape} and type {matrix.dtype}.")
    return matrix.astype(float, copy=False)


def _whole(values: Array) -> bool:
    return bool(((values == np.round(values)) & (np.abs(values) < 2**53)).all())


def _classifies(labels: Array, name: str, task: str | None) -> tuple[bool, str]:
    """Whether the target holds classes, and a sentence that says why."""
    checks.choice("task", task, [None, *TASKS])
    count, text = len(np.unique(labels)), labels.dtype.kind == "U"
    if text and task == "regression":
        raise ValueError(f"Regression needs numbers, but {name!r} holds {str(labels[0])!r}.")
    if task:
        return task == "classification", f"Chose {task}, as asked."
    if text:
        return True, f"Chose classification: {name!r} holds text, with {count:,} classes."
    if count <= min(_FEW_VALUES, len(labels) / 2) and _whole(labels.astype(float)):
        return True, (
            f"Chose classification: {name!r} holds only {count} different whole numbers. "
            "If they are amounts, pass --task regression."
        )
    return False, f"Chose regression: {name!r} holds {count:,} different numbers."


def _why_useless(name: str, cells: Array, has_others: bool) -> str | None:
    """An identifier says nothing of new rows, yet in a sorted file it seems to say everything."""
    filled = cells[cells != ""] if cells.dtype == object else cells[~np.isnan(cells)]
    count = len(pd.unique(filled))
    if count == 0 or (count == 1 and len(filled) == len(cells)):
        return "all its cells are alike"
    if cells.dtype == object:
        identifies = count > max(len(filled) / 2, MIN_ROWS - 1)
    else:
        steps = np.diff(filled)
        counts_rows = (
            has_others and count >= MIN_ROWS and (steps > 0).all() and np.median(steps) == 1
        )
        identifies = (
            count > 0.9 * len(cells)
            and _whole(filled)
            and bool(counts_rows or _ID_NAME.fullmatch(name))
        )
    return "it looks like an identifier (--keep overrides this)" if identifies else None


def _describe(columns: dict[str, Array]) -> list[str]:
    levels = {name: len(pd.unique(c)) for name, c in columns.items() if c.dtype == object}
    missing = sum(
        int((c == "").sum() if n in levels else np.isnan(c).sum()) for n, c in columns.items()
    )
    notes = []
    if levels:
        notes.append(f"Read as categories: {', '.join(map(repr, levels))}.")
    if crowded := [repr(name) for name, count in levels.items() if count > MAX_LEVELS]:
        notes.append(f"Only the {MAX_LEVELS} commonest values count in {', '.join(crowded)}.")
    if missing:
        notes.append(
            f"Missing cells: {missing:,}. A missing number counts as its column's mean, and "
            "missing text as a category."
        )
    return notes


def _misspellings(columns: dict[str, Array]) -> Iterator[str]:
    """Codes such as a and A may really differ, so look-alikes are named and not merged."""
    for name, cells in columns.items():
        first_spelling: dict[str, str] = {}
        for level in dict.fromkeys(cells.tolist()) if cells.dtype.kind in "OU" else ():
            if (other := first_spelling.setdefault(plain(level), level)) != level:
                yield f"Warning: {other!r} and {level!r} count as different values of {name!r}."
                break
