"""Sources of points whose batches may be evaluated a part at a time, and the memory of points."""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection

import numpy as np

from isl_envs.agents.optimizers.members import Members
from isl_envs.agents.optimizers.results import TOLERANCE, rank
from isl_envs.agents.optimizers.window import Window
from isl_envs.arrays import Floats
from isl_envs.optimization.box import Box

_REMEMBERED = 1_000_000


class Source(ABC):
    repeats = False
    """Whether it means to have a point evaluated again."""
    finished = False

    def __init__(self) -> None:
        self._batch: Floats | None = None
        self._parts: list[Floats] = []
        self._taken = self._told = 0

    @abstractmethod
    def propose(self) -> Floats:
        """The next batch of actions."""

    @abstractmethod
    def learn(self, results: Floats, ranks: Floats) -> None:
        """Take the outcome of the whole batch."""

    def take(self, most: int) -> Floats:
        """Up to `most` more actions of the batch. There are none while it awaits its results."""
        if self._batch is None:
            self._batch, self._parts, self._taken, self._told = self.propose(), [], 0, 0
        part = self._batch[self._taken : self._taken + most]
        self._taken += len(part)
        return part

    def give(self, results: Floats, ranks: Floats) -> None:
        """Hand over the outcome of the actions taken, in their order."""
        assert self._batch is not None
        self._told += len(results)
        if self._parts or self._told < len(self._batch):
            self._parts.append(results)
            if self._told < len(self._batch):
                return
            ranks = rank(results := np.concatenate(self._parts), TOLERANCE)
        self._batch = None
        self.learn(results, ranks)


class Sample(Source):
    """A point that belongs to no search. A member takes it, if it is better than its own."""

    def __init__(self, action: Floats, member: int, members: Members, window: Window) -> None:
        super().__init__()
        self._action, self._member, self._members, self._window = action, member, members, window

    def propose(self) -> Floats:
        return self._action[None]

    def learn(self, results: Floats, ranks: Floats) -> None:
        self._members.offer(self._member, self._window.from_actions(self._action[None]), ranks)
        self.finished = True


class Memory:
    """The results of the points evaluated, so that none is paid for twice."""

    def __init__(self, box: Box) -> None:
        self._box = box
        self.results: dict[int, Floats] = {}
        free = box.low < box.high
        counts = np.where(box.integral, box.high - box.low + 1, math.inf)[free]
        self._points = math.prod(counts.tolist())

    @property
    def exhausted(self) -> bool:
        return len(self.results) >= self._points

    def keys(self, actions: Floats) -> list[int]:
        return [hash(point.tobytes()) for point in self._box.to_points(actions)]

    def trim(self) -> None:
        if len(self.results) > _REMEMBERED:
            self.results.clear()

    def unseen(self, action: Floats, taken: Collection[int]) -> Floats | None:
        """The action, or else the next point of the integer lattice that is still unknown."""
        box = self._box
        point, axes = box.to_point(action), np.flatnonzero(box.integral).tolist()
        for moves in range(min(len(self.results) + len(taken) + 1, _REMEMBERED)):
            if (key := hash(point.tobytes())) not in self.results and key not in taken:
                return box.to_action(point) if moves else action
            for j in axes:  # count up, as an odometer does
                if point[j] < box.high[j]:
                    point[j] += 1
                    break
                point[j] = box.low[j] + 0.0  # never -0.0, which has other bytes
        return None


class Batch:
    """Actions from several sources that are evaluated together, less those already known."""

    def __init__(self, memory: Memory | None) -> None:
        self._memory = memory
        self._parts: list[tuple[Source, Floats, list[int]]] = []
        """A source, its unknown actions, and the keys of all that it proposed."""
        self.keys: dict[int, int] = {}
        """The row of each point that is to be remembered."""
        self.size = self.proposed = 0

    def add(self, source: Source, most: int) -> bool:
        """Take up to `most` actions from a source, and say whether it had any."""
        actions, keys = source.take(most), []
        if not (proposed := len(actions)):
            return False
        if self._memory and not source.repeats:
            keys, unknown = self._memory.keys(actions), list[int]()
            for row, key in enumerate(keys):
                if key not in self._memory.results and key not in self.keys:
                    self.keys[key] = self.size + len(unknown)
                    unknown.append(row)
            actions = actions[unknown]
        self._parts.append((source, actions, keys))
        self.size, self.proposed = self.size + len(actions), self.proposed + proposed
        return True

    @property
    def actions(self) -> Floats:
        parts = self._parts
        return parts[0][1] if len(parts) == 1 else np.concatenate([part[1] for part in parts])

    def deliver(self, results: Floats, ranks: Floats) -> None:
        if self._memory:
            self._memory.results.update((key, results[row]) for key, row in self.keys.items())
        first = 0
        for source, actions, keys in self._parts:
            if keys and self._memory:
                recalled = np.array([self._memory.results[key] for key in keys])
                source.give(recalled, rank(recalled, TOLERANCE))
            elif len(self._parts) == 1:
                source.give(results, ranks)
            else:
                rows = slice(first, first + len(actions))
                source.give(results[rows], ranks[rows])
            first += len(actions)
