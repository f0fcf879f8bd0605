"""A study's `evaluation`: scoring trained learners on episodes that training did not meet."""

from collections.abc import Iterable
from contextlib import closing
from typing import Any

import numpy as np

from isl_envs import checks, rng
from isl_envs.agents.base import Learner
from isl_envs.arrays import Image
from isl_envs.training.families.base import Family
from isl_envs.training.records import Case, Measure

_EPISODES = 10
_MOST_FRAMES = 250


class EpisodicFamily(Family):
    """A family whose learners can `evaluate` and `play`."""

    always_held_out = False

    def check(self, case: Case, env: Any, learner: Learner) -> None:
        if not (hasattr(learner, "play") and hasattr(learner, "evaluate")):
            raise ValueError(
                f"{type(learner).__name__} does not play episodes. Name a learner such as PPO, or "
                "a TeamLearner of your own."
            )
        checks.known_keys("evaluation", case.evaluation, ["episodes", "num_agents", "greedy"])
        checks.integer("evaluation.episodes", case.evaluation.get("episodes", _EPISODES), 1)
        checks.flag("evaluation.greedy", case.evaluation.get("greedy", True))

    def measures_of(self, case: Case) -> tuple[Measure, ...]:
        return *self._held_out_measures(case).values(), *self.measures

    def held_out(self, case: Case, seed: int, learner: Any) -> dict[str, float]:
        """Every variant of a run meets the same episodes, in an environment of its own."""
        options = {"episodes": _EPISODES} | case.evaluation
        options["seed"] = rng.as_int(rng.branch(seed, "held out"))
        metrics = {}
        for size, measure in self._held_out_measures(case).items():
            with closing(self.make_env(case, seed)) as env:
                scores = learner.evaluate(env, **options | ({"num_agents": size} if size else {}))
            metrics[measure.key] = mean(scores)
        return metrics

    def replay(self, case: Case, seed: int, learner: Any) -> list[Image]:
        """One episode as in training, exploration included. A long one is sped up."""
        with closing(self.make_env(case, seed, render_mode="rgb_array")) as env:
            steps = learner.play(env, greedy=False, **self.replay_options(learner))
            return _spread(env.render() for _ in steps)

    def replay_options(self, learner: Any) -> dict[str, Any]:
        return {}

    def _held_out_measures(self, case: Case) -> dict[int | None, Measure]:
        if sizes := team_sizes(case):
            label = "Held-out reward, team of {:,}".format
            return {size: Measure(f"held_out_reward_{size}", label(size)) for size in sizes}
        wanted = case.evaluation or self.always_held_out
        return {None: Measure("held_out_reward", "Held-out reward")} if wanted else {}


def team_sizes(case: Case) -> list[int]:
    sizes = case.evaluation.get("num_agents", [])
    sizes = sizes if isinstance(sizes, list) else [sizes]
    return [checks.integer("evaluation.num_agents", size, 1) for size in sizes]


def mean(rewards: Any) -> float:
    """Rounded, so that variants which collect everything tie exactly."""
    return round(float(np.mean(rewards)), 12)


def _spread(frames: Iterable[Image]) -> list[Image]:
    """Evenly spaced frames and the last, from a film whose length is not known in advance."""
    kept: list[Image] = []
    stride = 1
    for number, frame in enumerate(frames):
        if frame is None:
            raise ValueError("This environment draws no picture with render_mode='rgb_array'.")
        if number % stride == 0:
            kept.append(np.array(frame))
        if len(kept) > _MOST_FRAMES:
            kept, stride = kept[::2], 2 * stride
    return [*kept, frame] if number % stride else kept
