"""The part of the box in which `Memetic`'s searches work, scaled to [-1, 1].

It leaves fixed variables out. Where bounds are far wider than a first guess, it covers only the
neighbourhood of the best point, and follows that point.
"""

import numpy as np

from isl_envs.arrays import Bools, Floats
from isl_envs.optimization.box import ENDLESS, WIDE, Box

_REACH = 10.0  # times the size of a variable
_EDGE = 0.9
_SIDES = np.array([[-1.0], [1.0]])


class Window:
    def __init__(self, box: Box, around: Floats | None, global_search: bool = False) -> None:
        """With `global_search`, only variables that have no bounds stay near `around`."""
        self._box, self.global_search = box, global_search
        self.free = np.flatnonzero(box.low < box.high) if (box.low < box.high).any() else [0]
        self.dim = len(self.free)
        self._follows = around is not None and bool((box.half_width > WIDE).any())
        half_range = (box.high / 2 - box.low / 2)[self.free]
        self._bounded = half_range < ENDLESS / 2
        ends = np.repeat(_SIDES, self.dim, axis=1)
        self._narrow, self._open = np.zeros(self.dim, bool), np.zeros(ends.shape, bool)
        """Which variables have a window, and which of its lower and upper edges are not bounds."""
        if around is not None and self._follows:
            overshoots = box.half_width[self.free] > half_range + 0.5
            ends[:, overshoots] = box.to_action([box.low, box.high])[:, self.free][:, overshoots]
            self._narrow = self._too_wide(around, 1.0)
            wanted = around[self.free] + _SIDES * self._reach(around)
            ends = np.where(self._narrow, np.clip(wanted, *ends), ends)
            self._open = self._narrow & (ends == wanted)
        self._centre, self._radius = ends.mean(axis=0), (ends[1] - ends[0]) / 2
        self._whole = self.dim == box.dim and bool((self._radius == 1).all())
        half_width = box.half_width[self.free] * self._radius
        self.spacing: Floats = box.integral[self.free] / np.maximum(half_width, 0.5)
        """The distance between neighbouring integers, or zero for a continuous variable."""

    @property
    def hides_bounds(self) -> bool:
        """Whether a global search would see more."""
        return bool((self._narrow & self._bounded).any())

    def to_actions(self, points: Floats) -> Floats:
        if self._whole:
            return points
        actions = np.empty((len(points), self._box.dim))
        actions[:] = self._box.origin_action
        actions[:, self.free] = self._centre + self._radius * points
        return actions

    def from_actions(self, actions: Floats) -> Floats:
        return np.ascontiguousarray((actions[..., self.free] - self._centre) / self._radius)

    def suits(self, best: Floats) -> bool:
        """Whether an action is neither at an open edge, nor too small for the window to resolve."""
        if not self._follows:
            return True
        cramped = self._open & (_SIDES * self.from_actions(best) > _EDGE)
        return not (cramped.any() or self._too_wide(best, self._radius).any())

    def _too_wide(self, action: Floats, radius: Floats | float) -> Bools:
        wide: Bools = self._reach(action) * (WIDE / _REACH) < radius
        return wide & ~(self.global_search & self._bounded)

    def _reach(self, action: Floats) -> Floats:
        size = np.maximum(np.abs(self._box.to_point(action)), 1.0)[self.free]
        return size / np.maximum(self._box.half_width[self.free], size) * _REACH
