"""The records of a search: its best point, its rewards and its observations."""

import math
from typing import NamedTuple

import numpy as np

from isl_envs.arrays import Array, Bools, Floats, Ints
from isl_envs.jit import kernel
from isl_envs.optimization.arithmetic import clip

FEATURES = 4
"""How many numbers follow the two actions in an observation."""


class Rules(NamedTuple):
    budget: int
    baseline: float
    """The first value's reward is measured from here, so that a bad start earns nothing."""
    resolution: float
    """Rewards follow the logarithm of values that are larger than this."""
    target: float = -math.inf
    patience: int = 2**62


class Episodes(NamedTuple):
    """A row for each copy of an environment."""

    best_action: Floats
    best: Floats
    evaluations: Ints
    stagnant: Ints
    """Evaluations since the best value improved."""

    @classmethod
    def new(cls, copies: int, dim: int) -> "Episodes":
        counters = np.zeros((2, copies), np.int64)
        return cls(np.zeros((copies, dim)), np.full(copies, math.inf), *counters)

    def clear(self, copy: int) -> None:
        for array in self:
            array[copy] = 0
        self.best[copy] = math.inf


class Transition(NamedTuple):
    """What one step gives each copy."""

    observations: Array
    rewards: Floats
    ended: Bools


@kernel(allocates=False)
def record(episodes: Episodes, copy: int, actions: Floats, values: Floats) -> None:
    """Count a batch of evaluations. NaN is never the best."""
    best, winner = episodes.best[copy], -1
    for i in range(len(values)):
        if values[i] < best:
            best, winner = values[i], i
    episodes.evaluations[copy] += len(values)
    episodes.stagnant[copy] += len(values)
    if winner >= 0:
        episodes.best[copy], episodes.stagnant[copy] = best, len(values) - 1 - winner
        for j in range(actions.shape[1]):
            episodes.best_action[copy, j] = actions[winner, j]


@kernel
def level(value: float, resolution: float) -> float:
    """A value in decades: sign(value) × log₁₀(1 + |value| / resolution). Always finite."""
    size = clip(abs(value), 0.0, 1e300)
    return math.copysign(math.log10(resolution + size) - math.log10(resolution), value)


@kernel(allocates=False)
def transition(
    episodes: Episodes, rules: Rules, copies: Ints, actions: Floats, values: Floats, out: Transition
) -> None:
    """Count one evaluation for each of `copies`, and fill in their rows of the outcome."""
    dim = actions.shape[1]
    for i, copy in enumerate(copies):
        before = episodes.best[copy]
        record(episodes, copy, actions[i : i + 1], values[i : i + 1])
        best, stagnant = episodes.best[copy], episodes.stagnant[copy]
        height = level(best, rules.resolution)
        if best < before:
            before = rules.baseline if before == math.inf else before
            out.rewards[copy] = level(before, rules.resolution) - height
        gap = level(values[i], rules.resolution) - height if values[i] < math.inf else math.inf

        row = out.observations[copy]
        for j in range(dim):
            row[j], row[dim + j] = episodes.best_action[copy, j], actions[i, j]
        row[2 * dim] = height / (10.0 + abs(height))
        row[2 * dim + 1] = 1.0 - 1.0 / (1.0 + gap)
        row[2 * dim + 2] = stagnant / (stagnant + 10.0 * dim)
        row[2 * dim + 3] = episodes.evaluations[copy] / rules.budget
        out.ended[copy] = (
            episodes.evaluations[copy] >= rules.budget
            or best <= rules.target
            or stagnant >= rules.patience
        )


@kernel
def confine(actions: Floats, confined: Floats) -> bool:
    """Clip actions to [-1, 1], and say whether all are finite."""
    finite = True
    for i in range(len(actions)):
        for j in range(actions.shape[1]):
            finite &= abs(actions[i, j]) < math.inf
            confined[i, j] = clip(actions[i, j], -1.0, 1.0)
    return finite
