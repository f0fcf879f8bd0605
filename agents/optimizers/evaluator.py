"""An environment as optimisers see it: a batch of actions goes in, and their values come out."""

from typing import Any

import numpy as np
from gymnasium import spaces

from isl_envs import checks, rng
from isl_envs.agents.base import bare
from isl_envs.arrays import Array, Floats
from isl_envs.optimization.box import Box
from isl_envs.optimization.env import BenchmarkEnv, ObjectiveEnv, SearchEnv, step_unchanged


class Evaluator:
    """Starts an episode, and keeps its count of evaluations in the learner's `state`."""

    def __init__(
        self, env: Any, state: dict[str, Array], seed: np.random.SeedSequence | None
    ) -> None:
        space, inner = _action_space(env), bare(env)
        self._env, self._state, self.dim = env, state, space.shape[0]
        plain = type(inner) in (BenchmarkEnv, ObjectiveEnv) and inner.render_mode is None
        self.direct: SearchEnv | None = inner if plain else None
        """The environment, if no wrapper, subclass or picture needs to see each step."""
        self.benchmark: BenchmarkEnv | None = (
            inner if plain and type(inner) is BenchmarkEnv else None
        )

        ours = env.unwrapped if isinstance(env.unwrapped, SearchEnv) else None
        # Where the actions are not ours, points are in the units of the action space.
        self._our_actions = ours is not None and ours.dim == self.dim
        self.box: Box = (
            env.unwrapped.box
            if self._our_actions
            else Box.of(np.column_stack([space.low, space.high]))
        )
        self.first_guess: Floats | None = env.unwrapped.problem.start if self._our_actions else None

        # A resumed learner repeats its reset, so that `instance=None` draws the same problem.
        state.setdefault("reset_seed", np.array([rng.as_int(rng.branch(seed, "environment"))]))
        self.reset()
        fingerprint = np.array([ours.fingerprint if ours else 0])
        problem = {name: getattr(self.box, name) for name in ("low", "high", "half_width")}
        for name, array in (problem | {"fingerprint": fingerprint}).items():
            if not np.array_equal(state.setdefault(name, array), array):
                raise ValueError("This learner was trained on another problem. Start a new one.")
        state.update(self.box._asdict())

        budget = ours.budget if ours else checks.MAX_INTEGER
        self.count = state.setdefault("evaluations", np.zeros(1, np.int64))
        began = state.setdefault("budget_began", np.zeros(1, np.int64))
        if self.count[0] - began[0] >= budget:
            began[0] = self.count[0]
        self.last = int(began[0]) + budget
        """The count at which evaluation ends."""

    @property
    def left(self) -> int:
        return self.last - int(self.count.item())

    @property
    def has_memory(self) -> bool:
        """Whether the episode holds anything that a new one would lack: wrappers, or patience."""
        return not self.direct or self.direct.problem.rules.patience < checks.MAX_INTEGER

    def reset(self) -> None:
        self._env.reset(seed=int(self._state["reset_seed"][0]))

    def __call__(self, actions: Floats) -> Floats:
        """The values of as many of `actions` as the episode allows."""
        values, over = self._evaluate(actions[: self.left])
        self.count[0] += len(values)
        if over:
            self.last = int(self.count[0])
        return values

    def uncounted(self, action: Floats) -> float:
        """The value of an action, before the episode proper. Call `reset` afterwards."""
        values, over = self._evaluate(action[None])
        if over:
            self._env.reset()
        return values.item()

    def _evaluate(self, actions: Floats) -> tuple[Floats, bool]:
        if self.direct:
            return self.direct.evaluate_batch(actions), bool(self.direct.ending)
        values = np.empty(len(actions))
        for i, action in enumerate(actions):
            _, _, terminated, truncated, info = (
                step_unchanged(self._env, action)
                if self._our_actions
                else self._env.step(self.box.to_point(action))
            )
            if "value" not in info:
                raise ValueError("An optimiser needs each step's value in info['value'].")
            values[i] = info["value"]
            if terminated or truncated:
                return values[: i + 1], True
        return values, False


def _action_space(env: Any) -> spaces.Box:
    space = getattr(env, "action_space", None)
    if not (isinstance(space, spaces.Box) and len(space.shape) == 1):
        raise checks.WrongType(
            "An optimiser needs one environment whose actions are points, "
            f"such as gym.make('isl/Ackley-v0'), not {env!r}."
        )
    return space
