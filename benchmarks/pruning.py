"""The speed of pruning: the paper's run against NumPy, every interface, and a large table.

python benchmarks/pruning.py
"""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
from sklearn.datasets import load_iris, load_wine, make_classification
from sklearn.neural_network import MLPClassifier
from timing import best_times, print_table

from isl_envs import PrunedMLPClassifier
from isl_envs.agents import pruners
from isl_envs.pruning.network.layout import elimination_order
from isl_envs.tables.files import read_table
from isl_envs.training import train


def numpy_swarms(task, rounds=1000, size=50):
    """The same search as `CooperativeSwarms()`, with each swarm batched in NumPy."""
    generator, layout = np.random.default_rng(0), task.layout
    (inputs, hidden, outputs), count = layout.widths, layout.connections
    x, y, rank = task.inputs.copy(), task.targets.copy(), elimination_order(layout).argsort()

    def masks_of(bits):
        kept = rank >= (~bits).sum(axis=1)[:, None]
        return np.hstack([kept, np.ones((size, hidden + outputs), bool)])

    def errors_of(positions):
        w = (2 * positions).astype(np.float32)
        first, second, low, high = np.split(w, [inputs * hidden, count, count + hidden], axis=1)
        units = np.tanh((first.reshape(-1, inputs) @ x).reshape(size, hidden, -1) + low[..., None])
        sums = second.reshape(size, outputs, hidden) @ units + high[..., None]
        odds = np.exp(sums - sums.max(axis=1, keepdims=True))
        misses = odds / odds.sum(axis=1, keepdims=True) - y
        return np.einsum("pkr,pkr->p", misses, misses) / len(task) / task.constant_loss

    def pull(position, own, best):
        u1, u2 = generator.random((2, *position.shape))
        return 0.5 * u1 * (own - position) + 1.25 * u2 * (best - position)

    position, velocity = generator.uniform(-0.1, 0.1, (2, size, len(layout.sources)))
    bits, bit_velocity = generator.random((size, count)) < 0.5, np.zeros((size, count))
    masks, best_bits, lowest, launch, waited = masks_of(bits), bits.copy(), np.inf, None, 0
    best = position * masks
    errors = errors_of(best)
    for _ in range(rounds):
        velocity = (0.88 * velocity + pull(position, best, best[errors.argmin()])).clip(-1, 1)
        position += velocity
        velocity[np.abs(position) > 1] *= -0.5
        position.clip(-1, 1, out=position)
        tried = errors_of(masked := position * masks)
        better = tried < errors
        best[better], errors[better] = masked[better], tried[better]
        risks = 0.7 * errors + 0.3 * masks[:, :count].mean(axis=1)
        lowest, error, waited = min(lowest, risks.min()), errors[risks.argmin()], waited + 1
        launch = launch or error
        if error <= 0.7 * launch or waited == 50:
            sparsest = best_bits[best_bits.sum(axis=1).argmin()]
            bit_velocity = (bit_velocity + pull(1.0 * bits, best_bits, sparsest)).clip(-4, 4)
            bits = generator.random(bits.shape) < 1 / (1 + np.exp(-bit_velocity))
            sparser = bits.sum(axis=1) < best_bits.sum(axis=1)
            best_bits[sparser], masks = bits[sparser], masks_of(bits)
            best *= masks
            errors, launch, waited = errors_of(best), None, 0
    return lowest


def the_papers_run():
    env = gym.make("isl/Pruning-v0", data="iris", hidden=20)
    jobs = {
        "NumPy, batched": partial(numpy_swarms, env.unwrapped.task),
        "isl-envs": lambda: train(env, pruners.CooperativeSwarms(), seed=0).metrics["risk"],
    }
    times = best_times(*jobs.values(), repeats=10)
    rows = [
        [name, f"{time * 1e3:.1f}", f"{times[0] / time:.1f}×", f"{job():.3f}"]
        for (name, job), time in zip(jobs.items(), times, strict=True)
    ]
    print_table("The paper's run on Iris 4-20-3", ["Search", "ms", "Speed", "Risk reached"], rows)


def synthetic(rows, columns):
    return make_classification(
        rows, columns, n_informative=4, n_redundant=0, n_classes=3, random_state=0
    )


