"""How a Gymnasium environment tells a general learner, such as PPO, what an episode achieved."""

from collections.abc import Mapping
from typing import Protocol, Self, runtime_checkable

from isl_envs.arrays import Array


@runtime_checkable
class SelfScoring(Protocol):
    """An environment whose result is not its return, but a best point or a pruned network.

    Learners read these from `env.unwrapped`, so no wrapper can distort them. An environment
    without them is scored by its return, and is practised on in deep copies.
    """

    @property
    def columns(self) -> Mapping[str, type]:
        """The name and type of each figure. The first is the score."""

    @property
    def minimises(self) -> bool:
        """Whether a lower score is better."""

    @property
    def kind(self) -> str:
        """The name under which learners keep the settings that were tuned for this problem."""

    @property
    def allows_practice(self) -> bool:
        """False where practice would give the answer away, so learning must spend the budget."""

    def figures(self) -> tuple[float, ...]:
        """The value of each column in the episode so far."""

    def metrics(self) -> dict[str, float]:
        """The final figures of the episode."""

    def answer(self) -> dict[str, Array]:
        """Copies of what the episode found, under their names in a learner's `state`."""

    def practice_copy(self) -> Self:
        """A copy to train on, which never meets this environment's instance or test data."""
