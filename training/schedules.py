"""Schedules say when a newcomer joins.

A schedule is any function of the `Progress` that returns how many rounds must still pass before a
join: 0 for a join now, or `None` for no more joins. It is asked again after at most that many
rounds, so compiled code runs in batches and knows no schedule.

It may also answer "replace", for a newcomer to take the oldest member's place now. One whose
attribute `lasting` is true is still asked when the population is full, and after the last round.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Final, Literal

from isl_envs import checks
from isl_envs.agents.base import Population
from isl_envs.training.progress import Progress

__all__ = ["AutoGrow", "Every", "OnStagnation", "UntilEnough"]

REPLACE: Final = "replace"

Schedule = Callable[[Progress], int | Literal["replace"] | None]

_UNSEEN = math.nan, 1, -1


@dataclass(frozen=True)
class AutoGrow:
    """Fit growth to the budget: each doubling of the team takes an equal share of it.

    Members with their own networks can also be replaced by newcomers, oldest first. Newcomers who
    average the members' weights then cancel much of a large team's noisy gradients.

    Args:
        start: The share of the budget after which the team begins to grow.
        full: The share after which it is full.
        replace: The share of the members that are replaced after each round. The default is all
            if newcomers average, and otherwise none, as a copy loses what the others learned.
    """

    lasting: ClassVar[bool] = True

    start: float = 0.0
    full: float = 0.8
    replace: float | None = None

    def __post_init__(self) -> None:
        checks.number("full", self.full, checks.number("start", self.start, 0, 1), 1)
        if self.replace is not None:
            checks.number("replace", self.replace, 0, 1)

    def __call__(self, progress: Progress) -> int | Literal["replace"]:
        if (age := progress.age) is None:
            raise ValueError("AutoGrow needs a budget: pass agent_steps or rounds to train.")
        population, memory = progress.population, progress.memory
        founders = memory.setdefault("founders", progress.size)
        if memory.setdefault("counted", progress.rounds) < progress.rounds:
            memory["counted"] = progress.rounds
            memory["due"] = memory.get("due", 0) % 1 + self._share(population) * progress.size
        if population.can_replace and memory.get("due", 0) >= 1:
            memory["due"] -= 1
            return REPLACE
        grown = 1 if age >= self.full else max(age - self.start, 0) / (self.full - self.start or 1)
        wanted = round(founders * (population.capacity / founders) ** grown)
        return 0 if progress.size < wanted else 1

    def _share(self, population: Population) -> float:
        return population.averages if self.replace is None else self.replace


def may_replace(schedule: Schedule | None, population: Population) -> bool:
    """Whether a schedule has anything to do once the population is full."""
    if isinstance(schedule, AutoGrow) and not schedule._share(population):
        return False
    return population.can_replace and getattr(schedule, "lasting", False)


@dataclass(frozen=True)
class Every:
    """One newcomer at regular intervals.

    Args:
        k: The rounds between joins.
    """

    k: int

    def __post_init__(self) -> None:
        checks.integer("k", self.k, 1)

    def __call__(self, progress: Progress) -> int:
        return max(self.k - progress.since_join, 0)


@dataclass(frozen=True)
class OnStagnation:
    """One newcomer whenever the best score stops improving.

    Args:
        k: How many rounds in a row must fail to improve on it.
    """

    k: int

    def __post_init__(self) -> None:
        checks.integer("k", self.k, 1)

    def __call__(self, progress: Progress) -> int:
        return max(self.k - min(progress.stagnant, progress.since_join), 0)


@dataclass(frozen=True)
class UntilEnough:
    """One newcomer every `k` rounds, while more are needed. This finds the fewest that suffice.

    A population's level is its mean score over the latter half of its last `k` rounds.

    Args:
        k: The rounds between joins.
        target: Nobody joins while the level meets this.
        min_gain: Nobody joins while the last newcomers have raised the level by at most this share.
        patience: How many of the last newcomers are judged together.
    """

    k: int
    target: float | None = None
    min_gain: float = 0.01
    patience: int = 3

    def __post_init__(self) -> None:
        checks.integer("k", self.k, 1)
        checks.integer("patience", self.patience, 1)
        checks.number("min_gain", self.min_gain, 0)
        if self.target is not None:
            checks.number("target", self.target)

    def __call__(self, progress: Progress) -> int:
        # Scores are summed as they come, so that a saved learner resumes exactly.
        sums = progress.memory.setdefault("levels", {})
        left, half = -progress.since_join % self.k, (self.k + 1) // 2
        if not progress.since_join or left >= half:
            return (left or self.k) - half + 1
        total, count, counted = sums.get(str(progress.size), (0.0, 0, -1))
        if counted != progress.rounds:
            total, count = (0.0, 0) if left == half - 1 else (total, count)
            sums[str(progress.size)] = [total + progress.score, count + 1, progress.rounds]
        if left:
            return 1

        sign = -1 if progress.population.minimises else 1
        sizes = progress.size, progress.size - self.patience
        now, before = (sign * t / n for t, n, _ in (sums.get(str(s), _UNSEEN) for s in sizes))
        met = self.target is not None and now >= sign * self.target
        # Until something is found, there is no gain by which to judge the newcomers.
        useless = now != 0 and now - before <= self.min_gain * abs(before)
        return self.k - half + 1 if met or useless or math.isnan(now) else 0
