"""The paper's data, and the three forms of an environment's `data` argument."""

import os
import queue
import threading
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from isl_envs import checks, storage
from isl_envs.pruning import sunspots
from isl_envs.tables.dataset import Dataset, from_arrays, from_numbers
from isl_envs.tables.files import read_table
from isl_envs.tables.selection import from_table

_SERVO_ID = 87
_DOWNLOAD_SECONDS = 20.0
_SUNSPOT_PEAK = 191.2
_LAST_TRAINING_YEAR = 1920


def load(data: Any, target: str | None = None, task: str | None = None) -> Dataset:
    """`data` is a built-in name, the path of a file, or `(X, y)`."""
    named = isinstance(data, str) and data in BUILT_IN
    if isinstance(data, str | os.PathLike) and not named:
        if not os.path.isfile(data):  # noqa: PTH113 (it answers False for any malformed path)
            checks.choice("data, if it is no file,", str(data), BUILT_IN)
        return from_table(
            read_table(data, names=[[target]] if isinstance(target, str) else []), target, task
        )
    if target is not None:
        raise ValueError("target names a column of a file, and data is no file.")
    if named and task is not None:
        raise ValueError(f"task is fixed for data={data!r}.")
    if named:
        return BUILT_IN[data]()
    if isinstance(data, Dataset):
        return data
    if isinstance(data, tuple | list) and len(data) == 2:
        return from_arrays(data[0], data[1], task)
    raise checks.WrongType(
        f"data must be one of {', '.join(BUILT_IN)}, a path or (X, y), not {type(data).__name__}."
    )


@cache
def _from_scikit_learn(name: str, target_name: str) -> Dataset:
    bunch = getattr(import_module("sklearn.datasets"), f"load_{name}")()
    columns = dict(zip(bunch.feature_names, bunch.data.T, strict=True))
    return from_numbers(columns, bunch.target_names[bunch.target], True, target_name)


@cache
def _sunspots(lags: int) -> Dataset:
    windows = sliding_window_view(np.array(sunspots.YEARLY) / _SUNSPOT_PEAK, lags + 1)
    columns = {f"year − {lag}": windows[:, -1 - lag] for lag in range(1, lags + 1)}
    years = sunspots.FIRST_YEAR + lags + np.arange(len(windows))
    test_rows = np.flatnonzero(years > _LAST_TRAINING_YEAR)
    return replace(from_numbers(columns, windows[:, -1], False, "sunspots"), test_rows=test_rows)


def _servo() -> Dataset:
    dataset = from_table(read_table(_servo_file()), None, "regression")
    rise = dataset.target
    scaled = (rise - rise.min()) / np.ptp(rise)
    # A few long rise times would rule a squared error.
    schema = replace(dataset.schema, target="rise time")
    return replace(dataset, target=scaled, schema=schema, loss="mae")


def _servo_file() -> Path:
    folder = os.environ.get("ISL_DATA_DIR")
    if folder and (supplied := Path(folder, "servo.csv")).is_file():
        return supplied
    cached = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "isl-envs/servo.csv")
    if not cached.is_file():
        try:
            contents = _download(_SERVO_ID)
            cached.parent.mkdir(parents=True, exist_ok=True)
            storage.write_atomically(cached, contents)
        except OSError as error:
            raise checks.Unavailable(
                f"Servo could not be fetched from UCI into the cache ({error}), and ISL_DATA_DIR "
                "names no folder that holds servo.csv."
            ) from error
    return cached


def _download(uci_id: int) -> bytes:
    """UCI's client takes no time limit, so it runs in a thread that can be abandoned."""
    answers: queue.SimpleQueue[bytes | Exception] = queue.SimpleQueue()

    def fetch() -> None:
        try:
            fetched = import_module("ucimlrepo").fetch_ucirepo(id=uci_id)
            table = fetched.data.original
            promised = getattr(fetched, "metadata", {}).get("num_instances") or 0
            if len(table) < promised or table.isna().any(axis=None):
                raise EOFError(f"the download was cut short in row {len(table)}")
            answers.put(table.to_csv(index=False).encode())
        except Exception as error:  # a broken transfer surfaces in HTTP, JSON or CSV code
            answers.put(error)

    threading.Thread(target=fetch, daemon=True).start()
    try:
        answer = answers.get(timeout=_DOWNLOAD_SECONDS)
    except queue.Empty:
        raise TimeoutError(f"no answer within {_DOWNLOAD_SECONDS:g} seconds") from None
    if isinstance(answer, Exception):
        raise ConnectionError(f"{type(answer).__name__}: {answer}") from answer
    return answer


BUILT_IN: dict[str, Callable[[], Dataset]] = {
    "iris": partial(_from_scikit_learn, "iris", "species"),
    "wine": partial(_from_scikit_learn, "wine", "cultivar"),
    "servo": _servo,
    "solar1": partial(_sunspots, 12),
    "solar2": partial(_sunspots, 3),
}
