"""What random play and the scripted teams score, as means with their standard errors."""

import numpy as np
from scipy.stats import sem
from timing import print_table

from isl_envs import collect_v0, deliver_v0, lift_v0, token_grid_v0
from isl_envs.agents import ScriptedTeam, Sweep

TASKS = {"Collect": collect_v0, "Deliver": deliver_v0, "Lift": lift_v0}
TEAMS = 2, 8, 32, 64


def random_play(env, agents):
    batch, random = env.batch(1000), np.random.default_rng(0)
    batch.reset(range(1000), agents)
    while batch.running:
        scores = batch.step(random.integers(5, size=batch.live.shape)).scores
    return scores


def scripted(env, agents):
    return ScriptedTeam().evaluate(env, 100, num_agents=agents)


def task_rows():
    for name, task in TASKS.items():
        for team, play, rooms in [
            ("random play", random_play, None),
            ("`ScriptedTeam`", scripted, None),
            ("`ScriptedTeam`, `rooms=2`", scripted, 2),
        ]:
            scores = [play(task.parallel_env(rooms=rooms), agents) for agents in TEAMS]
            yield name, team, *(f"{each.mean():,.1f} ± {sem(each):.1f}" for each in scores)


def sweep_rows():
    for layout in "cliff", "clusters":
        envs = [token_grid_v0.parallel_env(layout=layout, layout_seed=seed) for seed in range(20)]
        scores = [[Sweep().evaluate(env, 1, num_agents=n) for env in envs] for n in (5, 10, 20)]
        yield layout, *(f"{np.mean(each):.3f}" for each in scores)


if __name__ == "__main__":
    print_table("The tasks", ["Task", "Team", *(f"{n} agents" for n in TEAMS)], task_rows())
    print_table("The blind sweep", ["Layout", "5 agents", "10", "20"], sweep_rows())
