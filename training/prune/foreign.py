"""What pruning needs of another library's network, and scikit-learn's MLPs as one."""

import copy
from typing import Any, Protocol

import numpy as np
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from isl_envs import checks
from isl_envs.arrays import Array, Floats

Layers = list[tuple[Floats, Floats]]
"""Each layer's matrix, of shape (below, above), and its biases."""


class Foreign(Protocol):
    layers: Layers
    relu_layers: list[int]
    """The hidden layers, counted from 1, whose units are ReLU and not tanh."""

    def matrix(self, x: Any) -> Any:
        """`x` with a row for each case."""

    def targets(self, y: Any) -> tuple[Array | None, Floats]:
        """The classes, if any, and a row for each class or each number to predict."""

    def rebuilt(self, layers: Layers) -> Any:
        """A copy of the model with these layers, which may be narrower."""


class ScikitLearnMLP:
    def __init__(self, model: Any) -> None:
        check_is_fitted(model)
        self._model = copy.deepcopy(model)
        self.layers = list(zip(self._model.coefs_, self._model.intercepts_, strict=True))
        relu = checks.choice("The model's activation", model.activation, ["relu", "tanh"]) == "relu"
        self.relu_layers = list(range(1, len(self.layers))) if relu else []
        if model.out_activation_ == "exp" or (
            model.out_activation_ == "logistic" and model.n_outputs_ > 1
        ):
            raise ValueError("A model for counts, or for several labels at once, cannot be pruned.")

    def matrix(self, x: Any) -> Any:
        return validate_data(self._model, x, reset=False)

    def targets(self, y: Any) -> tuple[Array | None, Floats]:
        if (classes := getattr(self._model, "classes_", None)) is None:
            return None, numeric_targets(y, self._model.n_outputs_)
        return classes, one_hot(column_or_1d(y), classes)

    def rebuilt(self, layers: Layers) -> Any:
        model, kind = copy.deepcopy(self._model), self.layers[0][0].dtype
        model.coefs_ = [matrix.astype(kind) for matrix, _ in layers]
        model.intercepts_ = [biases.astype(kind) for _, biases in layers]
        model.hidden_layer_sizes = tuple(len(biases) for _, biases in layers[:-1])
        # What training left behind has the old shapes, and is as large as the old network.
        vars(model).pop("_optimizer", None)
        model._best_coefs, model._best_intercepts = copy.deepcopy((model.coefs_, model.intercepts_))
        return model


def one_hot(labels: Array, classes: Array) -> Floats:
    rows = classes[:, None] == labels
    if not (known := rows.any(axis=0)).all():
        raise ValueError(f"y has {labels[~known].tolist()[0]!r}, which is no class of the model.")
    return np.asarray(rows, float)


def numeric_targets(y: Any, outputs: int) -> Floats:
    values = check_array(y, dtype=float, ensure_2d=False, input_name="y")
    if values.size != len(values) * outputs:
        raise ValueError(f"y has the shape {values.shape}, and the model has {outputs} outputs.")
    return np.asarray(values.reshape(-1, outputs).T)
