"""From a `ParallelEnv`'s agents, observations and actions to a table's indices, and back."""

import math
from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from isl_envs import protocols
from isl_envs.agents.team import ByAgent
from isl_envs.arrays import Array


class Indices:
    def __init__(self, env: ParallelEnv) -> None:
        roster = list(getattr(env, "possible_agents", ()))
        if not roster:
            raise ValueError("QLearners need an environment that lists its possible_agents.")
        # A fused form's agents are all alike, and making a space for each of thousands is slow.
        asked = roster[:1] if protocols.has_batch(env) else roster
        digits = {agent: _digits(env.observation_space(agent)) for agent in asked}
        choices = {agent: _choices(env.action_space(agent)) for agent in asked}
        self._members = {agent: i for i, agent in enumerate(roster)}
        self._digits = dict.fromkeys(roster, digits[roster[0]]) | digits
        self._choices = dict.fromkeys(roster, choices[roster[0]]) | choices
        states = max(math.prod(map(len, ranges)) for ranges in digits.values())
        self.shape = len(roster), states, max(map(len, choices.values()))
        self._plain = all(ranges == [range(states)] for ranges in digits.values()) and all(
            isinstance(env.observation_space(agent), spaces.Discrete) for agent in asked
        )
        self._alike = set(choices.values()) == {range(self.shape[2])}

    def members(self, agents: ByAgent) -> list[int]:
        return list(map(self._members.__getitem__, agents))

    def states(self, agents: ByAgent, observations: ByAgent) -> Array:
        if self._plain:
            states = np.array(list(map(observations.__getitem__, agents)))
            valid = states.ndim == 1 and states.dtype.kind in "iu"
            if valid and states.astype(np.uint64).max() < self.shape[1]:
                return states.astype(np.uint32)
        return np.array([self._state(agent, observations[agent]) for agent in agents], np.uint32)

    def actions(self, agents: ByAgent, columns: Array) -> ByAgent:
        """An agent with fewer actions than the table has columns goes round them again."""
        chosen = dict(zip(agents, columns.tolist(), strict=False))
        if self._alike:
            return chosen
        return {a: self._choices[a][i % len(self._choices[a])] for a, i in chosen.items()}

    def _state(self, agent: Any, observation: Any) -> int:
        state = 0
        try:
            for digit, allowed in zip(_flatten(observation), self._digits[agent], strict=True):
                state = state * len(allowed) + allowed.index(digit)
        except ValueError:
            raise ValueError(f"{agent} observed {observation!r}, outside its space.") from None
        return state


def _digits(space: spaces.Space[Any]) -> list[range]:
    """The values that each number of an observation can take."""
    match space:
        case spaces.Discrete():
            return [range(space.start, space.start + space.n)]
        case spaces.MultiDiscrete():
            return [range(a, a + n) for a, n in zip(space.start.flat, space.nvec.flat, strict=True)]
        case spaces.MultiBinary():
            return [range(2)] * math.prod(space.shape)
        case spaces.Tuple():
            return [digit for part in space for digit in _digits(part)]
    raise ValueError(
        "QLearners need observations that are Discrete, MultiDiscrete, MultiBinary or a Tuple of "
        f"those, not {space}. On the token grid, use observation='cell'."
    )


def _choices(space: spaces.Space[Any]) -> range:
    if not isinstance(space, spaces.Discrete):
        raise ValueError(f"QLearners need Discrete actions, not {space}.")
    return _digits(space)[0]


def _flatten(observation: Any) -> list[Any]:
    if isinstance(observation, tuple):
        return [digit for part in observation for digit in _flatten(part)]
    digits: list[Any] = np.ravel(observation).tolist()
    return digits
