"""Settings as JSON that reads back as the same values. Reading runs no code."""

import base64
import io
from collections import deque
from collections.abc import Callable
from pathlib import Path, PurePath
from typing import Any

import numpy as np

_TAG = "$"
_COLLECTIONS = {kind.__name__: kind for kind in (tuple, set, frozenset)}


class NotPlain(TypeError, ValueError):
    """A value that only code could make again, such as a function or a network."""


def encode(value: Any) -> Any:
    """Numbers, text, paths, arrays, learners, and Python's own containers of those."""
    kind = type(value)
    if isinstance(value, np.number | np.bool_):
        value = value.item()
    if isinstance(value, str | int | float | None):
        return value
    if kind is list:
        return list(map(encode, value))
    if kind is dict and all(type(key) is str and key != _TAG for key in value):
        return {key: encode(item) for key, item in value.items()}
    if kind is dict:
        return {_TAG: "dict", "value": encode(list(map(list, value.items())))}
    if kind in _COLLECTIONS.values():
        return {_TAG: kind.__name__, "value": encode(list(value))}
    if kind is deque:
        return {_TAG: "deque", "value": [encode(list(value)), value.maxlen]}
    if isinstance(value, PurePath):
        return {_TAG: "path", "value": str(value)}
    if kind is np.ndarray and not value.dtype.hasobject:
        np.save(file := io.BytesIO(), value)
        return {_TAG: "array", "value": base64.b64encode(file.getvalue()).decode()}
    if hasattr(kind, "stored_as") and not (header := value.header())["functions"]:
        return {_TAG: "learner", "value": [header, encode(value.state)]}
    raise NotPlain(f"a {kind.__name__} cannot be saved")


def decode(data: Any, make_learner: Callable[[Any, Any], Any]) -> Any:
    """The value that `encode` was given. `make_learner` takes a learner's header and state."""
    if isinstance(data, list):
        return [decode(item, make_learner) for item in data]
    if not isinstance(data, dict):
        return data
    if _TAG not in data:
        return {key: decode(item, make_learner) for key, item in data.items()}
    tag, value = data[_TAG], data["value"]
    if tag == "learner":
        return make_learner(value[0], decode(value[1], make_learner))
    readers: dict[str, Callable[[Any], Any]] = {
        **_COLLECTIONS,
        "dict": dict,
        "deque": lambda parts: deque(*parts),
        "path": Path,
        "array": lambda text: np.load(io.BytesIO(base64.b64decode(text)), allow_pickle=False),
    }
    if tag not in readers:
        raise ValueError(f"A saved setting is of the unknown kind {tag!r}. Upgrade isl-envs.")
    return readers[tag](decode(value, make_learner))
