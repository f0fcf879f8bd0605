"""Training for a user's `TeamLearner`, which may learn in attributes besides its `state`."""

import copy
from typing import TYPE_CHECKING, Any

import numpy as np

from isl_envs.agents.attributes import digest
from isl_envs.agents.episodes import Episodes
from isl_envs.arrays import Floats
from isl_envs.protocols import preserved

if TYPE_CHECKING:
    from isl_envs.agents.team import TeamLearner


class WatchedEpisodes(Episodes):
    """Finds the attributes that a learner, made anew from its settings and `state`, would lack."""

    def __init__(
        self, env: Any, learner: "TeamLearner", seed: np.random.SeedSequence | None
    ) -> None:
        self._new, before = learner._remade(), _digests(learner)
        new = _digests(self._new)
        super().__init__(env, learner, seed)
        self._prepared = _digests(learner)
        # Drawn at random when the learner was made, as fixed features are, or assigned since.
        self._unique = {n for n in new if new[n] != before.get(n) == self._prepared.get(n)}
        self._earlier = set(learner._kept)
        self._late: dict[str, tuple[Any, bytes]] | None = None

    def advance(self, rounds: int) -> Floats:
        rows = super().advance(rounds)
        if self._late is None:  # what the first episode made
            own = self.learner._attributes()
            self._late = {n: (own[n], digest(own[n])) for n in own if n not in self._prepared}
        return rows

    def conclude(self) -> dict[str, float]:
        learner, now = self.learner, _digests(self.learner)
        changed = {name for name, then in self._prepared.items() if now.get(name, then) != then}
        # What each episode makes anew is scratch. What lasts and changes is not.
        lasting = self._earlier | {
            name
            for name, (value, then) in (self._late or {}).items()
            if vars(learner).get(name) is value and now.get(name, then) != then
        }
        if suspects := changed | lasting | self._unique:
            rebuilt = self._new.copy()
            rebuilt.state, rebuilt.clock = copy.deepcopy((learner.state, learner.clock))
            with preserved(self.env):
                rebuilt.prepare(self.env)
            lacking = sorted(lasting - vars(rebuilt).keys())
            learner._kept = (*learner._differing(rebuilt, suspects), *lacking)
        return super().conclude()


def _digests(learner: "TeamLearner") -> dict[str, bytes]:
    return {name: digest(value) for name, value in learner._attributes().items()}
