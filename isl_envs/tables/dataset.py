"""A `Dataset` is columns and a target. Here arrays and DataFrames become one, or are refused."""

import hashlib
import math
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from isl_envs import checks
from isl_envs.arrays import Array, Floats, Ints
from isl_envs.tables import leaks
from isl_envs.tables.columns import Column, describe
from isl_envs.tables.dialect import Dialect
from isl_envs.tables.schema import Schema, refuse_repeats

TASKS = ("classification", "regression")
MAX_CLASSES = 1000
LARGEST = 1e300
_FEW_VALUES = 10


@dataclass(frozen=True)
class Dataset:
    columns: dict[str, Array]
    target: Array
    classifies: bool
    schema: Schema
    test_rows: Ints | None = None
    """Fixed for a time series or a test file. Otherwise they are drawn."""
    groups: Ints | None = None
    """Rows of one group stay on one side of every split."""
    weights: Floats | None = None
    loss: str = "mse"
    """The loss unless another is asked for."""
    notes: list[str] = field(default_factory=list)
    """What was decided on the way, for the user to read."""

    def __post_init__(self) -> None:
        target = self.schema.target
        if not self.columns:
            raise ValueError(f"No column is left from which to predict {target!r}.")
        for name, cells in [*self.columns.items(), (target, self.target)]:
            if cells.dtype.kind == "f" and (np.abs(cells) > LARGEST).any():
                raise ValueError(f"Column {name!r} has an infinite value, or one over {LARGEST:g}.")
        if self.classifies and (classes := np.unique(self.target)).size == 1:
            raise ValueError(f"{target!r} has only one class, {classes.tolist()[0]!r}.")
        if self.classifies and len(classes) > MAX_CLASSES:
            raise ValueError(
                f"{target!r} has {len(classes):,} classes; the limit is {MAX_CLASSES:,}."
            )

    def digest(self) -> str:
        """Changes with any name, cell or order of rows."""
        summary = hashlib.sha256(repr([*self.columns, self.schema.target]).encode())
        for cells in [*self.columns.values(), self.target]:
            summary.update(
                repr(cells.tolist()).encode() if cells.dtype == object else cells.tobytes()
            )
        return summary.hexdigest()[:16]

    def with_copies_grouped(self) -> Self:
        return replace(self, groups=leaks.copies(self.columns.values(), len(self.target)))

    def with_copies_merged(self, weights: Floats) -> Self:
        """Each copied row once, with the copies' weights added, and in an order of its own.

        So neither the order of the rows matters, nor whether a row is repeated or weighted.
        """
        used = self._rows(np.flatnonzero(weights), weights[weights > 0]).with_copies_grouped()
        rows = len(used.target)
        groups = np.arange(rows) if used.groups is None else used.groups
        ranks = leaks.row_ranks([*used.columns.values(), used.target, groups], rows)
        firsts, totals = np.unique(ranks, return_index=True)[1], np.bincount(ranks, used.weights)
        merged = used._rows(firsts, totals.astype(float))
        return replace(merged, groups=pd.factorize(groups[firsts])[0])

    def with_class_weights(self, factors: Floats | str | None) -> Self:
        """`factors` is "balanced" or, for a target of indices, the weight of each."""
        if factors is None:
            return self
        if not self.classifies:
            raise ValueError(f"Class weights need classes, and {self.schema.target!r} has amounts.")
        weights = np.ones(len(self.target)) if self.weights is None else self.weights
        if isinstance(factors, str):
            classes = np.unique(self.target, return_inverse=True)[1]
            return replace(self, weights=weights / np.bincount(classes, weights)[classes])
        least = 1e-9 * (factors.max() or 1)  # so that no fold is without weight
        return replace(self, weights=weights * np.maximum(factors, least)[self.target])

    def _rows(self, rows: Ints, weights: Floats) -> Self:
        return replace(
            self,
            columns={name: cells[rows] for name, cells in self.columns.items()},
            target=self.target[rows],
            weights=weights,
        )


def from_numbers(columns: dict[str, Array], target: Array, classifies: bool, name: str) -> Dataset:
    schema = Schema(list(columns), name, {column: Column(column) for column in columns})
    return Dataset(columns, target, classifies, schema)


def from_frame(frame: Any, target: Array, classifies: bool, name: str = "y") -> Dataset:
    """Every column is used, and is read as that of a file would be."""
    names = list(map(str, frame.columns))
    refuse_repeats(names)
    raw = dict(zip(names, (column for _, column in frame.items()), strict=True))
    schema = Schema(names, name, {n: describe(n, column, Dialect()) for n, column in raw.items()})
    return Dataset(schema.read(raw, names)[0], target, classifies, schema)


def from_arrays(x: Any, y: Any, task: str | None = None) -> Dataset:
    """`x` is a matrix of numbers, or a DataFrame that may also hold text and missing cells."""
    checks.fits_in_memory(
        "data", 8 * math.prod(getattr(x, "shape", ())) + 8 * getattr(y, "size", 0)
    )
    try:
        x = x if isinstance(x, pd.DataFrame) else _matrix(x)
        target = pd.Series(np.asarray(y)).infer_objects()
    except (TypeError, ValueError) as error:
        raise ValueError(f"data must be (X, y), a matrix and a vector: {error}") from error
    if len(x) != len(target) or not len(target):
        raise ValueError(f"data has {len(x):,} rows in X and {len(target):,} in y.")
    if target.isna().any():
        raise ValueError("data has a missing value in y.")
    labels = target.to_numpy() if target.dtype.kind in "biuf" else target.to_numpy(str)
    classifies, _ = holds_classes(labels, "y", task)
    labels = labels if classifies else labels.astype(float)
    if isinstance(x, pd.DataFrame):
        return from_frame(x, labels, classifies).with_copies_grouped()
    columns = {f"x{i}": cells for i, cells in enumerate(x.T)}
    return from_numbers(columns, labels, classifies, "y").with_copies_grouped()


def holds_classes(labels: Array, name: str, task: str | None) -> tuple[bool, str]:
    """Whether the target holds classes, and a sentence that says why."""
    checks.choice("task", task, [None, *TASKS])
    count, text = len(np.unique(labels)), labels.dtype.kind == "U"
    if text and task == "regression":
        raise ValueError(f"Regression needs numbers, but {name!r} holds {str(labels[0])!r}.")
    if task:
        return task == "classification", f"Chose {task}, as asked."
    if text:
        return True, f"Chose classification: {name!r} holds text, with {count:,} classes."
    if count <= min(_FEW_VALUES, len(labels) / 2) and whole(labels.astype(float)):
        return True, (
            f"Chose classification: {name!r} holds only {count} different whole numbers. "
            "If they are amounts, pass --task regression."
        )
    return False, f"Chose regression: {name!r} holds {count:,} different numbers."


def whole(values: Array) -> bool:
    return bool(((values == np.round(values)) & (np.abs(values) < 2**53)).all())


def _matrix(x: Any) -> Array:
    matrix = np.asarray(x)
    if matrix.ndim != 2 or matrix.dtype.kind == "c":
        raise ValueError(f"X has shape {matrix.shape} and type {matrix.dtype}.")
    return matrix.astype(float, copy=False)
