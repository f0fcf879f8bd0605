"""`Memetic`'s searches, and the accounts by which effort goes to whichever is paying off."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from isl_envs.agents.optimizers.coordinates import coordinate_search
from isl_envs.agents.optimizers.covariance import covariance_adaptation
from isl_envs.agents.optimizers.gradient import quasi_newton
from isl_envs.agents.optimizers.searches import Context, Search

_FINDERS_SHARE = 0.5
_BONUS = 5.0
_DECAY = 0.8


class Method(NamedTuple):
    search: Callable[[Context], Search]
    share: float
    """Its share of the evaluations, relative to the others', while none is paying off."""
    head_start: int = 0
    """The evaluations for each variable that it gets first. Quick searches are tried early."""
    least_budget: int = 0
    """With fewer evaluations for each variable, it could not take a step."""
    polishes: bool = False
    """Whether it only descends, and so should always work on a member's latest point."""


SEARCHES = {
    "gradient": Method(quasi_newton, share=0.1, head_start=6, least_budget=2, polishes=True),
    "coordinates": Method(coordinate_search, share=0.05, head_start=2),
    "covariance": Method(covariance_adaptation, share=1.0),
}


@dataclass(eq=False)
class Arm:
    """One search, with its account and its search under way."""

    method: Method
    usage: float = 0.0
    """Its evaluations so far, each divided by its share at the time. The lowest usage goes next."""
    success: float = 0.0
    """1 after a round that lowered the best value. It fades with each round that does not."""
    promising: bool = False
    searched: set[int] = field(default_factory=set)
    """The members that have had its search, and have not learned from another arm since."""
    member: int = 0
    lowest: float = math.inf
    """The best value of the search under way."""
    steps: Search = field(init=False)
    answer: Any = None
    """The values that `steps` is waiting for."""

    def promise(self, claim: bool) -> None:
        self.promising = claim

    def charge(self, evaluations: int) -> None:
        self.usage += evaluations / self.method.share

    def charge_by_results(self, evaluations: int, paid: bool, found_best_basin: bool) -> None:
        """Success makes evaluations cheaper, but never free: the others always get their turn."""
        self.success = 1.0 if paid else _DECAY * self.success
        favoured, success = (
            found_best_basin or self.promising,
            1.0 if self.promising else self.success,
        )
        share = max(self.method.share, _FINDERS_SHARE if favoured else 0.0)
        self.usage += evaluations / (share * (1 + _BONUS * success))
