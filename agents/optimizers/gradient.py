"""Quasi-Newton descent (projected L-BFGS) on finite differences, for smooth valleys."""

import math
from collections import deque

import numpy as np

from isl_envs.agents.optimizers.searches import BLOCK, Asking, Context, along_axes
from isl_envs.arrays import Floats, Ints
from isl_envs.jit import kernel
from isl_envs.lbfgs import apply_inverse_hessian, dot

_FIRST_STEP = 0.2
_MEMORY = 100
_TRIALS = 12
_LENGTHS = np.array([1, 0.3, 0.08, 2.2, 0.55, 0.02, 0.16, 1.5])
_HOPELESS = 0.01  # five steps close less than this share of the gap to the leader

# (step, central). When one kind of difference leads nowhere, the next is tried. The last sees
# through rounding and slight noise.
_DIFFERENCES = ((1e-8, False), (1e-8, True), (1e-3, True))


def quasi_newton(
    context: Context, x: Floats, value: float, axes: Ints
) -> Asking[tuple[Floats, float]]:
    """Descend along `axes`, and return the point reached with its value."""
    memory, first = min(_MEMORY, 1_000_000 // len(x)), value
    steps, changes = np.zeros((2, memory, len(x)))
    pairs = 0
    recent = deque([math.inf], maxlen=5)
    spacing = context.spacing[axes]
    differences = _DIFFERENCES[:1] if spacing.any() else _DIFFERENCES[2 * context.noisy :]
    for h, central in differences if value < math.inf else ():
        reach, central = np.maximum(spacing, h), central or bool(spacing.any())
        gradient = yield from _gradient(x, value, axes, reach, central)
        while True:
            free = (np.abs(x) < 1) | (x * gradient > 0)  # not pressed against a bound
            direction = -_newton_step(gradient * free, steps, changes, pairs) * free
            if not pairs:
                direction *= _FIRST_STEP / np.abs(direction).max()
            slope = float(gradient @ direction)
            better, lower = yield from _line_search(x, value, direction, slope, context.batch_size)
            if not lower < value:
                break
            recent.append(value)
            step, x, value = better - x, better, lower
            if recent[0] - lower < _HOPELESS * (lower - context.rival()):
                return x, value
            if np.abs(step).max() < 0.1 * h:
                break
            following = yield from _gradient(x, value, axes, reach, central)
            change, gradient = (following - gradient) * free, following
            if step @ change > 0:
                steps[pairs % memory], changes[pairs % memory] = step, change
                pairs += 1
        if context.rival() < value < first:
            break  # only the best point is worth polishing
    return x, value


def _gradient(x: Floats, value: float, axes: Ints, reach: Floats, central: bool) -> Asking[Floats]:
    gradient = np.zeros(len(x))
    for first in range(0, len(axes), BLOCK):
        block, h = axes[first : first + BLOCK], reach[first : first + BLOCK]
        here = x[block]
        if central:
            ahead, behind = np.minimum(here + h, 1), np.maximum(here - h, -1)
            rise = (yield along_axes(x, block, ahead)) - (yield along_axes(x, block, behind))
        else:
            ahead, behind = here - np.copysign(h, here), here  # inwards, to stay within bounds
            rise = (yield along_axes(x, block, ahead)) - value
        gradient[block] = rise / (ahead - behind)
    gradient[~np.isfinite(gradient)] = 0
    return gradient


def _line_search(
    x: Floats, value: float, direction: Floats, slope: float, batch_size: int
) -> Asking[tuple[Floats, float]]:
    """Fit parabolas along the line. A gradient costs far more than a trial, so be thorough."""
    best, lowest, length = x, value, 1.0
    for attempt in range(_TRIALS if -math.inf < slope < 0 else 0):
        if batch_size > 1 and not attempt:  # trials side by side take the time of one
            trials = np.minimum(np.maximum(x + _LENGTHS[:batch_size, None] * direction, -1), 1)
            results = yield trials
            winner = results.argmin()
            trial, result, length = trials[winner], results.item(winner), _LENGTHS.item(winner)
        else:
            trial = np.minimum(np.maximum(x + length * direction, -1), 1)
            result = (yield trial[None]).item()
        if result < lowest:
            best, lowest = trial, result
        elif lowest < value:
            break
        bend = result - value - slope * length
        factor = -slope * length / (2 * bend) if bend > 0 else math.inf
        if lowest < value and 0.75 < factor < 1.3:
            break
        length *= min(max(factor, 0.1), 4.0)
    return best, lowest


@kernel
def _newton_step(gradient: Floats, steps: Floats, changes: Floats, pairs: int) -> Floats:
    """The inverse Hessian times the gradient."""
    result, factors = gradient * 1.0, np.empty((2, len(steps)))
    scale = 0.0 if pairs else 1.0
    for i in range(min(pairs, len(steps))):
        factors[0, i] = dot(steps[i], changes[i])
        # Unexplored directions are taken to be as flat as the flattest seen. The usual guess,
        # from the latest pair, is near the steepest, and crawls along narrow valleys.
        scale = max(scale, math.sqrt(dot(steps[i], steps[i]) / dot(changes[i], changes[i])))
    apply_inverse_hessian(result, steps, changes, factors, pairs, scale)
    return result
