"""A model as plain arrays: weights, optimisers, counters and experience. No pickle."""

from collections.abc import Iterator, Mapping
from operator import attrgetter
from typing import Any

import numpy as np
import torch

from isl_envs.agents.state import Stored, check
from isl_envs.arrays import Array

_LARGEST = float(np.finfo(np.float32).max)


class Snapshot:
    """The part of a learner's `state` whose names begin with `prefix`."""

    def __init__(self, model: Any, state: dict[str, Array], prefix: str) -> None:
        self._model, self._state, self._prefix = model, state, prefix
        self._tensors = {name: tensor.detach().numpy() for name, tensor in _tensors(model)}

    def store(self, experience: Mapping[str, Array], position: int = 0) -> None:
        """Put views into `state`, which costs no copying. `position` is a place in a ring."""
        model = self._model
        counters = model.num_timesteps, model._n_updates, getattr(model, "_n_calls", 0), position
        arrays = {**self._tensors, "counters": np.array(counters), **experience}
        self._state.update((self._prefix + name, array) for name, array in arrays.items())

    def restore(self, experience: Mapping[str, Array]) -> tuple[dict[str, Array], int]:
        """Load the model. Return the position, and stored rows that are like `experience`'s."""
        for name, like in experience.items():
            self._convert(self._prefix + name, like.dtype)
        layout = {name: _finite(array, array.shape) for name, array in self._tensors.items()}
        layout |= {name: _finite(a, ("kept", *a.shape[1:])) for name, a in experience.items()}
        layout["counters"] = Stored(np.int64, (4,), low=0)
        try:
            check(self._state, {self._prefix + name: item for name, item in layout.items()})
        except ValueError as error:
            raise ValueError(
                f"{error} A trained policy needs the spaces and the net_arch that it learned with."
            ) from None
        stored = {name: self._state[self._prefix + name] for name in layout}
        for name, array in self._tensors.items():
            array[...] = stored[name]
        model = self._model
        model.num_timesteps, model._n_updates, model._n_calls, place = stored["counters"].tolist()
        return {name: stored[name] for name in experience}, place

    def __contains__(self, name: str) -> bool:
        return self._prefix + name in self._state

    def discard(self, names: Mapping[str, Any]) -> None:
        for name in names:
            self._state.pop(self._prefix + name, None)

    def _convert(self, name: str, dtype: np.dtype[Any]) -> None:
        """SB3's releases differ in the types of their buffers. No value may change."""
        rows = self._state.get(name)
        if rows is None or rows.dtype == dtype or rows.dtype.kind not in "iuf":
            return
        with np.errstate(invalid="ignore"):
            converted = rows.astype(dtype)
        if np.array_equal(converted, rows):
            self._state[name] = converted


def _finite(like: Array, shape: tuple[int | str, ...]) -> Stored:
    return Stored(like.dtype, shape, -_LARGEST, _LARGEST)


def _tensors(model: Any) -> Iterator[tuple[str, torch.Tensor]]:
    parts, variables = model._get_torch_save_params()
    for name in variables:
        yield name, getattr(model, name)
    for name in parts:
        part = attrgetter(name)(model)
        if isinstance(part, torch.nn.Module):
            yield from ((f"{name}.{key}", tensor) for key, tensor in part.state_dict().items())
            continue
        for i, parameter in enumerate(part.param_groups[0]["params"]):
            moments = part.state[parameter] = _no_moments(parameter)
            yield from ((f"{name}.{i}.{key}", tensor) for key, tensor in moments.items())


def _no_moments(parameter: torch.Tensor) -> dict[str, torch.Tensor]:
    """Adam's state before its first step, which it would otherwise create only then."""
    mean, square = torch.zeros_like(parameter), torch.zeros_like(parameter)
    return {"step": torch.zeros(()), "exp_avg": mean, "exp_avg_sq": square}
