"""Minimisation as a Gymnasium environment: an action proposes a point."""

import copy
import math
import reprlib
import zlib
from collections.abc import Callable, Mapping
from typing import Any, Self

import gymnasium
import numpy as np

from isl_envs import checks
from isl_envs.arrays import Array, Floats, Image
from isl_envs.optimization.box import Box
from isl_envs.optimization.calls import Call
from isl_envs.optimization.copies import METADATA, Copies, checked_actions
from isl_envs.optimization.episodes import Rules, record
from isl_envs.optimization.problems import Benchmark, Objective, Problem
from isl_envs.viewer import Viewer

_ONLY_COPY = np.zeros(1, np.int64)


class MinimizationEnv(gymnasium.Env[Array, Array]):
    """What the environments of this family share. With this they are `SelfScoring`."""

    metadata = METADATA
    columns: Mapping[str, type] = {"best": float, "population": int, "evaluations": int}
    minimises = True
    last_action: Floats
    steps = 0
    """Calls of `step` in all episodes."""

    def __new__(cls, *_: Any, **settings: Any) -> Self:
        checks.keywords(cls.__name__, cls.__init__, settings)
        return super().__new__(cls)

    def figures(self) -> tuple[float, ...]:
        raise NotImplementedError

    def metrics(self) -> dict[str, float]:
        return dict(zip(self.columns, self.figures(), strict=True))

    def _receive(self, action: Array, length: int) -> Floats:
        self.last_action = checked_actions(action, (length,))
        self.steps += 1
        return self.last_action


def step_unchanged(env: Any, action: Array) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
    """Step a wrapped `MinimizationEnv`, for a learner that relies on what its actions mean."""
    inner = env.unwrapped
    before, outcome = inner.steps, env.step(action.copy())
    if inner.steps != before + 1 or (inner.last_action != action).any():
        raise ValueError(
            f"A wrapper in {env} changes or repeats actions, so this learner would report what it "
            "never tried. Remove that wrapper: the learner needs no scaling of its actions."
        )
    return outcome  # type: ignore[no-any-return]


class SearchEnv(MinimizationEnv):
    problem: Problem

    def __init__(self, problem: Problem, render_mode: str | None) -> None:
        self._viewer = Viewer(render_mode, self.metadata)
        self.render_mode = render_mode
        self.problem, self.box = problem, problem.box
        self.dim, self.budget = problem.box.dim, problem.rules.budget
        self.search = Copies(problem, 1, drawn=render_mode is not None)
        self.action_space = self.search.action_space
        self.observation_space = self.search.observation_space
        self._begun = False

    @property
    def best(self) -> float:
        """The least value of this episode."""
        return float(self.search.episodes.best[0])

    @property
    def best_point(self) -> Floats:
        return self.box.to_point(self.search.episodes.best_action[0])

    @property
    def evaluations(self) -> int:
        return int(self.search.episodes.evaluations[0])

    @property
    def ending(self) -> str | None:
        """Why the episode is over: "target", "budget", "patience" or "time", if it is."""
        episodes, rules = self.search.episodes, self.problem.rules
        if episodes.best[0] <= rules.target:
            return "target"
        if episodes.evaluations[0] >= rules.budget:
            return "budget"
        if episodes.stagnant[0] >= rules.patience:
            return "patience"
        return "time" if episodes.evaluations[0] and self.problem.out_of_time else None

    @property
    def fingerprint(self) -> int:
        """A checksum of this episode's problem, by which a resumed learner knows it again."""
        arrays = np.vstack([self.box.low, self.box.high, self.box.integral, self.search.optima])
        return zlib.crc32(self.problem.name.encode() + arrays.tobytes())

    @property
    def allows_practice(self) -> bool:
        return self.problem.has_instances

    @property
    def kind(self) -> str:
        return "benchmark" if self.allows_practice else "objective"

    def figures(self) -> tuple[float, ...]:
        return self.best, 1, self.evaluations

    def answer(self) -> dict[str, Array]:
        return {"best_point": self.best_point}

    def practice_copy(self) -> Self:
        if not self.allows_practice:
            raise ValueError(
                "This function has no other instances to train on. Train on a shifted benchmark "
                "such as 'rastrigin', and pass the trained learner to train."
            )
        twin = copy.deepcopy(self)
        twin.problem.instance = None  # each reset draws a new one
        return twin

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=checks.seed("seed", seed))
        self.search.reset(0, self.np_random)
        self._begun = True
        if self.render_mode == "human":
            self.render()
        return self.search.blank().observations[0], {}

    def step(self, action: Array) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        if not self._begun or self.ending:
            raise gymnasium.error.ResetNeeded("No episode is under way. Call reset().")
        outcome, values = self.search.step(_ONLY_COPY, self._receive(action, self.dim))
        info = {"value": values.item(), "best": self.best, "evaluations": self.evaluations}
        if self.render_mode == "human":
            self.render()
        return outcome.observations[0], outcome.rewards.item(), outcome.ended.item(), False, info

    def render(self) -> Image | None:
        return self._viewer.present(self.search.frame(0)) if self.render_mode else None

    def close(self) -> None:
        self._viewer.close()

    def evaluate_batch(self, actions: Floats) -> Floats:
        """Many steps at once, with no observations, for optimisers whose actions are in range."""
        values = self.problem.values(actions, self.search.optima)
        record(self.search.episodes, 0, actions, values)
        return values


