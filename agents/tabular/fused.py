"""Q-learners on the token grid in one compiled loop, over the kernels that `step` uses."""

from typing import TYPE_CHECKING, Any

import numpy as np

from isl_envs import protocols
from isl_envs.agents.tabular.kernels import Tables, Turn, choose, update
from isl_envs.agents.tabular.model import Model, follow_plans, record
from isl_envs.agents.team import Episodes
from isl_envs.arrays import Floats
from isl_envs.grid import kernels as rules
from isl_envs.grid.kernels import ACTIONS, LIVE, Grid
from isl_envs.jit import kernel

if TYPE_CHECKING:
    from isl_envs.agents.tabular.learners import QLearners


def can_fuse(env: Any) -> bool:
    ours = protocols.has_batch(env) and env.metadata.get("name") == "token_grid_v0"
    return ours and not env.world.settings.loses_agents


class FusedEpisodes(Episodes):
    fused = True
    learner: "QLearners"

    @property
    def round_steps(self) -> int:
        world = self.env.world
        agents = min(self.size + len(world.grid.join_steps), len(self.env.possible_agents))
        return int(agents * world.horizon)

    def advance(self, rounds: int) -> Floats:
        learner, world, size = self.learner, self.env.world, self.size
        rounds = min(rounds, world.prepare(size, self.round))
        rules.reset(world.grid, size)
        model = learner.begin_round(learner.turn.members[:size], world.grid.cells[0, :size])
        if model:  # plans are made between rounds
            rounds = 1
        rows = np.empty((rounds, 3))
        epsilons = learner.exploration(self.round, rounds)
        _play(world.grid, world.horizon, learner.tables, learner.turn, model, epsilons, rows)

        learner.end_round(world.horizon)
        rows[:, 2] += learner.state["agent_steps"]
        learner.state["agent_steps"][()] = rows[-1, 2]
        world.episode = self.round = self.round + rounds
        self.env.agents = []
        return rows


@kernel(allocates=False)
def _play(
    grid: Grid,
    horizon: int,
    tables: Tables,
    turn: Turn,
    model: Model | None,
    epsilons: Floats,
    rows: Floats,
) -> None:
    """Play a round for each row, from a grid that has just been reset."""
    size, cells, rewards = grid.clock[LIVE], grid.cells[0], grid.rewards[0]
    actions, agent_steps = turn.actions.reshape(1, -1), 0
    for round_ in range(len(rows)):
        if round_:
            rules.reset(grid, size)
            for member in range(len(tables.returns)):
                tables.returns[member] = 0.0
        for step in range(horizon):
            live = grid.clock[LIVE]
            for agent in range(live):
                turn.states[agent] = cells[agent]
            choose(tables, turn, live, ACTIONS, epsilons[round_])
            if model is not None:
                follow_plans(model, turn, live, step, True, tables.stream)
            rules.step(grid, actions, horizon)
            update(tables, turn, live, ACTIONS, rewards, cells, None)
            if model is not None:
                record(model, turn, live, rewards, cells)
            agent_steps += live
        rules.collected(grid, rows[round_, :1])
        rows[round_, 1], rows[round_, 2] = size, agent_steps
