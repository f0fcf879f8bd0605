"""The token grid as a PettingZoo `ParallelEnv`."""

import copy
import operator
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded
from pettingzoo import ParallelEnv

from isl_envs import checks, rng
from isl_envs.grid.adapter import GridAdapter
from isl_envs.grid.batch import GridBatch
from isl_envs.grid.kernels import ACTIONS
from isl_envs.grid.render import METADATA
from isl_envs.grid.world import ALLOWED_ACTIONS

ByAgent = dict[str, Any]

_MOVES = bytes(range(ACTIONS))


class TokenGrid(GridAdapter, ParallelEnv):  # type: ignore[misc]
    """Agents collect tokens on a grid, and more agents can join at any time."""

    metadata = METADATA | {"name": "token_grid_v0", "is_parallelizable": True, "can_grow": True}
    agents: list[str]

    def __init__(self, *, render_mode: str | None = None, **settings: Any) -> None:
        super().__init__(1, render_mode, settings)
        self.possible_agents = [f"agent_{i}" for i in range(self.world.settings.max_agents)]
        self.metadata = self.metadata | {
            "shared_reward": self.world.settings.reward == "global",
            "layout_changes": self.world.settings.change_every is not None,
        }
        self._call_roll()
        self._roster = frozenset(self.possible_agents)
        self._seed: int | None = None
        # Spaces are made on demand: seeding thousands would cost more than an episode.
        self._action_spaces: ByAgent = {}
        self._observation_spaces: ByAgent = {}

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        if agent not in self._observation_spaces:
            self._observation_spaces[self._known(agent)] = copy.copy(self.world.observation_space)
        space: spaces.Space[Any] = self._observation_spaces[agent]
        return space

    def action_space(self, agent: str) -> spaces.Space[Any]:
        if agent not in self._action_spaces:
            self._action_spaces[self._known(agent)] = spaces.Discrete(ACTIONS)
            self._seed_actions(agent)
        space: spaces.Space[Any] = self._action_spaces[agent]
        return space

    def add_agent(self) -> str:
        """Admit the next agent of the roster, and return its name.

        During an episode it joins at the end of the next step; otherwise at the next reset. It
        stays for later episodes, until a reset is given a seed or `num_agents`.
        """
        return self.possible_agents[self.world.add_agent()]

    def batch(self, copies: int) -> GridBatch:
        """New copies of this environment, as it is set now, that are stepped as arrays."""
        return GridBatch(self.world.spawn(copies))

    def snapshot(self) -> Any:
        return copy.deepcopy((vars(self.world), self.agents, self._seed, self._action_spaces))

    def restore(self, snapshot: Any) -> None:
        world, agents, self._seed, self._action_spaces = copy.deepcopy(snapshot)
        vars(self.world).update(world)
        self._call_roll()
        self.agents = agents

    def reset(
        self, seed: int | None = None, options: Mapping[str, Any] | None = None
    ) -> tuple[ByAgent, ByAgent]:
        self.world.reset(checks.seed("seed", seed), options)
        if seed is not None:
            self._seed = int(seed)
            for agent in self._action_spaces:
                self._seed_actions(agent)
        self._call_roll()
        self._show()
        return self._observations(), {agent: {} for agent in self._flags}

    def step(
        self, actions: Mapping[str, Any]
    ) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        world = self.world
        if not world.running:
            raise ResetNeeded("No episode is running: call reset() before step().")
        world.step(self._in_order(actions))
        if world.live > len(self._flags):
            self._call_roll()
        self._show()

        flags = self._flags
        rewards = self._by_agent(world.grid.rewards[0, : len(flags)].tolist())
        if world.running:
            return self._observations(), rewards, flags.copy(), flags.copy(), {a: {} for a in flags}
        self.agents = []
        collected = float(world.collected()[0])
        infos = {agent: {"collective_reward": collected} for agent in flags}
        return self._observations(), rewards, flags.copy(), dict.fromkeys(flags, True), infos

    def _call_roll(self) -> None:
        self.agents = self.possible_agents[: self.world.live]
        self._flags = dict.fromkeys(self.agents, False)
        # The spare key makes the getter return a tuple even for a lone agent.
        self._pick = operator.itemgetter(*self.agents, *self.agents[:1])

    def _observations(self) -> ByAgent:
        seen = self.world.observe(len(self._flags))[0]
        return self._by_agent(seen.flat if seen.ndim == 1 else seen)

    def _by_agent(self, values: Iterable[Any]) -> ByAgent:
        filled: ByAgent = self._flags.copy()  # quicker than a new dict, which has to grow
        filled.update(zip(self._flags, values, strict=False))
        return filled

    def _in_order(self, actions: Mapping[str, Any]) -> Any:
        """The live agents' actions as an array. `bytes` is quick, and takes only integers."""
        try:
            packed = bytes(self._pick(actions))[:-1]
            if len(actions) == len(packed) and not packed.lstrip(_MOVES):
                return np.frombuffer(packed, np.uint8)[None]
        except (AttributeError, LookupError, TypeError, ValueError):
            pass
        if not isinstance(actions, Mapping):
            raise checks.WrongType(
                f"actions must be a dict by agent, not {type(actions).__name__}."
            )
        for agent in self._flags:
            if agent not in actions:
                raise ValueError(f"The action of {agent} is missing; every live agent needs one.")
            check_action(agent, actions[agent])
        stranger = next(agent for agent in actions if agent not in self._flags)
        raise ValueError(f"There is an action for {stranger!r}, which is not a live agent.")

    def _known(self, agent: str) -> str:
        if agent not in self._roster:
            raise KeyError(f"{agent!r} is not one of agent_0 to {self.possible_agents[-1]}.")
        return agent

    def _seed_actions(self, agent: str) -> None:
        if self._seed is not None:
            self._action_spaces[agent].seed(rng.as_int(rng.branch(self._seed, agent)))


def check_action(agent: str, action: Any) -> None:
    try:
        if 0 <= operator.index(action) < ACTIONS:
            return
    except TypeError:
        pass
    raise ValueError(f"The action of {agent} must be {ALLOWED_ACTIONS}, not {action!r}.")
