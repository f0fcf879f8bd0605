"""How a learner declares the arrays of its `state`, once, for making them and for checking them."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from isl_envs.arrays import Array


class Stored(NamedTuple):
    """One array. Its key in a `Layout` is its name in saved files, and so must never change."""

    dtype: Any
    shape: tuple[int | str, ...] = ()
    """A name such as "members" stands for one length throughout a layout."""
    low: float = -math.inf
    high: float = math.inf
    below: str | None = None
    """For indices: the length that they must stay under."""


Layout = Mapping[str, Stored]


def blank(layout: Layout, **lengths: int) -> dict[str, Array]:
    """Zeros for every array of a layout."""
    return {
        name: np.zeros([lengths[n] if isinstance(n, str) else n for n in item.shape], item.dtype)
        for name, item in layout.items()
    }


def check(state: Mapping[str, Array], layout: Layout, **lengths: int) -> dict[str, int]:
    """Raise a `ValueError` unless kernels can trust `state`. Return all the named lengths.

    A length that is not given is taken from the first array that has it.
    """
    for name, item in layout.items():
        array = state.get(name)
        if array is None:
            raise ValueError(f"The learner's state is damaged: it lacks {name}.")
        for axis, length in zip(item.shape, array.shape, strict=False):
            if isinstance(axis, str):
                lengths.setdefault(axis, length)
        shape = tuple(lengths.get(n, n) if isinstance(n, str) else n for n in item.shape)
        if (array.shape, array.dtype) != (shape, item.dtype) or not array.flags.c_contiguous:
            raise ValueError(
                f"The learner's state is damaged, or does not fit: {name} should have the shape "
                f"{shape} of {np.dtype(item.dtype)}, not {array.shape} of {array.dtype}."
            )
    for name, item in layout.items():
        array, high = state[name], lengths[item.below] - 1 if item.below else item.high
        if array.size and not item.low <= array.min() <= array.max() <= high:  # NaN fails too
            raise ValueError(
                f"The learner's state is damaged: {name} must lie from {item.low:g} to {high:g}."
            )
    return lengths
