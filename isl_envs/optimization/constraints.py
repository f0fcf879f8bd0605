"""Constraints in SciPy's forms, as one function whose values are at most zero where they hold."""

import reprlib
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from isl_envs import checks
from isl_envs.arrays import Array, Floats
from isl_envs.optimization.calls import real_array


class Constraint:
    """low ≤ fun(x, *args) ≤ high. An equality gives two entries, one for each side."""

    def __init__(self, fun: Callable[..., Any], low: Any, high: Any, args: Any = ()) -> None:
        if not callable(fun):
            raise checks.WrongType(f"A constraint's fun must be a function, not {fun!r}.")
        self._fun, self._args = fun, tuple(args) if isinstance(args, tuple | list) else (args,)
        limits = (real_array("A constraint's limits", limit).ravel() for limit in (low, high))
        self._low, self._high = np.broadcast_arrays(*limits)
        if not ((self._low <= self._high) & (self._low < np.inf) & (self._high > -np.inf)).all():
            raise ValueError(f"A constraint needs lb <= ub, with room between, not {low}, {high}.")
        self._size = -1

    def __call__(self, x: Floats) -> Floats:
        """For one point, the entries. For a column of `x` for each point, a row of them each."""
        values = real_array("A constraint's result", self._fun(x.copy(), *self._args))
        if x.ndim == 2 and (values.shape[-1:] != x.shape[1:] or values.ndim > 2):
            raise ValueError(
                f"With vectorized=True a constraint is given shape {x.shape}, a column for each "
                f"point. It must return as many columns, not shape {values.shape}."
            )
        values = values.reshape(-1, *x.shape[1:]).T
        if values.shape[-1] != self._size:
            self._plan(values.shape[-1])
        entries: Floats = (values[..., self._entries] - self._limits) * self._signs
        return entries

    def _plan(self, size: int) -> None:
        if len(self._low) not in (1, size):
            raise ValueError(f"A constraint has {len(self._low)} limits, but gave {size} values.")
        limits: Array = np.array([np.resize(self._high, size), np.resize(self._low, size)], float)
        sides, self._entries = np.isfinite(limits).nonzero()
        self._limits, self._signs, self._size = limits[sides, self._entries], 1.0 - 2 * sides, size


def parse(constraints: Any, dim: int) -> tuple[Constraint, ...]:
    """From `None`, one of SciPy's constraints, or a sequence of them."""
    given = [] if constraints is None else constraints
    return tuple(
        _one(item, dim) for item in (given if isinstance(given, list | tuple) else [given])
    )


def _one(item: Any, dim: int) -> Constraint:
    if isinstance(item, Mapping):
        checks.known_keys("A constraint", item, ["type", "fun", "args", "jac"])
        kind = checks.choice("A constraint's type", str(item.get("type")).lower(), ["eq", "ineq"])
        high = 0 if kind == "eq" else np.inf
        return Constraint(item.get("fun"), 0, high, item.get("args", ()))  # type: ignore[arg-type]
    if not hasattr(item, "lb"):
        raise checks.WrongType(
            "constraints must be SciPy's LinearConstraint, NonlinearConstraint or Bounds, or dicts "
            f"such as {{'type': 'ineq', 'fun': g}}, not {reprlib.repr(item)}."
        )
    if np.any(item.keep_feasible):
        raise ValueError(
            "keep_feasible is not supported: only bounds hold at every point. Where fun cannot be "
            "evaluated, let it return NaN."
        )
    if not hasattr(item, "A"):
        return Constraint(getattr(item, "fun", np.asarray), item.lb, item.ub)
    if item.A.shape[1] != dim:
        raise ValueError(f"A LinearConstraint needs {dim} columns, not {item.A.shape[1]}.")
    return Constraint(item.A.__matmul__, item.lb, item.ub)
