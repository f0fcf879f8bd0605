"""A swarm's arrays, and the kernels of one round. Fused, stepwise and ask/tell share them."""

from typing import NamedTuple

import numpy as np

from isl_envs.agents.optimizers.moves import Coefficients, imitate, move, scatter
from isl_envs.arrays import Floats, Ints
from isl_envs.jit import kernel
from isl_envs.optimization import functions
from isl_envs.optimization.episodes import Episodes, record
from isl_envs.rng import Stream, reserve, uniform

# The entries of `Particles.counts`.
SIZE = 0
SEASONED = 1  # how many particles have been evaluated; the rest wait where they joined
LEADER = 2
MOVED = 3  # whether the positions await their values
IMPROVED = 4  # how many particles bettered their own best in the last round
COUNTS = 5

BEST, RANDOM, NOBODY = range(3)  # the models of a newcomer


class Particles(NamedTuple):
    """A row for each particle, then spare rows for newcomers."""

    positions: Floats
    velocities: Floats
    bests: Floats
    best_values: Floats
    counts: Ints
    evaluations: Ints
    stream: Stream


@kernel
def admit(p: Particles, model: int, newcomers: int) -> None:
    """Add particles. Each learns from a model by Equation 1, and starts at what it learned."""
    for new in range(p.counts[SIZE], p.counts[SIZE] + newcomers):
        scatter(p.bests[new], p.stream)
        scatter(p.velocities[new], p.stream)
        if model != NOBODY:
            anyone = int(uniform(reserve(p.stream, 1), 0) * new)
            imitate(p.bests[new], p.bests[p.counts[LEADER] if model == BEST else anyone], p.stream)
        for j in range(p.bests.shape[1]):
            p.positions[new, j] = p.bests[new, j]
    p.counts[SIZE] += newcomers


@kernel(allocates=False)
def propose(p: Particles, coefficients: Coefficients, ring: bool) -> None:
    """Move every particle, by the bests as they stood after the last round."""
    if p.counts[MOVED]:
        return
    size = p.counts[SIZE]
    for i in range(p.counts[SEASONED]):
        guide = _best_neighbour(p.best_values, i, size) if ring else p.counts[LEADER]
        move(p.positions[i], p.velocities[i], p.bests[i], p.bests[guide], coefficients, p.stream)
    p.counts[MOVED] = True


@kernel(allocates=False, forceinline=True)
def _best_neighbour(best_values: Floats, i: int, size: int) -> int:
    before, after = i - 1 if i else size - 1, i + 1 if i + 1 < size else 0
    guide = before if best_values[before] < best_values[i] else i
    return after if best_values[after] < best_values[guide] else guide


@kernel(allocates=False)
def learn(p: Particles, values: Floats) -> None:
    """Update the bests of the first particles from their values. NaN is never better."""
    leader, improved = p.counts[LEADER], 0
    for i in range(len(values)):
        if values[i] < p.best_values[i]:
            leader = i if values[i] < p.best_values[leader] else leader
            p.best_values[i] = values[i]
            improved += 1
            best, position = p.bests[i], p.positions[i]
            for j in range(len(best)):
                best[j] = position[j]
    p.counts[LEADER], p.counts[IMPROVED], p.counts[MOVED] = leader, improved, False
    p.counts[SEASONED] = max(p.counts[SEASONED], len(values))


@kernel
def play_rounds(
    p: Particles,
    coefficients: Coefficients,
    ring: bool,
    landscape: functions.Landscape,
    episodes: Episodes,
    last_evaluation: int,
    rows: Floats,
) -> int:
    """Play a round on a benchmark for each of `rows`, and return how many the budget allowed."""
    size = p.counts[SIZE]
    room = np.empty(size)
    for played in range(len(rows)):
        values = room[: max(min(size, last_evaluation - p.evaluations[0]), 0)]
        if not len(values):
            return played
        propose(p, coefficients, ring)
        functions.evaluate(landscape, p.positions, values)
        record(episodes, 0, p.positions, values)
        learn(p, values)
        p.evaluations[0] += len(values)
        rows[played, 0] = p.best_values[p.counts[LEADER]]
        rows[played, 1] = size
        rows[played, 2] = p.evaluations[0]
    return len(rows)
