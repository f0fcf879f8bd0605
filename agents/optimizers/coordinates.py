"""A global search along every axis, for functions whose variables hardly interact.

Each axis is searched by parabolas and STEP ("select the easiest point"). All axes are probed from
one point, so a batch holds a probe for each, and now and then their best coordinates are combined.
"""

import math

import numpy as np

from isl_envs.agents.optimizers.searches import BLOCK, Asking, Context, Search, along_axes
from isl_envs.arrays import Floats, Ints
from isl_envs.jit import kernel

_TRIAL_DEPTH = 16  # probes of each axis, doubled whenever combining them pays
_FULL_DEPTH = 200
_COMBINE_EVERY = 4


def coordinate_search(context: Context) -> Search:
    x, value = context.point, context.value
    order = context.generator.permutation(len(x))
    # A small budget gets shallow sweeps of few axes, so that it ends on combined points.
    deepest = min(max(context.left() // (2 * len(x)), _COMBINE_EVERY), _FULL_DEPTH)
    block = min(context.left() // 20 + 1, BLOCK)
    for axes in np.array_split(order, math.ceil(len(x) / block)):
        x, value = yield from _sweep(x, value, axes, deepest, context)


def _sweep(
    x: Floats, value: float, axes: Ints, deepest: int, context: Context
) -> Asking[tuple[Floats, float]]:
    places, heights = np.zeros((2, len(axes), deepest + 1))  # each axis's probes, in order
    places[:, 0], heights[:, 0] = x[axes], value
    best, lowest = x, value
    depth, count = _TRIAL_DEPTH, 0
    context.promising = True  # until the first test, which is cheap
    while (count := count + 1) <= min(depth, deepest):
        probes = context.generator.random(len(axes))
        _choose(places, heights, count, probes)
        results = yield along_axes(x, axes, probes)
        _insert(places, heights, count, probes, results)

        if count == _COMBINE_EVERY:  # where effects simply add up, full depth is sure to pay
            together, rises = x.copy(), results - value
            together[axes] = probes
            surprise = (yield together[None]).item() - value - rises.sum()
            context.promising = bool(abs(surprise) < 1e-6 * np.abs(rises).sum())
            depth = deepest if context.promising else depth
        if count % _COMBINE_EVERY == 0:
            candidates = _combinations(x, axes, places, heights, count + 1)
            results = yield candidates
            if (least := results.item(winner := results.argmin())) < lowest:
                if lowest - least > 0.05 * (value - least):
                    depth = max(depth, 2 * count)
                best, lowest = candidates[winner], least
    return best, lowest


@kernel
def _combinations(x: Floats, axes: Ints, places: Floats, heights: Floats, count: int) -> Floats:
    """`x` with the best coordinates of all axes, of the most helpful half, quarter, and so on."""
    n = len(axes)
    winners, lows = np.empty(n), np.empty(n)
    for axis in range(n):
        best = 0
        for i in range(count):
            best = i if heights[axis, i] < heights[axis, best] else best
        winners[axis], lows[axis] = places[axis, best], heights[axis, best]

    candidates = np.empty((max(int(math.log2(n)), 1), len(x)))
    for row in range(len(candidates)):
        for j in range(len(x)):
            candidates[row, j] = x[j]
    for axis in range(n):
        rank = 0
        for other in range(n):
            rank += lows[other] < lows[axis] or (lows[other] == lows[axis] and other < axis)
        for row in range(len(candidates)):
            if rank < n >> row:
                candidates[row, axes[axis]] = winners[axis]
    return candidates


@kernel(allocates=False)
def _choose(places: Floats, heights: Floats, count: int, probes: Floats) -> None:
    """Probe each axis at its two ends, then at a parabola's vertex or in STEP's gap.

    On entry `probes` holds uniform numbers, by which a gap is split near its middle.
    """
    for axis in range(len(places)):
        x, y = places[axis, :count], heights[axis, :count]
        if x[0] > -1.0 or x[-1] < 1.0:
            probes[axis] = -1.0 if x[0] > -1.0 else 1.0
            continue
        lowest, highest = math.inf, -math.inf
        for i in range(count):
            if y[i] < math.inf:
                lowest, highest = min(lowest, y[i]), max(highest, y[i])
        vertex = _promising_vertex(x, y, lowest - 1e-10 * (highest - lowest))
        if math.isnan(vertex) or count % 9 == 0:
            # Ambition explores and crosses plateaus; modesty finds narrow dips. They take turns.
            ambition = (1e-2 if count % 2 else 1e-7) * (highest - lowest) + 1e-300
            i = _easiest_gap(x, y, lowest, highest, ambition)
            vertex = x[i] + (0.4 + (0.6 - 0.4) * probes[axis]) * (x[i + 1] - x[i])
        probes[axis] = vertex


@kernel(allocates=False)
def _promising_vertex(x: Floats, y: Floats, goal: float) -> float:
    """The vertex of the deepest parabola through a dip, or NaN if none goes under `goal`."""
    vertex = math.nan
    for i in range(1, len(x) - 1):
        if y[i] < y[i - 1] and y[i] < y[i + 1]:
            falling = (y[i] - y[i - 1]) / (x[i] - x[i - 1])
            rising = (y[i + 1] - y[i]) / (x[i + 1] - x[i])
            bend = (rising - falling) / (x[i + 1] - x[i - 1])
            offset = -(falling + bend * (x[i] - x[i - 1])) / (2 * bend)
            if y[i] - bend * offset * offset < goal:
                goal, vertex = y[i] - bend * offset * offset, x[i] + offset
    return vertex


@kernel(allocates=False)
def _easiest_gap(x: Floats, y: Floats, lowest: float, highest: float, ambition: float) -> int:
    """STEP: the gap in which the gentlest parabola would dip `ambition` under the lowest."""
    easiest, least, left = 0, math.inf, 0.0
    for i in range(len(x)):
        right = math.sqrt(min(y[i], highest) - lowest + ambition)
        if i and left + right < least * (x[i] - x[i - 1]):
            easiest, least = i - 1, (left + right) / (x[i] - x[i - 1])
        left = right
    return easiest


@kernel(allocates=False)
def _insert(places: Floats, heights: Floats, count: int, probes: Floats, results: Floats) -> None:
    for axis in range(len(places)):
        i = count
        while i and places[axis, i - 1] > probes[axis]:
            places[axis, i], heights[axis, i] = places[axis, i - 1], heights[axis, i - 1]
            i -= 1
        places[axis, i], heights[axis, i] = probes[axis], results[axis]
