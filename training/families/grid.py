"""Studies on the token grid."""

import inspect
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from isl_envs.agents.base import Learner
from isl_envs.agents.team import tally
from isl_envs.arrays import Image
from isl_envs.grid.parallel import TokenGrid
from isl_envs.grid.settings import Settings
from isl_envs.training.families.base import Family
from isl_envs.training.loop import Result
from isl_envs.training.records import Case, Measure, Problem, Run

if TYPE_CHECKING:
    from isl_envs.training.report.blocks import Block

FINAL_SHARE = 0.05
"""The final reward is the mean over this share of the rounds: the last 50 of 1,000."""


class GridFamily(Family):
    drawn = "layout_seed"
    learner_modules = ("isl_envs.agents.tabular", "isl_envs.training.rl")
    default_learner = "QLearners"
    measures = (
        Measure("final_reward", "Final reward"),
        Measure("mean_reward", "Mean reward"),
        Measure("greedy_reward", "Greedy reward"),
        Measure("population", "Agents"),
        Measure("agent_steps", "Agent-steps", higher_is_better=False),
    )

    def construct(self, env_id: str, settings: dict[str, Any]) -> TokenGrid:
        return TokenGrid(**settings)

    def env_parameters(self, env_id: str) -> Mapping[str, inspect.Parameter]:
        return inspect.signature(Settings).parameters

    def make_learner(self, case: Case) -> Learner:
        learner = super().make_learner(case)
        if not hasattr(learner, "play"):
            raise ValueError("On the grid, a study's learner must be a TeamLearner.")
        return learner

    def record(self, env: TokenGrid, result: Result[Any]) -> Run:
        history, learner, world = result.history, result.learner, env.world
        rewards = history["reward"]
        final = rewards[-max(round(FINAL_SHARE * len(rewards)), 1) :].mean()
        metrics = {
            # Rounded, so that variants which collect everything tie exactly.
            "final_reward": round(float(final), 12),
            "mean_reward": round(float(rewards.mean()), 12),
            "greedy_reward": round(tally(learner.play(env))[0], 12),
        }
        tokens = env.token_values
        visited = [world.scene(0).agents for _ in learner.play(env, greedy=False)]
        visits = np.bincount(np.concatenate(visited), minlength=tokens.size).reshape(tokens.shape)
        arrays = {"tokens": tokens.astype(np.float32), "visits": visits.astype(np.float32)}
        return Run(metrics | result.metrics, history | {"seconds": result.seconds}, arrays)

    def blocks(self, problem: Problem) -> "Iterator[Block]":
        from isl_envs.training.families import grid_plots  # workers that only train need no plots

        yield grid_plots.learning(problem)
        if any(case.schedule.get("name") == "UntilEnough" for case in problem.cases.values()):
            yield grid_plots.agents_needed(problem)
        yield grid_plots.whereabouts(problem)

    def replay(self, case: Case, seed: int, learner: Any) -> Iterator[Image]:
        """One episode as in training, exploration included."""
        env = self.make_env(case, seed, render_mode="rgb_array")
        stride = -(-env.max_cycles // 250)
        for step, _ in enumerate(learner.play(env, greedy=False), 1):
            if step % stride == 0 or not env.agents:
                yield env.render()
