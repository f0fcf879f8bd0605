"""What each part of `QLearners.tuned()` contributes, and how it fares on other tasks."""

from contextlib import nullcontext
from unittest.mock import patch

import numpy as np
from timing import print_table

from isl_envs import token_grid_v0
from isl_envs.agents import QLearners
from isl_envs.agents.tabular.planner import Planner
from isl_envs.training import Every, train

SEEDS = range(10)  # the settings were chosen on seeds from 1,000 on


def without_optimism():
    attractions = Planner._values
    return patch.object(
        Planner, "_values", lambda self: (attractions(self)[0], 0 * self.model.rewards)
    )


def without_claims():
    """Each member plans as if it were alone, so all take the route of the first."""

    def assign(self, members):
        self._back_up(*self._values(), self.model.policies[members[0]])
        self.model.leaders[members] = members[0]

    return patch.multiple(Planner, _assign=assign, _revise=lambda *_: None)


def medians(learner, growing=False, seeds=SEEDS, **settings):
    """Rounds and agent-steps to 0.95 of all tokens, and the share in the last 50 rounds."""
    runs = []
    for seed in seeds:
        env = token_grid_v0.parallel_env(
            layout_seed=seed, initial_agents=1 if growing else None, **settings
        )
        history = train(env, learner, schedule=Every(5) if growing else None, seed=seed).history
        share = history["reward"] / env.token_values.sum()
        reached = [
            history[key][share >= 0.95].astype(float).min(initial=np.inf)
            for key in ("round", "agent_steps")
        ]
        runs.append([*reached, share[-50:].mean()])
    return np.median(runs, axis=0)


def ablation():
    tuned = QLearners.tuned
    for name, learner, growing, change in [
        ("tuned", tuned(), False, nullcontext),
        ("without revisions", tuned(revisions=0), False, nullcontext),
        ("without optimism", tuned(), False, without_optimism),
        ("without difference rewards", tuned(), False, without_claims),
        ("without planning", tuned(planning=False), False, nullcontext),
        ("growing", tuned(), True, nullcontext),
        ("growing, without planning", tuned(planning=False), True, nullcontext),
        (
            "growing, copying the best instead",
            tuned(planning=False, social="best"),
            True,
            nullcontext,
        ),
        ("the paper's", QLearners(), False, nullcontext),
    ]:
        with change():
            rounds, steps, final = medians(learner, growing, layout="clusters")
            few = [
                medians(learner, growing, layout=layout, max_agents=agents)[2]
                for layout, agents in [("cliff", 10), ("clusters", 10), ("clusters", 2)]
            ]
        speed = [f"{value:,.0f}" if np.isfinite(value) else "never" for value in (rounds, steps)]
        yield name, *speed, *(f"{value:.3f}" for value in (final, *few))


def elsewhere():
    random = np.random.default_rng(0)
    rings = np.hypot(*np.indices((25, 25)) - 12).round() % 5 == 4
    for name, settings in {
        "sparse tokens, 5 agents": {"layout": random.random((20, 20)) < 0.04, "max_agents": 5},
        "rings, from the centre": {"layout": rings, "start": (12, 12)},
        "a noisy 8 × 45 strip": {"layout": random.exponential(50, (8, 45))},
        "40 × 40, 100 steps, 25 agents": {"size": 40, "max_cycles": 100, "max_agents": 25},
        "random starts": {"start": "random"},
        "tokens change every 100 rounds": {"change_every": 100},
        "difference rewards": {"reward": "difference"},
        "global rewards": {"reward": "global"},
    }.items():
        settings = {"layout": "clusters", "max_agents": 10} | settings
        yield (
            name,
            *(
                f"{medians(learner, seeds=range(5), **settings)[2]:.3f}"
                for learner in (QLearners(), QLearners.tuned())
            ),
        )


if __name__ == "__main__":
    header = [
        "Learner",
        "Rounds to 0.95",
        "Agent-steps to 0.95",
        "Final",
        "Cliff, 10 agents",
        "Clusters, 10",
        "Clusters, 2",
    ]
    print_table(
        "Ablation; the first three columns are clusters with 100 agents", header, ablation()
    )
    print_table(
        "Other tasks: the final share of all tokens", ["Task", "The paper's", "Tuned"], elsewhere()
    )
