"""The token grid against its peers, and how it scales."""

import tracemalloc

import gymnasium as gym
import numpy as np
from magent2.environments import battle_v4
from timing import best_times, print_table

from isl_envs import token_grid_v0
from isl_envs.agents import QLearners
from isl_envs.training import Every, train


def numpy_q_learning(env, rounds):
    """The same learner on the same grid, vectorised over agents."""
    random = np.random.default_rng(0)
    moves, values = env.world.grid.moves.astype(np.intp), env.token_values.ravel()
    agents = np.arange(len(env.possible_agents))
    q = np.zeros((len(agents), len(values), 4))
    for _ in range(rounds):
        cells, tokens = np.zeros(len(agents), np.intp), values.copy()
        for _ in range(env.max_cycles):
            options = q[agents, cells]
            allowed = options == options.max(axis=1, keepdims=True)
            allowed |= random.random((len(agents), 1)) < 0.2
            actions = (random.random(options.shape) * allowed).argmax(axis=1)
            reached = moves[cells, actions]
            rewards = tokens[reached] / np.bincount(reached)[reached]
            tokens[reached] = 0
            target = rewards + 0.9 * q[agents, reached].max(axis=1)
            q[agents, cells, actions] += 0.5 * (target - options[agents, actions])
            cells = reached


def parallel_steps(env, steps):
    """A job of that many steps, resets included. Its actions are drawn beforehand."""
    env.reset(seed=0)
    choices = np.random.default_rng(0).integers(4, size=(16, len(env.agents))).tolist()
    actions = [dict(zip(env.agents, row, strict=True)) for row in choices]

    def job():
        for step in range(steps):
            if not env.agents:
                env.reset()
            env.step(actions[step % 16])

    return job


def vector_steps(envs, steps):
    envs.reset(seed=0)
    envs.action_space.seed(0)
    actions = [envs.action_space.sample() for _ in range(16)]

    def job():
        for step in range(steps):
            envs.step(actions[step % 16])

    return job


def versus(what, peer, ours, theirs):
    """Each side is a job and its number of agent-steps."""
    times = best_times(ours[0], theirs[0], repeats=5)
    mine, other = ours[1] / times[0] / 1e6, theirs[1] / times[1] / 1e6
    return what, f"{mine:.3g}", peer, f"{other:.3g}", f"{mine / other:.1f}×"


def against_peers():
    for layout in "cliff", "clusters":
        env = token_grid_v0.parallel_env(layout=layout)
        ours = lambda env=env: train(env, QLearners(), rounds=1000, seed=0), 5e6
        theirs = lambda env=env: numpy_q_learning(env, 100), 5e5
        yield versus(f"`train`, 100 agents, {layout}", "NumPy", ours, theirs)

    battle = battle_v4.parallel_env(map_size=36)  # moves alone, so that nobody dies
    battle.reset(seed=0)
    theirs = parallel_steps(battle, 200), 200 * len(battle.agents)
    ours = parallel_steps(token_grid_v0.parallel_env(), 2000), 2e5
    peer = f"MAgent2 `battle`, {len(battle.agents)} agents"
    yield versus("`ParallelEnv.step`, 100 agents", peer, ours, theirs)

    cart_poles = vector_steps(gym.make_vec("CartPole-v1", 4096), 510), 4096 * 510
    for copies, agents in (64, 64), (4096, 1):
        envs = gym.make_vec("isl/TokenGrid-v0", copies, max_agents=agents)
        ours = vector_steps(envs, 510), 4096 * 500  # every 51st call only resets
        yield versus(
            f"vector `step`, {copies:,} × {agents} agents", "vector CartPole", ours, cart_poles
        )


def scaling():
    for agents in 100, 1000, 10_000:
        env = token_grid_v0.parallel_env(max_agents=agents)
        growing = token_grid_v0.parallel_env(max_agents=agents, initial_agents=agents - 97)
        times = best_times(
            lambda env=env: train(env, QLearners(), rounds=200, seed=0),
            lambda env=growing: train(env, QLearners(), schedule=Every(1), rounds=200, seed=0),
            parallel_steps(env, 200),
            repeats=2,
        )
        tracemalloc.start()
        train(token_grid_v0.parallel_env(max_agents=agents), QLearners(), rounds=2)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        costs = np.array(times) / (agents * np.array([10_000, 10_000, 200])) * 1e9
        yield f"{agents:,}", *(f"{cost:.3g}" for cost in costs), f"{peak / agents / 1e3:.3g}"


if __name__ == "__main__":
    header = ["What", "M agent-steps/s", "Peer", "Its M/s", "Ratio"]
    print_table("The grid against its peers", header, against_peers())
    header = [
        "Agents",
        "`train` (ns/agent-step)",
        "with 97 joins",
        "`ParallelEnv.step`",
        "kB/agent",
    ]
    print_table("The grid as the population grows", header, scaling())
