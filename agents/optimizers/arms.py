"""One kind of search at work, as an arm of a bandit: it keeps count of its cost and success."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from isl_envs.agents.optimizers.results import is_better
from isl_envs.agents.optimizers.searches import Context, Search
from isl_envs.agents.optimizers.sources import Source
from isl_envs.agents.optimizers.window import Window
from isl_envs.arrays import Floats
from isl_envs.optimization.episodes import confine

_BONUS = 5.0
_GLOBAL_BONUS = 1.5  # a converging population improves in most rounds, wherever it is
_DECAY = 0.8


class Method(NamedTuple):
    search: Callable[[Context], Search]
    share: float
    """Its share of the evaluations, relative to the others', while none is paying off."""
    favoured_share: float
    """Its share while it leads. A global search has it for all of its first run too."""
    head_start: float = 0
    """The evaluations for each variable that it gets first. Quick searches are tried early."""
    least_budget: int = 0
    """With fewer evaluations for each variable, it could not get anywhere."""
    delay: float = 0
    """The share of the budget that the others may use before it starts."""
    is_global: bool = False
    """Whether it samples a population, and so takes long to show what it can do."""
    polishes: bool = False
    """Whether it only descends, and so should always work on a member's latest point."""
    starts_afresh: bool = False
    """Whether it makes no use of its member's point, and so takes a newcomer."""


class Arm(Source):
    """One kind of search. It takes on member after member, the best first."""

    def __init__(self, method: Method, context: Context, window: Window) -> None:
        super().__init__()
        self.method, self.context, self._window = method, context, window
        self._members = context.members
        self.usage = 0.0
        """Its evaluations so far, each divided by its share at the time. The lowest goes next."""
        self._success = 0.0
        """1 after a round that lowered the best value. It fades with each round that does not."""
        self._used, self.paid = 0, False
        self._finished, self.record = 0, math.inf
        self._searched: dict[int, float] = {}
        """The rank at which it left each member. One that has improved since is due again."""
        self.member, self._lowest = 0, math.inf
        """The best rank of the search under way."""
        self._search: Search | None = None
        self._ranks: Any = None
        self.charge(-min(method.head_start * window.dim, 0.4 * context.left()))
        self.usage += method.delay * context.left()

    def is_due(self, member: int) -> bool:
        return member not in self._searched or is_better(
            self._members.ranks.item(member), self._searched[member]
        )

    def abandon(self) -> None:
        self._search = self._batch = None

    def charge(self, evaluations: float) -> None:
        self.usage += evaluations / self.method.share

    def settle(self, leads: bool) -> None:
        """Success makes evaluations cheaper, but never free: the others always get their turn."""
        if self._used:
            self._success = 1.0 if self.paid else _DECAY * self._success
            method, promising = self.method, self.context.promising
            untried = method.is_global and not self._finished
            share = method.favoured_share if leads or promising or untried else method.share
            bonus = _GLOBAL_BONUS if method.is_global else _BONUS
            share *= 1 + bonus * max(self._success, promising)
            self.usage += self._used / (share if self._members.settings.adaptive else method.share)
        self._used, self.paid = 0, False

    def propose(self) -> Floats:
        while True:
            if self._search is None:
                self._search, self._ranks = self._next_search(), None
            try:
                self._points = self._search.send(self._ranks)
                break
            except StopIteration:
                self._search = None
                self._finished += 1
        confine(self._points, self._points)
        return self._window.to_actions(self._points)

    def give(self, results: Floats, ranks: Floats) -> None:
        self._used += len(results)
        super().give(results, ranks)

    def learn(self, results: Floats, ranks: Floats) -> None:
        members, record = self._members, self._members.record
        least = members.offer(self.member, self._points, ranks)
        self.context.results, self._ranks = results, ranks
        if least < self._lowest:
            self._lowest, self.record = least, min(least, self.record)
            self._searched[self.member] = min(least, self._searched[self.member])
            self.paid |= is_better(least, record)

    def _next_search(self) -> Search:
        members = self._members
        ranking = members.ranks.argsort(kind="stable").tolist()
        member = None if self.method.starts_afresh else next(filter(self.is_due, ranking), None)
        if member is not None:
            point, value = members.points[member].copy(), members.ranks.item(member)
        elif len(members) < members.settings.max_size:  # the population grows
            member = members.admit()
            point, value = members.points[member].copy(), None
        else:  # the worst member starts again
            member, point, value = ranking[-1], members.newcomers(1)[0], None
        self.member, self._searched[member] = member, members.ranks.item(member)
        self._lowest = math.inf if value is None else value
        self.context.promising, self.context.estimate = False, None
        value = (yield point[None]).item() if value is None else value
        growth = min(self._finished, len(members) - 1)
        self.context = replace(
            self.context, point=point, value=value, growth=growth, rival=self._rival
        )
        yield from self.method.search(self.context)

    def _rival(self) -> float:
        members = self._members
        behind = members.settings.share_record and self._lowest > members.record
        return members.record if behind else math.inf
