"""Any standard space, as the flat arrays that a multilayer perceptron takes and gives."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from isl_envs.agents.state import Stored, check
from isl_envs.arrays import Array

Space = spaces.Space[Any]
SIMPLE_SPACES = (spaces.Discrete, spaces.Box, spaces.MultiDiscrete, spaces.MultiBinary)

_STATE = {"pixel_range": Stored(np.int64, low=1)}


class Observations:
    """Observations as rows of float32: choices are one-hot, and pixels run from 0 to 1."""

    def __init__(self, space: Space, state: dict[str, Array]) -> None:
        for part in _parts(space):
            if not isinstance(part, SIMPLE_SPACES):
                raise ValueError(
                    f"A policy cannot read {type(part).__name__} observations, which have no fixed "
                    "numeric form. Leave them out or encode them, as with Gymnasium's "
                    "FilterObservation or TransformObservation."
                )
        # A policy that was saved without a range has learned from the pixels as they are.
        if "counters" not in state and any(map(_is_pixels, _parts(space))):
            state["pixel_range"] = np.array(255)
        self._source, self._range = space, 1
        if "pixel_range" in state:
            check(state, _STATE)
            self._range = int(state["pixel_range"])
        self.space: Space = spaces.Box(-np.inf, np.inf, (spaces.flatdim(space),), np.float32)

    def __call__(self, observations: Sequence[Any] | Array) -> Array:
        return self._flat(self._source, observations)

    def _flat(self, space: Space, values: Any) -> Array:
        if isinstance(space, spaces.Dict | spaces.Tuple):
            keys: Any = space.keys() if isinstance(space, spaces.Dict) else range(len(space))
            parts = [self._flat(space[key], [value[key] for value in values]) for key in keys]
            return np.concatenate(parts, axis=1)
        rows = _stacked(space, values).reshape(len(values), -1)
        if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
            choices = zip((rows - np.ravel(space.start)).T, _choices(space), strict=True)
            hot = [chosen[:, None] == np.arange(count) for chosen, count in choices]
            return np.concatenate(hot, axis=1, dtype=np.float32)
        rows = rows.astype(np.float32, copy=False)
        return rows / np.float32(self._range) if _is_pixels(space) else rows


class CompactObservations(Observations):
    """Leaves to Stable-Baselines3 the spaces that it encodes rightly, as they take less memory."""

    def __init__(self, space: Space, state: dict[str, Array]) -> None:
        super().__init__(space, state)
        axes = len(space.shape or ())
        if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
            understood = axes <= 1 and not np.any(space.start)
        else:  # SB3 scales only the pixels of arrays with three axes
            understood = axes == 3 or (axes > 0 and self._range == 1)
        if understood:
            self.space = space

    def __call__(self, observations: Sequence[Any] | Array) -> Array:
        if self.space is self._source:
            return _stacked(self.space, observations)
        return super().__call__(observations)


class Actions:
    """A policy's actions are flat, and count from 0. This turns them into the environment's."""

    def __init__(self, space: Space) -> None:
        self._target = space
        self.space: Space
        if isinstance(space, spaces.Discrete):
            self.space = spaces.Discrete(space.n)
        elif isinstance(space, spaces.MultiDiscrete):
            self.space = spaces.MultiDiscrete(space.nvec.ravel())
        elif isinstance(space, spaces.MultiBinary):
            self.space = spaces.MultiBinary(math.prod(space.shape))
        elif isinstance(space, spaces.Box):
            dtype: Any = space.dtype if _is_real(space) else np.float32
            low, high = (bound.ravel().astype(dtype) for bound in (space.low, space.high))
            self.space = spaces.Box(low, high, dtype=dtype)
        else:
            raise ValueError(
                f"A policy cannot take {type(space).__name__} actions. Make them one array, as "
                "with Gymnasium's TransformAction. If each part is an agent's, pass the "
                "environment through `growable`, which makes a team of it."
            )

    def __call__(self, rows: Array) -> Array:
        target = self._target
        actions = rows.reshape(len(rows), *(target.shape or ()))
        if _is_real(target):
            return actions
        whole = np.rint(actions) if actions.dtype.kind == "f" else actions
        return np.asarray(whole + getattr(target, "start", 0), target.dtype)

    def sample(self, mask: Array, generator: np.random.Generator) -> Any:
        """A random action of those that a mask, in the form of `sb3_contrib`, allows."""
        parts = np.split(np.ravel(mask), np.cumsum(_choices(self.space))[:-1])
        chosen = [generator.choice(np.flatnonzero(part)) if part.any() else 0 for part in parts]
        return self(np.array([chosen]))[0]


def _parts(space: Space) -> Iterator[Space]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for part in space.values() if isinstance(space, spaces.Dict) else space:
            yield from _parts(part)
    else:
        yield space


def _choices(space: Any) -> Array:
    """How many values each entry of a discrete space can take."""
    if isinstance(space, spaces.MultiBinary):
        return np.full(space.shape, 2)
    return np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec)


def _stacked(space: Space, observations: Any) -> Array:
    shape = space.shape or ()
    try:
        return np.asarray(observations, space.dtype).reshape(len(observations), *shape)
    except (TypeError, ValueError):
        raise ValueError(
            f"An observation does not fit its space, {space}: the environment or a wrapper "
            "declares the wrong observation_space."
        ) from None


def _is_pixels(space: Space) -> bool:
    return isinstance(space, spaces.Box) and space.dtype == np.uint8 and space.high.max() == 255


def _is_real(space: Space) -> bool:
    return np.dtype(space.dtype).kind == "f"
