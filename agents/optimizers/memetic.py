"""The default of `minimize`: a growing population whose members learn by local search."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from isl_envs import checks, rng
from isl_envs.agents.optimizers.effort import SEARCHES, Arm
from isl_envs.agents.optimizers.evaluator import Evaluator
from isl_envs.agents.optimizers.moves import imitate, scatter
from isl_envs.agents.optimizers.optimizer import MAX_SIZE, MODELS, Optimizer, OptimizerRun
from isl_envs.agents.optimizers.searches import Context, Search
from isl_envs.arrays import Floats
from isl_envs.optimization.episodes import confine

_FOUNDERS_SPREAD = 0.1  # the centre is nearest to an optimum that could be anywhere
_ANOTHER_BASIN = 0.02
_POLISHING_STEPS = 15


@dataclass(kw_only=True, eq=False)
class Memetic(Optimizer):
    """Three local searches take turns to improve members, and whichever pays off gets more turns.

    Train it with `schedule=OnStagnation(5)`, as `minimize` does. Newcomers are where searches start
    again, and a larger population makes covariance adaptation sample more widely.
    """

    searches: Sequence[str] = tuple(SEARCHES)
    model: str = "random"
    """Whom a newcomer imitates by Equation 1: a "random" member, the "best", or "none"."""
    adaptive: bool = True
    """Whether effort follows success."""
    share_record: bool = True
    """Whether a member knows the best value, and so gives up a hopeless descent."""
    max_size: int = 1000

    def __post_init__(self) -> None:
        if not isinstance(self.searches, list | tuple) or not self.searches:
            raise checks.WrongType(f"searches must be a list from {list(SEARCHES)}.")
        for name in self.searches:
            checks.choice("Each of searches", name, SEARCHES)
        checks.choice("model", self.model, MODELS)
        checks.flag("adaptive", self.adaptive)
        checks.flag("share_record", self.share_record)
        self.max_size = checks.integer("max_size", self.max_size, 1, MAX_SIZE)

    def start(self, env: Any, seed: np.random.SeedSequence | None) -> "MemeticRun":
        self.__post_init__()
        evaluate = self.evaluator(env, seed)
        checks.fits_in_memory("max_size × the dimension", 8 * self.max_size * evaluate.dim)
        return MemeticRun(self, evaluate)


class MemeticRun(OptimizerRun):
    """`Memetic` at work. A round is one arm's turn, of some twenty evaluations or more."""

    def __init__(self, learner: Memetic, evaluate: Evaluator) -> None:
        super().__init__(learner, evaluate)
        self._settings, self._state, dim = learner, learner.state, evaluate.dim
        self._generator = rng.generator(self._state["stream"])
        self._unevaluated: list[int] = []
        if "bests" not in self._state:
            self._state |= {"bests": np.empty((0, dim)), "best_values": np.empty(0)}
            founder = self._generator.uniform(-_FOUNDERS_SPREAD, _FOUNDERS_SPREAD, dim)
            self._admit(founder if evaluate.first_guess is None else evaluate.first_guess)
        self._record = learner.best_value
        self._basin = self._state["bests"][self._state["best_values"].argmin()].copy()
        self._finder: Arm | None = None
        """Who took the best member to `_basin`, its latest move to another basin."""

        searches = [SEARCHES[name] for name in learner.searches]
        searches = [s for s in searches if evaluate.left >= s.least_budget * dim] or searches
        self._arms = [Arm(search) for search in searches]
        for arm in self._arms:
            arm.charge(-arm.method.head_start * dim)
            self._restart(arm)
        self._last_stretch = min(_POLISHING_STEPS * (dim + 2), evaluate.left // 10)

    @property
    def size(self) -> int:
        return len(self._state["best_values"])

    @property
    def capacity(self) -> int:
        return self._settings.max_size

    def figures(self) -> tuple[float, int, int]:
        return self._record, self.size, int(self.evaluate.count[0])

    def add_member(self) -> None:
        self._admit(self._newcomer())

    def play(self) -> None:
        while self._unevaluated and not self.finished:
            member = self._unevaluated.pop(0)
            self._try(member, self._state["bests"][[member]])

        if self.evaluate.left <= self._last_stretch:
            self._call_for_polish()

        arm = min(self._arms, key=lambda arm: arm.usage)
        if arm.method.polishes and arm.member not in arm.searched:
            self._restart(arm)  # its context has moved on
        record, used = self._record, 0
        while used < max(20, self.evaluate.dim) and not self.finished:
            used += self._advance(arm)
        self._settle(arm, used, paid=_is_better(self._record, record))

    def _advance(self, arm: Arm) -> int:
        """Evaluate the arm's next batch, and return its size."""
        with np.errstate(all="ignore"):  # searches meet infinite values
            batch = arm.steps.send(arm.answer)
        before = self._state["best_values"].item(arm.member)
        arm.answer, least = self._try(arm.member, batch)
        arm.lowest = min(arm.lowest, least)
        if _is_better(least, before):
            for other in self._arms:
                if other is not arm:
                    other.searched.discard(arm.member)
        return len(batch)

    def _settle(self, arm: Arm, evaluations: int, paid: bool) -> None:
        if not self._settings.adaptive:
            return arm.charge(evaluations)
        best = self._state["bests"][arm.member]
        if paid and np.abs(best - self._basin).max() > _ANOTHER_BASIN:
            self._basin, self._finder = best.copy(), arm
        arm.charge_by_results(evaluations, paid, arm is self._finder)

    def _call_for_polish(self) -> None:
        """Near the end, have the best member taken to the bottom of its basin."""
        for arm in self._arms:
            if arm.method.polishes and self._state["best_values"].argmin() not in arm.searched:
                self._restart(arm)
                arm.usage = min(other.usage for other in self._arms)
                arm.charge(-self._last_stretch // 2)
        self._last_stretch = 0

    def _restart(self, arm: Arm) -> None:
        arm.steps, arm.answer = self._searches(arm), None

    def _searches(self, arm: Arm) -> Search:
        """Improve the best member that this arm has not searched, again and again."""

        def rival() -> float:
            behind = self._settings.share_record and arm.lowest > self._record
            return self._record if behind else math.inf

        while True:
            ranking = self._state["best_values"].argsort(kind="stable").tolist()
            arm.member = next((m for m in ranking if m not in arm.searched), ranking[-1])
            if arm.member in arm.searched:  # nobody is left, so the worst starts afresh
                action = self._newcomer()
                value = (yield action[None]).item()
            else:
                action = self._state["bests"][arm.member].copy()
                value = self._state["best_values"].item(arm.member)
            arm.searched.add(arm.member)
            arm.lowest = value
            peers, left = self.size - 1, self.evaluate.left
            yield from arm.method.search(
                Context(action, value, peers, rival, arm.promise, left, self._generator)
            )

    def _try(self, member: int, actions: Floats) -> tuple[Floats, float]:
        """Evaluate actions for a member, who keeps the best. Return the values and their least."""
        confine(actions, actions)
        values: Floats = np.fmin(self.evaluate(actions), math.inf)
        if (least := values.item(winner := values.argmin())) < self._state["best_values"][member]:
            self._state["best_values"][member] = least
            self._state["bests"][member] = actions[winner]
            self._record = min(self._record, least)
        return values, least

    def _newcomer(self) -> Floats:
        action, stream = np.empty(self.evaluate.dim), self._state["stream"]
        scatter(action, stream)
        if self._settings.model != "none":
            best = self._settings.model == "best"
            model = (
                self._state["best_values"].argmin() if best else self._generator.integers(self.size)
            )
            imitate(action, self._state["bests"][model], stream)
        return action

    def _admit(self, action: Floats) -> None:
        self._unevaluated.append(self.size)
        self._state |= {
            "bests": np.concatenate([self._state["bests"], [action]]),
            "best_values": np.append(self._state["best_values"], math.inf),
        }


def _is_better(value: float, before: float) -> bool:
    """Whether a value is lower by more than rounding."""
    return before - value > 1e-11 * abs(value)
