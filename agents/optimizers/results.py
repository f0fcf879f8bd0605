"""What an evaluation gives, and how evaluations are ranked.

Results have a row for each point: its value, and then its constraints, each as g ≤ 0.
"""

import math
from typing import NamedTuple

import numpy as np

from isl_envs.arrays import Floats
from isl_envs.jit import kernel

TOLERANCE = 1e-8
"""A point is feasible if it breaks no constraint by more than this."""
INFEASIBLE = 1e190
"""The ranks of infeasible points lie above this."""


class Evaluated(NamedTuple):
    action: Floats
    results: Floats
    rank: float

    @property
    def violation(self) -> float:
        return float(np.fmin(self.results[1:].max(initial=0), math.inf))


@kernel
def rank(results: Floats, tolerance: float) -> Floats:
    """One number for each row, lower for better: the value, or for infeasible points a huge
    multiple of their violation. NaN is worst.
    """
    ranks = np.empty(len(results))
    for i in range(len(results)):
        value, total, feasible = results[i, 0], 0.0, True
        for j in range(1, results.shape[1]):
            feasible &= results[i, j] <= tolerance
            total += 0.0 if results[i, j] <= 0 else results[i, j]
        if not feasible:
            value = total * (10 * INFEASIBLE / TOLERANCE)
        elif results.shape[1] > 1 and INFEASIBLE < value < math.inf:
            value = INFEASIBLE
        ranks[i] = value if value < math.inf else math.inf
    return ranks


def is_better(value: float, before: float) -> bool:
    """Whether a value is lower by more than rounding."""
    return before - value > 1e-11 * abs(value)
