"""Add a family of problems from outside the package: an environment, a learner, and its report.

The environment's `metadata` names the family, and that is the only registration.
"""

from dataclasses import dataclass
from typing import ClassVar

import gymnasium as gym
import numpy as np

from isl_envs import rng
from isl_envs.agents import Learner, Population
from isl_envs.training import Family, Measure, run_study


class Packing(Family):
    measures = (Measure("value", "Value packed"), Measure("population", "Climbers"))
    drawn = "instance"  # each run draws one, which all its variants share


class Knapsack(gym.Env):
    """An action says which items to pack. It earns their value, unless they weigh too much."""

    metadata: ClassVar = {"family": Packing}
    observation_space = gym.spaces.Discrete(1)

    def __init__(self, items=40, instance=0):
        self.action_space = gym.spaces.MultiBinary(items)
        self.values, self.weights = np.random.default_rng(instance).random((2, items))

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        fits = self.weights @ action <= self.weights.sum() / 4
        return 0, float(self.values @ action * fits), False, False, {}


@dataclass(kw_only=True, eq=False)
class Climbers(Learner):
    """Each member repacks a few items, and keeps the change unless it is worth less."""

    imitate: bool = True

    def start(self, env, seed):
        self.stream(seed)
        self.state.setdefault("bags", np.zeros((1, env.action_space.n), bool))
        self.state.setdefault("values", np.zeros(1))
        return Climb(env, self)


class Climb(Population):
    columns: ClassVar = {"value": float, "population": int}
    capacity, default_rounds = 8, 100

    def __init__(self, env, learner):
        self.env, self.imitate, self.state = env, learner.imitate, learner.state
        env.reset()

    @property
    def size(self):
        return len(self.state["bags"])

    def advance(self, rounds):
        bags, values = self.state["bags"], self.state["values"]
        trials = bags ^ (rng.generator(self.state["stream"]).random(bags.shape) < 0.05)
        for member, trial in enumerate(trials):
            if (value := self.env.step(trial)[1]) >= values[member]:
                bags[member], values[member] = trial, value
        return np.array([list(self.conclude().values())], float)

    def add_member(self):
        best = self.state["values"].argmax()
        for name in "bags", "values":
            self.state[name] = np.append(self.state[name], self.state[name][[best]], axis=0)
            self.state[name][-1] *= self.imitate

    def conclude(self):
        return {"value": self.state["values"].max(), "population": self.size}


if __name__ == "__main__":
    study = {
        "runs": 20,
        "env": {"id": "__main__:Knapsack"},
        "learner": {"name": "__main__:Climbers"},
        "schedule": {"name": "Every", "k": 10},
        "variants": {"newcomers start empty": {"learner": {"imitate": False}}, "they imitate": {}},
    }
    results = run_study(study, "results/knapsack", jobs=1)
    print(results.findings[0].sentence, f"The report is {results.report}.")
