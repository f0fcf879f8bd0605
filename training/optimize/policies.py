"""The paper's fixed schedules as policies for `isl/SwarmControl-v0`."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from isl_envs import checks, rng
from isl_envs.agents.base import Learner, Population
from isl_envs.agents.optimizers.optimizer import OptimizerRun
from isl_envs.arrays import Array, Floats
from isl_envs.training.optimize.control import FEATURES, SwarmControlEnv, saturate

__all__ = ["FixedSchedule"]

_STAGNATION, _SINCE_JOIN = FEATURES.index("stagnation"), FEATURES.index("since join")


@dataclass(kw_only=True, eq=False)
class FixedSchedule(Learner):
    """Leaves the coefficients alone, and joins as `OnStagnation(k)` or `Every(k)` would.

    It has nothing to learn, so `train` plays one episode.

    Args:
        k: The rounds to wait before a join.
        joins: "on stagnation", "every" or "never".
    """

    k: int = 1
    joins: str = "on stagnation"

    def __post_init__(self) -> None:
        # A float32 feature tells no longer waits apart.
        self.k = checks.integer("k", self.k, 1, 10_000)
        checks.choice("joins", self.joins, ["on stagnation", "every", "never"])

    def act(self, observation: Array) -> Array:
        """The action for one observation, or for each of a batch."""
        observation = np.asarray(observation, np.float32)
        if observation.shape[-1:] != (len(FEATURES),):
            raise ValueError(f"observation must have {len(FEATURES)} features.")
        waited = observation[..., _SINCE_JOIN]
        if self.joins == "on stagnation":
            waited = np.minimum(waited, observation[..., _STAGNATION])
        due = (waited >= np.float32(saturate(self.k))) & (self.joins != "never")
        action = np.zeros((*observation.shape[:-1], 4), np.float32)
        action[..., 0] = np.where(due, 1, -1)
        return action

    def start(self, env: Any, seed: np.random.SeedSequence | None) -> Population:
        if not isinstance(getattr(env, "unwrapped", None), SwarmControlEnv):
            raise checks.WrongType(f"FixedSchedule needs isl/SwarmControl-v0, not {env!r}.")
        return _Episode(self, env, rng.as_int(rng.branch(seed, "environment")))


class _Episode(Population):
    """A round is one step."""

    columns = OptimizerRun.columns
    minimises = thin_history = True

    def __init__(self, policy: FixedSchedule, env: Any, seed: int) -> None:
        self._policy, self._env = policy, env
        self._observation, self._info = env.reset(seed=seed)

    @property
    def size(self) -> int:
        return int(self._info["population"])

    def advance(self, rounds: int) -> Floats:
        rows: list[list[float]] = []
        while len(rows) < rounds and not self.finished:
            action = self._policy.act(self._observation)
            self._observation, _, terminated, truncated, self._info = self._env.step(action)
            self.finished = terminated or truncated
            rows.append(list(self.conclude().values()))
        return np.array(rows, float)

    def conclude(self) -> dict[str, float]:
        return {name: self._info[name] for name in self.columns}
