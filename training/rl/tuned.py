"""The baselines' settings. The page of baseline results says how they were found.

What neither table names is left at Stable-Baselines3's default.
"""

# ruff: noqa: C408 (keywords read as the settings that they are)

from typing import Any

Settings = dict[str, Any]

_ALL = dict(net_arch=[64, 64], reward_scale=1.0, n_envs=16, train_steps=50_000)
_ALL |= dict(agent_ids=True, timed=False, rows=16)
_ON_POLICY = _ALL | dict(activation="tanh", log_std_init=0.0)
_OFF_POLICY = _ALL | dict(activation="relu", buffer_size=50_000, batch_size=256, learning_rate=1e-3)
_PPO = _ON_POLICY | dict(n_steps=64, batch_size=256, n_epochs=4, learning_rate=1e-3)

DEFAULTS: dict[str, Settings] = {
    "A2C": _ON_POLICY | dict(n_steps=25),
    "PPO": _PPO,
    "MaskablePPO": _PPO,
    "DQN": _OFF_POLICY | dict(train_freq=2, target_update_interval=500, exploration_steps=1000),
    "SAC": _OFF_POLICY | dict(train_freq=1),
}

POINT_KINDS = ("benchmark", "objective")
"""The kinds of environment whose actions are points, and so can be `relative`."""

KINDS: dict[str, Settings] = {
    "grid": dict(timed=True, rows=1),
    "tasks": dict(agent_ids=False, rows=256),
}
"""For all algorithms. A `timed` policy sees the time and its position. A team's rollout is as wide
as `rows` agents, however few there are."""

_GRID = dict(gamma=0.97, gae_lambda=0.9, ent_coef=0.03, reward_scale=10.0)
_SEARCH = dict(relative=True, reward_scale=100.0, gamma=0.5)
_BANDIT = dict(gamma=0.0, n_envs=50)  # a candidate's risk does not depend on earlier ones
_STEPWISE = dict(
    train_steps=30_000, reward_scale=100.0, gamma=0.9, gae_lambda=0.5, learning_rate=3e-3
)

TUNED: dict[tuple[str, str], Settings] = {
    ("PPO", "grid"): _GRID | dict(n_steps=50, batch_size=1000, n_epochs=6, learning_rate=2e-3),
    ("A2C", "grid"): _GRID | dict(n_steps=10, learning_rate=3e-3),
    ("DQN", "grid"): dict(gamma=0.97),
    ("PPO", "tasks"): dict(
        activation="relu", n_steps=32, batch_size=2048, n_epochs=1, learning_rate=4e-3,
        gamma=0.97, gae_lambda=0.9, ent_coef=2e-3,
    ),
    # With fewer updates, or values in the hundreds, DQN tends to settle on a single action.
    ("DQN", "gymnasium"): dict(
        n_envs=8, train_freq=8, gradient_steps=8, batch_size=64, learning_starts=500,
        learning_rate=2e-3, target_update_interval=128, reward_scale=0.1,
    ),
    ("PPO", "benchmark"): _SEARCH | dict(train_steps=100_000, n_steps=125, batch_size=1000),
    ("SAC", "benchmark"): _SEARCH | dict(train_steps=64_000, train_freq=5, buffer_size=64_000),
    ("PPO", "objective"): _SEARCH | dict(n_envs=4, n_steps=32, gamma=0.0),
    ("SAC", "objective"): _SEARCH | dict(n_envs=4, train_freq=2, gamma=0.0),
    # Only an episode's final error matters, and estimates of it made the swarm greedy.
    ("PPO", "control"): dict(
        train_steps=150_000, n_envs=32, n_steps=256, batch_size=512,
        gamma=1.0, gae_lambda=1.0, reward_scale=10.0,
    ),
    ("PPO", "pruning"): _BANDIT | dict(
        net_arch=[], n_steps=4, n_epochs=2, learning_rate=1e-2, log_std_init=-1.7,
    ),
    ("SAC", "pruning"): _BANDIT | dict(batch_size=128, buffer_size=5000, ent_coef=1e-3),
    ("MaskablePPO", "stepwise"): _STEPWISE,
    ("PPO", "stepwise"): _STEPWISE,
}  # fmt: skip
"""By algorithm and kind of environment. One that states no kind is "gymnasium" or "team"."""
