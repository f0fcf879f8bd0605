"""The grids' fused form."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from isl_envs.arrays import Array, Bools
from isl_envs.grid.kernels import ACTIONS
from isl_envs.grid.world import World
from isl_envs.protocols import BatchStep


class GridBatch:
    """A `protocols.Batch` over a world."""

    def __init__(self, world: World) -> None:
        self.world, self.copies = world, world.copies
        self.observation_space = world.observation_space
        self.action_space: spaces.Space[Any] = spaces.Discrete(ACTIONS)
        self.streams = world.grid.streams
        self._slots = self.slots(world.population)

    @property
    def live(self) -> Bools:
        return self._present() & self.running

    @property
    def running(self) -> bool:
        return self.world.running

    def slots(self, num_agents: int) -> int:
        settings = self.world.settings
        return min(num_agents + len(settings.join_steps), settings.max_agents)

    def reset(
        self,
        seeds: Sequence[int] | Array | None = None,
        num_agents: int | None = None,
        *,
        episode: int | None = None,
        out: Array | None = None,
    ) -> Array:
        given = {"num_agents": num_agents, "episode": episode}
        options = {name: value for name, value in given.items() if value is not None}
        self.world.reset(None if seeds is None else list(seeds), options)
        self._slots = self.slots(self.world.population)
        return self._observe(out)

    def step(self, actions: Array, out: Array | None = None) -> BatchStep:
        world = self.world
        world.step(actions[:, : world.live])
        rewards = world.grid.rewards[:, : self._slots].astype(np.float32)
        live = self.live
        ended = np.zeros_like(live), self._present() & ~live
        return BatchStep(self._observe(out), rewards, live, *ended, world.collected())

    def _present(self) -> Bools:
        return np.tile(np.arange(self._slots) < self.world.live, (self.copies, 1))

    def _observe(self, out: Array | None) -> Array:
        seen = self.world.observe(self._slots)
        if out is None:
            return seen
        out[:] = seen
        return out