class BenchmarkEnv(SearchEnv):
    """A benchmark function, such as `isl/Ackley-v0`. An action proposes a point.

    Args:
        function: The benchmark's name in lower case. The id sets it.
        dim: The number of variables.
        budget: The evaluations in an episode.
        instance: Fixes the optimum. `None` draws a new one at each reset.
        render_mode: "rgb_array", "human" or `None`.
    """

    problem: Benchmark

    def __init__(
        self,
        render_mode: str | None = None,
        *,
        function: str,
        dim: int = 10,
        budget: int = 1000,
        instance: int | None = None,
    ) -> None:
        super().__init__(Benchmark(function, dim, budget, instance), render_mode)

    @property
    def optimum(self) -> Floats:
        """Where this episode's function is zero. For checks and plots: learners never read it."""
        return self.box.to_point(self.search.optima[0])


class ObjectiveEnv(SearchEnv):
    """Your own function, as `isl/Objective-v0`. An action proposes a point.

    Args:
        fun: `fun(x, *args)` returns the number to minimise.
        bounds: A (low, high) for each variable, or SciPy's `Bounds`.
        budget: The evaluations in an episode. The default is 2,000 for each variable.
        args: Further arguments of `fun`.
        x0: A first guess, at which our optimisers start.
        integrality: Which variables are integers.
        vectorized: `fun` takes an array of shape (variables, points), and returns a value for each.
        target: End the episode at a value this low.
        patience: End it after this many evaluations without a lower value.
        baseline: The value from which the first reward is measured.
        resolution: Rewards follow the logarithm of values that are larger than this.
        render_mode: "rgb_array", "human" or `None`.
    """

    problem: Objective

    def __init__(
        self,
        render_mode: str | None = None,
        *,
        fun: Callable[..., Any] | None = None,
        bounds: Any = None,
        budget: int | None = None,
        args: Any = (),
        x0: Any = None,
        integrality: Any = None,
        vectorized: bool = False,
        target: float | None = None,
        patience: int | None = None,
        baseline: float = 0.0,
        resolution: float = 1.0,
    ) -> None:
        if not callable(fun):
            raise checks.WrongType(f"fun must be a function to minimise, not {reprlib.repr(fun)}.")
        call = Call(fun, tuple(args) if isinstance(args, tuple | list) else (args,))
        box = Box.of(bounds, x0, integrality)
        rules = Rules(
            2000 * box.dim if budget is None else checks.integer("budget", budget, 1),
            checks.number("baseline", baseline),
            checks.number("resolution", resolution, 1e-300, 1e300),
            -math.inf if target is None else checks.number("target", target),
            checks.MAX_INTEGER if patience is None else checks.integer("patience", patience, 1),
        )
        start = None if x0 is None else box.origin_action
        problem = Objective(call, box, rules, start, checks.flag("vectorized", vectorized))
        super().__init__(problem, render_mode)

    def evaluate_batch(self, actions: Floats) -> Floats:
        arrived: list[float] = []
        try:
            self.problem.collect(actions, arrived)
        finally:  # an interruption must not lose the values that came before it
            values = np.array(arrived[: len(actions)], float)
            record(self.search.episodes, 0, actions, values)
        return values
