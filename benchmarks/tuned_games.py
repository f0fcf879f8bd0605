"""`QLearners.tuned()` with and without planning, in games that are unlike the token grid."""

import numpy as np
from gymnasium import spaces
from gymnasium.wrappers import TransformObservation
from lbforaging.foraging import ForagingEnv
from pettingzoo import ParallelEnv
from pettingzoo.utils.wrappers import (
    DelayObservationParallelV1,
    FrameSkipParallelV1,
    StickyActionParallelV1,
)
from scipy import stats
from supersuit import reward_lambda_v0

from isl_envs import as_parallel, token_grid_v0
from isl_envs.agents import QLearners
from isl_envs.training import train

MOVES = (-1, 0), (1, 0), (0, -1), (0, 1)


class Board(ParallelEnv):
    """Agents walk from a corner of a 4 × 4 board, whose cells are numbered row by row.

    `tokens` pay once. `pay(cell, crowd, random)` pays each agent on each step. `ends` terminate.
    """

    def __init__(self, tokens=(), pay=None, ends=(), agents=3, slip=0.0, steps=12):
        self.tokens, self.pay, self.ends, self.slip, self.steps = tokens, pay, ends, slip, steps
        self.possible_agents, self.metadata = list(range(agents)), {}

    def observation_space(self, agent):
        return spaces.Discrete(16)

    def action_space(self, agent):
        return spaces.Discrete(4)

    def reset(self, seed=None, options=None):
        if seed is not None:
            self.random = np.random.default_rng(seed)
        self.agents, self.left, self.time = self.possible_agents[:], dict(self.tokens), 0
        self.cells = dict.fromkeys(self.agents, 0)
        return self.cells, {agent: {} for agent in self.agents}

    def step(self, actions):
        self.time += 1
        self.cells = cells = {a: self._moved(self.cells[a], actions[a]) for a in self.agents}
        places, rewards = list(cells.values()), {}
        for agent, cell in cells.items():
            crowd = places.count(cell)
            wage = self.pay(cell, crowd, self.random) if self.pay else 0
            rewards[agent] = self.left.get(cell, 0) / crowd + wage
        self.left = {cell: value for cell, value in self.left.items() if cell not in places}
        ended = {agent: cell in self.ends for agent, cell in cells.items()}
        cut = dict.fromkeys(cells, self.time == self.steps)
        self.agents = [agent for agent in cells if not (ended[agent] or cut[agent])]
        return cells, rewards, ended, cut, {agent: {} for agent in cells}

    def _moved(self, cell, action):
        slips = self.slip and self.random.random() < self.slip
        down, right = MOVES[self.random.integers(4) if slips else action]
        return 4 * min(max(cell // 4 + down, 0), 3) + min(max(cell % 4 + right, 0), 3)


def wages(table):
    return lambda cell, crowd, random: table.get(cell, 0)


def lottery(place, prize):
    return lambda cell, crowd, random: prize * (cell == place and random.random() < 0.5)


def stag(place, hunters):
    return lambda cell, crowd, random: float(cell == place and crowd >= hunters)


def foraging():
    """Two agents must load one food together. Each sees the food and itself."""
    game = ForagingEnv(2, 1, 1, 1, None, (4, 4), 1, 4, 25, force_coop=True)
    space = spaces.Tuple([spaces.MultiDiscrete([5] * 4, start=[-1] * 4)] * 2)
    return as_parallel(
        TransformObservation(game, lambda seen: [o[[0, 1, 3, 4]].astype(int) for o in seen], space)
    )


def grid(**settings):
    small = {"layout": "clusters", "size": 8, "max_agents": 4, "max_cycles": 16}
    return token_grid_v0.parallel_env(**small | settings)


TOKENS = {2: 0.2, 8: 0.2, 15: 0.3}
GAMES = {
    "tokens alone": lambda: Board(TOKENS),
    "foraging together": foraging,
    "a goal that pays each": lambda: Board(pay=wages({3: 1, 8: 0.2, 5: 0.1}), ends={3, 8, 5}),
    "one move": lambda: Board(pay=wages({1: 1, 4: 0.1}), steps=1),
    "a cost for each step": lambda: Board(pay=lambda *_: -1, ends={10}),
    "a lottery": lambda: Board(pay=lambda *a: lottery(4, 9)(*a) + (a[0] == 1), agents=1, steps=1),
    "a meeting": lambda: Board(pay=stag(5, 3)),
    "slippery ice with holes": lambda: Board(
        {15: 1}, ends={5, 7, 11, 12, 15}, agents=1, slip=0.4, steps=30
    ),
    "tokens, and a wage": lambda: Board(TOKENS, wages({5: 0.1})),
    "tokens, and a goal that pays each": lambda: Board(TOKENS, wages({6: 1}), ends={6}),
    "tokens, and a meeting": lambda: Board(TOKENS, stag(5, 2)),
    "tokens, and a meeting of all": lambda: Board(TOKENS, stag(1, 3)),
    "tokens, and a lottery": lambda: Board(TOKENS, lottery(5, 9), ends={5}, agents=1),
    "tokens on ice with holes": lambda: Board(TOKENS, ends={5, 7, 11, 12}, slip=0.4, steps=30),
    "tokens, and costly holes": lambda: Board(TOKENS, wages({5: -1, 7: -1}), {5, 7}, slip=0.3),
    "the grid, with noise": lambda: noisy(grid()),
    "the grid, with sticky actions": lambda: StickyActionParallelV1(grid(), 0.4),
    "the grid, seen late": lambda: DelayObservationParallelV1(grid(), 1),
    "the grid, skipping frames": lambda: FrameSkipParallelV1(grid(), 2),
    "the grid, global rewards": lambda: grid(reward="global"),
    "the grid, difference rewards": lambda: grid(reward="difference"),
}


def noisy(env):
    random = np.random.default_rng(0)
    return reward_lambda_v0(env, lambda reward: reward + random.normal(0, 0.002))


def ending(game, planning, seeds, rounds):
    """Over runs, the reward in the last fifth of the rounds, and how many still planned."""
    learner = QLearners.tuned(planning=planning)
    results = [train(GAMES[game](), learner, rounds=rounds, seed=seed) for seed in seeds]
    rewards = [result.history["reward"][-rounds // 5 :].mean() for result in results]
    mean = f"{np.mean(rewards):.2f} ± {stats.sem(rewards):.2f}"
    return mean, sum(result.metrics.get("planning", 0) for result in results)


def rows(seeds=range(8)):  # the rules for planning were chosen on seeds from 1,000 on
    for game in GAMES:
        (tables, _), (tuned, planned) = (ending(game, p, seeds, 500) for p in (False, True))
        yield game, tables, tuned, f"{planned} of {len(seeds)}"


if __name__ == "__main__":
    from timing import print_table

    header = ["Game", "Tables alone", "Tuned", "Runs still planning"]
    print_table("The reward in the last 100 of 500 rounds", header, rows())
