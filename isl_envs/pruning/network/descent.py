"""Gradient training: L-BFGS over the live edges.

It is written here, not taken from SciPy, as a step on a tiny network takes about a microsecond.
"""

import math
from typing import NamedTuple

import numpy as np

from isl_envs.arrays import Floats
from isl_envs.jit import kernel
from isl_envs.lbfgs import apply_inverse_hessian, dot
from isl_envs.pruning.network.backward import loss_and_gradient
from isl_envs.pruning.network.forward import Rows, Workspace
from isl_envs.pruning.network.layout import Layout

_MEMORY = 8
_SOFT_ZERO = 0.01  # |w| is rounded within this distance of zero
_TOLERANCE = 1e-5

_helper = kernel(allocates=False, no_cpython_wrapper=True, no_cfunc_wrapper=True)
_vectorised = kernel(allocates=False, no_cpython_wrapper=True, no_cfunc_wrapper=True, fastmath=True)


class Penalty(NamedTuple):
    """Adds `l2 / 2 * w² + l1 * |w|` to the mean loss for each connection."""

    l2: float = 0.0
    l1: float = 0.0


@_helper
def _objective(
    layout: Layout, work: Workspace, rows: Rows, penalty: Penalty, point: Floats, gradient: Floats
) -> float:
    for edge in range(len(point)):
        work.weights[edge] = point[edge]
    value = loss_and_gradient(layout, work, rows, gradient)
    for edge in range(len(point)):
        if work.sources[edge] != 0:
            w = point[edge]
            magnitude = math.sqrt(w * w + _SOFT_ZERO**2)
            value += penalty.l2 * w * w / 2 + penalty.l1 * (magnitude - _SOFT_ZERO)
            gradient[edge] += penalty.l2 * w + penalty.l1 * w / magnitude
    return value


@_vectorised
def _combine(out: Floats, a: Floats, factor: float, b: Floats) -> None:
    for i in range(len(out)):
        out[i] = a[i] + factor * b[i]


@kernel
def descend(
    layout: Layout, work: Workspace, rows: Rows, penalty: Penalty, weights: Floats, steps: int
) -> float:
    """Train the loaded network's `weights` in place, and return its penalised loss."""
    edges = work.bounds[layout.first_hidden]
    memory, factors = np.zeros((2 * _MEMORY + 5, np.int64(edges))), np.zeros((2, _MEMORY))
    moves, changes = memory[:_MEMORY], memory[_MEMORY : 2 * _MEMORY]
    point, gradient, trial = memory[-1], memory[-2], memory[-3]
    trial_gradient, direction = memory[-4], memory[-5]
    for edge in range(edges):
        point[edge] = weights[work.places[edge]]
    value = _objective(layout, work, rows, penalty, point, gradient)
    stored = stalled = int(np.int64(0))  # a literal 0 would compile the recursion twice
    for _ in range(steps):
        for edge in range(edges):
            direction[edge] = -gradient[edge]
        last = (stored - 1) % _MEMORY
        scale = factors[0, last] / dot(changes[last], changes[last]) if stored else 1.0
        apply_inverse_hessian(direction, moves, changes, factors, stored, scale)
        slope, length, reached = dot(direction, gradient), 1.0, math.inf
        while slope < 0 and length > 1e-4:  # Armijo's backtracking
            _combine(trial, point, length, direction)
            reached = _objective(layout, work, rows, penalty, trial, trial_gradient)
            if reached <= value + 1e-4 * length * slope:
                break
            length *= 0.3
        if not reached < value:
            break
        curvature = length * (dot(direction, trial_gradient) - slope)
        if curvature > 1e-14:
            i = stored % _MEMORY
            _combine(moves[i], trial, -1.0, point)
            _combine(changes[i], trial_gradient, -1.0, gradient)
            factors[0, i] = curvature
            stored += 1
        else:  # the memory misleads where the surface bends down
            stored = 0
        stalled = stalled + 1 if value - reached < _TOLERANCE * value else 0
        point, trial, gradient, trial_gradient = trial, point, trial_gradient, gradient
        value = reached
        if stalled == 3:
            break
    for edge in range(edges):
        weights[work.places[edge]] = point[edge]
    return value
