"""The tables on workers and on noise in docs/results/minimize.md.

python benchmarks/minimize_costly.py workers noise
"""

import sys
import time
import warnings

import cma
import numpy as np
from scipy import optimize
from timing import print_table

import isl_envs

NAP = 0.1


def ellipsoid(x):
    return float(np.sum(np.logspace(0, 2, len(x)) * np.cumsum(x - 1) ** 2))


def rastrigin(x):
    return float(np.sum((x - 1.3) ** 2 + 10 - 10 * np.cos(2 * np.pi * (x - 1.3))))


def kinked(x):
    return float(np.abs(np.cumsum(x - 1)).max())


TARGETS = {
    "Rosenbrock, 10 variables": (optimize.rosen, 10, 1e-6),
    "Rastrigin, 10 variables": (rastrigin, 10, 1e-6),
    "Ellipsoid, 4 variables": (ellipsoid, 4, 1e-6),
    "Maximum norm, 6 variables": (kinked, 6, 1e-3),
}


def batches(function, dim, target, size, seed):
    """How many batches reach the target. With a costly function, each takes the same time."""
    result = isl_envs.minimize(function, [(-5, 5)] * dim, target=target, batch_size=size, seed=seed)
    return result.nfev / size


def workers():
    def sleepy(x):
        time.sleep(NAP)
        return float(np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2))

    rows = []
    for count in 1, 8:
        marks, began = [], time.perf_counter()
        result = isl_envs.minimize(
            sleepy, [(-5, 5)] * 10, target=1e-6, workers=count, seed=0,
            callback=lambda r, marks=marks: marks.append((r.nfev, time.perf_counter())),
        )  # fmt: skip
        evaluations, seconds = np.subtract(marks[-1], marks[0])
        rows.append([count, evaluations / seconds, time.perf_counter() - began, result.nfev])
    rows.append(["Ratio", rows[1][1] / rows[0][1], rows[0][2] / rows[1][2], ""])
    header = ["Workers", "Evaluations a second", "Seconds to 1e-6, with start-up", "Evaluations"]
    cells = [[name, f"{rate:.1f}", f"{seconds:.1f}", n] for name, rate, seconds, n in rows]
    print_table(f"Rosenbrock in 10 variables, sleeping {NAP} s", header, cells)

    rows = []
    for name, case in TARGETS.items():
        one, *more = (np.median([batches(*case, n, s) for s in range(15)]) for n in (1, 4, 8, 32))
        rows.append([name, f"{one:,.0f}", *(f"{one / count:.1f}×" for count in more)])
    header = ["Function", "Evaluations, one at a time", "4", "8", "32"]
    print_table("How many times fewer batches reach a target, by `batch_size`", header, rows)


def noisy_quadratic(dim, budget, deviation, seed):
    """The true values at our point and at pycma's mean, and the error of our `fun`."""
    generator = np.random.default_rng(seed)
    centre = generator.uniform(-3, 3, dim)

    def true(x):
        return float((x - centre) @ (x - centre))

    def noisy(x):
        return true(x) + deviation * generator.normal()

    result = isl_envs.minimize(noisy, [(-5, 5)] * dim, budget=budget, seed=seed)
    options = {"bounds": [-5, 5], "seed": seed + 1, "verbose": -9, "maxfevals": budget}
    with warnings.catch_warnings(action="ignore"):
        peer = cma.CMAEvolutionStrategy(np.zeros(dim), 2, options).optimize(noisy)
    return true(result.x), true(peer.result.xfavorite), result.fun - true(result.x)


def noise():
    rows = []
    for case in (2, 200, 1), (5, 1000, 0.1), (5, 5000, 1), (10, 2000, 1), (20, 10_000, 0.01):
        ours, peer, errors = np.transpose([noisy_quadratic(*case, seed) for seed in range(11)])
        bias = f"{errors.mean():+.2g} ± {errors.std(ddof=1) / len(errors) ** 0.5:.2g}"
        rows.append([*case, f"{np.median(ours):.2g}", f"{np.median(peer):.2g}", bias])
    header = ["Variables", "Budget", "Noise", "`minimize`", "pycma's mean", "Bias of `fun`"]
    print_table("A noisy quadratic: the median true value", header, rows)


if __name__ == "__main__":
    for name in sys.argv[1:] or ["workers", "noise"]:
        {"workers": workers, "noise": noise}[name]()
