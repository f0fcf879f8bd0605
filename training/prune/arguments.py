"""What the estimators are given: `X` and `sample_weight`, checked as scikit-learn expects."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from isl_envs.arrays import Floats
from isl_envs.tables.schema import refuse_repeats


def feature_names(estimator: Any) -> list[str]:
    numbered = (f"x{i}" for i in range(estimator.n_features_in_))
    return list(getattr(estimator, "feature_names_in_", numbered))


def feature_table(estimator: Any, X: Any, reset: bool = False) -> dict[str, Any]:
    """The columns by name: arrays if all hold numbers, and otherwise Series."""
    if not reset:
        check_is_fitted(estimator)
    if isinstance(X, list) or (isinstance(X, np.ndarray) and X.dtype.kind in "OU"):
        cells = np.asarray(X, object)
        if cells.ndim == 2 and any(isinstance(cell, str) for cell in cells.flat):
            X = pd.DataFrame(cells)
    if isinstance(X, pd.DataFrame):
        refuse_repeats(list(map(str, X.columns)))
        if len(X) > reset and any(dtype.kind not in "biufc" for dtype in X.dtypes):
            validate_data(estimator, X, reset=reset, skip_check_array=True)
            return dict(
                zip(feature_names(estimator), (column for _, column in X.items()), strict=True)
            )
    X = validate_data(
        estimator,
        X,
        reset=reset,
        dtype=float,
        ensure_all_finite="allow-nan",
        ensure_min_samples=1 + reset,
    )
    return dict(zip(feature_names(estimator), X.T, strict=True))


def checked_weights(given: Any, rows: int) -> Floats:
    given = (
        np.full(rows, 1 if given is None else given)
        if given is None or np.isscalar(given)
        else given
    )
    weights: Floats = check_array(
        given, ensure_2d=False, dtype=float, ensure_non_negative=True, input_name="sample_weight"
    )
    if weights.shape != (rows,):
        raise ValueError(f"sample_weight has the shape {weights.shape}, and X has {rows:,} rows.")
    if not weights.any():
        raise ValueError("Every sample_weight is zero: at least one weight must be positive.")
    return weights
