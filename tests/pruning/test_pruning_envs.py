import copy
import os
import pickle
import subprocess
import sys
import threading
import types
from http.client import IncompleteRead
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_iris

from isl_envs import checks
from isl_envs.scoring import SelfScoring

IDS = ["isl/Pruning-v0", "isl/StepwisePruning-v0"]
HOSTILE = st.one_of(
    st.none(), st.booleans(), st.integers(), st.floats(), st.text(max_size=4),
    st.lists(st.integers(-2, 5), max_size=3), st.just(10**30),
)  # fmt: skip


def play(env, steps=8):
    env.action_space.seed(steps)
    seen = []
    for _ in range(steps):
        observation, reward, terminated, truncated, _ = env.step(env.action_space.sample())
        seen.append((observation, reward))
        if terminated or truncated:
            env.reset()
    return seen


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("env_id", IDS)
def test_both_checkers_pass_without_warnings(env_id):
    check_env(gym.make(env_id, hidden=3).unwrapped, skip_render_check=True)
    checker = pytest.importorskip("stable_baselines3.common.env_checker")
    checker.check_env(gym.make(env_id, hidden=3, render_mode="rgb_array"), skip_render_check=False)


@pytest.mark.parametrize("env_id", IDS)
def test_copies_and_pickles_go_on_identically(env_id):
    env = gym.make(env_id, data="wine", hidden=(6, 4))
    env.reset(seed=0)
    play(env, 2)
    twins = [copy.deepcopy(env), pickle.loads(pickle.dumps(env))]
    expected = play(env, 30)
    for twin in twins:
        np.testing.assert_equal(play(twin, 30), expected)
        assert twin.unwrapped.metrics() == env.unwrapped.metrics()


@pytest.mark.parametrize("env_id", IDS)
def test_test_rows_reach_no_observation_or_reward(env_id):
    x, y = load_iris(return_X_y=True)
    x = x + np.arange(150)[:, None] * 1e-6  # no two rows alike
    honest = gym.make(env_id, data=(x, y))
    held_out = np.isin(x[:, 0], honest.unwrapped.split.test_columns["x0"])
    spoilt = gym.make(env_id, data=(np.where(held_out[:, None], 99.0, x), y))
    assert np.bincount(y[held_out]).tolist() == [15, 15, 15]
    np.testing.assert_equal(*([env.reset(seed=0), play(env)] for env in (honest, spoilt)))
    assert honest.unwrapped.metrics()["test_score"] != spoilt.unwrapped.metrics()["test_score"]


def test_reward_is_minus_the_risk_and_the_budget_truncates():
    env = gym.make(IDS[0], budget=3)
    env.reset()
    action = np.r_[np.zeros(163), np.ones(35), np.zeros(105)]  # a third for each class
    _, reward, terminated, truncated, info = env.step(action)
    assert (info["connections"], terminated, truncated) == (35, False, False)
    assert info["error"] == pytest.approx(1)
    assert reward == pytest.approx(-(0.7 * 1 + 0.3 * 35 / 140))
    assert [env.step(action)[3] for _ in range(2)] == [False, True]
    with pytest.raises(gym.error.ResetNeeded):
        env.step(action)


def test_the_answer_is_the_candidate_of_lowest_risk_and_keeps_its_precision():
    env = gym.make(IDS[0], weight_range=3.0)
    env.reset()
    actions = np.random.default_rng(0).uniform(-1, 1, (20, 303))
    rewards = [env.step(action)[1] for action in actions]
    best = actions[np.argmax(rewards)]
    kept = np.r_[best[163:] > 0, np.ones(23)]
    np.testing.assert_array_equal(env.unwrapped.weights, 3 * best[:163] * kept)
    assert env.unwrapped.metrics()["risk"] == pytest.approx(-max(rewards))


