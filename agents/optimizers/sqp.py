"""Sequential quadratic programming on finite differences, for constrained problems.

It is Powell's method: damped BFGS on the Lagrangian, and a line search on an L1 merit function.
Each quadratic program becomes a least-distance problem, which SciPy's `nnls` solves.
"""

import math

import numpy as np

from isl_envs.agents.optimizers.results import TOLERANCE
from isl_envs.agents.optimizers.searches import BLOCK, Asking, Context, along_axes
from isl_envs.arrays import Floats, Ints

_DIFFERENCE = 1e-8
_FIRST_STEP = 0.5
_TRIALS = 8
_STALLS = 3
_CONSISTENT = 1e-4  # a smaller residual means that no step meets all the constraints
_GIVE = 0.03
_ITERATIONS = 50  # and five more for each variable


def sequential_quadratic(
    context: Context, x: Floats, value: float, axes: Ints
) -> Asking[tuple[Floats, float]]:
    """Descend along `axes`, and return the best point met with its rank."""
    best = x, value

    def evaluate(step: Floats) -> Asking[tuple[Floats, Floats]]:
        nonlocal best
        point = x.copy()
        point[axes] = np.minimum(np.maximum(x[axes] + step, -1), 1)
        if (rank := (yield point[None]).item()) < best[1]:
            best = point, rank
        return point, context.results[0]

    def merit(results: Floats) -> float:
        return float(results[0] + penalties @ np.maximum(results[1:], 0))

    x, here = yield from evaluate(np.zeros(len(axes)))
    if not np.isfinite(here).all():
        return best
    slopes = yield from _jacobian(context, x, here, axes)
    hessian = _first_hessian(slopes)
    penalties, stalls, failures = np.zeros(len(here) - 1), 0, 0
    for iteration in range(_ITERATIONS + 5 * len(axes)):
        step, multipliers = _quadratic_step(hessian, slopes, here[1:], x[axes])
        shared = _shared_with_opposites(multipliers, slopes[1:])
        penalties = np.maximum(1.1 * shared, (penalties + shared) / 2)
        level = merit(here)
        slope = merit(here + slopes @ step) - level

        length, accepted = 1.0, False
        for trial in range(_TRIALS if slope < 0 else 0):
            point, there = yield from evaluate(length * step)
            rise = merit(there) - level
            if not trial and not rise < 0.1 * slope and np.isfinite(there).all():
                # A step along a curved constraint leaves it. Aim again, allowing for the curve.
                bent = there[1:] - slopes[1:] @ step
                again, _ = _quadratic_step(hessian, slopes, bent, x[axes])
                if 0 < np.abs(again - step).max() < 0.5 * np.abs(step).max():
                    corrected = yield from evaluate(again)
                    if (lower := merit(corrected[1]) - level) < 0.1 * slope:
                        (point, there), rise = corrected, lower
            if accepted := rise < 0.1 * length * slope:
                break
            factor = length * slope / (2 * (length * slope - rise))
            length *= factor if factor > 0.1 else 0.1
        if not accepted:
            if (failures := failures + 1) > 1 or -slope < 1e-9 * abs(level):
                break
            hessian = _first_hessian(slopes)
            continue

        step, x, here = (point - x)[axes], point, there
        stalls = stalls + 1 if -rise < 1e-10 * abs(level) or np.abs(step).max() < 1e-10 else 0
        if stalls >= (1 if here[1:].max() <= TOLERANCE else _STALLS):
            break
        before, slopes = slopes, (yield from _jacobian(context, x, here, axes))
        change = np.append(1, multipliers) @ (slopes - before)
        if not iteration and step @ change > 0:
            hessian = np.eye(len(axes)) * (step @ change) / (step @ step)
        hessian = _updated(hessian, step, change)

    for _ in range(_STALLS):  # the last digits of feasibility, which the merit cannot see
        if TOLERANCE < here[1:].max() < math.inf:
            constraints = np.vstack([np.zeros(len(axes)), slopes[1:]])
            step, _ = _quadratic_step(np.eye(len(axes)), constraints, here[1:], x[axes])
            x, here = yield from evaluate(step)
    return best


def _jacobian(context: Context, x: Floats, here: Floats, axes: Ints) -> Asking[Floats]:
    """The gradients of the value and of each constraint, as rows."""
    columns = []
    for first in range(0, len(axes), BLOCK):
        block = axes[first : first + BLOCK]
        ahead = x[block] - np.copysign(1e-3 if context.noisy else _DIFFERENCE, x[block])
        yield along_axes(x, block, ahead)
        columns.append((context.results - here).T / (ahead - x[block]))
    slopes = np.hstack(columns)
    slopes[~np.isfinite(slopes)] = 0
    return slopes


def _first_hessian(slopes: Floats) -> Floats:
    return np.eye(slopes.shape[1]) * (np.abs(slopes[0]).max() or 1.0) / _FIRST_STEP


def _updated(hessian: Floats, step: Floats, change: Floats) -> Floats:
    """BFGS with Powell's damping, which keeps the matrix positive definite."""
    pushed = hessian @ step
    expected, seen = step @ pushed, step @ change
    if seen < 0.2 * expected:
        change = pushed + 0.8 * expected / (expected - seen) * (change - pushed)
    return (
        hessian + np.outer(change, change / (step @ change)) - np.outer(pushed, pushed / expected)
    )


def _shared_with_opposites(multipliers: Floats, normals: Floats) -> Floats:
    """An equality is two opposite constraints. Each must be priced when either is active."""
    lengths, active = np.linalg.norm(normals, axis=1), np.flatnonzero(multipliers)
    opposite = normals @ normals[active].T < (1e-9 - 1) * np.outer(lengths, lengths[active])
    forces = opposite @ (multipliers * lengths)[active]
    shared: Floats = multipliers + forces / np.maximum(lengths, 1e-300)
    return shared


def _quadratic_step(
    hessian: Floats, slopes: Floats, constraints: Floats, x: Floats
) -> tuple[Floats, Floats]:
    """Minimise the quadratic model under the linearised constraints and the bounds.

    Return the step and the constraints' multipliers, or zeros if rounding defeats the solver.
    Constraints that contradict each other are met as nearly as they can be.
    """
    from scipy.optimize import nnls  # slow to import

    n, m = len(x), len(constraints)
    try:
        root = np.linalg.inv(np.linalg.cholesky(hessian)).T
        newton = root.T @ slopes[0]
        # With step = root (z - newton), we want the shortest z for which rows z ≤ room.
        rows = np.vstack([slopes[1:] @ root, root, -root])
        room = np.concatenate([-constraints, 1 - x, 1 + x]) + rows @ newton
        lengths = np.linalg.norm(rows, axis=1)
        lengths[lengths == 0] = math.inf  # no step changes such a constraint
        rows, room = rows / lengths[:, None], room / lengths
        scale = max(-room.min(), 1e-300)
        room = np.minimum(room / scale, 1e6)
        for give in 0.0, _GIVE:
            slack = give * np.eye(m if give else 0, len(rows))
            matrix = np.vstack([rows.T, slack, -room])
            wanted = np.append(np.zeros(len(matrix) - 1), 1)
            weights, distance = nnls(matrix, wanted, maxiter=10 * len(rows))
            if distance > _CONSISTENT:
                break
        weights *= scale / distance**2
        step = root @ (-weights @ rows - newton)
        if np.isfinite(step).all():
            return step, (weights / lengths)[:m]
    except (np.linalg.LinAlgError, RuntimeError, ValueError, ZeroDivisionError):
        pass
    return np.zeros(n), np.zeros(m)
