"""The token grid as a Stable-Baselines3 `VecEnv`."""

from typing import Any

import numpy as np
from gymnasium import spaces

from isl_envs import checks, rng
from isl_envs.arrays import Array, Floats
from isl_envs.grid import render
from isl_envs.grid.adapter import GridAdapter
from isl_envs.grid.tokens import TokenWorld
from isl_envs.grid.world import World
from isl_envs.training.rl.rows import Infos, Rows, Transition

MAX_ROWS = 2**21


class GridVecEnv(GridAdapter, Rows, world=TokenWorld):
    """A row for each live agent in each of `copies` worlds, so that all share one policy.

    It takes the arguments of the token grid. Row `copy * agents + agent` is that agent's.
    """

    def __init__(self, copies: int = 1, *, render_mode: str | None = None, **settings: Any) -> None:
        self._attach(TokenWorld.create(checks.integer("copies", copies, 1), settings), render_mode)
        self._seat(self.world.settings.first_team)

    @classmethod
    def over(cls, env: GridAdapter, agents: int) -> "GridVecEnv":
        """Step the world of an existing grid, with its first `agents`."""
        self = cls.__new__(cls)
        self.world, self._viewer, self.render_mode = env.world, env._viewer, env.render_mode
        self._seat(checks.integer("agents", agents, 1, env.world.settings.max_agents))
        return self

    def _seat(self, agents: int) -> None:
        refuse_joins(self.world)
        rows = checks.integer("copies × agents", self.world.copies * agents, 1, MAX_ROWS)
        Rows.__init__(
            self, rows, self.world.observation_space, spaces.Discrete(len(self.world.actions))
        )
        self.agents_per_copy = agents
        self._seed: np.random.SeedSequence | None = None

    def seed(self, seed: int | None = None) -> list[int | None]:
        """Seed the next reset. The copies get streams that no neighbouring seed shares."""
        self._seed = rng.branch(checks.seed("seed", seed), "copies")
        return [seed] * self.num_envs

    def set_options(self, options: Any = None) -> None:
        """Options of the next reset, which hold for all rows."""
        if not isinstance(options, dict | None):
            raise checks.WrongType(f"options must be one dict for all rows, not {options!r}.")
        if (options or {}).get("num_agents", self.agents_per_copy) != self.agents_per_copy:
            raise ValueError(
                f"This VecEnv has rows for {self.agents_per_copy} agents, so num_agents cannot "
                "change. To grow, use train(env, PPO(), schedule=...)."
            )
        self._options = [dict(options or {})]

    def reset(self) -> Array:
        world = self.world
        seeds = None if self._seed is None else self._seed.generate_state(world.copies).tolist()
        world.reset(seeds, self._options[0] | {"num_agents": self.agents_per_copy})
        self._seed, self._options = None, [{}]
        return self._observe()

    def step_wait(self) -> Transition:
        world, rows, agents = self.world, self.num_envs, self.agents_per_copy
        actions = np.asarray(self._actions)
        if actions.shape != (rows,):
            raise ValueError(f"actions must have the shape {(rows,)}, not {actions.shape}.")
        world.step(actions.reshape(-1, agents), agents)
        rewards = world.rewards[:, :agents].astype(np.float32).ravel()
        observations = self._observe()
        if world.running:
            return observations, rewards, np.zeros(rows, bool), [{} for _ in range(rows)]
        infos = last_infos(observations, world.collected().repeat(agents))
        world.reset(None, None)
        return self._observe(), rewards, np.ones(rows, bool), infos

    def render(self, mode: str | None = None) -> Any:
        return Rows.render(self, mode) if self.render_mode == "rgb_array" else super().render()

    def get_images(self) -> list[Array]:
        """A picture of each copy."""
        return [render.picture(self.world.scene(copy)) for copy in range(self.world.copies)]

    def _observe(self) -> Array:
        self._show()
        seen = self.world.observe(self.agents_per_copy)
        return seen.reshape(self.num_envs, *seen.shape[2:])


def refuse_joins(world: World) -> None:
    if world.settings.join_steps or world.settings.loses_agents:
        raise ValueError(
            "Stable-Baselines3 needs the same rows throughout an episode, so join_steps must be "
            "empty. A schedule grows the population between episodes."
        )


def last_infos(observations: Array, collected: Floats) -> Infos:
    return [
        {"terminal_observation": seen, "TimeLimit.truncated": True, "collective_reward": total}
        for seen, total in zip(observations, collected.tolist(), strict=True)
    ]