def test_stepwise_rewards_add_up_to_the_fall_in_risk():
    env = gym.make(IDS[1], hidden=4).unwrapped
    _, first = env.reset(seed=0)
    assert first["error"] < 0.1
    _, total, terminated, _, info = env.step(28)  # the first unit
    assert (info["connections"], env.action_masks()[28]) == (21, False)
    assert env.step(28)[1] == 0
    while not terminated:
        _, reward, terminated, _, info = env.step(env.action_masks().argmax())
        total += reward
    assert total == pytest.approx(first["risk"] - info["risk"])
    assert info["connections"] == 0
    assert np.flatnonzero(env.action_masks()).tolist() == [env.stop_action]


def test_stepwise_stops_when_asked_and_truncates():
    env = gym.make(IDS[1], hidden=4, max_steps=2).unwrapped
    env.reset(seed=0)
    assert env.step(env.stop_action)[1:4] == (0, True, False)
    env.reset(seed=0)
    assert [env.step(0)[3] for _ in range(2)] == [False, True]


def test_masks_work_in_subprocess_workers():
    vectors = pytest.importorskip("stable_baselines3.common.vec_env")
    venv = vectors.SubprocVecEnv([lambda: gym.make(f"isl_envs:{IDS[1]}", hidden=2)], "fork")
    venv.reset()
    venv.step([0])
    assert venv.env_method("action_masks")[0].tolist() == [False] + [True] * 16
    venv.close()


def test_a_frame_shows_what_was_cut():
    env = gym.make(IDS[1], render_mode="rgb_array")
    env.reset(seed=0)
    dense = env.render()
    for unit in range(140, 158):
        env.step(unit)
    assert dense.shape == (400, 640, 3)
    assert (env.render() < 250).sum() < (dense < 250).sum() / 2


@pytest.mark.parametrize(("data", "inputs", "rows"), [("solar1", 12, 209), ("solar2", 3, 218)])
def test_sunspots_train_up_to_1920_and_test_on_the_next_59_years(data, inputs, rows):
    env = gym.make(IDS[0], data=data).unwrapped
    assert env.task.inputs.shape == (inputs, rows)
    assert env.split.test_target.shape == (59,)
    assert env.split.test_target[0] == pytest.approx(26.1 / 191.2)


@pytest.mark.skipif(
    not Path(os.environ.get("ISL_DATA_DIR", "/-"), "servo.csv").exists(), reason="no Servo"
)
def test_servo_has_twelve_inputs():
    assert gym.make(IDS[0], data="servo", hidden=8).unwrapped.task.layout.connections == 104


