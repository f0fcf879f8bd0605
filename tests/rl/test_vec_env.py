import copy
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

sb3 = pytest.importorskip("stable_baselines3")

from stable_baselines3.common.callbacks import EvalCallback  # noqa: E402
from stable_baselines3.common.vec_env import VecMonitor, VecNormalize  # noqa: E402

from isl_envs import deliver_v0, token_grid_v0  # noqa: E402
from isl_envs.training.rl import GridVecEnv  # noqa: E402

SMALL = {"layout": "clusters", "size": 6, "max_agents": 9, "initial_agents": 3, "max_cycles": 5}


@pytest.mark.parametrize(
    ("observation", "reward"), [("cell", "local"), ("features", "global"), ("patch", "difference")]
)
def test_each_copy_is_the_parallel_env_with_a_row_for_each_live_agent(observation, reward):
    settings = SMALL | {"observation": observation, "reward": reward, "change_every": 1}
    rows, grids = GridVecEnv(2, **settings), [token_grid_v0.parallel_env(**settings) for _ in "ab"]
    assert rows.num_envs == 6

    def joined(dicts):
        return [value for each in dicts for value in each.values()]

    seen, generator = rows.reset(), np.random.default_rng(0)
    for _ in range(2):
        np.testing.assert_array_equal(seen, joined(grid.reset()[0] for grid in grids))
        for step in range(1, 6):
            actions = generator.integers(4, size=(2, 3))
            seen, rewards, dones, infos = rows.step(actions.ravel())
            steps = [
                g.step(dict(zip(g.agents, a, strict=True)))
                for g, a in zip(grids, actions, strict=True)
            ]
            expected, paid, _, cut, told = map(joined, zip(*steps, strict=True))
            last = [info.pop("terminal_observation") for info in infos] if step == 5 else seen
            np.testing.assert_array_equal(last, expected)
            np.testing.assert_allclose(rewards, paid, rtol=1e-6)
            assert dones.tolist() == cut
            assert infos == [info | {"TimeLimit.truncated": True} if info else {} for info in told]


def test_a_tasks_rows_pass_from_leavers_to_newcomers():
    def make():
        return deliver_v0.parallel_env(
            size=5, tokens=9, max_agents=4, max_cycles=30, turnover=0.3, reward="local"
        )

    rows, grids, generator = GridVecEnv.of(make(), 2), [make(), make()], np.random.default_rng(0)
    for seed, grid in enumerate(grids):
        grid.reset(seed=seed)
        rows.streams[seed] = grid.streams[0]
    seen, earned = rows.reset().reshape(2, 4, -1), 0
    np.testing.assert_array_equal(seen, [list(grid.reset()[0].values()) for grid in grids])
    teams = [list(grid.agents) for grid in grids]
    while grids[0].agents:
        actions = generator.integers(5, size=8)
        seen, rewards, dones, infos = rows.step(actions)
        for first, team, grid in zip((0, 4), teams, grids, strict=True):
            expected, paid, _, cut, _ = grid.step(dict(zip(team, actions[first:], strict=False)))
            newcomers = [agent for agent in grid.agents if agent not in team]
            for row, agent in enumerate(team, first):
                assert (rewards[row], dones[row]) == (paid[agent], cut[agent])
                last = infos[row].get("terminal_observation", seen[row])
                np.testing.assert_array_equal(last, expected[agent])
                if cut[agent] and grid.agents:
                    team[row - first] = newcomers.pop(0)
                    np.testing.assert_array_equal(seen[row], expected[team[row - first]])
        earned += rewards.sum()
    assert infos[0]["collective_reward"] + infos[4]["collective_reward"] == earned > 0
    assert sb3.PPO("MlpPolicy", rows, n_steps=8, n_epochs=1).learn(64).num_timesteps == 64


