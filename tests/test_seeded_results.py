"""Seeded results that users have published must not change by accident.

If a change is meant to alter one, update its value here and say so in the changelog.
"""

import gymnasium as gym
import pytest

from isl_envs import agents, collect_v0, deliver_v0, lift_v0, token_grid_v0
from isl_envs.training import AutoGrow, Every, rl, train

TEAM = {"max_agents": 6, "initial_agents": 3, "max_cycles": 20, "size": 6}
PROBLEMS = {
    "grid": lambda: token_grid_v0.parallel_env(layout="clusters", start="random", **TEAM),
    "collect": lambda: collect_v0.parallel_env(tokens=8, **TEAM),
    "deliver": lambda: deliver_v0.parallel_env(tokens=8, **TEAM),
    "lift": lambda: lift_v0.parallel_env(tokens=8, **TEAM),
    "rastrigin": lambda: gym.make("isl/Rastrigin-v0", dim=4, budget=120, instance=0),
    "iris": lambda: gym.make("isl/Pruning-v0", data="iris", hidden=3, split_seed=0),
}
# Runs are short, so that rounding, which differs between processors, has no time to grow.
CASES = [
    ("grid", agents.QLearners(), Every(2), 0.573883),
    ("grid", agents.QLearners.tuned(), Every(2), 0.887593),
    ("grid", rl.PPO(), Every(2), 0.749233),
    ("collect", rl.RandomPolicy(), Every(2), 6.83333),
    ("deliver", agents.ScriptedTeam(), Every(2), 12.3333),
    ("lift", agents.IPPO(shared=False), AutoGrow(), 0.811459),
    ("collect", agents.MAPPO(), None, 8.67745),
    ("rastrigin", agents.Swarm(size=3), Every(2), 75.7118),
    ("rastrigin", agents.Memetic(), Every(2), 38.1167),
    ("iris", agents.CooperativeSwarms(size=3), Every(2), 0.791008),
    ("iris", agents.ZeroNormSearch(), None, 0.125352),
]


def result(problem, learner, schedule):
    history = train(PROBLEMS[problem](), learner, schedule=schedule, rounds=6, seed=0).history
    return float(list(history.values())[1].mean())


@pytest.mark.parametrize(("problem", "learner", "schedule", "expected"), CASES)
def test_a_seeded_result_is_as_it_was(problem, learner, schedule, expected):
    # In a network, rounding that differs between compilers changes a few sampled actions.
    tolerance = 0.02 if isinstance(learner, agents.IPPO | rl.PPO) else 1e-3
    assert result(problem, learner, schedule) == pytest.approx(expected, rel=tolerance)
