"""The paper's fixed schedules as policies for `isl/SwarmControl-v0`."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from isl_envs import checks, rng
from isl_envs.agents.base import Learner, Population, RoundByRound
from isl_envs.arrays import Array
from isl_envs.optimization.env import step_unchanged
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
        """The action for one `observation`, or for each of a batch."""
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
        if env.action_space.shape != env.unwrapped.action_space.shape:
            raise ValueError(f"A wrapper in {env} changes the actions. Remove that wrapper.")
        return _Episode(self, env, rng.as_int(rng.branch(seed, "environment")))


class _Episode(RoundByRound):
    """A round is one step. It reads the environment itself, which no wrapper can distort."""

    columns = SwarmControlEnv.columns
    minimises = thin_history = True

    def __init__(self, policy: FixedSchedule, env: Any, seed: int) -> None:
        self._policy, self._env = policy, env
        self._inner: SwarmControlEnv = env.unwrapped
        env.reset(seed=seed)

    @property
    def size(self) -> int:
        return int(self.conclude()["population"])

    def play(self) -> None:
        action = self._policy.act(self._inner.features)
        _, _, terminated, truncated, _ = step_unchanged(self._env, action)
        self.finished = terminated or truncated

    def figures(self) -> tuple[float, ...]:
        return self._inner.figures()

    def conclude(self) -> dict[str, float]:
        return self._inner.metrics()
