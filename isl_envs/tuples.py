"""Games that follow Gymnasium's multi-agent convention, as PettingZoo environments."""

import copy
import inspect
from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded
from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.utils.conversions import aec_to_parallel

from isl_envs import checks
from isl_envs.arrays import Array

ByAgent = dict[Any, Any]


def as_parallel(env: Any) -> ParallelEnv:
    """A multi-agent game as a PettingZoo `ParallelEnv`.

    Args:
        env: A `ParallelEnv`, which is returned as it is; an `AECEnv` whose agents move at once;
            or a Gymnasium environment with `Tuple` spaces that have a part for each agent, and a
            list of rewards, as lbforaging and rware have. Its agents become `agent_0` onwards.
    """
    if isinstance(env, ParallelEnv):
        return env
    if isinstance(env, AECEnv) and env.metadata.get("is_parallelizable"):
        return aec_to_parallel(env)
    if has_tuples(env):
        return TupleGame(env)
    raise checks.WrongType(
        "A team needs a PettingZoo ParallelEnv, or a Gymnasium environment whose observation and "
        "action spaces are Tuples with a part for each agent, not "
        f"{type(getattr(env, 'unwrapped', env)).__name__}."
    )


def has_tuples(env: Any) -> bool:
    """Whether a Gymnasium environment has an observation and an action for each agent."""
    if not isinstance(env, gym.Env):
        return False
    seen, done = env.observation_space, env.action_space
    return (
        isinstance(seen, spaces.Tuple) and isinstance(done, spaces.Tuple) and len(seen) == len(done)
    )


class TupleGame(ParallelEnv):  # type: ignore[misc]
    """What `as_parallel` makes of a Gymnasium environment. Its `state` is all observations."""

    def __init__(self, env: Any) -> None:
        self.env, self.render_mode = env, env.render_mode
        self.metadata = {"name": type(env.unwrapped).__name__, **env.metadata}
        self.metadata["is_parallelizable"] = True
        self.possible_agents = [f"agent_{i}" for i in range(len(env.action_space))]
        self.agents: list[str] = []
        # These games give all agents one space object, which could not be seeded for each.
        self.observation_spaces = self._by_agent(list(map(copy.deepcopy, env.observation_space)))
        self.action_spaces = self._by_agent(list(map(copy.deepcopy, env.action_space)))
        self.state_space = spaces.flatten_space(env.observation_space)

    def observation_space(self, agent: str) -> Any:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Any:
        return self.action_spaces[agent]

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[ByAgent, ByAgent]:
        if seed is not None and type(self.env.unwrapped).__module__.startswith("lbforaging."):
            for player in self.env.unwrapped.players:
                player.position = None  # or the last episode would steer where this one starts
        self._seen, info = self.env.reset(seed=seed, options=options)
        self.agents = self.possible_agents[:]
        self._actions: ByAgent = {}
        return self._by_agent(self._seen), {agent: dict(info) for agent in self.agents}

    def step(self, actions: Mapping[str, Any]) -> tuple[ByAgent, ...]:
        if not self.agents:
            raise ResetNeeded("No episode is running: call reset() before step().")
        if missing := [agent for agent in self.agents if agent not in actions]:
            raise ValueError(f"The action of {missing[0]} is missing; every live agent needs one.")
        self._actions.update(actions)  # the game still wants one from an agent that has ended
        joint = tuple(self._actions[agent] for agent in self.possible_agents)
        self._seen, rewards, terminated, truncated, info = self.env.step(joint)
        seen, paid, ended, cut = (
            {agent: values[agent] for agent in self.agents}
            for values in (
                self._by_agent(self._seen),
                self._for_each(rewards, float),
                self._for_each(terminated, bool),
                self._for_each(truncated, bool),
            )
        )
        self.agents = [agent for agent in seen if not (ended[agent] or cut[agent])]
        return seen, paid, ended, cut, {agent: dict(info) for agent in seen}

    def state(self) -> Array:
        return np.asarray(spaces.flatten(self.env.observation_space, self._seen))

    def render(self) -> Any:
        draw = self.env.unwrapped.render
        if self.render_mode and "mode" in inspect.signature(draw).parameters:
            return draw(mode=self.render_mode)  # lbforaging and rware ignore their render_mode
        return self.env.render()

    def close(self) -> None:
        self.env.close()

    def _by_agent(self, values: Any) -> ByAgent:
        return dict(zip(self.possible_agents, values, strict=True))

    def _for_each(self, values: Any, kind: type) -> ByAgent:
        """One value stands for all agents."""
        each = values if np.ndim(values) else [values] * len(self.possible_agents)
        return self._by_agent(map(kind, each))
