import copy
import pickle

import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st
from pettingzoo import ParallelEnv
from pettingzoo.test import parallel_api_test, parallel_seed_test

from isl_envs import deliver_v0, token_grid_v0
from isl_envs.grid.slots import FixedSlots

GROWING = {"max_agents": 4, "initial_agents": 1, "join_steps": [2, 4], "max_cycles": 6}


def slots(**settings):
    return FixedSlots(token_grid_v0.parallel_env(layout="clusters", size=5, **GROWING | settings))


@pytest.mark.parametrize("observation", ["cell", "features", "patch"])
def test_pettingzoo_accepts_it(observation):
    parallel_api_test(slots(observation=observation), num_cycles=6)
    parallel_seed_test(lambda: slots(observation=observation, start="random"))


def test_active_slots_match_the_grid_and_idle_ones_are_blank():
    view, grid = slots(), slots().env
    view.reset(seed=0), grid.reset(seed=0)
    generator = np.random.default_rng(0)
    for step in range(1, 7):
        actions = {agent: int(generator.integers(4)) for agent in view.agents}
        outcome = seen, rewards, ended, cut, infos = view.step(actions)
        cells, paid, *_ = grid.step({agent: actions[agent] for agent in grid.agents})
        assert all(list(part) == view.possible_agents for part in outcome)
        assert len(cells) == 1 + (step >= 2) + (step >= 4)
        for agent in view.possible_agents:
            assert view.observation_space(agent).contains(seen[agent])
            assert np.flatnonzero(seen[agent]).tolist() == (
                [cells[agent], 25] if agent in cells else []
            )
            assert infos[agent] == {"active": agent in cells}
            assert (rewards[agent], ended[agent], cut[agent]) == (
                paid.get(agent, 0),
                False,
                step == 6,
            )
    assert view.agents == []


class Duel(ParallelEnv):
    """One agent terminates on step 1, one is truncated on step 2, and one lasts to step 3."""

    def __init__(self):
        self.metadata, self.possible_agents = {}, ["dies", "leaves", "lasts", "never"]
        self.space = spaces.Tuple([spaces.Discrete(2)] * 2)

    def observation_space(self, agent):
        return self.space

    action_space = observation_space

    def reset(self, seed=None, options=None):
        self.agents = self.possible_agents[:3]
        return dict.fromkeys([*self.agents, "common"], (0, 1)), {}

    def step(self, actions):
        assert list(actions) == self.agents
        ending = self.agents.pop(0)
        terminated = {agent: agent == ending != "leaves" for agent in actions}
        truncated = {agent: agent == ending == "leaves" for agent in actions}
        return dict.fromkeys(actions, (0, 1)), dict.fromkeys(actions, 1), terminated, truncated, {}


@pytest.mark.filterwarnings("ignore:Agent was given")  # constant keys are the point
def test_a_slot_ends_as_its_agent_does():
    view = FixedSlots(Duel())
    view.reset()
    steps = [view.step(dict.fromkeys(view.possible_agents, (0, 0))) for _ in range(3)]
    seen, paid, terminated, truncated, _ = (
        [list(part.values()) for part in parts] for parts in zip(*steps, strict=True)
    )
    assert terminated == [[1, 0, 0, 0], [1, 0, 0, 0], [1, 0, 1, 1]]
    assert truncated == [[0, 0, 0, 0], [0, 1, 0, 0], [0, 1, 0, 0]]
    assert paid == [[1, 1, 1, 0], [0, 1, 1, 0], [0, 0, 1, 0]]
    np.testing.assert_array_equal(seen[1][:2], [[0] * 5, [1, 0, 0, 1, 1]])
    parallel_api_test(view)
    parallel_api_test(deliver_v0.fixed_slots_env(**GROWING, leave_steps=[3], turnover=0.2))


def test_a_copy_goes_on_identically_and_can_add_an_agent():
    view = slots(start="random", join_steps=[])
    view.reset(seed=1)
    view.add_agent()
    twins = [view, copy.deepcopy(view), pickle.loads(pickle.dumps(view))]
    seen = [twin.step(dict.fromkeys(view.agents, 1))[0] for twin in twins]
    assert seen[0]["agent_1"][-1] == 1
    np.testing.assert_equal(seen[1:], [seen[0]] * 2)


@given(st.one_of(st.none(), st.text(), st.floats(), st.integers(4), st.lists(st.integers())))
def test_bad_actions_are_refused_and_change_nothing(bad):
    view = slots()
    view.reset(seed=0)
    for actions in (bad, {"agent_0": bad}, {}, {"agent_0": 0, "stranger": 0}):
        with pytest.raises(ValueError, match="action"):
            view.step(actions)
    assert view.unwrapped.world.steps == 0


def test_other_environments_and_huge_views_are_refused():
    with pytest.raises(ValueError, match="ParallelEnv"):
        FixedSlots(token_grid_v0.env())
    with pytest.raises(ValueError, match="limit"):
        FixedSlots(token_grid_v0.parallel_env(size=500, max_agents=10_000))


def test_supersuit_carries_it_to_stable_baselines():
    supersuit, sb3 = pytest.importorskip("supersuit"), pytest.importorskip("stable_baselines3")
    rows = supersuit.pettingzoo_env_to_vec_env_v1(slots(observation="features"))
    rows = supersuit.concat_vec_envs_v1(rows, 2, base_class="stable_baselines3")
    flags = [rows.reset()[:, -1].sum()]
    flags += [rows.step(np.ones(8, int))[0][:, -1].sum() for _ in range(6)]
    assert flags == [2, 2, 4, 4, 6, 6, 2]
    assert sb3.PPO("MlpPolicy", rows, n_steps=6, batch_size=48).learn(96).num_timesteps == 96


@pytest.mark.filterwarnings("ignore:PettingZoo in TorchRL is tested")
def test_torchrl_wraps_it():
    envs = pytest.importorskip("torchrl.envs")
    env = envs.PettingZooWrapper(slots(observation="features"), return_state=True, seed=0)
    envs.check_env_specs(env)
    rollout = env.rollout(20)
    assert rollout["agent", "info", "active"].sum(dim=1).tolist() == [1, 1, 2, 2, 3, 3]
    assert rollout["next", "truncated"].flatten().tolist() == [False] * 5 + [True]
