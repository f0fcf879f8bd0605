"""The ISL loop."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import numpy as np

from isl_envs import checks, rng
from isl_envs.agents.base import Learner
from isl_envs.agents.exclusive import exclusive
from isl_envs.arrays import Array, Floats
from isl_envs.training.batching import Batcher
from isl_envs.training.meter import Meter
from isl_envs.training.progress import Progress
from isl_envs.training.schedules import REPLACE, Schedule, may_replace

L = TypeVar("L", bound=Learner)
Callback = Callable[[Progress], object]


@dataclass(frozen=True)
class Result(Generic[L]):
    """What `train` returns.

    Args:
        learner: The trained learner. Evaluate it, save it, or pass it to `train` again.
        metrics: The final figures.
        fused: Whether rounds ran in one compiled loop.
        history: Arrays of equal length, with a row for each round that is kept.
        seconds: The wall time at each row of the history.
    """

    learner: L
    metrics: dict[str, float]
    fused: bool
    history: dict[str, Array] = field(repr=False)
    seconds: Floats = field(repr=False)


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during `train`.

    Args:
        result: The work done until then.
    """

    def __init__(self, result: Result[Any]) -> None:
        super().__init__()
        self.result = result


def train(
    env: Any,
    learner: L,
    *,
    schedule: Schedule | None = None,
    rounds: int | None = None,
    agent_steps: int | None = None,
    seed: int | None = None,
    callbacks: Callback | Iterable[Callback] = (),
    callback_every: int = 1,
    full_history: bool = False,
    progress: bool = True,
) -> Result[L]:
    """Train a copy of `learner` in `env` by incremental social learning.

    Args:
        env: A PettingZoo `ParallelEnv` for a team, and otherwise a Gymnasium environment.
        learner: The algorithm and its settings. A trained one carries on.
        schedule: When newcomers join. Without one, the population stays as it is.
        rounds: How many rounds to play. The default is the paper's number, or the whole budget.
        agent_steps: For a team, stop after the round in which it has taken this many steps, summed
            over its members. This gives teams of any size an equal budget.
        seed: Fixes the result. Without one, a trained learner continues its own random stream.
        callbacks: Functions of the `Progress`. Training stops when one returns `True`.
        callback_every: The rounds between calls of the callbacks.
        full_history: Keep every round, where a long run would keep only log-spaced ones.
        progress: Let a long run say on standard error how far it is, and how much time is left.
    """
    callbacks = list(callbacks) if isinstance(callbacks, Iterable) else [callbacks]
    if not all(map(callable, callbacks)):
        raise checks.WrongType(f"callbacks must be functions of the progress, not {callbacks!r}.")
    pause = checks.integer("callback_every", callback_every, 1) if callbacks else checks.MAX_INTEGER
    with exclusive(env), closing(Meter(checks.flag("progress", progress))) as meter:
        training = Training(env, learner, schedule, rounds, agent_steps, seed, full_history)

        def watch(state: Progress) -> bool:
            meter.show(state)
            due = callbacks if state.rounds % pause == 0 else ()
            return any([says_stop(callback(state)) for callback in due])  # noqa: C419 (call all)

        return training.run(watch, pause)


class Training(Generic[L]):
    """A call of `train`, checked and ready to run."""

    def __init__(
        self,
        env: Any,
        learner: L,
        schedule: Schedule | None,
        rounds: int | None,
        agent_steps: int | None,
        seed: int | None,
        full_history: bool = False,
    ) -> None:
        if not isinstance(learner, Learner):
            raise checks.WrongType(
                f"learner must be a Learner such as QLearners(), not {learner!r}."
            )
        if schedule is not None and (not callable(schedule) or isinstance(schedule, type)):
            raise checks.WrongType(f"schedule must be one such as Every(5), not {schedule!r}.")
        rounds = None if rounds is None else checks.integer("rounds", rounds, 1)
        steps = None if agent_steps is None else checks.integer("agent_steps", agent_steps, 1)
        full_history = checks.flag("full_history", full_history)

        self.learner, self.schedule = learner.copy(), schedule
        # A trained learner that is given its first seed again must not replay the same numbers.
        purpose = f"training from round {learner.clock.get('rounds', 0)}"
        seeds = None if checks.seed("seed", seed) is None else rng.branch(seed, purpose)
        self.population = population = self.learner.start(env, seeds)
        self.progress = Progress(self.learner, population, rounds, steps, full_history)
        may_act = self.progress.rounds or may_replace(schedule, population)
        if schedule and not may_act and population.size >= population.capacity:
            warnings.warn(
                f"The schedule has no effect: the population starts full, at {population.size}. "
                "Start it smaller, as with the grid's initial_agents.",
                stacklevel=3,
            )

    def run(self, watch: Callback, pause: int = checks.MAX_INTEGER) -> Result[L]:
        """Train until `watch`, which follows each batch of rounds, answers true."""
        try:
            with Batcher(self.population) as batcher:
                for _ in incremental_social_learning(batcher, self.schedule, self.progress, pause):
                    if watch(self.progress):
                        break
            return self._result()
        except KeyboardInterrupt:
            raise Interrupted(self._result()) from None
        finally:
            self.population.close()

    def _result(self) -> Result[L]:
        progress, metrics = self.progress, self.progress.conclude()
        history = {name: column.copy() for name, column in progress.history.items()}
        return Result(
            self.learner, metrics, self.population.fused, history, progress.seconds.copy()
        )


def says_stop(answer: object) -> bool:
    """Only `True` stops training, and not whatever else a callback happens to return."""
    return answer is True or answer is np.True_


def incremental_social_learning(
    batcher: Batcher, schedule: Schedule | None, progress: Progress, pause: int
) -> Iterator[None]:
    """Algorithm 1. A join uses no round up. Yields after each batch; none spans a `pause`."""
    population, lasting = progress.population, getattr(schedule, "lasting", False)
    capacity = population.capacity if schedule else 0
    while True:
        room = progress.room
        asked = lasting or (room and population.size < capacity)
        answer = schedule(progress) if schedule and asked else None
        if answer is None:
            schedule = None
        elif answer != REPLACE and (type(answer) is not int or answer < 0):
            answer = checks.integer("A schedule's answer", answer)

        if answer == REPLACE:
            population.replace_member()  # social learning
        elif answer == 0 and population.size < capacity:
            population.add_member()  # social learning
            progress.since_join = 0
        elif room:
            batch = min(answer or room, room, pause - progress.rounds % pause)
            rows = batcher.advance(batch)  # individual learning
            progress.record(rows)
            if len(rows):
                yield
        else:
            return
