"""`Memetic`'s searches, and whose turn it is: effort goes to whichever is paying off."""

from dataclasses import replace
from typing import Any

import numpy as np

from isl_envs.agents.optimizers.arms import Arm, Method
from isl_envs.agents.optimizers.coordinates import coordinate_search
from isl_envs.agents.optimizers.covariance import covariance_adaptation
from isl_envs.agents.optimizers.descent import descent
from isl_envs.agents.optimizers.differential import differential_evolution
from isl_envs.agents.optimizers.results import is_better
from isl_envs.agents.optimizers.searches import Context
from isl_envs.agents.optimizers.window import Window

SEARCHES = {
    "gradient": Method(descent, 0.15, 0.5, head_start=10, least_budget=2, polishes=True),
    "coordinates": Method(coordinate_search, 0.04, 0.4, head_start=1.6),
    "covariance": Method(covariance_adaptation, 0.7, 1.2, is_global=True),
    "differential": Method(
        differential_evolution, 0.2, 1.4, delay=0.04, least_budget=300, is_global=True,
        starts_afresh=True,
    ),
}  # fmt: skip
CONSTRAINED: dict[str, dict[str, Any]] = {
    "gradient": {"share": 0.5, "favoured_share": 1.0, "head_start": 200},
    "coordinates": {"share": 0.02, "head_start": 0},
    "covariance": {"share": 0.4, "favoured_share": 0.6},
    "differential": {"share": 0.4, "favoured_share": 0.6, "delay": 0, "least_budget": 50},
}
NOISY: dict[str, dict[str, Any]] = {
    "gradient": {"share": 0.02, "head_start": 0, "least_budget": 50},
    "coordinates": {"share": 0.02, "head_start": 0, "least_budget": 50},
    "covariance": {"share": 1.0},
    "differential": {"favoured_share": 0.3},
}

_ANOTHER_BASIN = 0.02
_POLISHING_STEPS = 15


class Bandit:
    def __init__(self, context: Context, window: Window) -> None:
        self._members, self._left, self._dim = context.members, context.left, window.dim
        changes = (NOISY if context.noisy else {}) | (CONSTRAINED if context.constrained else {})
        names = self._members.settings.searches
        methods = [SEARCHES[name]._replace(**changes.get(name, {})) for name in names]
        affordable = [m for m in methods if self._left() >= m.least_budget * window.dim]
        self.arms = [Arm(method, replace(context), window) for method in affordable or methods]
        self._basin = self._members.points[self._members.ranks.argmin()].copy()
        self._finder: Arm | None = None
        """Who took the best member to `_basin`, its latest move to another."""
        self._leader: Arm | None = None
        """Which of the global searches has done best."""
        self._noisy = context.noisy
        self.plan()

    def plan(self) -> None:
        """Set evaluations aside for the end of the budget."""
        polish = min(_POLISHING_STEPS * (self._dim + 2), self._left() // 10)
        self._last_stretch = 0 if self._noisy else polish

    def begin_round(self) -> list[Arm]:
        """The arms in the order of their claims."""
        if self._left() <= self._last_stretch:
            self._call_for_polish()
        return sorted(self.arms, key=lambda arm: arm.usage)

    def end_round(self) -> None:
        for arm in self.arms:
            if arm.method.is_global and (
                not self._leader or is_better(arm.record, self._leader.record)
            ):
                self._leader = arm
            if arm.paid:
                best = self._members.points[arm.member]
                if np.abs(best - self._basin).max() > _ANOTHER_BASIN:
                    self._basin, self._finder = best.copy(), arm
            arm.settle(arm is self._leader if arm.method.is_global else arm is self._finder)

    def _call_for_polish(self) -> None:
        """Near the end, have the best member taken to the bottom of its basin."""
        for arm in self.arms:
            if arm.method.polishes and arm.is_due(int(self._members.ranks.argmin())):
                arm.abandon()
                arm.usage = min(other.usage for other in self.arms)
                arm.charge(-self._last_stretch // 2)
        self._last_stretch = 0
