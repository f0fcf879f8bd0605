"""`Memetic` in the ISL loop: on an environment for `train`, or on a function for `minimize`."""

import math
from abc import abstractmethod
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from isl_envs.agents.base import RoundByRound
from isl_envs.agents.optimizers import replay
from isl_envs.agents.optimizers.evaluator import Evaluator
from isl_envs.agents.optimizers.optimizer import Optimizer, OptimizerRun
from isl_envs.agents.optimizers.results import INFEASIBLE
from isl_envs.arrays import Floats
from isl_envs.optimization.problems import Objective


class MemeticRun(RoundByRound):
    """A round is one search's turn, of some twenty evaluations or more."""

    columns: Mapping[str, type] = OptimizerRun.columns
    minimises = thin_history = True

    def __init__(self, learner: Optimizer, search: replay.Logged) -> None:
        self._learner, self.search = learner, search

    @property
    def size(self) -> int:
        return len(self.search.members)

    @property
    def capacity(self) -> int:
        return int(self._learner.settings["max_size"])

    @property
    def members(self) -> Floats:
        return self.search.member_actions()

    def figures(self) -> tuple[float, int, int]:
        best = self.search.best
        feasible = best and (best.rank <= INFEASIBLE or len(best.results) == 1)
        return best.rank if best and feasible else math.inf, self.size, self.search.count

    def add_member(self) -> None:
        self.search.add_member()

    def play(self) -> None:
        played = self.search.rounds
        while self.search.rounds == played and not self.finished:
            self._evaluate(self.search.ask())

    def conclude(self) -> dict[str, float]:
        self.search.write(self._learner.state)
        return dict(zip(self.columns, self.figures(), strict=True))

    @abstractmethod
    def _evaluate(self, actions: Floats) -> None:
        """Tell the search the results of all of `actions`, or of the first ones."""


class EnvironmentRun(MemeticRun):
    def __init__(self, learner: Optimizer, search: replay.Logged, evaluate: Evaluator) -> None:
        super().__init__(learner, search)
        self._evaluator, self.resumable = evaluate, not evaluate.has_memory

    @property
    def finished(self) -> bool:  # type: ignore[override]
        return self._evaluator.left <= 0 or self.search.exhausted

    def conclude(self) -> dict[str, float]:
        if self._evaluator.left <= 0:  # or each saved model would hold every value
            self.search.stop_logging()
        return super().conclude()

    def _evaluate(self, actions: Floats) -> None:
        self.search.tell(self._evaluator(actions)[:, None])


class FunctionRun(MemeticRun):
    """It applies the rules for stopping itself, as they must allow for constraints and noise."""

    def __init__(self, learner: Optimizer, search: replay.Logged, objective: Objective) -> None:
        super().__init__(learner, search)
        self._objective, self._rules = objective, objective.rules
        self.after_evaluations: Callable[[], None] | None = None
        self.ending = self._ending()

    @property
    def finished(self) -> bool:  # type: ignore[override]
        return self.ending is not None

    def _evaluate(self, actions: Floats) -> None:
        objective = self._objective
        watched = self.after_evaluations or objective.deadline < math.inf
        if watched and objective.map is map and not objective.vectorized:
            actions = actions[:1]
        arrived: list[Any] = []
        try:
            objective.collect(actions, arrived)
        finally:  # an interruption must not lose the values that came before it
            if count := min(len(arrived), len(actions)):
                self.search.tell(np.array(arrived[:count], float).reshape(count, -1))
        self.ending = self._ending()
        if self.after_evaluations:
            self.after_evaluations()

    def _ending(self) -> str | None:
        search, rules, best = self.search, self._rules, self.search.best
        reached = best is not None and best.rank <= rules.target
        if (reached or search.stagnant >= rules.patience) and not search.waiting:
            if search.confirmed:
                return "target" if reached else "patience"
            search.confirm()  # a lucky draw must not end the search
        if search.left() <= 0 or search.exhausted:
            return "target" if reached else "exhausted" if search.exhausted else "budget"
        return "time" if best and self._objective.out_of_time else None
