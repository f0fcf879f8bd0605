"""The paper's data, and the three forms of an environment's `data` argument."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from isl_envs import checks, storage
from isl_envs.tables.dataset import Dataset, from_arrays, from_table
from isl_envs.tables.files import read_table

_SERVO_ID = 87
_SUNSPOT_PEAK = 191.2
_LAST_TRAINING_YEAR, _LAST_TEST_YEAR = 1920, 1979


def load(data: Any, target: str | None = None, task: str | None = None) -> Dataset:
    """`data` is a built-in name, the path of a CSV file, or `(X, y)`."""
    named = isinstance(data, str) and data in BUILT_IN
    if isinstance(data, str | os.PathLike) and not named:
        if not os.path.isfile(data):  # noqa: PTH113 (it answers False for any malformed path)
            checks.choice("data, if it is no file,", str(data), BUILT_IN)
        return from_table(read_table(data), target, task)
    if target is not None:
        raise ValueError("target names a column of a CSV file, and data is no file.")
    if named and task is not None:
        raise ValueError(f"task is fixed for data={data!r}.")
    if named:
        return BUILT_IN[data]()
    if isinstance(data, Dataset):
        return data
    if isinstance(data, tuple | list) and len(data) == 2:
        return from_arrays(data[0], data[1], task)
    raise checks.WrongType(
        f"data must be one of {', '.join(BUILT_IN)}, a CSV path or (X, y), "
        f"not {type(data).__name__}."
    )


@cache
def _from_scikit_learn(name: str, target_name: str) -> Dataset:
    bunch = getattr(import_module("sklearn.datasets"), f"load_{name}")()
    columns = dict(zip(bunch.feature_names, bunch.data.T, strict=True))
    return Dataset(columns, bunch.target_names[bunch.target], True, target_name)


@cache
def _sunspots(lags: int) -> Dataset:
    table = import_module("statsmodels.datasets.sunspots").load_pandas().data
    table = table[table["YEAR"] <= _LAST_TEST_YEAR]
    windows = sliding_window_view(table["SUNACTIVITY"].to_numpy() / _SUNSPOT_PEAK, lags + 1)
    columns = {f"year − {lag}": windows[:, -1 - lag] for lag in range(1, lags + 1)}
    test_rows = np.flatnonzero(table["YEAR"].to_numpy()[lags:] > _LAST_TRAINING_YEAR)
    return Dataset(columns, windows[:, -1], False, "sunspots", test_rows)


def _servo() -> Dataset:
    dataset = from_table(read_table(_servo_file()), None, "regression")
    rise = dataset.target
    scaled = (rise - rise.min()) / np.ptp(rise)
    # A few long rise times would rule a squared error.
    return replace(dataset, target=scaled, target_name="rise time", loss="mae")


def _servo_file() -> Path:
    folder = os.environ.get("ISL_DATA_DIR")
    if folder and (supplied := Path(folder, "servo.csv")).is_file():
        return supplied
    cached = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "isl-envs/servo.csv")
    if not cached.is_file():
        uci = import_module("ucimlrepo")
        try:
            table = uci.fetch_ucirepo(id=_SERVO_ID).data.original
            cached.parent.mkdir(parents=True, exist_ok=True)
            storage.write_atomically(cached, table.to_csv(index=False).encode())
        except (OSError, ValueError, uci.fetch.DatasetNotFoundError) as error:
            raise checks.Unavailable(
                f"Servo could not be fetched from UCI into the cache ({error}), and ISL_DATA_DIR "
                "names no folder that holds servo.csv."
            ) from error
    return cached


BUILT_IN: dict[str, Callable[[], Dataset]] = {
    "iris": partial(_from_scikit_learn, "iris", "species"),
    "wine": partial(_from_scikit_learn, "wine", "cultivar"),
    "servo": _servo,
    "solar1": partial(_sunspots, 12),
    "solar2": partial(_sunspots, 3),
}
