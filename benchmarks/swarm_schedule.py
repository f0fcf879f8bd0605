"""A swarm run by PPO beside the best fixed schedule, on instances that neither was chosen on."""

import gymnasium as gym
import numpy as np
from timing import print_table

import isl_envs  # noqa: F401
from isl_envs.training import train
from isl_envs.training.optimize.policies import FixedSchedule
from isl_envs.training.report.statistics import median_interval
from isl_envs.training.rl import PPO, RandomPolicy

UNSEEN, FOR_CHOOSING = range(200), range(1000, 1300)
TRAINING_SEEDS = range(3)
FIXED = [FixedSchedule(k=k, joins=j) for j in ("on stagnation", "every") for k in (1, 2, 3, 5)]


def control(instance, **settings):
    problem = {"function": "rastrigin", "dim": 30, "budget": 20_000, "instance": instance}
    return gym.make("isl/SwarmControl-v0", **problem, **settings)


def errors(policy, instances, **settings):
    return np.array(
        [train(control(i, **settings), policy, seed=i).metrics["best"] for i in instances]
    )


def interval(values):
    low, median, high = median_interval(values)
    return f"{median:.1f} ({low:.1f} to {high:.1f})"


def policies():
    for label, settings in {"joins alone": {"reach": 0}, "joins and coefficients": {}}.items():
        yield f"Random {label}", errors(RandomPolicy(), UNSEEN, **settings)
        for seed in TRAINING_SEEDS:
            trained = train(control(None, **settings), PPO(), seed=seed).learner
            yield f"PPO, {label}, seed {seed}", errors(trained, UNSEEN, **settings)


if __name__ == "__main__":
    best = min(FIXED, key=lambda policy: np.median(errors(policy, FOR_CHOOSING)))
    fixed = errors(best, UNSEEN)
    print_table(
        f"30-D Rastrigin, 20,000 evaluations, {len(UNSEEN)} instances: medians with 95% intervals",
        ["Policy", "Error", "Minus the fixed schedule's"],
        [
            (f"Best fixed: {best.joins}, k = {best.k}", interval(fixed), ""),
            *((name, interval(found), interval(found - fixed)) for name, found in policies()),
        ],
    )
