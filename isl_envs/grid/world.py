"""The owner of the grid's arrays. It checks what reaches the kernels; adapters only reshape."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded

from isl_envs import checks, rng
from isl_envs.arrays import Array, Floats
from isl_envs.grid import kernels, layouts, observations
from isl_envs.grid.kernels import LIVE, QUEUED, STEP
from isl_envs.grid.settings import MAX_CYCLES, REWARDS, Settings

ALLOWED_ACTIONS = "an integer from 0 to 3 (up, down, left, right)"


class World:
    """`copies` of the token grid that advance in step, as arrays of [copy, agent, ...]."""

    def __init__(self, copies: int, arguments: Mapping[str, Any]) -> None:
        self.settings = settings = checks.build(Settings, arguments, "The token grid")
        self._arguments = dict(arguments)
        self.copies = checks.integer("num_envs", copies, 1)
        cells, roster = math.prod(settings.shape), settings.max_agents
        self.observation_space = observations.space(settings.observation, cells, settings.view)
        per_agent = 32 + 12 * math.prod(self.observation_space.shape or ())
        checks.fits_in_memory(
            f"{copies:,} grids of size {settings.shape} with max_agents={roster:,}",
            copies * (8 * cells + roster * per_agent),
        )
        self.state_space = spaces.Box(0, 1, (*settings.shape, 2), np.float32)
        self.horizon = settings.max_cycles
        self.population = settings.initial_agents
        """How many agents start the next episode."""
        self.episode = 0
        """The number of the next episode."""
        self.running = False

        self.grid = kernels.Grid(
            moves=_moves(settings.shape),
            values=np.zeros(cells),
            starts=settings.starts,
            join_steps=settings.join_steps,
            reward=REWARDS.index(settings.reward),
            clock=np.zeros(3, np.int64),
            streams=np.random.default_rng().integers(2**63, size=(copies, 1), dtype=np.uint64),
            cells=np.zeros((copies, roster), np.uint32),
            arrivals=np.zeros((copies, cells), np.int32),
            owners=np.zeros((copies, cells), np.int32),
            finders=np.zeros(roster, np.uint32),
            rewards=np.zeros((copies, roster)),
            gains=np.zeros(copies),
        )
        self.grid.clock[LIVE] = self.population
        self.grid.cells[:, : len(settings.starts)] = settings.starts
        places = np.indices(settings.shape).reshape(2, -1).T
        self._places = (places / np.maximum(places[-1], 1)).astype(np.float32, order="C")
        self._crowd = np.zeros(cells, np.int32)
        self._phase = 0
        self._next_tokens: Floats | None = None
        self._lay(settings.tokens(0))

    @property
    def live(self) -> int:
        return int(self.grid.clock.item(LIVE))

    @property
    def steps(self) -> int:
        return int(self.grid.clock.item(STEP))

    @property
    def token_values(self) -> Floats:
        """The layout, read-only. A new one that is assigned holds from the next episode on."""
        values = self.grid.values if self._next_tokens is None else self._next_tokens
        layout: Floats = values.reshape(self.settings.shape).copy()
        layout.flags.writeable = False
        return layout

    @token_values.setter
    def token_values(self, layout: Any) -> None:
        stack = layouts.from_user("token_values", layout)
        if stack.shape != (1, *self.settings.shape):
            raise ValueError(f"token_values must keep the shape {self.settings.shape}.")
        self._next_tokens = stack[0]

    def spawn(self, copies: int) -> "World":
        other = World(copies, self._arguments)
        other.horizon, other.population, other.episode = self.horizon, self.population, self.episode
        other._phase, other._next_tokens = self._phase, self._next_tokens
        other._lay(self.grid.values)
        return other

    def set_horizon(self, max_cycles: int) -> None:
        self.horizon = checks.integer("max_cycles", max_cycles, 1, MAX_CYCLES)

    def reset(self, seed: int | Sequence[int] | None, options: Mapping[str, Any] | None) -> None:
        """Start an episode. A seed also forgets earlier joins and episodes."""
        if not isinstance(options, Mapping | None):
            raise checks.WrongType(f"options must be a dict, not {options!r}.")
        options = options or {}
        streams = None if seed is None else self._streams(seed)
        agents = self.population if seed is None else self.settings.initial_agents
        agents = options.get("num_agents", agents)
        episode = options.get("episode", self.episode if seed is None else 0)
        self.prepare(
            checks.integer("num_agents", agents, 1, self.settings.max_agents),
            checks.integer("episode", episode),
        )
        if streams is not None:
            self.grid.streams[:] = streams
        kernels.reset(self.grid, self.population)
        self.episode += 1
        self.running = True

    def prepare(self, agents: int, episode: int) -> int:
        """Lay an episode's tokens, and return for how many episodes they will stay."""
        self.population, self.episode, self.running = agents, episode, False
        period = self.settings.change_every or checks.MAX_INTEGER
        if episode // period != self._phase:
            self._phase = episode // period
            self._lay(self.settings.tokens(self._phase))
        if self._next_tokens is not None:
            self._lay(self._next_tokens)
            self._next_tokens = None
        return period - episode % period

    def step(self, actions: Any) -> None:
        """Apply [copy, agent] actions, for the live agents or for the whole roster."""
        if not self.running:
            raise ResetNeeded("No episode is running: call reset() before step().")
        try:
            actions = np.asarray(actions)
        except ValueError:
            raise ValueError("actions must be an array, with rows of equal length.") from None
        if actions.shape != self.grid.cells.shape and actions.shape != (self.copies, self.live):
            raise ValueError(
                f"actions must have the shape {self.grid.cells.shape} (copies, agents), "
                f"not {actions.shape}."
            )
        if actions.dtype.kind not in "iu":
            raise checks.WrongType(f"Each action must be {ALLOWED_ACTIONS}, not {actions.dtype}.")
        if not kernels.checked_step(self.grid, actions.astype(np.int64, "C"), self.horizon):
            bad = next(a for a in actions[:, : self.live].flat if not 0 <= a < kernels.ACTIONS)
            raise ValueError(f"Each action must be {ALLOWED_ACTIONS}, not {bad}.")
        self.running = self.steps < self.horizon

    def add_agent(self) -> int:
        """Queue a join, and return the newcomer's place in the roster."""
        newcomer = self.live + int(self.grid.clock[QUEUED]) if self.running else self.population
        if newcomer >= self.settings.max_agents:
            raise ValueError(f"No agent can join: all max_agents={newcomer} have joined.")
        self.grid.clock[QUEUED] += self.running
        self.population += 1
        return newcomer

    def observe(self, slots: int) -> Array:
        """New observations of the first `slots` agents, at least the live ones.

        An absent agent is in the cell one past the last, or sees zeros.
        """
        grid, kind = self.grid, self.settings.observation
        if kind == "cell":
            cells = grid.cells[:, :slots].astype(np.int64)
            cells[:, self.live :] = len(grid.values)
            return cells
        out = np.zeros((self.copies, slots, *(self.observation_space.shape or ())), np.float32)
        if kind == "features":
            observations.features(grid, self._places, self.horizon, out)
        else:
            observations.patches(grid, self.settings.shape[1], self.top_value, self._crowd, out)
        return out

    def collected(self) -> Floats:
        """[copy]: the collective reward of the episode so far."""
        totals = np.empty(self.copies)
        kernels.collected(self.grid, totals)
        return totals

    def board(self, copy: int = 0) -> tuple[Floats, Array]:
        """[row, column]: the tokens left, as shares of the largest, and the agents in each cell."""
        grid, shape = self.grid, self.settings.shape
        tokens = grid.values / self.top_value * (grid.arrivals[copy] == 0)
        crowd = np.bincount(grid.cells[copy, : self.live], minlength=len(tokens))
        return tokens.reshape(shape), crowd.reshape(shape)

    def state(self) -> Array:
        tokens, crowd = self.board()
        return np.stack([tokens, crowd / self.settings.max_agents], axis=-1, dtype=np.float32)

    def _lay(self, tokens: Floats) -> None:
        self.grid.values[:] = tokens.ravel()
        self.top_value = max(float(tokens.max()), 1e-300)

    def _streams(self, seed: Any) -> Array:
        if not isinstance(seed, list | tuple):
            # Gymnasium's convention, by which a copy matches a single environment.
            first = checks.integer("seed", seed, 0, 2**128)
            seed = range(first, first + self.copies)
        if len(seed) != self.copies:
            raise ValueError(f"seed must be one integer or a list of {self.copies}.")
        seeds = [checks.seed("seed", each) for each in seed]
        if len(self.grid.starts):  # nothing else is random
            return self.grid.streams
        return np.array([rng.new_stream(rng.branch(each, "starts")) for each in seeds])


def _moves(shape: tuple[int, ...]) -> Array:
    """[cell, action]: the neighbouring cell, or the same one at a wall."""
    padded = np.pad(np.arange(math.prod(shape), dtype=np.uint32).reshape(shape), 1, "edge")
    neighbours = padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]
    return np.stack(neighbours, axis=-1).reshape(-1, kernels.ACTIONS)
