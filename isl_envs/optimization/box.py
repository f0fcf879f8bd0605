"""Bounds, and the one map from actions in [-1, 1] to points within them."""

from typing import Any, NamedTuple

import numpy as np

from isl_envs.arrays import Array, Bools, Floats
from isl_envs.jit import kernel
from isl_envs.optimization.arithmetic import clip
from isl_envs.optimization.calls import real_array

MAX_DIM = 100_000
ENDLESS = 1e100
"""What stands in for an infinite bound."""
WIDE = 1e4
"""Bounds this many times the size of a first guess say nothing about its variable's scale."""


class Box(NamedTuple):
    low: Floats
    high: Floats
    integral: Bools
    half_width: Floats
    origin: Floats
    """A point that the map reaches exactly: the first guess if there is one, or the centre."""
    origin_action: Floats

    @classmethod
    def of(cls, bounds: Any, x0: Any = None, integrality: Any = None) -> "Box":
        """Check what the user gave: (low, high) pairs or SciPy's `Bounds`, and the rest."""
        guess = None if x0 is None else np.atleast_1d(real_array("x0", x0))
        low, high = _limits(bounds, guess)
        integral = _integral(integrality, len(low))
        low, high = np.where(integral, [np.ceil(low), np.floor(high)], [low, high])
        if (low > high).any():
            raise ValueError("bounds must hold an integer for each variable in integrality.")
        # An integer on a bound gets as wide a share of the actions as any other.
        half_width, centre = high / 2 - low / 2 + integral / 2, high / 2 + low / 2
        box = cls(low, high, integral, half_width, centre, np.zeros(len(low)))
        if guess is None:
            return box
        if guess.shape != low.shape:
            raise ValueError(f"x0 must have shape {low.shape}, as bounds has, not {guess.shape}.")
        guess = guess.astype(float)
        if not ((low <= guess) & (guess <= high) & (~integral | (guess == np.rint(guess)))).all():
            raise ValueError("x0 must lie within bounds, and be whole where integrality is true.")
        return box._replace(origin=guess, origin_action=box.to_action(guess))

    @classmethod
    def around(cls, bounds: Any, x0: Any = None, integrality: Any = None) -> "Box":
        """As `of`, but with a first guess, bounds may be very wide, infinite or missing.

        The guess is then the action zero, around which floats are dense enough for any width.
        """
        if x0 is None:
            return cls.of(bounds, x0, integrality)
        guess = np.atleast_1d(real_array("x0", x0))
        pairs = _pairs([(None, None)] * len(guess) if bounds is None else bounds, guess)
        box = cls.of(np.where(np.isinf(pairs), np.sign(pairs) * ENDLESS, pairs), x0, integrality)
        wide = box.half_width / WIDE > np.maximum(np.abs(box.origin), 1)
        reach = np.maximum(box.high / 2 - box.origin / 2, box.origin / 2 - box.low / 2)
        power = np.ldexp(1.0, np.minimum(np.frexp(reach)[1] + 1, 1023))  # which divides exactly
        return box._replace(
            half_width=np.where(wide, power, box.half_width),
            origin_action=np.where(wide, 0.0, box.origin_action),
        )

    @property
    def dim(self) -> int:
        return len(self.low)

    @property
    def has_continuum(self) -> bool:
        return bool((~self.integral & (self.low < self.high)).any())

    def check_rows(self, actions: Floats) -> None:
        if actions.shape[1:] != self.low.shape:
            raise ValueError(f"actions must have shape (n, {self.dim}), not {actions.shape}.")

    def to_points(self, actions: Floats) -> Floats:
        """A new row for each row of `actions`."""
        self.check_rows(actions)
        points = np.empty(actions.shape)
        _fill_points(self, actions, points)
        return points

    def to_point(self, action: Any) -> Floats:
        return self.to_points(np.array([action], float)).ravel()

    def to_action(self, point: Any) -> Floats:
        offset = (np.asarray(point) - self.origin) / np.where(self.half_width, self.half_width, 1)
        action: Floats = np.fmin(np.fmax(self.origin_action + offset, -1.0), 1.0)
        return action


@kernel(allocates=False)
def _fill_points(box: Box, actions: Floats, points: Floats) -> None:
    low, high, integral, half_width, origin, origin_action = box
    for i in range(len(actions)):
        action, point = actions[i], points[i]
        for j in range(len(action)):
            offset = action[j] - origin_action[j]
            x = origin[j] + half_width[j] * offset
            # Rounding must not keep the ends of the actions from reaching the bounds.
            x = x if (abs(action[j]) < 1.0) | (offset == 0.0) else offset * np.inf
            point[j] = clip(x, low[j], high[j])
    for j in range(len(integral)):
        for i in range(len(points) if integral[j] else 0):
            points[i, j] = np.rint(points[i, j]) + 0.0  # adding zero turns -0.0 into 0.0


def _pairs(bounds: Any, guess: Floats | None) -> Array:
    if hasattr(bounds, "lb"):
        bounds = np.column_stack([bounds.lb, bounds.ub])
        if len(bounds) == 1 and guess is not None:
            bounds = bounds.repeat(len(guess), axis=0)
    elif isinstance(bounds, list | tuple) and all(map(_is_pair, bounds)):
        bounds = [
            (-np.inf if low is None else low, np.inf if high is None else high)
            for low, high in bounds
        ]
    pairs = real_array("bounds", bounds)
    if pairs.ndim != 2 or pairs.shape[1] != 2 or not 1 <= len(pairs) <= MAX_DIM:
        raise ValueError(
            f"bounds must be a (low, high) pair for each of 1 to {MAX_DIM:,} variables, "
            f"not an array of shape {pairs.shape}."
        )
    return pairs


def _is_pair(item: Any) -> bool:
    return isinstance(item, list | tuple) and len(item) == 2


def _limits(bounds: Any, guess: Floats | None) -> tuple[Floats, Floats]:
    pairs = _pairs(bounds, guess)
    for j in np.flatnonzero(~np.isfinite(pairs).all(axis=1) | (pairs[:, 0] > pairs[:, 1])):
        raise ValueError(
            f"bounds[{j}] must be finite with low <= high, not {pairs[j].tolist()}. "
            "Infinite bounds need minimize's default method and a first guess, x0."
        )
    return pairs[:, 0].astype(float), pairs[:, 1].astype(float)


def _integral(integrality: Any, dim: int) -> Bools:
    flags = real_array("integrality", False if integrality is None else integrality)
    if flags.shape not in [(), (1,), (dim,)] or not np.isin(flags, [0, 1]).all():
        raise ValueError(f"integrality must be true or false, for all {dim} variables or for each.")
    return np.broadcast_to(flags, dim).astype(bool)
