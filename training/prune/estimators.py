"""scikit-learn estimators that return a tiny network."""

import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_consistent_length,
    check_is_fitted,
    validate_data,
)

from isl_envs import checks, storage
from isl_envs.agents import encoding
from isl_envs.agents.base import Learner, decode
from isl_envs.arrays import Array, Bools, Floats
from isl_envs.pruning.env import PruningEnv
from isl_envs.pruning.network import Network
from isl_envs.pruning.network.export.c import CSize
from isl_envs.tables.dataset import from_frame, from_numbers
from isl_envs.training.prune.arguments import checked_weights, feature_names, feature_table
from isl_envs.training.prune.methods import Method, largest_within, seed_of

_HELP = """A multilayer perceptron with as few connections as its data allows.

    `X` may hold text, dates and missing cells, and needs no scaling.

    Args:
        hidden: The width of the dense network's hidden layer, or a tuple of widths.
        method: "search" (our strongest), "gradual" (for large networks), "swarms" (the paper's),
            "magnitude", "obd", "obs", "dense", or a learner from `isl_envs.agents.pruners` with
            settings of your own. "auto" is "search", or "gradual" where that would take long.
        max_connections: The most connections that may be left. Biases do not count.
        tolerance: Raise it for smaller networks, or lower it for more accurate ones. `None` is the
            method's own: 0.01, or 0.04 for "gradual".
        loss: What the size is chosen by: "mse", "mae" or, for classes, "cross_entropy".{}
        max_seconds: A time limit for the pruning. Where it binds, results vary by machine.
        verbose: Whether a fit of over ten seconds says on standard error how far it is.
        random_state: Fixes the result.

    Attributes:
        network_: The pruned network, without dead units and unused inputs.
        front_: A DataFrame of error against size. `with_size` picks another of its rows.
    """


