"""`isl/StepwisePruning-v0`: cut a trained network, one connection or unit at a time."""

from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded

from isl_envs import checks
from isl_envs.arrays import Array, Bools
from isl_envs.pruning.base import PruningBase
from isl_envs.pruning.network.descent import Penalty
from isl_envs.pruning.network.layout import live_nodes, mask_of, random_weights, size_of, touching
from isl_envs.pruning.network.training_set import risk

_FIRST_STEPS = 200


class StepwisePruningEnv(PruningBase):
    """From a trained dense network, each action cuts a connection or a hidden unit, or stops.

    The reward is the fall in risk on the training rows, after retraining.

    Args:
        data: "iris", "wine", "servo", "solar1", "solar2", the path of a table, or `(X, y)`.
        hidden: The hidden layer's width, or a list of widths.
        split_seed: Draws the test rows, which `reset` does not change.
        target: The file's column to predict. The default is the last.
        task: "classification" or "regression". By default the target's values decide.
        loss: "mse", "mae" or, for classes, "cross_entropy". The default is "mse" ("mae" on Servo).
        test_size: The share of rows held out for `metrics` and `test_score`.
        size_weight: The weight of the share of connections in the risk. The error has the rest.
        retrain_steps: The most L-BFGS steps after a cut.
        decay: `decay` / 2 × Σw² is added to the loss summed over the rows.
        max_steps: The steps in an episode. The default is the number of connections.
        render_mode: "rgb_array" or "human".
    """

    kind = "stepwise"
    allows_practice = True

    def __init__(
        self,
        data: Any = "iris",
        hidden: Any = 20,
        split_seed: int = 0,
        *,
        target: str | None = None,
        task: str | None = None,
        loss: str | None = None,
        test_size: float = 0.3,
        size_weight: float = 0.3,
        retrain_steps: int = 10,
        decay: float = 0.1,
        max_steps: int | None = None,
        render_mode: str | None = None,
    ) -> None:
        self.retrain_steps = checks.integer("retrain_steps", retrain_steps, 0, 10_000)
        decay = checks.number("decay", decay, 0, 1e6)
        max_steps = None if max_steps is None else checks.integer("max_steps", max_steps, 1)
        super().__init__(
            data, hidden, split_seed, target, task, loss, test_size, size_weight, render_mode
        )
        layout = self.task.layout
        self._penalty = Penalty(l2=decay / len(self.task))
        self.max_steps = max_steps or layout.connections
        self.stop_action = layout.connections + layout.first_output - layout.first_hidden
        self.action_space = spaces.Discrete(self.stop_action + 1)
        self.observation_space = spaces.Box(0.0, 1.0, (2 * layout.connections + 2,), np.float32)
        self._steps_left = self._steps_taken = 0
        self._risk = self._error = 1.0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        self.weights = random_weights(self.task.layout, self.np_random)
        self._steps_left, self._steps_taken = self.max_steps, 0
        self._retrain(_FIRST_STEPS)
        self._show()
        return self._observe(), self._info()

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        if not self._steps_left:
            raise ResetNeeded("Call reset: the episode has not begun, or is over.")
        action = action[()] if isinstance(action, np.ndarray) else action
        action = checks.integer("action", action, 0, self.stop_action)
        layout, before = self.task.layout, self._risk
        if action != self.stop_action:
            connections, unit = self.weights[: layout.connections], action - layout.connections
            cut = action if unit < 0 else touching(layout, layout.first_hidden + unit)
            if connections[cut].any():
                connections[cut] = 0
                self._retrain(self.retrain_steps)
        info = self._info()
        self._steps_taken += 1
        terminated = action == self.stop_action or not info["connections"]
        self._steps_left = 0 if terminated else self._steps_left - 1
        self._show()
        truncated = not (terminated or self._steps_left)
        return self._observe(), before - self._risk, terminated, truncated, info

    def action_masks(self) -> Bools:
        """Which actions do something: the live connections, the live units, and stopping."""
        layout = self.task.layout
        units = live_nodes(layout, self.weights)[layout.first_hidden : layout.first_output]
        return np.concatenate([mask_of(layout, self.weights), units, [True]])

    def figures(self) -> tuple[float, ...]:
        return self._risk, self._error, self._info()["connections"], 1, self._steps_taken

    def _retrain(self, steps: int) -> None:
        self.task.train(self.weights, self._penalty, steps)
        self._error = self.task.error(self.weights)
        self._risk = risk(self._error, self._share(), self.size_weight)

    def _share(self) -> float:
        return size_of(self.task.layout, self.weights) / self.task.layout.connections

    def _observe(self) -> Array:
        strengths = np.abs(self.weights[: self.task.layout.connections])
        summary = [self._error / (1 + self._error), self._share()]
        return np.concatenate([strengths > 0, np.tanh(strengths), summary], dtype=np.float32)

    def _info(self) -> dict[str, Any]:
        connections = size_of(self.task.layout, self.weights)
        return {"error": self._error, "connections": connections, "risk": self._risk}
