"""What is minimised: a benchmark, or the user's function."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from isl_envs import checks, rng
from isl_envs.arrays import Floats
from isl_envs.optimization import functions
from isl_envs.optimization.box import MAX_DIM, Box
from isl_envs.optimization.calls import Call
from isl_envs.optimization.episodes import Rules

Map = Callable[[Callable[[Floats], float], Floats], Iterable[float]]


class Problem(ABC):
    box: Box
    rules: Rules
    name: str
    start: Floats | None
    """The action of the user's first guess."""
    has_instances = False
    """Whether the optimum can be moved."""
    instance: int | None = None
    deadline: float = math.inf
    """The `time.monotonic()` at which a search ends."""

    @property
    def out_of_time(self) -> bool:
        return time.monotonic() > self.deadline

    def hide_optimum(self, generator: np.random.Generator) -> Floats:
        """The optimum's action for a new episode, where the problem is ours to shift."""
        return np.zeros(self.box.dim)

    @abstractmethod
    def values(self, actions: Floats, optima: Floats) -> Floats:
        """The value of each action, given one optimum for all or one for each."""


class Benchmark(Problem):
    start = None

    def __init__(self, function: str, dim: int, budget: int, instance: int | None) -> None:
        self.name = checks.choice("function", function, functions.FUNCTIONS)
        _, radius, ceiling, fixed_optimum = functions.FUNCTIONS[function]
        self.has_instances = fixed_optimum is None
        dim = checks.integer("dim", dim, 2 if function == "rosenbrock" else 1, MAX_DIM)
        self.box = Box.of(np.tile([-radius, radius], (dim, 1)))
        self.rules = Rules(checks.integer("budget", budget, 1), float(ceiling(dim)), 1e-8)
        self.instance = checks.seed("instance", instance)
        self._kind, self._radius = list(functions.FUNCTIONS).index(function), radius

    def hide_optimum(self, generator: np.random.Generator) -> Floats:
        if (fixed := functions.FUNCTIONS[self.name].fixed_optimum) is not None:
            return np.full(self.box.dim, fixed / self._radius)
        # A stream of its own: a policy with the environment's seed would draw the optimum first.
        instance = int(generator.integers(2**62)) if self.instance is None else self.instance
        return np.random.default_rng(rng.branch(instance, "optimum")).uniform(-1, 1, self.box.dim)

    def landscape(self, optima: Floats) -> functions.Landscape:
        return functions.Landscape(self._kind, self._radius, optima, np.empty(self.box.dim))

    def values(self, actions: Floats, optima: Floats) -> Floats:
        self.box.check_rows(actions)
        values = np.empty(len(actions))
        functions.evaluate(self.landscape(optima), actions, values)
        return values


@dataclass(eq=False)
class Objective(Problem):
    call: Call
    box: Box
    rules: Rules
    start: Floats | None
    vectorized: bool
    map: Map = map
    """What applies a scalar function to points. A pool's `map` can take its place."""

    name = "objective"

    def collect(self, actions: Floats, arrived: list[Any]) -> None:
        """Append each result as it comes, so that an error loses none that came before it."""
        points = self.box.to_points(actions)
        if self.vectorized:
            arrived.extend(self.call.on_columns(points.T))
        else:
            arrived.extend(self.map(self.call.on_point, points))
        if len(arrived) != len(actions):
            raise ValueError(f"Expected {len(actions)} values from fun, but got {len(arrived)}.")

    def values(self, actions: Floats, optima: Floats) -> Floats:
        self.collect(actions, arrived := list[float]())
        return np.array(arrived, float)
