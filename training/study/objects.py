"""What a script or a notebook has defined or registered, on its way to the study's own workers."""

import io
import pickle
import sys
import types
from typing import Any

import cloudpickle
import gymnasium
import pettingzoo

_REGISTRIES: dict[str, Any] = {
    "gymnasium": gymnasium.registry,
    "pettingzoo": pettingzoo.parallel_registry,
}
_SPEC_FIELDS = ("entry_point", "kwargs", "max_episode_steps", "max_cycles", "additional_wrappers")


def registrations(env_id: str) -> dict[str, Any]:
    """An id's entries by registry, unless importing isl_envs makes them."""
    specs = {name: registry[env_id] for name, registry in _REGISTRIES.items() if env_id in registry}
    return {
        name: spec
        for name, spec in specs.items()
        if not (spec.namespace == "isl" and str(spec.entry_point).startswith("isl_envs."))
    }


def pack(values: dict[str, Any], specs: dict[str, Any]) -> tuple[bytes, bytes, list[str]]:
    """The bytes to send, bytes that tell whether anything has changed, and the modules needed."""
    names = {name.partition(":")[0] for name in values}
    homes = [sys.modules[name] for name in names - cloudpickle.list_registry_pickle_by_value()]
    for home in homes:
        cloudpickle.register_pickle_by_value(home)
    try:
        essence = _Essence(buffer := io.BytesIO())
        fields = [getattr(spec, name, None) for spec in specs.values() for name in _SPEC_FIELDS]
        essence.dump((values, fields))
        needed = essence.modules - names - {"__main__"}
        return cloudpickle.dumps((values, specs)), buffer.getvalue(), sorted(needed)
    except (TypeError, pickle.PicklingError) as error:
        raise ValueError(
            f"{', '.join(values) or 'env.id'} cannot be sent to a worker ({error}). Move it into a "
            "module of its own."
        ) from error
    finally:
        for home in homes:
            cloudpickle.unregister_pickle_by_value(home)


def unpack(contents: bytes) -> None:
    """Make the objects importable under their names, and register the ids."""
    values, specs = pickle.loads(contents)  # from the process that started this worker
    homes = {home: types.ModuleType(home) for home in (name.partition(":")[0] for name in values)}
    for name, value in values.items():
        home, _, attribute = name.partition(":")
        setattr(homes[home], attribute, value)
    sys.modules.update(homes)
    for name, spec in specs.items():
        _REGISTRIES[name][spec.id] = spec


class _Essence(cloudpickle.Pickler):  # type: ignore[misc]
    """Leaves out what differs between sessions: cells' names, line numbers, the order of sets."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.modules: set[str] = set()

    def persistent_id(self, obj: Any) -> Any:
        if type(obj) in (set, frozenset):
            return tuple(sorted(obj, key=repr))
        return (obj.encode(errors="replace"),) if type(obj) is str else None  # shared or not

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, types.CodeType):
            return tuple, ((obj.co_code, obj.co_consts, obj.co_names, obj.co_varnames),)
        if isinstance(obj, types.ModuleType):
            self.modules.add(obj.__name__)
        elif isinstance(obj, type | types.FunctionType):
            self.modules.add(str(obj.__module__))
        reduced = super().reducer_override(obj)
        if isinstance(obj, type | types.FunctionType) and isinstance(reduced, tuple):
            made_of = obj.__bases__ if isinstance(obj, type) else obj.__code__
            return tuple, ((obj.__qualname__, made_of),), *reduced[2:]
        return reduced