def test_servo_is_fetched_once_and_is_unavailable_offline(tmp_path, monkeypatch):
    def offline(id):
        raise ConnectionError("Error connecting to server")

    table = pd.DataFrame({"motor": [*"ABC"] * 10, "pgain": [3, 4] * 15, "class": np.arange(30) / 7})
    fetched = {87: types.SimpleNamespace(data=types.SimpleNamespace(original=table))}
    monkeypatch.delenv("ISL_DATA_DIR", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr("ucimlrepo.fetch_ucirepo", offline)
    with pytest.raises(checks.Unavailable, match="ISL_DATA_DIR"):
        gym.make(IDS[0], data="servo")
    monkeypatch.setattr("ucimlrepo.fetch_ucirepo", lambda id: fetched.pop(id))
    for _ in range(2):
        assert gym.make(IDS[0], data="servo").unwrapped.task.inputs.shape == (4, 21)


@pytest.mark.parametrize("fault", ["no answer", "IncompleteRead", "cut short"])
def test_a_broken_download_is_skipped_in_time_with_its_reason(fault, tmp_path, monkeypatch):
    def fetch(id):
        if fault == "IncompleteRead":
            raise IncompleteRead(b"motor,scr")
        if fault == "no answer":
            released.wait()
        data = types.SimpleNamespace(original=pd.DataFrame({"class": np.arange(90) / 7}))
        return types.SimpleNamespace(data=data, metadata={"num_instances": 167})

    released = threading.Event()
    monkeypatch.delenv("ISL_DATA_DIR", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr("ucimlrepo.fetch_ucirepo", fetch)
    if fault == "no answer":
        monkeypatch.setattr("isl_envs.pruning.datasets._DOWNLOAD_SECONDS", 0.05)
    with pytest.raises(checks.Unavailable, match=fault):
        gym.make(IDS[0], data="servo")
    released.set()
    assert not list(tmp_path.rglob("*.csv"))


@pytest.mark.parametrize("env_id", IDS)
def test_the_digest_follows_the_whole_table_and_not_the_split(env_id, tmp_path, monkeypatch):
    def digest(**settings):
        table.to_csv(tmp_path / "servo.csv", index=False)
        return gym.make(env_id, data="servo", **settings).unwrapped.data_digest

    monkeypatch.setenv("ISL_DATA_DIR", str(tmp_path))
    table = pd.DataFrame({"motor": [*"ABC"] * 4, "gain": [3, 4] * 6, "class": np.arange(12) / 7})
    digests = [digest()]
    assert digest(split_seed=1, test_size=0.5, hidden=2) == digests[0]
    for row, column, value in [(0, "motor", "B"), (5, "gain", 9), (7, "class", 0.5)]:
        table.loc[row, column] = value
        digests.append(digest())
    assert len(set(digests)) == 4


@pytest.mark.parametrize("env_id", IDS)
def test_an_environment_scores_itself_and_practice_leaves_it_alone(env_id):
    env = gym.make(env_id, hidden=3).unwrapped
    assert isinstance(env, SelfScoring)
    env.reset(seed=0)
    env.step(0 * env.action_space.sample())
    play(env.practice_copy())
    figures = dict(zip(env.columns, env.figures(), strict=True))
    assert figures["evaluations"] == 1
    assert figures["risk"] == pytest.approx(env.metrics(env.answer()["weights"])["risk"])


def test_works_in_a_fresh_process():
    code = f"import gymnasium; gymnasium.make('isl_envs:{IDS[0]}').reset()"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"data": "irs"}, "Did you mean 'iris'"),
        ({"hiden": 3}, "Did you mean 'hidden'"),
        ({"hidden": [4096, 4096]}, "limit is 1,000,000"),
        ({"data": "solar1", "loss": "cross_entropy"}, "regression"),
        ({"data": (np.ones((20, 2)), np.zeros(20, int))}, "one class"),
        ({"data": (np.ones((20, 2)), np.arange(19))}, "20 rows in X and 19"),
        ({"data": (np.full((20, 2), np.inf), np.arange(20))}, "infinite"),
        ({"data": (np.ones((20, 2)), np.full(20, np.nan))}, "missing value in y"),
        ({"data": (np.broadcast_to(0.0, (10**9, 50)), np.broadcast_to(0.0, 10**9))}, "limit"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        gym.make(IDS[0], **settings)


@given(st.sampled_from(IDS), st.data())
def test_hostile_settings_are_refused_or_work(env_id, data):
    own = (
        ["budget", "weight_range"] if env_id == IDS[0] else ["retrain_steps", "decay", "max_steps"]
    )
    shared = ["data", "hidden", "split_seed", "target", "task", "loss", "test_size", "size_weight"]
    name = data.draw(st.sampled_from(own + shared))
    try:
        env = gym.make(env_id, **{name: data.draw(HOSTILE)})
    except ValueError as error:
        assert name in str(error)
        return
    env.reset(seed=0)
    observation, reward = play(env, 1)[0]
    assert observation in env.observation_space
    assert np.isfinite(reward)


@given(st.sampled_from(IDS), HOSTILE | st.floats().map(lambda value: np.full(18, value)))
def test_hostile_actions_are_refused_or_work(env_id, action):
    env = gym.make(env_id, hidden=1).unwrapped
    env.reset(seed=0)
    before = env.weights.copy()
    try:
        assert np.isfinite(env.step(action)[1])
    except ValueError as error:
        assert "action" in str(error)
        np.testing.assert_array_equal(env.weights, before)