def test_seeds_fix_the_starts_and_copies_differ():
    def starts(seed):
        rows = GridVecEnv(2, start="random", max_agents=20)
        rows.seed(seed)
        return rows.reset().reshape(2, 20).tolist()

    assert starts(0) == starts(0)
    assert len({tuple(cells) for cells in starts(0) + starts(1)}) == 4


def test_ppo_trains_twice_to_identical_weights():
    def weights(seed):
        rows = GridVecEnv(2, **SMALL, start="random", observation="features")
        model = sb3.PPO("MlpPolicy", rows, n_steps=10, batch_size=30, n_epochs=2, seed=seed)
        return model.learn(120).policy.parameters_to_vector()

    assert np.array_equal(weights(0), weights(0))
    assert not np.array_equal(weights(0), weights(1))


@pytest.mark.parametrize("observation", ["cell", "features", "patch"])
def test_monitor_normaliser_and_evaluation_see_exact_episodes(observation, tmp_path):
    def wrapped():
        rows = VecMonitor(GridVecEnv(2, **SMALL, observation=observation))
        return VecNormalize(rows, norm_obs=observation != "cell")

    evaluation = EvalCallback(wrapped(), n_eval_episodes=6, eval_freq=10, log_path=str(tmp_path))
    model = sb3.A2C("MlpPolicy", wrapped(), seed=0).learn(120, callback=evaluation)
    assert model.num_timesteps == 120  # six idle slots in each copy count for nothing
    assert [episode["l"] for episode in model.ep_info_buffer] == [5] * 24
    assert evaluation.evaluations_length == [[5] * 6] * 2


def test_dqn_bootstraps_through_the_horizon():
    model = sb3.DQN("MlpPolicy", GridVecEnv(**SMALL), buffer_size=30, train_freq=5).learn(30)
    assert model.replay_buffer.dones.sum() == 6
    assert not model.replay_buffer.sample(100).dones.any()


def test_copies_and_pickles_go_on_identically():
    rows = GridVecEnv(2, **SMALL, start="random")
    rows.reset()
    twins = [rows, copy.deepcopy(rows), pickle.loads(pickle.dumps(rows))]
    for _ in range(7):
        first, *others = (twin.step(np.arange(6) % 4) for twin in twins)
        np.testing.assert_equal(others, [first] * 2)


def test_rendering_and_attributes():
    rows = GridVecEnv(4, **SMALL, render_mode="rgb_array")
    rows.reset()
    height, width, _ = rows.get_images()[0].shape
    assert rows.render().shape == (2 * height, 2 * width, 3)
    assert "agents 3" in GridVecEnv(**SMALL, render_mode="ansi").render()
    rows.set_attr("max_cycles", 1)
    assert rows.get_attr("max_cycles", [0, 5]) == [1, 1]
    assert rows.step(np.zeros(12, int))[2].all()


def test_what_would_change_the_rows_is_refused():
    with pytest.raises(ValueError, match="join_steps"):
        GridVecEnv(join_steps=[3])
    with pytest.raises(ValueError, match="leave_steps"):
        GridVecEnv.of(deliver_v0.parallel_env(leave_steps=[3]))
    with pytest.raises(ValueError, match="would bypass"):
        GridVecEnv.of(deliver_v0.fixed_slots_env())
    with pytest.raises(ValueError, match="num_agents"):
        GridVecEnv(**SMALL).set_options({"num_agents": 4})
    with pytest.raises(ValueError, match="Did you mean 'layout'"):
        GridVecEnv(layuot="cliff")
    with pytest.raises(ValueError, match="limit"):
        GridVecEnv(10**9)


hostile = st.one_of(st.none(), st.text(), st.floats(), st.integers(max_value=-1), st.integers(4))


@given(st.one_of(hostile, st.lists(hostile, min_size=3, max_size=3), st.just([0] * 9)))
def test_bad_actions_are_refused_and_change_nothing(actions):
    rows = GridVecEnv(**SMALL)
    rows.reset()
    with pytest.raises(ValueError, match="action"):
        rows.step(actions)
    assert rows.world.steps == 0
