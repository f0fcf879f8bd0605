"""Individual learning for `Memetic`: the shape that its local searches share.

A search is a generator. It yields a batch of actions and is sent their values, with infinity for
NaN. So it can be paused between any two batches, and needs no code for budgets or bookkeeping.
"""

from collections.abc import Callable, Generator
from typing import NamedTuple, TypeVar

import numpy as np

from isl_envs.arrays import Floats, Ints
from isl_envs.jit import kernel

T = TypeVar("T")
Asking = Generator[Floats, Floats, T]
Search = Asking[None]

BLOCK = 128
"""The most variables that one batch probes, which keeps memory linear in the dimension."""


class Context(NamedTuple):
    """A member as its search begins, with what it knows of the others."""

    action: Floats
    value: float
    peers: int
    """How many other members there are."""
    rival: Callable[[], float]
    """The best value at the moment of the call, or infinity if this search holds it."""
    promise: Callable[[bool], None]
    """Claims, or stops claiming, that the search will pay although nothing has improved yet."""
    evaluations_left: int
    generator: np.random.Generator


@kernel
def along_axes(action: Floats, axes: Ints, coordinates: Floats) -> Floats:
    """A copy of `action` for each of `axes`, with that one coordinate replaced."""
    rows = np.empty((len(axes), len(action)))
    for i in range(len(axes)):
        row = rows[i]
        for j in range(len(action)):
            row[j] = action[j]
        row[axes[i]] = coordinates[i]
    return rows
