"""Design the cheapest pressure vessel: constraints, integers, and a checkpoint to carry on from."""

import numpy as np
from scipy.optimize import LinearConstraint, NonlinearConstraint

import isl_envs

GAUGE = 0.0625  # plates come in sixteenths of an inch


def cost(x):
    shell, head, radius, length = x * [GAUGE, GAUGE, 1, 1]
    material = 0.6224 * shell * radius * length + 1.7781 * head * radius**2
    return material + 3.1661 * shell**2 * length + 19.84 * shell**2 * radius


def volume(x):
    radius, length = x[2:]
    return np.pi * radius**2 * (length + 4 / 3 * radius)


thick_enough = LinearConstraint([[GAUGE, 0, -0.0193, 0], [0, GAUGE, -0.00954, 0]], lb=0)
result = isl_envs.minimize(
    cost,
    bounds=[(1, 99), (1, 99), (10, 200), (10, 200)],
    constraints=[thick_enough, NonlinearConstraint(volume, 1_296_000, np.inf)],
    integrality=[True, True, False, False],
    checkpoint="vessel.npz",
    seed=0,
)
print(f"A cost of {result.fun:.2f} at {result.x.round(3)}, with a violation of {result.maxcv:.1g}")
