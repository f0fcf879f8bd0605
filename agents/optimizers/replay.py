"""Saving a `Portfolio`. Its searches are generators, so it is rebuilt from what it was told."""

import warnings
import zlib
from typing import Self

import numpy as np

from isl_envs import rng
from isl_envs.agents.optimizers.members import SearchSettings
from isl_envs.agents.optimizers.portfolio import Portfolio
from isl_envs.agents.state import Layout, Stored
from isl_envs.arrays import Array, Floats
from isl_envs.optimization.box import Box

LOG: Layout = {
    "start_bests": Stored(np.float64, ("founders", "dim"), -1, 1),
    "start_values": Stored(np.float64, ("founders",)),
    "start_stream": Stored(np.uint64, (1,)),
    "checksum": Stored(np.int64, ()),  # of the actions that were evaluated
    # The count of evaluations, and either the budget from then on, `_JOIN` or `_CONFIRM`.
    "events": Stored(np.int64, ("events", 2), low=-1),
}
"""With "told", the results in their order, this is all that went into a search."""

_JOIN, _CONFIRM = 0, -1


def forget(state: dict[str, Array]) -> None:
    """Drop the log. The members remain, and searches will start again from them."""
    for name in (*LOG, "told"):
        state.pop(name, None)


class Logged(Portfolio):
    def __init__(self, settings: SearchSettings, state: dict[str, Array]) -> None:
        self._start = {name: state[name].copy() for name in LOG if name.startswith("start")}
        self._events, self._checksum = [state["events"][0].tolist()], 0
        self._log: Floats | None = np.empty((0, 1))
        box = Box(*[state[name] for name in Box._fields])
        actions, ranks, stream = (array.copy() for array in self._start.values())
        guessed = bool(state.get("guessed", False))
        super().__init__(settings, box, (actions, ranks), guessed, stream, *self._events[0])

    @classmethod
    def resume(cls, settings: SearchSettings, state: dict[str, Array], budget: int | None) -> Self:
        """The search that `state` was written from, going on to `budget` if that is given."""
        if "events" in state:
            search = cls(settings, state)
            if search._replay(state):
                search.extend(budget or search.budget)
                return search
            budget = budget or int(state["events"][state["events"][:, 1] > 0][-1, 1])
            warnings.warn(
                "This search was saved with other settings, by another version or on another kind "
                "of processor, so it cannot be repeated exactly. It goes on from its members.",
                stacklevel=4,
            )
        count = int(state["evaluations"][0])
        budget = budget or count + default_budget(state["low"], state["high"])
        stream = rng.generator(state["stream"] + np.uint64(count)).integers(
            2**64, size=1, dtype=np.uint64
        )
        start = (
            state["bests"],
            state["best_values"],
            stream,
            np.array(0),
            np.array([[count, budget]]),
        )
        return cls(settings, state | dict(zip(LOG, start, strict=True)))

    def stop_logging(self) -> None:
        self._log = None

    def extend(self, budget: int) -> None:
        if budget != self.budget:
            self._events.append([self.count, budget])
            super().extend(budget)

    def add_member(self) -> None:
        self._events.append([self.count, _JOIN])
        super().add_member()

    def confirm(self) -> None:
        self._events.append([self.count, _CONFIRM])
        super().confirm()

    def tell(self, results: Floats) -> None:
        if self._log is not None:
            used = self.count - self._began
            if used + len(results) > len(self._log):
                self._log = np.resize(self._log, (2 * (used + len(results)), results.shape[1]))
            self._log[used : used + len(results)] = results
            self._checksum = zlib.crc32(self._waiting[: len(results)].data, self._checksum)
        super().tell(results)

    def write(self, state: dict[str, Array]) -> None:
        """Bring `state` up to date. The best point comes first among the members."""
        forget(state)
        if self._log is not None:
            told = self._log[: self.count - self._began]
            state |= self._start | {
                "events": np.array(self._events),
                "told": told,
                "checksum": np.array(self._checksum),
            }
        state["evaluations"][0] = self.count
        if best := self.best:
            actions, ranks = self.member_actions(), np.maximum(self.members.ranks, best.rank)
            leader = self.members.ranks.argmin()
            actions[leader], ranks[leader] = actions[0], ranks[0]
            actions[0], ranks[0] = best.action, best.rank
            state |= {"bests": actions, "best_values": ranks, "best_results": best.results}
            state["noisy"] = np.array(self._noise.found)

    def _replay(self, state: dict[str, Array]) -> bool:
        """Tell the log again, and say whether the same actions were asked for."""
        told, end = state["told"], int(state["evaluations"][0])
        for count, event in [*state["events"][1:].tolist(), (end, None)]:
            while self.count < count:
                first = self.count - self._began
                results = told[first : first + min(len(self.ask()), count - self.count)]
                if not len(results):
                    return False
                self.tell(results)
            if event == _JOIN:
                self.add_member()
            elif event == _CONFIRM:
                self.confirm()
            elif event:
                self.extend(event)
        return self._checksum == int(state["checksum"])


def default_budget(low: Floats, high: Floats) -> int:
    return 2000 * max(int((low < high).sum()), 1)
