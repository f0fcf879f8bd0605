"""The record of a training run, as schedules and callbacks see it."""

import math
import time

import numpy as np

from isl_envs.agents.base import Learner, Population
from isl_envs.arrays import Array, Bools, Floats, Ints

_CLOCK = ("rounds", "since_join", "stagnant", "best")
_DENSE_ROUNDS = 4096
_ROUNDS_PER_DOUBLING = 256


class Progress:
    """Counters and history. The counters carry on when a trained learner trains further."""

    def __init__(self, learner: Learner, population: Population, full_history: bool) -> None:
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
        for name in learner.clock.keys() & _CLOCK:
            setattr(self, name, learner.clock[name])

        self._thin = population.thin_history and not full_history
        self._began = time.perf_counter()
        self._first_round = self.rounds
        self._kept = np.empty((0, len(population.columns) + 2))  # round, columns, seconds
        self._batches: list[Floats] = []
        self._batch_ends = [(self.rounds, 0.0)]

    @property
    def size(self) -> int:
        """The number of members."""
        return self.population.size

    @property
    def learner(self) -> Learner:
        """The learner as it stands, ready to be evaluated or saved."""
        self.conclude()
        return self._learner

    @property
    def latest(self) -> dict[str, float]:
        """The figures of the last round. They are NaN until this call has played one."""
        if self.rounds == self._first_round:
            return dict.fromkeys(self.population.columns, math.nan)
        row = self._batches[-1][-1] if self._batches else self._kept[-1, 1:-1]
        columns = self.population.columns.items()
        return {name: kind(value) for (name, kind), value in zip(columns, row, strict=True)}

    @property
    def history(self) -> dict[str, Array]:
        """The figures of this call's rounds, as arrays of equal length."""
        self._gather()
        columns = {"round": int, **self.population.columns}.items()
        return {name: self._kept[:, i].astype(kind) for i, (name, kind) in enumerate(columns)}

    @property
    def seconds(self) -> Floats:
        """The wall time at each row of the history, interpolated within a batch of rounds."""
        self._gather()
        return self._kept[:, -1].copy()

    def conclude(self) -> dict[str, float]:
        """Bring the learner up to date, and return its metrics."""
        self._learner.clock = {name: getattr(self, name) for name in _CLOCK}
        return self.population.conclude()

    def record(self, rows: Floats) -> None:
        """Count a batch of rounds."""
        minimises, best, stagnant = self.population.minimises, self.best, self.stagnant
        for score in rows[:, 0].tolist():
            if score < best if minimises else score > best:
                best, stagnant = score, 0
            else:
                stagnant += 1
        self.best, self.stagnant = best, stagnant
        if played := len(rows):
            self.rounds += played
            self.since_join += played
            self._batches.append(rows)
            self._batch_ends.append((self.rounds, time.perf_counter() - self._began))
            if self._thin and self.rounds - self._batch_ends[0][0] > _DENSE_ROUNDS:
                self._gather()

    def _gather(self) -> None:
        if not self._batches:
            return
        ends, times = zip(*self._batch_ends, strict=True)
        rounds = np.arange(ends[0], ends[-1]) + 1
        rows = np.column_stack([rounds, np.vstack(self._batches), np.interp(rounds, ends, times)])
        kept = np.vstack([self._kept, rows])
        if self._thin:
            rounds = kept[:, 0].astype(np.int64) - self._first_round
            kept = kept[(rounds <= _DENSE_ROUNDS) | log_spaced(rounds, _ROUNDS_PER_DOUBLING)]
        self._kept, self._batches, self._batch_ends = kept, [], self._batch_ends[-1:]


def log_spaced(rounds: Ints, per_doubling: int) -> Bools:
    """Mark a fixed number of rounds in each doubling, and the last."""
    stride = np.maximum(2 ** np.log2(rounds).astype(np.int64) // per_doubling, 1)
    marked: Bools = rounds % stride == 0
    marked[-1:] = True
    return marked
