"""Noticing that a function is noisy, and then choosing a point by its mean and not by luck."""

import math
from collections.abc import Generator

import numpy as np

from isl_envs.agents.optimizers.results import TOLERANCE, Evaluated, rank
from isl_envs.agents.optimizers.sources import Source
from isl_envs.arrays import Floats
from isl_envs.optimization.box import Box

Trials = Generator[Floats, Floats, Evaluated | None]
"""Yields actions and is sent their results. Under noise it returns a point with its mean."""

_CLEARLY = 2.5  # standard errors
_MOST_DRAWS = 200


class NoiseCheck:
    """When points are evaluated again, and what that has shown.

    Until noise shows, a check costs one evaluation. After that it is a race between candidates.
    Checks come at growing intervals, so that an honest answer is ready whenever the search stops.
    """

    def __init__(self, noisy: bool | None, box: Box, began: int, batch_size: int) -> None:
        self.found, self._looks = bool(noisy), noisy is None and box.has_continuum
        self.estimate: Evaluated | None = None
        """Under noise, the chosen point with the mean of evaluations that did not choose it."""
        self.due, self.under_way = began + 1, list[Resampling]()
        self._began, self._batch_size, self._ended_at = began, batch_size, began
        self._scale = 0.0

    def vouches(self, count: int) -> bool:
        """Whether a check has just ended, or none is possible."""
        return self._ended_at == count or not (self.found or self._looks)

    def start(
        self, count: int, budget: int, lowest: Evaluated, guesses: list[Floats], nearby: Floats
    ) -> None:
        """`guesses` are the searches' own, and `nearby` is all but the lowest point."""
        self.due = self._next_due(count, budget)
        if self.found:
            candidates = [*guesses, (self.estimate or lowest).action, lowest.action]
            candidates = list({action.tobytes(): action for action in candidates}.values())
            draws = _draws(
                budget - self._began if self.due > budget else (count - self._began) * 0.4
            )
            draws = max(min(draws, (budget - count) // (len(candidates) + 1)), 1)
            self.under_way = [Resampling(_race(candidates, draws))]
        elif self._looks:
            self._scale = self._scale or abs(lowest.results.item(0))
            self.under_way = [Resampling(_probe(lowest, nearby, self._scale))]

    def end(self, count: int, budget: int) -> bool:
        """Take the outcome of the check, and say whether it is the first to show noise."""
        self.estimate, self._ended_at = self.under_way.pop().estimate, count
        if first := self.estimate is not None and not self.found:
            self.found = True
            self.due = count if self.due > budget else self._next_due(count, budget)
        return first

    def _next_due(self, count: int, budget: int) -> int:
        last = budget - 4 * _draws(budget - self._began) - 3 * self._batch_size
        last = max(last, (self._began + 2 * budget) // 3)
        if count >= last:
            return budget + 1
        due = self._began + max(32, int((count - self._began) * (1.5 if self.found else 4)))
        return last if due > last - (last - self._began) // 5 else due


class Resampling(Source):
    repeats = True

    def __init__(self, trials: Trials) -> None:
        super().__init__()
        self._trials, self._actions = trials, next(trials)
        self.estimate: Evaluated | None = None

    def propose(self) -> Floats:
        return self._actions

    def learn(self, results: Floats, ranks: Floats) -> None:
        try:
            self._actions = self._trials.send(results)
        except StopIteration as stop:
            self.estimate, self.finished = stop.value, True


def _probe(best: Evaluated, nearby: Floats, scale: float) -> Trials:
    """Evaluate a point just beside the best, and the best itself only if their values differ."""

    def differs(results: Floats) -> bool:
        gap = abs(results.item(0) - best.results.item(0))
        return 1e-9 * (abs(best.results.item(0)) + min(scale, 1)) < gap < math.inf

    if differs((yield nearby)):
        again = yield best.action[None]
        if differs(again):
            return _mean(best.action, again)
    return None


def _race(candidates: list[Floats], draws: int) -> Trials:
    """Choose the first candidate unless another is clearly better, and estimate its mean afresh."""
    winner = candidates[0]
    if len(candidates) > 1:
        samples = np.split((yield np.repeat(candidates, draws, axis=0)), len(candidates))
        means = [_mean(*pair).rank for pair in zip(candidates, samples, strict=True)]
        errors = [_finite(sample)[:, 0].var() / max(draws - 1, 1) for sample in samples]
        best = int(np.argmin(means))
        if not means[0] - means[best] < _CLEARLY * math.sqrt(errors[0] + errors[best]):
            winner = candidates[best]
    return _mean(winner, (yield np.tile(winner, (draws, 1))))


def _draws(evaluations: float) -> int:
    return min(max(int(evaluations) // 40, 2), _MOST_DRAWS)


def _mean(action: Floats, results: Floats) -> Evaluated:
    mean = _finite(results).mean(axis=0, keepdims=True)
    return Evaluated(action, mean[0], rank(mean, TOLERANCE).item())


def _finite(results: Floats) -> Floats:
    """The evaluations that did not fail, if there are any."""
    finite = np.isfinite(results[:, 0])
    return results[finite] if finite.any() else results
