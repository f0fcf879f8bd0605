"""What the two pruning environments share: the data, the risk, the final score and the picture."""

import copy
from typing import Any, Self

import gymnasium
import numpy as np

from isl_envs import checks, rng
from isl_envs.arrays import Array, Floats, Image
from isl_envs.pruning import datasets
from isl_envs.pruning.network import Network
from isl_envs.pruning.network.layout import hidden_widths
from isl_envs.pruning.split import Split
from isl_envs.viewer import Viewer

CONVERGED = 0.5
"""A run has converged if its training error is at most this share of a constant prediction's."""


class PruningBase(gymnasium.Env[Array, Any]):
    metadata = {  # noqa: RUF012
        "render_modes": ["rgb_array", "human"],
        "render_fps": 8,
        "family": "isl_envs.training.families.pruning:PruningFamily",
    }

    columns = {  # noqa: RUF012
        "risk": float, "error": float, "connections": int, "population": int, "evaluations": int,
    }  # fmt: skip
    minimises = True

    weights: Floats
    """The episode's answer so far. Connections that are cut have a weight of zero."""

    def __new__(cls, *_: Any, **settings: Any) -> Self:
        checks.keywords(cls.__name__, cls.__init__, settings)
        return super().__new__(cls)

    def __init__(
        self,
        data: Any,
        hidden: Any,
        split_seed: int,
        target: str | None,
        task: str | None,
        loss: str | None,
        test_size: float,
        size_weight: float,
        render_mode: str | None,
    ) -> None:
        self._viewer = Viewer(render_mode, self.metadata)
        self.render_mode = render_mode
        self.size_weight = checks.number("size_weight", size_weight, 0, 1)
        widths, share = hidden_widths(hidden), checks.number("test_size", test_size, 0, 0.9)
        seed = rng.branch(checks.integer("split_seed", split_seed, 0, 2**128), "split")
        dataset = datasets.load(data, target, task)
        self.data_digest = dataset.digest()
        """Stands for the whole table as it was loaded, whatever the split."""
        self.split = Split(dataset, widths, loss, share, np.random.default_rng(seed))
        self.task = self.split.task
        """The layout and the training rows."""
        self.weights = np.zeros(len(self.task.layout.sources))

    def network(self, weights: Floats | None = None) -> Network:
        """A predictor with these weights: by default, the episode's answer so far."""
        weights = self.weights if weights is None else np.asarray(weights, float)
        if weights.shape != self.weights.shape or not np.isfinite(weights).all():
            raise ValueError(f"weights must be {len(self.weights):,} finite numbers.")
        return self.split.network(weights)

    def metrics(self, weights: Floats | None = None) -> dict[str, float]:
        """The final figures of a network."""
        network = self.network(weights)
        metrics = {
            "risk": self.task.risk(network.weights, self.size_weight),
            "error": self.task.error(network.weights),
            "connections": network.connections,
            "connections_pruned": network.layout.connections - network.connections,
            "nodes_pruned": network.units - network.compact().units,
        }
        if len(self.split.test_target):
            metrics["test_score"] = self.test_score(network)
        return metrics

    def answer(self) -> dict[str, Array]:
        return {"weights": self.weights.copy()}

    def practice_copy(self) -> Self:
        """A copy that shares the rows. No step reads the test rows, so practice is fair."""
        return copy.deepcopy(self, {id(part): part for part in (self.task, self.split)})

    def test_score(self, network: Network) -> float:
        """Accuracy, or MAE in the target's units. Nothing else reads the test rows."""
        predicted, truth = self.split.predict(network), self.split.test_target
        return float(
            np.mean(predicted == truth if self.task.classifies else abs(predicted - truth))
        )

    def render(self) -> Image | None:
        if self.render_mode is None:
            return None
        from isl_envs.pruning.network.drawing import draw  # it loads matplotlib, for a font

        network = self.network()
        return self._viewer.present(draw(network, self.caption(network)))

    def caption(self, network: Network) -> str:
        size = f"{network.connections:,} of {network.layout.connections:,} connections"
        return f"{size}, training error {self.task.error(network.weights):.3f}"

    def close(self) -> None:
        self._viewer.close()

    def _show(self) -> None:
        if self.render_mode == "human":
            self.render()
