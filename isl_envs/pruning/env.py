"""`isl/Pruning-v0`: an action is a whole candidate network, and the reward is minus its risk."""

from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded

from isl_envs import checks
from isl_envs.arrays import Array
from isl_envs.pruning.base import PruningBase
from isl_envs.pruning.candidates import (
    CONNECTIONS,
    ERROR,
    EVALUATIONS,
    RISK,
    Scorer,
    score_candidates,
)


class PruningEnv(PruningBase):
    """An action is a whole network, and the reward is minus its risk on the training rows.

    An action holds the weights, the biases, and for each connection an entry that keeps it if
    positive. The episode's answer is the candidate of lowest risk.

    Args:
        data: "iris", "wine", "servo", "solar1", "solar2", the path of a table, or `(X, y)`.
        hidden: The hidden layer's width, or a list of widths.
        split_seed: Draws the test rows, which `reset` does not change.
        target: The file's column to predict. The default is the last.
        task: "classification" or "regression". By default the target's values decide.
        loss: "mse", "mae" or, for classes, "cross_entropy". The default is "mse" ("mae" on Servo).
        test_size: The share of rows held out for `metrics` and `test_score`.
        size_weight: The weight of the share of connections in the risk. The error has the rest.
        budget: The number of candidates in an episode.
        weight_range: Weights and biases lie within ± this.
        render_mode: "rgb_array" or "human".
    """

    kind = "pruning"
    allows_practice = False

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
        budget: int = 1_000_000,
        weight_range: float = 2.0,
        render_mode: str | None = None,
    ) -> None:
        self.budget = checks.integer("budget", budget, 1, 2**53)
        self.weight_range = checks.number("weight_range", weight_range, 1e-3, 1e3)
        super().__init__(
            data, hidden, split_seed, target, task, loss, test_size, size_weight, render_mode
        )
        train, spent = self.task, np.array([np.inf, np.inf, 0, self.budget])  # until a reset
        self.scorer = Scorer(
            train.layout, train.rows, train.work, train.constant_loss, self.size_weight,
            self.weight_range, self.budget, self.weights, spent,
        )  # fmt: skip
        self.last_action: Any = None
        """As it arrived, so that a learner can tell whether a wrapper changed it."""
        entries = len(self.weights) + train.layout.connections
        self.action_space = spaces.Box(-1.0, 1.0, (entries,), np.float32)
        self.observation_space = spaces.Box(0.0, 1.0, (4,), np.float32)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        self.weights[:] = 0
        self.scorer.totals[:] = np.inf, np.inf, 0, 0
        self._show()
        return np.array([1, 1, 1, 0], np.float32), {}

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        totals, count = self.scorer.totals, len(self.weights)
        if totals[EVALUATIONS] >= self.budget:
            raise ResetNeeded("Call reset: the episode has not begun, or its budget is spent.")
        self.last_action = action
        action, scores = self._checked(action)[None], np.full((1, 3), np.inf)
        score_candidates(self.scorer, action[:, :count], action[:, count:] > 0, scores)
        score, (best, _, _, spent) = scores[0].tolist(), totals.tolist()
        error, connections = score[ERROR], int(score[CONNECTIONS])
        share = connections / self.task.layout.connections
        seen = error / (1 + error), share, best / (1 + best), spent / self.budget
        info = {"error": error, "connections": connections, "best_risk": best}
        self._show()
        return np.array(seen, np.float32), -score[RISK], False, spent >= self.budget, info

    def figures(self) -> tuple[float, ...]:
        risk, error, connections, evaluations = self.scorer.totals.tolist()
        return risk, error, connections, 1, evaluations

    def _checked(self, action: Any) -> Array:
        """float64 keeps its precision. Values beyond the box are clipped."""
        given = np.asarray(action)
        if given.shape != self.action_space.shape or given.dtype.kind not in "iuf":
            raise ValueError(
                f"action must be numbers of shape {self.action_space.shape}, "
                f"not {given.dtype} of shape {given.shape}."
            )
        if not np.isfinite(given).all():
            raise ValueError("action must be finite.")
        return np.asarray(np.minimum(np.maximum(given, -1.0, dtype=float), 1.0))
