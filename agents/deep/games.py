"""An environment as arrays: many copies of one that has a fused form, or any other by itself."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from isl_envs import protocols
from isl_envs.agents.deep.spaces import Kind
from isl_envs.agents.episodes import summed
from isl_envs.agents.roles import Roles
from isl_envs.agents.team import ByAgent, Start
from isl_envs.arrays import Array
from isl_envs.lanes import Singles
from isl_envs.protocols import BatchStep


class TeamSpaces:
    """The agents of an environment, each with its slot and its kind."""

    def __init__(self, env: ParallelEnv) -> None:
        agents = list(env.possible_agents)
        self.slots = {agent: slot for slot, agent in enumerate(agents)}
        roles = Roles(env)
        self.kinds, self.kind_of = [Kind(*role) for role in roles], roles.numbers
        self._kinds = {agent: self.kinds[k] for agent, k in zip(agents, self.kind_of, strict=True)}
        self.inputs = max(kind.inputs for kind in self.kinds)
        seen = self.kinds[0].spaces[0]
        boxed = isinstance(seen, spaces.Box) and all(kind.spaces[0] == seen for kind in self.kinds)
        self.shape: tuple[int, ...] = (boxed and seen.shape) or (self.inputs,)
        """What a user's network is given: a `Box` that all agents have, or else a padded row."""
        self.parts = np.zeros((len(self.kinds), max(len(k.parts) for k in self.kinds)), np.int64)
        for row, kind in zip(self.parts, self.kinds, strict=True):
            row[: len(kind.parts)] = kind.parts
        self.outputs = int(abs(self.parts).sum(axis=1).max()) + 1

    def encode(self, observations: ByAgent, live: Any) -> BatchStep:
        """A step of one copy, as yet without rewards."""
        step = _opening(np.zeros((1, len(self.slots), self.inputs), np.float32))
        for kind in self.kinds:
            alike = [agent for agent in observations if self._kinds[agent] is kind]
            inputs = kind.encode([observations[agent] for agent in alike])
            step.observations[0, [self.slots[agent] for agent in alike], : kind.inputs] = inputs
        step.live[0, [self.slots[agent] for agent in live]] = True
        return step

    def decode(self, actions: Singles, agents: Any) -> ByAgent:
        return {agent: self._kinds[agent].decode(actions[0, self.slots[agent]]) for agent in agents}


class OneCopy:
    """Any environment, through its own `reset` and `step`."""

    copies = 1

    def __init__(self, env: ParallelEnv, roster: TeamSpaces) -> None:
        self._env, self._roster = env, roster

    def reset(self, starts: Sequence[Start]) -> BatchStep:
        seen = starts[0].reset(self._env)
        self._live, self._total = list(self._env.agents), 0.0
        return self._roster.encode({agent: seen[agent] for agent in self._live}, self._live)

    def step(self, actions: Singles) -> BatchStep:
        env, roster, acting = self._env, self._roster, self._live
        seen, rewards, terminations, truncations, infos = env.step(roster.decode(actions, acting))
        live = [a for a in env.agents if not (terminations.get(a) or truncations.get(a))]
        # Nothing follows an agent that is gone without a last observation.
        valued = [agent for agent in acting if agent in seen and not terminations.get(agent)]
        step = roster.encode({agent: seen[agent] for agent in (*valued, *live)}, live)
        slots = [roster.slots[agent] for agent in acting]
        step.rewards[0, slots] = [rewards.get(agent, 0) for agent in acting]
        if not np.isfinite(step.rewards).all():
            raise ValueError(f"Rewards must be finite, not {rewards!r:.200}.")
        step.terminated[0, slots] = True
        step.terminated[0, [roster.slots[agent] for agent in valued]] = False
        self._live, self._total = live, self._total + summed(rewards)
        step.scores[0] = protocols.collective_reward(env, infos, self._total)
        return step


class ManyCopies:
    """Copies that one kernel call steps together."""

    def __init__(self, env: ParallelEnv, copies: int) -> None:
        self.copies, self._batch = copies, env.batch(copies)

    @staticmethod
    def suit(env: ParallelEnv, roster: TeamSpaces) -> bool:
        seen, actions = roster.kinds[0].spaces
        floats = isinstance(seen, spaces.Box) and seen.dtype == np.float32
        return protocols.has_batch(env) and (floats or _from_zero(seen)) and _from_zero(actions)

    def reset(self, starts: Sequence[Start]) -> BatchStep:
        seeds, (agents, episode, _) = [start.seed for start in starts], starts[0]
        step = _opening(self._inputs(self._batch.reset(seeds, agents, episode=episode)))
        step.live[:] = self._batch.live
        return step

    def step(self, actions: Singles) -> BatchStep:
        step = self._batch.step(actions[..., 0].astype(np.int64))
        return BatchStep(self._inputs(step.observations), *step[1:])

    def _inputs(self, observations: Array) -> Singles:
        space = self._batch.observation_space
        if isinstance(space, spaces.Discrete):
            return np.asarray(observations[..., None] == np.arange(space.n), np.float32)
        return observations.reshape(*observations.shape[:2], -1)


def _from_zero(space: spaces.Space[Any]) -> bool:
    return isinstance(space, spaces.Discrete) and not space.start


def _opening(observations: Singles) -> BatchStep:
    shape = observations.shape[:2]
    live, terminated, truncated = np.zeros((3, *shape), bool)
    rewards = np.zeros(shape, np.float32)
    return BatchStep(observations, rewards, live, terminated, truncated, np.zeros(shape[0]))
