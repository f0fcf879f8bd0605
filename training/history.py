"""The figures of each round of a training run."""

import time
from collections.abc import Mapping

import numpy as np

from isl_envs.arrays import Array, Bools, Floats, Ints

_DENSE_ROUNDS = 4096
_ROUNDS_PER_DOUBLING = 256


class History:
    """Columns that grow in place, so that reading them often costs no more in a long run."""

    def __init__(self, columns: Mapping[str, type], first_round: int, thin: bool) -> None:
        kinds = {"round": int, **columns, "seconds": float}
        self._columns: dict[str, Array] = {name: np.empty(0, kind) for name, kind in kinds.items()}
        self._first_round, self._thin = first_round, thin
        self._settled = self._length = 0  # a thin history's last row may yet give way
        self._began = time.perf_counter()
        self._batches: list[Floats] = []
        self._batch_ends = [(first_round, 0.0)]

    def add(self, rows: Floats) -> None:
        last = self._batch_ends[-1][0] + len(rows)
        self._batches.append(rows)
        self._batch_ends.append((last, time.perf_counter() - self._began))
        if last - self._batch_ends[0][0] > _DENSE_ROUNDS:
            self._gather()

    def read(self) -> dict[str, Array]:
        """Read-only columns, which later rounds leave as they are. The last is `seconds`."""
        self._gather()
        columns = {name: column[: self._length] for name, column in self._columns.items()}
        if self._settled < self._length:
            return {name: column.copy() for name, column in columns.items()}
        for column in columns.values():
            column.flags.writeable = False
        return columns

    def restore(self, columns: Mapping[str, Array]) -> None:
        """Carry on from what `read` gave."""
        self._append([columns[name] for name in self._columns])
        self._batch_ends = [(int(columns["round"][-1]), float(columns["seconds"][-1]))]
        self._began -= self._batch_ends[0][1]

    def _gather(self) -> None:
        if self._batches:
            ends, times = zip(*self._batch_ends, strict=True)
            rounds = np.arange(ends[0], ends[-1]) + 1
            self._append([rounds, *np.vstack(self._batches).T, np.interp(rounds, ends, times)])
            self._batches, self._batch_ends = [], self._batch_ends[-1:]

    def _append(self, values: list[Array]) -> None:
        last_stays = True
        if self._thin and values[0][-1] - self._first_round > _DENSE_ROUNDS:
            played = values[0] - self._first_round
            kept = (played <= _DENSE_ROUNDS) | log_spaced(played, _ROUNDS_PER_DOUBLING)
            last_stays, kept[-1] = bool(kept[-1]), True
            values = [column[kept] for column in values]
        self._length = self._settled + len(values[0])
        for (name, column), new in zip(self._columns.items(), values, strict=True):
            if len(column) < self._length:
                self._columns[name] = column = np.resize(column, 2 * self._length)
            column[self._settled : self._length] = new
        self._settled = self._length - (not last_stays)


def log_spaced(rounds: Ints, per_doubling: int) -> Bools:
    """Mark a fixed number of rounds in each doubling."""
    stride = np.maximum(2 ** np.log2(rounds).astype(np.int64) // per_doubling, 1)
    marked: Bools = rounds % stride == 0
    return marked
