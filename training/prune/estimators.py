"""scikit-learn estimators that return a tiny network."""

import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from isl_envs import checks, storage
from isl_envs.arrays import Array, Bools, Floats
from isl_envs.pruning.env import PruningEnv
from isl_envs.pruning.network import Network
from isl_envs.tables.dataset import Dataset
from isl_envs.training.prune import methods
from isl_envs.training.prune.export import write_onnx


class _PrunedMLP(BaseEstimator):  # type: ignore[misc]
    """A multilayer perceptron with as few connections as its data allows.

    Args:
        hidden: The width of the dense network's hidden layer, or a tuple of widths.
        method: "search" (our strongest), "swarms" (the paper's), "magnitude", "obd", "obs",
            "dense", or a learner from `isl_envs.agents.pruners` with settings of your own.
        max_connections: The most connections that may be left. Biases do not count.
        tolerance: Raise it for smaller networks, or lower it for more accurate ones. `None` is the
            method's own, 0.01.
        loss: "mse", "mae" or, for classes, "cross_entropy".
        random_state: Fixes the result.

    Attributes:
        network_: The pruned network, without dead units and unused inputs.
        front_: A DataFrame of error against size. `with_size` picks another of its rows.
    """

    def __init__(
        self,
        hidden: Any = 20,
        *,
        method: Any = "search",
        max_connections: int | None = None,
        tolerance: float | None = None,
        loss: str = "mse",
        random_state: Any = None,
    ) -> None:
        self.hidden = hidden
        self.method = method
        self.max_connections = max_connections
        self.tolerance = tolerance
        self.loss = loss
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Standardise the inputs, then train and prune. After an error, nothing has changed."""
        learner = methods.make_learner(
            self.method, max_connections=self.max_connections, tolerance=self.tolerance
        )
        fitted, classifies = copy.copy(self), isinstance(self, ClassifierMixin)
        X, y = validate_data(
            fitted, X, y, dtype=float, y_numeric=not classifies, ensure_min_samples=2
        )
        if classifies:
            check_classification_targets(y)
        classes, y = np.unique(y, return_inverse=True) if classifies else (None, y.astype(float))
        dataset = Dataset(dict(zip(fitted._names, X.T, strict=True)), y, classifies, "y")
        env = PruningEnv(dataset, self.hidden, loss=self.loss, test_size=0)
        pruned = methods.prune(env, learner, self._seed())

        self.__dict__ = fitted.__dict__
        self.network_ = replace(pruned.chosen, classes=classes)
        self.front_ = pruned.front
        self.front_networks_ = [replace(network, classes=classes) for network in pruned.networks]
        return self

    def predict(self, X: Any) -> Array:
        columns = self._columns(X)
        return self.network_.predict(columns)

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
        return np.isin(self._names, self.kept_features_)

    @property
    def coefs_(self) -> list[Floats]:
        """Each layer's weights, as in scikit-learn's MLPs, from the standardised kept inputs."""
        return [matrix for matrix, _ in self.network_.layers]

    @property
    def intercepts_(self) -> list[Floats]:
        return [biases for _, biases in self.network_.layers]

    def get_support(self, indices: bool = False) -> Array:
        check_is_fitted(self)
        return np.flatnonzero(self.support_) if indices else self.support_

    def with_size(self, max_connections: int) -> Self:
        """A copy that uses the largest network on the front within this size. It trains nothing."""
        check_is_fitted(self)
        checks.integer("max_connections", max_connections, self.front_networks_[0].connections)
        twin = copy.copy(self)
        twin.network_ = [n for n in self.front_networks_ if n.connections <= max_connections][-1]
        return twin

    def to_onnx(self, path: storage.PathLike, *, kept_only: bool = False) -> None:
        """Write a model whose input `X` is a float32 matrix of all features, or the kept ones."""
        check_is_fitted(self)
        names = self.kept_features_ if checks.flag("kept_only", kept_only) else self._names
        write_onnx(self.network_, path, names or self._names, as_matrix=True)

    def save(self, path: storage.PathLike) -> None:
        """Write the network and its preprocessing, without pickle. `isl predict` reads it too."""
        check_is_fitted(self)
        plain = int, float, str, list, tuple, np.number
        settings = {name: v for name, v in self.get_params().items() if isinstance(v, plain)}
        named = hasattr(self, "feature_names_in_")
        self.network_.save(path, columns=self._names, named=named, settings=settings)

    @classmethod
    def load(cls, path: storage.PathLike) -> Self:
        """Read what `save` wrote. The front is not saved."""
        network, (header, _) = Network.load(path), storage.read(path)
        if "settings" not in header:
            raise ValueError(f"{path} holds no estimator. Read it with Network.load.")
        if (network.classes is not None) != issubclass(cls, ClassifierMixin):
            raise ValueError(f"{path} holds the other kind of estimator, not a {cls.__name__}.")
        estimator = checks.build(cls, header["settings"])
        estimator.network_, estimator.front_networks_ = network, [network]
        estimator.n_features_in_ = len(header["columns"])
        if header["named"]:
            estimator.feature_names_in_ = np.array(header["columns"], object)
        return estimator

    @property
    def _names(self) -> list[str]:
        numbered = (f"x{i}" for i in range(self.n_features_in_))
        return list(getattr(self, "feature_names_in_", numbered))

    def _columns(self, X: Any) -> dict[str, Floats]:
        check_is_fitted(self)
        return dict(
            zip(self._names, validate_data(self, X, dtype=float, reset=False).T, strict=True)
        )

    def _seed(self) -> int | None:
        if isinstance(self.random_state, np.random.RandomState):
            return int(self.random_state.randint(2**31))
        return checks.seed("random_state", self.random_state)


class PrunedMLPClassifier(ClassifierMixin, _PrunedMLP):  # type: ignore[misc]
    __doc__ = _PrunedMLP.__doc__

    @property
    def classes_(self) -> Array:
        return np.asarray(self.network_.classes)

    def predict_proba(self, X: Any) -> Floats:
        columns = self._columns(X)
        return self.network_.predict_proba(columns)


class PrunedMLPRegressor(RegressorMixin, _PrunedMLP):  # type: ignore[misc]
    __doc__ = _PrunedMLP.__doc__
