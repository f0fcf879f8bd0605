"""What all optimisers share."""

import math
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self

import numpy as np

from isl_envs import storage
from isl_envs.agents.base import Learner, RoundByRound
from isl_envs.agents.optimizers.evaluator import Evaluator
from isl_envs.agents.state import Layout, Stored, check
from isl_envs.arrays import Floats
from isl_envs.optimization.box import Box
from isl_envs.optimization.env import SearchEnv

MAX_SIZE = 1_000_000
MODELS = ("best", "random", "none")
"""Whom a newcomer can imitate."""

_DRAWS = 10
_COUNTERS: Layout = dict.fromkeys(
    ["reset_seed", "fingerprint", "budget_began"], Stored(np.int64, (1,), low=0)
)
"""What an optimiser keeps once it has met an environment."""


class Optimizer(Learner):
    """A learner whose members are points. It holds them as actions, in [-1, 1]."""

    layout: ClassVar[Layout] = {
        **dict.fromkeys(Box._fields, Stored(np.float64, ("dim",))),
        "integral": Stored(np.bool_, ("dim",)),
        "bests": Stored(np.float64, ("members", "dim"), -1, 1),
        "best_values": Stored(np.float64, ("members",)),
        "evaluations": Stored(np.int64, (1,), low=0),
        "stream": Stored(np.uint64, (1,)),
    }

    @property
    def best_value(self) -> float:
        """The least value found."""
        return float(self.state["best_values"].min()) if "best_values" in self.state else math.inf

    @property
    def best_point(self) -> Floats:
        """Where the least value was found, in the problem's own units."""
        return self.box.to_point(self.state["bests"][self.state["best_values"].argmin()])

    @property
    def box(self) -> Box:
        if "low" not in self.state:
            raise ValueError(f"This {type(self).__name__} has not begun. Train it first.")
        return Box(*[self.state[name] for name in Box._fields])

    def check_state(self) -> None:
        """Raise a `ValueError` unless kernels can trust the state."""
        counters = {name: item for name, item in _COUNTERS.items() if name in self.state}
        if 0 in (lengths := check(self.state, {**self.layout, **counters})).values():
            raise ValueError(f"The learner's state is damaged: it has the lengths {lengths}.")

    @classmethod
    def load(cls, path: storage.PathLike, **changes: Any) -> Self:
        learner = super().load(path, **changes)
        try:
            if learner.state:
                learner.check_state()
        except ValueError as error:
            raise storage.DamagedFile(f"{path}: {error}") from None
        return learner

    def evaluator(self, env: Any, seed: np.random.SeedSequence | None) -> Evaluator:
        if self.state:
            self.check_state()
        evaluator = Evaluator(env, self.state, seed)
        if math.isfinite(self.best_value) and not evaluator.benchmark:
            self.check_function(evaluator.uncounted)
            evaluator.reset()
        self.stream(seed)
        return evaluator

    def check_function(self, value_of: Callable[[Floats], float]) -> None:
        """Evaluate the best action again, and refuse a function other than the one it was found on.

        Only a value that differs is drawn again, to tell a change from noise.
        """
        best = self.state["best_values"].argmin()
        remembered, values = self.best_value, list[float]()
        for _ in range(_DRAWS):
            values.append(value_of(self.state["bests"][best]))
            if math.isclose(values[-1], remembered, rel_tol=1e-9, abs_tol=1e-14):
                return
        finite = [value for value in values if math.isfinite(value)] or [math.inf]
        spread = max(finite) - min(finite)
        rare_noise = spread == 0 and self.state.get("noisy", False)  # which these draws missed
        if not (abs(remembered - min(finite)) <= 3 * spread or rare_noise):
            raise ValueError(
                f"This {type(self).__name__} was trained on another problem: its best point gave "
                f"{remembered:.10g}, and now gives {values[0]:.10g}. Start a new one."
            )


class OptimizerRun(RoundByRound):
    """An optimiser at work."""

    columns: Mapping[str, type] = SearchEnv.columns
    minimises = True
    thin_history = True

    def __init__(self, learner: Optimizer, evaluate: Evaluator) -> None:
        self.evaluate = evaluate
        self._learner = learner

    @property
    def finished(self) -> bool:  # type: ignore[override]
        return self.evaluate.left <= 0

    @property
    def members(self) -> Floats:
        """Where the members are, as actions."""
        return self._learner.state["bests"][: self.size]

    def figures(self) -> tuple[float, ...]:
        return self._learner.best_value, self.size, int(self.evaluate.count[0])

    def conclude(self) -> dict[str, float]:
        return dict(zip(self.columns, self.figures(), strict=True))
