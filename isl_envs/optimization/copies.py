"""Any number of episodes on one problem: what the single and vector environments share."""

from collections import deque
from typing import Any

import numpy as np
from gymnasium import spaces

from isl_envs import checks
from isl_envs.arrays import Floats, Image, Ints
from isl_envs.optimization.calls import real_array
from isl_envs.optimization.episodes import FEATURES, Episodes, Transition, confine, transition
from isl_envs.optimization.problems import Problem

METADATA: dict[str, Any] = {
    "render_modes": ["human", "rgb_array"],
    "render_fps": 30,
    "family": "isl_envs.training.families.optimization:OptimizationFamily",
}

_TRAIL = 500


class Copies:
    def __init__(self, problem: Problem, copies: int, drawn: bool) -> None:
        dim = problem.box.dim
        checks.fits_in_memory("num_envs × dim", 100 * copies * dim)
        self.problem = problem
        self.action_space = spaces.Box(-1, 1, (dim,), np.float32)
        self.observation_space = spaces.Box(-1, 1, (2 * dim + FEATURES,), np.float32)
        self.optima = np.zeros((copies, dim))
        self.episodes = Episodes.new(copies, dim)
        self._trails = [deque[Floats](maxlen=_TRAIL) for _ in range(copies if drawn else 0)]
        """The first two coordinates and the value of the latest points."""

    def reset(self, copy: int, generator: np.random.Generator) -> None:
        self.optima[copy] = self.problem.hide_optimum(generator)
        self.episodes.clear(copy)
        if self._trails:
            self._trails[copy].clear()

    def blank(self) -> Transition:
        """An outcome of zeros. Its observation is that of an episode that has just begun."""
        copies, dim = self.optima.shape
        observations = np.zeros((copies, 2 * dim + FEATURES), np.float32)
        return Transition(observations, np.zeros(copies), np.zeros(copies, bool))

    def step(self, copies: Ints, actions: Floats) -> tuple[Transition, Floats]:
        """Evaluate one checked action for each of `copies`. Return the outcome and the values."""
        optima = self.optima if len(copies) == len(self.optima) else self.optima[copies]
        values, outcome = self.problem.values(actions, optima), self.blank()
        transition(self.episodes, self.problem.rules, copies, actions, values, outcome)
        if self._trails:
            for copy, action, value in zip(copies, actions, values, strict=True):
                self._trails[copy].append(np.append(np.append(action, 0)[:2], value))
        return outcome, values

    def frame(self, copy: int, members: Floats | None = None) -> Image:
        """The landscape, the points tried, and any members of a population."""
        from isl_envs.optimization import drawing  # Matplotlib is slow to import

        trail = np.reshape(self._trails[copy] if self._trails else [], (-1, 3))
        ground = drawing.ground(self.problem, self.optima[copy], trail)
        best = self.episodes.best_action[copy] if self.episodes.best[copy] < np.inf else None
        return drawing.frame(ground, trail[:, :2], best, members)


def checked_actions(actions: Any, shape: tuple[int, ...], name: str = "action") -> Floats:
    """New rows in [-1, 1], at full precision. `Box.contains` would refuse float64."""
    given = real_array(name, actions)
    if given.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, not {given.shape}.")
    rows = np.ascontiguousarray(given, float).reshape(-1, shape[-1])
    confined = np.empty(rows.shape)
    if not confine(rows, confined):
        raise ValueError(f"{name} must be finite, not NaN or infinite.")
    return confined
