"""The state of a training run, as schedules and callbacks see it."""

import copy
import math
from typing import Any

from isl_envs import checks
from isl_envs.agents.base import Learner, Population
from isl_envs.arrays import Array, Floats
from isl_envs.training.history import History

_CLOCK = ("rounds", "since_join", "stagnant", "best", "score", "memory")


class Progress:
    """Counters and history. The counters carry on when a trained learner trains further.

    Args:
        learner: The learner that is being trained.
        population: That learner at work.
        rounds: How many rounds this call of `train` may play.
        agent_steps: How many agent-steps it may take.
        full_history: Whether to keep every round.
    """

    def __init__(
        self,
        learner: Learner,
        population: Population,
        rounds: int | None = None,
        agent_steps: int | None = None,
        full_history: bool = False,
    ) -> None:
        self._learner = learner
        self.population = population
        self.rounds = 0
        """Rounds played."""
        self.since_join = 0
        """Rounds since the last newcomer joined."""
        self.stagnant = 0
        """Rounds since the best score last improved."""
        self.best = math.inf if population.minimises else -math.inf
        """The best score of any round."""
        self.score = math.nan
        """The score of the last round."""
        self.memory: dict[str, Any] = {}
        """Plain data that a schedule keeps. It is saved with the learner."""
        for name in learner.clock.keys() & _CLOCK:
            setattr(self, name, learner.clock[name])

        self.agent_steps = 0
        """Agent-steps taken. They are counted where the call has a budget of them."""
        if agent_steps:
            if "agent_steps" not in population.columns:
                raise ValueError(f"agent_steps is for teams: give {type(learner).__name__} rounds.")
            self._steps_column = list(population.columns).index("agent_steps")
            self.agent_steps = int(population.conclude()["agent_steps"])
        self._rounds = rounds or (None if agent_steps else population.default_rounds)
        self._steps = agent_steps
        self._thin = population.thin_history and not full_history
        self._latest = [math.nan] * len(population.columns)
        self._count_from(self.rounds, self.agent_steps)

    @property
    def size(self) -> int:
        """The number of members."""
        return self.population.size

    @property
    def learner(self) -> Learner:
        """A copy of the learner as it stands, to keep, evaluate or save."""
        self.conclude()
        return self._learner.copy()

    @property
    def latest(self) -> dict[str, float]:
        """The figures of the last round. They are NaN until this call has played one."""
        columns = zip(self.population.columns.items(), self._latest, strict=True)
        return {name: kind(v) if math.isfinite(v) else float(v) for (name, kind), v in columns}

    @property
    def history(self) -> dict[str, Array]:
        """The figures of this call's rounds, as arrays of equal length."""
        return {name: column for name, column in self._history.read().items() if name != "seconds"}

    @property
    def seconds(self) -> Floats:
        """The wall time at each row of the history, interpolated within a batch of rounds."""
        return self._history.read()["seconds"]

    @property
    def spent(self) -> float:
        """The share of this call's rounds or agent-steps that is used, or 0 if it has no limit."""
        rounds = (self.rounds - self._first_round) / (self._rounds or math.inf)
        steps = (self.agent_steps - self._first_step) / (self._steps or math.inf)
        return min(max(rounds, steps), 1.0)

    @property
    def age(self) -> float | None:
        """As `spent`, but earlier calls count too, so it carries on when training is resumed.

        It is `None` if there is no limit.
        """
        shares = [self.rounds / (self._first_round + self._rounds)] if self._rounds else []
        shares += [self.agent_steps / (self._first_step + self._steps)] if self._steps else []
        return min(max(shares), 1.0) if shares else None

    @property
    def room(self) -> int:
        """How many rounds can surely be played. Only the last one may overrun the agent-steps."""
        rounds = self._first_round + (self._rounds or checks.MAX_INTEGER) - self.rounds
        if self._steps:
            steps = self._first_step + self._steps - self.agent_steps
            rounds = min(rounds, -(-steps // (self.population.round_steps or self._steps)))
        return 0 if self.population.finished else max(rounds, 0)

    def conclude(self) -> dict[str, float]:
        """Bring the learner up to date, and return its metrics."""
        self._learner.clock = copy.deepcopy({name: getattr(self, name) for name in _CLOCK})
        return self.population.conclude()

    def record(self, rows: Floats) -> None:
        """Count a batch of rounds."""
        if not len(rows):
            return
        minimises, best, stagnant = self.population.minimises, self.best, self.stagnant
        for score in rows[:, 0].tolist():
            if score < best if minimises else score > best:
                best, stagnant = score, 0
            else:
                stagnant += 1
        self.best, self.stagnant, self.score = best, stagnant, score
        self.rounds += len(rows)
        self.since_join += len(rows)
        self._latest = rows[-1]
        if self._steps:
            self.agent_steps = int(rows[-1, self._steps_column])
        self._history.add(rows)

    def restore(self, history: dict[str, Array]) -> None:
        """Count as this call's the rounds of a new learner's first call, which was cut short."""
        self._count_from(0, 0)
        self._history.restore(history)
        self._latest = [history[name][-1] for name in self.population.columns]

    def _count_from(self, first_round: int, first_step: int) -> None:
        self._first_round, self._first_step = first_round, first_step
        self.population.last_step = first_step + self._steps if self._steps else None
        self._history = History(self.population.columns, first_round, self._thin)
