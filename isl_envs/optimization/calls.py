"""Calling the user's functions. Workers import this, so it loads no kernel."""

import reprlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from isl_envs import checks
from isl_envs.arrays import Array, Floats


@dataclass(frozen=True)
class Call:
    """The user's functions with their arguments. This is all that a worker is sent.

    A result is a value, or with constraints an array of the value and theirs. Each function may do
    as it likes to its argument.
    """

    fun: Callable[..., Any]
    args: tuple[Any, ...]
    constraints: tuple[Callable[[Floats], Floats], ...] = ()

    def on_point(self, point: Floats) -> Any:
        if self.constraints:
            limits = [constraint(point) for constraint in self.constraints]
            return np.concatenate([[_number(self.fun(point, *self.args))], *limits])
        value = self.fun(point, *self.args)
        return value if isinstance(value, float) else _number(value)

    def on_columns(self, points: Floats) -> Any:
        limits = [constraint(points) for constraint in self.constraints]
        values = real_array("fun's result", self.fun(points, *self.args))
        if values.shape != points.shape[1:]:
            raise ValueError(
                f"With vectorized=True each column of x is a point, as in SciPy. Given shape "
                f"{points.shape}, fun must return shape {points.shape[1:]}, not {values.shape}."
            )
        return np.column_stack([values, *limits]) if limits else values.tolist()


def _number(value: Any) -> float:
    array = real_array("fun's result", value)
    if array.size != 1:
        raise ValueError(
            f"fun must return one number, not an array of shape {array.shape}. "
            "For a function of many points at once, pass vectorized=True."
        )
    return float(array.item())


def real_array(name: str, value: Any) -> Array:
    """`value` as an array, not yet copied. NumPy would convert text, `None` and complex numbers."""
    try:
        array: Array = np.asarray(value)
    except ValueError:  # rows of unequal length
        array = np.asarray(None)
    if array.dtype.kind not in "biuf":
        raise checks.WrongType(f"{name} must be real numbers, not {reprlib.repr(value)}.")
    return array
