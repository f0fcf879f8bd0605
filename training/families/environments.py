"""Environments by the names that a study gives them: registered ids, and `module:factory`."""

import difflib
import pkgutil
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import gymnasium
import pettingzoo

from isl_envs import checks
from isl_envs.training.families import names


class Factory(NamedTuple):
    make: Callable[..., Any]
    entry_point: Any
    """The class or function that `make` calls."""
    fixed: Mapping[str, Any]
    """The arguments that the id itself sets."""


def find(env_id: object) -> Factory:
    """An id that both registries hold, as our grids' ids are, means PettingZoo's parallel form."""
    if not isinstance(env_id, str):
        raise checks.WrongType(f"env.id must be text such as 'CartPole-v1', not {env_id!r}.")
    module, _, name = env_id.rpartition(":")
    if module:
        names.import_named(f"{module}:")  # which may register the name
    if name in pettingzoo.parallel_registry:
        spec = pettingzoo.parallel_registry[name]
        make = spec.make
    elif name in gymnasium.registry:
        spec = gymnasium.registry[name]
        make = partial(gymnasium.make, spec, disable_env_checker=True)
    elif names.names_code(env_id):
        factory = names.import_named(env_id)
        return Factory(partial(_call, factory), factory, {})
    else:
        known = [*gymnasium.registry, *pettingzoo.parallel_registry]
        hint = "".join(f" Did you mean {i!r}?" for i in difflib.get_close_matches(name, known, 1))
        raise ValueError(
            f"env.id must be a registered id, 'module:Id-v0' for one that a module registers, or "
            f"'module:factory', not {env_id!r:.80}.{hint}"
        )
    named = isinstance(spec.entry_point, str)
    entry_point = pkgutil.resolve_name(spec.entry_point) if named else spec.entry_point
    return Factory(make, entry_point, spec.kwargs)


def _call(factory: Any, **settings: Any) -> Any:
    if not callable(factory):
        raise checks.WrongType(f"env.id must name a class or a function, not {factory!r:.80}.")
    return checks.build(factory, settings, "The environment")
