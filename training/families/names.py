"""Turning the names in a study's file into learners, schedules and the user's own functions."""

import importlib
import inspect
import pkgutil
from collections.abc import Iterable, Mapping
from typing import Any

from isl_envs import checks


def names_code(value: object) -> bool:
    """Whether a setting has the form `module:attribute`, which names the user's own code."""
    module, colon, attribute = str(value).partition(":")
    parts = f"{module}.{attribute}".split(".")
    return isinstance(value, str) and bool(colon) and all(map(str.isidentifier, parts))


def code_in(settings: Mapping[str, Any]) -> dict[str, str]:
    """The settings that name code. A file's or a column's name may hold a colon too."""
    return {k: v for k, v in settings.items() if names_code(v) and k not in ("data", "target")}


def import_named(name: str) -> Any:
    """Import `module:attribute`, or the module alone for `module:`."""
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, SyntaxError) as error:
        raise ValueError(f"Cannot import {name.rstrip(':')!r}: {error}.") from error


def with_code(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Replace each `module:attribute` among the settings with what it names."""
    return {**settings, **{key: import_named(name) for key, name in code_in(settings).items()}}


def find(kind: str, name: str, modules: Iterable[str]) -> Any:
    """Look a name such as `QLearners.tuned` up in the `__all__` of `modules`, or import it."""
    if names_code(name):
        return import_named(name)
    offered: dict[str, Any] = {}
    first, _, preset = str(name).partition(".")
    for module in map(importlib.import_module, modules):
        offered |= dict.fromkeys(module.__all__, module)
        if first in offered:
            break
    found = getattr(offered[checks.choice(f"{kind}.name", first, offered)], first)
    if preset:
        checks.choice(f"{kind}.name", name, [first, *(f"{first}.{p}" for p in _presets(found))])
    return getattr(found, preset) if preset else found


def create(kind: str, table: Mapping[str, Any], modules: Iterable[str]) -> Any:
    """Build the learner or schedule that a table of `name` and settings describes."""
    settings = with_code({key: value for key, value in table.items() if key != "name"})
    factory = find(kind, table["name"], modules)
    if kind == "schedule" and inspect.isfunction(factory) and not settings:
        return factory
    return checks.build(factory, settings)


def _presets(owner: type) -> list[str]:
    return [name for name, item in vars(owner).items() if isinstance(item, classmethod)]