class _PrunedMLP(BaseEstimator):  # type: ignore[misc]
    def __init__(
        self,
        hidden: Any = 20,
        *,
        method: Any = "auto",
        max_connections: int | None = None,
        tolerance: float | None = None,
        loss: str = "mse",
        max_seconds: float | None = None,
        verbose: bool = True,
        random_state: Any = None,
    ) -> None:
        self.hidden = hidden
        self.method = method
        self.max_connections = max_connections
        self.tolerance = tolerance
        self.loss = loss
        self.max_seconds = max_seconds
        self.verbose = verbose
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train and prune. After an error, nothing has changed.

        Args:
            X: A matrix, or a DataFrame whose columns are read as `isl prune` reads a file's.
            y: The target of each row.
            sample_weight: How much each row counts. Only the ratios matter, and 0 leaves a row out.
        """
        method = Method(
            self.method, self.max_connections, self.tolerance, self.max_seconds, bool(self.verbose)
        )
        fitted, classifies = copy.copy(self), isinstance(self, ClassifierMixin)
        name = y.name if isinstance(getattr(y, "name", None), str) else "y"
        y = validate_data(fitted, y=y, y_numeric=not classifies)
        table = feature_table(fitted, X, reset=True)
        check_consistent_length(next(iter(table.values())), y)
        if classifies:
            check_classification_targets(y)
        classes, y = np.unique(y, return_inverse=True) if classifies else (None, y.astype(float))
        name = f"{name} (target)" if name in table else name
        if all(isinstance(column, np.ndarray) for column in table.values()):
            dataset = from_numbers(table, y, classifies, name)
        else:
            dataset = from_frame(pd.DataFrame(table), y, classifies, name)
        dataset = dataset.with_copies_merged(checked_weights(sample_weight, len(y)))
        if classes is not None:
            dataset = dataset.with_class_weights(_by_index(self.class_weight, classes))
            classes = classes[np.unique(dataset.target)]
        env = PruningEnv(dataset, self.hidden, loss=self.loss, test_size=0)
        pruned = method.prune(env, seed_of(self.random_state))

        self.__dict__ = fitted.__dict__
        self.network_ = replace(pruned.chosen, classes=classes)
        self.front_ = pruned.front
        self.front_networks_ = [replace(network, classes=classes) for network in pruned.networks]
        return self

    def predict(self, X: Any) -> Array:
        """Predict for each row, with a warning if any is unlike all training rows.

        Args:
            X: The columns that `fit` was given.
        """
        table = feature_table(self, X)
        return self.network_.predict(table)

    @property
    def n_connections_(self) -> int:
        return self.network_.connections

    @property
    def n_units_(self) -> int:
        """The hidden units that are left."""
        return self.network_.units

    @property
    def kept_features_(self) -> list[str]:
        """The names of the inputs that survive: a DataFrame's own, or x0, x1, ..."""
        return self.network_.columns

    @property
    def support_(self) -> Bools:
        """Which inputs survive."""
        return np.isin(feature_names(self), self.kept_features_)

    @property
    def coefs_(self) -> list[Floats]:
        """Each layer's weights, as in scikit-learn's MLPs, from the standardised kept inputs."""
        return [matrix for matrix, _ in self.network_.layers]

    @property
    def intercepts_(self) -> list[Floats]:
        return [biases for _, biases in self.network_.layers]

    def get_support(self, indices: bool = False) -> Array:
        """Which inputs survive.

        Args:
            indices: Give their positions, and not a mask.
        """
        check_is_fitted(self)
        return np.flatnonzero(self.support_) if indices else self.support_

    def with_size(self, max_connections: int) -> Self:
        """A copy that uses the largest network on the front within a size. It trains nothing.

        Args:
            max_connections: That size.
        """
        check_is_fitted(self)
        twin = copy.copy(self)
        twin.network_ = largest_within(self.front_networks_, max_connections)
        return twin

    def formula(self, digits: int = 7) -> str:
        """The network as equations in the names and units of `X`. They are valid Python.

        Args:
            digits: The significant digits of each coefficient.
        """
        check_is_fitted(self)
        return self.network_.formula(digits)

    def to_c(self, path: storage.PathLike) -> CSize:
        """Write one C99 file that needs only the maths library, and return its cost in bytes.

        Args:
            path: The file. Its name starts the names in it: model.c defines `model_predict`.
        """
        check_is_fitted(self)
        return self.network_.to_c(path)

    def to_onnx(self, path: storage.PathLike, *, kept_only: bool = False) -> None:
        """Write an ONNX model, preprocessing included.

        Its input `X` is a matrix: float32, or double where that would blur a column such as a
        timestamp. If `fit` was given text, each kept column is instead an input of its own.

        Args:
            path: The file.
            kept_only: Whether `X` has only the features that survive.
        """
        check_is_fitted(self)
        names = self.kept_features_ if checks.flag("kept_only", kept_only) else feature_names(self)
        has_text = any(column.text for column in self.network_.schema.columns.values())
        self.network_.to_onnx(path, None if has_text else names or feature_names(self))

    def save(self, path: storage.PathLike) -> None:
        """Write the settings, the network and its preprocessing, without pickle.

        Args:
            path: The file, which `isl predict` reads too.
        """
        check_is_fitted(self)
        settings = self.get_params(deep=False)
        if isinstance(self.random_state, np.random.RandomState):
            settings["random_state"] = None
        if isinstance(self.method, Learner):  # what it has learned elsewhere plays no part here
            settings["method"] = replace(self.method)
        named = hasattr(self, "feature_names_in_")
        self.network_.save(path, named=named, settings=encoding.encode(settings))

    @classmethod
    def load(cls, path: storage.PathLike) -> Self:
        """Read what `save` wrote. The front is not saved.

        Args:
            path: The file.
        """
        network, (header, _) = Network.load(path), storage.read(path)
        if "settings" not in header:
            raise ValueError(f"{path} holds no estimator. Read it with Network.load.")
        if (network.classes is not None) != issubclass(cls, ClassifierMixin):
            raise ValueError(f"{path} holds the other kind of estimator, not a {cls.__name__}.")
        estimator = checks.build(cls, decode(header["settings"]))
        estimator.network_, estimator.front_networks_ = network, [network]
        estimator.n_features_in_ = len(header["columns"])
        if header["named"]:
            estimator.feature_names_in_ = np.array(header["columns"], object)
        return estimator


class PrunedMLPClassifier(ClassifierMixin, _PrunedMLP):  # type: ignore[misc]
    __doc__ = _HELP.format(
        '\n        class_weight: "balanced" makes all classes count alike. A dict gives weights.'
    )

    def __init__(
        self,
        hidden: Any = 20,
        *,
        method: Any = "auto",
        max_connections: int | None = None,
        tolerance: float | None = None,
        loss: str = "mse",
        class_weight: Any = None,
        max_seconds: float | None = None,
        verbose: bool = True,
        random_state: Any = None,
    ) -> None:
        super().__init__(
            hidden, method=method, max_connections=max_connections, tolerance=tolerance, loss=loss,
            max_seconds=max_seconds, verbose=verbose, random_state=random_state,
        )  # fmt: skip
        self.class_weight = class_weight

    @property
    def classes_(self) -> Array:
        return np.asarray(self.network_.classes)

    def predict_proba(self, X: Any) -> Floats:
        """Each class's probability, in the order of `classes_`.

        Args:
            X: The columns that `fit` was given.
        """
        table = feature_table(self, X)
        return self.network_.predict_proba(table)


class PrunedMLPRegressor(RegressorMixin, _PrunedMLP):  # type: ignore[misc]
    __doc__ = _HELP.format("")


def _by_index(class_weight: Any, classes: Array) -> Any:
    """A dict becomes an array of each class's weight."""
    if not isinstance(class_weight, dict):
        return checks.choice("class_weight, if it is no dict,", class_weight, [None, "balanced"])
    for weight in class_weight.values():
        checks.number("A class_weight", weight, 0)
    return compute_class_weight(class_weight, classes=classes, y=classes)
