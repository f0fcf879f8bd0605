"""Our `PPO` learner beside Stable-Baselines3's own loop, with the same network and updates."""

import gymnasium as gym
import stable_baselines3 as sb3
import torch
from stable_baselines3.common.env_util import make_vec_env
from timing import best_times, print_table

from isl_envs import collect_v0
from isl_envs.training import train
from isl_envs.training.rl import PPO, GridVecEnv

SETTINGS = {"n_steps": 32, "n_epochs": 1, "batch_size": 2048}
NETWORK = {"activation_fn": torch.nn.ReLU, "optimizer_kwargs": {"fused": True}}


def row(name, steps, ours, rows):
    def theirs():
        sb3.PPO("MlpPolicy", rows, policy_kwargs=NETWORK, seed=0, **SETTINGS).learn(steps)

    times = best_times(ours, theirs, repeats=3)
    return name, *(f"{steps / taken / 1e3:,.0f}" for taken in times), f"{times[1] / times[0]:.1f}×"


def collect(agents, rounds=4):
    env = collect_v0.parallel_env(max_agents=agents)
    copies = max(256 // agents, 1)
    learner = PPO(n_envs=copies, activation="relu", **SETTINGS)
    return row(
        f"Collect, {copies} × {agents:,} agents",
        rounds * copies * agents * env.max_cycles,
        lambda: train(env, learner, rounds=rounds, seed=0, progress=False),
        GridVecEnv.of(env, copies),
    )


def cartpole(copies=64, steps=20_480):
    env = gym.make("CartPole-v1")
    learner = PPO(n_envs=copies, train_steps=steps, activation="relu", **SETTINGS)
    return row(
        f"CartPole, {copies} copies",
        steps,
        lambda: train(env, learner, seed=0, progress=False),
        make_vec_env("CartPole-v1", copies),
    )


if __name__ == "__main__":
    torch.set_num_threads(1)
    print_table(
        "Training PPO, in thousands of agent-steps a second",
        ["Environment", "train", "SB3's learn", "Ratio"],
        [collect(2), collect(64), collect(512, rounds=2), cartpole()],
    )