def interfaces(rows, columns, folder):
    """Each interface's time for one call, in milliseconds."""
    x, y = synthetic(rows, columns)
    make = partial(gym.make, data=(x, y), render_mode="rgb_array")
    env, stepwise = make("isl/Pruning-v0"), make("isl/StepwisePruning-v0")
    env.reset(seed=0)
    action, model = env.action_space.sample(), PrunedMLPClassifier(random_state=0).fit(x, y)
    pd.DataFrame(x).add_prefix("x").to_csv(folder / "table.csv", index=False)

    def episode():
        stepwise.reset(seed=0)
        for cut in range(50):
            stepwise.step(cut)

    def run(learner, env=env, **options):
        return partial(train, env, learner, seed=0, **options)

    jobs = {
        "Make an environment": partial(make, "isl/Pruning-v0"),
        "Pruning-v0, 1,000 steps": lambda: [env.step(action) for _ in range(1000)],
        "StepwisePruning-v0, reset and 50 cuts": episode,
        "Render": stepwise.render,
        "Swarms, 100 rounds, fused": run(pruners.CooperativeSwarms(), rounds=100),
        "Swarms, 100 rounds, stepwise": run(
            pruners.CooperativeSwarms(), gym.Wrapper(env), rounds=100
        ),
        "Dense network": run(pruners.DenseNetwork()),
        "L1 + magnitude": run(pruners.MagnitudePruning()),
        "OBD": run(pruners.OptimalBrainDamage()),
        "OBS": run(pruners.OptimalBrainSurgeon()),
        "Estimator, fit": partial(model.fit, x, y),
        "Estimator, predict": partial(model.predict, x),
        "Save and load": lambda: model.save(folder / "m.npz") or model.load(folder / "m.npz"),
        "Export to ONNX": partial(model.to_onnx, folder / "m.onnx"),
        "Export to C": partial(model.to_c, folder / "m.c"),
        "Formula": model.formula,
        "Read a CSV file": partial(read_table, folder / "table.csv"),
    }
    return {name: best_times(job, repeats=1)[0] * 1e3 for name, job in jobs.items()}


def every_interface(folder):
    small, large = interfaces(150, 6, folder), interfaces(1500, 6, folder)
    rows = [[name, f"{small[name]:,.1f}", f"{large[name]:,.1f}"] for name in small]
    print_table("Every interface, in ms", ["Interface", "150 rows", "1,500 rows"], rows)


def default_fits():
    rows = []
    for name, load, hidden in [("Iris", load_iris, 20), ("Wine", load_wine, 15)]:
        x, y = load(return_X_y=True)
        x = (x - x.mean(axis=0)) / x.std(axis=0)
        models = (
            PrunedMLPClassifier(hidden, random_state=0),
            MLPClassifier([hidden], max_iter=2000, random_state=0),
        )
        times = best_times(*(partial(model.fit, x, y) for model in models), repeats=2)
        rows.append([name, *(f"{time:.2f}" for time in times)])
    print_table(
        "A default fit, in seconds",
        ["Table", "PrunedMLPClassifier", "scikit-learn's dense MLP"],
        rows,
    )


def large_tables(folder):
    x, y = synthetic(100_000, 50)
    table, rows = pd.DataFrame(x.round(5)).add_prefix("x").assign(y=y), []
    for count in (10_000, 100_000):
        table[:count].to_csv(folder / "large.csv", index=False)
        command = [Path(sys.executable).with_name("isl"), "prune", "large.csv", "--target", "y"]
        one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        began = time.perf_counter()
        with subprocess.Popen(
            command, cwd=folder, env=one_thread, stdout=subprocess.DEVNULL
        ) as child:
            _, status, usage = os.wait4(child.pid, 0)
        assert status == 0
        rows.append(
            [
                f"{count:,}",
                f"{time.perf_counter() - began:.1f}",
                f"{usage.ru_utime + usage.ru_stime:.1f}",
                f"{usage.ru_maxrss / 1024:.0f}",
            ]
        )
    print_table(
        "`isl prune` on 50 columns, start-up included",
        ["Rows", "Wall seconds", "CPU seconds", "Peak MiB"],
        rows,
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        the_papers_run()
        default_fits()
        every_interface(Path(scratch))
        large_tables(Path(scratch))
