"""The L-BFGS recursion, which trains networks and serves `minimize`."""

from isl_envs.arrays import Floats
from isl_envs.jit import kernel

_helper = kernel(allocates=False, no_cpython_wrapper=True, no_cfunc_wrapper=True, fastmath=True)


@_helper
def dot(a: Floats, b: Floats) -> float:
    value = 0.0
    for i in range(len(a)):
        value += a[i] * b[i]
    return value


@_helper
def _add(out: Floats, factor: float, b: Floats) -> None:
    for i in range(len(out)):
        out[i] += factor * b[i]


@kernel(allocates=False)
def apply_inverse_hessian(
    direction: Floats, moves: Floats, changes: Floats, factors: Floats, stored: int, scale: float
) -> None:
    """Nocedal's two loops, in place, over a ring of the `stored` past moves and gradient changes.

    `factors[0]` holds each move · change, and `factors[1]` is room for work. Along directions that
    no pair has explored, the inverse Hessian is `scale`.
    """
    memory, curvatures, alphas = len(moves), factors[0], factors[1]
    oldest = stored - memory if stored > memory else 0
    for age in range(stored - 1, oldest - 1, -1):
        i = age % memory
        alphas[i] = dot(moves[i], direction) / curvatures[i]
        _add(direction, -alphas[i], changes[i])
    for j in range(len(direction)):
        direction[j] *= scale
    for age in range(oldest, stored):
        i = age % memory
        _add(direction, alphas[i] - dot(changes[i], direction) / curvatures[i], moves[i])
