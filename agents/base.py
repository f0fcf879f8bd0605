"""The two halves of every algorithm: a `Learner` is kept and saved, a `Population` is at work."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker

from isl_envs import checks, rng, storage
from isl_envs.arrays import Array, Floats

SocialRule = Callable[[Floats, Floats, Floats, np.random.Generator], Floats]
"""From what a newcomer knows, what the members know, and their scores, to what it learns."""


class Population(ABC):
    """A learner at work in an environment: all that the ISL loop sees of either."""

    columns: Mapping[str, type]
    """The name and type of each figure that a round reports. The first is the score."""
    minimises = False
    """Whether a lower score is better."""
    thin_history = False
    """Whether rounds are so cheap that a long history keeps only log-spaced ones."""
    default_rounds: int | None = None
    """How long to train when the caller does not say. `None` is until `finished`."""
    fused = False
    """Whether rounds run in one compiled loop, and not through the environment's `step`."""
    finished = False
    """Set when no further round is possible, as when a budget is spent."""
    resumable = False
    """Whether the learner, saved between any two rounds, carries on bit for bit when it is loaded
    and trained without a seed in a new, equal environment."""

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of members."""

    @property
    def capacity(self) -> int:
        """The most members that there can be. Only read when there is a schedule."""
        raise ValueError(f"{type(self).__name__} cannot grow, so it takes no schedule.")

    @property
    def round_steps(self) -> int | None:
        """The most agent-steps that a round can take at the present size, if that is known."""
        return None

    @abstractmethod
    def advance(self, rounds: int) -> Floats:
        """Individual learning: play up to `rounds` rounds, and return a new row for each.

        Results must not depend on how the rounds are split between calls.
        """

    def add_member(self) -> None:
        """Social learning: create a member, let it learn from the others, and admit it."""
        raise NotImplementedError

    def conclude(self) -> dict[str, float]:
        """Bring the learner's `state` up to date, and return its metrics. Training may go on."""
        return {}

    def close(self) -> None:  # noqa: B027 (most hold nothing)
        """Release what training has held."""


class RoundByRound(Population):
    """A population whose rounds are played one at a time, in Python."""

    @abstractmethod
    def play(self) -> None:
        """Play one round."""

    @abstractmethod
    def figures(self) -> tuple[float, ...]:
        """The present value of each column."""

    def advance(self, rounds: int) -> Floats:
        rows: list[tuple[float, ...]] = []
        while len(rows) < rounds and not self.finished:
            self.play()
            rows.append(self.figures())
        return np.array(rows, float).reshape(-1, len(self.columns))


@dataclass(kw_only=True, eq=False)
class Learner(ABC):
    """An algorithm's settings, which are its fields, and what it has learned, in `state`."""

    stored_as: ClassVar[str]
    """The name in saved files. It is the class's own unless set, as it must be before a rename."""

    state: dict[str, Array] = field(default_factory=dict, init=False, repr=False)
    clock: dict[str, Any] = field(default_factory=dict, init=False, repr=False)
    """The ISL loop's counters, with which a schedule carries on where it stopped."""

    def __init_subclass__(cls) -> None:
        cls.stored_as = vars(cls).get("stored_as", cls.__name__)

    def __new__(cls, *_: Any, **settings: Any) -> Self:
        checks.keywords(cls.__name__, cls.__init__, settings)
        return super().__new__(cls)

    @abstractmethod
    def start(self, env: Any, seed: np.random.SeedSequence | None) -> Population:
        """Check that `env` suits this learner, and set to work. `train` calls this on a copy."""

    def stream(self, seed: np.random.SeedSequence | None) -> rng.Stream:
        """The learner's random numbers. Without a seed, a trained learner continues its own."""
        if seed is not None or "stream" not in self.state:
            self.state["stream"] = rng.new_stream(rng.branch(seed, "learner"))
        stream = self.state["stream"]
        if stream.shape != (1,) or stream.dtype != np.uint64:
            raise ValueError("The learner's random stream is damaged.")
        return stream

    @property
    def settings(self) -> dict[str, Any]:
        return {item.name: getattr(self, item.name) for item in fields(self) if item.init}

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin.state, twin.clock = copy.deepcopy((self.state, self.clock))
        return twin

    def to_bytes(self) -> bytes:
        code = [name for name, value in self.settings.items() if callable(value)]
        settings = {name: value for name, value in self.settings.items() if name not in code}
        header = {"kind": self.stored_as, "settings": settings, "clock": self.clock}
        return storage.pack(header | {"functions": code}, self.state)

    def save(self, path: storage.PathLike) -> None:
        """Write settings and state. Functions among the settings are not saved."""
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        storage.write_atomically(path, self.to_bytes())

    @classmethod
    def load(cls, path: storage.PathLike, **changes: Any) -> Self:
        """Read what `save` wrote. Keywords change settings, and supply unsaved functions."""
        header, state = storage.read(path)
        if header.get("kind") != cls.stored_as:
            raise ValueError(f"{path} holds {header.get('kind')}, not {cls.__name__}.")
        for name in header["functions"]:
            if name not in changes:
                raise ValueError(f"{path} was saved with your own {name}: pass {name}= to load.")
        learner = checks.build(cls, header["settings"] | changes)
        learner.state, learner.clock = state, header["clock"]
        return learner


def bare(env: Any) -> Any:
    """Strip only the wrappers that `gym.make` adds. Test the result with `type(...) is`.

    A user's wrapper or subclass then fails that test, and so is never bypassed by a fused loop.
    """
    while type(env) in (OrderEnforcing, PassiveEnvChecker):
        env = env.env
    return env
